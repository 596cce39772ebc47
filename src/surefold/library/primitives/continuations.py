"""Primitives that go on from where an earlier stretch of the array left off, as Dask's chunks need."""

from typing import Any

from surefold.library.axes import BLOCK, is_integral, pinned
from surefold.library.intrinsics import (
    converted,
    elements,
    elementwise,
    example,
    extent,
    is_addition,
    may_fault,
    plain_folds,
    prange,
    uninitialised,
    wrap,
)
from surefold.library.primitives import folds
from surefold.library.primitives.lines import total
from surefold.library.primitives.maps import map_rows
from surefold.library.primitives.reductions import nansum, sum
from surefold.library.primitives.scans import block_sum, running_sums


def map_may_fail(fn: Any, dtype: Any, *arrays: Any) -> Any:
    return may_fault(converted(elementwise(fn, *arrays), dtype))


def filter_may_fail(fn: Any, values: Any) -> Any:
    return may_fault(elementwise(lambda value: bool(fn(value)), values))


def adds(fn: Any, values: Any) -> Any:
    return is_addition(fn, example(values))


def folds_plainly(fn: Any, x: Any, initial: Any) -> Any:
    """Whether `folds.reduce` gives the fold in order, even if it is said to be associative."""
    operators = plain_folds(fn, initial, folds._each(example, x))
    return folds._is_order_free(operators) if isinstance(x, tuple) else len(operators) > 0


def divided(dividend: Any, divisor: Any) -> Any:
    return dividend / divisor


def blank(shape: Any, dtype: Any) -> Any:
    """From our allocator, which reuses large blocks where NumPy's would fault in fresh pages."""
    return uninitialised(shape, dtype)


def sums_between(values: Any, ends: Any, skips_nan: Any) -> Any:
    sums = uninitialised(len(ends) - 1, values.dtype)
    for k in range(len(sums)):
        sums[k] = (nansum if pinned(skips_nan) else sum)(values[ends[k] : ends[k + 1]])
    return sums


def rows_from(fn: Any, matrix: Any, first: Any) -> Any:
    return map_rows(lambda i, row: fn(extent(first + i), row), matrix)


def wrapped_totals(lines: Any, dtype: Any) -> Any:
    totals = uninitialised(len(lines), dtype)
    for line in range(len(lines)):
        totals[line] = wrap(total(lines[line]), dtype)
    return totals


def block_sums(lines: Any, dtype: Any) -> Any:
    """Of each line's whole blocks."""
    sums = uninitialised((len(lines), lines.shape[1] // BLOCK), dtype)
    for line in range(len(lines)):
        for block in range(sums.shape[1]):
            start = extent(block * BLOCK)
            sums[line, block] = block_sum(converted(lines[line, start : start + BLOCK], dtype))
    return sums


def sums_across(lines: Any, target: Any, before: Any) -> None:
    """The running sums of real lines that begin a block."""
    exact = is_integral(lines.dtype) and is_integral(target.dtype)
    for line in range(len(lines)):
        values = lines[line] if exact else converted(lines[line], target.dtype)
        running_sums(values, target[line], True, before[line])


def sums_down(matrices: Any, target: Any, sums: Any) -> None:
    """The running sums of columns, in order. It leaves the last in `sums`."""
    exact = is_integral(matrices.dtype) and is_integral(target.dtype)
    values = matrices if exact else converted(matrices, target.dtype)
    for matrix in range(len(values)):
        for row in range(values.shape[1]):
            for column in prange(values.shape[2]):
                prefix = converted(sums[matrix, column] + values[matrix, row, column], target.dtype)
                sums[matrix, column] = target[matrix, row, column] = prefix


def product_from(values: Any, result: Any) -> Any:
    for i in elements(0, len(values)):
        result *= values[i]
    return converted(result, result.dtype)


def products_from(lines: Any, before: Any) -> Any:
    after = uninitialised(len(before), before.dtype)
    for line in elements(0, len(before), "trusted"):
        after[line] = product_from(lines[line], before[line])
    return after


def fold_from(fn: Any, x: Any, initial: Any, carried: Any, is_first: Any) -> Any:
    """Choosing between the two gives the state the type that it has in one long loop."""
    state = initial if is_first else carried
    return folds._each(folds._exact, folds.left_fold(fn, state, x, 0, folds._length(x)))


def scan_from(fn: Any, values: Any, target: Any, carried: Any, is_first: Any) -> Any:
    """Of one or more values. Gives the last state, which the target may hold only rounded."""
    for i in elements(0, int(is_first)):
        target[i] = values[i]
    state = values[0] if is_first else carried
    for i in elements(int(is_first), len(values)):
        state = fn(state, values[i])
        target[i] = state
    return folds._exact(state)


def add_weights(table: Any, x: Any, weights: Any) -> None:
    for i in range(len(x)):
        table[x[i]] += weights[i]
