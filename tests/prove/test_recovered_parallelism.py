"""Loops that look tied together by a variable or a cursor, and run in parallel all the same."""

import math
import warnings

import numpy as np
import pytest
from fuzz.agreement import assert_agree

import surefold as sf
from surefold.support.compiler_options import using

rng = np.random.default_rng(0)
N = 40_000


def set_under_a_flag(x, weighted, out):
    for i in sf.prange(len(x)):
        if weighted:
            w = math.sqrt(x[i])
        for _ in range(2):
            if weighted:
                out[i] += w


def set_in_a_short_loop(x, trips, out):
    for i in sf.prange(len(x)):
        for _ in range(1):
            s = x[i]
        for k in range(trips):
            t = s + k
        if x[i] > 3:
            u = t
        out[i] = u if x[i] > 3 else s


def last_hit(x):
    where, seen = -1, False
    for i in sf.prange(len(x)):
        if x[i] == 5:
            where = i
        if x[i] > 7:
            seen = x[i] == 8
    return where, seen


def extremes(x):
    low, high, first, last, count = math.inf, x[0], -1, -1, 0
    for i in sf.prange(len(x)):
        if x[i] < low:
            low, first = x[i], i
        if x[i] >= high:
            high, last = x[i], i
        count += x[i] > 4
    return low, high, first, last, count


def peak(table):
    best, at = -1, (0, 0)
    for i in sf.prange(table.shape[0]):
        for j in range(table.shape[1]):
            if table[i, j] > best:
                best, at = table[i, j], (i, j)
    return best, *at


def best_allowed(x, ok):
    m = -1.0
    for i in sf.prange(len(x)):
        if x[i] > m and ok[i]:
            m = x[i]
    return m


def latches(x, y, limit):
    ok, found, where = True, False, -1
    for i in sf.prange(len(x)):
        ok = ok and y[i] < limit
        if not found and x[i] == limit - 1:
            found, where = True, i
    return ok, found, where


def kept_in_rows(x, starts, out):
    total = 0
    for i in sf.prange(x.shape[0]):
        p = starts[i]
        for v in x[i]:
            if v > 4:
                out[p] = v + i
                p += 1
                total += 1
    return total


def padded_leaves(leaves, out):
    for n in sf.prange(leaves.shape[0]):
        for k in range(leaves.shape[1]):
            p = leaves[n, k]
            if p < 0:
                break
            out[p] = out[p] * 2 + n


digits = rng.integers(0, 10, N)
floats = np.where(rng.random(N) < 0.01, np.nan, digits)
grid = digits.reshape(400, -1)
starts = np.concatenate([[0], np.cumsum((grid > 4).sum(axis=1))])
leaves = np.pad(rng.permutation(N).reshape(-1, 8), ((0, 0), (0, 2)), constant_values=-1)
PARALLEL = {
    set_under_a_flag: [(digits, flag, np.zeros(N)) for flag in (True, False)],
    set_in_a_short_loop: [(digits, trips, np.zeros(N)) for trips in (2, 0)],
    last_hit: [(digits,), (np.sort(digits),), (digits[:0],), (digits * 0,)],
    extremes: [(floats[digits > 0],), (np.sort(floats),), (-np.sort(-floats),), (np.ones(N),)],
    peak: [(grid,), (grid[:0],), (np.sort(digits).reshape(400, -1),)],
    # In the second call, only a block that starts from -1 would look past the end of `ok`.
    best_allowed: [(floats, digits % 2 == 0), (-np.sort(-floats), np.ones(N // 2, bool))],
    latches: [(digits, digits, 10), (digits, digits[:100], 5), (digits, digits[:100], 11)],
    kept_in_rows: [(grid, starts, np.zeros(N))],
    padded_leaves: [(leaves, np.ones(N))],
}


def outcome(function, arguments):
    arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
    try:
        return function(*arguments), arguments
    except (IndexError, UnboundLocalError) as error:
        return type(error)


@pytest.mark.parametrize("function", PARALLEL)
def test_it_is_parallel_and_gives_what_python_gives(function):
    kernel = sf.kernel(function)
    with warnings.catch_warnings(), using(optimise=False), sf.options(workers=4, chunk_size=3):
        warnings.simplefilter("error")
        assert kernel.explain(*PARALLEL[function][0]).loops[0].parallel
        for arguments in PARALLEL[function]:
            np.testing.assert_equal(outcome(kernel, arguments), outcome(function, arguments))


@pytest.mark.parametrize("wrong", [starts // 2, starts[::-1].copy(), starts * 0])
def test_rows_that_overlap_are_filled_in_order(wrong):
    arguments = grid, wrong, np.zeros(N)
    with pytest.warns(sf.SerialWarning, match="past the place where the next one starts"):
        np.testing.assert_equal(outcome(sf.kernel(kept_in_rows), arguments), outcome(kept_in_rows, arguments))


def left_from_before(x, out):
    w = 0.0
    for i in sf.prange(len(x)):
        if x[i] > 5:
            w = x[i]
        out[i] = w


def counts_records(x, out):
    m = n = 0.0
    for i in sf.prange(len(x)):
        if x[i] > m:
            m, n = x[i], n + 1
    return m, n


def runner_up(x, out):
    m = second = 0.0
    for i in sf.prange(len(x)):
        if x[i] > m:
            m, second = x[i], m
    return m, second


def marks_records(x, out):
    m = 0.0
    for i in sf.prange(len(x)):
        if x[i] > m:
            m = out[i] = x[i]


def lets_nan_win(x, out):
    m, at = 0.0, 0
    for i in sf.prange(len(x)):
        if not x[i] <= m:
            m, at = x[i], i
    return m, at


def toggles(x, out):
    on = True
    for i in sf.prange(len(x)):
        on = x[i] > 2 if on else x[i] > 7
    return on


@pytest.mark.parametrize(
    "function", [left_from_before, counts_records, runner_up, marks_records, lets_nan_win, toggles]
)
def test_a_true_dependence_keeps_the_order(function):
    arguments = floats, np.zeros(N)
    with pytest.warns(sf.SerialWarning, match="carries a value"), using(optimise=False):
        np.testing.assert_equal(outcome(sf.kernel(function), arguments), outcome(function, arguments))


def test_pndindex_is_a_prange_over_its_first_axis():
    numba = pytest.importorskip("numba")

    def scaled(table, out):
        total = 0.0
        for i, j in numba.pndindex(table.shape):
            out[i, j] = table[i, j] / 3
            total += out[i, j]
        return total

    def shifted(table):
        for place in numba.pndindex(*table.shape):
            table[0, place[1]] = table[place] + 1

    table = rng.random((300, 7))
    assert sf.kernel(scaled).explain(table, table * 0).loops[0].parallel
    for out in (table * 0, table[:200] * 0):
        assert_agree(scaled, table, out, variants=["quick-default"])
    with pytest.raises(sf.RaceError):
        sf.kernel(shifted)(table)


def test_a_prange_that_numba_runs_in_order_may_depend_on_that():
    numba = pytest.importorskip("numba")

    def running(x):
        for i in numba.prange(1, len(x)):
            x[i] += x[i - 1]

    x = digits.copy()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        sf.kernel(numba.njit(running))(x)
    np.testing.assert_array_equal(x, np.cumsum(digits))
    with pytest.raises(sf.RaceError):
        sf.kernel(numba.njit(parallel=True)(running))(x)
