"""power, cbrt and hypot."""

from math import inf, nan
from typing import Any

import numpy as np

from surefold.library.elementary import double, single
from surefold.library.elementary.exponential import exp_of_pair
from surefold.library.elementary.floats import clamped, constants_for, polynomial, power_of_two
from surefold.library.elementary.logarithms import precise_log, split, with_special_cases
from surefold.library.elementary.pairs import exact_product
from surefold.library.intrinsics import dtype_of, float_bits, fma, likely, where


def _single_power(a: Any, y: Any) -> Any:
    """2**(y * log2(a)) in float64, with polynomials just long enough for float32."""
    k, f = split(a, single)
    s = np.float64(f) / (2.0 + np.float64(f))
    logarithm = fma(s, polynomial(s * s, double.SHORT_LOG2), np.float64(with_special_cases(a, k)))
    exponent = clamped(np.float64(y) * logarithm, -single.EXP2_LIMIT, single.EXP2_LIMIT)
    rounded = exponent + double.BIASED_ROUNDER
    near_one = polynomial(exponent - (rounded - double.BIASED_ROUNDER), double.SHORT_EXP2)
    return np.float32(near_one * power_of_two(float_bits(rounded), double))


def _double_power(a: Any, y: Any) -> Any:
    logarithm, logarithm_low = precise_log(a)
    high, low = exact_product(y, with_special_cases(a, logarithm))
    return exp_of_pair((high, fma(y, logarithm_low, low)))


def half_power(x: Any) -> Any:
    """As C's `pow` has it, which gives -0.0 and -inf the powers of their sizes."""
    return np.sqrt(where(x == -inf, -x, x + 0.0))


def power(x: Any, y: Any) -> Any:
    if (y == 0.5) | (y == 1.0) | (y == 2.0) | (y == 3.0):  # It is often a parameter, as a norm's order is.
        if y == 0.5:
            return half_power(x)
        return where(y == 1.0, x, x * x * where(y == 2.0, 1.0, x))
    a = abs(x)
    size = _single_power(a, y) if dtype_of(x) == np.float32 else _double_power(a, y)
    size = where((a == 1.0) | (y == 0.0), 1.0, size)
    half = 0.5 * y
    whole = np.floor(y) == y
    signed = where(whole & (np.floor(half) != half), np.copysign(size, x), size)
    return where(whole | (x >= 0.0) | (x == -inf), signed, nan)


def cbrt(x: Any) -> Any:
    c = constants_for(x)
    a = abs(x)
    k, f = split(a, c)
    rounded = fma(k, 1 / 3, c.BIASED_ROUNDER)
    left = fma(rounded - c.BIASED_ROUNDER, -3.0, k)  # -1, 0 or 1.
    value = (1.0 + f) * power_of_two(float_bits(left + c.BIASED_ROUNDER), c)
    guess = polynomial(f, c.CBRT)
    guess = where(left == 0.0, guess, guess * where(left > 0.0, c.FLOAT(c.CBRT_2), 1 / c.CBRT_2))
    # One Newton step, with an exact residual, doubles the guess's precision.
    square, square_low = exact_product(guess, guess)
    root = guess + fma(-square_low, guess, fma(-square, guess, value)) / (3.0 * square)
    return where((a > 0.0) & (a < inf), np.copysign(root * power_of_two(float_bits(rounded), c), x), x)


def hypot(x: Any, y: Any) -> Any:
    c = constants_for(x)
    square = x * x + y * y
    large_enough = (square > 1 / c.SQUARE_LIMIT**2) | (abs(x) + abs(y) == 0)
    if likely(large_enough & (square < inf)):
        return np.sqrt(square)
    a, b = abs(x), abs(y)
    larger, smaller = np.maximum(a, b), np.minimum(a, b)
    one = c.FLOAT(1.0)
    huge, tiny = larger > c.SQUARE_LIMIT, larger < 1 / c.SQUARE_LIMIT
    scale = where(huge, 1 / c.SQUARE_RESCALE, where(tiny, c.SQUARE_RESCALE, one))
    undo = where(huge, c.SQUARE_RESCALE, where(tiny, 1 / c.SQUARE_RESCALE, one))
    larger, smaller = larger * scale, smaller * scale
    return where((a == inf) | (b == inf), inf, np.sqrt(fma(larger, larger, smaller * smaller)) * undo)
