"""Recursion: counting, backtracking, divide and conquer, and searches of trees."""

import numpy as np

from benchmarks.programs import program
from surefold import prange


def _fibonacci(n):
    if n < 2:
        return n
    return _fibonacci(n - 1) + _fibonacci(n - 2)


def fibonacci(n):
    return _fibonacci(n)


def fibonacci_arrays(xp, n):
    return xp.linalg.matrix_power(xp.array([[1, 1], [1, 0]]), n)[0, 1]


def _place(n, row, columns, rising, falling):
    if row == n:
        return 1
    count = 0
    for j in range(n):
        if not (columns[j] or rising[row + j] or falling[row - j + n]):
            columns[j] = rising[row + j] = falling[row - j + n] = True
            count += _place(n, row + 1, columns, rising, falling)
            columns[j] = rising[row + j] = falling[row - j + n] = False
    return count


def queens(n):
    return _place(n, 0, np.zeros(n, np.bool_), np.zeros(2 * n, np.bool_), np.zeros(2 * n, np.bool_))


def queens_arrays(xp, n):
    boards = xp.zeros((1, 0), int)
    for row in range(n):
        away = abs(boards[:, :, None] - xp.arange(n))
        board, column = xp.nonzero(((away != 0) & (away != (row - xp.arange(row))[:, None])).all(1))
        boards = xp.column_stack((boards[board], column))
    return len(boards)


def _quicksort(a, low, high):
    if low < high:
        pivot = a[high]
        i = low
        for j in range(low, high):
            if a[j] < pivot:
                a[i], a[j] = a[j], a[i]
                i += 1
        a[i], a[high] = a[high], a[i]
        _quicksort(a, low, i - 1)
        _quicksort(a, i + 1, high)


def quicksort(x):
    a = x.copy()
    _quicksort(a, 0, len(a) - 1)
    return a


def _merge_sort(a):
    if len(a) < 2:
        return a.copy()
    left, right = _merge_sort(a[: len(a) // 2]), _merge_sort(a[len(a) // 2 :])
    out = np.empty_like(a)
    i = j = 0
    for k in range(len(a)):
        if j == len(right) or (i < len(left) and left[i] <= right[j]):
            out[k] = left[i]
            i += 1
        else:
            out[k] = right[j]
            j += 1
    return out


def merge_sort(x):
    return _merge_sort(x)


def _nearest(points, query, low, high, axis, best):
    if low >= high:
        return best
    middle = (low + high) // 2
    best = min(best, (points[middle, 0] - query[0]) ** 2 + (points[middle, 1] - query[1]) ** 2)
    gap = query[axis] - points[middle, axis]
    if gap < 0:
        best = _nearest(points, query, low, middle, 1 - axis, best)
        if gap * gap < best:
            best = _nearest(points, query, middle + 1, high, 1 - axis, best)
    else:
        best = _nearest(points, query, middle + 1, high, 1 - axis, best)
        if gap * gap < best:
            best = _nearest(points, query, low, middle, 1 - axis, best)
    return best


def nearest(points, queries):
    out = np.empty(len(queries))
    for q in prange(len(queries)):
        out[q] = _nearest(points, queries[q], 0, len(points), 0, np.inf)
    return out


def nearest_arrays(xp, points, queries):
    blocks = xp.array_split(queries, 1 + len(queries) // 256)
    return xp.concatenate([((block[:, None] - points) ** 2).sum(2).min(1) for block in blocks])


def tree_inputs(rng, n):
    def arranged(points, axis):
        if len(points) < 2:
            return points
        points, middle = points[np.argsort(points[:, axis])], len(points) // 2
        halves = arranged(points[:middle], 1 - axis), arranged(points[middle + 1 :], 1 - axis)
        return np.concatenate((halves[0], points[middle : middle + 1], halves[1]))

    return arranged(rng.random((n, 2)), 0), rng.random((n, 2))


def _find(parent, i):
    if parent[i] != i:
        parent[i] = _find(parent, parent[i])
    return parent[i]


def components(n, edges):
    parent = np.arange(n)
    for k in range(len(edges)):
        a, b = _find(parent, edges[k, 0]), _find(parent, edges[k, 1])
        parent[max(a, b)] = min(a, b)
    return np.sum(parent == np.arange(n))


def components_arrays(xp, n, edges):
    labels = xp.arange(n)
    while ((ends := labels[edges])[:, 0] != ends[:, 1]).any():
        xp.minimum.at(labels, ends.max(1), ends.min(1))
        while ((higher := labels[labels]) != labels).any():
            labels = higher
    return (labels == xp.arange(n)).sum()


def graph_inputs(rng, n):
    return n, rng.integers(0, n, (n, 2))


def _sorted(xp, x):
    return xp.sort(x)


for name, kernel, inputs, arrays, dtype, small, large in (
    ("Fibonacci", fibonacci, lambda rng, n: (n,), fibonacci_arrays, "int64", 18, 32),
    ("N queens", queens, lambda rng, n: (n,), queens_arrays, "int64", 7, 10),
    ("Quicksort", quicksort, lambda rng, n: (rng.random(n),), _sorted, "float64", 3000, 300_000),
    ("Merge sort", merge_sort, lambda rng, n: (rng.random(n),), _sorted, "float64", 3000, 100_000),
    ("k-d tree search", nearest, tree_inputs, nearest_arrays, "float64", 500, 10_000),
    ("Union-find", components, graph_inputs, components_arrays, "int64", 3000, 300_000),
):
    in_mean = (
        kernel is not fibonacci
    )  # NumPy's matrix power takes a few steps, where it makes millions of calls.
    program(name, kernel, inputs, arrays, dtype=dtype, small=small, large=large, jax=False, in_mean=in_mean)
