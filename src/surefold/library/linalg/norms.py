"""Norms of vectors and matrices."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.linalg import LinAlgError

from surefold.library.arrays.reducing import unwrapped
from surefold.library.axes import pinned
from surefold.library.intrinsics import at_compile_time
from surefold.library.linalg.spectra import svdvals


@at_compile_time
def _axes(rank: int, axis: Any) -> tuple[int, ...]:
    given = tuple(range(rank)) if axis is None else axis if isinstance(axis, tuple) else (int(axis),)
    if len(given) not in (1, 2):
        raise ValueError("Improper number of dimensions to norm.")
    axes = tuple(normalize_axis_index(each, rank) for each in given)
    if len(set(axes)) != len(axes):
        raise ValueError("Duplicate axes given.")
    return axes


def _euclidean(x: Any, axes: Any) -> Any:
    return np.sqrt(np.sum(x.real * x.real + x.imag * x.imag if np.iscomplexobj(x) else x * x, axes))


def _of_vectors(x: Any, ord: Any, axis: int) -> Any:
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    if ord is None or ord == 2:
        return _euclidean(x, axis)
    if ord == np.inf:
        return np.max(np.abs(x), axis, initial=0)
    if ord == -np.inf:
        return np.min(np.abs(x), axis)
    if ord == 0:
        return np.sum((x != 0).astype(x.real.dtype), axis)
    if ord == 1:
        return np.sum(np.abs(x), axis)
    power = x.real.dtype.type(ord)
    return np.sum(np.abs(x) ** power, axis) ** (1 / power)


def _of_matrices(x: Any, ord: Any, axes: Any) -> Any:
    if ord is None or (isinstance(ord, str) and ord in ("fro", "f")):
        return _euclidean(x, axes)
    x = np.moveaxis(x, axes, (-2, -1))
    if isinstance(ord, str):
        if ord == "nuc":
            return np.sum(svdvals(x), -1)
    elif abs(ord) == 1 or abs(ord) == 2 or abs(ord) == np.inf:
        sizes = (
            svdvals(x) if abs(ord) == 2 else np.sum(np.abs(x), -2) if abs(ord) == 1 else np.sum(np.abs(x), -1)
        )
        return np.max(sizes, -1, initial=0) if ord > 0 else np.min(sizes, -1)
    raise ValueError("Invalid norm order for matrices.")


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = x if x.dtype.kind in "fc" else x.astype(np.float64)
    if ord is None and axis is None:
        result = _euclidean(x, None)
        return np.full((1,) * x.ndim, result)[()] if pinned(keepdims) else result
    axes = _axes(x.ndim, axis)
    result = _of_vectors(x, ord, axes[0]) if len(axes) == 1 else _of_matrices(x, ord, axes)
    return np.expand_dims(result, axes) if pinned(keepdims) else result


def scaled_norm(x: Any, ord: Any, plain: Any) -> Any:
    """Numba's `norm`, given NumPy's: its sums of squares neither overflow nor underflow."""
    is_euclidean = ord is None or (x.ndim == 1 and not isinstance(ord, str) and ord == 2)
    if is_euclidean and not np.sqrt(np.finfo(x.dtype).tiny) * 2**26 < plain < np.inf:
        largest = np.max(np.abs(x), initial=0)
        if 0 < largest < np.inf:
            return largest * _euclidean(np.abs(x) / largest, None)
    return plain


def cond(x: Any, p: Any = None) -> Any:
    if x.ndim > 1 and x.shape[-1] * x.shape[-2] == 0:
        raise LinAlgError("cond is not defined on empty arrays")
    if p is not None and (isinstance(p, str) or abs(p) != 2):
        raise ValueError("in a kernel, cond takes a p of 2 or -2: multiply the norms of x and its inverse")
    s = svdvals(x)
    large, small = s[..., 0], s[..., s.shape[-1] - 1]
    ratio = large / small if p is None or p == 2 else small / large
    return unwrapped(np.where(ratio == ratio, ratio, np.inf))
