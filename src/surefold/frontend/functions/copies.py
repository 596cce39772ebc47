"""NumPy's functions that make a new array, and those that copy an array only if they must."""

from typing import Any

import numpy as np

from surefold.frontend.arrays import sharing
from surefold.frontend.arrays.broadcasting import converted, generated
from surefold.frontend.arrays.elements import (
    allocate,
    array_of,
    element,
    evaluated,
    from_items,
    is_binding,
    rearranged,
    store,
    stored,
)
from surefold.frontend.arrays.indexing import assign, measured
from surefold.frontend.arrays.orders import (
    copied_like,
    depend_on_order,
    inheriting,
    known_order,
    laid_out,
    outline,
)
from surefold.frontend.arrays.reshaping import is_contiguous, reversed_axes
from surefold.frontend.context import Context
from surefold.frontend.functions.array_functions import element_type, new_shape
from surefold.frontend.table import implements, method
from surefold.frontend.values.model import (
    FALSE,
    NONE,
    ONE,
    Array,
    Constant,
    Counted,
    Flat,
    Index,
    Number,
    Selection,
    Tuple,
    Value,
    View,
    boolean,
    integer,
    whole,
)
from surefold.frontend.values.objects import constant_of, dtype_named
from surefold.frontend.values.unpacking import length
from surefold.ir.operations import is_const

ROW_MAJOR, _KEEP, _YES, _ZERO = Constant("C"), Constant("K"), boolean(True), integer(0)


def order_letter(cx: Context, order: Value, allowed: str, default: str = "C") -> str:
    letter = default if order is NONE else constant_of(cx, order, "order")
    if letter not in tuple(allowed):
        raise cx.error(f"order={letter!r} is not supported here", "use order='C', and .T to transpose")
    return str(letter)


def copy_policy(cx: Context, copy: Value) -> bool | None:
    """Always, never, or (None) only if needed."""
    return None if copy is NONE else bool(constant_of(cx, copy, "copy"))


def _c_or_f(cx: Context, array: Array, letter: str) -> str:
    """Order "A" is Fortran's for an array that is contiguous in that order alone."""
    if letter != "A":
        return letter
    model = outline(cx, array)
    if not is_contiguous(model) and is_contiguous(outline(cx, reversed_axes(cx, model))):
        return "F"
    if cx.store_in_order and not is_contiguous(model):
        raise cx.error("order='A' needs an array that is known to be contiguous", "use order='C' or 'F'")
    return "C"


def _new(cx: Context, shape: Index, dtype: str, fill: Value | None, like: View | str) -> Array:
    """It is laid out like a view, or in order "C" or "F". With no fill it holds zeros."""

    def packed(extents: Index) -> View:
        return allocate(cx, extents, dtype, zeroed=fill is None)

    if isinstance(like, View):
        array: Array = laid_out(cx, shape, [like], False, packed)
    else:
        array = reversed_axes(cx, packed(shape[::-1])) if like == "F" else packed(shape)
    if fill is not None:
        assign(cx, array, fill)
    return array


@implements(np.full, "surefold.arrays.creation.full")
def _full(
    cx: Context, shape: Value, fill_value: Value, dtype: Value = NONE, order: Value = ROW_MAJOR
) -> Value:
    extents, target = new_shape(cx, shape), dtype_named(cx, dtype, element_type(cx, fill_value))
    return _new(cx, extents, target, fill_value, order_letter(cx, order, "CF"))


@implements(np.full_like)
def _full_like(
    cx: Context,
    a: Value,
    fill_value: Value | None,
    dtype: Value = NONE,
    order: Value = _KEEP,
    *,
    shape: Value = NONE,
) -> Value:
    array = measured(cx, array_of(cx, a))
    extents = array.shape if shape is NONE else new_shape(cx, shape)
    like: View | str = _c_or_f(cx, array, order_letter(cx, order, "CFKA", "K"))
    if like == "K":
        is_plain = isinstance(array, View) and known_order(array.rank, [array], False) is not None
        keeps = not cx.trusted and len(extents) == array.rank and (is_plain or cx.store_in_order)
        like = outline(cx, array) if keeps else "C"
    made = _new(cx, extents, dtype_named(cx, dtype, array.dtype), fill_value, like)
    return inheriting(cx, stored(cx, made), array) if isinstance(like, View) else made


def _constant_arrays(fill: Value | None, plain: tuple[Any, ...], like: tuple[Any, ...]) -> None:
    @implements(*plain)
    def make(cx: Context, shape: Value, dtype: Value = NONE, order: Value = ROW_MAJOR) -> Value:
        return _new(cx, new_shape(cx, shape), dtype_named(cx, dtype), fill, order_letter(cx, order, "CF"))

    @implements(*like)
    def make_like(
        cx: Context, a: Value, dtype: Value = NONE, order: Value = _KEEP, *, shape: Value = NONE
    ) -> Value:
        return _full_like(cx, a, fill, dtype, order, shape=shape)


_constant_arrays(
    None, (np.empty, np.ndarray, np.zeros, "surefold.arrays.creation.zeros"), (np.empty_like, np.zeros_like)
)
_constant_arrays(integer(1), (np.ones,), (np.ones_like,))


def _copied(cx: Context, array: Array, dtype: str, letter: str) -> Value:
    """A new array. In order "K" it may stay unevaluated."""
    if not array.rank and not cx.trusted:  # As a function of its one element it would become a scalar.
        made = allocate(cx, (), dtype)
        store(cx, made, (), element(cx, array, ()))
        return made
    letter = _c_or_f(cx, array, letter)
    values = array if dtype == array.dtype and letter != "K" else array_of(cx, converted(cx, array, dtype))
    if letter == "C":
        return cx.library("maps.copied", values)
    if letter == "F":
        return _new(cx, array.shape, dtype, values, "F")
    if (
        cx.store_in_order
        and not cx.trusted
        and known_order(array.rank, [model := outline(cx, array)], False) is None
    ):
        # A ufunc would order stretched axes in another way.
        return inheriting(cx, copied_like(cx, values, model), array)
    return values


def _copied_if_needed(cx: Context, array: Array, dtype: str, letter: str, policy: bool | None) -> Value:
    if policy or dtype != array.dtype:
        if policy is False:
            sharing.require_view(cx, FALSE)
        return _copied(cx, array, dtype, letter)
    if letter in "KA":
        return stored(cx, array) if isinstance(array, Flat) else array
    if not (isinstance(array, View) or is_binding(array) or policy is False):
        return _copied(cx, array, dtype, letter)
    view = stored(cx, array)
    rows = stored(cx, reversed_axes(cx, view)) if letter == "F" else view
    depend_on_order(cx, view)
    if policy is False:
        sharing.require_view(cx, sharing.is_row_major(cx, rows))
    if policy is False or is_contiguous(rows):
        return view
    made = sharing.contiguous(cx, rows, rows.shape)
    return reversed_axes(cx, made) if letter == "F" else made


@method("astype")
@implements(np.astype)
def _astype(cx: Context, a: Value, dtype: Value, order: Value = _KEEP, *, copy: Value = _YES) -> Value:
    target, letter = dtype_named(cx, dtype), order_letter(cx, order, "CFKA", "K")
    if isinstance(a, Tuple):
        raise cx.type_error("astype takes an array, not a list or tuple", "use np.array(values, dtype)")
    if isinstance(a, Number | Selection):
        return converted(cx, a, target)
    array = array_of(cx, a)
    if copy_policy(cx, copy) or not (isinstance(array, View) or is_binding(array)):
        return _copied(cx, array, target, letter)
    return _copied_if_needed(cx, array, target, _c_or_f(cx, array, letter), None)


def _from_data(cx: Context, data: Value, dtype: Value, order: Value, policy: bool | None) -> Value:
    """What `np.array` gives, perhaps unevaluated."""
    letter = order_letter(cx, order, "CFKA", "K")
    if policy is False and not isinstance(data, Array | Selection):
        sharing.require_view(cx, FALSE)
    if isinstance(data, Selection):
        target = dtype_named(cx, dtype, data.values.dtype)
        return data if target == data.values.dtype else converted(cx, data, target)
    if isinstance(data, Counted) and is_const(cx.at_least_zero(length(cx, data)), 0):
        data = Tuple(())
    if isinstance(items := data, Counted):
        count = new_shape(cx, cx.call(Constant(len), items))
        if dtype is NONE and not cx.trusted:
            message = "NumPy makes float64 of an empty range: in a kernel, pass dtype= or use np.arange"
            cx.limit(cx.op("lt", 0, count[0]), "ValueError", message)
        data, policy = (
            generated(cx, count, lambda index: items.item(cx.op("add", index[0], items.start))),
            True,
        )
    if isinstance(data, Tuple) and any(isinstance(item, Array | Selection) for item in data.items):
        data, policy = cx.library("joining.stack", data), None
    if isinstance(data, Tuple):
        data, policy = from_items(cx, data, None if dtype is NONE else dtype_named(cx, dtype)), None
    array = array_of(cx, data, "the data")
    policy = policy or isinstance(data, Number) or policy
    return _copied_if_needed(cx, array, dtype_named(cx, dtype, array.dtype), letter, policy)


def _at_least(cx: Context, value: Value, rank: int) -> Value:
    """With leading axes of length one, until it has that rank."""
    if (missing := rank - (value.rank if isinstance(value, Array) else 1)) <= 0:
        return value
    array = array_of(cx, value)
    dims = tuple(whole(missing + axis) for axis in range(array.rank))
    return rearranged(cx, array, (ONE,) * missing + array.shape, dims)


@implements(np.array)
def _array(
    cx: Context,
    data: Value,
    /,
    dtype: Value = NONE,
    *,
    copy: Value = _YES,
    order: Value = _KEEP,
    ndmin: Value = _ZERO,
) -> Value:
    made = evaluated(cx, _from_data(cx, data, dtype, order, copy_policy(cx, copy)))
    return _at_least(cx, made, constant_of(cx, ndmin, "ndmin"))


@method("copy")
def _copy(cx: Context, a: Value, order: Value = ROW_MAJOR) -> Value:
    return a if isinstance(a, Number) else _array(cx, a, order=ROW_MAJOR if order is NONE else order)


implements(np.copy)(lambda cx, a, order=_KEEP: _array(cx, a, order=order))


@implements("surefold.arrays.creation.array")
def _owned_array(cx: Context, data: Value, dtype: Value = NONE) -> Value:
    return _array(cx, data, dtype, order=ROW_MAJOR)


@implements(np.asarray, np.asanyarray, "surefold.arrays.creation.asarray")
def _asarray(cx: Context, a: Value, dtype: Value = NONE, order: Value = NONE, *, copy: Value = NONE) -> Value:
    made = _from_data(cx, a, dtype, order, copy_policy(cx, copy))
    is_unchanged = isinstance(a, Array | Selection) and element_type(cx, made) == element_type(cx, a)
    return made if is_unchanged else evaluated(cx, made)


implements(np.ascontiguousarray)(
    lambda cx, a, dtype=NONE: _at_least(cx, _asarray(cx, a, dtype, ROW_MAJOR), 1)
)
implements(np.asfortranarray)(
    lambda cx, a, dtype=NONE: _at_least(cx, _asarray(cx, a, dtype, Constant("F")), 1)
)
