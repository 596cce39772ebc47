"""How the accesses of a nest move through memory with each of its loops."""

from surefold.analysis.affine import AffineForms
from surefold.analysis.arithmetic.terms import Poly
from surefold.analysis.dependences.subscripts import address_of
from surefold.ir.nodes import For, Op
from surefold.ir.operations import item_size


def byte_step(forms: AffineForms, access: Op, loop: For) -> Poly | None:
    """How far a load or a store moves with each trip of the loop, if its address is linear in the index."""
    _, address = address_of(access, forms.term)
    parts = address and address.split(forms.index(loop))
    return parts[0] if parts else None


def goes_along(forms: AffineForms, access: Op, loop: For) -> bool:
    """Whether it takes adjacent elements."""
    step = byte_step(forms, access, loop)
    return step is not None and not step.terms and abs(step.constant) == item_size(access.args[0].attr.dtype)


def goes_across(forms: AffineForms, access: Op, loop: For) -> bool:
    """Whether it moves by a row, whose length is not a constant."""
    step = byte_step(forms, access, loop)
    return step is not None and bool(step.terms)
