"""Loop distribution for a loop that must keep its order, and whose trips each wait for a longer float sum.

    for block in blocks:
        for j in block: the terms that no earlier trip of the block affects, in vector lanes
        for j in block: the other terms, and the rest of the body

So the sums of a triangular solver overlap, though each still takes its terms in order.
"""

from dataclasses import replace

from surefold.analysis.arithmetic.terms import at_most, below
from surefold.analysis.costs import Vectors, constant_trips
from surefold.analysis.dependences.graph import DependenceGraph
from surefold.analysis.variance import backward_slice, from_index, pinned, recomputed
from surefold.ir.nodes import Fold, For, If, Kind, Node, Op, Order, Region
from surefold.ir.operations import FLOATS, extents, indices, item_size
from surefold.ir.walk import (
    carried_cells,
    clone,
    defined,
    effects_of,
    escapes,
    is_innermost,
    memory_writes,
    ops,
    substitute,
    walk,
)
from surefold.support import compiler_options
from surefold.transforms.nests.building import NestBuilder, is_proved_parallel, outer_folds
from surefold.transforms.nests.expansion import CannotTransform, State, changed_states, expanded, states
from surefold.transforms.nests.extremes import Extremes
from surefold.transforms.nests.interchange import inner_loops, keep_in_variables, stays_in_place
from surefold.transforms.nests.versioning import Proposal, may_fail
from surefold.transforms.scalar.dead_code import remove_dead
from surefold.transforms.vectorize.replay import place_of

_BLOCK, _TINY_BLOCK = 8, 2
_FEWEST_TERMS = 8
_MOST_OPERATIONS = 24  # In a term. A longer one has enough to do while it waits.


def may_sum_ahead(loop: For) -> bool:
    """A quick look: whether it can have no lanes itself, and its first inner loop is a chain of floats."""
    inner = inner_loops(loop)
    if not inner or (is_proved_parallel(loop) and not carried_cells(loop.body)):
        return False
    if loop.order is not Order.SERIAL or not all(map(is_innermost, inner)) or outer_folds(loop):
        return False
    depth = inner[0]
    is_short = any((constant_trips(each) or _FEWEST_TERMS) < _FEWEST_TERMS for each in (loop, depth))
    if is_short or depth.stop not in from_index(loop) or not all(isinstance(node, Op) for node in depth.body):
        return False
    updates = list(ops(depth.body, "fold", "set", "store"))
    return bool(updates) and all(_is_a_link(op, depth) for op in updates)


def _is_a_link(update: Op, depth: For) -> bool:
    if update.code == "store":
        return update.args[-1].kind in FLOATS and stays_in_place(update, depth)
    return update.attr.kind in FLOATS and not (
        isinstance(update.attr, Fold) and update.attr.operator != "ordered"
    )


def sum_ahead(vectors: Vectors, proposal: Proposal) -> Region:
    """The loop may still have checks, so long as they come after the sum."""
    loop, build = proposal.loop, NestBuilder(span=proposal.loop.span)
    if not may_sum_ahead(loop) or loop.verdict.one_by_one or escapes(loop.body):
        raise CannotTransform
    depth = inner_loops(loop)[0]
    if len(depth.body) > _MOST_OPERATIONS or depth.start in defined([loop]) or depth.stop in pinned(loop):
        raise CannotTransform
    _keep_elements(proposal, depth)
    before = loop.body[: loop.body.index(depth)]
    starts = {
        state: _start_of(state, before) for state in states(depth.body) if state in changed_states(depth.body)
    }
    ahead, first = _sums_alone(loop, before, depth, list(starts.values())), Op("index", Kind.INT)
    with build.into([]) as bound:
        (common,) = recomputed(build, loop, [depth.stop], first)
    alone = inner_loops(ahead)[0]
    alone.stop = common
    if may_fail([*before, depth]):
        raise CannotTransform
    _require_independence(loop, ahead, first, bound, before)

    size = max(_BLOCK, vectors.bits // 8 // min(item_size(state.kind.value) for state in starts))
    size = _TINY_BLOCK if compiler_options.current().tiny_tiles else size
    count = proposal.trips(loop.start, loop.stop, size)
    totals = {state: build.scratch(state.kind, [size]) for state in starts}
    with build.loop(0, build.pieces(count, size)) as block:
        offset, length = build.piece(block.index, size, count, size)
        begin = build.index_of(loop, loop.start, offset)
        substitute(bound, {first: begin})
        build.region += bound
        alone.stop = common = begin if common is first else common
        with build.loop(0, length, independent=True, like=loop) as lane:
            lane.schedule.width = size
            lane.schedule.changes = (f"its sums run ahead, {size} at a time",)
            values = {ahead.index: build.index_of(loop, begin, lane.index)}
            expanded(build, ahead.body, values, list(starts), lambda state: (totals[state], lane.index))
        loop.start, loop.stop = begin, build.index_of(loop, begin, length)
        depth.start = build.op("max", depth.start, common)
        build.add(loop)
    with build.into([]) as resuming:
        place = build.count("sub", loop.index, begin, size - 1)
        for state, start in starts.items():
            start.args = (build.op("load", totals[state], place),)
    loop.body[:0] = resuming
    remove_dead([loop], carried_cells(loop.body))
    return build.region


def _keep_elements(proposal: Proposal, depth: For) -> None:
    """Puts the elements that the sum updates in variables, though it may have no terms."""
    loop, build = proposal.loop, NestBuilder(span=depth.span)
    known, home = set(walk(loop.body)), list[Node]([depth])
    keep_in_variables(home, depth, loop)
    place, position = home.index(depth), loop.body.index(depth)
    if len(home) == 1:
        return
    build.add(If(build.op("lt", depth.start, depth.stop), home[place + 1 :], []))
    loop.body[position : position + 1] = home[: place + 1] + build.region
    earlier = list(memory_writes(loop.body[:position]))
    extremes, tests = Extremes(proposal.build, loop), proposal.build
    for load in (op for op in ops(home[:place], "load") if op not in known):
        if earlier and earlier[-1] in loop.body and place_of(earlier[-1]) == place_of(load):
            substitute(loop.body, {load: earlier[-1].args[-1]})
            continue
        for index, extent in zip(indices(load), extents(load.args[0]), strict=True):
            if not (ends := extremes.of(index)) or extent in defined([loop]):
                raise CannotTransform
            proposal.require(
                tests.all_of(tests.at_most(0, ends[0]), tests.at_most(tests.op("add", ends[1], 1), extent))
            )


def _start_of(state: State, before: Region) -> Op:
    """What gives a total its first value, if nothing else before the sum touches it."""
    uses = [op for op in ops(before) if op.attr is state]
    if len(uses) != 1 or uses[0] not in before or uses[0].code not in ("set", "open"):
        raise CannotTransform
    return uses[0]


def _sums_alone(loop: For, before: Region, depth: For, starts: list[Op]) -> For:
    """A copy of the loop that only computes the totals. They keep their variables."""
    needed = backward_slice([*starts, *ops(depth.body)], before + depth.body)
    front = [node for node in before if node in needed]
    changing = changed_states(loop.body) - changed_states(depth.body)
    if any(op.attr in changing for op in ops([*front, depth]) if isinstance(op.attr, State)):
        raise CannotTransform
    effects = effects_of([*front, depth])
    if effects.writes_memory or effects.allocates or effects.in_order:
        raise CannotTransform
    (made,) = clone([For(loop.index, loop.start, loop.stop, [*front, depth])], {})
    assert isinstance(made, For)
    return made


def _require_independence(loop: For, ahead: For, first: Op, bound: Region, before: Region) -> None:
    """The sums must grow longer, and no store may touch what a later trip of its block sums ahead."""
    rest, start = replace(loop, start=first), loop.start
    graph = DependenceGraph(
        [For(first, start, loop.stop, [*bound, early := replace(ahead, start=first), rest])]
    )
    growth = graph.forms.step(inner_loops(loop)[0].stop, rest)
    if growth is None or growth <= 0:
        raise CannotTransform
    writer, reader = graph.forms.of(loop.index), graph.forms.of(ahead.index)
    loads, soon = [each for each in graph.inside(early) if each.op.effects.reads_memory], set(ops(before))
    for store in (each for each in graph.inside(rest) if each.op.effects.writes_memory):
        comes_first = (at_most if store.op in soon else below)(writer, reader)
        if any(graph.may_conflict(store, load, comes_first) for load in loads):
            raise CannotTransform
