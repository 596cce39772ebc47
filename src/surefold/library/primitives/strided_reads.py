"""Reading elements that no one stride steps through, a block at a time. Finding each by division is slow."""

from typing import Any

import numpy as np

from surefold.library.axes import (
    BLOCK,
    axes_of,
    even_size,
    flat,
    in_rows,
    is_transposed,
    piece,
    pieces,
    shares,
    sum_dtype,
)
from surefold.library.intrinsics import (
    bounded,
    coalesced,
    converted,
    extent,
    grouped,
    is_flat,
    is_in_loop,
    may_fault,
    prange,
    uninitialised,
)
from surefold.library.primitives.columns import join_leaves
from surefold.library.primitives.lines import (
    any_true,
    extreme,
    first_extreme,
    greatest,
    in_order,
    least,
    position_of,
    total,
)
from surefold.support.sum_tree import LEAF, TREE_LANES

_SHORT = 16  # Shorter rows are gathered along another axis.
_WINDOW = 15  # The longest side of a matrix that is not worth gathering, in a loop.
_MOST_BETWEEN = 256  # Elements between two that are gathered in turn.
_TILE_HEIGHT, _TILE_WIDTH = 2048, 32 * LEAF
_LANES = tuple(range(TREE_LANES))


def reduced(line: Any, x: Any, dtype: Any) -> Any:
    """`line(flat(x))`, for a float `total` or a `line` that also joins its own results, of that dtype."""
    if is_flat(x) or may_fault(x):
        return line(flat(x))
    tree = line is total and x.dtype.kind in "fc"
    is_plain = line is total or line is least or line is greatest or line is any_true
    if is_plain and is_in_loop() and x.ndim == 2 and 0 < len(x) <= _WINDOW and 0 < x.shape[1] <= _WINDOW:
        return _window_sum(x) if tree else _window_reduced(line, x)
    (x,) = coalesced(not tree, x)
    count = x.size
    if count == 0 or count == x.shape[-1]:
        return line(x[(0,) * (x.ndim - 1)]) if count else line(uninitialised(0, x.dtype))
    whole = extent(count - count % TREE_LANES) if tree else count
    if tree and is_transposed(x) and count // len(x) >= 2 * LEAF:
        results = _leaves_of_transposed(grouped(x, ((0,), axes_of(x.ndim, None)[1:])), whole)
    else:
        results = uninitialised((pieces(whole, BLOCK), 1), dtype)
        for block in prange(len(results)):
            results[block, 0] = line(gathered(x, *piece(block, BLOCK, whole)))
    if not tree:
        return line(results[:, 0])
    join_leaves(results)
    rest = in_order(flat(x), whole, count % TREE_LANES, 1) + 0
    return results[0, 0] + rest if whole else rest


def _window_reduced(line: Any, x: Any) -> Any:
    """By plain loops, which unroll if the window's sides turn out to be constants."""
    result = converted(0, sum_dtype(x.dtype)) if line is total else line(x[0, :1])
    for row in range(len(x)):
        for column in range(x.shape[1]):
            if line is total:
                result += x[row, column]
            elif line is least or line is greatest:
                result = (np.minimum if line is least else np.maximum)(result, x[row, column])
            else:
                result |= x[row, column] != 0
    return result


def _window_sum(x: Any) -> Any:
    """Likewise, for floats. They fit in one leaf."""
    lanes, rest = uninitialised(TREE_LANES, x.dtype), converted(0, x.dtype)
    whole = extent(x.size - x.size % TREE_LANES)
    for lane in _LANES:
        lanes[lane] = 0
    for row in range(len(x)):
        for column in range(x.shape[1]):
            place = extent(row * x.shape[1] + column)
            if place < whole:
                lanes[place % TREE_LANES] += x[row, column]
            else:
                rest += x[row, column]
    return _halved(tuple(lanes[k] for k in _LANES)) + rest if whole else rest


def _leaves_of_transposed(matrix: Any, whole: Any) -> Any:
    """A tile sums the leaves that start in it."""
    rows, columns = matrix.shape
    leaves, strips = uninitialised((pieces(whole, LEAF), 1), matrix.dtype), pieces(columns, _TILE_WIDTH)
    height = even_size(rows, _TILE_HEIGHT, shares(rows, LEAF // 2), TREE_LANES)
    for tile in prange(extent(pieces(rows, height) * strips)):
        _sum_leaves(
            leaves, matrix, piece(tile // strips, height, rows), piece(tile % strips, _TILE_WIDTH, columns)
        )
    if whole % LEAF:
        leaves[len(leaves) - 1, 0] = total(flat(matrix)[extent(whole - whole % LEAF) : whole])
    return leaves


def _sum_leaves(leaves: Any, matrix: Any, down: Any, across: Any) -> None:
    """It goes down the columns, with a leaf's lanes for each row, and on past its edge to finish those.

    The lanes are numbered by column, and so are a rotation of the tree's. That pairs the same ones.
    """
    (top, bottom), (left, right), (rows, columns) = down, across, matrix.shape
    lanes = uninitialised((TREE_LANES, _TILE_HEIGHT + 8), matrix.dtype)  # Padded, to spread over the cache.
    first, later = uninitialised(LEAF, np.int16), uninitialised(_TILE_HEIGHT, np.int16)
    for phase in range(LEAF):
        first[phase] = -1
    for row in range(extent(bottom - top)):  # Lists the rows by the columns at which their leaves start.
        phase = -extent((top + row) * columns) % LEAF
        later[row], first[phase] = first[phase], bounded(row, 0, _TILE_HEIGHT)
        for lane in range(TREE_LANES):
            lanes[lane, row] = 0
    for column in range(left, right + LEAF):
        row = int(first[column % LEAF])
        while row >= 0:
            end = extent((top + row) * columns + column)
            if column >= left + LEAF and end <= matrix.size:
                leaves[extent(end // LEAF - 1), 0] = _halved(tuple(lanes[k, row] for k in _LANES))
            for lane in _LANES:
                lanes[lane, row] = 0
            row = int(later[row])
        is_past = int(column >= columns)
        terms = matrix[top + is_past : min(rows, bottom + is_past), extent(column - is_past * columns)]
        for row in prange(len(terms)):
            lanes[column % TREE_LANES, row] += terms[row]


def _halved(lanes: Any) -> Any:
    half = len(lanes) // 2
    return _halved(tuple(lanes[k] + lanes[k + half] for k in tuple(range(half)))) if half else lanes[0]


def position(better: Any, x: Any) -> Any:
    """`position_of(better, flat(x))`."""
    if is_flat(x) or may_fault(x):
        return position_of(better, flat(x))
    bests = uninitialised(pieces(x.size, BLOCK), x.dtype)
    for block in prange(len(bests) if len(bests) > 1 else 0):
        bests[block] = extreme(better, gathered(x, *piece(block, BLOCK, x.size)))
    start, stop = piece(first_extreme(better, bests) if len(bests) > 1 else 0, BLOCK, x.size)
    return start + first_extreme(better, gathered(x, start, stop))


def gathered(x: Any, start: Any, stop: Any) -> Any:
    """A copy of `flat(x)[start:stop]`, which is no longer than a block."""
    copy = uninitialised(BLOCK + 2 * _MOST_BETWEEN, x.dtype)
    if start < stop and x.shape[-1] < _SHORT:
        _gather_across(copy, x, start, stop)
    elif start < stop:
        matrix = in_rows(x)
        length = matrix.shape[1]
        for row in range(extent(start // length), pieces(stop, length)):
            first = extent(row * length)
            for column in prange(max(0, start - first), min(length, stop - first)):
                copy[extent(_MOST_BETWEEN + first + column - start)] = matrix[row, column]
    return copy[_MOST_BETWEEN : _MOST_BETWEEN + extent(stop - start)]


def _gather_across(copy: Any, x: Any, start: Any, stop: Any) -> None:
    """In runs along whichever earlier axis gives the longest. It goes a little past both ends."""
    axes, axis, between, length, after = axes_of(x.ndim, None), 0, 1, 0, 1
    for k in axes[-2::-1]:
        after = extent(after * x.shape[k + 1])
        if length == 0 or (after <= _MOST_BETWEEN and min(x.shape[k], BLOCK // max(1, after)) > length):
            axis, between, length = k, max(1, after), max(1, x.shape[k])
    row, bottom = extent(start // between), pieces(stop, between)
    while row < bottom:
        count = extent(min(bottom - row, length - row % max(1, length)))
        for place in range(extent(row * between), extent((row + 1) * between)):
            index = _index_of(place, x.shape)
            for step in range(count):
                value = x[tuple(extent(index[k] + step * (k == axis)) for k in axes)]
                copy[extent(_MOST_BETWEEN + place - start + step * between)] = value
        row = extent(row + count)


def _index_of(place: Any, shape: Any) -> Any:
    index: Any = ()
    for size in shape[:0:-1]:
        index, place = (extent(place % max(1, size)), *index), extent(place // max(1, size))
    return (place, *index)
