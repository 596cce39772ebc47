"""The hash table under dicts and sets: entries in order of insertion, and an index with double hashing.

A slot of the index holds the top of its entry's hash code, and one more than the entry's position.
It is flagged once a key has found it taken and gone past. A search ends at the first slot without that flag,
so most misses read one slot, and take a branch that is easy to predict.
A removed entry keeps its place, with a negative code, until the table is rebuilt.
"""

from collections import deque
from typing import Any

import numpy as np

from surefold.library.intrinsics import bounded, cursor, extent, float_bits, likely, position, wrap
from surefold.library.python.items import has_nan
from surefold.library.python.storage import (
    anticipate,
    cleared,
    move,
    new,
    other_code,
    rehash,
    resized,
    storable,
    storage,
)
from surefold.support.heap_layout import PASSED, POSITION_BITS

_POSITIONS = 2**POSITION_BITS - 1
_TOP = PASSED - 1 - _POSITIONS
_LEAST_ROOM = 8
_WORD = 2**64 - 1
_SMALL = 2**14  # Below this a table grows faster, since rebuilding costs more than its memory does.
_SPARSE = 2**12  # Up to this the index stays in the cache, and has more slots, to spare keys collisions.
_MOST_EXPECTED = 2**10  # Keys may repeat, so many of them are no reason for a large table.


def _folded(word: Any, odd: int) -> Any:
    product = (word * odd) & _WORD
    return product ^ (product >> 32)


def _digest(key: Any) -> Any:
    """A word that equal keys share, whatever their types."""
    if isinstance(key, tuple):
        word = len(key)
        for part in key:
            word = _folded(word, 0x9E3779B97F4A7C15) ^ _digest(part)
        return word
    if isinstance(key, frozenset):
        word = 0
        for member in key:
            word = (word + _folded(_digest(member) ^ 0x5BD1E995, 0x9E3779B97F4A7C15)) & _WORD
        return word
    if isinstance(key, (complex, np.complexfloating)):
        return _digest(key.real) ^ _folded(_digest(key.imag), 0x9E3779B97F4A7C15)
    if isinstance(key, (float, np.floating)):
        real = float(key)
        if abs(real) < 2.0**63 and real == int(real):
            return int(real) & _WORD
        return int(real - 2.0**64) & _WORD if 2.0**63 <= real < 2.0**64 else int(float_bits(real))
    if isinstance(key, (int, np.integer, np.bool_)):
        return int(wrap(key + 0, np.uint64))
    return other_code(key)


def code_of(key: Any) -> Any:
    """Its low half is the key's own, so that nearby keys have nearby slots. The rest mixes all the key."""
    digest = _digest(key)
    mixed = (_folded(digest, 0xBF58476D1CE4E5B9) * 0x94D049BB133111EB) & _WORD
    return (mixed >> 34 << 32) | (digest & (2**32 - 1))


def _next_slot(at: int, code: int, mask: int) -> int:
    """Goes round a group of four, and then as far as the code says, so regular keys make no long runs."""
    place = (at + 1) & 3
    jump = (code >> 30 & -4 | 4) if place == code & 3 else 0
    return ((at & -4) + jump + place) & mask


def _require_comparable(key: Any) -> None:
    """Python finds a NaN by its identity, which a kernel's numbers lack."""
    if has_nan(key):
        raise ValueError("in a kernel, NaN cannot be a key or a member of a set")


def empty(cls: Any, **more: Any) -> Any:
    entries = storage()
    slots = storage()
    storable(entries, "code", 0)
    storable(slots, "code", 0)  # It is read while it holds only zeros.
    return new(cls, size=0, used=0, first=0, spare=0, mask=0, stamp=0, entries=entries, slots=slots, **more)


def index_all(value: Any) -> None:
    """Readies each table in an argument."""
    if value is None:
        return
    if isinstance(value, (tuple, list, deque, dict, set, frozenset)):
        for item in value.items() if isinstance(value, dict) else value:
            index_all(item)
    if isinstance(value, (dict, set, frozenset)):
        value.index_entries()  # type: ignore[union-attr]


def index_attributes(instances: Any, name: str) -> None:
    for instance in instances:
        index_all(getattr(instance, name, None))


class Table:
    size: int
    used: int  # Entries, the removed ones too.
    first: int  # No earlier entry remains.
    spare: int  # How many more may be added before a rebuild.
    mask: int  # One less than the number of slots.
    stamp: int  # Changes with each addition and removal.

    def __len__(self: Any) -> Any:
        return self.size

    def __bool__(self: Any) -> Any:
        return self.size != 0

    def probe(self: Any, key: Any, code: int) -> tuple[int, int]:
        """The key's slot and the position of its entry; or else -1 for the position."""
        slots, mask = self.slots, self.mask
        at = code & mask
        anticipate(slots[code & (2**32 - 1) & mask])  # That half of the code takes no mixing.
        while True:
            word = slots[at].code
            found = (word & _POSITIONS) - 1
            if not (word ^ code) & _TOP and likely(found >= 0) and self.key_of(slots[at], found, key) == key:
                return at, found
            if not word & PASSED:
                return at, -1
            at = _next_slot(at, code, mask)

    def free_slot(self: Any, code: int) -> Any:
        """Flags the slots on the way to it."""
        slots, mask = self.slots, self.mask
        at = code & mask
        while (word := slots[at].code) & _POSITIONS:
            slots[at].code = word | PASSED
            at = _next_slot(at, code, mask)
        return at

    def find(self: Any, key: Any) -> Any:
        code = code_of(key)
        return self.probe(key, code)[1] if self.size else -1

    def __contains__(self: Any, key: Any) -> Any:
        return self.find(key) >= 0

    def enter(self: Any, key: Any, expected: int = 0) -> tuple[Any, bool]:
        """The key's entry, and whether it is new. If the table must grow, it makes room for `expected`."""
        code = code_of(key)
        found = self.probe(key, code)[1] if self.mask else -1
        is_new = found < 0
        if is_new:
            _require_comparable(key)
            if likely(self.spare != 0):
                at = self.free_slot(code)
            else:
                least = self.size * (4 if self.size < _SMALL else 2)
                at = self.rebuild(max(least, min(expected, _MOST_EXPECTED)), code)
            found = self.used
            entry = self.entries[found]
            entry.code, entry.key = code, key
            self.fill(self.slots[at], code, found + 1, key)
            self.used, self.spare = found + 1, self.spare - 1
            self.resize(self.size + 1)
        return self.entries[found], is_new

    def fill(self: Any, slot: Any, code: int, number: int, key: Any) -> None:
        slot.code = (slot.code & PASSED) | (code & _TOP) | number

    def share_keys(self: Any, like: Any) -> None:
        """Lets slots have copies of keys like this one, if they should."""

    def key_of(self: Any, slot: Any, found: int, like: Any) -> Any:
        return self.entries[found].key

    def resize(self: Any, size: int) -> None:
        self.size = size
        self.stamp = (self.stamp + 1) & (2**48 - 1)

    def rebuild(self: Any, least: int, code: int) -> Any:
        """Drops the removed entries, makes room for `least` in all, and gives a free slot for the code.

        If it fails, nothing has changed.
        """
        room, size, old = _LEAST_ROOM, self.size, self.entries
        while room < least:
            room = extent(2 * room)
        entries = resized(old, room, 0)
        count = room * (4 if room <= _SPARSE else 2)
        slots, mask = cleared(self.slots, count), count - 1
        at = rehash(old[self.first], self.used - self.first, entries, slots, mask, code)
        self.entries, self.slots = entries, slots
        self.used, self.first, self.spare, self.mask = size, 0, room - size, mask
        return at

    def index_entries(self: Any) -> None:
        """For an argument, whose entries come without codes or an index."""
        if self.size and not self.mask:
            for k in range(self.size):
                _require_comparable(self.entries[k].key)
                self.entries[k].code = code_of(self.entries[k].key)
                self.share_keys(self.entries[k].key)
            self.rebuild(self.size, 0)

    def take(self: Any, key: Any) -> Any:
        """Removes the key. Gives the position of its entry, whose fields stay as they are, or -1."""
        code = code_of(key)
        at, found = self.probe(key, code) if self.size else (0, -1)
        if found >= 0:
            self.slots[at].code &= PASSED
            self.entries[found].code = -1
            self.resize(self.size - 1)
            while self.used > self.first and self.entries[self.used - 1].code < 0:
                self.used -= 1
            while self.first < self.used and self.entries[self.first].code < 0:
                self.first += 1
        return found

    def take_last(self: Any) -> Any:
        return self.entries[self.take(self.entries[self.used - 1].key)]

    def clear(self: Any) -> None:
        if self.size:
            self.resize(0)
        self.used = self.first = self.spare = self.mask = 0

    def copy_table(self: Any, **more: Any) -> Any:
        result = empty(type(self), **more)
        result.size, result.used, result.first = self.size, self.used, self.first
        result.spare, result.mask = self.spare, self.mask
        result.entries = resized(self.entries, self.used + self.spare, self.used)
        result.slots = resized(self.slots, self.mask + 1, self.mask + 1 if self.mask else 0)
        return result

    def begin(self: Any) -> Any:
        """With removed entries among the rest, a walk remembers which item it last gave, and from where."""
        return self.stamp, cursor(0), cursor(self.first), self.size

    def has_more(self: Any, walk: Any, k: int) -> Any:
        if self.stamp != walk[0]:
            if self.size == walk[3]:  # What Python does then depends on the layout of its table.
                raise RuntimeError("in a kernel, the keys of a dict or set cannot change during iteration")
            raise RuntimeError("a dict or set changed size during iteration")
        return k < self.size

    def entry_at(self: Any, walk: Any, k: int) -> Any:
        _, last_item, last_entry, _ = walk
        self.has_more(walk, k)
        at = self.first + k
        if self.first + self.size != self.used:
            item, at = position(last_item), position(last_entry)
            if k == self.size - 1:
                item, at = k, self.used - 1
            while item != k:
                step = 1 if item < k else -1
                at = extent(at + step)
                item = extent(item + step * (self.entries[at].code >= 0))
            move(last_item, k)
            move(last_entry, at)
        return self.entries[bounded(at, 0, _POSITIONS)]

    def item_at(self: Any, walk: Any, k: int) -> Any:
        return self.entry_at(walk, k).key
