"""Running sums and selection: a total for each piece, a running sum of those, and then each piece again."""

from typing import Any

import numpy as np

from surefold.library.axes import BLOCK, is_integral, other_axes, piece, pieces
from surefold.library.intrinsics import (
    advance,
    converted,
    cursor,
    elements,
    example,
    extent,
    grouped,
    is_associative,
    may_fault,
    pack,
    plain_folds,
    prange,
    running,
    running_total,
    uninitialised,
    wrap,
)
from surefold.library.on_device.extremes import one_launch
from surefold.library.primitives import scans
from surefold.library.primitives.folds import block_folds, left_fold

_MOST_PIECES = 4096  # Enough warps to fill a GPU, and few enough for one warp to add up their totals.
_TILE = 256
_MOST_RUNS = 1024  # One for each thread of a block.


def _piece_size(count: Any) -> Any:
    return extent(BLOCK * max(1, pieces(count, BLOCK * _MOST_PIECES)))


def packed(values: Any, keep: Any) -> Any:
    values, count = converted(values, values.dtype), len(values)
    size = _piece_size(count)
    flags, ends = uninitialised(count, np.bool_), uninitialised(pieces(count, size), np.int64)
    for block in prange(len(ends)):
        start, stop = piece(block, size, count)
        kept = 0
        for i in elements(start, stop, "trusted"):
            flag = flags[i] = keep[i]
            kept += flag
        ends[block] = extent(kept)
    sums = running(0)
    for block in range(len(ends)):
        ends[block] = extent(advance(sums, extent(ends[block])))
    result = uninitialised(extent(running_total(sums)), values.dtype)
    for block in prange(len(ends)):
        _pack(result, extent(ends[block - 1]) if block > 0 else 0, values, flags, piece(block, size, count))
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


def running_sums(values: Any, target: Any, stores: bool, before: Any = None) -> None:
    if values.dtype.kind == "c":
        scans.running_sums(values, target, stores, before)
    elif is_integral(values.dtype):
        try:
            _exact_sums(values, target, stores, 0 if before is None else before)
        except Exception:  # To raise it in the CPU's words.
            scans.running_sums(values, target, stores, before)
    else:
        _float_sums(values, target, stores, -example(values) if before is None else before)


def _totals(values: Any, size: Any, before: Any, dtype: Any) -> Any:
    """`before`, and then the total of each piece but the last."""
    totals = uninitialised(pieces(len(values), size), dtype)
    for block in prange(len(totals)):
        start = extent(max(0, block - 1) * size)
        total = scans.block_sum(values[start : extent(block * size)])
        totals[block] = total if block > 0 else before
    return totals


def _exact_sums(values: Any, target: Any, stores: bool, before: Any) -> None:
    size = _piece_size(len(values))
    carries, earlier = _totals(values, size, before, "int128"), running(0)
    for block in range(len(carries)):
        carries[block] = advance(earlier, carries[block])
    for block in prange(len(carries)):
        start, stop = piece(block, size, len(values))
        sums = running(wrap(carries[block], target.dtype))  # If it does not fit, an earlier piece raises.
        for i in elements(start, stop):
            scans._put(target, i, advance(sums, values[i]), stores)


def _float_sums(values: Any, target: Any, stores: bool, before: Any) -> None:
    carries = _totals(values, BLOCK, before, values.dtype)
    _accumulate_in_order(carries)
    for block in prange(len(carries)):
        start, stop = piece(block, BLOCK, len(values))
        scans._float_run(values, target, start, stop, carries[block], stores)


def _accumulate_in_order(values: Any) -> None:
    """One thread would wait for memory at every term. So each adds up its own prefix of a tile near by."""
    carry = -example(values)
    for tile in range(pieces(len(values), _TILE)):
        start, stop = piece(tile, _TILE, len(values))
        terms = uninitialised(_TILE, values.dtype)
        for k in prange(stop - start):
            terms[k] = values[start + k]
        for last in prange(stop - start):
            total = carry
            for k in range(last + 1):
                total += terms[k]
            values[start + last] = total
        carry = values[stop - 1]


def running_folds(fn: Any, values: Any, regroups: bool, minds_nan: bool, target: Any, stores: bool) -> None:
    """Where no grouping can show, as for a running maximum, there are far more pieces than on the CPU."""
    model, count = example(values), len(values)
    is_plain = regroups and not may_fault(values) and len(plain_folds(fn, model, model)) > 0
    if is_plain and (minds_nan or is_associative(fn, model)):
        try:
            totals = block_folds(fn, values, _TILE, max(0, pieces(count, _TILE) - 1), minds_nan)
            before = _running_in_one_launch(fn, totals)
            for block in prange(pieces(count, _TILE)):
                start, stop = piece(block, _TILE, count)
                if block > 0:
                    scans._running(fn, values, target, start, stop, before[block - 1], stores)
                else:
                    scans._running_folds(fn, values[:stop], False, False, target, stores)
            return
        except Exception:  # It has met a NaN, or a result that does not fit.
            pass
    scans._running_folds(fn, values, regroups, minds_nan, target, stores)


def _running_in_one_launch(fn: Any, values: Any) -> Any:
    """Each thread folds a run, and then goes through it again from the fold of the runs before it."""
    count = len(values)
    size = extent(max(1, pieces(count, _MOST_RUNS)))
    runs, result = uninitialised(pieces(count, size), values.dtype), uninitialised(count, values.dtype)
    for _ in one_launch(count):
        for run in prange(len(runs)):
            start, stop = piece(run, size, count)
            runs[run] = left_fold(fn, values[start], values, start + 1, stop)
        for run in prange(len(runs)):
            start, stop = piece(run, size, count)
            first = values[start]
            result[start] = first = fn(left_fold(fn, runs[0], runs, 1, run), first) if run > 0 else first
            scans._running(fn, values, result, start + 1, stop, first, True)
    return result


def sums_along(x: Any, axes: Any, target: Any, stores: bool) -> None:
    """Down columns, each thread takes one."""
    before, after = other_axes(x.ndim, axes)
    if len(after) == 0:
        scans._sums_along(x, axes, target, stores)
        return
    values, into = grouped(x, (before, axes, after)), grouped(target, (before, axes, after))
    matrices, rows, columns = values.shape
    try:
        for place in prange(extent(matrices * columns)):
            matrix, column = extent(place // columns), extent(place % columns)
            prefix = converted(-example(target), target.dtype)
            for row in range(rows):
                prefix = converted(prefix + values[matrix, row, column], target.dtype)
                scans._put(into, (matrix, row, column), prefix, stores)
    except Exception:  # To raise the one that the CPU meets first.
        scans._sums_along(x, axes, target, stores)
