"""Calls on a GPU or the emulator. They are guarded as the CPU's are, on the host's view of each array."""

import ctypes
import struct
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.arrays.handle import new_handle, storage_of
from surefold.arrays.residency import DeviceCopy, span_of, untouched
from surefold.driver.calls.dispatch import Dispatcher
from surefold.driver.calls.specialisation import Specialisation
from surefold.driver.calls.staging import Placed, fetch, staged
from surefold.inputs.slots import Inputs
from surefold.library.on_device import VARIANTS
from surefold.runtime.cuda.bridge import entry_of
from surefold.runtime.cuda.device import Block, Device, device_named
from surefold.runtime.cuda.protocol import Package
from surefold.runtime.cuda.session import Session
from surefold.support.abi import CONTEXT_SITE, WORD, Compiled, Result
from surefold.support.memory_layout import address_of

_PYTHON_NUMBERS = {"bool": bool, "int": int, "float": float, "complex": complex}


class DeviceDispatcher(Dispatcher):
    """A function's specialisations for GPUs. One serves them all."""

    backend = "gpu"

    def __init__(self, function: Any, device: str, strict: bool) -> None:
        device_named(device)  # A missing GPU is reported before anything is compiled for it.
        super().__init__(function, device, strict)

    def compile(self, inputs: Inputs) -> Compiled:
        from surefold.driver.gpu_pipeline import compile_call

        inputs.variants = VARIANTS
        return compile_call(inputs, self.strict)

    def specialisation(self, inputs: Inputs, compiled: Compiled) -> Specialisation:
        return DeviceSpecialisation(inputs, compiled)


class DeviceSpecialisation(Specialisation):
    def __init__(self, inputs: Inputs, compiled: Compiled) -> None:
        self.package = Package.from_bytes(compiled.code)
        super().__init__(inputs, compiled._replace(code=b""))
        self.overwritten = {*self.overwritten, *self.package.overwritten}
        self._entry = entry_of(self.package.host)
        self._result, self._buffers = (
            compiled.result,
            [ctypes.c_char * (WORD * n) for n in (inputs.words, compiled.result_words)],
        )
        self._numbers = [(s.number, s.word, s.dtype) for s in inputs.slots if s.form == "number"]
        self._array_words = [(s.number, s.word) for s in inputs.slots if s.number in self.arrays]
        self._classes = {s.number: s.value for s in inputs.slots if isinstance(s.value, type)}

    def run_on(self, name: str, found: Sequence[Any], objects: tuple[Any, ...]) -> Any:
        """As `run`, but a new array is an Array on the device if any argument is an Array."""
        device, windows = device_named(name), {number: objects[number] for number in self.arrays}
        is_aligned = all(window.flags.aligned for window in windows.values())
        session = Session(device, self.package.launches, partial(self._report, set()), is_aligned)
        try:
            with staged(device, dict(enumerate(found)), windows, self.written, self.overwritten) as placed:
                words = self._execute(device, session, objects, placed)
                return _Boxing(device, session, objects, placed, bool(self.owned), words).box(
                    self._result, self._classes
                )
        finally:
            session.blocks.clear()  # A traceback would keep them.

    def _execute(
        self, device: Device, session: Session, objects: tuple[Any, ...], placed: dict[int, Placed]
    ) -> bytes:
        words, results = self._buffers[0](), self._buffers[1]()
        for number, word, dtype in self._numbers:
            value = objects[number]
            if "complex" in dtype or "float" in dtype:
                parts = (value.real, value.imag) if "complex" in dtype else (value,)
                struct.pack_into(f"{len(parts)}d", words, WORD * word, *parts)
            elif value is not None:
                struct.pack_into("Q", words, WORD * word, int(value) % 2**64)
        for number, word in self._array_words:
            window = objects[number]
            address = address_of(window) + placed[number].copy.shift if number in placed else 0
            struct.pack_into(
                f"Q{2 * window.ndim}q", words, WORD * word, address, *window.shape, *window.strides
            )
        session.inputs = placed.values()
        with device.lock:
            device.trim()
            device.settle()
            failed = self._entry(*map(ctypes.addressof, (session.context, words, results)))
            if not device.has_just_waited:
                device.finish()
        if failed:
            raise self.reporter.exception(session.record)
        return bytes(results)

    def _report(self, warned: set[int], record: bytes) -> None:
        bit = self.reporter.warning_bits()[struct.unpack_from("q", record, CONTEXT_SITE)[0]]
        if not bit or bit not in warned:
            warned.add(bit)
            self.reporter.report(record)


class _Boxing:
    """Makes the returned object from the result words."""

    def __init__(
        self,
        device: Device,
        session: Session,
        objects: tuple[Any, ...],
        placed: dict[int, Placed],
        stays: bool,
        words: bytes,
    ) -> None:
        self._device, self._session, self._objects, self._placed = device, session, objects, placed
        self._stays, self._words = stays, words
        self._shadows: dict[Block, NDArray[np.uint8]] = {}
        self._made: list[Any] = []

    def box(self, result: Result, classes: dict[int, type]) -> Any:
        start = WORD * result.word
        if result.form == "choice":
            return self.box(result.items[struct.unpack_from("q", self._words, start)[0]], classes)
        if result.form == "tuple":
            items = [self.box(item, classes) for item in result.items]
            return tuple.__new__(tuple if result.detail is None else classes[int(result.detail)], items)
        if result.form == "scalar":
            return self._scalar(str(result.detail), start)
        if result.form == "array":
            address, *rest = struct.unpack_from(f"Q{2 * result.rank}q", self._words, start)
            made = self._array(
                np.dtype(str(result.detail)), address, rest[: result.rank], rest[result.rank :]
            )
            flag = start + WORD * (1 + len(rest))
            if result.flagged and struct.unpack_from("q", self._words, flag)[0]:
                if not isinstance(made, np.ndarray):
                    return made.readonly()
                made.flags.writeable = False
            return made
        return self._objects[int(result.detail or 0)] if result.form == "input" else None

    def _scalar(self, name: str, start: int) -> Any:
        kind = _PYTHON_NUMBERS.get(name) or np.dtype(name.removeprefix("numpy.")).type
        if "float" in name or "complex" in name:
            parts = struct.unpack_from("2d", self._words, start)
            return kind(complex(*parts) if "complex" in name else parts[0])
        return kind(int.from_bytes(self._words[start : start + 2 * WORD], "little", signed=True))

    def _array(self, dtype: np.dtype[Any], address: int, shape: list[int], strides: list[int]) -> Any:
        if 0 in shape:
            return np.empty(shape, dtype)
        for number, (_, copy) in self._placed.items():
            source = self._objects[number]
            if address - copy.shift in span_of(source):
                return _view(source, dtype, address - copy.shift, shape, strides)
        block = next(b for b in self._session.blocks.values() if 0 <= address - b.address < b.size)
        shadow = self._shadows[block] = self._shadows.get(block, untouched(block.size))
        window = np.ndarray(shape, dtype, shadow, address - block.address, strides)
        copy = DeviceCopy(self._device, block.address - address_of(shadow), block)
        if not self._stays:
            fetch(window, copy)
            return window
        for earlier in self._made:
            if storage_of(earlier).holds(window):
                storage_of(earlier).widen(window)
                return earlier._view(window)
        self._made.append(new_handle(window, is_borrowed=False))
        storage_of(self._made[-1]).wrote_on_device(copy)
        return self._made[-1]


class _Viewer:
    def __init__(self, source: NDArray[Any], interface: dict[str, Any]) -> None:
        self._source, self.__array_interface__ = source, interface


def _view(
    source: NDArray[Any], dtype: np.dtype[Any], address: int, shape: list[int], strides: list[int]
) -> Any:
    fields = {"shape": tuple(shape), "strides": tuple(strides), "typestr": dtype.str, "version": 3}
    return np.asarray(_Viewer(source, fields | {"data": (address, not source.flags.writeable)}))
