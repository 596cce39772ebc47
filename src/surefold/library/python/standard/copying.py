"""`copy.copy` and `copy.deepcopy`, of all but instances."""

import collections
from typing import Any

import numpy as np

from surefold.library.intrinsics import is_array
from surefold.library.python.storage import identity, is_held, refuse

_UNCHANGING = (int, float, complex, np.number, np.bool_, str, range, frozenset)


def shallow(value: Any) -> Any:
    if is_array(value):
        return value.copy(order="K")
    if value is None or isinstance(value, (tuple, *_UNCHANGING)):
        return value
    if not isinstance(value, (list, dict, set, collections.deque)):
        refuse("a kernel cannot copy this", "make another in the way that it was made")
    return value.copy()


def deep(value: Any, /) -> Any:
    return shallow(value) if is_array(value) else _deep(value, set())


def _deep(value: Any, seen: Any) -> Any:
    if value is None or isinstance(value, _UNCHANGING):
        return value
    if isinstance(value, tuple):
        if type(value) is not tuple:
            return type(value)(*tuple(_deep(item, seen) for item in value))
        return tuple(
            [_deep(item, seen) for item in value] if is_held(value) else (_deep(i, seen) for i in value)
        )
    if not (is_array(value) or isinstance(value, (list, dict, set, collections.deque))):
        refuse("a kernel cannot make a deep copy of an object", "give its class a method that copies it")
    if not is_array(value) or value.size:
        if identity(value) in seen:
            raise ValueError(
                "in a kernel, deepcopy cannot copy what it reaches twice: copy each part yourself"
            )
        seen.add(identity(value))
    result = shallow(value)
    if isinstance(value, dict):
        for key, item in value.items():
            result[_deep(key, seen)] = _deep(item, seen)
    elif isinstance(value, set):
        for member in value:
            _deep(member, seen)
    elif not is_array(value):
        for k in range(len(value)):
            result[k] = _deep(value[k], seen)
    return result
