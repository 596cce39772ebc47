"""The quick solver, against enumeration."""

import itertools
import math
import operator
import random

from surefold.analysis.arithmetic.atoms import Atoms
from surefold.analysis.arithmetic.linear import LinearSolver
from surefold.analysis.arithmetic.terms import Poly, all_of, at_most, below, equal, within

BOX = range(-3, 5)


def random_term(generator, atoms, variables, depth):
    """A term, and a function that computes it in plain Python."""
    if not depth:
        k, constant = generator.randrange(4), generator.randint(-3, 4)
        return (variables[k], operator.itemgetter(k)) if k < 3 else (Poly(constant), lambda _: constant)
    (a, f), (b, g) = (random_term(generator, atoms, variables, generator.randrange(depth)) for _ in range(2))
    make, compute = generator.choice(
        [
            *[(rule, rule) for rule in (operator.add, operator.sub, operator.mul)],
            (atoms.minimum, min),
            (atoms.maximum, max),
            (atoms.quotient, operator.floordiv),
            (atoms.remainder, operator.mod),
        ]
    )
    return make(a, b), lambda point: compute(f(point), g(point))


def random_formula(generator, atoms, variables):
    (a, f), (b, g) = (random_term(generator, atoms, variables, generator.randrange(3)) for _ in range(2))
    make, compare = generator.choice(
        [
            (below, operator.lt),
            (at_most, operator.le),
            (equal, operator.eq),
            (lambda a, b: ~equal(a, b), operator.ne),
        ]
    )
    return make(a, b), lambda point: compare(f(point), g(point))


def holds(tests, point):
    try:
        return all(test(point) for test in tests)
    except ZeroDivisionError:
        return False


def test_what_it_excludes_has_no_solution():
    excluded = 0
    for seed in range(300):
        generator, atoms = random.Random(seed), Atoms()
        variables = [
            atoms.new("unknown", frozenset(), (generator.choice([-math.inf, -3]), 4)).poly for _ in range(3)
        ]
        formulas, tests = zip(*(random_formula(generator, atoms, variables) for _ in range(4)), strict=True)
        if LinearSolver(atoms).excludes((), all_of(formulas)):
            excluded += 1
            assert not any(holds(tests, point) for point in itertools.product(BOX, repeat=3)), seed
    assert excluded > 60


def test_it_proves_row_major_indices_in_three_dimensions():
    atoms = Atoms()
    n, m, p, i, j, k = (atoms.new("unknown", frozenset()).poly for _ in range(6))
    facts = all_of(within(index, Poly(0), size) for index, size in ((i, n), (j, m), (k, p))).conjuncts()
    assert LinearSolver(atoms).entails(facts, within((i * m + j) * p + k, Poly(0), n * m * p))
    assert not LinearSolver(atoms).entails(facts, below((i * m + j) * p + k + 1, n * m * p))
