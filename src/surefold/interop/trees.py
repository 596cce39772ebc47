"""The fixed tree of a float sum, for elements that come in separate stretches.

A stretch becomes a few pieces: the sums of the whole subtrees in it, and the loose elements at its ends.
Elements lie along the first axis, so many lines can be summed at once.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefold.support.sum_tree import LEAF, TREE_LANES

Summer = Callable[[NDArray[Any]], Any]


class Piece(NamedTuple):
    start: int
    size: int
    value: Any  # Its elements if they are fewer than a leaf, and otherwise their sum.


def pieces_of(
    start: int,
    count: int,
    elements: Callable[[slice], NDArray[Any]],
    summed: Callable[[list[slice]], Iterable[Any]],
) -> Iterator[Piece]:
    """The stretch of `count` elements at position `start`. The slices are counted from its own beginning."""
    parts, at = [], 0
    while at < count:
        place, left = start + at, count - at
        if place % LEAF or left < LEAF:
            size = min(LEAF - place % LEAF, left)
        else:
            size = min(1 << left.bit_length() - 1, place & -place or left)
        parts.append(slice(at, at := at + size))
    sums = iter(summed([part for part in parts if part.stop - part.start >= LEAF]))
    for part in parts:
        size = part.stop - part.start
        yield Piece(start + part.start, size, elements(part) if size < LEAF else next(sums))


def joined(pieces: Iterable[Piece], summed: Summer) -> list[Piece]:
    """Adjacent pieces, made as few as the tree allows."""
    stack: list[Piece] = []
    for start, size, value in pieces:
        if stack and size < LEAF and start % LEAF:
            start, before, earlier = stack.pop()
            size, value = before + size, np.concatenate([earlier, value])
            value = summed(value) if size == LEAF else value
        while stack and stack[-1].size == size >= LEAF and start & size:
            start, size, value = start - size, 2 * size, _add(stack.pop().value, value)
        stack.append(Piece(start, size, value))
    return stack


def total_of(pieces: Iterable[Piece], summed: Summer) -> Any:
    """Of one or more pieces that begin at position zero."""
    stack = joined(pieces, summed)
    sums = [piece.value for piece in stack]
    if stack[-1].size >= LEAF:
        return functools.reduce(_add, reversed(sums))
    loose = sums.pop()
    body = len(loose) - len(loose) % TREE_LANES
    return _add(functools.reduce(_add, reversed(sums), summed(loose[:body])), summed(loose[body:]))


def _add(first: Any, second: Any) -> Any:
    with np.errstate(all="ignore"):
        return first + second
