"""NumPy's conventions for parameters and results. The "python" device runs this same text."""

from typing import Any

import numpy as np


def unwrapped(result: Any) -> Any:
    """NumPy gives a scalar in place of an array of rank 0."""
    return result if np.isscalar(result) or result.ndim > 0 else result[()]


def as_tuple(given: Any) -> Any:
    """Many parameters take one integer, or a tuple or list of them."""
    return tuple(given) if isinstance(given, (tuple, list)) else (given,)


def in_dtype(function: Any, dtype: Any, a: Any, **options: Any) -> Any:
    """The elements are cast before they are combined. Integers stay exact until the end."""
    if dtype.kind in "biu" and (function is np.var or function is np.std):
        raise TypeError("the dtype of a variance must be a float")
    if dtype.kind in "biu" and (function is np.nanmean or function is np.nanvar or function is np.nanstd):
        raise TypeError("a mean or variance that skips NaN needs a float dtype")
    if dtype.kind in "iu" and a.dtype.kind in "biu":
        return dtype.type(function(a, **options))
    if dtype.kind in "biu" and (function is np.nansum or function is np.nanprod):
        a = np.where(a == a, a, function is np.nanprod)
    return dtype.type(function(a.astype(dtype), **options))
