"""Gives one range to an inner loop whose ends move with the lanes: a sliding window, or a triangle."""

from surefold.ir.builder import Builder
from surefold.ir.nodes import For, If, Kind, Op, Region
from surefold.ir.walk import ops, regions, substitute
from surefold.plan.shapes import Shapes


def align_inner_loops(region: Region, shapes: Shapes) -> bool:
    """Says whether any loop changed."""
    build, changed = Builder(), False
    for node in region:
        for part in regions(node):
            changed |= align_inner_loops(part, shapes)
        if isinstance(node, For) and node not in shapes.masked:
            changed |= _align(build, node, shapes)
        build.add(node)
    region[:] = build.region
    return changed


def _align(build: Builder, loop: For, shapes: Shapes) -> bool:
    start, stop = loop.start, loop.stop
    steps = [0 if shapes.is_uniform(end) else shapes.steps.get(end) for end in (start, stop)]
    if steps not in ([1, 1], [0, 1], [1, 0]):
        return False
    first = build.op("lane", start, attr=0) if steps[0] else start
    inner = Builder()
    if steps == [1, 1]:
        loop.start, loop.stop = first, build.op("lane", stop, attr=0)
        counter = Op("index", Kind.INT)
        own = inner.op("add", counter, inner.op("sub", start, first))
        substitute(loop.body, {loop.index: inner.op("assume", own, attr=(loop.index.lo, loop.index.hi))})
        loop.index, loop.body = counter, inner.region + loop.body
    elif any(op.attr.operator == "tree" for op in ops(loop.body, "fold")):
        return False
    else:
        loop.start, loop.stop = first, build.op("lane", stop, attr=1) if steps[1] else stop
        within = inner.op("le", start, loop.index) if steps[0] else inner.op("lt", loop.index, stop)
        loop.body = [*inner.region, If(within, loop.body, [])]
    return True
