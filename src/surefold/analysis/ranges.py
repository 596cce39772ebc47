"""Range analysis: bounds on every integer, by abstract interpretation, and the operations they decide."""

import math
from collections import Counter

from surefold.analysis import intervals
from surefold.analysis.intervals import INT64, Interval, join, meet, within
from surefold.ir.attributes import ColumnItem, External, Fit, Input, Range, Word
from surefold.ir.nodes import Attempt, Block, Cell, Exit, Fold, For, If, Kind, Loop, Op, Region
from surefold.ir.operations import COMPARISONS, const, dtype_range
from surefold.ir.walk import remove, substitute

Facts = dict[Op, Interval]

MOST_STEPS = 2**62  # No loop runs long enough to take more.
_INT = Kind.INT  # A global is much quicker to read than a member of an enumeration.
_BOUNDED = Range, Input, External, Word, ColumnItem
_SUMS = intervals.machine_range(128, signed=True)
_THRESHOLDS = (0, 2**31 - 1, 2**49, 2**63 - 1, 2**64 - 1, math.inf)
_WIDENING_DELAY = 3  # After growing so often, a cell's bounds are widened to the next threshold.


def analyse(region: Region) -> None:
    """Set `lo` and `hi`, assuming no limit on any integer."""
    Analysis().run(region)


def prune(region: Region) -> None:
    """Analyse, and drop the comparisons, clamps and narrowing checks that the bounds decide."""
    analysis = Analysis()
    analysis.run(region)
    analysis.apply_decisions(region)


def local_bounds(op: Op, known: Facts, depth: int = 5) -> Interval:
    """Bounds from the nearest operands alone, for IR that is still being built. They hold on every path."""
    if op.code == "const":
        return op.attr, op.attr
    if op in known:
        return known[op]
    if op.code != "select" and op.code not in intervals.RULES:
        return _declared(op)
    if not depth:
        return intervals.EVERYTHING
    operands = [local_bounds(arg, known, depth - 1) for arg in op.args[-2:]]
    return join(*operands) if op.code == "select" else intervals.apply(op.code, *operands)


def _declared(op: Op) -> Interval:
    """The bounds that an operation has whatever its operands are."""
    if op.code == "load":
        return dtype_range(op.args[0].attr.dtype)
    if op.code == "bits":
        return dtype_range("uint32" if op.args[0].kind is Kind.F32 else "uint64")
    if isinstance(op.attr, Fit):
        return op.attr.range
    if isinstance(op.attr, _BOUNDED):
        return op.attr.lo, op.attr.hi
    return {"from_bool": (0, 1), "lane": INT64, "in_turn": INT64}.get(op.code, intervals.EVERYTHING)


class Analysis:
    """Branches and checks refine the bounds of values. A cell has one interval for the whole program."""

    def __init__(self) -> None:
        self._cells: dict[Cell, Interval] = {}
        self._growths: Counter[Cell] = Counter()
        self._read: dict[Cell, Interval] = {}
        self._stale = 0  # How often a cell grew after it was read.
        self._folds: dict[Fold, tuple[int, dict[Op, Interval]]] = {}
        self._trips: list[int] = []
        self._decided: dict[Op, Op | None] = {}
        self._wide: set[object] = set()  # Values, cells and folds that may have 128 bits.

    def settle(self, op: Op, exact: Interval, operands: list[Interval]) -> Interval:
        """The bounds of the value that is kept, given those of the mathematical result."""
        return exact

    def settle_cell(self, cell: Cell, exact: Interval) -> Interval:
        return exact

    def run(self, region: Region) -> None:
        self._region(region, {})

    def apply_decisions(self, region: Region) -> None:
        replaced: dict[Op, Op] = {}
        for op, value in self._decided.items():
            if value is not None and op.limit is None:
                replaced[op] = replaced.get(value, value)
        substitute(region, replaced)
        remove(region, replaced)

    def _region(self, region: Region, facts: Facts) -> bool:
        """Whether control can reach the region's end; `facts` then hold there."""
        for node in region:
            if type(node) is Op:
                self._op(node, facts)
            elif isinstance(node, If):
                then, otherwise = (
                    _assuming(node.condition, True, facts),
                    _assuming(node.condition, False, facts),
                )
                ends = self._region(node.then, then), self._region(node.otherwise, otherwise)
                if ends[0] != ends[1]:
                    facts.update(then if ends[0] else otherwise)
            elif isinstance(node, For | Loop):
                self._loop(node, facts)
            elif isinstance(node, Block):
                self._region(node.body, dict(facts))
            elif isinstance(node, Attempt):
                self._region(node.body, dict(facts))
                self._region(node.fallback, dict(facts))
        return not (region and isinstance(region[-1], Exit))

    def _loop(self, loop: For | Loop, facts: Facts) -> None:
        trips = MOST_STEPS
        if isinstance(loop, For):
            first, stop = (
                meet(_bounds(loop.start, facts), INT64)[0],
                meet(_bounds(loop.stop, facts), INT64)[1],
            )
            loop.index.lo, loop.index.hi = first, max(first, stop - 1)
            trips = min(trips, max(0, stop - first))
            if loop.stop.code == "add" and loop.stop.args[0] is loop.start:
                trips = min(trips, max(0, _bounds(loop.stop.args[1], facts)[1]))
        self._trips.append(trips)
        stale = None
        while stale != self._stale:
            stale = self._stale
            self._region(loop.body, dict(facts))
        self._trips.pop()

    def _op(self, op: Op, facts: Facts) -> None:
        code = op.code
        if op.effects.has_effect:
            self._effect(op, facts)
        elif code in COMPARISONS and op.args[0].kind is _INT:
            truth = intervals.compare(code, _bounds(op.args[0], facts), _bounds(op.args[1], facts))
            self._decided[op] = None if truth is None else const(truth)
        if op.kind is _INT:
            operands = [facts.get(a) or (a.lo, a.hi) for a in op.args if a.kind is _INT]
            op.lo, op.hi = self.settle(op, self._exact(op, operands, facts), operands)
            if code in _DECIDABLE:
                self._decided[op] = _decide(op, operands)
            if code == "fit" and op.args[0].code != "const":
                facts[op.args[0]] = op.lo, op.hi

    def _effect(self, op: Op, facts: Facts) -> None:
        code = op.code
        if code == "check":
            _assume(op.args[0], True, facts)
        elif code in ("open", "fold") and op.attr.kind is _INT:
            self._fold(op, _bounds(op.args[0], facts))
        elif op.effects.writes_cell and op.attr.kind is _INT:
            if code == "set":
                self._set(op.attr, _bounds(op.args[0], facts))
            elif code == "forget":  # It holds what some `set` gave, perhaps a later one.
                self._set(op.attr, self._cells.get(op.attr, (0, 0)))
            else:
                self._set(op.attr, (0, MOST_STEPS) if code == "pack" else intervals.EVERYTHING)

    def _exact(self, op: Op, operands: list[Interval], facts: Facts) -> Interval:
        code = op.code
        if code == "mul" and op.args[0] is op.args[1]:
            operands = [intervals.apply("abs", operands[0])] * 2
        if code in intervals.RULES:
            return intervals.apply(code, *operands)
        if code == "select":
            arms = zip(op.args[1:], (True, False), strict=True)
            return join(*(_if_chosen(arm, _assuming(op.args[0], truth, facts)) for arm, truth in arms))
        if code == "get":
            known = op.attr.lo is not None
            self._read[op.attr] = (op.attr.lo, op.attr.hi) if known else (0, 0)
            return self._read[op.attr]
        if code in ("total", "fold"):
            return op.attr.lo, op.attr.hi
        if code == "wrap":
            return operands[0] if within(operands[0], op.attr) else tuple(op.attr)
        return meet(operands[0], _declared(op)) if code in ("fit", "assume") else _declared(op)

    def _set(self, cell: Cell, value: Interval) -> None:
        before = self._cells.get(cell)
        lo, hi = join(before, value) if before else value
        if before and (lo, hi) != before and cell in self._read:
            self._growths[cell] += 1
            if self._growths[cell] >= _WIDENING_DELAY:
                lo = lo if lo == before[0] else -1 - next(t for t in (-1, *_THRESHOLDS) if -1 - t <= lo)
                hi = hi if hi == before[1] else next(t for t in _THRESHOLDS if t >= hi)
        self._cells[cell] = lo, hi
        cell.lo, cell.hi = self.settle_cell(cell, (lo, hi))
        if self._read.get(cell, (cell.lo, cell.hi)) != (cell.lo, cell.hi):
            self._stale += 1
            self._read[cell] = cell.lo, cell.hi

    def _fold(self, op: Op, value: Interval) -> None:
        fold = op.attr
        if op.code == "open":
            self._folds[fold] = len(self._trips), {}
        if fold not in self._folds:
            return
        depth, parts = self._folds[fold]
        if fold.operator in ("add", "prefix"):
            steps = min(math.prod(self._trips[depth:]), MOST_STEPS)
            parts[op] = intervals.multiply(value, (0, steps)) if op.code == "fold" else value
            lo, hi = sum(part[0] for part in parts.values()), sum(part[1] for part in parts.values())
            # A task's own sum starts from zero. Terms within 65 bits cannot add up to more than 128.
            finite = -math.inf < lo and hi < math.inf
            fold.lo, fold.hi = join((lo, hi), (0, 0))
            if finite and fold not in self._wide:
                fold.lo, fold.hi = meet((fold.lo, fold.hi), _SUMS)
        else:
            parts[op] = value
            fold.lo, fold.hi = min(p[0] for p in parts.values()), max(p[1] for p in parts.values())
            if fold.operator in ("and", "or", "xor"):
                fold.lo, fold.hi = intervals.bit_span((fold.lo, fold.hi))


_DECIDABLE = {"fit", "wrap", "abs", "min", "max"}


def _decide(op: Op, operands: list[Interval]) -> Op | None:
    if op.code in ("min", "max"):
        for lesser in (0, 1):
            if intervals.compare("le", operands[lesser], operands[1 - lesser]):
                return op.args[lesser if op.code == "min" else 1 - lesser]
        return None
    unchanged = (0, math.inf) if op.code == "abs" else op.attr.range if op.code == "fit" else op.attr
    return op.args[0] if within(operands[0], unchanged) else None


def _bounds(op: Op, facts: Facts) -> Interval:
    return facts.get(op) or (op.lo, op.hi)


def _if_chosen(arm: Op, facts: Facts, depth: int = 2) -> Interval:
    """The bounds of a select's arm, computed again with what the condition says about its operands."""
    if not depth or arm.code not in ("add", "sub", "mul", "neg") or arm.attr is not None:
        return _bounds(arm, facts)
    exact = intervals.apply(arm.code, *(_if_chosen(operand, facts, depth - 1) for operand in arm.args))
    return meet(exact, _bounds(arm, facts))


def _assuming(condition: Op, truth: bool, facts: Facts) -> Facts:
    refined = dict(facts)
    _assume(condition, truth, refined)
    return refined


def _assume(condition: Op, truth: bool, facts: Facts) -> None:
    code = condition.code
    if code in ("not", "likely"):
        _assume(condition.args[0], truth == (code == "likely"), facts)
    elif code == ("and" if truth else "or"):
        for part in condition.args:
            _assume(part, truth, facts)
    elif code in COMPARISONS and condition.args[0].kind is Kind.INT:
        left, right = condition.args
        if not truth:
            left, right, code = right, left, {"lt": "le", "le": "lt", "eq": "ne", "ne": "eq"}[code]
        a, b = _bounds(left, facts), _bounds(right, facts)
        if code == "eq":
            learned = b, a
        elif code == "ne":
            learned = _without(a, b), _without(b, a)
        else:
            gap = code == "lt"
            learned = (-math.inf, b[1] - gap), (a[0] + gap, math.inf)
        for op, old, new in zip((left, right), (a, b), learned, strict=True):
            if op.code != "const":
                facts[op] = meet(new, old)


def _without(interval: Interval, excluded: Interval) -> Interval:
    if excluded[0] != excluded[1]:
        return interval
    return interval[0] + (interval[0] == excluded[0]), interval[1] - (interval[1] == excluded[0])
