"""Python's own arithmetic errors. Floats in a kernel never raise, unless a clause awaits the error."""

import ast
import cmath
import math
from collections.abc import Sequence
from typing import Any

from surefold.frontend.context import Context
from surefold.frontend.control.handlers import is_awaited
from surefold.frontend.values import mixed
from surefold.frontend.values.model import FALSE, TRUE, Number, Scalar, Value, parts
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import FLOATS, const, is_const
from surefold.support.heap_layout import IS_NUMPYS

ARITHMETIC_ERRORS = (ZeroDivisionError, ValueError, OverflowError)
_MAY_FAIL = (ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.LShift, ast.RShift)
_TO_INTEGER = (int, round, math.floor, math.ceil, math.trunc)
_MAY_OVERFLOW = ("exp", "exp2", "expm1", "sin", "cos", "sinh", "cosh", "ldexp", "pow", "gamma", "lgamma")
_NEVER_RAISE = ("hypot", "dist", "prod", "nextafter", "ulp", "sumprod")


def _require(cx: Context, condition: Op, kind: type[Exception], message: str) -> None:
    if is_awaited(cx, kind):
        cx.require(condition, "raise", kind.__name__, message)


def _zero(op: Op) -> Op:
    return const(False if op.kind is Kind.BOOL else 0, op.kind)


def _is_zero(cx: Context, number: Number) -> Op:
    return cx.every(*(cx.op("eq", op, _zero(op)) for op in parts(number)))


def _is_negative(cx: Context, number: Number) -> Op:
    return cx.op("lt", op, _zero(op)) if (op := parts(number)[0]).kind is not Kind.BOOL else const(False)


def _floats(values: Sequence[Value]) -> list[Op]:
    return [op for value in values if isinstance(value, Number) for op in parts(value) if op.kind in FLOATS]


def _are_finite(cx: Context, *values: Value) -> Op:
    return cx.every(*(cx.op("lt", cx.op("abs", op), const(math.inf, op.kind)) for op in _floats(values)))


def _lack_nan(cx: Context, *values: Value) -> Op:
    return cx.every(*(cx.op("eq", op, op) for op in _floats(values)))


def _implies(cx: Context, given: Op, then: Op) -> Op:
    return cx.op("or", cx.op("not", given), then)


def _are_pythons(cx: Context, numbers: Sequence[Number]) -> Op:
    if cx.trusted:
        return FALSE
    if not all(number.weak for number in numbers):
        mixed.notice(cx, IS_NUMPYS)
    return cx.every(*(mixed.lacks(cx, number, IS_NUMPYS) for number in numbers))


def before_operator(cx: Context, syntax: type[ast.AST], operands: Sequence[Any]) -> None:
    if syntax not in _MAY_FAIL or is_const(are_pythons := _are_pythons(cx, operands), False):
        return
    a, b = operands

    def unless(fault: Op) -> Op:
        return cx.op("not", cx.op("and", are_pythons, fault))

    if syntax in (ast.FloorDiv, ast.Mod) and not _floats(operands):  # Awaited or not, this raises.
        cx.require(unless(_is_zero(cx, b)), "raise", "ZeroDivisionError", "integer division by zero")
    elif syntax in (ast.Div, ast.FloorDiv, ast.Mod):
        _require(cx, unless(_is_zero(cx, b)), ZeroDivisionError, "division by zero")
    elif syntax is ast.Pow:
        is_pole = cx.every(_is_zero(cx, a), _is_negative(cx, b), _are_finite(cx, b))
        _require(cx, unless(is_pole), ZeroDivisionError, "zero cannot be raised to a negative power")
        if not _floats(operands) and parts(b)[0].code != "const":  # Python gives a float.
            problem = "in a kernel, an integer cannot have a negative power: make the base a float"
            cx.limit(unless(_is_negative(cx, b)), "ValueError", problem)
    elif syntax in (ast.LShift, ast.RShift):
        _require(cx, unless(_is_negative(cx, b)), ValueError, "negative shift count")


def after_operator(cx: Context, syntax: type[ast.AST], operands: Sequence[Any], result: Value) -> None:
    if syntax is ast.Pow and not is_const(are_pythons := _are_pythons(cx, operands), False):
        usual = cx.every(
            are_pythons,
            _are_finite(cx, *operands),
            _lack_nan(cx, result),
            cx.op("not", _is_zero(cx, operands[0])),
        )
        _require(cx, _implies(cx, usual, _are_finite(cx, result)), OverflowError, "the result is too large")


def before_call(cx: Context, function: object, args: Sequence[Value]) -> None:
    if not cx.trusted and len(args) == 1 and any(function is each for each in _TO_INTEGER):
        _require(cx, _lack_nan(cx, *args), ValueError, "cannot convert float NaN to integer")
        is_fine = _implies(cx, _lack_nan(cx, *args), _are_finite(cx, *args))
        _require(cx, is_fine, OverflowError, "cannot convert float infinity to integer")


def after_call(cx: Context, function: object, args: Sequence[Value], result: Value) -> None:
    """As CPython has it, a new NaN is outside the domain, and a new infinity is a pole or an overflow."""
    name = getattr(function, "__name__", "")
    is_maths = any(getattr(module, name, None) is function for module in (math, cmath))
    if cx.trusted or not is_maths or name in _NEVER_RAISE or not _floats([result]):
        return
    first = args[0]
    assert isinstance(first, Number)
    is_pole = const(name not in _MAY_OVERFLOW)
    if name == "pow":
        is_pole = _is_zero(cx, first)
    elif name in ("gamma", "lgamma") and isinstance(first, Scalar):
        is_whole = cx.op("eq", cx.op("floor", first.op), first.op) if first.op.kind in FLOATS else TRUE
        is_pole = cx.op("and", is_whole, cx.op("or", _is_zero(cx, first), _is_negative(cx, first)))
    is_number = _lack_nan(cx, result)
    is_infinite = cx.every(_are_finite(cx, *args), is_number, cx.op("not", _are_finite(cx, result)))
    in_domain = cx.op(
        "and", _implies(cx, _lack_nan(cx, *args), is_number), cx.op("not", cx.every(is_infinite, is_pole))
    )
    _require(cx, in_domain, ValueError, "math domain error")
    _require(cx, _implies(cx, is_infinite, is_pole), OverflowError, "math range error")
