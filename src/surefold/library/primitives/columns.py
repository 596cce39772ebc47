"""Reductions down the middle axis of a rank-3 array, reading it row by row. They give the bits of `lines`."""

from typing import Any

import numpy as np

from surefold.library.axes import BLOCK, even_size, piece, pieces, shares
from surefold.library.intrinsics import (
    at_compile_time,
    bounded,
    converted,
    dtype_of,
    extent,
    generated,
    keeps_to_dtype,
    likely,
    prange,
    uninitialised,
    wrap,
)
from surefold.library.primitives.lines import beats, extreme, first_same, in_order, total
from surefold.support.sum_tree import LEAF, TREE_LANES

_STRIP = 8192  # The most columns that one task takes.
_SLAB = 2048  # The most rows, unless that would make too many.
_TALLEST = 2**30
_NARROW = 8  # Fewer columns than this are taken one at a time.
_WIDE = 256
_DEPTH = 64  # Rows that are read side by side.


def _strip_width(columns: Any, team: Any) -> Any:
    return even_size(columns, _STRIP, team, 64 if columns >= 512 * team else 16)


def _cut(x: Any) -> Any:
    """The height and width of a task. Cutting across the rows leaves each task whole rows to read."""
    matrices, rows, columns = x.shape
    team = shares(x.size, 2 * BLOCK)
    across, down = 1, 1
    if team > 1 and matrices < 4 * team:
        across, down = (1, team) if rows < 32 * team else (team, 1)
    most = min(_TALLEST, max(_SLAB, rows // (16 * team)))
    return even_size(rows, most, across), _strip_width(columns, down)


def _each_run(visit: Any, x: Any, height: Any, width: Any) -> None:
    """Calls `visit(place, rows, top, is_first)` on a few rows of one strip at a time, from the top down."""
    matrices, length, columns = x.shape
    slabs, strips = max(1, pieces(length, height)), pieces(columns, width)
    # Rows that lie a power of two apart compete for the same few places in the cache.
    depth = _DEPTH if columns * x.dtype.itemsize % 2048 else _DEPTH // 8
    for number in prange(extent(matrices * slabs * strips)):
        band = extent(number // strips)
        matrix, slab = extent(band // slabs), extent(band % slabs)
        (top, bottom), (left, right) = piece(slab, height, length), piece(number % strips, width, columns)
        for run in range(max(1, pieces(bottom - top, depth))):
            first, last = piece(run, depth, extent(bottom - top))
            first, count = extent(top + first), bounded(last - first, 0, _DEPTH)
            part = x[matrix, first:, left:right]
            rows = generated((count, extent(right - left)), lambda row, column, part=part: part[row, column])
            visit((slab, matrix, left), rows, first, run == 0)


def _per_slab(x: Any, height: Any, dtype: Any) -> Any:
    matrices, rows, columns = x.shape
    return uninitialised((max(1, pieces(rows, height)), matrices, columns), dtype)


@at_compile_time
def _run_dtype(dtype: Any, widest: Any) -> Any:
    """One that holds the sum of a run of rows."""
    return {1: np.dtype(np.int16), 2: np.dtype(np.int32)}.get(dtype.itemsize, widest)


def _wide_total(values: Any) -> Any:
    """Of a few 64-bit integers. The sum of their high halves shows whether their wrapped sum is right."""
    low, high = 0, 0
    for k in range(len(values)):
        low, high = (low + values[k]) & (2**64 - 1), wrap(high + (values[k] >> 32), np.int64)
    if likely(abs(high) < 2**30):
        return wrap(low, np.int64)
    raise OverflowError("a partial sum is large")


def _sure_sum(first: Any, second: Any) -> Any:
    """No slab is tall enough for 32-bit integers to add up to more."""
    return bounded(first + second, 0 if dtype_of(first).kind == "u" else -(2**62), 2**62)


def folded(line: Any, join: Any, x: Any, dtype: Any) -> Any:
    """For a `join` that may be regrouped freely. Gives an array of shape (matrices, columns).

    A sum may raise although its total would fit.
    """
    height, width = _cut(x)
    partial = _per_slab(x, height, dtype)
    plain_sum = join is np.add and keeps_to_dtype(x)

    def visit(place: Any, rows: Any, top: Any, is_first: Any) -> None:
        # The first loop only overwrites, so it can have narrow lanes and end with an overlapping step.
        (slab, matrix, left), count = place, rows.shape[1]
        found = uninitialised(count, _run_dtype(x.dtype, dtype) if plain_sum else dtype)
        for column in prange(count):
            found[column] = (_wide_total if plain_sum and x.dtype.itemsize == 8 else line)(rows[:, column])
        for column in prange(count):
            at = slab, matrix, left + column
            value = found[column]
            if not is_first:
                value = (_sure_sum if plain_sum and x.dtype.itemsize < 8 else join)(partial[at], value)
            partial[at] = value

    _each_run(visit, x, height, width)
    for slab in range(1, len(partial)):
        for matrix in range(len(x)):
            for column in range(x.shape[2]):
                partial[0, matrix, column] = join(partial[0, matrix, column], partial[slab, matrix, column])
    return partial[0]


def positions(better: Any, x: Any) -> Any:
    """The row of each column's first extreme element. A run is searched only if it holds a new best."""
    height, width = _cut(x)
    bests, places = _per_slab(x, height, x.dtype), _per_slab(x, height, np.int64)

    def visit(place: Any, rows: Any, top: Any, is_first: Any) -> None:
        (slab, matrix, left), count = place, rows.shape[1]
        found, steps = uninitialised(count, x.dtype), uninitialised(count, np.uint8)
        for column in prange(count):
            best, step = extreme(better, rows[:, column]), _DEPTH
            if is_first or beats(better, best, bests[slab, matrix, left + column]):
                step = first_same(rows[:, column], best)
            found[column], steps[column] = best, step
        for column in prange(count):
            if steps[column] < _DEPTH:
                at = slab, matrix, left + column
                bests[at], places[at] = found[column], top + steps[column]

    _each_run(visit, x, height, width)
    for slab in range(1, len(bests)):
        for matrix in range(len(x)):
            for column in range(x.shape[2]):
                if beats(better, bests[slab, matrix, column], bests[0, matrix, column]):
                    at = slab, matrix, column
                    bests[0, matrix, column], places[0, matrix, column] = bests[at], places[at]
    return places[0]


def float_sums(x: Any) -> Any:
    """A task sums one leaf of a strip. The rows that are left over are added as the leaves are joined."""
    matrices, rows, columns = x.shape
    whole, team = extent(rows - rows % TREE_LANES), shares(x.size, 2 * BLOCK)
    leaves = pieces(whole, LEAF)
    width = _strip_width(columns, team if matrices * leaves < 3 * team else 1)
    strips, bands = pieces(columns, width), extent(matrices * leaves)
    partial, sums = uninitialised((matrices, leaves, columns), x.dtype), uninitialised(x.shape[::2], x.dtype)
    for number in prange(extent(strips * bands)):
        band, (left, right) = extent(number % bands), piece(extent(number // bands), width, columns)
        matrix, leaf = extent(band // leaves), extent(band % leaves)
        top, bottom = piece(leaf, LEAF, whole)
        _leaf_sums(x[matrix, top:bottom, left:right], partial[matrix, leaf, left:right])
    for number in prange(extent(matrices * strips)):
        matrix, (left, right) = extent(number // strips), piece(extent(number % strips), width, columns)
        join_leaves(partial[matrix, :, left:right])
        for column in prange(left, right):
            rest = in_order(x[matrix, :, column], whole, rows % TREE_LANES, 1) + 0
            sums[matrix, column] = rest + partial[matrix, 0, column] if leaves else rest
    return sums


def _leaf_sums(leaf: Any, sums: Any) -> None:
    rows, columns = leaf.shape
    if columns < _NARROW:
        for column in range(columns):
            sums[column] = total(leaf[:, column])
        return
    quarters = uninitialised((4, columns), leaf.dtype)
    if rows > _DEPTH and columns >= _WIDE:
        lanes = _lane_sums(leaf)
        for lane in range(min(4, rows)):
            _join_four(lanes[:, lane], quarters[lane])
    else:
        for lane in range(min(4, rows)):  # Not a constant, or the loop would be compiled four times.
            _quarter_at_once(leaf, lane, quarters[lane])
    _join_four(quarters, sums)


def _join_four(parts: Any, sums: Any) -> None:
    for column in prange(len(sums)):
        sums[column] = (parts[0, column] + parts[2, column]) + (parts[1, column] + parts[3, column])


def _quarter_at_once(leaf: Any, lane: Any, sums: Any) -> None:
    """Sums a lane and the three that the first two halvings join to it."""
    for column in prange(len(sums)):
        a = b = c = d = -converted(0, leaf.dtype)
        for step in range(len(leaf) // TREE_LANES):
            row = extent(TREE_LANES * step + lane)
            a, b = a + leaf[row, column], b + leaf[row + 4, column]
            c, d = c + leaf[row + 8, column], d + leaf[row + 12, column]
        sums[column] = (a + c) + (b + d)


def _lane_sums(leaf: Any) -> Any:
    """Four rows at a time: more, being far apart, may drive each other out of the cache."""
    steps, columns = len(leaf) // TREE_LANES, leaf.shape[1]
    lanes, ahead = uninitialised((TREE_LANES, columns), leaf.dtype), (steps - 1) % 4 + 1
    for lane in range(TREE_LANES):
        for column in prange(columns):
            lanes[lane, column] = in_order(leaf[:, column], lane, ahead, TREE_LANES)
    for number in range(TREE_LANES * ((steps - ahead) // 4)):
        lane = number % TREE_LANES
        row = extent(lane + TREE_LANES * (ahead + 4 * (number // TREE_LANES)))
        for column in prange(columns):
            a, b, c, d = tuple(leaf[row + TREE_LANES * step, column] for step in tuple(range(4)))
            lanes[lane, column] = lanes[lane, column] + a + b + c + d
    return lanes.reshape(4, 4, columns)


def join_leaves(partial: Any) -> None:
    """Leaves the tree's sum of the rows in the first."""
    leaves, columns = partial.shape
    gap = 1
    while gap < leaves:
        for pair in range(pieces(extent(leaves - gap), 2 * gap)):
            leaf = extent(2 * gap * pair)
            for column in prange(columns):
                partial[leaf, column] += partial[leaf + gap, column]
        gap = extent(2 * gap)
