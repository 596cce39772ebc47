"""The functions of Python's `random`."""

import bisect
import math
from typing import Any

import numpy as np

from surefold.library.draws import bits, variates
from surefold.library.draws.sampling import added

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


def sample(source: Any, population: Any, k: Any) -> Any:
    """Positions in the population. As in Python, a small one is a pool; a large one may repeat."""
    count = len(population)
    if not 0 <= k <= count:
        raise ValueError("Sample larger than population or is negative")
    picks, room = np.empty(k, np.int64), 0 if k <= 5 else 4
    while 0 < room < 3 * k:
        room *= 4
    is_pool = count <= 21 + room
    others = np.empty(count if is_pool else 2 * k + 1, np.int64)
    for i in range(len(others)):
        others[i] = i if is_pool else -1
    for i in range(k):
        while True:
            at = np.int64(_below(source, count - i if is_pool else count))
            if is_pool or added(others, at):
                break
        picks[i] = others[at] if is_pool else at
        if is_pool:
            others[at] = others[count - i - 1]
    return picks


def choices(source: Any, population: Any, weights: Any = None, *, cum_weights: Any = None, k: Any = 1) -> Any:
    """Positions in the population."""
    count, picks = len(population), np.empty(max(k, 0), np.int64)
    if weights is None and cum_weights is None:
        for i in range(k):
            picks[i] = math.floor(random(source) * count)
            if not count:
                raise IndexError("Cannot choose from an empty sequence")
        return picks
    if weights is not None and cum_weights is not None:
        raise TypeError("Cannot specify both weights and cumulative weights")
    given = np.asarray(cum_weights if weights is None else weights)
    if len(given) != count:
        raise ValueError("The number of weights does not match the population")
    if not count:
        raise IndexError("Cannot choose from an empty sequence")
    steps = bits.stored(given + 0.0)
    for i in range(1, 0 if weights is None else count):
        steps[i] += steps[i - 1]
    if not 0 < steps[count - 1] < math.inf:
        raise ValueError("Total of weights must be finite, and greater than zero")
    for i in range(k):
        picks[i] = bisect.bisect_right(steps, random(source) * steps[count - 1], 0, count - 1)
    return picks
