"""Proves what it can about a program, and removes the checks that its proofs make needless."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from surefold.analysis.aliases import roots
from surefold.analysis.arithmetic.linear import Facts
from surefold.analysis.arithmetic.terms import Formula, underlying
from surefold.ir.nodes import For, Loop, Node, Op, Program
from surefold.ir.walk import remove, substitute
from surefold.prove.names import Names
from surefold.prove.obligations import Obligation, Witness, merged, require_proofs
from surefold.prove.races.verdicts import Races
from surefold.prove.symbolic import termination
from surefold.prove.symbolic.execution import Explorer
from surefold.prove.symbolic.paths import Goal, Visit
from surefold.prove.symbolic.survey import Survey, is_users
from surefold.support import compiler_options
from surefold.support.inputs import Inputs

if TYPE_CHECKING:
    from surefold.prove.witnesses import Witnesses


_FOR_DATA = "the index comes from data, so test it first: `if not 0 <= index < size: raise IndexError(...)`"


def prove(
    program: Program, strict: bool, thorough: bool = False, inputs: Inputs | None = None
) -> list[Obligation]:
    """Sets `independent` and its companions on every loop, and drops the checks and choices that are decided.

    `thorough`, which `strict` implies, asks the SMT solver about all that is left, and looks for witnesses,
    which need `inputs`. A certain race raises RaceError, except when thorough and not strict.
    """
    prover = _Prover(program, Names(inputs), thorough or strict)
    loops = prover.survey.loops
    program.user_loops = [loop.span for loop in loops if loop.span and is_users(loop)]
    obligations = [*prover.checks(), *prover.loops()]
    prover.drop_what_is_decided()
    obligations += Races(prover.explorer, prover.names, thorough or strict, thorough and not strict).settle()
    obligations = merged(obligations)
    if strict:
        require_proofs(program.name, obligations)
    return obligations


class _Prover:
    def __init__(self, program: Program, names: Names, thorough: bool) -> None:
        self.survey = Survey(program.body)
        self.explorer = Explorer(self.survey)
        self.names = names
        self._thorough = thorough
        self._needless: list[Op] = list(self.survey.with_code["decreases"])

    def checks(self) -> Iterator[Obligation]:
        for goal in self.explorer.goals:
            kind = goal.check.attr.obligation
            precondition = kind == "annotation" or (kind == "assert" and self._is_at_entry(goal.check))
            deeper = self._thorough and kind != "raise"
            proved = goal.proved or (deeper and self._follows(goal.path.facts, goal.claim))
            if proved:
                self._needless.append(goal.check)
            if kind == "raise":
                continue
            witness = self._witnesses.of_check(goal) if deeper and not (proved or precondition) else None
            verdict = "proved" if proved else "refuted" if witness and _ignores_data(goal) else "checked"
            kind = "shape" if kind == "annotation" else kind
            cure = _FOR_DATA if kind == "bounds" and witness and verdict == "checked" else ""
            yield Obligation(kind, verdict, goal.check.span, witness, cure=cure, precondition=precondition)

    def loops(self) -> Iterator[Obligation]:
        """Only reports need to know about termination: any loop can be interrupted."""
        for visit in self.explorer.visits if self._thorough else ():
            if isinstance(visit.loop, Loop) and not visit.loop.trusted:
                ends = self._ends(visit)
                witness: Witness | None = None if ends else self._witnesses.of_endless_loop(visit)
                verdict = "proved" if ends else "refuted" if witness else "checked"
                yield Obligation("termination", verdict, visit.loop.span, witness)

    def drop_what_is_decided(self) -> None:
        if compiler_options.current().keep_checks:
            remove(self.survey.body, self.survey.with_code["decreases"])
            return
        replaced: dict[Op, Op] = {}
        for choice, value in self.explorer.decided:
            replaced[choice] = replaced.get(value, value)
        if replaced:
            substitute(self.survey.body, replaced)
        if replaced or self._needless:
            remove(self.survey.body, [*replaced, *self._needless])

    @cached_property
    def _witnesses(self) -> "Witnesses":
        from surefold.prove.witnesses import Witnesses

        return Witnesses(self.explorer, self.names)

    def _follows(self, facts: Facts, claim: Formula) -> bool:
        from surefold.prove import smt

        return smt.excludes(self.explorer.atoms, (*facts, ~claim))

    def _ends(self, visit: Visit) -> bool:
        if not visit.end:
            return True
        stated = [
            op for op in self.survey.with_code["decreases"] if self.survey.enclosing[op][-1:] == (visit.loop,)
        ]
        measures = [term for op in stated if (term := self.explorer.term(op.args[0]))]
        claims = list(termination.arguments(self.explorer.atoms, visit, measures))
        facts = visit.end.facts
        return any(self.explorer.linear.entails(facts, claim) for claim in claims) or any(
            self._follows(facts, claim) for claim in claims
        )

    def _is_at_entry(self, check: Op) -> bool:
        """Whether it is the kernel's own, and comes before any of its loops or its writes to arguments."""
        if self.survey.enclosing[check] or (check.span and check.span.caller):
            return False
        for node in self.survey.parent:  # In program order.
            if node is check or _starts_the_work(node):
                return node is check
        return False


def _starts_the_work(node: Node) -> bool:
    if isinstance(node, Op):
        return node.code == "store" and any(root.origin == "input" for root in roots(node.args[0].attr))
    return isinstance(node, For | Loop) and is_users(node) and not (node.span and node.span.caller)


def _ignores_data(goal: Goal) -> bool:
    """Whether shapes and scalars alone can make it fail. One that needs bad data is what checks are for."""
    return not any(
        atom.form == "load" or isinstance(atom.source, Op) and atom.form != "input"
        for atom in underlying([goal.claim])
    )
