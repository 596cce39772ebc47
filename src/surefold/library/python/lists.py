"""`list`."""

import operator
from typing import Any

from surefold.library.intrinsics import likely
from surefold.library.python.items import matches
from surefold.library.python.ordering import sort_in_place
from surefold.library.python.storage import checked, new, refuse, reserve, resized, storage


def empty(cls: Any = list) -> Any:
    return new(cls, size=0, room=0, items=storage())


def made(values: Any = (), /) -> Any:
    result = empty()
    result.extend(values)
    return result


def displayed(*items: Any) -> Any:
    result = empty()
    reserve(result, len(items))
    for k, item in enumerate(items):
        result.items[k].item = item
    result.size = len(items)
    return result


def unpacked(values: Any, before: Any, after: Any) -> Any:
    """For a starred target. `before` and `after` are tuples of the other targets' indices."""
    items = made(values)
    if len(items) < len(before) + len(after):
        raise ValueError(f"not enough values to unpack (got {len(items)})")
    rest = items[len(before) : len(items) - len(after)]
    return *tuple(items[k] for k in before), rest, *tuple(items[k] for k in after)


def comprehended(singles: Any) -> Any:
    result = empty()
    for (item,) in singles:
        result.append(item)
    return result


def clamped(index: Any, size: int, low: int, high: int) -> int:
    at = operator.index(index)
    return max(at + size, low) if at < 0 else min(at, high)


def slice_of(part: Any, size: int) -> tuple[int, int, int]:
    """Its first position, its step and its length."""
    step = 1 if part.step is None else operator.index(part.step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, size) if step > 0 else (-1, size - 1)
    start = (low if step > 0 else high) if part.start is None else clamped(part.start, size, low, high)
    stop = (high if step > 0 else low) if part.stop is None else clamped(part.stop, size, low, high)
    return start, step, len(range(start, stop, step))


class Sequence:
    """What a list and a deque share. `record(k)` holds the item at a position that is in bounds."""

    def __len__(self: Any) -> Any:
        return self.size

    def __bool__(self: Any) -> Any:
        return self.size != 0

    def find(self: Any, value: Any, start: int, stop: int) -> int:
        for k in range(start, stop):
            if matches(self.record(k).item, value):
                return k
        return -1

    def __contains__(self: Any, value: Any) -> Any:
        return self.find(value, 0, self.size) >= 0

    def index(self: Any, value: Any, start: Any = 0, stop: Any = 2**62, /) -> Any:
        size = self.size
        found = self.find(value, clamped(start, size, 0, size), clamped(stop, size, 0, size))
        if found < 0:
            raise ValueError("index(x): x is not there")
        return found

    def count(self: Any, value: Any, /) -> int:
        total = 0
        for k in range(self.size):
            if matches(self.record(k).item, value):
                total += 1
        return total

    def remove(self: Any, value: Any, /) -> None:
        found = self.find(value, 0, self.size)
        if found < 0:
            raise ValueError("remove(x): x is not there")
        self.close_gap(found, 1)

    def close_gap(self: Any, start: int, count: int) -> None:
        size = self.size - count
        for k in range(start, size):
            self.record(k).item = self.record(k + count).item
        self.resize(size)

    def insert(self: Any, index: Any, item: Any, /) -> None:
        size = self.size
        at = clamped(index, size, 0, size)
        self.lengthen(item)
        for k in range(size, at, -1):
            self.record(k).item = self.record(k - 1).item
        self.record(at).item = item

    def reverse(self: Any) -> None:
        last = self.size - 1
        for k in range(self.size // 2):
            first, second = self.record(k), self.record(last - k)
            first.item, second.item = second.item, first.item

    def clear(self: Any) -> None:
        self.resize(0)

    def __iadd__(self: Any, values: Any) -> Any:
        self.extend(values)
        return self

    def compare(self: Any, other: Any, holds: Any) -> Any:
        if not isinstance(other, type(self)):
            return NotImplemented
        if holds is operator.eq and self.size != other.size:
            return False
        for k in range(min(self.size, other.size)):
            first, second = self.record(k).item, other.record(k).item
            if not matches(first, second):
                return False if holds is operator.eq else bool(holds(first, second))
        return holds(self.size, other.size)

    def __eq__(self: Any, other: Any) -> Any:
        return self.compare(other, operator.eq)

    def __lt__(self: Any, other: Any) -> Any:
        return self.compare(other, operator.lt)

    def __le__(self: Any, other: Any) -> Any:
        return self.compare(other, operator.le)

    def __gt__(self: Any, other: Any) -> Any:
        return self.compare(other, operator.gt)

    def __ge__(self: Any, other: Any) -> Any:
        return self.compare(other, operator.ge)

    def item_at(self: Any, _: Any, k: int) -> Any:
        return self.record(k).item


class List(Sequence):
    size: int
    room: int

    def record(self: Any, k: int) -> Any:
        return self.items[k]

    def resize(self: Any, size: int) -> None:
        self.size = size

    def begin(self: Any) -> None:
        pass

    def has_more(self: Any, _: Any, k: int) -> Any:
        return k < self.size

    def append(self: Any, item: Any, /) -> None:
        size = self.size
        if not likely(size < self.room):
            reserve(self, size + 1)
        self.items[size].item = item
        self.size = size + 1

    lengthen = append

    def extend(self: Any, values: Any, /) -> None:
        if not isinstance(values, list):
            for item in values:
                self.append(item)
            return
        size, count = self.size, len(values)  # They may be one list.
        reserve(self, size + count)
        for k, item in enumerate(values):
            self.items[size + k].item = item
        self.size = size + count

    def pop(self: Any, index: Any = None, /) -> Any:
        size = self.size
        if size == 0:
            raise IndexError("pop from empty list")
        if index is None:
            self.size = size - 1
            return self.items[size - 1].item
        at = checked(index, size, "the index of pop")
        item = self.items[at].item
        self.close_gap(at, 1)
        return item

    def copy(self: Any) -> Any:
        size = self.size
        return new(type(self), size=size, room=size, items=resized(self.items, size, size))

    def sort(self: Any, *, key: Any = None, reverse: Any = False) -> None:
        sort_in_place(self, key, reverse)

    def __getitem__(self: Any, index: Any) -> Any:
        if not isinstance(index, slice):
            at = checked(index, self.size, "the list's index")
            return self.items[at].item
        start, step, count = slice_of(index, self.size)
        part = empty(type(self))
        reserve(part, count)
        for k in range(count):
            part.items[k].item = self.items[start + k * step].item
        part.size = count
        return part

    def __setitem__(self: Any, index: Any, value: Any) -> None:
        if not isinstance(index, slice):
            at = checked(index, self.size, "the list's index")
            self.items[at].item = value
            return
        values = made(value)
        start, step, count = slice_of(index, self.size)
        if step == 1:
            tail = self[start + count :]
            self.size = start
            self.extend(values)
            self.extend(tail)
        elif values.size != count:
            raise ValueError(f"cannot assign {values.size} items to an extended slice of {count}")
        else:
            for k in range(count):
                self.items[start + k * step].item = values.items[k].item

    def __delitem__(self: Any, index: Any) -> None:
        if not isinstance(index, slice):
            self.close_gap(checked(index, self.size, "the list's index"), 1)
            return
        start, step, count = slice_of(index, self.size)
        if count:
            first, spacing = min(start, start + (count - 1) * step), abs(step)
            kept = first
            for k in range(first, self.size):
                if (k - first) % spacing or k - first >= count * spacing:
                    self.items[kept].item = self.items[k].item
                    kept += 1
            self.size = kept

    def __add__(self: Any, other: Any) -> Any:
        if not isinstance(other, list):
            return NotImplemented
        result = empty()
        reserve(result, self.size + len(other))
        result.extend(self)
        result.extend(other)
        return result

    def __mul__(self: Any, times: Any) -> Any:
        if isinstance(times, float | list):
            refuse("a list can be multiplied only by an integer", "make it an array, with np.array")
        result = empty(type(self))
        size, count = self.size, max(operator.index(times), 0) if self.size else 0
        reserve(result, size * count)
        for k in range(size):
            item = self.items[k].item
            for turn in range(count):
                result.items[turn * size + k].item = item
        result.size = size * count
        return result

    __rmul__ = __mul__

    def __imul__(self: Any, times: Any) -> Any:
        repeated = self * times
        self.size = 0
        self.extend(repeated)
        return self
