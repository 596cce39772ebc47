"""Builds copies of one row's work."""

from surefold.analysis.intervals import INT64, meet, within
from surefold.ir.nodes import Cell, Kind, Op, Region
from surefold.ir.walk import clone, private_state
from surefold.transforms.nests.building import DECLINED, NestBuilder
from surefold.transforms.nests.integers import Int, counting
from surefold.transforms.nests.skewing.tables import Table

Shelves = dict[Cell, Op]  # For each variable that passes along a row, a buffer with an element for each row.


def shelves_for(build: NestBuilder, table: Table, count: Op) -> Shelves:
    return {cell: build.scratch(cell.kind, [count], zeroed=True) for cell in table.state}


class Row:
    """A row may be broken off at any column. Its variables are then kept on the shelves."""

    def __init__(self, build: NestBuilder, table: Table, shelves: Shelves, index: Int) -> None:
        self._build, self._table, self._shelves = build, table, shelves
        self._values = {table.rows.index: index.as_index(table.rows)}
        self._cells = private_state(table.rows.body)
        self._place = (index - table.rows.start).within(0).op
        self._copy(table.setup, self._values)
        self.start, stop = (
            Int(build, self._values.get(end, end)).within()
            for end in (table.columns.start, table.columns.stop)
        )
        self.stop = stop if table.is_rectangular else stop.at_least(self.start)

    def iteration(self, column: Int) -> None:
        columns = self._table.columns
        self._copy(columns.body, self._values | {columns.index: column.as_index(columns)})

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
                value = self._build.op("assume", value, attr=meet((min(0, cell.lo), max(0, cell.hi)), INT64))
            self._build.set(self._own(cell), value)

    def suspend(self) -> None:
        for cell, shelf in self._shelves.items():
            value = self._build.get(self._own(cell))
            if cell.kind is Kind.INT and not within((cell.lo, cell.hi), INT64):
                value = self._build.op("fit", value, attr=(INT64, DECLINED))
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
