"""Textbook nests have the textbook's distance vectors, and allow what it allows."""

import math

import pytest
from analysis.sketching import Sketch

from surefold.analysis.affine import AffineForms
from surefold.analysis.dependences.graph import DependenceGraph
from surefold.analysis.dependences.legality import (
    is_parallel,
    may_fuse,
    may_interchange,
    may_permute,
    may_tile,
)
from surefold.analysis.dependences.subscripts import may_overlap, reuse_distance, writes_own_elements
from surefold.ir.nodes import Block, Cell, Exit, Fault, Fold, Kind, Memory
from surefold.ir.walk import ops

FAULT = Fault("bounds", "IndexError", "")


def nest(statement, inner=lambda i, n: (0, n)):
    """The graph and the two loops around a statement of i, j, n, a matrix a and a vector x."""
    s = Sketch()
    n, a, x = s.input(5), s.array("a", 2), s.array("x")
    with s.loop(0, n) as i, s.loop(*inner(i, n)) as j:
        exec(statement, {**locals(), "FAULT": FAULT})
    return DependenceGraph(s.region), *s.loops


def carried(graph):
    def shown(lo, hi, direction):
        return lo if lo == hi else direction

    return {
        (found.kind, *(shown(*d, way) for d, way in zip(found.distances, found.directions, strict=True)))
        for found in graph.dependences
        if found.carrier
    }


@pytest.mark.parametrize(
    ("statement", "vectors", "parallel", "interchange"),
    [
        ("a[i, j] = a[i, j] + x[j]", [], (True, True), True),
        ("a[i, j] = a[i - 1, j - 1] + a[i, j - 1]", [("flow", 1, 1), ("flow", 0, 1)], (False, False), True),
        ("a[i, j] = a[i - 1, j + 1]", [("flow", 1, -1)], (False, True), False),
        ("a[i, j] = a[i + 100, j]", [("anti", 100, 0)], (False, True), True),
        ("a[i + j, j] = a[i + j - 1, j - 3]", [("anti", 2, -3)], (False, True), False),
        ("a[2 * i, j] = a[2 * i + 1, j + 1]", [], (True, True), True),
        ("a[2 * i, j] = a[4 * j + 1, i]", [], (True, True), True),
        ("a[i, j] = a[i + n, j]", [], (True, True), True),
        ("x[i] = a[i, j]", [("output", 0, "<")], (True, False), True),
        ("x[j] = a[i, j]", [("output", "<", 0)], (False, True), True),
        ("x[0] = a[i, j]", [("output", "<", "*"), ("output", 0, "<")], (False, False), False),
        ("x[i * n + j] = x[i * n + j] + 1", [], (True, True), True),
        ("x[j * n + i] = 1", [], (True, True), True),
        ("x[i * n + j] = x[(i - 1) * n + j]", [("flow", 1, 0)], (False, True), True),
        ("a[x[i], j] = 1", [("output", "<", 0)], (False, True), True),
        ("a[i, j] = a[j, i]", [("flow", "<", ">"), ("anti", "<", ">")], (False, True), False),
        ("with s.when(j < i): a[i, j] = a[j, i]", [], (True, True), True),
        ("with s.when(1 > (i + j) % 2): a[i, j] = a[i - 1, j] + a[i, j + 1]", [], (True, True), True),
        ("t = s.scratch(); t[0] = x[i]; a[i, j] = t[0]", [], (True, True), True),
        ("s.apply('report', i, attr=FAULT)", [("output", "<", "*"), ("output", 0, "<")], (False,) * 2, False),
        ("s.check((i < j).op, FAULT)", [], (True, True), False),
    ],
)
def test_a_nest_of_two(statement, vectors, parallel, interchange):
    graph, outer, inner = nest(statement)
    assert carried(graph) == set(vectors)
    assert (is_parallel(graph, outer), is_parallel(graph, inner)) == parallel
    assert may_interchange(graph, outer, inner) == may_tile(graph, [outer, inner]) == interchange


def test_a_nest_that_raises_may_be_reordered_by_one_who_replays_it():
    graph, outer, inner = nest("s.check((i < j).op, FAULT); a[i, j] = 0")
    assert may_interchange(graph, outer, inner, replays=True)


def test_the_bounds_of_a_triangle_keep_it_from_the_pivot():
    graph, _, inner = nest("x[j] = x[j] - x[i]", inner=lambda i, n: (i + 1, n))
    assert is_parallel(graph, inner)
    graph, _, inner = nest("x[j] = x[j] - x[i]")
    assert not is_parallel(graph, inner)


def test_a_product_of_matrices_is_fully_permutable_until_its_result_overlaps_a_factor():
    for overlaps in (False, True):
        s = Sketch()
        n, a = s.input(3), s.array("a", 2)
        c = s.array("c", 2, overlapping=a if overlaps else None)
        with s.loop(0, n) as i, s.loop(0, n) as j, s.loop(0, n) as k:
            c[i, j] = c[i, j] + a[i, k] * a[k, j]
        graph = DependenceGraph(s.region)
        assert may_tile(graph, s.loops) == may_permute(graph, s.loops[::-1]) == (not overlaps)
        assert [is_parallel(graph, loop) for loop in s.loops] == [not overlaps, not overlaps, False]


def test_arrays_that_are_swapped_meet_across_steps_but_not_within_one():
    s = Sketch()
    n, a, b, point = s.input(3), s.array("a"), s.array("b"), object()
    cells = [Cell(Kind.ADDRESS), Cell(Kind.ADDRESS)]
    old, new = (Memory("", "int64", "merge", [first.op.attr], point=point) for first in (a, b))
    old.sources.append(new)
    new.sources.append(old)
    with s.loop(0, n):
        addresses = [s.apply("get", attr=cell) for cell in cells]
        source, target = map(s.buffer, addresses, (old, new))
        with s.loop(1, n) as i:
            target[i] = source[i - 1]
        for cell, address in zip(cells, addresses[::-1], strict=True):
            s.set(cell, address.op)
    graph = DependenceGraph(s.region)
    assert is_parallel(graph, s.loops[1])
    pairs = {(found.source.target, found.sink.target, found.kind) for found in graph.carried_by(s.loops[0])}
    assert {(new, old, "flow"), (old, new, "anti")} <= pairs


def test_a_variable_is_private_to_the_loop_that_starts_it():
    s, total = Sketch(), Cell(Kind.INT)
    n, a, x = s.input(3), s.array("a", 2), s.array("x")
    with s.loop(0, n) as i:
        s.set(total, 0)
        with s.loop(0, n) as j:
            s.set(total, (s.apply("get", attr=total) + a[i, j]).op)
        x[i] = s.apply("get", attr=total)
    graph = DependenceGraph(s.region)
    assert carried(graph) == {(kind, 0, "<") for kind in ("flow", "anti", "output")}
    assert [is_parallel(graph, loop) for loop in s.loops] == [True, False]
    assert not may_interchange(graph, *s.loops)


@pytest.mark.parametrize(
    ("operator", "parallel", "interchange"),
    [("add", True, True), ("min_first", True, False), ("tree", True, False), ("ordered", False, False)],
)
def test_a_fold_allows_what_its_operator_does(operator, parallel, interchange):
    s, fold = Sketch(), Fold(operator, Kind.INT)
    s.op("open", 0, attr=fold)
    with s.loop(0, 9) as i, s.loop(0, 9) as j:
        s.apply("fold", i * j, attr=fold)
    graph = DependenceGraph(s.region)
    assert {found.reduction for found in graph.carried_by(s.loops[0])} == {fold}
    assert graph.carried_by(s.loops[0])[0].distances == ((1, math.inf), (-math.inf, math.inf))
    assert (is_parallel(graph, s.loops[0]), may_interchange(graph, *s.loops)) == (parallel, interchange)
    assert may_tile(graph, s.loops[1:]) == (operator != "tree")


def test_a_loop_that_breaks_keeps_its_order():
    s, block = Sketch(), Block([])
    s.add(block)
    with s.into(block.body), s.loop(0, 9) as i, s.loop(0, 9) as j, s.when(i < j):
        s.add(Exit(block))
    graph = DependenceGraph(s.loops[:1])
    assert not is_parallel(graph, s.loops[0]) and not may_interchange(graph, *s.loops, replays=True)


@pytest.mark.parametrize(
    ("between", "second", "allowed"),
    [
        ("", "z[i] = y[i] + y[i - 1]", True),
        ("", "z[i] = y[i + 1]", False),
        ("", "z[i] = y[0]", True),
        ("", "z[i] = y[n - 1]", False),
        ("", "x[i - 1] = 0", True),
        ("", "x[i + 1] = 0", False),
        ("z[0] = x[0]", "z[i] = y[i]", True),
        ("last = y[n - 1]", "z[i] = last", False),
        ("n = n + 1", "z[i] = 0", False),
    ],
)
def test_fusion(between, second, allowed):
    s = Sketch()
    names = {"n": s.input(5), **{name: s.array(name) for name in "xyz"}}
    for before, statement in (("", "y[i] = x[i]"), (between, second)):
        exec(before, names)
        with s.loop(0, names["n"]) as names["i"]:
            exec(statement, names)
    assert may_fuse(DependenceGraph(s.region), *s.loops) == allowed


def test_the_tests_that_need_no_solver():
    graph, outer, inner = nest("a[i, 2 * j] = a[i, 2 * j - 2] + a[i - 1, 2 * j] + a[i, 2 * j + 1]")
    forms, (behind, above, beside, store) = graph.forms, ops([outer], "load", "store")
    assert [reuse_distance(forms, inner, store, load) for load in (behind, above, beside)] == [1, None, -0.5]
    assert not any(may_overlap(AffineForms(inner.body), store, load) for load in (behind, above, beside))
    assert [may_overlap(AffineForms(outer.body), store, load) for load in (behind, above)] == [True, False]


@pytest.mark.parametrize(
    ("statement", "owners"),
    [
        ("a[n - i, 2 * j] = 0", [True, True]),
        ("a[i + 1, 0] = 0; a[1 + i, j] = 0", [True, False]),
        ("a[i, j] = 0; a[i + 1, j // 2] = 0", [False, False]),
        ("a[x[i] + i, i + j] = 0", [False, True]),
    ],
)
def test_which_loops_write_only_their_own_elements(statement, owners):
    graph, *loops = nest(statement)
    assert [writes_own_elements(loop, graph.accesses[-1].target) for loop in loops] == owners
