"""The product of two large float matrices. Each element has the bits that `np.sum` of its terms would."""

from typing import Any

from surefold.library.axes import piece, pieces
from surefold.library.intrinsics import converted, extent, prange, uninitialised, unit_axis
from surefold.library.primitives.columns import join_leaves
from surefold.library.primitives.maps import copied
from surefold.support.sum_tree import LEAF, TREE_LANES

_ROWS, _COLUMNS = 4, 64  # Of a tile. Its rows share each load of the second matrix.
_BAND = 16  # Tiles, one under another, that use a strip of the second matrix while it is cached.
_NARROWEST, _SHORTEST = 16, 48


def is_worth_tiling(a: Any, b: Any) -> Any:
    return len(a) >= _ROWS and b.shape[1] >= _NARROWEST and len(b) >= _SHORTEST


def product(a: Any, b: Any) -> Any:
    """Of matrices of one dtype."""
    b = b if unit_axis(b) == 1 else copied(b)
    rows, columns = len(a), b.shape[1]
    result = uninitialised((rows, columns), a.dtype)
    tiles, strips = pieces(rows, _ROWS), max(1, columns // _COLUMNS)
    for task in prange(extent(tiles * strips)):
        band, place = extent(task // (_BAND * strips)), extent(task % (_BAND * strips))
        height = max(1, min(_BAND, tiles - _BAND * band))
        strip, top = extent(place // height), extent(_ROWS * (_BAND * band + place % height))
        left = extent(strip * _COLUMNS)
        width = extent(columns - left if strip == strips - 1 else _COLUMNS)
        _tile(a, b[:, left : left + width], top, result[:, left : left + width])
    return result


def _each_row(function: Any) -> Any:
    return tuple(function(row) for row in tuple(range(_ROWS)))


def _in_order(a: Any, b: Any, rows: Any, column: Any, first: Any, count: Any, step: Any) -> Any:
    """For each of the rows, the sum of some evenly spaced terms."""
    sums = _each_row(lambda row: -converted(0, a.dtype))
    for number in range(count):
        k = extent(first + step * number)
        sums = _each_row(lambda row, sums=sums, k=k: sums[row] + a[rows[row], k] * b[k, column])
    return sums


def _halved(values: Any) -> Any:
    half = len(values) // 2
    return tuple(values[lane] + values[lane + half] for lane in tuple(range(half)))


def _tile(a: Any, b: Any, top: Any, target: Any) -> None:
    """At the bottom edge, it does the last row more than once."""
    length, width = b.shape
    whole, rows = (
        extent(length - length % TREE_LANES),
        _each_row(lambda row: extent(min(top + row, len(a) - 1))),
    )
    lanes = uninitialised((TREE_LANES, _ROWS * width), a.dtype)
    leaves = uninitialised((pieces(whole, LEAF), _ROWS * width), a.dtype)
    for leaf in range(len(leaves)):
        start, stop = piece(leaf, LEAF, whole)
        for lane in range(TREE_LANES):
            for column in prange(width):
                sums = _in_order(
                    a, b, rows, column, start + lane, extent(stop - start) // TREE_LANES, TREE_LANES
                )
                for row in tuple(range(_ROWS)):
                    lanes[lane, row * width + column] = sums[row]
        for place in prange(_ROWS * width):
            values = tuple(lanes[lane, place] for lane in tuple(range(TREE_LANES)))
            leaves[leaf, place] = _halved(_halved(_halved(_halved(values))))[0]
    join_leaves(leaves)
    for column in prange(width):
        sums = _in_order(a, b, rows, column, whole, length % TREE_LANES, 1)
        for row in tuple(range(_ROWS)):
            rest = sums[row] + 0
            target[rows[row], column] = rest + leaves[0, row * width + column] if whole else rest
