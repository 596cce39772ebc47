"""Proves what it can about a program, and removes the checks that its proofs make redundant."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from surefold.analysis.aliases import roots
from surefold.analysis.arithmetic.linear import Facts
from surefold.analysis.arithmetic.terms import Formula, all_atoms
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import For, Loop, Node, Op, Program
from surefold.ir.walk import remove, substitute
from surefold.prove.names import Names
from surefold.prove.obligations import Obligation, Witness, merged, require_proofs
from surefold.prove.races.verdicts import RaceChecker
from surefold.prove.symbolic import termination
from surefold.prove.symbolic.execution import SymbolicExecution
from surefold.prove.symbolic.paths import Goal, LoopSummary
from surefold.prove.symbolic.slicing import ProofSlice, is_user_loop
from surefold.support import compiler_options

if TYPE_CHECKING:
    from surefold.prove.witnesses import Witnesses


_FOR_DATA = "the index comes from data, so test it first: `if not 0 <= index < size: raise IndexError(...)`"


def prove(
    program: Program, strict: bool, thorough: bool = False, inputs: Inputs | None = None, on_cpu: bool = True
) -> list[Obligation]:
    """Gives every loop its verdict, and removes the checks and selections whose outcome is proved.

    `thorough`, which `strict` implies, asks the SMT solver about all that is left, and looks for witnesses,
    which need `inputs`. A certain race raises RaceError, except when thorough and not strict.
    Only `on_cpu` is a loop tried in parallel and redone in order.
    """
    prover = _Prover(program, Names(inputs), thorough or strict)
    loops = prover.info.loops
    program.user_loops = [loop.span for loop in loops if loop.span and is_user_loop(loop)]
    obligations = [*prover.checks(), *prover.loops()]
    prover.apply_proofs()
    obligations += RaceChecker(
        prover.execution, prover.names, thorough or strict, thorough and not strict, on_cpu
    ).run()
    obligations = merged(obligations)
    if strict:
        require_proofs(program.name, obligations)
    return obligations


class _Prover:
    def __init__(self, program: Program, names: Names, thorough: bool) -> None:
        self.info = ProofSlice(program.body)
        self.execution = SymbolicExecution(self.info, thorough)
        self.names = names
        self._thorough = thorough
        self._redundant: list[Op] = list(self.info.with_code["decreases"])

    def checks(self) -> Iterator[Obligation]:
        for goal in self.execution.goals:
            kind = goal.check.attr.obligation
            precondition = kind == "annotation" or (kind == "assert" and self._is_at_entry(goal.check))
            deeper = self._thorough and kind != "raise"
            proved = goal.proved or (deeper and self._follows(goal.path.facts, goal.claim))
            if proved:
                self._redundant.append(goal.check)
            if kind == "raise":
                continue
            witness = self._witnesses.of_check(goal) if deeper and not (proved or precondition) else None
            verdict = "proved" if proved else "refuted" if witness and _ignores_data(goal) else "checked"
            kind = "shape" if kind == "annotation" else kind
            cure = _FOR_DATA if kind == "bounds" and witness and verdict == "checked" else ""
            yield Obligation(kind, verdict, goal.check.span, witness, cure=cure, precondition=precondition)

    def loops(self) -> Iterator[Obligation]:
        """Termination matters only to reports, since any loop can be interrupted."""
        for summary in self.execution.summaries if self._thorough else ():
            if isinstance(summary.loop, Loop) and not summary.loop.trusted:
                ends = self._ends(summary)
                witness: Witness | None = None if ends else self._witnesses.of_endless_loop(summary)
                verdict = "proved" if ends else "refuted" if witness else "checked"
                yield Obligation("termination", verdict, summary.loop.span, witness)

    def apply_proofs(self) -> None:
        if compiler_options.current().keep_checks:
            remove(self.info.body, self.info.with_code["decreases"])
            return
        replaced: dict[Op, Op] = {}
        for choice, value in self.execution.decided:
            replaced[choice] = replaced.get(value, value)
        if replaced:
            substitute(self.info.body, replaced)
        if replaced or self._redundant:
            remove(self.info.body, [*replaced, *self._redundant])

    @cached_property
    def _witnesses(self) -> "Witnesses":
        from surefold.prove.witnesses import Witnesses

        return Witnesses(self.execution, self.names)

    def _follows(self, facts: Facts, claim: Formula) -> bool:
        from surefold.prove import smt

        return smt.excludes(self.execution.atoms, (*facts, ~claim), self.execution.smt_budget)

    def _ends(self, summary: LoopSummary) -> bool:
        if not summary.end:
            return True
        stated = [
            op for op in self.info.with_code["decreases"] if self.info.enclosing[op][-1:] == (summary.loop,)
        ]
        measures = [term for op in stated if (term := self.execution.term(op.args[0]))]
        claims = list(termination.ranking_claims(self.execution.atoms, summary, measures))
        facts = summary.end.facts
        return any(self.execution.solver.entails(facts, claim) for claim in claims) or any(
            self._follows(facts, claim) for claim in claims
        )

    def _is_at_entry(self, check: Op) -> bool:
        """Whether it is a precondition: the kernel's own, before any of its loops or writes to arguments."""
        if self.info.enclosing[check] or (check.span and check.span.caller):
            return False
        for node in self.info.parent:  # In program order.
            if node is check or _ends_the_preconditions(node):
                return node is check
        return False


def _ends_the_preconditions(node: Node) -> bool:
    if isinstance(node, Op):
        return node.code == "store" and any(root.origin == "input" for root in roots(node.args[0].attr))
    return isinstance(node, For | Loop) and is_user_loop(node) and not (node.span and node.span.caller)


def _ignores_data(goal: Goal) -> bool:
    """Whether shapes and scalars alone can make it fail. A check that only bad data fails is no bug."""
    return not any(
        atom.form == "load" or isinstance(atom.source, Op) and atom.form != "input"
        for atom in all_atoms([goal.claim])
    )
