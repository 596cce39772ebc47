"""A test at call time never lets iterations that meet run in parallel. Brute force says which ones meet."""

import random
import warnings
from collections import defaultdict

import numpy as np
import pytest

import surefold as sf

SIZE = 12
CALLS = 1500


def spaced(x, n, a, b, c, where):
    for i in sf.prange(n):
        x[i * a + b] = x[i * a + c] + 1


def opposed(x, n, a, b, c, where):
    for i in sf.prange(n):
        x[b - i] = x[i + c] + 1


def shifted(x, n, a, b, c, where):
    for i in sf.prange(n):
        x[i * a + b] = i


def falling(x, n, a, b, c, where):
    for i in sf.prange(n):
        x[b - 3 * i] = i


def pitched(x, n, a, b, c, where):
    for i in sf.prange(n):
        for j in range(c):
            x[i * a + b + j] = i


def wrapped(x, n, a, b, c, where):
    for i in sf.prange(n):
        for j in range(4):
            x[i * a + j % c] = i


def ragged(x, n, a, b, c, where):
    for i in sf.prange(n):
        for k in range(where[i], where[i + 1] + c):
            x[k] = i


def gathered(x, n, a, b, c, where):
    for i in sf.prange(n):
        x[where[i]] = x[where[i] + c] + 1


class Recorder:
    """Stands for an array, and notes which iterations touch each element."""

    def __init__(self):
        self.iteration = None
        self.readers, self.writers = defaultdict(set), defaultdict(set)

    def prange(self, count):
        for self.iteration in range(count):  # noqa: B020
            yield self.iteration

    def __getitem__(self, index):
        self.readers[range(SIZE)[index]].add(self.iteration)
        return 0

    def __setitem__(self, index, value):
        self.writers[range(SIZE)[index]].add(self.iteration)

    def has_collision(self):
        return any(len(writers | self.readers[at]) > 1 for at, writers in self.writers.items())


def collides(function, arguments):
    """None if the call raises."""
    recorder = Recorder()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sf, "prange", recorder.prange)
        try:
            function(recorder, *arguments)
        except (IndexError, ZeroDivisionError):
            return None
    return recorder.has_collision()


def runs_in_order(function, x, *arguments):
    with warnings.catch_warnings(record=True) as caught, sf.options(workers=2, chunk_size=1):
        warnings.simplefilter("always")
        sf.kernel(function)(x, *arguments)
    return bool(caught)


@pytest.mark.parametrize("function", [spaced, opposed, shifted, falling, pitched, wrapped, ragged, gathered])
def test_iterations_that_meet_run_in_order(function):
    rng, seen = random.Random(0), set()
    for _ in range(CALLS):
        where = rng.choices(range(rng.choice((0, -SIZE)), SIZE), k=9)
        where = np.array(sorted(where) if rng.random() < 0.7 else where)
        a, b, c = rng.randint(-6, 6), rng.randint(-SIZE, SIZE), rng.randint(-4, 5)
        arguments = rng.choice((2, 2, 3, 4, 7, 8)), a, b, c, where
        if (meet := collides(function, arguments)) is None:
            continue
        x, expected = np.arange(SIZE), np.arange(SIZE)
        in_order = runs_in_order(function, x, *arguments)
        function(expected, *arguments)
        assert (in_order or not meet) and (x == expected).all(), arguments
        seen.add((meet, in_order))
    assert seen >= {(True, True), (False, False)}


def scaled_by_pivot(d, k, factor):
    for i in sf.prange(len(d)):
        for j in range(d.shape[1]):
            d[i, j] = d[k, j] * factor


@pytest.mark.parametrize(("factor", "changes"), [(1.0, False), (-1.0, True)])
def test_a_pivot_whose_zeros_change_sign_is_not_idle(factor, changes):
    d, expected = np.zeros((2, 8, 5))
    assert runs_in_order(scaled_by_pivot, d, 3, factor) == changes
    scaled_by_pivot(expected, 3, factor)
    assert d.tobytes() == expected.tobytes()


def also_writes_pivot(d, k):
    for i in sf.prange(len(d)):
        d[i, 0] = i
        if i == len(d) - 1:
            d[k, 0] = -1


def test_a_pivot_that_others_write_is_not_idle():
    d = np.arange(8)[:, None].copy()
    assert runs_in_order(also_writes_pivot, d, 3)
    assert d[3, 0] == -1
