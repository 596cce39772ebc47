"""The functions of Python's `random`."""

import math
from typing import Any

import numpy as np

from surefold.library.draws import bits, variates

_KINDERMAN_MONAHAN = 4 * math.exp(-0.5) / math.sqrt(2.0)


def random(source: Any) -> Any:
    return float(bits.fraction(source))


def uniform(source: Any, a: Any, b: Any) -> Any:
    return a + (b - a) * random(source)


def expovariate(source: Any, lambd: Any) -> Any:
    drawn = float(variates.exponential(source, 1.0))
    if lambd == 0:
        raise ZeroDivisionError("float division by zero")
    return drawn / lambd


def gauss(source: Any, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    if source.style != "RandomState":
        return mu + float(variates.standard_normal(source)) * sigma
    if source.has_spare[0]:
        source.has_spare[0] = 0
        return mu + float(source.spare[0]) * sigma
    angle = random(source) * math.tau
    radius = np.sqrt(-2.0 * bits.log(source, 1.0 - random(source)))
    source.has_spare[0], source.spare[0] = 1, bits.in_libm("sin", angle) * radius
    return mu + float(bits.in_libm("cos", angle) * radius) * sigma


def normalvariate(source: Any, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    if source.style != "RandomState":
        return gauss(source, mu, sigma)
    while True:
        u, v = random(source), 1.0 - random(source)
        z = _KINDERMAN_MONAHAN * (u - 0.5) / v
        if z * z / 4.0 <= -bits.log(source, v):
            return mu + z * sigma


def gammavariate(source: Any, alpha: Any, beta: Any) -> Any:
    return float(variates.python_gamma(source, np.float64(alpha), np.float64(beta)))


def betavariate(source: Any, alpha: Any, beta: Any) -> Any:
    return float(variates.python_beta(source, np.float64(alpha), np.float64(beta)))


def _below(source: Any, count: Any) -> Any:
    """Python takes a word's high bits, as many as `count` has, and puts the first word lowest."""
    if source.style == "stream":
        return bits.up_to(source, count - 1)
    width = bits.all_ones(count).bit_count()
    while True:
        found = bits.next_32(source) >> max(32 - width, 0)
        if width > 32:
            found |= (bits.next_32(source) >> (64 - width & 31)) << 32
        if found < count:
            return found


def randrange(source: Any, start: Any, stop: Any = None, step: Any = 1) -> Any:
    numbers = range(start) if stop is None else range(start, stop, step)
    if len(numbers) == 0:
        raise ValueError("empty range for randrange()")
    return numbers.start + numbers.step * _below(source, len(numbers))


def randint(source: Any, a: Any, b: Any) -> Any:
    return randrange(source, a, b + 1)


def choice(source: Any, seq: Any) -> Any:
    if len(seq) == 0:
        raise IndexError("Cannot choose from an empty sequence")
    return seq[_below(source, len(seq))]


def shuffle(source: Any, x: Any) -> None:
    for i in range(len(x) - 1, 0, -1):
        j = _below(source, i + 1)
        x[i], x[j] = x[j], x[i]
