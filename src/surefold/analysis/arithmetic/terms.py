"""Integer polynomials over atoms, and formulas about them, for the linear solver and the SMT solver."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

Bound: TypeAlias = int | float  # A float is infinite.
INFINITY = math.inf


class Atom(int):
    """A variable of the polynomials: a symbol, or a function that is not polynomial. Newer ones sort last."""

    form: str  # One of those that `atoms` lists.
    args: "tuple[Term, ...]"
    source: Any  # The op, loop or memory that it stands for, if any.
    lo: Bound
    hi: Bound
    loops: frozenset[object]  # Those whose iterations may give it different values.
    is_parameter: bool  # It depends on the call's shapes and scalars alone.
    depth: int  # Of its tree of arguments.
    poly: "Poly"
    definition: "Formula | None"  # Cached by `Atoms.definition`.


Monomial: TypeAlias = tuple[Atom, ...]


def _times(a: Bound, b: Bound) -> Bound:
    if not a or not b:
        return 0
    if isinstance(a, float) or isinstance(b, float):
        return INFINITY if (a > 0) == (b > 0) else -INFINITY
    return a * b


def _plus(a: Bound, b: Bound) -> Bound:
    return a if isinstance(a, float) else b if isinstance(b, float) else a + b


def monomial_range(monomial: Monomial) -> tuple[Bound, Bound]:
    lo, hi = monomial[0].lo, monomial[0].hi
    for atom in monomial[1:]:
        corners = [_times(a, b) for a in (lo, hi) for b in (atom.lo, atom.hi)]
        lo, hi = min(corners), max(corners)
    return (max(lo, 0), hi) if len(monomial) == 2 and monomial[0] is monomial[1] else (lo, hi)


class Poly:
    """`constant` plus a sum of monomials with non-zero coefficients. Immutable."""

    __slots__ = ("_hash", "constant", "terms")

    def __init__(self, constant: int = 0, terms: dict[Monomial, int] | None = None) -> None:
        self.constant = constant
        self.terms = terms or {}
        self._hash: int | None = None

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((self.constant, frozenset(self.terms.items())))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.constant == other.constant and self.terms == other.terms

    def __repr__(self) -> str:
        products = (f"{c}*" + "*".join(f"{a.form}{int(a)}" for a in m) for m, c in self.terms.items())
        return " + ".join([*products, str(self.constant)])

    def __add__(self, other: "Poly | int") -> "Poly":
        return self._combined(other, 1)

    def __sub__(self, other: "Poly | int") -> "Poly":
        return self._combined(other, -1)

    def __neg__(self) -> "Poly":
        return self * -1

    def __mul__(self, other: "Poly | int") -> "Poly":
        if isinstance(other, int):
            scaled = {m: c * other for m, c in self.terms.items()} if other else None
            return Poly(self.constant * other, scaled)
        total = self * other.constant
        for right, factor in other.terms.items():
            terms = {tuple(sorted(left + right)): c for left, c in self.terms.items()}
            if self.constant:
                terms[right] = self.constant
            total = total._combined(Poly(0, terms), factor)
        return total

    def _combined(self, other: "Poly | int", factor: int) -> "Poly":
        if isinstance(other, int):
            return Poly(self.constant + factor * other, self.terms)
        terms = dict(self.terms)
        for monomial, coefficient in other.terms.items():
            if total := terms.get(monomial, 0) + factor * coefficient:
                terms[monomial] = total
            else:
                del terms[monomial]
        return Poly(self.constant + factor * other.constant, terms)

    @property
    def atoms(self) -> frozenset[Atom]:
        return frozenset(atom for monomial in self.terms for atom in monomial)

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    def range(self) -> tuple[Bound, Bound]:
        lo: Bound = self.constant
        hi: Bound = self.constant
        for monomial, coefficient in self.terms.items():
            least, most = monomial_range(monomial)
            if coefficient < 0:
                least, most = most, least
            lo, hi = _plus(lo, _times(least, coefficient)), _plus(hi, _times(most, coefficient))
        return lo, hi

    def split(self, atom: Atom) -> "tuple[Poly, Poly] | None":
        """`(slope, rest)` such that this is `slope * atom + rest`, unless a power of the atom occurs."""
        slope, rest = Poly(), {}
        for monomial, coefficient in self.terms.items():
            others = tuple(a for a in monomial if a is not atom)
            if len(others) == len(monomial):
                rest[monomial] = coefficient
            elif len(others) + 1 < len(monomial):
                return None
            else:
                slope += Poly(0, {others: coefficient}) if others else coefficient
        return slope, Poly(self.constant, rest)


class Formula:
    """Of form "ge" (`poly >= 0`), or the "and" or "or" of `parts`. Build them with the functions below."""

    __slots__ = ("_hash", "_negation", "atoms", "form", "parts", "poly", "size", "subjects")

    def __init__(self, form: str, poly: Poly, parts: "tuple[Formula, ...]" = ()) -> None:
        self.form = form
        self.poly = poly
        self.parts = parts
        self.atoms: frozenset[Atom] = poly.atoms.union(*(part.atoms for part in parts))
        self.size: int = 1 + sum(part.size for part in parts)
        self._hash = hash((form == "or", poly, parts))
        self._negation: Formula | None = None
        self.subjects: tuple[frozenset[Atom], list[Atom]] | None = None  # Cached by the linear solver.

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Formula)
            and self._hash == other._hash
            and (self.form, self.poly, self.parts) == (other.form, other.poly, other.parts)
        )

    def __repr__(self) -> str:
        return f"{self.poly} >= 0" if self.form == "ge" else f"{self.form}{list(self.parts)}"

    def __invert__(self) -> "Formula":
        if self._negation is None:
            if self.form == "ge":
                self._negation = Formula("ge", -self.poly - 1)
            else:
                self._negation = (any_of if self.form == "and" else all_of)(~part for part in self.parts)
        return self._negation

    def __and__(self, other: "Formula") -> "Formula":
        return all_of((self, other))

    def __or__(self, other: "Formula") -> "Formula":
        return any_of((self, other))

    def conjuncts(self) -> "tuple[Formula, ...]":
        return self.parts if self.form == "and" else (self,)

    def literals(self) -> Iterator[Poly]:
        if self.form == "ge":
            yield self.poly
        for part in self.parts:
            yield from part.literals()


Term: TypeAlias = Poly | Formula
ZERO, ONE = Poly(0), Poly(1)
TRUE, FALSE = Formula("and", ZERO), Formula("or", ZERO)


def nonnegative(poly: Poly) -> Formula:
    """`poly >= 0`, in lowest terms, or TRUE or FALSE if the atoms' bounds decide it."""
    lo, hi = poly.range()
    if lo >= 0 or hi < 0:
        return TRUE if lo >= 0 else FALSE
    divisor = math.gcd(*poly.terms.values())
    if divisor > 1:
        poly = Poly(poly.constant // divisor, {m: c // divisor for m, c in poly.terms.items()})
    return Formula("ge", poly)


def at_most(a: Poly, b: Poly) -> Formula:
    return nonnegative(b - a)


def below(a: Poly, b: Poly) -> Formula:
    return nonnegative(b - a - 1)


def equal(a: Poly, b: Poly) -> Formula:
    return at_most(a, b) & at_most(b, a)


def within(value: Poly, start: Poly, stop: Poly) -> Formula:
    """`start <= value < stop`."""
    return at_most(start, value) & below(value, stop)


def _joined(form: str, formulas: Iterable[Formula], neutral: Formula, decisive: Formula) -> Formula:
    parts: dict[Formula, None] = {}
    for formula in formulas:
        if formula is decisive:
            return decisive
        parts.update(dict.fromkeys(formula.parts if formula.form == form else (formula,)))
    if len(parts) < 2:
        return next(iter(parts), neutral)
    return Formula(form, ZERO, tuple(parts))


def all_of(formulas: Iterable[Formula]) -> Formula:
    return _joined("and", formulas, TRUE, FALSE)


def any_of(formulas: Iterable[Formula]) -> Formula:
    return _joined("or", formulas, FALSE, TRUE)


def either(condition: Formula, then: Formula, otherwise: Formula) -> Formula:
    """If-then-else, on formulas."""
    if then is TRUE or otherwise is FALSE:
        return condition | otherwise if then is TRUE else condition & then
    if then is FALSE or otherwise is TRUE:
        return ~condition & otherwise if then is FALSE else ~condition | then
    return (condition & then) | (~condition & otherwise)


def varies(term: Term, loop: object) -> bool:
    return any(loop in atom.loops for atom in term.atoms)


def all_atoms(terms: Iterable[Term]) -> list[Atom]:
    """The atoms of the terms and, in turn, of their arguments, oldest first."""
    found: set[Atom] = set()
    pending = list(terms)
    while pending:
        for atom in pending.pop().atoms - found:
            found.add(atom)
            pending += atom.args
    return sorted(found)
