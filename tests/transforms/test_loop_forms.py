"""Loops that the planner reshapes, at the lengths and values where each new shape begins and ends."""

import math

import numpy as np
import pytest
from fuzz.agreement import assert_agree

import surefold as sf

RNG = np.random.default_rng(3)
VARIANTS = ("default", "256")


def agree(function, *cases):
    for arguments in cases:
        assert_agree(function, *arguments, variants=VARIANTS)


def in_lanes(function, *arguments):
    return sf.kernel(function).explain(*arguments).loops[0].lanes > 1


def row_products(a, x):
    out = np.empty(len(a), a.dtype)
    for i in sf.prange(len(a)):
        total = x[0]
        for j in range(1, a.shape[1]):
            total += a[i, j] * x[j - 1]
        out[i] = total
    return out


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_that_are_loaded_in_tiles(dtype):
    cases = [(RNG.normal(size=(70, n)).astype(dtype), RNG.normal(size=n).astype(dtype)) for n in (4, 14)]
    assert in_lanes(row_products, *cases[0])
    agree(row_products, *cases)


def test_inner_loops_that_shrink_from_either_end():
    def lagged(x, out):
        for lag in sf.prange(len(out)):
            total = 0.0
            for i in range(len(x) - lag):
                total += x[i] * x[i + lag]
            for i in range(lag + 1, len(x)):
                total -= x[i] * x[lag]
            out[lag] = total

    assert in_lanes(lagged, np.ones(9), np.ones(9))
    agree(lagged, (RNG.normal(size=50), np.zeros(60)))


def test_sums_of_windows_and_columns_keep_the_tree():
    def windows(x, size, out):
        for i in sf.prange(size - 1, len(x)):
            out[i] = x[i - size + 1 : i + 1].sum()

    def columns(a, out):
        for j in sf.prange(a.shape[1]):
            out[j] = a[:, j].sum()

    x = RNG.normal(size=200)
    assert in_lanes(windows, x, 20, x.copy()) and in_lanes(columns, np.ones((9, 9)), x)
    agree(windows, *((x, size, np.zeros(200)) for size in (7, 45, 129)))
    agree(columns, (RNG.normal(size=(256 * 3 + 37, 35)), np.zeros(35)))


def test_more_sums_than_registers():
    def moments(x, y):
        a = b = c = d = e = f = 0.0
        for i in sf.prange(len(x)):
            a += x[i]
            b += y[i]
            c += x[i] * x[i]
            d += x[i] * y[i]
            e += y[i] * y[i]
            f += abs(x[i])
        return a, b, c, d, e, f

    agree(moments, tuple(RNG.normal(size=(2, 256 * 2 + 16 * 3 + 11))))


def test_recurrences():
    def running(x, start, stop, out):
        for i in range(start, stop):
            out[i] = out[i - 1] // 2 + x[i]
        for i in range(len(x) - 2, -1, -1):
            x[i] = 1
            x[i] += x[i + 1] & 3
        for i in range(len(out) - 2, -1, -1):
            out[i] = out[i + 1] ^ i

    x = RNG.integers(0, 100, 20)
    agree(running, *((x, start, stop, x.copy()) for start, stop in ((1, 20), (0, 20), (30, 30), (21, 22))))


def test_floats_beyond_32_bits_become_integers():
    def truncated(x, out):
        for i in range(len(x)):
            out[i] = int(x[i])

    x = RNG.normal(size=90) * 1000
    x[[20, 50, 70]] = 2.0**31, -(2.0**31) - 1, 1e18
    agree(truncated, (x, np.zeros(90, np.int64)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_comparing_a_root_with_a_constant(dtype):
    def sides(x, out):
        for i in range(len(x)):
            out[i, 0] = np.sqrt(x[i]) < 1.7
            out[i, 1] = np.sqrt(x[i]) <= 1.7
            out[i, 2] = np.sqrt(x[i]) > 1.7
            out[i, 3] = np.sqrt(x[i]) >= 1.7

    near = dtype(1.7) ** 2 + np.spacing(dtype(2.89)) * np.arange(-6, 7, dtype=dtype)
    x = np.concatenate([near, np.array([-1, -0.0, math.nan, math.inf], dtype)])
    agree(sides, (x, np.zeros((len(x), 4), bool)))


def test_clamps_keep_nan_and_the_sign_of_zero():
    def clamped(x, out):
        for i in range(len(x)):
            out[0, i] = min(max(x[i], -1.5), 2.0)
            out[1, i] = min(2.0, max(-1.5, x[i]))
            out[2, i] = max(x[i], 0.0)

    x = np.tile([math.nan, -0.0, 0.0, -1.5, -7, 2.0, 9, math.inf], 5)
    agree(clamped, (x, np.zeros((3, 40))))


def test_a_start_that_is_not_negative_needs_no_pass_over_the_indices():
    @sf.kernel
    def tail(start, out):
        for i in sf.prange(start, len(out)):
            out[i] = i

    out = np.zeros(5, np.int64)
    assert "strides and sizes" in tail.explain(1, out).loops[0].reason
    with pytest.warns(sf.SerialWarning):
        tail(-2, out)
    assert out.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_wide_integers_round_once_to_floats(dtype):
    def converted(x, out):
        for i in range(len(x)):
            out[i] = float(x[i])

    ends = np.iinfo(dtype)
    x = RNG.integers(ends.min, ends.max, 128, dtype) >> RNG.integers(0, 64, 128).astype(dtype)
    x[:6] = 0, ends.min, ends.max, 2**53 + 1, 2**53 + 3, 2**62 + 2**9
    agree(converted, (x, np.zeros(128)))


def relax_by_branch(d, k):
    for i in range(len(d)):
        for j in range(len(d)):
            if d[i, k] + d[k, j] < d[i, j]:
                d[i, j] = d[i, k] + d[k, j]


def relax_by_minimum(d, k):
    for i in range(len(d)):
        for j in range(len(d)):
            d[i, j] = min(d[i, j], d[i, k] + d[k, j])


@pytest.mark.parametrize(("relax", "dtype"), [(relax_by_branch, np.float64), (relax_by_minimum, np.int32)])
def test_a_pivot_that_changes_and_one_that_does_not(relax, dtype):
    weights = RNG.integers(-30, 100, (45, 45)).astype(dtype)
    weights[[3, 20], [3, 20]] = -5, 0
    assert sf.kernel(relax).explain(weights, 3).loops[1].lanes > 1
    agree(relax, (weights, 3), (weights, 20))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_every_second_third_and_fourth_element(dtype):
    def sampled(x, out):
        for i in range(len(out)):
            out[i] = max(x[2 * i], x[3 * i + 1], x[4 * i])

    agree(sampled, (RNG.integers(0, 256, 4 * 127 + 1).astype(dtype), np.zeros(128, dtype)))


def test_extremes_that_exclude_each_other():
    def extremes(x):
        low = high = x[0]
        for v in x:
            if v < low:
                low = v
            elif v > high:
                high = v
        return low, high

    assert in_lanes(extremes, np.ones(3))
    agree(extremes, (RNG.normal(size=500),), (np.r_[np.zeros(40), math.nan, -0.0, np.arange(40.0)],))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64])
def test_a_constant_factor_is_applied_to_the_sum(dtype):
    def scaled_evens(x):
        total = 0
        for i in sf.prange(len(x)):
            if x[i] % 2 == 0:
                total += x[i] * -3
        return total

    limits = np.iinfo(dtype)
    for divisor in (3, 2**14):
        x = RNG.integers(limits.min // divisor, limits.max // divisor, 5000, dtype, endpoint=True)
        assert sf.kernel(scaled_evens)(x) == scaled_evens(x.tolist())


def test_idle_lanes_of_a_gather_read_nothing_outside():
    def looked_up(table, rows, columns, out):
        for i in sf.prange(len(out)):
            if 0 <= rows[i] < table.shape[0] and 0 <= columns[i] < table.shape[1]:
                out[i] = table[rows[i], columns[i]]

    rows, columns = RNG.choice([-(2**31), -1, 0, 1, 2, 3, 2**31 - 1], (2, 90)).astype(np.int32)
    for shape in ((3, 2), (0, 2), (3, 0)):
        assert_agree(looked_up, RNG.normal(size=shape), rows, columns, np.zeros(90), variants=VARIANTS)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("past", [0, 1])
def test_sums_at_the_ends_of_a_dtype(dtype, past):
    def sums(x, y, out):
        for i in sf.prange(len(out)):
            out[i] = x[i] + y[i]

    def differences(x, y, out):
        for i in sf.prange(len(out)):
            out[i] = x[i] - y[i]

    for end, toward in ((np.iinfo(dtype).max, 1), (np.iinfo(dtype).min, -1)):
        x, y = np.zeros((2, 80), dtype)
        x[37], y[37] = end - 5 * toward, (5 + past) * toward
        assert_agree(sums, x, y, np.zeros(80, dtype), variants=["default"])
        assert_agree(differences, x, -y, np.zeros(80, dtype), variants=["default"])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64])
def test_a_sum_of_multiples_of_chosen_elements(dtype):
    def evens(x):
        total = 0
        for i in sf.prange(len(x)):
            if x[i] % 2 == 0:
                total += -3 * x[i]
        return total

    def flagged(x):
        total = 0
        for i in sf.prange(1, len(x)):
            total += 1000 * x[i] if x[i] & x[i - 1] else 1
        return total

    low, high = max(np.iinfo(dtype).min, -(2**50)), min(np.iinfo(dtype).max, 2**50)
    mixed = RNG.integers(low, high, 301).astype(dtype)
    for function in (evens, flagged):
        agree(function, (mixed,), (np.full(17_000, low, dtype),), (np.full(17_000, high - 1, dtype),))
