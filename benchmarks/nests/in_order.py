"""Nests whose outer loop is a plain `range`, and is tied by a counter, a total or earlier rows."""

import math

import numpy as np

from benchmarks.nests import nest


def cholesky_by_rows(a):
    lower = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(i + 1):
            total = 0.0
            for k in range(j):
                total += lower[i, k] * lower[j, k]
            lower[i, j] = math.sqrt(a[i, i] - total) if i == j else (a[i, j] - total) / lower[j, j]
    return lower


def positive_definite(rng, n):
    a = rng.random((n, n))
    return (a + a.T + n * np.eye(n),)


def condensed_distances(points):
    n = len(points)
    out, place = np.empty(n * (n - 1) // 2), 0
    for i in range(n):
        for j in range(i + 1, n):
            square = 0.0
            for k in range(points.shape[1]):
                square += (points[i, k] - points[j, k]) ** 2
            out[place] = math.sqrt(square)
            place += 1
    return out


def condensed_arrays(xp, points):
    return xp.concatenate([xp.linalg.norm(points[i + 1 :] - row, axis=1) for i, row in enumerate(points)])


def normal_product(a, x):
    """`a.T @ (a @ x)`, in one pass."""
    out = np.zeros(len(x))
    for i in range(len(a)):
        total = 0.0
        for j in range(len(x)):
            total += a[i, j] * x[j]
        for j in range(len(x)):
            out[j] += a[i, j] * total
    return out


def cluster_sums(points, centres):
    sums = np.zeros_like(centres)
    for i in range(len(points)):
        best, where = np.inf, 0
        for c in range(len(centres)):
            square = 0.0
            for k in range(points.shape[1]):
                square += (points[i, k] - centres[c, k]) ** 2
            if square < best:
                best, where = square, c
        for k in range(points.shape[1]):
            sums[where, k] += points[i, k]
    return sums


def cluster_arrays(xp, points, centres):
    nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
    return (nearest == xp.arange(len(centres))[:, None]) @ points


def knapsack(weights, values, room):
    best = np.zeros(room + 1)
    for i in range(len(weights)):
        for left in range(room, weights[i] - 1, -1):
            best[left] = max(best[left], best[left - weights[i]] + values[i])
    return best


def knapsack_arrays(xp, weights, values, room):
    best = xp.zeros(room + 1)
    for weight, value in zip(weights, values, strict=True):
        best[weight:] = xp.maximum(best[weight:], best[:-weight] + value)
    return best


nest(
    "Cholesky by rows",
    cholesky_by_rows,
    positive_definite,
    lambda xp, a: xp.linalg.cholesky(a),
    dtype="float64",
    small=48,
    large=400,
)
nest(
    "condensed distances",
    condensed_distances,
    lambda rng, n: (rng.random((n, 24)),),
    condensed_arrays,
    dtype="float64",
    small=100,
    large=1200,
)
nest(
    "normal product",
    normal_product,
    lambda rng, n: (rng.random((n + 10, n)), rng.random(n)),
    lambda xp, a, x: a @ x @ a,
    dtype="float64",
    small=80,
    large=1500,
)
nest(
    "cluster sums",
    cluster_sums,
    lambda rng, n: (rng.random((n, 12)), rng.random((16, 12))),
    cluster_arrays,
    dtype="float64",
    small=500,
    large=80_000,
)
nest(
    "knapsack",
    knapsack,
    lambda rng, n: (rng.integers(1, 40, n), rng.random(n), 15 * n),
    knapsack_arrays,
    dtype="float64",
    small=40,
    large=600,
)
