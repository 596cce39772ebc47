"""A driver for a GPU that is not there. It is stricter than a real one, and can be made to fail."""

import bisect
import ctypes
import random
import struct

import numpy as np

from surefold.runtime.cuda import grids
from surefold.runtime.cuda.driver import (
    FATAL,
    ILLEGAL_ADDRESS,
    INVALID_VALUE,
    LAUNCH_FAILED,
    OUT_OF_MEMORY,
    DriverError,
    Loaded,
    Properties,
)
from surefold.runtime.cuda.protocol import MOST_PARAMETER_BYTES, MOST_THREADS, WARP
from surefold.support.system import usable_memory

_ALIGNMENT = 256
_GUARD = bytes([0xA5]) * _ALIGNMENT
_MOST_POISONED = 2**22
_MOST_BLOCKS = 2**31 - 1
_THREADS_PER_MULTIPROCESSOR = 1024


class _Allocation:
    def __init__(self, capacity: int) -> None:
        self._memory = np.empty(capacity + 2 * len(_GUARD) + _ALIGNMENT, np.uint8)
        start = self._memory.ctypes.data + len(_GUARD)
        self.address, self.capacity = start + -start % _ALIGNMENT, capacity
        self.renew(capacity)

    def renew(self, size: int) -> None:
        self.size = size
        ctypes.memset(self.address, grids.POISON, min(size, _MOST_POISONED))
        for place in self._guards():
            ctypes.memmove(place, _GUARD, len(_GUARD))

    def is_intact(self) -> bool:
        return all(ctypes.string_at(place, len(_GUARD)) == _GUARD for place in self._guards())

    def _guards(self) -> tuple[int, int]:
        return self.address - len(_GUARD), self.address + self.size


class Emulator:
    entry_points: tuple[int, ...] = ()

    def __init__(self, multiprocessors: int = 2, memory: int | None = None, seed: int = 0) -> None:
        threads = multiprocessors * _THREADS_PER_MULTIPROCESSOR
        self.properties = Properties("emulator", memory or usable_memory(), multiprocessors, threads)
        self.allocations: dict[int, _Allocation] = {}
        self.kernels: dict[int, grids.Compiled] = {}
        self._starts: list[int] = []
        self._order = random.Random(seed)
        self._fault: tuple[int, int] | None = None
        self._fatal: DriverError | None = None
        self._has_launched = False
        self._pending: list[tuple[int, range]] = []  # Other streams' work, and the allocation that it uses.

    def inject(self, code: int | None, after: int = 0) -> None:
        """Makes a call fail with that status, once so many more have succeeded. None withdraws that."""
        self._fault = None if code is None else (code, after)

    def start_elsewhere(self, stream: int, address: int) -> None:
        """Has another library work on an allocation. Using that before a wait for the stream is a race."""
        start, size = self.allocation_at(address)
        self._pending.append((stream, range(start, start + size)))

    def is_usable(self) -> bool:
        return True

    def check(self, status: int, entry_point: int) -> None:
        raise DriverError(status, "the emulator has no entry points")

    def allocate(self, size: int) -> int:
        self._begin(size > 0, "an allocation of no bytes")
        try:
            if size + sum(each.capacity for each in self.allocations.values()) > self.properties.memory:
                raise MemoryError
            made = _Allocation(size)
        except MemoryError:
            raise DriverError(OUT_OF_MEMORY, "out of memory") from None
        self.allocations[made.address] = made
        bisect.insort(self._starts, made.address)
        return made.address

    def free(self, address: int) -> None:
        self._begin(address in self.allocations, "freeing what is not an allocation", may_fail=False)
        self._use("freeing", address)
        self._check_guards(self.allocations.pop(address))
        self._starts.remove(address)

    def hand_out(self, address: int, size: int) -> None:
        self._check_guards(self.allocations[address])
        self.allocations[address].renew(size)

    def upload(self, target: int, source: int, size: int) -> None:
        self._begin(self._holds(target, size) and not self._holds(source, 1), "an upload to the wrong place")
        self._use("an upload", target)
        ctypes.memmove(target, source, size)

    def download(self, target: int, source: int, size: int) -> None:
        self._begin(
            self._holds(source, size) and not self._holds(target, 1), "a download from the wrong place"
        )
        self._use("a download", source)
        if self._has_launched:  # This waits for it, so the caller need not.
            self._check_launches()
        ctypes.memmove(target, source, size)

    def copy(self, target: int, source: int, size: int) -> None:
        apart = abs(target - source) >= size
        self._begin(self._holds(target, size) and self._holds(source, size) and apart, "a bad copy")
        self._use("a copy", target, source)
        ctypes.memmove(target, source, size)

    def set_bytes(self, target: int, byte: int, size: int) -> None:
        self._begin(self._holds(target, size), "a fill of the wrong place")
        self._use("a fill", target)
        ctypes.memset(target, byte, size)

    def load(self, text: str) -> Loaded:
        self._begin()
        kernel = grids.compiled(text)
        self.kernels[kernel.address] = kernel
        return Loaded(kernel.address, MOST_THREADS)

    def launch(self, function: int, blocks: int, threads: int, shared: int, parameters: bytes) -> None:
        kernel = self.kernels[function]
        self._begin(
            0 < blocks <= _MOST_BLOCKS
            and (threads == 1 or (0 < threads <= MOST_THREADS and threads % WARP == 0))
            and shared <= grids.MOST_SHARED_BYTES
            and len(parameters) == kernel.parameter_bytes <= MOST_PARAMETER_BYTES,
            f"a launch of {blocks} blocks of {threads} threads, {shared} bytes of shared memory and"
            f" {len(parameters)} of parameters",
        )
        self._use("a launch", *struct.unpack_from(f"{len(parameters) // 8}Q", parameters))
        self._has_launched = True
        try:
            grids.run_grid(kernel, blocks, threads, shared, parameters, self._order)
        except grids.Misbehaviour as error:
            self._fail(LAUNCH_FAILED, str(error))

    def wait(self, stream: int | None) -> None:
        self._begin()
        self._pending = [work for work in self._pending if stream not in (None, work[0])]
        self._check_launches()

    def allocation_at(self, address: int) -> tuple[int, int]:
        found = self._around(address)
        self._begin(found is not None, "a pointer that is not the device's")
        assert found
        return found.address, found.capacity

    def close(self) -> None:
        self.allocations.clear()
        self._starts.clear()

    def _begin(self, is_valid: bool = True, otherwise: str = "", may_fail: bool = True) -> None:
        if self._fatal:
            raise self._fatal
        if self._fault and may_fail:
            code, after = self._fault
            self._fault = (code, after - 1) if after else None
            if not after:
                self._fail(code, f"injected fault {code}")
        if not is_valid:
            self._fail(INVALID_VALUE, otherwise)

    def _use(self, what: str, *addresses: int) -> None:
        for stream, span in self._pending:
            if any(address in span for address in addresses):
                self._fail(INVALID_VALUE, f"{what} races with work that is pending on stream {stream:#x}")

    def _fail(self, code: int, message: str) -> None:
        if code in FATAL:
            self._fatal = DriverError(code, message)
        raise DriverError(code, message)

    def _check_launches(self) -> None:
        self._has_launched = False
        self._check_guards(*self.allocations.values())

    def _check_guards(self, *allocations: _Allocation) -> None:
        if not all(allocation.is_intact() for allocation in allocations):
            self._fail(ILLEGAL_ADDRESS, "a kernel wrote outside an allocation")

    def _around(self, address: int) -> _Allocation | None:
        position = bisect.bisect_right(self._starts, address)
        found = self.allocations[self._starts[position - 1]] if position else None
        return found if found and address < found.address + found.capacity else None

    def _holds(self, address: int, size: int) -> bool:
        found = self._around(address)
        return found is not None and size > 0 and address + size <= found.address + found.size
