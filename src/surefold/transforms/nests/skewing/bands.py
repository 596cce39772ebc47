"""Runs a tile of a table in bands of rows, each row a little behind the one above."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from surefold.ir.nodes import For, Op
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.integers import REACH, Int, chosen, counting
from surefold.transforms.nests.skewing.diagonals import Diagonals, Source
from surefold.transforms.nests.skewing.forwarding import forward_stores
from surefold.transforms.nests.skewing.rows import Row, Shelves
from surefold.transforms.nests.skewing.tables import Table


@dataclass
class Band:
    """Row `top + r` runs those of its columns `j` for which `left <= j + slope * r < right`.

    It runs column `j` in step `j + lag * r`. The steps in which every row has a column go together, and the
    ragged corners before and after them go a row at a time. So does a last band that has too few rows.
    """

    build: NestBuilder
    table: Table
    shelves: Shelves
    top: Int
    height: int
    left: Int
    right: Int

    def jammed(self) -> None:
        """One loop runs an iteration of each row, so that the processor overlaps their dependence chains."""
        build = self.build
        with self._full_steps() as (first, last):
            rows = [self._row(Int(build, r)) for r in range(self.height)]
            for row in rows:
                row.resume()
            with counting(build, first, last) as step:
                for r, row in enumerate(rows):
                    row.iteration(step - self.table.lag * r)
            steps = build.region.pop()
            assert isinstance(steps, For)
            forward_stores(build, steps)
            build.add(steps)
            for row in rows:
                row.suspend()

    def by_diagonals(self, sources: dict[Op, Source]) -> None:
        with self._full_steps() as (first, last):
            Diagonals(self.build, self.table, sources, self.height, self._row).run(first, last)

    def gathered(self) -> None:
        """Each row has a lane, which reads and writes the table itself."""
        build = self.build
        with (
            self._full_steps() as (first, last),
            counting(build, first, last) as step,
            build.loop(0, self.height, independent=True, like=self.table.columns) as diagonal,
        ):
            diagonal.schedule.width, r = self.height, Int(build, diagonal.index)
            row = self._row(r)
            row.resume()
            row.iteration(step - r * self.table.lag)
            row.suspend()

    def _row(self, r: Int) -> Row:
        return Row(
            self.build, self.table, self.shelves, self.top + r, r.op.attr if r.op.code == "const" else None
        )

    @contextmanager
    def _full_steps(self) -> Iterator[tuple[Int, Int]]:
        """The two corners are two trips of one loop, which keeps the code short."""
        build, table, lag = self.build, self.table, self.table.lag
        count = (Int(build, table.stop) - self.top).at_most(self.height)
        first, last = self.left + (self.height - 1), self.right
        for k in (0, self.height - 1) if table.is_rectangular else range(self.height):
            row = self._row((count - 1).at_most(k))
            first, last = first.at_least(row.start + lag * k), last.at_most(row.stop + lag * k)
        last = chosen(count < self.height, first, last.at_least(first))
        with counting(build, 0, 2) as corner:
            is_first = corner < 1
            with counting(build, 0, count) as r:
                since, until = self.left - r * table.slope, self.right - r * table.slope
                since = since.at_least(chosen(is_first, r.of(-REACH), last - r * lag))
                self._row(r).stretch(since, until.at_most(chosen(is_first, first - r * lag, REACH)))
            with build.when(build.all_of(is_first, first < last)):
                yield first, last
