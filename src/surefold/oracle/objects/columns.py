"""Tables, and columns of more than plain numbers. Their elements are Python's and NumPy's own objects."""

import decimal
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from surefold.interop.columns import Column as Chunks
from surefold.interop.containers import contents
from surefold.interop.dtypes import is_time_dtype
from surefold.interop.tabular import opened, opening, scalars
from surefold.oracle.scalars import from_numpy

EXACT_DECIMALS = decimal.Context(prec=1000)


class Rows:
    def __init__(self, original: Any, items: list[Any]) -> None:
        self.original, self._items, self.shape = original, items, (len(items),)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        found = self._items[index]
        return Rows(None, found) if isinstance(index, slice) else found


class Frame:
    def __init__(self, table: opened.Table, carry: Callable[[Any], Any]) -> None:
        self.original, self._table, self._carry = table.source, table, carry
        self.shape = table.rows, table.width

    def __len__(self) -> int:
        return self._table.rows

    def __getitem__(self, name: str) -> Any:
        return self._carry(getattr(self._table, opened.COLUMN + name))

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_" or self._table.library != "pandas" or hasattr(type(self.original), name):
            raise AttributeError(f"a kernel cannot use .{name} of a table")
        return self[name]


def is_kept(value: Any) -> bool:
    """Whether it is a time, an array of times or a decimal, which the device uses as it is."""
    is_time = type(value) is np.ndarray and value.dtype.kind in "Mm"
    return (
        is_time
        or isinstance(value, (Rows, Frame, *scalars.PYTHON_TIMES))
        or bool(scalars.kind_of(type(value)))
    )


def has_times(values: tuple[Any, ...]) -> bool:
    """Whether one is a time, an array of them or their dtype."""
    dtypes = (value if isinstance(value, str | np.dtype) else getattr(value, "dtype", "") for value in values)
    return any(is_time_dtype(dtype) for dtype in dtypes)


def carried(value: Any, carry: Callable[[Any], Any], strings: set[str]) -> Any:
    """None for anything else. A frame of one dtype is a matrix, unless `strings` name a column.

    Those that start with a dot are the names of attributes.
    """
    cls: Any = type(value)
    opener = opening.opener_for(cls)
    found = opener and opener(value)
    if isinstance(found, opened.Table):
        is_named = any(
            name in strings or (f".{name}" in strings and not hasattr(cls, name)) for name in found.names
        )
        return Frame(found, carry) if is_named or not found.is_matrix else None
    if not isinstance(found, opened.Column) or found.is_array:
        return None
    if found.kind in ("decimal", "label"):
        items = value.to_pylist() if hasattr(value, "to_pylist") else list(value)
        return Rows(value, [item if isinstance(item, str | decimal.Decimal) else None for item in items])
    held: Any = contents(value)
    if not found.has_nulls:
        return held.joined() if isinstance(held, Chunks) else held
    number: Any = operator.methodcaller("item") if found.has_python_numbers else from_numpy
    return Rows(
        value,
        [
            None if missing is not None and missing[k] else item if found.kind == "time" else number(item)
            for values, missing in held.chunks
            for k, item in enumerate(values)
        ],
    )
