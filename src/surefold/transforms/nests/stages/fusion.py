"""Loop fusion: stages that meet only at the same iteration become one, and pass their values directly."""

from surefold.analysis.arithmetic.atoms import Substitution
from surefold.analysis.arithmetic.terms import Atom, Poly
from surefold.ir.nodes import For, Kind, Op
from surefold.ir.operations import indices, strides
from surefold.ir.walk import carried_cells, is_innermost, memory_accesses, remove, substitute, walk
from surefold.transforms.nests.building import NestBuilder, is_proved_parallel, outer_folds
from surefold.transforms.nests.stages.footprints import Rows, Stage, Touch
from surefold.transforms.nests.stages.sequences import Forms, Sequence

_MOST_ACCESSES = 96
_MOST_NODES = 400


class _Nest:
    """A perfect nest of independent loops, with its addresses in terms of the trips made by each loop."""

    def __init__(self, forms: Forms, stage: Stage, counters: list[Poly]) -> None:
        self.stage, self.loops = stage, [stage.loop]
        while len(inner := [n for n in self.loops[-1].body if not isinstance(n, Op)]) == 1:
            if not isinstance(inner[0], For) or inner[0] is not self.loops[-1].body[-1]:
                break
            self.loops.append(inner[0])
        self.start = forms.of(stage.loop.start)
        counts: dict[Atom, Poly] = {}
        for loop, counter in zip(self.loops, counters, strict=False):
            counts[forms.affine.index(loop)] = counter + forms.of(loop.start)
        counted = Substitution(forms.affine.atoms, counts)
        self.trips = [forms.of(loop.stop) - forms.of(loop.start) for loop in self.loops]
        self.addresses = {touch: counted(_address(forms, touch.op)) for touch in stage.touches}
        leaf = set(walk(self.loops[-1].body))
        self.is_regular = (
            len(self.loops) <= len(counters)
            and is_innermost(self.loops[-1])
            and all(touch.op in leaf and self._is_own(forms, touch) for touch in stage.touches)
            and not any(atom.loops for loop in self.loops for end in _ends(forms, loop) for atom in end.atoms)
            and all(is_proved_parallel(loop) and not _has_state(loop) for loop in self.loops[1:])
        )

    def _is_own(self, forms: Forms, touch: Touch) -> bool:
        """Whether each loop has a subscript to itself, so that no two iterations have the same address."""
        moving = [[atom for atom in forms.of(index).atoms if atom.loops] for index in indices(touch.op)]
        own = [forms.affine.index(loop) for loop in self.loops]
        has_own = sorted(atoms for atoms in moving if atoms) == sorted([atom] for atom in own)
        return has_own and all(forms.of(index).degree < 2 for index in indices(touch.op))

    def may_take(self, later: "_Nest") -> bool:
        bodies = [self.stage.loop, later.stage.loop]
        if not (self.is_regular and later.is_regular and self.trips == later.trips):
            return False
        if (later.start - self.start).terms or sum(1 for _ in walk(list(bodies))) > _MOST_NODES:
            return False
        return sum(1 for _ in memory_accesses(list(bodies))) <= _MOST_ACCESSES and all(
            a.array is b.array and self.addresses[a] == later.addresses[b] and _dtype(a) == _dtype(b)
            for a in self.stage.touches
            for b in later.stage.touches
            if a.may_meet(b)
        )

    def take(self, later: "_Nest") -> None:
        for own, other in zip(self.loops, later.loops, strict=True):
            build = NestBuilder(span=other.span)
            index = build.index_of(other, other.start, build.op("sub", own.index, own.start))
            substitute(other.body, {other.index: index})
            moved = other.body if other is later.loops[-1] else other.body[:-1]
            end = len(own.body) - (own is not self.loops[-1])
            own.body[end:end] = build.region + moved
        for touch in later.stage.touches:
            touch.shift += (later.start - self.start).constant
        self.stage.touches += later.stage.touches
        self.stage.sources += later.stage.sources
        self.addresses |= later.addresses

    def forward_stores(self) -> None:
        """A load of what the iteration has just stored is that value."""
        stored: dict[Touch, Op] = {}
        values: dict[Op, Op] = {}
        body = self.loops[-1].body
        for touch in list(self.stage.touches) if self.is_regular else ():
            if touch.writes:
                stored = {old: value for old, value in stored.items() if not old.may_meet(touch)}
                if touch.op in body:
                    stored[touch] = values.get(touch.op.args[-1], touch.op.args[-1])
                continue
            for old, value in stored.items():
                same = old.array is touch.array and self.addresses[old] == self.addresses[touch]
                if same and _dtype(old) == _dtype(touch) and touch.op not in values:
                    values[touch.op] = value
                    self.stage.touches.remove(touch)
        substitute(body, values)
        remove(body, values)


def _ends(forms: Forms, loop: For) -> tuple[Poly, Poly]:
    return forms.of(loop.start), forms.of(loop.stop)


def _has_state(loop: For) -> bool:
    return bool(carried_cells(loop.body) or outer_folds(loop))


def _dtype(touch: Touch) -> str:
    return str(touch.op.args[0].attr.dtype)


def _address(forms: Forms, access: Op) -> Poly:
    parts = zip(indices(access), strides(access.args[0]), strict=True)
    return sum((forms.of(index) * forms.of(stride) for index, stride in parts), forms.offset(access.args[0]))


def fuse(sequence: Sequence, stages: list[Stage], temporaries: list[Rows]) -> list[Stage]:
    """All the scalar code must run before any of the stages that this gives."""
    forms = Forms(sequence.region)
    counters = [forms.affine.atoms.new("unknown", frozenset()).poly for _ in range(4)]
    kept: list[_Nest] = []
    for nest in [_Nest(forms, stage, counters) for stage in stages]:
        host = None
        for earlier in reversed(kept):
            host = earlier if earlier.may_take(nest) else None
            if host or any(a.may_meet(b) for a in earlier.stage.touches for b in nest.stage.touches):
                break
        if host:
            host.take(nest)
        else:
            kept.append(nest)
    for nest in kept:
        nest.forward_stores()
    fused = [nest.stage for nest in kept]
    read = {touch.array for stage in fused for touch in stage.touches if not touch.writes}
    for stage in fused:
        for touch in [each for each in stage.touches if each.array in temporaries and each.array not in read]:
            stage.touches.remove(touch)
            value = touch.op.args[-1]
            touch.op.become("keep", (value,) if value.kind is Kind.INT else (stage.loop.index,), None)
    return fused
