"""Chooses among a launch's kernels, and how many blocks and threads to give the one chosen."""

import functools
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from surefold.runtime.cuda.driver import Properties
from surefold.runtime.cuda.protocol import MOST_BLOCKS, WARP, Cost, Kernel, Launch

USUAL_THREADS = 256
_BLOCKS_PER_MULTIPROCESSOR = 32
_SMALLEST_FULL_BLOCK = 64  # A multiprocessor holds too few blocks to fill itself with smaller ones.
_LIGHT, _HEAVY = 16, 256  # Instructions in an iteration.
_LIGHT_STEPS, _LEAF_STEPS = 4, 16
_IN_ARENAS = 8  # How much slower threads are with arrays of their own, which lie far apart.


class Shape(NamedTuple):
    kernel: Kernel
    threads: int
    steps: int  # The fewest iterations that a block should take.


def ways(launch: Launch, count: int, costs: Sequence[Cost], gpu: Properties) -> Iterator[tuple[float, Shape]]:
    """Each with its estimated time: the work of one thread, times how often the GPU must be filled."""
    for kernel, (serial, divisible) in zip(launch.kernels, costs, strict=True):
        if kernel.form == "alone":
            yield serial, Shape(kernel, 1, 1)
        elif kernel.form == "thread":
            steps = _LEAF_STEPS if launch.granule > 1 else _LIGHT_STEPS if serial < _LIGHT else 1
            steps = max(steps, kernel.batch)
            blocks = gpu.multiprocessors if serial > _HEAVY else 1
            threads = min(USUAL_THREADS, max(WARP, _power_of_two(count // (steps * blocks))))
            each = serial * (_IN_ARENAS if kernel.allocates else 1)
            yield max(1, count / gpu.resident_threads) * each, Shape(kernel, threads, threads * steps)
        else:
            for threads in (
                WARP << doubling for doubling in range((kernel.most_threads // WARP).bit_length())
            ):
                waves = max(1, count * max(threads, _SMALLEST_FULL_BLOCK) / gpu.resident_threads)
                meetings = 1 + threads / USUAL_THREADS
                yield waves * (serial * meetings + divisible / threads), Shape(kernel, threads, 1)


@functools.lru_cache(maxsize=1024)
def choose(launch: Launch, count: int, estimates: bytes, gpu: Properties) -> Shape:
    """`estimates` has two doubles of Cost for each kernel."""
    costs = list(map(Cost._make, struct.iter_unpack("2d", estimates)))
    return min(ways(launch, count, costs, gpu), key=lambda way: way[0])[1]


def most_blocks(gpu: Properties) -> int:
    return min(MOST_BLOCKS, _BLOCKS_PER_MULTIPROCESSOR * gpu.multiprocessors)


def grain(launch: Launch, shape: Shape, count: int, blocks: int) -> int:
    """Iterations for each of at most that many blocks."""
    size = shape.steps * -(-count // (blocks * shape.steps))
    return _power_of_two(max(size, launch.granule)) if launch.granule > 1 else size


@functools.lru_cache(maxsize=1024)
def threads_within(threads: int, most: int) -> int:
    return min(threads, _power_of_two(most + 1) // 2)


def _power_of_two(at_least: int) -> int:
    return 1 << max(0, at_least - 1).bit_length()
