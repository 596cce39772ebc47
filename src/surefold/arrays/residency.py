"""Where a block of elements is up to date: on the host, on one device, or on both.

The host's memory always exists, and gives every view its geometry, but its pages are not touched until the
host needs them. A stale device copy is freed at once, so one that exists is current.
"""

import threading
import weakref
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from surefold.support import system
from surefold.support.memory_layout import overlaps_itself

if TYPE_CHECKING:
    from surefold.runtime.cuda.device import Device

_ALIGNMENT = 16
_LEAST_MAPPED = 2**25  # From here on, `malloc` would map it too, and more slowly.
_lock = threading.RLock()  # Readers share storage, and any of them may be the one to copy it.


class DeviceCopy(NamedTuple):
    device: "Device"
    shift: int  # From an element's address on the host to its address on the device.
    owner: object  # Keeps the device's memory.


def mirror(device: "Device", span: range) -> DeviceCopy:
    """Unfilled room for those host addresses, in which each element is aligned as it is on the host."""
    skew = span.start % _ALIGNMENT
    block = device.allocate(skew + len(span))
    return DeviceCopy(device, block.address + skew - span.start, block)


def span_of(values: NDArray[Any]) -> range:
    return range(*byte_bounds(values))


def untouched(size: int) -> NDArray[np.uint8]:
    """Host memory that costs nothing until it is used, however much larger than the host's a GPU's is."""
    if size < _LEAST_MAPPED:
        return np.empty(size, np.uint8)
    return np.frombuffer(system.untouched_memory(size), np.uint8)


class Residency:
    """Whoever calls these holds a claim on the storage."""

    __slots__ = ("__weakref__", "_host_users", "_is_on_host", "_loans", "_span", "_values", "copy", "uniform")

    def __init__(self, values: NDArray[Any]) -> None:
        self._values: NDArray[Any] | None = values
        self._span: range | None = None
        self._is_on_host = True
        self._host_users = 0
        self._loans: weakref.WeakSet[Any] | None = None
        self.copy: DeviceCopy | None = None
        self.uniform: bytes | None = None  # Every element, if they are known to be alike.

    @property
    def span(self) -> range:
        if self._span is None:
            assert self._values is not None
            self._span = span_of(self._values)
        return self._span

    @property
    def is_lent(self) -> bool:
        """Whether another library can reach the device copy, and so change it unseen."""
        return bool(self._loans)

    def lend(self, borrower: object) -> None:
        """The loan lasts as long as that object."""
        assert self.copy
        with _lock:
            self._loans = self._loans or weakref.WeakSet()
            self._loans.add(borrower)
            self.copy.device.share(self.copy.owner)
            self._keep(self.copy)
            self.wrote_on_device(self.copy)

    def is_filled_by(self, window: NDArray[Any]) -> bool:
        return window.nbytes == len(self.span) and not overlaps_itself(window)

    def widen(self, values: NDArray[Any]) -> None:
        """For a call's results that share an allocation."""
        other = span_of(values)
        self._span = range(min(self.span.start, other.start), max(self.span.stop, other.stop))

    def on_host(self, window: NDArray[Any]) -> NDArray[Any]:
        """A handle's view of the elements, ready to read."""
        if not (self._is_on_host or self._host_users):
            self.begin_on_host(writes=False, overwrites=False)
            self.end_on_host(wrote=False)
        return window

    def begin_on_host(self, writes: bool, overwrites: bool) -> None:
        """An overwrite changes nothing until it has succeeded."""
        with _lock:
            copy = self.copy
            if copy and not (self._is_on_host or overwrites):
                with copy.device.lock:
                    copy.device.download(self.span.start, self.span.start + copy.shift, len(self.span))
                self._is_on_host = True
            if writes and self._is_on_host and not self.is_lent:
                self.copy = None
            self.uniform = None if writes else self.uniform
            self._host_users += 1

    def end_on_host(self, wrote: bool) -> None:
        with _lock:
            self._host_users -= 1
            copy = self.copy
            if copy and self.is_lent:
                self._is_on_host = self._host_users > 0
                if wrote:
                    with copy.device.lock:
                        copy.device.upload(self.span.start + copy.shift, self.span.start, len(self.span))
                        copy.device.finish()
            elif wrote:
                self._is_on_host, self.copy = True, None

    def on_device(self, device: "Device", overwrites: bool) -> DeviceCopy:
        """The contents; or for an overwrite, perhaps mere room, which `wrote_on_device` makes current."""
        with _lock:
            if self.copy and self.copy.device is device:
                return self.copy
            if not overwrites:
                self.leave_device()
            with device.lock:
                copy, span = mirror(device, self.span), self.span
                if overwrites:
                    return copy
                if self.uniform:
                    device.fill(span.start + copy.shift, self.uniform, len(span))
                else:
                    device.upload(span.start + copy.shift, span.start, len(span))
            self._keep(copy)
            return copy

    def begin_on_device(self, copy: DeviceCopy) -> None:
        """For new storage, which no other thread can see."""
        self._keep(copy)
        self._is_on_host = False

    def wrote_on_device(self, copy: DeviceCopy) -> None:
        if copy is self.copy and not (self._is_on_host or self.uniform):
            return
        with _lock:
            if copy is not self.copy:
                self._keep(copy)
            self._is_on_host, self.uniform = False, None

    def leave_device(self) -> None:
        with _lock:
            self.begin_on_host(writes=False, overwrites=False)
            self.end_on_host(wrote=False)
            if not self.is_lent:
                self.copy = None

    def free(self) -> None:
        self._values = self.copy = None

    def _keep(self, copy: DeviceCopy) -> None:
        self.copy, residents = copy, copy.device.residents
        residents.add(weakref.ref(self, residents.discard))


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


system.at_fork(after_in_child=_renew_lock)
