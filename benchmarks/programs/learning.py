"""k-means, pairwise distances, softmax and an image filter."""

import numpy as np

from benchmarks.programs import program, repeat
from surefold import prange


def _squared_distance(a, i, b, j):
    total = 0.0
    for k in range(a.shape[1]):
        gap = a[i, k] - b[j, k]
        total += gap * gap
    return total


def kmeans(points, start, rounds):
    centres = start.copy()
    labels = np.empty(len(points), np.int64)
    for _ in range(rounds):
        for i in prange(len(points)):
            nearest, least = 0, _squared_distance(points, i, centres, 0)
            for c in range(1, len(centres)):
                distance = _squared_distance(points, i, centres, c)
                if distance < least:
                    nearest, least = c, distance
            labels[i] = nearest
        sums, counts = np.zeros(centres.shape), np.zeros(len(centres))
        for i in range(len(points)):
            counts[labels[i]] += 1.0
            for k in range(points.shape[1]):
                sums[labels[i], k] += points[i, k]
        for c in range(len(centres)):
            for k in range(points.shape[1]):
                centres[c, k] = sums[c, k] / max(counts[c], 1.0)
    return centres


def kmeans_arrays(xp, points, start, rounds):
    def step(_, centres):
        labels = ((centres * centres).sum(axis=1) - 2.0 * (points @ centres.T)).argmin(axis=1)
        members = (labels[:, None] == xp.arange(len(centres))).astype(float)
        return members.T @ points / xp.maximum(members.sum(axis=0), 1.0)[:, None]

    return repeat(xp, rounds, step, start)


def kmeans_inputs(rng, n):
    points = rng.standard_normal((n, 8))
    return points, points[:16].copy(), 5


program("k-means", kmeans, kmeans_inputs, kmeans_arrays, dtype="float64", small=1_000, large=200_000)


def pairwise_distances(a, b):
    out = np.empty((len(a), len(b)))
    for i in prange(len(a)):
        for j in range(len(b)):
            out[i, j] = np.sqrt(_squared_distance(a, i, b, j))
    return out


def pairwise_arrays(xp, a, b):
    return xp.sqrt((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2.0 * (a @ b.T))


def pairwise_inputs(rng, n):
    return rng.random((n, 16)), rng.random((n, 16))


program(
    "pairwise distances",
    pairwise_distances,
    pairwise_inputs,
    pairwise_arrays,
    dtype="float64",
    small=100,
    large=3000,
)


def softmax(scores):
    out = np.empty_like(scores)
    for i in prange(scores.shape[0]):
        top = scores[i, 0]
        for j in range(scores.shape[1]):
            top = max(top, scores[i, j])
        total = np.float32(0)
        for j in range(scores.shape[1]):
            out[i, j] = np.exp(scores[i, j] - top)
            total += out[i, j]
        for j in range(scores.shape[1]):
            out[i, j] /= total
    return out


def softmax_arrays(xp, scores):
    weights = xp.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def softmax_inputs(rng, n):
    return (rng.standard_normal((n, 1000), np.float32),)


program("softmax", softmax, softmax_inputs, softmax_arrays, dtype="float32", small=16, large=10_000)


def convolve(image, weights):
    """A 5 by 5 filter whose weights are in 256ths."""
    out = np.empty((image.shape[0] - 4, image.shape[1] - 4), np.uint8)
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            total = 128
            for u in range(5):
                for v in range(5):
                    total += weights[u, v] * image[i + u, j + v]
            out[i, j] = min(max(total >> 8, 0), 255)
    return out


def convolve_arrays(xp, image, weights):
    rows, columns = image.shape[0] - 4, image.shape[1] - 4
    wide = image.astype(np.int32)
    total = sum(weights[u, v] * wide[u : u + rows, v : v + columns] for u in range(5) for v in range(5))
    return xp.clip((total + 128) >> 8, 0, 255).astype(np.uint8)


def image_inputs(rng, n):
    binomial = np.array([1, 4, 6, 4, 1], np.int16)
    return rng.integers(0, 256, (n, n), np.uint8), np.outer(binomial, binomial)


program("convolution", convolve, image_inputs, convolve_arrays, dtype="uint8", small=128, large=3000)
