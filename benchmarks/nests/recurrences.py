"""Tables of dynamic programming, and sweeps over a grid."""

import numpy as np

from benchmarks.nests import nest
from surefold import prange


def time_warping(x, y):
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0.0
    for i in range(len(x)):
        for j in range(len(y)):
            table[i + 1, j + 1] = (x[i] - y[j]) ** 2 + min(table[i, j], table[i, j + 1], table[i + 1, j])
    return table[len(x), len(y)]


def local_alignment(read, reference):
    """Smith and Waterman's best score: 3 for a match, -3 for a mismatch and -2 for a gap."""
    table = np.zeros((len(read) + 1, len(reference) + 1), np.int32)
    best = 0
    for i in range(1, len(read) + 1):
        for j in range(1, len(reference) + 1):
            gain = 3 if read[i - 1] == reference[j - 1] else -3
            score = max(0, table[i - 1, j - 1] + gain, table[i - 1, j] - 2, table[i, j - 1] - 2)
            table[i, j] = score
            best = max(best, score)
    return best


def relaxation(source, sweeps):
    """Successive over-relaxation of Poisson's equation."""
    u = np.zeros_like(source)
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                u[i, j] += 1.5 * (0.25 * (around - source[i, j]) - u[i, j])
    return u


def wave_equation(start, steps):
    before, now = start.copy(), start.copy()
    for _ in range(steps):
        for i in prange(1, start.shape[0] - 1):
            for j in range(1, start.shape[1] - 1):
                around = now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1]
                before[i, j] = 2 * now[i, j] - before[i, j] + 0.2 * (around - 4 * now[i, j])
        before, now = now, before
    return now


def edit_distance(first, second):
    """With one row of the table, as Wagner and Fischer's is usually written."""
    row = np.arange(len(second) + 1)
    for i in range(1, len(first) + 1):
        diagonal = row[0]
        row[0] = i
        for j in range(1, len(second) + 1):
            above = row[j]
            row[j] = min(above + 1, row[j - 1] + 1, diagonal + (first[i - 1] != second[j - 1]))
            diagonal = above
    return row[len(second)]


def summed_areas(image):
    table = np.zeros((image.shape[0] + 1, image.shape[1] + 1))
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            table[i + 1, j + 1] = image[i, j] + table[i, j + 1] + table[i + 1, j] - table[i, j]
    return table


def heat(start, steps):
    u = start.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def _letters(rng, n):
    return rng.integers(0, 4, n, np.uint8), rng.integers(0, 4, n + 30, np.uint8)


def _grid(rng, n):
    return rng.random((n, n)), 24


def _series(rng, n):
    return rng.random(n), rng.random(n + 30)


def _diagonals(rows, columns):
    """The places from (1, 1) to (rows, columns), an anti-diagonal at a time."""
    for total in range(2, rows + columns + 1):
        i = np.arange(max(1, total - columns), min(rows, total - 1) + 1)
        yield i, total - i


def _warping_by_diagonals(xp, x, y):
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0.0
    for i, j in _diagonals(len(x), len(y)):
        least = np.minimum(np.minimum(table[i - 1, j - 1], table[i - 1, j]), table[i, j - 1])
        table[i, j] = (x[i - 1] - y[j - 1]) ** 2 + least
    return table[-1, -1]


def _alignment_by_rows(xp, read, reference):
    row, gaps, best = np.zeros(len(reference) + 1, int), 2 * np.arange(len(reference) + 1), 0
    for letter in read:
        row[1:] = np.maximum(row[:-1] + np.where(reference == letter, 3, -3), row[1:] - 2).clip(0)
        row = np.maximum.accumulate(row + gaps) - gaps
        best = max(best, row.max())
    return best


def _edits_by_rows(xp, first, second):
    row, gaps = np.arange(len(second) + 1), np.arange(len(second) + 1)
    for letter in first:
        row[1:] = np.minimum(row[:-1] + (second != letter), row[1:] + 1)
        row[0] += 1
        row = np.minimum.accumulate(row - gaps) + gaps
    return row[-1]


def _relaxation_by_diagonals(xp, source, sweeps):
    u = np.zeros_like(source)
    for i, j in [*_diagonals(u.shape[0] - 2, u.shape[1] - 2)] * sweeps:
        around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
        u[i, j] += 1.5 * (0.25 * (around - source[i, j]) - u[i, j])
    return u


def _waves_by_slices(xp, start, steps):
    before, now = start.copy(), start.copy()
    for _ in range(steps):
        centre, around = now[1:-1, 1:-1], now[:-2, 1:-1] + now[2:, 1:-1] + now[1:-1, :-2] + now[1:-1, 2:]
        before[1:-1, 1:-1] = 2 * centre - before[1:-1, 1:-1] + 0.2 * (around - 4 * centre)
        before, now = now, before
    return now


nest("time warping", time_warping, _series, _warping_by_diagonals, dtype="float64", small=100, large=2000)
nest("local alignment", local_alignment, _letters, _alignment_by_rows, dtype="int32", small=100, large=2000)
nest("edit distance", edit_distance, _letters, _edits_by_rows, dtype="int64", small=100, large=3000)
nest(
    "over-relaxation",
    relaxation,
    lambda rng, n: (rng.random((n, n)), 10),
    _relaxation_by_diagonals,
    dtype="float64",
    small=64,
    large=1000,
)
nest(
    "summed areas",
    summed_areas,
    lambda rng, n: (rng.random((n, n)),),
    lambda xp, image: xp.pad(image.cumsum(0).cumsum(1), ((1, 0), (1, 0))),
    dtype="float64",
    small=100,
    large=1500,
)
_SWEEPS = {"dtype": "float64", "small": 100, "large": 3000}
nest("wave equation", wave_equation, _grid, _waves_by_slices, **_SWEEPS)
nest("heat by slices", heat, _grid, lambda xp, *arguments: heat(*arguments), **_SWEEPS)


def convolution(x, w):
    y = np.zeros(len(x) + len(w) - 1)
    for i in range(len(x)):
        for j in range(len(w)):
            y[i + j] += x[i] * w[j]
    return y


nest(
    "scattered convolution",
    convolution,
    lambda rng, n: (rng.random(n), rng.random(33)),
    lambda xp, x, w: xp.convolve(x, w),
    dtype="float64",
    small=2000,
    large=160_000,
)
