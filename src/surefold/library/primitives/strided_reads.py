"""Reading elements that no one stride steps through, a block at a time. Finding each by division is slow."""

from typing import Any

from surefold.library.axes import BLOCK, axes_of, flat, in_rows, is_transposed, piece, pieces
from surefold.library.intrinsics import (
    coalesced,
    extent,
    grouped,
    is_flat,
    may_fault,
    prange,
    uninitialised,
)
from surefold.library.primitives.columns import join_leaves
from surefold.library.primitives.lines import extreme, first_extreme, in_order, position_of, total
from surefold.support.sum_tree import LEAF, TREE_LANES

_SHORT = 16  # Shorter rows are gathered along another axis.
_MOST_BETWEEN = 256  # Elements between two that are gathered in turn.
_TILE_HEIGHT, _TILE_WIDTH = 32, 2048


def reduced(line: Any, x: Any, dtype: Any) -> Any:
    """`line(flat(x))`, for a float `total` or a `line` that also joins its own results, of that dtype."""
    if is_flat(x) or may_fault(x):
        return line(flat(x))
    tree = line is total and x.dtype.kind in "fc"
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


def _leaves_of_transposed(matrix: Any, whole: Any) -> Any:
    """A tile sums the leaves that start in it. It reads on past its edge, into the next rows if need be."""
    rows, columns = matrix.shape
    leaves, strips = uninitialised((pieces(whole, LEAF), 1), matrix.dtype), pieces(columns, _TILE_WIDTH)
    for tile in prange(extent(pieces(rows, _TILE_HEIGHT) * strips)):
        top, bottom = piece(tile // strips, _TILE_HEIGHT, rows)
        left, right = piece(tile % strips, _TILE_WIDTH, columns)
        copy = uninitialised((_TILE_HEIGHT, _TILE_WIDTH + LEAF + TREE_LANES), matrix.dtype)
        _transpose(copy, matrix[top:bottom, left : min(columns, right + LEAF)])
        if right + LEAF > columns:
            below = matrix[top + 1 : min(rows, bottom + 1), : extent(right + LEAF - columns)]
            _transpose(copy[:, columns - left :], below)
        for row in range(top, bottom):
            corner = extent(row * columns + left)
            for leaf in range(pieces(corner, LEAF), min(len(leaves), pieces(corner + right - left, LEAF))):
                start, stop = piece(leaf, LEAF, whole)
                leaves[leaf, 0] = total(copy[row - top, extent(start - corner) : extent(stop - corner)])
    return leaves


def _transpose(target: Any, source: Any) -> None:
    """It reads four columns side by side, so as to have more on their way from memory at once."""
    rows, columns = source.shape
    for group in range(pieces(columns, 4)):
        places = tuple(extent(min(4 * group + k, columns - 1)) for k in tuple(range(4)))
        for row in range(rows):
            values = tuple(source[row, column] for column in places)
            for k in tuple(range(4)):
                target[row, 4 * group + k] = values[k]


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
