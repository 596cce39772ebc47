"""Accumulators for the folds whose result does not depend on how they are grouped."""

import math
from collections.abc import Callable
from typing import NamedTuple

from surefold.analysis import intervals
from surefold.analysis.intervals import bounds, width
from surefold.backend.llvm.context import Context
from surefold.backend.llvm.writer import Function, Slot, Value, bits_of, constant
from surefold.ir.nodes import Fold, Kind, Op
from surefold.ir.operations import FLOATS
from surefold.transforms.vectorize.lane_count import summand

STEPS_PER_BLOCK = 128  # Narrow lanes can add up this many values before they are emptied.


class InLanes(NamedTuple):
    """One site of a fold, during a run of vector steps."""

    slots: list[Slot]  # Put back if a step is abandoned.
    add: Callable[[], Value | None]
    finish: Callable[[], None]


def combine(f: Function, fold: Fold, state: Value, value: Value, signed: bool) -> Value:
    best, _, keeps = fold.operator.partition("_")
    if keeps:
        winner, loser = (value, state) if keeps == "first" else (state, value)
        pair = (winner, loser) if best == "min" else (loser, winner)
        return f.select(f.compare("olt" if fold.strict else "ole", *pair), winner, loser)
    if best in ("min", "max"):
        return f.intrinsic(
            ("s" if signed else "u") + best if fold.kind is Kind.INT else best + "imum", state, value
        )
    return f.binary("fadd" if best == "ordered" else best, state, value)


def in_turn(c: Context, op: Op) -> Value:
    assert c.step
    f, lanes, total = c.f, c.step.width, c.read(op.args[0])
    terms = [c.read(term, lanes) for term in op.args[1:]]
    if op.kind is Kind.INT:
        term = op.args[1]
        bits, signed = max(terms[0].bits, width(intervals.multiply(bounds(term), (0, lanes)))), term.lo < 0
        added = f.reduce("add", f.resize(c.blend(terms[0], 0), bits, signed))
        return f.binary("add", total, f.resize(added, 64, signed))
    terms = [c.blend(term, idle) for term, idle in zip(terms, (-0.0, 0.0), strict=False)]
    if len(terms) == 1:
        return f.reduce("fadd", terms[0], total)
    for lane in range(lanes):
        total = f.intrinsic("fma", *(f.extract(term, lane) for term in terms), total)
    return total


class Accumulator:
    """A fold's state in one function. Inside a vector step, each lane has its own."""

    def __init__(self, c: Context, fold: Fold) -> None:
        self.c, self.f, self.fold = c, c.f, fold
        self.lanes = c.lanes(fold)
        self.state = self.f.slot(c.element(fold, self.lanes), self.lanes)
        self.signed = fold.kind is Kind.INT and fold.lo < 0
        self.tail_only = False  # Whether scalar code sees only what is left after the last vector step.

    def open(self, start: Op | None) -> None:
        """With no start, as a task's share."""
        if start:
            self.f.set(self.state, self.c.read_for(start, self.fold, self.lanes))
        else:
            self.f.set(self.state, constant(self._identity(self.fold), self.state.element))

    def add(self, site: Op) -> Value | None:
        self._take(self.c.read_for(site.args[0], self.fold, self.lanes))
        return None

    def total(self) -> Value:
        return self.f.get(self.state)

    def share(self) -> list[Value]:
        """What a task hands back, for `merge`."""
        return [self.total()]

    def merge(self, share: list[Value]) -> None:
        self._take(share[0])

    def begin_loop(self, start: Value, stop: Value, index: Op) -> None:
        """For the folds that go by position."""

    def begin_block(self) -> None:
        pass

    def end_block(self, first: Value) -> None:
        pass

    def allows_lanes(self) -> Value | None:
        return None

    def in_lanes(self, site: Op, lanes: int) -> InLanes:
        c, f, fold, source = self.c, self.f, self.fold, site.args[0]
        if fold.operator == "add":
            return self._sum_in_lanes(site, lanes)
        if fold.operator == "or" and source.code == "mark" and c.is_consecutive(source.args[1]):
            return self._marks_in_lanes(source, lanes)
        if fold.operator in ("min", "max") and fold.kind in FLOATS and c.unit.processor.family != "neon":
            return self._extreme_in_lanes(source, lanes)
        if fold.operator == "ordered":

            def add_in_order() -> None:
                f.set(self.state, f.reduce("fadd", c.blend(c.read(source, lanes), -0.0), self.total()))

            return InLanes([self.state], add_in_order, lambda: None)
        signed = source.kind is Kind.INT and source.lo < 0
        slot = f.variable(constant(self._identity(source), c.element(source, lanes), lanes))
        # A narrow lane's identity may not be the fold's, so note whether any lane was used.
        used = f.variable(constant(False, "i1"))

        def step() -> None:
            before = f.get(slot)
            f.set(slot, c.blend(combine(f, fold, before, c.read(source, lanes), signed), before))
            f.set(used, f.binary("or", f.get(used), c.any(c.mask)) if c.mask else constant(True, "i1"))

        def finish() -> None:
            name = fold.operator.partition("_")[0]
            if name in ("min", "max"):
                name = ("s" if signed else "u") + name if fold.kind is Kind.INT else f"f{name}"
                name += "imum" * (fold.kind is not Kind.INT and "_" not in fold.operator)
            with f.when(f.get(used)):
                value = f.reduce(name, f.get(slot))
                if fold.kind is Kind.INT:
                    value = f.resize(value, self.total().bits, signed)
                self._take(value if value.bits == self.total().bits else f.cast("fpext", value, "double"))

        return InLanes([slot, used], step, finish)

    def _take(self, value: Value) -> None:
        before = self.f.get(self.state)
        self.f.set(self.state, self.c.blend(combine(self.f, self.fold, before, value, self.signed), before))

    def _identity(self, values: Op | Fold) -> float:
        best = self.fold.operator.partition("_")[0]
        if best in ("min", "max"):
            if self.fold.operator.endswith("last"):
                return math.nan
            ends = (values.lo, values.hi) if values.kind is Kind.INT else (-math.inf, math.inf)
            return ends[best == "min"]
        return -1 if best == "and" else 0

    def _marks_in_lanes(self, mark: Op, lanes: int) -> InLanes:
        c, f, (flag, bit) = self.c, self.f, mark.args

        def step() -> None:
            word = c.unit.processor.mask_word(f, c.active(c.read(flag, lanes)))
            self._take(f.resize(f.binary("shl", word, c.spacing(bit).first), self.total().bits, False))

        return InLanes([self.state], step, lambda: None)

    def _sum_in_lanes(self, site: Op, lanes: int) -> InLanes:
        c, f, (source, factor) = self.c, self.f, summand(site)
        assert c.step
        signed, own = source.lo < 0, width((source.lo, source.hi))
        plain = max(c.step.lanes.bits, own)
        if is_nested := c.step.lanes.uniformity.depths[site]:
            plain = 64
        elif width(intervals.multiply((source.lo, source.hi), (0, STEPS_PER_BLOCK))) > plain:
            plain = 0

        if plain == 64 and width(intervals.multiply(bounds(source), (0, STEPS_PER_BLOCK * lanes))) > 64:
            plain, own = 0, 64
        processor = c.unit.processor
        in_two = not plain and (own == 64 or (own == 32 and processor.family != "neon"))
        shift = 0

        def terms(value: Value) -> list[Value]:
            nonlocal shift
            if in_two:  # The sum of the leading bits recovers what the wrapped sum loses.
                leading, shift = processor.leading_bits(f, value, signed, not is_nested)
                return [value, leading]
            return [value] if plain else [processor.pair_sums(f, value, signed)]

        slots = [f.slot(term.element, term.lanes) for term in terms(constant(0, f"i{plain or own}", lanes))]
        for slot in slots:
            f.set(slot, 0)

        def step() -> None:
            for slot, term in zip(slots, terms(c.blend(c.read(source, lanes, plain or own), 0)), strict=True):
                f.set(slot, f.binary("add", f.get(slot), term))

        def finish() -> None:
            sums = f.get(slots[0])
            if in_two:
                total = _recombined(f, sums, f.get(slots[1]), shift, signed)
            else:
                total = f.reduce("add", f.resize(sums, 64 if sums.bits >= 32 else 32, signed))
            self._take(f.binary("mul", f.resize(total, self.total().bits, signed), factor))

        return InLanes(slots, step, finish)

    def _extreme_in_lanes(self, source: Op, lanes: int) -> InLanes:
        """x86 has no quick minimum that heeds NaN and the sign of zero, so those are gathered apart."""
        c, f, is_min = self.c, self.f, self.fold.operator == "min"
        element, worst = c.element(source, lanes), self._identity(source)
        word, joins = f"i{bits_of(element)}", "or" if is_min else "and"
        best = f.variable(constant(worst, element, lanes))
        signs, nans = (
            f.variable(constant(is_min - 1, word, lanes // 2)),
            f.variable(constant(0, word, lanes // 2)),
        )

        def step() -> None:
            value, before = c.blend(c.read(source, lanes), worst), f.get(best)
            f.set(best, f.select(f.compare("olt" if is_min else "ogt", value, before), value, before))
            low, high = f.split(value, lanes // 2)
            both = f.binary(joins, *(f.cast("bitcast", half, word) for half in (low, high)))
            f.set(signs, f.binary(joins, f.get(signs), both))
            f.set(nans, f.binary("or", f.get(nans), f.resize(f.compare("uno", low, high), both.bits, True)))

        def finish() -> None:
            found = f.reduce("fmin" if is_min else "fmax", f.get(best))
            found = f.intrinsic("copysign", found, f.cast("bitcast", f.reduce(joins, f.get(signs)), element))
            self._take(f.select(f.compare("eq", f.reduce("or", f.get(nans)), 0), found, math.nan))

        return InLanes([best, signs, nans], step, finish)


def _recombined(f: Function, wrapped: Value, leading: Value, shift: int, signed: bool) -> Value:
    """The exact total, from each lane's wrapped sum and the sum of its terms shifted right."""
    if leading.lanes > wrapped.lanes:
        leading = f.shuffle(leading, range(1, leading.lanes, 2))
    if wrapped.bits == 32:
        low = f.reduce("add", f.binary("sub", wrapped, f.binary("shl", leading, shift)))
        high = f.resize(f.reduce("add", leading), 64, signed)
        return f.binary("add", f.binary("shl", high, shift), f.resize(low, 64, False))
    high = f.resize(f.reduce("add", leading), 64, signed)
    low = f.resize(f.binary("sub", f.reduce("add", wrapped), f.binary("shl", high, shift)), 128, False)
    return f.binary("add", f.binary("shl", f.resize(high, 128, signed), shift), low)


class KeepsLast(Accumulator):
    """`min(value, best)`: a NaN replaces the best so far, and the next value replaces the NaN."""

    def open(self, start: Op | None) -> None:
        super().open(start)
        self._met_nan = self.f.variable(constant(False, "i1"))

    def add(self, site: Op) -> Value | None:
        if not self.lanes:
            value = self.c.read(site.args[0])
            self.f.set(
                self._met_nan,
                self.f.binary("or", self.f.get(self._met_nan), self.f.compare("uno", value, 0.0)),
            )
        return super().add(site)

    def share(self) -> list[Value]:
        return [self.total(), self.f.get(self._met_nan)]

    def merge(self, share: list[Value]) -> None:
        f, (value, met_nan) = self.f, share
        with f.when(f.compare("ord", value, 0.0)):
            self._take(value)
        f.set(self.state, f.select(met_nan, value, self.total()))
        f.set(self._met_nan, f.binary("or", f.get(self._met_nan), met_nan))
