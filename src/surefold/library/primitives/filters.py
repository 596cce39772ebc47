"""Stable selection."""

from typing import Any

from surefold.library.axes import accumulate, even_size, flat, piece, pieces, shares
from surefold.library.intrinsics import (
    as_array,
    converted,
    cursor,
    elements,
    elementwise,
    extent,
    generated,
    is_marked,
    mark,
    may_fault,
    pack,
    position,
    prange,
    selected,
    selection,
    uninitialised,
)

_WORD = 64  # Elements whose marks make one integer.
_BLOCK = 256  # Words.
_SHORTEST_SHARE = 64  # Words.
_SPARSE = 32  # Where no more than one element in so many is kept, it is quicker to go from mark to mark.


def filter(fn: Any, x: Any) -> Any:
    """The elements for which `fn` is true, in row-major order, as an array of rank 1."""
    values, keep = selection(as_array(x))
    values = flat(values)
    if keep is None:
        return selected(values, elementwise(lambda value: bool(fn(value)), values))
    return selected(values, generated(values.shape, lambda i: keep[i] and bool(fn(values[i]))))


def packed(values: Any, keep: Any) -> Any:
    """Marks what is kept with a bit each, and then moves it. A sparse block stashes it while it is cached."""
    values, words = converted(values, values.dtype), pieces(len(values), _WORD)
    size = even_size(words, _BLOCK, shares(words, _SHORTEST_SHARE))
    blocks, room = pieces(words, size), size * (_WORD // _SPARSE)
    plain = not may_fault(values)  # Otherwise every mark comes first, so that errors have one order.
    marks, starts = uninitialised(words, "uint64"), uninitialised(blocks + 1, "int64")
    stash = uninitialised(extent(blocks * room) if plain else 0, values.dtype)
    for block in prange(blocks):
        first, last = piece(block, size, words)
        kept = starts[block + 1] = _mark(marks, first, last, keep)
        if plain and kept <= room:
            _pick(stash, extent(block * room), values, marks, first, last)
    starts[0] = 0
    accumulate(starts)
    result = uninitialised(extent(starts[blocks]), values.dtype)
    for block in prange(blocks):
        first, last = piece(block, size, words)
        start, stop = extent(starts[block]), extent(starts[block + 1])
        if plain and stop - start <= room:
            source = extent(block * room)
            for i in range(extent(stop - start)):
                result[start + i] = stash[source + i]
            continue
        if plain and values.dtype.kind != "c":
            whole = min(last, len(values) // _WORD)
            start, first = _pack(result, start, stop, values, marks, first, whole), whole
        _pick(result, start, values, marks, first, last)
    return result


def _mark(marks: Any, first: Any, last: Any, keep: Any) -> Any:
    """Gives the number kept."""
    for word in range(first, last):
        start, stop = piece(word, _WORD, len(keep))
        bits = 0
        for i in elements(start, stop):
            bits |= mark(keep[i], i - start)
        marks[word] = bits
    kept = 0
    for word in range(first, last):
        kept += marks[word].bit_count()
    return extent(kept)


def _pick(target: Any, place: Any, values: Any, marks: Any, first: Any, last: Any) -> None:
    for word in range(first, last):
        bits = int(marks[word])
        while bits != 0:
            below = (bits - 1) & (2**_WORD - 1)
            i = extent(_WORD * word + (below & (bits ^ (2**_WORD - 1))).bit_count())
            if may_fault(values):
                for element in elements(i, i + 1):  # So that an error names it.
                    target[place] = values[element]
            else:
                target[place] = values[i]
            place, bits = extent(place + 1), bits & below


def _pack(target: Any, place: Any, limit: Any, values: Any, marks: Any, first: Any, last: Any) -> Any:
    place = cursor(place)
    for word in range(first, last):
        start, bits = extent(_WORD * word), marks[word]
        for bit in range(_WORD):
            pack(target, place, limit, values[start + bit], is_marked(bits, bit))
    return position(place)
