"""Reductions down the middle axis of a rank-3 array, in two launches at most.

In the first, each thread reduces a leaf of one column. In the second, a thread or a block for each column
joins its leaves by adjacent pairs, and finishes the result. What a leaf gives is a tuple.
"""

from typing import Any

import numpy as np

from surefold.library.axes import axes_of, piece, pieces
from surefold.library.intrinsics import converted, extent, may_fault, prange, uninitialised, where
from surefold.library.primitives import lines, reductions
from surefold.support.sum_tree import LEAF, TREE_LANES

_FAN = 32  # Subtrees that one thread joins in the later stages,
_MOST_RUNS = _FAN * _FAN  # which therefore take so many.


def _down(leaf: Any, join: Any, finish: Any, x: Any, kept: Any, dtype: Any) -> Any:
    """`leaf(values, top)` and `join` give states, of the dtypes `kept`. `finish(state, column)` ends."""
    matrices, rows, width = x.shape
    count, leaves = extent(matrices * width), pieces(rows, LEAF)
    result = uninitialised(count, dtype)

    def column(place: Any) -> Any:
        matrix, across = _split(place, width)
        return x[matrix, :, across]

    if leaves <= 1:
        for place in prange(count):
            result[place] = finish(leaf(column(place)[: min(rows, LEAF)], 0), column(place))
        return result
    tables = tuple(uninitialised((leaves, count), each) for each in kept)
    for number in prange(extent(leaves * count)):
        level, place = _split(number, count)
        top, bottom = piece(level, LEAF, rows)
        _put(tables, level, place, leaf(column(place)[top:bottom], top))
    run = _FAN
    while run * _MOST_RUNS < leaves:
        run = extent(2 * run)
    for place in prange(count):
        for gap, reach in (
            (1, run),
            (run, extent(_FAN * run)),
            (extent(_FAN * run), extent(_MOST_RUNS * run)),
        ):
            for group in prange(pieces(leaves, max(reach, 1))):
                _join_pairs(join, tables, place, gap, *piece(group, reach, leaves))
        result[place] = finish(_got(tables, 0, place), column(place))
    return result


def _split(number: Any, size: Any) -> Any:
    """`divmod` that cannot raise, since a launch that might fail must be waited for."""
    return extent(number // max(size, 1)), extent(number % max(size, 1))


def _got(tables: Any, level: Any, place: Any) -> Any:
    return tuple(table[level, place] for table in tables)


def _put(tables: Any, level: Any, place: Any, state: Any) -> None:
    for part in tuple(range(len(tables))):
        tables[part][level, place] = state[part]


def _join_pairs(join: Any, tables: Any, place: Any, gap: Any, top: Any, bottom: Any) -> None:
    while top + gap < bottom:
        left = top
        while left + gap < bottom:
            _put(
                tables, left, place, join(_got(tables, left, place), _got(tables, extent(left + gap), place))
            )
            left = extent(left + 2 * gap)
        gap = extent(2 * gap)


def _subtree(values: Any) -> Any:
    """The terms that are left over, which only the last leaf has, wait for `_with_tail`."""
    result = -converted(0, values.dtype)
    for k in prange(extent(len(values) - len(values) % TREE_LANES)):
        result += values[k]
    return result


def _with_tail(tree: Any, values: Any) -> Any:
    tail = len(values) % TREE_LANES
    return tree + lines.in_order(values, extent(len(values) - tail), tail, 1) + 0


def _added(first: Any, second: Any) -> Any:
    return tuple(first[part] + second[part] for part in tuple(range(len(first))))


def reduced(line: Any, join: Any, x: Any, dtype: Any, finish: Any) -> Any:
    def ended(state: Any, column: Any) -> Any:
        found = _with_tail(state[0], column) if join is None else state[0]
        return found if finish is None else finish(found)

    if join is None:
        return _down(lambda values, _: (_subtree(values),), _added, ended, x, (x.dtype,), dtype)
    if join is np.add:  # So that only the second launch can fail.
        return _down(lambda values, _: (line(values),), _added, ended, x, ("int128",), dtype)
    return _down(
        lambda values, _: (line(values),), lambda a, b: (join(a[0], b[0]),), ended, x, (dtype,), dtype
    )


def positions(better: Any, x: Any) -> Any:
    def join(first: Any, second: Any) -> Any:
        wins = lines.beats(better, second[0], first[0])
        return where(wins, second[0], first[0]), extent(where(wins, second[1], first[1]))

    def leaf(values: Any, top: Any) -> Any:
        state = values[0], top
        for k in range(1, len(values)):
            state = join(state, (values[k], extent(top + k)))
        return state

    return _down(leaf, join, lambda state, _: state[1], x, (x.dtype, np.int64), np.int64)


def nanmean(x: Any, axis: Any, keepdims: Any) -> Any:
    """The sums and the counts come from one pass."""
    if x.dtype.kind != "f" or may_fault(x) or len(axes_of(x.ndim, axis)) == x.ndim:
        return reductions._nanmean(x, axis, keepdims)

    def numbers(values: Any) -> Any:
        return reductions._without_nan(values, 0)

    def leaf(values: Any, _: Any) -> Any:
        return _subtree(numbers(values)), lines.total(values == values)

    def ended(state: Any, column: Any) -> Any:
        return _with_tail(state[0], numbers(column)) / converted(state[1], x.dtype)

    def line(values: Any) -> Any:
        return lines.total(numbers(values)) / converted(lines.total(values == values), x.dtype)

    def run(x: Any, axes: Any) -> Any:
        matrices = reductions._in_columns(x, axes)
        if matrices is None:
            return reductions._by_lines(line, x, axes, x.dtype)
        return _down(leaf, _added, ended, matrices, (x.dtype, "int128"), x.dtype)

    return reductions._as_it_lies(run, x, axis, keepdims)
