"""The rules for those entries of the registry that make, copy and reshape arrays."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefold.frontend.arrays.broadcasting import broadcast_to, converted, generated
from surefold.frontend.arrays.elements import allocate, array_of, element, evaluated, from_items, writable
from surefold.frontend.arrays.indexing import assign, get_item
from surefold.frontend.arrays.reshaping import (
    as_copy,
    flattened,
    grouped,
    is_contiguous,
    raveled,
    reshaped,
    transposed,
)
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.table import implements, method
from surefold.frontend.values.attributes import attribute
from surefold.frontend.values.conversions import category, integer_of, python_number
from surefold.frontend.values.model import (
    NONE,
    ZERO,
    Array,
    Constant,
    Counted,
    Index,
    Number,
    Selection,
    Text,
    Tuple,
    Value,
    View,
    boolean,
    integer,
)
from surefold.frontend.values.objects import constant_of, dtype_named, dtype_value, literal
from surefold.support.abi import MAX_EXTENT

_ROW_MAJOR = Constant("C")
_LAST, _YES = integer(-1), boolean(True)


def new_shape(cx: Context, shape: Value) -> Index:
    extents = [
        integer_of(cx, n, "an extent") for n in (shape.items if isinstance(shape, Tuple) else (shape,))
    ]
    for extent in () if cx.trusted else extents:
        cx.require(
            cx.not_negative(extent), "shape", "ValueError", "negative dimensions are not allowed: {}", extent
        )
    for extent in () if cx.trusted else extents:
        if cx.interval(extent)[1] > MAX_EXTENT:
            message = "cannot make an array with an extent of {}"
            cx.require(cx.op("le", extent, MAX_EXTENT), "raise", "MemoryError", message, extent)
    return tuple(map(cx.extent, extents))


def _is_fortran(cx: Context, order: Value, allowed: str = "CF") -> bool:
    if (letter := constant_of(cx, order, "order")) not in tuple(allowed):
        raise cx.error(
            f"order={letter!r} is not supported here", f"use order={allowed[0]!r}, and .T to transpose"
        )
    return bool(letter == "F")


def _new(cx: Context, shape: Index, dtype: str, fill: Value | None, order: Value) -> Array:
    fortran = _is_fortran(cx, order, "CFKA")
    array: Array = allocate(cx, shape[::-1] if fortran else shape, dtype, zeroed=fill is None)
    array = transposed(cx, array, range(len(shape))[::-1]) if fortran else array
    if fill is not None:
        assign(cx, array, fill)
    return array


def _element_type(cx: Context, value: Value) -> str:
    return (value.values if isinstance(value, Selection) else array_of(cx, value)).dtype


def _full(
    cx: Context, shape: Value, fill_value: Value, dtype: Value = NONE, order: Value = _ROW_MAJOR
) -> Value:
    return _new(
        cx, new_shape(cx, shape), dtype_named(cx, dtype, _element_type(cx, fill_value)), fill_value, order
    )


def _full_like(
    cx: Context,
    a: Value,
    fill_value: Value | None,
    dtype: Value = NONE,
    order: Value = _ROW_MAJOR,
    *,
    shape: Value = NONE,
) -> Value:
    extents = array_of(cx, a).shape if shape is NONE else new_shape(cx, shape)
    return _new(cx, extents, dtype_named(cx, dtype, _element_type(cx, a)), fill_value, order)


def _constant_arrays(fill: Value | None, plain: tuple[Any, ...], like: tuple[Any, ...]) -> None:
    @implements(*plain)
    def make(cx: Context, shape: Value, dtype: Value = NONE, order: Value = _ROW_MAJOR) -> Value:
        return _new(cx, new_shape(cx, shape), dtype_named(cx, dtype), fill, order)

    @implements(*like)
    def make_like(
        cx: Context, a: Value, dtype: Value = NONE, order: Value = _ROW_MAJOR, *, shape: Value = NONE
    ) -> Value:
        return _full_like(cx, a, fill, dtype, order, shape=shape)


implements(np.full, "surefold.arrays.creation.full")(_full)
implements(np.full_like)(_full_like)
_constant_arrays(None, (np.empty, np.zeros, "surefold.arrays.creation.zeros"), (np.empty_like, np.zeros_like))
_constant_arrays(integer(1), (np.ones,), (np.ones_like,))


@method("copy")
@implements(np.copy)
def _copy(cx: Context, a: Value, order: Value = _ROW_MAJOR) -> Value:
    if isinstance(a, Number | Selection):
        return evaluated(cx, a)
    array = array_of(cx, a)
    if _is_fortran(cx, order, "CFKA"):
        return _new(cx, array.shape, array.dtype, array, order)
    return cx.library("maps.copied", array)


@method("astype")
@implements(np.astype)
def _astype(cx: Context, a: Value, dtype: Value, order: Value = _ROW_MAJOR, *, copy: Value = NONE) -> Value:
    target = dtype_named(cx, dtype)
    if _is_fortran(cx, order, "CFKA"):
        return _copy(cx, converted(cx, a, target), order)
    if isinstance(a, View) and a.dtype == target and constant_of(cx, copy, "copy") is False:
        return a
    return converted(cx, a, target)


@implements(np.array, "surefold.arrays.creation.array")
def _array(
    cx: Context, data: Value, dtype: Value = NONE, *, copy: Value = _YES, order: Value = _ROW_MAJOR
) -> Value:
    if not constant_of(cx, copy, "copy"):
        return _asarray(cx, data, dtype, order)
    if _is_fortran(cx, order, "CFKA"):
        return _copy(cx, _asarray(cx, data, dtype), order)
    if isinstance(items := data, Counted):
        count = new_shape(cx, cx.call(Constant(len), items))
        data = generated(cx, count, lambda index: items.item(cx.op("add", index[0], items.start)))
    if isinstance(data, Tuple) and any(isinstance(item, Array | Selection) for item in data.items):
        data = cx.library("joining.stack", data)
    if isinstance(data, Tuple):
        return from_items(cx, data, None if dtype is NONE else dtype_named(cx, dtype))
    array = array_of(cx, data, "the data")
    return evaluated(cx, converted(cx, array, dtype_named(cx, dtype, array.dtype)))


@implements(np.asarray, np.asanyarray, "surefold.arrays.creation.asarray")
def _asarray(cx: Context, a: Value, dtype: Value = NONE, order: Value = NONE) -> Value:
    if order is not NONE and _is_fortran(cx, order, "CFKA"):
        return _transpose(cx, _ascontiguousarray(cx, _transpose(cx, _asarray(cx, a, dtype))))
    if order is not NONE and order is not _ROW_MAJOR and constant_of(cx, order) == "C":
        return _ascontiguousarray(cx, a, dtype)
    unchanged = (
        isinstance(a, Array | Selection) and dtype_named(cx, dtype, kept := _element_type(cx, a)) == kept
    )
    return a if unchanged else _array(cx, a, dtype)


@implements(np.ascontiguousarray)
def _ascontiguousarray(cx: Context, a: Value, dtype: Value = NONE) -> Value:
    array = _asarray(cx, a, dtype)
    return _copy(cx, array) if isinstance(array, View) and not is_contiguous(array) else array


implements(np.asfortranarray)(lambda cx, a, dtype=NONE: _asarray(cx, a, dtype, Constant("F")))


def _wanted(cx: Context, shape: tuple[Value, ...]) -> tuple[Value, ...]:
    return shape[0].items if len(shape) == 1 and isinstance(shape[0], Tuple) else shape


@method("reshape")
def _reshape(cx: Context, a: Value, /, *shape: Value, order: Value = _ROW_MAJOR) -> Value:
    if _is_fortran(cx, order):
        return _transpose(cx, _reshape(cx, _transpose(cx, a), Tuple(_wanted(cx, shape)[::-1])))
    array, wanted = array_of(cx, a), [integer_of(cx, n, "an extent") for n in _wanted(cx, shape)]
    if len(shape) == 1 and all(n in cx.slots for n in wanted):  # A shape from the caller may hold a -1.
        free = [cx.op("eq", n, -1) for n in wanted]
        rest = cx.size(array.shape)
        for n in wanted:
            rest = cx.op("floordiv", rest, cx.op("max", n, 1))
        for k, test in enumerate(free):
            first = cx.every(test, *(cx.op("not", earlier) for earlier in free[:k]))
            wanted[k] = cx.select(first, rest, wanted[k])
    return reshaped(cx, array, tuple(wanted))


implements(np.reshape)(lambda cx, a, shape, order=_ROW_MAJOR: _reshape(cx, a, shape, order=order))


@method("ravel")
@implements(np.ravel)
def _ravel(cx: Context, a: Value, order: Value = _ROW_MAJOR) -> Value:
    source = _transpose(cx, a) if _is_fortran(cx, order) else a
    return source if isinstance(source, Selection) else raveled(cx, array_of(cx, source))


@method("flatten")
def _flatten(cx: Context, a: Value, order: Value = _ROW_MAJOR) -> Value:
    return as_copy(flattened(cx, array_of(cx, _transpose(cx, a) if _is_fortran(cx, order) else a)))


@implements(np.size)
def _size(cx: Context, a: Value, axis: Value = NONE) -> Value:
    if axis is NONE:
        return attribute(cx, a, "size")
    array = array_of(cx, a)
    return integer(array.shape[_axes(cx, (axis,), array.rank)[0]])


implements(np.shape)(lambda cx, a: attribute(cx, a, "shape"))
implements(np.ndim)(lambda cx, a: attribute(cx, a, "ndim"))


@implements(np.broadcast_to)
def _broadcast_to(cx: Context, array: Value, shape: Value) -> Value:
    source, extents = array_of(cx, array), new_shape(cx, shape)
    if source.rank > len(extents):
        raise cx.error("broadcast_to cannot drop axes", "index them, or reshape", CompileValueError)
    made = broadcast_to(cx, source, extents)
    return replace(made, locked="it is broadcast") if isinstance(made, View) and not cx.trusted else made


def _axes(cx: Context, given: tuple[Value, ...], rank: int) -> list[int]:
    for axis in given:
        integer_of(cx, axis, "an axis")
    axes = [constant_of(cx, axis, "an axis") for axis in given]
    if any(not -rank <= axis < rank for axis in axes) or len({axis % rank for axis in axes}) < len(axes):
        raise cx.error(
            f"{tuple(axes)} are not different axes of an array of rank {rank}", kind=CompileValueError
        )
    return [axis % rank for axis in axes]


@method("transpose")
@implements(np.transpose)
def _transpose(cx: Context, a: Value, /, *order: Value, axes: Value = NONE) -> Value:
    array, given = array_of(cx, a), _wanted(cx, order or (axes,))
    if given == (NONE,):
        return transposed(cx, array, range(array.rank)[::-1])
    if len(given) != array.rank:
        raise cx.error(f"a transpose of this array needs {array.rank} axes", kind=CompileValueError)
    return transposed(cx, array, _axes(cx, given, array.rank))


@method("swapaxes")
@implements(np.swapaxes)
def _swapaxes(cx: Context, a: Value, axis1: Value, axis2: Value) -> Value:
    array = array_of(cx, a)
    (first,), (second,) = _axes(cx, (axis1,), array.rank), _axes(cx, (axis2,), array.rank)
    return transposed(
        cx, array, [{first: second, second: first}.get(axis, axis) for axis in range(array.rank)]
    )


@implements(np.moveaxis)
def _moveaxis(cx: Context, a: Value, source: Value, destination: Value) -> Value:
    array = array_of(cx, a)
    (moved,), (place,) = _axes(cx, (source,), array.rank), _axes(cx, (destination,), array.rank)
    order = [axis for axis in range(array.rank) if axis != moved]
    order.insert(place, moved)
    return transposed(cx, array, order)


@implements(np.expand_dims)
def _expand_dims(cx: Context, a: Value, axis: Value) -> Value:
    array = array_of(cx, a)
    groups: list[list[int]] = [[old] for old in range(array.rank)]
    groups.insert(_axes(cx, (axis,), array.rank + 1)[0], [])
    return grouped(cx, array, groups)


@method("item")
def _item(cx: Context, a: Value, /, *index: Value) -> Value:
    array, index = array_of(cx, a), _wanted(cx, index)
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
    source, target = _element_type(cx, src), _element_type(cx, dst)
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
        return dtype_value(_element_type(cx, value)).value if typed else constant_of(cx, value)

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
implements(np.iscomplexobj)(lambda cx, value: literal(_element_type(cx, value).startswith("complex")))
