"""The range of indices that an access covers, in one iteration of a loop or in all of them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from surefold.analysis.arithmetic.terms import ZERO, Atom, Formula, Poly, all_of, below, nonnegative
from surefold.prove.races.materialise import Unavailable
from surefold.prove.symbolic.execution import SymbolicExecution
from surefold.prove.symbolic.paths import Access

_MOST_STEPS = 200
_MOST_BOUNDS = 3
_NARROW = 2**16  # The range of a wider dtype is no useful bound on an index.


class Footprint(NamedTuple):
    """The index lies from `lo` to `hi`, provided that `valid` holds."""

    lo: Poly
    hi: Poly
    valid: Formula


def footprint(
    execution: SymbolicExecution, access: Access, axis: int, keep: Callable[[Atom], bool]
) -> Footprint | None:
    """In terms of the atoms that `keep` accepts, and functions of them."""
    bounds = _Bounds(execution, access, keep)
    try:
        lo, hi = -bounds.upper(-access.indices[axis]), bounds.upper(access.indices[axis])
    except Unavailable:
        return None
    return Footprint(lo, hi, all_of(bounds.provisos))


def least_index(
    execution: SymbolicExecution, access: Access, axis: int, keep: Callable[[Atom], bool]
) -> Poly | None:
    """Where the index starts, unless it counts from the end."""
    try:
        return -_Bounds(execution, access, keep).upper(-access.indices[axis])
    except Unavailable:
        return None


class _Bounds:
    def __init__(self, execution: SymbolicExecution, access: Access, keep: Callable[[Atom], bool]) -> None:
        self._execution, self._atoms, self._access, self._keep = execution, execution.atoms, access, keep
        self._steps = _MOST_STEPS
        self.provisos: list[Formula] = []

    def upper(self, poly: Poly) -> Poly:
        """A symbolic upper bound, found by eliminating the atoms that are not kept, newest first."""
        varying = [atom for atom in poly.atoms if not self._keep(atom)]
        if not varying:
            return poly
        atom = max(varying)
        self._steps -= 1
        if self._steps < 0 or not (parts := poly.split(atom)):
            raise Unavailable
        slope, rest = parts
        least, most = slope.range()
        arms = [arm for arm in atom.args if isinstance(arm, Poly)]
        if atom.form == "choice" and atom.args[0] == nonnegative(arms[0]):  # A negative index wraps.
            with suppress(Unavailable):  # Otherwise its own bounds check tells where it lies.
                proviso, found = nonnegative(-self.upper(-arms[0])), self.upper(slope * arms[0] + rest)
                self.provisos.append(proviso)
                return found
        elif atom.form in ("choice", "min", "max"):
            tight = (atom.form == "min" and least >= 0) or (atom.form == "max" and most <= 0)
            combine = self._atoms.minimum if tight else self._atoms.maximum
            return combine(*(self.upper(slope * arm + rest) for arm in arms))
        if atom.form == "div" and not slope.terms and not arms[1].terms and arms[1].constant > 0:
            end = self.upper(arms[0]) if least >= 0 else -self.upper(-arms[0])
            return self.upper(rest) + slope * self._atoms.quotient(end, arms[1])
        if least >= 0 or most <= 0:
            return self._least(slope * end + rest for end in self._ends(atom, 1 if least >= 0 else -1))
        ends = (self._least(slope * end for end in self._ends(atom, sign)) for sign in (1, -1))
        return self.upper(rest) + self._atoms.maximum(*ends)

    def _least(self, polys: Iterable[Poly]) -> Poly:
        found = []
        for poly in polys:
            with suppress(Unavailable):
                found.append(self.upper(poly))
        if not found:
            raise Unavailable
        return reduce(self._atoms.minimum, found)

    def _ends(self, atom: Atom, sign: int) -> list[Poly]:
        """Bounds on the atom, from above if `sign` is positive, in terms of older or kept atoms."""
        if atom.form == "index":
            summary = self._execution.summary_of[atom.source]
            return [summary.stop - 1 if sign > 0 else summary.start]
        if atom.form == "mod" and isinstance(divisor := atom.args[1], Poly):
            self.provisos.append(below(ZERO, divisor))
            return [divisor - 1 if sign > 0 else ZERO]
        facts = (fact.poly for fact in self._access.path.facts if fact.poly.terms.get((atom,)) == -sign)
        bounds = [fact * sign + atom.poly for fact in facts]
        usable = [
            b for b in bounds if b.terms and all(other < atom or self._keep(other) for other in b.atoms)
        ]
        limit = atom.hi if sign > 0 else atom.lo
        constants = [b for b in bounds if not b.terms and atom.form == "choice"]
        return usable[-_MOST_BOUNDS:] or constants or ([Poly(int(limit))] if abs(limit) <= _NARROW else [])
