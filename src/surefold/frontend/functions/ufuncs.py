"""NumPy's elementwise functions, and their twins in `math` and `cmath`."""

import cmath
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from surefold.frontend.arrays.broadcasting import elementwise
from surefold.frontend.arrays.elements import array_of, evaluated
from surefold.frontend.arrays.indexing import assign
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.functions.array_functions import element_type
from surefold.frontend.functions.reinterpreting import as_dtype
from surefold.frontend.statements.merges import branch
from surefold.frontend.table import Rule, implements, method
from surefold.frontend.values import arithmetic
from surefold.frontend.values.arithmetic import choose, common, from_library, like, partwise
from surefold.frontend.values.attributes import complex_part
from surefold.frontend.values.conversions import (
    FLOAT,
    INTEGER,
    category,
    clamped_integer,
    component,
    convert,
    floating,
    integer_of,
    is_nonzero,
    number_of,
    python_number,
    real_of,
    refuse_nan,
    strong,
    widen,
)
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    Array,
    Complex,
    Constant,
    Number,
    Scalar,
    Selection,
    Tuple,
    Value,
    boolean,
    parts,
)
from surefold.frontend.values.objects import dtype_named
from surefold.frontend.values.templates import elementary
from surefold.frontend.values.unpacking import items_of
from surefold.ir.nodes import Kind
from surefold.ir.operations import FLOATS, const, dtype_range, item_size
from surefold.library.intrinsics import float_bits, from_bits
from surefold.library.registry.ufunc_loops import chosen_loop

Lowering = Callable[..., Number]  # Of the context and numbers.
_WEAK = {"int64": int, "float64": float, "complex128": complex}
_ALSO_COMPLEX = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_ELEMENTARY = (
    *_ALSO_COMPLEX,
    *("exp2", "expm1", "log1p", "arcsin", "arccos", "arctan", "arctan2", "arcsinh", "arccosh", "arctanh"),
    *("hypot", "cbrt", "nextafter", "erf", "erfc", "gamma", "lgamma"),
)


def _floats(cx: Context, *numbers: Number) -> list[Number]:
    return [floating(cx, number) for number in common(cx, *numbers)]


def _elementary(name: str) -> Lowering:
    def lower(cx: Context, *numbers: Number) -> Number:
        inexact = _floats(cx, *numbers)
        if isinstance(inexact[0], Complex) and name in _ALSO_COMPLEX:
            return from_library(cx, f"complexes.{name}", *inexact)
        real_of(cx, inexact[0], f"the argument of {name}")
        return partwise(cx, name, *inexact) if name == "sqrt" else elementary(cx, name, *inexact)

    return lower


def _written(name: str, prepare: Callable[..., list[Number]] = common) -> Lowering:
    """A function of `library.numbers.scalars`."""
    return lambda cx, *numbers: number_of(cx, cx.library(f"scalars.{name}", *prepare(cx, *numbers)))


def _rounding(code: str) -> Lowering:
    return lambda cx, a: partwise(cx, code, a) if category(a.dtype) >= FLOAT else a


def _logical(code: str) -> Lowering:
    return lambda cx, *numbers: Scalar(cx.op(code, *(is_nonzero(cx, number) for number in numbers)), "bool")


def _classifier(name: str) -> Lowering:
    def lower(cx: Context, a: Number) -> Number:
        if category(a.dtype) < FLOAT:
            return Scalar(const(name == "isfinite"), "bool")
        tests = [
            cx.op("ne", op, op)
            if name == "isnan"
            else cx.op("eq" if name == "isinf" else "lt", cx.op("abs", op), const(math.inf, op.kind))
            for op in parts(a)
        ]
        return Scalar(cx.op("and" if name == "isfinite" else "or", tests[0], tests[-1]), "bool")

    return lower


def _conjugate(cx: Context, a: Number) -> Number:
    return like(a, a.real, cx.op("neg", a.imag)) if isinstance(a, Complex) else a


def _copysign(cx: Context, a: Number, b: Number) -> Number:
    return partwise(cx, "copysign", *(real_of(cx, number) for number in _floats(cx, a, b)))


def _fmod(cx: Context, a: Number, b: Number) -> Number:
    a, b = (real_of(cx, number) for number in arithmetic.numeric(cx, a, b))
    return (
        elementary(cx, "fmod", a, b)
        if a.op.kind in FLOATS
        else from_library(cx, "scalars.truncated_remainder", a, b)
    )


def _ldexp(cx: Context, a: Number, exponent: Number) -> Number:
    integer_of(cx, exponent, "the exponent")
    return number_of(cx, cx.library("elementary.ldexp", strong(real_of(cx, floating(cx, a))), exponent))


def _bit_count(cx: Context, a: Number) -> Number:
    return Scalar(cx.op("popcount", cx.op("abs", integer_of(cx, a, "the argument"))), "uint8")


def _integers(cx: Context, *numbers: Number) -> list[Number]:
    for number in numbers:
        integer_of(cx, number, "each argument")
    return arithmetic.numeric(cx, *numbers)


LOWERINGS: dict[str, Lowering] = {
    **{
        name: getattr(arithmetic, name)
        for name in (
            *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power", "negative"),
            *("positive", "absolute", "invert", "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift"),
            *("right_shift", "equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
        )
    },
    **{name: _elementary(name) for name in _ELEMENTARY},
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    **{name: _classifier(name) for name in ("isnan", "isinf", "isfinite")},
    **{f"logical_{code}": _logical(code) for code in ("and", "or", "xor", "not")},
    **{name: _written(name) for name in ("fmin", "fmax", "sign", "reciprocal")},
    **{name: _written(name, _integers) for name in ("gcd", "lcm")},
    **{
        name: _written(name, _floats)
        for name in ("signbit", "heaviside", "logaddexp", "logaddexp2", "degrees", "radians")
    },
    "rad2deg": _written("degrees", _floats),
    "deg2rad": _written("radians", _floats),
    "rint": lambda cx, a: partwise(cx, "rint", floating(cx, a)),
    "minimum": lambda cx, a, b: arithmetic.extreme(cx, "min", a, b),
    "maximum": lambda cx, a, b: arithmetic.extreme(cx, "max", a, b),
    "square": lambda cx, a: arithmetic.multiply(cx, a, a),
    "fabs": lambda cx, a: partwise(cx, "abs", real_of(cx, floating(cx, a))),
    "float_power": lambda cx, *pair: arithmetic.power(cx, *(_double(cx, number) for number in pair)),
    "conjugate": _conjugate,
    "copysign": _copysign,
    "fmod": _fmod,
    "ldexp": _ldexp,
    "bitwise_count": _bit_count,
}


def _double(cx: Context, number: Number, weak: bool = False) -> Number:
    return widen(cx, number, "complex128" if isinstance(number, Complex) else "float64", weak)


def mapped(cx: Context, lower: Lowering, *operands: Value, out: Value = NONE) -> Value:
    """As a ufunc applies its function: to arrays too, and giving NumPy's types."""
    result = elementwise(cx, lambda *numbers: strong(lower(cx, *numbers)), *operands)
    if out is NONE:
        return result
    out = evaluated(cx, out)  # A temporary takes the result, and what it was gathered from does not.
    if not isinstance(out, Array):
        raise cx.type_error("out= must be an array")
    if category(array_of(cx, result).dtype) > category(out.dtype):
        raise cx.type_error(
            f"cannot store this result in an out= of {out.dtype}", "convert it with .astype()"
        )
    assign(cx, out, result)
    return out


def _in_numpys_loop(ufunc: np.ufunc, lower: Lowering, dtype: str | None = None) -> Lowering:
    def in_loop(cx: Context, *numbers: Number) -> Number:
        if all(number.weak for number in numbers):  # They are then NumPy's numbers, with NumPy's rules.
            numbers = tuple(map(strong, numbers))
        types = [_WEAK.get(n.dtype) if n.weak and n.dtype != "bool" else np.dtype(n.dtype) for n in numbers]
        try:
            loop = chosen_loop(ufunc, types, dtype and np.dtype(dtype))
        except TypeError as error:
            raise cx.type_error(str(error)) from None
        if loop is None:
            return lower(cx, *numbers)
        result = lower(cx, *(convert(cx, n, wanted.name) for n, wanted in zip(numbers, loop, strict=False)))
        return convert(cx, result, dtype) if dtype else result

    return in_loop


def _ufunc_rule(ufunc: np.ufunc, lower: Lowering) -> Rule:
    def rule(
        cx: Context, /, *operands: Value, out: Value = NONE, dtype: Value = NONE, where: Value = NONE
    ) -> Value:
        if len(operands) != ufunc.nin:
            raise cx.type_error(f"np.{ufunc.__name__} takes {ufunc.nin} operands, not {len(operands)}")
        out = evaluated(cx, out)
        in_loop = _in_numpys_loop(ufunc, lower, None if dtype is NONE else dtype_named(cx, dtype))
        if where is NONE:
            return mapped(cx, in_loop, *operands, out=out)
        if not isinstance(out, Array):
            raise cx.type_error("in a kernel, where= needs out=", "pass out=, or use np.where")
        return mapped(cx, functools.partial(_only_where, in_loop), where, out, *operands, out=out)

    return rule


def _only_where(lower: Lowering, cx: Context, wanted: Number, old: Number, *numbers: Number) -> Number:
    """Nothing is computed for the other elements, so they cannot raise."""
    if wanted.dtype != "bool" and not wanted.weak:
        raise cx.type_error(f"where= takes bools, not {kind_name(wanted)}", "compare it with zero")
    return number_of(cx, branch(cx, is_nonzero(cx, wanted), lambda: lower(cx, *numbers), lambda: old))


def _python_rule(function: Any, lower: Lowering, count: int, dtype: str | None) -> Rule:
    """Python's functions take numbers alone, convert them to `dtype`, and give Python's numbers."""

    def rule(cx: Context, /, *args: Value) -> Value:
        name = f"{function.__module__}.{function.__name__}"
        if len(args) != count:
            raise cx.type_error(
                f"{name} takes {count} argument{'s' * (count > 1)} in a kernel, not {len(args)}"
            )
        if not all(isinstance(value, Scalar if function.__module__ == "math" else Number) for value in args):
            raise cx.type_error(
                f"{name} takes real numbers", "use NumPy's function for arrays and complex numbers"
            )
        numbers = [number_of(cx, value) for value in args]
        result = lower(cx, *(widen(cx, number, dtype) if dtype else number for number in numbers))
        return python_number(cx, result)

    return rule


_MATH_NAMES = {"pow": "power", **{name.replace("arc", "a"): name for name in _ELEMENTARY}}
_MATH_NAMES |= {name: name for name in ("fabs", "copysign", "fmod", "degrees", "radians")}
_PAIRS = ("power", "arctan2", "hypot", "nextafter", "copysign", "fmod")

for _name, _lower in LOWERINGS.items():
    if isinstance(_ufunc := getattr(np, _name, None), np.ufunc):
        implements(_ufunc)(_ufunc_rule(_ufunc, _lower))
for _name, _twin in _MATH_NAMES.items():
    _function = getattr(math, _name)
    implements(_function)(_python_rule(_function, LOWERINGS[_twin], 1 + (_twin in _PAIRS), "float64"))
for _name in (*_ALSO_COMPLEX, "isnan", "isinf", "isfinite"):
    if _function := getattr(cmath, _name, None):
        implements(_function)(_python_rule(_function, LOWERINGS[_name], 1, "complex128"))
for _function in (math.isnan, math.isinf, math.isfinite):
    implements(_function)(_python_rule(_function, LOWERINGS[_function.__name__], 1, None))
implements(math.ldexp)(_python_rule(math.ldexp, lambda cx, a, n: _ldexp(cx, _double(cx, a), n), 2, None))
implements(np.real)(lambda cx, value: complex_part(cx, value, 0))
implements(np.imag)(lambda cx, value: complex_part(cx, value, 1))
implements(np.fix)(_ufunc_rule(np.trunc, LOWERINGS["trunc"]))


@method("conj", "conjugate")
def _conjugated(cx: Context, value: Value) -> Value:
    """Unlike the ufunc, the method gives a real array itself."""
    is_real = isinstance(value, Array) and not value.dtype.startswith("complex")
    return value if is_real else elementwise(cx, functools.partial(_conjugate, cx), value)


@method("view")
def _view(cx: Context, value: Value, dtype: Value) -> Value:
    target = dtype_named(cx, dtype)
    if isinstance(value, Array | Selection):
        return as_dtype(cx, value, target)
    if not isinstance(value, Scalar) or value.dtype == "bool" or category(target) not in (INTEGER, FLOAT):
        raise cx.error("a kernel can view a number only as a real number", "view an array of it")
    if item_size(target) != item_size(value.dtype):
        raise cx.type_error(f"cannot view {kind_name(value)} as {target}, which differs in size")
    number = convert(cx, value, value.dtype)
    bits = cx.call(Constant(float_bits), number) if category(value.dtype) == FLOAT else number
    bits = arithmetic.wrap(cx, real_of(cx, bits), f"uint{8 * item_size(target)}")
    if category(target) == FLOAT:
        return cx.call(Constant(from_bits), bits, dtype)
    return arithmetic.wrap(cx, bits, target)


@implements(np.divmod)
def _divmod(cx: Context, a: Value, b: Value) -> Value:
    return Tuple(tuple(mapped(cx, LOWERINGS[name], a, b) for name in ("floor_divide", "remainder")))


def _pair_rule(ufunc: np.ufunc, name: str) -> Rule:
    def item(which: int) -> Lowering:
        return _in_numpys_loop(
            ufunc, lambda cx, a: number_of(cx, items_of(cx, cx.library(name, strong(floating(cx, a))))[which])
        )

    return lambda cx, x: Tuple((mapped(cx, item(0), x), mapped(cx, item(1), x)))


implements(np.modf)(_pair_rule(np.modf, "scalars.modf"))
implements(np.frexp)(_pair_rule(np.frexp, "scalars.frexp"))


@implements(np.where)
def _where(cx: Context, condition: Value, x: Value = NONE, y: Value = NONE) -> Value:
    if x is NONE and y is NONE:
        return cx.library("searching.nonzero", array_of(cx, condition))
    return mapped(cx, lambda cx, test, a, b: choose(cx, is_nonzero(cx, test), a, b), condition, x, y)


@method("clip")
@implements(np.clip)
def _clip(
    cx: Context,
    a: Value,
    a_min: Value = NONE,
    a_max: Value = NONE,
    out: Value = NONE,
    *,
    min: Value = NONE,
    max: Value = NONE,
) -> Value:
    if (a_min is not NONE or a_max is not NONE) and (min is not NONE or max is not NONE):
        raise cx.error("clip takes a_min and a_max, or min and max, but not both", kind=CompileValueError)
    limits = {"max": a_min if min is NONE else min, "min": a_max if max is NONE else max}
    limits = {code: limit for code, limit in limits.items() if limit is not NONE}

    def lower(cx: Context, number: Number, *bounds: Number) -> Number:
        for code, bound in zip(limits, bounds, strict=True):
            number = arithmetic.extreme(cx, code, number, bound)
        return number

    return mapped(cx, lower, a, *limits.values(), out=out)


@method("round")
@implements(np.round, np.around)
def _round(cx: Context, a: Value, decimals: Value | None = None, out: Value = NONE) -> Value:
    if element_type(cx, a) == "bool":
        raise cx.type_error(
            "np.round of bools gives float16, which is not supported", "use astype(float) first"
        )
    if decimals is None:
        return mapped(cx, _rounding("rint"), a, out=out)
    return mapped(cx, lambda cx, number: rounded(cx, strong(number), decimals), a, out=out)


def rounded(cx: Context, number: Number, decimals: Value) -> Number:
    integer_of(cx, decimals, "the number of decimals")
    if isinstance(number, Complex):
        pieces = (rounded(cx, Scalar(op, component(number.dtype)), decimals) for op in parts(number))
        return like(number, *(parts(piece)[0] for piece in pieces))
    name = "scalars.round_float" if category(number.dtype) == FLOAT else "scalars.round_integer"
    (number,) = arithmetic.numeric(cx, number)
    return widen(
        cx,
        number_of(cx, cx.library(name, strong(number), decimals, boolean(number.weak))),
        number.dtype,
        number.weak,
    )


def _narrowing(name: str, lower: Callable[[Context, Scalar, str], Scalar], *others: str) -> None:
    @implements(f"surefold.arrays.narrowing.{name}", *others)
    def rule(cx: Context, value: Value, dtype: Value) -> Value:
        target = dtype_named(cx, dtype)
        if category(target) != INTEGER:
            raise cx.type_error(
                f"sf.{name} narrows to an integer dtype, not {target}", "use astype for other dtypes"
            )
        return elementwise(
            cx, lambda number: lower(cx, real_of(cx, number, f"the value of sf.{name}"), target), value
        )


def _wrap(cx: Context, number: Scalar, dtype: str) -> Scalar:
    if number.op.kind in FLOATS:
        number = real_of(cx, cx.library("scalars.low_bits", _double(cx, number)))
    return arithmetic.wrap(cx, number, dtype)


def _saturate(cx: Context, number: Scalar, dtype: str) -> Scalar:
    op, (low, high) = number.op, dtype_range(dtype)
    if op.kind is Kind.BOOL or op.kind is Kind.INT:
        return Scalar(cx.op("min", cx.op("max", integer_of(cx, number), low), high), dtype)
    refuse_nan(cx, op)
    inside = clamped_integer(cx, op, (low, high))
    reaches_high = const(high, op.kind).attr == high
    return Scalar(
        inside if reaches_high else cx.select(cx.op("le", const(high + 1, op.kind), op), high, inside), dtype
    )


_narrowing("wrap", _wrap, "surefold.library.intrinsics.wrap")
_narrowing("saturate", _saturate)
