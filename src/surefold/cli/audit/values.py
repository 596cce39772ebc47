"""Copies of a call's arguments, and short descriptions of them."""

import copy
import enum
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numba import typed
from numpy.lib.array_utils import byte_bounds

from surefold.driver.calls.rehearsal import Unrepeatable
from surefold.support import typed_containers
from surefold.support.memory_layout import address_of

MOST_BYTES = 64 * 2**20
MOST_ITEMS = 100_000

_UNCHANGING = (type(None), int, float, complex, str, bytes, slice, range, np.generic, np.dtype, enum.Enum)
_ALIGNMENT = 64
_MOST_SHOWN = 6


def items_of(value: Any) -> list[Any] | None:
    """What a container holds; a mapping's are pairs. None for anything else."""
    if isinstance(value, Mapping):
        return list(value.items())
    return list(value) if isinstance(value, tuple | list | set | typed.List | typed_containers.List) else None


def _leaves(value: Any, room: list[int], contents: dict[int, Any]) -> Iterator[Any]:
    """Keeps each container's items, by its id: Numba's make new objects whenever they are read."""
    if isinstance(value, Mapping | tuple | list | set | typed.List):
        room[0] -= len(value)
        if room[0] < 0:
            raise Unrepeatable(f"its containers hold more than {MOST_ITEMS:,} items")
        for item in contents.setdefault(id(value), items_of(value)):
            yield from _leaves(item, room, contents)
    else:
        yield value


def _plain(array: Any) -> Any:
    return np.asarray(array).view(np.ndarray)


def _copied_arrays(arrays: list[Any], most_bytes: float) -> dict[int, Any]:
    """By id. Arrays that share memory still do, and all keep their strides."""
    spans: list[tuple[int, int, list[Any]]] = []
    for array in sorted(arrays, key=byte_bounds):
        low, high = byte_bounds(array)
        if spans and low < spans[-1][1]:
            spans[-1][2].append(array)
            spans[-1] = spans[-1][0], max(high, spans[-1][1]), spans[-1][2]
        else:
            spans.append((low, high, [array]))
    if sum(high - low for low, high, _ in spans) > most_bytes:
        raise Unrepeatable(f"its arrays span more than {MOST_BYTES >> 20} MiB")
    copies = {}
    for low, high, members in spans:
        block = np.zeros(max(high - low, 0) + _ALIGNMENT, np.uint8)
        for array in members:
            offset = (low - address_of(block)) % _ALIGNMENT + address_of(array) - low
            place = (block, offset, array.strides) if array.size else ()
            made = np.ndarray(array.shape, array.dtype, *place)
            made[...] = _plain(array)
            made.flags.writeable = array.flags.writeable
            copies[id(array)] = made.view(np.recarray) if isinstance(array, np.recarray) else made
    return copies


def copied(value: Any, most_bytes: float = MOST_BYTES) -> Any:
    """As `deepcopy`, for what Numba takes. Raises Unrepeatable for anything else, and past the limits."""
    contents: dict[int, Any] = {}
    leaves = _leaves(value, [MOST_ITEMS], contents)
    arrays = {id(leaf): leaf for leaf in leaves if isinstance(leaf, np.ndarray)}
    for array in arrays.values():
        if array.dtype.hasobject or type(array) not in (np.ndarray, np.recarray, np.memmap):
            raise Unrepeatable(f"the audit cannot copy a {type(array).__name__} of {array.dtype}")
    return _copy(value, _copied_arrays(list(arrays.values()), most_bytes), contents)


def _copy(value: Any, copies: dict[int, Any], contents: dict[int, Any]) -> Any:
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_copy(item, copies, contents) for item in contents[id(value)]])
    if isinstance(value, np.void | bytearray | np.random.Generator):
        made = copy.deepcopy(value)
    elif (items := contents.get(id(value))) is not None:
        made = _empty_like(value)
        parts = [_copy(item, copies, contents) for item in items]
        if isinstance(made, Mapping | set):
            made.update(parts)  # type: ignore[union-attr]
        else:
            for part in parts:
                made.append(part)
    elif isinstance(value, _UNCHANGING) or callable(value):
        return value
    else:
        raise Unrepeatable(f"the audit cannot copy a {type(value).__name__}")
    return copies.setdefault(id(value), made)


def _empty_like(container: Any) -> Any:
    if isinstance(container, typed.List) and container._typed:
        return typed.List.empty_list(container._list_type.item_type)
    if isinstance(container, typed.Dict) and container._typed:
        return typed.Dict.empty(container._dict_type.key_type, container._dict_type.value_type)
    return type(container)()


def has_typed_container(value: Any) -> bool:
    return isinstance(value, typed.List | typed.Dict) or any(map(has_typed_container, items_of(value) or ()))


def shown(value: Any) -> str:
    """It runs no code of the program's."""
    if type(value) is np.ndarray:
        is_short = value.ndim == 1 and value.size <= _MOST_SHOWN and value.dtype.kind in "biuf"
        if is_short:
            return f"{value.dtype}([{', '.join(map(str, value))}])"
        return f"<{value.dtype if not value.dtype.names else 'record'} array, shape {value.shape}>"
    if isinstance(value, tuple):
        return f"({', '.join([*map(shown, value[:_MOST_SHOWN]), *['...'] * (len(value) > _MOST_SHOWN)])})"
    if type(value) in (type(None), bool, int, float, complex, str) or isinstance(value, np.number | np.bool_):
        return reprlib.repr(value)
    return f"<{type(value).__name__}>"
