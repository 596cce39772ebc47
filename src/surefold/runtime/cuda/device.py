"""An open device: its pool of memory, its kernels, and whether it has been lost."""

import ctypes
import functools
import gc
import math
import struct
import threading
import weakref
from collections import defaultdict, deque
from typing import Any

import numpy as np

from surefold.errors import DeviceError
from surefold.runtime import stats
from surefold.runtime.cuda import driver as drivers
from surefold.runtime.cuda import fills, launch_shapes, native
from surefold.runtime.cuda.driver import FATAL, LEGACY_STREAM, OUT_OF_MEMORY, Driver, DriverError, Loaded
from surefold.runtime.cuda.protocol import FAILED_BLOCK, MAILBOX_SIZE, Kernel
from surefold.runtime.cuda.ptx import with_alignment
from surefold.support import system
from surefold.support.abi import WORD

_SMALLEST_BLOCK = 512
_CACHED_SHARE = 4  # At most this fraction of the device's memory waits in the pool.

_opening = threading.RLock()
_open: dict[str, "Device"] = {}


class Block:
    """Device memory, which goes back to the pool when this is collected, on whatever thread."""

    __slots__ = ("_capacity", "_returned", "address", "size", "was_lent")

    def __init__(
        self, address: int, size: int, capacity: int, returned: deque[tuple[int, int, bool]]
    ) -> None:
        self.address, self.size, self._capacity, self._returned = address, size, capacity, returned
        self.was_lent = False  # Another library's work on it may outlast the loan.

    def __del__(self) -> None:
        self._returned.append((self.address, self._capacity, self.was_lent))


class _Station(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in native.Station.NAMES)


class Device:
    """Hold `lock` around any use. One stream does all the work, so a block that was never lent may be
    reused at once.
    """

    def __init__(self, name: str, driver: Driver) -> None:
        self.name, self.driver, self.properties = name, driver, driver.properties
        self.names = {name, None, "auto", name.removesuffix(":0")}  # What calls on its arrays may name.
        self.lock = threading.RLock()
        self.station = np.zeros((native.Station.SIZE + native.PLANS * native.PLAN_SIZE) // WORD, np.int64)
        self.station[: len(driver.entry_points)] = driver.entry_points
        self._state = _Station.from_buffer(self.station.data)
        self.residents: set[weakref.ref[Any]] = set()  # Storage with a copy here. Quicker than a WeakSet.
        self.is_shared = False  # Another library has had its memory, and may use that on any stream.
        self.lost: str | None = None
        self._returned: deque[tuple[int, int, bool]] = deque()
        self._spare: defaultdict[int, list[int]] = defaultdict(list)
        self._spare_bytes, self._most_spare_bytes = 0, self.properties.memory // _CACHED_SHARE
        self._spares_were_lent = False
        self._addresses: set[int] = set()
        self._kernels: dict[tuple[str, bool], Loaded] = {}
        self._mailbox: Block | None = None

    @property
    def ordinal(self) -> int | None:
        """None for the emulator."""
        return int(self.name.partition(":")[2]) if self.name.startswith("cuda") else None

    @property
    def mailbox(self) -> int:
        self._mailbox = self._mailbox or self.allocate(MAILBOX_SIZE)
        self._state.mailbox_at = self._mailbox.address
        return self._mailbox.address

    @property
    def blocks_in_use(self) -> int:
        with self.lock:
            self._collect()
            return len(self._addresses) - sum(map(len, self._spare.values())) - bool(self._mailbox)

    def begin(self) -> None:
        """Before a program runs, whose native code does not go through `call`."""
        if self.lost or not self.driver.is_usable():
            raise self._refusal()
        if self._returned:
            self._collect()
        if self._spare_bytes > self._most_spare_bytes:
            self.trim(self._most_spare_bytes)
        if self.is_shared:
            self.settle()

    def call(self, name: str, *args: Any) -> Any:
        if self.lost or not self.driver.is_usable():
            raise self._refusal()
        self._state.has_just_waited = name == "download"
        try:
            return getattr(self.driver, name)(*args)
        except DriverError as error:
            if error.code == OUT_OF_MEMORY:
                raise MemoryError(f"device {self.name!r} is out of memory") from None
            if error.code in FATAL:
                self.lost = str(error)
            raise DeviceError(f"device {self.name!r} has failed: {error}") from None

    def allocate(self, size: int) -> Block:
        if self._returned or self._spares_were_lent:
            self._reclaim()
        capacity = _capacity(size)
        if spares := self._spare[capacity]:
            address = spares.pop()
            self._spare_bytes -= capacity
        else:
            address, capacity = self._allocate_anew(size, capacity)
        block = Block(address, size, capacity, self._returned)
        if not self.driver.entry_points:
            self.call("hand_out", address, size)
        return block

    def clear_mailbox(self) -> None:
        if not self._state.is_mailbox_clear:
            self.fill(self.mailbox + FAILED_BLOCK, b"\xff", WORD)
            self._state.is_mailbox_clear = True

    def trim(self, most: int) -> None:
        """Gives spare blocks back to the driver, largest first."""
        self._reclaim()
        while self._spare_bytes > most:
            capacity = max(capacity for capacity, addresses in self._spare.items() if addresses)
            address = self._spare[capacity].pop()
            self._spare_bytes -= capacity
            self._addresses.remove(address)
            self.call("free", address)

    def upload(self, target: int, source: int, size: int) -> None:
        self.settle()
        self.call("upload", target, source, size)
        stats.count("uploads")

    def download(self, target: int, source: int, size: int) -> None:
        self.settle()
        self.call("download", target, source, size)
        stats.count("downloads")

    def fill(self, target: int, element: bytes, size: int) -> None:
        """Of memory that no other library has seen."""
        if len(set(element)) == 1:
            self.call("set_bytes", target, element[0], size)
            return
        unit = math.gcd(len(element), target, WORD)
        loaded, count = self.loaded(fills.filler(len(element), unit), True), size // unit
        threads = launch_shapes.threads_within(fills.THREADS, loaded.most_threads)
        blocks = min(-(-count // threads), launch_shapes.most_blocks(self.properties))
        parameters = struct.pack("3Q", target, count, blocks * threads) + element
        self.call("launch", loaded.function, blocks, threads, 0, parameters)
        stats.count("launches")

    def share(self, owner: object) -> None:
        """Notes that another library can reach the memory which that object keeps."""
        self.is_shared = True
        if isinstance(owner, Block):
            owner.was_lent = True

    def settle(self) -> None:
        """Waits for what other libraries are doing to memory that they share with us."""
        if self.is_shared:
            self.call("wait", None)

    def finish(self) -> None:
        self.call("wait", LEGACY_STREAM)

    def loaded(self, kernel: Kernel, is_aligned: bool) -> Loaded:
        key = kernel.text, is_aligned
        if key not in self._kernels:
            self._kernels[key] = self.call("load", with_alignment(*key))
        return self._kernels[key]

    def close(self) -> None:
        with _opening:
            if _open.get(self.name) is self:
                del _open[self.name]
        was_lost, self.lost = self.lost, self.lost or "it was closed"
        if self.driver.is_usable():
            try:
                if self.is_shared and not was_lost:
                    self.driver.wait(None)
                while self._addresses and not was_lost:
                    self.driver.free(self._addresses.pop())
                self.driver.close()
            except DriverError:  # Nothing is left on it that anyone could miss.
                pass

    def _refusal(self) -> DeviceError:
        if self.lost:
            return DeviceError(f"device {self.name!r} is lost, with all that it held: {self.lost}")
        return drivers.forked()

    def _allocate_anew(self, size: int, capacity: int) -> tuple[int, int]:
        """If that fails, again with an empty pool, no garbage, and without rounding up."""
        for wanted in (capacity, max(size, _SMALLEST_BLOCK)):
            if wanted <= self.properties.memory:
                try:
                    address = self.call("allocate", wanted)
                except MemoryError:
                    gc.collect()
                    self.trim(0)
                else:
                    self._addresses.add(address)
                    return address, wanted
        raise MemoryError(f"cannot allocate {size:,} bytes for an array on device {self.name!r}")

    def _reclaim(self) -> None:
        """Afterwards, no other library has work pending on a spare block."""
        self._collect()
        if self._spares_were_lent:
            self.settle()
            self._spares_were_lent = False

    def _collect(self) -> None:
        while self._returned:
            address, capacity, was_lent = self._returned.popleft()
            self._spares_were_lent |= was_lent
            self._spare[capacity].append(address)
            self._spare_bytes += capacity


@functools.lru_cache(maxsize=1024)
def _capacity(size: int) -> int:
    step = max(_SMALLEST_BLOCK, 2 ** max(0, size.bit_length() - 4))  # Eight sizes to each doubling.
    return max(size + -size % step, _SMALLEST_BLOCK)


def full_name(name: str) -> str:
    return name if name == "emulator" else f"cuda:{int(name.partition(':')[2] or 0)}"


def device_named(name: str) -> Device:
    if found := _open.get(name):
        return found
    name = full_name(name)
    with _opening:
        if name not in _open:
            _open[name] = Device(name, _driver_for(name))
        return _open[name]


def _driver_for(name: str) -> Driver:
    if name != "emulator":
        return drivers.open_gpu(int(name.partition(":")[2]))
    from surefold.runtime.cuda.emulator import Emulator

    return Emulator()


def has_gpu() -> bool:
    """Whether "cuda" can take a call."""
    try:
        device = device_named("cuda")
    except DeviceError:
        return False
    return device.driver.is_usable() and not device.lost


def open_devices() -> list[Device]:
    with _opening:
        return list(_open.values())


def _renew_locks() -> None:
    global _opening
    _opening = threading.RLock()
    for device in _open.values():
        device.lock = threading.RLock()


system.at_fork(after_in_child=_renew_locks)
