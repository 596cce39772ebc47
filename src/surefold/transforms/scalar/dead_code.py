"""Removes what has no effect on the result."""

from collections import defaultdict
from collections.abc import Collection

from surefold.ir.nodes import Cell, Exit, Loop, Node, Op, Region
from surefold.ir.operations import EFFECTS
from surefold.ir.walk import operands, regions

_STATE_WRITES = ("set", "open", "fold")
_STATE_READS = ("get", "total", "pack", "fold")


def remove_dead(region: Region, outputs: Collection[Cell] = ()) -> None:
    """`outputs` are the cells that are read after the region."""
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
                if node.code in _STATE_WRITES and (node.code == "set" or node.attr in opened):
                    writers[node.attr].append(node)
                elif node.limit or (node.code in EFFECTS and node.code != "allocate"):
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
        elif node.code in _STATE_READS:
            pending += writers.pop(node.attr, ())
    _sweep(region, live)


def _sweep(region: Region, live: set[Node]) -> None:
    region[:] = [node for node in region if node in live]
    for node in region:
        for part in regions(node):
            _sweep(part, live)
