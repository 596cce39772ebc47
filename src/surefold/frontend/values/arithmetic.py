"""The operators on numbers: one typing rule and one lowering each."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from surefold.frontend.context import Context
from surefold.frontend.values.conversions import (
    COMPLEX,
    FLOAT,
    INTEGER,
    as_kind,
    category,
    component,
    floating,
    integer_of,
    number_of,
    promote,
    python_number,
    real_of,
    share,
    widen,
)
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import TRUE, Complex, Number, Scalar, from_parts, parts
from surefold.frontend.values.templates import elementary
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import FLOATS, const, dtype_range

_SINGLE_RANGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
Binary = Callable[[Context, Number, Number], Number]
_LONGEST_UNROLLED_POWER = 64
_LONGEST_CONSTANT_BITS = 4096


def common(cx: Context, *numbers: Number) -> list[Number]:
    dtype, weak = promote(*numbers)
    return [widen(cx, number, dtype, weak) for number in numbers]


def numeric(cx: Context, *numbers: Number) -> list[Number]:
    """As `common`, but bools count as integers."""
    dtype, weak = promote(*numbers)
    return [widen(cx, number, "int64" if dtype == "bool" else dtype, weak) for number in numbers]


def like(model: Number, *ops: Op) -> Number:
    return from_parts(ops, model.dtype, model.weak)


def from_library(cx: Context, name: str, *numbers: Number) -> Number:
    """Calls a library function on numbers of one type, which is the result's."""
    result = number_of(cx, cx.library(name, *(widen(cx, n, n.dtype) for n in numbers)))
    return widen(cx, result, numbers[0].dtype, numbers[0].weak)


def partwise(cx: Context, code: str, *numbers: Number) -> Number:
    return like(numbers[0], *(cx.op(code, *ops) for ops in zip(*map(parts, numbers), strict=True)))


def _keeps_real(cx: Context, a: Number, b: Number) -> bool:
    """From 3.14 on, Python gives no imaginary zero to a real number that meets a complex one."""
    is_mixed = isinstance(a, Complex) != isinstance(b, Complex)
    return is_mixed and a.weak and b.weak and not cx.trusted and sys.version_info >= (3, 14)


def _with_real(cx: Context, code: str, a: Number, b: Number) -> Number:
    left, right = numeric(cx, a, b)
    (x, x_imag), (y, y_imag) = parts(left), parts(right)
    if isinstance(a, Complex):
        imag = cx.op("mul", x_imag, y) if code == "mul" else x_imag
    else:
        imag = cx.op("mul", x, y_imag) if code == "mul" else cx.op("neg", y_imag) if code == "sub" else y_imag
    return like(left, cx.op(code, x, y), imag)


def add(cx: Context, a: Number, b: Number) -> Number:
    if _keeps_real(cx, a, b):
        return _with_real(cx, "add", a, b)
    return partwise(cx, "add", *numeric(cx, a, b))


def subtract(cx: Context, a: Number, b: Number) -> Number:
    if _keeps_real(cx, a, b):
        return _with_real(cx, "sub", a, b)
    return partwise(cx, "sub", *numeric(cx, a, b))


def multiply(cx: Context, a: Number, b: Number) -> Number:
    if promote(a, b) == ("bool", False):
        return partwise(cx, "and", *common(cx, a, b))
    if _keeps_real(cx, a, b):
        return _with_real(cx, "mul", a, b)
    a, b = numeric(cx, a, b)
    if isinstance(a, Complex) and isinstance(b, Complex):
        real = cx.op("sub", cx.op("mul", a.real, b.real), cx.op("mul", a.imag, b.imag))
        return like(a, real, cx.op("add", cx.op("mul", a.real, b.imag), cx.op("mul", a.imag, b.real)))
    return partwise(cx, "mul", a, b)


def divide(cx: Context, a: Number, b: Number) -> Number:
    by_real = isinstance(b, Scalar)
    if not cx.trusted and all(n.weak and n.dtype == "int64" for n in (a, b)):
        limits = -(2**53), 2**53
        if not all(cx.lies_in(parts(n)[0], limits) for n in (a, b)):  # Python rounds only the quotient.
            return python_number(cx, number_of(cx, cx.library("powers.integer_ratio", a, b)))
    a, b = (floating(cx, number) for number in common(cx, a, b))
    if by_real:
        return like(a, *(cx.op("div", op, parts(b)[0]) for op in parts(a)))
    return from_library(cx, "complexes.divide", a, b)


def _division(code: str, symbol: str, for_floats: str) -> Binary:
    def lower(cx: Context, a: Number, b: Number) -> Number:
        a, b = (real_of(cx, number, f"an operand of {symbol}") for number in numeric(cx, a, b))
        if a.op.kind in FLOATS:
            return from_library(cx, for_floats, a, b)
        cx.require(
            cx.op("ne", b.op, 0), "division", "ZeroDivisionError", f"{{}} {symbol} 0 divides by zero", a.op
        )
        return partwise(cx, code, a, b)

    return lower


floor_divide = _division("floordiv", "//", "scalars.floor_divide")
remainder = _division("mod", "%", "scalars.remainder")


def power(cx: Context, a: Number, b: Number) -> Number:
    exponent = b.op.attr if isinstance(b, Scalar) and b.op.code == "const" else None
    if a.weak and b.weak and exponent is not None and exponent < 0:
        a = floating(cx, a)  # As in `2**-53`.
    integral = b if category(b.dtype) < FLOAT else None
    a, b = numeric(cx, a, b)
    if category(a.dtype) < FLOAT:
        return _integer_power(cx, real_of(cx, a), real_of(cx, b))
    if isinstance(a, Scalar) and (folded := _constant_power(a.op, exponent)):
        return like(a, folded)
    if exponent in (0, 1, 2, 3):
        return _repeated(cx, a, int(exponent))
    if category(a.dtype) == COMPLEX:
        if integral is None:
            return from_library(cx, "complexes.power", a, b)
        return widen(cx, number_of(cx, cx.library("complexes.whole_power", a, integral)), a.dtype, a.weak)
    if exponent is not None and (2 * exponent) % 1 == 0 and abs(exponent) <= 16:
        result = cx.library(
            "powers.small_power", widen(cx, a, a.dtype), Scalar(const(float(exponent)), "float64", True)
        )
        return widen(cx, number_of(cx, result), a.dtype, a.weak)
    return elementary(cx, "power", a, b)


def _constant_power(base: Op, exponent: Any) -> Op | None:
    """Rounded once from the exact value, so it is the same on every machine."""
    if base.code != "const" or not 0 < abs(base.attr) < math.inf or exponent is None:
        return None
    if exponent % 1 != 0 or abs(exponent) > _LONGEST_CONSTANT_BITS:
        return None
    top, bottom = (part ** abs(int(exponent)) for part in base.attr.as_integer_ratio())
    try:
        return const(top / bottom if exponent >= 0 else bottom / top, base.kind)
    except OverflowError:
        return None


def _integer_power(cx: Context, a: Scalar, b: Scalar) -> Number:
    message = "integers to negative powers are not allowed, and the power is {}: make the base a float"
    cx.require(cx.not_negative(b.op), "division", "ValueError", message, b.op)
    if b.op.code == "const" and b.op.attr >= 0:
        if a.op.code == "const" and a.op.attr.bit_length() * b.op.attr <= _LONGEST_CONSTANT_BITS:
            return like(a, const(a.op.attr**b.op.attr))
        if b.op.attr <= _LONGEST_UNROLLED_POWER:
            return _repeated(cx, a, b.op.attr)
    if a.op.code == "const" and a.op.attr == 2:
        return like(a, cx.op("shl", 1, b.op))
    if a.op.code == "const" and a.op.attr == -1:
        return like(a, cx.select(cx.op("eq", cx.op("and", b.op, 1), 0), 1, -1))
    return from_library(cx, "powers.integer_power", a, b)


def _repeated(cx: Context, base: Number, count: int) -> Number:
    if count <= 1:
        return base if count else widen(cx, Scalar(const(1), "int64", True), base.dtype, base.weak)
    half = _repeated(cx, base, count // 2)
    square = multiply(cx, half, half)
    return multiply(cx, square, base) if count % 2 else square


def _integral(cx: Context, symbol: str, *numbers: Number) -> None:
    for number in numbers:
        if category(number.dtype) >= FLOAT:
            cure = "put each comparison in parentheses" if symbol in "&|" else "convert it with int()"
            cure = "a power is written **; for exclusive or, convert it with int()" if symbol == "^" else cure
            raise cx.type_error(f"{symbol} takes integers or bools, not {kind_name(number)}", cure)


def _bitwise(code: str, symbol: str) -> Binary:
    def lower(cx: Context, a: Number, b: Number) -> Number:
        _integral(cx, symbol, a, b)
        return partwise(cx, code, *common(cx, a, b))

    return lower


def _shift(code: str, symbol: str) -> Binary:
    def lower(cx: Context, a: Number, b: Number) -> Number:
        _integral(cx, symbol, a, b)
        a, b = numeric(cx, a, b)
        count = integer_of(cx, b)
        cx.require(cx.not_negative(count), "division", "ValueError", "negative shift count {}", count)
        return partwise(cx, code, a, b)

    return lower


bitwise_and, bitwise_or, bitwise_xor = _bitwise("and", "&"), _bitwise("or", "|"), _bitwise("xor", "^")
left_shift, right_shift = _shift("shl", "<<"), _shift("shr", ">>")


def _exactly_comparable(cx: Context, a: Number, b: Number) -> list[Number]:
    """Python compares its ints with its floats exactly: if rounding hides a gap, compare the gap."""
    whole = parts(a)[0] if a.dtype == "int64" else parts(b)[0]
    x, y = (parts(number)[0] for number in common(cx, a, b))
    if not cx.lies_in(whole, (-(2**53), 2**53)):
        low = cx.op("and", whole, 2**32 - 1)
        high, low = (as_kind(cx, op, Kind.F64) for op in (cx.op("sub", whole, low), low))
        gap = cx.op("add", cx.op("sub", high, x if a.dtype == "int64" else y), low)
        close, gaps = cx.op("eq", x, y), (gap, const(0.0))[:: 1 if a.dtype == "int64" else -1]
        x, y = cx.select(close, gaps[0], x), cx.select(close, gaps[1], y)
    return [Scalar(op, "float64", weak=True) for op in (x, y)]


def _comparison(code: str, swapped: bool = False) -> Binary:
    def lower(cx: Context, a: Number, b: Number) -> Number:
        if a.weak and b.weak and {a.dtype, b.dtype} == {"int64", "complex128"} and code in ("eq", "ne"):
            whole, (real, imag) = (a, parts(b)) if isinstance(a, Scalar) else (b, parts(a))
            first = lower(cx, whole, Scalar(real, "float64", weak=True))
            return like(
                first, cx.op("or" if code == "ne" else "and", *parts(first), cx.op(code, imag, const(0.0)))
            )
        if a.weak and b.weak and {a.dtype, b.dtype} == {"int64", "float64"}:
            a, b = _exactly_comparable(cx, a, b)
        a, b = common(cx, a, b) if code in ("eq", "ne") else numeric(cx, a, b)
        if isinstance(a, Complex) and code not in ("eq", "ne"):
            raise cx.type_error("complex numbers have no order", "compare their abs() or .real")
        pairs = zip(parts(b), parts(a), strict=True) if swapped else zip(parts(a), parts(b), strict=True)
        tests = [cx.op(code, *pair) for pair in pairs]
        return Scalar(cx.op("or" if code == "ne" else "and", tests[0], tests[-1]), "bool", a.weak)

    return lower


equal, not_equal, less, less_equal = map(_comparison, ("eq", "ne", "lt", "le"))
greater, greater_equal = _comparison("lt", swapped=True), _comparison("le", swapped=True)


def positive(cx: Context, a: Number) -> Number:
    return numeric(cx, a)[0]


def negative(cx: Context, a: Number) -> Number:
    return partwise(cx, "neg", *numeric(cx, a))


def invert(cx: Context, a: Number) -> Number:
    _integral(cx, "~", a)
    if a.dtype == "bool":
        return partwise(cx, "not", a)
    (a,) = numeric(cx, a)
    return like(a, cx.op("xor", integer_of(cx, a), dtype_range(a.dtype)[1] if a.dtype[0] == "u" else -1))


def absolute(cx: Context, a: Number) -> Number:
    if isinstance(a, Complex):
        real, imag = (Scalar(op, component(a.dtype), a.weak) for op in parts(a))
        return elementary(cx, "hypot", real, imag)
    return a if (a.dtype, a.weak) == ("bool", False) else partwise(cx, "abs", *numeric(cx, a))


def choose(cx: Context, condition: Op, a: Number, b: Number) -> Number:
    a, b = common(cx, a, b)
    return like(a, *(cx.select(condition, *pair) for pair in zip(parts(a), parts(b), strict=True)))


def _narrowed_floats(cx: Context, number: Number, dtype: str) -> list[Op]:
    """If it is a Python float that `dtype` would round, its value, and those that it has its size from."""
    if not (number.weak and number.dtype == "float64" and component(dtype) == "float32" and cx.means_python):
        return []
    found = [parts(number)[0]]
    for op in found:
        sources = op.args[1:] if op.code == "select" else op.args if op.code in ("neg", "abs") else ()
        found += [source for source in sources if source not in found]
    return found


def merged_type(cx: Context, *numbers: Number) -> tuple[str, bool]:
    """Their promotion, but float64 if a Python float among them is a constant outside float32's range."""
    dtype, weak = promote(*numbers)
    sizes = (abs(op.attr) for n in numbers for op in _narrowed_floats(cx, n, dtype) if op.code == "const")
    if any(0 < size < _SINGLE_RANGE[0] or _SINGLE_RANGE[1] < size < math.inf for size in sizes):
        return "float64" if dtype == "float32" else "complex128", False
    return dtype, weak


def require_in_range(cx: Context, number: Number, dtype: str, is_chosen: Op = TRUE) -> None:
    """A Python float that comes to share float32 may lose digits, but may not become infinite or zero.

    An input is tested as the call starts, so that no loop pays. What a loop computes, such as
    `math.exp(-200)`, is rounded as if it had been computed in float32.
    """
    ops = _narrowed_floats(cx, number, dtype)
    for op in filter(cx.everywhere.__contains__, ops):
        with cx.into(cx.prologue.region):
            _require_single(cx, op, TRUE)
    if ops and (len(cx.loop_path) == 1 or any(op.code == "fetch" for op in ops)):
        _require_single(cx, ops[0], is_chosen)


def _require_single(cx: Context, op: Op, is_chosen: Op) -> None:
    rounded, exact = cx.op("abs", as_kind(cx, op, Kind.F32)), cx.op("abs", op)
    message = "{} shares a variable with a float32, and is outside its range: use float() of the float32"
    for limit in (math.inf, 0.0):
        is_lost = cx.every(
            is_chosen,
            cx.op("eq", rounded, const(limit, Kind.F32)),
            cx.op("ne", exact, const(limit, Kind.F64)),
        )
        cx.limit(cx.op("not", is_lost), "OverflowError", message, op)


def either(cx: Context, condition: Op, a: Number, b: Number) -> Number:
    """As `choose`, where Python would give one of the numbers itself."""
    dtype, weak = merged_type(cx, a, b)
    require_in_range(cx, a, dtype, condition)
    require_in_range(cx, b, dtype, cx.op("not", condition))
    return choose(cx, condition, widen(cx, a, dtype, weak), widen(cx, b, dtype, weak))


def extreme(cx: Context, code: str, a: Number, b: Number) -> Number:
    """NumPy's `minimum` or `maximum`, where NaN wins."""
    a, b = (real_of(cx, number, f"an operand of {code}") for number in common(cx, a, b))
    return partwise(cx, {"min": "and", "max": "or"}[code] if a.dtype == "bool" else code, a, b)


def python_extreme(cx: Context, code: str, a: Number, b: Number) -> Number:
    """Python's `min` or `max`, which keeps the first unless the second is better."""
    x, y = (real_of(cx, number, f"an operand of {code}") for number in common(cx, a, b))
    if x.op.kind not in FLOATS:
        return extreme(cx, code, x, y)
    if INTEGER in (category(a.dtype), category(b.dtype)):
        _keep_integer(cx, code, real_of(cx, a), real_of(cx, b), x)
    is_second = cx.op("lt", y.op, x.op) if code == "min" else cx.op("lt", x.op, y.op)
    return either(cx, is_second, b, a) if a.weak != b.weak else choose(cx, is_second, y, x)


def _keep_integer(cx: Context, code: str, a: Scalar, b: Scalar, result: Scalar) -> None:
    """Python would give the integer itself, so as a float it must keep its value."""
    whole, other = (a, b) if a.op.kind is Kind.INT else (b, a)
    with cx.into([]) as checks:
        share(cx, whole, result.dtype, result.weak)
    if not checks:
        return
    # A test of what is chosen would read a loop's running best, and so keep the loop in order.
    if other.op.code == "get" and whole.op.code != "const":
        cx.region += checks
        return
    second = parts((less if code == "min" else greater)(cx, b, a))[0]
    chosen = cx.select(second, whole.op, 0) if whole is b else cx.select(second, 0, whole.op)
    share(cx, Scalar(chosen, whole.dtype, whole.weak), result.dtype, result.weak)


def wrap(cx: Context, a: Scalar, dtype: str) -> Scalar:
    op, limits = as_kind(cx, a.op, Kind.INT), dtype_range(dtype)
    return Scalar(op if cx.lies_in(op, limits) else cx.op("wrap", op, attr=limits), dtype)
