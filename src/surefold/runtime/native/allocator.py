"""Blocks of memory for results and scratch arrays.

A context lists the blocks that it has allocated, newest first. Small ones that it frees become its spares,
so that scratch arrays in a loop take no lock. The process then shelves one of each size, for the next call.
Large ones go to a bounded cache, because fresh pages cost more to fault in than to fill.
"""

from surefold.runtime.native.language import (
    Record,
    Word,
    address,
    atomic_load,
    atomic_replace,
    atomic_store,
    c,
    field,
    inline,
    leading_zeros,
    static,
    unhurried,
)
from surefold.runtime.native.objects import host
from surefold.runtime.native.system import yield_core
from surefold.support.abi import WORD

ALIGNMENT = 64
LARGE = 64 * 1024
# A load waits for an earlier store whose address looks the same modulo this. Others' large arrays start just
# past a multiple of it, so ours start half way.
ALIAS_PERIOD = 4096
HUGE_PAGE = 2 * 1024 * 1024
PAGE = 64 * 1024  # A multiple of every system's page size.
CACHED_BLOCKS = 32
TOO_LARGE = 2**56


class Block(Record, start=-6 * WORD):
    """A block's address is that of its contents; this header comes before them."""

    raw: Word
    capacity: Word
    older: Word
    serial: Word
    holder: Word  # The NumPy array that owns it once it is returned, kept alive while it is listed.
    pristine: Word  # Whether it is known to hold zeros.


HEADER_SIZE = len(Block.NAMES) * WORD


class Cache(Record):
    cache_lock: Word
    cached_bytes: Word
    cached_count: Word
    cached: Word = field(size=CACHED_BLOCKS * WORD)  # Oldest first.


cache = static("surefold_cache", Cache.SIZE)
shelves = static("surefold_shelves", 64 * WORD)


@unhurried
def lock(flag: Word) -> None:
    while not atomic_replace(flag[0], 0, 1):
        yield_core()


@unhurried
def remove_cached(position: Word) -> Word:
    blocks = address(cache.cached)
    block = blocks[position]
    cache.cached_count -= 1
    cache.cached_bytes -= block.capacity
    c.memmove(
        address(blocks[position]), address(blocks[position + 1]), WORD * (cache.cached_count - position)
    )
    return block


@unhurried
def take_cached(size: Word) -> Word:
    """The newest block that is large enough and wastes little."""
    lock(address(cache.cache_lock))
    position = cache.cached_count - 1
    while position >= 0 and not size <= address(cache.cached)[position].capacity <= size + size // 4:
        position -= 1
    block = remove_cached(position) if position >= 0 else 0
    atomic_store(cache.cache_lock, 0)
    return block


@unhurried
def lock_trimmed_cache(most_bytes: Word) -> None:
    """Takes the lock, with a free place in the cache and no more than `most_bytes` in it."""
    lock(address(cache.cache_lock))
    while cache.cached_bytes > most_bytes or cache.cached_count == CACHED_BLOCKS:
        oldest = remove_cached(0)
        atomic_store(cache.cache_lock, 0)
        c.free(oldest.raw)
        lock(address(cache.cache_lock))


@unhurried
def drop_cache() -> None:
    lock_trimmed_cache(0)
    atomic_store(cache.cache_lock, 0)


@inline
def step_bits(size: Word) -> Word:
    """Small blocks come in four sizes to each doubling."""
    return 61 - leading_zeros(size | 4 * ALIGNMENT)


@inline
def rounded(size: Word) -> Word:
    step = 1 << step_bits(size)
    return (size + step - 1) & -step


@inline
def shelf_for(capacity: Word) -> Word:
    return address(shelves[4 * step_bits(capacity) + (capacity >> step_bits(capacity))])


def free_block(block: Word) -> None:
    if block.capacity < LARGE and atomic_replace(shelf_for(block.capacity)[0], 0, block):
        return
    if not LARGE <= block.capacity <= host.cache_limit:
        c.free(block.raw)
        return
    block.pristine = 0
    lock_trimmed_cache(host.cache_limit - block.capacity)
    address(cache.cached)[cache.cached_count] = block
    cache.cached_count += 1
    cache.cached_bytes += block.capacity
    atomic_store(cache.cache_lock, 0)


def new_block(size: Word, zeroed: Word) -> Word:
    """Zero on failure. If `zeroed`, prefers memory that the system has cleared, and marks it pristine."""
    if not 0 <= size < TOO_LARGE:
        return 0
    size = rounded(size) if size < LARGE else size
    if size >= LARGE:
        block = take_cached(size)
        if block:
            return block
    else:
        zeroed = 0
        block = atomic_load(shelf_for(size)[0])
        if block and atomic_replace(shelf_for(size)[0], block, 0):
            return block
    alignment = ALIAS_PERIOD if size >= LARGE else ALIGNMENT
    total = size + HEADER_SIZE + alignment
    for _ in range(2):
        raw = c.calloc(total, 1) if zeroed else c.malloc(total)
        if raw:
            if size >= 2 * HUGE_PAGE and host.huge_pages:
                host.advise((raw + PAGE) & -PAGE, (total - PAGE) & -PAGE, host.huge_pages)
            block = raw + HEADER_SIZE + ((ALIAS_PERIOD // 2 - raw - HEADER_SIZE) & (alignment - 1))
            block.raw = raw
            block.capacity = size
            block.pristine = zeroed
            return block
        drop_cache()
    return 0


@inline
def take_block(context: Word, size: Word, zeroed: Word) -> Word:
    block: Word = 0
    if 0 <= size < LARGE:
        size = rounded(size)
        link = address(context.spares)
        while link[0] and link[0].capacity != size:
            link = address(link[0].older)
        block = link[0]
        if block:
            link[0] = block.older
    if not block:
        block = new_block(size, zeroed)
    if block:
        context.allocations += 1
        block.serial = context.allocations
        block.holder = 0
        block.older = context.blocks
        context.blocks = block
    return block


@inline
def holds(block: Word, pointer: Word) -> Word:
    return block <= pointer <= block + block.capacity


def sf_mark(context: Word) -> Word:
    return context.allocations


def sf_release(context: Word, mark: Word, kept: Word, count: Word) -> None:
    link = address(context.blocks)
    while link[0] and link[0].serial > mark:
        block = link[0]
        k = 0
        while k < count and not holds(block, kept[k]):
            k += 1
        if k < count:
            link = address(block.older)
            continue
        link[0] = block.older
        if block.capacity < LARGE:
            block.older = context.spares
            context.spares = block
        else:
            free_block(block)


def free_blocks(block: Word) -> None:
    while block:
        older = block.older
        if block.holder:
            c.Py_DecRef(block.holder)
        else:
            free_block(block)
        block = older


# NumPy's allocator interface, for the arrays that own our blocks.


@unhurried
def numpy_malloc(_: Word, size: Word) -> Word:
    return new_block(size, 0)


@unhurried
def numpy_calloc(_: Word, count: Word, size: Word) -> Word:
    block = new_block(count * size, 0)
    return c.memset(block, 0, count * size) if block else 0


@unhurried
def numpy_realloc(_: Word, old: Word, size: Word) -> Word:
    block = new_block(size, 0)
    if block and old:
        c.memcpy(block, old, min(size, old.capacity))
        free_block(old)
    return block


def numpy_free(_: Word, block: Word) -> None:
    if block:
        free_block(block)
