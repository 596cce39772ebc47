"""Running folds: each block's fold first, then each block again from the fold of those before it."""

from typing import Any

import numpy as np

from surefold.library.axes import (
    BLOCK,
    accumulate,
    axes_of,
    block_size,
    check_cast,
    flat,
    is_integral,
    is_transposed,
    other_axes,
    piece,
    pieces,
    refuse,
    shares,
    sum_dtype,
    unsigned_dtype,
)
from surefold.library.intrinsics import (
    advance,
    as_array,
    at_compile_time,
    clashes,
    converted,
    dtype_of,
    elements,
    elementwise,
    evaluate,
    example,
    extent,
    grouped,
    is_addition,
    is_array,
    keeps_to_dtype,
    may_fault,
    prange,
    result_of,
    running,
    running_total,
    uninitialised,
    wrap,
)
from surefold.library.primitives.folds import block_folds, regrouping
from surefold.library.primitives.lines import greatest, total
from surefold.library.primitives.maps import assign

_STRIP = 512
_GROUP = 8
_SHORTEST_RUN = 2 * BLOCK


def _put(target: Any, index: Any, value: Any, stores: bool) -> None:
    if stores:
        target[index] = value
    else:
        evaluate(converted(value, target.dtype))


def _into(run: Any, x: Any, dtype: Any, out: Any, may_fail: bool = False) -> Any:
    """`run(target, stores)` fills an array; but `out` is left alone if that would fail."""
    if out is not None:
        refuse("out= must be an array", unless=is_array(out))
        if out.shape != x.shape:
            raise ValueError("out= does not have the shape of the result")
    if out is None or out.dtype != dtype or out.ndim != x.ndim or clashes(out, x):
        made = uninitialised(x.shape, dtype)
        run(made, True)
        if out is None:
            return made
        assign(out, made, True)
        return out
    if may_fail or is_integral(out.dtype) or may_fault(x):
        run(out, False)
    run(out, True)
    return out


def _result_dtype(natural: Any, dtype: Any, out: Any) -> Any:
    if dtype is not None:
        return np.dtype(dtype)
    if out is None or not is_array(out):
        return natural
    check_cast(natural, out.dtype)
    return out.dtype


def block_sum(values: Any) -> Any:
    if is_integral(values.dtype):
        return total(values)
    sums = running(-example(values))
    for i in range(len(values)):
        advance(sums, values[i])
    return running_total(sums)


@at_compile_time
def _limits(dtype: Any) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def _cannot_overflow(block: Any, dtype: Any, carry: Any) -> Any:
    (least, most), (lowest, highest) = _limits(block.dtype), _limits(dtype)
    if dtype.itemsize < 8 or (least < 0 and lowest == 0):
        most = greatest(elementwise(lambda value: wrap(abs(value), unsigned_dtype(block.dtype)), block))
        least = -most if least < 0 else 0
    return lowest - BLOCK * least <= carry <= highest - BLOCK * most


def _unchecked_run(values: Any, target: Any, groups: Any, before: Any, stores: bool) -> Any:
    """Terms are first added among themselves, so that few additions wait for the sum before them."""
    wide = sum_dtype(target.dtype)
    carry = converted(before, wide)
    for group in range(groups):
        for first in tuple(range(0, _GROUP, 4)):
            a, b, c, d = tuple(values[_GROUP * group + first + k] for k in tuple(range(4)))
            sums = carry + a, carry + (a + b), carry + (a + b + c), carry + (a + b + c + d)
            carry = wrap(sums[3], wide)
            for k in tuple(range(4 * stores)):
                target[_GROUP * group + first + k] = wrap(sums[k], target.dtype)
    return wrap(carry, target.dtype)


def _exact_run(values: Any, target: Any, start: Any, stop: Any, carry: Any, stores: bool) -> Any:
    """Scalar additions are quicker than the shuffles that lanes would need."""
    if values.dtype.itemsize < 8 and target.dtype.kind != "b" and keeps_to_dtype(values):
        if _cannot_overflow(values[start:stop], target.dtype, carry):
            groups = extent(stop - start) // _GROUP
            carry = _unchecked_run(values[start:], target[start:], groups, carry, stores)
            start = extent(start + _GROUP * groups)
    for i in elements(start, stop):
        carry = converted(carry + values[i], target.dtype)
        _put(target, i, carry, stores)
    return carry


def _float_run(values: Any, target: Any, start: Any, stop: Any, carry: Any, stores: bool) -> Any:
    sums = running(-example(values))
    for i in elements(start, stop):
        _put(target, i, carry + advance(sums, values[i]), stores)
    return carry + running_total(sums)


def running_sums(values: Any, target: Any, stores: bool, before: Any = None) -> None:
    """Each worker takes a run of blocks, and only the blocks before the last run are summed beforehand.

    Real sums can go on from `before`, the sum of some earlier blocks.
    """
    count, exact = len(values), is_integral(values.dtype)
    if values.dtype.kind == "c":
        _running(np.add, values, target, 0, count, -example(values), stores)
        return
    blocks, zero = pieces(count, BLOCK), converted(0, target.dtype) if exact else -example(values)
    if before is not None:
        zero = before
    runs, length, ahead = shares(count, _SHORTEST_RUN), blocks, 0
    if runs > 1:
        length = pieces(blocks, runs)
        runs = pieces(blocks, length)
        ahead = extent((runs - 1) * length)
    sums = uninitialised(ahead, "int128" if exact else values.dtype)
    for block in prange(ahead):
        start = extent(block * BLOCK)
        sums[block] = block_sum(values[start : start + BLOCK])
    if before is not None and ahead > 0:
        sums[0] += before
    accumulate(sums)
    for run in prange(runs):
        first, last = piece(run, length, blocks)
        carry = zero
        if run > 0:  # If it does not fit, an earlier run raises.
            carry = wrap(sums[first - 1], target.dtype) if exact else sums[first - 1]
        for block in range(first, last):
            start, stop = piece(block, BLOCK, count)
            carry = (_exact_run if exact else _float_run)(values, target, start, stop, carry, stores)


def _sums_along(x: Any, axes: Any, target: Any, stores: bool) -> None:
    before, after = other_axes(x.ndim, axes)
    if len(after) == 0:
        lines, into = grouped(x, (before, axes)), grouped(target, (before, axes))
        for line in prange(len(lines)):
            running_sums(lines[line], into[line], stores)
        return
    values, into = grouped(x, (before, axes, after)), grouped(target, (before, axes, after))
    matrices, rows, columns = values.shape
    # Narrow strips suit columns that are contiguous; but the width decides which failure is met first.
    width = 8 if is_transposed(x) and not (is_integral(target.dtype) or may_fault(x)) else _STRIP
    strips = pieces(columns, width)
    for task in prange(extent(matrices * strips)):
        matrix = extent(task // strips)
        left, right = piece(extent(task % strips), width, columns)
        sums = uninitialised(_STRIP, target.dtype)
        for column in range(right - left):
            sums[column] = -example(target)
        for row in range(rows):
            for column in prange(left, right):
                prefix = converted(sums[column - left] + values[matrix, row, column], target.dtype)
                sums[column - left] = prefix
                _put(into, (matrix, row, column), prefix, stores)


def cumsum(x: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    """The running sum. It raises OverflowError exactly when a true prefix does not fit the dtype."""
    refuse("cumsum takes one axis, or None", unless=not isinstance(axis, tuple))
    x = as_array(x)
    dtype = _result_dtype(sum_dtype(x.dtype), dtype, out)
    refuse("a running sum cannot be bool: use sf.scan(operator.or_, x)", unless=dtype.kind != "b")
    values = x if is_integral(x.dtype) and is_integral(dtype) else converted(x, dtype)
    if axis is None or x.ndim == 0:
        values = flat(values)
    axes = axes_of(values.ndim, axis)
    if values.ndim == 1:
        return _into(lambda target, stores: running_sums(values, target, stores), values, dtype, out)
    return _into(lambda target, stores: _sums_along(values, axes, target, stores), values, dtype, out)


def _running(fn: Any, values: Any, target: Any, start: Any, stop: Any, state: Any, stores: bool) -> None:
    for i in elements(start, stop):
        state = fn(state, values[i])
        _put(target, i, state, stores)


def _running_folds(fn: Any, values: Any, regroups: bool, minds_nan: bool, target: Any, stores: bool) -> None:
    count = len(values)
    if count == 0:
        return
    size, first = count, values[0]
    for i in elements(0, 1):
        _put(target, i, first, stores)
    if not regroups:
        _running(fn, values, target, 1, count, first, stores)
        return
    try:
        size = block_size(count)
        before = block_folds(fn, values, size, pieces(count, size) - 1, minds_nan)
        for block in range(1, len(before)):
            before[block] = fn(before[block - 1], before[block])
    except Exception:  # Only the fold in order can say what to raise, if anything.
        size, before = count, block_folds(fn, values, count, 0)
    for block in prange(len(before) + 1):
        start, stop = piece(block, size, count)
        _running(fn, values, target, max(start, 1), stop, before[block - 1] if block > 0 else first, stores)


def scan(fn: Any, x: Any, dtype: Any = None, out: Any = None, associative: Any = False) -> Any:
    """The inclusive running fold of `x` in row-major order, of rank 1. With plain `+` it is `cumsum`."""
    values = flat(as_array(x))
    model = example(values)
    if is_addition(fn, model):
        return cumsum(values, None, dtype, out)
    natural = dtype_of(result_of(fn, model, model))
    regroups, minds_nan = regrouping(fn, model, associative, natural.kind == values.dtype.kind)
    return _into(
        lambda target, stores: _running_folds(fn, values, regroups, minds_nan, target, stores),
        values,
        _result_dtype(natural, dtype, out),
        out,
        True,
    )
