"""A working copy of some loops and of the scalar code between them."""

from dataclasses import dataclass
from functools import reduce

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_ever_alias
from surefold.analysis.arithmetic.atoms import Substitution
from surefold.analysis.arithmetic.terms import Poly
from surefold.analysis.intervals import bounds, within
from surefold.analysis.variance import backward_slice, forward_slice
from surefold.ir.nodes import For, Kind, Memory, Node, Op, Order, Region, Verdict
from surefold.ir.operations import const, extents, memories, strides
from surefold.ir.walk import (
    carried_cells,
    effects_of,
    escapes,
    is_innermost,
    memory_accesses,
    ops,
    substitute,
    users,
    walk,
    written_memories,
)
from surefold.support.abi import MAX_EXTENT
from surefold.transforms.nests.building import DECLINED, NestBuilder, outer_folds
from surefold.transforms.nests.contractions import may_hold_one
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.versioning import safe_version


def may_be_stage(node: Node) -> bool:
    if not isinstance(node, For) or outer_folds(node) or carried_cells(node.body) or escapes(node.body):
        return False
    effects = effects_of(node.body)
    if effects.allocates or effects.in_order or effects.returns or not effects.writes_memory:
        return False
    if may_hold_one(node) and _accumulates(node):  # It gains more from register tiles.
        return False
    loops = (inner for inner in walk([node]) if isinstance(inner, For))
    return not any(
        loop.verdict.guard or loop.verdict.scatters or loop.verdict.one_by_one or loop.schedule.cold
        for loop in loops
    )


def _accumulates(nest: For) -> bool:
    loops = (node for node in walk(nest.body) if isinstance(node, For))
    return any(
        carried_cells(loop.body) or outer_folds(loop) or not loop.verdict.independent for loop in loops
    )


def base_of(buffer: Op) -> tuple[Op, list[Op]]:
    """The address of its array, and the bytes that are added to that."""
    base, offsets = buffer.args[0], []
    while base.code == "offset":
        base, offset = base.args
        offsets.append(offset)
    return base, offsets


class Forms:
    """Polynomials, in which extents that the scalar code checks to be equal are one and the same."""

    def __init__(self, region: Region) -> None:
        self.affine = AffineForms(region)
        self._renamings: list[Substitution] = []
        pending = [op.args[0] for op in region if isinstance(op, Op) and op.code == "check"]
        for test in pending:
            if test.code == "and":
                pending += test.args
            elif test.code == "eq" and test.args[0].kind is Kind.INT:
                first, second = map(self.of, test.args)
                for old, new in ((second, first), (first, second)):
                    atom = next(iter(old.atoms), None)
                    if atom is not None and old == atom.poly and atom not in new.atoms:
                        self._renamings.append(Substitution(self.affine.atoms, {atom: new}))
                        break

    def of(self, op: Op) -> Poly:
        return reduce(lambda form, rename: rename(form), self._renamings, self.affine.of(op))

    def offset(self, buffer: Op) -> Poly:
        return sum(map(self.of, base_of(buffer)[1]), Poly())


@dataclass
class Sequence:
    region: Region  # Its ops are scalar code, which depends on nothing that the loops write.
    written: list[Memory]

    @property
    def scalars(self) -> Region:
        return [node for node in self.region if isinstance(node, Op)]

    @property
    def loops(self) -> list[For]:
        return [node for node in self.region if isinstance(node, For)]

    def changes(self, memory: Memory) -> bool:
        return any(may_ever_alias(memory, other) for other in self.written)


def as_sequence(copy: Region, temporaries: set[Memory]) -> Sequence:
    """Every test that can be made ahead of a loop becomes a check in the scalar code."""
    if any(op.code not in ("load", "store") for op in memory_accesses(copy)):  # A recursive call, say.
        raise CannotTransform
    sequence, build = Sequence(copy, written_memories(copy)), NestBuilder()
    _enclose_lone_stores(sequence)
    for node in copy:
        build.span = getattr(node, "span", None)
        if isinstance(node, For):
            version = safe_version(node, replays=True)
            if not version:
                raise CannotTransform
            build.region += version.build.region
            build.check(version.holds, DECLINED)
            build.add(version.loop)
            continue
        assert isinstance(node, Op)
        build.add(node)
        if node.code == "buffer" and node.attr in temporaries and _is_zeroed(node):
            _zero_fill(build, node)
    sequence.region = _without_guesses(build.region)
    _split_flat_loops(sequence)
    return sequence


def _enclose_lone_stores(sequence: Sequence) -> None:
    """A statement like `u[0] = u[1]` becomes a loop of one trip."""
    region, build = sequence.region, NestBuilder()
    scalars = sequence.scalars
    reads = (op for op in memory_accesses(scalars) if any(map(sequence.changes, memories(op))))
    moving, used = forward_slice(reads, scalars), users(region)
    waiting: list[Op] = []
    for node in region:
        if isinstance(node, Op) and node in moving:
            waiting.append(node)
        elif waiting and not isinstance(node, Op):
            raise CannotTransform
        else:
            build.add(node)
        if isinstance(node, Op) and node.code == "store":
            own = backward_slice([node], list(waiting))
            if any(op not in own or not own.issuperset(used[op]) for op in waiting):
                raise CannotTransform
            build.span = node.span
            with build.loop(0, 1):
                build.region += waiting
            waiting = []
    if waiting:
        raise CannotTransform
    region[:] = build.region


def _is_zeroed(buffer: Op) -> bool:
    made = buffer.args[0]
    return made.code == "allocate" and made.attr == (buffer.attr, True)


def _zero_fill(build: NestBuilder, buffer: Op, place: tuple[Op, ...] = ()) -> None:
    """A window holds old rows where a new array would hold zeros."""
    if len(place) == len(extents(buffer)):
        kind = {"float32": Kind.F32, "float64": Kind.F64, "bool": Kind.BOOL}.get(buffer.attr.dtype, Kind.INT)
        build.op("store", buffer, *place, const(False if kind is Kind.BOOL else 0, kind))
        return
    with build.loop(0, extents(buffer)[len(place)], independent=True) as loop:
        loop.index.lo, loop.index.hi = 0, MAX_EXTENT - 1
        _zero_fill(build, buffer, (*place, loop.index))


def _without_guesses(region: Region) -> Region:
    """Requires what the scalar code thinks likely: above all, that no axis of length one is stretched."""
    build, settled = NestBuilder(), dict[Op, Op]()
    for node in region:
        build.add(node)
        if isinstance(node, Op) and node.code == "likely":
            build.check(node.args[0], DECLINED)
            settled[node] = const(True)
    for op in ops(region, "select"):
        if op.args[0] in settled and op.args[0].code == "likely":
            settled[op] = settled.get(op.args[1], op.args[1])
    substitute(region, settled)
    return build.region


def _split_flat_loops(sequence: Sequence) -> None:
    """A statement on whole contiguous arrays is one loop. It takes its rows from nests that share them."""
    forms = Forms(sequence.region)
    pitches: dict[Op, Poly] = {}

    def learn(loop: For) -> None:
        for access in memory_accesses(loop.body):
            buffer = access.args[0]
            for index, stride in zip(access.args[1:], strides(buffer), strict=False):
                if forms.affine.step(index, loop) == 1:
                    pitches.setdefault(base_of(buffer)[0], forms.of(stride))

    flat = [loop for loop in sequence.loops if _is_flat(loop)]
    for loop in sequence.loops:
        if not is_innermost(loop):
            learn(loop)
    for loop in flat + flat[::-1] if pitches else ():
        if loop in sequence.region and (factors := _rows_and_rest(forms, loop, pitches)):
            position = sequence.region.index(loop)
            sequence.region[position : position + 1] = _nested(loop, *factors)
            for buffer in {access.args[0] for access in memory_accesses(loop.body)}:
                row = reduce(Poly.__mul__, map(forms.of, factors[1]), forms.of(strides(buffer)[0]))
                pitches.setdefault(base_of(buffer)[0], row)


def _is_flat(loop: For) -> bool:
    plain = loop.order is not Order.SERIAL and loop.verdict.independent and is_innermost(loop)
    accesses = (op for op in memory_accesses(loop.body) if loop.index in op.args[1:-1] + op.args[1:2])
    return plain and loop.start.attr == 0 and all(len(strides(op.args[0])) == 1 for op in accesses)


def _factors(count: Op) -> list[Op]:
    product = count
    while product.code == "assume":
        product = product.args[0]
    return [leaf for part in product.args for leaf in _factors(part)] if product.code == "mul" else [count]


def _rows_and_rest(forms: Forms, loop: For, pitches: dict[Op, Poly]) -> tuple[Op, list[Op]] | None:
    factors = _factors(loop.stop)
    if len(factors) < 2 or not all(within(bounds(op), (-2 * MAX_EXTENT, 2 * MAX_EXTENT)) for op in factors):
        return None
    for access in memory_accesses(loop.body):
        buffer = access.args[0]
        for k in range(len(factors)) if access.args[1:2] == (loop.index,) else ():
            rest = factors[:k] + factors[k + 1 :]
            row = reduce(Poly.__mul__, map(forms.of, rest), forms.of(strides(buffer)[0]))
            if row == pitches.get(base_of(buffer)[0]):
                return factors[k], rest
    return None


def _nested(loop: For, rows: Op, rest: list[Op]) -> Region:
    build = NestBuilder(span=loop.span)
    for count in (loop.stop, rows, *rest):  # So no factor is larger than their product.
        build.check(build.at_most(1, count), DECLINED)
    columns = reduce(lambda a, b: build.count("mul", a, b), rest)
    along = [op for op in memory_accesses(loop.body) if op.args[1:2] == (loop.index,)]
    planes = {}
    for buffer in dict.fromkeys(op.args[0] for op in along):
        (step,), memory = strides(buffer), buffer.attr
        pitch = build.op("assume", build.op("mul", columns, step), attr=(-(2**62), 2**62))
        view = Memory(memory.name, memory.dtype, "view", [memory], overlaps_itself=memory.overlaps_itself)
        planes[buffer] = build.op("buffer", buffer.args[0], rows, columns, pitch, step, attr=view)
    with build.loop(0, rows, True, like=loop) as outer, build.loop(0, columns, True) as inner:
        for made in (outer, inner):
            made.index.lo, made.index.hi, made.verdict = 0, MAX_EXTENT - 1, Verdict(independent=True)
        element = build.count("add", build.op("mul", outer.index, columns), inner.index)
        for op in along:
            op.args = (planes[op.args[0]], outer.index, inner.index, *op.args[2:])
        substitute(loop.body, {loop.index: element})
        build.region += loop.body
    return build.region
