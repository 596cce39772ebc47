"""Products of float matrices, by fused multiply-adds in the order that `support.sum_tree` states.

The loops are plain ones. The nest optimiser packs and tiles them when they are long enough.
"""

from typing import Any

import numpy as np

from surefold.library.axes import piece, pieces
from surefold.library.intrinsics import (
    at_compile_time,
    converted,
    extent,
    fma,
    generated,
    grouped,
    is_constant,
    is_transpose,
    prange,
    specialised,
    stored,
    uninitialised,
    workers,
)
from surefold.library.primitives.maps import copied
from surefold.support.sum_tree import CHAIN, SLAB

_SHORT = 8
_UNROLLED_DEPTHS = (2, 3, 4)  # Those of points in space.
_MIRRORED_ROWS = 16  # At a time, so that the columns that they read share cache lines.


def product(a: Any, b: Any) -> Any:
    """Of stacks of matrices of one dtype, whose inner lengths are equal."""
    for length in a.shape[-2:] + b.shape[-2:]:
        specialised(length)
    a, b = stored(a), stored(b)  # Each element is used many times.
    lead = (a[..., :0, :0] + b[..., :0, :0]).shape[:-2]
    shape = (*lead, a.shape[-2], b.shape[-1])
    if not is_worth_tiling(a):
        return _element_by_element(a, b, lead, shape)
    if b.ndim == 2:  # All the rows of the stack meet one matrix.
        rows = grouped(a, _all_but_last(a.ndim, 1))
        for depth in _UNROLLED_DEPTHS:
            if len(b) == depth:
                return _of_short_rows(rows, b, depth).reshape(shape)
        return _of_stacks(rows[None], b[None], is_transpose(a, b)).reshape(shape)
    groups = _all_but_last(len(shape), 2)
    left, right = (grouped(np.broadcast_to(x, (*lead, *x.shape[-2:])), groups) for x in (a, b))
    return _of_stacks(left, right, is_transpose(a, b)).reshape(shape)


def is_worth_tiling(a: Any) -> Any:
    return a.shape[-1] > _SHORT if is_constant(a.shape[-1]) else True


@at_compile_time
def _all_but_last(rank: int, count: int) -> tuple[tuple[int, ...], ...]:
    """Groups of axes, in which all but the last few are merged."""
    return tuple(range(rank - count)), *((axis,) for axis in range(rank - count, rank))


def _chain(row: Any, column: Any, start: Any, stop: Any) -> Any:
    total = converted(0, row.dtype)
    for k in range(start, stop):
        total = fma(row[k], column[k], total)
    return total


def _element_by_element(a: Any, b: Any, lead: Any, shape: Any) -> Any:
    left, right = (np.broadcast_to(x, (*lead, *x.shape[-2:])) for x in (a, b))
    depth = a.shape[-1]

    def in_slab(row: Any, column: Any, first: Any, last: Any) -> Any:
        total = -converted(0, a.dtype)
        for chain in range(max(1, pieces(last - first, CHAIN))):
            start, stop = piece(chain, CHAIN, extent(last - first))
            total = total + _chain(row, column, first + start, first + stop)
        return total

    def element(*index: Any) -> Any:
        row, column = left[index[:-1]], right.mT[(*index[:-2], index[-1])]
        if is_constant(depth) and depth <= CHAIN:
            return _chain(row, column, 0, depth)
        total = -converted(0, a.dtype)
        for slab in range(max(1, pieces(depth, SLAB))):
            total = total + in_slab(row, column, *piece(slab, SLAB, depth))
        return total

    return copied(generated(shape, element))


def _of_short_rows(a: Any, b: Any, depth: int) -> Any:
    out = uninitialised((len(a), b.shape[1]), a.dtype)
    for i in prange(len(a)):
        row = tuple(a[i, k] for k in tuple(range(depth)))
        for j in range(b.shape[1]):
            total = converted(0, a.dtype)
            for k in tuple(range(depth)):
                total = fma(row[k], b[k, j], total)
            out[i, j] = total
    return out


def _of_stacks(a: Any, b: Any, is_symmetric: Any) -> Any:
    """The workers share the matrices and their slabs if there are enough, and otherwise each product."""
    count, rows, depth = a.shape
    slabs = max(1, pieces(depth, SLAB))
    totals = uninitialised((slabs, count, rows, b.shape[2]), a.dtype)
    items = extent(slabs * count)
    each = 1 if items >= 4 * workers() or items % workers() == 0 else items
    for task in prange(pieces(items, max(1, each))):
        for item in range(extent(task * each), extent(task * each + each)):
            slab, matrix = extent(item % slabs), extent(item // slabs)
            first, last = piece(slab, SLAB, depth)
            _multiply(a[matrix], b[matrix], totals[slab, matrix], first, last, is_symmetric)
    for slab in range(1, slabs):
        for place in prange(extent(count * rows)):
            matrix, row = extent(place // rows), extent(place % rows)
            for column in range(row + 1 if is_symmetric else b.shape[2]):
                totals[0, matrix, row, column] += totals[slab, matrix, row, column]
    if is_symmetric:
        _mirror(totals[0])
    return totals[0]


def _multiply(a: Any, b: Any, out: Any, first: Any, last: Any, is_symmetric: Any) -> None:
    """The terms from `first` to `last`. Of a symmetric product, only the lower triangle."""
    for chain in range(max(1, pieces(last - first, CHAIN))):
        start, stop = piece(chain, CHAIN, extent(last - first))
        for i in prange(len(a)):
            for j in prange(i + 1 if is_symmetric else b.shape[1]):
                total = converted(0, a.dtype)
                for k in range(extent(first + start), extent(first + stop)):
                    total = fma(a[i, k], b[k, j], total)
                out[i, j] = out[i, j] + total if chain else total


def _mirror(stack: Any) -> None:
    """Copies each lower triangle onto the upper."""
    size = stack.shape[1]
    bands = max(1, pieces(size, _MIRRORED_ROWS))
    for task in prange(extent(len(stack) * bands)):
        matrix, (top, bottom) = stack[extent(task // bands)], piece(task % bands, _MIRRORED_ROWS, size)
        for j in range(top + 1, size):
            for i in range(top, min(j, bottom)):
                matrix[i, j] = matrix[j, i]
