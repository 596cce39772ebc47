"""Dask arrays as operands: their blocks in logical order, and local examples that stand for them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import handle_out
from numpy.typing import NDArray

from surefold.interop.columns import Column
from surefold.interop.containers import contents, native
from surefold.interop.dask.graphs import Graph, is_python_integer
from surefold.interop.dtypes import ONE_COLUMN
from surefold.interop.views import is_lazy, loaded, xarray_data

UNKNOWN = np.nan  # A chunk's size. Dask compares shapes by the identity of this object.


def as_operand(value: Any) -> Any:
    """A Dask series as an array, whose blocks are masked where it has nulls. Anything else as it is."""
    if type(value) is tuple:
        return tuple(map(as_operand, value))
    if isinstance(value, loaded("xarray", "DataArray", "Variable")):
        return xarray_data(value)
    if is_lazy(value) and da.array_expr_enabled():
        raise TypeError(
            "Surefold builds task graphs, which Dask's arrays do not take under array.query-planning:"
            " turn that setting off before dask.array is imported"
        )
    if isinstance(value, da.Array) or not is_lazy(value):
        return value
    if not hasattr(type(value), "map_partitions") or not hasattr(type(value), "ndim"):
        raise TypeError(f"a Dask {type(value).__name__} is not an array: make one with da.from_delayed")
    if value.ndim != 1:
        raise TypeError(ONE_COLUMN)
    dtype = _from_partition(value._meta).dtype
    blocks = [da.from_delayed(part, (UNKNOWN,), meta=np.empty(0, dtype)) for part in value.to_delayed()]
    graph = Graph("column")
    calls = [(_from_partition, graph.blocks(block)[0]) for block in blocks]
    return graph.array(calls, ((UNKNOWN,) * len(calls),), dtype)


def _from_partition(series: Any) -> NDArray[Any]:
    found = contents(series)
    if not isinstance(found, Column):
        return np.asarray(found)
    parts = [part if gaps is None else np.ma.array(part, mask=gaps) for part, gaps in found.chunks]
    return parts[0] if len(parts) == 1 else np.ma.concatenate(parts)  # type: ignore[no-untyped-call]


def as_lazy(value: Any) -> da.Array:
    if isinstance(value, da.Array):
        return value
    if contents(value) is None:
        raise TypeError(f"expected an array, not {type(value).__name__}")
    return da.from_array(elements(value), chunks=-1, name=False)


def example(value: Any, length: int = 0) -> Any:
    """A small local operand of the same type. A call on it finds the dtype, or raises at once."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [example(part, length) for part in value])
    if not isinstance(value, da.Array):
        return value
    if is_python_integer(value):
        return 1
    return np.ones((length,) * value.ndim, value.dtype)[()]


def elements(block: Any) -> NDArray[Any]:
    """A block as a NumPy array of numbers or times, none of which may be masked."""
    found = contents(block)
    values = found.joined() if isinstance(found, Column) else np.asarray(block if found is None else found)
    return values if values.dtype.kind in "Mm" else native(values)


def in_runs(x: da.Array, axes: tuple[int, ...]) -> da.Array:
    """Chunked so that each block holds consecutive positions along those axes. None grows much."""
    last = max((axis for axis in axes if x.numblocks[axis] > 1), default=0)
    if x.size == 0 or all(size <= 1 for axis in axes if axis < last for size in x.chunks[axis]):
        return x
    if any(math.isnan(x.shape[axis]) for axis in axes):
        return x.rechunk({axis: -1 for axis in axes[1:] if x.numblocks[axis] > 1})
    room, sizes = math.prod(x.chunksize[axis] for axis in axes), {}
    for axis in reversed(axes):
        sizes[axis] = max(1, min(room, x.shape[axis]))
        room //= x.shape[axis]
    return x.rechunk(sizes)


def in_whole_rows(x: da.Array) -> da.Array:
    split = {axis: -1 for axis in range(1, x.ndim) if x.numblocks[axis] > 1}
    if split and x.size > 0:
        split[0] = max(1, math.prod(x.chunksize) // math.prod(x.shape[1:]))
    return x.rechunk(split) if split else x


def flattened(x: da.Array) -> da.Array:
    if x.ndim == 1:
        return x
    x, graph = in_runs(x, tuple(range(x.ndim))), Graph("ravel")
    sizes = tuple(UNKNOWN if math.isnan(size) else size for size in _sizes(x, range(x.ndim)))
    return graph.array([(np.ravel, block) for block in graph.blocks(x).flat], (sizes,), x.dtype)


def strips(graph: Graph, x: da.Array, axes: tuple[int, ...]) -> Iterator[tuple[list[Any], list[Any]]]:
    """For each block of the other axes, the blocks along these, and how many positions each has."""
    sizes = _sizes(x, axes)
    for blocks in np.moveaxis(graph.blocks(x), axes, range(x.ndim - len(axes), x.ndim)).reshape(
        -1, len(sizes)
    ):
        yield list(blocks), sizes


def _sizes(x: da.Array, axes: Sequence[int]) -> list[Any]:
    return list(map(math.prod, itertools.product(*(x.chunks[axis] for axis in axes))))


def down_columns(values: NDArray[Any], axes: tuple[int, ...]) -> NDArray[Any]:
    """With those axes merged into the first."""
    if axes == (0,):
        return values
    moved = np.moveaxis(values, axes, range(len(axes)))
    return moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])


def aligned(arrays: Sequence[da.Array]) -> list[da.Array]:
    """With the same chunks along the axes that broadcast together."""
    if len(arrays) == 1:
        return list(arrays)
    for extents in itertools.zip_longest(*(x.shape[::-1] for x in arrays), fillvalue=1):
        if len({extent for extent in extents if extent != 1 and not math.isnan(extent)}) > 1:
            raise ValueError(f"shapes {' and '.join(str(x.shape) for x in arrays)} do not broadcast together")
    arrays = [
        da.empty(x.shape, dtype=x.dtype) if x.size == 0 else x for x in arrays
    ]  # Dask cannot align these.
    pairs = [part for x in arrays for part in (x, tuple(range(x.ndim))[::-1])]
    return list(da.unify_chunks(*pairs, warn=False)[1])


def require_same_lengths(lengths: Sequence[int]) -> None:
    """For blocks of arrays whose chunk sizes were unknown."""
    if len(set(lengths)) > 1:
        raise ValueError(
            "the chunks of these arrays differ in size: call compute_chunk_sizes() on each of them first"
        )


def may_equal(first: tuple[Any, ...], second: tuple[Any, ...]) -> bool:
    """Whether two shapes are alike as far as they are known."""
    return len(first) == len(second) and not any(abs(a - b) > 0 for a, b in zip(first, second, strict=True))


def require_lazy_out(out: Any) -> None:
    if out is not None and not isinstance(out, da.Array):
        raise TypeError(
            "a lazy result needs a Dask array for out=: fill another array with da.store(result, out)"
        )


def stored(result: da.Array, out: da.Array | None) -> da.Array:
    """Makes `out` stand for the result, as Dask's own `out=` does. Its former data is unchanged."""
    if out is None:
        return result
    if not may_equal(out.shape, result.shape):
        raise ValueError("out= does not have the shape of the result")
    out._chunks = result.chunks  # Dask would refuse sizes of which only one is known.
    handle_out(out, result)
    return out
