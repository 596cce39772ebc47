"""NumPy's reductions, over a whole array or along axes."""

from typing import Any

import numpy as np

from surefold.lib import columns, lines
from surefold.lib.axes import axes_of, flat, in_any_order, is_integral, other_axes, refuse, sum_dtype
from surefold.lib.intrinsics import (
    as_array,
    at_compile_time,
    converted,
    elements,
    elementwise,
    generated,
    grouped,
    may_fault,
    python_number,
    selection,
    uninitialised,
    unit_axis,
    where,
)
from surefold.lib.maps import copied


@at_compile_time
def _is_whole(rank: int, axis: Any) -> bool:
    return len(axes_of(rank, axis)) == rank


@at_compile_time
def _result_axes(rank: int, axis: Any, keepdims: Any) -> tuple[int, ...]:
    """Each is an axis of the input, or -1 for one of length one."""
    axes = axes_of(rank, axis)
    return tuple(-1 if a in axes else a for a in range(rank) if keepdims or a not in axes)


@at_compile_time
def _float_dtype(dtype: Any) -> Any:
    return np.dtype(np.float64) if dtype.kind in "biu" else dtype


def _shaped(result: Any, x: Any, axis: Any, keepdims: Any) -> Any:
    return result.reshape(tuple(1 if a < 0 else x.shape[a] for a in _result_axes(x.ndim, axis, keepdims)))


def _whole(value: Any, x: Any, keepdims: Any, dtype: Any) -> Any:
    if len(_result_axes(x.ndim, None, keepdims)) == 0:
        return value
    return np.full(tuple(1 for _ in axes_of(x.ndim, None)), converted(value, dtype), dtype)


def _by_lines(line: Any, x: Any, axes: Any, dtype: Any) -> Any:
    before, after = other_axes(x.ndim, axes)
    matrix = grouped(x, (before + after, axes))
    result = uninitialised(len(matrix), dtype)
    for element in elements(0, len(matrix), "trusted"):
        result[element] = line(matrix[element])
    return result


def _in_columns(x: Any, axes: Any) -> Any:
    """The array as matrices to reduce down their columns, or None if its lines are the better way."""
    before, after = other_axes(x.ndim, axes)
    unit = unit_axis(x)
    if len(axes) == 0 or (unit is not None and unit in axes):
        return None
    if len(after) > 0:
        return grouped(x, (before, axes, after))
    return grouped(x, ((), axes, before)) if unit == 0 and len(before) == 1 else None


def _along(line: Any, join: Any, x: Any, axis: Any, dtype: Any, finish: Any = None) -> Any:
    """A flat array of `finish(line(values))`. With no `join`, this is a float sum."""
    axes = axes_of(x.ndim, axis)
    matrices = _in_columns(x, axes)
    each = line if finish is None else lambda values: finish(line(values))
    if matrices is None:
        return _by_lines(each, x, axes, dtype)
    if join is np.add or may_fault(x):
        try:
            return _by_columns(line, join, matrices, dtype, finish)
        except Exception:  # A partial result may not fit; and failures are raised in the order of the lines.
            return _by_lines(each, x, axes, dtype)
    return _by_columns(line, join, matrices, dtype, finish)


def _by_columns(line: Any, join: Any, matrices: Any, dtype: Any, finish: Any) -> Any:
    if join is None:
        sums = columns.float_sums(matrices)
        return flat(sums) if finish is None else copied(elementwise(finish, flat(sums)))
    partial = flat(columns.folded(line, join, matrices, np.int64 if join is np.add else dtype))
    return copied(converted(partial if finish is None else elementwise(finish, partial), dtype))


def _sums(x: Any, axis: Any, dtype: Any, finish: Any = None) -> Any:
    return _along(lines.total, np.add if is_integral(x.dtype) else None, x, axis, dtype, finish)


def _line_of(line: Any, x: Any, any_order: Any) -> Any:
    values, keep = selection(x)
    if keep is not None:
        return line(values, keep)
    return line(in_any_order(values) if any_order else flat(values))


def _count(x: Any, axis: Any) -> Any:
    keep = selection(x)[1]
    if keep is not None:
        return lines.total(keep)
    axes = axes_of(x.ndim, axis)
    before, after = other_axes(x.ndim, axes)
    return len(grouped(x, (axes, before + after)))


def _mapped(fn: Any, x: Any) -> Any:
    return elementwise(fn, as_array(x))


def sum(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The sum. Of a whole array of integers it is a Python int; floats are added in a fixed tree."""
    x = as_array(x)
    if not _is_whole(x.ndim, axis):
        return _shaped(_sums(x, axis, sum_dtype(x.dtype)), x, axis, keepdims)
    total = _line_of(lines.total, x, is_integral(x.dtype))
    return _whole(python_number(total) if is_integral(x.dtype) else total, x, keepdims, sum_dtype(x.dtype))


def mean(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The mean, which for integers is taken from their exact sum. NaN if there are no elements."""
    x = as_array(x)
    dtype, count = _float_dtype(x.dtype), python_number(_count(x, axis))
    if _is_whole(x.ndim, axis):
        return _whole(
            converted(_line_of(lines.total, x, is_integral(x.dtype)), dtype) / count, x, keepdims, dtype
        )
    return _shaped(_sums(x, axis, dtype, lambda total: converted(total, dtype) / count), x, axis, keepdims)


def var(x: Any, axis: Any = None, ddof: Any = 0, keepdims: Any = False) -> Any:
    x = as_array(x)
    centre = mean(x) if _is_whole(x.ndim, axis) else mean(x, axis, True)
    squares = elementwise(lambda value, middle: _square(value - middle), x, centre)
    count = python_number(_count(x, axis)) - ddof
    return sum(squares, axis, keepdims) / where(count > 0, count, 0)


def _square(value: Any) -> Any:
    return value.real * value.real + value.imag * value.imag if np.iscomplexobj(value) else value * value


def std(x: Any, axis: Any = None, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(var(x, axis, ddof, keepdims))


def prod(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The product, from left to right. An integer product that leaves 64 bits raises OverflowError."""
    x = as_array(x)
    dtype = sum_dtype(x.dtype)
    if _is_whole(x.ndim, axis):
        return _whole(converted(_line_of(lines.product, x, False), dtype), x, keepdims, dtype)
    return _shaped(_by_lines(lines.product, x, axes_of(x.ndim, axis), dtype), x, axis, keepdims)


def _regrouped(line: Any, join: Any, x: Any, axis: Any, keepdims: Any, dtype: Any) -> Any:
    if _is_whole(x.ndim, axis):
        return _whole(_line_of(line, x, True), x, keepdims, dtype)
    return _shaped(_along(line, join, x, axis, dtype), x, axis, keepdims)


def _ordered(x: Any, axis: Any) -> Any:
    refuse("complex numbers have no order: take their abs or real part first", unless=x.dtype.kind != "c")
    if not _is_whole(x.ndim, axis) and _count(x, axis) == 0:
        raise ValueError("an empty axis has no minimum or maximum")
    return x


def min(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The least element, or NaN if there is one."""
    x = _ordered(as_array(x), axis)
    return _regrouped(lines.least, np.minimum, x, axis, keepdims, x.dtype)


def max(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The greatest element, or NaN if there is one."""
    x = _ordered(as_array(x), axis)
    return _regrouped(lines.greatest, np.maximum, x, axis, keepdims, x.dtype)


def any(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """Whether some element is not zero."""
    x = as_array(x)
    if _is_whole(x.ndim, axis):
        return _whole(_line_of(lines.some, x, True), x, keepdims, np.bool_)
    return _regrouped(lines.any_true, np.logical_or, x, axis, keepdims, np.bool_)


def all(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """Whether no element is zero."""
    return np.logical_not(any(_mapped(lambda value: value == 0, x), axis, keepdims))


def count_nonzero(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return sum(_mapped(lambda value: value != 0, x), axis, keepdims)


def _position(better: Any, reduction: Any, x: Any, axis: Any, keepdims: Any) -> Any:
    refuse("argmin and argmax take one axis, or None", unless=not isinstance(axis, tuple))
    x = _ordered(as_array(x), axis)
    if _is_whole(x.ndim, axis):
        return _whole(converted(lines.position_of(better, flat(x)), np.int64), x, keepdims, np.int64)
    axes = axes_of(x.ndim, axis)
    if _in_columns(x, axes) is None:
        return _shaped(
            _by_lines(lambda line: lines.position_of(better, line), x, axes, np.int64), x, axis, keepdims
        )
    length = x.shape[axes[0]]
    places = generated(x.shape, lambda *index: converted(index[axes[0]], np.int64))
    found = elementwise(
        lambda v, best, i: where(lines.is_same(v, best), i, length), x, reduction(x, axis, True), places
    )
    return min(found, axis, keepdims)


def argmin(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """Where the first least element is, or the first NaN."""
    return _position(np.minimum, min, x, axis, keepdims)


def argmax(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """Where the first greatest element is, or the first NaN."""
    return _position(np.maximum, max, x, axis, keepdims)


def _without_nan(x: Any, substitute: Any) -> Any:
    return (
        x if is_integral(x.dtype) else elementwise(lambda value: where(value == value, value, substitute), x)
    )


def nansum(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """As `sum`, with NaN counting as zero."""
    return sum(_without_nan(as_array(x), 0), axis, keepdims)


def nanmean(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """As `mean`, of the elements that are not NaN."""
    x = as_array(x)
    if is_integral(x.dtype):
        return mean(x, axis, keepdims)
    return nansum(x, axis, keepdims) / converted(
        sum(_mapped(lambda value: value == value, x), axis, keepdims), x.dtype
    )


def _skipping_nan(reduction: Any, worst: Any, x: Any, axis: Any, keepdims: Any) -> Any:
    best = reduction(_without_nan(x, worst), axis, keepdims)
    if is_integral(x.dtype):
        return best
    present = any(_mapped(lambda value: value == value, x), axis, keepdims)
    if len(_result_axes(x.ndim, axis, keepdims)) == 0:
        return where(present, best, np.nan)
    return elementwise(lambda has, value: where(has, value, np.nan), present, best)


def nanmin(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The least element that is not NaN, or NaN if all are."""
    return _skipping_nan(min, np.inf, as_array(x), axis, keepdims)


def nanmax(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The greatest element that is not NaN, or NaN if all are."""
    return _skipping_nan(max, -np.inf, as_array(x), axis, keepdims)
