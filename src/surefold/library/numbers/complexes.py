"""Division and elementary functions of complex numbers. All but division work in double precision."""

import math
from typing import Any

from surefold.library.intrinsics import dtype_of, rarely, where

_LOG_2, _LOG_10 = math.log(2), math.log(10)
_LARGEST_EXPONENT = 709.0  # Soon after it, `exp` overflows.


def divide(a: Any, b: Any) -> Any:
    """Smith's method, which squares nothing and so overflows late."""
    upright = abs(b.real) >= abs(b.imag)
    large, small = where(upright, (b.real, b.imag), (b.imag, b.real))
    ratio, by_zero = small / large, b == 0
    scale = 1 / where(by_zero, 0.0, large + small * ratio)
    real = where(upright, a.real + a.imag * ratio, a.real * ratio + a.imag)
    imag = where(upright, a.imag - a.real * ratio, a.imag * ratio - a.real)
    return complex(where(by_zero, a.real, real) * scale, where(by_zero, a.imag, imag) * scale)


def angle(z: Any) -> Any:
    return math.atan2(z.imag, z.real)


def polar(z: Any) -> tuple[Any, Any]:
    return math.hypot(z.real, z.imag), angle(z)


def rect(length: Any, turn: Any) -> Any:
    return complex(length * math.cos(turn), where(turn == 0, turn, length * math.sin(turn)))


def _rescaling(x: Any, y: Any) -> Any:
    """A power of four that keeps `hypot` of the parts clear of overflow and of the subnormal numbers."""
    large = max(abs(x), abs(y))
    return where(large > 2.0**1020, 2.0**-4, where(large < 2.0**-1000, 2.0**108, 1.0))


def sqrt(z: Any) -> Any:
    scale = _rescaling(float(z.real), float(z.imag))
    x, y = float(z.real) * scale, float(z.imag) * scale
    larger = where(math.isinf(y), math.inf, math.sqrt(0.5 * abs(x) + 0.5 * math.hypot(x, y)))
    larger *= where(scale < 1, 4.0, where(scale > 1, 2.0**-54, 1.0))
    smaller = where((larger == 0) | math.isinf(y), larger, abs(float(z.imag)) / (2 * larger))
    return complex(where(x < 0, smaller, larger), math.copysign(where(x < 0, larger, smaller), y))


def _extreme_exp(x: Any, y: Any) -> Any:
    """The product with a sine may be finite where `exp(x)` is not, so it takes two steps."""
    half = math.exp(x / 2)
    if math.isinf(x) and not math.isfinite(y):
        return complex(half, where(x < 0, 0.0, math.nan))
    turned = rect(half, y)
    return complex(turned.real * half, where(y == 0, y, turned.imag * half))


def exp(z: Any) -> Any:
    x, y = float(z.real), float(z.imag)
    if rarely((x > _LARGEST_EXPONENT) | (x == -math.inf)):
        return _extreme_exp(x, y)
    return rect(math.exp(x), y)


def log(z: Any) -> Any:
    x, y = abs(float(z.real)), abs(float(z.imag))
    large, small, scale = max(x, y), min(x, y), _rescaling(x, y)
    length = math.hypot(x * scale, y * scale)
    near_one = 0.5 * math.log1p((large - 1) * (large + 1) + small * small)
    far = math.log(length) + where(scale < 1, 4 * _LOG_2, where(scale > 1, -108 * _LOG_2, 0.0))
    return complex(where((length > 0.7) & (length < 1.7), near_one, far), angle(z))


def log2(z: Any) -> Any:
    return log(z) / _LOG_2


def log10(z: Any) -> Any:
    return log(z) / _LOG_10


def power(a: Any, b: Any) -> Any:
    if b == 0:
        return complex(1, 0)
    if a == 0:
        return complex(0, 0) if b.real > 0 else complex(math.nan, math.nan)
    if b.imag == 0 and abs(b.real) < 100 and b.real == math.trunc(b.real):  # As NumPy and Python do.
        return whole_power(a, int(b.real))
    return exp(complex(b) * log(a))


def whole_power(z: Any, exponent: Any) -> Any:
    result = dtype_of(z).type(1)
    count, is_first = abs(int(exponent)), True
    while count > 0:
        if count & 1:
            result = where(is_first, z, result * z)  # Even 1 * z makes NaN of an infinity's other part.
            is_first = False
        count >>= 1
        z *= z
    return 1 / result if exponent < 0 else result


def _turned(z: Any) -> Any:
    return complex(-z.imag, z.real)


def _turned_back(z: Any) -> Any:
    return complex(z.imag, -z.real)


def _hyperbolic(z: Any, first: Any, second: Any) -> Any:
    """`first(x) * cos(y) + second(x) * sin(y) * 1j`, where a zero factor wins over any other."""
    x, y = float(z.real), float(z.imag)
    is_large = abs(x) > _LARGEST_EXPONENT  # Where each is half of exp(abs(x)), but for its sign.
    part = where(is_large, x / 2, x)
    left, right = first(part), second(part)
    again = where(is_large, 2 * abs(left), 1.0)
    real = where(math.isfinite(y) | (math.isfinite(x) & (left != 0)), left * math.cos(y) * again, left)
    is_zero = (y == 0) | ((right == 0) & (not math.isfinite(y)))
    return complex(
        real, where(is_zero, where(y == 0, y, 0.0) * math.copysign(1.0, right), right * math.sin(y) * again)
    )


def sinh(z: Any) -> Any:
    return _hyperbolic(z, math.sinh, math.cosh)


def cosh(z: Any) -> Any:
    return _hyperbolic(z, math.cosh, math.sinh)


def tanh(z: Any) -> Any:
    x, y = float(z.real), float(z.imag)
    t, u, fall = math.tanh(x), math.tan(y), 1 / math.cosh(x)
    divisor = 1 + (t * u) * (t * u)
    is_lost = (x == 0) | math.isinf(x)
    real = where(is_lost, t, t * (1 + u * u) / divisor)
    imag = where(math.isinf(x) & (u != u), 0.0, u / divisor * fall * fall)
    return complex(real, where(y == 0, y, imag))


def sin(z: Any) -> Any:
    return _turned_back(sinh(_turned(z)))


def cos(z: Any) -> Any:
    return cosh(_turned(z))


def tan(z: Any) -> Any:
    return _turned_back(tanh(_turned(z)))
