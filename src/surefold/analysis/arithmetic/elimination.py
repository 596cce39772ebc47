"""Fourier-Motzkin elimination over the integers, treating each monomial as a variable.

It may miss a contradiction, and never invents one.
"""

import math
from collections import defaultdict, deque
from typing import TypeAlias

from surefold.analysis.arithmetic.terms import Monomial, Poly, monomial_range

Coefficients: TypeAlias = tuple[tuple[Monomial, int], ...]
# Each row says `coefficients . monomials + constant >= 0`, with a bit for each case split behind it.
Rows: TypeAlias = dict[Coefficients, tuple[int, int]]
Model: TypeAlias = dict[Monomial, int]
_Row: TypeAlias = tuple[dict[Monomial, int], int, int]


_MOST_ROWS = 150
USEFUL_BOUND = 2**40  # Wider bounds are only those of machine words, and would multiply the rows.


class Budget:
    """Counts the rows that one query may still examine, so that no answer depends on a clock."""

    def __init__(self, rows: int) -> None:
        self.left = rows


def add_row(rows: Rows, terms: dict[Monomial, int], constant: int, reasons: int) -> Coefficients:
    divisor = math.gcd(*terms.values())
    if divisor > 1:
        terms, constant = {m: c // divisor for m, c in terms.items()}, constant // divisor
    key = tuple(sorted(terms.items()))
    if constant < rows.setdefault(key, (constant, reasons))[0]:
        rows[key] = constant, reasons
    return key


def add_poly(rows: Rows, poly: Poly, reasons: int, bounded: set[Monomial]) -> None:
    """With the bounds of each monomial that is not yet among the `bounded`."""
    add_row(rows, poly.terms, poly.constant, reasons)
    for monomial in poly.terms:
        if monomial in bounded:
            continue
        bounded.add(monomial)
        lo, hi = monomial_range(monomial)
        if lo > -USEFUL_BOUND:
            add_row(rows, {monomial: 1}, -int(lo), 0)
        if hi < USEFUL_BOUND:
            add_row(rows, {monomial: -1}, int(hi), 0)


def solve(rows: Rows, budget: Budget, last: Monomial | None = None) -> int | Model:
    """The case splits that cause a contradiction, as bits; or else a model, which rounding may spoil.

    `last` gets its least possible value, or none if that is unknown.
    """
    system = _System(rows, last)
    rows = system.rows
    steps: list[tuple[Monomial, list[_Row]]] = []
    while True:
        constant, reasons = rows.pop((), (0, 0))
        if constant < 0:
            return reasons
        if not rows:
            return _model(steps, last)
        budget.left -= len(rows)
        if budget.left < 0 or len(rows) > _MOST_ROWS:
            return {}
        variable, equation = system.next_variable()
        involved = system.take(variable)
        steps.append((variable, list(involved.values())))
        uppers = [(key, row) for key, row in involved.items() if row[0][variable] < 0]
        for low_key, (lower, low_constant, low_reasons) in involved.items() if uppers else ():
            if (a := lower[variable]) < 0:
                continue
            is_pivot = not equation or low_key in equation
            for up_key, (upper, up_constant, up_reasons) in uppers:
                if not (is_pivot or up_key in equation):
                    continue
                b = -upper[variable]
                terms = lower.copy() if b == 1 else {m: c * b for m, c in lower.items()}
                for monomial, coefficient in upper.items():
                    if total := terms.get(monomial, 0) + coefficient * a:
                        terms[monomial] = total
                    else:
                        del terms[monomial]
                system.add(terms, low_constant * b + up_constant * a, low_reasons | up_reasons)


class _Uses:
    """The rows that have a variable. `keys` also lists those that have since been taken."""

    __slots__ = ("keys", "lowers", "steep", "uppers")

    def __init__(self) -> None:
        self.keys: list[Coefficients] = []
        self.lowers = self.uppers = self.steep = 0


class _System:
    """Rows, indexed by variable, so that a step costs only as much as the rows that it changes."""

    def __init__(self, rows: Rows, last: Monomial | None) -> None:
        self.rows, self._last = dict(rows), last
        self._uses: defaultdict[Monomial, _Uses] = defaultdict(_Uses)
        self._changed: dict[Monomial, _Uses] = {}  # Since their costs were found.
        self._costs: dict[Monomial, tuple[bool, bool, int]] = {}
        self._unexamined = deque(rows)  # Each may be half of an equation.
        for key in rows:
            self._count(key, 1)

    def _count(self, key: Coefficients, change: int) -> None:
        for monomial, coefficient in key:
            uses = self._changed[monomial] = self._uses[monomial]
            if change > 0:
                uses.keys.append(key)
            if coefficient > 0:
                uses.lowers += change
            else:
                uses.uppers += change
            if not -1 <= coefficient <= 1:
                uses.steep += change

    def add(self, terms: dict[Monomial, int], constant: int, reasons: int) -> None:
        size = len(self.rows)
        key = add_row(self.rows, terms, constant, reasons)
        self._unexamined.append(key)
        if len(self.rows) > size:
            self._count(key, 1)

    def take(self, variable: Monomial) -> dict[Coefficients, _Row]:
        taken = {}
        for key in self._uses[variable].keys:
            if row := self.rows.pop(key, None):
                taken[key] = dict(key), *row
                self._count(key, -1)
        return taken

    def next_variable(self) -> tuple[Monomial, tuple[Coefficients, ...]]:
        """One to eliminate, with the two rows of an equation that gives its value, if there is one."""
        rows = self.rows
        while self._unexamined:
            key = self._unexamined.popleft()
            if len(key) > 1 and (row := rows.get(key)):
                opposite = tuple([(m, -c) for m, c in key])
                if (other := rows.get(opposite)) and other[0] == -row[0]:
                    for monomial, coefficient in reversed(key):
                        if abs(coefficient) == 1 and monomial != self._last:
                            return monomial, (key, opposite)
        for monomial, uses in self._changed.items():
            if uses.lowers or uses.uppers:
                # Unit coefficients go first: eliminating them loses nothing about divisibility.
                growth = (uses.lowers - 1) * (uses.uppers - 1)
                self._costs[monomial] = monomial == self._last, uses.steep > 0, growth
            else:
                self._costs.pop(monomial, None)
        self._changed.clear()
        return min(self._costs, key=self._costs.__getitem__), ()


def _model(steps: list[tuple[Monomial, list[_Row]]], last: Monomial | None) -> Model:
    model: Model = {}
    for variable, involved in reversed(steps):
        lows, highs = [], []
        for terms, constant, _ in involved:
            rest = constant
            for monomial, coefficient in terms.items():
                if monomial != variable:
                    rest += coefficient * model.setdefault(monomial, 0)
            if terms[variable] > 0:
                lows.append(-(rest // terms[variable]))
            else:
                highs.append(rest // -terms[variable])
        if variable == last:
            return {variable: max(lows)} if lows else {}
        model[variable] = max(lows) if lows else min([0, *highs])
    return model if last is None else {}
