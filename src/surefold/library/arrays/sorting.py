"""Stable sorting, with NaN last."""

from typing import Any

import numpy as np

from surefold.library.arrays import radix
from surefold.library.arrays.indexing import axis_number
from surefold.library.axes import flat
from surefold.library.intrinsics import (
    at_compile_time,
    dtype_of,
    extent,
    generated,
    grouped,
    prange,
    uninitialised,
    where,
)
from surefold.library.primitives.maps import assign, copied

_RUN = 16  # Insertion sort is quicker up to here.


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
        radix.arrange(order, values)
    else:
        _sort_line(order, lambda k: values[extent(k)])


def _sort_lines(x: Any) -> None:
    if x.ndim == 1:
        _sort_values(x)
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


def differs(earlier: Any, later: Any) -> Any:
    """Of neighbours in a sorted array, where every NaN counts as one value."""
    return (earlier != later) & (earlier == earlier)


def unique(ar: Any) -> Any:
    ordered = sort(flat(ar))
    return ordered[generated(ordered.shape, lambda i: i == 0 or differs(ordered[i - 1], ordered[i]))]
