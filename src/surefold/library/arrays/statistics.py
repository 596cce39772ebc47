"""Reductions that are built from the basic ones."""

from typing import Any

import numpy as np

from surefold.library.intrinsics import converted, is_array


def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if not is_array(weights):
        return np.mean(a, axis)
    spread = weights
    if weights.ndim == 1 and a.ndim > 1:
        spread = np.moveaxis(weights[(slice(None),) + (None,) * (a.ndim - 1)], 0, axis)
    full = np.broadcast_to(spread, a.shape)
    total = np.sum(full, axis)
    if np.any(total == 0):
        raise ZeroDivisionError("the weights sum to zero")
    return np.sum(a * full, axis) / total


def ptp(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis) - np.min(a, axis)


def nanprod(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.prod(np.where(a == a, a, 1), axis, keepdims=keepdims)


def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    gaps = np.where(a == a, abs(a - np.nanmean(a, axis, keepdims=True)), 0)
    count = np.sum(a == a, axis, keepdims=keepdims) - ddof
    return np.sum(gaps * gaps, axis, keepdims=keepdims) / converted(
        np.where(count > 0, count, np.nan), gaps.dtype
    )


def nanstd(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def _without_nan(a: Any, axis: Any, worst: float) -> Any:
    if a.dtype.kind != "f":
        return a
    if not np.all(np.any(a == a, axis)):
        raise ValueError("there is no position to give where every element is NaN")
    return np.where(a == a, a, worst)


def nanargmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.argmin(_without_nan(a, axis, np.inf), axis, keepdims=keepdims)


def nanargmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.argmax(_without_nan(a, axis, -np.inf), axis, keepdims=keepdims)
