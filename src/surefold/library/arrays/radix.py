"""A stable distribution sort of real numbers, from the most significant digit.

A counting pass deals a run into buckets that are even in the numbers' bits, or for floats in their values if
a sample says that this spreads them better. A long run gets buckets that fit the cache. A short one gets more
buckets than it has elements, which leaves little for insertion to do. Any tags move with their values.
"""

from typing import Any

import numpy as np

from surefold.library.axes import BLOCK, piece, pieces, shares, unsigned_dtype
from surefold.library.intrinsics import (
    bounded,
    converted,
    dtype_of,
    extent,
    float_bits,
    generated,
    prange,
    uninitialised,
    where,
    wrap,
)
from surefold.library.primitives.lines import some, total
from surefold.library.primitives.maps import copied

_FEW = 16  # Comparing them is quicker up to here.
_CACHED = 8192  # The longest run that is finished in one pass.
_SHARE, _MOST_SHARES = 512, 2048  # The elements in each bucket of a longer run, and the most such buckets.
_DEEPEST_BY_VALUE = 3  # Buckets of bits bound the number of passes, whatever the values.
_SAMPLES = 16


def _key(value: Any) -> Any:
    """Unsigned, and in the same order. Zeros share one."""
    dtype = dtype_of(value)
    sign = 1 << (8 * dtype.itemsize - 1)
    if dtype.kind != "f":
        return converted(int(value) + sign * (dtype.kind == "i"), unsigned_dtype(dtype))
    bits = float_bits(value + 0)
    return wrap(where(bits >= sign, bits ^ (2 * sign - 1), bits | sign), unsigned_dtype(dtype))


def sort(values: Any, tags: Any = None) -> None:
    n = len(values)
    if n <= _FEW:
        _sort_by_rank(values, tags)
        return
    if not some(generated(extent(n - 1), lambda i: not values[i] <= values[i + 1])):
        return
    count = _move_nan_last(values, tags) if values.dtype.kind == "f" else n
    ends = uninitialised((1, 1), np.int64)
    ends[0, 0] = count
    if count > _CACHED:
        first, first_tags = copied(values[:count]), None if tags is None else copied(tags[:count])
        digits, buckets, is_exact = _digits(first, *_limits(first), True)
        ends, _ = _deal(values, tags, first, first_tags, digits, buckets, shares(count, BLOCK))
        if is_exact:
            return
    last = len(ends) - 1
    for bucket in prange(ends.shape[1]):
        start, stop = extent(ends[last, bucket - 1]) if bucket else 0, extent(ends[last, bucket])
        if stop - start > 1:
            _finish(values[start:stop], _part(tags, start, stop))


def sort_on_one_thread(numbers: Any) -> None:
    """None is NaN. It compiles in half the time that `sort` takes."""
    if len(numbers) <= _FEW:
        _sort_by_rank(numbers, None)
    else:
        _finish(numbers, None)


def _part(tags: Any, start: Any, stop: Any) -> Any:
    return None if tags is None else tags[start:stop]


def _move(target: Any, target_tags: Any, to: Any, source: Any, tags: Any, i: Any) -> None:
    target[to] = source[i]
    if tags is not None:
        target_tags[to] = tags[i]


def _scratch(values: Any, count: Any) -> Any:
    return None if values is None else uninitialised(count, values.dtype)


def _sort_by_rank(values: Any, tags: Any) -> None:
    """Counting the keys that go before each takes no branch on the data."""
    count, keys = bounded(len(values), 0, _FEW), uninitialised(_FEW, unsigned_dtype(values.dtype))
    first, first_tags = _scratch(values, _FEW), _scratch(tags, _FEW)
    for i in range(count):
        keys[i] = where(values[i] == values[i], _key(values[i]), np.iinfo(keys.dtype).max)
        _move(first, first_tags, i, values, tags, i)
    for i in range(count):
        rank = 0
        for j in range(count):
            rank += where(j < i, keys[j] <= keys[i], keys[j] < keys[i])
        _move(values, tags, bounded(rank, 0, _FEW), first, first_tags, i)


def _move_nan_last(values: Any, tags: Any) -> Any:
    """Gives the number of the others."""
    count = extent(total(values == values))
    if count < len(values):
        first, first_tags = _scratch(values, len(values)), _scratch(tags, len(values))
        numbers = 0
        for i in range(len(values)):
            _move(first, first_tags, i, values, tags, i)
        for i in range(len(values)):
            is_number = first[i] == first[i]
            _move(values, tags, extent(where(is_number, numbers, count + i - numbers)), first, first_tags, i)
            numbers = extent(numbers + is_number)
    return count


def _finish(values: Any, tags: Any) -> None:
    """Deals each run into scratch arrays, and inserts it back. A crowded bucket becomes a run."""
    dealt, dealt_tags = _scratch(values, len(values)), _scratch(tags, len(values))
    runs, waiting = uninitialised((len(values) // _FEW + 1, 3), np.int64), 1
    runs[0, 0], runs[0, 1], runs[0, 2] = 0, len(values), 1
    while waiting > 0:
        waiting = extent(waiting - 1)
        start, stop, depth = extent(runs[waiting, 0]), extent(runs[waiting, 1]), extent(runs[waiting, 2])
        run, run_tags = values[start:stop], _part(tags, start, stop)
        low, high = _limits(run)
        if low == high:
            continue
        digits, buckets, is_exact = _digits(run, low, high, depth <= _DEEPEST_BY_VALUE)
        ends, most = _deal(dealt, dealt_tags, run, run_tags, digits, buckets, 1)
        done = first = 0
        for bucket in range(buckets if most > _FEW and not is_exact else 0):
            last = extent(ends[0, bucket])
            if last - first > _FEW:
                _insert(run, run_tags, dealt, dealt_tags, done, first)
                for i in range(first, last):
                    _move(run, run_tags, i, dealt, dealt_tags, i)
                runs[waiting, 0], runs[waiting, 1], runs[waiting, 2] = start + first, start + last, depth + 1
                waiting, done = extent(waiting + 1), last
            first = last
        _insert(run, run_tags, dealt, dealt_tags, done, len(run))


def _limits(values: Any) -> tuple[Any, Any]:
    low = high = values[0]
    for i in prange(len(values)):
        low, high = np.minimum(low, values[i]), np.maximum(high, values[i])
    return low, high


def _by_bits(low: Any, high: Any, buckets: Any) -> Any:
    """A rising function from these values to below a power of two, and whether it keeps them all apart."""
    base = _key(low)
    shift = bounded(max(0, (_key(high) - base).bit_length() - (buckets - 1).bit_length()), 0, 63)
    return lambda value: wrap(((_key(value) - base) & (2**64 - 1)) >> shift, np.uint16), shift == 0


def _by_value(low: Any, high: Any, buckets: Any) -> Any:
    """As `_by_bits`, and whether the range allows it. A large addend rounds a float into its low bits."""
    scale, rounder = (buckets - 1) / (high - low), 2.0 ** np.finfo(dtype_of(low)).nmant
    return lambda value: wrap(float_bits((value - low) * scale + rounder), np.uint16), 0 < scale < np.inf


def _reach(values: Any, digit_of: Any, buckets: Any) -> Any:
    """How many sixty-fourths of the buckets a sample falls in."""
    met = 0
    for k in range(_SAMPLES):
        digit = digit_of(values[extent(k * (len(values) // _SAMPLES))])
        met |= 1 << (64 * int(digit) // buckets & 63)
    return met.bit_count()


def _digits(values: Any, low: Any, high: Any, may_go_by_value: Any) -> Any:
    """Each element's bucket, the number of buckets, and whether each holds only one value."""
    n, digits = len(values), uninitialised(len(values), np.uint16)
    wanted = bounded(n + n // 2 if n <= _CACHED else min(n // _SHARE, _MOST_SHARES), 2, 2 * _CACHED)
    buckets = 1 << bounded((wanted - 1).bit_length(), 1, 16)
    by_bits, is_exact = _by_bits(low, high, buckets)
    if values.dtype.kind == "f":
        by_value, is_possible = _by_value(low, high, buckets)
        is_wide = (low <= 0 <= high) or not 0.25 < high / low < 4  # Otherwise the two are much alike.
        is_open = may_go_by_value and is_possible and is_wide and not is_exact
        if is_open and _reach(values, by_value, buckets) > _reach(values, by_bits, buckets):
            for i in prange(n):
                digits[i] = by_value(values[i])
            return digits, buckets, False
    for i in prange(n):
        digits[i] = by_bits(values[i])
    return digits, by_bits(high) + 1, is_exact


def _deal(target: Any, target_tags: Any, source: Any, tags: Any, digits: Any, buckets: Any, team: Any) -> Any:
    """Gives where each worker's part of each bucket ends, and the size of the largest part."""
    places, size = uninitialised((team, buckets), np.int64), pieces(len(digits), max(1, team))
    for part in prange(team):
        for digit in range(buckets):
            places[part, digit] = 0
        for i in range(*piece(part, size, len(digits))):
            places[part, digits[i]] = extent(places[part, digits[i]] + 1)
    place = most = 0
    for digit in range(buckets):
        for part in range(team):
            count = extent(places[part, digit])
            places[part, digit], place, most = place, extent(place + count), max(most, count)
    for part in prange(team):
        for i in range(*piece(part, size, len(digits))):
            to = extent(places[part, digits[i]])
            places[part, digits[i]] = to + 1
            _move(target, target_tags, to, source, tags, i)
    return places, most


def _insert(target: Any, target_tags: Any, source: Any, tags: Any, start: Any, stop: Any) -> None:
    for i in range(start, stop):
        value, place = source[i], extent(i)
        while place > start and value < target[place - 1]:
            _move(target, target_tags, place, target, target_tags, place - 1)
            place = extent(place - 1)
        _move(target, target_tags, place, source, tags, i)
