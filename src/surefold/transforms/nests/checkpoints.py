"""Threads for an independent `range` loop that may raise, and whose stores the caller would then see.

The part of each array that it can write is saved first. If the threads fail, that is put back and the loop
runs in order, so that it stops with just the earlier iterations done.
"""

from contextlib import ExitStack
from functools import partial, reduce
from typing import NamedTuple

from surefold.analysis.aliases import roots
from surefold.analysis.costs import scalar_work
from surefold.ir.nodes import Attempt, For, If, Memory, Op, Region
from surefold.ir.operations import const, extents, indices
from surefold.ir.versioning import can_retry, insert_before, try_first
from surefold.ir.walk import defined, is_innermost, memory_writes, ops
from surefold.support import compiler_options
from surefold.support.abi import MAX_EXTENT
from surefold.transforms.nests.building import NestBuilder, copy_of
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.extremes import Extremes
from surefold.transforms.nests.versioning import Proposal, clamped, may_fail, put_in_place_of_twin

_MOST_SAVED = 2**22  # Elements.
_LEAST_WORK = 200_000  # Scalar instructions in all,
_WORK_PER_SAVED = 20  # and for each element that is saved.


class _Box(NamedTuple):
    """A block of a buffer's elements."""

    buffer: Op
    firsts: list[Op]
    counts: list[Op]


class Checkpoint:
    """Where the loop can write. It is worked out with `build`, before the loop."""

    def __init__(self, build: NestBuilder, loop: For) -> None:
        self.boxes = [_box(build, loop, *each) for each in _shared_stores(loop).items()]
        sizes = (reduce(partial(_product, build), box.counts, const(1)) for box in self.boxes)
        self.size = reduce(partial(build.op, "add"), sizes, const(0))
        self.is_small = build.at_most(self.size, _MOST_SAVED)


def thread_with_checkpoint(home: Region, loop: For) -> None:
    if not can_retry(home, loop) or (is_innermost(loop) and scalar_work(loop, 0) < _WORK_PER_SAVED):
        raise CannotTransform
    proposal = Proposal(loop)
    build = proposal.build
    checkpoint = Checkpoint(build, loop)
    proposal.require(build.all_of(checkpoint.is_small, build.at_most(2, build.workers())))
    if not compiler_options.current().tiny_tiles:
        least = build.op("add", build.op("mul", checkpoint.size, _WORK_PER_SAVED), _LEAST_WORK)
        proposal.require(build.at_most(least, proposal.work(loop)))
    copy = copy_of(loop)
    copy.schedule.wants_threads, copy.schedule.changes = True, ("checkpointed for threads",)
    attempt_first(home, loop, build.region, proposal.pays, [copy], checkpoint)


def attempt_first(
    home: Region, loop: For, tests: Region, condition: Op, version: Region, checkpoint: Checkpoint | None
) -> None:
    """The `tests` compute the condition. The loop runs only if that is false, or if the version fails."""
    if may_fail([*tests, If(condition, [], [])]):
        raise CannotTransform
    insert_before(home, loop, tests)
    trial, copy, _ = try_first(home, loop)
    put_in_place_of_twin(trial, copy, loop, version)
    attempt = next(node for node in home if isinstance(node, Attempt) and node.body is trial)
    saving, restoring = NestBuilder(span=loop.span), NestBuilder(attempt.fallback, loop.span)
    for box in checkpoint.boxes if checkpoint else ():
        spare = saving.scratch(box.buffer.attr.dtype, box.counts)
        _copy(saving, box, spare, back=False)
        _copy(restoring, box, spare, back=True)
    home[home.index(attempt)] = If(condition, [*saving.region, attempt], [])


def _shared_stores(loop: For) -> dict[Op, list[Op]]:
    """By buffer, those to memory that outlives an iteration."""
    inside, found = defined([loop]), dict[Op, list[Op]]()
    own: set[Memory] = {op.attr.memory for op in ops(loop.body, "allocate")}
    for store in memory_writes(loop.body):
        buffer = store.args[0]
        if store.code != "store":
            raise CannotTransform
        if not roots(buffer.attr) <= own:
            if buffer in inside:
                raise CannotTransform
            found.setdefault(buffer, []).append(store)
    return found


def _box(build: NestBuilder, loop: For, buffer: Op, stores: list[Op]) -> _Box:
    extremes, box = Extremes(build, loop), _Box(buffer, [], [])
    for axis, extent in enumerate(extents(buffer)):
        places = dict.fromkeys(indices(store)[axis] for store in stores)
        ends = [found for place in places if (found := extremes.of(place))]
        first, stop = const(0), extent
        if len(ends) == len(places):
            lows = (clamped(build, lo, 0, MAX_EXTENT) for lo, _ in ends)
            highs = (clamped(build, hi, -1, MAX_EXTENT) for _, hi in ends)
            first = reduce(partial(build.op, "min"), lows)
            stop = build.op("min", build.op("add", reduce(partial(build.op, "max"), highs), 1), extent)
        box.firsts.append(first)
        box.counts.append(clamped(build, build.op("sub", stop, first), 0, _MOST_SAVED + 1))
    return box


def _product(build: NestBuilder, first: Op, second: Op) -> Op:
    return build.op("min", build.op("mul", first, second), _MOST_SAVED + 1)


def _copy(build: NestBuilder, box: _Box, spare: Op, back: bool) -> None:
    with ExitStack() as nest:
        loops = [nest.enter_context(build.loop(0, count, independent=not back)) for count in box.counts]
        for loop in loops:
            loop.schedule.cold = back
        own = [spare, *(loop.index for loop in loops)]
        shared = [box.buffer, *map(partial(build.count, "add"), box.firsts, own[1:])]
        source, target = (own, shared) if back else (shared, own)
        build.op("store", *target, build.op("load", *source))
