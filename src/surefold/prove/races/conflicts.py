"""A loop's possible carried dependences: the shared subscript tests, given what symbolic execution knows."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from surefold.analysis.arithmetic.atoms import FUNCTIONS, Substitution
from surefold.analysis.arithmetic.linear import Facts
from surefold.analysis.arithmetic.terms import (
    TRUE,
    Formula,
    Poly,
    all_atoms,
    all_of,
    at_most,
    equal,
    varies,
    within,
)
from surefold.analysis.dependences.subscripts import (
    SubscriptTest,
    constant_distance,
    product_cases,
    same_element,
)
from surefold.ir.nodes import For, Memory, Order
from surefold.prove.symbolic.execution import SymbolicExecution
from surefold.prove.symbolic.paths import Access, LoopSummary

_LONG_LOOPS = (2**24, 4096, 64, 8, 2)
_HUGE = 2**60  # Beyond this, arithmetic on indices overflows before they can collide.


class Conflict(NamedTuple):
    """`write` and `other` touch one element, each in one of `iterations`, if `claim` and `facts` hold."""

    summary: LoopSummary
    write: Access
    other: Access
    comparable: bool  # Otherwise they may share storage in a way that indices do not show.
    facts: Facts
    claim: Formula
    iterations: tuple[Poly, Poly]

    @property
    def loop(self) -> For:
        assert isinstance(self.summary.loop, For)
        return self.summary.loop

    @property
    def memory(self) -> Memory:
        return memory_of(self.write)


def memory_of(access: Access) -> Memory:
    memory: Memory = access.op.args[0].attr
    return memory


class ConflictFinder:
    """Compares the accesses of two arbitrary, different iterations of one loop."""

    def __init__(self, execution: SymbolicExecution, summary: LoopSummary) -> None:
        assert summary.index and isinstance(summary.loop, For)
        self._execution, self._summary, self._loop, self._index = (
            execution,
            summary,
            summary.loop,
            summary.index,
        )
        self._test = SubscriptTest(execution.info, execution.term, execution.info.enclosing[summary.loop])
        self.shared = [a for a in summary.accesses if not execution.info.is_private(memory_of(a), self._loop)]

    @cached_property
    def _other_iteration(self) -> Substitution:
        return Substitution(self._execution.atoms, {}, self._loop)

    def conflicts(self) -> Iterator[Conflict]:
        """The pairs of accesses that the linear solver cannot prove disjoint."""
        for position, write in enumerate(self.shared):
            for other_position, other in enumerate(self.shared if write.writes else ()):
                if other.writes and other_position < position:
                    continue
                if self._test.may_alias(write.op.args[0], other.op.args[0]):
                    yield from self._conflict(write, other)

    def _conflict(self, write: Access, other: Access) -> Iterator[Conflict]:
        coordinates = self._test.coordinates(write.op, other.op)
        distances = (constant_distance(a, b, self._index) for a, b in coordinates)
        if any(distance is not None and (distance == 0 or distance % 1) for distance in distances):
            return
        iterations = self._index.poly, self._other_iteration(self._index.poly)
        claim = same_element(coordinates, self._other_iteration) & ~equal(*iterations)
        outside = len(self._summary.before.facts)
        facts = write.path.facts + self._in_other_iteration(other.path.facts[outside:])
        matters = self._loop.user or self._loop.order is Order.PRANGE
        solver = self._execution.solver if matters else self._execution.cheap_solver
        cases = product_cases(coordinates, self._other_iteration, self._loop, self._index)
        if not all(solver.excludes(facts, claim & case) for case in cases):
            comparable = self._test.comparable(write.op, other.op)
            yield Conflict(self._summary, write, other, comparable, facts, claim, iterations)

    def _in_other_iteration(self, facts: Facts) -> Facts:
        return all_of(map(self._other_iteration, facts)).conjuncts()

    def certainty(self, conflict: Conflict) -> tuple[Facts, Formula] | None:
        """What to prove to call the race certain: that, given these facts, the formula can be satisfied.

        The facts say that the loops are long enough. None if the race depends on the arrays' contents.
        """
        summary, solver = self._summary, self._execution.solver
        outside = len(summary.before.conditions)
        happens = all_of(
            [
                conflict.claim,
                *conflict.write.path.conditions[outside:],
                *self._in_other_iteration(conflict.other.path.conditions[outside:]),
            ]
        )
        varying = [atom for atom in all_atoms([happens]) if self._loop in atom.loops]
        if not conflict.comparable or not all(atom.form in (*FUNCTIONS, "index") for atom in varying):
            return None
        lengths = (at_most(summary.start + length, summary.stop) for length in _LONG_LOOPS)
        long = next((length for length in lengths if not solver.excludes(summary.before.facts, length)), TRUE)
        sane = (within(a.poly, Poly(-_HUGE), Poly(_HUGE)) for a in happens.atoms if self._loop not in a.loops)
        given = (*summary.before.facts, *all_of(sane).conjuncts(), long)
        for inner in (self._execution.summary_of[atom.source] for atom in varying if atom.form == "index"):
            for trips in (2, 1):
                runs = at_most(inner.start + trips, inner.stop)
                if not varies(runs, self._loop) and not solver.excludes(given, runs):
                    given += (runs,)
        return given, happens

    def cases(self, conflict: Conflict) -> Iterator[Substitution]:
        """Choices of the two iterations. Fixing them makes `i * m + j` linear; the last leaves them free."""
        first, second = (next(iter(iteration.atoms)) for iteration in conflict.iterations)
        start = self._summary.start
        for a, b in ((0, 1), (1, 0)):
            yield Substitution(self._execution.atoms, {first: start + a, second: start + b})
        yield Substitution(self._execution.atoms, {})
