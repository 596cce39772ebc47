"""`where=`, `initial=` and `mean=`, by plain reductions. The "python" device runs this same text."""

from typing import Any

import numpy as np

from surefold.library.arrays.reducing import unwrapped


def reduced(function: Any, a: Any, where: Any = "unset", dtype: Any = None, **options: Any) -> Any:
    if where is None:
        raise TypeError("where=None would leave out every element: pass True")
    is_masked = not isinstance(where, str)
    keep = np.asarray(where if is_masked else True)
    if keep.dtype != np.bool_:
        raise TypeError(f"where= must hold bools, not {keep.dtype}")
    keep = np.broadcast_to(keep, a.shape)
    if function is np.min or function is np.max or function is np.nanmin or function is np.nanmax:
        return _extreme(function, a, keep, is_masked, **options)
    if function is np.any or function is np.all:
        return function(np.where(keep, a != 0, function is np.all), **options)
    if function is np.sum or function is np.nansum:
        return _total(function, np.add, np.where(keep, a, a.dtype.type(0)), dtype, **options)
    if function is np.prod or function is np.nanprod:
        return _total(function, np.multiply, np.where(keep, a, a.dtype.type(1)), dtype, **options)
    if dtype is not None and np.dtype(dtype).kind not in "fc":
        raise TypeError("in a kernel, the dtype of this mean or variance must be a float")
    values = a.astype(dtype if dtype is not None else a.dtype if a.dtype.kind in "fc" else np.float64)
    skips_nan = function is np.nanmean or function is np.nanvar or function is np.nanstd
    counted = keep & (values == values) if skips_nan else keep
    if function is np.mean or function is np.nanmean:
        return _mean(values, counted, **options)
    spread = _variance(values, counted, skips_nan and a.dtype.kind in "fc", **options)
    spread = spread if dtype is None else np.dtype(dtype).type(spread)
    return np.sqrt(spread) if function is np.std or function is np.nanstd else spread


def _total(function: Any, join: Any, a: Any, dtype: Any, initial: Any = "unset", **options: Any) -> Any:
    total = function(a, dtype=dtype, **options)
    return total if isinstance(initial, str) else join(total, np.asarray(total).dtype.type(initial))


def _extreme(function: Any, a: Any, keep: Any, is_masked: bool, initial: Any = None, **options: Any) -> Any:
    if initial is None:
        if is_masked:
            raise ValueError("a minimum or maximum has no identity, so where= needs initial=")
        return function(a, **options)
    start, skips_nan = a.dtype.type(initial), function is np.nanmin or function is np.nanmax
    is_least = function is np.min or function is np.nanmin
    if a.size == 0:
        return unwrapped(np.full(np.shape(np.any(keep, **options)), start))
    found = function(np.where(keep & (a == a) if skips_nan else keep, a, start), **options)
    if a.dtype.kind == "c":  # Only the reductions put complex numbers in order.
        return function(np.stack((np.asarray(found), np.full(np.shape(found), start))), 0)
    join = (np.fmin if is_least else np.fmax) if skips_nan else (np.minimum if is_least else np.maximum)
    return join(found, start)


def _mean(a: Any, keep: Any, **options: Any) -> Any:
    return a.dtype.type(np.sum(np.where(keep, a, 0), **options) / np.sum(keep, **options))


def _variance(
    a: Any,
    keep: Any,
    skips_nan: bool,
    axis: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    mean: Any = None,
) -> Any:
    gaps = abs(a - (_mean(a, keep, axis=axis, keepdims=True) if mean is None else mean))
    squares = np.sum(np.where(keep, gaps * gaps, 0), axis, keepdims=keepdims)
    count = np.sum(keep, axis, keepdims=keepdims) - ddof
    return gaps.dtype.type(squares / np.where(count > 0, count, np.nan if skips_nan else 0.0))
