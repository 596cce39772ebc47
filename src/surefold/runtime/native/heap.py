"""The objects that kernels make, and the mark-and-sweep collector that loops call.

A context lists its objects, oldest first. A collection frees only what was made since its loop began, so
the code around that loop needs no record of its references: every older object counts as a root.
An array that an object refers to is retained: it leaves the context's blocks, and is collected likewise.
"""

from surefold.runtime.native.allocator import ALIGNMENT, TOO_LARGE, free_block, free_blocks, holds, new_block
from surefold.runtime.native.calls import NO_MEMORY
from surefold.runtime.native.language import Record, Word, address, c, field, inline, unhurried
from surefold.support.abi import WORD
from surefold.support.heap_layout import COUNT_BITS, HEADER_BYTES

GRAIN = 16
LARGEST_SMALL = 2048 + HEADER_BYTES  # Bytes, with the header. Larger objects get a block each.
PADDING = ALIGNMENT - HEADER_BYTES  # Before such an object's header, so that its records start a cache line.
FIRST_CHUNK, LAST_CHUNK = 16 * 1024, 4 * 1024 * 1024
COUNT = (1 << COUNT_BITS) - 1
UNREACHED = 1 << 62
SMALL, OWN_BLOCK, ADOPTED = range(3)  # The low bits of an entry in the table.


class Header(Record, start=-HEADER_BYTES):
    byte_count: Word
    shape: Word  # As `heap_layout.Shape.packed`. While collecting, also whether it is unreached.


class Heap(Record):
    sweeper: Word  # `sweep`, which is compiled only if some kernel has a heap.
    listed: Word  # The table of objects.
    table_room: Word
    chunks: Word  # The blocks that small objects are cut from.
    uncut: Word
    uncut_end: Word
    vacant: Word = field(size=(LARGEST_SMALL // GRAIN + 1) * WORD)  # A free list for each size.


@unhurried
def make_room(context: Word) -> Word:
    """For one more entry in the table."""
    heap = context.heap = context.heap if context.heap else c.calloc(Heap.SIZE, 1)
    if not heap:
        return 0
    heap.sweeper = sweep
    room = max(64, 2 * heap.table_room)
    table = c.realloc(heap.listed, room * WORD)
    if table:
        heap.listed = table
        heap.table_room = room
    return table


@inline
def has_room(context: Word) -> Word:
    return (context.heap and context.object_count < context.heap.table_room) or make_room(context)


@unhurried
def add_chunk(heap: Word) -> Word:
    size = min(4 * heap.chunks.capacity, LAST_CHUNK) if heap.chunks else FIRST_CHUNK
    chunk = new_block(size, 0)
    if chunk:
        chunk.older = heap.chunks
        chunk.holder = 0
        heap.chunks = heap.uncut = chunk
        heap.uncut_end = chunk + size
    return chunk


@inline
def footprint(size: Word) -> Word:
    return (size + HEADER_BYTES + GRAIN - 1) & -GRAIN


@inline
def take_small(heap: Word, total: Word) -> Word:
    link = address(address(heap.vacant)[total // GRAIN])
    start = link[0]
    if start:
        link[0] = start[0]
    elif heap.uncut + total <= heap.uncut_end or add_chunk(heap):
        start = heap.uncut
        heap.uncut += total
    return start


def sf_new(context: Word, size: Word, shape: Word, source: Word, copied: Word, zeroed: Word) -> Word:
    total = footprint(size)
    is_small = total <= LARGEST_SMALL
    start: Word = 0
    if 0 <= size < TOO_LARGE and has_room(context):
        start = take_small(context.heap, total) if is_small else new_block(PADDING + total, zeroed)
    if not start:
        context.site = NO_MEMORY
        context.first_value = size
        return 0
    made = start + (HEADER_BYTES if is_small else ALIGNMENT)
    made.byte_count = size
    made.shape = shape
    context.heap.listed[context.object_count] = made | (total > LARGEST_SMALL)
    context.object_count += 1
    context.held += total
    if copied:
        c.memcpy(made, source, copied)
    if zeroed and (is_small or not start.pristine):
        c.memset(made + copied, 0, size - copied)
    return made


def sf_retain(context: Word, data: Word) -> None:
    link = address(context.blocks)
    while link[0] and not holds(link[0], data):
        link = address(link[0].older)
    block = link[0]
    if block:
        link[0] = block.older
        block.older = context.retained
        context.retained = block
        context.held += block.capacity


@unhurried
def sf_adopt(context: Word, image: Word) -> Word:
    """An image is an argument's root, a count, and that many objects, which Python has made and will free."""
    for k in range(image[1]):
        if not has_room(context):
            context.site = NO_MEMORY
            context.first_value = WORD * image[1]
            return 1
        context.heap.listed[context.object_count] = image[2 + k] | ADOPTED
        context.object_count += 1
        context.held += image[2 + k].byte_count + HEADER_BYTES
    return 0


@unhurried
def compare_words(first: Word, second: Word) -> Word:
    return (first[0] > second[0]) - (first[0] < second[0])


def reach_array(arrays: Word, count: Word, data: Word) -> None:
    """`arrays` are sorted blocks. One that is reached loses the flag in its serial number."""
    while count > 1:
        half = count // 2
        if arrays[half] <= data:
            arrays = address(arrays[half])
            count -= half
        else:
            count = half
    if count and holds(arrays[0], data):
        arrays[0].serial &= UNREACHED - 1


def scan(thing: Word, pending: Word, arrays: Word, array_count: Word) -> Word:
    """Adds the unreached objects that it refers to at `pending`, and gives their end."""
    shape = thing.shape
    references = (shape >> COUNT_BITS) & COUNT
    traced = references + ((shape >> 2 * COUNT_BITS) & COUNT if array_count else 0)
    record = thing
    while traced and record < thing + thing.byte_count:
        for k in range(traced):
            found = record[k]
            if k >= references:
                reach_array(arrays, array_count, found)
            elif found and found.shape & UNREACHED:
                found.shape -= UNREACHED
                pending[0] = found
                pending += WORD
        record += WORD * (shape & COUNT)
    return pending


@unhurried
def suspect_arrays(context: Word, mark: Word, arrays: Word) -> Word:
    """Counts the arrays retained since the mark. Given room for them, also flags and lists them."""
    count = 0
    block = context.retained
    while block:
        if block.serial > mark:
            if arrays:
                block.serial |= UNREACHED
                arrays[count] = block
            count += 1
        block = block.older
    return count


def sf_collect(context: Word, first: Word, mark: Word, kept: Word, count: Word) -> None:
    table: Word = context.heap.listed if context.heap else 0
    array_count = suspect_arrays(context, mark, 0)
    arrays = c.malloc(WORD * (array_count + context.object_count - first + 1))
    if not arrays:
        return
    suspect_arrays(context, mark, arrays)
    c.qsort(arrays, array_count, WORD, compare_words)
    pending = bottom = address(arrays[array_count])
    for k in range(count):
        reach_array(arrays, array_count, kept[k])
    for k in range(first, context.object_count):
        thing = table[k] & -WORD
        root = 0
        while root < count and not thing <= kept[root] <= thing + thing.byte_count:
            root += 1
        if root < count:
            pending[0] = thing
            pending += WORD
        else:
            thing.shape |= UNREACHED
    for k in range(first):
        pending = scan(table[k] & -WORD, pending, arrays, array_count)
    while pending > bottom:
        pending = scan(pending[-1], pending - WORD, arrays, array_count)
    c.free(arrays)
    sweep(context, first, UNREACHED - 1, 0)


def sweep(context: Word, first: Word, mark: Word, regardless: Word) -> None:
    """Frees the arrays after the mark, and the objects from `first` on that are unreached."""
    heap = context.heap
    live = first
    for k in range(first, context.object_count):
        entry = heap.listed[k]
        thing = entry & -WORD
        if not (thing.shape & UNREACHED or regardless):
            heap.listed[live] = entry
            live += 1
            continue
        start = thing - HEADER_BYTES
        total = footprint(thing.byte_count)
        context.held -= total
        if entry & OWN_BLOCK:
            free_block(start - PADDING)
        else:
            start[0] = address(heap.vacant)[total // GRAIN]
            address(heap.vacant)[total // GRAIN] = start
    context.object_count = live
    link = address(context.retained)
    while link[0]:
        block = link[0]
        if block.serial > mark:
            link[0] = block.older
            context.held -= block.capacity
            free_block(block)
        else:
            link = address(block.older)


def close_heap(context: Word) -> None:
    heap = context.heap
    free_blocks(context.retained)
    if heap:
        for k in range(context.object_count):
            if heap.listed[k] & OWN_BLOCK:
                free_block(heap.listed[k] - OWN_BLOCK - ALIGNMENT)
        free_blocks(heap.chunks)
        c.free(heap.listed)
        c.free(heap)


@inline
def close_context(context: Word) -> None:
    if context.allocations:
        free_blocks(context.blocks)
        free_blocks(context.spares)
    if context.heap or context.retained:
        close_heap(context)
