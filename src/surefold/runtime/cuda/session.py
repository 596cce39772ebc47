"""What one call on a device needs of Python: memory, and a plan for each launch that is new.

`native` calls the methods that its `Links` name. They take words, and give one.
"""

import ctypes
import struct
from collections.abc import Callable, Iterator
from typing import Any

from numpy.lib.array_utils import byte_bounds

from surefold.runtime.cuda import launch_shapes, native, protocol
from surefold.runtime.cuda.device import Block, Device
from surefold.runtime.cuda.protocol import BLOCK_ARENA_FULL, THREAD_ARENA_FULL, Header, Kernel, Launch
from surefold.support.abi import CONTEXT_VALUES, WORD

_FIRST_ARENAS = {BLOCK_ARENA_FULL: 16384, THREAD_ARENA_FULL: 256}
_ARENA_SHARE = 16  # Of the device's memory. Past that, fewer threads run.
_ARENA_ALIGNMENT = 128


class _Scratch:
    """For a launch whose kernel allocates, and is run again if its arenas prove too small."""

    def __init__(self) -> None:
        self.sizes = dict(_FIRST_ARENAS)
        self.arena: Block | None = None
        self.saved: list[tuple[int, Block]] = []  # What it changes, as that was.


class Session:
    __slots__ = (
        "_scratch",
        "blocks",
        "device",
        "is_aligned",
        "objects",
        "program",
        "shadows",
        "shifts",
        "stays",
    )

    program: Any  # It has the `launches`. Native code sets it, once the guards have chosen.

    def __init__(
        self, device: Device, is_aligned: bool, objects: tuple[Any, ...], shifts: list[int], stays: bool
    ) -> None:
        """`objects` and `shifts` go by slot. If it `stays`, a new array is an Array on the device."""
        self.device, self.is_aligned, self.stays = device, is_aligned, stays
        self.objects, self.shifts = objects, shifts
        self.blocks: dict[int, Block] = {}  # The host code's allocations, by serial.
        self.shadows: dict[Block, tuple[Any, list[Any]]] = {}  # Of those returned, and the Arrays on each.
        self._scratch: dict[int, _Scratch] = {}  # By launch.

    def run(self, native_call: Callable[..., Any], settings: bytes) -> Any:
        device = self.device
        try:
            with device.lock:
                device.begin()
                return native_call(self, device.station, settings, self.shifts, self.is_aligned, self.objects)
        except BaseException:
            self.blocks, self.shadows, self._scratch = {}, {}, {}  # The traceback would keep their memory.
            raise

    def inputs(self) -> Iterator[tuple[Any, range]]:
        """Each array, and its addresses on the device."""
        for window, shift in zip(self.objects, self.shifts, strict=True):
            if shift:
                start, stop = byte_bounds(window)
                yield window, range(start + shift, stop + shift)

    def allocate(self, serial: int, size: int, zeroed: int) -> int:
        block = self.blocks[serial] = self.device.allocate(size)
        if zeroed and size:
            self.device.fill(block.address, b"\0", size)
        return block.address

    def release(self, mark: int, kept: int, count: int) -> int:
        addresses = _words(kept, count)
        for serial, block in list(self.blocks.items()):
            if serial > mark and not any(0 <= address - block.address <= block.size for address in addresses):
                del self.blocks[serial]
        return 0

    def read(self, place: int, address: int, size: int) -> int:
        self.device.call("download", place, address, size)
        return 0

    def write(self, place: int, address: int, size: int) -> int:
        self.device.call("upload", address, place, size)
        return 0

    def launch(self, grid: int, parameters: int, size: int) -> int:
        self.device.call("launch", *_words(grid, len(native.Grid.NAMES)), ctypes.string_at(parameters, size))
        return 0

    def wait(self) -> int:
        self.device.finish()
        return 0

    def fail(self, status: int, entry_point: int) -> int:
        self.device.call("check", status, entry_point)
        return 0

    def plan(self, number: int, trips: int, estimates: int, environment: int, plan: int) -> int:
        """Fills in a `native.Plan`."""
        device, launch = self.device, self.program.launches[number]
        costs = ctypes.string_at(estimates, 2 * WORD * len(launch.kernels))
        shape = launch_shapes.choose(launch, trips, costs, device.properties)
        kernel, most = shape.kernel, launch_shapes.most_blocks(device.properties)
        threads = launch_shapes.threads_within(shape.threads, self._most_threads(kernel))
        if launch.join:
            most = max(1, min(most, protocol.SHARES_SIZE // launch.output_size))
        for earlier in self._scratch.values():
            earlier.arena, earlier.saved = None, []
        scratch = self._scratch.setdefault(number, _Scratch()) if kernel.allocates else _Scratch()
        common, own = scratch.sizes[BLOCK_ARENA_FULL], scratch.sizes[THREAD_ARENA_FULL]
        if kernel.allocates:
            budget = device.properties.memory // _ARENA_SHARE
            threads = launch_shapes.threads_within(threads, max(protocol.WARP, budget // own))
            most = max(1, min(most, budget // (common + threads * own)))
        grain = launch_shapes.grain(launch, shape, trips, most)
        blocks = -(-trips // grain)
        if kernel.allocates:
            scratch.saved = self._saved(launch, environment)
            scratch.arena = device.allocate(blocks * (common + threads * own))
        if kernel.can_fail:
            device.clear_mailbox()
        join = launch.join if blocks > 1 else None
        shares = device.mailbox + (protocol.SHARES if join else protocol.OUTPUTS)
        words = native.Plan.words(
            plan_launch=not kernel.allocates,
            plan_trips=trips,
            plan_may_fail=kernel.can_fail,
            plan_given=launch.environment_size,
            plan_taken=launch.output_size,
        )
        words += self._grid(kernel, blocks, threads)
        words += Header(
            device.mailbox, shares, grain, scratch.arena.address if scratch.arena else 0, common, own
        )
        threads = launch_shapes.threads_within(launch_shapes.USUAL_THREADS, max(protocol.WARP, blocks))
        words += self._grid(join, 1, threads) if join else native.Grid.words()
        words += Header(device.mailbox, shares, blocks, 0, 0, 0)
        ctypes.memmove(plan, struct.pack(f"{len(words)}Q", *words), native.PLAN_SIZE)
        return 0

    def grow(self, number: int, site: int, context: int) -> int:
        """Whether the launch failed for want of scratch memory, and has been undone to run with more."""
        scratch = self._scratch[number]
        if site not in scratch.sizes:
            return False
        asked, needed = _words(context + CONTEXT_VALUES, 2)
        if needed > self.device.properties.memory:
            raise MemoryError(f"cannot allocate {asked:,} bytes for an array on device {self.device.name!r}")
        needed = max(needed, 2 * scratch.sizes[site])
        scratch.sizes[site] = needed + -needed % _ARENA_ALIGNMENT
        for address, copy in scratch.saved:
            self.device.call("copy", address, copy.address, copy.size)
        return True

    def _most_threads(self, kernel: Kernel) -> int:
        return self.device.loaded(kernel, self.is_aligned).most_threads

    def _grid(self, kernel: Kernel, blocks: int, threads: int) -> list[int]:
        loaded = self.device.loaded(kernel, self.is_aligned)
        threads = launch_shapes.threads_within(threads, loaded.most_threads)
        return [loaded.function, blocks, threads, kernel.shared_bytes]

    def _saved(self, launch: Launch, environment: int) -> list[tuple[int, Block]]:
        addresses = [_words(environment + offset, 1)[0] for offset in launch.changed]
        saved = []
        own = (range(block.address, block.address + block.size) for block in self.blocks.values())
        for span in {*(span for _, span in self.inputs()), *own}:
            if any(address in span for address in addresses):
                saved.append((span.start, copy := self.device.allocate(len(span))))
                self.device.call("copy", copy.address, span.start, len(span))
        return saved


def _words(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"{count}Q", ctypes.string_at(address, WORD * count))
