"""Gives one range to an inner loop whose ends move with the lanes: a sliding window, or a triangle."""

from surefold.analysis.uniformity import Uniformity
from surefold.ir.attributes import Access, IdleLanes, Lane
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, If, Kind, Op, Region
from surefold.ir.walk import clone, escapes, is_innermost, ops, private_state, regions, substitute


def align_inner_loops(region: Region, uniformity: Uniformity) -> bool:
    """Says whether any loop changed."""
    build, changed = Builder(), False
    for node in region:
        for part in regions(node):
            changed |= align_inner_loops(part, uniformity)
        if isinstance(node, For) and node not in uniformity.masked and _align(build, node, uniformity):
            changed = True
        else:
            build.add(node)
    region[:] = build.region
    return changed


def _align(build: Builder, loop: For, uniformity: Uniformity) -> bool:
    start, stop = loop.start, loop.stop
    steps = [0 if uniformity.is_uniform(end) else uniformity.steps.get(end) for end in (start, stop)]
    if steps[0] and steps[0] == steps[1]:
        _slide(build, loop)
        return True
    if steps not in ([0, 1], [1, 0], [0, -1], [-1, 0]):
        return False
    if any(op.attr.operator == "tree" for op in ops(loop.body, "fold")):
        return False
    low, high = (build.op("lane", start if steps[0] else stop, attr=Lane(end in steps)) for end in (-1, 1))
    if not is_innermost(loop) or escapes(loop.body):
        build.add(_part(loop, low, stop, "le") if steps[0] else _part(loop, start, high, "lt"))
    elif steps[0]:
        edge = _part(loop, low, build.op("min", high, stop), "le")
        edge.schedule.ragged = True
        build.region += [edge, _part(loop, high, stop)]
    else:
        edge = _part(loop, build.op("max", low, start), high, "lt")
        edge.schedule.ragged = True
        build.region += [_part(loop, start, low), edge]
    return True


def _slide(build: Builder, loop: For) -> None:
    start, inner = loop.start, Builder()
    loop.start, loop.stop = (
        build.op("lane", start, attr=Lane.FIRST),
        build.op("lane", loop.stop, attr=Lane.FIRST),
    )
    counter = Op("index", Kind.INT)
    own = inner.op("add", counter, inner.op("sub", start, loop.start))
    substitute(loop.body, {loop.index: inner.op("assume", own, attr=(loop.index.lo, loop.index.hi))})
    loop.index, loop.body = counter, inner.region + loop.body
    build.add(loop)


def _part(loop: For, start: Op, stop: Op, test: str | None = None) -> For:
    """Some of the trips. With a test, for the lanes that have started ("le") or not yet stopped ("lt")."""
    index, inner = Op("index", Kind.INT), Builder()
    index.lo, index.hi = loop.index.lo, loop.index.hi
    own = inner.op("assume", index, attr=(index.lo, index.hi))
    body = inner.region + clone(loop.body, {loop.index: own}, private_state(loop.body))
    if test:
        for access in ops(body, "load", "store"):
            access.attr = Access(IdleLanes.OUT_OF_BOUNDS)
        inner = Builder()
        within = inner.op(test, *((loop.start, index) if test == "le" else (index, loop.stop)))
        body = [*inner.region, If(within, body, [])]
    return For(index, start, stop, body, loop.order, span=loop.span)
