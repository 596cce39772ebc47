"""Linear integer arithmetic, with case splits and a few lemmas about products, on a fixed budget."""

from collections.abc import Iterable, Sequence

from surefold.analysis.arithmetic.atoms import Atoms
from surefold.analysis.arithmetic.elimination import Budget, Model, Rows, add_poly, solve
from surefold.analysis.arithmetic.terms import FALSE, ONE, TRUE, Atom, Formula, Monomial, Poly, monomial_range

Facts = tuple[Formula, ...]
_Cases = list[tuple[Formula, int]]

_BUDGET = 12_000
_CHEAP_BUDGET = 500
_MOST_LEMMAS = 48
_MOST_ATOMS = 64
_MOST_FACTS = 64  # Kept from each end of a long list, so that a query's cost is bounded.


class LinearSolver:
    """A `cheap` one is for queries that affect only speed: it ignores products, and gives up early.

    Any solver becomes cheap once its queries together have spent its `budget`.
    """

    def __init__(self, atoms: Atoms, cheap: bool = False, budget: Budget | None = None) -> None:
        self.atoms, self._cheap, self._budget = atoms, cheap, budget
        self._verdicts: dict[Facts, bool | None] = {}

    @property
    def is_spent(self) -> bool:
        return self._budget is not None and self._budget.left < 0

    def entails(self, facts: Facts, goal: Formula) -> bool:
        """Whether the goal is proved to follow from the facts."""
        return all(part in facts or self.excludes(facts, ~part) for part in goal.conjuncts())

    def excludes(self, facts: Facts, claim: Formula) -> bool:
        """Whether the claim is proved to contradict the facts."""
        return self.possible(facts, claim) is False

    def possible(self, facts: Facts, claim: Formula) -> bool | None:
        """False if proved unsatisfiable, True if a model satisfies the relevant facts, and otherwise None."""
        if claim is FALSE:
            return False
        problem = self._relevant(facts, claim)
        if problem not in self._verdicts:
            search = _Search(self._cheap or self.is_spent)
            allowed = search.budget.left
            refuted = search.refute({}, [], [(formula, 0) for formula in problem], 1) is not None
            if self._budget:
                self._budget.left -= allowed - search.budget.left
            self._verdicts[problem] = False if refuted else search.satisfied or None
        return self._verdicts[problem]

    def _relevant(self, facts: Facts, claim: Formula) -> Facts:
        """The claim, then the definitions and facts that share atoms with it, nearest first.

        Nearly every fact mentions a size, so a size brings in only the facts that are about sizes alone.
        """
        chosen = dict.fromkeys(claim.conjuncts() if claim is not TRUE else facts[-2:])
        seen: set[Atom] = set()
        fresh: Iterable[Formula] = list(chosen)
        waiting = _ends(facts, 2 * _MOST_FACTS)
        while fresh and len(seen) < _MOST_ATOMS:
            atoms = sorted(frozenset[Atom]().union(*(formula.atoms for formula in fresh)) - seen)
            seen.update(atoms)
            found = [part for atom in atoms if atom.args for part in self.atoms.definition(atom).conjuncts()]
            if not found:
                relevant, rest = list[Formula](), list[Formula]()
                for fact in waiting:
                    (relevant if _is_relevant(fact, seen) else rest).append(fact)
                waiting, found = rest, _ends(list(dict.fromkeys(relevant)), _MOST_FACTS // 2)
            fresh = found
            chosen.update(dict.fromkeys(found))
        return tuple(chosen)


def _ends(facts: Sequence[Formula], count: int) -> list[Formula]:
    """The first facts are the preconditions, and the last are the nearest."""
    return [*facts[:count], *facts[max(count, len(facts) - count) :]]


def _is_relevant(fact: Formula, seen: set[Atom]) -> bool:
    if fact.subjects is None:
        atoms = frozenset(atom for atom in fact.atoms if not atom.is_parameter) or fact.atoms
        fact.subjects = atoms, [atom for atom in atoms if atom.form in ("div", "mod", "min", "max")]
    atoms, functions = fact.subjects
    if not seen.isdisjoint(atoms):
        return True
    return bool(functions) and any(
        _closed(atom, seen) and any(arg.atoms & seen for arg in atom.args) for atom in functions
    )


def _closed(atom: Atom, seen: set[Atom]) -> bool:
    """Whether it is a function of the atoms seen and the parameters, and so brings in little that is new."""
    return atom.is_parameter or (atom.form in ("div", "mod") and atom.args[0].atoms <= seen)


class _Search:
    def __init__(self, cheap: bool) -> None:
        self.budget, self._cheap = Budget(_CHEAP_BUDGET if cheap else _BUDGET), cheap
        self.satisfied = False

    def refute(self, rows: Rows, cases: _Cases, assumed: _Cases, bit: int) -> int | None:
        """The case splits behind a contradiction, as bits, or None. `bit` is that of the next split."""
        rows, cases, bounded = dict(rows), list(cases), set[Monomial]()
        for formula, reasons in assumed:
            for part in formula.conjuncts():
                if part.form == "ge":
                    add_poly(rows, part.poly, reasons, bounded)
                else:
                    cases.append((part, reasons))
        for multiplied in (False, True):
            model = solve(rows, self.budget)
            if isinstance(model, int):
                return model
            if self.budget.left < 0:
                break
            for case in cases:
                if not _holds(case[0], model):
                    return self._split(rows, [other for other in cases if other is not case], case, bit)
            self.satisfied = all(
                constant + sum(c * _product(m, model) for m, c in key) >= 0
                for key, (constant, _) in rows.items()
            )
            if self.satisfied or multiplied or self._cheap or not self._multiply(rows, bit - 1):
                break
        return None

    def _split(self, rows: Rows, cases: _Cases, case: tuple[Formula, int], bit: int) -> int | None:
        """Refutes each disjunct, or backjumps if one refutation did not use it."""
        formula, total = case
        for part in formula.parts:
            reasons = self.refute(rows, cases, [(part, bit)], bit << 1)
            if reasons is None or not reasons & bit:
                return reasons
            total |= reasons & ~bit
        return total

    def _multiply(self, rows: Rows, reasons: int) -> bool:
        """For each product `x * m` with `m` bounded below, adds the linear rows about `x` times `m`."""
        products = [m for m in dict.fromkeys(m for key in rows for m, _ in key) if len(m) > 1]
        linear = [Poly(c, dict(key)) for key, (c, _) in rows.items() if all(len(m) == 1 for m, _ in key)]
        excess: dict[Atom, Poly | None] = {}
        for atom in dict.fromkeys(atom for monomial in products for atom in monomial):
            least = solve(rows, self.budget, (atom,))
            known = least.get((atom,)) if isinstance(least, dict) else None
            excess[atom] = None if known is None else atom.poly - known
        lemmas: dict[Poly, None] = {}
        done = set(products)
        for monomial in products:  # Grows as lemmas bring in new products.
            for position, atom in enumerate(monomial):
                factors = [excess.get(other) for other in monomial[:position] + monomial[position + 1 :]]
                if len(lemmas) >= _MOST_LEMMAS or None in factors:
                    continue
                multiplier = ONE
                for factor in filter(None, factors):
                    multiplier *= factor
                for row in [*linear, excess.get(atom)]:
                    if row is not None and (atom,) in row.terms:
                        lemma = row * multiplier
                        lemmas[lemma] = None
                        new = [m for m in lemma.terms if len(m) > 1 and m not in done]
                        done.update(new)
                        products += new
        for lemma in lemmas:
            add_poly(rows, lemma, reasons, set())
        return bool(lemmas)


def _value(monomial: Monomial, model: Model) -> int:
    if monomial not in model:
        lo, hi = monomial_range(monomial)
        model[monomial] = int(min(max(0, lo), hi))
    return model[monomial]


def _product(monomial: Monomial, model: Model) -> int:
    product = 1
    for atom in monomial:
        product *= _value((atom,), model)
    return product


def _holds(formula: Formula, model: Model) -> bool:
    if formula.form == "ge":
        total = formula.poly.constant
        for monomial, coefficient in formula.poly.terms.items():
            total += coefficient * (model.get(monomial) or _value(monomial, model))
        return total >= 0
    return (all if formula.form == "and" else any)(_holds(part, model) for part in formula.parts)
