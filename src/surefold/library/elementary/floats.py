"""What the families share: each type's constants, polynomials, and powers of two."""

from typing import Any

import numpy as np

from surefold.library.elementary import double, single
from surefold.library.intrinsics import dtype_of, fma, from_bits


def constants_for(x: Any) -> Any:
    if dtype_of(x) == np.float32:
        return single
    return double


def _group(coefficients: Any, powers: Any) -> Any:
    total = coefficients[0]
    for k in tuple(range(1, len(coefficients))):
        total = fma(powers[k], coefficients[k], total)
    return total


def polynomial(x: Any, coefficients: Any) -> Any:
    """Horner's rule, over groups of terms if it is long. The constant term is added last, for accuracy.

    Groups shorten the chain of dependent steps, and NEON must copy a register for each constant addend.
    """
    if len(coefficients) < 7:
        total = fma(x, coefficients[-1], coefficients[-2])
        for coefficient in coefficients[-3::-1]:
            total = fma(total, x, coefficient)
        return total
    square = x * x
    powers = (1.0, x, square, square * x, square * square)
    size = 3 if len(coefficients) < 12 else 4
    starts = tuple(range(1, len(coefficients), size))
    total = _group(coefficients[starts[-1] :], powers)
    for start in starts[-2::-1]:
        total = fma(total, powers[size], _group(coefficients[start : start + size], powers))
    return fma(total, x, coefficients[0])


def odd_series(x: Any, coefficients: Any) -> Any:
    """x + x**3 * P(x**2)."""
    square = x * x
    return fma(x * square, polynomial(square, coefficients), x)


def clamped(x: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(x, low), high)


def power_of_two(biased_exponent: Any, c: Any) -> Any:
    """Bits above the exponent field and the sign are ignored."""
    return from_bits(biased_exponent << c.FRACTION_BITS, c.FLOAT)


def two_factors(twice_biased_exponent: Any, c: Any) -> tuple[Any, Any]:
    """A power of two that may be out of range, as two that are not: only the last product rounds."""
    half = twice_biased_exponent >> 1
    return power_of_two(half, c), power_of_two(twice_biased_exponent - half, c)
