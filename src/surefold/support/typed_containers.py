"""A list and a dict that stay in a kernel's own form between calls, so that passing one costs nothing.

Python's view of the items is made when Python first reads them, and the kernels' when a kernel does.
"""

from collections import UserDict, UserList
from collections.abc import Iterator
from typing import Any, Protocol


class Packed(Protocol):
    size: int

    def unpacked(self) -> Any: ...


class Typed:
    """At least one of the two forms is current."""

    packed: Packed | None = None
    _items: Any = None

    def read(self) -> Any:
        """The plain container, which must not be changed."""
        if self._items is None:
            assert self.packed
            self._items = self.packed.unpacked()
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

    def __len__(self) -> int:
        return self.packed.size if self.packed else len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.read())

    def __contains__(self, item: object) -> bool:
        return item in self.read()

    def __getitem__(self, index: Any) -> Any:
        found = self.read()[index]
        return type(self)(found) if isinstance(index, slice) else found  # type: ignore[call-arg]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.read()!r})"

    def __copy__(self) -> Any:
        return type(self)(self.read())  # type: ignore[call-arg]

    copy = __copy__

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.read(),)


class List(Typed, UserList[Any]):  # type: ignore[misc]
    """A list. While its items are numbers or tuples of them, it passes between kernels unconverted."""


class Dict(Typed, UserDict[Any, Any]):  # type: ignore[misc]
    """A dict. While it holds only numbers and tuples of them, it passes between kernels unconverted."""
