"""A stable sort of real numbers by their bits.

A few counting passes order the keys by enough of their leading bits that ties are rare. Each run that ties
and is still out of order is then sorted by insertion, or, if it is long, in the same way again.
"""

from typing import Any

import numpy as np

from surefold.library.axes import BLOCK, piece, pieces, shares, unsigned_dtype
from surefold.library.intrinsics import (
    bounded,
    converted,
    dtype_of,
    elementwise,
    extent,
    float_bits,
    from_bits,
    generated,
    prange,
    uninitialised,
    where,
    wrap,
)
from surefold.library.primitives.lines import any_true, greatest, least, some

_FEW = 40  # Comparing them is quicker up to here.
_WIDEST_DIGIT = 11
_SPARE_BITS = 11  # Beyond those that would tell evenly spread keys apart. A float's exponent may waste them.


def _key(value: Any) -> Any:
    """Unsigned, and in the same order. Zeros share one, and NaNs the last."""
    dtype = dtype_of(value)
    sign = 1 << (8 * dtype.itemsize - 1)
    if dtype.kind != "f":
        return converted(int(value) + sign * (dtype.kind == "i"), unsigned_dtype(dtype))
    bits = float_bits(value + 0)
    key = where(bits >= sign, bits ^ (2 * sign - 1), bits | sign)
    return wrap(where(value == value, key, 2 * sign - 1), unsigned_dtype(dtype))


def _value(key: Any, dtype: Any) -> Any:
    sign = 1 << (8 * dtype.itemsize - 1)
    if dtype.kind == "f":
        return from_bits(where(key >= sign, key ^ sign, key ^ (2 * sign - 1)), dtype)
    return key != 0 if dtype.kind == "b" else wrap(key - sign * (dtype.kind == "i"), dtype)


def _shares_its_key(value: Any) -> Any:
    return (value != value) | (float_bits(value) == 1 << (8 * dtype_of(value).itemsize - 1))


def _is_long_and_sorted(values: Any) -> Any:
    return len(values) > _FEW and not some(
        generated(extent(len(values) - 1), lambda i: not values[i] <= values[i + 1])
    )


def _keys(values: Any) -> Any:
    """With a second row to work in."""
    keys = uninitialised((2, len(values)), unsigned_dtype(values.dtype))
    for i in prange(len(values)):
        keys[0, i] = _key(values[i])
    return keys


def sort(items: Any) -> None:
    if _is_long_and_sorted(items):
        return
    keys = _keys(items)
    _sort_keys(keys, None)
    if items.dtype.kind == "f" and any_true(elementwise(_shares_its_key, items)):
        _restore(items, keys[0])
    for i in prange(len(items)):
        items[i] = _value(keys[0, i], items.dtype)


def _restore(items: Any, keys: Any) -> None:
    """Gives the zeros and the NaNs keys that decode to what they were, in their first order."""
    zero, nan, sign = 0, len(items), 1 << (8 * items.dtype.itemsize - 1)
    for i in range(len(items)):
        zero, nan = zero + (items[i] < 0), nan - (items[i] != items[i])
    for i in range(len(items)):
        if not abs(items[i]) > 0:
            bits, is_zero = float_bits(items[i]), items[i] == 0
            keys[where(is_zero, zero, nan)] = where(bits >= sign, bits ^ (2 * sign - 1), bits | sign)
            zero, nan = extent(zero + is_zero), extent(nan + 1 - is_zero)


def arrange(order: Any, values: Any) -> None:
    """`order` counts up from zero, and is made to sort the values."""
    if _is_long_and_sorted(values):
        return
    tags = uninitialised((2, len(order)), np.int64)
    for i in prange(len(order)):
        tags[0, i] = i
    _sort_keys(_keys(values), tags)
    for i in prange(len(order)):
        order[i] = tags[0, i]


def _sort_keys(keys: Any, tags: Any) -> None:
    """Sorts the first row. Any tags move with their keys."""
    count = keys.shape[1]
    if count <= _FEW:
        _sort_by_rank(keys, tags)
        return
    runs, waiting = uninitialised((count // _FEW, 2), np.int64), 1
    runs[0, 0], runs[0, 1] = 0, count
    while waiting > 0:
        waiting = extent(waiting - 1)
        start, stop = extent(runs[waiting, 0]), extent(runs[waiting, 1])
        base, ignored = _sort_roughly(keys, tags, start, stop)
        i = _next_fall(keys[0], start, stop) if ignored > 0 else stop
        while i < stop:
            first, last = _ties(keys[0], i, start, stop, base, ignored)
            if last - first <= _FEW:
                _insert(keys, tags, first, last)
            else:
                runs[waiting, 0], runs[waiting, 1] = first, last
                waiting = extent(waiting + 1)
            i = _next_fall(keys[0], last, stop)


def _sort_by_rank(keys: Any, tags: Any) -> None:
    """Counting the keys that go before each takes no branch on the data."""
    count, ranks = bounded(keys.shape[1], 0, _FEW), uninitialised(_FEW, np.uint8)
    for i in prange(count):
        key, rank = keys[0, i], 0
        for j in range(count):
            rank += (keys[0, j] < key) | ((keys[0, j] == key) & (j < i))
        keys[1, i], ranks[i] = key, bounded(rank, 0, _FEW)
    for i in range(count):
        keys[0, ranks[i]] = keys[1, i]
        if tags is not None:
            tags[0, ranks[i]] = i


def _next_fall(keys: Any, start: Any, stop: Any) -> Any:
    for i in range(start + 1, stop):
        if keys[i] < keys[i - 1]:
            return extent(i)
    return stop


def _leading(key: Any, base: Any, ignored: Any) -> Any:
    return ((key - base) & (2**64 - 1)) >> bounded(ignored, 0, 63)


def _ties(keys: Any, i: Any, start: Any, stop: Any, base: Any, ignored: Any) -> Any:
    first, last, shared = i, i, _leading(keys[i], base, ignored)
    while first > start and _leading(keys[first - 1], base, ignored) == shared:
        first = extent(first - 1)
    while last < stop and _leading(keys[last], base, ignored) == shared:
        last = extent(last + 1)
    return first, last


def _insert(keys: Any, tags: Any, start: Any, stop: Any) -> None:
    for i in range(start + 1, stop):
        key, tag, place = keys[0, i], None if tags is None else tags[0, i], extent(i)
        while place > start and key < keys[0, place - 1]:
            keys[0, place] = keys[0, place - 1]
            if tags is not None:
                tags[0, place] = tags[0, place - 1]
            place = extent(place - 1)
        keys[0, place] = key
        if tags is not None:
            tags[0, place] = tag


def _sort_roughly(keys: Any, tags: Any, start: Any, stop: Any) -> Any:
    """Gives the least key, and how many low bits of the distance from it were ignored."""
    count, base = extent(stop - start), least(keys[0, start:stop])
    bits, scale = (greatest(keys[0, start:stop]) - base).bit_length(), count.bit_length()
    wanted = min(bits, scale + _SPARE_BITS)
    passes = pieces(wanted, max(1, min(_WIDEST_DIGIT, scale - 1)))
    width = bounded(pieces(wanted, max(1, passes)), 0, _WIDEST_DIGIT)
    ignored, team = max(0, bits - passes * width), shares(count, BLOCK)
    places = uninitialised((team, 1 << width), np.int64)
    for number in range(passes):
        _distribute(keys, tags, number % 2, start, count, places, base, ignored + number * width)
    for i in prange(start, stop if passes % 2 else start):
        keys[0, i] = keys[1, i]
        if tags is not None:
            tags[0, i] = tags[1, i]
    return base, ignored


def _distribute(
    keys: Any, tags: Any, side: Any, start: Any, count: Any, places: Any, base: Any, shift: Any
) -> None:
    """Moves the keys to the other row, in order of one digit. Each worker has a row of `places`."""
    (team, digits), source, target = places.shape, keys[side, start:], keys[1 - side]
    size = pieces(count, max(1, team))

    def digit_of(key: Any) -> Any:
        return extent(_leading(key, base, shift) & extent(digits - 1))

    for part in prange(team):
        for digit in range(digits):
            places[part, digit] = 0
        for i in range(*piece(part, size, count)):
            digit = digit_of(source[i])
            places[part, digit] = extent(places[part, digit] + 1)
    place = start
    for digit in range(digits):
        for part in range(team):
            places[part, digit], place = place, extent(place + places[part, digit])
    for part in prange(team):
        for i in range(*piece(part, size, count)):
            key = source[i]
            to = extent(places[part, digit_of(key)])
            places[part, digit_of(key)], target[to] = to + 1, key
            if tags is not None:
                tags[1 - side, to] = tags[side, start + i]
