"""gamma and lgamma, both from log|gamma(x)| as a pair of float64 with an absolute error below 2**-56.

That is within 2 ulp for lgamma too, except at negative x where the result is below 1/16 in size.
"""

from math import inf, nan
from typing import Any

import numpy as np

from surefold.library.elementary import double
from surefold.library.elementary.exponential import exp_of_pair
from surefold.library.elementary.floats import constants_for, polynomial
from surefold.library.elementary.logarithms import precise_log
from surefold.library.elementary.pairs import (
    Pair,
    add,
    choose,
    divide,
    exact_product,
    exact_sum,
    multiply,
    plus,
)
from surefold.library.intrinsics import fma, rarely, where

_STIRLING_FROM = 8.0
_POLE_ALONE = 2.0**-64  # Below this, gamma(x) is 1 / x.


def _log(x: Pair) -> Pair:
    high, low = precise_log(x[0])
    return high, low + x[1] / x[0]


def _stirling(y: Pair) -> Pair:
    """lgamma(y) = (y - 1/2) * (log(y) - 1) + (log(2 * pi) - 1) / 2 + P(1 / y**2) / y."""
    rest = polynomial(1.0 / (y[0] * y[0]), double.STIRLING) / y[0]
    return plus(add(multiply(plus(y, -0.5), plus(_log(y), -1.0)), double.STIRLING_CONSTANT), rest)


def _rising(y: Any) -> Pair:
    """y * (y + 1) * ... * (y + 7), multiplied from both ends."""
    ends = multiply(exact_sum(y, 7.0), (y, 0.0))
    return multiply(multiply(ends, plus(ends, 6.0)), multiply(plus(ends, 10.0), plus(ends, 12.0)))


def _sine_over_pi(y: Any) -> Pair:
    """|sin(pi * y)| / pi."""
    r = abs(y - np.rint(y))
    square = exact_product(r, r)
    total = (polynomial(square[0], double.SINC), np.float64(0.0))
    for coefficient in double.SINC_LEADING:
        total = add(multiply(total, square), coefficient)
    return multiply(total, (r, 0.0))


def _log_gamma(x: Any) -> Pair:
    """Raises |x| to where Stirling's series serves, and reflects a negative x. Poles give nonsense."""
    y = abs(x)
    raised = y < _STIRLING_FROM
    large = _stirling(exact_sum(y, where(raised, np.float64(_STIRLING_FROM), 0.0)))
    divisor = choose(raised, _rising(y), (1.0, 0.0))
    if rarely(x < _POLE_ALONE):
        # gamma(-y) = -pi / (y * sin(pi * y) * gamma(y))
        tiny = y < _POLE_ALONE
        divisor = choose(tiny, (y, 0.0), multiply(divide((y, 0.0), divisor), _sine_over_pi(y)))
        large = choose(tiny, (0.0, 0.0), (-large[0], -large[1]))
    logarithm = _log(divisor)
    return add(large, (-logarithm[0], -logarithm[1]))


def gamma(x: Any) -> Any:
    wide = np.minimum(np.maximum(np.float64(x), -200.5), 200.0)  # Beyond these it underflows or overflows.
    size = where(x == 0.0, inf, exp_of_pair(_log_gamma(wide)))
    half = 0.5 * np.floor(x)
    sign = where(x < 0.0, where(np.floor(half) == half, -x, x), x)
    result = np.copysign(constants_for(x).FLOAT(size), sign)
    return where((x < 0.0) & (np.floor(x) == x), nan, result)


def lgamma(x: Any) -> Any:
    wide = np.float64(x)
    high, low = _log_gamma(wide)
    result = high + low
    for zero, slope, coefficients in ((1.0, -0.5, double.LGAMMA_NEAR_1), (2.0, 0.5, double.LGAMMA_NEAR_2)):
        t = wide - zero
        result = where(abs(t) < 0.125, fma(t, slope, fma(t, polynomial(t, coefficients), 0.0)), result)
    overflowed = (x > 0.0) & (result != result)
    pole = (x <= 0.0) & (np.floor(x) == x)
    return constants_for(x).FLOAT(where(overflowed | pole, inf, result))
