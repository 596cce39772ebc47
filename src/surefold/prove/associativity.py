"""Proves that a reduction's combining function is associative, so that its terms may be regrouped."""

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from surefold.analysis.arithmetic.atoms import Atoms
from surefold.analysis.arithmetic.linear import LinearSolver
from surefold.ir.nodes import Kind, Op, Region
from surefold.ir.operations import FLOATS
from surefold.prove.combiners import Combiner, Unsupported, differ, is_nan
from surefold.prove.symbolic.interpreter import GaveUp, Interpreter, Raised

_TRIALS = 24
_FLOATS = (-2.5, -1.0, -0.0, 0.0, 0.1, 1.0, 3.0, math.inf, math.nan)


def is_associative(
    region: Region, a: Sequence[Op], b: Sequence[Op], results: Sequence[Op], with_nan: bool = True
) -> bool:
    """`region` computes `results`, the fold's function of the states `a` and `b`, all of the same kinds.

    Other values that it uses are captured, and may be anything. Unless `with_nan`, no state starts as NaN.
    """
    kinds = [op.kind for op in a]
    if kinds != [op.kind for op in b] or kinds != [op.kind for op in results]:
        return False
    atoms = Atoms()
    combine = Combiner(atoms, region, [*a, *b], results)
    try:
        x, y, z = ([combine.arbitrary(op, with_nan) for op in a] for _ in range(3))
        first = combine(x, y)
        left, right = combine(first, z), combine(x, combine(y, z))
    except Unsupported:
        return False
    if left == right and with_nan:
        return True
    fails = differ(left, right)
    for kind, term in zip(kinds, first, strict=True):
        if kind in FLOATS and not with_nan:  # The proof assumes no NaN, so no step may make one.
            fails |= is_nan(term)
    if _differs_on_examples(region, [*a, *b], results, list(combine.captured), with_nan):
        return False
    if LinearSolver(atoms).excludes((), fails):
        return True
    from surefold.prove import smt

    return smt.excludes(atoms, [fails])


def _differs_on_examples(
    region: Region, parameters: list[Op], results: Sequence[Op], captured: list[Op], with_nan: bool
) -> bool:
    """Looks for a counterexample by running it, which is far cheaper than a proof that fails."""
    generator = random.Random(0)
    given = {*parameters, *captured}
    body = [node for node in region if node not in given]

    def example(op: Op) -> Any:
        if op.kind in FLOATS:
            return (np.float32 if op.kind is Kind.F32 else np.float64)(
                generator.choice(_FLOATS if with_nan else _FLOATS[:-1])
            )
        return generator.random() < 0.5 if op.kind is Kind.BOOL else generator.randint(-4, 9)

    def combine(left: list[Any], right: list[Any]) -> list[Any]:
        interpreter = Interpreter(
            {op.attr.word: value for op, value in outside.items() if op.code == "input" and op.attr}, {}
        )
        interpreter.values.update([*outside.items(), *zip(parameters, left + right, strict=True)])
        interpreter.run(body)
        return [interpreter.value(op) for op in results]

    for _ in range(_TRIALS):
        outside = {op: example(op) for op in captured}
        x, y, z = ([example(op) for op in results] for _ in range(3))
        try:
            if repr(combine(combine(x, y), z)) != repr(combine(x, combine(y, z))):
                return True
        except (Raised, GaveUp):
            continue
    return False
