"""Which row of which array each access of a stage touches."""

from dataclasses import dataclass, field
from functools import partial, reduce

from surefold.analysis.aliases import may_alias, may_ever_alias, overlaps_itself, roots
from surefold.analysis.arithmetic.terms import Poly, varies
from surefold.analysis.dependences.subscripts import has_subscripts
from surefold.analysis.variance import backward_slice, pinned, recomputed
from surefold.ir.nodes import For, Memory, Op
from surefold.ir.operations import const, extents, indices, item_size, strides
from surefold.ir.walk import defined, is_innermost, memory_accesses, ops, walk
from surefold.transforms.nests.building import DECLINED, NestBuilder
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.stages.sequences import Forms, Sequence, base_of


@dataclass(eq=False)
class Rows:
    """One array that the stages write, seen as rows that lie `pitch` bytes apart."""

    base: Op
    pitch: Op
    buffers: dict[Op, tuple[int, int]] = field(default_factory=dict)  # Each one's axis, and its first row.

    @property
    def memory(self) -> Memory:
        memory: Memory = next(iter(self.buffers)).attr
        return memory


@dataclass(eq=False)
class Touch:
    op: Op
    array: Rows
    shift: int  # Its row, less the stage's index.

    @property
    def writes(self) -> bool:
        return self.op.effects.writes_memory

    def may_meet(self, other: "Touch") -> bool:
        """In one run of the sequence."""
        shared = self.array is other.array or may_alias(self.op.args[0].attr, other.op.args[0].attr)
        return shared and (self.writes or other.writes)


@dataclass(eq=False)
class Stage:
    loop: For  # Over rows, which are independent.
    touches: list[Touch]
    sources: list[For]  # The loops that it was made from.
    lag: int = 0
    lead: int = 0


class Footprints:
    """`outer` is the index of the loop that repeats the sequence, if one does."""

    def __init__(self, sequence: Sequence, outer: Op | None) -> None:
        self._sequence, self._forms = sequence, Forms(sequence.region)
        self._arrays: dict[Op, Rows] = {}
        self._outer = outer
        loops = sequence.loops
        found = {loop: self._stage(loop) for loop in sorted(loops, key=lambda loop: -_depth(loop))}
        self.stages = [found[loop] for loop in loops]
        self.arrays = list(self._arrays.values())
        self._compare_arrays()

    def _stage(self, loop: For) -> Stage:
        accesses = [op for op in memory_accesses(loop.body) if self._sequence.changes(op.args[0].attr)]
        inside = defined([loop])
        if not accesses or not all(has_subscripts(op) and op.args[0] not in inside for op in accesses):
            raise CannotTransform
        for op in accesses:
            self._note(op, loop)
        rows = [self._row(op) for op in accesses]
        made = loop
        if any(varies(row, loop) for row in rows):
            own = self._forms.of(loop.index)
        else:
            made, own = self._one_row(loop, accesses[0]), rows[0] - self._first_row(accesses[0])
        if any((row - own).terms for row in rows):
            raise CannotTransform
        touches = [
            Touch(op, self._array(op), (row - own).constant) for op, row in zip(accesses, rows, strict=True)
        ]
        if made is loop and any(a.may_meet(b) and a.shift != b.shift for a in touches for b in touches):
            raise CannotTransform
        return Stage(made, touches, [loop])

    def _one_row(self, loop: For, access: Op) -> For:
        """As `u[0, :] = u[1, :]`, it is a stage of one trip."""
        index = indices(access)[self._array(access).buffers[access.args[0]][0]]
        if index in pinned(loop) or not {n.index for n in walk(loop.body) if isinstance(n, For)}.isdisjoint(
            backward_slice([index], loop.body)
        ):
            raise CannotTransform
        build = NestBuilder(span=loop.span)
        (row,) = recomputed(build, loop, [index], loop.start)
        with build.loop(row, build.op("add", row, 1)) as made:
            made.index.lo, made.index.hi = -(2**63), 2**63 - 1
            build.add(loop)
        position = self._sequence.region.index(loop)
        self._sequence.region[position : position + 1] = build.region
        return made

    def _array(self, access: Op) -> Rows:
        return self._arrays[base_of(access.args[0])[0]]

    def _first_row(self, access: Op) -> int:
        return self._array(access).buffers[access.args[0]][1]

    def _row(self, access: Op) -> Poly:
        axis, first = self._array(access).buffers[access.args[0]]
        return self._forms.of(indices(access)[axis]) + first

    def _note(self, access: Op, loop: For) -> None:
        """The first access to an array decides what its rows are."""
        buffer, forms = access.args[0], self._forms
        base = base_of(buffer)[0]
        if overlaps_itself(buffer.attr) or buffer.attr.dtype == "int128":
            raise CannotTransform
        if base not in self._arrays:
            moving = (k for k, index in enumerate(indices(access)) if varies(forms.of(index), loop))
            if (axis := next(moving, None)) is None:
                raise CannotTransform
            self._arrays[base] = Rows(base, strides(buffer)[axis])
        array = self._arrays[base]
        pitch = forms.of(array.pitch)
        if buffer not in array.buffers:
            axes = [k for k, stride in enumerate(strides(buffer)) if forms.of(stride) == pitch]
            if len(axes) != 1:
                raise CannotTransform
            array.buffers[buffer] = axes[0], _whole_rows(forms.offset(buffer), pitch)

    def _compare_arrays(self) -> None:
        """Two arrays that may be the same at some time, as after a swap, must be whole, with like rows."""
        for array in self.arrays:
            twins = [other for other in self.arrays if may_ever_alias(array.memory, other.memory)]
            if len(twins) == 1 and (array.base.code in ("allocate", "input") or self._is_steady(array.base)):
                if array.base.code != "allocate" and not self._is_steady(array.pitch):
                    raise CannotTransform
                continue
            axes = {_own_axis(self._forms, self._sequence, twin) for twin in twins}
            sources = {root for twin in twins for root in roots(twin.memory)}
            if len(axes) > 1 or any(root.origin == "input" and root.sources for root in sources):
                raise CannotTransform

    def _is_steady(self, value: Op) -> bool:
        """Whether it is the same each time that the sequence is repeated."""
        scalars = self._sequence.scalars
        behind = backward_slice([value], scalars)
        changing = (op for op in ops(scalars) if not op.effects.stateless)
        return self._outer is None or (self._outer not in behind and behind.isdisjoint(changing))

    def require_own_rows(self, build: NestBuilder, array: Rows, always: bool) -> None:
        """Checks that no row of a buffer reaches into the next, unless subscripts alone tell rows apart."""
        plain = len(array.buffers) == 1 and all(not base_of(buffer)[1] for buffer in array.buffers)
        if plain and not always and array.memory.origin != "view":
            return
        for buffer, (axis, first) in array.buffers.items():
            least = most = within_row(build, buffer, first, array.pitch)
            for k, (extent, stride) in enumerate(zip(extents(buffer), strides(buffer), strict=True)):
                if k != axis:
                    reach = build.op("mul", build.op("sub", extent, 1), stride)
                    least = build.op("add", least, build.op("min", reach, 0))
                    most = build.op("add", most, build.op("max", reach, 0))
            end = build.op("add", most, item_size(buffer.attr.dtype))
            build.check(build.all_of(build.at_most(0, least), build.at_most(end, array.pitch)), DECLINED)


def within_row(build: NestBuilder, buffer: Op, first: int, pitch: Op) -> Op:
    """How many bytes into its first row the buffer starts."""
    offset = reduce(partial(build.op, "add"), base_of(buffer)[1], const(0))
    return build.op("sub", offset, build.op("mul", pitch, first))


def _own_axis(forms: Forms, sequence: Sequence, array: Rows) -> int:
    """Of an array that a variable holds, which must never be a view."""
    whole = [op for op in ops(sequence.region, "buffer") if op.args[0] is array.base]
    for buffer in (*whole, *(buffer for buffer in array.buffers if buffer.args[0] is array.base)):
        axes = [k for k, stride in enumerate(strides(buffer)) if forms.of(stride) == forms.of(array.pitch)]
        if len(axes) == 1 and _is_whole(buffer.attr, set()):
            return axes[0]
    raise CannotTransform


def _is_whole(memory: Memory, seen: set[Memory]) -> bool:
    if memory.origin != "merge":
        return memory.origin != "view"
    seen.add(memory)
    return all(source in seen or _is_whole(source, seen) for source in memory.sources)


def _whole_rows(offset: Poly, pitch: Poly) -> int:
    """A guess at how many there are in the offset, which `require_own_rows` tests."""
    if not pitch.terms:
        return offset.constant // pitch.constant if pitch.constant > 0 else 0
    leading = max(pitch.terms, key=len)
    return offset.terms.get(leading, 0) // pitch.terms[leading]


def _depth(loop: For) -> int:
    inner = [] if is_innermost(loop) else [node for node in walk(loop.body) if isinstance(node, For)]
    return int(2 * (1 + max(map(_depth, inner), default=0)) - (loop.stop.attr == 1))
