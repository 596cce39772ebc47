"""The arrays that a call on a device returns. Native code boxes all its other results."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefold.arrays.handle import new_handle, storage_of
from surefold.arrays.residency import DeviceCopy, span_of, untouched
from surefold.driver.calls.staging import fetch
from surefold.runtime.cuda.device import Block
from surefold.runtime.cuda.protocol import Launch
from surefold.runtime.cuda.session import Session
from surefold.runtime.native.language import FIELDS
from surefold.support.abi import Result
from surefold.support.record_dtypes import dtype_from

# These are quicker than `memory_layout.address_of` and a named tuple's constructor, by a microsecond in all.
_DATA, _word_at, _new = FIELDS["data"].offset, ctypes.c_int64.from_address, tuple.__new__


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
    __slots__ = ()

    def result(self, number: int, place: int) -> Any:
        dtype, rank, flagged, words_at = self.program.results[number]
        words = words_at(place)
        address, shape, strides = words[0], words[1 : 1 + rank], words[1 + rank : 1 + 2 * rank]
        for block in self.blocks.values():
            if 0 <= address - block.address < block.size and 0 not in shape:
                made = self._in_block(block, dtype, address - block.address, shape, strides)
                break
        else:
            made = np.empty(shape, dtype) if 0 in shape else self._in_input(dtype, address, shape, strides)
        if flagged and words[-1]:
            if not isinstance(made, np.ndarray):
                return made.readonly()
            made.flags.writeable = False
        return made

    def _in_input(self, dtype: np.dtype[Any], address: int, shape: list[int], strides: list[int]) -> Any:
        source, span = next((window, span) for window, span in self.inputs() if address in span)
        start = span_of(source).start + address - span.start
        interface: dict[str, Any] = {"shape": tuple(shape), "strides": tuple(strides), "version": 3}
        interface |= {"typestr": f"|V{dtype.itemsize}", "data": (start, not source.flags.writeable)}
        return np.asarray(_Viewer(source, interface)).view(dtype)

    def _in_block(
        self, block: Block, dtype: np.dtype[Any], offset: int, shape: list[int], strides: list[int]
    ) -> Any:
        shadow, handles = self.shadows[block] = self.shadows.get(block) or (untouched(block.size), [])
        window = np.ndarray(shape, dtype, shadow, offset, strides)
        copy = _new(DeviceCopy, (self.device, block.address - _word_at(id(shadow) + _DATA).value, block))
        if not self.stays or dtype.names:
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
