"""`shuffle`, `permutation` and `choice`."""

import math
from typing import Any

import numpy as np

from surefold.library.draws.bits import fraction, masked, stored, up_to
from surefold.library.draws.distributions import integer_type, is_number, room_for

_TOLERANCES = math.sqrt(2.0**-52), math.sqrt(2.0**-23)  # Of a sum of float64 and of float32 probabilities.


def _swap_down(source: Any, x: Any, last: Any, pick: Any) -> None:
    """Fisher and Yates's shuffle, from the end down to position `last`."""
    for i in range(len(x) - 1, last - 1, -1):
        j = pick(source, i)
        if isinstance(x[i], np.void):  # A record is a view.
            x[i], x[j] = x[j], x[i].copy()
        elif x.ndim == 1:
            x[i], x[j] = x[j], x[i]
        elif i != j:
            kept = stored(x[j])
            x[j] = x[i]
            x[i] = kept


def shuffle(source: Any, x: Any) -> None:
    if not isinstance(x, np.ndarray) or x.ndim == 0:
        raise TypeError("in a kernel, shuffle takes an array with at least one axis")
    if x.size:
        _swap_down(source, x, 1, masked)


def permutation(source: Any, x: Any) -> Any:
    if isinstance(x, (int, np.integer)):
        order = stored(np.arange(x, dtype=np.result_type(x, integer_type(source))))
        shuffle(source, order)
        return order
    return np.asarray(x)[permutation(source, len(x))]


def _probabilities(p: Any, count: Any) -> Any:
    given = np.asarray(p)
    if given.ndim != 1:
        raise ValueError("p must be 1-dimensional")
    if len(given) != count:
        raise ValueError("a and p must have same size")
    weights = stored(given.astype(np.float64))
    total = np.sum(weights)
    if total != total:
        raise ValueError("Probabilities contain NaN")
    if np.any(weights < 0):
        raise ValueError("Probabilities are not non-negative")
    if abs(total - 1.0) > _TOLERANCES[1 if given.dtype == np.float32 else 0]:
        raise ValueError("Probabilities do not sum to 1")
    return weights


def _weighted(source: Any, weights: Any, out: Any) -> None:
    steps, total = np.empty(len(weights)), np.float64(0)
    for k in range(len(weights)):  # In order, as NumPy adds them.
        total += weights[k]
        steps[k] = total
    steps /= total
    for k in range(len(out)):
        out[k] = np.searchsorted(steps, fraction(source), side="right")


def _weighted_distinct(source: Any, weights: Any, out: Any) -> None:
    if np.count_nonzero(weights) < len(out):
        raise ValueError("Fewer non-zero entries in p than size")
    found = 0
    while found < len(out):
        _weighted(source, weights, out[found:])
        for k in range(found, len(out)):
            if weights[out[k]] > 0:
                weights[out[k]] = 0.0
                out[found] = out[k]
                found += 1


def _distinct(source: Any, count: Any, out: Any, shuffles: Any) -> None:
    if source.style in ("RandomState", "Numba"):
        out[:] = permutation(source, count)[: len(out)]
    elif count > 10000 and len(out) > count // (50 if shuffles else 20):
        order = stored(np.arange(count))
        _swap_down(source, order, max(count - len(out), 1), up_to)
        out[:] = order[count - len(out) :]
    else:  # Floyd's algorithm, with a hash set.
        seen = stored(np.full(2 * len(out) + 1, -1))
        for k in range(len(out)):
            most = count - len(out) + k
            pick = np.int64(up_to(source, most))
            while not added(seen, pick):
                pick = np.int64(most)
            out[k] = pick
        if shuffles:
            _swap_down(source, out, 1, up_to)


def added(seen: Any, value: Any) -> Any:
    """Whether the value was new to a hash set, whose free places hold -1."""
    at = ((int(value) * 0x9E3779B97F4A7C15 & 2**64 - 1) >> 1) % len(seen)
    while seen[at] not in (-1, value):
        at = at + 1 if at + 1 < len(seen) else 0
    is_new = seen[at] == -1
    seen[at] = value
    return is_new


def choice(
    source: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None, *, shuffle: Any = True
) -> Any:
    if is_number(a) and not isinstance(a, (int, np.integer)):
        raise ValueError("a must be a sequence or an integer")
    count = int(a) if is_number(a) else len(a)
    picks = room_for(size, integer_type(source))
    flat = picks.reshape(-1)
    if count <= 0 and len(flat):
        raise ValueError("a cannot be empty, or less than 1, unless no samples are taken")
    weights = None if p is None else _probabilities(p, count)
    if not replace and len(flat) > count:
        raise ValueError("Cannot take a larger sample than population when replace is False")
    if weights is not None:
        if replace:
            _weighted(source, weights, flat)
        else:
            _weighted_distinct(source, weights, flat)
    elif replace:
        for k in range(len(flat)):
            flat[k] = up_to(source, max(count - 1, 0))
    else:
        _distinct(source, count, flat, shuffle)
    if is_number(a):
        return int(picks[0]) if size is None else picks
    if size is None and np.asarray(a).ndim > 1:
        return stored(np.asarray(a)[picks[0]])
    return np.asarray(a)[picks[0] if size is None else picks]


def legacy_choice(source: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    if np.ndim(a) > 1:
        raise ValueError("a must be 1-dimensional")
    return choice(source, a, size, replace, p)
