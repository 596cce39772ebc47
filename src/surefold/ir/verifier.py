"""Checks that a program is well formed. The tests run this between passes."""

from typing import Any
from weakref import WeakSet

from surefold.ir.nodes import Block, Exit, For, Function, If, Kind, Op, Region
from surefold.ir.operations import verify_op
from surefold.ir.walk import operands, regions

_verified: WeakSet[Function] = WeakSet()  # No pass changes a function.


def lanes_of(loop: For, in_lanes: bool) -> Any:
    """The vector form that will be emitted. A loop inside one is a copy, and seldom uses its own."""
    return loop.schedule.lanes if loop.schedule.lane_by_lane or not in_lanes else None


def verify(region: Region, visible: frozenset[object] = frozenset(), in_lanes: bool = False) -> None:
    """`visible` holds the values and blocks around the region. It is `in_lanes` inside a vector form."""
    _verify(region, set(visible), in_lanes)


def _verify(region: Region, seen: set[object], in_lanes: bool, *own: object) -> None:
    """It leaves `seen` as it was. The region alone sees the `own` value or block of its node."""
    added = [each for each in own if each not in seen]
    seen.update(added)
    for node in region:
        for value in operands(node):
            assert value.code == "const" or value in seen, (
                f"{value} ({value.code}) is used outside its region"
            )
        if isinstance(node, Op):
            verify_op(node)
            if node not in seen:
                seen.add(node)
                added.append(node)
            if isinstance(node.attr, Function) and node.attr not in _verified:
                verify_function(node.attr)
            continue
        if isinstance(node, Exit):
            assert node.block in seen and node is region[-1], "an exit is misplaced"
        elif isinstance(node, If):
            assert node.condition.kind is Kind.BOOL, "a condition is not a bool"
        scope = [node] if isinstance(node, Block) else [node.index] if isinstance(node, For) else []
        for inner in regions(node):
            _verify(inner, seen, in_lanes, *scope)
        if isinstance(node, For) and (lanes := lanes_of(node, in_lanes)):
            _verify(lanes.prologue + lanes.body, seen, True, lanes.index)
    seen.difference_update(added)


def verify_function(callee: Function) -> None:
    _verified.add(callee)  # First, since it may call itself.
    returned = [Op("keep", Kind.VOID, (callee.result,))] if callee.result else []
    verify([*callee.body, *returned], frozenset(callee.parameters))
    assert callee.takes == tuple(op.kind for op in callee.parameters), f"{callee.name} takes other kinds"
    assert callee.kind is (callee.result.kind if callee.result else Kind.VOID), f"{callee.name} gives another"
