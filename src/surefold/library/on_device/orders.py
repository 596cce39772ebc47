"""A stable merge sort in which every thread has work until the last merge."""

from typing import Any

from surefold.library.arrays.sorting import _RUN, _sort_runs, comes_before
from surefold.library.axes import piece, pieces
from surefold.library.intrinsics import extent, prange, uninitialised, where


def sort_line(items: Any, key: Any) -> None:
    n = len(items)
    for run in prange(pieces(n, _RUN)):
        start, stop = piece(run, _RUN, n)
        _sort_runs(items[start:stop], key)
    if n > _RUN:
        sides = uninitialised((2, n), items.dtype)
        for i in prange(n):
            sides[0, i] = items[i]
        side, width = 0, _RUN
        while width < n:
            for i in prange(n):
                sides[1 - side, _merged_place(sides[side], i, width, key)] = sides[side, i]
            side, width = 1 - side, extent(2 * width)
        for i in prange(n):
            items[i] = sides[side, i]


def _merged_place(items: Any, i: Any, width: Any, key: Any) -> Any:
    """Its place in its own run, plus the number in the other run that go before it."""
    own, is_later = key(items[i]), i & width != 0
    first = min(extent((i ^ width) & -width), len(items))
    low, high = first, min(first + width, len(items))
    while low < high:
        middle = extent((low + high) // 2)
        other = key(items[middle])
        if where(is_later, not comes_before(own, other), comes_before(other, own)):
            low = extent(middle + 1)
        else:
            high = middle
    return extent((i & ~width) + low - first)
