"""Products of float matrices. A block takes a square of the result, with its operands in shared memory.

Each thread keeps 4 x 4 sums in registers, so one load serves four multiplications. Terms keep their order.
"""

from typing import Any

import numpy as np

from surefold.library.arrays import matrices
from surefold.library.axes import piece, pieces
from surefold.library.intrinsics import (
    bounded,
    converted,
    extent,
    fma,
    grouped,
    is_constant,
    prange,
    uninitialised,
    where,
)
from surefold.support.sum_tree import CHAIN, SLAB

_SIDE, _OWN = 32, 4  # Of a block's square, and of a thread's.
_ACROSS = _SIDE // _OWN
_DEPTH = 16  # Of the operands' tiles. It divides CHAIN.
_SMALLEST = 16  # With a shorter side, most of a square would be wasted.


def by_tiles(a: Any, b: Any, lead: Any, shape: Any) -> Any:
    rows, columns, depth = shape[-2], shape[-1], a.shape[-1]
    if not (is_constant(rows) or is_constant(columns) or is_constant(depth)):
        if min(rows, columns, depth) >= _SMALLEST and depth <= SLAB:
            groups = matrices._all_but_last(len(shape), 2)
            left, right = (grouped(np.broadcast_to(x, (*lead, *x.shape[-2:])), groups) for x in (a, b))
            return _of_stacks(left, right).reshape(shape)
    return matrices._element_by_element(a, b, lead, shape)


def _of_stacks(a: Any, b: Any) -> Any:
    (count, rows, _), columns = a.shape, b.shape[2]
    out = uninitialised((count, rows, columns), a.dtype)
    down, across = max(1, pieces(rows, _SIDE)), max(1, pieces(columns, _SIDE))
    for square in prange(extent(extent(count * down) * across)):
        matrix, left = extent(square // across // down), extent(square % across * _SIDE)
        _square(a[matrix], b[matrix], out[matrix], extent(square // across % down * _SIDE), left)
    return out


def _square(a: Any, b: Any, out: Any, top: Any, left: Any) -> None:
    """Beyond the matrices' edges, the last row or column stands in."""
    (rows, depth), columns = a.shape, b.shape[1]
    sums = uninitialised((_SIDE, _SIDE), a.dtype)
    a_tile, b_tile = uninitialised((_SIDE, _DEPTH + 1), a.dtype), uninitialised((_DEPTH, _SIDE), a.dtype)
    for number in range(pieces(depth, _DEPTH)):
        start, stop = piece(number, _DEPTH, depth)
        for place in prange(_SIDE * _DEPTH):
            i, k = place // _DEPTH, place % _DEPTH
            a_tile[i, k] = a[extent(min(top + i, rows - 1)), extent(min(start + k, stop - 1))]
            k, j = place // _SIDE, place % _SIDE
            b_tile[k, j] = b[extent(min(start + k, stop - 1)), extent(min(left + j, columns - 1))]
        for thread in prange(_ACROSS * _ACROSS):
            cells = tuple(
                (thread // _ACROSS + _ACROSS * (n // _OWN), thread % _ACROSS + _ACROSS * (n % _OWN))
                for n in tuple(range(_OWN * _OWN))
            )
            own = tuple(where(start % CHAIN != 0, sums[cell], converted(0, a.dtype)) for cell in cells)
            for k in range(bounded(stop - start, 0, _DEPTH)):
                own = tuple(
                    fma(a_tile[cells[n][0], k], b_tile[k, cells[n][1]], own[n])
                    for n in tuple(range(_OWN * _OWN))
                )
            for n in tuple(range(_OWN * _OWN)):
                sums[cells[n]] = own[n]
        if stop == depth or stop % CHAIN == 0:
            for place in prange(_SIDE * _SIDE):
                i, j = extent(top + place // _SIDE), extent(left + place % _SIDE)
                if i < rows and j < columns:
                    chain = sums[place // _SIDE, place % _SIDE]
                    out[i, j] = out[i, j] + chain if stop > CHAIN else chain
