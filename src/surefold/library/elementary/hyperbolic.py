"""The hyperbolic functions, from exp, and their inverses, from the logarithm of a pair."""

from math import nan
from typing import Any

import numpy as np

from surefold.library.elementary.exponential import exp_split, exp_times_power
from surefold.library.elementary.floats import constants_for, odd_series, power_of_two
from surefold.library.elementary.logarithms import log_of_pair
from surefold.library.elementary.pairs import choose, divide, exact_product, ordered_sum, plus
from surefold.library.intrinsics import fma, where


def sinh(x: Any) -> Any:
    a = abs(x)
    half = exp_times_power(a, -1)
    return np.copysign(where(a < 1.0, odd_series(a, constants_for(x).SINH), half - 0.25 / half), x)


def cosh(x: Any) -> Any:
    half = exp_times_power(abs(x), -1)
    return half + 0.25 / half


def tanh(x: Any) -> Any:
    c = constants_for(x)
    a = np.minimum(abs(x), c.TANH_LIMIT)
    exponent, excess = exp_split(a + a, c.BIASED_ROUNDER, c)
    scale = power_of_two(exponent, c)
    far = 1.0 - 2.0 / fma(scale, excess, scale + 1.0)
    return np.copysign(where(a < 0.625, odd_series(a, c.TANH), far), x)


def _log_with_root(a: Any, one: Any) -> Any:
    """log(a + sqrt(a**2 + one)), which for a huge `a` is log(2 * a)."""
    c = constants_for(a)
    high, low = plus(exact_product(a, a), one)
    radicand, radicand_low = ordered_sum(high, low)
    root = np.sqrt(radicand)
    root_low = (fma(-root, root, radicand) + radicand_low) / np.maximum(root + root, c.SMALLEST_NORMAL)
    huge = a > c.SQUARE_LIMIT
    return log_of_pair(choose(huge, (a, 0.0), plus((root, root_low), a)), where(huge, c.FLOAT(1.0), 0.0))


def _odd(x: Any, size: Any) -> Any:
    """Either inverse is x + O(x**3), and a pair near one cannot hold all the digits of a tiny x."""
    return where(x * x < constants_for(x).NEGLIGIBLE, x, np.copysign(size, x))


def arcsinh(x: Any) -> Any:
    return _odd(x, _log_with_root(abs(x), 1.0))


def arccosh(x: Any) -> Any:
    return where(x < 1.0, nan, _log_with_root(x, -1.0))


def arctanh(x: Any) -> Any:
    a = abs(x)
    ratio = divide(ordered_sum(1.0, a), ordered_sum(1.0, -a))
    return _odd(x, 0.5 * log_of_pair(ratio, 0.0))
