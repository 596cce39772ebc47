"""Minima, maxima and their positions, for which the host reads no element and waits only once."""

from typing import Any

import numpy as np

from surefold.library.axes import BLOCK, block_size, flat, piece, pieces
from surefold.library.intrinsics import (
    at_compile_time,
    converted,
    elements,
    extent,
    generated,
    keeps_to_dtype,
    may_fault,
    prange,
    selection,
    uninitialised,
    where,
)
from surefold.library.primitives import lines, reductions


@at_compile_time
def _worst(dtype: Any, is_max: bool) -> Any:
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min if is_max else np.iinfo(dtype).max)
    return not is_max if dtype.kind == "b" else -np.inf if is_max else np.inf


def _has_worst(values: Any) -> Any:
    return not may_fault(values) and (values.dtype.kind == "f" or keeps_to_dtype(values))


def one_launch(count: Any) -> Any:
    """A loop of one trip, or none if the count is zero. One block runs its body, unless that is long."""
    return range(min(count, 1))


def extreme(better: Any, values: Any, keep: Any = None) -> Any:
    if not _has_worst(values):
        return lines.extreme(better, values, keep)
    best, found = _best(better, values, keep)
    if not found:
        raise ValueError("an empty array has no minimum or maximum")
    return best


def best_of(better: Any, values: Any) -> Any:
    """Of a line that is not empty. A launch that cannot fail is not waited for."""
    return _best(better, values, None)[0] if _has_worst(values) else lines.extreme(better, values)


def _best(better: Any, values: Any, keep: Any) -> Any:
    best, found = converted(_worst(values.dtype, better is np.maximum), values.dtype), False
    for i in elements(0, len(values), "trusted"):
        if keep is None or keep[i]:
            best, found = better(best, values[i]), found | True
    return best, len(values) > 0 if keep is None else found


def position_of(better: Any, values: Any) -> Any:
    """The best of each piece; and then one block finds the first best piece, and the place in that."""
    if not _has_worst(values):
        return lines.position_of(better, values)
    count, place = len(values), 0
    size = extent(max(BLOCK, block_size(count) // 4))
    length = min(size, count)
    bests = uninitialised(pieces(count, size) if count > size else 0, values.dtype)
    for block in prange(len(bests)):
        start, stop = piece(block, size, count)
        bests[block] = best_of(better, values[start:stop])
    for _ in one_launch(count):
        # The last piece reaches back, so that the host knows the length before it launches.
        first = extent(min(extent(_first_best(better, bests) * size), count - length))
        place = extent(first + _first_best(better, _stretch(values, first, length)))
    if count == 0:
        raise ValueError("an empty array has no minimum or maximum")
    return place


def position_in_one_line(better: Any, x: Any) -> Any:
    return position_of(better, flat(x))


def skipping_nan(reduction: Any, worst: Any, x: Any, axis: Any, keepdims: Any) -> Any:
    """One pass, in which NaN stands for "no number yet"."""
    if x.dtype.kind != "f" or may_fault(x) or selection(x)[1] is not None:
        return reductions._skipping_nan(reduction, worst, x, axis, keepdims)
    better = np.minimum if reduction is reductions.min else np.maximum

    def line(values: Any) -> Any:
        best, found = converted(worst, x.dtype), False
        for i in elements(0, len(values), "trusted"):
            is_number = values[i] == values[i]
            best, found = (
                better(best, where(is_number, values[i], converted(worst, x.dtype))),
                found | is_number,
            )
        return where(found, best, converted(np.nan, x.dtype))

    def join(first: Any, second: Any) -> Any:
        return where(first != first, second, where(second != second, first, better(first, second)))

    if reductions._is_whole(x.ndim, axis) and x.size == 0:
        raise ValueError("an empty array has no minimum or maximum")
    return reductions._regrouped(line, join, reductions._ordered(x, axis), axis, keepdims, x.dtype)


def all_true(x: Any, axis: Any, keepdims: Any) -> Any:
    """With no launch to negate the results."""
    if may_fault(x) or reductions._is_whole(x.ndim, axis):
        return reductions._all(x, axis, keepdims)

    def line(values: Any) -> Any:
        return np.logical_not(lines.any_true(values == 0))

    return reductions._along(line, np.logical_and, x, axis, keepdims, np.bool_)


def _stretch(values: Any, first: Any, length: Any) -> Any:
    """A slice whose length is plainly independent of its start."""
    return generated((length,), lambda k: values[first + k])


def _first_best(better: Any, values: Any) -> Any:
    best, place = _best(better, values, None)[0], len(values)
    for i in elements(0, len(values), "trusted"):
        place = min(place, where(lines.is_same(values[i], best), i, len(values)))
    return extent(place)
