"""One call's run on a device, and the arrays that it returns. Native code boxes all its other results."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefold.arrays.handle import new_handle, storage_of
from surefold.arrays.residency import DeviceCopy, span_of, untouched
from surefold.driver.calls.staging import fetch
from surefold.runtime.capi import word_at
from surefold.runtime.cuda.device import Block, Device
from surefold.runtime.cuda.protocol import Launch
from surefold.runtime.cuda.session import Session
from surefold.runtime.native.language import FIELDS
from surefold.support.abi import Result
from surefold.support.record_dtypes import dtype_from

_DATA = FIELDS["data"].offset


class _ArrayResult(NamedTuple):
    dtype: np.dtype[Any]
    rank: int
    flagged: bool
    words_at: Callable[[int], Any]


class Described(NamedTuple):
    """What a session needs to know of its program."""

    launches: tuple[Launch, ...]
    results: list[_ArrayResult]


def by_session(result: Result, arrays: list[_ArrayResult]) -> Result:
    """Has boxing ask `DeviceCall.result` for each array, which this adds to `arrays`."""
    if result.form != "array":
        return result._replace(items=tuple(by_session(item, arrays) for item in result.items))
    words = ctypes.c_int64 * (1 + 2 * result.rank + result.flagged)
    arrays.append(
        _ArrayResult(dtype_from(str(result.detail)), result.rank, result.flagged, words.from_address)
    )
    return Result("heap", result.word, len(arrays) - 1)


class DeviceCall(Session):
    __slots__ = ("_made", "_objects", "_shifts", "_stays")

    def __init__(
        self, device: Device, is_aligned: bool, objects: tuple[Any, ...], shifts: list[int], stays: bool
    ) -> None:
        """`objects` and `shifts` go by slot. If it `stays`, a new array is an Array on the device."""
        Session.__init__(self, device, is_aligned)
        self._objects, self._shifts, self._stays = objects, shifts, stays
        self._made: dict[Block, tuple[NDArray[np.uint8], list[Any]]] = {}  # Its shadow, and its Arrays.

    def run(self, native: Callable[..., Any], packed_settings: bytes) -> Any:
        device = self.device
        try:
            with device.lock:
                device.begin()
                return native(
                    self, device.station, packed_settings, self._shifts, self.is_aligned, self._objects
                )
        except BaseException:
            self.close()
            self._made.clear()
            raise

    def inputs(self) -> list[range]:
        return [range(span.start + shift, span.stop + shift) for _, span, shift in self._placed()]

    def result(self, number: int, place: int) -> Any:
        dtype, rank, flagged, words_at = self.program.results[number]
        words = words_at(place)[:]
        made = self._array(dtype, words[0], words[1 : 1 + rank], words[1 + rank : 1 + 2 * rank])
        if flagged and words[-1]:
            if not isinstance(made, np.ndarray):
                return made.readonly()
            made.flags.writeable = False
        return made

    def _placed(self) -> list[tuple[NDArray[Any], range, int]]:
        return [(x, span_of(x), shift) for x, shift in zip(self._objects, self._shifts, strict=True) if shift]

    def _array(self, dtype: np.dtype[Any], address: int, shape: list[int], strides: list[int]) -> Any:
        if 0 in shape:
            return np.empty(shape, dtype)
        for block in self.blocks.values():
            if 0 <= address - block.address < block.size:
                return self._in_block(block, dtype, address - block.address, shape, strides)
        source, shift = next((x, shift) for x, span, shift in self._placed() if address - shift in span)
        interface = {"shape": tuple(shape), "strides": tuple(strides), "typestr": f"|V{dtype.itemsize}"}
        interface |= {"version": 3, "data": (address - shift, not source.flags.writeable)}
        return np.asarray(_Viewer(source, interface)).view(dtype)

    def _in_block(
        self, block: Block, dtype: np.dtype[Any], offset: int, shape: list[int], strides: list[int]
    ) -> Any:
        shadow, handles = self._made[block] = self._made.get(block) or (untouched(block.size), [])
        window = np.ndarray(shape, dtype, shadow, offset, strides)
        copy = DeviceCopy(self.device, block.address - word_at(id(shadow) + _DATA).value, block)
        if not self._stays or dtype.names:
            fetch(window, copy)
            return window
        for earlier in handles:
            if storage_of(earlier).holds(window):
                storage_of(earlier).widen(window)
                return earlier._view(window)
        handles.append(made := new_handle(window, False))
        made._lease.storage.begin_on_device(copy)
        return made


class _Viewer:
    def __init__(self, source: NDArray[Any], interface: dict[str, Any]) -> None:
        self._source, self.__array_interface__ = source, interface
