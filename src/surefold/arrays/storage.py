"""The memory behind Arrays, and which handles may still use it."""

import itertools
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

_serials = itertools.count()


def next_serial() -> int:
    """A number above the serial of all storage made so far, and below that of any made later."""
    return next(_serials)


class Storage:
    """One block of elements. Every access to them by the host goes through `on_host`."""

    __slots__ = ("_exports", "_values", "borrowed", "serial", "size")

    def __init__(self, values: NDArray[Any], borrowed: bool) -> None:
        self._values: NDArray[Any] | None = values
        self._exports: weakref.WeakSet[_Export] | None = None
        self.borrowed = borrowed
        self.serial = next_serial()
        self.size = values.size

    def on_host(self, window: NDArray[Any]) -> NDArray[Any]:
        """A handle's view of the elements, ready to use. The host's copy is the only one."""
        return window

    def holds(self, values: NDArray[Any]) -> bool:
        return self._values is not None and np.may_share_memory(self._values, values)

    def export(self, window: NDArray[Any]) -> NDArray[Any]:
        """A view for another library, counted until it and every view of it are collected."""
        export = _Export(self.on_host(window))
        if self._exports is None:
            self._exports = weakref.WeakSet()
        self._exports.add(export)
        return np.asarray(export)

    @property
    def exported(self) -> bool:
        return bool(self._exports)

    def free(self) -> None:
        self._values = None


class _Export:
    """NumPy keeps this as the base of the exported array, so it lives exactly as long as the export."""

    def __init__(self, window: NDArray[Any]) -> None:
        self._window = window
        self.__array_interface__ = window.__array_interface__


class Lease:
    """Shared by an owner and its views, which all die when it ends."""

    __slots__ = ("ending", "handles", "storage")

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.ending: str | None = None  # Such as "moved at model.py:12".
        self.handles: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
