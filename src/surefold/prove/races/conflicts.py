"""The pairs of accesses by which two iterations of a loop may touch one element."""

import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from surefold.analysis.aliases import roots
from surefold.analysis.arithmetic.atoms import FUNCTIONS, Substitution
from surefold.analysis.arithmetic.linear import Facts
from surefold.analysis.arithmetic.terms import (
    ONE,
    TRUE,
    ZERO,
    Formula,
    Poly,
    all_of,
    at_most,
    below,
    equal,
    underlying,
    varies,
    within,
)
from surefold.ir.nodes import For, Memory, Order
from surefold.ir.operations import strides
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


def overlaps_itself(memory: Memory) -> bool:
    return memory.overlaps_itself or any(root.overlaps_itself for root in roots(memory))


class Pairs:
    """Two different iterations of one loop."""

    def __init__(self, explorer: Explorer, visit: Visit) -> None:
        assert visit.index and isinstance(visit.loop, For)
        self._explorer, self._visit, self._loop, self._index = explorer, visit, visit.loop, visit.index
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
                if self._explorer.survey.may_alias(memory_of(write), memory_of(other)):
                    yield from self._conflict(write, other)

    def _conflict(self, write: Access, other: Access) -> Iterator[Conflict]:
        comparable = self._comparable(write, other)
        places = (
            [*zip(write.indices, other.indices, strict=True)] if comparable else self._addresses(write, other)
        )
        if any(self._plainly_apart(a, b) for a, b in places):
            return
        iterations = self._index.poly, self._second(self._index.poly)
        claim = all_of(equal(a, self._second(b)) for a, b in places) & ~equal(*iterations)
        outside = len(self._visit.before.facts)
        facts = write.path.facts + self._again(other.path.facts[outside:])
        matters = self._loop.user or self._loop.order is Order.PRANGE
        solver = self._explorer.linear if matters else self._explorer.hasty
        if not all(solver.excludes(facts, claim & order) for order in self._orders(places)):
            yield Conflict(self._visit, write, other, comparable, facts, claim, iterations)

    def _orders(self, places: list[tuple[Poly, Poly]]) -> Iterator[Formula]:
        """Cases that cover everything: to tell `j * n + i` from `k * n + h`, one must compare j with k."""
        products = [m for a, b in places for m in a.terms if len(m) > 1 and m in b.terms]
        inner = sorted({a for m in products for a in m if self._loop in a.loops and a is not self._index})
        pairs = [(atom.poly, self._second(atom.poly)) for atom in inner[:2]]
        return map(all_of, itertools.product(*((below(a, b), equal(a, b), below(b, a)) for a, b in pairs)))

    def _addresses(self, *accesses: Access) -> list[tuple[Poly, Poly]]:
        """Where two accesses to views of one array lie, in bytes from its start, if that is known."""
        found, starts = [], set()
        for access in accesses:
            buffer, term = access.op.args[0], self._explorer.term
            address, parts = buffer.args[0], [*zip(access.indices, map(term, strides(buffer)), strict=True)]
            while address.code == "offset":
                parts.append((ONE, term(address.args[1])))
                address = address.args[0]
            if any(step is None for _, step in parts) or overlaps_itself(buffer.attr):
                return []
            starts.add((address, buffer.attr.dtype))
            found.append(sum((index * step for index, step in parts), ZERO))
        same_start = len(starts) == 1 and self._loop not in self._explorer.survey.scope(address)
        return [(found[0], found[1])] if same_start else []

    def _again(self, facts: Facts) -> Facts:
        return all_of(map(self._second, facts)).conjuncts()

    def _comparable(self, write: Access, other: Access) -> bool:
        memory = memory_of(write)
        scopes = self._explorer.survey.scope(write.op.args[0]) | self._explorer.survey.scope(other.op.args[0])
        steady = memory.origin == "input" or self._loop not in scopes
        return memory is memory_of(other) and steady and not overlaps_itself(memory)

    def _plainly_apart(self, a: Poly, b: Poly) -> bool:
        """As `4 * i + 1` is from itself and from `4 * i + 2`, in another iteration."""
        step, gap = a.terms.get((self._index,), 0), a.constant - b.constant
        if not step or a.terms != b.terms or (gap and gap % step == 0):
            return False
        return not varies(a - self._index.poly * step, self._loop)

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
