"""Counter-based random numbers: each is a pure function of its seed and counters.

The generator is Philox4x32-7 (Salmon, Moraes, Dror and Shaw, 2011), which needs only 32-bit multiplies.
Seeds and counters are integers, taken modulo 2**64. The values must never change between releases.
"""

import math
from typing import Any

import numpy as np

_LOW_32 = 2**32 - 1
_LOW_64 = 2**64 - 1
_UNIT_31, _UNIT_53 = 2.0**-31, 2.0**-53
_MIDDLE_31 = (2**31 - 1) / 2
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = tuple((k * 0x9E3779B9, k * 0xBB67AE85) for k in range(7))

# Each distribution, with each number of counters, has a key of its own.
_UNIFORM, _NORMAL, _INTEGERS = 0, 1, 2
_STREAM_STEP = 0xD1342543DE82EF95

# sin(t) / t in t**2, highest term first: Taylor's series, within 1e-13 for |t| <= pi/2.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8, -1, -1))


def _product(word: Any, multiplier: int) -> tuple[Any, Any]:
    """Its high and low halves. A multiply of its own for the low one keeps the rounds in 32-bit lanes."""
    return word * multiplier >> 32, word * (multiplier - 2**32) & _LOW_32


def philox(key: Any, first: Any, second: Any) -> tuple[Any, Any, Any, Any]:
    """Four 32-bit words from a 64-bit key and two 64-bit counters."""
    a, b, c, d = first & _LOW_32, first >> 32 & _LOW_32, second & _LOW_32, second >> 32 & _LOW_32
    low_key, high_key = key & _LOW_32, key >> 32 & _LOW_32
    for low_step, high_step in _KEY_STEPS:
        left_high, left_low = _product(a, _MULTIPLIERS[0])
        right_high, right_low = _product(c, _MULTIPLIERS[1])
        a, b = right_high ^ (b ^ (low_key + low_step) & _LOW_32), right_low
        c, d = left_high ^ (d ^ (high_key + high_step) & _LOW_32), left_low
    return a, b, c, d


def _require_integers(numbers: Any) -> None:
    for number in numbers:
        if not isinstance(number, (int, np.integer)):
            raise TypeError(
                "sf.random takes single integers as its seed, counters and bounds. For an array of draws,"
                " write sf.map(lambda i: sf.random.uniform(seed, i), np.arange(n))"
            )


def _words(distribution: int, seed: Any, counters: Any, shared_bits: int = 0) -> tuple[Any, Any, Any, Any]:
    """The last two counters fill a block. Earlier ones, which usually change more slowly, renew the key.

    Draws that differ only in the last counter's lowest `shared_bits` get the same block.
    """
    _require_integers((seed, *counters))
    stream = (4 * len(counters) + distribution) * _STREAM_STEP & _LOW_64
    key = int(seed & _LOW_64 ^ stream)
    for counter in counters[:-2]:
        low, high, _, _ = philox(key, int(counter & _LOW_64), 0)
        key = high << 32 | low
    padded = (0, 0, *counters)
    return philox(key, int(padded[-1] & _LOW_64) >> shared_bits, int(padded[-2] & _LOW_64))


def _fraction(high: Any, low: Any) -> Any:
    """A multiple of 2**-53 in [0, 1)."""
    return ((high << 21) + (low >> 11)) * _UNIT_53


def halves(seed: int, *counters: int) -> Any:
    """The high and low 32 bits of the word that `uniform` cuts to 53."""
    # A block holds two draws, so last counters of 0 and 1 together cost no more than one.
    a, b, c, d = _words(_UNIFORM, seed, counters, shared_bits=1)
    odd = (0, *counters)[-1] & 1 == 1
    return c if odd else a, d if odd else b


def uniform(seed: int, *counters: int) -> float:
    """A float64 drawn uniformly from [0, 1). The same arguments always give the same number."""
    return _fraction(*halves(seed, *counters))  # type: ignore[no-any-return]


def normal(seed: int, *counters: int) -> float:
    """A float64 drawn from the standard normal distribution. The same arguments always give the same one."""
    a, b, c, _ = _words(_NORMAL, seed, counters)
    # Box and Muller's method. Half a turn gives the sine all its values, and needs no range reduction.
    angle = ((c >> 1) - _MIDDLE_31) * (_UNIT_31 * math.pi)
    square = angle * angle
    series = _SINE[0] * square + _SINE[1]
    for coefficient in _SINE[2:]:
        series = series * square + coefficient
    return math.sqrt(-2.0 * math.log(1.0 - _fraction(a, b))) * (angle * series)  # type: ignore[no-any-return]


def integers(low: int, high: int, seed: int, *counters: int) -> int:
    """An integer drawn uniformly from `low` up to, but not including, `high`.

    Probabilities differ by less than one part in 2**32. The same arguments always give the same number.
    """
    _require_integers((low, high))
    if low >= high:
        raise ValueError(f"integers needs low < high, since high is excluded, but got {low} and {high}")
    if high > 2**64 or low < -(2**63) or (low < 0 and high > 2**63):
        raise OverflowError("integers needs a range that fits in int64 or in uint64")
    return int(low) + offset(int((high - low) & _LOW_64), seed, *counters)  # type: ignore[no-any-return]


def offset(count: Any, seed: int, *counters: int) -> Any:
    """An integer below `count`."""
    a, b, c, d = _words(_INTEGERS, seed, counters)
    leading = a << 32 | b
    # The offset is the floor of `count` times a random binary fraction.
    if count == 0:  # That is, 2**64.
        return leading
    if count <= _LOW_32:
        narrow = count & _LOW_32
        return a * narrow + (b * narrow >> 32) >> 32
    carried = (c << 32 | d) * count >> 64
    return (leading * count >> 64) + ((leading * count + carried) & _LOW_64 < carried)
