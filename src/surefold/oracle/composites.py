"""NumPy's functions and our intrinsics that do arithmetic, in terms of the device's, which never wraps."""

from typing import Any

import numpy as np

from surefold.library import intrinsics
from surefold.library.arrays.quantiles import PICKING
from surefold.oracle.grids import Grid, as_grid, elementwise
from surefold.oracle.reductions import REDUCTIONS, dot, summing_type
from surefold.oracle.scalars import (
    NUMBERS,
    PYTHON_NUMBERS,
    Function,
    Scalar,
    as_type,
    common_type,
    raw,
    rounder,
    stored_dtype,
    to_numpy,
)
from surefold.oracle.sums import Prange, fused


def _cumprod(x: Any, axis: Any = None, dtype: Any = None) -> Any:
    lines = x.ravel() if axis is None else x.over(np.moveaxis(x.data, axis, 0))
    result = lines.astype(summing_type(x.kind).dtype if dtype is None else dtype)
    for i in range(1, len(result)):
        result[i] = result[i - 1] * result[i]
    return result.over(np.moveaxis(result.data, 0, axis or 0))


def _as_strided(x: Any, shape: Any = None, strides: Any = None, writeable: Any = True) -> Any:
    given = (part if part is None else tuple(map(int, part)) for part in (shape, strides))
    source = x.settled()
    view = np.lib.stride_tricks.as_strided(source, *given, writeable=bool(writeable))  # type: ignore[call-overload]
    (first, last), (low, high) = map(np.lib.array_utils.byte_bounds, (source, view))
    if view.size and not (source.size and first <= low and high <= last):
        raise IndexError("this as_strided view reaches outside its array")
    return x.over(view)


def _diff(x: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n < 0:
        raise ValueError(f"the order of diff must not be negative, not {n}")
    if n == 0:
        return x
    axis = np.lib.array_utils.normalize_axis_index(axis, x.ndim)
    if prepend is not None or append is not None:
        edge = (*x.shape[:axis], 1, *x.shape[axis:][1:])
        pieces = [as_grid(piece).settled() for piece in (prepend, x, append) if piece is not None]
        x = Grid(np.concatenate([v if v.ndim else np.broadcast_to(v, edge) for v in pieces], axis))
    lines = x.over(np.moveaxis(x.data, axis, -1))
    for _ in range(n):
        later, earlier = lines[..., 1:], lines[..., :-1]
        lines = later != earlier if x.dtype == bool else later - earlier
    return lines.over(np.moveaxis(lines.data, -1, axis))


def _moved(x: Grid, source: int, destination: int) -> Any:
    return x.over(np.moveaxis(x.data, source, destination))


def _cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = _moved(as_grid(a), axisa, -1), _moved(as_grid(b), axisb, -1)
    next_, last = (..., [1, 2, 0]), (..., [2, 0, 1])
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError(f"cross takes vectors of length 3, not of shapes {a.shape} and {b.shape}")
    return _moved(a[next_] * b[last] - a[last] * b[next_], -1, axisc)


def _take(x: Grid, indices: Any, axis: Any = None, mode: Any = "raise") -> Any:
    places = as_grid(indices)
    if places.dtype.kind not in "biu":
        raise TypeError(f"take needs integer indices, not {places.dtype}")
    lead = 0 if axis is None else np.lib.array_utils.normalize_axis_index(axis, x.ndim)
    if mode != "raise":
        places = Grid(
            np.asarray(np.arange(x.size if axis is None else x.shape[lead]).take(places.settled(), mode=mode))
        )
    taken = (x.ravel() if axis is None else x)[(slice(None),) * lead + (places.astype(np.int64),)]
    return taken.over(taken.data.copy()) if isinstance(taken, Grid) else taken


def _repeat(x: Grid, repeats: Any, axis: Any = None) -> Grid:
    return x.over(x.data.repeat(as_grid(repeats).settled(), axis))


def _histogram(x: Grid, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    """NumPy adds integer weights in their own dtype."""
    is_integral = weights is not None and weights.dtype.kind in "iu"
    amounts = weights if weights is None else weights.astype(np.int64 if is_integral else weights.dtype).data
    limits: Any = None if range is None else [to_numpy(v) if isinstance(v, Scalar) else v for v in range]
    edges = raw(bins) if isinstance(bins, NUMBERS) else as_grid(bins).settled()
    totals, edges = map(Grid, np.histogram(x.settled(), edges, limits, bool(density), amounts))
    return totals.astype(weights.dtype) if is_integral and not density else totals, edges


def _copyto(target: Grid, src: Any) -> None:
    model = src if type(src) in PYTHON_NUMBERS else np.zeros((), as_grid(src).dtype)
    np.copyto(np.zeros((), target.dtype), model * False)  # For its exceptions.
    target[...] = src


def _trace(x: Grid, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    terms = x.diagonal(offset, axis1, axis2)
    terms = terms if dtype is None else terms.astype(dtype)
    total = REDUCTIONS["sum"](terms, -1)
    return as_grid(total).astype(dtype or summing_type(x.kind).dtype)[()]


def _in_floats(function: Function) -> Function:
    """NumPy subtracts neighbouring integers in their own dtype."""

    def quantiles(x: Grid, q: Any, **options: Any) -> Any:
        values, shares = x.settled(), q if type(q) in PYTHON_NUMBERS else as_grid(q).settled()
        only_picks = "quantile" in function.__name__ and np.result_type(shares).kind != "f"
        method = options.get("method", "linear")
        only_picks = only_picks if method == "linear" else method in PICKING
        found = function(
            values if only_picks or x.dtype.kind in "fc" else values.astype(float), shares, **options
        )
        return Grid(np.asarray(found))[()] if np.ndim(found) == 0 else Grid(found)

    return quantiles


COMPOSITES: dict[Any, Function] = {
    np.ndarray: lambda shape, **options: Grid(np.zeros(shape, **options)),
    np.cumprod: _cumprod,
    np.diff: _diff,
    np.cross: _cross,
    **{f: _in_floats(f) for f in (np.quantile, np.percentile, np.nanquantile, np.nanpercentile)},
    np.histogram: _histogram,
    np.take: _take,
    np.repeat: _repeat,
    np.copyto: _copyto,
    np.outer: lambda a, b: a.ravel()[:, None] * b.ravel(),
    np.inner: lambda a, b: dot(a, b.mT if b.ndim > 1 and a.ndim else b),
    np.vdot: lambda a, b: dot(elementwise(lambda value: value.conjugate(), a.ravel()), b.ravel()),
    np.trace: _trace,
    np.astype: lambda x, dtype, **options: x.astype(dtype, **options),
    np.ravel: lambda x, order="C": as_grid(x).ravel(order),
    np.lib.stride_tricks.as_strided: _as_strided,
    np.reshape: lambda x, shape, **options: as_grid(x).reshape(shape, **options),
    np.transpose: lambda x, axes=None: x.transpose(axes),
}


def _where(condition: Any, if_true: Any, if_false: Any) -> Any:
    return as_type(if_true if condition else if_false, common_type(type(if_true), type(if_false)))


def _fma(a: Any, b: Any, c: Any) -> Any:
    kind = common_type(type(a), type(b), type(c))
    rounded = rounder(stored_dtype(kind))
    return kind(fused(rounded(raw(a)), rounded(raw(b)), rounded(raw(c)), rounded))


INTRINSICS: dict[Any, Function] = {  # Those that a `portable` function of the library may use.
    intrinsics.prange: Prange,
    intrinsics.extent: int,
    intrinsics.specialised: int,
    intrinsics.is_constant: lambda value: False,
    intrinsics.likely: bool,
    intrinsics.where: _where,
    intrinsics.fma: _fma,
    intrinsics.uninitialised: lambda shape, dtype: Grid(np.zeros(shape, dtype)),
}
