"""`combinations`, `permutations` and `product` of `itertools`.

Each is given its items at once, as in Python. If `r` is a constant, its tuples need no memory.
"""

from typing import Any

import numpy as np

from surefold.library.intrinsics import extent, is_constant
from surefold.library.python import tuples

_MOST_NESTED = 4
_LONGEST_UNROLLED = 16


def _checked(r: Any) -> Any:
    if r < 0:
        raise ValueError("r must be non-negative")
    return r


def _picked(pool: Any, places: Any, r: Any) -> Any:
    if is_constant(r) and r <= _LONGEST_UNROLLED:
        return tuple(pool[places[k]] for k in range(r))
    return tuples.made(pool[places[k]] for k in range(r))


def combinations(pool: Any, r: Any, gap: int) -> Any:
    """`gap` is the least step from one position to the next: 0 with replacement, and 1 without."""
    if is_constant(_checked(r)) and 0 < r <= _MOST_NESTED:
        return _nested(pool, r, gap, 0, ())
    return _rising(pool, r, gap)


def _nested(pool: Any, r: int, gap: int, start: int, chosen: Any) -> Any:
    for k in range(start, len(pool)):
        if len(chosen) + 1 == r:
            yield (*chosen, pool[k])
        else:
            yield from _nested(pool, r, gap, k + gap, (*chosen, pool[k]))


def _rising(pool: Any, r: Any, gap: int) -> Any:
    size = len(pool)
    if r and (r - 1) * gap >= size:
        return
    places = np.empty(extent(r), np.int64)
    for k in range(r):
        places[k] = k * gap
    while True:
        yield _picked(pool, places, r)
        at = r - 1
        while at >= 0 and places[at] == size - 1 - (r - 1 - at) * gap:
            at -= 1
        if at < 0:
            return
        places[at] += 1
        for k in range(at + 1, r):
            places[k] = places[k - 1] + gap


def permutations(pool: Any, r: Any) -> Any:
    return _arranged(pool, len(pool) if r is None else _checked(r))


def _arranged(pool: Any, r: Any) -> Any:
    """In lexicographic order of positions. Those that are not picked stay in rising order."""
    size = len(pool)
    if r > size:
        return
    places = np.empty(extent(size), np.int64)
    for k in range(size):
        places[k] = k
    while True:
        yield _picked(pool, places, r)
        _reverse(places, r)
        at = size - 2
        while at >= 0 and places[at] > places[at + 1]:
            at -= 1
        if at < 0:
            return
        other = size - 1
        while places[other] < places[at]:
            other -= 1
        places[at], places[other] = places[other], places[at]
        _reverse(places, at + 1)


def _reverse(places: Any, start: int) -> None:
    last = len(places) - 1
    for k in range((last + 1 - start) // 2):
        places[start + k], places[last - k] = places[last - k], places[start + k]


def product(iterables: Any) -> Any:
    return _odometer([tuples.made(each) for each in iterables])


def _odometer(pools: Any) -> Any:
    if not all(pools):
        return
    places = np.zeros(len(pools), np.int64)
    while True:
        yield tuples.made(pools[k][places[k]] for k in range(len(places)))
        at = len(places) - 1
        while at >= 0 and places[at] == len(pools[at]) - 1:
            places[at] = 0
            at -= 1
        if at < 0:
            return
        places[at] += 1
