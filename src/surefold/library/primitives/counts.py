"""`bincount`: slabs of the input count into private tables, which are then added in order."""

from typing import Any

import numpy as np

from surefold.library.axes import is_integral, piece, pieces, refuse
from surefold.library.intrinsics import (
    as_array,
    converted,
    dtype_of,
    elements,
    extent,
    keeps_to_dtype,
    may_fault,
    prange,
    uninitialised,
)
from surefold.library.primitives.lines import greatest

_MOST_SLABS = 32
_SHORTEST_SLAB = 12_000
_FEW_BINS = _SHORTEST_SLAB // 4  # Up to here, the slabs do not depend on the bins.
_PADDING = 16  # Keeps neighbouring tables off each other's cache lines.
_UNROLLED = 4
_MOST_BINS = 2**44
_WORD = 2**64 - 1


def bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    """How often each non-negative integer occurs, or the sum of its weights. Integer weights add exactly."""
    x = as_array(x)
    refuse("bincount takes integers: cast them first", unless=is_integral(x.dtype))
    refuse("minlength must be an integer", unless=is_integral(dtype_of(minlength)))
    if x.ndim != 1:
        raise ValueError("bincount takes an array of rank 1: use ravel()")
    if minlength < 0:
        raise ValueError(f"minlength is {minlength}, but cannot be negative")
    if weights is None:
        return totals(x, one_more, minlength, np.int64, may_fault(x))
    weights = as_array(weights)
    if weights.shape != x.shape:
        raise ValueError("bincount needs one weight for each element")
    refuse("bincount takes real weights", unless=weights.dtype.kind != "c")
    return weighted(x, weights, minlength)


def weighted(x: Any, weights: Any, minlength: Any) -> Any:
    dtype = "int128" if is_integral(weights.dtype) else np.float64
    sums = totals(
        x, lambda total, i: total + weights[i], minlength, dtype, may_fault(x) or may_fault(weights)
    )
    if not is_integral(weights.dtype):
        return sums
    result = uninitialised(len(sums), np.int64)
    for place in elements(0, len(sums), "trusted"):
        result[place] = converted(sums[place], np.int64)
    return result


def one_more(count: Any, i: Any) -> Any:
    return extent(count + 1)


def bins_for(x: Any) -> Any:
    least, most = 0, -1
    for i in elements(0, len(x), "trusted"):
        least, most = min(least, int(x[i])), max(most, int(x[i]))
    return bins_between(least, most)


def bins_between(least: Any, most: Any) -> Any:
    if least < 0:
        raise ValueError(f"bincount cannot count the negative value {least}")
    if most >= _MOST_BINS:
        raise MemoryError(f"bincount has no room for a bin for every value up to {most}")
    return extent(most + 1)


def slabs_for(count: Any, bins: Any) -> Any:
    """It fixes how float weights are grouped, here and on Dask."""
    return max(1, min(_MOST_SLABS, count // max(_SHORTEST_SLAB, 4 * bins)))


def cleared(bins: Any, dtype: Any) -> Any:
    if dtype is np.int64 or dtype is np.float64:
        return np.zeros(bins, dtype)
    table = uninitialised(bins, dtype)
    for place in prange(bins):
        table[place] = 0
    return table


def totals(x: Any, add: Any, minlength: Any, dtype: Any, may_fail: bool) -> Any:
    """It first supposes that there are few bins, which saves a pass; but failures must keep their order."""
    bins, is_known = _FEW_BINS, False
    while True:
        if is_known or may_fail:
            bins, is_known = bins_for(x), True
        slabs = slabs_for(len(x), bins)
        if is_known and slabs == 1:
            result = cleared(max(bins, minlength), dtype)
            _tally_within(result, bins, x, add, 0, len(x))
            return result
        tables, lengths = uninitialised((slabs, bins + _PADDING), dtype), uninitialised(slabs, np.int64)
        for slab in prange(slabs):
            lengths[slab] = _tally(tables[slab], bins, x, add, *piece(slab, pieces(len(x), slabs), len(x)))
        longest = 0
        for slab in range(slabs):
            longest = max(longest, lengths[slab])
        if longest <= bins:
            result = cleared(max(longest, minlength), dtype)
            for slab in range(slabs):
                for place in prange(extent(lengths[slab])):
                    result[place] = _joined(result[place], tables[slab, place], dtype)
            return result
        is_known = True


def _joined(first: Any, second: Any, dtype: Any) -> Any:
    return extent(first + second) if dtype is np.int64 else first + second


def _tally(table: Any, room: Any, x: Any, add: Any, start: Any, stop: Any) -> Any:
    """Clears bins as they come to be needed. Gives their number, or gives up with more than `room`."""
    length = 0
    if add is one_more and x.dtype == np.uint8 and keeps_to_dtype(x):  # Every value has a bin: no tests.
        for fresh in range(256):
            table[fresh] = 0
        _tally_within(table, 256, x, add, start, stop)
        return 1 + int(greatest(x[start:stop])) if start < stop else 0
    while start < stop:
        place = x[start] & _WORD
        if place >= room:
            return room + 1
        for fresh in range(length, place + 1):
            table[fresh] = 0
        length = extent(max(length, place + 1))
        start = _tally_within(table, length, x, add, start, stop)
    return length


def _tally_within(table: Any, length: Any, x: Any, add: Any, start: Any, stop: Any) -> Any:
    """Gives the position of the first value that has no bin, where it stops."""
    whole = extent(stop - start) // _UNROLLED
    for group in range(whole):
        first = extent(start + _UNROLLED * group)
        places = tuple(x[first + k] & _WORD for k in tuple(range(_UNROLLED)))
        for k in tuple(range(_UNROLLED)):
            if places[k] >= length:
                return extent(first + k)
            table[places[k]] = add(table[places[k]], first + k)
    for i in range(start + _UNROLLED * whole, stop):
        place = x[i] & _WORD
        if place >= length:
            return extent(i)
        table[place] = add(table[place], i)
    return stop
