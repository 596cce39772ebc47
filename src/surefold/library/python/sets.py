"""`set` and `frozenset`. Their order is that of insertion."""

from typing import Any

import numpy as np

from surefold.library.python.storage import same_type
from surefold.library.python.tables import Table, empty

_SETS = set, frozenset


def made(members: Any = (), /) -> Any:
    return _made(set, members)


def frozen(members: Any = (), /) -> Any:
    return _made(frozenset, members)


def _made(cls: type, members: Any) -> Any:
    result = empty(cls)
    result.update(members)
    return result


def _searchable(members: Any) -> Any:
    return members if isinstance(members, (*_SETS, dict)) else made(members)


class Set(Table):
    def share_keys(self: Any, like: Any) -> None:
        """A slot has a copy of a member that is small, so that a search reads only the index."""
        if not isinstance(like, tuple):
            same_type(self.entries, self.slots)

    def fill(self: Any, slot: Any, code: int, number: int, key: Any) -> None:
        self.share_keys(key)
        Table.fill(self, slot, code, number, key)
        if not isinstance(key, tuple):
            slot.key = key

    def key_of(self: Any, slot: Any, found: int, like: Any) -> Any:
        return self.entries[found].key if isinstance(like, tuple) else slot.key

    def add(self: Any, member: Any, /) -> None:
        self.enter(member)

    def discard(self: Any, member: Any, /) -> None:
        self.take(member)

    def remove(self: Any, member: Any, /) -> None:
        if self.take(member) < 0:
            raise KeyError(member)

    def pop(self: Any) -> Any:
        if not self.size:
            raise KeyError("pop from an empty set")
        return self.take_last().key

    def copy(self: Any) -> Any:
        return self.copy_table()

    def update(self: Any, *others: Any) -> None:
        for other in others:
            expected = len(other) if isinstance(other, (np.ndarray, list, *_SETS)) else 0
            for member in other:
                self.enter(member, expected)

    def difference_update(self: Any, *others: Any) -> None:
        for other in others:
            for member in list(other):  # It may be this set.
                self.take(member)

    def intersection_update(self: Any, *others: Any) -> None:
        for other in others:
            self.difference_update(self.difference(other))

    def symmetric_difference_update(self: Any, other: Any, /) -> None:
        for member in made(other):
            if self.take(member) < 0:
                self.enter(member)

    def union(self: Any, *others: Any) -> Any:
        result = self.copy()
        result.update(*others)
        return result

    def intersection(self: Any, *others: Any) -> Any:
        if not others:
            return self.copy()
        other = _searchable(others[0])
        if len(other) < self.size:
            result = _made(type(self), (self.entries[k].key for each in other if (k := self.find(each)) >= 0))
        else:
            result = _made(type(self), (member for member in self if member in other))
        result.intersection_update(*others[1:])
        return result

    def difference(self: Any, *others: Any) -> Any:
        if not others:
            return self.copy()
        other = _searchable(others[0])
        result = _made(type(self), (member for member in self if member not in other))
        result.difference_update(*others[1:])
        return result

    def symmetric_difference(self: Any, other: Any, /) -> Any:
        result = self.copy()
        result.symmetric_difference_update(other)
        return result

    def isdisjoint(self: Any, other: Any, /) -> Any:
        return not any(member in self for member in other)

    def issuperset(self: Any, other: Any, /) -> Any:
        return all(member in self for member in other)

    def issubset(self: Any, other: Any, /) -> Any:
        larger = _searchable(other)
        return self.size <= len(larger) and all(member in larger for member in self)

    def __or__(self: Any, other: Any) -> Any:
        return self.union(other) if isinstance(other, _SETS) else NotImplemented

    def __and__(self: Any, other: Any) -> Any:
        return self.intersection(other) if isinstance(other, _SETS) else NotImplemented

    def __sub__(self: Any, other: Any) -> Any:
        return self.difference(other) if isinstance(other, _SETS) else NotImplemented

    def __xor__(self: Any, other: Any) -> Any:
        return self.symmetric_difference(other) if isinstance(other, _SETS) else NotImplemented

    def updated(self: Any, other: Any, change: Any) -> Any:
        if not isinstance(other, _SETS):
            return NotImplemented
        change(other)
        return self

    def __ior__(self: Any, other: Any) -> Any:
        return self.updated(other, self.update)

    def __iand__(self: Any, other: Any) -> Any:
        return self.updated(other, self.intersection_update)

    def __isub__(self: Any, other: Any) -> Any:
        return self.updated(other, self.difference_update)

    def __ixor__(self: Any, other: Any) -> Any:
        return self.updated(other, self.symmetric_difference_update)

    def __eq__(self: Any, other: Any) -> Any:
        return (
            self.size == len(other) and self.issubset(other) if isinstance(other, _SETS) else NotImplemented
        )

    def __le__(self: Any, other: Any) -> Any:
        return self.issubset(other) if isinstance(other, _SETS) else NotImplemented

    def __lt__(self: Any, other: Any) -> Any:
        return self.size < len(other) and self.issubset(other) if isinstance(other, _SETS) else NotImplemented


class FrozenSet(Set):
    __ior__ = __iand__ = __isub__ = __ixor__ = None  # type: ignore[assignment]
