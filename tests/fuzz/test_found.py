"""Programs that were once miscompiled, or that crashed the compiler or the process."""

import numpy as np
import pytest

import surefold as sf
from fuzz.agreement import assert_agree
from fuzz.arguments import Parameter, Run, make

BYTES = np.arange(256, dtype=np.uint8)
OUT = np.zeros(256, np.int64)
FOUND = []


def found(*arguments, variants=("default",)):
    def register(function):
        FOUND.append(pytest.param(function, arguments, variants, id=function.__name__))
        return function

    return register


@found(np.full(9000, 255, np.uint8))
def narrow_steps_after_a_failed_wide_one(x):
    total = 0
    for i in range(len(x)):
        if i >= 16:
            total += x[i]
    return total


@found(np.array([1, 1000]), OUT)
@found(np.array([2**62, 200]), OUT)
def shift_past_every_machine_width(x, out):
    out[0] = x[0] << x[1]


@found(np.ones((40, 3)), -7, 33)
def batched_sum_from_a_negative_start(x, start, stop):
    total = 0.0
    for i in sf.prange(start, stop):
        for j in range(x.shape[1]):
            total += x[i, j] * (i // 3)
    return total


@found(-70, 330, 3)
def stepped_range_from_a_negative_start(start, stop, step):
    total = 0
    for i in sf.prange(start, stop, step):
        total += i // 7 + (i >> 2)
    return total


@found(BYTES, BYTES.copy(), OUT)
def each_operand_masks_the_other(x, y, out):
    for i in range(len(x)):
        out[i] = (((x[i] + 256) >> 4) - 16) & (((y[i] + 256) >> 4) - 16)


@found(np.array([0.0] * 40 + [-1e-300] + [0.0] * 23), variants=("512",))
def minimum_of_what_rounds_to_negative_zero(x):
    best = np.float32(1)
    for i in range(len(x)):
        best = min(np.float32(x[i] + abs(x[i] * 0.5)), best)
    return best


@found(BYTES.astype(np.uint16) * 200, BYTES.astype(np.int32) * 12345, OUT)
def mask_that_is_small_only_under_a_branch(x, h, out):
    for i in range(len(x)):
        value, extra, word = x[i], 0, h[i]
        if value < 8:
            extra = value + 1
        out[i] = ((word * 77) & (value + 1)) + extra


@found(np.arange(100), 40, 3)
def unrolled_loops_that_feed_one_sum(x, n, k):
    total = 0
    for a in range(2):
        total += x[a]
        for i in range(n):
            total += x[i + k + a]
    return total


@found(np.arange(4), np.arange(640), 10**10)
def load_that_both_arms_of_a_branch_protect(table, x, k):
    total = 0
    for i in range(len(x)):
        if x[i] > 3:
            if k < 0 or k >= len(table):
                raise KeyError("large")
            total += 1
        elif k < 0 or k >= len(table):
            raise KeyError("small")
        total += table[k]
    return total


@found(np.arange(4.0), np.array([0, 2**64 - 1], np.uint64), 0)
@found(np.arange(4.0), np.array([0, 2**64 - 1], np.uint64), 2)
def index_beyond_int64(x, where, count):
    return x[where[:count]].sum() if count else x[where[1]]


@found(np.random.default_rng(1).normal(size=40))
def sum_inside_a_while_loop(x):
    total = 1.0
    for i in sf.prange(len(x)):
        steps = 0
        while steps < 5:
            steps += 1
            total += x[i]
    return total


@found(np.array([1 - 1j, np.inf + 2j]), np.full(2, complex(-0.0, 0.0)))
def complex_division_by_negative_zero(a, b):
    return a / b


@found(np.arange(100.0), np.zeros((100, 2)), 5, 0)
def exit_between_the_stores_of_a_record(x, out, steps, last):
    for i in range(len(x)):
        value = x[i]
        for step in range(steps):
            value = value * value + 1
            out[i, 0] = value
            if step == last:
                break
            out[i, 1] = -value


@found(np.tile([np.nan, -3.0, 1.0, 3.0], 20), np.zeros(80), variants=("default", "eager"))
def maxima_that_differ_only_on_nan(x, out):
    for i in range(len(x)):
        row = np.ones(3)
        row[0] = x[i]
        best = 1.0
        for j in sf.prange(3):
            best = max(row[j], best)
        out[i] = best


@found(np.ones((70, 72), np.float32), np.arange(5, dtype=np.uint8), np.zeros(70), variants=("eager", "256"))
def early_load_at_a_clamped_index(x, shifts, out):
    for i in sf.prange(len(x)):
        best = np.float32(0)
        for j in range(len(shifts)):
            best = best * np.float32(0.5) + x[i, min(i + shifts[j], x.shape[1] - 1)]
        out[i] = best


(GUARDED,), _ = make([Parameter("x", "uint32", "n")], Run(seed=0, n=4 * 18, m=0, temper="calm"))


@found(GUARDED, OUT)
def every_fourth_element_in_two_lanes(x, out):
    for i in range(len(x) // 4):
        out[i] = min(out[0], x[4 * i + 3])


@pytest.mark.parametrize(("function", "arguments", "variants"), FOUND)
def test_it_agrees_with_the_python_device(function, arguments, variants):
    assert_agree(function, *arguments, variants=variants)
