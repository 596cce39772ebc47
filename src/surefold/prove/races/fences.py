"""Rows that are filled through a cursor, whose ends only the loop itself finds.

Each iteration may write from where its cursor starts up to where the next one's starts, and checks that as
it goes. If one strays, the loop runs again in order, which is exact since it reads nothing that it writes.
"""

from functools import cache, reduce
from typing import NamedTuple

from surefold.analysis.arithmetic.terms import Poly, all_atoms, varies
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, Fault, For, Kind, Op, Region
from surefold.ir.operations import indices
from surefold.ir.walk import all_regions
from surefold.prove.races.conflicts import Conflict
from surefold.prove.races.footprints import least_index
from surefold.prove.races.materialise import Materialiser
from surefold.prove.races.runtime_tests import zeros
from surefold.prove.symbolic.execution import SymbolicExecution
from surefold.prove.symbolic.paths import LoopSummary
from surefold.support.abi import MAX_EXTENT

_STRAYED = Fault("raise", "RuntimeError", "a cursor left its row")  # An Attempt always catches it.


class Fence(NamedTuple):
    start: Poly  # The least index of an iteration's stores.
    places: tuple[tuple[Op, int], ...]  # Each store, with its axis.


def fence(execution: SymbolicExecution, summary: LoopSummary, conflicts: list[Conflict]) -> Fence | None:
    """For the conflicts on one array."""
    accesses = list({access.op: access for c in conflicts for access in (c.write, c.other)}.values())
    cursors = {phi for inner in execution.summaries if inner is not summary for phi in inner.phis.values()}
    asserted = all_atoms(goal.claim for goal in execution.goals if goal.check.attr.obligation == "assert")
    build = Materialiser(execution, summary)
    for axis in range(len(accesses[0].indices)) if all(c.comparable for c in conflicts) else ():
        used = cursors.intersection(all_atoms(access.indices[axis] for access in accesses))
        # An assert on the cursor tells where the row ends, so a test before the loop serves.
        if not any(summary.loop in atom.loops for atom in used) or used.intersection(asserted):
            continue
        with build.repeating(summary):
            keep = cache(lambda atom: build.can_build(atom.poly))
            starts = [least_index(execution, access, axis, keep) for access in accesses]
        if all(start and varies(start, summary.loop) for start in starts):
            least = reduce(execution.atoms.minimum, filter(None, starts))
            return Fence(least, tuple((access.op, axis) for access in accesses))
    return None


def find_starts(execution: SymbolicExecution, summary: LoopSummary, found: Fence) -> tuple[Region, Op]:
    """Code that lists where each iteration starts, and fails unless those ascend; and that list."""
    build, loop, reached = Materialiser(execution, summary), summary.loop, Cell(Kind.INT)
    assert isinstance(loop, For)
    count = build.op("max", build.op("sub", loop.stop, loop.start), 0)
    build.check(build.op("lt", count, MAX_EXTENT), _STRAYED)
    count = build.op("assume", count, attr=(0, MAX_EXTENT - 1))
    starts = zeros(build, [build.op("add", count, 1)], "int64")
    build.set(reached, 0)
    with build.repeating(summary) as index:
        start = build.op("min", build.op("max", build.term(found.start), 0), MAX_EXTENT)
        build.check(build.op("le", build.get(reached), start), _STRAYED)
        build.set(reached, start)
        build.op("store", starts, _position(build, loop, index), start)
    build.op("store", starts, count, MAX_EXTENT)
    return build.region, starts


def enforce(loop: For, found: Fence, starts: Op, twins: dict[Op, Op]) -> None:
    """`loop` is a copy of the one with the fence, and `twins` gives its ops."""
    top = Builder(span=loop.span)
    position = _position(top, loop, loop.index)
    loads = (top.op("load", starts, at) for at in (position, top.op("add", position, 1)))
    first, end = (top.op("assume", load, attr=(0, MAX_EXTENT)) for load in loads)
    axes = {twins[store]: axis for store, axis in found.places}
    for region in all_regions(loop.body):
        build = Builder(span=loop.span)
        for node in region:
            if isinstance(node, Op) and node in axes:
                index = indices(node)[axes[node]]
                build.check(
                    build.op("and", build.op("le", first, index), build.op("lt", index, end)), _STRAYED
                )
            build.add(node)
        region[:] = build.region
    loop.body[:0] = top.region


def _position(build: Builder, loop: For, index: Op) -> Op:
    return build.op("assume", build.op("sub", index, loop.start), attr=(0, MAX_EXTENT - 1))
