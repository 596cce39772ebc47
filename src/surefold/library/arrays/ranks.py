"""NumPy's functions that rest on sorting: partitions, sets and histograms."""

from typing import Any

import numpy as np

from surefold.library.arrays import sorting
from surefold.library.arrays.indexing import axis_number
from surefold.library.arrays.reducing import unwrapped
from surefold.library.arrays.statistics import float_bincount
from surefold.library.axes import axes_of, flat, in_rows, pinned, refuse
from surefold.library.intrinsics import (
    converted,
    cursor,
    elementwise,
    extent,
    generated,
    grouped,
    is_array,
    pack,
    prange,
    uninitialised,
    where,
)
from surefold.library.primitives.lines import extreme
from surefold.library.primitives.maps import assign

_FEW_MEMBERS = 16  # Comparing with each is quicker than a search up to here.


def _float_dtype(a: Any) -> Any:
    return a.dtype if a.dtype.kind == "f" else np.dtype(np.float64)


def _check_places(a: Any, kth: Any, axis: Any) -> None:
    places, n = np.asarray(kth), np.size(a, axis)
    refuse("the places of a partition are integers", unless=places.dtype.kind in "iu")
    if a.size and np.any((places < -n) | (places >= n)):
        raise ValueError(f"a place of the partition is outside an axis of {n}")


def _pivot(line: Any, k: Any) -> Any:
    """The element of that rank, or infinity where that is NaN."""
    if k == 0 or k == len(line) - 1:
        numbers = sorting.nan_as_infinity(line)
        return extreme(np.minimum, numbers) if k == 0 else extreme(np.maximum, numbers)
    ranked, start = sorting.around(line, k, k)
    return ranked[k - start]


def deal(target: Any, items: Any, line: Any, pivot: Any) -> None:
    """The items go in three groups, each in its first order: where the line is less, equal, and neither."""
    less = up_to = 0
    for i in prange(len(line)):
        less += line[i] < pivot
        up_to += line[i] <= pivot
    ends = 0, extent(less), extent(up_to), len(line)
    for group in range(3):
        place, stop = cursor(ends[group]), ends[group + 1]
        for i in range(len(line) if ends[group] < stop else 0):
            is_kept = where(line[i] < pivot, group == 0, where(line[i] == pivot, group == 1, group == 2))
            pack(target, place, stop, items[i], is_kept)


def _partitioned(a: Any, kth: Any, axis: Any, gives_places: bool) -> Any:
    """Complex numbers, and lines with several places, are sorted, which partitions them everywhere."""
    _check_places(a, kth, axis)
    if np.ndim(kth) > 0 or a.dtype.kind == "c":
        return np.argsort(a, axis) if gives_places else np.sort(a, axis)
    turned = flat(a) if axis is None else np.swapaxes(a, axis_number(axis, a.ndim), -1)
    result = uninitialised(turned.shape, np.int64 if gives_places else a.dtype)
    lines, targets, n = in_rows(turned), in_rows(result), turned.shape[-1]
    k = extent(int(np.asarray(kth)[()]) % max(n, 1))

    def fill(target: Any, line: Any) -> None:
        deal(target, generated(n, lambda i: i) if gives_places else line, line, _pivot(line, k))

    if turned.ndim > 1:
        for i in prange(len(lines) if n else 0):
            fill(targets[i], lines[i])
    elif n:
        fill(result, turned)
    return result if axis is None else np.swapaxes(result, axis, -1)


def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    return _partitioned(a, kth, axis, False)


def partition_in_place(a: Any, kth: Any, axis: Any = -1) -> None:
    axis_number(axis, a.ndim)
    assign(a, _partitioned(a, kth, axis, False))


def argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    return _partitioned(a, kth, axis, True)


def isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    """`assume_unique` is only a hint, which a search has no use for."""
    members = np.sort(flat(test_elements))

    def is_member(value: Any) -> Any:
        if len(members) <= _FEW_MEMBERS:
            found = False
            for member in members:
                found |= bool(member == value)
            return np.bool_(found != bool(invert))
        place = np.searchsorted(members, value)
        return np.bool_((place < len(members) and members[place] == value) != bool(invert))

    return unwrapped(elementwise(is_member, element))


def unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
) -> Any:
    by_slices = axis is not None and len(axes_of(ar.ndim, axis)) < ar.ndim
    if not (pinned(return_index) or pinned(return_inverse) or pinned(return_counts) or by_slices):
        return sorting.unique(ar)
    values = (np.moveaxis(ar, axis, 0) if by_slices else flat(ar)).copy()
    rows = grouped(values, ((0,), axes_of(values.ndim, None)[1:]))
    order, n = lexsort(rows.T[::-1]) if by_slices else np.argsort(values), len(values)

    def differs(first: Any, second: Any) -> Any:
        return np.any(first != second) if by_slices else sorting.differs(first, second)

    fresh = generated(n, lambda i: i == 0 or differs(values[order[i - 1]], values[order[i]])).copy()
    starts = np.flatnonzero(fresh)
    kept = values[order[starts]]
    results: Any = (np.moveaxis(kept, 0, axis) if by_slices else kept,)
    if pinned(return_index):
        results += (order[starts],)
    if pinned(return_inverse):
        inverse = np.empty(n, np.int64)
        inverse[order] = np.cumsum(fresh) - 1
        results += (inverse if by_slices else inverse.reshape(ar.shape),)
    if pinned(return_counts):
        results += (np.diff(starts, append=n),)
    return results if len(results) > 1 else results[0]


def lexsort(keys: Any) -> Any:
    """A stable sort by each key in turn."""
    lines: Any = keys if is_array(keys) else tuple(np.asarray(key) for key in keys)
    is_matrix = lines.ndim == 2 if is_array(keys) else len(lines) > 0 and lines[0].ndim == 1
    refuse("in a kernel, lexsort takes a matrix, or keys of one dimension", unless=is_matrix)
    order = np.arange(lines.shape[1] if is_array(keys) else len(lines[0])).copy()
    for line in lines:
        if line.shape != order.shape:
            raise ValueError("all keys need to be the same shape")
        order = order[np.argsort(line[order])].copy()
    return order


def _even_edges(a: Any, bins: Any, limits: Any) -> Any:
    refuse("the number of bins is an integer", unless=isinstance(bins, (int, np.integer)))
    if bins < 1:
        raise ValueError(f"a histogram needs at least one bin, not {bins}")
    low, high = 0.0, 1.0
    if limits is not None:
        low, high = float(limits[0]), float(limits[1])
    elif a.size:
        low, high = float(a.min()), float(a.max())
    if not (np.isfinite(low) and np.isfinite(high) and low <= high):
        raise ValueError(f"a histogram needs a finite, increasing range, not {low} to {high}")
    spread = 0.5 * (low == high)
    if limits is None:
        first, last = converted(low, _float_dtype(a)), converted(high, _float_dtype(a))
        edges = np.linspace(first - spread, last + spread, bins + 1).copy()
    else:
        dtype = np.result_type(np.result_type(limits[0], limits[1], a), 1.0)
        edges = np.linspace(limits[0] - spread, limits[1] + spread, bins + 1, dtype=dtype).copy()
    if np.any(edges[:bins] >= edges[1 : bins + 1]):
        raise ValueError(f"the range {low} to {high} is too narrow for {bins} bins")
    return edges


def _placed(a: Any, bins: Any, range: Any) -> tuple[Any, Any]:
    """Each value's bin, and the edges."""
    edges = _even_edges(a, bins, range) if np.isscalar(bins) else np.asarray(bins)
    refuse("the edges of a histogram have one dimension", unless=edges.ndim == 1)
    count = len(edges) - 1
    if count < 0 or np.any(edges[:count] > edges[1 : count + 1]):
        raise ValueError("the edges of a histogram must increase")
    low, high = edges[0], edges[count]
    scale = count / (float(high) - float(low))

    def place(v: Any) -> Any:
        """Bin 0 is for what lies below the edges, and the one after the last for the rest."""
        if np.isscalar(bins):  # Even bins let it guess, which only rounding can make wrong.
            guess = (float(v) - float(low)) * scale
            k = extent(int(where(guess > 0, min(guess, count - 1.0), 0.0)))
            is_inside = (low <= v) & (v < high)
            if not is_inside or (edges[k] <= v) & (v < edges[k + 1]):
                return np.int64(where(is_inside, k + 1, where(v < low, 0, count + (v != high))))
        return np.searchsorted(edges, v, "right") - (v == high)

    return elementwise(place, flat(a)).copy(), edges


def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    places, edges = _placed(a, bins, range)
    count = len(edges) - 1
    if weights is not None and weights.shape != a.shape:
        raise ValueError(f"the weights have shape {weights.shape}, but the values have shape {a.shape}")
    if weights is not None and weights.dtype == np.bool_ and not np.isscalar(bins):
        raise TypeError("a histogram with given edges cannot add weights that are bools: use astype(int)")
    if weights is None:
        totals = np.bincount(places, minlength=count + 2)[1 : count + 1].copy()
    else:
        totals = float_bincount(places, flat(weights), count + 2)[1 : count + 1].astype(weights.dtype)
    return (totals / np.diff(edges).astype(np.float64) / totals.sum() if pinned(density) else totals), edges


def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    is_pair = isinstance(bins, (tuple, list)) and len(bins) == 2
    refuse(
        "in a kernel, bins is a count, or a pair of counts or of arrays", unless=is_pair or np.isscalar(bins)
    )
    refuse("x and y have one dimension", unless=x.ndim == 1 and y.ndim == 1)
    if x.shape != y.shape or (weights is not None and weights.shape != x.shape):
        raise ValueError("x, y and the weights must have the same length")
    dtype = np.result_type(x.dtype, y.dtype) if range is None else np.float64
    (rows, down), (columns, across) = (
        _placed(v.astype(dtype), bins[k] if is_pair else bins, None if range is None else range[k])
        for k, v in enumerate((x, y))
    )
    height, width = len(down) + 1, len(across) + 1
    totals = np.bincount(rows * width + columns, weights, height * width).astype(np.float64)
    inside = totals.reshape(height, width)[1 : height - 1, 1 : width - 1].copy()
    if pinned(density):
        inside = inside / np.diff(down)[:, None] / np.diff(across) / inside.sum()
    return inside, down, across


def _distinct(ar: Any, assume_unique: Any) -> Any:
    return flat(ar).copy() if assume_unique else np.unique(ar).copy()


def union1d(ar1: Any, ar2: Any) -> Any:
    first, second = (a if np.isscalar(a) else np.asarray(a) for a in (ar1, ar2))
    dtype = np.result_type(first, second)  # A Python number is weak.
    return np.unique(np.concatenate((converted(first, dtype), converted(second, dtype)), None))


def intersect1d(ar1: Any, ar2: Any, assume_unique: Any = False, return_indices: Any = False) -> Any:
    if not pinned(return_indices):
        both = np.sort(np.concatenate((_distinct(ar1, assume_unique), _distinct(ar2, assume_unique))))
        return both[np.flatnonzero(_repeats(both))]
    first, first_places = _distinct_with_places(ar1, assume_unique)
    second, second_places = _distinct_with_places(ar2, assume_unique)
    both, places = np.concatenate((first, second)), np.concatenate((first_places, second_places))
    order = np.argsort(both)
    pairs = np.flatnonzero(_repeats(both[order].copy()))
    return both[order[pairs]], places[order[pairs]], places[order[pairs + 1]]


def _distinct_with_places(ar: Any, assume_unique: Any) -> Any:
    values, places = (flat(ar), np.arange(ar.size)) if pinned(assume_unique) else unique(ar, True)
    return values.copy(), places.copy()


def _repeats(ordered: Any) -> Any:
    """Whether each element equals the next."""
    return generated(len(ordered), lambda i: i + 1 < len(ordered) and ordered[i] == ordered[i + 1])


def setxor1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    both = np.sort(np.concatenate((_distinct(ar1, assume_unique), _distinct(ar2, assume_unique))))
    repeats = _repeats(both)
    return both[generated(len(both), lambda i: not (repeats[i] or (i > 0 and repeats[i - 1])))]


def setdiff1d(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    values = _distinct(ar1, assume_unique)
    return values[isin(values, ar2, invert=True)]
