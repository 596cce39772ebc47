"""fmod, frexp, ldexp and nextafter, whose results are the same as C's."""

from math import inf
from typing import Any

import numpy as np

from surefold.library.elementary.floats import constants_for, two_factors
from surefold.library.intrinsics import float_bits, fma, from_bits, rarely, where


def _remainder(a: Any, b: Any) -> Any:
    """Exact while a / b is below WHOLE, where rounding makes its floor at most one too large."""
    rest = fma(-np.floor(a / b), b, a)
    return where(a < b, a, where(rest < 0.0, rest + b, rest))


def fmod(x: Any, y: Any) -> Any:
    step = constants_for(x).WHOLE
    a, b = abs(x), abs(y)
    if rarely((b * step < a) & (b > 0.0)):
        multiple = b
        while multiple * step < a:
            multiple = multiple * step
        while multiple > b:
            a = _remainder(a, multiple)
            multiple = multiple / step
    return np.copysign(_remainder(a, b), x)


def frexp(x: Any) -> tuple[Any, Any]:
    c = constants_for(x)
    a = abs(x)
    subnormal = a < c.SMALLEST_NORMAL
    bits = float_bits(where(subnormal, x * c.WHOLE, x))
    field = np.int32(bits >> c.FRACTION_BITS & 2 * c.BIAS + 1)
    exponent = field - where(subnormal, c.BIAS - 1 + c.FRACTION_BITS, c.BIAS - 1)
    fraction = from_bits(bits & (c.SIGN_MASK | c.FRACTION_MASK) | c.BIAS - 1 << c.FRACTION_BITS, c.FLOAT)
    ordinary = (a > 0.0) & (a < inf)
    return where(ordinary, fraction, x), where(ordinary, exponent, 0)


def ldexp(x: Any, n: Any) -> Any:
    c = constants_for(x)
    fraction, exponent = frexp(x)
    reach = c.BIAS + c.FRACTION_BITS + 2
    total = exponent + min(max(n, -2 * reach), 2 * reach)
    first, second = two_factors(min(max(total, -reach), reach) + 2 * c.BIAS, c)
    return fraction * first * second


def nextafter(x: Any, towards: Any) -> Any:
    c = constants_for(x)
    outwards = (x < towards) == (x > 0.0)
    neighbour = from_bits(float_bits(x) + where(outwards, 1, -1), c.FLOAT)
    neighbour = where(x == 0.0, np.copysign(c.FLOAT(c.SMALLEST_NORMAL / c.WHOLE), towards), neighbour)
    return where((x < towards) | (x > towards), neighbour, where(x == towards, towards, x + towards))
