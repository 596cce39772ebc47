"""What the library may ask of columns and their elements. The front end gives these their meaning."""

from typing import Any, NamedTuple

import numpy as np


class Objects(NamedTuple):
    """A list that Python gets as an array of objects."""

    items: Any

    @staticmethod
    def from_items(fields: tuple[Any]) -> Any:
        return np.fromiter(fields[0], object, len(fields[0]))


def objects(items: Any) -> Any:
    """As `Objects`. Only a primitive that Python has called can make one."""
    raise NotImplementedError


def keys_of(x: Any) -> Any:
    """The array whose elements stand for a column's: ticks, or row numbers. Anything else is its own."""
    raise NotImplementedError


def element_at(x: Any, key: Any) -> Any:
    """What one of `keys_of(x)` stands for. Tuples are taken item by item."""
    raise NotImplementedError


def with_keys(x: Any, keys: Any) -> Any:
    """The column with other keys."""
    raise NotImplementedError


def as_times(ticks: Any, dtype: Any) -> Any:
    raise NotImplementedError


def time_dtype(x: Any) -> Any:
    """A constant: the dtype of a column whose keys are ticks, or None."""
    raise NotImplementedError


def as_element(value: Any) -> Any:
    """With each time of Python's or pandas' as a `Time`."""
    raise NotImplementedError


def is_element(value: Any) -> bool:
    """A constant."""
    raise NotImplementedError


def or_else(value: Any, otherwise: Any) -> Any:
    """`otherwise if value is None else value`, which is never None. With no `otherwise`, nor is the value."""
    raise NotImplementedError


def zero_like(value: Any) -> Any:
    """Of a number's or an element's type."""
    raise NotImplementedError


def wide(value: int) -> int:
    """An integer of 64 bits. What is computed from the result may have 128."""
    raise NotImplementedError


def are_equal(first: Any, second: Any) -> bool:
    """Of two labels."""
    raise NotImplementedError


def rank(label: Any) -> int:
    """Its place in the order of all the call's strings."""
    raise NotImplementedError
