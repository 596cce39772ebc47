"""NumPy's functions that do arithmetic of their own, in terms of the device's, which never wraps."""

import itertools
import math
import operator
from typing import Any

import numpy as np

from surefold.oracle.grids import Grid, as_grid, elementwise, gathered, named
from surefold.oracle.reductions import REDUCTIONS, dot, summing_type
from surefold.oracle.scalars import Function, Scalar, as_type, common_type, counting, raw, widened


def _cumprod(x: Grid) -> Any:
    kind = summing_type(x.kind)
    products = itertools.accumulate((as_type(value, kind) for value in x.elements()), operator.mul)
    return named(gathered(list(products), (-1,), kind))


def _diff(x: Any, n: int = 1, axis: int = -1) -> Any:
    lines = x.over(np.moveaxis(x.data, axis, -1))
    for _ in range(n):
        later, earlier = lines[..., 1:], lines[..., :-1]
        lines = later != earlier if x.dtype == bool else later - earlier
    return lines.over(np.moveaxis(lines.data, -1, axis))


def _cross(a: Any, b: Any) -> Grid:
    if a.shape != (3,) or b.shape != (3,):
        raise ValueError(f"cross takes two vectors of length 3, not of shapes {a.shape} and {b.shape}")
    return as_grid([a[k - 2] * b[k - 1] - a[k - 1] * b[k - 2] for k in range(3)])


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
    np.inner: lambda a, b: dot(a, b.T),
    np.vdot: lambda a, b: dot(elementwise(lambda value: value.conjugate(), a.ravel()), b.ravel()),
    np.trace: lambda x: REDUCTIONS["sum"](x.over(x.data.diagonal())),
    np.ptp: lambda x, axis=None: REDUCTIONS["max"](x, axis) - REDUCTIONS["min"](x, axis),
    math.prod: _product,
    np.astype: lambda x, dtype: x.astype(dtype),
    np.ravel: lambda x: as_grid(x).ravel(),
    np.reshape: lambda x, shape: as_grid(x).reshape(shape),
    np.transpose: lambda x, axes=None: x.transpose(axes),
}
