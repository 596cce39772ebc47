"""Arrays made from the pieces of others."""

from typing import Any

import numpy as np

from surefold.library.arrays.creation import length
from surefold.library.arrays.indexing import along, axis_number
from surefold.library.arrays.reducing import as_tuple
from surefold.library.axes import axes_of, flat, is_transposed, refuse
from surefold.library.intrinsics import at_compile_time, extent, generated, is_array, listed, uninitialised
from surefold.library.primitives.maps import assign


def _replaced(items: Any, axis: int, item: Any) -> Any:
    return (*items[:axis], item, *items[axis + 1 :])


def _several(arrays: Any) -> Any:
    refuse("the arrays to join go in one tuple, as in np.vstack((a, b))", unless=not is_array(arrays))
    return tuple(np.asarray(array) for array in arrays)


def _are_transposed(pieces: Any) -> Any:
    """A constant."""
    return not pieces or (is_transposed(pieces[0]) and _are_transposed(pieces[1:]))


def concatenate(arrays: Any, axis: Any = 0) -> Any:
    pieces = _several(arrays)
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
    shape, dtype = _replaced(first.shape, number, total), np.result_type(*pieces)
    result = uninitialised(shape[::-1], dtype).T if _are_transposed(pieces) else uninitialised(shape, dtype)
    start = 0
    for piece in pieces:
        place = along(result, number, slice(start, start + piece.shape[number]))
        assign(place[tuple(slice(n) for n in piece.shape)], piece)
        start += piece.shape[number]
    return result


def stack(arrays: Any, axis: Any = 0) -> Any:
    return concatenate(tuple(np.expand_dims(array, axis) for array in _several(arrays)), axis)


def vstack(tup: Any) -> Any:
    return concatenate(tuple(np.atleast_2d(array) for array in _several(tup)))


def hstack(tup: Any) -> Any:
    pieces = tuple(np.atleast_1d(array) for array in _several(tup))
    return concatenate(pieces, 0 if pieces[0].ndim == 1 else 1)


def dstack(tup: Any) -> Any:
    return concatenate(tuple(np.atleast_2d(a)[..., None] if np.ndim(a) < 3 else a for a in _several(tup)), 2)


def column_stack(tup: Any) -> Any:
    return concatenate(
        tuple(np.atleast_2d(array).T if array.ndim < 2 else array for array in _several(tup)), 1
    )


@at_compile_time
def _order(n: int) -> int:
    if not 0 <= n <= 4:
        raise ValueError(f"in a kernel, the order of diff is 0 to 4, not {n}")
    return n


def diff(a: Any, n: int = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    if _order(n) == 0:
        return a
    number = axis_number(axis, a.ndim)
    if prepend is not None or append is not None:
        edge = _replaced(a.shape, number, 1)
        pieces = (piece for piece in (prepend, a, append) if piece is not None)
        a = concatenate(tuple(v if np.ndim(v) else np.broadcast_to(v, edge) for v in pieces), number)
    for _ in tuple(range(_order(n))):
        count = extent(max(a.shape[number] - 1, 0))
        earlier = along(a, number, slice(count))
        later = along(along(a, number, slice(1, count + 1)), number, slice(count))
        a = later != earlier if a.dtype == np.bool_ else later - earlier
    return a


def flip(m: Any, axis: Any = None) -> Any:
    for number in axes_of(m.ndim, axis):
        m = along(m, number, slice(None, None, -1))
    return m[:] if m.ndim else m[()]


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    shifts, axes = as_tuple(shift), as_tuple(axis)
    refuse("roll needs an axis", unless=len(axes) > 0)
    if len(axes) == 1:
        return _rolled(a, sum(int(by) for by in shifts), axes[0])
    for by, number in zip(shifts * len(axes) if len(shifts) == 1 else shifts, axes, strict=True):
        a = _rolled(a, int(by), number)
    return a


def _rolled(a: Any, shift: int, axis: Any) -> Any:
    if axis is None and a.ndim != 1:
        return _rolled(flat(a), shift, None).reshape(a.shape)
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
    if not is_array(repeats) and np.ndim(repeats) == 0:
        return along(source, number, generated(len(counts) * repeats, lambda k: k // max(repeats, 1)))
    places = np.empty(np.sum(counts), np.int64)
    filled = 0
    for i in range(len(counts)):
        for _ in range(counts[i]):
            places[filled] = i
            filled += 1
    return along(source, number, places)


def diagonal_matrix(v: Any, k: int = 0) -> Any:
    down, across = max(-k, 0), max(k, 0)
    if v.ndim != 1:
        raise ValueError("diag needs an array of one or two dimensions")
    n = length(len(v) + down + across)
    return generated((n, n), lambda i, j: v[min(i, j)] if j - i == k else v.dtype.type(0))


def _triangle(m: Any, kept: Any) -> Any:
    full = np.broadcast_to(m, (len(m), len(m))) if m.ndim == 1 else m
    return generated(full.shape, lambda *at: full[at] if kept(at[-1] - at[-2]) else m.dtype.type(0))


def triu(m: Any, k: int = 0) -> Any:
    return _triangle(m, lambda offset: offset >= k)


def tril(m: Any, k: int = 0) -> Any:
    return _triangle(m, lambda offset: offset <= k)


@at_compile_time
def _cuts(sections: Any) -> tuple[int, ...]:
    if sections <= 0:
        raise ValueError("number sections must be larger than 0.")
    return tuple(range(1, int(sections)))


def _clamped(place: Any, n: int) -> Any:
    return min(max(place + n if place < 0 else place, 0), n)


def _split_at(ary: Any, places: Any, axis: int) -> Any:
    """Only the running code knows how many parts there are, so they go in a list on the heap."""
    refuse(
        "the places of a split must be a 1-d array of integers",
        places.ndim == 1 and places.dtype.kind in "iu",
    )
    n, start, parts = ary.shape[axis], 0, list()  # noqa: C408 (a display would be a tuple)
    for k in range(len(places) + 1):
        stop = _clamped(int(places[k]), n) if k < len(places) else n
        parts.append(along(ary, axis, slice(extent(start), extent(max(start, stop)))))
        start = stop
    return parts


def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    refuse("in a kernel, only an array can be split", unless=is_array(ary))
    given, number = indices_or_sections, axis_number(axis, ary.ndim)
    n = ary.shape[number]
    if is_array(given):
        return _split_at(ary, given, number)
    if np.isscalar(given):
        count = len(_cuts(given)) + 1
        places = tuple(k * (n // count) + min(k, n % count) for k in _cuts(given))
    else:
        places = tuple(_clamped(place, n) for place in given)
    bounds = zip((0, *places), (*places, n), strict=True)
    return listed(tuple(along(ary, number, slice(extent(a), extent(max(a, b)))) for a, b in bounds))


def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    if np.isscalar(indices_or_sections) and ary.shape[axis_number(axis, ary.ndim)] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections, 1 if ary.ndim > 1 else 0)


def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    if ary.ndim < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split(ary, indices_or_sections, 0)
