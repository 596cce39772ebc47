"""Each transformation of nests fires, says so, and leaves bits and exceptions as Python has them."""

import numpy as np
import pytest
from fuzz.outcomes import difference
from fuzz.variants import Variant

import surefold as sf


def with_norms(a, b, out):
    for i in range(len(a)):
        for j in range(len(b)):
            dot = norm = 0.0
            for k in range(a.shape[1]):
                dot += a[i, k] * b[j, k]
                norm += b[j, k] ** 2
            out[i, j] = dot / norm


def over_two_depths(a, b, out):
    for i in range(len(a)):
        for j in range(len(b)):
            total = 0.0
            for k in range(a.shape[1]):
                for q in range(1, len(out) - 2):
                    total += a[i, k] * b[j, q]
            out[i, j] = total


def solved(a, b, out):
    for i in range(len(a)):
        out[0, i] = b[i, 0]
        for k in range(i):
            out[0, i] -= a[i, k] * out[0, k]
        out[0, i] /= a[i, i]


def packed(a, b, out):
    """Its store cannot be tested beforehand."""
    place = 0
    for i in range(len(a)):
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k] ** 2
        out[0, place] = total
        place += total > 1


def solved_backwards(a, b, out):
    """Each sum starts with what the trip before it wrote."""
    for i in range(len(a) - 1, -1, -1):
        for k in range(i + 1, len(a)):
            out[0, i] -= a[i, k] * out[0, k]


def condensed(a, b, out):
    place = 0
    for i in range(len(a) - 3):
        for j in range(i + 1, len(a) - 3):
            out[0, place] = a[i, j] - b[j, i]
            place += 1
    return place


def gradient(a, b, out):
    loss = 0.0
    for i in range(len(a)):
        error = 0.0
        for k in range(a.shape[1]):
            error += a[i, k] * b[0, k]
        loss += error * error
        for k in range(a.shape[1]):
            out[0, k] += error * a[i, k]
    return loss


def two_layers(a, b, out):
    for i in range(len(a)):
        hidden = np.zeros(len(b))
        for j in range(len(b)):
            for k in range(a.shape[1]):
                hidden[j] += a[i, k] * b[j, k]
        for j in range(a.shape[1] - 1):
            for k in range(len(b)):
                out[i, j] += hidden[k] * b[k, j]


def eliminated(a, b, out):
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            factor = out[i, k] / out[k, k]
            for j in range(k + 1, len(a)):
                out[i, j] -= factor * out[k, j]


def factored_by_rows(a, b, out):
    for i in range(len(a)):
        for j in range(i + 1):
            total = a[i, j]
            for k in range(j):
                total -= out[i, k] * out[j, k]
            out[i, j] = total / out[j, j]


def shortest_paths(a, b, out):
    for k in range(len(a)):
        for i in range(len(a)):
            for j in range(len(a)):
                out[i, j] = min(out[i, j], out[i, k] + out[k, j])


def best_cuts(a, b, out):
    for i in range(len(a)):
        for j in range(i):
            if out[0, i] < out[0, j] + a[i, j]:
                out[0, i] = out[0, j] + a[i, j]


def test_a_regrouped_sum_keeps_its_bits_across_blocks():
    fast = sf.kernel(gradient, fastmath=True).py_func
    scalar, tiled = Variant(fast, "scalar"), Variant(fast, "tiled")
    for rows in 255, 256, 777, 1300:
        arrays = [np.random.default_rng(n).normal(size=(count, 19)) for n, count in enumerate((rows, 1, 1))]
        assert difference(tiled.outcome(arrays, arrays), scalar.outcome(arrays, arrays), True) is None
    assert "distributed over its statements" in tiled.changes


def packed_into_a_sack(best, weights):
    for weight in weights:
        for room in range(len(best) - 1 - 20, 20, -1):
            best[room] = max(best[room], best[room - weight] + 1.5)


def test_a_loop_has_lanes_though_it_reads_what_it_writes():
    kernel, weights = sf.kernel(packed_into_a_sack), np.array([3, 0, -1, -7, -8, -9, -17, 20])
    found, expected = (np.random.default_rng(0).normal(size=150) for _ in range(2))
    kernel(found, weights)
    packed_into_a_sack(expected, weights)
    np.testing.assert_array_equal(found, expected)
    assert kernel.explain(found, weights).loops[-1].lanes > 1


@pytest.mark.parametrize(
    ("function", "change"),
    [
        (shortest_paths, "split"),
        (best_cuts, "its best element is kept in a variable"),
        (condensed, "its counter is computed from the indices"),
        (gradient, "distributed over its statements"),
        (two_layers, "tiled for registers"),
        (eliminated, "jammed into its inner loop"),
        (factored_by_rows, "split"),
        (with_norms, "a total that needs only the row or the column is computed beforehand"),
        (over_two_depths, "joined with its inner loops"),
        (solved, "its sums run ahead"),
        (packed, "distributed over its statements"),
        (solved_backwards, "the element that it updates stays in a register"),
    ],
)
def test_it_agrees_with_python_even_when_it_fails(function, change):
    python, tiled = Variant(function, "python"), Variant(function, "tiled")
    for width, error in ((7, None), (5, "IndexError")):
        arrays = [np.random.default_rng(n).normal(size=(7, size)) for n, size in enumerate((7, 7, width))]
        found, expected = tiled.outcome(arrays, arrays), python.outcome(arrays, arrays)
        assert found.error == expected.error == error
        assert difference(found._replace(error=None), expected._replace(error=None), False) is None
    assert change in tiled.changes
