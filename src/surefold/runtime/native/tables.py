"""Rebuilding a hash table. It is the same for every type of entry, so kernels share this one copy."""

from surefold.runtime.native.language import Word, address, inline, prefetch
from surefold.support.abi import WORD
from surefold.support.heap_layout import PASSED, POSITION_BITS

AHEAD = 16


@inline
def free_slot(codes: Word, slot_size: Word, mask: Word, code: Word) -> Word:
    """As `library.python.tables.Table.free_slot`, in a table from which nothing has been removed."""
    at = code & mask
    while codes[at * slot_size]:
        codes[at * slot_size] |= PASSED
        place = (at + 1) & 3
        jump = (code >> 30 & -4 | 4) if place == code & 3 else 0
        at = ((at & -4) + jump + place) & mask
    return at


@inline
def copy_record(target: Word, source: Word, size: Word) -> None:
    """Most have two words or three, and a loop would take longer."""
    target[0] = source[0]
    target[size // 2] = source[size // 2]
    target[size - 1] = source[size - 1]
    if size > 3:
        for k in range(size):
            target[k] = source[k]


def sf_rehash(
    old: Word,
    count: Word,
    entries: Word,
    size: Word,
    place: Word,
    slots: Word,
    whole: Word,
    mask: Word,
    new: Word,
) -> Word:
    """Moves the live ones of `count` entries, indexes them, and gives a free slot for the code `new`.

    An entry has `size` words, with its code at `place`. A slot is one word, or if `whole` is like an entry.
    """
    slot_size = size if whole else 1
    codes = address(slots[place]) if whole else slots
    last = address(old[(count - 1) * size])
    kept = 0
    while old <= last and count:
        prefetch(address(codes[(min(address(old[AHEAD * size]), last)[place] & mask) * slot_size]), 0)
        code = old[place]
        if code >= 0:
            at = free_slot(codes, slot_size, mask, code) * slot_size
            copy_record(entries, old, size)
            if whole:
                copy_record(address(slots[at]), old, size)
            kept += 1
            codes[at] = code >> POSITION_BITS << POSITION_BITS | kept
            entries += size * WORD
        old += size * WORD
    return free_slot(codes, slot_size, mask, new)
