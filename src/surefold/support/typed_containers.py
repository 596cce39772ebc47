"""A list and a dict that stay in a kernel's own form between calls, so that passing one costs nothing.

Python's view of the items is made when Python first reads them, and the kernels' when a kernel does.
"""

from collections import UserDict, UserList
from collections.abc import Iterable, Iterator
from typing import Any, Protocol, Self, SupportsIndex

import numpy as np

from surefold.support.declarations import Type
from surefold.support.heap_layout import Item
from surefold.support.numba_types import type_from

_PYTHON = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


def is_flat(item: Item) -> bool:
    """Whether it is a number, or a plain tuple of them."""
    is_plain = item.form == "number" or (item.form == "tuple" and item.detail is None)
    return is_plain and all(map(is_flat, item.items))


def _number(dtype: str) -> Item:
    return Item("number", dtype, dtype in _PYTHON.values())


def item_for(kind: Any) -> Item | None:
    """For one of Numba's types, or a class of numbers. Only a flat one converts what is stored."""
    if isinstance(kind, type) and (kind in _PYTHON or issubclass(kind, np.number | np.bool_)):
        return _number(np.dtype(kind).name)
    return None if hasattr(kind, "fields") else _declared(type_from(kind))


def _declared(kind: Type) -> Item | None:
    items = tuple(filter(None, map(_declared, kind.items)))
    if kind.kind == "tuple" and len(items) == len(kind.items):
        return Item("tuple", items=items)
    return _number(kind.dtype) if kind.kind == "number" else None


def _like(value: Any) -> Item | None:
    if type(value) is not tuple:
        return (
            item_for(type(value))
            if type(value) in _PYTHON or isinstance(value, np.number | np.bool_)
            else None
        )
    items = tuple(filter(None, map(_like, value)))
    return Item("tuple", items=items) if len(items) == len(value) else None


def _converted(item: Item | None, value: Any) -> Any:
    if item is None or _PYTHON.get(type(value), "") == item.detail:
        return value
    if item.form == "tuple" and isinstance(value, tuple) and len(value) == len(item.items):
        return tuple(map(_converted, item.items, value))
    if item.form == "number" and isinstance(value, int | float | complex | np.number | np.bool_):
        return np.array(value.item() if isinstance(value, np.generic) else value, item.detail).item()
    raise TypeError(f"this container holds {item.detail or 'tuples'}, so it cannot take {value!r:.80}")


def boxed(value: Any) -> Any:
    """With Python's numbers in place of NumPy's."""
    if type(value) is tuple:
        return tuple(map(boxed, value))
    return value.item() if isinstance(value, np.number | np.bool_) else value


class Packed(Protocol):
    size: int
    description: Item

    def unpacked(self) -> Any: ...


class Typed:
    """At least one of the two forms is current."""

    packed: Packed | None = None
    _items: Any = None
    # Of its items, or of its keys and values: as declared, or as the first that it was given. Numbers are
    # converted to these, and are read back as Python's.
    columns: tuple[Item | None, ...] = ()
    given_types: tuple[Any, ...] = ()  # Numba's, as it was made with them.

    def _give_types(self, *kinds: Any) -> Self:
        self.columns, self.given_types = tuple(map(item_for, kinds)), kinds
        return self

    def _admitted(self, *row: Any) -> tuple[Any, ...]:
        self.columns = self.columns or tuple(map(_like, row))
        return tuple(map(_converted, self.columns, row))

    def _with(self, items: Any) -> Self:
        """Another of this type."""
        made = type(self)()
        made.columns, made.data = self.columns, items
        return made

    def read(self) -> Any:
        """The plain container, which must not be changed."""
        if self._items is None:
            assert self.packed
            self._items = self.packed.unpacked()
            self._box()
        return self._items

    @property
    def data(self) -> Any:
        items, self.packed = self.read(), None
        return items

    @data.setter
    def data(self, items: Any) -> None:
        self._items, self.packed = items, None

    def keep(self, packed: Packed, is_changed: bool) -> None:
        self.packed, self._items = packed, None if is_changed else self._items
        self.declare(packed.description.items)

    def declare(self, columns: Iterable[Item]) -> None:
        """Takes the types that a kernel has given its items."""
        found = tuple(item if is_flat(item) else None for item in columns)
        self.columns = found if any(found) else ()
        if not self.packed:
            self._box()

    def _box(self) -> None:
        """Kernels give NumPy's floats, where Numba gives Python's."""
        if any(item and not item.flag and "int" not in (item.detail or "") for item in self.columns):
            items = self._items
            self._items = (
                dict(map(boxed, items.items())) if isinstance(items, dict) else list(map(boxed, items))
            )

    def __len__(self) -> int:
        return self.packed.size if self.packed else len(self._items)

    def __iter__(self) -> Iterator[Any]:
        items: Iterable[Any] = self.read()
        return iter(items)

    def __contains__(self, item: object) -> bool:
        return item in self.read()

    def __getitem__(self, index: Any) -> Any:
        found = self.read()[index]
        return self._with(found) if isinstance(index, slice) else found

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.read()!r})"

    def __copy__(self) -> Any:
        return self._with(self.read().copy())

    copy = __copy__

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), {"_items": self.read(), "columns": self.columns}


class List(Typed, UserList[Any]):
    """A list. While its items are numbers or tuples of them, it passes between kernels unconverted."""

    def __init__(self, items: Iterable[Any] = (), *, lsttype: Any = None) -> None:
        self.data = []
        if lsttype:
            self._give_types(lsttype.item_type)
        self.extend(items)

    @classmethod
    def empty_list(cls, item_type: Any, allocated: int = 0) -> Self:
        return cls()._give_types(item_type)

    def append(self, item: Any) -> None:
        self.data.extend(self._admitted(item))

    def insert(self, i: SupportsIndex, item: Any) -> None:
        self.data.insert(i, *self._admitted(item))

    def extend(self, other: Iterable[Any]) -> None:
        self.data.extend([self._admitted(item)[0] for item in other])

    def __iadd__(self, other: Iterable[Any]) -> Self:
        self.extend(other)
        return self

    def __setitem__(self, index: Any, value: Any) -> None:
        is_slice = isinstance(index, slice)
        self.data[index] = (
            [self._admitted(each)[0] for each in value] if is_slice else self._admitted(value)[0]
        )


class Dict(Typed, UserDict[Any, Any]):
    """A dict. While it holds only numbers and tuples of them, it passes between kernels unconverted."""

    @classmethod
    def empty(cls, key_type: Any, value_type: Any, n_keys: int = 0) -> Self:
        return cls()._give_types(key_type, value_type)

    def __setitem__(self, key: Any, value: Any) -> None:
        key, value = self._admitted(key, value)
        self.data[key] = value
