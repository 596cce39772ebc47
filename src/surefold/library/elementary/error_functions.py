"""erf and erfc."""

from typing import Any

import numpy as np

from surefold.library.elementary.exponential import exp2_split, exp_factors
from surefold.library.elementary.floats import constants_for, polynomial, power_of_two
from surefold.library.elementary.pairs import divide, exact_product, plus
from surefold.library.intrinsics import fma, where


def erf(x: Any) -> Any:
    c = constants_for(x)
    a = np.minimum(abs(x), c.ERF_LIMIT)
    near = fma(a, polynomial(a * a, c.ERF_NEAR), a)
    # From 1 on, erf(a) = 1 - 2**P(a - 1).
    exponent, excess = exp2_split(polynomial(a - 1.0, c.ERF_FAR), c.BIASED_ROUNDER, c)
    scale = power_of_two(exponent, c)
    return np.copysign(where(a < 1.0, near, 1.0 - fma(scale, excess, scale)), x)


def erfc(x: Any) -> Any:
    """erfc(a) = exp(P(t) - a**2) / (1 + 1.25 * a). That divisor keeps P flat, so t may be rounded."""
    c = constants_for(x)
    a = np.minimum(abs(x), c.ERFC_LIMIT)
    t = (a - 3.0) / (a + 3.0)
    near_one, first, second = exp_factors(plus(exact_product(-a, a), polynomial(t, c.ERFC)))
    divisor = fma(a, 1.25, 1.0)
    high, low = divide(near_one, (divisor, fma(a, 1.25, 1.0 - divisor)))
    tail = where(a < c.NEGLIGIBLE, 1.0, (high + low) * first * second)
    return where(x < 0.0, 2.0 - tail, tail)
