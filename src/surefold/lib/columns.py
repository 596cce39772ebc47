"""Reductions down the middle axis of a rank-3 array, reading it row by row. They give the bits of `lines`."""

from typing import Any

from surefold.lib.axes import piece, pieces
from surefold.lib.intrinsics import converted, extent, prange, uninitialised
from surefold.lib.lines import total

_STRIP = 2048  # Columns that one task takes.
_NARROW = 8  # Fewer columns than this are taken one at a time.
_LEAF, _LANES = 256, 16  # The fixed tree's.
_MOST_SLABS = 32


def _task(number: Any, groups: Any, strips: Any, columns: Any) -> Any:
    """Its matrix, its group of rows, and its first and last columns."""
    band = extent(number // strips)
    return (extent(band // groups), extent(band % groups), *piece(extent(number % strips), _STRIP, columns))


def folded(line: Any, join: Any, x: Any, dtype: Any) -> Any:
    """For a `join` that may be regrouped freely. Gives an array of shape (matrices, columns)."""
    matrices, rows, columns = x.shape
    height = max(_LEAF, pieces(rows, _MOST_SLABS))
    slabs, strips = max(1, pieces(rows, height)), pieces(columns, _STRIP)
    partial = uninitialised((slabs, matrices, columns), dtype)
    depth = _LANES if columns >= 4 * _NARROW else _LEAF
    for number in prange(extent(matrices * slabs * strips)):
        matrix, slab, left, right = _task(number, slabs, strips, columns)
        top, bottom = piece(slab, height, rows)
        for run in range(max(1, pieces(bottom - top, depth))):
            first, last = piece(run, depth, extent(bottom - top))
            part = x[matrix, top + first : top + last]
            for column in prange(left, right):
                value = line(part[:, column])
                partial[slab, matrix, column] = join(partial[slab, matrix, column], value) if run else value
    for slab in range(1, slabs):
        for matrix in range(matrices):
            for column in range(columns):
                partial[0, matrix, column] = join(partial[0, matrix, column], partial[slab, matrix, column])
    return partial[0]


def float_sums(x: Any) -> Any:
    matrices, rows, columns = x.shape
    whole = extent(rows - rows % _LANES)
    leaves, strips = pieces(whole, _LEAF), pieces(columns, _STRIP)
    partial = uninitialised((matrices, leaves, columns), x.dtype)
    for number in prange(extent(matrices * leaves * strips)):
        matrix, leaf, left, right = _task(number, leaves, strips, columns)
        top, bottom = piece(leaf, _LEAF, whole)
        _leaf_sums(x[matrix, top:bottom, left:right], partial[matrix, leaf, left:right])
    sums = uninitialised((matrices, columns), x.dtype)
    for number in prange(extent(matrices * strips)):
        matrix, _, left, right = _task(number, 1, strips, columns)
        _join_leaves(partial[matrix, :, left:right])
        for column in prange(left, right):
            tail = _in_order(x[matrix, :, column], whole, extent(rows - whole), 1)
            sums[matrix, column] = (partial[matrix, 0, column] + tail if leaves else tail) + 0
    return sums


def _in_order(values: Any, first: Any, count: Any, step: Any) -> Any:
    result = -converted(0, values.dtype)
    for k in range(count):
        result += values[first + step * k]
    return result


def _leaf_sums(leaf: Any, sums: Any) -> None:
    rows, columns = leaf.shape
    if columns < _NARROW:
        for column in range(columns):
            sums[column] = total(leaf[:, column])
        return
    lanes = uninitialised((_LANES, columns), leaf.dtype)
    for lane in range(_LANES):
        for column in prange(columns):
            lanes[lane, column] = _in_order(leaf[:, column], lane, rows // _LANES, _LANES)
    for column in prange(columns):
        sums[column] = _halved(_halved(_halved(_halved(_column(lanes, column)))))[0]


def _column(lanes: Any, column: Any) -> Any:
    return tuple(lanes[lane, column] for lane in tuple(range(_LANES)))


def _halved(values: Any) -> Any:
    half = len(values) // 2
    return tuple(values[lane] + values[lane + half] for lane in tuple(range(half)))


def _join_leaves(partial: Any) -> None:
    leaves, columns = partial.shape
    gap = 1
    while gap < leaves:
        for pair in range(pieces(extent(leaves - gap), 2 * gap)):
            leaf = extent(2 * gap * pair)
            for column in prange(columns):
                partial[leaf, column] += partial[leaf + gap, column]
        gap = extent(2 * gap)
