"""Nests that go down the columns of row-major arrays, against the order of memory."""

import numpy as np

from benchmarks.nests import nest
from surefold import prange


def transpose(a):
    out = np.empty((a.shape[1], a.shape[0]), a.dtype)
    for i in prange(a.shape[0]):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]
    return out


nest(
    "transpose",
    transpose,
    lambda rng, n: (rng.random((n, n + 48)),),
    lambda xp, a: a.T.copy(),
    dtype="float64",
    small=80,
    large=2000,
)


def column_norms(a):
    out = np.empty(a.shape[1])
    for j in prange(a.shape[1]):
        total = 0.0
        for i in range(a.shape[0]):
            total += a[i, j] ** 2
        out[j] = np.sqrt(total)
    return out


nest(
    "column norms",
    column_norms,
    lambda rng, n: (rng.random((2 * n, n)),),
    lambda xp, a: xp.sqrt((a * a).sum(axis=0)),
    dtype="float64",
    small=70,
    large=1900,
)


def column_solver(lower, diagonal, upper, given):
    """A tridiagonal system along the last axis, for each place on the first two."""
    depth = given.shape[2]
    ratios, x = np.empty_like(given), np.empty_like(given)
    ratios[:, :, 0] = upper[:, :, 0] / diagonal[:, :, 0]
    x[:, :, 0] = given[:, :, 0] / diagonal[:, :, 0]
    for k in range(1, depth):
        scale = 1.0 / (diagonal[:, :, k] - lower[:, :, k] * ratios[:, :, k - 1])
        ratios[:, :, k] = upper[:, :, k] * scale
        x[:, :, k] = (given[:, :, k] - lower[:, :, k] * x[:, :, k - 1]) * scale
    for k in range(depth - 2, -1, -1):
        x[:, :, k] -= ratios[:, :, k] * x[:, :, k + 1]
    return x


def column_solver_inputs(rng, n):
    lower, diagonal, upper, given = rng.random((4, n, n, 60))
    return lower.copy(), diagonal + 3, upper.copy(), given.copy()


nest(
    "column solver",
    column_solver,
    column_solver_inputs,
    lambda xp, *arrays: column_solver(*arrays),
    dtype="float64",
    small=12,
    large=160,
)
