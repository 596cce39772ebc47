"""Inner loops that lanes leave at different times, and those that each lane runs by itself."""

import numpy as np
import pytest
from fuzz.agreement import assert_agree

import surefold as sf
from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import For
from surefold.ir.walk import ops, walk
from surefold.runtime import jit

RNG = np.random.default_rng(5)
VARIANTS = ("default", "eager", "256")


def forms(function, *arguments):
    """The vector forms of its loops on NEON, outermost first."""
    program, _ = pipeline.plan(Inputs(function, arguments, {}), jit.NEON)
    return [
        node.schedule.lanes for node in walk(program.body) if isinstance(node, For) and not node.schedule.cold
    ]


def test_the_lanes_that_remain_share_a_counter():
    def sorted_windows(x, out):
        for i in sf.prange(len(x) - 4):
            window = np.empty(5, x.dtype)
            for n in range(5):
                value, k = x[i + n], n
                while k > 0 and window[k - 1] > value:
                    window[k] = window[k - 1]
                    k -= 1
                window[k] = value
            out[i] = window[2]

    def ranks(x, edges, out):
        for i in sf.prange(len(x)):
            k = 0
            while k < len(edges) and edges[k] <= x[i]:
                k += 1
            out[i] = k

    x = RNG.integers(0, 256, 150, np.uint8)
    assert_agree(sorted_windows, x, np.zeros_like(x), variants=VARIANTS)
    for count in (0, 1, 9):
        assert_agree(ranks, x, np.linspace(0, 200, count), np.zeros(150, int), variants=VARIANTS)
    lanes = forms(ranks, x, np.ones(3), np.zeros(150, int))[0]
    assert sum(op in lanes.uniformity.varying for op in ops(lanes.body, "load")) == 1


def test_a_counter_that_only_some_lanes_advance():
    def wandering(x, out):
        for i in sf.prange(len(x)):
            k = steps = 0
            while k < 9 and steps < x[i] % 13:
                steps += 1
                if (x[i] >> steps) & 1:
                    continue
                k += 1
                if x[i] % 7 == k:
                    break
            else:
                k += 100
            out[i] = k * 16 + steps

    assert_agree(wandering, RNG.integers(0, 2**20, 100), np.zeros(100, int), variants=VARIANTS)


def test_an_exit_that_all_take_waits_for_lanes_that_continue():
    def tally(x, limit, out):
        for i in sf.prange(len(x)):
            total = 0
            for k in range(12):
                if (x[i] >> k) & 1:
                    continue
                if k >= limit:
                    break
                total += k
            else:
                total = -total
            out[i] = total

    assert_agree(tally, RNG.integers(0, 2**12, 100), 9, np.zeros(100, int), variants=VARIANTS)


@pytest.mark.parametrize("length", [0, 5, 15, 16, 40])
def test_a_search_that_stores_what_it_finds(length):
    def places(x, table, out):
        for i in sf.prange(len(x)):
            for j in range(len(table)):
                if table[j] == x[i]:
                    out[i] = j
                    break

    arguments = RNG.integers(0, 40, 70), RNG.integers(0, 40, length), np.full(70, -1)
    assert all(forms(places, *arguments)[:2])
    assert_agree(places, *arguments, variants=VARIANTS)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [3, 16, 37])
def test_rows_that_are_summed_across_and_mapped_along(dtype, columns):
    def centre(a):
        for i in sf.prange(a.shape[0]):
            total = a.dtype.type(0)
            for j in range(a.shape[1]):
                total += a[i, j]
            for j in range(a.shape[1]):
                a[i, j] = a[i, j] - total if total > 0 else 1

    a = RNG.normal(size=(35, columns)).astype(dtype)
    assert any(node.schedule.lane_by_lane for node in forms(centre, a)[0].body if isinstance(node, For))
    assert_agree(centre, a, variants=VARIANTS)


def ones_by_clearing(x):
    total = 0
    for i in sf.prange(len(x)):
        v = x[i]
        while v:
            v &= v - 1
            total += 1
    return total


def ones_by_shifting(x):
    out = np.empty(len(x), np.int64)
    for i in sf.prange(len(x)):
        v, count = x[i], 7
        while v > 0:
            count += v % 2
            v //= 2
        out[i] = count + (v < 0)
    return out


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.uint64])
def test_loops_that_count_ones(dtype):
    limits = np.iinfo(dtype)
    x = RNG.integers(limits.min, limits.max, 99, dtype, endpoint=True)
    x[:3] = 0, limits.max, limits.min
    for function, values in ((ones_by_clearing, x[x >= 0]), (ones_by_shifting, x)):
        assert_agree(function, values)
        program, _ = pipeline.plan(Inputs(function, (values,), {}), jit.host_target())
        assert any(ops(program.body, "popcount"))


def test_clearing_the_ones_of_a_negative_integer_overflows():
    with pytest.raises(OverflowError):
        sf.kernel(ones_by_clearing)(np.array([5] * 40 + [-3]))
