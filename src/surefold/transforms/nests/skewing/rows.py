"""Builds copies of one row's work."""

from collections.abc import Sequence

from surefold.analysis.intervals import INT64, bounds, meet, within
from surefold.analysis.variance import backward_slice
from surefold.ir.nodes import Cell, Kind, Op, Region
from surefold.ir.operations import const
from surefold.ir.walk import clone, ops, private_state
from surefold.transforms.nests.building import DECLINED, NestBuilder
from surefold.transforms.nests.integers import Int, counting
from surefold.transforms.nests.skewing.swaps import parity_of
from surefold.transforms.nests.skewing.tables import Table

NARROW = -(2**30), 2**30 - 1  # The sum of two such integers fits in 32 bits.

Shelves = dict[Cell, Op]  # For each variable that passes along a row, a buffer with an element for each row.


def shelves_for(build: NestBuilder, table: Table, count: Op) -> Shelves:
    types = {
        cell: "int32" if table.is_narrow and cell.kind is Kind.INT else cell.kind for cell in table.state
    }
    return {cell: build.scratch(kind, [count], zeroed=True) for cell, kind in types.items()}


def narrowed(build: NestBuilder, value: Op) -> Op:
    """The value, which fails the attempt if it is an integer that is not `NARROW`."""
    if value.kind is not Kind.INT or (value.lo is not None and within(bounds(value), NARROW)):
        return value
    if value.code == "fit" and within(NARROW, value.attr.range):  # One test serves for both.
        value.attr = value.attr._replace(range=NARROW, fault=DECLINED)
        return value
    return build.op("fit", value, attr=(NARROW, DECLINED))


class Row:
    """A row may be broken off at any column. Its variables are then kept on the shelves."""

    def __init__(
        self, build: NestBuilder, table: Table, shelves: Shelves, index: Int, offset: int | None
    ) -> None:
        """The `offset` is from the top of its band, if that is a constant."""
        self._build, self._table, self._shelves = build, table, shelves
        self._values = {table.rows.index: index.as_index(table.rows)}
        self._cells = private_state(table.rows.body)
        self._place = (index - table.start).within(0).op
        parity = parity_of(table.rows)
        if parity and offset is not None:  # Bands have an even height, and a constant tells accesses apart.
            self._values[parity] = const(offset & 1)
        for op in ops(table.setup):
            if op not in self._values:
                operands = (self._values.get(value, value) for value in op.args)
                self._values[op] = build.op(op.code, *operands, kind=op.kind, attr=op.attr)
        self.start, stop = (
            Int(build, self._values.get(end, end)).within()
            for end in (table.columns.start, table.columns.stop)
        )
        self.stop = stop if table.is_rectangular else stop.at_least(self.start)

    def iteration(self, column: Int) -> dict[Op, Op]:
        """Gives the copy of each of its operations."""
        return self._at(column, self._table.columns.body)

    def values(self, wanted: Sequence[Op], column: Int) -> list[Op]:
        """Of just some operations in an iteration."""
        body = self._table.columns.body
        needed = backward_slice(wanted, body)
        made = self._at(column, [node for node in body if node in needed])
        return [made.get(op, op) for op in wanted]

    def _at(self, column: Int, nodes: Region) -> dict[Op, Op]:
        columns = self._table.columns
        values = self._values | {columns.index: column.as_index(columns)}
        self._copy(nodes, values)
        return values

    def stretch(self, since: Int, until: Int) -> None:
        """Those columns that the row has, with its opening or closing if they lie in the range."""
        self.resume()
        self._edge(self._table.opening, self.start - 1, since, until)
        with counting(self._build, since.at_least(self.start), until.at_most(self.stop)) as column:
            self.iteration(column)
        self._edge(self._table.closing, self.stop, since, until)
        self.suspend()

    def resume(self) -> None:
        for cell, shelf in self._shelves.items():
            value = self._build.op("load", shelf, self._place)
            if cell.kind is Kind.INT:  # A row that has not begun finds a zero.
                known = meet((min(0, cell.lo), max(0, cell.hi)), NARROW if self._table.is_narrow else INT64)
                value = self._build.op("assume", value, attr=known)
            self._build.set(self._own(cell), value)

    def suspend(self) -> None:
        for cell, shelf in self._shelves.items():
            value, room = self._build.get(self._own(cell)), NARROW if self._table.is_narrow else INT64
            if cell.kind is Kind.INT and not within((cell.lo, cell.hi), room):
                value = self._build.op("fit", value, attr=(room, DECLINED))
            self._build.op("store", shelf, self._place, value)

    def _own(self, cell: Cell) -> Cell:
        own = self._cells[cell]
        assert isinstance(own, Cell)
        return own

    def _edge(self, nodes: Region, column: Int, since: Int, until: Int) -> None:
        if nodes:
            with self._build.when(self._build.all_of(since <= column, column < until)):
                self._copy(nodes, dict(self._values))

    def _copy(self, nodes: Region, values: dict[Op, Op]) -> None:
        self._build.region += clone(nodes, values, self._cells)
