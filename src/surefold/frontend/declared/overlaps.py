"""Numba's ufuncs write each element as they go, where NumPy's first copy an operand that overlaps."""

from collections.abc import Callable, Sequence

from surefold.frontend.arrays.broadcasting import broadcast_to
from surefold.frontend.arrays.elements import array_of, clashes, is_binding, writable
from surefold.frontend.context import Context, Retranslate
from surefold.frontend.declared.layouts import LETTERS_MATTER, certain_layout, layout_of
from surefold.frontend.values import wrapping
from surefold.frontend.values.conversions import category
from surefold.frontend.values.model import Array, Value, View


def stored_in_order(
    cx: Context, target: Value, operands: Sequence[Value], compute: Callable[[], Value]
) -> bool:
    """Stores `compute()` as Numba does, if the target may overlap an operand. Otherwise it does nothing."""
    arrays = [operand for operand in operands if isinstance(operand, Array)]
    views = [array for array in arrays if isinstance(array, View) or is_binding(array)]
    if not isinstance(target, View) or not any(clashes(cx, target, view) for view in views):
        return False
    values = array_of(cx, wrapping.for_store(cx, target, compute()))
    if category(values.dtype) > category(target.dtype) or values.rank > target.rank:
        return False  # The caller reports it.
    writable(cx, target)
    # Numba goes by columns if more operands are in Fortran's order than in C's.
    in_columns = sum(layout_of(cx, array) == "F" for array in arrays)
    if in_columns and LETTERS_MATTER not in cx.lessons:
        raise Retranslate(LETTERS_MATTER)
    if in_columns > sum(isinstance(array, View) and certain_layout(cx, array) == "C" for array in arrays):
        raise cx.error(
            "Numba's result depends on the order of the elements, since an operand may overlap the target",
            "use a .copy() of the operand",
        )
    cx.library("maps.store_in_order", target, broadcast_to(cx, values, target.shape))
    return True
