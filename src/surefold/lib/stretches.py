"""Reductions of elements that no one stride steps through. Finding each by division would be slow."""

from typing import Any

from surefold.lib.axes import BLOCK, flat, piece, pieces
from surefold.lib.columns import join_leaves
from surefold.lib.intrinsics import extent, is_flat, may_fault, prange, uninitialised
from surefold.lib.lines import in_order, total

_FEW = 256  # Elements that are not worth gathering.
_SHORT = 16  # Shorter rows are gathered a column at a time.
_LANES = 16  # The fixed tree's, of which a block is a whole subtree.


def reduced(line: Any, matrix: Any, dtype: Any) -> Any:
    """`line(flat(matrix))`, for a float `total` or a `line` that also joins its own results, of that dtype."""
    if is_flat(matrix) or may_fault(matrix):
        return line(flat(matrix))
    tree = line is total and matrix.dtype.kind in "fc"
    count = matrix.size
    if count < _FEW:
        return line(flat(matrix))
    whole = extent(count - count % _LANES) if tree else count
    results = uninitialised((pieces(whole, BLOCK), 1), dtype)
    for block in prange(len(results)):
        results[block, 0] = line(_gathered(matrix, *piece(block, BLOCK, whole)))
    if not tree:
        return line(results[:, 0])
    join_leaves(results)
    return results[0, 0] + in_order(flat(matrix), whole, count % _LANES, 1)


def _gathered(matrix: Any, start: Any, stop: Any) -> Any:
    """A copy of `flat(matrix)[start:stop]`."""
    length = matrix.shape[1]
    top, bottom = extent(start // length), pieces(stop, length)
    copy = uninitialised(BLOCK + 2 * _SHORT, matrix.dtype)
    if length < _SHORT:
        for column in range(length):
            for row in prange(top, bottom):
                copy[extent(_SHORT + row * length + column - start)] = matrix[row, column]
    else:
        for row in range(top, bottom):
            first = extent(row * length)
            for column in prange(max(0, start - first), min(length, stop - first)):
                copy[extent(_SHORT + first + column - start)] = matrix[row, column]
    return copy[_SHORT : _SHORT + extent(stop - start)]
