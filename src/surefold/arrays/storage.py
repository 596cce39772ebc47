"""The memory behind Arrays, and which handles may still use it."""

import functools
import itertools
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from surefold.arrays.residency import DeviceCopy, Residency

if TYPE_CHECKING:
    from surefold.runtime.cuda.device import Device

_serials = itertools.count()


def next_serial() -> int:
    """A number above the serial of all storage made so far, and below that of any made later."""
    return next(_serials)


class Storage(Residency):
    """One block of elements, and the views of it that other libraries hold."""

    __slots__ = ("_exports", "borrowed", "serial", "size")

    def __init__(self, values: NDArray[Any], borrowed: bool) -> None:
        Residency.__init__(self, values)
        self._exports: weakref.WeakSet[Export] | None = None
        self.borrowed = borrowed
        self.serial = next(_serials)
        self.size = values.size

    def holds(self, values: NDArray[Any]) -> bool:
        return self._values is not None and np.may_share_memory(self._values, values)

    def export(self, window: NDArray[Any]) -> NDArray[Any]:
        """A view for another library, counted until it and every view of it are collected."""
        export = Export(self.on_host(window))
        if self._exports is None:
            self._exports = weakref.WeakSet()
        self._exports.add(export)
        if export.is_writable:
            self.uniform = self.copy = None
        return np.asarray(export)

    @property
    def exported(self) -> bool:
        return bool(self._exports) or self.is_lent

    def can_stay_on(self, device: "Device", writes: bool) -> bool:
        """Otherwise it is copied around the call, because others use the memory where it now is."""
        if self._loans:
            return self.copy is not None and self.copy.device is device
        if self.borrowed or not self._exports:
            return not self.borrowed
        return not any(writes or export.is_writable for export in self._exports)


class Export:
    """NumPy keeps this as the base of the exported array, so it lives exactly as long as the export."""

    def __init__(self, window: NDArray[Any], copy: DeviceCopy | None = None) -> None:
        """With a `copy`, the array has the device's address, and is only for describing that memory."""
        self._kept = window, copy
        self.is_writable = window.flags.writeable
        interface = window.__array_interface__
        address = interface["data"][0] + (copy.shift if copy else 0)
        self.__array_interface__ = interface | {"data": (address, not self.is_writable)}


class Lease:
    """Shared by an owner and its views, which all die when it ends."""

    __slots__ = ("ending", "handles", "storage")

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.ending: str | None = None  # Such as "moved at model.py:12".
        self.handles: dict[int, weakref.ref[Any]] = {}  # Several times cheaper to make than a weak one.

    def add(self, handle: object) -> None:
        handles, key = self.handles, id(handle)
        # Most leases have one handle and end with it, so the first entry is not worth removing.
        handles[key] = weakref.ref(handle, functools.partial(handles.pop, key) if handles else None)
