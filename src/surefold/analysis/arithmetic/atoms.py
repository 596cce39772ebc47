"""Creates atoms, defines each form of atom by a formula, and substitutes polynomials for atoms.

Forms: "input", "index" (of the loop `source`), "unknown" (the value of the op `source`, if any),
"load" (of the Memory `source`; args are the buffer, the last write and the indices), "and" (bitwise), "shr",
and the functions "div", "mod", "min", "max" and "choice" (condition, then, otherwise).
A definition holds on every path.
"""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

from surefold.analysis.arithmetic.terms import (
    FALSE,
    INFINITY,
    ONE,
    TRUE,
    ZERO,
    Atom,
    Bound,
    Formula,
    Poly,
    Term,
    all_of,
    any_of,
    at_most,
    below,
    either,
    equal,
    nonnegative,
    within,
)

FUNCTIONS = ("div", "mod", "min", "max", "choice")
_DEEPEST = 32  # A longer chain is cut, which keeps recursion shallow and queries small.
Range = tuple[Bound, Bound]
ANYTHING: Range = (-INFINITY, INFINITY)
T = TypeVar("T", Poly, Formula)


class Atoms:
    def __init__(self) -> None:
        self._serials = itertools.count(1)
        self._shared: dict[object, Atom] = {}

    def new(
        self,
        form: str,
        loops: frozenset[object],
        bounds: Range = ANYTHING,
        source: Any = None,
        args: tuple[Term, ...] = (),
    ) -> Atom:
        atom = Atom(next(self._serials))
        atom.depth = 1 + max((inner.depth for arg in args for inner in arg.atoms), default=0)
        if atom.depth > _DEEPEST:
            form, args, source, atom.depth = "unknown", (), None, 1
        atom.form, atom.args, atom.source, atom.loops = form, args, source, loops
        # An empty range marks code that never runs, and must not contradict the paths that do.
        lo, hi = bounds
        atom.lo, atom.hi = bounds if lo <= hi and lo != INFINITY and hi != -INFINITY else ANYTHING
        atom.is_parameter = form == "input" or (
            form in FUNCTIONS and all(a.is_parameter for t in args for a in t.atoms)
        )
        atom.poly = Poly(0, {(atom,): 1})
        atom.definition = None
        return atom

    def flag(self, loops: frozenset[object], source: Any = None) -> Formula:
        """A condition about which nothing is known."""
        return nonnegative(self.new("unknown", loops, (0, 1), source).poly - 1)

    def applied(self, form: str, args: tuple[Term, ...], bounds: Range, source: Any = None) -> Poly:
        """The atom for this function of these arguments. Equal arguments give the same atom."""
        key = form, args, source
        if key not in self._shared:
            loops = frozenset[object]().union(*(atom.loops for term in args for atom in term.atoms))
            self._shared[key] = self.new(form, loops, bounds, source, args)
        return self._shared[key].poly

    def quotient(self, a: Poly, b: Poly) -> Poly:
        lo, hi = a.range()
        if b.terms or b.constant <= 0:
            if not b.terms and b.constant:
                return self.quotient(-a, -b)
            return self.applied("div", (a, b), (0, hi) if lo >= 0 and b.range()[0] >= 0 else ANYTHING)
        by = b.constant
        if all(coefficient % by == 0 for coefficient in a.terms.values()):
            return Poly(a.constant // by, {m: c // by for m, c in a.terms.items()})
        lo, hi = (bound if isinstance(bound, float) else bound // by for bound in (lo, hi))
        return self.applied("div", (a, b), (lo, hi))

    def remainder(self, a: Poly, b: Poly) -> Poly:
        least, most = b.range()
        if not b.terms and b.constant and all(c % b.constant == 0 for c in a.terms.values()):
            return Poly(a.constant % b.constant)
        if within(a, ZERO, b) is TRUE:
            return a
        return self.applied("mod", (a, b), (min(least + 1, 0), max(most - 1, 0)))

    def minimum(self, a: Poly, b: Poly) -> Poly:
        if at_most(a, b) is TRUE or at_most(b, a) is TRUE:
            return a if at_most(a, b) is TRUE else b
        (a_lo, a_hi), (b_lo, b_hi) = a.range(), b.range()
        return self.applied("min", (a, b), (min(a_lo, b_lo), min(a_hi, b_hi)))

    def maximum(self, a: Poly, b: Poly) -> Poly:
        if at_most(a, b) is TRUE or at_most(b, a) is TRUE:
            return b if at_most(a, b) is TRUE else a
        (a_lo, a_hi), (b_lo, b_hi) = a.range(), b.range()
        return self.applied("max", (a, b), (max(a_lo, b_lo), max(a_hi, b_hi)))

    def choice(self, condition: Formula, then: Poly, otherwise: Poly) -> Poly:
        if condition is TRUE or condition is FALSE or then == otherwise:
            return otherwise if condition is FALSE else then
        return self.applied("choice", (condition, then, otherwise), hull([then, otherwise]))

    def rebuilt(self, atom: Atom, args: tuple[Any, ...]) -> Poly:
        """The same function of other arguments."""
        makers: dict[str, Callable[..., Poly]] = {
            "div": self.quotient,
            "mod": self.remainder,
            "min": self.minimum,
            "max": self.maximum,
            "choice": self.choice,
        }
        if atom.form == "load":
            return self.applied("load", args, (atom.lo, atom.hi), atom.source)
        return makers[atom.form](*args)

    def definition(self, atom: Atom) -> Formula:
        """A formula that ties the atom to its arguments."""
        if atom.definition is None:
            atom.definition = self._definition(atom.form, atom.poly, atom.args)
        return atom.definition

    def _definition(self, form: str, value: Poly, args: tuple[Any, ...]) -> Formula:
        if form in ("min", "max"):
            gaps = [arg - value if form == "min" else value - arg for arg in args]
            return all_of(map(nonnegative, gaps)) & any_of(nonnegative(-gap) for gap in gaps)
        if form == "choice":
            return either(args[0], equal(value, args[1]), equal(value, args[2]))
        if form == "and":
            return all_of(below(arg, ZERO) | within(value, ZERO, arg + 1) for arg in args)
        if form == "shr":
            shrinks = any_of([below(args[1], ONE), below(args[0], ONE), at_most(value * 2, args[0])])
            return (below(args[0], ZERO) | within(value, ZERO, args[0] + 1)) & shrinks
        if form not in ("div", "mod"):
            return TRUE
        a, b = args
        rest = value if form == "mod" else a - b * value
        exact = equal(a, b * self.quotient(a, b) + rest)
        return any_of(
            [
                all_of([below(ZERO, b), within(rest, ZERO, b), exact]),
                all_of([below(b, ZERO), within(rest, b + 1, ONE), exact]),
                equal(b, ZERO),
            ]
        )


def hull(polys: list[Poly]) -> Range:
    ranges = [poly.range() for poly in polys]
    return min(lo for lo, _ in ranges), max(hi for _, hi in ranges)


class Substitution:
    """Replaces atoms by `values`.

    Given a loop, it also renames the other atoms that vary in it, so the result describes another iteration.
    """

    def __init__(self, atoms: Atoms, values: dict[Atom, Poly], loop: object = None) -> None:
        self._atoms = atoms
        self._values = dict(values)
        self._loop = loop
        self._formulas: dict[Formula, Formula] = {}

    def __call__(self, term: T) -> T:
        return self._poly(term) if isinstance(term, Poly) else self._formula(term)

    def _poly(self, poly: Poly) -> Poly:
        total = Poly(poly.constant)
        for monomial, coefficient in poly.terms.items():
            product = self._atom(monomial[0]) * coefficient
            for atom in monomial[1:]:
                product *= self._atom(atom)
            total += product
        return total

    def _formula(self, formula: Formula) -> Formula:
        if formula not in self._formulas:
            if all(self._atom(atom) is atom.poly for atom in sorted(formula.atoms)):
                made = formula
            elif formula.form == "ge":
                made = nonnegative(self._poly(formula.poly))
            else:
                made = (all_of if formula.form == "and" else any_of)(map(self._formula, formula.parts))
            self._formulas[formula] = made
        return self._formulas[formula]

    def _atom(self, atom: Atom) -> Poly:
        if atom not in self._values:
            args = tuple(self._poly(a) if isinstance(a, Poly) else self._formula(a) for a in atom.args)
            if atom.form in FUNCTIONS or atom.form == "load":
                made = atom.poly if args == atom.args else self._atoms.rebuilt(atom, args)
            elif self._loop in atom.loops or args != atom.args:
                bounds = (atom.lo, atom.hi) if self._loop in atom.loops else ANYTHING
                made = self._atoms.new(atom.form, atom.loops, bounds, atom.source, args).poly
            else:
                made = atom.poly
            self._values[atom] = made
        return self._values[atom]
