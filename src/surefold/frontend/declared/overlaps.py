"""Numba's ufuncs write each element as they go, where NumPy's first copy an operand that overlaps."""

import weakref
from collections.abc import Callable, Sequence

from surefold.frontend.arrays.broadcasting import broadcast_to
from surefold.frontend.arrays.elements import array_of, clashes, is_binding, writable
from surefold.frontend.arrays.reshaping import is_contiguous, transposed
from surefold.frontend.context import Context
from surefold.frontend.values import wrapping
from surefold.frontend.values.conversions import category
from surefold.frontend.values.model import NONE, Array, Constant, Scalar, Selection, Slice, Tuple, Value, View
from surefold.library.intrinsics import is_transpose

ANY_LAYOUT: weakref.WeakSet[Value] = weakref.WeakSet()  # Arrays that Numba does not know to be contiguous.


def layout_of(cx: Context, array: Array | Selection) -> str:
    """The letter in Numba's type of the array."""
    if not isinstance(array, View) or is_contiguous(array):
        return "C"
    turned = transposed(cx, array, range(array.rank)[::-1])
    return "F" if isinstance(turned, View) and is_contiguous(turned) else "A"


def note_subscript(base: Value, index: Value, result: Value) -> Value:
    """Numba keeps the letter C only through integers and then one plain slice, so `a[1:, :]` loses it."""
    parts = index.items if isinstance(index, Tuple) else (index,)
    slices = [k for k, part in enumerate(parts) if isinstance(part, Slice)]
    is_plain = all(isinstance(part, Slice | Scalar) for part in parts)
    is_stepped = any(isinstance(part, Slice) and part.step is not NONE for part in parts)
    is_lost = is_stepped or (is_plain and slices not in ([], [len(parts) - 1]))
    if isinstance(result, View) and result is not base and (is_lost or base in ANY_LAYOUT):
        ANY_LAYOUT.add(result)
    return result


def _is_plain_transpose(cx: Context, first: Array, second: Array) -> bool:
    is_whole = first.rank == 2 and first not in ANY_LAYOUT and second not in ANY_LAYOUT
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
