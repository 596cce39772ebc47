"""Dense and sparse products."""

import numpy as np

from benchmarks.programs import program
from surefold import prange


def matrix_vector(matrix, x):
    out = np.empty(len(matrix), matrix.dtype)
    for i in prange(matrix.shape[0]):
        total = 0.0
        for j in prange(matrix.shape[1]):  # Lets the sum regroup, as `fastmath` does for Numba.
            total += matrix[i, j] * x[j]
        out[i] = total
    return out


def product_arrays(xp, a, b):
    return a @ b


def matrix_vector_inputs(rng, n):
    return rng.random((n, n)), rng.random(n)


program(
    "matrix-vector",
    matrix_vector,
    matrix_vector_inputs,
    product_arrays,
    dtype="float64",
    small=128,
    large=6000,
)


def matrix_product(a, b):
    out = np.zeros((a.shape[0], b.shape[1]), a.dtype)
    for i in prange(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                out[i, j] += a[i, k] * b[k, j]
    return out


def matrix_product_inputs(rng, n):
    return rng.random((n, n), np.float32), rng.random((n, n), np.float32)


program(
    "matrix product, beside BLAS",
    matrix_product,
    matrix_product_inputs,
    product_arrays,
    dtype="float32",
    small=64,
    large=1024,
    in_mean=False,
)


def sparse_matrix_vector(offsets, columns, values, x):
    out = np.empty(len(offsets) - 1)
    for i in prange(len(offsets) - 1):
        total = 0.0
        for k in range(offsets[i], offsets[i + 1]):
            total += values[k] * x[columns[k]]
        out[i] = total
    return out


def sparse_arrays(xp, offsets, columns, values, x):
    return np.add.reduceat(values * x.take(columns), offsets[:-1])  # No row is empty.


def sparse_jax(xp, offsets, columns, values, x):
    from jax.experimental.sparse import BCSR

    return BCSR((values, columns, offsets), shape=(len(x), len(x))) @ x


def sparse_inputs(rng, n):
    """1 to 31 entries in each row, near the diagonal."""
    lengths = rng.integers(1, 32, n)
    rows = np.repeat(np.arange(n), lengths)
    columns = (rows + rng.integers(-2000, 2000, len(rows))) % n
    offsets = np.concatenate([[0], lengths.cumsum()])
    return offsets.astype(np.int32), columns.astype(np.int32), rng.random(len(rows)), rng.random(n)


program(
    "sparse matrix-vector",
    sparse_matrix_vector,
    sparse_inputs,
    sparse_arrays,
    jax=sparse_jax,
    dtype="float64",
    small=1_000,
    large=1_000_000,
)
