"""Calls on a GPU or the emulator. They are guarded as the CPU's are, on the host's view of each array."""

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from surefold import settings
from surefold.arrays import DEVICES, Array, adopted
from surefold.arrays.claims import Claim
from surefold.driver.calls.device_results import Described, DeviceCall, by_session
from surefold.driver.calls.dispatch import Dispatcher
from surefold.driver.calls.shortcuts import Table
from surefold.driver.calls.specialisation import Specialisation, runtime
from surefold.driver.calls.staging import staged
from surefold.inputs.slots import Inputs
from surefold.library.on_device import VARIANTS
from surefold.runtime.capi import word_at
from surefold.runtime.cuda import native
from surefold.runtime.cuda.bridge import Bridge
from surefold.runtime.cuda.device import device_named
from surefold.runtime.cuda.protocol import Package
from surefold.runtime.native.language import FIELDS
from surefold.support.abi import Compiled
from surefold.support.lookups import MISSING
from surefold.support.memory_layout import address_of

_programs = itertools.count(1)
_LAUNCH_BITS = 24  # Enough to number one program's launches.


@functools.cache
def _bridge() -> Bridge:
    """Call it first with the compile lock held."""
    return Bridge(runtime().symbols)


def _is_aligned(window: Any) -> bool:
    """NumPy asks nothing of records, unless their dtype was made with `align=True`."""
    fields = window.dtype.names
    return (
        all(_is_aligned(np.asarray(window)[name]) for name in fields)
        if fields
        else bool(window.flags.aligned)
    )


class _Shortcut(NamedTuple):
    """For the specialisations whose arrays are all Arrays among the arguments, and that write the same."""

    arrays: list[int]  # Slots.
    written: list[int]
    table: Table
    run: Callable[..., Any]


class DeviceDispatcher(Dispatcher):
    """A function's specialisations for GPUs. One serves them all."""

    backend = "gpu"

    def __init__(self, function: Any, device: str, strict: bool) -> None:
        device_named(device)  # A missing GPU is reported before anything is compiled for it.
        super().__init__(function, device, strict)
        self._for_residents: dict[Hashable, list[_Shortcut]] = {}  # By keywords and types.

    def compile(self, inputs: Inputs) -> Compiled:
        from surefold.driver.gpu_pipeline import compile_call

        inputs.variants = VARIANTS
        return compile_call(inputs, self.strict)

    def specialisation(self, inputs: Inputs, compiled: Compiled) -> Specialisation:
        made = DeviceSpecialisation(inputs, compiled)
        given = [slot.original for slot in (*inputs.positional, *inputs.keywords.values())]
        arrays = [number for number, value in enumerate(given, 1) if type(value) is Array]
        if arrays and made.arrays == arrays and not (made.consumed or made.opened or made.package.is_packed):
            alike = self._for_residents.setdefault((*inputs.keywords, *map(type, given)), [])
            if not any(each.written == made.written for each in alike):
                table = Table("shortcut")
                alike.append(_Shortcut(arrays, made.written, table, _bridge().run_any.bound(table)))
            next(each for each in alike if each.written == made.written).table.enter(made.program_address)
        return made

    def attempt(self, name: str | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result of a call whose Arrays are all on the device already, or else MISSING."""
        given = (*args, *kwargs.values()) if kwargs else args
        for arrays, written, _, run in self._for_residents.get((*kwargs, *map(type, given)), ()):
            options, reading = settings.CURRENT.get(), {DEVICES}
            writing: set[Any] = set()
            for number in arrays:
                (writing if number in written else reading).add(given[number - 1]._lease.storage)
            objects: list[Any] = [None, *given]
            shifts, copies, device = [0] * len(objects), [], None
            with Claim(reading, writing):
                for number in arrays:
                    window, storage = objects[number]._window, objects[number]._lease.storage
                    if window is None or (copy := storage.copy) is None or not window.flags.aligned:
                        return MISSING
                    device = device or copy.device
                    if copy.device is not device or not storage.can_stay_on(device, number in written):
                        return MISSING
                    objects[number], shifts[number] = window, copy.shift
                    copies.append(copy)  # Another reader may take it from the storage, and so free it.
                if device is None or device.lost or (name or options.device) not in device.names:
                    return MISSING
                result = None
                try:
                    result = DeviceCall(device, True, tuple(objects), shifts, True).run(run, options.packed)
                finally:
                    for storage in writing if result is not MISSING and not device.lost else ():
                        storage.wrote_on_device(storage.copy)
                if isinstance(result, (np.ndarray, tuple)):
                    return adopted(result, {id(objects[number]): given[number - 1] for number in arrays})
            if result is not MISSING:
                return result
        return MISSING


class DeviceSpecialisation(Specialisation):
    def __init__(self, inputs: Inputs, compiled: Compiled) -> None:
        self.package, bridge = Package.from_bytes(compiled.code), _bridge()
        self._described = Described(self.package.launches, [])
        result = by_session(compiled.result, self._described.results)
        super().__init__(inputs, compiled._replace(code=b"", result=result))
        self._for_device = [n for n in self.arrays if inputs.slots[n].origin.how != "generator"]
        self.overwritten = {*self.overwritten, *self.package.overwritten}
        word_at(self.address + FIELDS["entry"].offset).value = bridge.enter
        if self._described.results:
            word_at(self.address + FIELDS["finish"].offset).value = id(bridge.session_of)
        fields = native.Program.words(
            guarded=self.address,
            host_code=bridge.host_code(self.package.host),
            first_launch=next(_programs) << _LAUNCH_BITS,
            described=id(self._described),
        )
        record = np.array(fields, np.int64)
        self.program_address, self._run_one = address_of(record), bridge.run_one.bound(record)

    def run_on(self, name: str, found: Sequence[Any], objects: tuple[Any, ...]) -> Any:
        """As `run`, but a new array is an Array on the device if any argument is an Array."""
        device, windows = device_named(name), {number: objects[number] for number in self._for_device}
        is_aligned = not self.package.is_packed and all(map(_is_aligned, windows.values()))
        with staged(device, dict(enumerate(found)), windows, self.written, self.overwritten) as copies:
            shifts = [copies[number].shift if number in copies else 0 for number in range(len(objects))]
            call = DeviceCall(device, is_aligned, objects, shifts, bool(self.owned))
            result = call.run(self._run_one, settings.CURRENT.get().packed)
            if result is MISSING:  # What was staged to be overwritten must not pass for its contents.
                raise RuntimeError("another thread reshaped an argument while it was copied to the device")
            return result
