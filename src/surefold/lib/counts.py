"""`bincount`: slabs of the input count into private tables, which are then added in order."""

from typing import Any

import numpy as np

from surefold.lib.axes import BLOCK, is_integral, piece, pieces, refuse
from surefold.lib.intrinsics import as_array, converted, dtype_of, elements, extent, prange, uninitialised

_MOST_SLABS = 32
_SHORTEST_SLAB = 12_000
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
        return _counts(x, minlength)
    weights = as_array(weights)
    if weights.shape != x.shape:
        raise ValueError("bincount needs one weight for each element")
    exact = is_integral(weights.dtype)
    refuse("bincount takes real weights", unless=weights.dtype.kind != "c")
    bins = bins_for(x)
    tables = _tables(x, bins, "int128" if exact else np.float64, lambda total, i: total + weights[i])
    return _merged(tables, bins, minlength, np.int64 if exact else np.float64)


def bins_for(x: Any) -> Any:
    least, greatest = 0, -1
    for i in elements(0, len(x), "trusted"):
        least, greatest = min(least, int(x[i])), max(greatest, int(x[i]))
    if least < 0:
        raise ValueError(f"bincount cannot count the negative value {least}")
    if greatest >= _MOST_BINS:
        raise MemoryError(f"bincount has no room for a bin for every value up to {greatest}")
    return extent(greatest + 1)


def _counts(x: Any, minlength: Any) -> Any:
    """The start of a long array suggests how many bins it needs, which usually saves a pass."""
    bins = bins_for(x[: min(len(x), BLOCK)])
    if len(x) > BLOCK:
        bins = extent(bins + min(bins, BLOCK) + 64)
    tables = _tables(x, bins, np.int64, lambda count, i: extent(count + 1))
    if _total(tables, bins) > 0:
        bins = bins_for(x)
        tables = _tables(x, bins, np.int64, lambda count, i: extent(count + 1))
    while bins > 0 and _total(tables, bins - 1) == 0:
        bins -= 1
    return _merged(tables, bins, minlength, np.int64)


def slabs_for(count: Any, bins: Any) -> Any:
    """It fixes how float weights are grouped, here and on Dask."""
    return max(1, min(_MOST_SLABS, count // max(_SHORTEST_SLAB, 4 * bins)))


def _tables(x: Any, bins: Any, dtype: Any, add: Any) -> Any:
    """A value outside the bins goes in one more, after them."""
    count = len(x)
    slabs = slabs_for(count, bins)
    size = pieces(count, slabs)
    tables = uninitialised((slabs, bins + _PADDING), dtype)
    for slab in prange(slabs):
        table = tables[slab]
        for k in range(bins + 1):
            table[k] = 0
        start, stop = piece(slab, size, count)
        whole = extent(stop - start) // _UNROLLED
        for group in range(whole):
            first = extent(start + _UNROLLED * group)
            places = tuple(min(x[first + k] & _WORD, bins) for k in tuple(range(_UNROLLED)))
            for k in tuple(range(_UNROLLED)):
                table[places[k]] = add(table[places[k]], first + k)
        for i in range(start + _UNROLLED * whole, stop):
            place = min(x[i] & _WORD, bins)
            table[place] = add(table[place], i)
    return tables


def _total(tables: Any, place: Any) -> Any:
    total = tables[0, place]
    for slab in range(1, len(tables)):
        total += tables[slab, place]
    return total


def _merged(tables: Any, bins: Any, minlength: Any, dtype: Any) -> Any:
    result = np.zeros(max(bins, minlength), dtype)
    for place in elements(0, bins, "trusted"):
        result[place] = converted(_total(tables, place), dtype)
    return result
