"""Numba's ufuncs write each element as they go, where NumPy's first copy an operand that overlaps."""

from collections.abc import Callable, Sequence

from surefold.frontend.arrays.broadcasting import broadcast_to
from surefold.frontend.arrays.elements import array_of, clashes, is_binding, writable
from surefold.frontend.context import Context
from surefold.frontend.declared.layouts import layout_of
from surefold.frontend.values import wrapping
from surefold.frontend.values.conversions import category
from surefold.frontend.values.model import Array, Constant, Scalar, Value, View
from surefold.library.intrinsics import is_transpose


def _is_plain_transpose(cx: Context, first: Array, second: Array) -> bool:
    is_whole = first.rank == 2 and not any(isinstance(a, View) and a.layout == "A" for a in (first, second))
    found = cx.call(Constant(is_transpose), first, second)
    return is_whole and isinstance(found, Scalar) and bool(found.op.attr)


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
    # Numba goes by columns if more operands are in Fortran's order than in C's, unlike in `a += a.T`.
    is_balanced = len(arrays) == 2 and arrays[0] is target and _is_plain_transpose(cx, *arrays)
    if not is_balanced and any(layout_of(cx, array) == "F" for array in arrays):
        raise cx.error(
            "Numba's result depends on the order of the elements, since an operand may overlap the target",
            "use a .copy() of the operand",
        )
    cx.library("maps.store_in_order", target, broadcast_to(cx, values, target.shape))
    return True
