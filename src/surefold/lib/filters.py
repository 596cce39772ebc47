"""Stable selection."""

from typing import Any

from surefold.lib.axes import block_size, flat, piece, pieces
from surefold.lib.intrinsics import (
    as_array,
    converted,
    cursor,
    elements,
    elementwise,
    extent,
    generated,
    may_fault,
    pack,
    position,
    prange,
    selected,
    selection,
    uninitialised,
)

_STASH_BYTES = 2**20
_STASH_SHARE = 32


def filter(fn: Any, x: Any) -> Any:
    """The elements for which `fn` is true, in row-major order, as an array of rank 1."""
    values, keep = selection(as_array(x))
    values = flat(values)
    if keep is None:
        return selected(values, elementwise(lambda value: bool(fn(value)), values))
    return selected(values, generated(values.shape, lambda i: keep[i] and bool(fn(values[i]))))


def packed(values: Any, keep: Any) -> Any:
    """Each block is counted, and stashes what it keeps if that is little; otherwise it is read again."""
    values, count = converted(values, values.dtype), len(values)
    size = block_size(count)
    blocks = pieces(count, size)
    room = min(
        count, size, max(size // _STASH_SHARE, _STASH_BYTES // values.dtype.itemsize // max(blocks, 1))
    )
    stash, starts = uninitialised(extent(blocks * room), values.dtype), uninitialised(blocks + 1, "int64")
    for block in prange(blocks):
        first = extent(block * room)
        starts[block + 1] = extent(
            _pack(stash, first, first + room, values, keep, piece(block, size, count)) - first
        )
    starts[0] = 0
    for block in range(blocks):
        starts[block + 1] = extent(starts[block + 1] + starts[block])
    result = uninitialised(extent(starts[blocks]), values.dtype)
    for block in prange(blocks):
        first, last = extent(starts[block]), extent(starts[block + 1])
        if last - first > room:
            _pack(result, first, last, values, keep, piece(block, size, count))
        else:
            source = extent(block * room)
            for i in prange(extent(last - first)):
                result[first + i] = stash[source + i]
    return result


def _pack(target: Any, first: Any, limit: Any, values: Any, keep: Any, bounds: Any) -> Any:
    """Gives the position after the last kept element, even past the limit."""
    if values.dtype.kind == "c":
        for i in elements(bounds[0], bounds[1]):
            if keep[i]:
                value = values[i]
                if first < limit:
                    target[first] = value
                first = extent(first + 1)
        return first
    place = cursor(first)
    for i in elements(bounds[0], bounds[1]):
        if not may_fault(values):
            pack(target, place, limit, values[i], keep[i])
        elif keep[i]:
            pack(target, place, limit, values[i], True)
    return position(place)
