"""The primitives over Dask arrays: lazy, and with the local result's bits however the array is chunked.

Each builds a graph of ordinary tasks, which call the local primitives on blocks. Dask schedules them.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from surefold.on_dask import counts, elementwise, folds, reductions, scans, sums
from surefold.on_dask.layouts import as_operand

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
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{function.__name__}(): {error}") from None
    return LAZY[function.__name__](*map(as_operand, args), **{k: as_operand(v) for k, v in kwargs.items()})
