"""Turns early exits into plain branches where that is possible, and drops blocks that nothing exits."""

from surefold.ir.nodes import Block, Exit, If, Op, Region
from surefold.ir.walk import regions, walk

_MOST_NESTED = 24  # A longer run of early exits stays flat, so that regions do not nest deeply.


def remove_tail_exits(region: Region) -> None:
    _at_tail(region, frozenset(), 0)
    _splice(region, {node.block for node in walk(region) if isinstance(node, Exit)})


def _at_tail(region: Region, ending: frozenset[Block], depth: int) -> None:
    """`ending` holds the blocks that end where this region does."""
    for position, node in enumerate(region):
        if type(node) is Op:
            continue
        if isinstance(node, If) and depth < _MOST_NESTED:
            for leaves, stays in ((node.then, node.otherwise), (node.otherwise, node.then)):
                if leaves and isinstance(leaves[-1], Exit) and leaves[-1].block in ending:
                    if not (stays and isinstance(stays[-1], Exit)):
                        stays += region[position + 1 :]
                    del region[position + 1 :]
        inner = ending if node is region[-1] and isinstance(node, If | Block) else frozenset()
        for part in regions(node):
            _at_tail(part, inner | {node} if isinstance(node, Block) else inner, depth + 1)
    if region and isinstance(region[-1], Exit) and region[-1].block in ending:
        region.pop()


def _splice(region: Region, exited: set[Block]) -> None:
    flat: Region = []
    for node in region:
        if type(node) is Op:
            flat.append(node)
            continue
        for part in regions(node):
            _splice(part, exited)
        flat += node.body if isinstance(node, Block) and node not in exited else [node]
        if flat and isinstance(flat[-1], Exit):
            break
    region[:] = flat
