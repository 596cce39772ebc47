"""`cumsum`. Where the grouping allows, blocks are summed side by side, and only carries go in a chain."""

import math
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from surefold.interop import times
from surefold.interop.calling import public
from surefold.interop.dask import elementwise, layouts
from surefold.interop.dask.failures import Outcome, attempt, counting_from
from surefold.interop.dask.graphs import Call, Graph, on_host
from surefold.library.axes import BLOCK
from surefold.library.primitives import continuations


def cumsum(x: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> da.Array:
    layouts.require_lazy_out(out)
    x = layouts.as_lazy(x)
    model = np.zeros((1,) * x.ndim, x.dtype)
    natural = public.cumsum(model, axis, dtype)
    if out is not None:
        public.cumsum(model, axis, dtype, np.empty(natural.shape, out.dtype))
    dtype = out.dtype if dtype is None and out is not None else natural.dtype
    if axis is None or x.ndim == 0:
        x, axis = layouts.flattened(x), 0
    axis = normalize_axis_index(axis, x.ndim)
    return converted_into(_durations(x, axis) if dtype.kind == "m" else _numbers(x, axis, dtype), out)


def converted_into(result: da.Array, out: da.Array | None) -> da.Array:
    if out is not None and out.dtype != result.dtype:
        result = elementwise.map(_same, result, dtype=out.dtype)
    return layouts.stored(result, out)


def _same(value: Any) -> Any:
    return value


def _durations(x: da.Array, axis: int) -> da.Array:
    spoiled = _numbers(np.isnat(x), axis, np.dtype(np.int64)) > 0
    sums = _numbers(da.where(spoiled, 0, x.astype(np.int64)), axis, np.dtype(np.int64))
    unit = x.dtype.newbyteorder("=")
    return da.map_blocks(times.as_running_sums, sums, spoiled, unit, meta=np.empty((0,) * x.ndim, unit))


def _numbers(x: da.Array, axis: int, dtype: np.dtype[Any]) -> da.Array:
    graph = Graph("cumsum")
    across = axis == x.ndim - 1 and dtype.kind != "c"
    is_exact = x.dtype.kind in "biu" and dtype.kind in "iu"
    in_parallel = across and (is_exact or dtype.kind == "f")
    calls: list[Call] = []
    for blocks, sizes in layouts.strips(graph, x, (axis,)):
        if not in_parallel:
            step = _next_across if across else _next_down
            calls += graph.chain_with_results(step, None, [(block, axis, dtype) for block in blocks])
            continue
        starts = [0] * len(blocks) if is_exact else graph.starts(blocks[:-2], sizes[:-2], (axis,))
        summaries = [graph.add(_summary, *pair, dtype) for pair in zip(blocks[:-1], starts, strict=False)]
        carries = graph.prefixes(_carry, None, summaries)
        calls += [(_running, carry, block, dtype) for carry, block in zip(carries, blocks, strict=True)]
    surely_fits = x.dtype.itemsize <= 4 and np.can_cast(x.dtype, dtype) and dtype.itemsize == 8
    if in_parallel and is_exact and not (surely_fits and x.shape[axis] < 2**31):
        calls = graph.in_order([(_attempted, *call[1:]) for call in calls], (len(calls),), numbered=False)
    others = [count for other, count in enumerate(x.numblocks) if other != axis]
    order = np.moveaxis(np.arange(len(calls)).reshape(*others, x.numblocks[axis]), -1, axis)
    return graph.array([calls[number] for number in order.flat], x.chunks, dtype)


class _Carry(NamedTuple):
    """For each line, the sum of the whole blocks of the float grouping so far, and the elements after them.

    Integer sums wrap. If a true one does not fit, the block that it ends has raised.
    """

    length: int
    sums: NDArray[Any]
    loose: NDArray[Any]


class _Summary(NamedTuple):
    length: int
    head: NDArray[Any]
    sums: NDArray[Any]
    tail: NDArray[Any]


def _lines(block: Any) -> NDArray[Any]:
    return layouts.elements(block).reshape(math.prod(block.shape[:-1]), block.shape[-1])


def _nothing(shape: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The zero that changes no sum, not even the sign of another zero."""
    zeros = np.zeros(shape, dtype)
    return -zeros if dtype.kind in "fc" else zeros


def _summary(block: Any, start: int, dtype: np.dtype[Any]) -> _Summary:
    lines = _lines(block)
    length = lines.shape[1]
    if dtype.kind != "f":
        none = lines[:, :0].copy()
        return _Summary(
            length, none, on_host(continuations.wrapped_totals)(lines, dtype)[:, np.newaxis], none
        )
    first = min(-start % BLOCK, length)
    sums = on_host(continuations.block_sums)(lines[:, first:], dtype)
    return _Summary(length, lines[:, :first].copy(), sums, lines[:, first + BLOCK * sums.shape[1] :].copy())


def _carry(before: _Carry | None, summary: _Summary) -> _Carry:
    dtype = summary.sums.dtype
    length, sums, loose = before or (0, _nothing(len(summary.sums), dtype), summary.head[:, :0])
    loose, terms = np.hstack([loose, summary.head]), [sums[:, np.newaxis], summary.sums]
    if loose.shape[1] == BLOCK:
        terms.insert(1, on_host(continuations.block_sums)(loose, dtype))
        loose = loose[:, :0]
    with np.errstate(all="ignore"):
        sums = np.add.accumulate(np.hstack(terms), axis=1, dtype=dtype)[:, -1].copy()
    return _Carry(length + summary.length, sums, np.hstack([loose, summary.tail]))


def _running(before: _Carry | None, block: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    lines = _lines(block)
    length, sums, loose = before or (0, _nothing(len(lines), dtype), lines[:, :0])
    target = on_host(continuations.blank)(lines.shape, dtype)
    first = min(-loose.shape[1] % BLOCK, lines.shape[1])
    if first:
        shared = np.hstack([loose, lines[:, :first]])
        found = np.empty(shared.shape, dtype)
        on_host(continuations.sums_across)(shared, found, sums)
        target[:, :first], sums = found[:, -first:], found[:, -1].copy()
    with counting_from(length):
        on_host(continuations.sums_across)(lines[:, first:], target[:, first:], sums)
    return np.reshape(target, block.shape)


def _attempted(before: _Carry | None, block: Any, dtype: np.dtype[Any]) -> Outcome:
    return attempt(block.shape, _running, before, block, dtype)


def _next_across(before: _Carry | None, block: Any, _: int, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    target = _running(before, block, dtype)
    if not block.shape[-1]:
        return target, before
    length = (before.length if before else 0) + block.shape[-1]
    return target, _Carry(length, _lines(target)[:, -1].copy(), _lines(block)[:, :0].copy())


def _next_down(before: Any, block: Any, axis: int, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    shape = math.prod(block.shape[:axis]), block.shape[axis], math.prod(block.shape[axis + 1 :])
    target, sums = np.empty(shape, dtype), _nothing(shape[::2], dtype) if before is None else before.copy()
    on_host(continuations.sums_down)(layouts.elements(block).reshape(shape), target, sums)
    return target.reshape(block.shape), sums
