"""Views of an array's memory with other strides, or as another dtype."""

from dataclasses import replace

import numpy as np

from surefold.frontend.arrays.elements import array_of, placement, read_only, stored, view_of
from surefold.frontend.arrays.orders import depend_on_order
from surefold.frontend.arrays.reshaping import limit_extents, view_memory
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.functions.array_functions import new_shape, spread
from surefold.frontend.table import implements
from surefold.frontend.values.conversions import component, fit, integer_of
from surefold.frontend.values.model import NONE, ZERO, Index, Value, View, boolean
from surefold.frontend.values.objects import constant_of
from surefold.ir.nodes import Op
from surefold.ir.operations import const, item_size
from surefold.support.abi import MAX_EXTENT
from surefold.support.container_kinds import BYTE_SWAPPED

_YES = boolean(True)


def _in_memory(cx: Context, array: Value) -> View:
    view = stored(cx, array_of(cx, array))
    depend_on_order(cx, view)
    return view


def _reach(cx: Context, shape: Index, steps: Index) -> tuple[Op, Op]:
    """The least and greatest offsets of the elements, if there are any."""
    low = high = ZERO
    for extent, step in zip(shape, steps, strict=True):
        last = cx.op("mul", cx.op("sub", extent, 1), step)
        low, high = cx.op("add", low, cx.op("min", last, 0)), cx.op("add", high, cx.op("max", last, 0))
    return low, high


@implements(np.lib.stride_tricks.as_strided)
def _as_strided(
    cx: Context, x: Value, shape: Value = NONE, strides: Value = NONE, writeable: Value = _YES
) -> Value:
    view = _in_memory(cx, x)
    address, old = placement(cx, view)
    extents = view.shape if shape is NONE else new_shape(cx, shape)
    steps = old
    if strides is not NONE:
        steps = tuple(fit(cx, integer_of(cx, step, "a stride"), "int64") for step in spread((strides,)))
    if len(steps) != len(extents) or (strides is NONE and shape is not NONE):
        raise cx.error("as_strided needs a stride for each axis of its shape", kind=CompileValueError)
    limit_extents(cx, extents, "cannot make a view of more than 2**48 elements")
    for step in steps:
        is_whole = cx.op("eq", cx.op("mod", step, item_size(view.dtype)), 0)
        is_fine = cx.op("and", is_whole, cx.op("le", cx.op("abs", step), MAX_EXTENT))
        cx.limit(is_fine, "ValueError", "in a kernel, a stride of {} must be of whole elements", step)
    steps = tuple(cx.op("assume", step, attr=(-MAX_EXTENT, MAX_EXTENT)) for step in steps)
    (first, last), (low, high) = _reach(cx, view.shape, old), _reach(cx, extents, steps)
    is_inside = cx.every(
        cx.op("lt", 0, cx.size(view.shape)), cx.op("le", first, low), cx.op("le", high, last)
    )
    is_safe = cx.op("or", is_inside, cx.op("eq", cx.size(extents), 0))
    cx.limit(is_safe, "IndexError", "this as_strided view reaches outside its array")
    memory = replace(view_memory(view), overlaps_itself=True)
    made = view_of(cx, memory, view.dtype, address, extents, steps).with_rights_of(view)
    return made if constant_of(cx, writeable, "writeable") else read_only(made)


def as_dtype(cx: Context, array: Value, dtype: str) -> View:
    """`array.view(dtype)`. The last axis changes its length if the items do."""
    view = _in_memory(cx, array)
    if not cx.trusted and any(slot.kind == BYTE_SWAPPED for slot in cx.inputs.slots):
        cure = 'take the view outside the kernel, or pass x.astype(x.dtype.newbyteorder("="))'
        raise cx.error("a kernel that is given a byte-swapped array cannot reinterpret bytes", cure)
    if dtype == view.dtype:
        return replace(view)
    (address, steps), shape = placement(cx, view), view.shape
    old, new = item_size(view.dtype), item_size(dtype)
    if "bool" in (dtype, view.dtype) or (old != new and not view.rank):
        raise cx.error(f"a kernel cannot view this {view.dtype} array as {dtype}", "convert it with astype")
    if old != new:
        is_packed = cx.op("or", cx.op("eq", steps[-1], old), cx.op("eq", shape[-1], 1))
        is_packed = cx.op("or", is_packed, cx.op("eq", cx.size(shape), 0))
        cx.require(
            is_packed, "raise", "ValueError", "to change the item size, the last axis must be contiguous"
        )
        size = cx.op("mul", shape[-1], old)
        divides = cx.op("eq", cx.op("mod", size, new), 0)
        cx.require(divides, "raise", "ValueError", f"a last axis of {{}} bytes cannot be {dtype}s", size)
        shape, steps = (*shape[:-1], cx.extent(cx.op("floordiv", size, new))), (*steps[:-1], const(new))
    memory = replace(view_memory(view), dtype=component(dtype))
    return view_of(cx, memory, dtype, address, shape, steps).with_rights_of(view)
