"""The heap, as the containers see it. The front end gives meaning to the functions that have no body."""

from typing import Any

from surefold.library.intrinsics import extent

LEAST_ROOM = 4
_SMALL = 16


def new(cls: type, **fields: Any) -> Any:
    """An object of a class in `CONTAINERS`. Each line that calls this, in each use, has its own type."""
    raise NotImplementedError


def storage() -> Any:
    """A `Storage` of no records, and of a new type."""
    raise NotImplementedError


def resized(records: Any, count: int, kept: int) -> Any:
    """A new `Storage` of that type, which starts with `kept` of these records."""
    raise NotImplementedError


def cleared(records: Any, count: int) -> Any:
    """A new `Storage` of that type, full of zeros."""
    raise NotImplementedError


def storable(records: Any, field: str, value: Any) -> Any:
    """The value, once it has raised whatever storing it in that field would."""
    raise NotImplementedError


def same_type(first: Any, second: Any) -> None:
    """Gives two `Storage`s one type of record."""
    raise NotImplementedError


def rehash(old: Any, count: int, entries: Any, slots: Any, mask: int, code: int) -> int:
    """Fills a hash table's new entries and slots from `count` old entries. Gives a free slot for the code."""
    raise NotImplementedError


def checked(index: Any, size: int, what: str) -> int:
    """The position that a user's index means, or IndexError."""
    raise NotImplementedError


def item_example(records: Any) -> Any:
    """Some value of the type of the field `item`, or None if nothing is ever stored there."""
    raise NotImplementedError


def is_held(value: Any) -> bool:
    """A constant: whether it lies on the heap, as a tuple may or may not."""
    raise NotImplementedError


def identity(value: Any) -> int:
    """The address of a container, or of an array's first element."""
    raise NotImplementedError


def prefetch(record: Any) -> None:
    """It may be out of bounds."""
    raise NotImplementedError


def anticipate(record: Any) -> None:
    """It is about to be read. A loop that can tell which it will be prefetches it some trips before."""
    raise NotImplementedError


def move(cursor: Any, position: int) -> None:
    raise NotImplementedError


def other_code(key: Any) -> int:
    """The hash of a string, of None or of an instance. Anything else is a TypeError."""
    raise NotImplementedError


def refuse(problem: str, cure: str) -> None:
    """A TypeError while compiling."""
    raise NotImplementedError


def reserve(vector: Any, count: int) -> None:
    """A vector has `items`, with `room` for so many, of which it uses `size`."""
    if count > vector.room:
        room = max(count, vector.room * (4 if vector.room < _SMALL else 2), LEAST_ROOM)
        vector.items = resized(vector.items, room, vector.size)
        vector.room = extent(room)
