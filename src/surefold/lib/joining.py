"""Arrays made from the pieces of others."""

from typing import Any

import numpy as np

from surefold.lib.axes import flat
from surefold.lib.indexing import along, axis_number
from surefold.lib.intrinsics import at_compile_time, extent, generated, is_array, uninitialised
from surefold.lib.maps import assign


def _replaced(items: Any, axis: int, item: Any) -> Any:
    return (*items[:axis], item, *items[axis + 1 :])


def concatenate(arrays: Any, axis: Any = 0) -> Any:
    pieces = tuple(np.asarray(array) for array in arrays)
    if axis is None:
        return concatenate(tuple(flat(piece) for piece in pieces))
    first = pieces[0]
    number = axis_number(axis, first.ndim)
    total = 0
    for piece in pieces:
        if _replaced(piece.shape, number, 0) != _replaced(first.shape, number, 0):
            raise ValueError(
                f"cannot join arrays of shapes {first.shape} and {piece.shape} along axis {number}"
            )
        total += piece.shape[number]
    result = uninitialised(_replaced(first.shape, number, total), np.result_type(*pieces))
    start = 0
    for piece in pieces:
        place = along(result, number, slice(start, start + piece.shape[number]))
        assign(place[tuple(slice(n) for n in piece.shape)], piece)
        start += piece.shape[number]
    return result


def stack(arrays: Any, axis: Any = 0) -> Any:
    return concatenate(tuple(np.expand_dims(array, axis) for array in arrays), axis)


def vstack(tup: Any) -> Any:
    return concatenate(tuple(array[None] if array.ndim == 1 else array for array in tup))


def hstack(tup: Any) -> Any:
    return concatenate(tup, 0 if np.ndim(tup[0]) == 1 else 1)


def column_stack(tup: Any) -> Any:
    return concatenate(tuple(array[:, None] if array.ndim == 1 else array for array in tup), 1)


@at_compile_time
def _order(n: int) -> int:
    if not 0 <= n <= 4:
        raise ValueError(f"in a kernel, the order of diff is 0 to 4, not {n}")
    return n


def diff(a: Any, n: int = 1, axis: Any = -1) -> Any:
    number = axis_number(axis, a.ndim)
    for _ in tuple(range(_order(n))):
        count = extent(max(a.shape[number] - 1, 0))
        earlier = along(a, number, slice(count))
        later = along(along(a, number, slice(1, count + 1)), number, slice(count))
        a = later != earlier if a.dtype == np.bool_ else later - earlier
    return a


def flip(m: Any, axis: Any = None) -> Any:
    if axis is None:
        return m[(slice(None, None, -1),) * m.ndim]
    return along(m, axis_number(axis, m.ndim), slice(None, None, -1))


def roll(a: Any, shift: int, axis: Any = None) -> Any:
    if axis is None and a.ndim != 1:
        return roll(flat(a), shift).reshape(a.shape)
    number = 0 if axis is None else axis_number(axis, a.ndim)
    n = a.shape[number]
    cut = extent(-shift % max(n, 1))
    joined = concatenate((along(a, number, slice(cut, n)), along(a, number, slice(cut))), number)
    return along(joined, number, slice(n))


def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    source = flat(a) if axis is None else a
    number = 0 if axis is None else axis_number(axis, a.ndim)
    counts = np.broadcast_to(repeats, (source.shape[number],))
    if np.any(counts < 0):
        raise ValueError("the counts of repeat must not be negative")
    if not is_array(repeats):
        return along(source, number, generated(len(counts) * repeats, lambda k: k // max(repeats, 1)))
    places = np.empty(np.sum(counts), np.int64)
    filled = 0
    for i in range(len(counts)):
        for _ in range(counts[i]):
            places[filled] = i
            filled += 1
    return along(source, number, places)


def diag(v: Any) -> Any:
    if v.ndim == 2:
        return generated(min(v.shape), lambda i: v[i, i])
    if v.ndim != 1:
        raise ValueError("diag needs an array of one or two dimensions")
    return generated((len(v), len(v)), lambda i, j: v[i] if i == j else v.dtype.type(0))


def _triangle(m: Any, kept: Any) -> Any:
    return generated(m.shape, lambda *index: m[index] if kept(index[-1] - index[-2]) else m.dtype.type(0))


def triu(m: Any, k: int = 0) -> Any:
    return _triangle(m, lambda offset: offset >= k)


def tril(m: Any, k: int = 0) -> Any:
    return _triangle(m, lambda offset: offset <= k)
