"""Tables are skewed and stages run together, with Python's bits, exceptions and partly written arrays."""

import numpy as np
import pytest
from fuzz.outcomes import difference
from fuzz.variants import Variant


def compared(function, *arguments):
    """Gives the error, if any, and what was done to the loops."""
    arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
    compiled, expected = Variant(function, "tiled"), Variant(function, "python").outcome(arguments, arrays)
    for workers in (1, 3):
        found = compiled.outcome(arguments, arrays, workers=workers)
        assert found.error == expected.error
        assert difference(found._replace(error=None), expected._replace(error=None), False) is None
    return expected.error, compiled.changes


def grid(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def nine_points(a):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            a[i, j] = (a[i - 1, j + 1] + a[i, j - 1] + a[i + 1, j - 1] + a[i, j + 1]) / 4


def running_areas(a):
    for i in range(1, len(a)):
        total = 0.0
        for j in range(a.shape[1]):
            total += a[i, j]
            a[i, j] = a[i - 1, j] + total


def settled(a):
    """It has another loop, before its columns."""
    for i in range(1, len(a)):
        while a[i, 0] > 0.25:
            a[i, 0] /= 2
        for j in range(1, a.shape[1]):
            a[i, j] += a[i, j - 1] / 2 - a[i - 1, j]


def periodic(a):
    """A row starts with the end of the row above."""
    for i in range(1, len(a)):
        a[i, 0] = a[i - 1, -1]
        for j in range(1, a.shape[1]):
            a[i, j] += a[i, j - 1] / 2


@pytest.mark.parametrize(
    ("function", "fires"), [(nine_points, True), (running_areas, True), (periodic, False), (settled, False)]
)
def test_a_sweep_in_place(function, fires):
    error, changes = compared(function, grid(23, 61))
    assert error is None
    assert ("skewed" in changes) == fires


def paths(counts):
    for i in range(1, counts.shape[0]):
        for j in range(1, counts.shape[1]):
            counts[i, j] += counts[i - 1, j] + counts[i, j - 1]


def test_an_overflow_leaves_the_table_as_a_run_in_order_would():
    error, changes = compared(paths, np.ones((20, 40), np.int32))
    assert error == "OverflowError"
    assert "skewed" in changes


def common_subsequence(a, b, start):
    above, row = np.full(len(b) + 1, start), np.full(len(b) + 1, start)
    for i in range(len(a)):
        row[0] = start
        for j in range(len(b)):
            if a[i] == b[j]:
                row[j + 1] = above[j] + 1
            else:
                row[j + 1] = max(above[j + 1], row[j])
        above, row = row, above
    return above, row


def test_swapped_rows_run_in_lanes_until_an_integer_is_too_wide():
    a, b = np.random.default_rng(0).integers(0, 3, (2, 301))
    compiled = Variant(common_subsequence, "default")
    for start in (0, 2**30 - 20, 2**40):
        found = compiled.builtin()(a[:71], b, start)
        np.testing.assert_array_equal(found, common_subsequence(a[:71], b, start))
    assert "skewed" in compiled.changes


def convolved(x, w):
    y = np.zeros(len(x) + len(w) - 1)
    for i in range(len(x)):
        for j in range(len(w)):
            y[i + j] += x[i] * w[j]
    return y


def test_a_scattered_convolution_adds_its_terms_in_order():
    assert compared(convolved, grid(23), grid(7, seed=1)) == (None, {"skewed and interchanged"})


def edges(image):
    across = image[:, 2:] - image[:, :-2]
    down = image[2:, 1:-1] - image[:-2, 1:-1]
    energy = np.sqrt(across[1:-1] ** 2 + down**2)
    return energy[:-2] + energy[1:-1] + energy[2:]


def blur_by_loops(image):
    rows, out = np.zeros_like(image), np.zeros_like(image)
    for i in range(1, len(image)):
        for j in range(1, image.shape[1]):
            rows[i, j] = image[i, j - 1] + image[i, j]
    for i in range(1, len(image)):
        for j in range(image.shape[1]):
            out[i, j] = rows[i - 1, j] + rows[i, j]
    return out


@pytest.mark.parametrize("function", [edges, blur_by_loops])
def test_a_pipeline_keeps_only_a_window(function):
    error, changes = compared(function, grid(40, 9))
    assert error is None
    assert "only a sliding window is kept" in changes


def swapped(u, v, steps, rows):
    for _ in range(steps):
        for i in range(1, rows):
            for j in range(u.shape[1]):
                v[i, j] = (u[i - 1, j] + u[i + 1, j]) / 2 - v[i, j]
        u, v = v, u


def with_a_source(u, v, steps, rows):
    for step in range(steps):
        v[0, :] = step
        v[1:, :] -= (u[1:, :] - u[:-1, :]) / 2
        u[: rows - 1, 1:] -= (v[1:rows, 1:] - v[: rows - 1, 1:]) / 2


@pytest.mark.parametrize("function", [swapped, with_a_source])
def test_a_sweep_is_tiled_in_time(function):
    error, changes = compared(function, grid(60, 5), grid(60, 5, seed=1), 7, 59)
    assert error is None
    assert "tiled in time" in changes


def test_a_sweep_that_leaves_its_array_stops_where_python_does():
    assert compared(swapped, grid(30, 5), grid(30, 5, seed=1), 7, 30)[0] == "IndexError"
