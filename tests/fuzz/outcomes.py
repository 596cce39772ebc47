"""What one call gave, and how two such outcomes differ."""

import re
import traceback
from typing import NamedTuple

import numpy as np

from fuzz.judge import FILE
from surefold.inputs.instances import attributes_of, is_plain_class


class Outcome(NamedTuple):
    values: list  # The results, flattened.
    storage: list  # The arrays under the arguments, as the call left them.
    error: str | None = None
    message: str = ""
    place: str = ""  # The innermost frame, which says where an error of the compiler's own came from.

    @classmethod
    def of_result(cls, result, storage):
        values = [value.copy() if isinstance(value, np.ndarray) else value for value in flattened(result)]
        return cls(values, [array.copy() for array in storage])

    @classmethod
    def of_error(cls, error, storage):
        words = "\n".join([str(error), *getattr(error, "__notes__", ())])
        return cls([], [array.copy() for array in storage], type(error).__name__, words, place_of(error))

    def __str__(self):
        return f"{self.error}: {self.message} ({self.place})" if self.error else "no error"

    @property
    def line(self):
        return int(self.place.rpartition(":")[2])

    @property
    def lines(self):
        """Those of a generated program that a compiled kernel's message names."""
        return {int(line) for line in re.findall(rf"{FILE}\w*\.py:(\d+)", self.message)}


def place_of(error):
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return f"{frame.f_code.co_filename.rpartition('/')[2]}:{line}"


def flattened(value):
    return [part for item in value for part in flattened(item)] if isinstance(value, tuple) else [value]


def structure(value, seen=None):
    """Plain data that is equal for equal graphs of objects and containers. Floats are rounded."""
    seen = {} if seen is None else seen
    if isinstance(value, np.ndarray):
        return value.dtype, structure(value.tolist(), seen)
    if isinstance(value, tuple | list | dict):
        return type(value), [structure(item, seen) for item in getattr(value, "items", lambda: value)()]
    if not is_plain_class(type(value)):
        is_number = isinstance(value, int | float | np.integer | np.floating)
        return f"{value:.12g}" if is_number else value
    if id(value) in seen:
        return "again", seen[id(value)]
    seen[id(value)] = len(seen)
    return type(value), structure(sorted(attributes_of(value).items()), seen)


def difference(found, expected, same_words):
    """How two outcomes differ, if they do. `same_words` asks for the same error message too."""
    if found.error or expected.error:
        same = found.error == expected.error and (not same_words or found.message == expected.message)
        return None if same else f"{found}\nbut expected {expected}"
    pairs = zip(found.values + found.storage, expected.values + expected.storage, strict=True)
    for position, (ours, theirs) in enumerate(pairs):
        if problem := _unequal(ours, theirs):
            return f"value {position}: {problem}"
    return None


def _unequal(found, expected):
    if not isinstance(expected, np.ndarray):
        found, expected = (v.item() if isinstance(v, np.generic) else v for v in (found, expected))
        return None if repr(found) == repr(expected) else f"{found!r}, but expected {expected!r}"
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype}{found.shape}, but expected {expected.dtype}{expected.shape}"
    wrong = changed_elements(found, expected)
    if not wrong.size:
        return None
    first = wrong[0]
    return f"{wrong.size} differ; [{first}] is {found.flat[first]!r}, but expected {expected.flat[first]!r}"


def changed_elements(found, expected):
    """Their flat positions. A zero's sign counts, and a NaN's does not."""
    if found.tobytes() == expected.tobytes():
        return np.zeros(0, int)
    return np.flatnonzero(_differing(found.real, expected.real) | _differing(found.imag, expected.imag))


def _differing(found, expected):
    differs = (found != expected) | (np.signbit(found) != np.signbit(expected))
    return differs & ~(np.isnan(found) & np.isnan(expected))
