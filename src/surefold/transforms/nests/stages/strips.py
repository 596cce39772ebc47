"""Builds the loops that take stages through their rows together: in strips for threads, then the seams."""

from dataclasses import dataclass, replace

from surefold.analysis.costs import INSTRUCTIONS_PER_NANOSECOND, scalar_work
from surefold.analysis.variance import forward_slice
from surefold.ir.nodes import Cell, For, Kind, Op, Region
from surefold.ir.operations import const, indices, item_size, strides
from surefold.ir.walk import carried_cells, clone, is_innermost, memory_accesses, ops, private_state, walk
from surefold.support import compiler_options
from surefold.support.system import cache_sizes
from surefold.transforms.nests.building import DECLINED, NestBuilder
from surefold.transforms.nests.integers import REACH, Int, chosen, counting
from surefold.transforms.nests.stages.footprints import Rows, Stage
from surefold.transforms.nests.stages.lags import Lags
from surefold.transforms.nests.stages.sequences import base_of
from surefold.transforms.nests.stages.windows import Window

_DEEPEST = 32  # Steps of a sweep that run together.
_SHORTEST_ROW = 256  # Bytes. A shorter one would spend its time starting loops.
_FEWEST_ELEMENTS = 32  # In a block of rows that are single elements, so that lanes are filled.
_STRIPS_EACH = 2


@dataclass
class Plan:
    scalars: Region  # It has no allocation of a temporary, and all of it can run before the stages.
    stages: list[Stage]
    arrays: list[Rows]
    windows: list[Window]
    deepest: Lags  # Of any stage.
    time: For | None  # The loop that repeats the stages...
    each_step: Lags  # ...and what each trip adds to their lags.

    @property
    def has_long_rows(self) -> bool:
        return not all(is_innermost(stage.loop) for stage in self.stages)


class Strips:
    """First `rehearse`, then `run`. If a check of the rehearsal fails, nothing has changed."""

    def __init__(self, build: NestBuilder, plan: Plan) -> None:
        self._build, self._plan = build, plan
        self._is_tiny = compiler_options.current().tiny_tiles
        self._cells = carried_cells(plan.scalars)

    def rehearse(self, least_bytes: int) -> None:
        """Runs the scalar code alone, to pass its checks and measure the stages."""
        build, plan = self._build, self._plan
        names = ["first", "last", "bytes", *(window.array.memory.name for window in plan.windows)]
        cells = [Cell(Kind.INT, name) for name in names]
        for cell in cells:
            build.set(cell, REACH if cell is cells[0] else -REACH)
        state = self._restored({cell: build.get(cell) for cell in self._cells})
        if plan.time:
            start, stop = Int(build, plan.time.start), Int(build, plan.time.stop)
            build.check(build.all_of(start.is_moderate(), stop.is_moderate(), start + 2 <= stop), DECLINED)
            with counting(build, start, stop) as step:
                self._measure(cells, {plan.time.index: step.as_index(plan.time)}, state, least_bytes)
        else:
            self._measure(cells, {}, state, least_bytes)
        self._first, self._last, self._bytes, *self._pitches = (
            Int(build, build.get(c)).within() for c in cells
        )

    def _measure(
        self, cells: list[Cell], values: dict[Op, Op], state: dict[object, object], least_bytes: int
    ) -> None:
        build, plan = self._build, self._plan
        placed = forward_slice(ops(plan.scalars, "allocate"), plan.scalars)
        build.region += clone([node for node in plan.scalars if node not in placed], values, state)

        def value(op: Op) -> Int:
            return Int(build, values.get(op, op))

        first, last, size = Int(build, REACH), Int(build, -REACH), Int(build, 0)
        for stage in plan.stages:
            start, stop = value(stage.loop.start), value(stage.loop.stop)
            build.check(build.all_of(start.is_moderate(), stop.is_moderate()), DECLINED)
            first, last = first.at_most(start), last.at_least(stop)
        for pitch in self._row_pitches():
            size += build.op("abs", value(pitch).op)
        tests = [size.is_moderate(), first < last]
        if not self._is_tiny:
            tests.append(build.at_most(least_bytes, build.op("mul", size.op, (last - first).op)))
            tests += [value(array.pitch) >= _SHORTEST_ROW for array in plan.arrays[:1] if plan.has_long_rows]
        build.check(build.all_of(*tests), DECLINED)
        found = [first, last, size, *(value(window.array.pitch) for window in plan.windows)]
        for cell, new in zip(cells, found, strict=True):
            build.set(cell, build.op("min" if cell is cells[0] else "max", build.get(cell), new.within().op))

    def _row_pitches(self) -> list[Op]:
        """Of each array that the stages go down, whether they write it or not."""
        found = {array.base: array.pitch for array in self._plan.arrays}
        known = set(walk([stage.loop for stage in self._plan.stages]))
        for stage in self._plan.stages:
            moving = forward_slice([stage.loop.index], stage.loop.body, lambda op: op.code != "load")
            for load in (op for op in ops(stage.loop.body, "load") if op.args[0] not in known):
                steps = [s for i, s in zip(indices(load), strides(load.args[0]), strict=True) if i in moving]
                found.setdefault(base_of(load.args[0])[0], steps[0] if steps else const(0))
        return list(found.values())

    def _restored(self, values: dict[Cell, Op]) -> dict[object, object]:
        """Variables for one more copy of the scalar code, which start with those values."""
        copies: dict[Cell, Cell] = {op.attr: replace(op.attr) for op in ops(self._plan.scalars, "set")}
        for cell, value in values.items():
            self._build.set(copies[cell], value)
        return dict(copies.items())

    def run(self) -> dict[Op, Op]:
        """Gives the values of the scalar code, unless a loop repeats it."""
        build, plan = self._build, self._plan
        values: dict[Op, Op] = {}
        self._choose_sizes()
        for window, pitch in zip(plan.windows, self._pitches, strict=True):
            window.allocate(build, pitch, self._strips, self._depth, self._block)
        if not plan.time:
            build.region += clone(plan.scalars, values)
            self._tile(Int(build, 0), Int(build, 1), values)
            return values
        start, stop = Int(build, plan.time.start), Int(build, plan.time.stop)
        with counting(build, 0, (stop - start).divided_up(self._depth)) as number:
            first = start + number * self._depth
            depth = (stop - first).at_most(self._depth)
            self._tile(first, depth, values)
            with counting(build, 0, depth) as step:
                self._scalar_step(first + step, {})
        return values

    def _choose_sizes(self) -> None:
        build, plan, caches = self._build, self._plan, cache_sizes()
        rows, size, (lag, lead) = (
            (self._last - self._first).at_least(1),
            self._bytes.at_least(1),
            plan.each_step,
        )
        self._block = block = rows.of(1)
        if not plan.has_long_rows or not plan.windows:
            least = 1 if plan.has_long_rows else _FEWEST_ELEMENTS
            fitting = (rows.of(caches[0] // 2) // size).at_least(least)
            self._block = block = rows.of(1 if plan.has_long_rows else 5) if self._is_tiny else fitting
        seam = plan.deepest.lag + plan.deepest.lead + 2 * max((w.rows for w in plan.windows), default=0) + 1
        team = Int(build, build.workers())
        self._depth = rows.of(1)
        if plan.time:
            self._depth = (rows.of(plan.time.stop) - plan.time.start).at_least(1)
        if plan.time and (lag or lead or any(window.span for window in plan.windows)):
            fitting = (rows.of(caches[1] // 2) // size - block) // max(lag, 1)
            deepest = fitting.at_most(rows // (team * (2 * max(1, lag + lead)))).at_most(_DEEPEST)
            self._depth = self._depth.at_most(3 if self._is_tiny else deepest.at_least(2))
        elif plan.time and plan.windows and plan.has_long_rows:
            self._depth = self._depth.at_most(_DEEPEST)
        shortest = (self._depth * (lag + lead) + seam) * (1 if self._is_tiny else 2)
        most = chosen(team < 2, team, team * _STRIPS_EACH)
        self._strips = (rows // shortest).at_most(most).at_least(1).within(1, 2**20)
        self._height = rows // self._strips

    def _scalar_step(self, time: Int, state: dict[object, object]) -> dict[Op, Op]:
        assert self._plan.time
        values = {self._plan.time.index: time.as_index(self._plan.time)}
        self._build.region += clone(self._plan.scalars, values, state)
        return values

    def _tile(self, time: Int, depth: Int, values: dict[Op, Op]) -> None:
        """So many steps of every row: the strips, and then the seams between them."""
        build, plan, strips = self._build, self._plan, self._strips
        before = {cell: build.get(cell) for cell in self._cells}
        lag = (depth - 1) * plan.each_step.lag + plan.deepest.lag
        lead = (depth - 1) * plan.each_step.lead + plan.deepest.lead
        with counting(build, 0, strips.at_most(2 if any(plan.deepest + plan.each_step) else 1)) as phase:
            is_seam = phase > 0
            work = self._work(chosen(is_seam, (lag + lead) * strips, self._last - self._first), depth)
            with counting(build, phase, strips, parallel=True) as strip:
                cut = chosen(strip > 0, self._first + strip * self._height, -REACH // 2)
                following = chosen(strip + 1 < strips, self._first + (strip + 1) * self._height, REACH // 2)
                start = cut.at_least(self._first)
                stop = chosen(is_seam, cut + lead + lag, following.at_most(self._last + lag))
                with counting(build, 0, (stop - start).divided_up(self._block)) as number:
                    place = _Place(strip, is_seam, cut, following, start + number * self._block)
                    if not plan.time:
                        self._wave(place, Int(build, 0), values)
                    else:
                        state = self._restored(before)
                        with counting(build, 0, depth) as step:
                            self._wave(place, step, self._scalar_step(time + step, state))
            tasks = build.region[-1]
            assert isinstance(tasks, For)
            tasks.schedule.work = work

    def _work(self, rows: Int, depth: Int) -> Op:
        """In nanoseconds, from the bytes in a row, since the trip counts depend on the scalar code."""
        build, loops = self._build, [stage.loop for stage in self._plan.stages]
        inner = [node for node in walk(list(loops)) if isinstance(node, For) and is_innermost(node)]
        size = max(item_size(op.args[0].attr.dtype) for op in memory_accesses(list(loops)))
        each = sum(scalar_work(loop, 0) for loop in inner) / INSTRUCTIONS_PER_NANOSECOND / 2
        work = const(each / size / max(1, len(self._row_pitches())))
        for factor in (rows, depth, self._bytes):
            work = build.op("mul", work, build.op("to_float", factor.op, kind=Kind.F64))
        return work

    def _wave(self, place: "_Place", step: Int, values: dict[Op, Op]) -> None:
        build, plan = self._build, self._plan
        behind, ahead = step * plan.each_step.lag, step * plan.each_step.lead
        rings: dict[Op, Op] = {}
        for window in plan.windows:
            rings |= window.buffers(build, values, step)
        for stage in plan.stages:
            loop, lag, lead = stage.loop, behind + stage.lag, ahead + stage.lead
            start = chosen(place.is_seam, place.cut - lag, place.cut + lead).at_least(place.wave - lag)
            stop = chosen(place.is_seam, place.cut + lead, place.following - lag)
            start = start.at_least(values.get(loop.start, loop.start))
            stop = stop.at_most(place.wave + self._block - lag).at_most(values.get(loop.stop, loop.stop))
            build.span = loop.span
            if self._block.op.code == "const" and self._block.op.attr == 1:
                with build.when(start < stop):
                    self._row(stage, start, values | rings, place, (behind, ahead))
            else:
                with build.loop(start.within().op, stop.within().op, independent=True) as rows:
                    self._row(stage, Int(build, rows.index), values | rings, place, (behind, ahead))

    def _row(
        self, stage: Stage, row: Int, values: dict[Op, Op], place: "_Place", skew: tuple[Int, Int]
    ) -> None:
        build, windows = self._build, {window.array: window for window in self._plan.windows}
        values[stage.loop.index] = row.as_index(stage.loop)
        places = {(touch.array, touch.shift): None for touch in stage.touches if touch.array in windows}
        slots = {
            (array, shift): windows[array].slot(row + shift, place.strip, place.cut, place.wave, *skew)
            for array, shift in places
        }
        body = clone(stage.loop.body, values, private_state(stage.loop.body))
        for touch in stage.touches:
            if touch.array in windows:
                access, axis = values[touch.op], 1 + touch.array.buffers[touch.op.args[0]][0]
                access.args = (*access.args[:axis], slots[touch.array, touch.shift], *access.args[axis + 1 :])
        build.region += body


@dataclass
class _Place:
    strip: Int
    is_seam: Op
    cut: Int  # The strip's first row.
    following: Int  # The next strip's.
    wave: Int
