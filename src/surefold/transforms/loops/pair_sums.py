"""Lets a loop over pairs have lanes, although it adds to both members: `f[i] += v; f[j] -= v`.

The lanes of a step add their terms to the element that they share one after another, so it is rounded as in
scalar code. A step whose own elements include that one is replayed.
"""

from itertools import combinations
from typing import NamedTuple

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_alias, overlaps_itself
from surefold.analysis.intervals import INT64, bounds, within
from surefold.analysis.variance import from_index, pinned, recomputed
from surefold.ir.attributes import Lane
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, Kind, Node, Op, Region
from surefold.ir.operations import EXACTLY, dtype_range, extents, indices, is_atomic
from surefold.ir.walk import all_regions, carried_cells, is_innermost, memory_accesses, ops, remove, users
from surefold.transforms.vectorize.replay import place_of
from surefold.transforms.vectorize.side_exits import REPLAY, REPLAY_UNSTORED

_MOST_SUMS = 8
_SHARE = 2**11  # Of its dtype's range, an integer term takes so little that a step's sums take at most half.


class _Sum(NamedTuple):
    """An update of an element that all iterations share."""

    held: Op  # Its load.
    total: Op
    narrowing: Op | None  # The test that the total fits the dtype.
    store: Op


class PairSums(NamedTuple):
    sums: list[_Sum]
    apart: list[tuple[Op, Op]]  # The subscripts of an iteration's own element and of a shared one.


def find_pair_sums(loop: For) -> PairSums | None:
    """None if its iterations may meet in another way, or if no array has both kinds of element."""
    accesses = list(memory_accesses(loop.body))
    if not (loop.user and is_innermost(loop)) or carried_cells(loop.body):
        return None
    if any(op.code not in ("load", "store") or is_atomic(op) for op in accesses):
        return None
    if any(op.attr.by_position for op in ops(loop.body, "fold")):
        return None
    forms, inside, fixed, moving = AffineForms([loop]), set(ops(loop.body)), pinned(loop), from_index(loop)
    found = PairSums([], [])
    for buffer in dict.fromkeys(op.args[0] for op in accesses if op.code == "store"):
        same = [op for op in accesses if may_alias(op.args[0].attr, buffer.attr)]
        if buffer in inside or overlaps_itself(buffer.attr) or any(op.args[0] is not buffer for op in same):
            return None
        if any(not fixed.isdisjoint(indices(op)) for op in same):
            return None
        own = [op for op in same if not moving.isdisjoint(indices(op))]
        sums = _sums(loop, forms, [op for op in same if op not in own])
        axes = [axis for axis in range(len(indices(same[0]))) if _is_own_axis(forms, loop, own, axis)]
        if sums is None or not axes:
            return None
        found.sums.extend(sums)
        found.apart.extend((indices(own[0])[axes[0]], indices(each.store)[axes[0]]) for each in sums if own)
    return found if found.apart and len(found.sums) <= _MOST_SUMS else None


def _is_own_axis(forms: AffineForms, loop: For, accesses: list[Op], axis: int) -> bool:
    places = [indices(op)[axis] for op in accesses]
    return all(
        forms.of(place) == forms.of(places[0])
        and forms.step(place, loop) == 1
        and None not in bounds(place)
        and within(bounds(place), INT64)  # A subscript that wraps would not lie between its end lanes.
        for place in places
    )


def _sums(loop: For, forms: AffineForms, accesses: list[Op]) -> list[_Sum] | None:
    """None unless the accesses are all updates. Each float must have just one, for the order's sake."""
    using = users(loop.body)
    stores = [op for op in accesses if op.code == "store"]
    sums = [found for store in stores if (found := _sum(loop, store, using))]
    if {op for each in sums for op in (each.held, each.store)} != set(accesses):
        return None
    for pair in combinations((indices(each.store) for each in sums if each.held.kind is not Kind.INT), 2):
        gaps = (forms.of(first) - forms.of(second) for first, second in zip(*pair, strict=True))
        if not any(gap.constant and not gap.terms for gap in gaps):
            return None
    return sums


def _sum(loop: For, store: Op, using: dict[Op, list[Node]]) -> _Sum | None:
    value = store.args[-1]
    narrowing, total = (value, value.args[0]) if value.code == "fit" else (None, value)
    starts = {"add": total.args, "sub": total.args[:1], "fma": total.args[2:]}.get(total.code, ())
    held = next((op for op in starts if op.code == "load" and place_of(op) == place_of(store)), None)
    if not held or total.args.count(held) > 1:
        return None
    if total.kind is Kind.INT and (
        total.attr or store.args[0].attr.dtype not in ("int32", "uint32", "int64")
    ):
        return None
    if narrowing and narrowing.attr.range != dtype_range(store.args[0].attr.dtype):
        return None
    chain, home = [op for op in (held, total, narrowing, store) if op], _home(loop.body, store)
    if any(using[op] != [user] or op not in home for op, user in zip(chain, chain[1:], strict=False)):
        return None
    between = ops(home[home.index(held) : home.index(store)], "store")
    return None if any(op.args[0] is store.args[0] for op in between) else _Sum(held, total, narrowing, store)


def _home(body: Region, op: Op) -> Region:
    return next(region for region in all_regions(body) if op in region)


def add_in_turn(body: Region, index: Op, loop: For, found: PairSums) -> None:
    """The body is the loop's vector form, and still a plain copy."""
    copies = dict(zip(ops(loop.body), ops(body), strict=True))
    top, end = Builder(span=loop.span), Builder(span=loop.span)
    for pair in dict.fromkeys(found.apart):
        own, shared = recomputed(top, loop, pair, index)
        first, last = (top.op("lane", own, attr=lane) for lane in Lane)
        sides = top.op("lt", shared, first, attr=EXACTLY), top.op("lt", last, shared, attr=EXACTLY)
        top.check(top.op("or", *sides), REPLAY_UNSTORED)
    for each in found.sums:
        copy = _Sum(
            copies[each.held],
            copies[each.total],
            each.narrowing and copies[each.narrowing],
            copies[each.store],
        )
        home, build = _home(body, copy.store), Builder(span=each.store.span)
        terms = list(copy.total.args)
        terms.remove(copy.held)
        if copy.total.code == "sub":
            terms = [build.op("neg", *terms)]
        if copy.total.kind is Kind.INT:
            element = recomputed(top, loop, each.store.args[:-1], index)
            _add_at_the_end(top, build, end, element, *terms)
        else:
            build.op("store", *copy.store.args[:-1], build.op("in_turn", copy.held, *terms))
        home[home.index(copy.store) : home.index(copy.store)] = build.region
        remove(body, [op for op in copy[copy.total.kind is not Kind.INT :] if op])
    body[:] = top.region + body + end.region


def _add_at_the_end(top: Builder, build: Builder, end: Builder, element: list[Op], term: Op) -> None:
    """Integers have tests, which may not follow a store. So the element is tested first and stored last."""
    buffer, *positions = element
    (lo, hi), cell = dtype_range(buffer.attr.dtype), Cell(Kind.INT)
    most = min(hi // _SHARE, 2**48)
    for position, extent in zip(positions, extents(buffer), strict=True):
        tests = top.op("le", 0, position, attr=EXACTLY), top.op("lt", position, extent, attr=EXACTLY)
        top.check(top.op("and", *tests), REPLAY)
    held = top.op("load", *element)
    top.check(top.op("and", top.op("le", lo // 2, held), top.op("le", held, hi // 2)), REPLAY)
    top.set(cell, 0)
    build.set(cell, build.op("fit", term, attr=((-most if lo else 0, most), REPLAY)))
    total = end.op("in_turn", end.op("load", *element), end.get(cell))
    end.op("store", *element, end.op("assume", total, attr=(lo, hi)))
