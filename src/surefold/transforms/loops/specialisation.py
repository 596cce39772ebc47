"""Value specialisation: a kernel with nested loops is compiled for sizes like those of its first call.

Small inputs that set the trips of inner loops become constants, so those unroll: a point's dimensions and a
window's radius seldom change. Other sizes are taken to be modest, so that subscripts cannot overflow.
The call's guards test all this, and the dispatcher compiles general code if one fails. No proof rests on it.
"""

from collections.abc import Iterator

from surefold.analysis.affine import AffineForms
from surefold.analysis.costs import constant_trips
from surefold.analysis.variance import backward_slice
from surefold.inputs.slots import Inputs, Slot
from surefold.ir.nodes import For, Loop, Op, Region
from surefold.ir.operations import const, extents, indices
from surefold.ir.walk import is_innermost, ops, regions, substitute, walk
from surefold.support.abi import MODEST, SIZED_AXES, SMALL_EXTENT
from surefold.support.lookups import is_library
from surefold.transforms.scalar.simplify import simplify

Source = tuple[Slot, int | None]  # A number, or an array and an axis.

_SUBSCRIPT_ARITHMETIC = {"add", "sub", "mul", "neg", "min", "max", "select", "fit", "assume"}


def specialise(body: Region, inputs: Inputs) -> None:
    only_users = is_library(inputs.function.value)
    outer = (node for node in walk(body) if isinstance(node, For | Loop))
    nests = [loop for loop in outer if not is_innermost(loop) and (_is_users(loop) or not only_users)]
    if not nests:
        return
    sources = _sources(body, inputs)
    finder = _Finder(body, {op for op, source in sources.items() if _is_small(source)})
    finder.visit(body, is_nested=False)
    inputs.could_specialise = bool(finder.loops) or any(map(_is_users, nests))
    if not (inputs.could_specialise and inputs.should_specialise):
        return
    placing = _behind_subscripts(body)
    for op, (slot, axis) in sources.items():
        if (axis is not None or op in placing) and op not in finder.wanted and inputs.is_modest(slot):
            op.attr = op.attr._replace(lo=max(op.attr.lo, -MODEST), hi=min(op.attr.hi, MODEST))
    for loop in finder.loops:
        loop.schedule.specialised = True
    if finder.wanted:
        substitute(body, {op: const(_pinned(inputs, *sources[op])) for op in finder.wanted})
        simplify(body)


def _is_users(loop: For | Loop) -> bool:
    return loop.user if isinstance(loop, For) else not loop.trusted


def _sources(body: Region, inputs: Inputs) -> dict[Op, Source]:
    found: dict[int, Source] = {}
    for slot in inputs.slots:
        if slot.form == "number" and "int" in slot.dtype:
            found[slot.word] = slot, None
        elif slot.form == "array":
            found |= {slot.word + 1 + axis: (slot, axis) for axis in range(min(slot.value.ndim, SIZED_AXES))}
    return {op: found[op.attr.word] for op in ops(body, "input") if op.attr.word in found}


def _is_small(source: Source) -> bool:
    slot, axis = source
    return bool(0 < (slot.value if axis is None else slot.value.shape[axis]) <= SMALL_EXTENT)


def _pinned(inputs: Inputs, slot: Slot, axis: int | None) -> int:
    return int(inputs.pin(slot) if axis is None else inputs.small_length(slot, axis) or 0)


def _behind_subscripts(body: Region) -> set[Op]:
    """What subscripts and inner loops' bounds are sums and products of. Such a number is seldom huge."""
    seeds = [index for access in ops(body, "load", "store") for index in indices(access)]
    inner = (node for outer in walk(body) if isinstance(outer, For | Loop) for node in outer.body)
    seeds += [end for loop in inner if isinstance(loop, For) for end in (loop.start, loop.stop)]
    return backward_slice(seeds, body, lambda op: op.code in _SUBSCRIPT_ARITHMETIC)


class _Finder:
    def __init__(self, body: Region, small: set[Op]) -> None:
        self._forms, self._small = AffineForms(body), small
        self.loops: list[For] = []
        self.wanted: dict[Op, None] = {}

    def visit(self, region: Region, is_nested: bool) -> bool:
        """Says whether all its loops are short."""
        are_short = True
        for node in region:
            is_loop = isinstance(node, For | Loop)
            inner = [self.visit(part, is_nested or is_loop) for part in regions(node)]
            are_short &= all(inner) and (not is_loop or (is_nested and self._take(node)))
        return are_short

    def _take(self, loop: object) -> bool:
        if not (self._small and isinstance(loop, For)):
            return False
        if (trips := constant_trips(loop)) is not None:
            return trips <= SMALL_EXTENT
        sources = [atom.source for atom in (self._forms.of(loop.stop) - self._forms.of(loop.start)).atoms]
        if not all(isinstance(op, Op) and op in self._small for op in sources):
            return False
        if sources:
            self.loops.append(loop)
            self.wanted |= dict.fromkeys([*sources, *self._lengths_tested_in(loop)])
        return True

    def _lengths_tested_in(self, loop: For) -> Iterator[Op]:
        """With these as constants too, its subscripts need no checks."""
        for access in ops(loop.body, "load", "store"):
            yield from (length for length in extents(access.args[0]) if length in self._small)
