"""Loop interchange, and the scalar replacement that it makes possible."""

from contextlib import suppress
from dataclasses import replace

from surefold.analysis.aliases import may_alias
from surefold.analysis.dependences.graph import DependenceGraph
from surefold.analysis.dependences.legality import may_interchange
from surefold.analysis.variance import backward_slice, forward_slice
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, If, Op, Region, Verdict
from surefold.ir.operations import indices, is_atomic, kind_of
from surefold.ir.walk import defined, is_innermost, memory_accesses, ops, walk, written_memories
from surefold.transforms.loops.best_elements import keeps_a_best_element
from surefold.transforms.nests.building import is_proved_parallel, outer_folds
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.vectorize.replay import place_of


def inner_loops(loop: For) -> list[For]:
    return [node for node in loop.body if isinstance(node, For)]


def can_be_repeated(node: object, nest: For) -> bool:
    """Whether it is an operation that gives the same value wherever in the nest it is done."""
    if not isinstance(node, Op):
        return False
    if node.code == "load":
        return not any(may_alias(node.args[0].attr, memory) for memory in written_memories(nest.body))
    return node.effects.pure


def only_inner_loop(loop: For) -> For | None:
    """The loop that ends its body, if all before it could as well be done inside it."""
    before, last = loop.body[:-1], loop.body[-1] if loop.body else None
    return last if isinstance(last, For) and all(can_be_repeated(node, loop) for node in before) else None


def interchange(outer: For) -> None:
    """Swaps a loop that cannot fail with its only inner loop, in place. Both lose their verdicts."""
    inner = only_inner_loop(outer)
    if not inner or not defined([outer]).isdisjoint((inner.start, inner.stop)):
        raise CannotTransform
    if not may_interchange(DependenceGraph([outer]), outer, inner):
        raise CannotTransform
    inner.body[:0], outer.body[:] = outer.body[:-1], [inner]
    for field in ("index", "start", "stop", "order", "name", "span", "user", "reason"):
        first, second = getattr(outer, field), getattr(inner, field)
        setattr(outer, field, second)
        setattr(inner, field, first)
    outer.verdict, inner.verdict = Verdict(), Verdict()


def stays_in_place(store: Op, loop: For) -> bool:
    """Whether it stores to one element on every trip of the loop."""
    moving = forward_slice([loop.index, *(op for op in ops(loop.body) if not op.effects.pure)], loop.body)
    return moving.isdisjoint(store.args[:-1])


def _updating_loops(loop: For) -> list[For]:
    """Its innermost loops whose stores stay in place, unless its own lanes will keep those elements."""
    return [
        inner
        for inner in inner_loops(loop)
        if is_innermost(inner) and (stores := list(ops(inner.body, "store")))
        if not is_proved_parallel(loop) or any(_has_neighbours(store, inner) for store in stores)
        if is_proved_parallel(loop) or not keeps_a_best_element(inner)
        if not outer_folds(inner)
        and all(store in inner.body and stays_in_place(store, inner) for store in stores)
    ]


def _has_neighbours(store: Op, loop: For) -> bool:
    """Whether the loop reads other elements of its array, which only the dependence graph can tell apart."""
    return any(
        op.args[0] is store.args[0] and place_of(op) != place_of(store) for op in ops(loop.body, "load")
    )


def updates_an_element(loop: For) -> bool:
    return bool(_updating_loops(loop)) and all(map(is_innermost, inner_loops(loop)))


def keep_elements(nest: For) -> bool:
    """Says whether it kept any in variables, so that each term need not wait for the store before it."""
    found = False
    for outer in [node for node in walk([nest]) if isinstance(node, For)]:
        for loop in _updating_loops(outer):
            with suppress(CannotTransform):
                home: Region = [loop]
                keep_in_variables(home, loop, nest)
                build, position = Builder(span=loop.span), outer.body.index(loop)
                build.add(If(build.op("lt", loop.start, loop.stop), home, []))
                outer.body[position : position + 1] = build.region
                loop.schedule.changes, found = ("the element that it updates stays in a register",), True
    return found


def keep_in_variables(home: Region, loop: For, nest: For) -> None:
    """Replaces the elements that an innermost loop updates, as in `c[i, j] += ...`, by variables.

    The loop must run at least once.
    """
    stores = [node for node in loop.body if isinstance(node, Op) and node.code == "store"]
    if not stores:
        return
    graph = DependenceGraph([nest])
    accesses = {access.op: access for access in graph.inside(loop) if access.subscripts is not None}

    def place(op: Op) -> object:
        return op.args[0], tuple(map(graph.forms.of, indices(op)))

    groups = {place(op): (op, [other for other in accesses if place(other) == place(op)]) for op in stores}
    for store, same in groups.values():
        others = (op for op in memory_accesses(loop.body) if op not in same)
        if is_atomic(store) or not stays_in_place(store, loop) or store.args[0].attr.dtype == "int128":
            raise CannotTransform
        if any(op not in accesses or graph.may_conflict(accesses[store], accesses[op]) for op in others):
            raise CannotTransform
    needed = backward_slice([arg for store, _ in groups.values() for arg in store.args[:-1]], loop.body)
    before, after = (
        Builder([node for node in loop.body if node in needed], loop.span),
        Builder(span=loop.span),
    )
    loop.body[:] = [node for node in loop.body if node not in needed]
    for store, same in groups.values():
        cell, element = Cell(kind_of(store.args[0].attr.dtype)), store.args[:-1]
        before.set(cell, before.op("load", *element))
        after.op("store", *element, after.get(cell))
        for op in same:
            op.become(*(("get", ()) if op.code == "load" else ("set", op.args[-1:])), cell)
    loop.verdict = replace(loop.verdict, independent=False)
    position = home.index(loop)
    home[position : position + 1] = [*before.region, loop, *after.region]
