"""Calls of primitives on data that is not one plain array: chunks, nulls, masks and times."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.interop import chunked, times
from surefold.interop.calling import primitive
from surefold.interop.columns import Chunk, Column
from surefold.interop.containers import contents, is_on_gpu, native
from surefold.interop.sparse import REDUCTIONS, reduce_sparse
from surefold.interop.views import is_lazy
from surefold.library.registry.primitives import primitive_for
from surefold.support.container_kinds import SPARSE_CURE


def route(dispatcher: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The call's result, or NotImplemented if it is an ordinary call."""
    function = dispatcher.py_func
    if (entry := primitive_for(function)) is None:
        return NotImplemented
    name = entry.name
    if (sparse := sys.modules.get("scipy.sparse")) and any(map(sparse.issparse, (*args, *kwargs.values()))):
        if name in REDUCTIONS and len(args) == 1 and not kwargs:
            return reduce_sparse(name, args[0])
        raise TypeError(f"in {name}(), {SPARSE_CURE}")
    if "dask" in sys.modules and _has_lazy((*args, *kwargs.values())):
        from surefold.interop import dask as on_dask

        return on_dask.call(entry, function, args, kwargs)
    if not (entry.is_reduction or entry.takes_times):
        return NotImplemented
    if not args:
        if "x" not in kwargs:
            return NotImplemented
        kwargs = kwargs.copy()
        args = (kwargs.pop("x"),)
    data, *rest = args
    if isinstance(data, (list, range)) or hasattr(type(data), "__surefold_host__") or is_on_gpu(data):
        return NotImplemented
    try:
        found = contents(data)
    except TypeError:  # Decimals and strings have reductions of their own. If not, a compile says why.
        return NotImplemented
    if found is None or (found is data and found.dtype.kind not in "Mm"):
        return NotImplemented
    is_time = found.dtype.kind in "Mm"
    if name != "fill" and not is_time and (isinstance(found, np.ndarray) or found.is_plain):
        return primitive(name)(native(_whole(found)), *rest, **kwargs)
    if entry.is_reduction:
        return _reduction(name, found, *rest, **kwargs)
    if not is_time:
        return NotImplemented
    if name == "cumsum":
        return times.cumsum_times(_whole(found), *rest, **kwargs)
    times.fill_times(_whole(found), *rest, **kwargs)
    return data


def _has_lazy(values: tuple[Any, ...]) -> bool:
    return any(_has_lazy(v) if isinstance(v, tuple) else is_lazy(v) for v in values)


def _reduction(name: str, found: NDArray[Any] | Column, axis: Any = None, keepdims: bool = False) -> Any:
    is_time = found.dtype.kind in "Mm" and name in times.ORDERING | times.ADDING | times.TESTING
    column = found if isinstance(found, Column) else Column([Chunk(found)])
    rank = column.chunks[0].values.ndim
    complete = all(chunk.missing is None for chunk in column.chunks)
    whole = axis is None or (rank == 1 and axis in (0, -1))
    if not (whole and name in (chunked.WITHOUT_JOINING if complete else chunked.SKIPPING)):
        joined = column.joined()
        if is_time:
            return times.reduce_times(name, Column([Chunk(joined)]), axis, keepdims)
        return primitive(name)(native(joined), axis, keepdims)
    if is_time:
        result = times.reduce_times(name, column, None, False)
    else:
        chunks = [Chunk(native(chunk.values), chunk.missing) for chunk in column.chunks]
        result = chunked.reduce_column(name, column._replace(chunks=chunks))
    return _as_array(result, column.dtype, rank) if keepdims else result


def _whole(found: NDArray[Any] | Column) -> NDArray[Any]:
    return found.joined() if isinstance(found, Column) else found


def _as_array(result: Any, source: np.dtype[Any], rank: int) -> NDArray[Any]:
    dtype = (np.uint64 if source.kind == "u" else np.int64) if type(result) is int else None
    return np.array(result, dtype).reshape((1,) * rank)
