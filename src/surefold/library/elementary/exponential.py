"""exp, exp2 and expm1: x = n * ln(2) + r, so exp(x) = 2**n * exp(r) with |r| <= ln(2) / 2.

Adding a `rounder` to a float leaves its nearest integer, plus the rounder's bias, in the low bits.
"""

from typing import Any

from surefold.library.elementary.floats import clamped, constants_for, polynomial, power_of_two, two_factors
from surefold.library.elementary.pairs import Pair, ordered_sum
from surefold.library.intrinsics import float_bits, fma, where


def _reduced(x: Any, rounder: Any, c: Any) -> tuple[Any, Any, Any]:
    """n as bits and as a float, and r but for the low part of ln(2), which is exact."""
    rounded = fma(x, c.LOG2_E[0], rounder)
    n = rounded - rounder
    return float_bits(rounded), n, fma(n, -c.LN_2[0], x)


def exp_split(x: Any, rounder: Any, c: Any) -> tuple[Any, Any]:
    """The bits of n, and exp(r) - 1."""
    exponent, n, head = _reduced(x, rounder, c)
    r = fma(n, -c.LN_2[1], head)
    return exponent, fma(r * r, polynomial(r, c.EXP), r)


def exp2_split(x: Any, rounder: Any, c: Any) -> tuple[Any, Any]:
    rounded = x + rounder
    r = x - (rounded - rounder)
    return float_bits(rounded), r * polynomial(r, c.EXP2)


def _precise_split(x: Any, low: Any, rounder: Any, c: Any) -> tuple[Any, Any, Any]:
    """The bits of n, and exp(r) - 1 as an exact head and a small tail, for x + low."""
    exponent, n, head = _reduced(x, rounder, c)
    rest = fma(n, -c.LN_2[1], low)
    r = head + rest
    return exponent, head, fma(r * r, polynomial(r, c.EXP_PRECISE), rest)


def exp_times_power(x: Any, extra_exponent: int) -> Any:
    """exp(x) * 2**extra_exponent, which overflows only if that product does."""
    c = constants_for(x)
    rounder = c.BIASED_ROUNDER + (c.BIAS + extra_exponent)
    exponent, excess = exp_split(clamped(x, -c.EXP_LIMIT, c.EXP_LIMIT), rounder, c)
    first, second = two_factors(exponent, c)
    return fma(excess, first, first) * second


def exp_factors(x: Pair) -> tuple[Pair, Any, Any]:
    """exp(x) as a pair near one, to a fraction of an ulp, and two powers of two. x[0] is within EXP_LIMIT."""
    c = constants_for(x[0])
    exponent, head, tail = _precise_split(x[0], x[1], c.BIASED_ROUNDER + c.BIAS, c)
    high, low = ordered_sum(1.0, head)
    first, second = two_factors(exponent, c)
    return ordered_sum(high, low + tail), first, second


def exp_of_pair(x: Pair) -> Any:
    """Accurate enough to be exact whenever the true result is a float."""
    limit = constants_for(x[0]).EXP_LIMIT
    near_one, first, second = exp_factors((clamped(x[0], -limit, limit), where(abs(x[0]) < limit, x[1], 0.0)))
    return near_one[0] * first * second


def exp(x: Any) -> Any:
    return exp_times_power(x, 0)


def exp2(x: Any) -> Any:
    c = constants_for(x)
    exponent, excess = exp2_split(clamped(x, -c.EXP2_LIMIT, c.EXP2_LIMIT), c.BIASED_ROUNDER + c.BIAS, c)
    first, second = two_factors(exponent, c)
    return fma(excess, first, first) * second


def expm1(x: Any) -> Any:
    c = constants_for(x)
    exponent, head, tail = _precise_split(clamped(x, c.EXPM1_LOW, c.EXPM1_HIGH), 0.0, c.BIASED_ROUNDER - 1, c)
    half_scale = power_of_two(exponent, c)  # 2**n itself may overflow when the result does not.
    half = fma(half_scale, tail, fma(half_scale, head, half_scale - 0.5))
    return where(abs(x) < c.NEGLIGIBLE, x, half + half)
