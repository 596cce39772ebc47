"""What the GPU compiler hands to the runtime, and the layouts that kernels and host code share with it."""

import json
from typing import NamedTuple

from surefold.support.abi import CONTEXT_RESERVED, WORD

KERNEL = "surefold_kernel"  # Its one parameter, passed by value, is a Header and then the environment.
SHARED = "surefold_shared"
CAPABILITIES = (75, 80, 86, 89, 90)  # Later GPUs take the last one's PTX.
WARP = 32
MOST_THREADS = 1024
MOST_BLOCKS = 4096
MOST_PARAMETER_BYTES = 4096
COUNTERS = 4096  # Entries of a scatter's tables that a block keeps in shared memory.

# A device's mailbox. A block that fails leaves its context in its record, and the lowest such block wins.
FAILED_BLOCK = 0
OUTPUTS = 2 * WORD
RECORDS = OUTPUTS + 2 * MOST_PARAMETER_BYTES
SHARES, SHARES_SIZE = RECORDS + MOST_BLOCKS * CONTEXT_RESERVED, MOST_BLOCKS * 8 * WORD
MAILBOX_SIZE = SHARES + SHARES_SIZE
NONE = 2**64 - 1

# Sites of the runtime's own failures. The two arenas report the size asked for, and the capacity needed.
ABANDONED, BLOCK_ARENA_FULL, THREAD_ARENA_FULL = -4, -5, -6


class Header(NamedTuple):
    mailbox: int
    shares: int  # Where each block leaves its part of the launch's folds.
    grain: int  # Iterations for each block; in a join, the number of shares.
    arena: int
    block_arena: int  # Bytes of scratch arrays for a block as a whole...
    thread_arena: int  # ...and for each of its threads.


HEADER_SIZE = WORD * len(Header._fields)


class Cost(NamedTuple):
    """Estimated instructions for one iteration."""

    serial: float
    divisible: float  # Shared among the threads of a block.


class Kernel(NamedTuple):
    text: str  # LLVM IR.
    form: str  # What runs an iteration: a "thread" of the grid, a whole "block", or one thread "alone".
    shared_bytes: int
    can_fail: bool
    allocates: bool
    most_threads: int  # In a block.
    batch: int = 1  # Iterations that a thread of the grid takes at a time.


class Launch(NamedTuple):
    kernels: tuple[Kernel, ...]  # Ways to do the same work.
    join: Kernel | None  # Merges the blocks' shares, in order.
    environment_size: int
    output_size: int
    granule: int  # If above one, the grain must be a power of two that is at least this.
    changed: tuple[int, ...]  # Where the environment points to memory that is both read and written.


class Package(NamedTuple):
    """Stands in `abi.Compiled.code`."""

    host: bytes  # An object file that defines `abi.ENTRY`.
    launches: tuple[Launch, ...]
    overwritten: tuple[int, ...]  # Input slots that a successful call writes in full, and never reads.
    is_packed: bool  # It uses records whose fields may be misaligned.

    def to_bytes(self) -> bytes:
        return json.dumps(self[1:]).encode() + b"\n" + self.host

    @classmethod
    def from_bytes(cls, code: bytes) -> "Package":
        header, _, host = code.partition(b"\n")
        launches, overwritten, is_packed = json.loads(header)
        return cls(
            host, tuple(_launch(Launch._make(fields)) for fields in launches), tuple(overwritten), is_packed
        )


def _launch(plain: Launch) -> Launch:
    kernels = tuple(map(Kernel._make, plain.kernels))
    join = plain.join and Kernel._make(plain.join)
    return plain._replace(kernels=kernels, join=join, changed=tuple(plain.changed))
