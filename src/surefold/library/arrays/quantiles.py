"""Medians and quantiles. They read sorted lines, in which any NaN comes last."""

import math
from typing import Any

import numpy as np

from surefold.library.arrays import sorting
from surefold.library.arrays.reducing import as_tuple
from surefold.library.axes import axes_of, other_axes, pinned, refuse
from surefold.library.intrinsics import at_compile_time, converted, extent, generated, grouped, where

PICKING = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")
_PLOTTING_POSITIONS = {  # Hyndman and Fan's alpha and beta.
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}


@at_compile_time
def _groups(rank: int, axes: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    before, after = other_axes(rank, axes)
    return *((axis,) for axis in before + after), axes


def _of_sorted_lines(function: Any, a: Any, lead: Any, axis: Any, keepdims: Any) -> Any:
    """`function(line, *index)` for each index of the shape `lead`, and each line along the axes."""
    axes = axes_of(a.ndim, None if axis is None else as_tuple(axis))
    ordered = sorting.sort(grouped(a, _groups(a.ndim, axes)))

    def element(*index: Any) -> Any:
        return function(ordered[(*index[len(lead) :], ...)], *index[: len(lead)])

    shape = lead + ordered.shape[:-1]
    result = generated(shape, element) if shape else element()
    if pinned(keepdims) and axes:
        return np.expand_dims(result, tuple(len(lead) + number for number in axes))
    return result


def _count(line: Any, skips_nan: bool) -> Any:
    """How many elements count. If all are NaN, the first stands for them."""
    n = len(line)
    while skips_nan and n > 1 and line[n - 1] != line[n - 1]:
        n = extent(n - 1)
    return n


def _median(a: Any, axis: Any, keepdims: Any, skips_nan: bool) -> Any:
    dtype = a.dtype if a.dtype.kind in "fc" else np.float64

    def middle(line: Any) -> Any:
        n = _count(line, skips_nan)
        if n == 0 or line[n - 1] != line[n - 1]:
            return converted(line[n - 1], dtype) if n else converted(np.nan, dtype)
        low, high = converted(line[(n - 1) // 2], dtype), converted(line[n // 2], dtype)
        return where(n % 2 == 1, low, (low + high) / 2)

    return _of_sorted_lines(middle, a, (), axis, keepdims)


def median(a: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return _median(a, axis, keepdims, False)


def nanmedian(a: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return _median(a, axis, keepdims, True)


@at_compile_time
def _plotting_position(method: str) -> tuple[float, float]:
    if method not in _PLOTTING_POSITIONS:
        raise ValueError(f"{method!r} is not a valid method")
    return _PLOTTING_POSITIONS[method]


def _place(share: Any, n: Any, method: str) -> Any:
    """Where the quantile lies among `n` elements, in NumPy's arithmetic. It may be a little outside."""
    if method in ("linear", "lower", "higher", "nearest", "midpoint"):
        place = share * (n - 1)
        if method == "midpoint":
            return 0.5 * (np.floor(place) + np.ceil(place))
        if method == "nearest":
            return np.round(place)
        return np.ceil(place) if method == "higher" else place
    if method in ("inverted_cdf", "averaged_inverted_cdf"):
        return np.ceil(n * share - 1) if method == "inverted_cdf" else n * share - 1
    if method == "closest_observation":
        place = n * share - 1 - 0.5
        return np.floor(place) + (place % 2 != 1)
    alpha, beta = _plotting_position(method)
    return n * share + (alpha + share * (1 - alpha - beta)) - 1


def _quantile(
    a: Any,
    q: Any,
    shares: Any,
    skips_nan: bool,
    axis: Any = None,
    method: str = "linear",
    keepdims: Any = False,
) -> Any:
    """A Python number as `q` is weak: it leaves the dtype of floats as it is."""
    refuse("quantiles need real numbers", unless=a.dtype.kind in "iuf")
    if not np.all((shares >= 0) & (shares <= 1)):
        raise ValueError("quantiles lie between 0 and 1, and percentiles between 0 and 100")
    picks = method in PICKING or (method == "linear" and shares.dtype.kind != "f")
    inexact = a.dtype if a.dtype.kind == "f" else np.dtype(np.float64)
    is_weak = type(q) in (int, float)
    dtype = a.dtype if picks else inexact if is_weak else np.result_type(a.dtype, np.result_type(shares, 1.0))
    if skips_nan and a.size == 0 and (shares.ndim > 0 or dtype != inexact):  # NumPy's type would change.
        raise ValueError("in a kernel, an empty array has only one quantile at a time, and that is a float")

    def between(line: Any, *index: Any) -> Any:
        n = _count(line, skips_nan)
        if n == 0:
            if skips_nan and dtype.kind == "f":
                return converted(np.nan, dtype)
            raise IndexError("an empty array has no quantiles")
        if line[n - 1] != line[n - 1]:
            return converted(line[n - 1], dtype)
        place = _place(shares[index], n, method)
        whole = math.floor(place)
        low = line[extent(min(max(whole, 0), n - 1))]
        if picks:
            return low
        high, part = line[extent(min(max(whole + 1, 0), n - 1))], place - whole
        if method == "averaged_inverted_cdf":
            part = where(part == 0, 0.5, 1.0)
        gap, ahead, behind = converted(high - low, dtype), converted(part, dtype), converted(1 - part, dtype)
        return converted(where(part < 0.5, low + gap * ahead, high - gap * behind), dtype)

    return _of_sorted_lines(between, a, shares.shape, axis, keepdims)


def quantile(a: Any, q: Any, **options: Any) -> Any:
    return _quantile(a, q, np.asarray(q), False, **options)


def percentile(a: Any, q: Any, **options: Any) -> Any:
    return _quantile(a, q, np.asarray(np.asarray(q) / 100), False, **options)


def nanquantile(a: Any, q: Any, **options: Any) -> Any:
    return _quantile(a, q, np.asarray(q), True, **options)


def nanpercentile(a: Any, q: Any, **options: Any) -> Any:
    return _quantile(a, q, np.asarray(np.asarray(q) / 100), True, **options)
