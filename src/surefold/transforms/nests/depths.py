"""Brings the inner loops of a nest that cannot fail into the form that a contraction has."""

from surefold.analysis.variance import backward_slice, forward_slice
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Kind, Op, Region, Verdict
from surefold.ir.operations import FLOATS, const
from surefold.ir.walk import carried_cells, defined, is_innermost, ops, remove, substitute
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.expansion import (
    CannotTransform,
    State,
    can_be_stored,
    changed_states,
    expanded,
    restore,
    states,
)
from surefold.transforms.nests.interchange import can_be_repeated, inner_loops
from surefold.transforms.nests.versioning import Proposal
from surefold.transforms.scalar.dead_code import remove_dead


def chain_from(loop: For) -> list[For]:
    """The loop, its only inner loop, that one's, and so on."""
    inner = inner_loops(loop)
    return [loop, *chain_from(inner[0])] if len(inner) == 1 else [loop]


def coalesce(proposal: Proposal, nest: For, depth: For) -> None:
    """Joins a perfect nest of loops into its outermost one, in place. The order of its trips is kept."""
    *outer, last = loops = chain_from(depth)
    ends = [end for loop in loops for end in (loop.start, loop.stop)]
    if not (is_innermost(last) and defined([nest]).isdisjoint(ends)):
        raise CannotTransform
    _sum_in_cells(outer[-1], last)
    between = [node for loop in outer for node in loop.body[:-1]]
    if any(loop.body[-1] not in loops for loop in outer) or not all(
        can_be_repeated(n, nest) for n in between
    ):
        raise CannotTransform
    counts = [proposal.trips(loop.start, loop.stop, 1) for loop in loops]
    total = counts[0]
    for count in counts[1:]:
        total = proposal.trips(const(0), proposal.build.op("mul", total, count), 1)
    build, values = NestBuilder(span=depth.span), {}
    rest = index = Op("index", Kind.INT)
    index.lo, index.hi = 0, total.hi if total.code != "const" else total.attr
    for loop, count in zip(loops[:0:-1], counts[:0:-1], strict=True):
        above = build.count("floordiv", rest, build.op("max", count, 1))
        place = build.count("sub", rest, build.count("mul", above, count))
        values[loop.index], rest = build.index_of(loop, loop.start, place), above
    values[depth.index] = build.index_of(depth, depth.start, rest)
    body = between + last.body
    substitute(body, values)
    depth.index, depth.start, depth.stop, depth.body = index, const(0), total, build.region + body
    depth.verdict = Verdict()
    depth.schedule.changes = ("joined with its inner loops",)


def _sum_in_cells(outer: For, inner: For) -> None:
    """An ordered sum is opened from its variable before each run of the inner loop, and put back after."""
    for opening in [op for op in outer.body if isinstance(op, Op) and op.code == "open"]:
        fold, start = opening.attr, opening.args[0]
        totals = [op for op in ops(outer.body, "total") if op.attr is fold]
        stores = [op for op in ops(outer.body, "set") if op.attr is start.attr]
        others = [op for op in ops(outer.body) if not {start, *totals}.isdisjoint(op.args)]
        is_plain = fold.operator == "ordered" and start.code == "get" and start in outer.body
        if not is_plain or others != [opening, *stores] or [op.args for op in stores] != [tuple(totals)]:
            raise CannotTransform
        build = Builder(span=inner.span)
        for node in inner.body:
            if isinstance(node, Op) and node.code == "fold" and node.attr is fold:
                build.set(start.attr, build.op("add", build.get(start.attr), node.args[0]))
            else:
                build.add(node)
        inner.body = build.region
        remove(outer.body, [start, opening, *totals, *stores])
        if fold in states(inner.body):
            raise CannotTransform


def hoist_invariant_totals(proposal: Proposal, nest: For, columns: For, depth: For) -> Region:
    """A total that depends only on the row or only on the column, as a norm does, is computed beforehand."""
    build, place = NestBuilder(span=nest.span), columns.body.index(depth)
    parts = nest.body[: nest.body.index(columns)], columns.body[:place], list(depth.body)
    ends = [end for loop in (columns, depth) for end in (loop.start, loop.stop)]
    if not defined([nest]).isdisjoint(ends):
        return []
    for state in (state for state in states(depth.body) if state in changed_states(depth.body)):
        needed = _computation_of(state, nest, parts)
        if needed is None or {nest.index, columns.index} <= needed:
            continue
        along = columns if columns.index in needed else nest
        count = proposal.trips(along.start, along.stop, 1)
        table = build.scratch(state.kind, [count])
        early, term = ([node for node in part if node in needed] for part in (parts[0] + parts[1], parts[2]))
        with build.loop(0, count, independent=True) as each:
            each.schedule.wants_threads = True
            values = {along.index: build.index_of(along, along.start, each.index)}
            alone = For(depth.index, depth.start, depth.stop, list(term), span=depth.span)
            places = {state: (table, each.index)}
            expanded(build, [*early, alone], values, [state], places.__getitem__)
        doomed = [node for node in early + term if isinstance(node, Op) and node.attr is state]
        after = NestBuilder(span=depth.span)
        restore(after, state, after.op("load", table, after.count("sub", along.index, along.start)))
        position = columns.body.index(depth) + 1
        columns.body[position:position] = after.region
        remove(columns.body, doomed)
        depth.schedule.changes = ("a total that needs only the row or the column is computed beforehand",)
    remove_dead([nest], carried_cells(nest.body))
    if depth not in columns.body:  # It had no other total.
        raise CannotTransform
    return build.region


def _computation_of(state: State, nest: For, parts: tuple[Region, Region, Region]) -> set[Op] | None:
    """What gives the total, if that is a straight line in which nothing else has a share."""
    outside, prologue, term = parts
    own = [node for node in prologue + term if state in states([node])]
    if state.kind not in FLOATS or not can_be_stored(state) or state in states(outside):
        return None
    uses = [node for node in own if isinstance(node, Op)]
    if uses != own or uses[0] not in prologue or uses[0].code not in ("set", "open"):
        return None
    needed = backward_slice(uses, outside + prologue + term)
    inside = [op for op in needed & defined(nest.body) if op.code != "index" and op not in uses]
    is_alone = forward_slice(uses, nest.body) <= needed
    return needed if is_alone and all(can_be_repeated(op, nest) for op in inside) else None
