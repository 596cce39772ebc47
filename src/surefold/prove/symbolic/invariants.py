"""Guesses invariants for a loop's integer variables, and keeps the largest set that is inductive."""

import itertools
from collections.abc import Iterator

from surefold.analysis.arithmetic.atoms import FUNCTIONS, Substitution
from surefold.analysis.arithmetic.linear import Linear
from surefold.analysis.arithmetic.terms import (
    FALSE,
    ONE,
    TRUE,
    Atom,
    Formula,
    Poly,
    all_of,
    at_most,
    equal,
    nonnegative,
    underlying,
    varies,
)
from surefold.analysis.loops import Variable
from surefold.prove.symbolic.paths import Path, Visit

_STEEPEST = 2**16
_MOST_LIMITS = 5  # Per variable and direction.
_MOST_RELATED = 5  # With more variables than this, only those that the loop compares are related.


def infer(linear: Linear, visit: Visit, end: Path) -> tuple[dict[Variable, Poly], Formula]:
    """`end` is the end of an iteration that began with nothing known about `visit.heads`.

    Gives the steps of a `for` loop's plain counters, and an invariant over the other heads and the index.
    """
    first, following, steps = {}, {}, {}
    closed: dict[Atom, Poly] = {}
    for variable, head in visit.heads.items():
        before, after = visit.before.values[variable], end.values.get(variable)
        if isinstance(before, Poly) and isinstance(after, Poly):
            if visit.index and not varies(after - head.poly, visit.loop):
                steps[variable] = after - head.poly
                closed[head] = before + steps[variable] * (visit.index.poly - visit.start)
            else:
                first[head], following[head] = before, after
    facts = end.facts + all_of(equal(head.poly, value) for head, value in closed.items()).conjuncts()
    guesses = _Guesser(visit, facts[len(visit.before.facts) :], first, following).guesses()
    if visit.index:
        first[visit.index], following[visit.index] = visit.start, visit.index.poly + 1
    initially, afterwards = Substitution(linear.atoms, first), Substitution(linear.atoms, following)
    kept = [guess for guess in guesses if linear.entails(visit.before.facts, initially(guess))]
    count = None
    while count != len(kept):
        count = len(kept)
        for guess in kept[::-1]:
            if not linear.entails(facts + tuple(kept), afterwards(guess)):
                kept.remove(guess)
    return steps, all_of(_strongest(kept))


def limits_the_index(visit: Visit) -> bool:
    """Whether a later index could break the invariant while the variables stay, as it does `i <= reach`."""
    splits = (poly.split(visit.index) for poly in visit.invariant.literals() if visit.index)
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


class _Guesser:
    def __init__(
        self, visit: Visit, facts: tuple[Formula, ...], first: dict[Atom, Poly], following: dict[Atom, Poly]
    ) -> None:
        self._visit, self._first, self._following = visit, first, following
        conditions = [atom.args[0] for atom in underlying(following.values()) if atom.form == "choice"]
        formulas = [*facts, *(c for c in conditions if isinstance(c, Formula))]
        self._literals = list(dict.fromkeys(p for formula in formulas for p in formula.literals()))

    def guesses(self) -> list[Formula]:
        found = [guess for head in self._first for guess in self._about(head)]
        return [g for g in dict.fromkeys([*found, *self._relations()]) if g is not TRUE and g is not FALSE]

    def _about(self, head: Atom) -> Iterator[Formula]:
        value, first = head.poly, self._first[head]
        options = self._options(self._following[head], set())
        sources = frozenset([head]).union(*(option.atoms for option in options))
        moves = [option - value for option in options if not varies(option - value, self._visit.loop)]
        index = self._visit.index
        for sign in (1, -1):
            stays = nonnegative((first - value) * sign)
            yield stays
            if len(moves) == len(options) and all((move * sign).range()[1] <= 0 for move in moves):
                continue
            limits = [option * sign for option in options if not varies(option, self._visit.loop)]
            limits += self._limits(sources, sign)
            if index and index in sources:
                limits.insert(0, index.poly * sign - (sign > 0))
            for limit in list(dict.fromkeys(limits))[: 2 * _MOST_LIMITS]:
                bounded = at_most(value * sign, limit)
                yield bounded
                if nonnegative(limit - first * sign) is not TRUE:
                    yield stays | bounded
            if index:
                slopes = [move * sign for move in moves] + self._slopes(head, sign) + [ONE]
                for slope in list(dict.fromkeys(s for s in slopes if s.range()[1] > 0))[:_MOST_LIMITS]:
                    yield at_most((value - first) * sign, slope * (index.poly - self._visit.start))
        if not index and len(moves) == len(options) == 1:
            return
        for floor in (0, 1):
            yield nonnegative(value - floor)

    def _options(self, value: Poly, seen: set[Atom]) -> list[Poly]:
        """The values that this one is chosen from."""
        for atom in sorted(value.atoms - seen, reverse=True):
            if value.terms.get((atom,)) != 1 or self._visit.loop not in atom.loops or len(seen) > 12:
                continue
            if atom.form in FUNCTIONS[2:]:
                arms = [arm for arm in atom.args if isinstance(arm, Poly)]
            elif atom.form == "unknown" and atom not in self._visit.heads.values():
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
        """Fixed values that the loop keeps `sign * source` below, and one more for a last step."""
        for literal in self._literals:
            moving = [m for m in literal.terms if any(self._visit.loop in atom.loops for atom in m)]
            if len(moving) == 1 and moving[0][0] in sources and literal.terms[moving[0]] == -sign:
                limit = literal + Poly(0, {moving[0]: sign})
                yield from (limit + 1, limit)

    def _slopes(self, head: Atom, sign: int) -> list[Poly]:
        """The most that the variable can move in one iteration, if that is a number."""
        most = ((self._following[head] - head.poly) * sign).range()[1]
        return [Poly(most)] if isinstance(most, int) and most <= _STEEPEST else []

    def _relations(self) -> Iterator[Formula]:
        moved = {head: head.poly - first for head, first in self._first.items()}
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
        index = self._visit.index
        for a, b in itertools.combinations(moved, 2):
            if index and few and self._counts(a) and self._counts(b):
                for sign in (1, -1):
                    yield at_most(moved[a] + moved[b] * sign, index.poly - self._visit.start)

    def _counts(self, head: Atom) -> bool:
        return all(not (option - head.poly).terms for option in self._options(self._following[head], set()))
