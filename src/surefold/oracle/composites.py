"""NumPy's functions that do arithmetic of their own, in terms of the device's, which never wraps."""

import math
from typing import Any

import numpy as np

from surefold.oracle.grids import Grid, as_grid, elementwise
from surefold.oracle.reductions import REDUCTIONS, dot, summing_type
from surefold.oracle.scalars import Function, Scalar, as_type, common_type, counting, raw, widened


def _cumprod(x: Any, axis: Any = None, dtype: Any = None) -> Any:
    lines = x.ravel() if axis is None else x.over(np.moveaxis(x.data, axis, 0))
    result = lines.astype(summing_type(x.kind).dtype if dtype is None else dtype)
    for i in range(1, len(result)):
        result[i] = result[i - 1] * result[i]
    return result.over(np.moveaxis(result.data, 0, axis or 0))


def _diff(x: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if prepend is not None or append is not None:
        edge = (*x.shape[:axis], 1, *x.shape[axis:][1:])
        pieces = [as_grid(piece).settled() for piece in (prepend, x, append) if piece is not None]
        x = Grid(np.concatenate([v if v.ndim else np.broadcast_to(v, edge) for v in pieces], axis))
    lines = x.over(np.moveaxis(x.data, axis, -1))
    for _ in range(n):
        later, earlier = lines[..., 1:], lines[..., :-1]
        lines = later != earlier if x.dtype == bool else later - earlier
    return lines.over(np.moveaxis(lines.data, -1, axis))


def _cross(a: Any, b: Any) -> Any:
    a, b, next_, last = as_grid(a), as_grid(b), (..., [1, 2, 0]), (..., [2, 0, 1])
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError(f"cross takes vectors of length 3, not of shapes {a.shape} and {b.shape}")
    return a[next_] * b[last] - a[last] * b[next_]


def _average(x: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return REDUCTIONS["mean"](x, axis)
    return REDUCTIONS["sum"](x * weights, axis) / REDUCTIONS["sum"](weights, axis)


def _product(values: Any, start: Any = 1) -> Any:
    is_wide = not isinstance(start, Scalar)
    return math.prod((widened(is_wide, value) for value in values), start=start)


def _copyto(target: Grid, source: Any) -> None:
    target[...] = source


def _of_integers(function: Function) -> Function:
    def on_numbers(a: Any, b: Any) -> Any:
        return as_type(function(raw(a), raw(b)), counting(common_type(type(a), type(b))))

    return lambda a, b: elementwise(on_numbers, a, b)


COMPOSITES: dict[Any, Function] = {
    np.cumprod: _cumprod,
    np.diff: _diff,
    np.cross: _cross,
    np.average: _average,
    np.copyto: _copyto,
    np.gcd: _of_integers(math.gcd),
    np.lcm: _of_integers(math.lcm),
    np.outer: lambda a, b: a.ravel()[:, None] * b.ravel(),
    np.inner: lambda a, b: dot(a, as_grid(b).T) if as_grid(a).ndim else a * b,
    np.vdot: lambda a, b: dot(elementwise(lambda value: value.conjugate(), a.ravel()), b.ravel()),
    np.trace: lambda x, offset=0: REDUCTIONS["sum"](x.diagonal(offset)),
    np.ptp: lambda x, axis=None: REDUCTIONS["max"](x, axis) - REDUCTIONS["min"](x, axis),
    math.prod: _product,
    np.astype: lambda x, dtype: x.astype(dtype),
    np.ravel: lambda x, order="C": as_grid(x).ravel(order),
    np.reshape: lambda x, shape, order="C": as_grid(x).reshape(shape, order=order),
    np.transpose: lambda x, axes=None: x.transpose(axes),
}
