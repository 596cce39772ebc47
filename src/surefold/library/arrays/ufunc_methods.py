"""`np.add.at`, `np.maximum.accumulate` and their kin. Like `calculus`, the "python" device runs them too."""

from typing import Any

import numpy as np

# Recent releases of NumPy let one of Python's numbers take the other operand's dtype here too.
_OUTER_IS_WEAK = np.add.outer(np.ones(1, np.float32), 1.0).dtype == np.float32


def at(ufunc: Any, a: Any, indices: Any, b: Any = None) -> None:
    """In order, as NumPy's is."""
    given = indices if isinstance(indices, tuple) else (indices,)
    if len(given) > a.ndim:
        raise IndexError(f"too many indices for an array of shape {a.shape}")
    common: Any = 0
    for index in given:
        if np.asarray(index).dtype.kind not in "iu":
            raise IndexError("in a kernel, .at takes integer indices")
        common = common + np.zeros(np.shape(index), np.int8)
    shape, rest = np.shape(common), a.shape[len(given) :]
    places = tuple(np.broadcast_to(index, shape).flatten().copy() for index in given)
    count = len(places[0])
    values = np.broadcast_to(0 if b is None else b, shape + rest).copy().reshape((count, *rest))
    for axis, line in enumerate(places):
        n = a.shape[axis]
        for i in range(count):
            if not -n <= line[i] < n:
                raise IndexError(f"index {line[i]} is outside 0..{n - 1}")
    for i in range(count):
        place = tuple(line[i] + (line[i] < 0) * a.shape[axis] for axis, line in enumerate(places))
        a[place] = ufunc(a[place]) if b is None else ufunc(a[place], values[i])


def outer(ufunc: Any, a: Any, b: Any) -> Any:
    if _OUTER_IS_WEAK and (np.isscalar(a) or np.isscalar(b)):
        return ufunc(a, b)
    first, second = np.asarray(a), np.asarray(b)
    return ufunc(first[(..., *(None,) * second.ndim)], second)


def accumulate(ufunc: Any, array: Any, axis: Any = 0) -> Any:
    if array.ndim == 0:
        raise TypeError("cannot accumulate a number")
    if axis is None and array.ndim > 1:
        raise ValueError("accumulate takes one axis")
    if ufunc is np.add:
        return np.cumsum(array, axis)
    if ufunc is np.multiply:
        return np.cumprod(array, axis)
    lines = np.moveaxis(array, axis, 0)
    result = lines.astype(np.asarray(ufunc(lines[:0], lines[:0])).dtype).copy()
    is_logical = ufunc is np.logical_and or ufunc is np.logical_or or ufunc is np.logical_xor
    if result.dtype.kind == "b" and array.dtype.kind != "b" and not is_logical:
        raise TypeError("a comparison can fold only bools")
    for i in range(1, len(result)):
        result[i] = ufunc(result[i - 1], result[i])
    return np.moveaxis(result, 0, axis)


def reduce(ufunc: Any, array: Any, axis: Any = 0, keepdims: Any = False) -> Any:
    for known, reduction in (
        *((np.add, np.sum), (np.multiply, np.prod), (np.minimum, np.min), (np.maximum, np.max)),
        *((np.logical_and, np.all), (np.logical_or, np.any)),
    ):
        if ufunc is known:
            return reduction(array, axis, keepdims=keepdims)
    if keepdims:
        raise TypeError("in a kernel, only the reductions of np.sum and its kin support `keepdims`")
    if (
        axis is None
        and array.ndim > 1
        and ufunc.identity is None
        and not (ufunc is np.fmin or ufunc is np.fmax)
    ):
        raise ValueError("this reduction depends on its order, so it takes one axis")
    lines = np.ravel(array) if axis is None else np.moveaxis(array, axis, 0)
    if len(lines) == 0:
        if ufunc.identity is not None:
            dtype = np.asarray(ufunc(lines, lines)).dtype
            empty = np.full(
                lines.shape[1:], ~dtype.type(0) if ufunc is np.bitwise_and else ufunc.identity, dtype
            )
            return empty if lines.ndim > 1 else empty[()]
        raise ValueError("this reduction has no identity, so it needs at least one element")
    last = accumulate(ufunc, lines)[len(lines) - 1]
    return last.copy() if lines.ndim > 1 else last


def reduceat(ufunc: Any, array: Any, indices: Any, axis: Any = 0) -> Any:
    if indices.ndim != 1 or indices.dtype.kind not in "iub":
        raise TypeError("reduceat takes a line of integer indices")
    lines, count = np.moveaxis(array, axis, 0), len(indices)
    if np.any((indices < 0) | (indices >= len(lines))):
        raise IndexError(f"an index of reduceat is outside 0..{len(lines) - 1}")
    result = np.empty((count, *lines.shape[1:]), accumulate(ufunc, lines[:0]).dtype)
    for k in range(count):
        start, stop = int(indices[k]), int(indices[k + 1]) if k + 1 < count else len(lines)
        result[k] = reduce(ufunc, lines[start : max(stop, start + 1)])
    return np.moveaxis(result, 0, axis)
