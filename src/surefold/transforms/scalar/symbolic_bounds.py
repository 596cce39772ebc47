"""Settles the clamps and comparisons that the ends of the enclosing loops decide, as `min(y - 1, h)` is.

The prover has done so for the general code. This is its cheap stand-in, for what new constants reveal.
"""

from surefold.analysis import ranges
from surefold.analysis.affine import AffineForms
from surefold.analysis.arithmetic.terms import INFINITY, Bound, Poly
from surefold.analysis.intervals import INT64, bounds, within
from surefold.ir.nodes import For, Kind, Op, Region
from surefold.ir.operations import COMPARISONS, const
from surefold.ir.walk import remove, replace_operands, walk

_DECIDABLE = {"sub", "min", "max", *COMPARISONS}


def settle_by_loop_bounds(body: Region) -> None:
    ranges.analyse(body)
    forms, settled = AffineForms(body), dict[Op, Op]()
    for node in walk(body):
        replace_operands(node, settled)
        if isinstance(node, Op) and (value := _settled(forms, node)):
            settled[node] = value
    remove(body, settled)


def _settled(forms: AffineForms, op: Op) -> Op | None:
    if op.code == "select" and op.args[0].code == "const":
        return op.args[1 if op.args[0].attr else 2]
    # An operand that may overflow has to be computed.
    if op.code not in _DECIDABLE or not all(a.kind is Kind.INT and within(bounds(a), INT64) for a in op.args):
        return None
    first, second = op.args
    gap = forms.of(first) - forms.of(second)
    if op.code == "sub":
        return None if gap.terms else const(gap.constant)
    least, most = _least(forms, gap), -_least(forms, -gap)
    if op.code in ("min", "max"):
        lesser, greater = (first, second) if most <= 0 else (second, first) if least >= 0 else (None, None)
        return lesser if op.code == "min" else greater
    if op.code in ("eq", "ne"):
        is_known = least > 0 or most < 0 or least == most
        return const((least == most == 0) == (op.code == "eq")) if is_known else None
    limit = 0 if op.code == "le" else -1
    return const(True) if most <= limit else const(False) if least > limit else None


def _least(forms: AffineForms, form: Poly) -> Bound:
    """Puts each index at the end of its range that makes the form least, from the innermost loop out."""
    while indices := [atom for atom in form.atoms if isinstance(atom.source, For) and atom.form == "index"]:
        index = max(indices, key=lambda atom: len(atom.loops))
        slope, rest = form.split(index) or (index.poly, form)
        if slope.terms:
            return -INFINITY
        end = forms.of(index.source.start) if slope.constant > 0 else forms.of(index.source.stop) - 1
        form = rest + end * slope.constant
    least: Bound = form.constant
    for (atom, *others), factor in form.terms.items():
        if others or not (isinstance(atom.source, Op) and atom.source.code == "input"):
            return -INFINITY
        least += factor * bounds(atom.source)[factor < 0]
    return least
