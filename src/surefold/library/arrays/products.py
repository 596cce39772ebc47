"""Dot products and their kin. Except between float matrices, their sums are in the fixed tree."""

import operator
from typing import Any

import numpy as np

from surefold.library.arrays import matrices
from surefold.library.arrays.indexing import axis_number
from surefold.library.axes import flat
from surefold.library.intrinsics import converted, generated, python_number
from surefold.library.primitives.scans import scan


def _contracted(terms: Any, axis: int) -> Any:
    if terms.ndim == 1:
        if terms.dtype.kind in "iu":  # It is exact, but has the dtype of its terms.
            return python_number(np.sum(terms)) + converted(0, terms.dtype)
        return np.any(terms) if terms.dtype == np.bool_ else np.sum(terms)
    total = np.sum(terms, axis)
    return total if total.dtype == terms.dtype else converted(total, terms.dtype)


def matmul(a: Any, b: Any) -> Any:
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("@ needs arrays, not numbers: use *")
    n, m = a.shape[-1], b.shape[0 if b.ndim == 1 else -2]
    if n != m:
        raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned: {n} is not {m}")
    if b.ndim == 1:
        return _contracted(a * b[:n], -1)
    if a.ndim == 1:
        return _contracted(a[:, None] * b[..., :n, :], -2)
    dtype = np.result_type(a.dtype, b.dtype)
    if dtype.kind == "f":
        return matrices.product(converted(a, dtype), converted(b, dtype))
    return _contracted(a[..., None] * b[..., None, :n, :], -2)


def dot(a: Any, b: Any) -> Any:
    if a.ndim == 0 or b.ndim == 0:
        return (a[()] if a.ndim == 0 else a) * (b[()] if b.ndim == 0 else b)
    if b.ndim <= 2 or a.ndim == 1:
        return matmul(a, b)
    lead = (slice(None),) * (a.ndim - 1) + (None,) * (b.ndim - 1)
    return matmul(a[lead], b)[..., 0, :]


def vdot(a: Any, b: Any) -> Any:
    return matmul(flat(a).conj(), flat(b))


def inner(a: Any, b: Any) -> Any:
    return dot(a, np.swapaxes(b, -1, -2) if b.ndim > 1 and a.ndim > 0 else b)


def outer(a: Any, b: Any) -> Any:
    return flat(a)[:, None] * flat(b)


def cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None) -> Any:
    first, second, last = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    return np.moveaxis(_cross(np.moveaxis(a, first, -1), np.moveaxis(b, second, -1)), -1, last)


def _cross(a: Any, b: Any) -> Any:
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError(f"cross needs vectors of length 3, not shapes {a.shape} and {b.shape}")

    def turned(x: Any, by: int) -> Any:
        return generated((*x.shape[:-1], 3), lambda *index: x[(*index[:-1], (index[-1] + by) % 3)])

    return turned(a, 1) * turned(b, 2) - turned(a, 2) * turned(b, 1)


def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype)


def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    wide = a.dtype if a.dtype.kind in "fc" else np.uint64 if a.dtype.kind == "u" else np.int64
    values = converted(a, wide if dtype is None else dtype)
    if axis is None or (a.ndim == 1 and axis_number(axis, 1) == 0):
        return scan(operator.mul, flat(values))
    result = np.moveaxis(values, axis, 0).copy()
    for i in range(1, len(result)):
        result[i] = result[i - 1] * result[i]
    return np.moveaxis(result, 0, axis)
