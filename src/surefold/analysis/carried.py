"""Variables that seem to tie a loop's iterations together, but do not.

Each question is answered by following one iteration under every outcome of the branches that matter, and
noting where each variable's old value goes.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, TypeAlias, TypeVar

from surefold.analysis.loops import LoopInfo
from surefold.ir.nodes import Attempt, Block, Cell, Exit, For, If, Kind, Loop, Node, Op, Region
from surefold.ir.operations import FLOATS, const, identity
from surefold.ir.walk import carried_cells, escapes, operands, ops, regions, walk

_MOST_PATHS = 200
_STALE = const(0)  # Stands for an old value that an inner loop may have replaced since.

Origins: TypeAlias = frozenset[Op | Cell]  # What a value may be a copy of. A cell stands for its old value.
_State: TypeAlias = dict[Cell, Origins]
P = TypeVar("P", bound="_Path")


class Rule(NamedTuple):
    """When a new key beats the old one."""

    greater: bool
    strict: bool


class Selection(NamedTuple):
    """Variables that an iteration either leaves alone or replaces together, with values that ignore them.

    With a `rule`, it does so only if it beats the first of them, the key. Otherwise the last one wins.
    """

    cells: tuple[Cell, ...]
    rule: Rule | None = None
    guarded: tuple[Op, ...] = ()  # What runs only for some keys, and might fail for the others.


class _Undecided(Exception):
    """The path depends on this condition."""


class _Unsuitable(Exception):
    pass


def last_value(info: LoopInfo, loop: For, cell: Cell) -> Selection | None:
    """If no iteration can notice what an earlier one put in the variable."""
    holders = copies_of(loop.body, cell)
    users = {node for node in walk(loop.body) if node in holders or holders.intersection(operands(node))}
    users.update(op for op in ops(loop.body, "set") if op.attr in holders)
    try:
        paths = list(_paths(lambda: _Path(info, loop, users, [cell])))
    except _Unsuitable:
        return None
    heirs = [other for other in carried_cells(loop.body) if other is not cell]  # As in a swap.
    noticing = [p for p in paths if p.observers or any(cell in (p.end or {}).get(h, ()) for h in heirs)]
    changing = [path for path in paths if path.end and path.end[cell] != {cell}]
    return None if any(a.shares_a_run(b) for a in noticing for b in changing) else Selection((cell,))


def best_value(info: LoopInfo, loop: For, key: Cell) -> Selection | None:
    """If the variable is a best-so-far or a latch, which only decides when it and some others change."""
    dependent = _dependents(loop.body, key)
    own_folds = {op.attr for op in ops(loop.body, "open") if op in dependent}
    for node in filter(dependent.__contains__, walk(loop.body)):
        if not (_is_silent(node, own_folds) if isinstance(node, Op) else _ends(node, dependent)):
            return None
    cells = (key, *(cell for cell in carried_cells(loop.body) if cell in dependent and cell is not key))
    try:
        rules = _rules(info, loop, dependent, cells)
    except _Unsuitable:
        return None
    guarded = tuple(op for op in ops(loop.body) if op in dependent and not _is_total(op))
    return Selection(cells, rules.pop(), guarded) if len(rules) == 1 else None


def copies_of(region: Region, cell: Cell) -> set[object]:
    """The values and variables that may hold what the variable held."""
    found: set[object] = {cell}
    size = 0
    while size != len(found):
        size = len(found)
        for op in ops(region, "get", "set", "select", "and", "or"):
            if op.code == "set":
                found.update([op.attr] * (op.args[0] in found))
            elif op.attr in found if op.code == "get" else found.intersection(_passed_on(op)):
                found.add(op)
    return found


def _passed_on(op: Op) -> tuple[Op, ...]:
    """The operands that it may give unchanged."""
    return op.args[1:] if op.code == "select" else op.args if op.kind is Kind.BOOL else ()


def _dependents(body: Region, key: Cell) -> set[object]:
    """What is computed from the variable, or runs only as it decides."""
    found: set[object] = {key}

    def visit(region: Region, controlled: bool) -> None:
        for node in region:
            effects = node.effects if isinstance(node, Op) else None
            state = getattr(node, "attr", None)
            reads = effects and (effects.reads_cell or effects.reads_fold) and state in found
            if controlled or reads or found.intersection(operands(node)):
                found.add(node)
                found.update([state] if effects and (effects.writes_cell or effects.writes_fold) else [])
            for part in regions(node):
                visit(part, node in found)

    size = 0
    while size != len(found):
        size = len(found)
        visit(body, False)
    return found


def _is_silent(op: Op, own_folds: set[object]) -> bool:
    effects = op.effects
    feeds_outside = effects.writes_fold and op.attr not in own_folds
    return not (effects.writes_memory or effects.in_order or effects.returns or feeds_outside)


def _ends(node: Node, dependent: set[object]) -> bool:
    """Whether it surely ends, and affects nothing around it, if it runs where the program would not."""
    return node.block in dependent if isinstance(node, Exit) else not isinstance(node, Loop | Attempt)


def _is_total(op: Op) -> bool:
    if op.code in ("get", "set", "select", "min", "max"):
        return True
    return op.effects.speculatable and (op.kind is Kind.BOOL or op.kind in FLOATS)


def _paths(make: Callable[[], P]) -> Iterator[P]:
    waiting: list[dict[object, bool]] = [{}]
    for _ in range(2 * _MOST_PATHS):
        if not waiting:
            return
        path, decided = make(), waiting.pop()
        try:
            path.follow(decided)
        except _Undecided as open_question:
            waiting += [decided | {open_question.args[0]: outcome} for outcome in (False, True)]
        else:
            yield path
    raise _Unsuitable


class _Path:
    """One iteration, given the outcomes of some conditions. `relevant` nodes may touch an old value."""

    def __init__(
        self, info: LoopInfo, loop: For, relevant: Collection[object], cells: Collection[Cell]
    ) -> None:
        self._info, self._loop, self._relevant, self._cells = info, loop, relevant, cells
        self._outer = frozenset(info.enclosing[loop])
        self._values: dict[Op, Origins] = {}
        self._exits: defaultdict[Block, list[_State]] = defaultdict(list)
        self._invariant: set[object] = set()
        self.decided: dict[object, bool] = {}
        self.observers: list[tuple[Node, Origins]] = []  # What uses an old value, other than to copy it.
        self.end: _State | None = None

    def follow(self, decided: dict[object, bool]) -> None:
        self.decided = decided
        self.end = self._region(self._loop.body, {cell: frozenset([cell]) for cell in self._cells})

    def shares_a_run(self, other: "_Path") -> bool:
        """Whether iterations of one run of the loop might take both paths."""
        return all(self.decided[test] == other.decided[test] for test in self._invariant & other._invariant)

    def origins(self, op: Op) -> Origins:
        return self._values.get(op) or frozenset([op])

    def truth(self, op: Op) -> bool | None:
        source, *others = self.origins(op)
        if others or isinstance(source, Cell):
            return None if others else self._decide(source, frozenset([self._loop]))
        if source.code == "const":
            return bool(source.attr)
        if source.code in ("not", "likely"):
            inner = self.truth(source.args[0])
            return inner if inner is None or source.code == "likely" else not inner
        if source.code in ("and", "or"):
            settles = source.code == "or"
            if (first := self.truth(source.args[0])) is settles or self.truth(source.args[1]) is settles:
                return settles
            return None if first is None else self.truth(source.args[1])
        if source.code in ("eq", "ne"):
            equal = self._decide(frozenset(map(identity, source.args)), self._info.scope(source))
            return equal if equal is None or source.code == "eq" else not equal
        return self._decide(source, self._info.scope(source))

    def _decide(self, test: object, scope: frozenset[object]) -> bool | None:
        """None if an inner loop may see both outcomes."""
        if not scope <= self._outer | {self._loop}:
            return None
        if test not in self.decided:
            raise _Undecided(test)
        if self._loop not in scope:
            self._invariant.add(test)
        return self.decided[test]

    def _old(self, op: Op) -> Origins:
        return frozenset(each for each in self.origins(op) if isinstance(each, Cell) or each is _STALE)

    def _observe(self, node: Node, values: Collection[Op]) -> None:
        self.observers += [(node, old) for old in map(self._old, values) if old]

    def _region(self, region: Region, state: _State) -> _State | None:
        for node in region:
            after: _State | None = state
            if isinstance(node, Op):
                self._op(node, state)
            elif isinstance(node, Exit):
                self._exits[node.block].append(state)
                return None
            elif not any(inner in self._relevant for inner in walk([node])):
                state.update((op.attr, _UNKNOWN) for op in ops([node]) if op.effects.writes_cell)
                for block in escapes([node]):
                    self._exits[block].append(dict(state))
            else:
                after = self._structure(node, state)
            if after is None:
                return None
            state = after
        return state

    def _structure(self, node: Node, state: _State) -> _State | None:
        self._observe(node, operands(node))
        if isinstance(node, If):
            truth = self.truth(node.condition)
            arms = regions(node) if truth is None else [regions(node)[not truth]]
            return self._joined([self._region(arm, dict(state)) for arm in arms])
        if isinstance(node, Block):
            return self._joined([self._region(node.body, state), *self._exits.pop(node, [])])
        if not isinstance(node, For | Loop):
            raise _Unsuitable
        return self._inner_loop(node, state)

    def _inner_loop(self, loop: For | Loop, state: _State) -> _State | None:
        runs = True if isinstance(loop, Loop) else self._runs(loop)
        if runs is False:
            return state
        top = state
        while True:
            end = self._region(loop.body, dict(top))
            if (widened := self._joined([top, end]) or top) == top:
                return None if isinstance(loop, Loop) else end if runs else top
            top = widened

    def _runs(self, loop: For) -> bool | None:
        if loop.start.code == loop.stop.code == "const":
            return bool(loop.start.attr < loop.stop.attr)
        scope = self._info.scope(loop.start) | self._info.scope(loop.stop)
        return self._decide((identity(loop.start), identity(loop.stop)), scope)

    def _joined(self, states: list[_State | None]) -> _State | None:
        """A variable that is left out holds some new value."""
        reached = [state for state in states if state is not None]
        if len(reached) < 2:
            return reached[0] if reached else None
        cells = {cell for state in reached for cell in state}
        return {c: frozenset[Op | Cell]().union(*(s.get(c, _UNKNOWN) for s in reached)) for c in cells}

    def _op(self, op: Op, state: _State) -> None:
        if op.code == "set":
            state[op.attr] = self.origins(op.args[0])
        elif op.code == "get":
            held = state.get(op.attr, _UNKNOWN)
            # A new value is named by this op, unless it is certain which it is.
            old = frozenset(each for each in held if isinstance(each, Cell) or each is _STALE)
            self._values[op] = held if len(held) == 1 or old else frozenset([op])
        elif op.code == "select" and op in self._relevant:
            self._observe(op, op.args[:1])
            truth = self.truth(op.args[0])
            arms = op.args[1:] if truth is None else [op.args[2 - truth]]
            self._values[op] = frozenset[Op | Cell]().union(*map(self.origins, arms))
        elif op.code in ("and", "or") and [bool(self._old(a)) for a in _passed_on(op)].count(True) == 1:
            kept, other = op.args if self._old(op.args[0]) else op.args[::-1]
            truth, settled = self.truth(other), _TRUTHS[op.code == "or"]
            passed = self.origins(kept) | settled if truth is None else self.origins(kept)
            self._values[op] = settled if truth is (op.code == "or") else passed
        else:
            self._observe(op, op.args)
            if op.effects.reads_cell and op.attr in self._cells:
                raise _Unsuitable


_TRUTHS: tuple[Origins, ...] = tuple(frozenset([const(truth)]) for truth in (False, True))
_UNKNOWN: Origins = _TRUTHS[False] | _TRUTHS[True]  # Two origins, so that nothing is concluded from it.


class _Step(_Path):
    """A path on which the first variable is the key of the others."""

    def __init__(self, info: LoopInfo, loop: For, dependent: set[object], cells: tuple[Cell, ...]) -> None:
        super().__init__(info, loop, dependent, cells)
        self._dependent, self._key = dependent, cells[0]
        self.inner: list[tuple[For, tuple[Cell, ...]]] = []
        self.comparison: Op | None = None
        self.key_after: bool | None = None  # If it is a latch.

    def follow(self, decided: dict[object, bool]) -> None:
        super().follow(decided)
        if self.end and self._key.kind is Kind.BOOL and not self.inner:
            self._values[final := const(False)] = self.end[self._key]
            self.key_after = self.truth(final)
            self._decide(self._key, frozenset([self._loop]))

    def _inner_loop(self, loop: For | Loop, state: _State) -> _State | None:
        own = [cell for cell in carried_cells(loop.body) if cell in self._dependent]
        if loop in self._dependent:  # It must leave the old values alone.
            if any(
                op.attr in state and self._holds_old(state[op.attr]) for op in ops(loop.body, "get", "set")
            ):
                raise _Unsuitable
            return super()._inner_loop(loop, state)
        holder = {state.get(cell): cell for cell in own}
        cells = tuple(cell for old in self._cells if (cell := holder.get(frozenset([old]))))
        if isinstance(loop, Loop) or escapes(loop.body) or not len(cells) == len(own) == len(self._cells):
            raise _Unsuitable
        self.inner.append((loop, cells))
        for op, held in self._values.items():
            self._values[op] = frozenset([_STALE]) if self._holds_old(held) else held
        assigned = {op.attr for op in ops(loop.body, "set")}
        kept = {c: frozenset([_STALE]) if self._holds_old(held) else held for c, held in state.items()}
        return {c: held for c, held in kept.items() if c not in assigned} | {c: state[c] for c in cells}

    @staticmethod
    def _holds_old(origins: Origins) -> bool:
        return any(isinstance(each, Cell) for each in origins)

    def _op(self, op: Op, state: _State) -> None:
        held = [self.origins(arg) == {self._key} for arg in op.args]
        if held.count(True) != 1 or self._key.kind is Kind.BOOL:
            return super()._op(op, state)
        other = op.args[held.index(False)] if False in held else op
        is_first = self.comparison is None and self._info.enclosing[op][-1] is self._loop
        if op.code in ("lt", "le") and not self._old(other) and is_first:
            self.comparison = op
        elif op.code in ("min", "max") and op.kind is Kind.INT and self.comparison:
            if other is not self.challenger():
                raise _Unsuitable
            rises = self.truth(self.comparison) == (self.comparison.args[1] is other)
            self._values[op] = self.origins(other) if rises == (op.code == "max") else frozenset([self._key])
        else:
            super()._op(op, state)
        return None

    def challenger(self) -> Op:
        assert self.comparison
        return self.comparison.args[self.origins(self.comparison.args[0]) == {self._key}]

    def rule(self) -> Rule | None:
        """None if the path changes nothing."""
        key, *others = self._cells
        if any(old != {key} or key.kind is not Kind.BOOL or self.inner for _, old in self.observers):
            raise _Unsuitable
        if self.end is None:
            return None
        end = {cell: self.end.get(cell, _UNKNOWN) for cell in self._cells}
        is_latch = key.kind is Kind.BOOL and not self.inner
        keeps_key = self.key_after == self.decided[key] if is_latch else end[key] == {key}
        if keeps_key and all(end[cell] == {cell} for cell in others):
            return None
        if self.inner or any(self._holds_old(end[c]) or _STALE in end[c] for c in others):
            raise _Unsuitable
        if is_latch and self.key_after is not None and not keeps_key:
            return Rule(self.key_after, strict=True)
        test = self.comparison
        if is_latch or not test or test not in self.decided or end[key] != self.origins(self.challenger()):
            raise _Unsuitable
        if not self.decided[test] and key.kind in FLOATS:  # A NaN would win.
            raise _Unsuitable
        holds = self.decided[test]
        return Rule((test.args[1] is self.challenger()) == holds, (test.code == "lt") == holds)


def _rules(info: LoopInfo, loop: For, dependent: set[object], cells: tuple[Cell, ...]) -> set[Rule]:
    steps = list(_paths(lambda: _Step(info, loop, dependent, cells)))
    rules = {rule for step in steps if (rule := step.rule())}
    comparisons = {step.comparison for step in steps if step.comparison}
    inner = dict.fromkeys(each for step in steps for each in step.inner)
    if len(comparisons) + bool(inner) > 1:
        raise _Unsuitable
    return rules.union(*(_rules(info, each, dependent, own) for each, own in inner))
