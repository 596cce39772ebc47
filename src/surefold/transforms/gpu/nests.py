"""Which loops a grid or a block of threads can share, and which stretches can leave the host."""

from collections.abc import Callable, Iterator

from surefold.ir.nodes import Exit, Fold, For, Kind, Loop, Node, Op, Order, Region
from surefold.ir.walk import carried_cells, effects_of, escapes, memory_accesses, ops, regions, walk


def outer_folds(region: Region) -> list[Fold]:
    own = {op.attr for op in ops(region, "open")}
    return list(dict.fromkeys(op.attr for op in ops(region, "fold") if op.attr not in own))


def has_loops(region: Region) -> bool:
    return any(isinstance(node, For | Loop) for node in walk(region))


def _is_apart(loop: For) -> bool:
    return loop.verdict.independent and not loop.verdict.scatters and not effects_of(loop.body).in_order


def can_launch(loop: For) -> bool:
    """Whether any thread of a grid may take any iteration, provided that the loop's guard holds."""
    if not _is_apart(loop) or carried_cells(loop.body) or escapes(loop.body):
        return False
    if loop.order is Order.SERIAL and not any(memory_accesses(loop.body)):
        return False
    return not any(fold.operator in ("ordered", "prefix") for fold in outer_folds(loop.body))


def can_spread(loop: For) -> bool:
    """Whether the threads of a block may take its iterations in turn, with collective steps between."""
    if escapes(loop.body):
        return _is_search(loop)
    if loop.verdict.guard or not _is_apart(loop):
        return False
    operators = {fold.operator for fold in outer_folds(loop.body)}
    cursors = carried_cells(loop.body)
    if cursors:
        packs = [op for op in ops(loop.body, "pack") if op.attr in cursors]
        repeated = any(isinstance(n, For | Loop) and any(ops(n.body, "pack")) for n in walk(loop.body))
        touched = any(op.attr in cursors for op in ops(loop.body, "get", "set"))
        return len(packs) == 1 and not (repeated or touched or operators)
    return "ordered" not in operators and ("prefix" not in operators or len(operators) == 1)


def _is_search(loop: For) -> bool:
    """Only the iteration that leaves has any effect. A proof about a user's loop may rest on its leaving."""
    effects = effects_of(loop.body)
    if loop.user or outer_folds(loop.body) or effects.writes_memory or effects.in_order or effects.allocates:
        return False
    carried, blocks = carried_cells(loop.body), escapes(loop.body)
    leaving = [
        op
        for node in walk([loop])
        for arm in regions(node)
        if arm and isinstance(arm[-1], Exit) and arm[-1].block in blocks
        for op in arm
    ]
    return all(
        op.code == "set" and op in leaving for op in ops(loop.body, "get", "set") if op.attr in carried
    )


def can_leave_host(node: For | Loop) -> bool:
    """Only the host prints, and a kernel's scratch arrays end with it."""
    effects = effects_of(node.body)
    if effects.in_order:
        return False
    carries_arrays = any(cell.kind is Kind.ADDRESS for cell in carried_cells(node.body))
    return not (effects.allocates and (carries_arrays or escapes(node.body)))


def outermost(region: Region, test: Callable[[For], bool]) -> Iterator[For]:
    for node in region:
        if isinstance(node, For) and test(node):
            yield node
        else:
            for part in regions(node):
                yield from outermost(part, test)


def levels(region: Region) -> Iterator[frozenset[For]]:
    """The sets of loops that a block could spread, from the outermost inwards."""
    level = frozenset(outermost(region, can_spread))
    while level:
        yield level
        deeper = frozenset(inner for loop in level for inner in [*outermost(loop.body, can_spread)] or [loop])
        level = deeper if deeper != level else frozenset()


def home_of(region: Region, node: Node) -> Region:
    inner = (part for parent in walk(region) if not isinstance(parent, Op) for part in regions(parent))
    return next(part for part in (region, *inner) if node in part)
