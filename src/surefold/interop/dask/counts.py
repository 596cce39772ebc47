"""`bincount`. Exact tables merge in any order; float weights are added in the local call's slabs."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from surefold.interop.calling import public
from surefold.interop.dask import layouts
from surefold.interop.dask.failures import fitted
from surefold.interop.dask.graphs import Call, Graph, on_host
from surefold.library.primitives import continuations
from surefold.library.primitives.counts import bins_for, slabs_for


def bincount(x: Any, weights: Any = None, minlength: Any = 0) -> da.Array:
    arrays = [layouts.as_lazy(each) for each in (x, weights) if each is not None]
    if isinstance(minlength, da.Array):
        raise TypeError("minlength cannot be lazy: compute() it first")
    model, weight = (layouts.example(each) for each in (arrays[0], None if weights is None else arrays[1]))
    is_plain = type(minlength) is int and minlength > 0  # Then the trial need not allocate it.
    dtype = public.bincount(model, weight, 0 if is_plain else minlength).dtype
    if not layouts.may_equal(arrays[0].shape, arrays[-1].shape):
        raise ValueError("bincount needs one weight for each element")
    graph = Graph("bincount")
    blocks = list(zip(*map(graph.blocks, layouts.aligned(arrays)), strict=True))
    if dtype.kind == "f":
        extent = graph.add(_wider, *graph.tree(_wider, [graph.add(_extent, parts[0]) for parts in blocks]))
        last = graph.chain(_add_weights, None, [(extent, *parts) for parts in blocks])[-1]
        call: Call = (_float_table, last, minlength)
    else:
        tables = graph.tree(_merge, [graph.add(_count, *parts) for parts in blocks])
        call = (_exact_table, graph.add(_merge, *tables), minlength)
    return graph.array([call], ((layouts.UNKNOWN,),), dtype)


class _Extent(NamedTuple):
    length: int
    least: int
    greatest: int


_EMPTY = _Extent(0, 0, -1)


def _extent(block: Any) -> _Extent:
    values = layouts.elements(block)
    if not len(values):
        return _EMPTY
    return _Extent(len(values), int(public.min(values)), int(public.max(values)))


def _wider(*extents: _Extent) -> _Extent:
    lengths, least, greatest = zip(*extents, strict=True)
    return _Extent(sum(lengths), min(least), max(greatest))


def _bins(extent: _Extent) -> int:
    """Raises what a local call would for a value that is negative or too large."""
    worst = extent.least if extent.least < 0 else extent.greatest
    return int(on_host(bins_for)([worst])) if extent.length else 0


def _count(block: Any, weights: Any = None) -> tuple[_Extent, NDArray[Any]]:
    """The extent of values that have no bins, and the table. Totals beyond 64 bits are Python's integers."""
    if weights is not None:
        layouts.require_same_lengths([len(block), len(weights)])
    try:
        return _EMPTY, public.bincount(block, weights)
    except (ValueError, MemoryError):
        return _extent(block), np.zeros(0, np.int64)
    except OverflowError:
        high, low = (public.bincount(block, half).astype(object) for half in divmod(weights, 2**32))
        return _EMPTY, high * 2**32 + low


def _merge(*parts: tuple[_Extent, NDArray[Any]]) -> tuple[_Extent, NDArray[Any]]:
    refused, tables = zip(*parts, strict=True)
    total = _padded(tables[0], max(map(len, tables)))
    for table in tables[1:]:
        both = total[: len(table)]
        if total.dtype != object and table.dtype != object:
            try:
                public.map(np.add, both, table, out=both)
                continue
            except OverflowError:
                pass
        total = total.astype(object)
        total[: len(table)] += table.astype(object)
    return _wider(*refused), total


def _padded(table: NDArray[Any], length: int) -> NDArray[Any]:
    return np.concatenate([table, np.zeros(max(0, length - len(table)), table.dtype)])


def _exact_table(part: tuple[_Extent, NDArray[Any]], minlength: int) -> NDArray[Any]:
    refused, table = part
    if refused.length:
        raise MemoryError(f"bincount has no room for {_bins(refused):,} bins")
    return _padded(fitted(table, np.int64), minlength)


class _Slabs(NamedTuple):
    position: int
    finished: NDArray[Any]
    current: NDArray[Any]


def _add_weights(before: _Slabs | None, extent: _Extent, block: Any, weights: Any) -> _Slabs:
    layouts.require_same_lengths([len(block), len(weights)])
    values, weights, bins = layouts.elements(block), layouts.elements(weights), _bins(extent)
    size = max(1, -(-extent.length // int(on_host(slabs_for)(extent.length, bins))))
    position, finished, current = before or (0, np.zeros(bins), np.zeros(bins))
    current, at = current.copy(), 0
    while at < len(values):
        stop = min(len(values), at + size - (position + at) % size)
        on_host(continuations.add_weights)(current, values[at:stop], weights[at:stop])
        if (position + stop) % size == 0:
            finished, current = public.map(np.add, finished, current), np.zeros(bins)
        at = stop
    return _Slabs(position + len(values), finished, current)


def _float_table(last: _Slabs, minlength: int) -> NDArray[Any]:
    return _padded(public.map(np.add, last.finished, last.current), minlength)
