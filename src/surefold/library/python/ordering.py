"""Sorting a list, `heapq` and `bisect`. The heap's steps are CPython's, so that its list is too."""

import operator
from typing import Any

from surefold.library.intrinsics import extent, where
from surefold.library.python.items import has_nan
from surefold.library.python.storage import checked, prefetch, resized, storage

_LONG_RUN = 32  # It is worth asking whether two such runs are in order already.


def _merge_sort(records: Any, size: int, less: Any) -> Any:
    """Stable. Gives the records in order, in this storage or another."""
    spare, width = resized(records, size, 0), 1
    while width < size:
        for start in range(0, size, 2 * width):
            middle, stop = min(start + width, size), min(start + 2 * width, size)
            is_sorted = middle == stop or (
                width >= _LONG_RUN and not less(records[middle].item, records[middle - 1].item)
            )
            if is_sorted or stop - middle < width:
                _merge(records, spare, start, stop if is_sorted else middle, stop, less)
            else:
                _merge_from_both_ends(records, spare, start, width, less)
        records, spare, width = spare, records, extent(2 * width)
    return records


def _merge(source: Any, target: Any, left: int, middle: int, stop: int, less: Any) -> None:
    right = middle
    for filled in range(left, stop):
        takes_right = right < stop and (left == middle or less(source[right].item, source[left].item))
        target[filled].item = source[where(takes_right, right, left)].item
        left, right = extent(left + (not takes_right)), extent(right + takes_right)


def _merge_from_both_ends(source: Any, target: Any, start: int, width: int, less: Any) -> None:
    """Two runs of one length. Neither end can overrun, and neither waits for the other's comparison."""
    left, right = start, start + width
    last = start + 2 * width - 1
    left_end, right_end = right, last + 1
    for k in range(width):
        takes_right = less(source[right].item, source[left].item)
        takes_left = less(source[right_end - 1].item, source[left_end - 1].item)
        least = source[where(takes_right, right, left)].item
        greatest = source[where(takes_left, left_end, right_end) - 1].item
        target[start + k].item, target[last - k].item = least, greatest
        left, right = extent(left + (not takes_right)), extent(right + takes_right)
        left_end, right_end = extent(left_end - takes_left), extent(right_end - (not takes_left))


def _require_ordered(key: Any) -> None:
    """Where NaN would end up depends on the algorithm."""
    if has_nan(key):
        raise ValueError("in a kernel, NaN has no place in a sorted list: remove it, or use np.sort")


def sort_in_place(values: Any, key: Any, reverse: Any) -> None:
    def less(first: Any, second: Any) -> bool:
        a, b = (first, second) if key is None else (first[0], second[0])
        return bool(b < a) if reverse else bool(a < b)

    size = values.size
    records = resized(storage(), size, 0)
    for k in range(size):
        item = values.items[k].item
        score = item if key is None else key(item)
        if values.size != size:
            raise ValueError("list modified during sort")
        if size > 1:
            _require_ordered(score)
        records[k].item = item if key is None else (score, item)
    records = _merge_sort(records, size, less)
    items = resized(values.items, values.room, 0)  # So that an interrupt loses no item.
    for k in range(size):
        items[k].item = records[k].item if key is None else records[k].item[1]
    values.items = items


def sorted_list(values: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result = list(values)
    result.sort(key=key, reverse=reverse)
    return result


def _item(values: Any, key: Any) -> Any:
    is_checked = isinstance(values, (tuple, dict))  # The library's subscripts of an array are not.
    return values[key if is_checked else checked(key, len(values), "the index")]


def item_getter(first: Any, /, *more: Any) -> Any:
    return lambda values: (
        tuple(_item(values, key) for key in (first, *more)) if more else _item(values, first)
    )


def _attribute(value: Any, name: str) -> Any:
    first, _, rest = name.partition(".")
    return _attribute(getattr(value, first), rest) if rest else getattr(value, first)


def attribute_getter(first: str, /, *more: str) -> Any:
    return lambda value: (
        tuple(_attribute(value, name) for name in (first, *more)) if more else _attribute(value, first)
    )


def nsmallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted_list(iterable, key=key)[: max(n, 0)]


def nlargest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted_list(iterable, key=key, reverse=True)[: max(n, 0)]


def _rise(items: Any, top: int, at: int, item: Any) -> None:
    while at > top:
        parent = (at - 1) >> 1
        above = items[parent].item
        if not item < above:
            break
        items[at].item = above
        at = parent
    items[at].item = item


def _sink(items: Any, size: int, top: int, item: Any) -> None:
    """Moves the hole at `top` down to a leaf, from where the item rises."""
    at, child = top, 2 * top + 1
    while child + 1 < size:
        prefetch(items[8 * child + 7])  # The choice takes no branch, so nothing else would look ahead.
        prefetch(items[8 * child + 15])
        prefetch(items[8 * child + 22])
        child += not items[child].item < items[child + 1].item
        items[at].item = items[child].item
        at, child = child, 2 * child + 1
    if child < size:
        items[at].item = items[child].item
        at = child
    _rise(items, top, at, item)


def heappush(heap: Any, item: Any, /) -> None:
    heap.append(item)
    last = heap.size - 1
    _rise(heap.items, 0, last, heap.items[last].item)


def heappop(heap: Any, /) -> Any:
    if not heap:
        raise IndexError("pop from an empty heap")
    least, last = heap.items[0].item, heap.pop()
    if heap:
        _sink(heap.items, heap.size, 0, last)
    return least


def heapreplace(heap: Any, item: Any, /) -> Any:
    if not heap:
        raise IndexError("replace in an empty heap")
    least = heap.items[0].item
    _sink(heap.items, heap.size, 0, item)
    return least


def heappushpop(heap: Any, item: Any, /) -> Any:
    return heapreplace(heap, item) if heap and heap.items[0].item < item else item


def heapify(heap: Any, /) -> None:
    for top in reversed(range(heap.size // 2)):
        _sink(heap.items, heap.size, top, heap.items[top].item)


def _bisect(a: Any, lo: Any, hi: Any, key: Any, goes_right: Any) -> int:
    low, high = operator.index(lo), len(a) if hi is None or hi == -1 else operator.index(hi)
    if low < 0:
        raise ValueError("lo must be non-negative")
    if low < high > len(a):
        raise IndexError(f"hi is {high}, past the end of {len(a)} items")
    while low < high:
        middle = (low + high) >> 1
        is_after = goes_right(a[middle] if key is None else key(a[middle]))
        low, high = where(is_after, (middle + 1, high), (low, middle))
    return low


def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> int:
    return _bisect(a, lo, hi, key, lambda item: item < x)


def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> int:
    return _bisect(a, lo, hi, key, lambda item: not x < item)


def insort_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(bisect_left(a, x if key is None else key(x), lo, hi, key=key), x)


def insort_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(bisect_right(a, x if key is None else key(x), lo, hi, key=key), x)
