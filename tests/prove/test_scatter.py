"""Loops that only combine into shared elements, at sizes that use private copies and sizes that do not."""

import math
from unittest import mock

import numpy as np
import pytest

import surefold as sf

pytestmark = pytest.mark.filterwarnings("error")
LARGE, BINS = 40_000, 5


def adding(m, k, v):
    for i in sf.prange(len(k)):
        m[k[i]] += v[i]


def chained(m, k, v):
    for i in sf.prange(len(k)):
        m[k[i]] = m[k[i]] - v[i] + 2
        m[0] += 1


def toggling(m, k, v):
    for i in sf.prange(len(k)):
        m[k[i]] ^= v[i]


def masking(m, k, v):
    for i in sf.prange(len(k)):
        m[k[i]] &= v[i] | 5


def greatest(m, k, v):
    for i in sf.prange(len(k)):
        m[k[i]] = max(m[k[i]], v[i])


def greatest_reversed(m, k, v):
    for i in sf.prange(len(k)):
        m[k[i]] = max(v[i], m[k[i]])


def least_by_branch(m, k, v):
    for i in sf.prange(len(k)):
        if v[i] < m[k[i]]:
            m[k[i]] = v[i]


def last_greatest(m, k, v):
    for i in sf.prange(len(k)):
        if v[i] >= m[k[i]]:
            m[k[i]] = v[i]


def least_with_nan(m, k, v):
    for i in sf.prange(len(k)):
        m[k[i]] = np.minimum(m[k[i]], v[i] + 0.0)


def ieee_minimum(a, b):
    """NumPy's gives either of two zeros, depending on the processor."""
    return min(a, b, key=lambda v: (v == v, v, math.copysign(1, v)))


def assert_as_in_order(function, start, keys, values):
    kernel = sf.kernel(function)
    assert kernel.explain(start.copy(), keys, values).loops[0].parallel
    for count in (50, LARGE):
        ours, theirs = start.copy(), start.tolist()
        with sf.options(workers=3, chunk_size=1):
            kernel(ours, keys[:count], values[:count])
        with mock.patch.object(np, "minimum", ieee_minimum):
            function(theirs, keys[:count].tolist(), values[:count].tolist())
        assert repr(ours.tolist()) == repr(np.array(theirs, start.dtype).tolist())


@pytest.mark.parametrize("function", [adding, chained, toggling, masking, greatest_reversed, least_by_branch])
def test_integers_give_the_result_in_order(function):
    generator = np.random.default_rng(3)
    values = generator.integers(-(2**40), 2**40, LARGE)
    assert_as_in_order(function, np.arange(BINS + 1) * 7 - 9, generator.integers(0, BINS, LARGE), values)


@pytest.mark.parametrize(
    "function", [greatest, greatest_reversed, least_by_branch, last_greatest, least_with_nan]
)
def test_floats_keep_the_meaning_of_nan_and_signed_zero(function):
    generator = np.random.default_rng(4)
    keys = np.where(generator.random(LARGE) < 0.004, generator.integers(1, 60, LARGE), 0)
    values = generator.choice([-1.0, -0.0, 0.0, 1.0, math.nan], LARGE, p=[0.1, 0.3, 0.3, 0.1, 0.2])
    assert_as_in_order(function, generator.choice([-0.0, -0.0, 2.0, -2.0, math.nan], 64), keys, values)


@pytest.mark.parametrize("function", [greatest, least_by_branch])
def test_a_value_that_rounds_to_zero_keeps_its_sign(function):
    generator = np.random.default_rng(6)
    keys, values = generator.integers(0, 20, LARGE), generator.choice([1e-60, -1e-60, 0.0, -0.0], LARGE)
    ours = generator.choice([0.0, -0.0, 1.0, -1.0], 20).astype(np.float32)
    theirs = ours.copy()
    sf.kernel(function)(ours, keys, values)
    function(theirs, keys, values)
    assert ours.tobytes() == theirs.tobytes()


def test_float_sums_do_not_depend_on_workers_or_layout():
    @sf.kernel
    def weighted(sums, keys, rows):
        total = 0.0
        for i in sf.prange(len(keys)):
            for j in range(rows.shape[1]):
                sums[keys[i], j] += rows[i, j]
            total += rows[i, 0]
        return total

    generator = np.random.default_rng(5)
    keys, rows = generator.integers(0, BINS, LARGE), generator.random((LARGE, 3), np.float32)
    outcomes = set()
    for workers, chunk_size, order in ((1, None, "C"), (2, 1, "C"), (5, 3, "F")):
        sums = np.zeros((BINS, 3), np.float32, order)
        with sf.options(workers=workers, chunk_size=chunk_size):
            total = weighted(sums, keys, np.asarray(rows, order=order))
        outcomes.add((total, sums.tobytes()))
    assert len(outcomes) == 1
    assert total == pytest.approx(math.fsum(rows[:, 0].tolist()), rel=1e-13)
    np.testing.assert_allclose(sums, [rows[keys == k].sum(0, np.float64) for k in range(BINS)], rtol=1e-7)


def test_no_update_is_lost():
    @sf.kernel
    def alternate(bins, n):
        for i in sf.prange(n):
            bins[i % 2] += 1

    bins = np.zeros(2, np.int32)
    alternate(bins, 100_000)
    assert bins.tolist() == [50_000, 50_000]
    for count in (600, 100_000):
        with pytest.raises(OverflowError):
            alternate(np.zeros(2, np.uint8), count)


def test_the_first_bad_index_in_order_is_reported():
    keys = np.zeros(LARGE, np.int64)
    keys[[25_000, 39_000]] = 70, 90
    with pytest.raises(IndexError, match=r"m\[70\]"), sf.options(workers=3, chunk_size=1):
        sf.kernel(adding)(np.zeros(BINS), keys, np.ones(LARGE))


@pytest.mark.parametrize(
    "offsets", [[0, 10, 30_000, LARGE], [0, 30_000, 10, LARGE]], ids=["apart", "overlapping"]
)
def test_ragged_sums_never_warn(offsets):
    def bump(out, offsets):
        for row in sf.prange(len(offsets) - 1):
            for k in range(offsets[row], offsets[row + 1]):
                out[k] += row

    ours, theirs = np.zeros(LARGE, np.int64), [0] * LARGE
    with sf.options(workers=3, chunk_size=1):
        sf.kernel(bump)(ours, np.array(offsets))
    bump(theirs, offsets)
    assert ours.tolist() == theirs


@pytest.mark.parametrize("device", ["cpu", "emulator"])
@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_each_column_has_its_own_operator(dtype, device):
    def summary(table, k, v):
        for i in sf.prange(len(k)):
            table[k[i], 0] += v[i]
            table[k[i], 1] = min(table[k[i], 1], v[i])
            if v[i] > table[k[i], 2]:
                table[k[i], 2] = v[i]

    rng = np.random.default_rng(0)
    k, v = rng.integers(0, BINS, LARGE), rng.integers(-(10**6), 10**6, LARGE).astype(dtype)
    got, expected = np.full((2, BINS, 4), 7, dtype)
    sf.kernel(summary, device=device)(got, k, v)
    summary(expected, k, v)
    np.testing.assert_array_equal(got, expected)
