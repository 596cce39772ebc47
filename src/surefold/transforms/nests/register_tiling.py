"""Register and cache tiling of a contraction, over packed panels.

A task takes a block of rows and columns, and keeps its totals in scratch. For each stretch of the depth it
copies the operands into panels. It then runs the term on small tiles, whose rows are unrolled and jammed and
whose columns are vector lanes, so that the tile's totals stay in registers. Every total still takes its
terms one at a time, in their order.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from surefold.analysis.affine import AffineForms
from surefold.analysis.costs import Vectors
from surefold.analysis.variance import backward_slice, recomputed
from surefold.ir.nodes import For, Kind, Op, Region
from surefold.ir.operations import const, item_size
from surefold.ir.walk import clone, ops
from surefold.support import compiler_options
from surefold.support.abi import MAX_EXTENT
from surefold.support.system import cache_sizes
from surefold.transforms.nests.building import NestBuilder, is_proved_parallel
from surefold.transforms.nests.contractions import FEWEST_TRIPS, Contraction
from surefold.transforms.nests.expansion import (
    State,
    changed_states,
    current,
    expanded,
    restore,
    shared_states,
    states,
)
from surefold.transforms.nests.locality import goes_along
from surefold.transforms.nests.versioning import Proposal

_MOST_ROWS = 8
_LEAST_TERMS = 250_000  # In all. Fewer do not repay the allocation and packing.
_TERMS_PER_TASK = 150_000  # Of the smallest task that is worth a block of its own.
_NANOSECONDS_PER_TERM = 0.1
_PADDING = 8  # Elements after a packed row, so that rows fall in different sets of the cache.


class Tiles(NamedTuple):
    rows: int  # Of a tile in registers.
    lanes: int
    depth: int  # Of a stretch, whose panel of columns stays in the first-level cache.
    block_rows: int  # Of a block, whose packed rows stay in the second.
    block_columns: int


def choose_tiles(found: Contraction, vectors: Vectors) -> Tiles:
    totals = [state for state in states(found.term) if state in found.kept]
    size = max(
        item_size(value.kind.value) for value in (*totals, *found.row_operands, *found.column_operands)
    )
    if compiler_options.current().tiny_tiles:
        return Tiles(2, 4, 3, 4, 8)
    is_fused = all(op.code == "fma" or isinstance(op.attr, State) for op in found.core)
    # Narrow vectors come four to a row, or the loads of the rows' operands would take most of the time.
    across = 4 if vectors.bits == 128 and vectors.registers >= 32 and len(totals) == 1 else 2
    spare = vectors.registers // (8 if is_fused else 4) + across * len(found.column_operands)
    rows = max(1, min(_MOST_ROWS, (vectors.registers - spare) // (across * len(totals))))
    rows -= rows % 2 * (rows > 3)
    lanes = across * vectors.bits // 8 // size
    first, second = cache_sizes()
    depth = max(64, min(256, first // 2 // (size * lanes * len(found.column_operands))))
    block_rows = max(4 * rows, min(256, second // 4 // (size * depth * len(found.row_operands))))
    return Tiles(rows, lanes, depth, block_rows - block_rows % rows, 256)


@dataclass(frozen=True)
class _Band:
    """Some consecutive iterations of a loop."""

    loop: For
    start: Op  # As a value of its index.
    count: Op


_Panel = Callable[
    [Op | int, Op], dict[Op, Op]
]  # The operands at a place in a group, and a step of the depth.


class RegisterTiler:
    def __init__(self, proposal: Proposal, found: Contraction, vectors: Vectors) -> None:
        self._proposal, self._found, self._tiles = proposal, found, choose_tiles(found, vectors)
        self._build = NestBuilder(list(found.tables), found.rows.span)
        self._is_triangle = any(found.slopes)
        self._row_states = shared_states([found.before, found.epilogue, found.after])

    def run(self) -> Region:
        found, tiles, build = self._found, self._tiles, self._build
        rows, columns, self._depth = self._whole_ranges()
        height, width = self._block_shape(rows.count, columns.count)
        across = build.pieces(columns.count, width)
        shared_columns = const(1) if found.in_order else across
        count = build.count("mul", build.pieces(rows.count, height), shared_columns)
        work = self._nanoseconds(rows.count, columns.count) if self._is_triangle else None
        with build.tasks(count, found.rows) as tasks:
            tasks.schedule.work = work
            tasks.schedule.changes = (
                *found.rows.schedule.changes,
                f"tiled for registers, {tiles.rows} rows at a time, over packed panels",
            )
            number = build.count("floordiv", tasks.index, build.op("max", shared_columns, 1))
            band = self._part(rows, number, height, tiles.block_rows)
            if found.in_order:
                self._blocks_in_order(band, columns, width, across)
            else:
                place = build.count("sub", tasks.index, build.op("mul", number, across))
                self._block(band, self._part(columns, place, width, tiles.block_columns), {})
        return build.region

    def _nanoseconds(self, rows: Op, columns: Op) -> Op:
        """For a triangle. The usual estimate looks at the middle task, which may lie outside it."""
        work = const(_NANOSECONDS_PER_TERM / 2)
        for count in (rows, columns, self._depth.count):
            work = self._build.op("mul", self._build.op("to_float", count, kind=Kind.F64), work)
        return work

    def _whole_ranges(self) -> tuple[_Band, _Band, _Band]:
        """Requires that they be long enough. Rows that have no column are left out."""
        found, proposal, build = self._found, self._proposal, self._proposal.build
        is_tiny = compiler_options.current().tiny_tiles
        least = FEWEST_TRIPS
        start, count = found.rows.start, proposal.trips(found.rows.start, found.rows.stop, 2)
        growth = found.slopes[1] - found.slopes[0]
        widest = build.op("add", start, build.op("sub", count, 1)) if growth > 0 else start
        first, last = recomputed(build, found.rows, [found.columns.start, found.columns.stop], widest)
        columns = _Band(found.columns, first, proposal.trips(first, last, self._tiles.lanes // 4))
        depth = _Band(
            found.depth, found.depth.start, proposal.trips(found.depth.start, found.depth.stop, least)
        )
        if not is_tiny:
            terms = build.op("mul", build.op("mul", count, columns.count), depth.count)
            proposal.require(build.at_most(_LEAST_TERMS, terms))
        if growth and found.in_order:  # Every row's own code must run.
            proposal.require(build.at_most(count, columns.count))
        elif growth:
            filled = self._build.count("min", count, columns.count)
            start = self._build.index_of(
                found.rows, start, self._build.op("sub", count, filled) if growth > 0 else 0
            )
            count = filled
        return _Band(found.rows, start, count), columns, depth

    def _block_shape(self, rows: Op, columns: Op) -> tuple[Op, Op]:
        """As large as the cache allows, while the workers get equal shares."""
        build, tiles = self._build, self._tiles
        workers = build.workers()
        area = build.op("mul", build.op("min", rows, 2**16), build.op("min", columns, 2**16))
        terms = build.op("mul", area, build.op("min", self._depth.count, 2**20))
        shares = build.op("mul", workers, 4 if self._is_triangle else 1)
        shares = build.op("max", build.op("min", shares, build.op("floordiv", terms, _TERMS_PER_TASK)), 1)
        down = build.rounded_up(build.pieces(rows, tiles.block_rows), shares)
        height = build.op("max", build.rounded_up(build.pieces(rows, down), tiles.rows), 2 * tiles.rows)
        lacking = build.pieces(shares, build.pieces(rows, height))
        across = build.op("max", build.pieces(columns, tiles.block_columns), lacking)
        width = build.rounded_up(build.pieces(columns, across), tiles.lanes)
        return build.count("min", height, tiles.block_rows), build.count("min", width, tiles.block_columns)

    def _part(self, whole: _Band, number: Op, size: Op | int, most: int) -> _Band:
        offset, count = self._build.piece(number, size, whole.count, most)
        return _Band(whole.loop, self._build.index_of(whole.loop, whole.start, offset), count)

    def _blocks_in_order(self, rows: _Band, columns: _Band, width: Op, across: Op) -> None:
        """What a row carries from one column to the next waits in scratch between the blocks."""
        found, build = self._found, self._build
        carried = {state: build.scratch(state.kind, [self._tiles.block_rows]) for state in self._row_states}

        def each_row(part: Region) -> None:
            with build.loop(0, rows.count) as row:
                values = {rows.loop.index: build.index_of(rows.loop, rows.start, row.index)}
                expanded(build, part, values, self._row_states, lambda state: (carried[state], row.index))

        each_row(found.before)
        with build.loop(0, across) as block:
            self._block(rows, self._part(columns, block.index, width, self._tiles.block_columns), carried)
        each_row(found.after)

    def _block(self, rows: _Band, columns: _Band, carried: dict[State, Op]) -> None:
        found, tiles, build = self._found, self._tiles, self._build
        if self._is_triangle:
            first, last = self._used_columns(rows, 0, rows.count, columns)
            start = build.index_of(columns.loop, columns.start, first)
            columns = _Band(columns.loop, start, build.count("sub", last, first, tiles.block_columns))
        with build.when(build.op("lt", 0, columns.count)):
            down, across = build.pieces(rows.count, tiles.rows), build.pieces(columns.count, tiles.lanes)
            shape = [build.count("mul", down, tiles.rows), build.count("mul", across, tiles.lanes)]
            totals = {state: build.scratch(state.kind, shape, zeroed=True) for state in found.kept}
            if not _only_clears(found.prologue):
                self._each_element(found.prologue, rows, columns, totals, {})
            deepest = build.count("min", self._depth.count, tiles.depth, tiles.depth)
            by_row = _Panels(build, found, found.row_operands, rows, tiles.rows, down, deepest, tiles.depth)
            by_column = _Panels(build, found, found.column_operands, columns, tiles.lanes, across, deepest, 0)
            with build.loop(0, build.pieces(self._depth.count, tiles.depth), like=found.depth) as stretches:
                note = f"tiled for the cache, {tiles.depth} at a time"
                stretches.schedule.changes = (*found.depth.schedule.changes, note)
                depth = self._part(self._depth, stretches.index, tiles.depth, tiles.depth)
                by_row.pack(depth)
                by_column.pack(depth)
                with build.loop(0, across) as panel, build.loop(0, down) as group:
                    top, left = (
                        build.count("mul", group.index, tiles.rows),
                        build.count("mul", panel.index, tiles.lanes),
                    )
                    with build.when(self._is_used(rows, top, columns, left)):
                        self._tile(
                            depth,
                            by_row.at(group.index, depth),
                            by_column.at(panel.index, depth),
                            totals,
                            top,
                            left,
                        )
            self._each_element(found.epilogue, rows, columns, totals, carried)

    def _used_columns(self, rows: _Band, top: Op | int, count: Op | int, columns: _Band) -> tuple[Op, Op]:
        """The part of the band of columns that any of some rows reaches."""
        found, build = self._found, self._build
        if not self._is_triangle:
            return const(0), columns.count
        last_row = build.op("sub", build.op("min", build.op("add", top, count), rows.count), 1)
        widest = build.index_of(rows.loop, rows.start, last_row if found.slopes[1] > found.slopes[0] else top)
        ends = recomputed(build, rows.loop, [columns.loop.start, columns.loop.stop], widest)
        offsets = (
            build.op("assume", build.op("sub", end, columns.start), attr=(-MAX_EXTENT, MAX_EXTENT))
            for end in ends
        )
        first, last = (build.op("min", build.op("max", offset, 0), columns.count) for offset in offsets)
        return first, build.op("max", first, last)

    def _is_used(self, rows: _Band, top: Op, columns: _Band, left: Op) -> Op:
        if not self._is_triangle:
            return const(True)
        build = self._build
        first, last = self._used_columns(rows, top, self._tiles.rows, columns)
        return build.all_of(
            build.op("lt", left, last), build.op("lt", first, build.op("add", left, self._tiles.lanes))
        )

    def _each_element(
        self, part: Region, rows: _Band, columns: _Band, totals: dict[State, Op], carried: dict[State, Op]
    ) -> None:
        """Runs the prologue or the epilogue for each row and column of a block."""
        found, build = self._found, self._build
        with build.loop(0, rows.count) as row:
            i = build.index_of(rows.loop, rows.start, row.index)
            first, last = self._used_columns(rows, row.index, 1, columns)
            copies: dict[State, State] = {}
            for state in (state for state in states(part) if state in carried):
                copy = copies[state] = replace(state)
                restore(build, copy, build.op("load", carried[state], row.index))
            with build.loop(
                first, last, independent=not found.in_order or is_proved_parallel(found.columns)
            ) as column:
                values = {
                    rows.loop.index: i,
                    columns.loop.index: build.index_of(columns.loop, columns.start, column.index),
                }
                expanded(
                    build,
                    part,
                    values,
                    found.kept,
                    lambda state: (totals[state], row.index, column.index),
                    copies,
                    part is found.epilogue,
                )
            for state in changed_states(part).intersection(carried):
                build.op("store", carried[state], row.index, current(build, copies[state]))

    def _tile(
        self, depth: _Band, by_row: _Panel, by_column: _Panel, totals: dict[State, Op], top: Op, left: Op
    ) -> None:
        found, tiles, build = self._found, self._tiles, self._build
        changed = changed_states(found.term)
        kept = [state for state in states(found.term) if state in totals]
        own = [{state: replace(state) for state in (*kept, *changed)} for _ in range(tiles.rows)]
        with build.loop(0, tiles.lanes, independent=True, like=found.columns) as lane:
            lane.schedule.width = tiles.lanes
            column = build.op("add", left, lane.index)
            places = [(build.op("add", top, row), column) for row in range(tiles.rows)]
            for copies, place in zip(own, places, strict=True):
                for state in kept:
                    restore(build, copies[state], build.op("load", totals[state], *place))
            with build.loop(0, depth.count) as step:
                values = {depth.loop.index: build.index_of(depth.loop, depth.start, step.index)}
                operands = {*found.row_operands, *found.column_operands}
                needed = backward_slice(found.core, found.term, lambda op: op not in operands) - operands
                build.region += clone(
                    [op for op in found.term if op in needed and op not in found.core], values
                )
                values |= by_column(lane.index, step.index)
                for row, copies in enumerate(own):
                    build.region += clone(
                        list(found.core), values | by_row(row, step.index), dict(copies.items())
                    )
            for copies, place in zip(own, places, strict=True):
                for state in (state for state in kept if state in changed):
                    build.op("store", totals[state], *place, current(build, copies[state]))


def _only_clears(prologue: Region) -> bool:
    """Whether all that it does is to start the totals at zero."""
    effects = [node for node in prologue if not (isinstance(node, Op) and not node.effects.has_effect)]
    return all(
        isinstance(op, Op) and op.code in ("set", "open") and repr(op.args[0]) == "0.0" for op in effects
    )


class _Panels:
    """The packed operands of a block's rows or columns, by group, place in the group and depth."""

    def __init__(
        self,
        build: NestBuilder,
        found: Contraction,
        operands: list[Op],
        band: _Band,
        size: int,
        groups: Op,
        deepest: Op,
        row_length: int,
    ) -> None:
        """Given a `row_length`, rows that lie along the depth are copied as they lie, or not at all."""
        self._build, self._band, self._size, self._groups = build, band, size, groups
        needed = backward_slice(operands, found.term)
        self._code: Region = [op for op in found.term if op in needed]
        self._lies_across = _runs(self._code, band.loop) > _runs(self._code, found.depth)
        self._is_as_it_lies = bool(row_length) and not self._lies_across
        self._operands, loads = operands, list(ops(self._code, "load"))
        self._is_in_place = (
            self._is_as_it_lies and loads == operands and _runs(self._code, found.depth) == len(loads)
        )
        if self._is_in_place:
            return
        length: Op | int = row_length + _PADDING if self._is_as_it_lies else deepest
        nesting = (0, 1, 2) if self._is_as_it_lies else (0, 2, 1)
        self._buffers = {op: build.scratch(op.kind, [groups, size, length], nesting) for op in operands}
        # Padding of zeros, since stale bits could be subnormal numbers, which are slow.
        last = build.count("sub", groups, 1)
        used = build.count("sub", band.count, build.op("mul", last, size), size)
        with build.loop(used, size) as place, build.loop(0, deepest) as step:
            for op, buffer in self._buffers.items():
                build.op("store", buffer, last, place.index, step.index, const(0.0, op.kind))

    def at(self, group: Op, depth: _Band) -> _Panel:
        build = self._build

        def packed(place: Op | int, step: Op) -> dict[Op, Op]:
            return {op: build.op("load", buffer, group, place, step) for op, buffer in self._buffers.items()}

        def in_place(place: Op | int, step: Op) -> dict[Op, Op]:
            line = build.op("add", build.count("mul", group, self._size), place)
            last = build.op("sub", self._band.count, 1)  # It stands in for the padding.
            return self._computed(depth, build.count("min", line, last), step)

        return in_place if self._is_in_place else packed

    def pack(self, depth: _Band) -> None:
        """In the order in which the operands lie."""
        build, size = self._build, self._size
        if self._is_in_place:
            return
        if self._lies_across:
            with build.loop(0, depth.count) as step, build.loop(0, self._groups) as group:
                first, count = build.piece(group.index, size, self._band.count, size)
                with build.loop(0, count, independent=True) as place:
                    place.schedule.width = size if size.bit_count() == 1 else 2
                    self._copy(
                        depth, group.index, place.index, build.op("add", first, place.index), step.index
                    )
            return
        with build.loop(0, self._band.count) as line:
            group_number, place_number = (build.op(code, line.index, size) for code in ("floordiv", "mod"))
            with build.loop(0, depth.count, independent=self._is_as_it_lies) as step:
                self._copy(depth, group_number, place_number, line.index, step.index)

    def _copy(self, depth: _Band, group: Op, place: Op, line: Op, step: Op) -> None:
        for op, value in self._computed(depth, line, step).items():
            self._build.op("store", self._buffers[op], group, place, step, value)

    def _computed(self, depth: _Band, line: Op, step: Op) -> dict[Op, Op]:
        build, band = self._build, self._band
        values = {
            band.loop.index: build.index_of(band.loop, band.start, line),
            depth.loop.index: build.index_of(depth.loop, depth.start, step),
        }
        build.region += clone(self._code, values)
        return {op: values[op] for op in self._operands}


def _runs(code: Region, loop: For) -> int:
    """How many of the loads go along a row of memory with the loop."""
    forms = AffineForms(code)
    return sum(goes_along(forms, load, loop) for load in ops(code, "load"))
