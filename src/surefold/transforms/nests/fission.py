"""Strip-mining with loop distribution: each part of a body runs for a whole block of trips, in turn.

    for block in blocks:
        for i in block: first part
        for i in block: second part

A part that waits for no earlier trip then has threads and lanes, and one that is a contraction is tiled.
The variables and scratch arrays that pass between parts get an element, or a row, for each trip of a block.
"""

from itertools import pairwise
from typing import NamedTuple

from surefold.analysis.aliases import may_ever_alias
from surefold.analysis.dependences.graph import DependenceGraph
from surefold.ir.nodes import Cell, Fold, For, If, Memory, Node, Op, Order, Region
from surefold.ir.operations import FLOATS, can_fail, const, extents, item_size
from surefold.ir.walk import (
    carried_cells,
    defined,
    effects_of,
    escapes,
    free_values,
    is_innermost,
    memory_accesses,
    memory_writes,
    ops,
    users,
    walk,
    written_memories,
)
from surefold.support import compiler_options
from surefold.support.sum_tree import LEAF
from surefold.support.system import cache_sizes
from surefold.transforms.nests.building import NestBuilder, is_long, outer_folds
from surefold.transforms.nests.contractions import may_hold_one
from surefold.transforms.nests.expansion import (
    CannotTransform,
    expanded,
    separate,
    shared_states,
    states,
)
from surefold.transforms.nests.interchange import inner_loops, stays_in_place
from surefold.transforms.nests.versioning import Proposal, clamped, may_fail
from surefold.transforms.parallel.threads import could_have_threads

_FEWEST_TRIPS, _MOST_TRIPS, _TINY_BLOCK = 64, 2048, 3  # Of a block.
_BLOCK_WORK = 2**20  # Scalar instructions, which repay waking the workers.
_MOST_ACCESSES = 40  # Whose subscripts are compared pair by pair.
_MOST_SCRATCH = 2**16  # Elements of one trip's array.


class _Part(NamedTuple):
    nodes: Region
    is_independent: bool


def may_distribute(loop: For) -> bool:
    """A quick look: whether a contraction shares its body, or a long sum runs in a loop that keeps order."""
    inner = inner_loops(loop)
    if not (inner and is_long(loop)) or any(fold.operator == "prefix" for fold in outer_folds(loop)):
        return False
    if loop.verdict.scatters or (loop.order is Order.TRUSTED and outer_folds(loop)):
        return False  # The latter's trips are tasks with private copies, which would lose their threads.
    if len(inner) > 1 and may_hold_one(loop):
        return True
    return not could_have_threads(loop) and loop.order is Order.SERIAL and any(map(_waits_for_a_sum, inner))


def _waits_for_a_sum(loop: For) -> bool:
    if not (is_long(loop) and is_innermost(loop)):
        return is_long(loop) and any(map(_waits_for_a_sum, inner_loops(loop)))
    return (
        any(fold.operator in ("ordered", "tree") for fold in outer_folds(loop))
        or any(cell.kind in FLOATS for cell in carried_cells(loop.body))
        or any(op.args[-1].kind in FLOATS and stays_in_place(op, loop) for op in ops(loop.body, "store"))
    )


def distribute(proposal: Proposal) -> Region:
    """The loop may still have checks, so long as the parts before them change nothing but scratch."""
    loop, build = proposal.loop, NestBuilder(span=proposal.loop.span)
    arrays = _scratch_arrays(loop)
    _shorten_lifetimes(loop.body)
    if loop.verdict.one_by_one or escapes(loop.body) or effects_of(loop.body).in_order:
        raise CannotTransform
    parts = _parts(loop, arrays)
    is_parallel = all(part.is_independent for part in parts)
    lasting = {*carried_cells(loop.body), *outer_folds(loop)}
    count = proposal.trips(loop.start, loop.stop, 4)
    shapes = {array: _small_shape(proposal, array) for array in arrays}
    size = _block_size(proposal, build, count, shapes, is_parallel and not lasting)
    # Not sooner, since the proposal would take the values that this recomputes for invariants.
    bodies = separate([part.nodes for part in parts], written_memories(loop.body))
    kept = shared_states(bodies)
    if not lasting.isdisjoint(kept):
        raise CannotTransform
    pieces = build.pieces(count, size)
    with build.tasks(pieces, loop) if is_parallel and not lasting else build.loop(0, pieces) as blocks:
        offset, length = build.piece(blocks.index, size, count, _MOST_TRIPS)
        begin = build.index_of(loop, loop.start, offset)
        scratch = {state: build.scratch(state.kind, [length], zeroed=True) for state in kept}
        wider = {
            array: build.scratch(array.attr.dtype, [length, *shape], zeroed=array.args[0].attr.zeroed)
            for array, shape in shapes.items()
        }
        for part, body in zip(parts, bodies, strict=True):
            with build.loop(begin, build.index_of(loop, begin, length), part.is_independent, loop) as made:
                made.order = Order.EXACT if part.is_independent else Order.SERIAL
                made.schedule.changes = ("distributed over its statements, a block at a time",)
                made.name, place = loop.name, build.count("sub", made.index, begin, _MOST_TRIPS - 1)
                own = {state: state for state in states(body) if state in lasting}
                values = {loop.index: made.index}
                places = {state: (buffer, place) for state, buffer in scratch.items()}
                expanded(build, body, values, kept, places.__getitem__, own)
            for op in (op for op in memory_accesses(made.body) if op.args[0] in wider):
                op.args = (wider[op.args[0]], place, *op.args[1:])
    proposal.unfinished = blocks
    return build.region


def _shorten_lifetimes(body: Region) -> None:
    """A body gets its variables first and sets them last, which would tie all its statements together."""
    for cell in carried_cells(body):
        uses = [op for op in ops(body) if op.attr is cell]
        if [op.code for op in uses] != ["get", "set"] or not all(op in body for op in uses):
            continue
        reading, writing = uses
        body.remove(reading)
        first = next(k for k, node in enumerate(body) if node is writing or reading in free_values([node]))
        body.insert(first, reading)
        body.remove(writing)
        body.insert(1 + max(body.index(op) for op in (reading, *writing.args) if op in body), writing)


def _scratch_arrays(loop: For) -> list[Op]:
    """Those that each trip makes anew. They must be used only by their subscripts."""
    using, inside = users(loop.body), defined([loop])
    found = []
    for made in (node for node in loop.body if isinstance(node, Op) and node.code == "allocate"):
        buffer, *others = using[made] or [made]
        if others or not (isinstance(buffer, Op) and buffer.code == "buffer" and buffer in loop.body):
            raise CannotTransform
        by_subscripts = all(isinstance(op, Op) and op.code in ("load", "store") for op in using[buffer])
        if not (by_subscripts and inside.isdisjoint(extents(buffer))) or buffer.attr is not made.attr.memory:
            raise CannotTransform
        found.append(buffer)
    return found


def _small_shape(proposal: Proposal, array: Op) -> list[Op]:
    build, size = proposal.build, const(1)
    shape = [clamped(build, extent, 0, _MOST_SCRATCH + 1) for extent in extents(array)]
    for extent in shape:
        size = build.op("min", build.op("mul", size, extent), _MOST_SCRATCH + 1)
        proposal.require(build.at_most(extent, _MOST_SCRATCH))
    proposal.require(build.at_most(size, _MOST_SCRATCH))
    return shape


def _block_size(
    proposal: Proposal, build: NestBuilder, count: Op, shapes: dict[Op, list[Op]], are_tasks: bool
) -> Op:
    """Its scratch stays in the cache. A serial loop's is just long enough to repay threads."""
    has_tree = any(fold.by_position for fold in outer_folds(proposal.loop))  # It is cut only between leaves.
    if compiler_options.current().tiny_tiles:
        return const(LEAF if has_tree else _TINY_BLOCK)
    row = const(1)
    for array, shape in shapes.items():
        size = const(item_size(array.attr.dtype))
        for extent in shape:
            size = build.count("mul", size, extent)
        row = build.op("add", row, size)
    most = build.op("floordiv", cache_sizes()[1] // 4, row)
    if not (are_tasks or shapes):
        each = proposal.work_inside(proposal.loop)
        most = build.op("floordiv", _BLOCK_WORK, build.op("max", each, 1))
    most = build.op("min", build.op("max", most, _FEWEST_TRIPS), _MOST_TRIPS)
    blocks = build.pieces(count, most)
    blocks = build.rounded_up(blocks, build.workers()) if are_tasks else blocks
    return build.count(
        "min",
        build.rounded_up(build.pieces(count, blocks), LEAF if has_tree else 16),
        _MOST_TRIPS,
        _MOST_TRIPS,
    )


def _parts(loop: For, arrays: list[Op]) -> list[_Part]:
    """The body, cut wherever that is legal and of use, and without the making of its scratch arrays."""
    making = {*arrays, *(array.args[0] for array in arrays)}
    body = [node for node in loop.body if node not in making]
    statements = _statements(body, arrays)
    carried = _ties(loop, {node: k for k, nodes in enumerate(statements) for node in walk(nodes)})
    if may_fail([loop]):  # All that could be seen, or could raise, stays in one loop and in order.
        carried.add((len(statements) - 1, _first_visible(loop, statements, arrays)))
    cuts = [k for k in range(1, len(statements)) if not any(sink < k <= source for source, sink in carried)]

    def part(first: int, stop: int) -> _Part:
        is_tied = any(first <= source < stop and first <= sink < stop for source, sink in carried)
        return _Part([node for nodes in statements[first:stop] for node in nodes], not is_tied)

    def is_contraction(part: _Part) -> bool:
        return may_hold_one(For(loop.index, loop.start, loop.stop, part.nodes))

    kept = [0]
    for cut, stop in pairwise([*cuts, len(statements)]):
        left, right, both = part(kept[-1], cut), part(cut, stop), part(kept[-1], stop)
        frees_one = not both.is_independent and any(_gains(each) for each in (left, right))
        has_loops = [any(isinstance(node, For) for node in each.nodes) for each in (left, right)]
        if frees_one or (
            any(map(is_contraction, (left, right))) and (all(has_loops) or _stores(left, right))
        ):
            kept.append(cut)
    if len(kept) < 2:
        raise CannotTransform
    return [part(first, stop) for first, stop in pairwise([*kept, len(statements)])]


def _ties(loop: For, number: dict[Node, int]) -> set[tuple[int, int]]:
    """Pairs of statements, of which the second may wait for the first in an earlier trip."""
    graph = DependenceGraph([loop])
    if sum(1 for _ in memory_accesses(loop.body)) <= _MOST_ACCESSES:
        pairs = ((found.source.op, found.sink.op) for found in graph.carried_by(loop))
        return {
            (number[first], number[second]) for first, second in pairs if first in number and second in number
        }
    shared = [
        each for each in graph.inside(loop) if each.op in number and not graph.is_private(each.target, loop)
    ]
    ties = set()
    for target in {each.target for each in shared if each.writes}:
        places = [number[each.op] for each in shared if _may_be_the_same(each.target, target)]
        ties.add((max(places), min(places)))
    return ties


def _may_be_the_same(first: object, second: object) -> bool:
    if isinstance(first, Memory) and isinstance(second, Memory):
        return may_ever_alias(first, second)
    return first is second


def _first_visible(loop: For, statements: list[Region], arrays: list[Op]) -> int:
    for k, nodes in enumerate(statements):
        stores_outside = any(op.args[0] not in arrays for op in memory_writes(nodes))
        so_far = loop.body[: loop.body.index(nodes[-1]) + 1]
        if stores_outside or may_fail([For(loop.index, loop.start, loop.stop, so_far)]):
            return k
    return len(statements) - 1


def _gains(part: _Part) -> bool:
    return part.is_independent and any(isinstance(n, For) and _waits_for_a_sum(n) for n in part.nodes)


def _stores(*parts: _Part) -> bool:
    return all(any(ops(part.nodes, "store")) for part in parts)


def _statements(body: Region, arrays: list[Op]) -> list[Region]:
    """A loop goes with what starts and ends its variables. Arithmetic goes with what comes before it."""
    found: list[Region] = [[]]
    written, carried = {op.args[0] for op in memory_writes(body)} - {*arrays}, carried_cells(body)
    reloads = {op for op in ops(body, "load") if op.args[0] in written}  # Each may wait for an earlier trip.
    for node in body:
        if isinstance(node, For):
            own, start = set(states([node])), len(found[-1])
            while start and _is_one_of(found[-1][start - 1], own):
                start -= 1
            found[-1:] = [found[-1][:start], [*found[-1][start:], node]]
        elif _starts_a_statement(node) or node in reloads or _is_one_of(node, {*carried}):
            found.append([node])
        else:
            found[-1].append(node)
    merged: list[Region] = [[]]
    for nodes in found:  # Arithmetic with nothing before it goes with what follows.
        is_idle = not any(isinstance(node, For | If) or _starts_a_statement(node) for node in merged[-1])
        merged[-1:] = [merged[-1] + nodes] if is_idle else [merged[-1], nodes]
    return merged


def _is_one_of(node: Node, own: set[Cell | Fold]) -> bool:
    return isinstance(node, Op) and isinstance(node.attr, Cell | Fold) and node.attr in own


def _starts_a_statement(node: Node) -> bool:
    return not isinstance(node, Op) or node.effects.writes_memory or node.code == "fold" or can_fail(node)
