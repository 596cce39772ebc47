"""Tiling by index-set splitting: a block of the outer loop's trips is applied to each inner trip in turn.

    for block in blocks:
        for k in block: the rest of the body, and the inner trips near the diagonal, if there is one
        for j in the other inner trips, in parallel:
            for k in block: the inner body

In `y[j] += a[k, j] * x[k]` the element stays in a register meanwhile, as after unroll-and-jam. In an
elimination, a row takes several pivots while it is in the cache.

`rows_ahead` is the mirror image, and `around_shared_row` splits a loop at the one trip that ties the others.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from surefold.analysis.affine import AffineForms
from surefold.analysis.arithmetic.terms import at_most, below
from surefold.analysis.costs import Vectors
from surefold.analysis.dependences.graph import Access, DependenceGraph
from surefold.analysis.intervals import INT64
from surefold.analysis.variance import forward_slice, pinned, recomputed
from surefold.ir.nodes import Cell, For, Memory, Op, Order, Region, Verdict
from surefold.ir.operations import const, indices, is_atomic
from surefold.ir.walk import (
    carried_cells,
    clone,
    defined,
    effects_of,
    is_innermost,
    memory_accesses,
    memory_writes,
    ops,
    private_state,
    walk,
    wrapped_in,
    written_memories,
)
from surefold.support import compiler_options
from surefold.transforms.nests.building import NestBuilder, copy_of, is_long, is_proved_parallel, outer_folds
from surefold.transforms.nests.expansion import (
    CannotTransform,
    can_be_stored,
    changed_states,
    expanded,
    separate,
    shared_states,
    states,
)
from surefold.transforms.nests.interchange import inner_loops, keep_in_variables
from surefold.transforms.nests.versioning import Proposal
from surefold.transforms.parallel.threads import gets_threads
from surefold.transforms.scalar.dead_code import remove_dead
from surefold.transforms.vectorize.pivots import pivots_of

_COPIES, _PIVOTS, _TINY_BLOCK = 4, 8, 3  # Trips in a block, for an innermost loop and for a nest.
_MOST_NODES = 30  # Of a body that is copied.
_MOST_ACCESSES = 24
_SHORTEST_SIDE = 64  # Of a triangle. In a smaller one, most trips are near the diagonal.
_ROWS_PER_WORKER, _MOST_ROWS = 8, 64


def _main_loop(loop: For) -> For | None:
    """Of a small, long loop that keeps its order: its only inner nest, or else its only inner loop."""
    inner = [each for each in inner_loops(loop) if not is_innermost(each)] or inner_loops(loop)
    if len(inner) != 1 or not (is_long(loop) and is_long(inner[0])) or gets_threads(loop):
        return None
    is_plain = not (loop.verdict.scatters or loop.verdict.independent or effects_of(loop.body).allocates)
    is_small = sum(1 for _ in memory_accesses(loop.body)) <= _MOST_ACCESSES
    return inner[0] if is_plain and is_small and not any(f.by_position for f in outer_folds(loop)) else None


def _slopes(loop: For, inner: For) -> tuple[int | None, int | None]:
    if not pinned(loop).isdisjoint((inner.start, inner.stop)):
        return None, None
    forms = AffineForms([loop])
    return forms.step(inner.start, loop), forms.step(inner.stop, loop)


def may_jam(loop: For) -> bool:
    """A quick look: whether each trip updates the same elements, by a parallel loop."""
    inner = _main_loop(loop)
    if not (inner and is_proved_parallel(inner)) or carried_cells(inner.body) or outer_folds(inner):
        return False
    stores = list(memory_writes(inner.body))
    if not stores or any(op.code != "store" or is_atomic(op) for op in stores):
        return False
    moving = forward_slice([loop.index, *(op for op in ops(loop.body) if not op.effects.pure)], loop.body)
    staying = [moving.isdisjoint(op.args[:-1]) for op in stores]
    is_small = sum(1 for _ in walk(inner.body)) <= _MOST_NODES
    if not ((all(staying) and is_small) or (any(staying) and not is_innermost(inner))):
        return False
    return _slopes(loop, inner) in ((1, 0), (0, 0) if all(staying) else None)


def may_jam_a_nest(loop: For) -> bool:
    inner = _main_loop(loop)
    return bool(inner and not is_innermost(inner) and may_jam(loop))


def has_pivots(loop: For) -> bool:
    """Whether it may be jammed into a nest that starts beyond its index."""
    inner = _main_loop(loop)
    return bool(inner and may_jam_a_nest(loop) and _slopes(loop, inner)[0])


def jam(proposal: Proposal, around: Sequence[For] = (), adds_threads: bool = True) -> Region:
    """The ranges of the loops `around` it may show that two rows differ."""
    loop, build = proposal.loop, NestBuilder(span=proposal.loop.span)
    if not (may_jam(loop) and (inner := _main_loop(loop))):
        raise CannotTransform
    is_triangle, is_flat = _slopes(loop, inner)[0] == 1, is_innermost(inner)
    if is_triangle:
        start, stop = recomputed(proposal.build, loop, [inner.start, inner.stop], loop.start)
        proposal.trips(start, stop, _SHORTEST_SIDE)
    size = _TINY_BLOCK if compiler_options.current().tiny_tiles else _COPIES if is_flat else _PIVOTS
    rest = copy_of(loop)
    if is_flat:  # Its blocks must be whole.
        count = build.op("max", build.op("sub", loop.stop, loop.start), 0)
        filled = build.op("mul", build.op("floordiv", count, size), size)
        rest.start = loop.stop = build.index_of(loop, loop.start, filled)
    lasting = carried_cells(loop.body)
    whole, ends = replace(loop, body=list(loop.body)), [inner.start, inner.stop]
    before, middle, after = _around(loop, inner, most_recomputed=2)
    front, changed = middle[:-1], changed_states(before + after)
    passed = [state for state in states(front + inner.body) if state in changed]
    if not all(isinstance(state, Cell) and can_be_stored(state) for state in passed):
        raise CannotTransform
    if not changed_states(inner.body).isdisjoint(states(before + after)):
        raise CannotTransform
    scratch = {state: build.scratch(state.kind, [size]) for state in passed}

    with build.blocks(loop, size) as (begin, end):
        split, stop = recomputed(build, whole, ends, end if is_triangle else begin)
        with build.loop(begin, end) as near:
            near.schedule.changes = (f"jammed into its inner loop, {size} trips at a time",)
            values = {loop.index: near.index}
            build.region += clone(before, values)
            for state in passed:
                offset = build.count("sub", near.index, begin, size - 1)
                build.op("store", scratch[state], offset, build.op("get", attr=state))
            if is_triangle:
                build.region += clone(middle, values, private_state(inner.body))
                corner = build.region.pop()
                assert isinstance(corner, For)
                corner.stop, corner.order = build.op("min", split, stop), Order.SERIAL
                corner.schedule.wants_threads, corner.user = False, False
                build.add(corner)
            closing = clone(after, values)
            build.region += closing
        with build.loop(split, stop, independent=True, like=inner) as far:
            far.order, far.name = inner.order, inner.name
            far.schedule.wants_threads = inner.schedule.wants_threads or (adds_threads and not is_flat)
            with build.loop(begin, end, like=loop) as steps:
                offset = build.count("sub", steps.index, begin, size - 1)
                values = {loop.index: steps.index, inner.index: far.index}
                expanded(build, front + inner.body, values, passed, lambda state: (scratch[state], offset))
    remove_dead(build.region, lasting)
    graph = DependenceGraph(build.region)
    late = set(ops(closing))
    first, second = graph.forms.of(steps.index), graph.forms.of(near.index)
    for moved in _array_accesses(graph, far):
        for other in _array_accesses(graph, near):
            if graph.may_conflict(moved, other, (at_most if other.op in late else below)(first, second)):
                raise CannotTransform
    _require_independence(graph, far)
    if not (is_flat or is_triangle):
        proposal.unfinished = far
    elif is_flat:
        with suppress(CannotTransform):
            keep_in_variables(far.body, steps, wrapped_in(around, build.region))
        _unroll(far.body, steps, size)
        build.add(rest)
    return build.region


def _around(loop: For, inner: For, **limits: int) -> list[Region]:
    """What comes before the inner loop, that loop, and what comes after, as separate parts."""
    place = loop.body.index(inner)
    parts: list[Region] = [loop.body[:place], [inner], loop.body[place + 1 :]]
    return separate(parts, written_memories(loop.body), **limits)


def _unroll(home: Region, loop: For, trips: int) -> None:
    """Each copy of a load then goes along one row, which the processor can fetch ahead."""
    build = NestBuilder(span=loop.span)
    for trip in range(trips):
        index = build.op("assume", build.op("add", loop.start, trip), attr=INT64)
        build.region += clone(loop.body, {loop.index: index}, private_state(loop.body))
    position = home.index(loop)
    home[position : position + 1] = build.region


def _array_accesses(graph: DependenceGraph, loop: For) -> list[Access]:
    return [access for access in graph.inside(loop) if isinstance(access.target, Memory)]


def _require_independence(graph: DependenceGraph, loop: For) -> None:
    if loop not in graph.info.loops or graph.carried_by(loop):
        raise CannotTransform


def may_run_rows_ahead(loop: For) -> bool:
    """A quick look: whether each row meets all those before it, in a nest, as in a factorisation."""
    inner = _main_loop(loop)
    if not inner or is_innermost(inner) or carried_cells(loop.body) or outer_folds(loop):
        return False
    return not is_proved_parallel(inner) and _slopes(loop, inner) == (0, 1)


def rows_ahead(vectors: Vectors, proposal: Proposal) -> Region:
    """A block's rows meet the rows of earlier blocks in parallel, and then each other in order."""
    loop, build = proposal.loop, NestBuilder(span=proposal.loop.span)
    if not (may_run_rows_ahead(loop) and (inner := _main_loop(loop))):
        raise CannotTransform
    proposal.trips(loop.start, loop.stop, _SHORTEST_SIDE // 2)
    whole, ends = replace(loop, body=list(loop.body)), [inner.start, inner.stop]
    before, middle, after = _around(loop, inner)
    kept = shared_states([before, middle, after])
    if not {*carried_cells(inner.body), *outer_folds(inner)} <= {*kept}:
        raise CannotTransform
    if any(fold.by_position for fold in outer_folds(inner)):
        raise CannotTransform
    each = _ROWS_PER_WORKER * min(2, vectors.bits // 128)  # So that they fill a step's lanes.
    size = build.count("min", build.op("mul", build.workers(), each), _MOST_ROWS, _MOST_ROWS)
    size = const(_TINY_BLOCK) if compiler_options.current().tiny_tiles else size
    scratch = {state: build.scratch(state.kind, [_MOST_ROWS], zeroed=True) for state in kept}

    def each_row(part: Region, begin: Op, end: Op, is_far: bool) -> For:
        with build.loop(begin, end, is_far, like=loop) as made:
            offset = build.count("sub", made.index, begin, _MOST_ROWS - 1)
            expanded(build, part, {loop.index: made.index}, kept, lambda state: (scratch[state], offset))
        return made

    with build.blocks(loop, size) as (begin, end):
        start, stop = recomputed(build, whole, ends, begin)
        split = build.op("sub", stop, 1)
        resumed = build.op("max", start, split)
        far = each_row(before + middle, begin, end, True)
        near = each_row(middle + after, begin, end, False)
    inner_loops(far)[-1].stop, inner_loops(near)[0].start = split, resumed
    far.schedule.wants_threads = True
    far.schedule.changes = ("split, so that a block of rows meets the rows before it in parallel",)
    remove_dead(build.region)
    graph = DependenceGraph(build.region)
    _require_independence(graph, far)
    earlier = below(graph.forms.of(near.index), graph.forms.of(far.index))
    for moved in _array_accesses(graph, far):
        if any(graph.may_conflict(moved, other, earlier) for other in _array_accesses(graph, near)):
            raise CannotTransform
    return build.region


def _shared_row(loop: For) -> Op | None:
    """The one place that all trips read, though one of them may write it, as `k` in `d[i, j], d[k, j]`."""
    if is_proved_parallel(loop) or loop.verdict.scatters or carried_cells(loop.body) or outer_folds(loop):
        return None
    if not is_long(loop) or gets_threads(loop) or any(op.code != "store" for op in memory_writes(loop.body)):
        return None
    places = {place for found in (pivots_of(loop) or {}).values() for place in found.places}
    return places.pop() if len(places) == 1 and places.isdisjoint(defined([loop])) else None


def shares_a_row(loop: For) -> bool:
    return _shared_row(loop) is not None


def around_shared_row(proposal: Proposal) -> Region:
    """The trips before that row's are independent, and so are those after it."""
    loop, build = proposal.loop, NestBuilder(span=proposal.loop.span)
    if not (row := _shared_row(loop)):
        raise CannotTransform
    forms = AffineForms([loop])
    for memory, (axis, _) in (pivots_of(loop) or {}).items():
        stores = (op for op in ops(loop.body, "store") if op.args[0].attr is memory)
        if any(forms.of(indices(store)[axis]) != forms.of(loop.index) for store in stores):
            raise CannotTransform
    first = build.op("min", build.op("max", row, loop.start), loop.stop)
    after = build.op("add", first, build.op("from_bool", build.op("lt", first, loop.stop)))
    ends = loop.start, first, build.op("assume", after, attr=INT64), loop.stop
    with build.loop(0, 3) as piece:
        is_first, is_second = (build.op("eq", piece.index, k) for k in (0, 1))
        loop.start, loop.stop = (
            build.op("select", is_first, a, build.op("select", is_second, b, c))
            for a, b, c in (ends[:3], ends[1:])
        )
        loop.verdict, loop.schedule.wants_threads = Verdict(independent=True), True
        loop.schedule.changes = ("split, around the row that all trips read",)
        build.add(loop)
    return build.region
