"""Reductions of one line of values. Where there is a `keep`, only the elements that it marks count."""

from typing import Any

import numpy as np

from surefold.library.axes import BLOCK, block_size, is_integral, piece, pieces, sum_dtype
from surefold.library.intrinsics import (
    bounded,
    converted,
    elements,
    extent,
    may_fault,
    prange,
    uninitialised,
    where,
)

_GLANCE = 256  # Elements that are looked at first, in case they settle the matter.


def total(values: Any, keep: Any = None) -> Any:
    result = converted(0, sum_dtype(values.dtype))
    for i in elements(0, len(values), "trusted"):
        if keep is None or keep[i]:
            result += values[i]
    return result


def in_order(values: Any, first: Any, count: Any, step: Any) -> Any:
    """The sum of some evenly spaced floats, from left to right."""
    result = -converted(0, values.dtype)
    for k in range(count):
        result += values[first + step * k]
    return result


def product(values: Any, keep: Any = None) -> Any:
    result = converted(1, sum_dtype(values.dtype))
    for i in elements(0, len(values)):
        if keep is None or keep[i]:
            result *= values[i]
    return result


def product_if_unit(values: Any) -> Any:
    """The product of integers if it is 0, 1 or -1, as it nearly must be if they are many; and otherwise 2."""
    zero, large, negative = False, False, False
    for i in elements(0, len(values), "trusted"):
        zero |= values[i] == 0
        large |= (values[i] > 1) | (values[i] < -1)
        negative ^= values[i] < 0
    return 0 if zero else 2 if large else -1 if negative else 1


def extreme(better: Any, values: Any, keep: Any = None) -> Any:
    first = 0
    if keep is not None:
        first = find(bool, keep)
    if first == len(values):
        raise ValueError("an empty array has no minimum or maximum")
    best = values[first]
    for i in elements(first, len(values), "trusted"):
        if keep is None or keep[i]:
            best = better(best, values[i])
    return best


def least(values: Any, keep: Any = None) -> Any:
    return extreme(np.minimum, values, keep)


def greatest(values: Any, keep: Any = None) -> Any:
    return extreme(np.maximum, values, keep)


def find(test: Any, values: Any) -> Any:
    """The first position that passes, or the length."""
    for i in elements(0, len(values)):
        if test(values[i]):
            return i
    return len(values)


def any_true(values: Any, keep: Any = None) -> Any:
    found = np.False_
    for i in elements(0, len(values), "trusted"):
        if keep is None or keep[i]:
            found |= values[i] != 0
    return found


def some(values: Any, keep: Any = None) -> Any:
    """Looks at ever longer stretches, so as to stop soon after a true value."""
    found, start, count = np.False_, 0, len(values)
    stop = count if may_fault(values) else min(count, _GLANCE)
    while start < count and not found:
        found = any_true(values[start:stop], None if keep is None else keep[start:stop])
        start, stop = stop, extent(min(count, 16 * stop))
    return found


def position_of(better: Any, values: Any) -> Any:
    """Of the first extreme element. A long line is first narrowed to the block that holds it."""
    start, stop = 0, len(values)
    if values.dtype.kind == "b" and not may_fault(values):
        first = find(lambda value: value == (better is np.maximum), values[: min(stop, BLOCK)])
        if first < min(stop, BLOCK):
            return first
    if (
        values.dtype.kind == "f" and not may_fault(values) and stop > BLOCK
    ):  # Where NaN occurs, it is often common.
        first = find(np.isnan, values[:_GLANCE])
        if first < _GLANCE:
            return first
    if stop > BLOCK and not (may_fault(values) and is_integral(values.dtype)):
        size = block_size(stop) // 4
        bests = uninitialised(pieces(stop, size), values.dtype)
        for block in prange(len(bests)):
            first, last = piece(block, size, stop)
            bests[block] = extreme(better, values[first:last])
        start, stop = piece(first_extreme(better, bests), size, stop)
    return start + first_extreme(better, values[start:stop])


def first_extreme(better: Any, values: Any) -> Any:
    best = extreme(better, values)
    return extent(min(find(lambda value: is_same(value, best), values), len(values) - 1))


def first_same(values: Any, best: Any) -> Any:
    """Where the best of up to 255 values first occurs. It has no branch, so lines can go side by side."""
    place, last = 0, bounded(len(values) - 1, 0, 254)
    for back in range(last + 1):
        place = where(is_same(values[last - back], best), bounded(last - back, 0, 254), place)
    return place


def beats(better: Any, value: Any, best: Any) -> Any:
    """Whether a later value takes the place of the best so far."""
    return (best == best) & np.logical_not(value <= best if better is np.maximum else value >= best)


def is_same(value: Any, best: Any) -> Any:
    """If any value is NaN, then so is the best."""
    return (value == best) | (value != value)


def complex_position(better: Any, values: Any, skips_nan: bool = False) -> Any:
    """Of the first extreme number, by real part and then imaginary; or of the first NaN."""
    if len(values) == 0:
        raise ValueError("an empty array has no minimum or maximum")
    place, best = 0, values[0]
    for i in elements(1, len(values)):
        value = values[i]
        low, high = (best, value) if better is np.maximum else (value, best)
        wins = (low.real < high.real) | ((low.real == high.real) & (low.imag < high.imag))
        if skips_nan:
            wins = (value == value) & (wins | (best != best))
        else:
            wins = (best == best) & (wins | (value != value))
        if wins:
            place, best = extent(i), value
    return place
