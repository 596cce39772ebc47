"""Logarithms: x = 2**k * (1 + f) with sqrt(1/2) <= 1 + f < sqrt(2), so log(x) = k * ln(2) + log1p(f)."""

from math import inf, nan
from typing import Any

import numpy as np

from surefold.library.elementary import double
from surefold.library.elementary.floats import constants_for, polynomial
from surefold.library.elementary.pairs import Pair, exact_product, multiply, ordered_sum
from surefold.library.intrinsics import dtype_of, float_bits, fma, from_bits, where


def _split_bits(bits: Any, extra_exponent: Any, c: Any) -> tuple[Any, Any]:
    """The exponent field may have gone below zero by FRACTION_BITS."""
    moved = (bits + (c.ONE_BITS - c.SQRT_HALF_BITS + (c.FRACTION_BITS << c.FRACTION_BITS))) & c.WORD_MASK
    biased = from_bits(moved >> c.FRACTION_BITS | c.WHOLE_BITS, c.FLOAT)
    k = biased - (c.WHOLE + c.BIAS + c.FRACTION_BITS - extra_exponent)
    return k, from_bits((moved & c.FRACTION_MASK) + c.SQRT_HALF_BITS, c.FLOAT) - 1.0


def split(x: Any, c: Any) -> tuple[Any, Any]:
    """k and f as floats, both exact, for a positive finite x."""
    normalised = (float_bits(x * c.WHOLE) - (c.FRACTION_BITS << c.FRACTION_BITS)) & c.WORD_MASK
    return _split_bits(where(x < c.SMALLEST_NORMAL, normalised, float_bits(x)), 0.0, c)


def _curvature(f: Any, addend: Any, c: Any) -> Any:
    """log(1 + f) - f + addend."""
    if dtype_of(f) == np.float32:
        return fma(f * f, polynomial(f, c.LOG), addend)
    # log(1 + f) = 2 * atanh(s), and 2 * s = f - s * f. The division saves thirteen terms.
    s = f / (2.0 + f)
    square = s * s
    return fma(s, fma(square, polynomial(square, c.LOG), -f), addend)


def with_special_cases(x: Any, logarithm: Any) -> Any:
    """`logarithm`, unless x is zero, negative, infinite or NaN."""
    return where(x > 0.0, where(x < inf, logarithm, x), where(x == 0.0, -inf, constants_for(x).FLOAT(nan)))


def _natural(k: Any, f: Any, correction: Any, c: Any) -> Any:
    return fma(k, c.LN_2[0], f + _curvature(f, correction, c))


def log(x: Any) -> Any:
    c = constants_for(x)
    k, f = split(x, c)
    return with_special_cases(x, _natural(k, f, k * c.LN_2[1], c))


def log2(x: Any) -> Any:
    c = constants_for(x)
    k, f = split(x, c)
    tail = _curvature(f, f * (c.LOG2_E[1] / c.LOG2_E[0]), c)
    return with_special_cases(x, k + fma(f, c.LOG2_E[0], tail * c.LOG2_E[0]))


def log10(x: Any) -> Any:
    c = constants_for(x)
    k, f = split(x, c)
    tail = fma(_curvature(f, f * (c.LOG10_E[1] / c.LOG10_E[0]), c), c.LOG10_E[0], k * c.LOG10_2[1])
    return with_special_cases(x, fma(k, c.LOG10_2[0], fma(f, c.LOG10_E[0], tail)))


def log_of_pair(x: Pair, extra_exponent: Any) -> Any:
    """log(x * 2**extra_exponent), where x is not subnormal."""
    c = constants_for(x[0])
    k, f = _split_bits(float_bits(x[0]), extra_exponent, c)
    return with_special_cases(x[0], _natural(k, f, fma(k, c.LN_2[1], x[1] / x[0]), c))


def log1p(x: Any) -> Any:
    total = 1.0 + x
    result = log_of_pair((total, x - (total - 1.0)), 0.0)
    return where(abs(x) < constants_for(x).NEGLIGIBLE, x, result)


def precise_log(x: Any) -> Pair:
    """log(x) for a positive finite float64, with enough extra bits for exp to undo it anywhere."""
    k, f = split(x, double)
    divisor, divisor_low = ordered_sum(2.0, f)
    reciprocal = 1.0 / divisor
    s = f * reciprocal
    s_low = fma(-s, divisor_low, fma(-s, divisor, f)) * reciprocal

    # 2 * atanh(s) = 2 * s + s**3 * (2/3 + s**2 * P(s**2)), and its slope is 2 / (1 - s**2).
    square, square_low = exact_product(s, s)
    cube, cube_low = exact_product(s, square)
    rest = polynomial(square, double.LOG_PRECISE)
    factor = fma(square, rest, double.TWO_THIRDS[0])
    factor_low = fma(square, rest, double.TWO_THIRDS[0] - factor) + fma(
        square_low, rest, double.TWO_THIRDS[1]
    )
    term, term_low = multiply((cube, fma(s, square_low, cube_low)), (factor, factor_low))
    low = fma(s_low + s_low, fma(square, square, square) + 1.0, term_low)

    series, series_low = ordered_sum(s + s, term)
    high, high_low = ordered_sum(k * double.SHORT_LN_2[0], series)
    return ordered_sum(high, fma(k, double.SHORT_LN_2[1], high_low + (series_low + low)))
