"""Runs a program once on symbolic values, merging paths where they join and summarising loops by invariants.

It proves the checks that the linear solver can, and records the other checks and all the accesses.
"""

from typing import Any

from surefold.analysis.arithmetic.atoms import ANYTHING, Atoms, Substitution
from surefold.analysis.arithmetic.elimination import USEFUL_BOUND, Budget
from surefold.analysis.arithmetic.linear import LinearSolver
from surefold.analysis.arithmetic.semantics import bounds_of, constant_term, term_of, unknown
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
from surefold.prove.symbolic.paths import Access, Goal, LoopSummary, Path, join
from surefold.prove.symbolic.slicing import ProofSlice

_MOST_TRIAL_DEPTH = 4  # Inferring an invariant runs the body once more, so each level doubles the work.
# For a whole kernel, under a second each. They count steps, so that verdicts do not depend on a clock.
_LINEAR_BUDGET, _SMT_BUDGET = 400_000, 4_000_000
_THOROUGH = 10  # How many times as much a report or a strict kernel may spend.
_WITNESS_BUDGET = 12_000_000  # Kept apart, so that the search for examples never costs a proof.


class SymbolicExecution:
    def __init__(self, info: ProofSlice, thorough: bool = False) -> None:
        self.info = info
        self.atoms = Atoms()
        effort = _THOROUGH if thorough else 1
        self.smt_budget, self.witness_budget = Budget(effort * _SMT_BUDGET), Budget(_WITNESS_BUDGET)
        self.solver = LinearSolver(self.atoms, budget=Budget(effort * _LINEAR_BUDGET))
        self.cheap_solver = LinearSolver(self.atoms, cheap=True)
        self.terms: dict[Op, Term] = {}
        self.goals: list[Goal] = []
        self.decided: list[tuple[Op, Op]] = []  # Selections that are proved to pick one operand.
        self.summaries: list[LoopSummary] = []
        self._accesses: list[Access] = []
        self._writes: list[tuple[Memory, Poly]] = []
        self._exits: list[tuple[Block, Path]] = []
        self._inputs: dict[int, Term] = {}
        self._trials = 0
        self._region(info.body, Path())
        self.summary_of = {summary.loop: summary for summary in self.summaries}

    def term(self, op: Op) -> Any:
        """None for a float."""
        return constant_term(op) if op.code == "const" else self.terms.get(op)

    def _loops(self, node: Node) -> frozenset[object]:
        return frozenset(self.info.enclosing[node])

    def _region(self, region: Region, start: Path) -> Path | None:
        """The path at the region's end, if that is reached."""
        path: Path | None = start.assuming(TRUE)
        for node in region:
            if path is None:
                break
            if node not in self.info.needed:
                self._clobber(node)
            elif isinstance(node, Op):
                path = self._op(node, path)
            elif isinstance(node, Exit):
                self._exits.append((node.block, path))
                return None
            elif isinstance(node, For | Loop):
                path = self._loop(node, path)
                self._clobber(node)
            else:
                path = self._branches(node, path)
        return path

    def _clobber(self, node: Node, loops: frozenset[object] | None = None) -> None:
        """Gives each array that the node writes a new version, so that later loads get new atoms."""
        if isinstance(node, Op):
            written = memories(node) if node.effects.writes_memory else []
        else:
            written = list(self.info.written.get(node, ()))
        for memory in written:
            self._writes.append((memory, self.atoms.new("unknown", loops or self._loops(node)).poly))

    def _branches(self, node: If | Block | Attempt, path: Path) -> Path | None:
        condition = None
        if isinstance(node, If):
            condition = self.term(node.condition)
            arms = (node.then, condition), (node.otherwise, ~condition)
            ends = [self._region(arm, path.branching(taken)) for arm, taken in arms if taken is not FALSE]
        elif isinstance(node, Block):
            ends = [self._region(node.body, path)]
            ends += [arrival for block, arrival in self._exits if block is node]
            self._exits = [pending for pending in self._exits if pending[0] is not node]
        else:
            failed = self.atoms.flag(self._loops(node))
            retry = path.branching(failed)
            for variable in self.info.assigned[node]:
                retry.values.pop(variable, None)
            ends = [self._region(node.body, path)]
            self._clobber(node)
            ends.append(self._region(node.fallback, retry))
        joined = join(self.atoms, path, [end for end in ends if end], self._loops(node), condition)
        if joined and node not in self.info.escaping:
            joined.conditions = path.conditions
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
            self._clobber(op)  # No more is known of it.
            path.values.pop(op.attr, None)
            if op.kind in (Kind.INT, Kind.BOOL):
                self.terms[op] = unknown(self.atoms, op, self._loops(op))
        elif code == "buffer":
            self.terms[op] = self.atoms.new("unknown", self.info.scope(op), source=op).poly
        elif op.kind in (Kind.INT, Kind.BOOL):
            self.terms[op] = term = self._value(op, path)
            if code == "assume" and isinstance(term, Poly):
                limits = [
                    (at_most(Poly(op.attr.lo), term), op.attr.lo),
                    (at_most(term, Poly(op.attr.hi)), op.attr.hi),
                ]
                return path.assuming(all_of(fact for fact, limit in limits if abs(limit) < USEFUL_BOUND))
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
        return term_of(self.atoms, op, args, self.info.scope)

    def _chosen(self, op: Op, args: list[Any], path: Path) -> int:
        """Which operand a select, min or max is proved to pick, counted from the end; or else zero."""
        first, second = args[-2:]
        wraps = op.args[0].code == "likely"
        if not (wraps or op.span) or (self._trials and self.solver.is_spent):
            return 0
        solver = self.solver if wraps or self.info.is_in_user_loop(op) else self.cheap_solver
        if op.code == "select":
            conditions = [args[0], ~args[0]]
        else:
            conditions = [at_most(first, second), at_most(second, first)][:: 1 if op.code == "min" else -1]
        for position, condition in zip((2, 1), conditions, strict=True):
            if solver.entails(path.facts, condition):
                return position
        sizes = op.code == "select" and all(atom.is_parameter for atom in first.atoms | second.atoms)
        return 2 if sizes and solver.entails(path.facts, equal(first, second)) else 0

    def _check(self, op: Op, path: Path) -> Path | None:
        claim = self.term(op.args[0])
        solver = self.cheap_solver if op.attr.obligation == "raise" else self.solver
        if claim is FALSE:
            proved = solver.excludes(path.facts, all_of(path.conditions))
        else:
            proved = not self._trials and solver.entails(path.facts, claim)
        self.goals.append(Goal(op, claim, path, proved))
        # What the user asserts may be a lemma that later proofs need.
        kept = TRUE if proved and op.attr.obligation != "assert" else claim
        return None if claim is FALSE else path.assuming(kept)

    def _access(self, op: Op, path: Path) -> None:
        memory = op.args[0].attr
        where = tuple(self.term(index) for index in indices(op))
        stamps = (stamp for other, stamp in reversed(self._writes) if self.info.may_alias(other, memory))
        last_write = next(stamps, ZERO)
        self._accesses.append(Access(op, where, path, last_write))
        self._clobber(op)
        if op.kind in (Kind.INT, Kind.BOOL):
            bounds = (0, 1) if op.kind is Kind.BOOL else dtype_range(memory.dtype)
            buffer = ZERO if memory.origin == "input" else self.term(op.args[0])
            element = self.atoms.applied("load", (buffer, last_write, *where), bounds, memory)
            self.terms[op] = nonnegative(element - 1) if op.kind is Kind.BOOL else element

    def _assign(self, op: Op, path: Path) -> None:
        old: Any = path.values.pop(op.attr, None)
        new = self.term(op.args[0])
        if op.code == "pack":
            self._clobber(op)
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
        inside = before.assuming(TRUE)
        summary = LoopSummary(loop, before, inside)
        if isinstance(loop, For):
            summary.start, summary.stop = self.term(loop.start), self.term(loop.stop)
            summary.index = self.atoms.new("index", loops, bounds_of(loop.index), loop)
            self.terms[loop.index] = summary.index.poly
            inside = inside.branching(
                below(summary.start, summary.stop) & within(summary.index.poly, summary.start, summary.stop)
            )
        if loop in self.info.escaping or isinstance(loop, Loop):
            inside.conditions += (self.atoms.flag(loops),)  # That no earlier iteration has exited.
        for variable in self.info.assigned[loop]:
            first = inside.values.pop(variable, None)
            if isinstance(first, Formula):
                summary.bool_phis[variable] = self.atoms.new("unknown", loops, (0, 1))
                inside.values[variable] = nonnegative(summary.bool_phis[variable].poly - 1)
            elif first:
                summary.phis[variable] = self.atoms.new("unknown", loops, _bounds(variable))
                inside.values[variable] = summary.phis[variable].poly
        summary.inside = inside
        self._clobber(loop, loops)
        steps, summary.invariant = self._infer(summary)
        summary.inside = inside.assuming(summary.invariant)
        for variable, step in steps.items():
            assert summary.index
            summary.inside.values[variable] = _number(before, variable) + step * (
                summary.index.poly - summary.start
            )
        earlier = len(self._accesses)
        summary.end = self._iterate(loop.body, summary.inside, trial=False)
        summary.accesses = self._accesses[earlier:]
        self.summaries.append(summary)
        return self._after(summary, steps, outside) if isinstance(loop, For) else None

    def _iterate(self, body: Region, path: Path, trial: bool) -> Path | None:
        if FALSE in path.facts:
            return None
        records: list[list[Any]] = [self.goals, self.decided, self.summaries, self._accesses, self._writes]
        sizes, exits = [len(record) for record in records], list(self._exits)
        self._trials += trial
        end = self._region(body, path)
        self._trials -= trial
        if trial:
            self._exits = exits
            for record, size in zip(records, sizes, strict=True):
                del record[size:]
        return end

    def _infer(self, summary: LoopSummary) -> tuple[dict[Variable, Poly], Formula]:
        """The induction variables with their steps, and an invariant over the other variables."""
        deepest = 1 if self.solver.is_spent else _MOST_TRIAL_DEPTH
        if not self.info.needs_invariant.intersection(summary.phis) or self._trials >= deepest:
            return {}, TRUE
        end = self._iterate(summary.loop.body, summary.inside, trial=True)
        return invariants.infer(self.solver, summary, end) if end else ({}, TRUE)

    def _after(self, summary: LoopSummary, steps: dict[Variable, Poly], loops: frozenset[object]) -> Path:
        """The path after a counted loop, where its invariant holds for the final index."""
        assert summary.index
        path = summary.before.assuming(TRUE)
        for variable in self.info.assigned[summary.loop]:
            path.values.pop(variable, None)
        if summary.phis:
            runs = self.cheap_solver.entails(path.facts, at_most(summary.start, summary.stop))
            last = {summary.index: summary.stop if runs else self.atoms.maximum(summary.start, summary.stop)}
            for variable, phi in summary.phis.items():
                if variable in steps:
                    last[phi] = _number(summary.before, variable) + steps[variable] * (
                        last[summary.index] - summary.start
                    )
                else:
                    last[phi] = self.atoms.new("unknown", loops, (phi.lo, phi.hi)).poly
                path.values[variable] = last[phi]
            path = path.assuming(Substitution(self.atoms, last)(summary.invariant))
        if summary.loop in self.info.escaping:
            path.conditions += (self.atoms.flag(loops),)
        return path


def _bounds(variable: Variable) -> Any:
    return bounds_of(variable) if isinstance(variable, Cell) else ANYTHING


def _number(path: Path, variable: Variable) -> Poly:
    value = path.values[variable]
    assert isinstance(value, Poly)
    return value
