"""Induction variable substitution: a counter that numbers a nest's trips is computed from their indices.

In `out[p] = ...; p += 1` each trip then has a place of its own, and waits for no other.
"""

from typing import NamedTuple

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import overlaps_itself
from surefold.analysis.dependences.graph import Dependence, DependenceGraph
from surefold.analysis.variance import backward_slice, pinned, recomputed
from surefold.ir.nodes import Cell, For, Kind, Memory, Op
from surefold.ir.operations import const, indices
from surefold.ir.walk import (
    carried_cells,
    defined,
    escapes,
    is_innermost,
    memory_writes,
    ops,
    remove,
    substitute,
    users,
)
from surefold.support.abi import MAX_EXTENT
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.interchange import inner_loops
from surefold.transforms.nests.versioning import Version, clamped

_MOST_TRIPS, _MOST_OF_A_TRIANGLE = 2**30, 2**20  # So that no product leaves 64 bits.
_MOST_STEP = 2**10


class Counter(NamedTuple):
    cell: Cell  # Of the outermost loop. Each inner one carries it in a cell of its own.
    loops: list[For]
    value: Op  # At the top of a trip of the last of them,
    step: int  # which adds this.
    carrying: list[Op]  # The gets and sets.


def find_counter(nest: For) -> Counter | None:
    """One that decides where the nest stores."""
    if not nest.user or is_innermost(nest):
        return None
    for cell in carried_cells(nest.body):
        counter = _counted_by(nest, cell) if cell.kind is Kind.INT else None
        if counter and _slope(counter.loops) is not None:
            places = [index for store in ops(nest.body, "store") for index in indices(store)]
            if counter.value in backward_slice(places, nest.body):
                return counter
    return None


def _uses(loop: For, cell: Cell) -> list[Op]:
    return [op for op in ops(loop.body) if op.attr is cell]


def _counted_by(loop: For, cell: Cell) -> Counter | None:
    uses = _uses(loop, cell)
    if [op.code for op in uses] != ["get", "set"] or not all(op in loop.body for op in uses):
        return None
    before, after = uses[0], uses[1].args[0]
    forms = AffineForms([loop])
    growth = forms.of(after) - forms.of(before)
    if not growth.terms:
        is_small = 0 < growth.constant <= _MOST_STEP
        return Counter(cell, [loop], before, growth.constant, uses) if is_small else None
    if after.code != "get":
        return None
    using, entry = users(loop.body), _uses(loop, after.attr)[0]
    for inner in inner_loops(loop):
        if (
            _uses(loop, after.attr) == [entry, *_uses(inner, after.attr), after]
            and using[before] == [entry]
            and using[after] == uses[1:]
            and (entry.code, entry in loop.body, after in loop.body) == ("set", True, True)
            and (found := _counted_by(inner, after.attr))
        ):
            carrying = [*uses, entry, after, *found.carrying]
            return Counter(cell, [loop, *found.loops], found.value, found.step, carrying)
    return None


def _slope(loops: list[For]) -> int | None:
    """How many trips the second loop gains with each of the first. The others must always have as many."""
    nest, slope = loops[0], 0
    forms, unknown = AffineForms([nest]), pinned(nest) | (defined(nest.body) - set(ops(nest.body)))
    for depth, loop in enumerate(loops[1:]):
        first, last = forms.step(loop.start, nest), forms.step(loop.stop, nest)
        if first is None or last is None or abs(last - first) > (depth == 0):
            return None
        if not unknown.isdisjoint(backward_slice([loop.start, loop.stop], nest.body)):
            return None
        slope += last - first
    return slope


def substitute_counter(version: Version) -> None:
    """The loops that only the counter tied together become independent."""
    nest, counter = version.loop, find_counter(version.loop)
    if not counter:
        return
    build, slope = version.build, _slope(counter.loops)
    most = _MOST_OF_A_TRIANGLE if slope else _MOST_TRIPS

    def small(value: Op, most: int = most) -> Op:
        fits = build.all_of(build.at_most(-most, value), build.at_most(value, most))
        version.holds = build.op("and", version.holds, fits)
        return clamped(build, value, -most, most)

    def first_trips(loop: For) -> Op:
        start, stop = recomputed(build, nest, [loop.start, loop.stop], nest.start)
        return small(build.op("sub", stop, start))

    steps = [const(counter.step)]  # What a trip of each loop adds, if it has no triangle inside.
    for loop in counter.loops[: 1 if slope else 0 : -1]:
        steps.insert(0, small(build.op("mul", steps[0], build.op("max", first_trips(loop), 0))))
    side = first_trips(counter.loops[1]) if slope else None

    def added(build: NestBuilder, trips: Op) -> Op:
        """By so many of the nest's first trips."""
        return build.op("mul", _triangle(build, side, slope, trips) if side and slope else trips, steps[0])

    first = small(build.get(counter.cell), MAX_EXTENT)
    total = added(build, build.op("max", first_trips(nest), 0))
    last = small(build.op("add", first, total), MAX_EXTENT)
    version.entering.set(counter.cell, last)

    value = first
    for loop, step in zip(counter.loops, [steps[0]] * bool(slope) + steps, strict=True):
        top = NestBuilder(span=loop.span)
        position = min(loop.body.index(op) for op in counter.carrying if op in loop.body)
        done = top.count("sub", loop.index, loop.start, 2 * most)
        value = top.op("add", value, added(top, done) if loop is nest else top.op("mul", done, step))
        value = top.op("assume", value, attr=(-MAX_EXTENT, MAX_EXTENT))
        loop.body[position:position] = top.region
    version.known[value] = first, build.op("sub", last, counter.step)
    substitute(nest.body, {counter.value: value})
    remove(nest.body, counter.carrying)
    _free_loops(counter.loops, value, counter.step)


def _triangle(build: NestBuilder, side: Op, slope: int, count: Op) -> Op:
    """The sum of `max(side + slope * k, 0)` for each k below the count."""

    def up_to(most: Op) -> Op:
        most = build.op("max", most, 0)
        return build.op("shr", build.op("mul", most, build.op("add", most, 1)), 1)

    longest = side if slope < 0 else build.op("add", side, build.op("sub", count, 1))
    return build.op("sub", up_to(longest), up_to(build.op("sub", longest, count)))


def _free_loops(loops: list[For], value: Op, step: int) -> None:
    """No two trips have the same value, nor the same few places after it."""
    graph = DependenceGraph([loops[0]])

    def is_apart(found: Dependence) -> bool:
        source, sink = found.source, found.sink
        if not isinstance(source.target, Memory):
            return source.target is not None  # Variables are no part of a verdict.
        if (
            source.buffer is not sink.buffer
            or overlaps_itself(source.target)
            or graph.info.scope(source.buffer)
        ):
            return False
        own = graph.forms.of(value)
        offsets = (
            (a - own, b - own) for a, b in zip(source.subscripts or (), sink.subscripts or (), strict=False)
        )
        return any(not (a.terms or b.terms) and abs(a.constant - b.constant) < step for a, b in offsets)

    if all(op.code == "store" for op in memory_writes(loops[0].body)):
        for loop in loops:
            loop.verdict.independent |= all(map(is_apart, graph.carried_by(loop)))
            loop.verdict.one_by_one &= bool(escapes(loop.body))  # No check can fail in this version.
    loops[0].schedule.changes = ("its counter is computed from the indices",)
