"""What `language.containers` runs where a container's own type is not NumPy's."""

from typing import Any

import numpy as np

from surefold.library.primitives.maps import map

_LARGEST_QUOTIENT = 1 / float(np.finfo(float).tiny)  # Of a masked array.


def _number(value: Any) -> Any:
    if value != value:
        raise ValueError("in a kernel, this container cannot treat NaN in its own way: use np.asarray(x)")
    return value


def _finite(value: Any) -> Any:
    if not abs(value) < _LARGEST_QUOTIENT:
        raise ValueError("in a kernel, a masked array cannot mask this result: use np.asarray(x)")
    return value


def without_nan(values: Any) -> Any:
    return map(_number, values)


def finite(values: Any) -> Any:
    return map(_finite, values)


def require_items(values: Any, axis: Any) -> None:
    if (values.size if axis is None else values.shape[axis]) == 0:
        raise ValueError("in a kernel, an empty container has no minimum or maximum: test its length")


def place_of_number(values: Any, place: Any) -> Any:
    """Where all numbers are the worst infinity, NumPy may point at a NaN, and pandas' answer varies."""
    _number(values[place])
    return place


def _matches_at(items: Any, start: Any, pattern: Any) -> Any:
    for k in range(len(pattern)):  # noqa: SIM110
        if items[start + k] != pattern[k]:
            return False
    return True


def equal(first: Any, second: Any) -> Any:
    return len(first) == len(second) and _matches_at(first, 0, second)


def contains_run(items: Any, pattern: Any) -> Any:
    for start in range(len(items) - len(pattern) + 1):  # noqa: SIM110
        if _matches_at(items, start, pattern):
            return True
    return False


def require_same_length(part: Any, items: Any) -> None:
    if len(part) != len(items):
        raise ValueError("in a kernel, this assignment cannot change the length: assign as many items")


def contains(items: Any, wanted: Any) -> Any:
    for item in items:  # noqa: SIM110
        if item == wanted:
            return True
    return False
