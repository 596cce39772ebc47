"""The Python path's last step: runs a specialisation on converted containers and owned arrays."""

import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from surefold import arrays
from surefold.driver.calls.specialisation import Specialisation
from surefold.inputs.conversion import Containers, is_owned
from surefold.interop.labels import require_paired
from surefold.interop.tabular.opened import Opened
from surefold.runtime import yielding
from surefold.support import generators


def run(chosen: Specialisation, found: Sequence[Any], objects: tuple[Any, ...], device: str) -> Any:
    """`found` and `objects` are each slot's object, before and after conversion."""
    if chosen.exchange and chosen.held:
        objects = chosen.exchange.packed(found, objects)
    for number, axis, other, other_axis in chosen.paired:
        require_paired(found[number], axis, found[other] if other else None, other_axis)
    for number in chosen.written:
        if not objects[number].flags.writeable:
            raise _unwritable(found[number], chosen.names[number])
    for number in chosen.opened:
        found[number].prepare((chosen.names[n], objects[n]) for n in chosen.written)
    yielding.on_resuming(chosen.require_unchanged, found)
    if chosen.generators:
        with generators.held([(found[number], whose) for number, whose in chosen.generators]):
            return _run(chosen, found, objects, device)
    return _run(chosen, found, objects, device)


def _run(chosen: Specialisation, found: Sequence[Any], objects: tuple[Any, ...], device: str) -> Any:
    if chosen.owned:
        return _run_with_owned(chosen, found, objects, device)
    if device == "cpu":
        result = chosen.run(objects)
    else:
        with arrays.held([], [], arrays.DEVICES):
            result = chosen.run_on(device, found, objects)
    result = _with_sources(result) if chosen.opened else result
    if not isinstance(result, (np.ndarray, tuple)):
        return result
    return as_given(result, found, objects, chosen.arrays, chosen.written)


def _with_sources(result: Any) -> Any:
    """A table or a column that is returned is the caller's own."""
    if isinstance(result, tuple) and any(isinstance(item, Opened | tuple) for item in result):
        return tuple.__new__(type(result), map(_with_sources, result))
    return result.source if isinstance(result, Opened) else result


def as_given(
    result: Any, found: Sequence[Any], objects: Sequence[Any], numbers: Iterable[int], written: Container[int]
) -> Any:
    """An input that is returned is the caller's own object, if that was written or is a NumPy array."""
    given = {id(objects[n]): found[n] for n in numbers if n in written or isinstance(found[n], np.ndarray)}
    return arrays.map_arrays(result, lambda array: given.get(id(array), array))


def chosen_device(device: str | None, arguments: Iterable[Any], containers: Containers) -> str:
    """With none named, the first argument that lives on a device decides."""
    if device == "auto":
        from surefold.runtime.cuda.device import has_gpu

        home = chosen_device(None, arguments, containers)
        return "cuda" if home == "cpu" and has_gpu() else home
    for value in () if device else arguments:
        if isinstance(value, tuple):
            home = chosen_device(None, value, containers)
        else:
            home = handle.device if is_owned(handle := containers.handle(value)) else "cpu"
        if home != "cpu":
            return home
    return device or "cpu"


def _run_with_owned(
    chosen: Specialisation, found: Sequence[Any], objects: tuple[Any, ...], device: str
) -> Any:
    read = [found[n] for n in chosen.owned if n not in chosen.written]
    written = [found[n] for n in chosen.owned if n in chosen.written]
    if device == "cpu" and not chosen.consumed:
        claim = arrays.borrowed(read, written, [found[n] for n in chosen.owned if n in chosen.overwritten])
    elif device == "cpu":
        claim = _taking(read, written, [found[n] for n in chosen.consumed])
    else:
        claim = arrays.held(read, written + [found[n] for n in chosen.consumed], arrays.DEVICES)
    handles = {id(objects[number]): found[number] for number in chosen.arrays}
    with claim:
        for number, how in chosen.consumed.items():
            arrays.check_owner(found[number], how)
        result = chosen.run_on(device, found, objects)
        for number, how in chosen.consumed.items():
            handles[id(objects[number])] = arrays.consumed(found[number], how, _callers_line())
        return arrays.adopted(_with_sources(result), handles)


@contextmanager
def _taking(read: list[Any], written: list[Any], consumed: list[Any]) -> Iterator[None]:
    with arrays.held(read, written + consumed), arrays.borrowed(read, written):
        yield


def _callers_line() -> str:
    frame = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("surefold."):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _unwritable(given: Any, name: str) -> Exception:
    kind = type(given).__name__
    if isinstance(given, np.ndarray) and not given.dtype.isnative:
        return ValueError(
            f"`{name}`: cannot write to a byte-swapped array, since the call works on a read-only copy of it:"
            " convert it with x.astype(x.dtype.newbyteorder('='))"
        )
    if isinstance(given, list | range):
        return TypeError(
            f"`{name}`: cannot write to a {kind}, since the call works on a copy of it: pass a NumPy array"
        )
    return ValueError(
        f"`{name}`: the call writes to a read-only {kind}: pass a writable copy, np.array({name})"
    )
