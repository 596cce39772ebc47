"""Finds how far each row of a nest must stay behind the row above."""

import math
from dataclasses import dataclass

from surefold.analysis.aliases import may_alias
from surefold.analysis.dependences.graph import Dependence, DependenceGraph
from surefold.analysis.dependences.subscripts import has_subscripts
from surefold.analysis.variance import forward_slice
from surefold.ir.nodes import Cell, For, If, Kind, Loop, Memory, Op, Order, Region
from surefold.ir.operations import indices, memories
from surefold.ir.walk import (
    all_regions,
    carried_cells,
    clone,
    defined,
    effects_of,
    escapes,
    free_values,
    memory_accesses,
    ops,
    walk,
    written_memories,
)
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.skewing.swaps import partners

_MOST_ACCESSES = 40  # Each pair is compared.
_STEEPEST = 4
_ORDER_FREE = {"min", "max", "and", "or", "add", "xor"}  # "add" is of integers.


@dataclass
class Table:
    """What a row does before its first column counts as a column, and so does what follows its last."""

    rows: For
    columns: For
    setup: Region  # Values of the row, which may be computed at any time and more than once.
    opening: Region
    closing: Region
    state: list[Cell]  # The variables that pass along a row.
    start: Op  # The ends of the rows' range, which the skewer gives narrower bounds.
    stop: Op
    is_narrow: bool = False  # Whether its variables' integers are kept in 32 bits, for lanes.
    slope: int = 0  # An iteration waits for none that lies more than so many columns further for each row up.
    waiting: frozenset[Op] = frozenset()  # The loads that may read what the columns have written.
    overwrites: bool = False  # Whether it reads an element and later writes it.

    @property
    def lag(self) -> int:
        """With each row so many columns behind the one above, their iterations are independent."""
        return self.slope + 1

    @property
    def is_rectangular(self) -> bool:
        return defined([self.rows]).isdisjoint((self.columns.start, self.columns.stop))


def columns_of(rows: For) -> For | None:
    """The inner loop, if the nest has the right shape. This is cheap."""
    inner = [node for node in walk(rows.body) if isinstance(node, For | Loop)]
    if rows.order is not Order.SERIAL or rows.verdict.independent or len(inner) != 1:
        return None
    columns = inner[0]
    if not isinstance(columns, For) or columns not in rows.body or columns.order is not Order.SERIAL:
        return None
    if columns.verdict.independent and not carried_cells(columns.body):
        return None
    effects = effects_of(rows.body)
    if effects.in_order or effects.allocates or effects.returns or escapes(rows.body):
        return None
    if partners(rows) is None or any(ops(rows.body, "open", "total")):
        return None
    return columns if len(list(memory_accesses(rows.body))) <= _MOST_ACCESSES else None


def is_order_free(site: Op, home: Region) -> bool:
    """Of a fold. Python's `min` and `max` skip NaN, so only the sign of a zero could tell their order."""
    fold = site.attr
    if not fold.operator.endswith("_first"):
        return fold.operator in _ORDER_FREE
    firsts = (op.args[0] for op in home if isinstance(op, Op) and op.code == "open" and op.attr is fold)
    sign = 1 if fold.operator == "max_first" else -1
    keeps_no_zero = fold.strict and any(first.code == "const" and first.attr * sign >= 0 for first in firsts)
    return keeps_no_zero or site.args[0].code == "abs"


def as_table(rows: For) -> Table:
    columns = columns_of(rows)
    if not columns:
        raise CannotTransform
    position, written = rows.body.index(columns), written_memories(rows.body)
    before, closing = rows.body[:position], rows.body[position + 1 :]
    seeds = [op for op in ops(before) if op not in before or not _is_settled(op, written)]
    unsettled = forward_slice(seeds, before)
    if not unsettled.isdisjoint(free_values([columns, *closing])):
        raise CannotTransform
    setup: Region = [node for node in before if isinstance(node, Op) and node not in unsettled]
    opening = [node for node in before if node not in setup]
    assigned = dict.fromkeys(op.attr for op in ops(rows.body, "set"))
    passed = {op.attr for op in ops(opening, "set")} | set(carried_cells(columns.body))
    passed |= {op.attr for op in ops(closing, "get")}
    read = {op.attr for op in ops([columns, *closing], "get")}
    table = Table(
        rows,
        columns,
        setup,
        opening,
        closing,
        [c for c in assigned if c in passed & read],
        rows.start,
        rows.stop,
    )
    if any(cell.kind not in (Kind.INT, Kind.BOOL, Kind.F32, Kind.F64) for cell in table.state):
        raise CannotTransform
    _measure(table)
    return table


def _is_settled(op: Op, written: list[Memory]) -> bool:
    if op.code == "load":
        return not any(may_alias(memory, other) for memory in memories(op) for other in written)
    return op.effects.stateless


def _measure(table: Table) -> None:
    """The dependences are those of a model of the nest, whose inner loop takes in the edges."""
    columns, build = table.columns, NestBuilder(list(table.setup))
    stop = columns.stop if table.is_rectangular else build.op("max", columns.start, columns.stop)
    body = NestBuilder()
    is_before, is_within = body.op("lt", columns.index, columns.start), body.op("lt", columns.index, stop)
    first = build.op("sub", columns.start, 1)
    opening, closing = _at_column(table.opening, columns, first), _at_column(table.closing, columns, stop)
    body.add(If(is_before, opening, [If(is_within, columns.body, closing)]))
    inner = For(columns.index, first, build.op("add", stop, 1), body.region)
    outer = For(table.rows.index, table.rows.start, table.rows.stop, [*build.region, inner])
    graph = DependenceGraph([outer])
    down = [found for found in graph.carried_by(outer) if isinstance(found.source.target, Memory)]
    slope = max(map(_slope, down), default=0)
    if slope > _STEEPEST:
        raise CannotTransform
    along = [found for found in graph.carried_by(inner) if isinstance(found.source.target, Memory)]
    inside = defined(columns.body)

    def waiting(dependences: list[Dependence]) -> frozenset[Op]:
        flows = (found for found in dependences if found.kind == "flow" and found.source.op in inside)
        return frozenset(found.sink.op for found in flows if found.sink.op.code == "load") & inside

    if not (waiting(along) or carried_cells(columns.body)):
        raise CannotTransform
    table.slope, table.waiting = int(slope), waiting([*down, *along, *graph.loop_independent])
    table.overwrites = any(
        found.kind == "anti" and isinstance(found.source.target, Memory)
        for found in (*down, *along, *graph.loop_independent)
    )


def _at_column(edge: Region, columns: For, column: Op) -> Region:
    """Adds `j - column`, which is zero there, to its subscripts: only those with `j` bound a distance."""
    copy = clone(edge, {})
    for home in all_regions(copy):
        build = NestBuilder()
        for node in home:
            if isinstance(node, Op) and has_subscripts(node) and (last := len(indices(node))):
                moved = build.op("add", node.args[last], build.op("sub", columns.index, column))
                node.args = (*node.args[:last], moved, *node.args[last + 1 :])
            build.add(node)
        home[:] = build.region
    return copy


def _slope(found: Dependence) -> float:
    """Infinite if the dependence allows no skewing."""
    (down, _), (across, _) = found.distances
    return math.inf if across == -math.inf else max(0, math.ceil(-across / down))
