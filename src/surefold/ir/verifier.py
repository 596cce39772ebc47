"""Checks that a program is well formed. The tests run this between passes."""

from surefold.ir.nodes import Block, Exit, For, If, Kind, Op, Region
from surefold.ir.operations import verify_op
from surefold.ir.walk import operands, regions


def verify(region: Region, visible: frozenset[object] = frozenset()) -> None:
    seen = set(visible)
    for node in region:
        for value in operands(node):
            assert value.code == "const" or value in seen, (
                f"{value} ({value.code}) is used outside its region"
            )
        if isinstance(node, Op):
            verify_op(node)
            seen.add(node)
        elif isinstance(node, Exit):
            assert node.block in seen and node is region[-1], "an exit is misplaced"
        elif isinstance(node, If):
            assert node.condition.kind is Kind.BOOL, "a condition is not a bool"
        scope = (
            {node} if isinstance(node, Block) else {node.index} if isinstance(node, For) else set[object]()
        )
        for inner in regions(node):
            verify(inner, frozenset(seen | scope))
