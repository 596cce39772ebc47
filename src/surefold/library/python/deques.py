"""`collections.deque`, as a ring whose room is a power of two."""

import operator
from collections import deque
from typing import Any

from surefold.library.intrinsics import likely
from surefold.library.python.lists import Sequence
from surefold.library.python.storage import LEAST_ROOM, checked, new, resized, storage


def made(iterable: Any = (), maxlen: Any = None) -> Any:
    if maxlen is not None and maxlen < 0:
        raise ValueError("maxlen must be non-negative")
    limit = None if maxlen is None else operator.index(maxlen)
    result = new(deque, size=0, room=0, head=0, stamp=0, maxlen=limit, items=storage())
    result.extend(iterable)
    return result


class Deque(Sequence):
    size: int
    room: int
    head: int
    stamp: int  # Changes with each addition and removal.

    def record(self: Any, k: int) -> Any:
        return self.items[(self.head + k) & (self.room - 1)]

    def resize(self: Any, size: int) -> None:
        self.size = size
        self.stamp = (self.stamp + 1) & (2**48 - 1)

    def begin(self: Any) -> Any:
        return self.stamp

    def has_more(self: Any, stamp: int, k: int) -> Any:
        if self.stamp != stamp:
            raise RuntimeError("deque mutated during iteration")
        return k < self.size

    def make_room(self: Any) -> None:
        room = self.room
        if not likely(self.size < room):
            items = resized(self.items, max(2 * room, LEAST_ROOM), room)
            for k in range(self.head):  # What had wrapped round now follows the rest.
                items[room + k].item = items[k].item
            self.items, self.room = items, max(2 * room, LEAST_ROOM)

    def is_overfull(self: Any) -> Any:
        return self.maxlen is not None and self.size > self.maxlen

    def append(self: Any, item: Any, /) -> None:
        self.make_room()
        self.record(self.size).item = item
        self.resize(self.size + 1)
        if self.is_overfull():
            self.popleft()

    def appendleft(self: Any, item: Any, /) -> None:
        self.make_room()
        self.head = (self.head - 1) & (self.room - 1)
        self.record(0).item = item
        self.resize(self.size + 1)
        if self.is_overfull():
            self.pop()

    def lengthen(self: Any, item: Any) -> None:
        if self.maxlen is not None and self.size == self.maxlen:
            raise IndexError("deque already at its maximum size")
        self.append(item)

    def pop(self: Any) -> Any:
        if self.size == 0:
            raise IndexError("pop from an empty deque")
        self.resize(self.size - 1)
        return self.record(self.size).item

    def popleft(self: Any) -> Any:
        if self.size == 0:
            raise IndexError("pop from an empty deque")
        item = self.items[self.head].item
        self.head = (self.head + 1) & (self.room - 1)
        self.resize(self.size - 1)
        return item

    def extend(self: Any, values: Any, /) -> None:
        for item in list(values) if isinstance(values, deque) else values:
            self.append(item)

    def extendleft(self: Any, values: Any, /) -> None:
        for item in list(values) if isinstance(values, deque) else values:
            self.appendleft(item)

    def rotate(self: Any, n: Any = 1, /) -> None:
        size = self.size
        if size > 1:
            steps = operator.index(n) % size
            for _ in range(steps if 2 * steps <= size else 0):
                self.appendleft(self.pop())
            for _ in range(size - steps if 2 * steps > size else 0):
                self.append(self.popleft())
            self.resize(size)

    def copy(self: Any) -> Any:
        return made(self, self.maxlen)

    def __getitem__(self: Any, index: Any) -> Any:
        return self.record(checked(index, self.size, "the deque's index")).item

    def __setitem__(self: Any, index: Any, item: Any) -> None:
        self.record(checked(index, self.size, "the deque's index")).item = item

    def __delitem__(self: Any, index: Any) -> None:
        self.close_gap(checked(index, self.size, "the deque's index"), 1)
