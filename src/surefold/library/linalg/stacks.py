"""What `np.linalg`'s functions share: their dtypes, their checks and the loop over a stack of matrices."""

import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from surefold.library.intrinsics import at_compile_time, extent, prange


@at_compile_time
def result_dtype(*dtypes: Any) -> Any:
    return np.result_type(*(dtype if dtype.kind in "fc" else np.float64 for dtype in dtypes))


@at_compile_time
def working_dtype(*dtypes: Any) -> Any:
    """As NumPy does, it works in double precision, and rounds the results."""
    return np.result_type(np.float64, *dtypes)


@at_compile_time
def real_dtype(dtype: Any) -> Any:
    return np.dtype(np.float32 if dtype in (np.float32, np.complex64) else np.float64)


def matrix_shape(a: Any) -> Any:
    if a.ndim < 2:
        raise LinAlgError(f"{a.ndim}-dimensional array given. Array must be at least two-dimensional")
    return a.shape[-2:]


def side_of(a: Any) -> Any:
    rows, columns = matrix_shape(a)
    if rows != columns:
        raise LinAlgError("Last 2 dimensions of the array must be square")
    return rows


def for_each_matrix(stack: Any, function: Any) -> None:
    """Calls `function(*index)` for each index of the shape `stack`."""
    if len(stack) == 0:
        function()
    else:
        for place in prange(extent(math.prod(stack))):
            function(*_unravelled(place, stack))


def _unravelled(place: Any, shape: Any) -> Any:
    if len(shape) == 1:
        return (place,)
    length = max(shape[-1], 1)
    return (*_unravelled(extent(place // length), shape[:-1]), extent(place % length))


def part(array: Any, index: Any) -> Any:
    """What one matrix of a stack has, as an array."""
    return array[(*index, ...)]


def require_finite(a: Any) -> None:
    """As Numba's functions do."""
    if not np.all(np.isfinite(a)):
        raise LinAlgError("Array must not contain infs or NaNs.")
