"""Counter-based random numbers: each is a pure function of its seed and counters.

The generator is Philox4x32-7 (Salmon, Moraes, Dror and Shaw, 2011), which needs only 32-bit multiplies.
Seeds and counters are integers, taken modulo 2**64. The values must never change between releases.
"""

import math
from typing import Any

_LOW_32 = 2**32 - 1
_LOW_64 = 2**64 - 1
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = tuple((k * 0x9E3779B9, k * 0xBB67AE85) for k in range(7))

# Each distribution, with each number of counters, has a key of its own.
_UNIFORM, _NORMAL, _INTEGERS = 0, 1, 2
_STREAM_STEP = 0xD1342543DE82EF95

# sin(t) / t in t**2, highest term first: enough of Taylor's series for |t| <= pi/2.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))


def philox(key: Any, first: Any, second: Any) -> tuple[Any, Any, Any, Any]:
    """Four 32-bit words from a 64-bit key and two 64-bit counters."""
    a, b, c, d = first & _LOW_32, first >> 32 & _LOW_32, second & _LOW_32, second >> 32 & _LOW_32
    low_key, high_key = key & _LOW_32, key >> 32 & _LOW_32
    for low_step, high_step in _KEY_STEPS:
        left, right = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b = right >> 32 ^ b ^ (low_key + low_step) & _LOW_32, right & _LOW_32
        c, d = left >> 32 ^ d ^ (high_key + high_step) & _LOW_32, left & _LOW_32
    return a, b, c, d


def _words(distribution: int, seed: Any, counters: Any) -> tuple[Any, Any, Any, Any]:
    """The last two counters fill a block. Earlier ones, which usually change more slowly, renew the key."""
    stream = (4 * len(counters) + distribution) * _STREAM_STEP & _LOW_64
    key = int(seed & _LOW_64 ^ stream)
    for counter in counters[:-2]:
        low, high, _, _ = philox(key, int(counter & _LOW_64), 0)
        key = high << 32 | low
    padded = (0, 0, *counters)
    return philox(key, int(padded[-1] & _LOW_64), int(padded[-2] & _LOW_64))


def _fraction(high: Any, low: Any) -> Any:
    """A multiple of 2**-53 in [0, 1), from parts small enough for every processor's vector conversion."""
    return (high >> 1) * 2.0**-31 + (low >> 10) * 2.0**-53


def uniform(seed: int, *counters: int) -> Any:
    """A float64 drawn uniformly from [0, 1). The same arguments always give the same number."""
    a, b, _, _ = _words(_UNIFORM, seed, counters)
    return _fraction(a, b)


def normal(seed: int, *counters: int) -> Any:
    """A float64 drawn from the standard normal distribution. The same arguments always give the same one."""
    a, b, c, d = _words(_NORMAL, seed, counters)
    # Box and Muller's method. Half a turn gives the sine all its values, and needs no range reduction.
    angle = (_fraction(c, d) - 0.5) * math.pi
    square = angle * angle
    series = _SINE[0] * square + _SINE[1]
    for coefficient in _SINE[2:]:
        series = series * square + coefficient
    return math.sqrt(-2.0 * math.log(1.0 - _fraction(a, b))) * (angle * series)


def integers(low: int, high: int, seed: int, *counters: int) -> Any:
    """An integer drawn uniformly from `low` up to, but not including, `high`.

    Probabilities differ by less than one part in 2**32. The same arguments always give the same number.
    """
    if low >= high:
        raise ValueError(f"integers needs low < high, since high is excluded, but got {low} and {high}")
    a, b, c, d = _words(_INTEGERS, seed, counters)
    count = int(high - low)
    # Either way, the offset is the floor of `count` times a random binary fraction.
    if high - low >> 32 == 0:
        narrow = count & _LOW_32
        return int(low) + (a * narrow + (b * narrow >> 32) >> 32)
    wide = count & _LOW_64
    leading = a << 32 | b
    carried = (c << 32 | d) * wide >> 64
    return int(low) + (leading * count >> 64) + ((leading * wide + carried) & _LOW_64 < carried)
