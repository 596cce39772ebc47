"""Value specialisation: a kernel with nested loops is compiled for sizes like those of its first call.

Small inputs that set the trips of inner loops become constants, so those unroll: a point's dimensions and a
window's radius seldom change. Other sizes are taken to be modest, so that subscripts cannot overflow.
The call's guards test all this, and the dispatcher compiles general code if one fails. No proof rests on it.
"""

from collections.abc import Iterator

from surefold.analysis import ranges
from surefold.analysis.affine import AffineForms
from surefold.analysis.arithmetic.terms import Poly
from surefold.analysis.costs import constant_trips
from surefold.analysis.intervals import INT64, bounds, within
from surefold.analysis.variance import backward_slice, is_not_a_load
from surefold.inputs.slots import Inputs, Slot
from surefold.ir.nodes import For, Kind, Loop, Op, Region
from surefold.ir.operations import const, extents, indices, is_const, is_sign_test
from surefold.ir.walk import is_innermost, ops, regions, substitute, walk
from surefold.support.abi import MODEST, SIZED_AXES, SMALL_EXTENT
from surefold.support.lookups import is_library
from surefold.transforms.scalar.simplify import simplify
from surefold.transforms.scalar.symbolic_bounds import settle_by_loop_bounds

Source = tuple[Slot, int | None]  # A number, or an array and an axis.

_WIDENING = ("add", "sub", "mul", "neg", "shl")


def specialise(body: Region, inputs: Inputs) -> None:
    only_users = is_library(inputs.function.value)
    outer = (node for node in walk(body) if isinstance(node, For | Loop))
    nests = [loop for loop in outer if not is_innermost(loop) and (_is_users(loop) or not only_users)]
    if not nests:
        return
    sources = _sources(body, inputs)
    finder = _Finder(body, {op for op, source in sources.items() if 0 < _value(source) <= SMALL_EXTENT})
    finder.visit(body, is_nested=False)
    inputs.could_specialise = bool(finder.wanted) or any(map(_is_users, nests))
    if not (inputs.could_specialise and inputs.should_specialise):
        return
    placing = _behind_subscripts(body)
    for op, (slot, axis) in sources.items():
        if (axis is not None or op in placing) and op.attr.hi <= INT64[1] and inputs.is_modest(slot):
            op.attr = op.attr._replace(lo=max(op.attr.lo, -MODEST), hi=min(op.attr.hi, MODEST))
    values = {op: _value(sources[op]) for op in finder.wanted}
    if values and _keeps_limits(body, values, finder.loops):
        for loop in finder.loops:
            loop.schedule.keeps_name = True
        substitute(body, {op: const(_pinned(inputs, *sources[op])) for op in finder.wanted})
        for late in (False, True):  # Trips become constant in the first round, and unroll in the second.
            simplify(body, late)
            settle_by_loop_bounds(body)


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


def _value(source: Source) -> int:
    slot, axis = source
    return int(slot.value if axis is None else slot.value.shape[axis])


def _keeps_limits(body: Region, values: dict[Op, int], loops: list[For]) -> bool:
    """Whether it overflows just when general code would.

    An integer may have more than 63 bits if its sign is known, or if it passes through no variable. Constants
    and unrolling can bring either about, so nothing that they touch may be so wide.
    """
    declared = {op: op.attr for op in values}
    for op, value in values.items():
        op.attr = op.attr._replace(lo=value, hi=value)
    ranges.analyse(body)
    for op, attr in declared.items():
        op.attr = attr
    unrolled = {op.attr for loop in loops for op in ops(loop.body, "set") if op.attr.kind is Kind.INT}
    touched: set[object] = {*values, *unrolled, *(loop.index for loop in loops)}
    count = 0
    while count != (count := len(touched)):
        for node in walk(body):
            if isinstance(node, For) and node.start in touched:
                touched.add(node.index)
            elif isinstance(node, Op) and node.code != "load" and node.kind in (Kind.INT, Kind.VOID):
                is_touched = node.attr in touched if node.code == "get" else not touched.isdisjoint(node.args)
                touched.update([node.attr if node.code == "set" else node] * is_touched)
    confined = {op.args[0] for op in ops(body, "fit", "assume") if within(bounds(op), INT64)}
    made = (op for op in ops(body, *_WIDENING) if op.kind is Kind.INT and op not in confined)
    wide = [op for op in made if not within(bounds(op), INT64)]
    carried = backward_slice(
        [op.args[0] for op in ops(body, "set") if op.attr in unrolled], body, is_not_a_load
    )
    return all(
        _counts(op) or (op not in carried and (op not in touched or any(a.lo < -(2**62) for a in op.args)))
        for op in wide
    )


def _counts(op: Op) -> bool:
    return op.code in ("add", "sub") and is_const(op.args[1], 1) and op.args[0].code in ("get", "fit")


def _pinned(inputs: Inputs, slot: Slot, axis: int | None) -> int:
    return int(inputs.pin(slot) if axis is None else inputs.small_length(slot, axis) or 0)


def _behind_subscripts(body: Region) -> set[Op]:
    """What subscripts and inner loops' bounds are sums and products of. Such a number is seldom huge."""
    seeds = [index for access in ops(body, "load", "store") for index in indices(access)]
    found = backward_slice(seeds, body, _is_arithmetic)
    inner = {node for outer in walk(body) if isinstance(outer, For | Loop) for node in outer.body}
    loops = (n for n in walk(body) if isinstance(n, For) and (n in inner or n.index in found))
    return found | backward_slice([end for n in loops for end in (n.start, n.stop)], body, _is_arithmetic)


def _is_arithmetic(op: Op) -> bool:
    return op.code in ("add", "sub", "mul", "neg", "min", "max", "select", "fit", "assume")


class _Finder:
    def __init__(self, body: Region, small: set[Op]) -> None:
        self._forms, self._small = AffineForms(body), small
        self._extents = {length for buffer in ops(body, "buffer") for length in extents(buffer)} - small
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
            self._take_channels(loop, loop.index if trips <= SMALL_EXTENT else None)
            return trips <= SMALL_EXTENT
        self._take_channels(loop, None)
        sources = [atom.source for atom in (self._unclamped(loop.stop) - self._unclamped(loop.start)).atoms]
        if not all(isinstance(op, Op) and op in self._small for op in sources):
            return False
        if sources:
            self.loops.append(loop)
            self.wanted |= dict.fromkeys([*sources, *self._lengths_tested_in(loop)])
        return True

    def _unclamped(self, op: Op, depth: int = 12) -> Poly:
        """Its usual value, if it is the length of a slice: neither end counts back, or passes the array's."""
        if depth and op.code in ("add", "sub"):
            first, second = (self._unclamped(arg, depth - 1) for arg in op.args)
            return first + second if op.code == "add" else first - second
        if depth and op.code == "select" and is_sign_test(op.args[0], op.args[1]):
            return self._unclamped(op.args[1], depth - 1)
        is_clamp = op.code in ("min", "max") and (op.args[1] in self._extents or is_const(op.args[1], 0))
        if depth and (is_clamp or op.code in ("fit", "assume")):
            return self._unclamped(op.args[0], depth - 1)
        return self._forms.of(op)

    def _take_channels(self, loop: For, index: Op | None) -> None:
        """A last axis that constants index, as in `image[y, x, 0]`. Its length also sets a stride."""
        for access in ops(loop.body, "load", "store") if loop.user else ():
            for last, length in list(zip(indices(access), extents(access.args[0]), strict=True))[1:][-1:]:
                if (last.code == "const" or last is index) and length in self._small:
                    self.wanted[length] = None

    def _lengths_tested_in(self, loop: For) -> Iterator[Op]:
        """With these as constants too, its subscripts need no checks."""
        for access in ops(loop.body, "load", "store"):
            yield from (length for length in extents(access.args[0]) if length in self._small)
