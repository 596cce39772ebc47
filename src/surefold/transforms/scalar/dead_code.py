"""Removes what never runs, and what has no effect on the result."""

from collections import defaultdict
from collections.abc import Collection

from surefold.ir.nodes import Block, Cell, Exit, For, Loop, Node, Op, Region
from surefold.ir.operations import always_fails
from surefold.ir.walk import operands, regions


def remove_dead(region: Region, outputs: Collection[Cell] = ()) -> None:
    """`outputs` are the cells that are read after the region."""
    _drop_unreachable(region, set())
    parents: dict[Node, Node | None] = {}
    writers: defaultdict[object, list[Node]] = defaultdict(list)
    exits: defaultdict[Node, list[Node]] = defaultdict(list)
    pending: list[Node] = []
    opened: set[object] = set()

    def survey(nodes: Region, parent: Node | None) -> None:
        for node in nodes:
            parents[node] = parent
            if isinstance(node, Op):
                if node.code == "open":
                    opened.add(node.attr)
                # A fold that is opened outside the region is read there too.
                effects = node.effects
                is_local = effects.writes_cell or (effects.writes_fold and node.attr in opened)
                if is_local and not effects.observable:
                    writers[node.attr].append(node)
                elif node.limit or (effects.observable and node.code != "fetch") or effects.writes_fold:
                    pending.append(node)
                continue
            if isinstance(node, Exit) and node.block in parents:
                exits[node.block].append(node)
            elif isinstance(node, Loop | Exit):
                pending.append(node)
            for part in regions(node):
                survey(part, node)

    survey(region, None)
    pending += [op for cell in outputs for op in writers.pop(cell, ())]
    live: set[Node] = set()
    while pending:
        node = pending.pop()
        if node in live or node not in parents:
            continue
        live.add(node)
        pending += operands(node)
        parent = parents[node]
        if parent:
            pending.append(parent)
        if not isinstance(node, Op):
            pending += exits.pop(node, ())
        elif node.effects.reads_cell or node.effects.reads_fold:
            pending += writers.pop(node.attr, ())
    _sweep(region, live)


def _drop_unreachable(region: Region, exited: set[Block]) -> bool:
    """Ends each region at the first node that never completes, such as a check that always fails.

    Says whether the region's own end is reached. `exited` gains the blocks that it leaves.
    """
    for position, node in enumerate(region):
        if isinstance(node, Op):
            completes = not always_fails(node)
        elif isinstance(node, Exit):
            completes = False
            exited.add(node.block)
        else:
            ends = [_drop_unreachable(part, exited) for part in regions(node)]
            completes = isinstance(node, For) or node in exited or (any(ends) and not isinstance(node, Loop))
        if not completes:
            del region[position + 1 :]
            return False
    return True


def _sweep(region: Region, live: set[Node]) -> None:
    region[:] = [node for node in region if node in live]
    for node in region:
        for part in regions(node):
            _sweep(part, live)
