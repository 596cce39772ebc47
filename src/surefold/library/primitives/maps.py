"""Elementwise work: evaluating array expressions into memory."""

from typing import Any

import numpy as np

from surefold.library.axes import BLOCK, check_cast, flat, is_integral, is_transposed, piece, pieces, refuse
from surefold.library.intrinsics import (
    as_array,
    clashes,
    coalesced,
    converted,
    elements,
    elementwise,
    evaluate,
    extent,
    grouped,
    is_array,
    is_constant,
    is_flat,
    lies_anyhow,
    may_fault,
    planes,
    prange,
    uninitialised,
    uninitialised_like,
    wrap,
)
from surefold.support.abi import SMALL_EXTENT

_WIDEST_TILE = 2 * BLOCK


def _store(target: Any, source: Any) -> None:
    """Copy between arrays of one shape, in row-major order."""
    if target.ndim < 2 or (is_flat(target) and is_flat(source)):
        into, values = flat(target), flat(source)
        for element in elements(0, len(into), "trusted"):
            into[element] = values[element]
        return
    groups = planes(target, source)
    into, values = grouped(target, groups), grouped(source, groups)
    if len(groups) == 2 and not lies_anyhow(target):
        for row in prange(len(into)):
            _store_row(into[row], values[row], extent(row * into.shape[1]), 0, into.shape[1])
    else:
        _store_in_tiles(*((into, values) if len(groups) == 3 else (into[None], values[None])))


def _store_row(target: Any, source: Any, first: Any, start: Any, stop: Any) -> None:
    for element in elements(first + start, first + stop, "trusted"):
        column = extent(element - first)
        target[column] = source[column]


def _store_in_tiles(target: Any, source: Any) -> None:
    """A tile is some whole rows of one plane, or a part of one long row."""
    count, rows, length = target.shape
    height = max(1, BLOCK // max(1, length))
    down, across = max(1, pieces(rows, height)), max(1, pieces(length, _WIDEST_TILE))
    for tile in prange(extent(count * down * across)):
        band, (left, right) = extent(tile // across), piece(tile % across, _WIDEST_TILE, length)
        plane, (top, bottom) = extent(band // down), piece(band % down, height, rows)
        for row in range(top, bottom):
            first = extent(extent(plane * rows + row) * length)
            _store_row(target[plane, row], source[plane, row], first, left, right)


def _store_as_it_lies(target: Any, source: Any) -> None:
    """In any order."""
    _store(*((target.T, source.T) if is_transposed(target) else coalesced(True, target, source)))


def rehearse(source: Any) -> None:
    """Raise whatever evaluating the array would, and store nothing."""
    values = flat(source)
    for element in elements(0, len(values), "trusted"):
        evaluate(values[element])


def _rehearse_as_it_lies(source: Any) -> None:
    if is_transposed(source):
        try:
            rehearse(source.T)
            return
        except Exception:  # The first failure in row-major order is the one to raise.
            pass
    rehearse(source)


def copied(x: Any) -> Any:
    made = uninitialised(x.shape, x.dtype)
    _store(made, x)
    return made


def evaluated(x: Any) -> Any:
    """As `copied`, but in Fortran order if that is how its operands lie."""
    if not is_transposed(x):
        return copied(x)
    made = uninitialised(x.T.shape, x.dtype)
    try:
        _store(made, x.T)
    except Exception:
        rehearse(converted(x, x.dtype))  # The first failure in row-major order is the one to raise.
    return made.T


def returned(x: Any) -> Any:
    """As `evaluated`, but in whatever order its operands lie. No later code needs to know which."""
    if x.ndim < 2 or not lies_anyhow(x):
        return evaluated(x)
    return evaluated_into(uninitialised_like(x), x)


def evaluated_into(made: Any, x: Any) -> Any:
    """`made` is new, and may lie in any order."""
    try:
        _store_as_it_lies(made, x)
    except Exception:
        rehearse(converted(x, x.dtype))
    return made


def _is_small(x: Any) -> Any:
    """A constant."""
    return is_constant(x.size) and 1 < x.size <= SMALL_EXTENT**2


def assign(target: Any, source: Any, all_or_nothing: bool = False) -> None:
    source = as_array(source)
    values = np.broadcast_to(converted(source, target.dtype), target.shape)
    if _is_small(source) and source.ndim == target.ndim and not _is_small(target):
        # Constant lengths let the loops unroll, so that the source can stay in registers.
        part = tuple(slice(None) if n == 1 else slice(n) for n in source.shape)
        target, values = target[part], values[part]
    if clashes(target, values):
        _store(target, copied(values))
        return
    if all_or_nothing and may_fault(values):
        _rehearse_as_it_lies(values)
        if is_integral(source.dtype) and target.dtype.kind in "iu":  # It is now known to fit.
            values = np.broadcast_to(
                elementwise(lambda value: wrap(value, target.dtype), source), target.shape
            )
    if all_or_nothing or not may_fault(values):
        _store_as_it_lies(target, values)
    else:
        _store(target, values)


def store_in_order(target: Any, source: Any) -> None:
    """Each element is stored before the next is computed, in row-major order."""
    if target.ndim == 2:
        for row in range(len(target)):
            for column in range(target.shape[1]):
                target[row, column] = source[row, column]
    else:
        into, values = flat(target), flat(source)
        for element in elements(0, len(into)):
            into[element] = values[element]


def map(fn: Any, *arrays: Any, dtype: Any = None, out: Any = None) -> Any:
    """`fn` of each element, with broadcasting. A result that does not fit its dtype raises OverflowError."""
    refuse("map needs at least one array after the function", unless=len(arrays) > 0)
    values = elementwise(fn, *arrays)
    if out is None:
        return converted(values, values.dtype if dtype is None else dtype)
    refuse("out= must be an array", unless=is_array(out))
    if dtype is None:
        check_cast(values.dtype, out.dtype)
    assign(out, values if dtype is None else converted(values, dtype), True)
    return out


def fill(x: Any, value: Any) -> Any:
    """Set every element of `x`, and return it."""
    refuse("fill takes an array and a number", unless=is_array(x) and not is_array(value))
    assign(x, converted(value, x.dtype))
    return x


def map_rows(fn: Any, matrix: Any) -> Any:
    """Call `fn(i, row)` for each row in parallel, and return `matrix`. `fn` writes its row, or returns it."""
    refuse("map_rows takes an array of rank 2 or more", unless=is_array(matrix) and matrix.ndim > 1)
    for i in elements(0, len(matrix), "prange"):
        row = fn(i, matrix[i])
        if row is not None:
            assign(matrix[i], row)
    return matrix
