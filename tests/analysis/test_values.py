"""Ranges, affine forms, variance and uniformity, on small regions."""

import itertools
import math

import pytest
from analysis.sketching import Sketch

from surefold.analysis import intervals, ranges
from surefold.analysis.affine import AffineForms
from surefold.analysis.loops import LoopInfo
from surefold.analysis.uniformity import Uniformity
from surefold.analysis.variance import backward_slice, from_index, pinned, recomputed
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, Kind
from surefold.ir.operations import const

INTERVALS = [(-9, -2), (-3, 4), (0, 0), (0, 5), (2, 7)]
IS_DEFINED = {
    **dict.fromkeys(("floordiv", "mod"), bool),
    **dict.fromkeys(("shl", "shr", "popcount"), lambda last: last >= 0),
}


@pytest.mark.parametrize("code", intervals.RULES)
def test_an_interval_holds_every_result(code):
    for operands in itertools.product(INTERVALS, repeat=1 if code in ("neg", "abs", "popcount") else 2):
        lo, hi = intervals.apply(code, *operands)
        for values in itertools.product(*(range(first, last + 1) for first, last in operands)):
            if code not in IS_DEFINED or IS_DEFINED[code](values[-1]):
                assert lo <= Builder().op(code, *values).attr <= hi


def test_ranges_follow_branches_and_variables_where_local_bounds_do_not():
    s, count = Sketch(), Cell(Kind.INT)
    n = s.input(3)
    s.set(count, 0)
    with s.loop(0, 10) as i:
        with s.when(i < 4):
            guarded = 2 * i + 1
        held = s.apply("get", attr=count)
        s.set(count, s.apply("min", held + 1, 1).op)
        remainder = n % 8 - i
    ranges.analyse(s.region)
    values, known = (guarded.op, held.op, remainder.op), {i.op: (0, 9)}
    assert [intervals.bounds(op) for op in values] == [(1, 7), (0, 1), (-9, 7)]
    assert [ranges.local_bounds(op, known) for op in values] == [(1, 19), (-math.inf, math.inf), (-9, 7)]


def test_a_form_is_over_all_the_indices_and_invariants():
    s = Sketch()
    n = s.input(3)
    with s.loop(0, n) as i, s.loop(0, n) as j:
        flat, same = (i + 1) * n + 2 * j - n, s.apply("shl", j, 1) + n * i
        square, half = j * j, j // 2
    forms, (outer, inner) = AffineForms(s.region), s.loops
    assert forms.of(flat.op) == forms.of(same.op) == forms.of(i.op) * forms.of(n.op) + forms.of(j.op) * 2
    assert [forms.step(value.op, inner) for value in (flat, i, square, half)] == [2, 0, None, None]
    assert forms.step(flat.op, outer) is None


def test_a_read_is_invariant_in_the_loops_that_cannot_change_it():
    s, cell = Sketch(), Cell(Kind.INT)
    kept, changed = s.array("kept"), s.array("changed")
    with s.loop(0, 5) as i:
        s.set(cell, i.op)
        with s.loop(0, 5) as j:
            values = [j + kept[i], j + s.apply("get", attr=cell), j + changed[0], j + kept[j]]
            changed[j] = 0
    forms = AffineForms(s.region)
    assert [forms.step(value.op, s.loops[1]) for value in values] == [1, 1, None, None]
    assert [forms.step((value - j).op, s.loops[0]) for value in values[:2]] == [None, None]


def test_a_long_chain_needs_no_deep_stack():
    s = Sketch()
    with s.loop(0, 5) as i:
        value = i
        for _ in range(3000):
            value = value + 1
    assert AffineForms(s.region).step(value.op, s.loops[0]) == 1


def test_what_varies_with_an_index():
    s = Sketch()
    n, x = s.input(3), s.array("x")
    with s.loop(0, n) as i:
        fixed = n + 1
        position, quotient = i + fixed, fixed // n
        element = x[position]
        doubled = element * 2
    (loop,) = s.loops
    assert from_index(loop) == {i.op, position.op}
    assert pinned(loop) == {quotient.op, element.op, doubled.op}
    assert backward_slice([position.op], loop.body) >= {position.op, fixed.op, i.op, n.op}
    assert [bool(LoopInfo(s.region).scope(v.op)) for v in (fixed, quotient, position)] == [False, False, True]
    build = Builder()
    (copy,) = recomputed(build, loop, [position.op], const(4))
    forms = AffineForms(build.region)
    assert forms.of(copy) == forms.of(n.op) + 5


def test_values_are_uniform_strided_or_varying_across_lanes():
    s = Sketch()
    n, x = s.input(3), s.array("x")
    with s.loop(0, 100) as i:
        uniform, strided, by_n, varying = x[n], 3 * i + 1, i * (n % 8), x[i]
        with s.when(varying < 0):
            masked = x[0]
    ranges.analyse(s.region)
    found = Uniformity(i.op, s.loops[0].body)
    assert found.is_uniform(uniform.op) and varying.op in found.varying
    assert (found.steps[strided.op], found.steps[by_n.op]) == (3, None)
    assert masked.op in found.masked and varying.op not in found.masked
