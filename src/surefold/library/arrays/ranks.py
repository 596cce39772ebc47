"""NumPy's functions that rest on sorting: quantiles, membership, distinct values and histograms."""

from typing import Any

import numpy as np

from surefold.library.arrays import sorting
from surefold.library.arrays.reducing import unwrapped
from surefold.library.axes import flat, pinned, refuse
from surefold.library.intrinsics import converted, elementwise, extent, generated, where


def _float_dtype(a: Any) -> Any:
    return a.dtype if a.dtype.kind == "f" else np.dtype(np.float64)


def _check_places(a: Any, kth: Any, axis: Any) -> None:
    places, n = np.asarray(kth), np.size(a, axis)
    refuse("the places of a partition are integers", unless=places.dtype.kind in "iu")
    if a.size and np.any((places < -n) | (places >= n)):
        raise ValueError(f"a place of the partition is outside an axis of {n}")


def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    """A sorted array is partitioned at every place."""
    _check_places(a, kth, axis)
    return np.sort(a, axis)


def partition_in_place(a: Any, kth: Any, axis: Any = -1) -> None:
    _check_places(a, kth, axis)
    sorting.sort_in_place(a, axis)


def argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    _check_places(a, kth, axis)
    return np.argsort(a, axis)


def _quantile(a: Any, shares: Any, is_weak: Any, axis: Any) -> Any:
    """A Python number as the share is weak: it leaves the dtype of floats as it is."""
    refuse("quantiles need real numbers", unless=a.dtype.kind in "iuf")
    if not np.all((shares >= 0) & (shares <= 1)):
        raise ValueError("quantiles lie between 0 and 1, and percentiles between 0 and 100")
    ordered = np.sort(flat(a) if axis is None else np.moveaxis(a, axis, -1))
    n, picks = ordered.shape[-1], shares.dtype.kind != "f"  # Shares of 0 and 1 pick an element.
    dtype = a.dtype if picks else _float_dtype(a) if is_weak else np.result_type(a.dtype, shares.dtype)

    def between(*index: Any) -> Any:
        line = ordered[(*index[shares.ndim :], ...)]
        if n == 0:
            raise IndexError("an empty array has no quantiles")
        if line[n - 1] != line[n - 1]:
            return converted(line[n - 1], dtype)
        place = shares[index[: shares.ndim]] * (n - 1)
        below = extent(min(int(place), n - 1))
        if picks:
            return line[below]
        low, high, part = line[below], line[min(below + 1, n - 1)], place - below
        gap, ahead, behind = converted(high - low, dtype), converted(part, dtype), converted(1 - part, dtype)
        return converted(where(part < 0.5, low + gap * ahead, high - gap * behind), dtype)

    shape = shares.shape + ordered.shape[:-1]
    return generated(shape, between) if shape else between()


def quantile(a: Any, q: Any, axis: Any = None) -> Any:
    return _quantile(a, np.asarray(q), type(q) in (int, float), axis)


def percentile(a: Any, q: Any, axis: Any = None) -> Any:
    return _quantile(a, np.asarray(np.asarray(q) / 100), type(q) in (int, float), axis)


def _of_numbers(function: Any, a: Any, q: Any) -> Any:
    """With only NaN to go by, or nothing, the answer is NaN."""
    if a.dtype.kind not in "iuf" or (
        a.dtype.kind != "f" and function is quantile and np.asarray(q).dtype.kind != "f"
    ):
        return function(a, q)
    if a.size == 0 and np.ndim(q) > 0:  # NumPy's result would lose its axes.
        raise ValueError("in a kernel, an empty array has only one quantile at a time")
    numbers = np.asarray(a[a == a]).astype(_float_dtype(a)).copy()
    return function(numbers if len(numbers) else np.full(1, np.nan, numbers.dtype), q)


def nanmedian(a: Any) -> Any:
    return np.median(a[a == a])


def nanquantile(a: Any, q: Any) -> Any:
    return _of_numbers(quantile, a, q)


def nanpercentile(a: Any, q: Any) -> Any:
    return _of_numbers(percentile, a, q)


def isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    """`assume_unique` is only a hint, which a search has no use for."""
    members = np.sort(flat(test_elements))

    def is_member(value: Any) -> Any:
        place = np.searchsorted(members, value)
        return np.bool_((place < len(members) and members[place] == value) != bool(invert))

    return unwrapped(elementwise(is_member, element))


def unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False
) -> Any:
    if not (pinned(return_index) or pinned(return_inverse) or pinned(return_counts)):
        return sorting.unique(ar)
    values = flat(ar).copy()
    order, n = np.argsort(values), len(values)
    fresh = generated(n, lambda i: i == 0 or sorting.differs(values[order[i - 1]], values[order[i]])).copy()
    starts = np.flatnonzero(fresh)
    results: Any = (values[order[starts]],)
    if pinned(return_index):
        results += (order[starts],)
    if pinned(return_inverse):
        inverse = np.empty(n, np.int64)
        inverse[order] = np.cumsum(fresh) - 1
        results += (inverse.reshape(ar.shape),)
    if pinned(return_counts):
        results += (np.diff(starts, append=n),)
    return results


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


def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    edges = _even_edges(a, bins, range) if np.isscalar(bins) else np.asarray(bins)
    refuse("the edges of a histogram have one dimension", unless=edges.ndim == 1)
    count = len(edges) - 1
    if count < 0 or np.any(edges[:count] > edges[1 : count + 1]):
        raise ValueError("the edges of a histogram must increase")
    # Bin 0 is for what lies below the edges, and the one after the last for the rest.
    places = elementwise(lambda v: np.searchsorted(edges, v, "right") - (v == edges[count]), flat(a)).copy()
    if weights is not None and weights.shape != a.shape:
        raise ValueError(f"the weights have shape {weights.shape}, but the values have shape {a.shape}")
    if weights is None:
        totals = np.bincount(places, minlength=count + 2)[1 : count + 1].copy()
    else:
        totals = np.bincount(places, flat(weights), count + 2)[1 : count + 1].astype(weights.dtype)
    return (totals / np.diff(edges).astype(np.float64) / totals.sum() if pinned(density) else totals), edges
