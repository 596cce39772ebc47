"""Lets a loop have lanes although it reads the array that it writes, a fixed distance away.

A step loads before it stores. That is right for an element that a later iteration writes, as in
`v[j] = f(v[j + 1])`, and for one that an earlier step wrote. Only a nearer one has the step replayed.
"""

from typing import NamedTuple

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_alias, overlaps_itself
from surefold.analysis.arithmetic.terms import varies
from surefold.analysis.intervals import INT64, bounds, within
from surefold.ir.attributes import Lane
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Memory, Op, Region
from surefold.ir.operations import EXACTLY, indices, is_atomic
from surefold.ir.walk import all_regions, defined, is_innermost, memory_accesses, ops
from surefold.transforms.vectorize.side_exits import REPLAY_UNSTORED

_NEAREST = 16  # Of a recurrence at a constant distance. A nearer one would seldom fill a step.


class Shift(NamedTuple):
    """Along this axis, an array's accesses all move by `step` with each iteration."""

    axis: int
    step: int


def find_shifts(loop: For) -> dict[Memory, Shift] | None:
    """For each array that the loop writes; or None if its iterations may meet in another way."""
    accesses = list(memory_accesses(loop.body))
    if not (loop.user and is_innermost(loop)) or any(op.attr.by_position for op in ops(loop.body, "fold")):
        return None
    if any(op.code not in ("load", "store") or is_atomic(op) for op in accesses):
        return None
    forms, inside = AffineForms([loop]), defined(loop.body)
    found: dict[Memory, Shift] = {}
    for buffer in dict.fromkeys(op.args[0] for op in accesses if op.code == "store"):
        same = [op for op in accesses if may_alias(op.args[0].attr, buffer.attr)]
        if buffer in inside or overlaps_itself(buffer.attr) or any(op.args[0] is not buffer for op in same):
            return None
        shifts = (_along(forms, loop, same, axis) for axis in range(len(indices(same[0]))))
        if not (shift := next(filter(None, shifts), None)):
            return None
        found[buffer.attr] = shift
    return found


def _along(forms: AffineForms, loop: For, accesses: list[Op], axis: int) -> Shift | None:
    first = next(k for k, op in enumerate(accesses) if op.code == "store")
    places = [indices(op)[axis] for op in accesses]
    step = forms.step(places[first], loop)
    # A subscript that wraps would not lie between its first and last lanes.
    if step not in (1, -1) or not all(
        None not in ends and within(ends, INT64) for ends in map(bounds, places)
    ):
        return None
    for k, place in enumerate(places):
        behind = (forms.of(places[first]) - forms.of(place)) * step
        if varies(behind, loop) or (k > first and (behind.terms or behind.constant)):
            return None
        if not behind.terms and 0 < behind.constant < _NEAREST:
            return None
    return Shift(axis, step)


def watch_shifts(body: Region, shifts: dict[Memory, Shift]) -> None:
    """The body is a vector form's. A test before each store covers the loads that came before it."""
    forms = AffineForms(body)
    loads: list[Op] = []
    for op in list(ops(body, "load", "store")):
        if op.args[0].attr not in shifts:
            continue
        if op.code == "load":
            loads.append(op)
            continue
        (axis, step), build = shifts[op.args[0].attr], Builder(span=op.span)
        place = indices(op)[axis]
        for other in dict.fromkeys(indices(load)[axis] for load in loads if load.args[0] is op.args[0]):
            gap = (forms.of(place) - forms.of(other)) * step
            if gap.terms or gap.constant > 0:
                _require_apart(build, place, other, step)
        home = next(region for region in all_regions(body) if op in region)
        home[home.index(op) : home.index(op)] = build.region


def _require_apart(build: Builder, stored: Op, loaded: Op, step: int) -> None:
    """The loads start at or beyond the step's first store, or end before it."""
    first = build.op("lane", stored, attr=Lane.FIRST)
    start, end = (build.op("lane", loaded, attr=lane) for lane in Lane)
    ahead, behind = (
        build.op(code, *pair[::step], attr=EXACTLY)
        for code, pair in (("le", (first, start)), ("lt", (end, first)))
    )
    build.check(build.op("or", ahead, behind), REPLAY_UNSTORED)
