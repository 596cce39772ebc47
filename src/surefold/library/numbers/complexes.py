"""Division and elementary functions of complex numbers. All but division work in double precision."""

import math
from typing import Any

from surefold.library.intrinsics import where

_LOG_2, _LOG_10 = math.log(2), math.log(10)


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


def sqrt(z: Any) -> Any:
    x, y = float(z.real), float(z.imag)
    larger = math.sqrt(0.5 * abs(x) + 0.5 * math.hypot(x, y))
    smaller = where((larger == 0) | math.isinf(y), larger, abs(y) / (2 * larger))
    return complex(where(x < 0, smaller, larger), math.copysign(where(x < 0, larger, smaller), y))


def exp(z: Any) -> Any:
    return rect(math.exp(z.real), float(z.imag))


def log(z: Any) -> Any:
    x, y = abs(float(z.real)), abs(float(z.imag))
    large, small, length = max(x, y), min(x, y), math.hypot(x, y)
    near_one = 0.5 * math.log1p((large - 1) * (large + 1) + small * small)
    return complex(where((length > 0.7) & (length < 1.7), near_one, math.log(length)), angle(z))


def log2(z: Any) -> Any:
    return log(z) / _LOG_2


def log10(z: Any) -> Any:
    return log(z) / _LOG_10


def power(a: Any, b: Any) -> Any:
    if b == 0:
        return complex(1, 0)
    if a == 0 and b.real > 0:
        return complex(0, 0)
    return exp(complex(b) * log(a))


def whole_power(z: Any, exponent: Any) -> Any:
    result = z * 0 + 1
    count = abs(int(exponent))
    while count > 0:
        if count & 1:
            result *= z
        count >>= 1
        z *= z
    return 1 / result if exponent < 0 else result


def _turned(z: Any) -> Any:
    return complex(-z.imag, z.real)


def _turned_back(z: Any) -> Any:
    return complex(z.imag, -z.real)


def sinh(z: Any) -> Any:
    return complex(math.sinh(z.real) * math.cos(z.imag), math.cosh(z.real) * math.sin(z.imag))


def cosh(z: Any) -> Any:
    return complex(math.cosh(z.real) * math.cos(z.imag), math.sinh(z.real) * math.sin(z.imag))


def tanh(z: Any) -> Any:
    t, u, fall = math.tanh(z.real), math.tan(z.imag), 1 / math.cosh(z.real)
    divisor = 1 + (t * u) * (t * u)
    return complex(t * (1 + u * u) / divisor, u / divisor * fall * fall)


def sin(z: Any) -> Any:
    return _turned_back(sinh(_turned(z)))


def cos(z: Any) -> Any:
    return cosh(_turned(z))


def tan(z: Any) -> Any:
    return _turned_back(tanh(_turned(z)))
