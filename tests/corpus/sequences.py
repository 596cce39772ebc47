"""Dynamic programming and searching."""

import numpy as np

import surefold as sf
from corpus.registry import program


def dna(rng, *shape):
    return rng.integers(0, 4, shape, np.uint8)


def edit_distance(a, b):
    previous = np.arange(len(b) + 1)
    current = np.empty_like(previous)
    for i in range(1, len(a) + 1):
        current[0] = i
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            current[j] = min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + cost)
        previous, current = current, previous
    return previous[-1]


@program(lambda rng: (dna(rng, 35, 7), dna(rng, 8)))
def edit_distances(words, query):
    out = np.empty(len(words), np.int32)
    for w in sf.prange(len(words)):
        out[w] = edit_distance(words[w], query)
    return out


@program(lambda rng: (dna(rng, 37), dna(rng, 41), 2, -1, 1))
def align_by_wavefront(a, b, match, mismatch, gap):
    n, m = len(a), len(b)
    score = np.zeros((n + 1, m + 1), np.int32)
    for diagonal in range(2, n + m + 1):
        for i in sf.prange(max(1, diagonal - m), min(n, diagonal - 1) + 1):
            j = diagonal - i
            paired = score[i - 1, j - 1] + (match if a[i - 1] == b[j - 1] else mismatch)
            score[i, j] = max(0, paired, score[i - 1, j] - gap, score[i, j - 1] - gap)
    return score.max()


@program(lambda rng: (rng.integers(1, 30, 12, np.uint16), rng.integers(1, 99, 12), 101))
def knapsack(weights, values, capacity):
    assert len(weights) == len(values) and capacity >= 0
    best = np.zeros((len(weights) + 1, capacity + 1), np.int64)
    for item in range(len(weights)):
        for room in sf.prange(capacity + 1):
            best[item + 1, room] = best[item, room]
            if weights[item] <= room:
                best[item + 1, room] = max(best[item, room], best[item, room - weights[item]] + values[item])
    return best[-1, -1]


@program(lambda rng: (rng.random((19, 8)), rng.random(9)))
def time_warping(series, query):
    count, n = series.shape
    m = len(query)
    out = np.empty(count)
    for s in sf.prange(count):
        cost = np.full((n + 1, m + 1), np.inf)
        cost[0, 0] = 0.0
        for i in range(n):
            for j in range(m):
                cost[i + 1, j + 1] = abs(series[s, i] - query[j]) + min(
                    cost[i, j], cost[i, j + 1], cost[i + 1, j]
                )
        out[s] = cost[n, m]
    return out


@program(lambda rng: (-rng.random((19, 19)), -rng.random((7, 19))), indirect=("came_from[t, path[t]]",))
def viterbi(transition, emission):
    steps, states = emission.shape
    assert transition.shape == (states, states) and steps > 0
    score = np.empty((steps, states))
    came_from = np.zeros((steps, states), np.int64)
    score[0] = emission[0]
    for t in range(1, steps):
        for state in sf.prange(states):
            candidates = score[t - 1] + transition[:, state]
            came_from[t, state] = np.argmax(candidates)
            score[t, state] = candidates.max() + emission[t, state]
    path = np.empty(steps, np.int64)
    path[-1] = score[-1].argmax()
    for t in range(steps - 1, 0, -1):
        path[t - 1] = came_from[t, path[t]]
    return path


@program(lambda rng: (dna(rng, 900), dna(rng, 3)))
def count_matches(text, pattern):
    found = 0
    for start in sf.prange(len(text) - len(pattern) + 1):
        for k, letter in enumerate(pattern):
            if text[start + k] != letter:
                break
        else:
            found += 1
    return found


@program(lambda rng: (np.sort(rng.random(77)), rng.random(203)))
def binary_search(table, queries):
    places = np.empty(len(queries), np.int64)
    for q in sf.prange(len(queries)):
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) // 2
            if table[middle] < queries[q]:
                low = middle + 1
            else:
                high = middle
        places[q] = low
    return places


@program(lambda rng: (rng.permutation(211), rng.random(211)), indirect=("[order[i]]",))
def undo_permutation(order, values):
    assert len(order) == len(values)
    out = np.empty_like(values)
    for i in sf.prange(len(order)):
        out[order[i]] = values[i]
    return out


@program(lambda rng: (150,))
def collatz_lengths(count):
    lengths = np.zeros(count, np.int32)
    for i in sf.prange(count):
        n = i + 1
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            lengths[i] += 1
    return lengths
