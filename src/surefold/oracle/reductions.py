"""The reductions, each as a plain function of a list of numbers, applied to a whole array or along axes."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple

from surefold.oracle.grids import as_grid, gathered, named
from surefold.oracle.scalars import (
    BOOL,
    FLOAT64,
    INT64,
    TYPES,
    UINT64,
    Function,
    Scalar,
    as_type,
    raw,
)
from surefold.oracle.sums import product_sum, tree_sum

Numbers = Sequence[Any]
Kind = type[Scalar]


def summing_type(kind: Kind) -> Kind:
    return TYPES[{"b": INT64, "i": INT64, "u": UINT64}.get(kind.dtype.kind, kind.dtype)]


def total(values: Numbers, kind: Kind) -> Any:
    if kind.dtype.kind in "biu":
        return summing_type(kind)(sum(map(raw, values)))
    zero = as_type(0, kind)
    return zero + tree_sum(values) if values else zero


def _product(values: Numbers, kind: Kind) -> Any:
    return functools.reduce(operator.mul, values, as_type(1, summing_type(kind)))


def _mean(values: Numbers, kind: Kind) -> Any:
    return total(values, kind) / len(values)


def _without_nan(values: Numbers, kind: Kind) -> Numbers:
    """Each NaN keeps its position in the tree, as a zero."""
    return [value if value == value else as_type(0, kind) for value in values]


def _nanmean(values: Numbers, kind: Kind) -> Any:
    return total(_without_nan(values, kind), kind) / sum(bool(value == value) for value in values)


def _variance(values: Numbers, kind: Kind, ddof: int = 0) -> Any:
    mean = _mean(values, kind)
    deviations = [value - mean for value in values]
    squares = [each.real * each.real + each.imag * each.imag for each in deviations]
    return total(squares, type(abs(mean))) / max(len(values) - raw(ddof), 0)


def _deviation(values: Numbers, kind: Kind, ddof: int = 0) -> Any:
    variance = _variance(values, kind, ddof)
    return as_type(math.sqrt(variance), type(variance))


def _rank(number: Any) -> tuple[Any, Any]:
    value = raw(number)
    return value.real, value.imag


def signed_rank(number: Any) -> tuple[Any, ...]:
    """Orders -0.0 below 0.0."""
    return *_rank(number), math.copysign(1, raw(number)) if isinstance(raw(number), float) else 0


def _position(best: Function, values: Numbers, rank: Function) -> int:
    """Of the first NaN, or else of the first best element."""
    if not values:
        raise ValueError(f"an empty array has no {best.__name__}imum")
    for at, value in enumerate(values):
        if value != value:
            return at
    return int(best(range(len(values)), key=lambda at: rank(values[at])))


def extreme(best: Function, values: Numbers) -> Any:
    return values[_position(best, values, signed_rank)]


def _nan_extreme(best: Function, values: Numbers) -> Any:
    return extreme(best, [value for value in values if value == value] or values)


_OF_LISTS: dict[str, Function] = {
    "sum": total,
    "prod": _product,
    "mean": _mean,
    "var": _variance,
    "std": _deviation,
    "nansum": lambda values, kind: total(_without_nan(values, kind), kind),
    "nanmean": _nanmean,
    "min": lambda values, _: extreme(min, values),
    "max": lambda values, _: extreme(max, values),
    "nanmin": lambda values, _: _nan_extreme(min, values),
    "nanmax": lambda values, _: _nan_extreme(max, values),
    "argmin": lambda values, _: TYPES[INT64](_position(min, values, _rank)),
    "argmax": lambda values, _: TYPES[INT64](_position(max, values, _rank)),
    "any": lambda values, _: TYPES[BOOL](any(values)),
    "all": lambda values, _: TYPES[BOOL](all(values)),
    "count_nonzero": lambda values, _: TYPES[INT64](sum(map(bool, values))),
}
_PYTHON_INTEGERS = ("sum", "nansum", "count_nonzero")


def _reduction(name: str) -> Function:
    of_list = _OF_LISTS[name]

    def reduce(x: Any, axis: Any = None, keepdims: Any = False, **options: Any) -> Any:
        grid = as_grid(x)
        if axis is not None and name.startswith("arg"):
            axis = operator.index(axis)
        axes = sorted(range(grid.ndim) if axis is None else normalize_axis_tuple(axis, grid.ndim))
        kept = [k for k in range(grid.ndim) if k not in axes]
        if not kept and not (keepdims and grid.ndim):
            if name in ("sum", "nansum", "mean") and grid.kept is not None and grid.kind.dtype.kind in "fc":
                result = _OF_LISTS["sum" if name == "mean" else name](grid.terms(), grid.kind)
                return result / grid.size if name == "mean" else result
            result = of_list(grid.elements(), grid.kind, **options)
            return result.value if name in _PYTHON_INTEGERS and result.dtype.kind in "iu" else result
        shape = tuple(1 if k in axes else n for k, n in enumerate(grid.shape) if keepdims or k in kept)
        length = math.prod(grid.shape[k] for k in axes)
        rows = grid.transpose(kept + axes).reshape(math.prod(shape), length)
        example = of_list([as_type(1, grid.kind)][:length], grid.kind, **options)
        return named(
            gathered([of_list(row.elements(), grid.kind, **options) for row in rows], shape, type(example))
        )

    return reduce


REDUCTIONS = {name: _reduction(name) for name in _OF_LISTS}


def dot(a: Any, b: Any) -> Any:
    if a.ndim == 0 or b.ndim == 0:
        return (a[()] if a.ndim == 0 else a) * (b[()] if b.ndim == 0 else b)
    if b.ndim <= 2 or a.ndim == 1:
        return matmul(a, b)
    return matmul(a[(..., *(None,) * (b.ndim - 1), slice(None))], b)[..., 0, :]


def float_type(kind: Kind) -> Kind:
    return kind if kind.dtype.kind in "fc" else TYPES[FLOAT64]


def _lines(x: Any, shape: tuple[int, ...]) -> list[Any]:
    """The elements along its last axis, for each place of the shape that it broadcasts to."""
    lead = x.shape[:-1]
    places = (index[len(index) - len(lead) :] for index in itertools.product(*map(range, shape[:-1])))
    return [x[tuple(at % size for at, size in zip(index, lead, strict=True))].elements() for index in places]


def matmul(a: Any, b: Any) -> Any:
    if a.ndim == 0 or b.ndim == 0 or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ValueError(f"cannot multiply arrays of shapes {a.shape} and {b.shape}")
    columns = b if b.ndim == 1 else b.mT if a.ndim == 1 else b.mT[..., None, :, :]
    rows = a * b if b.ndim == 1 else a[..., None, :] * columns
    kind, shape = rows.kind, rows.shape[:-1]
    if not shape:
        return as_type(total(rows.elements(), kind), kind)
    if kind.dtype.kind == "f" and min(a.ndim, b.ndim) > 1:
        lines = (_lines(x, rows.shape) for x in (a[..., None, :], columns))
        return gathered(
            [product_sum(row, column, kind) for row, column in zip(*lines, strict=True)], shape, kind
        )
    sums = [total(row.elements(), kind) for row in rows.reshape(math.prod(shape), a.shape[-1])]
    return gathered([as_type(value, kind) for value in sums], shape, kind)
