"""A `tuple` whose length is known only as the code runs. It lies on the heap as a list does."""

import operator
from typing import Any

import numpy as np

from surefold.library.python.items import matches
from surefold.library.python.lists import List, empty
from surefold.library.python.storage import refuse


def made(values: Any = (), /) -> Any:
    result = empty(tuple)
    result.extend(values)
    return result


def joined(first: Any, second: Any) -> Any:
    result = made(first)
    result.extend(second)
    return result


def column(rows: Any, k: int) -> Any:
    return made(_indexed(row)[k] for row in rows)


def _indexed(row: Any) -> Any:
    if not isinstance(row, (list, tuple, str, range, np.ndarray)):
        refuse("in a kernel, zip(*rows) takes rows that are sequences", "make each row a list")
    return row


def columns(rows: Any) -> Any:
    """`zip(*rows)`."""
    k = 0
    while len(rows) and all(k < len(row) for row in rows):
        yield column(rows, k)
        k += 1


def position(items: Any, value: Any, /) -> int:
    """`index`, of a tuple of any kind."""
    for k, item in enumerate(items):
        if matches(item, value):
            return k
    raise ValueError("tuple.index(x): x not in tuple")


def occurrences(items: Any, value: Any, /) -> int:
    return sum(int(matches(item, value)) for item in items)


def as_index(items: Any, axes: Any) -> Any:
    """`axes` is a tuple of an array's."""
    if len(items) > len(axes):
        raise IndexError(f"too many indices for an array of {len(axes)} dimensions")
    if len(items) < len(axes):
        raise ValueError("in a kernel, a tuple that is made as the code runs must index every axis")
    return tuple(items[k] for k in axes)


class Tuple(List):
    __iadd__ = __imul__ = __setitem__ = __delitem__ = None  # type: ignore[assignment]

    def compare(self: Any, other: Any, holds: Any) -> Any:
        if not isinstance(other, tuple):
            return NotImplemented
        if holds is operator.eq and self.size != len(other):
            return False
        for k, second in enumerate(other):
            if k >= self.size:
                break
            if not matches(first := self.items[k].item, second):
                return False if holds is operator.eq else bool(holds(first, second))
        return holds(self.size, len(other))

    def __add__(self: Any, other: Any) -> Any:
        return joined(self, other) if isinstance(other, tuple) else NotImplemented

    def __radd__(self: Any, other: Any) -> Any:
        return joined(other, self) if isinstance(other, tuple) else NotImplemented
