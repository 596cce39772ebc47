"""`decimal.Decimal`, as an integer of 128 bits and a constant scale. Nothing rounds unless it is asked to."""

import math
from typing import Any

import numpy as np

from surefold.library.axes import refuse
from surefold.library.elements.columnar import wide
from surefold.library.intrinsics import at_compile_time, likely

_WORD = 2**64 - 1
_MOST_DIGITS = 38
_EXACT_POWERS = 22  # Of ten, in a float.


class Fixed:
    """`units / 10**scale`."""

    FIELDS = ("units", "scale")

    def __init__(self, units: Any, scale: int) -> None:
        self.units, self.scale = units, scale

    def __add__(self, other: Any) -> Any:
        a, b, scale = _aligned(self, other)
        return Fixed(a + b, scale)

    def __radd__(self, other: Any) -> Any:
        a, b, scale = _aligned(other, self)
        return Fixed(a + b, scale)

    def __sub__(self, other: Any) -> Any:
        a, b, scale = _aligned(self, other)
        return Fixed(a - b, scale)

    def __rsub__(self, other: Any) -> Any:
        a, b, scale = _aligned(other, self)
        return Fixed(a - b, scale)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Fixed):
            return Fixed(self.units * other.units, self.scale + other.scale)
        return Fixed(self.units * _integer(other), self.scale)

    def __rmul__(self, other: Any) -> Any:
        return self * other

    def __truediv__(self, other: Any) -> Any:
        _refuse_division()

    def __rtruediv__(self, other: Any) -> Any:
        _refuse_division()

    def __neg__(self) -> Any:
        return Fixed(-self.units, self.scale)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return Fixed(abs(self.units), self.scale)

    def __bool__(self) -> Any:
        return self.units != 0

    def __eq__(self, other: Any) -> Any:
        a, b, _ = _aligned(self, other)
        return a == b

    def __ne__(self, other: Any) -> Any:
        return not self == other  # noqa: SIM201

    def __lt__(self, other: Any) -> Any:
        a, b, _ = _aligned(self, other)
        return a < b

    def __le__(self, other: Any) -> Any:
        a, b, _ = _aligned(self, other)
        return a <= b

    def __gt__(self, other: Any) -> Any:
        return not self <= other

    def __ge__(self, other: Any) -> Any:
        return not self < other

    def __hash__(self) -> Any:
        """The same at every scale, and an integer's own."""
        if self.scale <= 0:
            return converted(self, 0).units & _WORD
        whole, rest = divmod(self.units, _power(self.scale))
        return (whole + (rest * _power(_MOST_DIGITS - self.scale) >> 64)) & _WORD

    def __int__(self) -> Any:
        if self.scale <= 0:
            return int(np.int64(converted(self, 0).units))
        size = abs(self.units) // _power(self.scale)
        return int(np.int64(size if self.units >= 0 else -size))

    def __float__(self) -> Any:
        units, scale = converted(self, max(self.scale, 0)).units, max(self.scale, 0)
        if scale <= _EXACT_POWERS and likely(-(2**53) <= units <= 2**53):
            return float(np.int64(units)) / float(_power(scale))
        size = _quotient(abs(units), _power(scale) + wide(0)) if units else 0.0
        return size if units >= 0 else -size

    def __round__(self, digits: Any = None) -> Any:
        """Ties go to the even digit."""
        if digits is None:
            return int(round(self, 0))
        scale = _constant(digits)
        if scale >= self.scale:
            return converted(self, scale)
        unit = _power(self.scale - scale)
        whole, rest = divmod(self.units, unit)
        return Fixed(whole + (rest + (whole & 1) > unit // 2), scale)


@at_compile_time
def _power(digits: int) -> int:
    if not 0 <= digits <= _MOST_DIGITS:
        raise ValueError(f"these decimals need more than {_MOST_DIGITS} places: use round(x, places)")
    return int(10**digits)


@at_compile_time
def _constant(digits: Any) -> int:
    return int(digits)


def _refuse_division() -> None:
    refuse(
        "a quotient of decimals is not exact: divide float(a) by float(b), or divide outside", unless=False
    )


def _integer(value: Any) -> Any:
    refuse(
        "a Decimal combines with Decimals and integers: write Decimal('1.5'), or convert it with float()",
        unless=isinstance(value, (int, np.integer, np.bool_)),
    )
    return int(value)


def made(value: Any) -> Any:
    return value if isinstance(value, Fixed) else Fixed(wide(_integer(value)), 0)


def converted(value: Any, scale: int) -> Any:
    """To a scale that loses nothing."""
    value = made(value)
    return Fixed(value.units * _power(scale - value.scale), scale)


def _aligned(first: Any, second: Any) -> Any:
    first, second = made(first), made(second)
    scale = max(first.scale, second.scale)
    return converted(first, scale).units, converted(second, scale).units, scale


def _quotient(size: Any, by: Any) -> Any:
    """Of positive integers, correctly rounded, by long division."""
    exponent, digits = 0, 0
    while by <= size - by:
        by, exponent = by + by, exponent + 1
    if size >= by:
        size, digits = size - by, 1
    while digits < 2**55:
        digits, exponent = 2 * digits, exponent - 1
        if size >= by - size:
            size, digits = size - (by - size), digits + 1
        else:
            size += size
    return math.ldexp(float(digits | (size != 0)), exponent)


def minimum(first: Any, second: Any) -> Any:
    a, b, scale = _aligned(first, second)
    return Fixed(min(a, b), scale)


def maximum(first: Any, second: Any) -> Any:
    a, b, scale = _aligned(first, second)
    return Fixed(max(a, b), scale)
