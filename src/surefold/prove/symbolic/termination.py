"""Proposes ranking functions for a `while` loop: measures that are bounded below and always decrease."""

from collections.abc import Iterator

from surefold.analysis.arithmetic.atoms import FUNCTIONS, Atoms, Substitution
from surefold.analysis.arithmetic.terms import (
    ONE,
    ZERO,
    Formula,
    Poly,
    all_atoms,
    below,
    nonnegative,
    varies,
)
from surefold.prove.symbolic.paths import LoopSummary

_MOST_MEASURES = 8


def ranking_claims(atoms: Atoms, summary: LoopSummary, stated: list[Poly]) -> Iterator[Formula]:
    """Claims about the end of an iteration, any of which is a proof. `stated` are the user's measures."""
    assert summary.end
    following = {
        phi: value if isinstance(value, Poly) else atoms.choice(value, ONE, ZERO)
        for variable, phi in (summary.phis | summary.bool_phis).items()
        if (value := summary.end.values.get(variable))
    }
    afterwards = Substitution(atoms, following)

    def is_state(measure: Poly) -> bool:
        varying = [atom for atom in all_atoms([measure]) if summary.loop in atom.loops]
        return all(atom in following or atom.form in (*FUNCTIONS, "load") for atom in varying)

    conditions = summary.end.conditions[len(summary.inside.conditions) :]
    literals = (p for condition in conditions for p in condition.literals() if varies(p, summary.loop))
    candidates = list(filter(is_state, dict.fromkeys(literals)))[:_MOST_MEASURES]
    # `while a != b` gives the two sides of one distance; `while i < n and j < m` needs their sum.
    distances = [atoms.maximum(p + 1, q + 1) for p in candidates for q in candidates if p + q == Poly(-2)]
    sums = [sum(candidates[:count], ZERO) + count for count in range(2, len(candidates) + 1)]
    for measure in [*filter(is_state, stated), *candidates, *distances, *sums]:
        yield nonnegative(measure) & below(afterwards(measure), measure)
