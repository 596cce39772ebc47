"""Medians and quantiles. Each lies between two neighbouring ranks, which are found by selection."""

import math
from typing import Any

import numpy as np

from surefold.library.arrays import sorting
from surefold.library.arrays.reducing import as_tuple
from surefold.library.axes import axes_of, flat, other_axes, pinned, refuse
from surefold.library.intrinsics import (
    at_compile_time,
    converted,
    elements,
    extent,
    grouped,
    uninitialised,
    where,
)
from surefold.library.primitives.lines import total

PICKING = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")
_MOST_SELECTIONS = 5  # For more quantiles of a line, one sort is quicker.
_PLOTTING_POSITIONS = {  # Hyndman and Fan's alpha and beta.
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}


def _by_lines(fill: Any, a: Any, lead: Any, dtype: Any, axis: Any, keepdims: Any) -> Any:
    """`fill(results, line)` for each line along the axes. A line's results have the shape `lead`."""
    axes = axes_of(a.ndim, None if axis is None else as_tuple(axis))
    before, after = other_axes(a.ndim, axes)
    lines = grouped(a, (before + after, axes))
    result = uninitialised(lead + tuple(a.shape[k] for k in before + after), dtype)
    places = axes_of(result.ndim, None)
    table = grouped(result, (places[len(lead) :], places[: len(lead)]))
    if before + after:
        for element in elements(0, len(lines), "trusted"):
            fill(table[element], lines[element])
    else:
        fill(table[0], lines[0])
    if pinned(keepdims) and axes:
        return np.expand_dims(result, tuple(len(lead) + number for number in axes))
    return result if result.ndim else result[()]


def _count(line: Any) -> Any:
    """Of the elements that are not NaN."""
    return extent(total(line == line)) if line.dtype.kind in "fc" else len(line)


def _median(a: Any, axis: Any, keepdims: Any, skips_nan: bool) -> Any:
    dtype = a.dtype if a.dtype.kind in "fc" else np.float64

    def middle(results: Any, line: Any) -> None:
        n = _count(line)
        if n == 0 or (n < len(line) and not skips_nan):
            results[0] = converted(np.nan, dtype)
            if line.dtype.kind == "c" and len(line):  # NumPy gives the one that sorts last.
                results[0] = sorting.sort(line)[0 if skips_nan else len(line) - 1]
            return
        ranked, start = sorting.around(line, (n - 1) // 2, n // 2)
        low, high = converted(ranked[(n - 1) // 2 - start], dtype), converted(ranked[n // 2 - start], dtype)
        results[0] = where(n % 2 == 1, low + 0, (low + high + 0) / 2)  # NumPy sums from positive zero.

    return _by_lines(middle, a, (), dtype, axis, keepdims)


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

    def between(low: Any, high: Any, part: Any) -> Any:
        if method == "averaged_inverted_cdf":
            part = where(part == 0, 0.5, 1.0)
        gap, ahead, behind = converted(high - low, dtype), converted(part, dtype), converted(1 - part, dtype)
        return converted(where(part < 0.5, low + gap * ahead, high - gap * behind), dtype)

    def fill(results: Any, line: Any) -> None:
        n, ranked, start = _count(line), uninitialised(0, a.dtype), 0
        for k in range(len(results)):
            if len(line) == 0 and not (skips_nan and dtype.kind == "f"):
                raise IndexError("an empty array has no quantiles")
            if dtype.kind == "f" and (n == 0 or (n < len(line) and not skips_nan)):
                results[k] = np.nan
                continue
            place = _place(flat(shares)[k], n, method)
            whole = math.floor(place)
            first, last = extent(min(max(whole, 0), n - 1)), extent(min(max(whole + 1, 0), n - 1))
            if first < start or last >= start + len(ranked):
                wanted = (0, n) if len(results) > _MOST_SELECTIONS else (first, last)
                ranked, start = sorting.around(line, *wanted)
            low = ranked[first - start]
            results[k] = low if picks else between(low, ranked[last - start], place - whole)

    return _by_lines(fill, a, shares.shape, dtype, axis, keepdims)


def quantile(a: Any, q: Any, **options: Any) -> Any:
    return _quantile(a, q, np.asarray(q), False, **options)


def percentile(a: Any, q: Any, **options: Any) -> Any:
    return _quantile(a, q, np.asarray(np.asarray(q) / 100), False, **options)


def nanquantile(a: Any, q: Any, **options: Any) -> Any:
    return _quantile(a, q, np.asarray(q), True, **options)


def nanpercentile(a: Any, q: Any, **options: Any) -> Any:
    return _quantile(a, q, np.asarray(np.asarray(q) / 100), True, **options)


def require_finite_neighbours(a: Any, result: Any) -> None:
    """Numba has rules of its own for a quantile beside an infinity."""
    if not np.all(np.isfinite(result)) and np.any(np.isinf(a)):
        raise ValueError("Numba's quantile beside an infinity is unlike NumPy's: leave the infinities out")
