"""Infers loop invariants as Houdini does: proposes candidates, and keeps the largest inductive subset."""

import itertools
from collections.abc import Iterator

from surefold.analysis.arithmetic.atoms import FUNCTIONS, Substitution
from surefold.analysis.arithmetic.linear import LinearSolver
from surefold.analysis.arithmetic.terms import (
    FALSE,
    ONE,
    TRUE,
    Atom,
    Formula,
    Poly,
    all_atoms,
    all_of,
    at_most,
    equal,
    nonnegative,
    varies,
)
from surefold.analysis.loops import Variable
from surefold.prove.symbolic.paths import LoopSummary, Path

_STEEPEST = 2**16
_MOST_LIMITS = 5  # Per variable and direction.
_MOST_RELATED = 5  # With more variables than this, only those that the loop compares are related.


def infer(solver: LinearSolver, summary: LoopSummary, end: Path) -> tuple[dict[Variable, Poly], Formula]:
    """`end` is the end of an iteration that began with nothing known about `summary.phis`.

    Gives the steps of a `for` loop's induction variables, and an invariant over the others and the index.
    """
    first, following, steps = {}, {}, {}
    closed: dict[Atom, Poly] = {}
    for variable, phi in summary.phis.items():
        before, after = summary.before.values[variable], end.values.get(variable)
        if isinstance(before, Poly) and isinstance(after, Poly):
            if summary.index and not varies(after - phi.poly, summary.loop):
                steps[variable] = after - phi.poly
                closed[phi] = before + steps[variable] * (summary.index.poly - summary.start)
            else:
                first[phi], following[phi] = before, after
    facts = end.facts + all_of(equal(phi.poly, value) for phi, value in closed.items()).conjuncts()
    candidates = _CandidateFinder(summary, facts[len(summary.before.facts) :], first, following).candidates()
    if summary.index:
        first[summary.index], following[summary.index] = summary.start, summary.index.poly + 1
    initially, afterwards = Substitution(solver.atoms, first), Substitution(solver.atoms, following)
    kept = [
        candidate for candidate in candidates if solver.entails(summary.before.facts, initially(candidate))
    ]
    count = None
    while count != len(kept):
        count = len(kept)
        for candidate in kept[::-1]:
            if not solver.entails(facts + tuple(kept), afterwards(candidate)):
                kept.remove(candidate)
    return steps, all_of(_strongest(kept))


def bounds_the_index(summary: LoopSummary) -> bool:
    """Whether the invariant bounds the index from above, as `i <= furthest` does.

    Then it holds for an iteration only once the one before has finished.
    """
    splits = (poly.split(summary.index) for poly in summary.invariant.literals() if summary.index)
    return any(not parts or parts[0].range()[0] < 0 for parts in splits)


def _strongest(invariants: list[Formula]) -> list[Formula]:
    """Drops each one that another plainly implies, since later queries pay for every one."""

    def implies(a: Formula, b: Formula) -> bool:
        if a.form == "ge" and b.form == "ge":
            return a.poly.terms == b.poly.terms and a.poly.constant <= b.poly.constant
        return all(implies(part, b) for part in a.parts) if a.parts else any(implies(a, p) for p in b.parts)

    kept = list(invariants)
    for weak in invariants:
        if any(other is not weak and implies(other, weak) for other in kept):
            kept.remove(weak)
    return kept


class _CandidateFinder:
    def __init__(
        self,
        summary: LoopSummary,
        facts: tuple[Formula, ...],
        first: dict[Atom, Poly],
        following: dict[Atom, Poly],
    ) -> None:
        self._summary, self._first, self._following = summary, first, following
        conditions = [atom.args[0] for atom in all_atoms(following.values()) if atom.form == "choice"]
        formulas = [*facts, *(c for c in conditions if isinstance(c, Formula))]
        self._literals = list(dict.fromkeys(p for formula in formulas for p in formula.literals()))

    def candidates(self) -> list[Formula]:
        found = [candidate for phi in self._first for candidate in self._about(phi)]
        return [g for g in dict.fromkeys([*found, *self._relations()]) if g is not TRUE and g is not FALSE]

    def _about(self, phi: Atom) -> Iterator[Formula]:
        value, first = phi.poly, self._first[phi]
        options = self._options(self._following[phi], set())
        sources = frozenset([phi]).union(*(option.atoms for option in options))
        moves = [option - value for option in options if not varies(option - value, self._summary.loop)]
        index = self._summary.index
        for sign in (1, -1):
            stays = nonnegative((first - value) * sign)
            yield stays
            if len(moves) == len(options) and all((move * sign).range()[1] <= 0 for move in moves):
                continue
            limits = [option * sign for option in options if not varies(option, self._summary.loop)]
            limits += self._limits(sources, sign)
            if index and index in sources:
                limits.insert(0, index.poly * sign - (sign > 0))
            for limit in list(dict.fromkeys(limits))[: 2 * _MOST_LIMITS]:
                bounded = at_most(value * sign, limit)
                yield bounded
                if nonnegative(limit - first * sign) is not TRUE:
                    yield stays | bounded
            if index:
                slopes = [move * sign for move in moves] + self._slopes(phi, sign) + [ONE]
                for slope in list(dict.fromkeys(s for s in slopes if s.range()[1] > 0))[:_MOST_LIMITS]:
                    yield at_most((value - first) * sign, slope * (index.poly - self._summary.start))
        if not index and len(moves) == len(options) == 1:
            return
        for floor in (0, 1):
            yield nonnegative(value - floor)

    def _options(self, value: Poly, seen: set[Atom]) -> list[Poly]:
        """The values that this one is chosen from."""
        for atom in sorted(value.atoms - seen, reverse=True):
            if value.terms.get((atom,)) != 1 or self._summary.loop not in atom.loops or len(seen) > 12:
                continue
            if atom.form in FUNCTIONS[2:]:
                arms = [arm for arm in atom.args if isinstance(arm, Poly)]
            elif atom.form == "unknown" and atom not in self._summary.phis.values():
                # The result of a join or an inner loop: what the facts compare it with.
                bounds = (
                    p for p in self._literals if abs(p.terms.get((atom,), 0)) == 1 and max(p.atoms) is atom
                )
                arms = [atom.poly - p * p.terms[(atom,)] for p in bounds]
            else:
                continue
            seen.add(atom)
            found = [option for arm in arms for option in self._options(value - atom.poly + arm, seen)]
            return list(dict.fromkeys(found)) or [value]
        return [value]

    def _limits(self, sources: frozenset[Atom], sign: int) -> Iterator[Poly]:
        """Invariant upper bounds that the loop's tests put on `sign * source`, and each plus one."""
        for literal in self._literals:
            varying = [m for m in literal.terms if any(self._summary.loop in atom.loops for atom in m)]
            if len(varying) == 1 and varying[0][0] in sources and literal.terms[varying[0]] == -sign:
                limit = literal + Poly(0, {varying[0]: sign})
                yield from (limit + 1, limit)

    def _slopes(self, phi: Atom, sign: int) -> list[Poly]:
        """The most that the variable can move in one iteration, if that is a number."""
        most = ((self._following[phi] - phi.poly) * sign).range()[1]
        return [Poly(most)] if isinstance(most, int) and most <= _STEEPEST else []

    def _relations(self) -> Iterator[Formula]:
        moved = {phi: phi.poly - first for phi, first in self._first.items()}
        few = len(moved) <= _MOST_RELATED
        for a, b in itertools.permutations(moved, 2):
            if any(literal.atoms == {a, b} for literal in self._literals):
                yield from (at_most(a.poly, b.poly + gap) for gap in (-1, 0, 1))
            if few and self._counts(a) and self._counts(b):
                yield at_most(moved[a], moved[b])
                if a < b:
                    yield from equal(moved[a], -moved[b]).conjuncts()
                    for total in moved:
                        if total not in (a, b) and self._counts(total):
                            yield from equal(moved[total], moved[a] + moved[b]).conjuncts()
        index = self._summary.index
        for a, b in itertools.combinations(moved, 2):
            if index and few and self._counts(a) and self._counts(b):
                for sign in (1, -1):
                    yield at_most(moved[a] + moved[b] * sign, index.poly - self._summary.start)

    def _counts(self, phi: Atom) -> bool:
        """Whether it changes only by constant steps."""
        return all(not (option - phi.poly).terms for option in self._options(self._following[phi], set()))
