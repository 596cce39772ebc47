import math

import numpy as np

import surefold as sf
from corpus.registry import program


def sparse_rows(rng, rows=90, columns=50):
    starts = np.concatenate([[0], np.cumsum(rng.integers(0, 12, rows))])
    return starts, rng.integers(0, columns, starts[-1], np.int32), rng.random(starts[-1])


def positive_definite(rng, n=19):
    a = rng.integers(-3, 4, (n, n)).astype(float)
    return a @ a.T + n * np.eye(n)


@program(lambda rng: (rng.random((11, 9), np.float32), rng.random((9, 37), np.float32)))
def matrix_product(a, b):
    assert a.shape[1] == b.shape[0]
    c = np.zeros((a.shape[0], b.shape[1]), a.dtype)
    for i in sf.prange(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


@program(lambda rng: (rng.random((43, 21), np.float32), rng.random(21, np.float32)))
def matrix_vector(a, x):
    rows, cols = a.shape
    assert len(x) == cols
    y = np.empty(rows)
    for i in sf.prange(rows):
        total = 0.0
        for j in range(cols):
            total += a[i, j] * x[j]
        y[i] = total
    return y


@program(lambda rng: (rng.normal(size=1203), rng.normal(size=1203)))
def cosine_similarity(a, b):
    assert len(a) == len(b)
    dot = 0.0
    norm_a = 0.0
    norm_b = 0.0
    for i in sf.prange(len(a)):
        dot += a[i] * b[i]
        norm_a += a[i] ** 2
        norm_b += b[i] ** 2
    return dot / math.sqrt(norm_a * norm_b)


@program(lambda rng: (rng.integers(0, 99, 23 * 37, np.int32), 23, 37))
def transpose_flat(a, n, m):
    assert len(a) == n * m
    out = np.empty_like(a)
    for i in sf.prange(n):
        for j in range(m):
            out[j * n + i] = a[i * m + j]
    return out


@program(lambda rng: (*sparse_rows(rng), rng.random(50)), indirect=("x[indices[k]]",))
def sparse_matrix_vector(indptr, indices, data, x):
    y = np.zeros(len(indptr) - 1)
    for row in sf.prange(len(y)):
        for k in range(indptr[row], indptr[row + 1]):
            y[row] += data[k] * x[indices[k]]
    return y


@program(lambda rng: sparse_rows(rng)[::2], indirect=("data[k]",))
def normalise_sparse_rows(indptr, data):
    for row in sf.prange(len(indptr) - 1):
        total = 0.0
        for k in range(indptr[row], indptr[row + 1]):
            total += data[k]
        for k in range(indptr[row], indptr[row + 1]):
            data[k] /= total


@program(lambda rng: (*sparse_rows(rng, 70, 70)[:2], 0.85, 3), indirect=("targets[k]",), tolerance=1e-13)
def page_rank(starts, targets, damping, rounds):
    n = len(starts) - 1
    rank = np.full(n, 1.0 / n)
    for _ in range(rounds):
        incoming = np.zeros(n)
        for node in sf.prange(n):
            degree = starts[node + 1] - starts[node]
            for k in range(starts[node], starts[node + 1]):
                incoming[targets[k]] += rank[node] / degree
        rank = (1 - damping) / n + damping * incoming
    return rank


@program(lambda rng: (positive_definite(rng),))
def lu_in_place(a):
    n = a.shape[0]
    assert a.shape[1] == n
    for k in range(n):
        for i in sf.prange(k + 1, n):
            a[i, k] /= a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]


@program(lambda rng: (positive_definite(rng),))
def cholesky(a):
    n = len(a)
    assert a.shape == (n, n)
    lower = np.zeros((n, n))
    for j in range(n):
        pivot = a[j, j] - np.dot(lower[j, :j], lower[j, :j])
        if pivot <= 0:
            raise ValueError("the matrix is not positive definite")
        lower[j, j] = math.sqrt(pivot)
        for i in sf.prange(j + 1, n):
            s = a[i, j]
            for k in range(j):
                s -= lower[i, k] * lower[j, k]
            lower[i, j] = s / lower[j, j]
    return lower


@program(lambda rng: (positive_definite(rng, 35), rng.random(35), 3))
def conjugate_gradient(a, b, rounds):
    assert a.shape[0] == a.shape[1] == len(b)
    x = np.zeros_like(b)
    r = b.copy()
    p = r.copy()
    size = r @ r
    for _ in range(rounds):
        ap = a @ p
        alpha = size / (p @ ap)
        x += alpha * p
        r -= alpha * ap
        new_size = r @ r
        p = r + (new_size / size) * p
        size = new_size
    return x, size


@program(lambda rng: (rng.random((37, 9)) + 4, rng.random((37, 9))))
def batched_tridiagonal(diagonals, right):
    assert right.shape == diagonals.shape
    count, n = diagonals.shape
    assert n >= 1
    x = np.empty((count, n))
    for system in sf.prange(count):
        c = np.empty(n)
        d = np.empty(n)
        c[0] = -1.0 / diagonals[system, 0]
        d[0] = right[system, 0] / diagonals[system, 0]
        for i in range(1, n):
            pivot = diagonals[system, i] + c[i - 1]
            c[i] = -1.0 / pivot
            d[i] = (right[system, i] + d[i - 1]) / pivot
        x[system, -1] = d[-1]
        for i in range(n - 2, -1, -1):
            x[system, i] = d[i] - c[i] * x[system, i + 1]
    return x


@program(lambda rng: (rng.normal(size=(19, 41)).astype(np.float32),), tolerance=1e-6)
def softmax_rows(logits):
    out = np.empty_like(logits)
    for i in sf.prange(logits.shape[0]):
        weights = np.exp(logits[i] - logits[i].max())
        out[i] = weights / weights.sum()
    return out
