"""NumPy's functions that rearrange, repeat and pad arrays, and that convert between kinds of index."""

import math
from typing import Any

import numpy as np

from surefold.library.arrays.creation import length
from surefold.library.arrays.indexing import along, axis_number
from surefold.library.arrays.reducing import as_tuple, unwrapped
from surefold.library.axes import axes_of, flat, pinned, refuse
from surefold.library.intrinsics import (
    at_compile_time,
    converted,
    extent,
    generated,
    is_array,
    prange,
    stored,
    uninitialised,
)


def _with_rank(rank: int, arrays: Any) -> Any:
    given = tuple(np.asarray(a) for a in arrays)
    made = tuple(a if a.ndim >= rank else a[(*(None,) * (rank - a.ndim), ...)] for a in given)
    return made[0] if len(made) == 1 else made


def atleast_1d(*arys: Any) -> Any:
    return _with_rank(1, arys)


def atleast_2d(*arys: Any) -> Any:
    return _with_rank(2, arys)


def flipud(m: Any) -> Any:
    return np.flip(m, 0)


def fliplr(m: Any) -> Any:
    return np.flip(m, 1)


@at_compile_time
def _quarter_turns(k: int) -> int:
    return k % 4


def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    if m.ndim < 2 or len(axes_of(m.ndim, tuple(axes))) != 2:
        raise ValueError("rot90 needs two axes")
    for _ in tuple(range(_quarter_turns(k))):
        m = np.swapaxes(np.flip(m, axes[1]), axes[0], axes[1])
    return m[:]


def fill_diagonal(a: Any, val: Any) -> None:
    refuse("in a kernel, fill_diagonal takes a matrix", unless=a.ndim == 2)
    values = flat(np.asarray(val)).copy()
    for i in range(min(a.shape) if len(values) else 0):
        a[i, i] = values[i % len(values)]


def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((arr, values), axis)


def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    source, number = (flat(arr), 0) if axis is None else (arr, axis_number(axis, arr.ndim))
    kept = np.ones(source.shape[number], np.bool_)
    places = np.arange(len(kept))
    if isinstance(obj, slice):
        refuse("in a kernel, delete takes positions or a mask; join the other slices with np.concatenate")
    elif np.asarray(obj).dtype == np.bool_:
        if np.shape(obj) != kept.shape:
            raise ValueError(f"a mask of shape {np.shape(obj)} does not match an axis of {len(kept)}")
        kept[:] = ~np.asarray(obj)
    else:
        kept[np.take(places, obj)] = False
    return along(source, number, np.flatnonzero(kept))


def tile(A: Any, reps: Any) -> Any:
    refuse("in a kernel, tile takes an integer or a tuple of them", unless=not is_array(reps))
    counts = as_tuple(reps)
    source = A[(*(None,) * max(len(counts) - A.ndim, 0), ...)]
    counts = (1,) * (source.ndim - len(counts)) + counts
    if min(counts) < 0:
        raise ValueError(f"cannot tile an array {counts} times")
    shape = tuple(length(n * count) for n, count in zip(source.shape, counts, strict=True))
    return generated(
        shape, lambda *index: source[tuple(i % n for i, n in zip(index, source.shape, strict=True))]
    )


@at_compile_time
def _padding(mode: str) -> str:
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise ValueError(
            f"in a kernel, pad has no mode {mode!r}: use constant, edge, wrap, reflect or symmetric"
        )
    return mode


def _source_of(i: int, n: int, mode: str) -> Any:
    """Where the element at `i` comes from, on an axis of length `n`."""
    if mode == "wrap":
        return i % n
    if mode in ("constant", "edge"):
        return min(max(i, 0), n - 1)
    period = max(2 * n - 2, 1) if mode == "reflect" else 2 * n
    return min(i % period, period - i % period - (mode == "symmetric"))


def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = ()) -> Any:
    is_given = not (isinstance(constant_values, tuple) and len(constant_values) == 0)
    filler = constant_values if is_given else 0
    refuse("in a kernel, constant_values is one number", unless=np.isscalar(filler))
    if is_given and mode != "constant":
        raise ValueError("constant_values goes only with the mode 'constant'")
    refuse("pad_width must hold integers", unless=np.asarray(pad_width).dtype.kind in "iu")
    table = np.broadcast_to(pad_width, (array.ndim, 2))
    if np.any(np.asarray(pad_width) < 0):
        raise ValueError("pad_width must not be negative")
    axes = axes_of(array.ndim, None)
    shape = tuple(length(array.shape[k] + int(table[k, 0]) + int(table[k, 1])) for k in axes)
    before = tuple(extent(table[k, 0]) for k in axes)
    if _padding(mode) == "constant":
        result = np.full(shape, filler, array.dtype)
        result[tuple(slice(before[k], before[k] + array.shape[k]) for k in axes)] = array
        return result
    if array.size == 0 and math.prod(shape) > 0:
        raise ValueError("an empty array can be padded only with a constant")
    return generated(
        shape,
        lambda *at: array[tuple(extent(_source_of(at[k] - before[k], array.shape[k], mode)) for k in axes)],
    )


def ix_(*args: Any) -> Any:
    lines = tuple(np.asarray(line) for line in args)
    for line in lines:
        if line.ndim != 1:
            raise ValueError("each argument of ix_ has one dimension")
    return _open_grid(tuple(np.flatnonzero(v) if v.dtype == np.bool_ else v for v in lines))


def _open_grid(lines: Any) -> Any:
    last = len(lines) - 1
    return tuple(flat(v)[(None,) * k + (slice(None),) + (None,) * (last - k)] for k, v in enumerate(lines))


@at_compile_time
def _is_cartesian(indexing: str) -> bool:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    return indexing == "xy"


def meshgrid(*xi: Any, indexing: str = "xy", sparse: Any = False) -> Any:
    lines = _open_grid(tuple(np.asarray(line) for line in xi))
    shape = tuple(line.size for line in lines)
    grids = lines if pinned(sparse) else tuple(np.broadcast_to(line, shape) for line in lines)
    swapped = _is_cartesian(indexing) and len(lines) > 1
    return tuple((np.swapaxes(grid, 0, 1) if swapped else grid).copy() for grid in grids)


def indices(dimensions: Any, dtype: Any = np.int64, sparse: Any = False) -> Any:
    lines = _open_grid(tuple(np.arange(length(n), dtype=dtype) for n in dimensions))
    if pinned(sparse):
        return tuple(line.copy() for line in lines)
    shape = tuple(line.size for line in lines)
    return np.stack(tuple(np.broadcast_to(line, shape) for line in lines))


def _row_by_row(n: Any, m: Any, columns_of: Any) -> Any:
    """The rows and columns of a matrix's elements, from where those of each row start and stop."""
    height, width = length(n), length(n if m is None else m)

    def span(row: Any) -> Any:
        return tuple(extent(min(max(end, 0), width)) for end in columns_of(row, width))

    count = filled = 0
    for row in range(height):
        count += span(row)[1] - span(row)[0]
    rows, columns = uninitialised(length(count), np.int64), uninitialised(length(count), np.int64)
    for row in range(height):
        start, stop = span(row)
        for k in prange(stop - start):
            rows[filled + k], columns[filled + k] = row, start + k
        filled = extent(filled + stop - start)
    return rows, columns


def triu_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return _row_by_row(n, m, lambda row, width: (row + int(k), width))


def tril_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return _row_by_row(n, m, lambda row, _: (0, row + int(k) + 1))


def unravel_index(indices: Any, shape: Any) -> Any:
    refuse("flat indices are integers", unless=indices.dtype.kind in "biu")
    extents = as_tuple(shape)
    if np.any((indices < 0) | (indices >= math.prod(extents))) or min(extents) < 0:
        raise ValueError(f"a flat index is outside an array of shape {extents}")
    wide = unwrapped(converted(indices, np.int64))
    return tuple(wide // math.prod(extents[k + 1 :]) % n for k, n in enumerate(extents))


def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    result: Any = np.int64(0)
    for given, n in zip(multi_index, dims, strict=True):
        index = unwrapped(np.asarray(given))
        refuse("indices are integers", unless=index.dtype.kind in "biu")
        if np.any((index < 0) | (index >= n)):
            raise ValueError(f"an index is outside an array of shape {dims}")
        result = result * n + index
    return result


def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    refuse("take_along_axis needs indices of the array's rank", unless=np.ndim(indices) == arr.ndim)
    if indices.dtype.kind not in "iu":
        raise IndexError("take_along_axis needs integer indices")
    number = axis_number(axis, arr.ndim)
    places = _open_grid(tuple(np.arange(n) for n in arr.shape))
    return arr[(*places[:number], np.take(np.arange(arr.shape[number]), indices), *places[number + 1 :])]


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    refuse("select needs one choice for each condition", unless=len(condlist) == len(choicelist))
    if len(condlist) == 0:
        raise ValueError("select needs at least one condition")
    choices = tuple(
        choice if np.isscalar(choice) else np.asarray(choice) for choice in (*choicelist, default)
    )
    dtype = np.result_type(*choices)
    result = converted(choices[-1], dtype)
    for condition, choice in zip(condlist[::-1], choices[-2::-1], strict=True):
        refuse("the conditions of select are bools", unless=np.asarray(condition).dtype == np.bool_)
        result = np.where(condition, converted(choice, dtype), result)
    return result


def atleast_3d(*arys: Any) -> Any:
    planes = tuple(np.atleast_2d(a) for a in arys)
    made = tuple(a if a.ndim > 2 else a[..., None] for a in planes)
    return made[0] if len(made) == 1 else made


def broadcast_shapes(*args: Any) -> Any:
    total = np.zeros((), np.bool_)
    for shape in args:
        total = total | np.broadcast_to(False, shape)
    return total.shape


def broadcast_arrays(*args: Any) -> Any:
    arrays = tuple(np.asarray(a) for a in args)
    shape = broadcast_shapes(*(a.shape for a in arrays))
    return tuple(np.broadcast_to(a, shape) for a in arrays)


def tri(N: int, M: Any = None, k: int = 0, dtype: Any = np.float64) -> Any:
    shape = length(max(N, 0)), length(max(N if M is None else M, 0))
    return generated(shape, lambda i, j: converted(j - i <= k, dtype))


def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    refuse("the condition has one dimension", unless=condition.ndim == 1)
    return np.take(a, np.flatnonzero(condition), axis)


def put(a: Any, ind: Any, v: Any) -> None:
    refuse("put() changes an array", unless=is_array(a))
    refuse("the indices must be integers", unless=ind.dtype.kind in "iub")
    places, values = stored(ind.flatten().astype(np.int64)), stored(v.flatten().astype(a.dtype))
    if len(places) and not a.size:
        raise IndexError("cannot replace elements of an empty array")
    for k in range(len(places) if len(values) else 0):
        if not -a.size <= places[k] < a.size:
            raise IndexError(f"index {places[k]} is outside 0..{a.size - 1}")
        a.flat[places[k] % a.size] = values[k % len(values)]


def diag_indices(n: Any, ndim: Any = 2) -> Any:
    return (stored(np.arange(n)),) * ndim


def diag_indices_from(arr: Any) -> Any:
    if arr.ndim < 2 or arr.shape != (len(arr),) * arr.ndim:
        raise ValueError("expected an array of two or more dimensions, all of equal length")
    return diag_indices(len(arr), arr.ndim)


def triu_indices_from(arr: Any, k: int = 0) -> Any:
    return triu_indices(_matrix(arr).shape[0], k, _matrix(arr).shape[1])


def tril_indices_from(arr: Any, k: int = 0) -> Any:
    return tril_indices(_matrix(arr).shape[0], k, _matrix(arr).shape[1])


def _matrix(arr: Any) -> Any:
    if arr.ndim != 2:
        raise ValueError("input array must be 2-d")
    return arr


def diagflat(v: Any, k: int = 0) -> Any:
    return np.diag(flat(v), k)


def resize(a: Any, new_shape: Any) -> Any:
    shape = tuple(length(n) for n in as_tuple(new_shape))
    values, result = flat(a), np.zeros(shape, a.dtype)
    line = flat(result)
    for i in range(len(line) if len(values) else 0):
        line[i] = values[i % len(values)]
    return result


def extract(condition: Any, arr: Any) -> Any:
    return np.take(flat(arr), np.flatnonzero(condition))


def trim_zeros(filt: Any, trim: str = "fb") -> Any:
    if not isinstance(filt, np.ndarray) or filt.ndim != 1:
        raise TypeError("in a kernel, trim_zeros takes an array of one dimension")
    if trim.lower() not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    first, last = 0, len(filt)
    while trim.lower() != "b" and first < last and filt[first] == 0:
        first += 1
    while trim.lower() != "f" and first < last and filt[last - 1] == 0:
        last -= 1
    return filt[first:last]


def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    refuse("in a kernel, insert takes one axis: use np.concatenate", unless=axis is None or arr.ndim == 1)
    source, places = flat(arr), flat(np.asarray(obj))
    refuse(
        "in a kernel, insert takes integer positions", unless=places.dtype.kind in "iu" and np.ndim(obj) < 2
    )
    axis_number(0 if axis is None else axis, 1)
    given = np.asarray(values, arr.dtype)
    refuse("in a kernel, insert takes values of one dimension", unless=given.ndim < 2)
    count = given.size if len(places) == 1 else len(places)
    if np.any((places < -len(source)) | (places > len(source))):
        raise IndexError(f"a position is out of bounds for an axis of {len(source)}")
    at = np.broadcast_to(np.where(places < 0, places + len(source), places).astype(np.int64), (count,))
    news, order = np.broadcast_to(given, (count,)), np.argsort(at, kind="stable")
    result, is_old = np.empty(len(source) + count, arr.dtype), np.ones(len(source) + count, np.bool_)
    for k in range(count):
        result[at[order[k]] + k], is_old[at[order[k]] + k] = news[order[k]], False
    result[is_old] = source
    return result
