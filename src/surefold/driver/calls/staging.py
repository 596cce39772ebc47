"""Puts a call's arrays on a device, and brings back what must come back."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.arrays.handle import Array, borrowed, is_overwritten, storage_of
from surefold.arrays.residency import DeviceCopy, mirror, span_of
from surefold.arrays.storage import Storage
from surefold.runtime.cuda.device import Device
from surefold.support.memory_layout import overlaps_itself


@contextmanager
def staged(
    device: Device,
    found: Mapping[int, Any],
    windows: Mapping[int, NDArray[Any]],
    written: Collection[int],
    overwritten: Collection[int],
) -> Iterator[dict[int, DeviceCopy]]:
    """Where each slot's array is, unless it is empty. The Arrays among `found` must be held."""
    windows = {number: window for number, window in windows.items() if window.size}
    owned = {number: found[number] for number in windows if isinstance(found[number], Array)}
    changed = {storage_of(owned[number]) for number in owned if number in written}
    residents = {
        number: array
        for number, array in owned.items()
        if storage_of(array).can_stay_on(device, storage_of(array) in changed)
    }
    visitors = {number: window for number, window in windows.items() if number not in residents}
    lodgers = {number: array for number, array in owned.items() if number in visitors}
    placed: dict[int, DeviceCopy] = {}
    with ExitStack() as ends:
        if lodgers:
            ends.enter_context(borrowed(lodgers.values(), [lodgers[n] for n in lodgers if n in written]))
        unfilled = set[int]()  # Visitors with mere room on the device.
        for group in _overlapping(visitors):
            overwrites = len(group) == 1 and all(number in overwritten for number in group)
            placed.update(dict.fromkeys(group, _visit(device, group.values(), overwrites)))
            unfilled.update(group if overwrites else ())
        whole = [array for number, array in residents.items() if number in overwritten]
        for storage in dict.fromkeys(map(storage_of, residents.values())):
            overwrites = is_overwritten(storage, whole, list(residents.values()))
            copy = storage.on_device(device, overwrites)
            placed |= {n: copy for n in residents if storage_of(residents[n]) is storage}
            if storage in changed:
                ends.enter_context(_writing(storage, copy))
        try:
            yield placed
            unfilled.clear()
        finally:  # Not left to the stack, whose frame would make a cycle with an exception from here.
            results = [n for n in visitors if n in written and n not in unfilled and not device.lost]
            for number in {_geometry(visitors[n]): n for n in results}.values():
                fetch(visitors[number], placed[number])


@contextmanager
def _writing(storage: Storage, copy: DeviceCopy) -> Iterator[None]:
    try:
        yield
    except BaseException:
        _wrote(storage, copy, failed=True)
        raise
    _wrote(storage, copy, failed=False)


def _wrote(storage: Storage, copy: DeviceCopy, failed: bool) -> None:
    """After a failure, mere room is not the contents; and if the device is lost, the host's are the best."""
    if not failed or (storage.copy is copy and not copy.device.lost):
        storage.wrote_on_device(copy)


def _overlapping(windows: Mapping[int, NDArray[Any]]) -> Iterator[dict[int, NDArray[Any]]]:
    """Groups whose memory may overlap, which must overlap in the same way on the device."""
    group: dict[int, NDArray[Any]] = {}
    reached = 0
    for number in sorted(windows, key=lambda number: span_of(windows[number]).start):
        span = span_of(windows[number])
        if group and span.start >= reached:
            yield group
            group = {}
        group[number], reached = windows[number], max(reached, span.stop)
    if group:
        yield group


def _visit(device: Device, windows: Iterable[NDArray[Any]], overwrites: bool) -> DeviceCopy:
    spans = list(map(span_of, windows))
    span = range(min(each.start for each in spans), max(each.stop for each in spans))
    with device.lock:
        copy = mirror(device, span)
        if not overwrites:
            device.upload(span.start + copy.shift, span.start, len(span))
    return copy


def _geometry(window: NDArray[Any]) -> object:
    return window.ctypes.data, window.shape, window.strides, window.itemsize


def fetch(window: NDArray[Any], copy: DeviceCopy) -> None:
    """Downloads a host array's elements. What lies between them may be someone else's, and is left alone."""
    span, landing = span_of(window), window
    if window.nbytes != len(span) or overlaps_itself(window):
        memory = np.empty(len(span), np.uint8)
        landing = np.ndarray(
            window.shape, window.dtype, memory, window.ctypes.data - span.start, window.strides
        )
    with copy.device.lock:
        copy.device.download(span_of(landing).start, span.start + copy.shift, len(span))
    if landing is not window:
        np.copyto(window, landing)
