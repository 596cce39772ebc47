"""Lets a loop have lanes although one iteration writes an element that all read, as in Floyd-Warshall.

That iteration usually stores what was there. Otherwise scalar code replays its step.
"""

from typing import NamedTuple

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_alias
from surefold.analysis.intervals import INT64, bounds, within
from surefold.analysis.variance import from_index, pinned, recomputed
from surefold.ir.attributes import Lane
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, If, Memory, Op, Region
from surefold.ir.operations import FLOATS, indices
from surefold.ir.walk import defined, is_innermost, ops, regions
from surefold.transforms.vectorize.side_exits import REPLAY_UNSTORED


class Pivots(NamedTuple):
    """Along this axis each iteration has its own place in an array, and otherwise reads only these."""

    axis: int
    places: list[Op]


def find_pivots(loop: For) -> dict[Memory, Pivots] | None:
    """For each array that the loop writes; or None if its iterations may meet in another way."""
    return pivots_of(loop) if is_innermost(loop) else None


def pivots_of(loop: For) -> dict[Memory, Pivots] | None:
    """The same, for any loop. A place may vary with an inner one."""
    if any(ops(loop.body, "pack", "allocate")):
        return None
    forms, inside = AffineForms([loop]), defined(loop.body)
    found: dict[Memory, Pivots] = {}
    for buffer, store in {op.args[0]: op for op in ops(loop.body, "store")}.items():
        accesses = [op for op in ops(loop.body, "load", "store") if may_alias(op.args[0].attr, buffer.attr)]
        if (
            buffer in inside
            or buffer.attr.overlaps_itself
            or any(op.args[0] is not buffer for op in accesses)
        ):
            return None
        for axis, own in enumerate(indices(store)):
            others = [op for op in accesses if forms.of(indices(op)[axis]) != forms.of(own)]
            places = [indices(op)[axis] for op in others]
            stored = [bounds(indices(op)[axis]) for op in accesses if op.code == "store"]
            # A subscript that wraps would not lie between its first and last lanes.
            if forms.step(own, loop) != 1 or not all(
                None not in ends and within(ends, INT64) for ends in stored
            ):
                continue
            only_read = all(op.code == "load" for op in others)
            if only_read and (pinned(loop) | from_index(loop)).isdisjoint(places):
                found[buffer.attr] = Pivots(axis, list(dict.fromkeys(places)))
        if buffer.attr not in found:
            return None
    return found


def watch_pivots(region: Region, loop: For, pivots: dict[Memory, Pivots]) -> None:
    """The region is in the loop's vector form."""
    build = Builder()
    for node in region:
        for part in regions(node):
            watch_pivots(part, loop, pivots)
        if isinstance(node, Op) and node.code == "store":
            axis, places = pivots[node.args[0].attr]
            for pivot in recomputed(build, loop, places, loop.index):
                _require_unchanged(build, node, indices(node)[axis], pivot)
        build.add(node)
    region[:] = build.region


def _require_unchanged(build: Builder, store: Op, place: Op, pivot: Op) -> None:
    first, last = (build.op("lane", place, attr=end) for end in Lane)
    reached = If(build.op("and", build.op("le", first, pivot), build.op("le", pivot, last)), [], [])
    with build.into(reached.then):
        values = [build.op("load", *store.args[:-1], attr=store.attr), store.args[-1]]
        same = build.op("eq", *(build.op("bits", v) if v.kind in FLOATS else v for v in values))
        build.check(build.op("or", same, build.op("ne", place, pivot)), REPLAY_UNSTORED)
    build.add(reached)
