"""What a loop's vector form may not contain."""

from surefold.analysis.costs import lane_bits
from surefold.analysis.dependences.subscripts import writes_own_elements
from surefold.analysis.intervals import width, within
from surefold.analysis.uniformity import Uniformity
from surefold.ir.nodes import Attempt, For, Kind, Memory, Op, Region
from surefold.ir.walk import carried_cells, escapes, ops, walk
from surefold.transforms.vectorize.side_exits import REPLAY_UNSTORED


class Unsuitable(Exception):
    """Says why a loop stays scalar."""


def owns(threaded: For | None, memory: Memory) -> bool:
    """Whether no other thread writes the elements that an iteration might."""
    if threaded is None or any(op.attr.memory is memory for op in ops(threaded.body, "allocate")):
        return True
    return writes_own_elements(threaded, memory)


def check_control(uniformity: Uniformity, body: Region) -> None:
    cursors = {op.attr for op in ops(body, "pack")}
    if escapes(body) or set(carried_cells(body)) - cursors:
        raise Unsuitable("an iteration depends on the one before")
    if any(ops(body, "descend", "ascend")):
        raise Unsuitable("it makes recursive calls")
    if any(op.effects.heap for op in ops(body)):
        raise Unsuitable("it uses a container or an object")
    for node in walk(body):
        if isinstance(node, Attempt) or (
            isinstance(node, Op) and (node.effects.in_order or node.effects.returns)
        ):
            raise Unsuitable("it prints or returns")
        if isinstance(node, Op) and node.code == "check" and node.args[0].attr is False and node in body:
            raise Unsuitable("its first iteration always exits")
        if (
            isinstance(node, Op)
            and node.kind in (Kind.ADDRESS, Kind.BUFFER)
            and not uniformity.is_uniform(node)
        ):
            raise Unsuitable("each iteration works on another array")


def check_data(uniformity: Uniformity, body: Region) -> None:
    sites = [op for op in ops(body, "fold") if op.attr not in uniformity.varying]
    for node in walk(body):
        if isinstance(node, For) and not (
            uniformity.is_uniform(node.start) and uniformity.is_uniform(node.stop)
        ):
            raise Unsuitable("its inner loops differ in length")
        if not isinstance(node, Op):
            continue
        if node.code == "lane" and node.args[0] in uniformity.varying:
            raise Unsuitable("its inner loops differ in length")
        nested = uniformity.depths[node] > 0
        if (node.code == "pack" and nested) or (
            node.attr is REPLAY_UNSTORED and any(uniformity.depths.values())
        ):
            raise Unsuitable("an iteration depends on the one before")
        if node.code == "open" and (node.attr.operator == "prefix" or _is_wide(node)):
            raise Unsuitable("an inner loop has a running sum, or a sum wider than 64 bits")
        if node in sites and _needs_order(node, nested, sites):
            raise Unsuitable("a sum must keep its order")
        if _has_no_wide_form(node, uniformity) and lane_bits(node) > 64:
            raise Unsuitable("it works on integers of more than 64 bits")


def _has_no_wide_form(op: Op, uniformity: Uniformity) -> bool:
    if op.code == "store":
        return not all(map(uniformity.is_uniform, op.args))
    return op.code == "fold" or (
        op.code in ("floordiv", "mod", "to_float", "load") and op in uniformity.varying
    )


def _is_wide(opening: Op) -> bool:
    return opening.attr.kind is Kind.INT and width((opening.attr.lo, opening.attr.hi)) > 64


def _needs_order(site: Op, nested: bool, sites: list[Op]) -> bool:
    if site.attr.operator in ("ordered", "tree", "prefix"):
        return nested or sum(other.attr is site.attr for other in sites) > 1
    value = site.args[0]
    return nested and site.attr.operator == "add" and not within((value.lo, value.hi), (-256, 256))
