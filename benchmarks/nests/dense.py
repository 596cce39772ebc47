"""Nests of dense linear algebra and statistics, in which each element is used many times."""

import numpy as np

from benchmarks.nests import nest
from surefold import prange


def rank_update(a, c):
    out = c.copy()
    for i in prange(len(a)):
        for j in range(i + 1):
            out[i, j] *= 1.2
        for k in range(a.shape[1]):
            for j in range(i + 1):
                out[i, j] += 1.5 * a[i, k] * a[j, k]
    return out


nest(
    "symmetric rank update",
    rank_update,
    lambda rng, n: (rng.random((n, n - 7)), rng.random((n, n))),
    lambda xp, a, c: xp.tril(1.2 * c + 1.5 * a @ a.T) + xp.triu(c, 1),
    dtype="float64",
    small=50,
    large=700,
)


def two_products(a, b, c):
    middle = np.empty((len(a), b.shape[1]))
    for i in prange(len(a)):
        for j in range(b.shape[1]):
            middle[i, j] = 0.0
            for k in range(len(b)):
                middle[i, j] += 1.5 * a[i, k] * b[k, j]
    out = np.empty((len(a), c.shape[1]))
    for i in prange(len(a)):
        for j in range(c.shape[1]):
            total = 0.0
            for k in range(len(c)):
                total += middle[i, k] * c[k, j]
            out[i, j] = total
    return out


nest(
    "two products",
    two_products,
    lambda rng, n: (rng.random((n, n + 10)), rng.random((n + 10, n - 5)), rng.random((n - 5, n + 20))),
    lambda xp, a, b, c: 1.5 * a @ b @ c,
    dtype="float64",
    small=40,
    large=500,
)


def change_of_basis(cube, basis):
    out = np.empty_like(cube)
    for r in prange(cube.shape[0]):
        line = np.empty(basis.shape[1])
        for q in range(cube.shape[1]):
            for p in range(basis.shape[1]):
                line[p] = 0.0
                for s in range(cube.shape[2]):
                    line[p] += cube[r, q, s] * basis[s, p]
            for p in range(cube.shape[2]):
                out[r, q, p] = line[p]
    return out


nest(
    "change of basis",
    change_of_basis,
    lambda rng, n: (rng.random((n - 10, n - 5, n)), rng.random((n, n))),
    lambda xp, cube, basis: cube @ basis,
    dtype="float64",
    small=25,
    large=110,
)


def covariance(data):
    count, width = data.shape
    means = np.empty(width)
    for j in prange(width):
        total = 0.0
        for i in range(count):
            total += data[i, j]
        means[j] = total / count
    out = np.empty((width, width))
    for i in prange(width):
        for j in range(i, width):
            total = 0.0
            for k in range(count):
                total += (data[k, i] - means[i]) * (data[k, j] - means[j])
            out[i, j] = total / (count - 1)
            out[j, i] = out[i, j]
    return out


nest(
    "covariance",
    covariance,
    lambda rng, n: (rng.random((3 * n, n)),),
    lambda xp, data: xp.cov(data.T),
    dtype="float64",
    small=35,
    large=400,
)


def convolution(image, weights):
    height, width = weights.shape
    out = np.empty((image.shape[0] - height + 1, image.shape[1] - width + 1), image.dtype)
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            total = np.float32(0)
            for p in range(height):
                for q in range(width):
                    total += image[i + p, j + q] * weights[p, q]
            out[i, j] = total
    return out


def convolution_arrays(xp, image, weights):
    rows, columns = xp.subtract(image.shape, weights.shape) + 1
    return sum(w * image[p : p + rows, q : q + columns] for (p, q), w in xp.ndenumerate(weights))


nest(
    "convolution",
    convolution,
    lambda rng, n: (rng.random((n, n), np.float32), rng.random((7, 7), np.float32)),
    convolution_arrays,
    dtype="float32",
    small=60,
    large=1200,
)
