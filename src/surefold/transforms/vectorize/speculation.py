"""Rewrites a loop's vector form for the usual case: small integers, and lanes that agree about indices.

Each assumption becomes a check, and scalar code replays the iterations that fail one.
"""

from collections import defaultdict
from collections.abc import Callable

from surefold.analysis import intervals
from surefold.analysis.aliases import may_alias
from surefold.analysis.intervals import INT64, Interval, bounds, machine_range, width, within
from surefold.analysis.speculative_uniformity import ARITHMETIC, CHOICES, SpeculativeUniformity
from surefold.ir.attributes import Access, IdleLanes, Lane, Range
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, If, Kind, Memory, Op, Region
from surefold.ir.operations import COMPARISONS, FLOATS, const, extents, indices
from surefold.ir.walk import all_regions, defined, memory_writes, ops, regions, users
from surefold.transforms.vectorize.side_exits import REPLAY

_INT16, _INT32 = machine_range(16, signed=True), machine_range(32, signed=True)
_SMALL_TERM = machine_range(52, signed=True)
_NUDGE = 256
_MOST_INNER_TRIPS = 2**22


class Speculation:
    """Unless `speculative`, it adds checks only where the scalar code has them, or at the top of the body."""

    def __init__(
        self,
        index: Op,
        body: Region,
        speculative: bool,
        may_blend: Callable[[Memory], bool],
        converts_64: bool,
    ) -> None:
        self._converts_64 = converts_64
        self._body = body
        self._speculative = speculative
        self._may_blend = may_blend
        self._uniformity = SpeculativeUniformity(index, body, speculative)
        self._users = users(body)
        self._inside = defined(body)
        self._own_folds = {op.attr for op in ops(body, "open")}
        self._stores = list(memory_writes(body))
        self._fits = {op for op in ops(body, "fit") if width(op.attr.range) <= 32}
        self._sets: defaultdict[Cell, list[Op]] = defaultdict(list)
        for op in ops(body, "set"):
            self._sets[op.attr].append(op.args[0])
        self._top = Builder()
        self._build = Builder()
        self._values: dict[Op, Op] = {}
        self._goals: dict[Op, Interval] = {}

    def apply(self) -> None:
        for op in reversed(list(ops(self._body))):
            self._pass_goal_back(op)
            if op.code == "to_int" and op.attr == INT64 and op in self._uniformity.varying:
                self._narrow_conversion(op)
        self._region(self._body)
        self._body[:0] = self._top.region

    def _pass_goal_back(self, op: Op) -> None:
        """Arithmetic on its way into a narrow array is done at that width."""
        goal = op.attr.range if op.code == "fit" else self._goals.get(op)
        if op.code == "fold" and op.attr.operator == "add":
            # A term that is tested anyway may as well be shown small enough to add up without carries.
            term = op.args[0].args[0] if op.args[0].code == "fit" else op.args[0]
            if term.limit and term.code == "mul" and term.args[1].code == "const":
                self._goals[term] = _SMALL_TERM
            return
        if _is_invertible(op) and self._pass_preimage_back(op, goal or op.limit):
            return
        if goal is None or (op.code != "fit" and width(goal) < 32):
            return
        for operand in op.args:
            on_the_way = operand.code in ARITHMETIC or (operand.code in CHOICES and width(goal) >= 32)
            if (
                not on_the_way
                or operand.attr
                or operand not in self._uniformity.varying
                or operand.kind is not Kind.INT
            ):
                continue
            always = len(set(self._users[operand])) == 1 or op not in self._uniformity.masked
            if always and not within(bounds(operand), goal):
                own = goal if op.code == "fit" else machine_range(width(goal), operand.lo < 0)
                is_scaling = operand.code == "mul" and operand.args[1].code == "const"
                self._goals[operand] = _with_room(own) if is_scaling and _is_nudge(op, own) else own

    def _pass_preimage_back(self, op: Op, goal: Interval | None) -> bool:
        """Along a chain of operations with constants, such as `10 * v + 32`, one test of `v` serves all."""
        operand = op.args[0]
        is_chain = _is_invertible(operand) and operand in self._uniformity.varying
        if not (goal and is_chain) or width(goal) > 64 or _is_nudge(op, goal):
            return False
        if len(set(self._users[operand])) > 1 and op in self._uniformity.masked:
            return False
        lo, hi = intervals.preimage(op, goal)
        if width(goal) >= 32:
            lo, hi = _overlap((lo, hi), machine_range(width(goal), signed=lo < 0 and goal[0] < 0))
        lo, hi = _overlap((lo, hi), bounds(operand))
        first, last = _overlap(intervals.preimage(operand, (lo, hi)), bounds(operand.args[0]))
        if first >= last:
            return False
        self._goals[operand] = lo, hi
        return True

    def _narrow_conversion(self, op: Op) -> None:
        """Tighten the test that a float fits in 64 bits, since AVX2 converts only to 32."""
        source = op.args[0]
        for test in (test for size in self._uses(source, "abs") for test in self._uses(size, "lt")):
            checks = self._uses(test, "check")
            if test.args[1].attr != 2**63 or len(checks) != 1 or checks != self._users[test]:
                continue
            if checks[0].attr is REPLAY and _precedes(checks[0], op, self._body):
                test.args, op.attr = (test.args[0], const(2.0**31, source.kind)), Range(*_INT32)
                op.lo, op.hi = _INT32

    def _uses(self, op: Op, code: str) -> list[Op]:
        return [user for user in self._users[op] if isinstance(user, Op) and user.code == code]

    def _region(self, region: Region) -> None:
        with self._build.into([]) as made:
            for node in region:
                if isinstance(node, Op):
                    self._op(node)
                    if node in self._uniformity.level:
                        first = self._build.op("lane", self._value(node), attr=Lane.FIRST)
                        self._values[node] = self._assumed(first, intervals.meet(bounds(node), INT64))
                    continue
                if isinstance(node, For):
                    self._inner_loop(node)
                elif isinstance(node, If):
                    node.condition = self._value(node.condition)
                for part in regions(node):
                    self._region(part)
                self._build.add(node)
        region[:] = made

    def _value(self, op: Op) -> Op:
        return self._values.get(op, op)

    def _assumed(self, op: Op, interval: Interval) -> Op:
        made = self._build.op("assume", op, attr=interval)
        if made.lo is None:
            made.lo, made.hi = interval
        return made

    def _inner_loop(self, loop: For) -> None:
        loop.start, loop.stop = self._value(loop.start), self._value(loop.stop)
        sums = [
            op for op in ops(loop.body, "fold") if op.attr in self._own_folds and op.attr.operator == "add"
        ]
        if sums and self._speculative:  # So that each lane's sum is narrow.
            loop.start, loop.stop = (
                self._fit(end, (0, _MOST_INNER_TRIPS)) for end in (loop.start, loop.stop)
            )

    def _op(self, op: Op) -> None:
        original, op.args = op.args, tuple(map(self._value, op.args))
        if op in self._uniformity.assumptions:
            made = self._values[op] = self._under_assumption(op, original)
            if made.kind is Kind.INT and made.lo is None:
                made.lo, made.hi = intervals.meet(bounds(op), INT64)
            return
        if op.code == "load" and self._uniformity.depths[op] and self._load_early(op, original):
            return
        if op.code in ("load", "store") and op in self._uniformity.masked:
            self._widen_access(op, original)
        elif op.code == "set" and op.attr in self._uniformity.varying and op.attr.kind is Kind.INT:
            self._narrow_start(op, original[0])
        elif op.code == "fold":
            self._fold(op)
        elif op.code == "to_float" and original[0] in self._uniformity.steps:
            if (
                self._speculative
                and (op.kind is Kind.F32 or not self._converts_64)
                and within(bounds(original[0]), INT64)
            ):
                op.args = (self._confined(original[0], _INT32),)
        elif (
            op in self._uniformity.varying and op.args and op.args[-1].kind is Kind.INT and op.code != "load"
        ):
            self._narrow_uniform(op, original)
            self._narrow_position(op, original)
            if op.code in ARITHMETIC and op.attr is None:
                self._narrow_arithmetic(op)
        self._build.add(op)

    # Evenly spaced values: what holds for the first and last lanes holds for all.

    def _ends(self, op: Op, build: Builder | None = None) -> list[Op]:
        spaced = op in self._uniformity.steps
        return [
            (build or self._build).op("lane", self._value(op), attr=end) if spaced else self._value(op)
            for end in Lane
        ]

    def _require(self, code: str, left: list[Op], right: list[Op], build: Builder | None = None) -> None:
        build = build or self._build
        for pair in zip(left, right, strict=True):
            build.check(build.op(code, *pair), REPLAY)

    def _confined(self, op: Op, interval: Interval) -> Op:
        if op not in self._uniformity.steps:
            return self._fit(self._value(op), interval)
        if not within(bounds(op), interval):
            self._require("le", [const(interval[0])] * 2, self._ends(op))
            self._require("le", self._ends(op), [const(min(interval[1], INT64[1]))] * 2)
        return self._assumed(self._value(op), intervals.meet(bounds(op), interval))

    def _under_assumption(self, op: Op, original: tuple[Op, ...]) -> Op:
        build, chosen = self._build, self._uniformity.assumptions[op]
        if op.code == "fit":
            return self._confined(original[0], op.attr.range)
        if op.code in COMPARISONS:
            return self._agreed(op, original)
        if chosen is not None:
            other = next(a for a in original[op.code == "select" :] if a is not chosen)
            if op.code == "select":
                build.check(op.args[0] if chosen is original[1] else build.op("not", op.args[0]), REPLAY)
            else:
                lesser, greater = (chosen, other) if op.code == "min" else (other, chosen)
                self._require("le", self._ends(lesser), self._ends(greater))
            return build.op("assume", self._value(chosen), attr=intervals.meet(bounds(op), INT64))
        if op.code in ("mod", "floordiv"):
            first, last = (self._fit(end, (0, 2**62)) for end in self._ends(original[0]))
            period = self._fit(op.args[1], (1, 2**62))
            quotient = build.op("floordiv", first, period)
            base = build.op("assume", build.op("mul", quotient, period), attr=(0, 2**62))
            build.check(build.op("lt", build.op("sub", last, base), period), REPLAY)
            value = quotient if op.code == "floordiv" else build.op("sub", op.args[0], base)
            return build.op("assume", value, attr=intervals.meet(bounds(op), (0, 2**62)))
        small = _INT32 if op.code in ("mul", "shl") else (-(2**61), 2**61)
        return build.op(op.code, *(a if a.kind is Kind.BOOL else self._confined(a, small) for a in original))

    def _agreed(self, op: Op, original: tuple[Op, ...]) -> Op:
        build = self._build
        pairs = list(zip(*map(self._ends, original), strict=True))
        for code, order in [(op.code, 1)] if op.code in ("lt", "le") else [("lt", 1), ("lt", -1)]:
            build.check(build.op("eq", *(build.op(code, *pair[::order]) for pair in pairs)), REPLAY)
        return build.op(op.code, *pairs[0])

    def _load_early(self, load: Op, original: tuple[Op, ...]) -> bool:
        """An inner loop need not fetch each lane's own element on every trip."""
        if self._uniformity.index not in original or not self._inside.isdisjoint(original):
            return False
        if any(may_alias(load.args[0].attr, op.args[0].attr) for op in self._stores):
            return False
        for position, extent in zip(indices(load), extents(load.args[0]), strict=True):
            self._require_in_bounds(position, extent, self._top)
        self._top.add(load)
        return True

    def _require_in_bounds(self, position: Op, extent: Op, build: Builder) -> None:
        self._require("le", [const(0)] * 2, self._ends(position, build), build)
        self._require("lt", self._ends(position, build), [self._value(extent)] * 2, build)

    def _widen_access(self, access: Op, original: tuple[Op, ...]) -> None:
        buffer, positions = original[0], original[1 : 1 + len(indices(access))]
        spaced = [
            (i, n) for i, n in zip(positions, extents(buffer), strict=True) if i in self._uniformity.steps
        ]
        if not spaced or not self._uniformity.varying.isdisjoint(positions):
            return
        if access.attr.idle is IdleLanes.OUT_OF_BOUNDS and any(
            i is not self._uniformity.index for i, _ in spaced
        ):
            return
        early = buffer not in self._inside and all(i is self._uniformity.index for i, _ in spaced)
        known = all(self._uniformity.steps[i] is not None for i, _ in spaced)
        if known and (early or self._speculative) and (access.code == "load" or self._may_blend(buffer.attr)):
            build = self._top if early else self._build
            for position, extent in spaced:
                self._require_in_bounds(position, extent, build)
            access.attr = Access(IdleLanes.IN_BOUNDS)

    # Varying integers: narrow lanes are many lanes.

    def _fit(self, op: Op, interval: Interval, build: Builder | None = None) -> Op:
        if op.lo is not None and within(bounds(op), interval):
            return op
        made = (build or self._build).op("fit", op, attr=(interval, REPLAY))
        if made.lo is None:
            made.lo, made.hi = interval if op.lo is None else intervals.meet(bounds(op), interval)
        return made

    def _narrow_uniform(self, op: Op, original: tuple[Op, ...]) -> None:
        """A number that meets narrow data is usually as narrow, and so is the bound of a counter."""
        if not ((op.code in intervals.RULES and op.attr is None) or op.code in (*COMPARISONS, "select")):
            return
        data = [a for a in original if a.kind is Kind.INT and not self._uniformity.is_uniform(a)]
        bits = max((width(bounds(a)) for a in data), default=64)
        if op.code in ("lt", "le") and self._is_counter(data[0]):
            goal = _INT32
        elif bits > 32:
            return
        elif op.code in (*COMPARISONS, "min", "max"):
            goal = machine_range(bits, any(a.lo < 0 for a in data))
        else:
            goal = _INT16 if op.code == "mul" and bits == 8 else _INT32
        op.args = tuple(
            self._narrowed(value, goal)
            if value.kind is Kind.INT and self._uniformity.is_uniform(value)
            else new
            for value, new in zip(original, op.args, strict=True)
        )

    def _narrow_position(self, op: Op, original: tuple[Op, ...]) -> None:
        """As in `i * x[i]`. No target multiplies 64-bit lanes quickly."""
        spaced = [a for a in original if a in self._uniformity.steps and within(bounds(a), INT64)]
        if not (
            self._speculative and op.code == "mul" and op.attr is None and op not in self._uniformity.masked
        ):
            return
        if len(spaced) == 1 and self._uniformity.steps[spaced[0]] == 1:
            pairs = zip(original, op.args, strict=True)
            op.args = tuple(self._confined(a, _INT32) if a in spaced else new for a, new in pairs)

    def _narrowed(self, uniform: Op, goal: Interval) -> Op:
        outside = uniform not in self._inside
        if (
            uniform.code == "const"
            or width(bounds(uniform)) <= width(goal)
            or not (outside or self._speculative)
        ):
            return self._value(uniform)
        narrow = self._fit(self._value(uniform), goal, self._top if outside else None)
        if outside:  # The test is at the top, so later users may rely on it too.
            self._values[uniform] = narrow
        return narrow

    def _is_counter(self, op: Op) -> bool:
        values = self._sets[op.attr] if op.code == "get" else [op]
        steps = [v.args[1] if v.code in ("add", "sub") and v.args[0].attr is op.attr else v for v in values]
        return all(step.code == "const" for step in steps)

    def _narrow_start(self, setting: Op, value: Op) -> None:
        """A variable that otherwise holds narrow data usually starts as narrow."""
        data = [other for other in self._sets[setting.attr] if not self._uniformity.is_uniform(other)]
        stored = [other for other in data if any(user in self._fits for user in self._users[other])]
        if (
            self._uniformity.is_uniform(value)
            and all(width(bounds(v)) <= 32 or v in stored for v in data)
            and data
        ):
            setting.args = (self._narrowed(value, (-(2**30), 2**30)),)

    def _narrow_arithmetic(self, op: Op) -> None:
        exact = intervals.apply(op.code, *map(bounds, op.args))
        goal = self._goals.get(op) or op.limit
        if goal is None or not (within(goal, INT64) or within(goal, intervals.UINT64)):
            if within(exact, INT64) or within(exact, intervals.UINT64):
                return
            goal = intervals.UINT64 if exact[0] >= 0 or any(a.hi > INT64[1] for a in op.args) else INT64
        goal = intervals.meet(goal, op.limit) if op.limit else goal
        if within(exact, goal):
            return
        if _is_nudge(op, goal):
            op.args = (self._fit(op.args[0], _with_room(goal)), op.args[1])
        elif op.args[-1].code == "const" or op.code == "neg":
            op.args = (self._fit(op.args[0], intervals.preimage(op, goal)), *op.args[1:])
        elif op.code == "shl" and width(goal) <= 32 and width(bounds(op.args[0])) <= 32:
            machine = machine_range(width(goal), signed=goal[0] < 0)
            stays_narrow = within(bounds(op.args[0]), machine)
            # Otherwise the exact result fits 64 bits.
            op.args = (op.args[0], self._fit(op.args[1], (0, width(goal) - 1 if stays_narrow else 31)))
            if not stays_narrow:
                return
            goal = machine
        elif op.code == "mul" and width(goal) == 64:  # No target multiplies 64-bit lanes quickly.
            op.args = tuple(self._fit(a, machine_range(32, signed=a.lo < 0)) for a in op.args)
        elif op.code in ("add", "sub") and (
            width(goal) >= 32 or all(within(bounds(a), goal) for a in op.args)
        ):
            op.args = tuple(self._fit(a, goal) for a in op.args)
        else:
            return
        op.limit = goal

    def _fold(self, op: Op) -> None:
        fold, value, build = op.attr, op.args[0], self._build
        if fold.kind is Kind.INT and (fold.operator == "prefix" or fold in self._own_folds):
            if fold.operator in ("add", "prefix"):
                op.args = (
                    self._fit(value, (-(2**40), 2**40) if fold in self._own_folds else (-(2**48), 2**48 - 1)),
                )
            if fold.operator == "prefix":
                op.limit = INT64  # The emitter sees to that.
        elif fold.kind in FLOATS and "_" in fold.operator and fold not in self._own_folds:
            # Python's min and max depend on the order only through these.
            if value.code == "to_float" and value.args[0].kind is Kind.F32:  # Widening keeps the order.
                (value,) = op.args = value.args
            if not _never_negative_zero(value):
                sign = 2 ** (31 if value.kind is Kind.F32 else 63)
                build.check(build.op("ne", build.op("bits", value), sign), REPLAY)
            if fold.operator.endswith("last"):
                build.check(build.op("eq", value, value), REPLAY)


def _is_nudge(op: Op, goal: Interval) -> bool:
    is_small = op.code in ("add", "sub") and within(bounds(op.args[1]), (-_NUDGE, _NUDGE))
    return is_small and goal[0] < -(2**30) and goal[1] > 2**30 and width(goal) == 32


def _is_invertible(op: Op) -> bool:
    """Whether `intervals.preimage` applies to it."""
    if op.kind is not Kind.INT or op.code not in ARITHMETIC or op.attr is not None:
        return False
    return op.code == "neg" or (op.args[1].code == "const" and op.args[1].attr != 0)


def _overlap(first: Interval, second: Interval) -> Interval:
    """Its ends are the wrong way round if there is none."""
    return max(first[0], second[0]), min(first[1], second[1])


def _with_room(goal: Interval) -> Interval:
    """So that one test serves a scaling and a chain of nudges."""
    return goal[0] + _NUDGE**2, goal[1] - _NUDGE**2


def _precedes(first: Op, second: Op, body: Region) -> bool:
    """Whether the two stand in one region, in this order."""
    return any(first in region and second in region[region.index(first) :] for region in all_regions(body))


def _never_negative_zero(op: Op) -> bool:
    if op.code == "to_float" and op.args[0].kind is Kind.F64:
        return False  # A tiny negative number rounds to it.
    if op.code in ("add", "sqrt", "to_float") and op.args[0].kind in FLOATS:
        return any(map(_never_negative_zero, op.args))
    return op.code in ("abs", "to_float") or (op.code == "mul" and op.args[0] is op.args[1])
