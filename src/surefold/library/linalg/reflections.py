"""Householder reflections, and what is made of them. Vectors are rows, so as to be contiguous.

A reflection takes `x` to `x - tau * vdot(v, x) * v`, where `v[0]` is one. Its inverse conjugates `tau`.
"""

from typing import Any

import numpy as np

from surefold.library.intrinsics import extent, prange, uninitialised, where
from surefold.library.linalg.stacks import for_each_matrix, matrix_shape, part, result_dtype, working_dtype
from surefold.library.linalg.updates import divided, fill, minus_product, size_of, subtract_rows

QRResult = type(np.linalg.qr(np.eye(0)))


def _vdot(v: Any, x: Any) -> Any:
    total = v.dtype.type(0)
    for j in prange(len(v)):
        total += np.conj(v[j]) * x[j]
    return total


def _make_reflection(x: Any) -> Any:
    """Turns `x` into the `v` that takes it to a real multiple of the first axis. Gives that and `tau`.

    The signs are LAPACK's.
    """
    first, largest = x[0], abs(x[0].imag)
    for j in range(1, len(x)):
        largest = np.maximum(largest, size_of(x[j]))
    x[0] = 1
    if largest == 0:
        return first.real, x.dtype.type(0)
    scale = np.maximum(largest, abs(first.real))  # So that no square overflows or underflows.
    first = divided(first, scale)
    total = (first * np.conj(first)).real
    for j in range(1, len(x)):
        x[j] = scaled = divided(x[j], scale)
        total += (scaled * np.conj(scaled)).real
    length = -np.copysign(np.sqrt(total), first.real)
    share = 1 / (first - length)
    for j in range(1, len(x)):
        x[j] = x[j] * share
    return length * scale, divided(length - np.conj(first), length)


def _reflect(x: Any, v: Any, tau: Any) -> None:
    if tau != 0:
        weight = tau * _vdot(v, x)
        for j in prange(len(v)):
            x[j] = minus_product(x[j], weight, v[j])


def _reflect_rows(rows: Any, v: Any, tau: Any) -> None:
    for i in prange(len(rows)):
        _reflect(rows[i], v, tau)


def _reflect_columns(rows: Any, v: Any, tau: Any) -> None:
    width = rows.shape[1]
    weights = np.zeros(width, rows.dtype)
    subtract_rows(weights, 0, width, lambda i: -np.conj(v[i]), rows, 0, len(v))
    for i in prange(len(v)):
        share = tau * v[i]
        for j in prange(width):
            rows[i, j] = minus_product(rows[i, j], share, weights[j])


def basis(vectors: Any, taus: Any, count: Any, offset: int) -> Any:
    """The first `count` axes, as rows, with the reflections undone. The kth starts at `k + offset`."""
    length = vectors.shape[1]
    # Rows of an odd number of cache lines, so that those of a column do not evict each other.
    rows = uninitialised((count, length if length < 64 else (length + 7) // 16 * 16 + 8), vectors.dtype)
    for i in prange(count):
        for j in prange(length):
            rows[i, j] = where(i == j, 1.0, 0.0)
        last = min(len(taus) - 1, i - offset)
        for step in range(last + 1):
            k = extent(last - step)
            _reflect(rows[i, k + offset : length], vectors[k, k + offset : length], np.conj(taus[k]))
    return rows[:, :length]


def triangularise(columns: Any, count: Any) -> Any:
    """Clears the first `count` columns below the diagonal, leaving the vectors. Gives it, and the taus."""
    n, m = columns.shape
    diagonal, taus = uninitialised(count, np.float64), uninitialised(count, columns.dtype)
    for k in range(count):
        diagonal[k], taus[k] = _make_reflection(columns[k, k:m])
        _reflect_rows(columns[k + 1 : n, k:m], columns[k, k:m], taus[k])
    return diagonal, taus


def tridiagonalise(a: Any) -> Any:
    """Of a Hermitian matrix: the diagonal, the next one, and the taus. The vectors are left in its rows."""
    n = len(a)
    diagonal, beside, taus = np.zeros(n), np.zeros(n), np.zeros(n, a.dtype)
    w = uninitialised(n, a.dtype)
    for k in range(n):
        diagonal[k], v, rest = a[k, k].real, a[k, k + 1 : n], a[k + 1 : n, k + 1 : n]
        if k == n - 1:
            break
        if np.iscomplexobj(a):
            v[:] = v.conj()
        beside[k], tau = _make_reflection(v)
        taus[k] = tau
        for i in prange(len(v)):
            w[i] = np.conj(tau) * _vdot(v.conj(), rest[i])
        overlap = a.dtype.type(0)
        for i in range(len(v)):
            overlap = minus_product(overlap, np.conj(v[i]), w[i])
        for i in range(len(v)):
            w[i] += 0.5 * (tau * overlap).real * v[i]
        for i in prange(len(v)):
            for j in prange(len(v)):
                rest[i, j] = minus_product(
                    minus_product(rest[i, j], v[i], np.conj(w[j])), w[i], np.conj(v[j])
                )
    return diagonal, beside, taus


def bidiagonalise(a: Any) -> Any:
    """Of a matrix that is not tall: the diagonal, the one below, and the reflections of rows and columns."""
    n, length = a.shape
    diagonal, below = np.zeros(n), np.zeros(n)
    row_taus, column_taus = np.zeros(n, a.dtype), np.zeros(n, a.dtype)
    columns = uninitialised((n, n), a.dtype)
    for k in range(n):
        diagonal[k], row_taus[k] = _make_reflection(a[k, k:length])
        if k == n - 1:
            break
        _reflect_rows(a[k + 1 : n, k:length], a[k, k:length], row_taus[k])
        for i in range(k + 1, n):
            columns[k, i] = a[i, k]
        below[k], column_taus[k] = _make_reflection(columns[k, k + 1 : n])
        _reflect_columns(a[k + 1 : n, k + 1 : length], columns[k, k + 1 : n], column_taus[k])
    return diagonal, below, (a, row_taus), (columns, column_taus)


def qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f"in a kernel, qr's mode is 'reduced', 'complete', 'r' or 'raw', not {mode!r}")
    (m, n), stack, dtype = matrix_shape(a), a.shape[:-2], result_dtype(a.dtype)
    rank, has_q = min(m, n), mode in ("reduced", "complete")
    inner = m if mode in ("complete", "raw") else rank
    q = uninitialised((*stack, m, inner) if has_q else (*stack, rank), dtype)
    r = uninitialised((*stack, inner, n), dtype)

    def one(*index: Any) -> None:
        given, columns = part(a, index), uninitialised((n, m), working_dtype(a.dtype))
        fill(columns, n, m, lambda j, i: given[i, j])
        lengths, taus = triangularise(columns, rank)
        fill(part(r, index), inner, n, lambda i, j: where((i < j) | (mode == "raw"), columns[j, i], 0))
        for k in range(rank):
            part(r, index)[k, k] = lengths[k]
        if has_q:
            axes = basis(columns, taus, inner, 0)
            fill(part(q, index), m, inner, lambda i, j: axes[j, i])
        else:
            part(q, index)[:] = taus.conj()

    for_each_matrix(stack, one)
    return QRResult(q, r) if has_q else r if mode == "r" else (r.mT, q)
