"""Reductions down columns, and counts."""

from typing import Any

import numpy as np

from surefold.library.axes import flat, piece, pieces
from surefold.library.intrinsics import (
    converted,
    elements,
    extent,
    generated,
    may_fault,
    prange,
    tally,
    uninitialised,
    where,
)
from surefold.library.on_device.extremes import best_of
from surefold.library.primitives.counts import bins_between, bins_for, cleared, one_more
from surefold.library.primitives.lines import in_order, is_same, position_of
from surefold.support.abi import MAX_EXTENT
from surefold.support.sum_tree import LEAF, TREE_LANES

_FAN = 16  # Subtrees that one thread joins.
_FEW_BINS = 4096  # As many as a block counts in its shared memory.
_WORD = 2**64 - 1


def by_leaves(line: Any, join: Any, x: Any, dtype: Any) -> Any:
    """Each thread takes a leaf of one column. Leaves are then joined by adjacent pairs, level by level."""
    matrices, rows, width = x.shape
    leaves = max(1, pieces(rows, LEAF))
    partial = uninitialised((leaves, matrices, width), dtype)
    level = extent(matrices * width)
    for number in prange(extent(leaves * level)):
        leaf, place = _split(number, level)
        matrix, column = _split(place, width)
        top, bottom = piece(leaf, LEAF, rows)
        partial[leaf, matrix, column] = line(x[matrix, top:bottom, column])
    table, gap = partial.reshape(leaves, level), 1
    while gap < leaves:
        reach = extent(_FAN * gap)
        for number in prange(extent(pieces(leaves, max(reach, 1)) * level)):
            group, place = _split(number, level)
            top, bottom = piece(group, reach, leaves)
            _join_pairs(join, table[top:bottom, place], gap)
        gap = reach
    return partial[0]


def _split(number: Any, size: Any) -> Any:
    """`divmod` that cannot raise, since a launch that might fail must be waited for."""
    return extent(number // max(size, 1)), extent(number % max(size, 1))


def _join_pairs(join: Any, subtrees: Any, gap: Any) -> None:
    while gap < len(subtrees):
        left = 0
        while left + gap < len(subtrees):
            subtrees[left] = join(subtrees[left], subtrees[left + gap])
            left = extent(left + 2 * gap)
        gap = extent(2 * gap)


def _tree_sum(values: Any) -> Any:
    result = -converted(0, values.dtype)
    for k in prange(len(values)):
        result += values[k]
    return result


def float_sums(x: Any) -> Any:
    matrices, rows, width = x.shape
    whole = extent(rows - rows % TREE_LANES)
    trees = by_leaves(_tree_sum, np.add, x[:, :whole], x.dtype)
    sums = uninitialised((matrices, width), x.dtype)
    for place in prange(extent(matrices * width)):
        matrix, column = _split(place, width)
        tail = in_order(x[matrix, :, column], whole, rows % TREE_LANES, 1)
        sums[matrix, column] = trees[matrix, column] + tail + 0
    return sums


def positions(better: Any, x: Any) -> Any:
    """The least row that holds its column's extreme."""
    bests = by_leaves(lambda line: best_of(better, line), better, x, x.dtype)

    def row_if_best(matrix: Any, row: Any, column: Any) -> Any:
        return where(is_same(x[matrix, row, column], bests[matrix, column]), row, x.shape[1])

    return by_leaves(_least_row, np.minimum, generated(x.shape, row_if_best), np.int64)


def _least_row(rows: Any) -> Any:
    least = MAX_EXTENT
    for k in prange(len(rows)):
        least = min(least, extent(rows[k]))
    return least


def in_one_line(line: Any, matrix: Any, dtype: Any) -> Any:
    """A division for each element costs a GPU less than gathering them would."""
    return line(flat(matrix))


def position_in_one_line(better: Any, x: Any) -> Any:
    return position_of(better, flat(x))


def one_table(x: Any, add: Any, minlength: Any, dtype: Any, may_fail: bool) -> Any:
    """As a scatter. Counting first supposes that there are few bins, which saves a pass."""
    if add is one_more and not may_fault(x):
        return _counts(x, minlength)
    bins = bins_for(x)
    table = cleared(max(bins, minlength), dtype)
    for i in elements(0, len(x), "prange"):
        table[min(x[i] & _WORD, extent(bins - 1))] += add(0, i)
    return table


def _counts(x: Any, minlength: Any) -> Any:
    table = np.zeros(max(_FEW_BINS, minlength), np.int64)
    bins = bins_between(*_tally_into(table, x))
    if bins <= len(table):
        return table[: max(bins, minlength)]
    table = np.zeros(bins, np.int64)
    for i in elements(0, len(x), "trusted"):
        tally(table, extent(x[i]), True)
    return table


def _tally_into(table: Any, x: Any) -> Any:
    """Counts the values that have a bin, and gives the least and the greatest of all."""
    least, most = 0, -1
    for i in elements(0, len(x), "trusted"):
        value = int(x[i])
        least, most = min(least, value), max(most, value)
        has_bin = (value >= 0) & (value < len(table))
        tally(table, extent(where(has_bin, value, 0)), has_bin)
    return least, most
