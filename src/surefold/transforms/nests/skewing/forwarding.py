"""Predictive commoning for a jammed loop: what one row stores reaches the others in variables."""

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_alias, overlaps_itself
from surefold.analysis.arithmetic.terms import varies
from surefold.analysis.dependences.subscripts import always_differ, reuse_distance
from surefold.analysis.variance import pinned
from surefold.ir.nodes import Cell, For, Kind, Op
from surefold.ir.operations import indices, memories
from surefold.ir.walk import defined, memory_writes, ops, remove, substitute
from surefold.transforms.loops.predictive_commoning import load_ahead
from surefold.transforms.nests.building import NestBuilder

LONGEST_DELAY = 3  # Steps. Each takes a register.


def forward_stores(build: NestBuilder, loop: For) -> None:
    """The variables are filled by what this builds, which must run just before the loop."""
    readers: dict[Op, dict[Op, int]] = {}
    for load, (store, delay) in last_stores(loop).items():
        readers.setdefault(store, {})[load] = delay
    values: dict[Op, Op] = {}
    top, bottom = NestBuilder(span=loop.span), NestBuilder(span=loop.span)
    for store, delays in readers.items():
        farthest = max(delays, key=delays.__getitem__)
        history = [store.args[-1]]  # What it stored so many steps ago.
        for delay in range(1, delays[farthest] + 1):
            cell = Cell(farthest.kind, store.args[0].attr.name, farthest.lo, farthest.hi)
            load_ahead(build, loop, farthest, cell, build.op("add", loop.start, delays[farthest] - delay))
            bottom.set(cell, history[-1])
            history.append(top.get(cell))
        values |= {load: history[delay] for load, delay in delays.items()}
    loop.body[:] = top.region + loop.body + bottom.region
    substitute(loop.body, values)
    remove(loop.body, values)


def last_stores(loop: For) -> dict[Op, tuple[Op, int]]:
    """For each load of what a recent step stored, that store and its delay."""
    forms = AffineForms([loop])
    varying = pinned(loop) | {op for op in defined(loop.body) if op.kind is Kind.BUFFER}
    loads = (op for op in ops(loop.body, "load") if op in loop.body and varying.isdisjoint(op.args))
    return {load: found for load in loads if (found := _last_store(forms, loop, load))}


def _last_store(forms: AffineForms, loop: For, load: Op) -> tuple[Op, int] | None:
    """The only store that can write the element before the load, and how many steps earlier it does."""
    buffer, found = load.args[0], []
    if overlaps_itself(buffer.attr) or buffer.attr.dtype == "int128":
        return None
    for store in memory_writes(loop.body):
        if not any(may_alias(buffer.attr, memory) for memory in memories(store)):
            continue
        if store.code != "store" or store.args[0] is not buffer or store not in loop.body:
            return None
        pairs = zip(map(forms.of, indices(store)), map(forms.of, indices(load)), strict=True)
        if any(always_differ(a, b) and not varies(a, loop) for a, b in pairs):
            continue
        distance = reuse_distance(forms, loop, store, load)
        if distance is None:
            return None
        is_earlier = distance > 0 or (distance == 0 and loop.body.index(store) < loop.body.index(load))
        if distance.denominator == 1 and is_earlier:
            found.append((store, int(distance)))
    nearest = min(reversed(found), key=lambda each: each[1], default=None)
    return nearest if nearest and 0 < nearest[1] <= LONGEST_DELAY else None
