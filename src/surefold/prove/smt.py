"""The only module that talks to the SMT solver.

Each query has a fresh context and a limit on steps, and all those of one kernel share a budget.
"""

from collections.abc import Iterable

import z3

from surefold.analysis.arithmetic.atoms import Atoms
from surefold.analysis.arithmetic.elimination import Budget
from surefold.analysis.arithmetic.terms import Atom, Formula, Poly, all_atoms
from surefold.support import compiler_thread

_STEPS = 400_000
_QUANTIFIED_STEPS = 1_000_000
_NONLINEAR_STEPS = 50_000
_STEPS_TO_START = 10_000  # What making a context costs.
_SHORT_SCRIPT = 3000  # In characters. The steps of a longer one take longer, and are charged in proportion.

Values = dict[Atom, int]


@compiler_thread.sheltered
def decide(
    script: str, steps: int = _STEPS, tactic: str = "smt", budget: Budget | None = None
) -> dict[str, int] | bool:
    """For SMT-LIB assertions: values of their integer constants, False if there are none, True if unknown."""
    steps = min(steps, budget.left) if budget else steps
    if steps <= 0:
        return True
    context = z3.Context()
    solver = z3.Tactic(tactic, context).solver()
    solver.set("rlimit", steps)
    solver.set("ctrl_c", False)  # It would take the signal for itself, and answer "unknown".
    solver.from_string(script)
    verdict = solver.check()
    if budget:
        statistics = solver.statistics()
        counted = "rlimit count" in statistics.keys()  # noqa: SIM118 (it is no mapping)
        taken = int(statistics.get_key_value("rlimit count")) if counted else 0
        budget.left -= (_STEPS_TO_START + taken) * (1 + len(script) // _SHORT_SCRIPT)
    if verdict != z3.sat:
        return bool(verdict != z3.unsat)
    model = solver.model()
    constants = {d.name(): model[d] for d in model.decls() if d.arity() == 0}
    return {name: value.as_long() for name, value in constants.items() if z3.is_int_value(value)}


def integer(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def excludes(atoms: Atoms, formulas: Iterable[Formula], budget: Budget | None = None) -> bool:
    """Whether the formulas are shown to contradict each other."""
    if budget and budget.left <= 0:
        return False
    return decide(_script(atoms, list(formulas))[0], budget=budget) is False


def example(atoms: Atoms, formulas: Iterable[Formula], budget: Budget | None = None) -> Values | None:
    """Values that satisfy the formulas, if any are found."""
    script, used = _script(atoms, list(formulas))
    found = decide(script, budget=budget)
    return None if isinstance(found, bool) else {atom: found.get(_name(atom), 0) for atom in used}


def always_possible(
    atoms: Atoms, given: Iterable[Formula], wanted: Formula, loop: object, budget: Budget
) -> bool:
    """Whether, whenever `given` holds, some values of the atoms that vary in the loop make `wanted` true."""
    used, constraints = _closure(atoms, [wanted])
    inner = [atom for atom in used if loop in atom.loops]
    script, _ = _script(atoms, list(given), [atom for atom in used if loop not in atom.loops])
    claim = f"(not (and {_formula(wanted)} {' '.join(constraints[atom] for atom in inner)}))"
    if inner:
        claim = f"(forall ({' '.join(f'({_name(atom)} Int)' for atom in inner)}) {claim})"
    script += f"(assert {claim})"
    # Once a quantified value is multiplied, the steps of "qsat" grow ever longer.
    polys = (poly for formula in (wanted, *map(atoms.definition, used)) for poly in formula.literals())
    is_linear = not any(len(m) > 1 and any(loop in a.loops for a in m) for poly in polys for m in poly.terms)
    tactics = {"qsat": _QUANTIFIED_STEPS if is_linear else _NONLINEAR_STEPS, "smt": _QUANTIFIED_STEPS}
    return any(decide(script, steps, tactic, budget) is False for tactic, steps in tactics.items())


def _closure(atoms: Atoms, terms: list[Formula | Poly]) -> tuple[list[Atom], dict[Atom, str]]:
    """Every atom that the terms depend on, and what constrains each."""
    used = all_atoms(terms)
    used = all_atoms([*terms, *map(atoms.definition, used)])
    constraints = {}
    for atom in used:
        parts = [_formula(atoms.definition(atom))]
        if isinstance(atom.lo, int):
            parts.append(f"(<= {integer(atom.lo)} {_name(atom)})")
        if isinstance(atom.hi, int):
            parts.append(f"(<= {_name(atom)} {integer(atom.hi)})")
        constraints[atom] = " ".join(parts)
    return used, constraints


def _script(atoms: Atoms, formulas: list[Formula], also: Iterable[Atom] = ()) -> tuple[str, list[Atom]]:
    used, constraints = _closure(atoms, [*formulas, *(atom.poly for atom in also)])
    lines = [f"(declare-const {_name(atom)} Int)" for atom in used]
    arrays: dict[object, str] = {}
    for atom in used:
        lines.append(f"(assert (and {constraints[atom]}))")
        if atom.form == "load":  # Equal indices give equal elements.
            if atom.source not in arrays:
                arrays[atom.source] = f"array{len(arrays)}"
                lines.append(f"(declare-fun {arrays[atom.source]} ({'Int ' * len(atom.args)}) Int)")
            where = " ".join(_poly(arg) for arg in atom.args if isinstance(arg, Poly))
            lines.append(f"(assert (= {_name(atom)} ({arrays[atom.source]} {where})))")
    lines += [f"(assert {_formula(formula)})" for formula in formulas]
    return "\n".join(lines), used


def _name(atom: Atom) -> str:
    return f"a{int(atom)}"


def _poly(poly: Poly) -> str:
    products = [f"(* {integer(c)} {' '.join(map(_name, m))})" for m, c in poly.terms.items()]
    return f"(+ {integer(poly.constant)} {' '.join(products)})" if products else integer(poly.constant)


def _formula(formula: Formula) -> str:
    if formula.form == "ge":
        return f"(>= {_poly(formula.poly)} 0)"
    neutral = "true" if formula.form == "and" else "false"
    return f"({formula.form} {neutral} {' '.join(map(_formula, formula.parts))})"
