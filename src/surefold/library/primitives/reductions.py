"""NumPy's reductions, over a whole array or along axes."""

from typing import Any

import numpy as np

from surefold.library.axes import (
    axes_of,
    flat,
    in_any_order,
    in_rows,
    is_integral,
    is_transposed,
    other_axes,
    refuse,
    sum_dtype,
)
from surefold.library.intrinsics import (
    as_array,
    at_compile_time,
    converted,
    elements,
    elementwise,
    grouped,
    is_flat,
    keeps_to_dtype,
    may_fault,
    python_number,
    selection,
    uninitialised,
    unit_axis,
    where,
)
from surefold.library.primitives import columns, lines, strided_reads
from surefold.library.primitives.maps import assign, copied

_SHORT_LINE = 40
_LONG_LINE = 1024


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


def _by_lines(line: Any, x: Any, axes: Any, dtype: Any, split: bool = False) -> Any:
    """With `split`, each line is a matrix whose rows run along the last of the axes."""
    before, after = other_axes(x.ndim, axes)
    matrix = grouped(x, (before + after, axes[:-1], axes[-1:]) if split else (before + after, axes))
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


@at_compile_time
def _mirrored(rank: int, axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(rank - 1 - axis for axis in reversed(axes))


def _as_it_lies(run: Any, x: Any, axis: Any, keepdims: Any, any_order: bool = False) -> Any:
    """The flat `run(x, axes)` in its proper shape. Like NumPy's, it is transposed if the array is."""
    axes = axes_of(x.ndim, axis)
    if _turns(x, axes, any_order):
        axes = _mirrored(x.ndim, axes)
        return _shaped(run(x.T, axes), x.T, axes, keepdims).T
    return _shaped(run(x, axes), x, axis, keepdims)


def _turns(x: Any, axes: Any, any_order: bool) -> Any:
    return x.ndim > 2 and is_transposed(x) and not may_fault(x) and (any_order or len(axes) == 1)


def _along(line: Any, join: Any, x: Any, axis: Any, keepdims: Any, dtype: Any, finish: Any = None) -> Any:
    """`finish(line(values))` for each line. With no `join`, this is a float sum."""
    axes, partial_dtype = axes_of(x.ndim, axis), x.dtype if join is None else _partial_dtype(join, x, dtype)

    def each(values: Any) -> Any:
        found = strided_reads.reduced(line, values, partial_dtype) if values.ndim > 1 else line(values)
        return found if finish is None else finish(found)

    def run(x: Any, axes: Any) -> Any:
        matrices = _in_columns(x, axes)
        if matrices is None:
            return _by_lines(each, x, axes, dtype, len(axes) > 1)
        return _by_columns(line, join, matrices, dtype, finish)

    in_order = _in_columns(x, axes) is None and not _turns(x, axes, join is not None)
    if (join is np.add or may_fault(x)) and not in_order:
        try:
            return _as_it_lies(run, x, axis, keepdims, join is not None)
        except Exception:  # A partial result may not fit; and failures are raised in the order of the lines.
            return _shaped(_by_lines(each, x, axes, dtype), x, axis, keepdims)
    return _as_it_lies(run, x, axis, keepdims, join is not None)


def _partial_dtype(join: Any, x: Any, dtype: Any) -> Any:
    """One that holds the result for a block."""
    return ("int128" if x.dtype.itemsize == 8 else np.int64) if join is np.add else dtype


def _by_columns(line: Any, join: Any, matrices: Any, dtype: Any, finish: Any) -> Any:
    if join is None:
        found = flat(columns.float_sums(matrices))
    else:
        found = flat(columns.folded(line, join, matrices, dtype if finish is None else np.int64))
    return found if finish is None else copied(converted(elementwise(finish, found), dtype))


def _sums(x: Any, axis: Any, keepdims: Any, dtype: Any, finish: Any = None) -> Any:
    return _along(lines.total, np.add if is_integral(x.dtype) else None, x, axis, keepdims, dtype, finish)


def _line_of(line: Any, x: Any, any_order: Any, partial_dtype: Any = None) -> Any:
    """With a `partial_dtype`, it may go block by block."""
    values, keep = selection(x)
    if keep is not None:
        return line(values, keep)
    values = in_any_order(values) if any_order else values
    if partial_dtype is None or is_flat(values):
        return line(flat(values))
    return strided_reads.reduced(line, values, partial_dtype)


def _total(x: Any) -> Any:
    exact = is_integral(x.dtype)
    return _line_of(lines.total, x, exact, _partial_dtype(np.add, x, None) if exact else x.dtype)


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
        return _sums(x, axis, keepdims, sum_dtype(x.dtype))
    total = _total(x)
    return _whole(python_number(total) if is_integral(x.dtype) else total, x, keepdims, sum_dtype(x.dtype))


def mean(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The mean, which for integers is taken from their exact sum. NaN if there are no elements."""
    x = as_array(x)
    dtype, count = _float_dtype(x.dtype), python_number(_count(x, axis))
    if _is_whole(x.ndim, axis):
        return _whole(converted(_total(x), dtype) / count, x, keepdims, dtype)
    return _sums(x, axis, keepdims, dtype, lambda total: converted(total, dtype) / count)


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
        return _whole(converted(_product(x), dtype), x, keepdims, dtype)

    def run(x: Any, axes: Any) -> Any:
        return _by_lines(lines.product, x, axes, dtype)

    if is_integral(x.dtype):  # It may raise, so its lines keep their order.
        return _shaped(run(x, axes_of(x.ndim, axis)), x, axis, keepdims)
    return _as_it_lies(run, x, axis, keepdims)


def _product(x: Any) -> Any:
    values, keep = selection(x)
    if keep is not None:
        return lines.product(values, keep)
    if is_integral(x.dtype) and not may_fault(x):
        sign = strided_reads.reduced(lines.product_if_unit, in_any_order(x), np.int8)
        if sign != 2:
            return converted(sign, sum_dtype(x.dtype))
    if is_flat(x) or is_integral(x.dtype) or may_fault(x):
        return lines.product(flat(x))
    result = converted(1, x.dtype)
    for row in in_rows(x):
        for value in row:
            result *= value
    return result


def _regrouped(line: Any, join: Any, x: Any, axis: Any, keepdims: Any, dtype: Any) -> Any:
    if _is_whole(x.ndim, axis):
        return _whole(_line_of(line, x, True, dtype), x, keepdims, dtype)
    return _along(line, join, x, axis, keepdims, dtype)


def _ordered(x: Any, axis: Any) -> Any:
    if not _is_whole(x.ndim, axis) and _count(x, axis) == 0:
        raise ValueError("an empty axis has no minimum or maximum")
    return x


def _in_order(line: Any, x: Any, axis: Any, keepdims: Any, dtype: Any) -> Any:
    if _is_whole(x.ndim, axis):
        return _whole(converted(line(flat(x)), dtype), x, keepdims, dtype)
    return _shaped(_by_lines(line, x, axes_of(x.ndim, axis), dtype), x, axis, keepdims)


def _complex_extreme(better: Any, x: Any, axis: Any, keepdims: Any, skips_nan: bool = False) -> Any:
    def line(values: Any) -> Any:
        return values[lines.complex_position(better, values, skips_nan)]

    return _in_order(line, x, axis, keepdims, x.dtype)


def _extreme(better: Any, x: Any, axis: Any, keepdims: Any) -> Any:
    x, is_max = _ordered(as_array(x), axis), better is np.maximum
    if x.dtype.kind == "c":
        return _complex_extreme(better, x, axis, keepdims)
    if x.dtype.kind == "b" and selection(x)[1] is None and (not _is_whole(x.ndim, axis) or x.size > 0):
        return (any if is_max else all)(x, axis, keepdims)  # Which can stop early.
    return _regrouped(lines.greatest if is_max else lines.least, better, x, axis, keepdims, x.dtype)


def min(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The least element, or NaN if there is one."""
    return _extreme(np.minimum, x, axis, keepdims)


def max(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The greatest element, or NaN if there is one."""
    return _extreme(np.maximum, x, axis, keepdims)


def any(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """Whether some element is not zero."""
    x = as_array(x)
    if _is_whole(x.ndim, axis):
        line = lines.some if is_flat(in_any_order(selection(x)[0])) else lines.any_true
        return _whole(_line_of(line, x, True, np.bool_), x, keepdims, np.bool_)
    axes = axes_of(x.ndim, axis)
    if len(axes) == 1 and unit_axis(x) == axes[0] and x.shape[axes[0]] >= _LONG_LINE and not may_fault(x):
        return _as_it_lies(lambda x, axes: _by_lines(lines.some, x, axes, np.bool_), x, axis, keepdims)
    return _regrouped(lines.any_true, np.logical_or, x, axis, keepdims, np.bool_)


def all(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """Whether no element is zero."""
    return _all(as_array(x), axis, keepdims)


def _all(x: Any, axis: Any, keepdims: Any) -> Any:
    return np.logical_not(any(_mapped(lambda value: value == 0, x), axis, keepdims))


def count_nonzero(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return sum(_mapped(lambda value: value != 0, x), axis, keepdims)


def _position(better: Any, x: Any, axis: Any, keepdims: Any) -> Any:
    refuse("argmin and argmax take one axis, or None", unless=not isinstance(axis, tuple))
    x = _ordered(as_array(x), axis)
    if x.dtype.kind == "c":
        return _in_order(lambda line: lines.complex_position(better, line), x, axis, keepdims, np.int64)
    if x.dtype.kind in "iu" and x.dtype.itemsize < 8 and not (may_fault(x) or keeps_to_dtype(x)):
        x = converted(x, np.int64)  # The best so far is kept in the dtype, which a temporary may exceed.
    if _is_whole(x.ndim, axis):
        return _whole(converted(strided_reads.position(better, x), np.int64), x, keepdims, np.int64)

    def run(x: Any, axes: Any) -> Any:
        matrices = _in_columns(x, axes)
        if matrices is not None and not may_fault(x):
            return flat(columns.positions(better, matrices))
        if x.shape[axes[0]] < _SHORT_LINE and not may_fault(x):
            return _by_lines(
                lambda line: lines.first_same(line, lines.extreme(better, line)), x, axes, np.int64
            )
        return _by_lines(lambda line: lines.position_of(better, line), x, axes, np.int64)

    return _as_it_lies(run, x, axis, keepdims)


def argmin(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """Where the first least element is, or the first NaN."""
    return _position(np.minimum, x, axis, keepdims)


def argmax(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """Where the first greatest element is, or the first NaN."""
    return _position(np.maximum, x, axis, keepdims)


def _without_nan(x: Any, substitute: Any) -> Any:
    return (
        x if is_integral(x.dtype) else elementwise(lambda value: where(value == value, value, substitute), x)
    )


def nansum(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """As `sum`, with NaN counting as zero."""
    return sum(_without_nan(as_array(x), 0), axis, keepdims)


def nanmean(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """As `mean`, of the elements that are not NaN."""
    return _nanmean(as_array(x), axis, keepdims)


def _nanmean(x: Any, axis: Any, keepdims: Any) -> Any:
    if is_integral(x.dtype):
        return mean(x, axis, keepdims)
    return nansum(x, axis, keepdims) / converted(
        sum(_mapped(lambda value: value == value, x), axis, keepdims), x.dtype
    )


def _skipping_nan(reduction: Any, worst: Any, x: Any, axis: Any, keepdims: Any) -> Any:
    if x.dtype.kind == "c":
        better = np.minimum if reduction is min else np.maximum
        return _complex_extreme(better, _ordered(x, axis), axis, keepdims, True)
    best = reduction(_without_nan(x, worst), axis, keepdims)
    if is_integral(x.dtype):
        return best
    whole = len(_result_axes(x.ndim, axis, keepdims)) == 0
    if not (best == worst if whole else any(best == worst)):
        return best
    present = any(_mapped(lambda value: value == value, x), axis, keepdims)
    if whole:
        return where(present, best, np.nan)
    assign(best, elementwise(lambda has, value: where(has, value, np.nan), present, best))
    return best


def nanmin(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The least element that is not NaN, or NaN if all are."""
    return _skipping_nan(min, np.inf, as_array(x), axis, keepdims)


def nanmax(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The greatest element that is not NaN, or NaN if all are."""
    return _skipping_nan(max, -np.inf, as_array(x), axis, keepdims)
