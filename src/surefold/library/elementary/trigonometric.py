"""sin, cos and tan: |x| = quadrant * pi/2 + r, with |r| <= pi/4. An angle's sin and cos share their work."""

from typing import Any

import numpy as np

from surefold.library.elementary import double
from surefold.library.elementary.floats import constants_for, odd_series, polynomial
from surefold.library.elementary.pairs import exact_product, multiply, ordered_sum
from surefold.library.intrinsics import float_bits, fma, from_bits, rarely, where

_WORD = 2**64 - 1
_UNIT_105, _UNIT_126 = 2.0**-105, 2.0**-126


def _digits(position: Any, c: Any) -> Any:
    """Three words of 2/pi from a bit position on, by a barrel shift, which compiles faster than indexing."""
    words, index = c.TWO_OVER_PI_WORDS, position >> 6
    for distance in c.WORD_SHIFTS:
        moves = index >= distance
        index = where(moves, index - distance, index)
        moved: Any = ()
        for k in tuple(range(len(words) - distance)):
            moved = (*moved, where(moves, words[k + distance], words[k]))
        words = moved
    left, right = position & 63, ~position & 63
    digits: Any = ()
    for k in (0, 1, 2):
        digits = (*digits, (words[k] << left | words[k + 1] >> 1 >> right) & _WORD)
    return digits


def _reduced_huge(a: Any, c: Any) -> tuple[Any, Any, Any]:
    """Payne and Hanek's reduction, in float64: only 192 bits of 2/pi affect a * 2/pi modulo 4."""
    bits = float_bits(a)
    mantissa = bits & double.FRACTION_MASK | 2**52
    top, middle, bottom = _digits(max(np.int64(bits >> 52) - 1013, 0), c)
    carried = mantissa * bottom >> 64
    low = (mantissa * middle + carried) & _WORD
    high = (mantissa * top + (mantissa * middle >> 64) + (low < carried) + 2**61) & _WORD

    # `high` holds the nearest quadrant in two bits, then the fraction plus a half, which `low` continues.
    leading = np.float64(high >> 10 & 2**52 - 1) / 2**52 - 0.5
    fraction, rest = ordered_sum(leading, np.float64((high & 1023) << 43 | low >> 21) * _UNIT_105)
    r, r_low = multiply((fraction, fma(np.float64(low & 2**21 - 1), _UNIT_126, rest)), double.HALF_PI[:2])
    r, r_low = ordered_sum(r, r_low + (a - a))  # An infinite angle gives NaN.
    return high >> 62, r, r_low


def _reduced(a: Any, c: Any) -> tuple[Any, Any, Any]:
    """An integer whose low two bits are the quadrant, and r as a pair."""
    rounded = fma(a, c.TWO_OVER_PI, c.ROUNDER)
    n = rounded - c.ROUNDER
    quadrant = float_bits(rounded)
    head = fma(n, -c.HALF_PI[0], a)
    r = fma(n, -c.HALF_PI[2], fma(n, -c.HALF_PI[1], head))
    middle, middle_low = exact_product(n, -c.HALF_PI[1])
    near, near_low = ordered_sum(head, middle)
    r_low = fma(n, -c.HALF_PI[2], (near - r) + (near_low + middle_low))
    if rarely(a > c.ANGLE_LIMIT):
        turns, wide, wide_low = _reduced_huge(np.float64(a), c)
        quadrant = float_bits(c.FLOAT(turns) + c.ROUNDER)
        r = c.FLOAT(wide)
        r_low = c.FLOAT(wide - r + wide_low)
    return quadrant, r, r_low


def _sine_and_cosine(r: Any, c: Any) -> tuple[Any, Any]:
    square = r * r
    return odd_series(r, c.SIN), fma(square, polynomial(square, c.COS), 1.0)


def _is_even(quadrant: Any, c: Any) -> Any:
    """Tested at the float's width: a narrower integer would have to be packed and unpacked."""
    return quadrant << c.SIGN_POSITION & c.WORD_MASK == 0


def _flipped(value: Any, sign_bits: Any, c: Any) -> Any:
    return from_bits(float_bits(value) ^ sign_bits & c.SIGN_MASK, c.FLOAT)


def sin(x: Any) -> Any:
    c = constants_for(x)
    quadrant, r, _ = _reduced(abs(x), c)
    sine, cosine = _sine_and_cosine(r, c)
    return _flipped(
        where(_is_even(quadrant, c), sine, cosine), quadrant << c.SIGN_POSITION - 1 ^ float_bits(x), c
    )


def cos(x: Any) -> Any:
    c = constants_for(x)
    quadrant, r, _ = _reduced(abs(x), c)
    sine, cosine = _sine_and_cosine(r, c)
    return _flipped(where(_is_even(quadrant, c), cosine, sine), quadrant + 1 << c.SIGN_POSITION - 1, c)


def tan(x: Any) -> Any:
    c = constants_for(x)
    quadrant, r, r_low = _reduced(abs(x), c)
    square = r * r
    tail = fma(r * square, polynomial(square, c.TAN), fma(r_low, square, r_low))
    tangent, tangent_low = ordered_sum(r, tail)
    inverse = -1.0 / tangent
    inverse = fma(inverse, fma(inverse, tangent_low, fma(inverse, tangent, 1.0)), inverse)
    return _flipped(where(_is_even(quadrant, c), tangent, inverse), float_bits(x), c)
