"""CPython's hashes of real numbers and tuples, which Numba's `hash` gives too."""

import math
from typing import Any

import numpy as np

from surefold.library.axes import refuse
from surefold.library.intrinsics import where, wrap

_MODULUS, _BITS = 2**61 - 1, 61
_PRIME_1, _PRIME_2, _PRIME_5 = 11400714785074694791, 14029467366897019727, 2870177450012600261  # xxHash's.


def python_hash(value: Any) -> Any:
    if isinstance(value, tuple):
        return _of_tuple(value)
    is_real = isinstance(value, (int, float, np.integer, np.floating, np.bool_))
    refuse("in a kernel, hash() takes only real numbers and tuples of them", unless=is_real)
    size = (
        _of_float(abs(float(value)))
        if isinstance(value, (float, np.floating))
        else abs(int(value)) % _MODULUS
    )
    return where(value < 0, where(size == 1, -2, -size), size)


def _of_float(size: float) -> Any:
    if size != size:
        raise ValueError("in a kernel, a NaN has no identity to be hashed by")
    if size == math.inf:
        return 314159
    fraction, exponent = math.frexp(size)
    digits, turn = int(fraction * 2.0**53), (exponent - 53) % _BITS  # Doubling is a rotation of 61 bits.
    return ((digits << turn) & _MODULUS) | (digits >> (_BITS - turn))


def _of_tuple(items: Any) -> Any:
    total = _PRIME_5
    for item in items:
        total = wrap(total + python_hash(item) * _PRIME_2, np.uint64)
        total = wrap(((total << 31) | (total >> 33)) * _PRIME_1, np.uint64)
    total = wrap(total + (len(items) ^ _PRIME_5 ^ 3527539), np.int64)
    return where(total == -1, 1546275796, total)
