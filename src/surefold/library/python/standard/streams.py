"""The rarer iterators of `itertools`."""

import operator
from typing import Any

from surefold.library.intrinsics import is_array, stored
from surefold.library.python import tuples


def accumulated(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    combine = operator.add if func is None else func
    if initial is not None:
        yield initial
    held: Any = None  # In a tuple, since the total itself may be None.
    for value in iterable:
        if held is not None:
            total = combine(held[0], value)
        else:
            total = value if initial is None else combine(initial, value)
        held = (stored(total) if is_array(total) else total,)
        yield held[0]


def repeated(item: Any, times: Any = None) -> Any:
    if times is None:
        while True:
            yield item
    for _ in range(times):
        yield item


def stepping(value: Any, step: Any) -> Any:
    """`count`."""
    while True:
        yield value
        value = value + step


def cycled(values: Any, /) -> Any:
    seen = []
    for value in values:
        seen.append(value)
        yield value
    while seen:
        yield from seen


def star_mapped(function: Any, rows: Any, /) -> Any:
    for row in rows:
        yield function(*row)


def compressed(data: Any, selectors: Any) -> Any:
    for value, keep in zip(data, selectors):  # noqa: B905
        if keep:
            yield value


def dropped_while(holds: Any, values: Any, /) -> Any:
    drops = True
    for value in values:
        drops = drops and bool(holds(value))
        if not drops:
            yield value


def rejected(holds: Any, values: Any, /) -> Any:
    for value in values:
        if not (value if holds is None else holds(value)):
            yield value


def batched(iterable: Any, n: Any) -> Any:
    if operator.index(n) < 1:
        raise ValueError("n must be at least one")
    return _batches(iterable, n)


def _batches(values: Any, n: Any) -> Any:
    batch = []
    for value in values:
        batch.append(value)
        if len(batch) == n:
            yield tuples.made(batch)
            batch.clear()
    if batch:
        yield tuples.made(batch)
