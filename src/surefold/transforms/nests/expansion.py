"""Loop distribution with scalar expansion: a body is cut into parts, each of which can have its own loop.

A value that passes from one part to another is computed again if that is cheap, and otherwise kept in an
array with an element for each iteration.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from surefold.analysis.aliases import may_alias
from surefold.analysis.intervals import INT64, within
from surefold.analysis.variance import backward_slice
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, Fold, Kind, Memory, Node, Op, Region
from surefold.ir.walk import clone, escapes, free_values, operands, ops, remove, substitute, walk

State = Cell | Fold
Place = Callable[[State], tuple[Op, ...]]  # The buffer and the indices at which an iteration keeps it.

_MOST_RECOMPUTED = 12  # Operations for one float. Subscripts and views are always computed again.


class CannotTransform(Exception):
    """A transformation gives up. It has changed nothing but its own copy of the nest."""


def separate(
    parts: Sequence[Region], written: Sequence[Memory], most_recomputed: int = _MOST_RECOMPUTED
) -> list[Region]:
    """The consecutive parts of a body, changed so that none uses a value of another, except through cells.

    `written` are the arrays that may change between the parts, and so cannot be read again.
    """
    if any(escapes(part) or any(isinstance(n, Op) and n.effects.allocates for n in part) for part in parts):
        raise CannotTransform
    top = [node for part in parts for node in part if isinstance(node, Op)]
    repeatable: set[Op] = set()
    fixed: set[Op] = set()
    changed = set().union(*map(changed_states, parts))
    for op in top:
        rereads = op.code == "load" and not any(may_alias(op.args[0].attr, memory) for memory in written)
        rereads |= op.code == "get" and op.attr not in changed
        (repeatable if (op.effects.pure or rereads) and fixed.isdisjoint(op.args) else fixed).add(op)
    repeatable -= {op for op in repeatable if _is_costly(op, top, most_recomputed)}
    made = [list(part) for part in parts]
    owners = {node: made[n] for n, part in enumerate(parts) for node in part}
    cells: dict[Op, Cell] = {}
    fronts: list[tuple[Region, dict[Op, Op]]] = []
    for part in made:
        wanted = [value for value in free_values(part) if value in owners]
        needed = backward_slice(wanted, list(top), repeatable.__contains__)
        front, copies = Builder(), dict[Op, Op]()
        for op in (op for op in top if op in needed):
            if op in repeatable:
                front.region += clone([op], copies)
                continue
            if op not in cells:
                cells[op] = Cell(op.kind, lo=op.lo, hi=op.hi)
                owners[op].append(Op("set", Kind.VOID, (op,), cells[op]))
            copies[op] = front.get(cells[op])
            copies[op].lo, copies[op].hi = op.lo, op.hi
        fronts.append((front.region, copies))
    for part, (start, copies) in zip(made, fronts, strict=True):  # Not sooner, since that changes `top`.
        substitute(part, copies)
        part[:0] = start
    return list(map(_without_unused, made))


def _without_unused(part: Region) -> Region:
    used: set[Op] = set()
    kept: Region = []
    for node in reversed(part):
        if not isinstance(node, Op) or node in used or node.effects.has_effect:
            kept.append(node)
            used.update(value for inner in walk([node]) for value in operands(inner))
    return kept[::-1]


def _is_costly(op: Op, top: list[Op], most: int) -> bool:
    is_arithmetic = op.kind in (Kind.F32, Kind.F64) and op.code not in ("load", "get")
    return is_arithmetic and len(backward_slice([op], list(top))) > most


def states(region: Region) -> list[State]:
    return list(dict.fromkeys(op.attr for op in ops(region) if isinstance(op.attr, State)))


def changed_states(region: Region) -> set[State]:
    return {op.attr for op in ops(region) if op.effects.writes_cell or op.effects.writes_fold}


def shared_states(parts: Sequence[Region]) -> list[State]:
    """The cells and folds that one part changes and another uses. Each must be able to go into an array."""
    changed = set().union(*map(changed_states, parts))
    found = [state for part in parts for state in states(part) if state in changed]
    shared = [state for state in dict.fromkeys(found) if found.count(state) > 1]
    if not all(map(can_be_stored, shared)):
        raise CannotTransform
    return shared


def can_be_stored(state: State) -> bool:
    if isinstance(state, Fold) and state.by_position:
        return False
    if state.kind is Kind.INT:
        return state.lo is not None and within((state.lo, state.hi), INT64)
    return state.kind in (Kind.F32, Kind.F64, Kind.BOOL)


def expanded(
    build: Builder,
    part: Region,
    values: dict[Op, Op],
    kept: Sequence[State],
    place: Place,
    renamed: dict[State, State] | None = None,
    is_last: bool = False,
) -> None:
    """Builds a copy of the part for one iteration. It reads the `kept` states first, and stores them last."""
    changed = changed_states(part)
    copies = {state: replace(state) for state in states(part) if state in kept or state in changed}
    copies |= renamed or {}
    made, loaded = clone(part, dict(values), dict(copies.items())), dict[Op, Op]()
    for state in (state for state in kept if state in copies and not _is_overwritten(state, part)):
        value = build.op("load", *place(state))
        if isinstance(state, Cell) and state not in changed:
            reads = (op for op in ops(made, "get") if op.attr is copies[state])
            loaded |= dict.fromkeys(reads, _within_bounds(build, state, value))
        else:
            restore(build, copies[state], value)
    substitute(made, loaded)
    remove(made, loaded)
    build.region += made
    for state in (state for state in kept if state in changed and not is_last):
        build.op("store", *place(state), current(build, copies[state]))


def _within_bounds(build: Builder, state: State, value: Op) -> Op:
    return build.op("assume", value, attr=(state.lo, state.hi)) if state.kind is Kind.INT else value


def restore(build: Builder, state: State, value: Op) -> None:
    build.op("set" if isinstance(state, Cell) else "open", _within_bounds(build, state, value), attr=state)


def current(build: Builder, state: State) -> Op:
    return build.op("get" if isinstance(state, Cell) else "total", attr=state)


def _is_overwritten(state: State, part: Region) -> bool:
    first: Node = next(node for node in part if state in states([node]))
    return isinstance(first, Op) and first.code in ("set", "open")
