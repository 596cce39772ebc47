"""Dynamic programming: shortest paths and sequence alignment."""

import numpy as np

from benchmarks.programs import program, repeat
from surefold import prange


def floyd_warshall(weights):
    distance = weights.copy()
    n = len(distance)
    for k in range(n):
        onward = distance[k].copy()
        for i in prange(n):
            to_k = distance[i, k]
            for j in range(n):
                distance[i, j] = min(distance[i, j], to_k + onward[j])
    return distance


def floyd_warshall_arrays(xp, weights):
    return repeat(xp, len(weights), lambda k, d: xp.minimum(d, d[:, k, None] + d[k]), weights)


def graph_inputs(rng, n):
    weights = 1 + 99 * rng.random((n, n), np.float32)
    np.fill_diagonal(weights, 0)
    return (weights,)


def floyd_warshall_in_place(weights):
    """As textbooks have it: no row or element is copied out of the inner loop."""
    distance = weights.copy()
    n = len(distance)
    for k in range(n):
        for i in prange(n):
            for j in range(n):
                distance[i, j] = min(distance[i, j], distance[i, k] + distance[k, j])
    return distance


for name, kernel in (
    ("Floyd-Warshall", floyd_warshall),
    ("Floyd-Warshall, in place", floyd_warshall_in_place),
):
    program(name, kernel, graph_inputs, floyd_warshall_arrays, dtype="float32", small=64, large=1024)


def align(reads, references):
    """Needleman and Wunsch's score for each pair of rows: 2 for a match, -1 for a mismatch or a gap."""
    scores = np.empty(len(reads), np.int32)
    width = references.shape[1]
    for pair in prange(len(reads)):
        row = np.empty(width + 1, np.int32)
        for j in range(width + 1):
            row[j] = -j
        for i in range(reads.shape[1]):
            diagonal, left = -i, -i - 1
            for j in range(width):
                above = row[j + 1]
                gain = 2 if reads[pair, i] == references[pair, j] else -1
                left = max(diagonal + gain, above - 1, left - 1)
                row[j + 1] = left
                diagonal = above
        scores[pair] = row[width]
    return scores


def align_arrays(xp, reads, references):
    """All pairs at once. With j added to column j, the gaps along a row are a running maximum."""
    reads, references = reads.T, references.T.copy()
    edge = xp.ones((1, reads.shape[1]), np.int32)

    def step(i, row):
        gain = xp.where(references == reads[i], np.int32(3), np.int32(0))
        entering = xp.maximum(row[:-1] + gain, row[1:] - 1)
        return xp.maximum.accumulate(xp.concatenate([row[:1] - edge, entering]), axis=0)

    start = xp.zeros((len(references) + 1, reads.shape[1]), np.int32)
    return repeat(xp, len(reads), step, start)[-1] - len(references)


def sequence_inputs(rng, pairs):
    return rng.integers(0, 4, (pairs, 100), np.uint8), rng.integers(0, 4, (pairs, 120), np.uint8)


program("sequence alignment", align, sequence_inputs, align_arrays, dtype="int32", small=32, large=5_000)
