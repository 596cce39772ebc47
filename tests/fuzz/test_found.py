"""Programs that were once miscompiled, or that crashed the compiler or the process."""

import numpy as np
import pytest

import surefold as sf
from fuzz.agreement import assert_agree
from fuzz.loops.arguments import Parameter, Run, make
from fuzz.variants import Variant
from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import For
from surefold.ir.operations import extents
from surefold.ir.walk import ops, walk
from surefold.runtime import jit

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


@found(40, np.zeros(1), np.zeros(40), variants=("default", "512"))
@found(2, np.zeros(1), np.zeros(0))
def wide_remainder_in_a_branch_that_only_checks(m, x, y):
    for j in range(m):
        _ = x[0] if j > 2 else y[j * 3 % m]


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


@found(np.ones(80), np.r_[1, 1, -1, [1] * 77], np.zeros(80), np.zeros(80))
def exit_that_an_assumption_decides(x, where, flags, out):
    for i in range(len(x)):
        if x[i] > 0:
            flags[i] = 1
        out[i] = x[where[i]]
        if where[i] < 0:
            break


@found(np.arange(100.0), 37)
def lanes_that_might_update_the_same_element(x, gap):
    for i in range(len(x) - 1):
        if i < gap:
            x[i] += 1
        else:
            x[i + 1] += 2


@found(np.zeros(100, np.uint64), 7)
def product_with_a_difference_that_does_not_move(out, k):
    for i in range(len(out)):
        out[i] = (((i + k) - i) * i) & 0xFFFFFFFFFFFFFFFF


@found(np.zeros(10), 10**12, -3)
def bitwise_and_on_a_path_not_taken(x, a, b):
    both = 0
    if a < 0 and b < 0:
        both = a & b
    return x[a + both] if a + both >= 0 else 1.0


@found(5, 1)
def shift_on_a_path_not_taken(a, count):
    part = 0
    if a >= 1000 and count <= 2:
        part = a >> count
    assert a < 0 or a + part >= 250


@found(np.arange(10), np.zeros(50), 2**20, 2**22, 10**6)
def indices_from_a_bad_reshape(where, out, rows, columns, first):
    for i in sf.prange(first, first + 5):
        out[where.reshape(rows, columns)[i, 0]] = i


@found(np.zeros((10, 3, 3)), np.zeros(20000, np.int8), 10**11)
def scatter_into_a_view_that_is_never_made(counts, keys, row):
    for i in sf.prange(len(keys)):
        if keys[i] > 0:
            counts[row].ravel()[keys[i]] += 1


@found(np.zeros(4, np.int64), 2**63 - 1, -(2**63))
def empty_ranges_between_the_ends_of_64_bits(counts, start, stop):
    for i in sf.prange(start, stop):
        counts[i % 4] += 1
    total = 0.0
    for i in sf.prange(start, stop):
        for j in range(len(counts)):
            total += float(i) * counts[j]
    return total


@found(2**63 - 65, 2**63 - 1)
def many_sums_up_to_the_last_int64(start, stop):
    a = b = c = d = e = f = 0.0
    for i in sf.prange(start, stop):
        v = float(i & 15)
        a, b, c, d, e, f = a + v, b + v * v, c + v * 2, d + v * 3, e + v * 4, f + v * 5
    return a, b, c, d, e, f


@found(np.array([-(2**63)] + [0] * 40), np.array([-1]))
@found(np.array([2**63 + 5] + [0] * 40, np.uint64), np.array([2**64 - 1], np.uint64))
def subtracting_what_cannot_be_negated(x, start):
    left = start[0]
    for i in range(len(x)):
        left -= x[i]
    return left


@found(np.array([1]), np.arange(300), np.zeros(300), 5)
def guarded_loop_whose_length_an_earlier_loop_counts(step, where, out, rounds):
    count = 0
    for _ in range(rounds):
        count += step[0]
    for i in sf.prange(count):
        out[where[i]] = i


@found(np.array([1000, 0]), np.ones(20000, np.int8))
def scatter_through_a_narrower_type(totals, keys):
    for i in sf.prange(len(keys)):
        totals[keys[i]] = np.int8(totals[keys[i]] + keys[i] - 1)


@found(np.full(2, 2**63 - 4), np.full(2, 4), 2)
def overflow_in_a_step_of_one_register(totals, x, k):
    for i in range(len(x)):
        totals[i] += k * x[i]


def test_scratch_arrays_have_room_for_every_lane():
    def shifted(x, k):
        best = -5.0
        for i in range(len(x)):
            best = np.maximum(best, x[i] + np.zeros(3)[k])
        return best

    program, _ = pipeline.plan(Inputs(shifted, (np.ones(9), 2), {}), jit.host_target())
    (form,) = (
        node.schedule.lanes for node in walk(program.body) if isinstance(node, For) and node.schedule.lanes
    )
    (scratch,) = ops(form.body, "buffer")
    assert form.width <= extents(scratch)[-1].attr


def test_lanes_do_not_run_ahead_of_a_variable_that_bounds_the_index():
    @sf.kernel
    def stuck_at(jumps, most):
        assert len(jumps) > 0
        reach = 0
        for i in range(most):
            reach = max(reach, min(i + jumps[i], len(jumps) - 1))
            if reach <= i:
                return i
        return -1

    report = stuck_at.explain(np.ones(9, np.int32), 99)
    assert all(o.verdict == "proved" for o in report.obligations if o.kind == "bounds")
    assert report.loops[0].lanes == 1


@found(OUT, np.array([0, 999, 1]), np.array([1, 1, 2**63], np.uint64))
@found(OUT, np.array([0, 1, 999]), np.array([1, 2**63, 1], np.uint64))
def bad_index_and_bad_value_in_one_scatter(out, places, values):
    out[places] = values


@found(40, 3, np.zeros(40, np.int64), np.ones((40, 3), np.int64), np.ones((40, 3), np.int64))
def lanes_that_reach_past_what_a_task_captures(n, k, out, x, y):
    at, best = 1, 1
    for i in sf.prange(-(n // 2), n):
        if 1 < best or at < 0:
            best, at = 1, i
        out[i] = x[i, 2] * sum(y[i, 0] for _ in range(k))
    return best


@found(BYTES[1:])
def cumsum_of_a_temporary_below_its_dtype(x):
    return np.cumsum(-x)


@found(np.full(64, 2**31 - 1, np.int32))
def cumsum_of_a_temporary_above_its_dtype(x):
    return np.cumsum(x * x)


@found(np.full((600, 20), 2**27, np.int32))
def column_sums_of_a_temporary_above_its_dtype(x):
    return np.sum(x * x, axis=0)


@found(np.tile(BYTES, 20))
def bincount_of_a_temporary_above_its_dtype(x):
    return np.bincount(x + x)


@found(np.tile(BYTES, 20).reshape(128, 40))
def positions_in_a_temporary_outside_its_dtype(x):
    return np.argmin(100 - x), np.argmax(x * x, axis=0)


@found(np.ones(256, np.float32), BYTES, variants=("256",))
def selection_of_a_constant_float(x, keys):
    return sf.map(lambda _: np.float32(1), x[::-1])[keys[::-1] < keys]


@found(170, np.full(3, 0.1))
def sum_beside_a_scan_that_may_be_redone(n, x):
    total = 1.0
    for _ in sf.prange(n):
        total += np.min(sf.scan(lambda a, b: max(a, b), x))
    return total


@pytest.mark.parametrize(("function", "arguments", "variants"), FOUND)
def test_it_agrees_with_the_python_device(function, arguments, variants):
    assert_agree(function, *arguments, variants=variants)


def test_a_variable_that_is_narrowed_for_a_wrap_keeps_the_wrap():
    def kernel(flags, x, out):
        for i in sf.prange(len(out)):
            out[i] = sf.wrap(-256 if flags[0] >= 1 else x[0], np.uint16)

    assert_agree(kernel, np.ones(2, np.int32), np.ones(1, np.int32), np.zeros(40, np.int64))


def test_an_unrolled_loop_ends_at_a_certain_break():
    def always(_):
        return True

    def kernel(x):
        for j in range(3):
            if always(x[j] != 1):
                break
        return x[0]

    assert_agree(kernel, np.ones(1, np.float32))


@pytest.mark.filterwarnings("ignore::surefold.SerialWarning")
def test_a_break_in_an_inner_else_leaves_a_summing_loop():
    def kernel(x):
        total = 1
        for i in sf.prange(len(x)):
            total += x[i]
            for _ in range(2):
                pass
            else:
                break
        return total

    assert_agree(kernel, np.arange(5, 9))


@pytest.mark.parametrize("places", [[3], [0, 7], [7, 0]])
def test_a_store_that_is_wrong_twice_raises_what_comes_first(places):
    def one(out, places):
        out[places[0]] = 70000

    def several(out, places):
        out[places] = 70000

    for kernel in (one, several):
        assert_agree(kernel, np.zeros(3, np.int16), np.array(places))


@pytest.mark.parametrize("name", ["default", "emulator"])
def test_a_total_stays_whole_when_its_loop_has_several_versions(name):
    def remainder(n, x):
        total = 0
        for i in range(n):
            total += x[i]
        return total % 1000

    x = np.full(50, 2**63 - 1)
    assert Variant(remainder, name).outcome((50, x), []).values == [50 * (2**63 - 1) % 1000]


@pytest.mark.parametrize("name", ["default", "emulator"])
def test_a_maximum_of_signed_and_unsigned_values_cannot_overflow(name):
    def kernel(x, y):
        most = 1
        for i in range(len(x)):
            most = max(most, x[i])
            most = max(most, y[i])
        return most // 2

    arguments = np.array([3, 2**64 - 1] * 20, np.uint64), np.array([-5, 7] * 20, np.int32)
    assert Variant(kernel, name).outcome(arguments, []).values == [2**63 - 1]


def test_a_variable_whose_reads_no_lane_reaches():
    def kernel(n, m, gate, x, out):
        for i in sf.prange(n):
            for j in range(-m, 0):
                if gate[(i - 16) % n, 0] > np.float32(1):
                    continue
                held = np.float64(1)
                for k in range(j, m):
                    if x[i % 100, k // 2] < np.float32(1):
                        held = np.float64(1)
                    out[0, 0] = held

    gate, x = np.random.default_rng(0).normal(1, 1, (2, 40, 3)).astype(np.float32)
    assert_agree(kernel, 40, 3, gate, x, np.zeros((40, 3)))


def test_a_store_reads_all_of_an_overlapping_source_first():
    def spread(x):
        x[1::2] = x[1:5]
        return x

    assert_agree(spread, np.arange(8.0))
    assert sf.kernel(spread, device="python")(np.arange(8)).tolist() == [0, 1, 2, 2, 4, 3, 6, 4]


def test_a_variable_that_is_assigned_only_after_a_failing_check_keeps_its_value():
    @sf.kernel
    def kernel(x, out):
        best = 65537
        for i in range(3):
            out[i] = best
            best = max(best, len(x))
            assert best <= 1000

    out = np.zeros(3, np.int64)
    with pytest.raises(AssertionError, match="best = 65537"):
        kernel(np.zeros(1), out)
    assert out.tolist() == [65537, 0, 0]
