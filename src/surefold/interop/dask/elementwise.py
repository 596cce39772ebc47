"""The primitives whose blocks need nothing from one another, but for the order of their exceptions."""

import math
from typing import Any

import dask.array as da
import numpy as np

from surefold.interop.calling import Function, public
from surefold.interop.containers import contents
from surefold.interop.dask import layouts
from surefold.interop.dask.failures import Outcome, alone, attempt
from surefold.interop.dask.graphs import Call, Graph, is_python_integer, on_host
from surefold.interop.dask.layouts import UNKNOWN, example
from surefold.interop.times import has_times
from surefold.library.primitives import continuations


def map(fn: Function, *arrays: Any, dtype: Any = None, out: Any = None) -> da.Array:
    layouts.require_lazy_out(out)
    operands = [_lazy_unless_scalar(value) for value in arrays]
    if out is not None and operands:
        operands[0] = _covering(operands, out)
    examples = [example(value) for value in operands]
    rank = max((np.ndim(value) for value in examples), default=0)
    model = np.empty((0,) * max(rank, 1), out.dtype) if out is not None else None
    if not rank and examples:  # So that `fn` does not run on a made-up number.
        examples[0] = np.empty(0, np.asarray(examples[0]).dtype)
    result_dtype = public.map(fn, *examples, dtype=dtype, out=model).dtype
    may_fail = (
        out is not None
        or has_times(tuple(examples))
        or on_host(continuations.map_may_fail)(fn, result_dtype, *examples)
    )

    graph = Graph("map")
    operands = [graph.value(x) if isinstance(x, da.Array) and is_python_integer(x) else x for x in operands]
    places = [k for k, value in enumerate(operands) if isinstance(value, da.Array)]
    for place, x in zip(places, layouts.aligned([operands[k] for k in places]), strict=True):
        operands[place] = x
    chunks = tuple(_chunks_along([operands[k] for k in places], axis) for axis in range(-rank, 0))
    grid = tuple(len(sizes) for sizes in chunks)
    unknown = tuple(
        (axis, tuple(k for k in places if operands[k].ndim >= -axis and operands[k].shape[axis] != 1))
        for axis in range(-rank, 0)
        if math.isnan(sum(chunks[axis]))
    )
    function = graph.function(fn)
    blocks = {k: np.broadcast_to(graph.blocks(operands[k]), grid) for k in places}
    calls: list[Call] = [
        (
            *(_mapped, function, dtype, None if out is None else out.dtype, unknown),
            *(blocks[k][index] if k in blocks else value for k, value in enumerate(operands)),
        )
        for index in np.ndindex(grid)
    ]
    return layouts.stored(graph.array(_delivered(graph, calls, grid, may_fail), chunks, result_dtype), out)


def _lazy_unless_scalar(value: Any) -> Any:
    if isinstance(value, da.Array):
        return value
    return value if contents(value) is None else layouts.as_lazy(value)


def _covering(operands: list[Any], out: da.Array) -> Any:
    """The first operand, broadcast to the shape of `out` unless one of them has it."""
    if any(isinstance(x, da.Array) and layouts.may_equal(x.shape, out.shape) for x in operands):
        return operands[0]
    return da.broadcast_to(operands[0], out.shape)


def _chunks_along(arrays: list[da.Array], axis: int) -> tuple[Any, ...]:
    candidates: list[tuple[Any, ...]] = [x.chunks[axis] for x in arrays if x.ndim >= -axis]
    return max(candidates, key=lambda sizes: (len(sizes), sizes != (1,)))


def _mapped(fn: Function, dtype: Any, out_dtype: Any, unknown: Any, *blocks: Any) -> Outcome:
    for axis, places in unknown:
        layouts.require_same_lengths([blocks[k].shape[axis] for k in places])
    shape = np.broadcast_shapes(*(getattr(block, "shape", ()) for block in blocks))
    out = None if out_dtype is None else np.empty(shape, out_dtype)
    return attempt(shape, public.map, fn, *blocks, dtype=dtype, out=out)


def _delivered(graph: Graph, calls: list[Call], grid: tuple[int, ...], may_fail: bool) -> list[Call]:
    return graph.in_order(calls, grid) if may_fail else [(alone, *call) for call in calls]


def filter(fn: Function, x: Any) -> da.Array:
    x, graph = layouts.flattened(layouts.as_lazy(x)), Graph("filter")
    dtype = public.filter(fn, example(x)).dtype
    function = graph.function(fn)
    calls: list[Call] = [(_filtered, function, block) for block in graph.blocks(x)]
    calls = _delivered(
        graph, calls, x.numblocks, has_times(x) or on_host(continuations.filter_may_fail)(fn, example(x))
    )
    return graph.array(calls, ((UNKNOWN,) * len(calls),), dtype)


def _filtered(fn: Function, block: Any) -> Outcome:
    return attempt(block.shape, public.filter, fn, block)


def fill(x: Any, value: Any) -> da.Array:
    if not isinstance(x, da.Array):
        raise TypeError("fill cannot put a lazy value in a local array: compute() it first")
    public.fill(np.empty(1, x.dtype), example(value, 1))
    graph = Graph("fill")
    given = graph.value(value)
    if math.isnan(x.size):
        calls: list[Call] = [(_filled_like, block, given) for block in graph.blocks(x).flat]
    else:
        shapes = (
            tuple(sizes[k] for sizes, k in zip(x.chunks, at, strict=True)) for at in np.ndindex(x.numblocks)
        )
        calls = [(_filled, shape, x.dtype, given) for shape in shapes]
    return layouts.stored(graph.array(calls, x.chunks, x.dtype), x)


def _filled(shape: tuple[int, ...], dtype: Any, value: Any) -> Any:
    return public.fill(np.empty(shape, dtype), value)


def _filled_like(block: Any, value: Any) -> Any:
    return _filled(block.shape, block.dtype, value)


def map_rows(fn: Function, matrix: da.Array) -> da.Array:
    public.map_rows(fn, np.empty((0, *[2] * (matrix.ndim - 1)) if matrix.ndim else (), matrix.dtype))
    rows, graph = layouts.in_whole_rows(matrix), Graph("map_rows")
    function, blocks = graph.function(fn), list(graph.blocks(rows).flat)
    starts = graph.starts(blocks[:-1], rows.chunks[0][:-1], (0,))
    calls = [(_with_rows, function, block, start) for block, start in zip(blocks, starts, strict=True)]
    return layouts.stored(graph.array(graph.in_order(calls, (len(calls),)), rows.chunks, rows.dtype), matrix)


def _with_rows(fn: Function, block: Any, start: int) -> Outcome:
    """On a copy, since a block may be read by other tasks, or by this one again."""
    return attempt(
        block.shape[:1], on_host(continuations.rows_from), fn, layouts.elements(block).copy(), start
    )
