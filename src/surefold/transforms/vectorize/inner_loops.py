"""Inner-loop revectorisation: finds inner loops that are better run once for each lane, along its row."""

from dataclasses import replace

from surefold.analysis.costs import byte_step
from surefold.analysis.uniformity import Uniformity
from surefold.ir.attributes import Access
from surefold.ir.nodes import For, If, Node, Op, Region
from surefold.ir.operations import item_size
from surefold.ir.walk import clone, ops, private_state, walk


def only_maps(loop: For) -> bool:
    """It cannot fail or leave, so the order of the lanes does not show."""
    if not (loop.schedule.lanes and loop.verdict.independent and not loop.verdict.guard):
        return False
    own = private_state(loop.body)

    def is_plain(node: Node) -> bool:
        if not isinstance(node, Op):
            return isinstance(node, If)
        if node.code in ("get", "set"):
            return node.attr in own
        return (
            (node.effects.speculatable or node.code in ("assume", "load", "store"))
            and node.code != "lane"
            and not node.limit
        )

    return all(map(is_plain, walk(loop.body)))


def for_other_lanes(loop: For) -> For:
    """A copy, without what is known of the present lanes when they are idle."""
    copy = replace(loop, body=clone(loop.body, {}, private_state(loop.body)))
    for access in ops(copy.body, "load", "store"):
        access.attr = Access()
    return copy


def crosses_rows(loop: For, uniformity: Uniformity) -> bool:
    """Whether every lane runs it, and stores far from the next."""
    runs = [_is_run(store, uniformity) for store in ops(loop.body, "store")]
    return loop not in uniformity.masked and bool(runs) and not any(runs)


def stores_runs(body: Region, uniformity: Uniformity) -> bool:
    return all(_is_run(store, uniformity) for store in ops(body, "store"))


def _is_run(access: Op, uniformity: Uniformity) -> bool:
    return byte_step(access, uniformity) == item_size(access.args[0].attr.dtype)
