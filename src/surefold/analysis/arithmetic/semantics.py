"""Translates each operation on integers and bools into a polynomial or a formula."""

from collections.abc import Callable
from typing import Any

from surefold.analysis.arithmetic.atoms import ANYTHING, Atoms, Range
from surefold.analysis.arithmetic.terms import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Formula,
    Poly,
    Term,
    at_most,
    below,
    either,
    equal,
    within,
)
from surefold.ir.nodes import Kind, Op

_LARGEST_PRODUCT = 32  # In terms; past these sizes a value is left unknown.
_HIGHEST_DEGREE = 4
_LARGEST_FORMULA = 80
_LONGEST_SHIFT = 256

_ON_BOOLS: dict[str, Callable[..., Formula]] = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "not": lambda a: ~a,
    "xor": lambda a, b: either(a, ~b, b),
    "ne": lambda a, b: either(a, ~b, b),
    "eq": lambda a, b: either(a, b, ~b),
    "likely": lambda a: a,
    "select": either,
}
_COMPARISONS: dict[str, Callable[[Poly, Poly], Formula]] = {
    "lt": below,
    "le": at_most,
    "eq": equal,
    "ne": lambda a, b: ~equal(a, b),
}


def bounds_of(value: Any) -> Range:
    """What `analysis.ranges` found for an op or a cell."""
    return ANYTHING if value.lo is None else (value.lo, value.hi)


def unknown(atoms: Atoms, op: Op, loops: frozenset[object]) -> Term:
    if op.kind is Kind.BOOL:
        return atoms.flag(loops, op)
    return atoms.new("unknown", loops, bounds_of(op), op).poly


def constant_term(op: Op) -> Term | None:
    if op.kind is Kind.BOOL:
        return TRUE if op.attr else FALSE
    return Poly(op.attr) if op.kind is Kind.INT else None


def exact_term(atoms: Atoms, op: Op, args: list[Any]) -> Term | None:
    """The op as a function of `args`, its operands' terms, unless the solvers have no such function."""
    if None in args:
        return None
    return _condition(op, args) if op.kind is Kind.BOOL else _integer(atoms, op, args)


def term_of(atoms: Atoms, op: Op, args: list[Any], loops: Callable[[Op], frozenset[object]]) -> Term:
    """Its exact term, or else a new atom. `args` holds the terms of its operands, and None for floats."""
    term = exact_term(atoms, op, args)
    if term is not None:
        return term
    if op.kind is Kind.INT and op.code in ("and", "shr"):
        # Its definition holds on paths that skip it too, where its bounds do not. Zero always satisfies it.
        lo, hi = bounds_of(op)
        return atoms.new(op.code, loops(op), (min(lo, 0), max(hi, 0)), op, tuple(args)).poly
    return unknown(atoms, op, loops(op))


def _condition(op: Op, args: list[Any]) -> Formula | None:
    rule = (_ON_BOOLS if args and isinstance(args[-1], Formula) else _COMPARISONS).get(op.code)
    formula = rule(*args) if rule else None
    return formula if formula and formula.size <= _LARGEST_FORMULA else None


def _integer(atoms: Atoms, op: Op, args: list[Any]) -> Poly | None:
    code = op.code
    if code == "select":
        return atoms.choice(*args)
    if code == "from_bool":
        return atoms.choice(args[0], ONE, ZERO)
    if len(args) == 1:
        return _unary(atoms, op, args[0])
    if len(args) != 2:
        return None
    a: Poly = args[0]
    b: Poly = args[1]
    if code in ("shl", "shr") and not b.terms and 0 <= b.constant <= _LONGEST_SHIFT:
        code, b = "mul" if code == "shl" else "floordiv", Poly(2**b.constant)
    if code == "and" and not b.terms and b.constant >= 0 and (b.constant + 1).bit_count() == 1:
        code, b = "mod", b + 1
    if code in ("add", "sub"):
        return a + b if code == "add" else a - b
    if code == "mul":
        small = len(a.terms) * len(b.terms) <= _LARGEST_PRODUCT and a.degree + b.degree <= _HIGHEST_DEGREE
        return a * b if small else None
    makers: dict[str, Callable[[Poly, Poly], Poly]] = {
        "floordiv": atoms.quotient,
        "mod": atoms.remainder,
        "min": atoms.minimum,
        "max": atoms.maximum,
    }
    return makers[code](a, b) if code in makers else None


def _unary(atoms: Atoms, op: Op, a: Poly) -> Poly | None:
    # Vector code may test a "fit" after using its value, so no proof may assume that it passed.
    if op.code in ("fit", "assume"):
        return a
    if op.code in ("neg", "abs"):
        return -a if op.code == "neg" else atoms.maximum(a, -a)
    if op.code == "wrap":
        lo: int = op.attr.lo
        hi: int = op.attr.hi
        if within(a, Poly(lo), Poly(hi + 1)) is TRUE:
            return a
        return atoms.remainder(a - lo, Poly(hi - lo + 1)) + lo
    return None
