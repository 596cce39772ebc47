"""Instances of the user's classes among a call's inputs, and all the others that they lead to."""

import collections
import enum
import functools
import sys
from typing import Any

from surefold.support.typed_containers import Typed

_HEAP_TYPE, _IMMUTABLE = 1 << 9, 1 << 8
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "numba", "surefold"}
_NOT_PLAIN = ("__getattribute__", "__array__", "__array_interface__", "__dlpack__", "__arrow_c_stream__")
_NUMBERS = {bool, int, float, complex}


@functools.lru_cache(maxsize=1024)
def _is_plain_class(kind: type) -> bool:
    bases = kind.__mro__[:-1]
    return (
        str(kind.__module__).partition(".")[0] not in _LIBRARIES
        and not isinstance(kind, enum.EnumType)
        and all(base.__flags__ & (_HEAP_TYPE | _IMMUTABLE) == _HEAP_TYPE for base in bases)
        and not any(name in vars(base) for base in bases for name in _NOT_PLAIN)
    )


def is_plain_class(kind: Any) -> bool:
    """Whether it is the user's, and written in Python, so that an instance is no more than its attributes."""
    return _is_plain_class(kind)


def attributes_of(instance: Any) -> dict[str, Any]:
    """Those in its dict and in its slots."""
    state: Any = object.__getstate__(instance)
    return (state[0] or {}) | state[1] if type(state) is tuple else state or {}


def reachable(root: Any) -> dict[type, list[Any]]:
    """By class, with the classes in a fixed order."""
    found: collections.defaultdict[type, list[Any]] = collections.defaultdict(list)
    seen, pending = set(), [root]
    while pending:
        value = pending.pop()
        kind: Any = type(value)
        if kind in _NUMBERS or id(value) in seen:
            continue
        seen.add(id(value))
        if is_plain_class(kind):
            found[kind].append(value)
            pending += attributes_of(value).values()
        elif isinstance(value := value.read() if isinstance(value, Typed) else value, dict):
            pending += (*value, *value.values())
        elif isinstance(value, list | tuple | set | collections.deque):
            pending += value
    return dict(sorted(found.items(), key=lambda pair: pair[0].__qualname__))


def graph_of(root: Any) -> list[tuple[Any, ...]]:
    """What stands for the root on the heap: a list of each class's instances, and then the root itself."""
    return [(*reachable(root).values(), root)]
