"""Chooses the loops whose iterations run side by side in vector lanes, and builds their vector forms."""

from dataclasses import dataclass

from surefold.ir.builder import Builder
from surefold.ir.nodes import Attempt, For, Kind, Loop, Memory, Op, Region
from surefold.ir.operations import const, indices
from surefold.ir.walk import (
    carried_cells,
    clone,
    defined,
    escapes,
    ops,
    private_state,
    regions,
    substitute,
    walk,
)
from surefold.plan.costs import USUAL_TRIPS, VectorCost, Vectors, constant_trips, lane_bits, scalar_cost
from surefold.plan.dead import remove_dead
from surefold.plan.limits import Limits
from surefold.plan.replay import can_fail, is_replayable, sink_stores
from surefold.plan.shapes import Shapes
from surefold.plan.simplify import simplify
from surefold.plan.speculate import Speculation
from surefold.plan.unusual import REPLAY, REPLAY_UNSTORED, cut_unusual_paths
from surefold.prove.aliases import may_alias
from surefold.prove.intervals import width, within

TREE_LANES = 16
PREFIX_LANES = 8
_MOST_LANES = 64
_TALLEST_NEST = 3
_SHORT_TRIPS = 4
_SMALL_BODY = 24  # Varying operations; a larger body gets fewer registers of lanes.
_WORTHWHILE = 0.85


@dataclass
class Lanes:
    """A loop's vector form. A step that fails a check is abandoned, and scalar code redoes it."""

    index: Op
    body: Region
    shapes: Shapes
    widths: tuple[int, ...]  # The narrower ones take what is left over.
    bits: int  # Of its widest lanes.
    granule: int  # A step must start at a multiple of this from the loop's start.
    can_fail: bool
    cost: float  # Of one iteration.
    own_cost: float  # The same, without inner loops.

    @property
    def width(self) -> int:
        return self.widths[0]


class _Unsuitable(Exception):
    """Says why a loop stays scalar."""


def choose_lanes(region: Region, vectors: Vectors, threaded: For | None = None) -> None:
    for node in region:
        enclosing = node if isinstance(node, For) and node.threaded else threaded
        for part in regions(node):
            choose_lanes(part, vectors, enclosing)
        if isinstance(node, For):
            try:
                node.lanes = _choose(node, vectors, enclosing)
            except _Unsuitable as why:
                node.reason = "; ".join(filter(None, (node.reason, f"not in lanes: {why}")))


def _choose(loop: For, vectors: Vectors, threaded: For | None) -> Lanes:
    inner = [node for node in walk(loop.body) if isinstance(node, For | Loop)]
    _screen(loop, inner)
    vectorised = [node for node in inner if isinstance(node, For) and node.lanes]
    sums = [node for node in vectorised if any(ops(node.body, "fold")) and constant_trips(node) is None]
    if (
        vectorised
        and not sums
        and all(node.lanes.cost * 2 < scalar_cost(node, USUAL_TRIPS) for node in vectorised)
    ):
        raise _Unsuitable("its inner loops are")
    if not any(op.attr.operator == "tree" for node in inner for op in ops(node.body, "fold")):
        lanes = _vector_form(loop, vectors, threaded, short=False)
        if lanes.cost < _WORTHWHILE * scalar_cost(loop, USUAL_TRIPS):
            return lanes
    # Inner reductions want their own lanes when they are long, but cannot fill them when they are short.
    if sums:
        lanes = _vector_form(loop, vectors, threaded, short=True)
        if lanes.cost < _WORTHWHILE * scalar_cost(loop, _SHORT_TRIPS):
            lanes.cost, lanes.own_cost = scalar_cost(loop, USUAL_TRIPS), scalar_cost(loop, 0)
            return lanes
    raise _Unsuitable("its inner loops are" if vectorised else "scalar code would be as fast")


def _screen(loop: For, inner: list[For | Loop]) -> None:
    """What can be refused without building anything."""
    if not loop.independent or loop.scatters:
        raise _Unsuitable("an iteration may touch what another writes")
    if _height(loop.body) >= _TALLEST_NEST or any(isinstance(node, For) and node.threaded for node in inner):
        raise _Unsuitable("it is too far out in its nest")
    if inner and (carried_cells(loop.body) or escapes(loop.body)):
        raise _Unsuitable("an iteration depends on the one before")
    if any(isinstance(node, For) and loop.index in (node.start, node.stop) for node in inner):
        raise _Unsuitable("its inner loops differ in length")


def _height(region: Region) -> int:
    heights = (_height(part) + isinstance(node, For | Loop) for node in region for part in regions(node))
    return max(heights, default=0)


def _vector_form(loop: For, vectors: Vectors, threaded: For | None, short: bool) -> Lanes:
    for daring in (True, False):
        index = Op("index", Kind.INT)
        index.lo, index.hi = loop.index.lo, loop.index.hi
        body = clone(loop.body, {loop.index: index}, private_state(loop.body))
        if short:
            _assume_short_sums(body)
            Limits(body, carried_cells(body)).run(body)
        cut_unusual_paths(index, body)
        _tidy(body)
        _check_control(Shapes(index, body), body)
        Speculation(index, body, daring, lambda memory: _owns(threaded, memory)).apply()
        _tidy(body)
        sink_stores(body)
        if is_replayable(body):
            return _sized(index, body, vectors, _SHORT_TRIPS if short else USUAL_TRIPS)
    raise _Unsuitable("a check follows a store that could not be redone")


def _tidy(body: Region) -> None:
    simplify(body, late=True, speculative=True)
    shared = carried_cells(body)
    for _ in range(2):  # The first pass bounds what is new, and the second knows every mask.
        limits = Limits(body, shared)
        limits.run(body)
    limits.apply_decisions(body)
    remove_dead(body, shared)


def _assume_short_sums(region: Region) -> None:
    """Below one vector, the fixed tree is a plain sum from left to right."""
    build = Builder()
    starts: dict[object, Op] = {}
    totals: dict[Op, Op] = {}
    for node in region:
        if isinstance(node, For) and node.lanes:
            build.check(build.op("lt", node.stop, build.op("add", node.start, TREE_LANES)), REPLAY)
        if isinstance(node, Op) and node.code == "open" and node.attr.operator == "tree":
            starts[node.attr], node.args = node.args[0], (const(-0.0, node.attr.kind),)
            node.attr.operator = "ordered"
        build.add(node)
        if isinstance(node, Op) and node.code == "total" and node.attr in starts:
            totals[node] = build.op("add", starts[node.attr], build.op("total", attr=node.attr))
        for part in regions(node):
            _assume_short_sums(part)
    region[:] = build.region
    substitute(region, totals)


def _owns(threaded: For | None, memory: Memory) -> bool:
    """Whether no other thread writes the elements that an iteration might."""
    if threaded is None:
        return True
    stores = [op for op in ops(threaded.body, "store") if may_alias(op.args[0].attr, memory)]
    inside = defined(threaded.body) | {threaded.index}

    def follows(position: Op) -> bool:
        shifted = position.code in ("add", "sub") and [a for a in position.args if a in inside] == [
            threaded.index
        ]
        return position is threaded.index or shifted

    if any(op.args[0].attr is not memory for op in stores):
        return False
    return any(len(set(axis)) == 1 and follows(axis[0]) for axis in zip(*map(indices, stores), strict=True))


def _check_control(shapes: Shapes, body: Region) -> None:
    cursors = {op.attr for op in ops(body, "pack")}
    if escapes(body) or set(carried_cells(body)) - cursors:
        raise _Unsuitable("an iteration depends on the one before")
    for node in walk(body):
        if isinstance(node, Attempt) or (
            isinstance(node, Op) and node.code in ("allocate", "report", "result")
        ):
            raise _Unsuitable("it allocates or prints")
        if isinstance(node, Op) and node.code == "check" and node.args[0].code == "const":
            raise _Unsuitable("it always leaves")
        if isinstance(node, Op) and node.kind in (Kind.ADDRESS, Kind.BUFFER) and not shapes.is_uniform(node):
            raise _Unsuitable("each iteration works on another array")


def _check_data(shapes: Shapes, body: Region) -> None:
    sites = [op for op in ops(body, "fold") if op.attr not in shapes.varying]
    for node in walk(body):
        if isinstance(node, For) and not (shapes.is_uniform(node.start) and shapes.is_uniform(node.stop)):
            raise _Unsuitable("its inner loops differ in length")
        if not isinstance(node, Op):
            continue
        nested = shapes.depths[node] > 0
        if (node.code == "pack" and nested) or (node.attr is REPLAY_UNSTORED and any(shapes.depths.values())):
            raise _Unsuitable("an iteration depends on the one before")
        if node.code == "open" and (node.attr.operator in ("tree", "prefix") or _is_wide(node)):
            raise _Unsuitable("its inner sums need lanes of their own")
        if node in sites and _needs_order(node, nested, sites):
            raise _Unsuitable("a sum must keep its order")


def _is_wide(opening: Op) -> bool:
    return opening.attr.kind is Kind.INT and width((opening.attr.lo, opening.attr.hi)) > 64


def _needs_order(site: Op, nested: bool, sites: list[Op]) -> bool:
    if site.attr.operator in ("ordered", "tree", "prefix"):
        return nested or sum(other.attr is site.attr for other in sites) > 1
    value = site.args[0]
    return nested and site.attr.operator == "add" and not within((value.lo, value.hi), (-256, 256))


def _sized(index: Op, body: Region, vectors: Vectors, trips: int) -> Lanes:
    shapes = Shapes(index, body)
    _check_data(shapes, body)
    work = [op for op in ops(body) if op in shapes.varying or op.code in ("store", "pack")]
    bits = min(64, max(map(lane_bits, work), default=8))
    nest = any(shapes.depths.values())
    deepest = sum(shapes.depths[op] == max(shapes.depths.values()) for op in work) if nest else len(work)
    registers = (
        4 if deepest <= _SMALL_BODY * vectors.registers // 32 or not nest and deepest <= _SMALL_BODY else 2
    )
    lanes = min(_MOST_LANES, registers * vectors.bits // bits)
    ordered = {op.attr.operator for op in ops(body, "fold") if op.attr.kind is not Kind.INT}
    granule = TREE_LANES if "tree" in ordered else PREFIX_LANES if "prefix" in ordered else 1
    widths: tuple[int, ...] = (granule,) if granule > 1 else (lanes,)
    if widths[0] >= 32 and not nest and len(work) <= _SMALL_BODY:
        widths += (lanes // 4,)
    cost = VectorCost(shapes, widths[0], vectors)
    fails = any(map(can_fail, ops(body))) or any(op.attr.operator == "prefix" for op in ops(body, "fold"))
    return Lanes(
        index,
        body,
        shapes,
        widths,
        bits,
        granule,
        fails,
        cost.iteration(body, trips),
        cost.iteration(body, 0),
    )
