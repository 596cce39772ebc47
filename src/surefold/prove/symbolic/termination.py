"""Measures that would show a `while` loop to end: bounded below, and falling in every iteration."""

from collections.abc import Iterator

from surefold.analysis.arithmetic.atoms import FUNCTIONS, Atoms, Substitution
from surefold.analysis.arithmetic.terms import (
    ONE,
    ZERO,
    Formula,
    Poly,
    below,
    nonnegative,
    underlying,
    varies,
)
from surefold.prove.symbolic.paths import Visit

_MOST_MEASURES = 8


def arguments(atoms: Atoms, visit: Visit, stated: list[Poly]) -> Iterator[Formula]:
    """Claims about the end of an iteration, any of which is a proof. `stated` are the user's measures."""
    assert visit.end
    following = {
        head: value if isinstance(value, Poly) else atoms.choice(value, ONE, ZERO)
        for variable, head in (visit.heads | visit.flags).items()
        if (value := visit.end.values.get(variable))
    }
    afterwards = Substitution(atoms, following)

    def is_state(measure: Poly) -> bool:
        moving = [atom for atom in underlying([measure]) if visit.loop in atom.loops]
        return all(atom in following or atom.form in (*FUNCTIONS, "load") for atom in moving)

    conditions = visit.end.reach[len(visit.inside.reach) :]
    literals = (p for condition in conditions for p in condition.literals() if varies(p, visit.loop))
    guessed = list(filter(is_state, dict.fromkeys(literals)))[:_MOST_MEASURES]
    # `while a != b` gives the two sides of one distance; `while i < n and j < m` needs their sum.
    distances = [atoms.maximum(p + 1, q + 1) for p in guessed for q in guessed if p + q == Poly(-2)]
    sums = [sum(guessed[:count], ZERO) + count for count in range(2, len(guessed) + 1)]
    for measure in [*filter(is_state, stated), *guessed, *distances, *sums]:
        yield nonnegative(measure) & below(afterwards(measure), measure)
