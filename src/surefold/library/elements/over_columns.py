"""The primitives, where an operand has times, decimals, labels or nulls. Each works on the columns' keys."""

import builtins
from typing import Any

import numpy as np

from surefold.library.axes import refuse
from surefold.library.elements import times
from surefold.library.elements.columnar import (
    as_element,
    as_times,
    element_at,
    is_element,
    keys_of,
    objects,
    or_else,
    time_dtype,
    with_keys,
    zero_like,
)
from surefold.library.elements.labels import Label
from surefold.library.elements.times import Time
from surefold.library.intrinsics import as_array, elements, elementwise, example, prange, result_of
from surefold.library.primitives import filters, folds, maps, reductions, scans


def _same(value: Any) -> Any:
    return value


def map(fn: Any, *arrays: Any, dtype: Any = None, out: Any = None) -> Any:
    given = as_element(arrays)
    keys = tuple(keys_of(x) for x in given)

    def apply(*row: Any) -> Any:
        return as_element(fn(*element_at(given, row)))

    model = result_of(apply, *tuple(example(key) for key in keys))
    if not is_element(model):
        return maps.map(apply, *keys, dtype=dtype, out=out)
    if not isinstance(model, Time):
        refuse("decimals and strings make an array of objects: drop dtype= and out=", unless=dtype is out)
        lines = folds._lines(tuple(_stretched(keys, k) for k in tuple(range(len(keys)))))
        refuse(
            "decimals and strings are mapped along one axis",
            unless=builtins.max(0, *tuple(np.ndim(k) for k in keys)) == 1,
        )
        return objects([apply(*folds._at(lines, i)) for i in elements(0, len(lines[0]))])
    wanted = model.dtype if dtype is None else dtype
    if not times.is_time(wanted):
        return maps.map(lambda *row: apply(*row).astype(wanted), *keys, out=out)
    if out is None:
        return as_times(maps.map(lambda *row: apply(*row).astype(wanted).ticks, *keys), wanted)
    _require_dtype(out, wanted)
    maps.map(lambda *row: apply(*row).astype(wanted).ticks, *keys, out=keys_of(out))
    return out


def _stretched(arrays: Any, k: int) -> Any:
    return elementwise(lambda *row: row[k], *arrays)


def _require_dtype(out: Any, dtype: Any) -> None:
    is_right = time_dtype(out) is not None and time_dtype(out) == np.dtype(dtype)
    refuse("out= must be an array of the times that the result has, in the same unit", unless=is_right)


def filter(fn: Any, x: Any) -> Any:
    kept = with_keys(x, filters.filter(lambda key: fn(element_at(x, key)), keys_of(x)))
    return map(_same, kept) if time_dtype(x) is None else kept


def reduce(fn: Any, x: Any, initial: Any, associative: Any = False) -> Any:
    lines = folds._lines(tuple(keys_of(each) for each in x) if isinstance(x, tuple) else keys_of(x))
    state = folds.left_fold(
        lambda state, key: fn(state, element_at(x, key)), as_element(initial), lines, 0, folds._length(lines)
    )
    return folds._each(lambda part: folds._exact(part) if isinstance(part, np.integer) else part, state)


def scan(fn: Any, x: Any, dtype: Any = None, out: Any = None, associative: Any = False) -> Any:
    if time_dtype(x) is None:
        refuse("only times and numbers without nulls can be scanned: use sf.reduce or a kernel", unless=False)
    unit = time_dtype(x)
    is_kept = dtype is None or np.dtype(dtype) == unit
    refuse("a scan of times has their dtype: convert the input with astype for another", unless=is_kept)

    def step(state: Any, value: Any) -> Any:
        found = fn(Time(state, unit), Time(value, unit))
        is_alike = isinstance(found, Time) and found.dtype == unit
        refuse("a scan of times must give times of the same dtype", unless=is_alike)
        return found.ticks

    if out is None:
        return as_times(scans.scan(step, keys_of(x), None, None, associative), unit)
    _require_dtype(out, unit)
    scans.scan(step, keys_of(x), None, keys_of(out), associative)
    return out


def _whole(x: Any, axis: Any, keepdims: Any) -> Any:
    """Its keys, and a zero of its elements' type."""
    refuse(
        "such a column is reduced as a whole: drop axis= and keepdims=", unless=axis is None and not keepdims
    )
    keys = folds._lines(as_array(keys_of(x)))
    return keys, zero_like(result_of(lambda key: element_at(x, key), example(keys)))


def sum(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    keys, zero = _whole(x, axis, keepdims)
    if not is_element(zero):
        return reductions.sum(map(lambda value: or_else(value, zero), x))
    refuse("strings have no sum: cast them, if they are numbers", unless=not isinstance(zero, Label))
    total = zero
    refuse("dates have no sum: subtract a start time to get durations", unless=not times.is_date(zero))
    for i in prange(len(keys)):
        if (value := element_at(x, keys[i])) is not None:
            total += value
    return total


def _extreme(x: Any, axis: Any, keepdims: Any, of_numbers: Any, of_two: Any) -> Any:
    keys, zero = _whole(x, axis, keepdims)
    first = 0
    while first < len(keys) and element_at(x, keys[first]) is None:
        first += 1
    if first == len(keys):
        raise ValueError("in a kernel, a column that is empty or all null has no minimum or maximum")
    best = or_else(element_at(x, keys[first]), None)
    if not is_element(zero):
        return of_numbers(map(lambda value: or_else(value, best), x))
    for i in elements(first, len(keys)):
        if (value := element_at(x, keys[i])) is not None:
            best = of_two(best, value)
    return best


def min(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return _extreme(x, axis, keepdims, reductions.min, np.minimum)


def max(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return _extreme(x, axis, keepdims, reductions.max, np.maximum)


# NumPy's own functions, on its arrays of times.


def min_of_times(x: Any, /) -> Any:
    return min(x)


def max_of_times(x: Any, /) -> Any:
    return max(x)


def astype_of_times(x: Any, dtype: Any) -> Any:
    return map(lambda time: time.astype(dtype), x)


def diff_of_times(x: Any, /) -> Any:
    refuse("in a kernel, np.diff of times takes one dimension: subtract two slices", unless=x.ndim == 1)
    return x[builtins.min(1, len(x)) :] - x[: builtins.max(len(x) - 1, 0)]
