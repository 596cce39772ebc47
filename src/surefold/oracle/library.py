"""What the names of `math`, NumPy and the builtins stand for. Those not here need no change of meaning."""

import builtins
import cmath
import functools
import itertools
import math
import operator
from typing import Any

import numpy as np

from surefold import arrays
from surefold.arrays import narrowing
from surefold.arrays.fused import fma
from surefold.library import intrinsics
from surefold.library.arrays.statistics import EMPTY_TOTALS
from surefold.library.registry import primitives
from surefold.oracle.arithmetic import never_raising
from surefold.oracle.composites import COMPOSITES, INTRINSICS
from surefold.oracle.control.handlers import raise_if_awaited
from surefold.oracle.control.iterables import is_regrouped
from surefold.oracle.grids import METHODS, Cast, Grid, as_grid, elementwise, named, operate, operate_on_one
from surefold.oracle.modes import fastmath
from surefold.oracle.primitives import PRIMITIVES, delivered
from surefold.oracle.reductions import REDUCTIONS, dot, extreme, float_type, matmul
from surefold.oracle.scalars import (
    NUMBERS,
    TYPES,
    Function,
    Scalar,
    as_type,
    common_type,
    counting,
    double,
    from_numpy,
    merged,
    raw,
    stored_dtype,
    to_numpy,
)
from surefold.oracle.sums import generated_sum, in_order
from surefold.oracle.ufuncs.intrinsics import UFUNC_INTRINSICS

_OPERATORS = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "truediv",
    np.power: "pow",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.left_shift: "lshift",
    np.right_shift: "rshift",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
    np.equal: "eq",
    np.not_equal: "ne",
}
_UNARY_OPERATORS = {np.negative: "neg", np.positive: "pos", np.absolute: "abs", np.invert: "invert"}
_ELEMENTARY = {
    **{
        name: name
        for name in ("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "hypot")
    },
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "fmod")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}
_ON_DOUBLES: dict[str, Function] = {
    **{name: never_raising(getattr(math, name), getattr(np, ufunc)) for name, ufunc in _ELEMENTARY.items()},
    "pow": never_raising(math.pow, np.power),
    "gamma": never_raising(math.gamma, lambda x: np.copysign(np.inf, x) if x > -1 else np.float64(np.nan)),
    "remainder": never_raising(math.remainder, lambda *_: np.float64(np.nan)),
    "lgamma": never_raising(math.lgamma, lambda _: np.float64(np.inf)),
}


def _strong(*numbers: Any) -> type[Scalar]:
    """The type that a NumPy function computes in. Its result is never a Python number."""
    return TYPES[stored_dtype(common_type(*map(type, numbers)))]


def _ufunc(on_numbers: Function) -> Function:
    def apply(*operands: Any, out: Any = None, dtype: Any = None, where: Any = None) -> Any:
        if isinstance(where, Grid) and where.dtype.kind != "b":
            raise TypeError(f"where= takes bools, not {where.dtype}")
        if where is not None:
            chosen = elementwise(lambda on, old, *v: on_numbers(*v) if on else old, where, out, *operands)
            return delivered(chosen, out=out)
        result = elementwise(on_numbers, *(v if isinstance(v, NUMBERS) else as_grid(v) for v in operands))
        result = result if dtype is None else Cast(np.dtype(dtype))(result)
        if not isinstance(result, Grid) and out is None:
            return as_type(result, _strong(result))
        return delivered(as_grid(result), out=out)

    return apply


def _by_numpy(ufunc: np.ufunc, to_float: bool = False) -> Function:
    """NumPy's own function, for those that are exact. Integers give float64 where it would give a float."""

    def compute(*numbers: Any) -> Any:
        kind = _strong(*numbers)
        if to_float:
            kind = float_type(kind)
        return from_numpy(ufunc(*(to_numpy(as_type(number, kind)) for number in numbers)))

    return compute


def _elementary(name: str, ufunc: np.ufunc) -> Function:
    def compute(*numbers: Any) -> Any:
        kind = _strong(*numbers)
        if name == "fmod" and kind.dtype.kind in "biu":
            return as_type(
                abs(raw(numbers[0])) % abs(raw(numbers[1])) * (-1 if numbers[0] < 0 else 1), counting(kind)
            )
        kind = float_type(kind)
        if kind.dtype.kind == "c":
            return _by_numpy(ufunc)(*numbers)
        return as_type(_ON_DOUBLES[name](*(as_type(number, kind).value for number in numbers)), kind)

    return compute


def _promoted(*numbers: Any) -> list[Any]:
    return [as_type(number, _strong(*numbers)) for number in numbers]


def _as_float(number: Any) -> Any:
    return to_numpy(as_type(number, float_type(_strong(number))))


def _minimum(a: Any, b: Any) -> Any:
    return extreme(min, _promoted(a, b))


def _maximum(a: Any, b: Any) -> Any:
    return extreme(max, _promoted(a, b))


def _unless_integer(ufunc: np.ufunc) -> Function:
    return lambda number: number if isinstance(raw(number), int) else _by_numpy(ufunc)(number)


def _sign(number: Any) -> Any:
    if isinstance(raw(number), int):
        return as_type(bool(number > 0) - bool(number < 0), counting(_strong(number)))
    return _by_numpy(np.sign)(number)


def _of_integers(function: Function) -> Function:
    return lambda a, b: as_type(function(raw(a), raw(b)), counting(_strong(a, b)))


def _reciprocal(number: Any) -> Any:
    if not isinstance(raw(number), int):
        return operate("truediv", 1, number)
    return as_type(int(1 / raw(number)), counting(_strong(number)))


def _clip(x: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **limits: Any) -> Any:
    if limits and (a_min is not None or a_max is not None):
        raise ValueError("clip takes a_min and a_max, or min and max, but not both")
    a_min, a_max = limits.get("min", a_min), limits.get("max", a_max)
    raised = elementwise(lambda number: number, x) if a_min is None else elementwise(_maximum, x, a_min)
    return delivered(raised if a_max is None else elementwise(_minimum, raised, a_max), out=out)


def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return tuple(map(Grid, np.nonzero(as_grid(condition).data)))
    return elementwise(lambda holds, a, b: _promoted(a, b)[not holds], condition, *choices)


def _round(x: Any, decimals: int = 0, out: Any = None) -> Any:
    def rounded(number: Any) -> Any:
        if isinstance(raw(number), int):
            return as_type(round(raw(number), decimals), counting(_strong(number)))
        return from_numpy(np.round(to_numpy(as_type(number, _strong(number))), operator.index(decimals)))

    return delivered(elementwise(rounded, x), out=out)


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Grid:
    made = Grid(np.zeros(shape, as_grid(fill_value).dtype if dtype is None else dtype, order))
    made[...] = fill_value
    return made


def _zeros(shape: Any, dtype: Any = float, order: Any = "C") -> Grid:
    return Grid(np.zeros(shape, dtype, order))


def _like(value: Any) -> Function:
    def make(x: Grid, dtype: Any = None, order: Any = "K", shape: Any = None) -> Grid:
        made = Grid(np.zeros_like(x.data, x.dtype if dtype is None else dtype, order, shape=shape))
        made[...] = value
        return made

    return make


def _array(data: Any, dtype: Any = None, copy: Any = True, order: Any = None, ndmin: int = 0) -> Any:
    grid = as_grid(data)
    if grid is not data or (dtype is not None and grid.dtype != dtype):
        if copy is not None and not copy:
            raise ValueError("this needs a copy, but copy=False was given")
        grid, copy = grid.astype(grid.dtype if dtype is None else dtype), None
    grid = named(grid)
    made = np.array(grid.data, copy=copy, order=order or "K", ndmin=ndmin)
    return grid if made is grid.data else Grid(made)


def _asarray(data: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return _array(data, dtype, copy, order)


def _arange(*first: Any, dtype: Any = None, **others: Any) -> Grid:
    given = [bound[()] if isinstance(bound, Grid) else bound for bound in (*first, *others.values())]
    plain = [to_numpy(bound) if isinstance(bound, Scalar) else bound for bound in given]
    bounds = [int(bound) if isinstance(bound, np.integer) else bound for bound in plain]
    is_integral = dtype is not None and np.dtype(dtype).kind in "iu"
    options: dict[str, Any] = dict(
        zip(others, bounds[len(first) :], strict=True), dtype=np.int64 if is_integral else dtype
    )
    return delivered(Grid(np.arange(*bounds[: len(first)], **options)), dtype)


def _fromiter(values: Any, dtype: Any, count: int = -1) -> Grid:
    numbers = list(values if count < 0 else itertools.islice(values, operator.index(count)))
    if len(numbers) < count:
        raise ValueError(f"fromiter needs {count} values, but got {len(numbers)}")
    return as_grid(numbers).astype(dtype)


def _argsort(x: Grid, axis: Any = -1, **options: Any) -> Grid:
    np.sort([], **options)  # For its exceptions.
    return Grid(np.argsort(x.settled(), axis, kind="stable"))


def _sort_in_place(x: Grid, axis: Any = -1, **options: Any) -> None:
    x[...] = _sort(x, operator.index(axis), **options)


def _argpartition(x: Grid, kth: Any, axis: Any = -1) -> Grid:
    """Those less than the pivot, those equal to it and the rest each keep their order."""
    keys, places = x.settled(), as_grid(kth).settled()
    pivots = np.partition(keys, places, axis)
    if places.ndim == 0 and keys.dtype.kind != "c" and keys.size:
        pivot = np.take(pivots, [places], axis)
        pivot = np.where(pivot == pivot, pivot, np.inf) if keys.dtype.kind == "f" else pivot
        keys = np.select([keys < pivot, keys == pivot], [0, 1], 2)
    return Grid(np.argsort(keys, axis, kind="stable"))


def _partition(x: Grid, kth: Any, axis: Any = -1) -> Grid:
    return Grid(np.take_along_axis(x.settled(), _argpartition(x, kth, axis).settled(), axis))


def _partition_in_place(x: Grid, kth: Any, axis: Any = -1) -> None:
    x[...] = _partition(x, kth, operator.index(axis))


def _conjugate(x: Any) -> Any:
    return elementwise(lambda number: number.conjugate(), x) if as_grid(x).dtype.kind == "c" else x


def _sort(x: Grid, axis: Any = -1, **options: Any) -> Grid:
    np.sort([], **options)  # For its exceptions.
    return Grid(np.sort(x.settled(), axis, kind="stable"))


def _angle(z: Grid, deg: Any = False) -> Any:
    found = np.angle(z.settled() if z.dtype.itemsize > 1 else z.settled().astype(float), bool(deg))
    return Grid(found) if z.ndim else from_numpy(found)


def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    totals = PRIMITIVES["bincount"](x, weights, minlength)
    return totals if weights is None else totals.astype(np.float64 if len(x) else EMPTY_TOTALS, copy=False)


def _pair(ufunc: np.ufunc) -> Function:
    def item(which: int, number: Any) -> Any:
        return from_numpy(ufunc(_as_float(number))[which])

    return lambda x: tuple(elementwise(functools.partial(item, which), x) for which in (0, 1))


def _fill(x: Grid, value: Any) -> Grid | None:
    """NumPy's returns nothing, and an `sf.Array`'s returns the array."""
    x[...] = value
    return x if isinstance(x.source, arrays.Array) else None


def _isinstance(value: Any, classes: Any) -> bool:
    if isinstance(classes, tuple):
        return any(_isinstance(value, each) for each in classes)
    if isinstance(value, Scalar | Grid):
        value = np.zeros(0) if isinstance(value, Grid) else value.dtype.type()
    return isinstance(value, getattr(classes, "original", classes))


def _narrowing(function: Function) -> Function:
    return lambda value, dtype: elementwise(lambda v: from_numpy(function(raw(v), np.dtype(dtype))), value)


def _choosing(best: Function) -> Function:
    def choose(*values: Any, **options: Any) -> Any:
        candidates = list(values[0] if len(values) == 1 else values)
        chosen = best(candidates, **options)
        if not candidates or not all(isinstance(each, NUMBERS) for each in candidates):
            return chosen
        return merged(chosen, common_type(*map(type, candidates)))

    return choose


def _sum(values: Any, start: Any = 0) -> Any:
    if isinstance(values, Grid):
        total = REDUCTIONS["sum"](values, 0)
        if values.dtype.kind in "biu":  # Unlike NumPy's, it keeps the elements' dtype.
            total = elementwise(lambda number: as_type(number, counting(values.kind)), total)
        if isinstance(total, Scalar):
            total.was_pythons = not len(values)
        return start + total
    if not is_regrouped(values):
        return in_order([start, *(term for term in values if term is not None)])
    total = generated_sum(values)
    return start if total is None else start + total


def _power(base: Any, exponent: Any, modulus: Any = None) -> Any:
    return (
        operate("pow", base, exponent)
        if modulus is None
        else pow(*map(operator.index, (base, exponent, modulus)))
    )


def _divmod(a: Any, b: Any) -> tuple[Any, Any]:
    return operate("floordiv", a, b), operate("mod", a, b)


def _python_round(number: Any, ndigits: int | None = None) -> Any:
    if ndigits is None or not isinstance(number, Scalar):
        return round(raw(number), raw(ndigits))
    return _round(number, ndigits)


def _of_doubles(name: str) -> Function:
    def compute(*numbers: Any) -> Any:
        raise_if_awaited(getattr(math, name), *map(raw, numbers))
        return _ON_DOUBLES[name](*(double(raw(number)) for number in numbers))

    return compute


def _of_complex(name: str) -> Function:
    return lambda number: never_raising(getattr(cmath, name), getattr(np, name))(complex(number))


def _log(number: Any, base: Any = None) -> Any:
    log = _of_doubles("log")
    return log(number) if base is None else operate("truediv", log(number), log(base))


_ON_NUMBERS: dict[Any, Function] = {
    **{ufunc: functools.partial(operate, name) for ufunc, name in _OPERATORS.items()},
    **{ufunc: functools.partial(operate_on_one, name) for ufunc, name in _UNARY_OPERATORS.items()},
    **{getattr(np, ufunc): _elementary(name, getattr(np, ufunc)) for name, ufunc in _ELEMENTARY.items()},
    **{ufunc: _unless_integer(ufunc) for ufunc in (np.floor, np.ceil, np.trunc)},
    **{
        ufunc: _by_numpy(ufunc, to_float=True)
        for ufunc in (
            np.rint,
            np.fabs,
            np.copysign,
            np.nextafter,
            np.isnan,
            np.isinf,
            np.isfinite,
            np.signbit,
        )
    },
    **{
        ufunc: _by_numpy(ufunc, to_float=True)
        for ufunc in (
            np.deg2rad,
            np.rad2deg,
            np.radians,
            np.degrees,
            np.logaddexp,
            np.logaddexp2,
            np.heaviside,
        )
    },
    np.minimum: _minimum,
    np.maximum: _maximum,
    np.sign: _sign,
    np.gcd: _of_integers(math.gcd),
    np.lcm: _of_integers(math.lcm),
    np.reciprocal: _reciprocal,
    np.ldexp: lambda number, power: from_numpy(np.ldexp(_as_float(number), raw(power))),
    np.square: lambda number: number * number,
    np.conjugate: lambda number: number.conjugate(),
}


def _distance(p: Any, q: Any, /) -> float:
    return functools.reduce(math.hypot, (float(a) - float(b) for a, b in zip(p, q, strict=True)), 0.0)


REPLACEMENTS: dict[Any, Function] = {
    **{ufunc: _ufunc(on_numbers) for ufunc, on_numbers in _ON_NUMBERS.items()},
    **{getattr(math, name): _of_doubles(name) for name in _ON_DOUBLES},
    **{getattr(np, name): reduction for name, reduction in REDUCTIONS.items()},
    math.dist: _distance,
    np.dot: dot,
    np.matmul: matmul,
    np.cumsum: PRIMITIVES["cumsum"],
    np.bincount: _bincount,
    np.where: _where,
    np.clip: _clip,
    np.round: _round,
    np.ndarray.clip: _clip,
    np.sort: _sort,
    np.argsort: _argsort,
    np.ndarray.sort: _sort_in_place,
    np.partition: _partition,
    np.argpartition: _argpartition,
    np.ndarray.partition: _partition_in_place,
    **dict.fromkeys((np.ndarray.conj, np.ndarray.conjugate), _conjugate),
    np.angle: _angle,
    np.fromiter: _fromiter,
    np.divmod: _divmod,
    np.modf: _pair(np.modf),
    np.frexp: _pair(np.frexp),
    np.arange: _arange,
    np.array: _array,
    np.asarray: _asarray,
    np.full: _full,
    np.zeros_like: _like(0),
    np.empty_like: _like(0),
    np.ones_like: _like(1),
    np.empty: _zeros,
    np.full_like: lambda x, fill_value, **options: _like(fill_value)(x, **options),
    arrays.array: lambda data, dtype=None: _array(data, dtype, order="C"),
    arrays.asarray: _asarray,
    arrays.full: _full,
    arrays.zeros: _zeros,
    **{
        getattr(operator, name): functools.partial(operate, name)
        for name in ("truediv", "floordiv", "mod", "pow")
    },
    **{
        getattr(cmath, name): _of_complex(name)
        for name in ("exp", "log", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **COMPOSITES,
    builtins.isinstance: _isinstance,
    builtins.min: _choosing(min),
    builtins.max: _choosing(max),
    builtins.sum: _sum,
    builtins.pow: _power,
    builtins.divmod: _divmod,
    builtins.round: _python_round,
    math.log: _log,
    **dict.fromkeys((fma, intrinsics.fma), fastmath.fma),
    **({math.fma: lambda *v: fastmath.fma(*map(float, v))} if hasattr(math, "fma") else {}),
    narrowing.wrap: _narrowing(narrowing.wrap),
    narrowing.saturate: _narrowing(narrowing.saturate),
    math.ldexp: lambda x, power: never_raising(math.ldexp, np.ldexp)(float(x), operator.index(power)),
    **INTRINSICS,
    **UFUNC_INTRINSICS,
}

METHODS.update(  # Those of an `sf.Array`. The registry has the rest.
    matmul=lambda a, b: matmul(a, as_grid(b)),
    bincount=PRIMITIVES["bincount"],
    fill=_fill,
    **{
        name: lambda x, fn, *others, name=name, **options: PRIMITIVES[name](fn, x, *others, **options)
        for name, primitive in primitives.PRIMITIVES.items()
        if primitive.takes_function
    },
)
