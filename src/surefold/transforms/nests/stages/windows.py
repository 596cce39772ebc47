"""Sliding windows: a temporary array keeps only the rows that a later stage has yet to read.

Each strip has three rings of rows: for the seam above it, for its own first rows, and for the rest. The seams
run last, and find the rows beside them still in the first ring of one strip and the last ring of the other.
"""

from surefold.ir.nodes import Memory, Op
from surefold.ir.operations import extents, strides
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.integers import Int
from surefold.transforms.nests.stages.footprints import Rows, Stage, within_row

_RINGS = 3
_CACHE_LINE = 64


class Window:
    """Where rows are single elements it has one block of them, and its stages must all be level."""

    def __init__(self, array: Rows, stages: list[Stage], in_blocks: bool) -> None:
        self.array, self._in_blocks = array, in_blocks
        touches = [(stage, t.shift) for stage in stages for t in stage.touches if t.array is array]
        lags = [stage.lag - shift for stage, shift in touches]
        leads = [stage.lead + shift for stage, shift in touches]
        self._lag, self._lead = min(lags), min(leads)
        self.span = max(max(lags) - self._lag, max(leads) - self._lead)
        self.rows = 1 << self.span.bit_length()
        self.is_possible = self._lag + self._lead >= 0 and not (in_blocks and self.span)
        self._memory = Memory(array.memory.name, array.memory.dtype, "fresh")

    def allocate(self, build: NestBuilder, widest: Int, strips: Int, steps: Int, block: Int) -> None:
        """`widest` is the greatest pitch that the array has in any step."""
        self._pitch: Int = widest.of(self.array.pitch if self.array.pitch.code == "const" else widest)
        if self._in_blocks:
            self._block, self._slots = block, (strips + 1) * block
        else:
            self._pitch = widest.divided_up(_CACHE_LINE) * _CACHE_LINE
            self._slots = (strips * _RINGS + 1) * self.rows
        size = self._slots * self._pitch * (1 if self._in_blocks else steps)
        self._address = build.op("allocate", size.within(0).op, attr=(self._memory, False))

    def buffers(self, build: NestBuilder, values: dict[Op, Op], step: Int) -> dict[Op, Op]:
        """What stands for each buffer of the array, in that step. `values` has the step's scalar code."""
        made, pitch = {}, values.get(self.array.pitch, self.array.pitch)
        for buffer, (axis, first) in self.array.buffers.items():
            own = values.get(buffer, buffer)
            offset = Int(build, within_row(build, own, first, pitch)).within(0)
            offset = offset if self._in_blocks else offset + step * self._slots * self._pitch
            shape, steps = list(extents(own)), list(strides(own))
            shape[axis], steps[axis] = self._slots.op, self._pitch.op
            view = Memory(self._memory.name, buffer.attr.dtype, "view", [self._memory])
            address = build.op("offset", self._address, offset.op)
            made[buffer] = build.op("buffer", address, *shape, *steps, attr=view)
        return made

    def slot(self, row: Int, strip: Int, cut: Int, wave: Int, lag: Int, lead: Int) -> Op:
        """Where the row is kept. `cut` is the strip's first row, and `wave` the first of those now running.

        The `lag` and `lead` are those of the step.
        """
        lag, lead = lag + self._lag, lead + self._lead
        if self._in_blocks:
            return (strip * self._block + row - (wave - lag)).within(0).op
        build, ring = row.build, strip * _RINGS
        for start in (cut - lag, cut + lead, cut + lead + self.rows):
            ring += build.op("from_bool", start <= row)
        return (ring * self.rows + build.op("and", row.op, self.rows - 1)).within(0).op
