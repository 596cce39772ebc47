"""The rules for those entries of the registry that reorder axes, fill arrays and ask about types."""

from typing import Any

import numpy as np

from surefold.frontend.arrays.elements import array_of, element, writable
from surefold.frontend.arrays.indexing import assign, get_item
from surefold.frontend.arrays.reshaping import (
    flattened,
    grouped,
    reversed_axes,
    transposed,
)
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.table import implements, method
from surefold.frontend.values.attributes import attribute
from surefold.frontend.values.conversions import category, extent_of, python_number
from surefold.frontend.values.model import (
    NONE,
    ZERO,
    Array,
    Constant,
    Index,
    Number,
    Selection,
    Text,
    Tuple,
    Value,
    integer,
)
from surefold.frontend.values.objects import constant_of, dtype_value, literal
from surefold.support.abi import MAX_EXTENT


def new_shape(cx: Context, shape: Value) -> Index:
    extents = [extent_of(cx, n) for n in (shape.items if isinstance(shape, Tuple) else (shape,))]
    for extent in () if cx.trusted else extents:
        cx.require(
            cx.not_negative(extent), "shape", "ValueError", "negative dimensions are not allowed: {}", extent
        )
    for extent in () if cx.trusted else extents:
        if cx.interval(extent)[1] > MAX_EXTENT:
            message = "cannot make an array with an extent of {}"
            cx.require(cx.op("le", extent, MAX_EXTENT), "raise", "MemoryError", message, extent)
    return tuple(map(cx.extent, extents))


def element_type(cx: Context, value: Value) -> str:
    return (value.values if isinstance(value, Selection) else array_of(cx, value)).dtype


def spread(shape: tuple[Value, ...]) -> tuple[Value, ...]:
    """Arguments that may come one by one, or in one tuple."""
    return shape[0].items if len(shape) == 1 and isinstance(shape[0], Tuple) else shape


@implements(np.size)
def _size(cx: Context, a: Value, axis: Value = NONE) -> Value:
    if axis is NONE:
        return attribute(cx, a, "size")
    array = array_of(cx, a)
    return integer(array.shape[axis_numbers(cx, (axis,), array.rank)[0]])


implements(np.shape)(lambda cx, a: attribute(cx, a, "shape"))
implements(np.ndim)(lambda cx, a: attribute(cx, a, "ndim"))


def axis_numbers(cx: Context, given: tuple[Value, ...], rank: int) -> list[int]:
    for axis in given:
        extent_of(cx, axis, "an axis")
    axes = [constant_of(cx, axis, "an axis") for axis in given]
    if any(not -rank <= axis < rank for axis in axes) or len({axis % rank for axis in axes}) < len(axes):
        raise cx.error(
            f"{tuple(axes)} are not different axes of an array of rank {rank}", kind=CompileValueError
        )
    return [axis % rank for axis in axes]


@method("transpose")
@implements(np.transpose)
def _transpose(cx: Context, a: Value, /, *order: Value, axes: Value = NONE) -> Value:
    array, given = array_of(cx, a), spread(order or (axes,))
    if given == (NONE,):
        return reversed_axes(cx, array)
    if len(given) != array.rank:
        raise cx.error(f"a transpose of this array needs {array.rank} axes", kind=CompileValueError)
    return transposed(cx, array, axis_numbers(cx, given, array.rank))


@method("swapaxes")
@implements(np.swapaxes)
def _swapaxes(cx: Context, a: Value, axis1: Value, axis2: Value) -> Value:
    array = array_of(cx, a)
    (first,), (second,) = axis_numbers(cx, (axis1,), array.rank), axis_numbers(cx, (axis2,), array.rank)
    return transposed(
        cx, array, [{first: second, second: first}.get(axis, axis) for axis in range(array.rank)]
    )


@implements(np.moveaxis)
def _moveaxis(cx: Context, a: Value, source: Value, destination: Value) -> Value:
    array = array_of(cx, a)
    moved, places = (axis_numbers(cx, spread((axes,)), array.rank) for axes in (source, destination))
    if len(moved) != len(places):
        raise cx.error("moveaxis needs a destination for each source", kind=CompileValueError)
    order = [axis for axis in range(array.rank) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return transposed(cx, array, order)


@implements(np.expand_dims)
def _expand_dims(cx: Context, a: Value, axis: Value) -> Value:
    array = array_of(cx, a)
    groups: list[list[int]] = [[old] for old in range(array.rank)]
    axes = spread((axis,))
    for number in sorted(axis_numbers(cx, axes, array.rank + len(axes))):
        groups.insert(number, [])
    return grouped(cx, array, groups)


@method("item")
def _item(cx: Context, a: Value, /, *index: Value) -> Value:
    array, index = array_of(cx, a), spread(index)
    if index:
        found = get_item(cx, flattened(cx, array) if len(index) == 1 else array, Tuple(index), "the array")
    else:
        size = cx.size(array.shape)
        cx.require(cx.op("eq", size, 1), "shape", "ValueError", "item() needs one element, not {}", size)
        found = element(cx, array, (ZERO,) * array.rank)
    return python_number(cx, found) if isinstance(found, Number) else found


@method("fill")
def _fill(cx: Context, a: Value, value: Value) -> Value:
    """NumPy's returns nothing, and Surefold's returns the array."""
    assign(cx, writable(cx, array_of(cx, a)), value)
    return a if a in cx.slots and cx.slots[a].owned else NONE


@implements(np.copyto)
def _copyto(cx: Context, dst: Value, src: Value) -> None:
    if not isinstance(dst, Array | Selection):
        raise cx.type_error("copyto writes only to an array", "make one with np.array")
    source, target = element_type(cx, src), element_type(cx, dst)
    is_weak = isinstance(src, Number) and src.weak
    if category(source) > category(target) or not (is_weak or np.can_cast(source, target, "same_kind")):
        raise cx.type_error(f"copyto cannot cast {source} to {target}", "convert it with .astype()")
    _fill(cx, dst, src)


def _of_types(function: Any) -> None:
    """A function that is run while compiling, on dtypes."""

    def as_type(cx: Context, value: Value) -> Any:
        if isinstance(value, Number) and value.weak:
            return (False, 0, 0.0, 0j)[category(value.dtype)]
        typed = isinstance(value, Number | Array | Selection)
        return dtype_value(element_type(cx, value)).value if typed else constant_of(cx, value)

    @implements(function)
    def rule(cx: Context, /, *args: Value, **keywords: Value) -> Value:
        types = [as_type(cx, value) for value in args]
        options = {name: as_type(cx, value) for name, value in keywords.items()}
        try:
            return literal(function(*types, **options))
        except (TypeError, ValueError) as error:
            raise cx.type_error(str(error)) from None


for _function in (np.dtype, np.finfo, np.iinfo, np.result_type, np.promote_types, np.issubdtype, np.can_cast):
    _of_types(_function)


def _is_scalar_constant(value: Value) -> bool:
    return isinstance(value, Constant) and np.isscalar(value.value)


implements(np.isscalar)(
    lambda cx, value: literal(isinstance(value, Number | Text) or _is_scalar_constant(value))
)
implements(np.iscomplexobj)(lambda cx, value: literal(element_type(cx, value).startswith("complex")))
