"""arcsin, arccos, arctan and arctan2: each is some right angles plus an odd series in a small argument."""

from typing import Any

import numpy as np

from surefold.library.elementary.floats import constants_for, polynomial
from surefold.library.elementary.pairs import ordered_sum
from surefold.library.intrinsics import fma, where


def _angle(right_angles: Any, t: Any, square: Any, coefficients: Any) -> Any:
    """right_angles * pi/2 + t + t * square * P(square), where only the last addition rounds noticeably."""
    half_pi = constants_for(t).HALF_PI
    high, low = ordered_sum(right_angles * half_pi[0], t)
    return high + fma(t * square, polynomial(square, coefficients), fma(right_angles, half_pi[1], low))


def _half_angle(a: Any) -> tuple[Any, Any, Any]:
    """Above 1/2, arccos(a) = 2 * arcsin(s), where s**2 = (1 - a) / 2. Gives that test, 2 * s and s**2."""
    far = a > 0.5
    square = where(far, fma(a, -0.5, 0.5), a * a)
    return far, 2.0 * np.sqrt(square), square


def arcsin(x: Any) -> Any:
    c = constants_for(x)
    a = abs(x)
    far, chord, square = _half_angle(a)
    return np.copysign(_angle(where(far, c.FLOAT(1.0), 0.0), where(far, -chord, a), square, c.ARCSIN), x)


def arccos(x: Any) -> Any:
    c = constants_for(x)
    far, chord, square = _half_angle(abs(x))
    right_angles = where(far, where(x < 0.0, c.FLOAT(2.0), 0.0), 1.0)
    return _angle(right_angles, where(far, np.copysign(chord, x), -x), square, c.ARCSIN)


def arctan(x: Any) -> Any:
    c = constants_for(x)
    a = abs(x)
    steep = a > 1.0
    t = where(steep, -1.0 / a, a)
    return np.copysign(_angle(where(steep, c.FLOAT(1.0), 0.0), t, t * t, c.ARCTAN), x)


def arctan2(y: Any, x: Any) -> Any:
    c = constants_for(x)
    a, b = abs(y), abs(x)
    one = c.FLOAT(1.0)
    # Equal sizes are set apart for the sake of 0/0 and inf/inf.
    ratio = where(a == b, where(a == 0.0, 0.0, one), np.minimum(a, b) / np.maximum(a, b))
    steep = a > b
    side = np.copysign(one, x)
    t = ratio * where(steep, -side, side)
    return np.copysign(_angle(where(steep, one, one - side), t, t * t, c.ARCTAN), y)
