"""What a GPU uses in place of library functions that give a few long tasks to a few cores.

Each gives the same bits, but for `bincount`'s float weights, which are a scatter-add.
"""

from typing import Any

import numpy as np

from surefold.lib import columns, counts, filters, scans
from surefold.lib.axes import BLOCK, is_integral, piece, pieces
from surefold.lib.intrinsics import (
    advance,
    converted,
    cursor,
    elements,
    example,
    extent,
    may_fault,
    pack,
    prange,
    running,
    running_total,
    uninitialised,
)
from surefold.narrowing import wrap

_LEAF, _LANES = 256, 16  # The fixed tree's.
_WORD = 2**64 - 1


def _by_leaves(line: Any, join: Any, x: Any, dtype: Any) -> Any:
    """Each thread takes a leaf of one column. Leaves are then joined by adjacent pairs, level by level."""
    matrices, rows, width = x.shape
    leaves = max(1, pieces(rows, _LEAF))
    partial = uninitialised((leaves, matrices, width), dtype)
    level = extent(matrices * width)
    for number in prange(extent(leaves * level)):
        leaf, place = extent(number // level), extent(number % level)
        matrix, column = extent(place // width), extent(place % width)
        top, bottom = piece(leaf, _LEAF, rows)
        partial[leaf, matrix, column] = line(x[matrix, top:bottom, column])
    table, gap = partial.reshape(leaves, level), 1
    while gap < leaves:
        for number in prange(extent(pieces(extent(leaves - gap), 2 * gap) * level)):
            leaf, place = extent(2 * gap * (number // level)), extent(number % level)
            table[leaf, place] = join(table[leaf, place], table[leaf + gap, place])
        gap = extent(2 * gap)
    return partial[0]


def _in_order(values: Any) -> Any:
    result = -converted(0, values.dtype)
    for k in range(len(values)):
        result += values[k]
    return result


def _tree_sum(values: Any) -> Any:
    result = -converted(0, values.dtype)
    for k in prange(len(values)):
        result += values[k]
    return result


def _float_sums(x: Any) -> Any:
    matrices, rows, width = x.shape
    whole = extent(rows - rows % _LANES)
    trees = _by_leaves(_tree_sum, np.add, x[:, :whole], x.dtype)
    sums = uninitialised((matrices, width), x.dtype)
    for place in prange(extent(matrices * width)):
        matrix, column = extent(place // width), extent(place % width)
        sums[matrix, column] = trees[matrix, column] + _in_order(x[matrix, whole:, column]) + 0
    return sums


def _tables(x: Any, bins: Any, dtype: Any, add: Any) -> Any:
    """One table, as a scatter."""
    tables = uninitialised((1, bins + 1), dtype)
    table = tables[0]
    for k in prange(bins + 1):
        table[k] = 0
    for i in elements(0, len(x), "prange"):
        table[min(x[i] & _WORD, bins)] += add(0, i)
    return tables


def _packed(values: Any, keep: Any) -> Any:
    """Each block of threads counts what it keeps, and then stores each kept element at its rank."""
    values, count = converted(values, values.dtype), len(values)
    blocks = pieces(count, BLOCK)
    flags, ends = uninitialised(count, np.bool_), uninitialised(blocks, np.int64)
    for block in prange(blocks):
        start, stop = piece(block, BLOCK, count)
        kept = 0
        for i in elements(start, stop, "trusted"):
            flag = flags[i] = keep[i]
            kept += flag
        ends[block] = extent(kept)
    sums = running(0)
    for block in range(blocks):
        ends[block] = extent(advance(sums, ends[block]))
    result = uninitialised(extent(running_total(sums)), values.dtype)
    for block in prange(blocks):
        _pack(result, extent(ends[block - 1]) if block > 0 else 0, values, flags, piece(block, BLOCK, count))
    return result


def _pack(target: Any, first: Any, values: Any, flags: Any, bounds: Any) -> None:
    if values.dtype.kind == "c":
        ranks = running(first)
        for i in elements(bounds[0], bounds[1], "trusted"):
            rank = advance(ranks, int(flags[i]))
            if flags[i]:
                target[extent(rank - 1)] = values[i]
        return
    place = cursor(first)
    for i in elements(bounds[0], bounds[1]):
        if not may_fault(values):
            pack(target, place, len(target), values[i], flags[i])
        elif flags[i]:
            pack(target, place, len(target), values[i], True)


def _running_sums(values: Any, target: Any, stores: bool) -> None:
    count, exact = len(values), is_integral(values.dtype)
    if values.dtype.kind == "c":
        scans._running(np.add, values, target, 0, count, -example(values), stores)
        return
    blocks = pieces(count, BLOCK)
    sums = uninitialised(max(0, blocks - 1), "int128" if exact else values.dtype)
    for block in prange(len(sums)):
        start = extent(block * BLOCK)
        sums[block] = scans.block_sum(values[start : start + BLOCK])
    if exact:
        prefixes = running(0)
        for block in range(len(sums)):
            sums[block] = advance(prefixes, sums[block])
    else:
        carry = -example(values)
        for block in range(len(sums)):
            carry = sums[block] = carry + sums[block]
    for block in prange(blocks):
        start, stop = piece(block, BLOCK, count)
        if exact:  # If the carry does not fit, an earlier block raises.
            _exact_run(
                values, target, start, stop, wrap(sums[block - 1] if block else 0, target.dtype), stores
            )
        else:
            scans._float_run(
                values, target, start, stop, sums[block - 1] if block else -example(values), stores
            )


def _exact_run(values: Any, target: Any, start: Any, stop: Any, carry: Any, stores: bool) -> None:
    try:
        sums = running(carry)
        for i in elements(start, stop):
            scans._put(target, i, advance(sums, values[i]), stores)
    except Exception:  # To raise it in the CPU's words.
        scans._exact_run(values, target, start, stop, carry, stores)


VARIANTS = {
    columns.folded: _by_leaves,
    columns.float_sums: _float_sums,
    counts._tables: _tables,
    filters.packed: _packed,
    scans.running_sums: _running_sums,
}
