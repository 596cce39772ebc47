"""The pairs of accesses by which two iterations of a loop may touch one element."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from surefold.analysis.arithmetic.atoms import FUNCTIONS, Substitution
from surefold.analysis.arithmetic.linear import Facts
from surefold.analysis.arithmetic.terms import (
    TRUE,
    Formula,
    Poly,
    all_of,
    at_most,
    equal,
    underlying,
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
from surefold.prove.symbolic.execution import Explorer
from surefold.prove.symbolic.paths import Access, Visit

_LONG_LOOPS = (2**24, 4096, 64, 8, 2)
_HUGE = 2**60  # Beyond this, arithmetic on indices overflows before they can collide.


class Conflict(NamedTuple):
    """`write` in the first of `iterations` meets `other` in the second, when `claim` and `facts` hold."""

    visit: Visit
    write: Access
    other: Access
    comparable: bool  # Otherwise they may share storage in a way that indices do not show.
    facts: Facts
    claim: Formula
    iterations: tuple[Poly, Poly]

    @property
    def loop(self) -> For:
        assert isinstance(self.visit.loop, For)
        return self.visit.loop

    @property
    def memory(self) -> Memory:
        return memory_of(self.write)


def memory_of(access: Access) -> Memory:
    memory: Memory = access.op.args[0].attr
    return memory


class Pairs:
    """Two different iterations of one loop."""

    def __init__(self, explorer: Explorer, visit: Visit) -> None:
        assert visit.index and isinstance(visit.loop, For)
        self._explorer, self._visit, self._loop, self._index = explorer, visit, visit.loop, visit.index
        self._test = SubscriptTest(explorer.survey, explorer.term, explorer.survey.enclosing[visit.loop])
        self.shared = [a for a in visit.accesses if not explorer.survey.is_private(memory_of(a), self._loop)]

    @cached_property
    def _second(self) -> Substitution:
        return Substitution(self._explorer.atoms, {}, self._loop)

    def conflicts(self) -> Iterator[Conflict]:
        """Those that the quick solver cannot rule out."""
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
        iterations = self._index.poly, self._second(self._index.poly)
        claim = same_element(coordinates, self._second) & ~equal(*iterations)
        outside = len(self._visit.before.facts)
        facts = write.path.facts + self._again(other.path.facts[outside:])
        matters = self._loop.user or self._loop.order is Order.PRANGE
        solver = self._explorer.linear if matters else self._explorer.hasty
        cases = product_cases(coordinates, self._second, self._loop, self._index)
        if not all(solver.excludes(facts, claim & case) for case in cases):
            comparable = self._test.comparable(write.op, other.op)
            yield Conflict(self._visit, write, other, comparable, facts, claim, iterations)

    def _again(self, facts: Facts) -> Facts:
        return all_of(map(self._second, facts)).conjuncts()

    def certainty(self, conflict: Conflict) -> tuple[Facts, Formula] | None:
        """What "long enough" means for the loop, and when the conflict happens, unless data decides."""
        visit, linear = self._visit, self._explorer.linear
        outside = len(visit.before.reach)
        happens = all_of(
            [
                conflict.claim,
                *conflict.write.path.reach[outside:],
                *self._again(conflict.other.path.reach[outside:]),
            ]
        )
        moving = [atom for atom in underlying([happens]) if self._loop in atom.loops]
        if not conflict.comparable or not all(atom.form in (*FUNCTIONS, "index") for atom in moving):
            return None
        lengths = (at_most(visit.start + length, visit.stop) for length in _LONG_LOOPS)
        long = next((length for length in lengths if not linear.excludes(visit.before.facts, length)), TRUE)
        sane = (within(a.poly, Poly(-_HUGE), Poly(_HUGE)) for a in happens.atoms if self._loop not in a.loops)
        given = (*visit.before.facts, *all_of(sane).conjuncts(), long)
        for inner in (self._explorer.visit_of[atom.source] for atom in moving if atom.form == "index"):
            for trips in (2, 1):
                runs = at_most(inner.start + trips, inner.stop)
                if not varies(runs, self._loop) and not linear.excludes(given, runs):
                    given += (runs,)
        return given, happens

    def cases(self, conflict: Conflict) -> Iterator[Substitution]:
        """Choices of the two iterations. Fixing them makes `i * m + j` linear; the last leaves them free."""
        first, second = (next(iter(iteration.atoms)) for iteration in conflict.iterations)
        start = self._visit.start
        for a, b in ((0, 1), (1, 0)):
            yield Substitution(self._explorer.atoms, {first: start + a, second: start + b})
        yield Substitution(self._explorer.atoms, {})
