"""Axes, blocks and dtypes, as the primitives share them."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from surefold.library.intrinsics import at_compile_time, extent, grouped, may_fault, unit_axis, workers
from surefold.support.sum_tree import LEAF

BLOCK = 16 * LEAF  # A whole subtree of a float sum.
MOST_BLOCKS = 1024
MOST_SHARES = 256


@at_compile_time
def axes_of(rank: int, axis: Any) -> tuple[int, ...]:
    """The axes that `axis` names, in order."""
    return tuple(range(rank)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, rank)))


@at_compile_time
def other_axes(rank: int, axes: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The rest of the axes: those before the last of `axes`, and those after it."""
    last = max(axes, default=-1)
    return tuple(a for a in range(last) if a not in axes), tuple(range(last + 1, rank))


@at_compile_time
def sum_dtype(dtype: Any) -> Any:
    if isinstance(dtype, str):  # "int128", whose elements read as exact integers.
        return np.dtype(np.int64)
    return np.dtype({"b": np.int64, "i": np.int64, "u": np.uint64}.get(dtype.kind, dtype))


@at_compile_time
def unsigned_dtype(dtype: Any) -> Any:
    return np.dtype(f"u{dtype.itemsize}")


@at_compile_time
def is_integral(dtype: Any) -> bool:
    return dtype.kind in "biu"


@at_compile_time
def pinned(flag: Any) -> bool:
    return bool(flag)


@at_compile_time
def refuse(problem: str, unless: bool = False) -> None:
    if not unless:
        raise TypeError(problem)


@at_compile_time
def check_cast(source: Any, target: Any) -> None:
    """An `out=` never drops a fraction unless `dtype=` says to."""
    if "biufc".index(source.kind) > max(2, "biufc".index(target.kind)):
        raise TypeError(
            f"out= holds {target}, which would drop part of a {source} result: pass dtype= to cast"
        )


def flat(x: Any) -> Any:
    return grouped(x, (axes_of(x.ndim, None),))


def is_transposed(x: Any) -> Any:
    return x.ndim > 1 and unit_axis(x) == 0


def in_any_order(x: Any) -> Any:
    """The array or its transpose, if that is quicker to read and cannot be noticed."""
    return x.T if is_transposed(x) and not may_fault(x) else x


def in_rows(x: Any) -> Any:
    """As a matrix, with all but the last axis merged."""
    last = axes_of(x.ndim, None)[-1:]
    return grouped(x, (other_axes(x.ndim, last)[0], last))


def pieces(count: Any, size: Any) -> Any:
    return extent((count + size - 1) // size)


def piece(number: Any, size: Any, count: Any) -> Any:
    """Where one of the `pieces` starts and stops."""
    start = extent(number * size)
    return start, start + min(extent(count - start), size)


def block_size(count: Any) -> Any:
    """It depends on the length alone, so that results do not depend on the workers."""
    return extent(BLOCK * (count // (BLOCK * MOST_BLOCKS) + 1))


def shares(count: Any, least: Any) -> Any:
    """Into how many parts of at least `least` to cut work, so that each worker has one."""
    if count < 2 * least:
        return 1
    return max(1, min(workers(), count // least, MOST_SHARES))


def even_size(count: Any, most: Any, team: Any, unit: Any = 1) -> Any:
    """A multiple of `unit`, up to `most`, that gives each of a team the same number of `pieces`."""
    parts = extent(team * max(1, pieces(count, team * most)))
    return min(most, extent(unit * max(1, pieces(count, unit * parts))))


def accumulate(values: Any) -> None:
    for k in range(1, len(values)):
        values[k] += values[k - 1]
