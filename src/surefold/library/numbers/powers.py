"""Integer powers and their kin, and float powers with small constant exponents."""

import math
from typing import Any

import numpy as np

from surefold.library.elementary.powers import half_power
from surefold.library.intrinsics import dtype_of, fma, likely, where, wrap


def integer_power(base: Any, exponent: Any) -> Any:
    """Never squares more than the result needs, so it overflows only if the result does."""
    result = base * 0 + 1
    while exponent > 0:
        if exponent & 1:
            result *= base
        exponent >>= 1
        if exponent > 0:
            base *= base
    return result


def wrapping_power(base: Any, exponent: Any) -> Any:
    """The low 64 bits of the power."""
    if exponent < 0:
        raise ValueError(f"integers to negative powers are not allowed, and the power is {exponent}")
    result, square = np.uint64(1), wrap(base, np.uint64)
    while exponent > 0:
        if exponent & 1:
            result = wrap(result * square, np.uint64)
        exponent >>= 1
        square = wrap(square * square, np.uint64)
    return result


def _modular_inverse(number: int, modulus: int) -> int:
    """By the extended Euclidean algorithm. The modulus is positive."""
    a, b, factor, next_factor = modulus, number % modulus, 0, 1
    while b:
        factor, next_factor = next_factor, (factor - a // b * next_factor % modulus) % modulus
        a, b = b, a % b
    if a != 1:
        raise ValueError("base is not invertible for the given modulus")
    return factor


def modular_power(base: int, exponent: int, modulus: int) -> int:
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    if exponent < 0:
        base, exponent = _modular_inverse(base, abs(modulus)), -exponent
    result = 1 % modulus
    base %= modulus
    while exponent > 0:
        if exponent & 1:
            result = result * base % modulus
        exponent >>= 1
        base = base * base % modulus
    return result


def integer_sqrt(n: int) -> int:
    if n < 0:
        raise ValueError(f"isqrt() needs a number that is not negative, not {n}")
    root = min(int(math.sqrt(n)), 2**32 - 1)  # Rounding makes it at most one too large.
    return where(root * root > n, root - 1, root)  # type: ignore[no-any-return]


def permutations(n: int, k: Any = None) -> int:
    count = n if k is None else k
    if n < 0 or count < 0:
        raise ValueError(f"the numbers must not be negative, but are {n} and {count}")
    product = int(count <= n)
    for factor in range(n - count + 1, n + 1 if count <= n else 0):
        product *= factor
    return product


def factorial(n: int) -> int:
    return permutations(n)


def combinations(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError(f"the numbers must not be negative, but are {n} and {k}")
    ways = int(k <= n)
    for taken in range(1, min(k, n - k) + 1):
        shared = math.gcd(ways, taken)  # Dividing first keeps every value below the result.
        ways = ways // shared * ((n - taken + 1) // (taken // shared))
    return ways


def _product(a: Any, b: Any) -> tuple[Any, Any]:
    """Each is a float and its rounding error."""
    high = a[0] * b[0]
    return high, fma(a[0], b[1], fma(a[1], b[0], fma(a[0], b[0], -high)))


def _whole_power(x: Any, count: int) -> tuple[Any, Any]:
    if count == 1:
        return x, 0.0
    half = _whole_power(x, count // 2)
    square = _product(half, half)
    return _product(square, (x, 0.0)) if count % 2 else square


def small_power(x: Any, exponent: float) -> Any:
    """The exponent is a constant multiple of a half. Within 2 ulp, without a logarithm."""
    if exponent == 0.5:
        return np.sqrt(x)
    if exponent == -1:
        return 1 / x
    if exponent == -0.5:
        return 1 / half_power(x)
    if exponent == 1.5:
        return abs(x) * half_power(x)
    if exponent > 0 or dtype_of(x) == np.float32:
        return _by_products(x, exponent)
    steps = 2 * int(-64 / exponent)  # Even, so that a half power of the scale is exact.
    reach = 2.0 ** (7 * steps)
    if likely(((abs(x) > 1 / reach) | (x == 0)) & (abs(x) < reach)):
        return _by_products(x, exponent)
    # The positive power might leave the normal range, though its reciprocal does not.
    down, undo = 2.0**-steps, 2.0 ** int(steps * exponent)
    return _by_products(x * where(abs(x) > 1, down, 1 / down), exponent) * where(abs(x) > 1, undo, 1 / undo)


def _by_products(x: Any, exponent: float) -> Any:
    count = int(abs(exponent))
    wide = np.float64(x)
    if count == abs(exponent):
        high, low = _whole_power(wide, count)
    else:
        high, low = _product(_whole_power(abs(wide), count), (half_power(wide), 0.0))
    plain = high if exponent > 0 else 1 / high
    if dtype_of(x) == np.float32:
        return plain
    better = high + low if exponent > 0 else fma(plain, fma(-low, plain, fma(-high, plain, 1.0)), plain)
    return np.copysign(where(np.isfinite(better), better, plain), plain)


def integer_ratio(a: Any, b: Any) -> Any:
    """`a / b` for Python's integers: the exact quotient, rounded once."""
    ratio = float(a) / float(b)
    if not likely(abs(float(a)) < where(abs(b) <= 2**53, 2.0**53, 0.0)) and a != 0 and b != 0:
        whole, rest = divmod(abs(a), abs(b))
        scale = 1.0
        for _ in range(128):  # Long division, until there are two bits more than a float holds.
            if whole >= 2**54:
                break
            carry = rest >= abs(b) - rest
            rest = rest - (abs(b) - rest) if carry else 2 * rest
            whole, scale = 2 * whole + carry, scale / 2
        ratio = math.copysign(float(whole | (rest != 0)) * scale, ratio)
    return ratio
