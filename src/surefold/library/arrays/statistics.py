"""Reductions that are built from the basic ones. The "python" device runs this same text."""

from typing import Any

import numpy as np

from surefold.library.axes import pinned
from surefold.library.primitives import counts

EMPTY_TOTALS = np.bincount(np.zeros(0, int), np.zeros(0)).dtype


def average(
    a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False
) -> Any:
    mean, total = _average(a, axis, weights, keepdims)
    return (mean, np.full_like(mean, total)[()]) if pinned(returned) else mean


def _average(a: Any, axis: Any, weights: Any, keepdims: Any) -> Any:
    if weights is None:
        mean = np.mean(a, axis, keepdims=keepdims)
        if np.size(mean) == 0:
            raise ZeroDivisionError("there is nothing to average")
        return mean, a.size / np.size(mean)
    dtype = np.result_type(a.dtype, weights.dtype, np.float64 if a.dtype.kind in "biu" else a.dtype)
    spread = _spread(weights.astype(dtype, copy=False), a, axis)
    total = np.sum(spread, axis, keepdims=keepdims)
    if np.any(total == 0):
        raise ZeroDivisionError("the weights sum to zero")
    return np.sum(a * spread, axis, keepdims=keepdims) / total, total


def _spread(weights: Any, a: Any, axis: Any) -> Any:
    """The weights, with as many axes as the array."""
    if weights.ndim == 1 and a.ndim > 1 and axis is not None:
        spread = np.moveaxis(weights[(slice(None),) + (None,) * (a.ndim - 1)], 0, axis)
        fits = len(weights) == a.shape[axis]
    else:
        spread, fits = weights, weights.shape == a.shape
    if not fits and axis is None:
        raise TypeError(f"weights of shape {weights.shape} need an axis of the array of shape {a.shape}")
    if not fits:
        raise ValueError(f"weights of shape {weights.shape} match neither shape {a.shape} nor its axis")
    return spread


def bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    """NumPy's totals of weights are floats, whatever the weights are, unless there are none."""
    totals = float_bincount(x, weights, minlength)
    return totals if weights is None or len(x) else np.zeros(len(totals), EMPTY_TOTALS)


def float_bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    totals = counts.bincount(x, weights, minlength)
    return totals if weights is None else totals.astype(np.float64, copy=False)


def ptp(a: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


def nanprod(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.prod(np.where(a == a, a, 1), axis, keepdims=keepdims)


def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    if a.dtype.kind not in "fc":
        return np.var(a, axis, ddof=ddof, keepdims=keepdims)
    gaps = np.where(a == a, abs(a - np.nanmean(a, axis, keepdims=True)), 0)
    count = np.sum(a == a, axis, keepdims=keepdims) - ddof
    return np.sum(gaps * gaps, axis, keepdims=keepdims) / np.where(count > 0, count, np.nan).astype(
        gaps.dtype
    )


def nanstd(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def _without_nan(a: Any, axis: Any, worst: float) -> Any:
    if a.dtype.kind not in "fc":
        return a
    if not np.all(np.any(a == a, axis)):
        raise ValueError("there is no position to give where every element is NaN")
    return np.where(a == a, a, worst)


def nanargmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.argmin(_without_nan(a, axis, np.inf), axis, keepdims=keepdims)


def nanargmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.argmax(_without_nan(a, axis, -np.inf), axis, keepdims=keepdims)
