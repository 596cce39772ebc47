"""Integers of fixed width, for a frame that `wraps`.

The exact result is reduced to its dtype. The range analysis then sees that only low bits are wanted, so this
costs what the processor's own arithmetic does.
"""

import ast
import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from surefold.frontend.arrays.broadcasting import elementwise
from surefold.frontend.arrays.elements import is_binding
from surefold.frontend.context import Context
from surefold.frontend.values import arithmetic, containers, operators
from surefold.frontend.values.conversions import INTEGER, category, fit, number_of, promote, widen
from surefold.frontend.values.model import (
    FALSE,
    Array,
    Computed,
    Constant,
    Container,
    Method,
    Number,
    Scalar,
    Selection,
    Tuple,
    Value,
)
from surefold.frontend.values.objects import dtype_named
from surefold.ir.operations import item_size
from surefold.language.wrapping import FUNCTIONS
from surefold.support.numba_types import dtype_name

_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor)
_SHIFTS = (ast.LShift, ast.RShift)
_MODULAR = (ast.Add, ast.Sub, ast.Mult, ast.USub, ast.UAdd, ast.Invert, ast.LShift, *_BITWISE)
_WRAPPING = (*_MODULAR, ast.RShift, ast.FloorDiv, ast.Mod, ast.Pow)
_SYNTAX = {operators.name_of(syntax): syntax for syntax in _WRAPPING}


def _plain(value: Value) -> Value:
    value = value.array if isinstance(value, Container) else value
    return value.values if isinstance(value, Selection) else value


def _is_integral(value: Value) -> bool:
    return isinstance(plain := _plain(value), Scalar | Array) and category(plain.dtype) <= INTEGER


def _reduced(cx: Context, number: Number) -> Number:
    if not isinstance(number, Scalar) or category(number.dtype) != INTEGER:
        return number
    return Scalar(arithmetic.wrap(cx, number, number.dtype).op, number.dtype, number.weak)


def _on_integers(syntax: type[ast.AST], cx: Context, *given: Number) -> Number:
    dtype, weak = promote(*given)
    if not weak and dtype == "int64" and any(number.dtype == "uint64" for number in given):
        given = tuple(widen(cx, _reduced(cx, number), "float64") for number in given)  # As NumPy does.
    if weak or category(promote(*given)[0]) != INTEGER:
        numbers = list(given)
    else:  # NumPy refuses a Python int that the other operand's dtype cannot hold.
        numbers = [
            Scalar(fit(cx, n.op, dtype), dtype)
            if isinstance(n, Scalar) and (n.dtype, n.weak) == ("int64", True)
            else widen(cx, n if syntax in _MODULAR and n.dtype == dtype else _reduced(cx, n), dtype)
            for n in given
        ]
    if category(promote(*numbers)[0]) == INTEGER and syntax in _SHIFTS:
        return _shifted(cx, syntax, *arithmetic.numeric(cx, *numbers))
    if category(promote(*numbers)[0]) == INTEGER and syntax is ast.Pow and not _is_small(numbers[1]):
        return _reduced(
            cx, arithmetic.from_library(cx, "powers.wrapping_power", *arithmetic.numeric(cx, *numbers))
        )
    result = number_of(cx, operators.apply(syntax, cx, *numbers))
    return result if syntax in _BITWISE and not weak else _reduced(cx, result)


def _is_small(exponent: Number) -> bool:
    return isinstance(exponent, Scalar) and exponent.op.code == "const" and exponent.op.attr <= 8


def _shifted(cx: Context, syntax: type[ast.AST], a: Number, count: Number) -> Number:
    """Every bit is shifted out by a count of the width or more, and for NumPy by a negative one too."""
    assert isinstance(a, Scalar) and isinstance(count, Scalar)
    if a.weak:
        cx.require(cx.not_negative(count.op), "division", "ValueError", "negative shift count {}", count.op)
    is_short = cx.op("and", cx.not_negative(count.op), cx.op("lt", count.op, 8 * item_size(a.dtype)))
    moved = cx.op("shl" if syntax is ast.LShift else "shr", a.op, cx.op("and", count.op, 63))
    is_negative = cx.op("lt", a.op, 0) if syntax is ast.RShift and a.dtype[0] == "i" else FALSE
    return _reduced(cx, arithmetic.like(a, cx.select(is_short, moved, cx.select(is_negative, -1, 0))))


def apply(syntax: type[ast.AST], cx: Context, /, *operands: Value) -> Value:
    if syntax not in _WRAPPING or not all(map(_is_integral, operands)):
        return operators.apply(syntax, cx, *operands)
    lower = functools.partial(elementwise, cx, functools.partial(_on_integers, syntax, cx))
    if any(isinstance(operand, Container) for operand in operands):
        return containers.operator(cx, operators.name_of(syntax), operands, lower)
    return lower(*operands)


def narrowed(cx: Context, value: Value, dtype: str) -> Value:
    """The value, ready to be stored or cast without an overflow."""
    if isinstance(value, Tuple):
        return replace(value, items=tuple(narrowed(cx, item, dtype) for item in value.items), slot=None)
    if category(dtype) != INTEGER or not _is_integral(value):
        return value
    if isinstance(value, Container):
        return value.holding(narrowed(cx, value.array, dtype))
    if isinstance(value, Array) and value.dtype == dtype and not isinstance(value, Computed):
        return value
    return elementwise(cx, lambda number: arithmetic.wrap(cx, number, dtype), value)


def for_store(cx: Context, target: Value, value: Value) -> Value:
    plain = _plain(target)
    return narrowed(cx, value, plain.dtype) if cx.frame.wraps and isinstance(plain, Array) else value


def finished(cx: Context, value: Value) -> Value:
    """A result that the library computed exactly, reduced to its dtype."""
    if isinstance(value, Number):
        return value if value.weak else _reduced(cx, value)
    is_exact = isinstance(value, Computed) and not is_binding(value) and value.dtype != "int128"
    return narrowed(cx, value, value.dtype) if is_exact and isinstance(value, Computed) else value


def call(
    cx: Context, function: Value, args: list[Value], keywords: dict[str, Value], plainly: Callable[..., Value]
) -> Value:
    """`plainly(function, args, keywords)` is the call outside a wrapping block."""
    thing = function.value if isinstance(function, Constant) else None
    name = next((name for known, name in FUNCTIONS if known is thing), None)
    is_plain = not keywords and not cx.frame.declaration and all(map(_is_integral, args))
    if name and is_plain and len(args) == 2 - (name == "neg"):
        if isinstance(thing, np.ufunc) and all(isinstance(a, Scalar) and a.weak for a in args):
            args = [widen(cx, number, number.dtype) for number in args if isinstance(number, Scalar)]
        return apply(_SYNTAX[name], cx, *args)
    is_numbas_type = "int" in (dtype_name(thing) or "")
    if (is_numbas_type or (isinstance(thing, type) and issubclass(thing, np.integer))) and len(args) == 1:
        args = [narrowed(cx, args[0], dtype_named(cx, function))]
    if isinstance(function, Method) and function.name == "astype" and (args or "dtype" in keywords):
        dtype = dtype_named(cx, args[0] if args else keywords["dtype"])
        function = Method(narrowed(cx, function.receiver, dtype), function.name)
    if cx.frame.declaration and thing is abs and len(args) == 1 and _is_integral(args[0]):
        function = Constant(np.absolute)
    result = plainly(function, args, keywords)
    if cx.frame.declaration:  # What it cannot wrap exactly as Numba does has raised.
        return result
    return _reduced(cx, result) if thing is abs and isinstance(result, Scalar) else finished(cx, result)
