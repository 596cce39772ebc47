"""Numba's operators on numbers.

Integers stay exact. Adding, subtracting, multiplying and the bitwise operators agree with Numba's wrapped
results modulo 2**64, so a value must fit its type only where something else looks at it.
"""

import ast
import itertools

from surefold.frontend.context import INT64, Context
from surefold.frontend.declared.choosing import resolved
from surefold.frontend.values import arithmetic, operators, wrapping
from surefold.frontend.values.conversions import (
    COMPLEX,
    FLOAT,
    INTEGER,
    category,
    convert,
    integer_of,
    is_nonzero,
    number_of,
    strong,
    widen,
)
from surefold.frontend.values.model import Number, Scalar, from_parts, parts
from surefold.ir.operations import dtype_range

Cases = tuple[tuple[str, ...], ...]
MODULAR = (ast.Add, ast.Sub, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.USub, ast.Invert)
WORDS, REALS, COMPLEXES = ("int64", "uint64"), ("float32", "float64"), ("complex64", "complex128")
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))


def alike(*dtypes: str, count: int = 2) -> Cases:
    return tuple((dtype,) * count for dtype in dtypes)


_WORD_PAIRS = tuple(itertools.product(WORDS, WORDS))
_ARITHMETIC = _WORD_PAIRS + alike(*REALS, *COMPLEXES)
_POWER = _WORD_PAIRS + tuple(itertools.product(REALS, ("int32", *WORDS))) + alike(*REALS, *COMPLEXES)
_COMPARISON = alike("bool", *INTEGERS, *REALS, *COMPLEXES)
_UNARY = alike(*WORDS, *REALS, *COMPLEXES, count=1)


def typed(cx: Context, number: Number) -> Number:
    """Numba has no weak numbers: Python's are 64 bits wide."""
    if not number.weak or number.dtype == "bool":
        return number
    if isinstance(number, Scalar) and number.dtype == "int64" and number.op.code in ("const", "input"):
        low, high = cx.interval(number.op)
        if low >= 0 and high > INT64[1]:
            return Scalar(number.op, "uint64")
    return strong(number)


def fitted(cx: Context, number: Number) -> Number:
    """Raises OverflowError if Numba would have wrapped it."""
    if not isinstance(number, Scalar) or category(number.dtype) != INTEGER:
        return number
    return number if cx.lies_in(number.op, dtype_range(number.dtype)) else convert(cx, number, number.dtype)


def _in_word(cx: Context, number: Number) -> Number:
    """A narrower integer is never the result of arithmetic, so it has not wrapped."""
    return fitted(cx, number) if number.dtype in WORDS else number


def cast(cx: Context, number: Number, dtype: str, wraps: bool = False) -> Number:
    if wraps and isinstance(number, Scalar) and category(number.dtype) == category(dtype) == INTEGER:
        return arithmetic.wrap(cx, number, dtype)
    return number if number.dtype == dtype and not number.weak else convert(cx, _in_word(cx, number), dtype)


def operate(
    syntax: type[ast.AST], cx: Context, *given: Number, checks_zero: bool = False, wraps: bool = False
) -> Number:
    """`checks_zero` is Python's error model, in which floats too raise ZeroDivisionError."""
    numbers = [typed(cx, number) for number in given]
    dtypes = [number.dtype for number in numbers]
    if syntax in (ast.USub, ast.Invert) and dtypes[0] in INTEGERS and dtypes[0] not in WORDS:
        return _narrow_unary(syntax, cx, numbers[0], wraps)
    is_logical = set(dtypes) == {"bool"} and syntax in (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)
    case = None if is_logical else resolved(_cases(syntax, len(numbers)), *dtypes)
    if case is None:
        return number_of(cx, operators.apply(syntax, cx, *numbers))
    if syntax in (ast.LShift, ast.RShift) and category(case[1]) == INTEGER:
        _require_short_shift(cx, numbers[1])
        case = case[0], case[0]
    if all(category(dtype) < FLOAT for dtype in case):
        numbers = numbers if syntax in MODULAR else [_in_word(cx, number) for number in numbers]
        dtype = case[0] if len(set(case)) == 1 else "int64"
        if syntax in (ast.FloorDiv, ast.Mod, ast.Pow) and len(set(case)) > 1:
            numbers = [cast(cx, number, dtype, wraps) for number in numbers]
        numbers = [widen(cx, number, dtype) for number in numbers]
    else:
        if syntax is ast.Pow and checks_zero and category(dtypes[1]) == INTEGER:
            is_fine = cx.op("or", is_nonzero(cx, numbers[0]), cx.not_negative(integer_of(cx, numbers[1])))
            cx.require(is_fine, "division", "ZeroDivisionError", "0.0 cannot be raised to a negative power")
        numbers = [cast(cx, number, case[0]) for number in numbers]
    if syntax in (ast.Div, ast.FloorDiv, ast.Mod) and (checks_zero or category(case[1]) == COMPLEX):
        cx.require(is_nonzero(cx, numbers[1]), "division", "ZeroDivisionError", "division by zero")
    if syntax is ast.Div and category(case[1]) == COMPLEX:
        return _complex_quotient(cx, *numbers)
    if wraps and syntax is ast.Pow and category(numbers[0].dtype) == INTEGER:
        message = "Numba computes an integer to the power {} in floating point"
        exponent = integer_of(cx, numbers[1])
        cx.require(cx.op("le", exponent, 2**16), "overflow", "OverflowError", message, exponent)
        return number_of(cx, wrapping.apply(syntax, cx, *numbers))
    result = number_of(cx, operators.apply(syntax, cx, *numbers))
    if wraps and syntax not in MODULAR:  # Numba's `-2**63 // -1` is 0.
        return fitted(cx, result)
    return cast(cx, result, result.dtype, wraps=True) if wraps else result


def _narrow_unary(syntax: type[ast.AST], cx: Context, number: Number, wraps: bool) -> Number:
    """Numba widens only the result."""
    exact, is_unsigned = number_of(cx, operators.apply(syntax, cx, number)), number.dtype[0] == "u"
    op = integer_of(cx, fitted(cx, cast(cx, exact, number.dtype, wraps or is_unsigned)))
    if is_unsigned and syntax is ast.USub and not wraps:  # It raises when looked at, but `x & -x` works.
        op = cx.select(cx.op("eq", op, 0), 0, cx.op("sub", op, 2**64))
    return Scalar(op, WORDS[is_unsigned])


def _complex_quotient(cx: Context, top: Number, bottom: Number) -> Number:
    """Smith's method. Numba divides each part by the scale, where NumPy multiplies by its reciprocal."""
    (a, b), (c, d) = parts(top), parts(bottom)
    is_wide = cx.op("le", cx.op("abs", d), cx.op("abs", c))
    large, small = cx.select(is_wide, c, d), cx.select(is_wide, d, c)
    ratio = cx.op("div", small, large)
    scale = cx.op("add", large, cx.op("mul", small, ratio))
    a_scaled, b_scaled = cx.op("mul", a, ratio), cx.op("mul", b, ratio)
    real = cx.select(is_wide, cx.op("add", a, b_scaled), cx.op("add", a_scaled, b))
    imag = cx.select(is_wide, cx.op("sub", b, a_scaled), cx.op("sub", b_scaled, a))
    return from_parts((cx.op("div", real, scale), cx.op("div", imag, scale)), top.dtype)


def _cases(syntax: type[ast.AST], count: int) -> Cases:
    if issubclass(syntax, ast.cmpop):
        return _COMPARISON
    return _UNARY if count == 1 else _POWER if syntax is ast.Pow else _ARITHMETIC


def _require_short_shift(cx: Context, count: Number) -> None:
    op = integer_of(cx, count) if count.dtype == "bool" else parts(count)[0]
    if cx.interval(op)[1] >= 64:
        message = "Numba's result of a shift by {} bits is undefined"
        cx.require(cx.op("lt", op, 64), "overflow", "OverflowError", message, op)
