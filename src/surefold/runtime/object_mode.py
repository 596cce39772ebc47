"""Runs an `objmode` block for the kernel that has reached it. See `frontend.declared.object_mode`."""

import ctypes
import functools
import json
import threading
import weakref
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np

from surefold.runtime.yielding import taken
from surefold.support.abi import Site
from surefold.support.typed_containers import boxed


class _Results(threading.local):
    waiting: list[Any]  # Arrays, in the order in which the kernel asks for them.


_results = _Results()


class Block:
    def __init__(self, site: Site, slots: list[Any]) -> None:
        number, self._source, self._outputs = json.loads(site.message)
        self._globals, self._file = slots[number].value.__globals__, slots[number].value.__code__.co_filename

    @functools.cached_property
    def _function(self) -> FunctionType:
        made: dict[str, FunctionType] = {}
        exec(compile(self._source, self._file, "exec"), self._globals, made)
        return made["objmode"]

    def run(self) -> None:
        args = boxed(taken())
        arrays = list(_arrays(args))
        before = [array.tobytes() for array in arrays]
        values = self._function(*args)
        waiting = []
        for data, array in zip(before, arrays, strict=True):
            is_changed = array.tobytes() != data
            waiting += [np.array(is_changed), *[array.copy()] * is_changed]
        waiting += [
            part
            for (name, kind), k in zip(self._outputs, range(len(values)), strict=True)
            for part in _parts(name, kind, values[k])
        ]
        watched = list(map(weakref.ref, arrays))
        args = arrays = values = array = None  # type: ignore[assignment]
        if any(watch() is not None for watch in watched):
            raise ValueError("an objmode block has kept one of the kernel's arrays: keep x.copy() instead")
        _results.waiting = waiting


def give(address: int) -> None:
    array = _results.waiting.pop(0)
    ctypes.memmove(address, array.ctypes.data, array.nbytes)


def _arrays(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _arrays(item)
    elif isinstance(value, np.ndarray):
        yield value


def _parts(name: str, kind: list[Any], value: Any) -> list[Any]:
    """`kind` is a `declarations.Type`. The kernel allocates by it, so a value must be just that."""
    form, dtype, rank, layout, items, _ = kind
    if form == "tuple" and isinstance(value, tuple) and len(value) == len(items):
        return [part for pair in zip(items, value, strict=True) for part in _parts(name, *pair)]
    if form == "number" and isinstance(value, int | float | complex | np.number | np.bool_):
        return [np.array(boxed(value), dtype)]
    if form == "array" and isinstance(value, np.ndarray) and (value.dtype, value.ndim) == (dtype, rank):
        return [
            *(np.array(n, np.int64) for n in value.shape),
            np.array(value, order="F" if layout == "F" else "C"),
        ]
    wanted = f"a {rank}-d {dtype} array" if form == "array" else dtype or f"a tuple of {len(items)}"
    raise TypeError(f"objmode declares `{name}` as {wanted}, but it is {value!r:.80}")
