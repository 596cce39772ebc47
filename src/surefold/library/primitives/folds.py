"""`reduce`, with the user's own function."""

from typing import Any

import numpy as np

from surefold.library.axes import (
    BLOCK,
    block_size,
    flat,
    in_rows,
    is_integral,
    is_transposed,
    piece,
    pieces,
    pinned,
    sum_dtype,
)
from surefold.library.intrinsics import (
    as_array,
    at_compile_time,
    dtype_of,
    elements,
    example,
    extent,
    is_addition,
    is_associative,
    is_flat,
    named_like,
    plain_folds,
    prange,
    python_number,
    result_of,
    selection,
    uninitialised,
)
from surefold.library.primitives.reductions import sum


def _each(fn: Any, value: Any) -> Any:
    return named_like(value, tuple(fn(part) for part in value)) if isinstance(value, tuple) else fn(value)


def _at(x: Any, i: Any) -> Any:
    return _each(lambda array: array[i], x)


def _length(x: Any) -> Any:
    return len(x[0]) if isinstance(x, tuple) else len(x)


def _lines(x: Any) -> Any:
    """An array, or a tuple of arrays of one shape, laid flat."""
    if isinstance(x, tuple):
        for other in x[1:]:
            if as_array(other).shape != as_array(x[0]).shape:
                raise ValueError("the arrays of a tuple must have one shape")
    return _each(lambda array: flat(as_array(array)), x)


def left_fold(fn: Any, state: Any, x: Any, start: Any, stop: Any, keep: Any = None) -> Any:
    """The optimiser regroups this loop when it can tell that nothing would change."""
    for i in elements(start, stop, "exact"):
        if keep is None or keep[i]:
            state = fn(state, _at(x, i))
    return state


def block_folds(fn: Any, x: Any, size: Any, count: Any, minds_nan: bool = False) -> Any:
    """The fold of each of the first `count` blocks, starting from its first element."""
    model = _each(example, x)
    folds = _each(lambda part: uninitialised(count, _kept_as(part)), result_of(fn, model, model))
    for block in prange(count):
        start, stop = piece(block, size, _length(x))
        state = left_fold(fn, _at(x, start), x, start + 1, stop)
        if minds_nan:
            met = False
            for i in range(start, stop):
                met |= has_nan(_at(x, i))
            if met:
                raise ValueError("a NaN makes the grouping matter")
        if isinstance(folds, tuple):
            for position in tuple(range(len(folds))):
                folds[position][block] = state[position]
        else:
            folds[block] = state
    return folds


def _kept_as(value: Any) -> Any:
    return np.bool_ if dtype_of(value).kind == "b" else sum_dtype(dtype_of(value))


def _exact(value: Any) -> Any:
    return python_number(value) if dtype_of(value).kind in "iu" else value


def reduce(fn: Any, x: Any, initial: Any, associative: Any = False) -> Any:
    """The left fold of `x` in row-major order, starting from `initial`. Both may be tuples.

    It runs in parallel if `fn` is plain `+`, if regrouping provably changes nothing, or if `associative`.
    """
    if not isinstance(x, tuple):
        values, keep = selection(as_array(x))
        if (
            not isinstance(initial, tuple)
            and not is_integral(values.dtype)
            and is_addition(fn, example(values))
        ):
            return initial + sum(x)
        operators = plain_folds(fn, initial, example(values))
        if keep is not None and (len(operators) > 0 or not pinned(associative)):
            return _each(_exact, left_fold(fn, initial, flat(values), 0, values.size, keep))
        if len(operators) > 0:
            return _each(_exact, _plain_fold(fn, initial, values, _is_order_free(operators)))
    lines = _lines(x)
    count, model = _length(lines), _each(example, lines)
    if isinstance(x, tuple) and _is_order_free(plain_folds(fn, initial, model)):
        return _each(_exact, left_fold(fn, initial, lines, 0, count))
    alike = isinstance(x, tuple) == isinstance(initial, tuple) and _keeps_kinds(fn, initial, model)

    def join(first: Any, second: Any) -> Any:
        return named_like(second, fn(named_like(initial, first), second))

    regroups, minds_nan = regrouping(join, model, associative, alike)
    if regroups and count > BLOCK and not (minds_nan and has_nan(initial)):
        try:
            size = block_size(count)
            folds = block_folds(join, lines, size, pieces(count, size), minds_nan)
            return _each(_exact, left_fold(fn, initial, folds, 0, _length(folds)))
        except Exception:  # Only the fold in order can say what to raise, if anything.
            pass
    return _each(_exact, left_fold(fn, initial, lines, 0, count))


@at_compile_time
def _is_order_free(operators: tuple[str, ...]) -> bool:
    """But for the sign of a zero."""
    return bool(operators) and not any(name == "ordered" or name.endswith("_last") for name in operators)


def _plain_fold(fn: Any, initial: Any, x: Any, is_order_free: bool) -> Any:
    if is_order_free and is_transposed(x):
        try:
            state = _fold_by_rows(fn, initial, x.T)
            if not _holds(lambda value: value == 0, state):
                return state
        except Exception:
            pass
    return _fold_by_rows(fn, initial, x)


def _fold_by_rows(fn: Any, state: Any, x: Any) -> Any:
    if is_flat(x):
        return left_fold(fn, state, flat(x), 0, x.size)
    matrix = in_rows(x)
    rows, length = matrix.shape
    for row in range(rows):
        first = extent(row * length)
        for element in elements(first, first + length, "exact"):
            state = fn(state, matrix[row, extent(element - first)])
    return state


def regrouping(fn: Any, model: Any, associative: Any, alike: bool) -> Any:
    """Whether the fold may be regrouped, and whether that is so only until a NaN is met."""
    if pinned(associative) or (alike and is_associative(fn, model)):
        return True, False
    without_nan = alike and _has_floats(_each(dtype_of, model)) and is_associative(fn, model, False)
    return without_nan, without_nan


def _holds(test: Any, value: Any) -> Any:
    """Whether some float in it passes."""
    found = False
    for part in value if isinstance(value, tuple) else (value,):
        if not is_integral(dtype_of(part)):
            found |= test(part)
    return found


def has_nan(value: Any) -> Any:
    return _holds(lambda part: part != part, value)


@at_compile_time
def _has_floats(dtypes: Any) -> bool:
    return any(dtype.kind == "f" for dtype in (dtypes if isinstance(dtypes, tuple) else (dtypes,)))


def _keeps_kinds(fn: Any, initial: Any, model: Any) -> Any:
    """A proof is about values of the elements' kind, so the state must be of that kind too."""
    return _same_kinds(_each(dtype_of, result_of(fn, initial, model)), _each(dtype_of, model))


@at_compile_time
def _same_kinds(first: Any, second: Any) -> bool:
    kinds = [
        [d.kind.replace("u", "i") for d in (t if isinstance(t, tuple) else (t,))] for t in (first, second)
    ]
    return kinds[0] == kinds[1]
