"""NumPy's functions that give a view of an array, or that do where its layout allows."""

from dataclasses import replace

import numpy as np

from surefold.frontend.arrays import sharing
from surefold.frontend.arrays.broadcasting import broadcast_to, is_one, reusable
from surefold.frontend.arrays.elements import (
    array_of,
    placement,
    read_only,
    rearranged,
    view_of,
    viewed,
)
from surefold.frontend.arrays.reshaping import (
    as_copy,
    flattened,
    limit_extents,
    resolved_shape,
    reversed_axes,
    view_memory,
)
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.functions.array_functions import axis_numbers, new_shape, spread
from surefold.frontend.functions.copies import ROW_MAJOR, copy_policy, order_letter
from surefold.frontend.table import implements, method
from surefold.frontend.values.conversions import extent_of, integer_of
from surefold.frontend.values.model import (
    NONE,
    ZERO,
    Array,
    Derived,
    Dim,
    Index,
    Selection,
    Tuple,
    Value,
    View,
    boolean,
    integer,
    whole,
)
from surefold.frontend.values.objects import constant_of
from surefold.support.abi import MAX_EXTENT

_ZERO, _ONE, _NO = integer(0), integer(1), boolean(False)


def _in_order(cx: Context, a: Value, order: Value) -> Array:
    """The array, or its transpose if the order is Fortran's."""
    array = array_of(cx, a)
    return reversed_axes(cx, array) if order_letter(cx, order, "CF") == "F" else array


@method("reshape")
def _reshape(cx: Context, a: Value, /, *shape: Value, order: Value = ROW_MAJOR, copy: Value = NONE) -> Value:
    array, wanted = _in_order(cx, a, order), [extent_of(cx, n) for n in spread(shape)]
    if len(shape) == 1 and all(n in cx.slots for n in wanted):  # A shape from the caller may hold a -1.
        free = [cx.op("eq", n, -1) for n in wanted]
        rest = cx.size(array.shape)
        for n in wanted:
            rest = cx.op("floordiv", rest, cx.op("max", n, 1))
        for k, test in enumerate(free):
            first = cx.every(test, *(cx.op("not", earlier) for earlier in free[:k]))
            wanted[k] = cx.select(first, rest, wanted[k])
    extents, policy = resolved_shape(cx, array, tuple(wanted)), copy_policy(cx, copy)
    extents = extents[::-1] if order_letter(cx, order, "CF") == "F" else extents
    source = array_of(cx, cx.library("maps.copied", array)) if policy else array
    return _in_order(cx, sharing.reshape(cx, source, extents, may_copy=policy is not False), order)


@implements(np.reshape)
def _reshape_function(
    cx: Context, a: Value, /, shape: Value, order: Value = ROW_MAJOR, *, copy: Value = NONE
) -> Value:
    return _reshape(cx, a, shape, order=order, copy=copy)


@method("ravel")
@implements(np.ravel)
def _ravel(cx: Context, a: Value, order: Value = ROW_MAJOR) -> Value:
    return a if isinstance(a, Selection) else sharing.ravel(cx, _in_order(cx, a, order))


@method("flatten")
def _flatten(cx: Context, a: Value, order: Value = ROW_MAJOR) -> Value:
    return as_copy(flattened(cx, _in_order(cx, a, order)))


@implements(np.broadcast_to)
def _broadcast_to(cx: Context, array: Value, shape: Value) -> Value:
    source, extents = array_of(cx, array), new_shape(cx, shape)
    if source.rank > len(extents):
        raise cx.error("broadcast_to cannot drop axes", "index them, or reshape", CompileValueError)
    if cx.trusted:
        return broadcast_to(cx, source, extents)
    _limit_size(cx, extents)
    return read_only(broadcast_to(cx, source, extents))


def _limit_size(cx: Context, shape: Index) -> None:
    """A view that repeats elements is not limited by memory."""
    limit_extents(cx, shape, "cannot make a view of more than 2**48 elements")


@method("squeeze")
@implements(np.squeeze)
def _squeeze(cx: Context, a: Value, axis: Value = NONE) -> Value:
    array = array_of(cx, a)
    if axis is NONE:
        ones = [is_one(cx, extent) for extent in array.shape]
        if None in ones:
            raise cx.type_error(
                "this squeeze needs an axis, since its array's shape is known only as the code runs",
                "name the axes of length one, as in x.squeeze(0)",
            )
        axes = [number for number, one in enumerate(ones) if one]
    else:
        axes = axis_numbers(cx, spread((axis,)), array.rank)
        for number in axes:
            message, extent = f"cannot squeeze axis {number}, of length {{}}", array.shape[number]
            cx.require(cx.op("eq", extent, 1), "raise", "ValueError", message, extent)
    kept = [number for number in range(array.rank) if number not in axes]
    dims = tuple(whole(kept.index(k)) if k in kept else Dim(ZERO) for k in range(array.rank))
    return rearranged(cx, array, tuple(array.shape[k] for k in kept), dims) if axes else array


@method("diagonal")
@implements(np.diagonal)
def _diagonal(
    cx: Context, a: Value, offset: Value = _ZERO, axis1: Value = _ZERO, axis2: Value = _ONE
) -> Value:
    array, shift = array_of(cx, a), integer_of(cx, offset, "an offset")
    axes = axis_numbers(cx, (axis1, axis2), array.rank)
    shift = cx.op("min", cx.op("max", shift, -MAX_EXTENT), MAX_EXTENT)
    skipped = cx.at_least_zero(cx.op("neg", shift)), cx.at_least_zero(shift)
    # An empty diagonal must still start inside the array.
    starts = {
        k: n if n is ZERO else cx.op("min", n, array.shape[k]) for k, n in zip(axes, skipped, strict=True)
    }
    length = cx.extent(cx.op("min", *(cx.op("sub", array.shape[k], starts[k]) for k in axes)))
    kept = [k for k in range(array.rank) if k not in axes]
    dims = tuple(whole(kept.index(k)) if k in kept else Dim(starts[k], len(kept)) for k in range(array.rank))
    return read_only(rearranged(cx, array, (*(array.shape[k] for k in kept), length), dims))


@implements(np.diag)
def _diag(cx: Context, v: Value, k: Value = _ZERO) -> Value:
    array = array_of(cx, v)
    return _diagonal(cx, array, k) if array.rank == 2 else cx.library("joining.diagonal_matrix", array, k)


@implements(np.lib.stride_tricks.sliding_window_view)
def _sliding_window_view(
    cx: Context, x: Value, window_shape: Value, axis: Value = NONE, *, writeable: Value = _NO
) -> Value:
    array = reusable(cx, array_of(cx, x))
    widths = [integer_of(cx, n, "the width of a window") for n in spread((window_shape,))]
    given = axis.items if isinstance(axis, Tuple) else (axis,)
    axes = list(range(array.rank)) if axis is NONE else [axis_numbers(cx, (k,), array.rank)[0] for k in given]
    if len(widths) != len(axes):
        problem = f"sliding_window_view needs a width for each of {len(axes)} axes, not {len(widths)}"
        raise cx.error(problem, "give the axis of each width", CompileValueError)
    counts = list(array.shape)
    for k, width in zip(axes, widths, strict=True):
        fits = cx.op("and", cx.not_negative(width), cx.op("le", width, counts[k]))
        cx.require(fits, "raise", "ValueError", "a window of {} does not fit an axis of {}", width, counts[k])
        counts[k] = cx.op("add", cx.op("sub", counts[k], width), 1)
    _limit_size(cx, (*counts, *widths))
    shape = tuple(map(cx.extent, (*counts, *widths)))

    def locate(index: Index) -> Index:
        found = list(index[: array.rank])
        for k, i in zip(axes, index[array.rank :], strict=True):
            found[k] = cx.op("add", found[k], i)
        return tuple(found)

    def make(view: View) -> View:
        address, steps = placement(cx, view)
        memory = replace(view_memory(view), overlaps_itself=True)
        made = view_of(cx, memory, view.dtype, address, shape, (*steps, *(steps[k] for k in axes)))
        return made.with_rights_of(view)

    windows = viewed(Derived(shape, array.dtype, array, locate), array, make, binding=True)
    return windows if constant_of(cx, writeable, "writeable") else read_only(windows)
