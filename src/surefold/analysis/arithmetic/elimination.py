"""Fourier-Motzkin elimination over the integers, treating each monomial as a variable.

It may miss a contradiction, and never invents one.
"""

import math
from operator import itemgetter
from typing import TypeAlias

from surefold.analysis.arithmetic.terms import Monomial, Poly, monomial_range

Coefficients: TypeAlias = tuple[tuple[Monomial, int], ...]
# Each row says `coefficients . monomials + constant >= 0`, with a bit for each case split behind it.
Rows: TypeAlias = dict[Coefficients, tuple[int, int]]
Model: TypeAlias = dict[Monomial, int]


_MONOMIAL = itemgetter(0)
_MOST_ROWS = 150
USEFUL_BOUND = 2**40  # Wider bounds are only those of machine words, and would multiply the rows.


class Budget:
    """Counts the rows that one query may still examine, so that no answer depends on a clock."""

    def __init__(self, rows: int) -> None:
        self.left = rows


def add_row(rows: Rows, terms: dict[Monomial, int], constant: int, reasons: int) -> None:
    divisor = math.gcd(*terms.values())
    if divisor > 1:
        terms, constant = {m: c // divisor for m, c in terms.items()}, constant // divisor
    key = tuple(sorted(terms.items()))
    if key not in rows or constant < rows[key][0]:
        rows[key] = constant, reasons


def add_poly(rows: Rows, poly: Poly, reasons: int) -> None:
    add_row(rows, poly.terms, poly.constant, reasons)
    for monomial in poly.terms:
        lo, hi = monomial_range(monomial)
        if lo > -USEFUL_BOUND:
            add_row(rows, {monomial: 1}, -int(lo), 0)
        if hi < USEFUL_BOUND:
            add_row(rows, {monomial: -1}, int(hi), 0)


def solve(rows: Rows, budget: Budget, last: Monomial | None = None) -> int | Model:
    """The case splits that cause a contradiction, as bits; or else a model, which rounding may spoil.

    `last` gets its least possible value, or none if that is unknown.
    """
    rows = dict(rows)
    steps: list[tuple[Monomial, list[tuple[dict[Monomial, int], int, int]]]] = []
    while True:
        constant, reasons = rows.pop((), (0, 0))
        if constant < 0:
            return reasons
        if not rows:
            return _model(steps, last)
        budget.left -= len(rows)
        if budget.left < 0 or len(rows) > _MOST_ROWS:
            return {}
        variable, equation = _next_variable(rows, last)
        keys = [key for key in rows if variable in map(_MONOMIAL, key)]
        involved = [(dict(key), *rows.pop(key)) for key in keys]
        steps.append((variable, involved))
        pivots = [key in equation or not equation for key in keys]
        for (lower, low_constant, low_reasons), low_pivot in zip(involved, pivots, strict=True):
            if (a := lower[variable]) < 0:
                continue
            for (upper, up_constant, up_reasons), up_pivot in zip(involved, pivots, strict=True):
                if (b := -upper[variable]) < 0 or not (low_pivot or up_pivot):
                    continue
                terms = {m: c * b for m, c in lower.items()}
                for monomial, coefficient in upper.items():
                    if total := terms.get(monomial, 0) + coefficient * a:
                        terms[monomial] = total
                    else:
                        del terms[monomial]
                add_row(rows, terms, low_constant * b + up_constant * a, low_reasons | up_reasons)


def _next_variable(rows: Rows, last: Monomial | None) -> tuple[Monomial, tuple[Coefficients, ...]]:
    """A variable to eliminate, with the two rows of an equation that gives its value, if there is one."""
    for key, (constant, _) in rows.items():
        if len(key) > 1 and key[0][1] > 0:
            opposite = tuple([(m, -c) for m, c in key])
            if opposite in rows and rows[opposite][0] == -constant:
                for monomial, coefficient in reversed(key):
                    if abs(coefficient) == 1 and monomial != last:
                        return monomial, (key, opposite)
    counts: dict[Monomial, list[int]] = {}
    for key in rows:
        for monomial, coefficient in key:
            count = counts.get(monomial) or counts.setdefault(monomial, [0, 0, 0])
            count[coefficient > 0] += 1
            if not -1 <= coefficient <= 1:
                count[2] = 1
    # Unit coefficients go first: eliminating them loses nothing about divisibility.
    return min(counts, key=lambda m: (m == last, counts[m][2], (counts[m][0] - 1) * (counts[m][1] - 1))), ()


def _model(
    steps: list[tuple[Monomial, list[tuple[dict[Monomial, int], int, int]]]], last: Monomial | None
) -> Model:
    model: Model = {}
    for variable, involved in reversed(steps):
        lows, highs = [], []
        for terms, constant, _ in involved:
            rest = constant + sum(c * model.setdefault(m, 0) for m, c in terms.items() if m != variable)
            if terms[variable] > 0:
                lows.append(-(rest // terms[variable]))
            else:
                highs.append(rest // -terms[variable])
        if variable == last:
            return {variable: max(lows)} if lows else {}
        model[variable] = max(lows) if lows else min([0, *highs])
    return model if last is None else {}
