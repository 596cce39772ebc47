"""The state of symbolic execution at one point, and how states merge where paths join."""

from dataclasses import dataclass, field
from typing import NamedTuple

from surefold.analysis.arithmetic.atoms import Atoms, hull
from surefold.analysis.arithmetic.linear import Facts
from surefold.analysis.arithmetic.terms import (
    FALSE,
    TRUE,
    Atom,
    Formula,
    Poly,
    Term,
    all_of,
    any_of,
    either,
    equal,
)
from surefold.analysis.loops import Variable
from surefold.ir.nodes import For, Loop, Op

_LARGEST_FACT = 300


@dataclass
class Path:
    facts: Facts = ()  # All are true here.
    conditions: Facts = ()  # The path condition: barring exceptions, exactly when control gets here.
    values: dict[Variable, Term] = field(default_factory=dict)

    def assuming(self, fact: Formula) -> "Path":
        new = tuple(part for part in fact.conjuncts() if part not in self.facts)
        return Path(self.facts + new, self.conditions, dict(self.values))

    def branching(self, condition: Formula) -> "Path":
        path = self.assuming(condition)
        path.conditions += condition.conjuncts()
        return path


class Goal(NamedTuple):
    """A check, which passes when `claim` holds."""

    check: Op
    claim: Formula
    path: Path
    proved: bool


class Access(NamedTuple):
    op: Op  # A load or a store.
    indices: tuple[Poly, ...]
    path: Path
    last_write: Poly  # The array's version: it stands for the last store that may have changed it.

    @property
    def writes(self) -> bool:
        return self.op.code == "store"


@dataclass
class LoopSummary:
    """A loop, described by one arbitrary iteration."""

    loop: For | Loop
    before: Path
    inside: Path  # At the top of the body.
    phis: dict[Variable, Atom] = field(default_factory=dict)  # Integer variables, at the loop's header.
    bool_phis: dict[Variable, Atom] = field(default_factory=dict)  # Likewise the bools, as 0 or 1.
    end: Path | None = None  # Where the body repeats, if it can.
    accesses: list[Access] = field(default_factory=list)
    index: Atom | None = None
    start: Poly = field(default_factory=Poly)
    stop: Poly = field(default_factory=Poly)
    invariant: Formula = TRUE


def join(
    atoms: Atoms, base: Path, arrivals: list[Path], loops: frozenset[object], condition: Formula | None = None
) -> Path | None:
    """Merges paths that all extend `base`. A `condition` selects the first of two, if it is true."""
    if len(arrivals) < 2:
        return arrivals[0].assuming(TRUE) if arrivals else None
    learned = [list(path.facts[len(base.facts) :]) for path in arrivals]
    common = [fact for fact in learned[0] if all(fact in others for others in learned[1:])]
    cases = [[fact for fact in facts if fact not in common] for facts in learned]
    informative = condition is None or any(
        set(case) - set(taken.conjuncts()) for case, taken in zip(cases, (condition, ~condition), strict=True)
    )
    values: dict[Variable, Term] = {}
    for variable, first in arrivals[0].values.items():
        options = [path.values[variable] for path in arrivals if variable in path.values]
        if len(options) < len(arrivals):
            continue
        if all(option == first for option in options):
            values[variable] = first
            continue
        values[variable], links = _merged(atoms, options, loops, condition)
        for case, link in zip(cases, links, strict=False):
            case.append(link)
            informative = True
    alternatives = any_of(map(all_of, cases)) if informative else TRUE
    joined = base.assuming(all_of([*common, alternatives if alternatives.size <= _LARGEST_FACT else TRUE]))
    reached = any_of(all_of(path.conditions[len(base.conditions) :]) for path in arrivals)
    joined.conditions += (reached if reached.size <= _LARGEST_FACT else atoms.flag(loops)).conjuncts()
    joined.values = values
    return None if alternatives is FALSE else joined


def _merged(
    atoms: Atoms, options: list[Term], loops: frozenset[object], condition: Formula | None
) -> tuple[Term, list[Formula]]:
    """The value after the join, and what each path says about it."""
    numbers = [option for option in options if isinstance(option, Poly)]
    truths = [option for option in options if isinstance(option, Formula)]
    if condition and numbers:
        return atoms.choice(condition, *numbers), []
    if numbers:
        number = atoms.new("unknown", loops, hull(numbers)).poly
        return number, [equal(number, option) for option in numbers]
    if condition and (chosen := either(condition, *truths)).size <= _LARGEST_FACT // 4:
        return chosen, []
    flag = atoms.flag(loops)
    return flag, [either(flag, truth, ~truth) for truth in truths]
