"""`dict`, its views, `defaultdict` and `OrderedDict`."""

import collections
from typing import Any

from surefold.library.python import ITEMS, KEYS, VALUES
from surefold.library.python.items import matches
from surefold.library.python.storage import new, refuse, storable
from surefold.library.python.tables import Table, empty


def made(source: Any = (), /) -> Any:
    result = empty(dict)
    result.update(source)
    return result


def ordered(source: Any = (), /) -> Any:
    result = empty(collections.OrderedDict)
    result.update(source)
    return result


def from_keys(keys: Any, value: Any = None, /) -> Any:
    result = empty(dict)
    for key in keys:
        result[key] = value
    return result


def with_default(factory: Any = None, source: Any = (), /) -> Any:
    result = empty(collections.defaultdict, default_factory=factory)
    result.update(source)
    return result


class Dict(Table):
    def __missing__(self: Any, key: Any) -> Any:
        raise KeyError(key)

    def __getitem__(self: Any, key: Any) -> Any:
        found = self.find(key)
        return self.entries[found].value if found >= 0 else self.__missing__(key)

    def __setitem__(self: Any, key: Any, value: Any) -> None:
        value = storable(self.entries, "value", value)
        self.enter(key)[0].value = value

    def __delitem__(self: Any, key: Any) -> None:
        if self.take(key) < 0:
            raise KeyError(key)

    def get(self: Any, key: Any, default: Any = None, /) -> Any:
        found = self.find(key)
        return self.entries[found].value if found >= 0 else default

    def setdefault(self: Any, key: Any, default: Any = None, /) -> Any:
        default = storable(self.entries, "value", default)
        entry, is_new = self.enter(key)
        if is_new:
            entry.value = default
        return entry.value

    def pop(self: Any, key: Any, /, *default: Any) -> Any:
        found = self.take(key)
        if found >= 0:
            return self.entries[found].value
        if not default:
            raise KeyError(key)
        (given,) = default
        return given

    def popitem(self: Any) -> Any:
        if not self.size:
            raise KeyError("popitem(): dictionary is empty")
        entry = self.take_last()
        return entry.key, entry.value

    def update(self: Any, source: Any = (), /) -> None:
        for key, value in source.items() if isinstance(source, dict) else source:
            self[key] = value

    def copy(self: Any) -> Any:
        return self.copy_table()

    def keys(self: Any) -> Any:
        return new(KEYS, table=self)

    def values(self: Any) -> Any:
        return new(VALUES, table=self)

    def items(self: Any) -> Any:
        return new(ITEMS, table=self)

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        return self.size == len(other) and all(item in other.items() for item in self.items())

    def __or__(self: Any, other: Any) -> Any:
        if not isinstance(other, dict) or (type(self) is dict and isinstance(other, collections.OrderedDict)):
            return NotImplemented
        result = self.copy()
        result.update(other)
        return result

    def __ior__(self: Any, other: Any) -> Any:
        self.update(other)
        return self


class DefaultDict(Dict):
    def __missing__(self: Any, key: Any) -> Any:
        if self.default_factory is None:
            raise KeyError(key)
        value = storable(self.entries, "value", self.default_factory())
        entry = self.enter(key)[0]
        entry.value = value
        return entry.value

    def copy(self: Any) -> Any:
        return self.copy_table(default_factory=self.default_factory)


class OrderedDict(Dict):
    def move_to_end(self: Any, key: Any, last: Any = True) -> None:
        if not last:
            refuse("in a kernel, move_to_end() cannot move a key to the front", "keep the order in a deque")
        found = self.find(key)
        if found < 0:
            raise KeyError(key)
        if found != self.used - 1:
            entry = self.entries[found]
            own, value = entry.key, entry.value
            self.take(own)
            self.enter(own)[0].value = value

    def popitem(self: Any, last: Any = True) -> Any:
        if not self.size:
            raise KeyError("dictionary is empty")
        entry = self.entries[self.take(self.entries[self.used - 1 if last else self.first].key)]
        return entry.key, entry.value

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, collections.OrderedDict):
            return Dict.__eq__(self, other)
        return Dict.__eq__(self, other) and all(a == b for a, b in zip(self, other, strict=False))

    def __ror__(self: Any, other: Any) -> Any:
        return ordered(other) | self if isinstance(other, dict) else NotImplemented


class _View:
    def __len__(self: Any) -> Any:
        return self.table.size

    def __bool__(self: Any) -> Any:
        return self.table.size != 0

    def begin(self: Any) -> Any:
        return self.table.begin()

    def has_more(self: Any, walk: Any, k: int) -> Any:
        return self.table.has_more(walk, k)


class Keys(_View):
    def item_at(self: Any, walk: Any, k: int) -> Any:
        return self.table.entry_at(walk, k).key

    def __contains__(self: Any, key: Any) -> Any:
        return key in self.table

    def __and__(self: Any, other: Any) -> Any:
        return set(self).intersection(other)

    def __or__(self: Any, other: Any) -> Any:
        return set(self).union(other)

    def __sub__(self: Any, other: Any) -> Any:
        return set(self).difference(other)


class Values(_View):
    def item_at(self: Any, walk: Any, k: int) -> Any:
        return self.table.entry_at(walk, k).value

    def __contains__(self: Any, wanted: Any) -> Any:
        return any(matches(value, wanted) for value in self)


class Items(_View):
    def item_at(self: Any, walk: Any, k: int) -> Any:
        entry = self.table.entry_at(walk, k)
        return entry.key, entry.value

    def __contains__(self: Any, item: Any) -> Any:
        key, value = item
        found = self.table.find(key)
        return found >= 0 and matches(self.table.entries[found].value, value)
