"""The Python path's last step: runs a specialisation on converted containers and owned arrays."""

import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surefold.calls.specialisation import Specialisation
from surefold.errors import DeviceError


def run(chosen: Specialisation, found: Sequence[Any], objects: tuple[Any, ...], device: str | None) -> Any:
    """`found` and `objects` are each slot's object, before and after conversion."""
    if device not in (None, "cpu", "auto"):
        return run_on_device(device, chosen, objects)
    for number in chosen.written:
        if not objects[number].flags.writeable:
            raise _unwritable(found[number])
    if chosen.owned:
        return _run_with_owned(chosen, found, objects)
    result = chosen.run(objects)
    if not isinstance(result, (np.ndarray, tuple)):
        return result
    given = {
        id(objects[n]): found[n]
        for n in chosen.arrays
        if n in chosen.written or isinstance(found[n], np.ndarray)
    }
    return _map_arrays(result, lambda array: given.get(id(array), array))


def run_on_device(device: str | None, chosen: Specialisation, objects: tuple[Any, ...]) -> Any:
    raise DeviceError(f"device {device!r} is not available: this version runs on 'cpu' and 'python'")


def _run_with_owned(chosen: Specialisation, found: Sequence[Any], objects: tuple[Any, ...]) -> Any:
    from surefold import arrays

    changed = [n for n in chosen.owned if n in chosen.written or n in chosen.consumed]
    handles = {id(objects[number]): found[number] for number in chosen.arrays}
    with arrays.borrowed([found[n] for n in chosen.owned if n not in changed], [found[n] for n in changed]):
        for number, how in chosen.consumed.items():
            arrays.check_owner(found[number], how)
        result = chosen.run(objects)
        for number, how in chosen.consumed.items():
            handles[id(objects[number])] = arrays.consumed(found[number], how, _callers_line())
        among = [handle for handle in handles.values() if handle is not None]

        def adopted(array: Any) -> Any:
            if not isinstance(handles.get(id(array)), arrays.Array | np.ndarray):
                handles[id(array)] = arrays.adopt(array, among)
                among.append(handles[id(array)])  # Another result may be a view of this one.
            return handles[id(array)]

        return _map_arrays(result, adopted)


def _map_arrays(result: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(result, tuple):
        items = [_map_arrays(item, change) for item in result]
        return result if all(map(operator.is_, items, result)) else tuple.__new__(type(result), items)
    return change(result) if isinstance(result, np.ndarray) else result


def _callers_line() -> str:
    frame = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("surefold."):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _unwritable(given: Any) -> Exception:
    kind = type(given).__name__
    if isinstance(given, np.ndarray) and not given.dtype.isnative:
        return ValueError(
            "cannot write to a byte-swapped array, since the call works on a read-only copy of it:"
            " convert it with x.astype(x.dtype.newbyteorder('='))"
        )
    if isinstance(given, list | range):
        return TypeError(
            f"cannot write to a {kind}, since the call works on a copy of it: pass a NumPy array"
        )
    return ValueError(f"the call writes to a read-only {kind}: pass a writable copy")
