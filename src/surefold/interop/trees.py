"""The fixed tree of a float sum, for elements that come in separate stretches.

A stretch becomes a few pieces: the sums of the whole subtrees in it, and the loose elements at its ends.
Elements lie along the first axis, so many lines can be summed at once.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# The tree's shape: see `codegen.sums`.
_LEAF = 256
_LANES = 16

Summer = Callable[[NDArray[Any]], Any]


class Piece(NamedTuple):
    start: int
    size: int
    value: Any  # Its elements if they are fewer than a leaf, and otherwise their sum.


def pieces_of(
    start: int, count: int, elements: Callable[[slice], NDArray[Any]], summed: Callable[[slice], Any]
) -> Iterator[Piece]:
    """The stretch of `count` elements at position `start`. The slices are counted from its own beginning."""
    at, stop = start, start + count
    while at < stop:
        if at % _LEAF or stop - at < _LEAF:
            size = min(_LEAF - at % _LEAF, stop - at)
        else:
            size = 1 << (stop - at).bit_length() - 1
            size = min(size, at & -at) if at else size
        yield Piece(at, size, (elements if size < _LEAF else summed)(slice(at - start, at - start + size)))
        at += size


def joined(pieces: Iterable[Piece], summed: Summer) -> list[Piece]:
    """Adjacent pieces, made as few as the tree allows."""
    stack: list[Piece] = []
    for start, size, value in pieces:
        if stack and size < _LEAF and start % _LEAF:
            start, before, earlier = stack.pop()
            size, value = before + size, np.concatenate([earlier, value])
            value = summed(value) if size == _LEAF else value
        while stack and stack[-1].size == size >= _LEAF and start & size:
            start, size, value = start - size, 2 * size, _add(stack.pop().value, value)
        stack.append(Piece(start, size, value))
    return stack


def total_of(pieces: Iterable[Piece], summed: Summer) -> Any:
    """Of one or more pieces that begin at position zero."""
    stack = joined(pieces, summed)
    sums = [piece.value for piece in stack]
    if stack[-1].size >= _LEAF:
        return functools.reduce(_add, reversed(sums))
    loose = sums.pop()
    body = len(loose) - len(loose) % _LANES
    return _add(functools.reduce(_add, reversed(sums), summed(loose[:body])), summed(loose[body:]))


def _add(first: Any, second: Any) -> Any:
    with np.errstate(all="ignore"):
        return first + second
