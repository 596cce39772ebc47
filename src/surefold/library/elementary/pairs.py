"""Arithmetic on pairs (high, low) of floats, whose sum has about twice the precision of one."""

from typing import Any

from surefold.library.intrinsics import fma, where

Pair = tuple[Any, Any]


def ordered_sum(larger: Any, smaller: Any) -> Pair:
    """Exact if `larger` is zero, or its exponent is at least that of `smaller`."""
    high = larger + smaller
    return high, (larger - high) + smaller


def exact_sum(a: Any, b: Any) -> Pair:
    high = a + b
    b_part = high - a
    return high, (a - (high - b_part)) + (b - b_part)


def exact_product(a: Any, b: Any) -> Pair:
    high = a * b
    return high, fma(a, b, -high)


def plus(a: Pair, b: Any) -> Pair:
    high, low = exact_sum(a[0], b)
    return high, low + a[1]


def add(a: Pair, b: Pair) -> Pair:
    high, low = plus(a, b[0])
    return high, low + b[1]


def multiply(a: Pair, b: Pair) -> Pair:
    high, low = exact_product(a[0], b[0])
    return high, fma(a[0], b[1], fma(a[1], b[0], low))


def divide(a: Pair, b: Pair) -> Pair:
    reciprocal = 1.0 / b[0]
    high = a[0] * reciprocal
    return high, fma(-high, b[1], fma(-high, b[0], a[0]) + a[1]) * reciprocal


def choose(condition: Any, a: Pair, b: Pair) -> Pair:
    return where(condition, a[0], b[0]), where(condition, a[1], b[1])
