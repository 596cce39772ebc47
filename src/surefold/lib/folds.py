"""`reduce`, with the user's own function."""

from typing import Any

import numpy as np

from surefold.lib.axes import BLOCK, block_size, flat, is_integral, piece, pieces, pinned, sum_dtype
from surefold.lib.intrinsics import (
    as_array,
    at_compile_time,
    dtype_of,
    elements,
    example,
    is_addition,
    is_associative,
    is_plain_fold,
    prange,
    python_number,
    result_of,
    selection,
    uninitialised,
)
from surefold.lib.reductions import sum


def _each(fn: Any, value: Any) -> Any:
    return tuple(fn(part) for part in value) if isinstance(value, tuple) else fn(value)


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
    """The planner regroups this loop when it can tell that nothing would change."""
    for i in elements(start, stop, "exact"):
        if keep is None or keep[i]:
            state = fn(state, _at(x, i))
    return state


def block_folds(fn: Any, x: Any, size: Any, count: Any) -> Any:
    """The fold of each of the first `count` blocks, starting from its first element."""
    model = _each(example, x)
    folds = _each(lambda part: uninitialised(count, _kept_as(part)), result_of(fn, model, model))
    for block in prange(count):
        start, stop = piece(block, size, _length(x))
        state = left_fold(fn, _at(x, start), x, start + 1, stop)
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
    if not isinstance(x, tuple) and not isinstance(initial, tuple):
        values, keep = selection(as_array(x))
        if not is_integral(values.dtype) and is_addition(fn, example(values)):
            return initial + sum(x)
        if is_plain_fold(fn, initial, example(values)) or (keep is not None and not pinned(associative)):
            return _exact(left_fold(fn, initial, flat(values), 0, values.size, keep))
    x = _lines(x)
    count, model = _length(x), _each(example, x)
    if pinned(associative) or (
        isinstance(x, tuple) == isinstance(initial, tuple) and _regroups(fn, initial, model)
    ):
        if count > BLOCK:
            try:
                size = block_size(count)
                folds = block_folds(fn, x, size, pieces(count, size))
                return _each(_exact, left_fold(fn, initial, folds, 0, _length(folds)))
            except Exception:  # Only the fold in order can say what to raise, if anything.
                pass
    return _each(_exact, left_fold(fn, initial, x, 0, count))


def _regroups(fn: Any, initial: Any, model: Any) -> Any:
    """The proof is about values of the elements' kind, so the state must be of that kind too."""
    return _same_kinds(
        _each(dtype_of, result_of(fn, initial, model)), _each(dtype_of, model)
    ) and is_associative(fn, model)


@at_compile_time
def _same_kinds(first: Any, second: Any) -> bool:
    kinds = [
        [d.kind.replace("u", "i") for d in (t if isinstance(t, tuple) else (t,))] for t in (first, second)
    ]
    return kinds[0] == kinds[1]
