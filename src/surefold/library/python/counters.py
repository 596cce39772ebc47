"""`collections.Counter`."""

import collections
import operator
from typing import Any

from surefold.library.python.dicts import Dict
from surefold.library.python.tables import empty


def made(source: Any = (), /) -> Any:
    result = empty(collections.Counter)
    result.update(source)
    return result


class Counter(Dict):
    def __missing__(self: Any, key: Any) -> Any:
        return 0

    def __delitem__(self: Any, key: Any) -> None:
        self.take(key)

    def combine(self: Any, key: Any, count: Any, operation: Any) -> None:
        entry, is_new = self.enter(key)
        if is_new:
            entry.value = 0
        entry.value = operation(entry.value, count)

    def combine_all(self: Any, source: Any, operation: Any) -> None:
        if isinstance(source, dict):
            for key, count in source.items():
                self.combine(key, count, operation)
        else:
            for key in source:
                self.combine(key, 1, operation)

    def update(self: Any, source: Any = (), /) -> None:
        self.combine_all(source, operator.add)

    def subtract(self: Any, source: Any = (), /) -> None:
        self.combine_all(source, operator.sub)

    def total(self: Any) -> Any:
        return sum(self.values())

    def most_common(self: Any, n: Any = None) -> Any:
        ranked = sorted(self.items(), key=lambda item: item[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]

    def elements(self: Any) -> Any:
        return iter([key for key, count in self.items() for _ in range(count)])

    def merged(self: Any, other: Any, operation: Any) -> Any:
        """The positive results, for this one's keys and then the other's."""
        if not isinstance(other, collections.Counter):
            return NotImplemented
        result = made()
        for key in self:
            if (count := operation(self[key], other[key])) > 0:
                result[key] = count
        for key in other:
            if key not in self and (count := operation(0, other[key])) > 0:
                result[key] = count
        return result

    def merge(self: Any, other: Any, operation: Any) -> Any:
        merged = self.merged(other, operation)
        self.clear()
        self.update(merged)
        return self

    def __add__(self: Any, other: Any) -> Any:
        return self.merged(other, operator.add)

    def __sub__(self: Any, other: Any) -> Any:
        return self.merged(other, operator.sub)

    def __pos__(self: Any) -> Any:
        return self + made()

    def __or__(self: Any, other: Any) -> Any:
        return self.merged(other, max)

    def __and__(self: Any, other: Any) -> Any:
        return self.merged(other, min)

    def __iadd__(self: Any, other: Any) -> Any:
        return self.merge(other, operator.add)

    def __isub__(self: Any, other: Any) -> Any:
        return self.merge(other, operator.sub)

    def __ior__(self: Any, other: Any) -> Any:
        return self.merge(other, max)

    def __iand__(self: Any, other: Any) -> Any:
        return self.merge(other, min)

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, collections.Counter):
            return Dict.__eq__(self, other)
        return all(self[key] == other[key] for key in self) and all(self[key] == other[key] for key in other)
