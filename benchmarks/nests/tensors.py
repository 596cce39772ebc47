"""Nests of four loops or more, and factorisations whose bounds move."""

import numpy as np

from benchmarks.nests import nest
from surefold import prange


def double_contraction(left, right):
    out = np.zeros((len(left), len(right)))
    for a in prange(len(left)):
        for b in range(len(right)):
            for c in range(left.shape[1]):
                for d in range(left.shape[2]):
                    out[a, b] += left[a, c, d] * right[b, d, c]
    return out


nest(
    "double contraction",
    double_contraction,
    lambda rng, n: (rng.random((8 * n, n, n + 2)), rng.random((7 * n, n + 2, n))),
    lambda xp, left, right: xp.tensordot(left, right, ((1, 2), (2, 1))),
    dtype="float64",
    small=6,
    large=30,
)


def convolution_layer(images, weights):
    filters, channels, height, width = weights.shape
    rows, columns = images.shape[2] - height + 1, images.shape[3] - width + 1
    out = np.empty((len(images), filters, rows, columns), images.dtype)
    for n in prange(len(images)):
        for f in range(filters):
            for y in range(rows):
                for x in range(columns):
                    total = np.float32(0)
                    for c in range(channels):
                        for p in range(height):
                            for q in range(width):
                                total += images[n, c, y + p, x + q] * weights[f, c, p, q]
                    out[n, f, y, x] = max(total, np.float32(0))
    return out


def layer_arrays(xp, images, weights):
    windows = xp.lib.stride_tricks.sliding_window_view(images, weights.shape[2:], (2, 3))
    return xp.maximum(xp.tensordot(windows, weights, ((1, 4, 5), (1, 2, 3))).transpose(0, 3, 1, 2), 0)


nest(
    "convolution layer",
    convolution_layer,
    lambda rng, n: (
        rng.random((4, n // 3, n, n), np.float32),
        rng.random((n // 2, n // 3, 3, 3), np.float32),
    ),
    layer_arrays,
    dtype="float32",
    small=12,
    large=48,
)


def forward_substitution(lower, given):
    out = given.copy()
    for j in prange(given.shape[1]):
        for i in range(len(lower)):
            for k in range(i):
                out[i, j] -= lower[i, k] * out[k, j]
            out[i, j] /= lower[i, i]
    return out


nest(
    "forward substitution",
    forward_substitution,
    lambda rng, n: (np.tril(rng.random((n, n))) + n * np.eye(n), rng.random((n, n + 10))),
    lambda xp, lower, given: xp.linalg.solve(lower, given),
    dtype="float64",
    small=40,
    large=500,
)


def elimination(matrix):
    """An LU factorisation with no pivoting. It gives the logarithm of the determinant."""
    a = matrix.copy()
    for k in range(len(a)):
        for i in prange(k + 1, len(a)):
            factor = a[i, k] / a[k, k]
            for j in range(k + 1, len(a)):
                a[i, j] -= factor * a[k, j]
    total = 0.0
    for k in range(len(a)):
        total += np.log(a[k, k])
    return total


nest(
    "elimination",
    elimination,
    lambda rng, n: (rng.random((n, n)) + n * np.eye(n),),
    lambda xp, matrix: xp.linalg.slogdet(matrix)[1],
    dtype="float64",
    small=40,
    large=500,
)
