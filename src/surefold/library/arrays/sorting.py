"""Sorting, with NaN last: of whole lines, or of just the part around some ranks. It is stable by default."""

import math
from typing import Any

import numpy as np

from surefold.library.arrays import radix
from surefold.library.arrays.indexing import axis_number
from surefold.library.axes import flat, piece, pieces
from surefold.library.intrinsics import (
    at_compile_time,
    dtype_of,
    elementwise,
    extent,
    generated,
    grouped,
    prange,
    uninitialised,
    where,
)
from surefold.library.primitives.filters import packed
from surefold.library.primitives.maps import assign, copied

_RUN = 16  # Insertion sort is quicker up to here.
_LEAST_PARTITIONED = 16  # Numba's quicksort sorts less than this by insertion.
_SHORT_LINE, _ABREAST = 20, 128  # Lines up to this length are sorted so many at a time.
_NARROW_ENOUGH = 20  # So few are sorted rather than narrowed further.
_LEAST_SAMPLE, _MOST_SAMPLE = 11, 4096
_MOST_PASSES = 8  # Over a whole line, before unlucky samples give way to a sort.


def _nan_class(z: Any) -> Any:
    """Complex numbers sort first by which of their parts are NaN."""
    return 2 * np.isnan(z.real) + np.isnan(z.imag)


def comes_before(a: Any, b: Any) -> Any:
    if dtype_of(a).kind == "c" or dtype_of(b).kind == "c":
        first, second = _nan_class(a), _nan_class(b)
        by_parts = (a.real < b.real) | (~(b.real < a.real) & (a.imag < b.imag))
        return (first < second) | ((first == second) & by_parts)
    return (a < b) | ((b != b) & (a == a))


def _sort_runs(items: Any, key: Any) -> None:
    for i in range(1, len(items)):
        item, j = items[i], i
        while j % _RUN != 0 and comes_before(key(item), key(items[j - 1])):
            items[j] = items[j - 1]
            j = extent(j - 1)
        items[j] = item


def _merge(source: Any, target: Any, start: int, width: int, key: Any) -> None:
    middle, stop = min(start + width, len(source)), min(start + 2 * width, len(source))
    left, right = start, middle
    for k in range(start, stop):
        a, b = source[min(left, middle - 1)], source[min(right, stop - 1)]
        from_right = (left >= middle) | ((right < stop) & comes_before(key(b), key(a)))
        target[k] = where(from_right, b, a)
        left, right = extent(left + 1 - from_right), extent(right + from_right)


def _sort_line(items: Any, key: Any) -> None:
    n = len(items)
    _sort_runs(items, key)
    if n > _RUN:
        sides = uninitialised((2, n), items.dtype)
        for i in range(n):
            sides[0, i] = items[i]
        side, width = 0, _RUN
        while width < n:
            for pair in prange((n + 2 * width - 1) // (2 * width)):
                _merge(sides[side], sides[1 - side], extent(pair * 2 * width), width, key)
            side, width = 1 - side, extent(2 * width)
        for i in range(n):
            items[i] = sides[side, i]


def _lines(x: Any) -> Any:
    return grouped(x, (tuple(range(x.ndim - 1)), (x.ndim - 1,)))


def suits_radix(dtype: Any) -> Any:
    return dtype.kind != "c"


def _sort_values(items: Any) -> None:
    if suits_radix(items.dtype):
        radix.sort(items)
    else:
        _sort_line(items, lambda v: v)


def _arrange(order: Any, values: Any) -> None:
    if suits_radix(values.dtype):
        radix.sort(values, order)
    else:
        _sort_line(order, lambda k: values[extent(k)])


def nan_as_infinity(line: Any) -> Any:
    return elementwise(lambda v: where(v == v, v, np.inf), line) if line.dtype.kind == "f" else line


def around(line: Any, first: Any, last: Any) -> Any:
    """A stretch of the sorted line that holds these ranks, and where it starts. NaN may stand as infinity.

    As in Floyd and Rivest's selection, a sorted sample gives two values that likely enclose the ranks.
    """
    rest = copied(nan_as_infinity(line))
    if not suits_radix(line.dtype):
        _sort_values(rest)
        return rest, 0
    start, budget = 0, _MOST_PASSES * len(line)
    while True:
        n = len(rest)
        is_final = n <= _NARROW_ENOUGH or budget <= 0 or 2 * (last - first) > n
        step = 1 if is_final else extent(n // min(max(n >> 6, _LEAST_SAMPLE), _MOST_SAMPLE))
        sample = copied(generated(extent(n // step), lambda i: rest[extent(i * step)]))  # noqa: B023
        radix.sort_on_one_thread(sample)
        if is_final:
            return sample, start
        margin = extent(int(math.sqrt(len(sample) - 8)))
        low = sample[extent(max((first - start) // step - margin, 0))]
        high = sample[extent(min((last - start) // step + margin, len(sample) - 1))]
        rest, skipped = _narrowed(rest, low, high, first - start, last - start)
        start, budget = extent(start + skipped), where(len(rest) < n, budget - n, 0)


def _narrowed(values: Any, low: Any, high: Any, first: Any, last: Any) -> Any:
    """Of those below `low`, those above `high` and the rest, it keeps the groups that hold the ranks."""
    below = up_to = 0
    for i in prange(len(values)):
        below += values[i] < low
        up_to += values[i] <= high
    takes_below, takes_above = first < below, last >= up_to
    takes_between = (first < up_to) & (last >= below)

    def is_kept(v: Any) -> Any:
        return where(v < low, takes_below, where(v > high, takes_above, takes_between))

    skipped = where(takes_below, 0, where(takes_between, below, up_to))
    return packed(values, elementwise(is_kept, values)), skipped


def _sort_side_by_side(lines: Any) -> None:
    """An odd-even transposition sort, with a line in each lane."""
    count, n = lines.shape
    for block in prange(pieces(count, _ABREAST)):
        start, stop = piece(block, _ABREAST, count)
        rows, width = uninitialised((_SHORT_LINE, _ABREAST), lines.dtype), extent(stop - start)
        for k in range(n):
            for i in prange(width):
                rows[k, i] = lines[start + i, k]
        for sweep in range(n):
            for pair in range(extent(n - sweep % 2) // 2):
                k = extent(2 * pair + sweep % 2)
                for i in prange(width):
                    a, b = rows[k, i], rows[k + 1, i]
                    swaps = comes_before(b, a)
                    rows[k, i], rows[k + 1, i] = where(swaps, b, a), where(swaps, a, b)
        for k in range(n):
            for i in prange(width):
                lines[start + i, k] = rows[k, i]


def _sort_lines(x: Any) -> None:
    if x.ndim == 1:
        _sort_values(x)
    elif suits_radix(x.dtype) and x.shape[-1] <= _SHORT_LINE:
        _sort_side_by_side(_lines(x))
    else:
        lines = _lines(x)
        for i in prange(len(lines)):
            _sort_values(lines[i])


@at_compile_time
def _check_kind(kind: Any, stable: Any) -> None:
    """Every kind may be stable, so ours is."""
    if kind is not None and str(kind)[:1].lower() not in ("q", "m", "h", "s"):  # NumPy reads one letter.
        raise ValueError(f"a sort's kind is 'quicksort', 'mergesort', 'heapsort' or 'stable', not {kind!r}")
    if kind is not None and stable is not None:
        raise ValueError("a sort takes `kind` or `stable`, but not both")


def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    _check_kind(kind, stable)
    if axis is None:
        return sort(flat(a))
    result = copied(np.swapaxes(a, axis_number(axis, a.ndim), -1))
    _sort_lines(result)
    return np.swapaxes(result, axis, -1)


def sort_in_place(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    _check_kind(kind, stable)
    if a.ndim == 1:
        axis_number(axis, 1)
        _sort_lines(a)
    else:
        assign(a, sort(a, axis))


def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    _check_kind(kind, stable)
    if axis is None:
        return argsort(flat(a))
    values = copied(np.swapaxes(a, axis_number(axis, a.ndim), -1))
    order = copied(generated(values.shape, lambda *index: index[-1]))
    if a.ndim == 1:
        _arrange(order, values)
    else:
        keys, lines = _lines(values), _lines(order)
        for i in prange(len(lines)):
            _arrange(lines[i], keys[i])
    return np.swapaxes(order, axis, -1)


def quicksort_order(a: Any) -> Any:
    """The argsort of a line, with its ties as Numba's quicksort leaves them.

    Without ties there is only one order, so the partitions are replayed just where there are some.
    """
    keys = copied(a)
    order, n = argsort(keys), len(keys)
    if n >= _LEAST_PARTITIONED:
        ties = uninitialised((n,), order.dtype)  # How many neighbours are equal, up to each rank.
        ties[0] = 0
        for i in range(1, n):
            ties[i] = ties[i - 1] + (not comes_before(keys[extent(order[i - 1])], keys[extent(order[i])]))
        if ties[n - 1]:
            _replay_quicksort(keys, order, ties)
    return order


def _replay_quicksort(keys: Any, order: Any, ties: Any) -> None:
    n = len(keys)
    places = copied(generated((n,), lambda i: i))
    waiting, depth = uninitialised((64, 2), order.dtype), 1  # The shorter side goes first, so this is enough.
    waiting[0, 0], waiting[0, 1] = 0, n
    while depth:
        depth = extent(depth - 1)
        start, stop = extent(waiting[depth, 0]), extent(waiting[depth, 1])
        if ties[min(stop, n - 1)] == ties[max(start - 1, 0)]:
            continue
        if stop - start < _LEAST_PARTITIONED:
            for i in range(start, stop):
                key, place, j = keys[i], places[i], i
                while j > start and comes_before(key, keys[j - 1]):
                    keys[j], order[j] = keys[j - 1], order[j - 1]
                    j = extent(j - 1)
                keys[j], order[j] = key, place
            continue
        pivot = _partition(keys, places, start, extent(stop - 1))
        order[pivot] = places[pivot]
        left_is_first = pivot - start < stop - pivot
        left, right = extent(depth + left_is_first), extent(depth + 1 - left_is_first)
        waiting[left, 0], waiting[left, 1] = start, pivot
        waiting[right, 0], waiting[right, 1] = pivot + 1, stop
        depth = extent(depth + 2)


def _partition(keys: Any, places: Any, first: int, last: int) -> Any:
    """Hoare's, around the median of three. Gives where that ends up."""

    def swap(i: int, j: int) -> None:
        keys[i], keys[j], places[i], places[j] = keys[j], keys[i], places[j], places[i]

    middle = extent((first + last) // 2)
    for i, j in ((first, middle), (middle, last), (first, middle)):
        if comes_before(keys[j], keys[i]):
            swap(i, j)
    swap(middle, last)
    pivot, i, j = keys[last], first, last
    while True:
        j = extent(j - 1)
        while comes_before(keys[i], pivot):  # The pivot stops this scan, and the first key stops the next.
            i = extent(i + 1)
        while comes_before(pivot, keys[j]):
            j = extent(j - 1)
        if i >= j:
            swap(i, last)
            return i
        swap(i, j)
        i = extent(i + 1)


def differs(earlier: Any, later: Any) -> Any:
    """Of neighbours in a sorted array, where every NaN counts as one value."""
    return (earlier != later) & (earlier == earlier)


def unique(ar: Any) -> Any:
    ordered = sort(flat(ar))
    return ordered[generated(ordered.shape, lambda i: i == 0 or differs(ordered[i - 1], ordered[i]))]
