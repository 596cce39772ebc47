"""A set in a kernel's order, which is that of insertion."""

from collections.abc import Iterable, Iterator, MutableSet
from typing import Any


class Set(MutableSet[Any]):
    def __init__(self, members: Iterable[Any] = (), /) -> None:
        self._members = dict.fromkeys(members)

    def __contains__(self, member: object) -> bool:
        return member in self._members

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self))}}}" if self else "set()"

    def add(self, value: Any) -> None:
        self._members[value] = None

    def discard(self, value: Any) -> None:
        self._members.pop(value, None)

    def pop(self) -> Any:
        return self._members.popitem()[0]

    def copy(self) -> "Set":
        return type(self)(self)

    def update(self, *others: Iterable[Any]) -> None:
        for other in others:
            self._members.update(dict.fromkeys(other))

    def union(self, *others: Iterable[Any]) -> "Set":
        return type(self)(member for each in (self, *others) for member in each)

    def intersection(self, *others: Iterable[Any]) -> "Set":
        """In the order of the smaller of the first two."""
        sets = [self, *map(Set, others)]
        first = min(sets[:2], key=len)
        return type(self)(member for member in first if all(member in each for each in sets))

    def difference(self, *others: Iterable[Any]) -> "Set":
        unwanted = Set().union(*others)
        return type(self)(member for member in self if member not in unwanted)

    def symmetric_difference(self, other: Iterable[Any]) -> "Set":
        other = Set(other)
        return self.difference(other).union(other.difference(self))

    def difference_update(self, *others: Iterable[Any]) -> None:
        self._members = self.difference(*others)._members

    def intersection_update(self, *others: Iterable[Any]) -> None:
        self.difference_update(self.difference(self.intersection(*others)))

    def symmetric_difference_update(self, other: Iterable[Any]) -> None:
        self._members = self.symmetric_difference(other)._members

    def issubset(self, other: Iterable[Any]) -> bool:
        return self <= Set(other)

    def issuperset(self, other: Iterable[Any]) -> bool:
        return self >= Set(other)

    def __and__(self, other: Any) -> "Set":
        return self.intersection(other)


class FrozenSet(Set):
    def __hash__(self) -> int:
        return hash(frozenset(self))

    __ior__ = __iand__ = __isub__ = __ixor__ = lambda *_: NotImplemented
