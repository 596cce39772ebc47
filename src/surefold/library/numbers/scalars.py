"""NumPy's and Python's small functions of numbers."""

import math
from typing import Any

import numpy as np

from surefold.library.arrays.reducing import unwrapped
from surefold.library.axes import refuse
from surefold.library.intrinsics import dtype_of, elementwise, fma, where


def _divided(a: Any, b: Any) -> tuple[Any, Any]:
    rest = np.fmod(a, b)
    crossed = (rest != 0) & ((b < 0) != (rest < 0))
    quotient = (a - rest) / b - where(crossed, 1.0, 0.0)
    return quotient, where(rest == 0, np.copysign(rest, b), where(crossed, rest + b, rest))


def floor_divide(a: Any, b: Any) -> Any:
    quotient, _ = _divided(a, b)
    whole = np.floor(quotient)
    whole = where(quotient - whole > 0.5, whole + 1, whole)  # The quotient is whole but for rounding.
    return where(b == 0, a / b, where(quotient == 0, np.copysign(quotient, a / b), whole))


def remainder(a: Any, b: Any) -> Any:
    return _divided(a, b)[1]


def truncated_remainder(a: Any, b: Any) -> Any:
    rest = abs(a) % abs(b)
    return where(a < 0, -rest, rest)


def nearest_remainder(a: Any, b: Any) -> Any:
    size = abs(b)
    rest = np.fmod(abs(a), size)
    odd = np.fmod(abs(a), 2 * size) >= size
    beyond = (rest > size - rest) | ((rest == size - rest) & odd)
    return np.copysign(1.0, a) * where(beyond, rest - size, rest)


def low_bits(x: Any) -> Any:
    """An integer that equals `int(x)` modulo 2**64."""
    if not np.isfinite(x):
        return int(x)
    rest = np.fmod(np.trunc(x), np.float64(2.0**64))
    return int(where(rest >= 2.0**63, rest - 2.0**64, where(rest < -(2.0**63), rest + 2.0**64, rest)))


def fused(a: Any, b: Any, c: Any) -> Any:
    return fma(a, b, c)


def modf(x: Any) -> tuple[Any, Any]:
    whole = np.trunc(x)
    return np.copysign(where(np.isinf(x), 0.0, x - whole), x), whole


def frexp(x: Any) -> tuple[Any, Any]:
    fraction, exponent = math.frexp(x)
    return dtype_of(x).type(fraction), np.int32(exponent)


def is_integer(x: Any) -> Any:
    return bool(x - np.trunc(x) == 0)


def bit_length(n: Any) -> Any:
    smeared = abs(n) | 0
    for shift in (1, 2, 4, 8, 16, 32):
        smeared |= smeared >> shift
    return smeared.bit_count()


def round_float(x: Any, decimals: Any, as_python: bool) -> Any:
    """Python looks past the rounding of the scaled value, which may make a false tie. NumPy does not."""
    power = 1.0
    for _ in range(min(abs(decimals), 400)):
        power *= 10
    scale = dtype_of(x).type(power)
    scaled = x * scale if decimals >= 0 else x / scale
    whole = np.rint(scaled)
    if not as_python:
        return whole / scale if decimals >= 0 else whole * scale
    if abs(decimals) > 22 and 0.25 < abs(scaled) < 2.0**54:  # The scale is not exact.
        raise OverflowError("round() cannot be exact beyond 22 digits from the point: use np.round")
    error = fma(x, scale, -scaled) if decimals >= 0 else fma(-scaled, scale, x)
    false_tie = (abs(scaled - whole) == 0.5) & (error != 0)
    whole = where(false_tie, np.copysign(scaled + np.copysign(0.5, error), x), whole)
    rounded = whole / scale if decimals >= 0 else whole * scale
    if abs(scaled) >= 2.0**53:
        return x
    return where(
        np.isfinite(rounded) | ~np.isfinite(x), rounded, where(decimals >= 0, x, np.copysign(0.0, x))
    )


def round_integer(n: Any, decimals: Any, as_python: bool) -> Any:
    if decimals >= 0:
        return n
    unit = 10**-decimals
    quotient, rest = divmod(n, unit)
    return (quotient + ((rest > unit - rest) | ((rest == unit - rest) & (quotient % 2 == 1)))) * unit


def fmin(a: Any, b: Any) -> Any:
    return where((b < a) | (a != a), b, a)


def fmax(a: Any, b: Any) -> Any:
    return where((b > a) | (a != a), b, a)


def sign(x: Any) -> Any:
    if dtype_of(x).kind == "c":
        is_real, is_imaginary = np.isinf(x.real) & ~np.isinf(x.imag), np.isinf(x.imag) & ~np.isinf(x.real)
        axis = complex(is_real * np.copysign(1, x.real), is_imaginary * np.copysign(1, x.imag))
        return where(x == 0, x, where(is_real | is_imaginary, dtype_of(x).type(axis), x / abs(x)))
    return where(x > 0, 1, where(x < 0, -1, abs(x)))


def signbit(x: Any) -> Any:
    return np.copysign(1.0, x) < 0


def reciprocal(x: Any) -> Any:
    if dtype_of(x).kind in "fc":
        return 1 / x
    return where(x < 0, -(1 // -x), 1 // x)


def heaviside(x: Any, at_zero: Any) -> Any:
    return where(x > 0, 1.0, where(x < 0, 0.0, where(x == 0, at_zero, x)))


def logaddexp(a: Any, b: Any) -> Any:
    return where(a == b, a + _LOG_2, np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))))


def logaddexp2(a: Any, b: Any) -> Any:
    return where(a == b, a + 1, np.maximum(a, b) + np.log1p(np.exp2(-abs(a - b))) / _LOG_2)


_LOG_2 = math.log(2)


def degrees(x: Any) -> Any:
    return x * (180 / math.pi)


def radians(x: Any) -> Any:
    return x * (math.pi / 180)


def gcd(*numbers: Any) -> Any:
    a: Any = 0
    for number in numbers:
        b = abs(number)
        while b:
            a, b = b, a % b
    return a


def lcm(*numbers: Any) -> Any:
    multiple: Any = 1
    for number in numbers:
        multiple = abs(multiple // max(gcd(multiple, number), 1) * number)
    return multiple


def python_isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    gap = abs(a - b)
    return (a == b) | ((gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol)) & np.isfinite(gap))


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    def near(x: Any, given: Any, relative: Any, absolute: Any) -> Any:
        y = given if np.iscomplexobj(given) else given * 1.0
        close = (abs(x - y) <= absolute + relative * abs(y)) & np.isfinite(y)
        return close | (x == y) | (np.isnan(x) & np.isnan(y) & bool(equal_nan))

    return unwrapped(elementwise(near, a, b, rtol, atol))


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


def array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    if a1.ndim != a2.ndim:
        return False
    return a1.shape == a2.shape and bool(np.all((a1 == a2) | ((a1 != a1) & (a2 != a2) & bool(equal_nan))))


def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    dtype = x.dtype

    def finite(v: Any) -> Any:
        part, largest = dtype_of(v).type, np.finfo(dtype).max
        high, low = part(largest if posinf is None else posinf), part(-largest if neginf is None else neginf)
        return where(v != v, part(nan), where(np.isinf(v), where(v > 0, high, low), v))

    def replaced(v: Any) -> Any:
        if dtype.kind == "c":
            return dtype.type(complex(finite(v.real), finite(v.imag)))
        return finite(v) if dtype.kind == "f" else v

    return unwrapped(elementwise(replaced, x))


def angle(z: Any, deg: Any = False) -> Any:
    turned = unwrapped(np.arctan2(np.imag(z), np.real(z)))
    return turned * where(bool(deg), 180 / math.pi, 1.0)


def sinc(x: Any) -> Any:
    return unwrapped(elementwise(lambda v: where(v == 0, 1.0, np.sin(math.pi * v) / (math.pi * v)), x))


def isposinf(x: Any) -> Any:
    refuse("a complex infinity has no sign", unless=x.dtype.kind != "c")
    return unwrapped(x == math.inf)


def isneginf(x: Any) -> Any:
    refuse("a complex infinity has no sign", unless=x.dtype.kind != "c")
    return unwrapped(x == -math.inf)
