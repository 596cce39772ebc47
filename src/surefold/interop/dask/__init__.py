"""The primitives over Dask arrays: lazy, and with the local result's bits however the array is chunked.

Each builds a graph of ordinary tasks, which call the local primitives on blocks. Dask schedules them.
"""

import dis
import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from surefold.interop.dask import counts, elementwise, folds, reductions, scans, sums
from surefold.interop.dask.layouts import as_operand
from surefold.support.inputs import fetch

LAZY: dict[str, Callable[..., Any]] = {
    "map": elementwise.map,
    "filter": elementwise.filter,
    "fill": elementwise.fill,
    "map_rows": elementwise.map_rows,
    "reduce": folds.reduce,
    "prod": folds.prod,
    "scan": scans.scan,
    "cumsum": sums.cumsum,
    "bincount": counts.bincount,
    **{name: functools.partial(reductions.reduce_with, name) for name in reductions.KINDS},
}


def call(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The lazy form of a library function, or NotImplemented if it has none."""
    if function.__name__ not in LAZY:
        return NotImplemented
    try:
        fn = inspect.signature(function).bind(*args, **kwargs).arguments.get("fn")
    except TypeError as error:
        raise TypeError(f"{function.__name__}(): {error}") from None
    if isinstance(fn := getattr(fn, "py_func", fn), FunctionType):
        _refuse_lazy_captures(fn)
    return LAZY[function.__name__](*map(as_operand, args), **{k: as_operand(v) for k, v in kwargs.items()})


def _refuse_lazy_captures(fn: FunctionType) -> None:
    """Every task would compute them again."""
    code = fn.__code__
    loaded = (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    captured = {name: fetch(fn, "global", name) for name in loaded}
    captured |= {name: fetch(fn, "cell", at) for at, name in enumerate(code.co_freevars)}
    for name, value in captured.items():
        if hasattr(type(value), "__dask_graph__"):
            cure = "compute() it first, or give it to sf.map as another operand"
            raise TypeError(f"the function captures `{name}`, which is lazy: {cure}")
