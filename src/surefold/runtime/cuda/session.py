"""One call's run on a device. The program's host code calls these methods, by way of `bridge`."""

import ctypes
import struct
from collections.abc import Callable, Collection, Sequence
from typing import Any

from surefold import settings
from surefold.errors import Interrupted
from surefold.runtime import stats
from surefold.runtime.cuda import launch_shapes, protocol
from surefold.runtime.cuda.device import Block, Device
from surefold.runtime.cuda.protocol import BLOCK_ARENA_FULL, THREAD_ARENA_FULL, Header, Kernel, Launch
from surefold.support.abi import CONTEXT_RESERVED, CONTEXT_SITE, CONTEXT_VALUES, WORD

_FIRST_ARENAS = {BLOCK_ARENA_FULL: 16384, THREAD_ARENA_FULL: 256}
_ARENA_SHARE = 16  # Of the device's memory. Past that, fewer threads run.
_ARENA_ALIGNMENT = 128
_HEADER = struct.Struct(f"{len(Header._fields)}Q")


class Context(ctypes.Structure):
    _fields_ = (("record", ctypes.c_uint8 * CONTEXT_RESERVED), ("session", ctypes.c_void_p))


class Session:
    def __init__(
        self, device: Device, launches: Sequence[Launch], report: Callable[[bytes], None], is_aligned: bool
    ) -> None:
        self.context = Context(session=id(self))
        self.inputs: Collection[Any] = ()  # Each has the `addresses` that it takes on the device.
        self.blocks: dict[int, Block] = {}  # The host code's allocations, by serial.
        self._device, self._launches, self._report = device, launches, report
        self._is_aligned = is_aligned
        self._serial = 0
        self._arenas: dict[int, dict[int, int]] = {}  # By launch.
        self._stop = settings.CURRENT.get().stop.cell

    @property
    def record(self) -> bytes:
        return bytes(self.context.record)

    def sf_poll(self) -> int:
        if self._stop.value:
            raise Interrupted("the kernel was stopped")
        return 0

    def sf_allocate(self, size: int, zeroed: int) -> int:
        self._serial += 1
        block = self.blocks[self._serial] = self._device.allocate(size)
        if zeroed and size:
            self._device.fill(block.address, b"\0", size)
        return block.address

    def sf_mark(self) -> int:
        return self._serial

    def sf_release(self, mark: int, kept: int, count: int) -> int:
        addresses = struct.unpack(f"{count}Q", ctypes.string_at(kept, WORD * count))
        for serial, block in list(self.blocks.items()):
            if serial > mark and not any(0 <= address - block.address <= block.size for address in addresses):
                del self.blocks[serial]
        return 0

    def sf_report(self) -> int:
        self._report(self.record)
        return 0

    def sf_read(self, place: int, address: int, size: int) -> int:
        self._device.call("download", place, address, size)
        return 0

    def sf_write(self, place: int, address: int, size: int) -> int:
        self._device.call("upload", address, place, size)
        return 0

    def sf_run(self, number: int, count: int, estimates: int, environment: int, outputs: int) -> int:
        """Non-zero if an iteration failed, with the lowest one's site in the context."""
        self.sf_poll()
        launch = self._launches[number]
        costs = ctypes.string_at(estimates, 2 * WORD * len(launch.kernels))
        shape = launch_shapes.choose(launch, count, costs, self._device.properties)
        given = ctypes.string_at(environment, launch.environment_size)
        arenas = self._arenas.setdefault(number, dict(_FIRST_ARENAS))
        saved = self._saved(launch, given) if shape.kernel.allocates else []
        while not self._attempt(launch, shape, count, given, outputs, arenas):
            (site,) = struct.unpack_from("q", self.record, CONTEXT_SITE)
            if site not in arenas:
                return 1
            asked, needed = struct.unpack_from("2Q", self.record, CONTEXT_VALUES)
            if needed > self._device.properties.memory:
                raise MemoryError(
                    f"cannot allocate {asked:,} bytes for an array on device {self._device.name!r}"
                )
            needed = max(needed, 2 * arenas[site])
            arenas[site] = needed + -needed % _ARENA_ALIGNMENT
            for address, copy in saved:
                self._device.call("copy", address, copy.address, copy.size)
        return 0

    def _saved(self, launch: Launch, environment: bytes) -> list[tuple[int, Block]]:
        addresses = [struct.unpack_from("Q", environment, offset)[0] for offset in launch.changed]
        spans = [*{each.addresses for each in self.inputs}] + [
            range(b.address, b.address + b.size) for b in self.blocks.values()
        ]
        saved = []
        for span in spans:
            if any(address in span for address in addresses):
                saved.append((span.start, copy := self._device.allocate(len(span))))
                self._device.call("copy", copy.address, span.start, len(span))
        return saved

    def _attempt(
        self,
        launch: Launch,
        shape: launch_shapes.Shape,
        count: int,
        given: bytes,
        outputs: int,
        arenas: dict[int, int],
    ) -> bool:
        device, kernel = self._device, shape.kernel
        threads = launch_shapes.threads_within(
            shape.threads, device.loaded(kernel, self._is_aligned).most_threads
        )
        most, arena = launch_shapes.most_blocks(device.properties), None
        common, own = arenas[BLOCK_ARENA_FULL], arenas[THREAD_ARENA_FULL]
        if kernel.allocates:
            budget = device.properties.memory // _ARENA_SHARE
            threads = launch_shapes.threads_within(threads, max(protocol.WARP, budget // own))
            most = max(1, min(most, budget // (common + threads * own)))
        grain = launch_shapes.grain(launch, shape, count, most)
        blocks = -(-count // grain)
        if kernel.allocates:
            arena = device.allocate(blocks * (common + threads * own))
        shares = device.allocate(blocks * launch.output_size) if launch.join and blocks > 1 else None
        place = shares.address if shares else device.mailbox + protocol.OUTPUTS
        header = Header(device.mailbox, place, grain, arena.address if arena else 0, common, own)
        if kernel.can_fail:
            if not device.is_mailbox_clear:
                device.fill(device.mailbox + protocol.FAILED_BLOCK, b"\xff", WORD)
            device.is_mailbox_clear = False
        self._launch(kernel, blocks, threads, header, given)
        if launch.join and shares:
            threads = launch_shapes.threads_within(launch_shapes.USUAL_THREADS, max(protocol.WARP, blocks))
            self._launch(launch.join, 1, threads, Header(device.mailbox, place, blocks, 0, 0, 0), b"")
        return self._collect(kernel, launch.output_size, outputs)

    def _launch(self, kernel: Kernel, blocks: int, threads: int, header: Header, given: bytes) -> None:
        loaded = self._device.loaded(kernel, self._is_aligned)
        threads = launch_shapes.threads_within(threads, loaded.most_threads)
        parameters = _HEADER.pack(*header) + given
        self._device.call("launch", loaded.function, blocks, threads, kernel.shared_bytes, parameters)
        stats.count("launches")

    def _collect(self, kernel: Kernel, size: int, outputs: int) -> bool:
        """A kernel that cannot fail and gives nothing back is not waited for."""
        if not (kernel.can_fail or size):
            return True
        mailbox, head = self._device.mailbox, (ctypes.c_char * (protocol.OUTPUTS + size))()
        self.sf_read(ctypes.addressof(head), mailbox, len(head))
        (block,) = struct.unpack_from("Q", head, protocol.FAILED_BLOCK)
        if not kernel.can_fail or block == protocol.NONE:
            self._device.is_mailbox_clear |= kernel.can_fail
            ctypes.memmove(outputs, ctypes.addressof(head) + protocol.OUTPUTS, size)
            return True
        record = mailbox + protocol.RECORDS + block * CONTEXT_RESERVED
        self.sf_read(ctypes.addressof(self.context), record, CONTEXT_RESERVED)
        return False
