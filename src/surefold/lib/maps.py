"""Elementwise work: evaluating array expressions into memory."""

from typing import Any

import numpy as np

from surefold.lib.axes import check_cast, flat, in_rows, is_integral, is_transposed, refuse
from surefold.lib.intrinsics import (
    as_array,
    clashes,
    converted,
    elements,
    elementwise,
    evaluate,
    extent,
    is_array,
    is_flat,
    may_fault,
    prange,
    uninitialised,
)
from surefold.narrowing import wrap


def _store(target: Any, source: Any) -> None:
    """Copy between arrays of one shape, in row-major order."""
    if target.ndim < 2 or (is_flat(target) and is_flat(source)):
        into, values = flat(target), flat(source)
        for element in elements(0, len(into), "trusted"):
            into[element] = values[element]
    else:
        into, values = in_rows(target), in_rows(source)
        rows, length = into.shape
        for row in prange(rows):
            first = extent(row * length)
            for element in elements(first, first + length, "trusted"):
                column = extent(element - first)
                into[row, column] = values[row, column]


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


def assign(target: Any, source: Any, all_or_nothing: bool = False) -> None:
    source = as_array(source)
    values = np.broadcast_to(converted(source, target.dtype), target.shape)
    if clashes(target, values):
        _store(target, copied(values))
        return
    if all_or_nothing and may_fault(values):
        _rehearse_as_it_lies(values)
        if is_integral(source.dtype) and target.dtype.kind in "iu":  # It is now known to fit.
            values = np.broadcast_to(
                elementwise(lambda value: wrap(value, target.dtype), source), target.shape
            )
    if is_transposed(target) and (all_or_nothing or not may_fault(values)):
        _store(target.T, values.T)
    else:
        _store(target, values)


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
