"""A search that keeps its best value in an array, as `d[i] = max(d[i], v)` does, becomes a fold.

That copy stores nothing until it ends. If it raises, the loop runs as it was written.
"""

from collections.abc import Sequence
from typing import NamedTuple

from surefold.analysis.dependences.graph import DependenceGraph
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, Fault, For, If, Kind, Op, Order, Region
from surefold.ir.operations import EXACTLY, FLOATS, extents, indices, is_atomic, kind_of
from surefold.ir.versioning import try_first
from surefold.ir.walk import (
    all_regions,
    carried_cells,
    defined,
    effects_of,
    escapes,
    is_innermost,
    memory_accesses,
    memory_writes,
    ops,
    remove,
    users,
    walk,
    wrapped_in,
)
from surefold.transforms.loops.reductions import recognise_folds
from surefold.transforms.scalar.dead_code import remove_dead
from surefold.transforms.vectorize.replay import place_of

_OUTSIDE = Fault("raise", "AssertionError", "the element lies outside its array")


class _Update(NamedTuple):
    """The loop's only store, which replaces an element by a candidate that is better."""

    store: Op
    held: Op  # The element's load.
    candidate: Op
    choice: Op | If
    narrowing: Op | None  # The test that what is stored fits the dtype.


def _find_update(loop: For) -> _Update | None:
    if loop.order is not Order.SERIAL or not is_innermost(loop):
        return None
    stores, inside = list(memory_writes(loop.body)), defined([loop])
    if len(stores) != 1 or (store := stores[0]).code != "store" or not inside.isdisjoint(store.args[:-1]):
        return None
    reads = [op for op in ops(loop.body, "load") if place_of(op) == place_of(store)]
    if len(reads) != 1 or is_atomic(store) or store.args[0].attr.dtype in ("bool", "int128"):
        return None
    (held,), value, using = reads, store.args[-1], users(loop.body)
    narrowing = value if value.code == "fit" and value in inside and using[value] == [store] else None
    value = value.args[0] if narrowing else value
    branch = next((n for n in walk(loop.body) if isinstance(n, If) and store in n.then), None)
    if branch and using[held] == [test := branch.condition] and using[test] == [branch]:
        is_plain = not branch.otherwise and all(node in (store, narrowing) for node in branch.then)
        compares = test.code in ("lt", "le") and set(test.args) == {held, value}
        return _Update(store, held, value, branch, narrowing) if is_plain and compares else None
    if value.code in ("min", "max", "select") and held in value.args[-2:] and value in inside:
        candidate = value.args[-2 + (value.args[-2] is held)]
        test = value.args[0] if value.code == "select" else value
        is_alone = set(using[held]) == {value, test} and using[value] == [narrowing or store]
        is_alone &= test is value or (test.code in ("lt", "le") and using[test] == [value])
        is_alone &= set(test.args) == {held, candidate}
        return _Update(store, held, candidate, value, narrowing) if is_alone else None
    return None


def keeps_a_best_element(loop: For) -> bool:
    """A quick look."""
    if not _find_update(loop) or loop.verdict.scatters or loop.verdict.one_by_one or escapes(loop.body):
        return False
    effects = effects_of(loop.body)
    return not (effects.in_order or effects.returns or effects.writes_fold or carried_cells(loop.body))


def fold_best_element(home: Region, loop: For, around: Sequence[For]) -> None:
    """The ranges of the loops `around` it may show that its other loads miss the element."""
    update = _find_update(loop)
    graph = DependenceGraph([wrapped_in(around, [loop])])
    accesses = {access.op: access for access in graph.inside(loop)}
    assert update
    others = (op for op in memory_accesses(loop.body) if op not in (update.store, update.held))
    if any(op not in accesses or graph.may_conflict(accesses[update.store], accesses[op]) for op in others):
        return
    trial, copy, _ = try_first(home, loop)
    loop.schedule.cold = True
    update = _find_update(copy)
    assert update
    element, best = update.store.args[:-1], Cell(kind_of(update.store.args[0].attr.dtype))
    before, searching, after = (Builder(span=loop.span) for _ in range(3))
    for index, extent in zip(indices(update.store), extents(element[0]), strict=True):
        tests = before.op("le", 0, index, attr=EXACTLY), before.op("lt", index, extent, attr=EXACTLY)
        before.check(before.op("and", *tests), _OUTSIDE)
    before.set(best, first := before.op("load", *element))
    _update_the_cell(copy, update, best)
    copy.verdict.independent = True
    copy.schedule.changes = ("its best element is kept in a variable",)
    searching.add(copy)
    last = after.get(best)
    # Another thread may own the element, if this loop would not have stored it.
    changed = after.op("ne", *(after.op("bits", v) if v.kind in FLOATS else v for v in (first, last)))
    with after.into([]) as storing:
        after.op("store", *element, last)
    after.add(If(changed, storing, []))
    recognise_folds(searching.region)
    position = trial.index(copy)
    trial[position : position + 1] = before.region + searching.region + after.region


def _update_the_cell(loop: For, update: _Update, best: Cell) -> None:
    """Every candidate must then fit the array's dtype, and not just the better ones."""
    store, choice, build = update.store, update.choice, Builder(span=update.store.span)
    held, candidate = build.get(best), update.candidate
    if update.narrowing:
        candidate = build.op("fit", candidate, attr=update.narrowing.attr)
        remove(loop.body, [update.narrowing])
    if isinstance(choice, Op) and choice.code != "select":
        value = build.op(choice.code, held, candidate)
    else:
        test = choice.condition if isinstance(choice, If) else choice.args[0]
        arms = (update.candidate, update.held) if isinstance(choice, If) else choice.args[1:]
        new = {update.held: held, update.candidate: candidate}
        if best.kind is Kind.INT:
            value = build.op("min" if test.args[0] is arms[0] else "max", held, candidate)
        else:
            is_better = build.op(test.code, *(new[op] for op in test.args))
            value = build.op("select", is_better, *(new[op] for op in arms))
    build.set(best, value)
    replaced = choice if isinstance(choice, If) else store
    region = next(part for part in all_regions(loop.body) if replaced in part)
    position = region.index(replaced)
    region[position : position + 1] = build.region
    remove_dead(loop.body, [best])
