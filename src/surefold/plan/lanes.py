"""Chooses the loops whose iterations run side by side in vector lanes, and builds their vector forms."""

from dataclasses import dataclass
from functools import partial
from itertools import chain

from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Kind, Loop, Op, Region
from surefold.ir.operations import const
from surefold.ir.walk import (
    carried_cells,
    clone,
    escapes,
    ops,
    private_state,
    regions,
    substitute,
    walk,
)
from surefold.plan.costs import USUAL_TRIPS, VectorCost, Vectors, constant_trips, lane_bits, scalar_cost
from surefold.plan.dead import remove_dead
from surefold.plan.hopes import Hopeful
from surefold.plan.limits import Limits
from surefold.plan.private import LaneArrays
from surefold.plan.prologue import split_prologue
from surefold.plan.promote import promote_elements
from surefold.plan.records import Record, find_records
from surefold.plan.replay import can_fail, is_repeatable, is_replayable, sink_stores
from surefold.plan.shapes import Shapes
from surefold.plan.simplify import simplify
from surefold.plan.speculate import Speculation
from surefold.plan.suitability import Unsuitable, check_control, check_data, owns
from surefold.plan.tiles import find_tiles
from surefold.plan.unusual import REPLAY, cut_unusual_paths
from surefold.plan.windows import align_inner_loops

TREE_LANES = 16
PREFIX_LANES = 8
_MOST_LANES = 64
_TALLEST_NEST = 3
_SHORT_TRIPS = 4
_SMALL_BODY = 24  # Varying operations; a larger body gets fewer registers of lanes.
_TINY_BODY = 5
_REGISTERS = 4
_CUMULATIVE = {"add", "xor", "ordered", "tree", "prefix", "pack"}  # Taking a value twice would show.
_WORTHWHILE = 0.85


@dataclass
class Lanes:
    """A loop's vector form. A step that fails a check is abandoned, and scalar code redoes it."""

    index: Op
    prologue: Region
    body: Region
    shapes: Shapes
    records: dict[Op, Record]
    tiles: dict[For, list[Op]]
    widths: tuple[int, ...]  # The narrower ones take what is left over.
    bits: int  # Of its widest lanes.
    granule: int  # A step must start at a multiple of this from the loop's start.
    can_fail: bool
    overlaps: bool  # Whether a last step may redo some iterations, so as to leave none over.
    cost: float  # Of one iteration.
    own_cost: float  # The same, without inner loops.

    @property
    def width(self) -> int:
        return self.widths[0]


def choose_lanes(region: Region, vectors: Vectors, threaded: For | None = None) -> None:
    for node in region:
        enclosing = node if isinstance(node, For) and node.threaded else threaded
        for part in regions(node):
            choose_lanes(part, vectors, enclosing)
        if isinstance(node, For):
            try:
                node.lanes = _choose(node, vectors, enclosing)
            except Unsuitable as why:
                node.reason = "; ".join(filter(None, (node.reason, f"not in lanes: {why}")))


def _choose(loop: For, vectors: Vectors, threaded: For | None) -> Lanes:
    inner = [node for node in walk(loop.body) if isinstance(node, For | Loop) and not _is_unusual(node)]
    _screen(loop, inner)
    vectorised = [node for node in inner if isinstance(node, For) and node.lanes]
    sums = [node for node in vectorised if _reduces(node) and constant_trips(node) is None]
    innermost = [node for node in inner if _height(node.body) == 0]
    well = [node for node in vectorised if node.lanes.cost * 2 < scalar_cost(node, USUAL_TRIPS)]
    covered = {below for node in well for below in walk([node])}
    if innermost and not sums and covered.issuperset(innermost):
        raise Unsuitable("its inner loops are")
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
    raise Unsuitable("its inner loops are" if vectorised else "scalar code would be as fast")


def _reduces(loop: For) -> bool:
    own = {op.attr for op in ops(loop.body, "open")}
    return any(op.attr not in own for op in ops(loop.body, "fold"))


def _is_unusual(loop: For | Loop) -> bool:
    return isinstance(loop, For) and loop.unusual


def _screen(loop: For, inner: list[For | Loop]) -> None:
    """What can be refused without building anything."""
    if loop.unusual:
        raise Unsuitable("a check is about to fail")
    if not loop.independent or loop.scatters:
        raise Unsuitable("an iteration may touch what another writes")
    if _height(loop.body) >= _TALLEST_NEST or any(isinstance(node, For) and node.threaded for node in inner):
        raise Unsuitable("it is too far out in its nest")
    if inner and (carried_cells(loop.body) or escapes(loop.body)):
        raise Unsuitable("an iteration depends on the one before")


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
        check_control(Shapes(index, body), body)
        if promote_elements(index, body, partial(owns, threaded)):
            _tidy(body)
        if daring and align_inner_loops(body, Hopeful(index, body, daring)):
            _tidy(body)
        for rearrange in (LaneArrays.spread_scratch, LaneArrays.transpose_rows):
            if rearrange(LaneArrays(index, body, _REGISTERS * vectors.bits // 8)):
                _tidy(body)
        Speculation(index, body, daring, partial(owns, threaded), vectors.converts_64).apply()
        _tidy(body)
        sink_stores(body)
        if is_replayable(body):
            return _sized(index, body, vectors, _SHORT_TRIPS if short else USUAL_TRIPS)
    raise Unsuitable("a check follows a store that could not be redone")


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


def _sized(index: Op, body: Region, vectors: Vectors, trips: int) -> Lanes:
    shapes = Shapes(index, body)
    check_data(shapes, body)
    sites = [op for op in ops(body, "fold", "pack") if op.attr not in shapes.varying]
    operators = {"pack" if op.code == "pack" else op.attr.operator for op in sites}
    fails = any(map(can_fail, ops(body))) or "prefix" in operators
    prologue = split_prologue(index, body)
    work = [op for op in ops(body) if op in shapes.varying or op.code in ("store", "pack")]
    bits = min(64, max(map(lane_bits, work), default=8))
    nest, scratch = any(shapes.depths.values()), any(ops(body, "allocate"))
    small = len(work) <= _SMALL_BODY
    registers = _REGISTERS if small or vectors.registers >= 32 else _REGISTERS // 2
    if (
        len(work) <= _TINY_BODY
        and vectors.bits == 128
        and not sites
        and any(map(can_fail, work))
        and not scratch
    ):
        registers *= 2  # To spread the cost of asking whether any lane failed.
    elif small and vectors.bits == 128 and any(ops(body, "mark", "marked")):
        registers *= 2  # To spread the cost of moving between lanes and bits.
    lanes = min(_MOST_LANES, registers * vectors.bits // bits)
    floats = {op.attr.operator for op in sites if op.code == "fold" and op.attr.kind is not Kind.INT}
    granule = TREE_LANES if "tree" in floats else PREFIX_LANES if "prefix" in floats else 1
    if scratch and granule > lanes:
        raise Unsuitable("its scratch arrays are too wide")
    overlaps = operators.isdisjoint(_CUMULATIVE) and is_repeatable(body)
    widths: tuple[int, ...] = (granule,) if granule > 1 else (lanes,)
    if granule == 1 and small and not nest and lanes >= (32 if overlaps or sites else 8):
        widths += (lanes // 4,)
    records, tiles = find_records(body, shapes), find_tiles(body, shapes)
    cost = VectorCost(shapes, widths[0], vectors, {*records, *chain(*tiles.values())})
    costs = cost.iteration(body, trips), cost.iteration(body, 0)
    return Lanes(
        index, prologue, body, shapes, records, tiles, widths, bits, granule, fails, overlaps, *costs
    )
