"""The primitives that are not reductions, as plain loops."""

import itertools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from surefold.oracle.grids import Grid, as_grid, elementwise, gathered, named, same_tuple
from surefold.oracle.reductions import summing_type, total
from surefold.oracle.scalars import (
    FLOAT64,
    INT64,
    NUMBERS,
    TYPES,
    DType,
    Function,
    Scalar,
    as_type,
    common_type,
    convert,
    dtype_of,
    merged,
    widened,
)
from surefold.oracle.sums import running_sums, slabs


def delivered(result: Grid, dtype: Any = None, out: Any = None) -> Grid:
    """The result, converted, and written to `out` only once all of it is known to fit."""
    if dtype is not None:
        result = result.astype(dtype)
    if out is None:
        return result
    if dtype is None:
        _refuse_dropping(result.kind.dtype, out)
    out[...] = result
    return out  # type: ignore[no-any-return]


def _refuse_dropping(dtype: DType, out: Grid) -> None:
    if dtype.kind in "fc" and not np.can_cast(dtype, out.kind.dtype, "same_kind"):
        raise TypeError(f"out= holds {out.dtype}, which would drop part of a {dtype}: pass dtype= to cast")


def map_(fn: Function, *arrays: Any, dtype: Any = None, out: Any = None) -> Any:
    operands = [each if isinstance(each, NUMBERS) else as_grid(each) for each in arrays]
    target = out.dtype if dtype is None and out is not None else dtype
    if target is None:
        result = elementwise(fn, *operands)
        return as_grid(result) if any(isinstance(each, Grid) for each in operands) else result

    def element(*row: Any) -> Scalar:
        """Converting each at once makes the first fault the one that is raised."""
        value = fn(*row)
        if dtype is None:
            _refuse_dropping(dtype_of(value), out)
        return convert(value, np.dtype(target))

    return delivered(as_grid(elementwise(element, *operands)), target, out)


def map_rows(fn: Function, matrix: Grid) -> Grid:
    for i, row in enumerate(matrix):
        if (returned := fn(i, row)) is not None:
            row[...] = returned
    return matrix


def fill(x: Grid, value: Any) -> Grid:
    x[...] = value
    return x


def filter_(fn: Function, x: Any) -> Grid:
    grid = as_grid(x)
    keep = np.array([bool(fn(value)) for value in grid.elements()], bool)
    return grid[Grid(keep.reshape(grid.shape))]  # type: ignore[no-any-return]


def _items(x: Any) -> list[Any]:
    if not isinstance(x, tuple):
        return as_grid(x).elements()
    grids = list(map(as_grid, x))
    if len({grid.shape for grid in grids}) > 1:
        raise ValueError(f"the arrays have different shapes: {', '.join(str(grid.shape) for grid in grids)}")
    return list(zip(*(grid.elements() for grid in grids), strict=True))


class _Probe:
    """Allows one use: being added to another probe."""

    def __add__(self, other: Any) -> Any:
        return _SUM if type(other) is _Probe and other is not self else NotImplemented

    def _refuse(self, *_: object) -> Any:
        raise TypeError

    __bool__ = __eq__ = __ne__ = _refuse


_SUM = object()


def _is_addition(fn: Function) -> bool:
    try:
        return fn(_Probe(), _Probe()) is _SUM
    except Exception:
        return False


def _held(initial: Any, state: Any) -> Any:
    """The state of a fold is a variable that starts as `initial` and is updated in a loop."""
    if isinstance(initial, tuple) and isinstance(state, tuple):
        return same_tuple(state, map(_held, initial, state))
    if not isinstance(initial, NUMBERS) or not isinstance(state, NUMBERS):
        return state
    kind = common_type(type(initial), type(state))
    return widened(not hasattr(initial, "dtype"), state if type(state) is kind else merged(state, kind))


def _with_python_integers(state: Any) -> Any:
    if isinstance(state, tuple):
        return same_tuple(state, map(_with_python_integers, state))
    return state.value if isinstance(state, Scalar) and state.dtype.kind in "iu" else state


def reduce(fn: Function, x: Any, initial: Any, associative: bool = False) -> Any:
    if isinstance(x, Grid) and x.kind.dtype.kind in "fc" and _is_addition(fn):
        return initial + total(x.terms(), x.kind)
    state = _held(initial, initial)
    for item in _items(x):
        state = _held(initial, fn(state, item))
    return _with_python_integers(state)


def scan(fn: Function, x: Any, dtype: Any = None, out: Any = None, associative: bool = False) -> Grid:
    if _is_addition(fn):
        return cumsum(x, None, dtype, out)
    grid = as_grid(x)
    prefixes = gathered(list(itertools.accumulate(grid.elements(), fn)), (-1,), grid.kind)
    return _delivered_whole(prefixes, dtype, out)


def cumsum(x: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Grid:
    grid = as_grid(x)
    if axis is None or grid.ndim == 0:
        grid, axis = grid.ravel(), axis or 0
    axis = normalize_axis_index(operator.index(axis), grid.ndim)
    if dtype is None and out is not None:
        _refuse_dropping(grid.kind.dtype, out)
        dtype = out.dtype
    kind = summing_type(grid.kind if dtype is None else TYPES[np.dtype(dtype)])
    in_groups = kind.dtype.kind == "f" and axis == grid.ndim - 1
    rows = grid.over(np.moveaxis(grid.data, axis, -1))
    sums: list[Any] = []
    for row in rows.reshape(-1, rows.shape[-1]) if rows.size else ():
        values = [as_type(value, kind) for value in row.elements()]
        sums += running_sums(values) if in_groups else itertools.accumulate(values)
    result = gathered(sums, rows.shape, kind)
    return _delivered_whole(result.over(np.moveaxis(result.data, -1, axis).copy()), dtype, out)


def _delivered_whole(result: Grid, dtype: Any, out: Any) -> Grid:
    if out is not None and out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {result.shape}")
    return delivered(result, result.dtype if dtype is None and out is None else dtype, out)


def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Grid:
    grid = as_grid(x)
    if grid.kind.dtype.kind not in "biu" and grid.size:
        raise TypeError(f"bincount counts integers, not {grid.dtype}: convert them with astype")
    bins = [int(value) for value in grid.elements()]
    if grid.ndim != 1 or min(bins, default=0) < 0 or minlength < 0:
        raise ValueError("bincount takes an array of rank 1, and neither it nor minlength may be negative")
    amounts = gathered([1] * len(bins), grid.shape) if weights is None else as_grid(weights)
    if amounts.shape != grid.shape:
        raise ValueError(f"the weights have shape {amounts.shape}, but the values have shape {grid.shape}")
    kind = TYPES[FLOAT64 if amounts.kind.dtype.kind == "f" else INT64]
    totals = [as_type(0, kind)] * max(max(bins, default=-1) + 1, operator.index(minlength))
    pairs = list(zip(bins, amounts.elements(), strict=True))
    for slab in slabs(pairs, max(bins, default=-1) + 1):
        own: dict[int, Any] = {}
        for at, amount in slab:
            own[at] = own.get(at, as_type(0, kind)) + amount
        for at, amount in own.items():
            totals[at] += amount
    return named(gathered(totals, (-1,), kind))  # type: ignore[no-any-return]


PRIMITIVES: dict[str, Function] = {
    "map": map_,
    "map_rows": map_rows,
    "fill": fill,
    "filter": filter_,
    "reduce": reduce,
    "scan": scan,
    "cumsum": cumsum,
    "bincount": bincount,
}
