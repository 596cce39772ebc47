"""Nests in which each item of one set meets each of another."""

import numpy as np

from benchmarks.nests import nest
from surefold import prange


def cosine_similarities(x, y):
    out = np.empty((len(x), len(y)), x.dtype)
    for i in prange(len(x)):
        for j in range(len(y)):
            dot = left = right = np.float32(0)
            for k in range(x.shape[1]):
                dot += x[i, k] * y[j, k]
                left += x[i, k] ** 2
                right += y[j, k] ** 2
            out[i, j] = dot / np.sqrt(left * right)
    return out


nest(
    "cosine similarities",
    cosine_similarities,
    lambda rng, n: (rng.random((n, 100), np.float32), rng.random((n + 30, 100), np.float32)),
    lambda xp, x, y: x @ y.T / xp.outer(xp.linalg.norm(x, axis=1), xp.linalg.norm(y, axis=1)),
    dtype="float32",
    small=40,
    large=1200,
)


def nearest_neighbours(queries, points):
    out = np.empty(len(queries), np.int64)
    for i in prange(len(queries)):
        best, where = np.inf, -1
        for j in range(len(points)):
            distance = 0.0
            for k in range(points.shape[1]):
                distance += abs(queries[i, k] - points[j, k])
            if distance < best:
                best, where = distance, j
        out[i] = where
    return out


nest(
    "nearest neighbours",
    nearest_neighbours,
    lambda rng, n: (rng.random((n, 20)), rng.random((3 * n, 20))),
    lambda xp, queries, points: xp.array([abs(points - row).sum(axis=1).argmin() for row in queries]),
    dtype="float64",
    small=40,
    large=1000,
)


def potentials(places, charges):
    out = np.zeros(len(places))
    for i in prange(len(places)):
        for j in range(len(places)):
            if i != j:
                square = 0.0
                for k in range(places.shape[1]):
                    square += (places[i, k] - places[j, k]) ** 2
                out[i] += charges[j] / np.sqrt(square)
    return out


def potential_arrays(xp, places, charges):
    distances = xp.sqrt(sum((line[:, None] - line) ** 2 for line in places.T))
    xp.fill_diagonal(distances, xp.inf)
    return (charges / distances).sum(axis=1)


nest(
    "potentials",
    potentials,
    lambda rng, n: (rng.random((n, 3)), rng.random(n)),
    potential_arrays,
    dtype="float64",
    small=100,
    large=2500,
)


def shortest_hops(first, second):
    out = np.full((len(first), second.shape[1]), np.inf)
    for i in prange(len(first)):
        for j in range(second.shape[1]):
            for k in range(len(second)):
                out[i, j] = min(out[i, j], first[i, k] + second[k, j])
    return out


nest(
    "min-plus product",
    shortest_hops,
    lambda rng, n: (rng.random((n, n + 3)), rng.random((n + 3, n))),
    lambda xp, first, second: xp.array([(row[:, None] + second).min(axis=0) for row in first]),
    dtype="float64",
    small=40,
    large=400,
)
