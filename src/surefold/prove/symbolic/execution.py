"""Walks a program once with symbolic values, settling what the quick solver can and recording the rest."""

from typing import Any

from surefold.analysis.arithmetic.atoms import ANYTHING, Atoms, Substitution
from surefold.analysis.arithmetic.elimination import USEFUL_BOUND
from surefold.analysis.arithmetic.linear import Linear
from surefold.analysis.arithmetic.semantics import bounds_of, constant_term, meaning, unknown
from surefold.analysis.arithmetic.terms import (
    FALSE,
    TRUE,
    ZERO,
    Formula,
    Poly,
    Term,
    all_of,
    at_most,
    below,
    equal,
    nonnegative,
    within,
)
from surefold.analysis.loops import Variable
from surefold.ir.nodes import Attempt, Block, Cell, Exit, For, If, Kind, Loop, Memory, Node, Op, Region
from surefold.ir.operations import dtype_range, indices, memories
from surefold.prove.symbolic import invariants
from surefold.prove.symbolic.paths import Access, Goal, Path, Visit, join
from surefold.prove.symbolic.survey import Survey

_MOST_TRIAL_DEPTH = 4  # Each trial walks a loop's body again, so nested ones double the work.


class Explorer:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.atoms = Atoms()
        self.linear = Linear(self.atoms)
        self.hasty = Linear(self.atoms, hasty=True)
        self.terms: dict[Op, Term] = {}
        self.goals: list[Goal] = []
        self.decided: list[tuple[Op, Op]] = []  # Choices that always have the value of one argument.
        self.visits: list[Visit] = []
        self._accesses: list[Access] = []
        self._writes: list[tuple[Memory, Poly]] = []
        self._exits: list[tuple[Block, Path]] = []
        self._inputs: dict[int, Term] = {}
        self._trials = 0
        self._region(survey.body, Path())
        self.visit_of = {visit.loop: visit for visit in self.visits}

    def term(self, op: Op) -> Any:
        """None for a float."""
        return constant_term(op) if op.code == "const" else self.terms.get(op)

    def _loops(self, node: Node) -> frozenset[object]:
        return frozenset(self.survey.enclosing[node])

    def _region(self, region: Region, start: Path) -> Path | None:
        """The path at the region's end, if that is reached."""
        path: Path | None = start.knowing(TRUE)
        for node in region:
            if path is None:
                break
            if node not in self.survey.needed:
                self._note_writes(node)
            elif isinstance(node, Op):
                path = self._op(node, path)
            elif isinstance(node, Exit):
                self._exits.append((node.block, path))
                return None
            elif isinstance(node, For | Loop):
                path = self._loop(node, path)
                self._note_writes(node)
            else:
                path = self._branches(node, path)
        return path

    def _note_writes(self, node: Node, loops: frozenset[object] | None = None) -> None:
        if isinstance(node, Op):
            written = memories(node) if node.effects.writes_memory else []
        else:
            written = list(self.survey.written.get(node, ()))
        for memory in written:
            self._writes.append((memory, self.atoms.new("unknown", loops or self._loops(node)).poly))

    def _branches(self, node: If | Block | Attempt, path: Path) -> Path | None:
        condition = None
        if isinstance(node, If):
            condition = self.term(node.condition)
            arms = (node.then, condition), (node.otherwise, ~condition)
            ends = [self._region(arm, path.taking(taken)) for arm, taken in arms if taken is not FALSE]
        elif isinstance(node, Block):
            ends = [self._region(node.body, path)]
            ends += [arrival for block, arrival in self._exits if block is node]
            self._exits = [pending for pending in self._exits if pending[0] is not node]
        else:
            failed = self.atoms.flag(self._loops(node))
            retry = path.taking(failed)
            for variable in self.survey.assigned[node]:
                retry.values.pop(variable, None)
            ends = [self._region(node.body, path)]
            self._note_writes(node)
            ends.append(self._region(node.fallback, retry))
        joined = join(self.atoms, path, [end for end in ends if end], self._loops(node), condition)
        if joined and node not in self.survey.escaping:
            joined.reach = path.reach
        return joined

    def _op(self, op: Op, path: Path) -> Path | None:
        code = op.code
        if code == "check":
            return self._check(op, path)
        if code in ("load", "store"):
            self._access(op, path)
        elif code in ("set", "open", "fold", "pack"):
            self._assign(op, path)
        elif op.effects.writes_memory or op.effects.writes_cell or op.effects.writes_fold:
            self._note_writes(op)  # No more is known of it.
            path.values.pop(op.attr, None)
            if op.kind in (Kind.INT, Kind.BOOL):
                self.terms[op] = unknown(self.atoms, op, self._loops(op))
        elif code == "buffer":
            self.terms[op] = self.atoms.new("unknown", self.survey.scope(op), source=op).poly
        elif op.kind in (Kind.INT, Kind.BOOL):
            self.terms[op] = term = self._value(op, path)
            if code == "assume" and isinstance(term, Poly):
                limits = [
                    (at_most(Poly(op.attr.lo), term), op.attr.lo),
                    (at_most(term, Poly(op.attr.hi)), op.attr.hi),
                ]
                return path.knowing(all_of(fact for fact, limit in limits if abs(limit) < USEFUL_BOUND))
        return path

    def _value(self, op: Op, path: Path) -> Term:
        if op.code == "input":
            if op.attr.word not in self._inputs:
                bounds = (0, 1) if op.kind is Kind.BOOL else (op.attr.lo, op.attr.hi)
                word = self.atoms.new("input", frozenset(), bounds, op).poly
                self._inputs[op.attr.word] = nonnegative(word - 1) if op.kind is Kind.BOOL else word
            return self._inputs[op.attr.word]
        if op.code in ("get", "total"):
            if op.attr not in path.values:
                path.values[op.attr] = unknown(self.atoms, op, self._loops(op))
            return path.values[op.attr]
        args = [self.term(arg) for arg in op.args]
        if op.kind is Kind.INT and op.code in ("select", "min", "max"):
            chosen = self._chosen(op, args, path)
            if chosen:
                self.decided.append((op, op.args[-chosen]))
                return args[-chosen]  # type: ignore[no-any-return]
        return meaning(self.atoms, op, args, self.survey.scope)

    def _chosen(self, op: Op, args: list[Any], path: Path) -> int:
        """Which argument, counted from the end, the facts say that a choice takes; zero if they do not."""
        first, second = args[-2:]
        wraps = op.args[0].code == "likely"
        if not (wraps or op.span):
            return 0
        solver = self.linear if wraps or self.survey.is_in_users_loop(op) else self.hasty
        if op.code == "select":
            conditions = [args[0], ~args[0]]
        else:
            conditions = [at_most(first, second), at_most(second, first)][:: 1 if op.code == "min" else -1]
        for position, condition in zip((2, 1), conditions, strict=True):
            if solver.entails(path.facts, condition):
                return position
        sizes = op.code == "select" and all(atom.fixed for atom in first.atoms | second.atoms)
        return 2 if sizes and solver.entails(path.facts, equal(first, second)) else 0

    def _check(self, op: Op, path: Path) -> Path | None:
        claim = self.term(op.args[0])
        solver = self.hasty if op.attr.obligation == "raise" else self.linear
        if claim is FALSE:
            proved = solver.excludes(path.facts, all_of(path.reach))
        else:
            proved = not self._trials and solver.entails(path.facts, claim)
        self.goals.append(Goal(op, claim, path, proved))
        # What the user asserts may be a lemma that later proofs need.
        kept = TRUE if proved and op.attr.obligation != "assert" else claim
        return None if claim is FALSE else path.knowing(kept)

    def _access(self, op: Op, path: Path) -> None:
        memory = op.args[0].attr
        where = tuple(self.term(index) for index in indices(op))
        stamps = (stamp for other, stamp in reversed(self._writes) if self.survey.may_alias(other, memory))
        last_write = next(stamps, ZERO)
        self._accesses.append(Access(op, where, path, last_write))
        self._note_writes(op)
        if op.kind in (Kind.INT, Kind.BOOL):
            bounds = (0, 1) if op.kind is Kind.BOOL else dtype_range(memory.dtype)
            buffer = ZERO if memory.origin == "input" else self.term(op.args[0])
            element = self.atoms.applied("load", (buffer, last_write, *where), bounds, memory)
            self.terms[op] = nonnegative(element - 1) if op.kind is Kind.BOOL else element

    def _assign(self, op: Op, path: Path) -> None:
        old: Any = path.values.pop(op.attr, None)
        new = self.term(op.args[0])
        if op.code == "pack":
            self._note_writes(op)
            new = old and old + self.atoms.new("unknown", self._loops(op), (0, 1)).poly
        elif op.code == "fold":
            combiners = {"add": Poly.__add__, "min": self.atoms.minimum, "max": self.atoms.maximum}
            combine = combiners.get("add" if op.attr.operator == "prefix" else op.attr.operator)
            new = combine(old, new) if combine and isinstance(old, Poly) else None
            if op.kind is Kind.INT:
                self.terms[op] = new or unknown(self.atoms, op, self._loops(op))
        if new is not None and op.attr.kind in (Kind.INT, Kind.BOOL):
            path.values[op.attr] = new

    def _loop(self, loop: For | Loop, before: Path) -> Path | None:
        outside = self._loops(loop)
        loops = outside | {loop}
        inside = before.knowing(TRUE)
        visit = Visit(loop, before, inside)
        if isinstance(loop, For):
            visit.start, visit.stop = self.term(loop.start), self.term(loop.stop)
            visit.index = self.atoms.new("index", loops, bounds_of(loop.index), loop)
            self.terms[loop.index] = visit.index.poly
            inside = inside.taking(
                below(visit.start, visit.stop) & within(visit.index.poly, visit.start, visit.stop)
            )
        if loop in self.survey.escaping or isinstance(loop, Loop):
            inside.reach += (self.atoms.flag(loops),)  # No earlier iteration has left.
        for variable in self.survey.assigned[loop]:
            first = inside.values.pop(variable, None)
            if isinstance(first, Formula):
                visit.flags[variable] = self.atoms.new("unknown", loops, (0, 1))
                inside.values[variable] = nonnegative(visit.flags[variable].poly - 1)
            elif first:
                visit.heads[variable] = self.atoms.new("unknown", loops, _bounds(variable))
                inside.values[variable] = visit.heads[variable].poly
        visit.inside = inside
        self._note_writes(loop, loops)
        steps, visit.invariant = self._infer(visit)
        visit.inside = inside.knowing(visit.invariant)
        for variable, step in steps.items():
            assert visit.index
            visit.inside.values[variable] = _number(before, variable) + step * (
                visit.index.poly - visit.start
            )
        earlier = len(self._accesses)
        visit.end = self._iterate(loop.body, visit.inside, trial=False)
        visit.accesses = self._accesses[earlier:]
        self.visits.append(visit)
        return self._after(visit, steps, outside) if isinstance(loop, For) else None

    def _iterate(self, body: Region, path: Path, trial: bool) -> Path | None:
        if FALSE in path.facts:
            return None
        records: list[list[Any]] = [self.goals, self.decided, self.visits, self._accesses, self._writes]
        sizes, exits = [len(record) for record in records], list(self._exits)
        self._trials += trial
        end = self._region(body, path)
        self._trials -= trial
        if trial:
            self._exits = exits
            for record, size in zip(records, sizes, strict=True):
                del record[size:]
        return end

    def _infer(self, visit: Visit) -> tuple[dict[Variable, Poly], Formula]:
        """The variables that move by the same step in every iteration, and an invariant about the others."""
        if not self.survey.worth_invariants.intersection(visit.heads) or self._trials >= _MOST_TRIAL_DEPTH:
            return {}, TRUE
        end = self._iterate(visit.loop.body, visit.inside, trial=True)
        return invariants.infer(self.linear, visit, end) if end else ({}, TRUE)

    def _after(self, visit: Visit, steps: dict[Variable, Poly], loops: frozenset[object]) -> Path:
        assert visit.index
        path = visit.before.knowing(TRUE)
        for variable in self.survey.assigned[visit.loop]:
            path.values.pop(variable, None)
        if visit.heads:
            runs = self.hasty.entails(path.facts, at_most(visit.start, visit.stop))
            last = {visit.index: visit.stop if runs else self.atoms.maximum(visit.start, visit.stop)}
            for variable, head in visit.heads.items():
                if variable in steps:
                    last[head] = _number(visit.before, variable) + steps[variable] * (
                        last[visit.index] - visit.start
                    )
                else:
                    last[head] = self.atoms.new("unknown", loops, (head.lo, head.hi)).poly
                path.values[variable] = last[head]
            path = path.knowing(Substitution(self.atoms, last)(visit.invariant))
        if visit.loop in self.survey.escaping:
            path.reach += (self.atoms.flag(loops),)
        return path


def _bounds(variable: Variable) -> Any:
    return bounds_of(variable) if isinstance(variable, Cell) else ANYTHING


def _number(path: Path, variable: Variable) -> Poly:
    value = path.values[variable]
    assert isinstance(value, Poly)
    return value
