"""Runs a band's rows in lanes. The last few diagonals are kept apart, where neighbours lie side by side."""

from collections.abc import Callable
from typing import NamedTuple

from surefold.analysis.dependences.subscripts import writes_own_elements
from surefold.analysis.variance import forward_slice, from_index, pinned
from surefold.ir.nodes import For, Kind, Op
from surefold.ir.operations import indices, item_size
from surefold.ir.walk import memory_writes, ops, remove, substitute
from surefold.support import compiler_options
from surefold.support.system import cache_sizes
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.integers import Int, chosen, counting
from surefold.transforms.nests.skewing.forwarding import LONGEST_DELAY, last_stores
from surefold.transforms.nests.skewing.rows import NARROW, Row, narrowed
from surefold.transforms.nests.skewing.swaps import parity_of
from surefold.transforms.nests.skewing.tables import Table

_MOST_ROWS_UP = 2
_SCATTERED_LANES = 8  # Each needs a register for its row of the table.
_FEWEST_STEPS = 32  # In a block.
_MARGIN = 4  # At least `_MOST_ROWS_UP`, and a whole register of 32-bit lanes.


class Source(NamedTuple):
    """Where a load's value comes from."""

    store: Op
    rows_up: int
    delay: int  # In steps.


def find_sources(table: Table) -> dict[Op, Source]:
    """Those that hold for odd and even rows alike."""
    even, odd = (_sources_in_model(table, offset) for offset in (0, 1))
    return {load: source for load, source in even.items() if odd.get(load) == source}


def _sources_in_model(table: Table, offset: int) -> dict[Op, Source]:
    """The model is one step of a few rows."""
    build = NestBuilder()
    top = Int(build, Op("index", Kind.INT))
    rows = [Row(build, table, {}, top + r, offset + r) for r in range(_MOST_ROWS_UP + 1)]
    with build.loop(0, 1) as steps:
        made = [row.iteration(Int(build, steps.index) - table.lag * r) for r, row in enumerate(rows)]
    places = {copy: (op, _MOST_ROWS_UP - r) for r, values in enumerate(made) for op, copy in values.items()}
    return {
        places[load][0]: Source(*places[store], delay)
        for load, (store, delay) in last_stores(steps).items()
        if places[load][1] == 0
    }


def gathers(table: Table, sources: dict[Op, Source]) -> int:
    """How many of an iteration's other loads take each lane to another row of an array."""
    body, nest = table.columns.body, table.rows.body
    down, across = forward_slice([table.rows.index], nest), from_index(table.columns)
    data = forward_slice(ops(nest, "load"), nest)
    places = (indices(op) for op in ops(body, "load") if op not in sources)
    return sum(
        not data.isdisjoint(place) or not (down.isdisjoint(place) or across.isdisjoint(place))
        for place in places
    )


def arithmetic(table: Table) -> int:
    """How many of an iteration's operations work on its data."""
    body = table.columns.body
    return sum(op.effects.stateless for op in forward_slice(ops(body, "load", "get"), body))


class Diagonals:
    """It takes a block of steps at a time. What they store goes to a history, where later steps read it.

    If the table keeps only its last rows, they are written just at the end of each block.
    Integers that are read back are `NARROW`, so that more fit in a register. A wider one fails the attempt.
    """

    def __init__(
        self,
        build: NestBuilder,
        table: Table,
        sources: dict[Op, Source],
        height: int,
        row_at: Callable[[Int], Row],
    ) -> None:
        self._build, self._table, self._sources, self._height, self._row_at = (
            build,
            table,
            sources,
            height,
            row_at,
        )
        self._period = _period(table, sources)
        self._reread = {source.store for source in sources.values()}
        types = {
            store: self._history_type(store)
            for store in ops(table.columns.body, "store")
            if self._period or store in self._reread
        }
        step_bytes = sum(map(item_size, types.values())) * (height + _MARGIN)
        is_tiny = compiler_options.current().tiny_tiles
        self._block = 5 if is_tiny else max(_FEWEST_STEPS, cache_sizes()[0] // 2 // max(1, step_bytes))
        shape = [self._block + LONGEST_DELAY, height + _MARGIN]
        self._histories = {store: build.scratch(dtype, shape) for store, dtype in types.items()}

    def _history_type(self, store: Op) -> str:
        dtype = str(store.args[0].attr.dtype)
        is_narrowed = store in self._reread and store.args[-1].kind is Kind.INT and item_size(dtype) >= 4
        return "int32" if is_narrowed else dtype

    def run(self, first: Int, last: Int) -> None:
        build = self._build
        with counting(build, 0, (last - first).divided_up(self._block)) as number:
            self._first = first + number * self._block
            count = (last - self._first).at_most(self._block).within(1, self._block)
            for load, source in self._sources.items():  # What no lane of this block computes.
                with (
                    counting(build, 0, count.at_most(source.delay)) as step,
                    counting(build, 0, self._height) as r,
                ):
                    self._fetch(load, r, step)
                with counting(build, 0, count) as step:
                    for k in range(source.rows_up):
                        self._fetch(load, Int(build, k), step)
            with (
                counting(build, 0, count) as step,
                build.loop(0, self._height, independent=True, like=self._table.columns) as lanes,
            ):
                self._diagonal(lanes, step)
            if self._period:
                with counting(build, 0, self._height) as r:
                    self._write_back(r, count)

    def _diagonal(self, lanes: For, step: Int) -> None:
        build, r = self._build, Int(self._build, lanes.index)
        row = self._row_at(r)
        row.resume()
        kept = {load: self._kept(source, r, step) for load, source in self._sources.items()}
        made = row.iteration(self._column(r, step))
        for store, history in self._histories.items():
            value = made[store].args[-1]
            build.op(
                "store", history, *_place(r, step), narrowed(build, value) if store in self._reread else value
            )
        row.suspend()
        substitute(lanes.body, {made[load]: value for load, value in kept.items()})
        remove(lanes.body, [made[op] for op in (*kept, *(self._histories if self._period else ()))])
        lanes.schedule.width = None if self._period else _SCATTERED_LANES

    def _kept(self, source: Source, r: Int, step: Int) -> Op:
        build = self._build
        value = build.op(
            "load", self._histories[source.store], *_place(r - source.rows_up, step - source.delay)
        )
        return build.op("assume", value, attr=NARROW) if value.kind is Kind.INT else value

    def _fetch(self, load: Op, r: Int, step: Int) -> None:
        build, source = self._build, self._sources[load]
        (value,) = self._row_at(r).values([load], self._column(r, step))
        place = _place(r - source.rows_up, step - source.delay)
        build.op("store", self._histories[source.store], *place, narrowed(build, value))

    def _write_back(self, r: Int, count: Int) -> None:
        """Most of the row is about to be overwritten by one below, and is left out."""
        build, table, row = self._build, self._table, self._row_at(r)
        start = chosen(r + self._period < self._height, (count - self._period * table.lag).at_least(0), 0)
        with counting(build, start, count) as step:
            for store, history in self._histories.items():
                place = row.values(store.args[:-1], self._column(r, step))
                value = build.op("load", history, *_place(r, step))
                if store in self._reread and value.kind is Kind.INT:
                    value = build.op("assume", value, attr=NARROW)
                build.op("store", *place, value)
        copying = build.region[-1]
        assert isinstance(copying, For)
        copying.verdict.independent = all(
            writes_own_elements(table.columns, op.args[0].attr) for op in self._histories
        )

    def _column(self, r: Int, step: Int) -> Int:
        return self._first + step - r * self._table.lag


def _place(r: Int, step: Int) -> tuple[Op, Op]:
    return (step + LONGEST_DELAY).op, (r + _MARGIN).op


def _period(table: Table, sources: dict[Op, Source]) -> int:
    """After how many rows every store comes back to the same places. Zero if the stores cannot wait."""
    rows, parity, writes = table.rows, parity_of(table.rows), list(memory_writes(table.columns.body))
    places = {value for op in writes for value in op.args[:-1]}
    if any(op.code != "store" for op in writes) or not table.waiting.issubset(sources):
        return 0
    if not places.isdisjoint(
        forward_slice(ops(rows.body, "load", "get"), rows.body)
    ) or not places.isdisjoint(pinned(table.columns)):
        return 0
    if not places.isdisjoint(forward_slice([rows.index], rows.body, lambda op: op is not parity)):
        return 0
    return 1 if parity is None or places.isdisjoint(forward_slice([parity], rows.body)) else 2
