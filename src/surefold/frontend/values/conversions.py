"""Promotion, and the conversions between numbers."""

import functools
import math

import numpy as np

from surefold.analysis.intervals import Interval
from surefold.frontend.context import INT64, Context
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import Complex, Instance, Number, Scalar, Value, from_parts, parts
from surefold.ir.nodes import Fault, If, Kind, Op
from surefold.ir.operations import FLOATS, const, dtype_range, kind_of
from surefold.support.heap_layout import IS_FLOAT, NOT_BOOL

NumberType = tuple[str, bool]  # A dtype, and whether it is weak.
BOOL, INTEGER, FLOAT, COMPLEX = range(4)
_COMPONENTS = {"complex64": "float32", "complex128": "float64"}
_EXACT_INTEGERS = {Kind.F32: 2**24, Kind.F64: 2**53}


@functools.cache
def category(dtype: str) -> int:
    return {"b": BOOL, "f": FLOAT, "c": COMPLEX}.get(dtype[0], INTEGER)


def component(dtype: str) -> str:
    """The dtype of each part of a complex number; any other is its own."""
    return _COMPONENTS.get(dtype, dtype)


def complex_dtype(dtype: str) -> str:
    return "complex64" if component(dtype) == "float32" else "complex128"


def promote(*numbers: Number) -> NumberType:
    first, last = numbers[0], numbers[-1]
    if len(numbers) == 2 and type(first) is type(last) is Scalar:
        return _promoted((first.dtype, first.weak), (last.dtype, last.weak))
    if Instance in map(type, numbers) and not all(number.weak for number in numbers):
        # NumPy takes only Python's exact types as weak.
        numbers = tuple(strong(n) if isinstance(n, Instance) and n.origin.kind else n for n in numbers)
    return functools.reduce(_promoted, ((number.dtype, number.weak) for number in numbers))


@functools.cache
def _promoted(first: NumberType, second: NumberType) -> NumberType:
    if first[1] == second[1]:
        dtype = np.promote_types(first[0], second[0]).name
        both_integers = max(category(first[0]), category(second[0])) == INTEGER
        return "int64" if both_integers and category(dtype) == FLOAT else dtype, first[1]
    (strong, _), (weak, _) = (second, first) if first[1] else (first, second)
    if category(weak) <= category(strong):
        return strong, False
    return complex_dtype(strong) if category(weak) == COMPLEX else weak, False


def as_kind(cx: Context, op: Op, kind: Kind) -> Op:
    """Converts upwards, or between floats."""
    if op.kind is kind:
        return op
    if op.kind is Kind.BOOL:
        return cx.op("from_bool", op) if kind is Kind.INT else cx.select(op, const(1, kind), const(0, kind))
    if op.code == "const":
        too_large = op.kind is Kind.INT and op.attr.bit_length() > 1023
        return const((math.inf if op.attr > 0 else -math.inf) if too_large else float(op.attr), kind)
    if kind is Kind.F32 and op.kind is Kind.F64:
        inner = op.args[0] if op.code == "sqrt" else op
        if inner.code == "to_float" and inner.args[0].kind is Kind.F32:
            # Rounding a square root twice is harmless, so `math.sqrt` costs single precision.
            return inner.args[0] if inner is op else cx.op("sqrt", inner.args[0])
    return cx.op("to_float", op, kind=kind)


def widen(cx: Context, number: Number, dtype: str, weak: bool = False) -> Number:
    """The number as an operand of that type: integers stay exact."""
    if (number.dtype, number.weak) == (dtype, weak) and not number.is_mixed:
        return number
    kind = kind_of(component(dtype))
    ops = tuple(as_kind(cx, op, kind) for op in parts(number))
    if category(dtype) == COMPLEX and len(ops) == 1:
        ops += (const(0, kind),)
    return from_parts(ops, dtype, weak)


def strong(number: Number) -> Number:
    return from_parts(parts(number), number.dtype) if number.weak or number.is_mixed else number


def python_number(cx: Context, number: Number) -> Number:
    return widen(cx, number, ("bool", "int64", "float64", "complex128")[category(number.dtype)], weak=True)


def floating(cx: Context, number: Number) -> Number:
    return number if category(number.dtype) >= FLOAT else widen(cx, number, "float64", number.weak)


def zero(dtype: str, weak: bool = False) -> Number:
    op = const(False if dtype == "bool" else 0, kind_of(component(dtype)))
    return from_parts((op, op) if category(dtype) == COMPLEX else (op,), dtype, weak)


def unknown(dtype: str, weak: bool = False, limits: Interval | None = None) -> Number:
    """Any number of that type, for a trial. Its ops stand in no region."""
    kind = kind_of(component(dtype))
    attr = (-1, *(limits or dtype_range(dtype))) if kind is Kind.INT else (-1,)
    return from_parts(tuple(Op("input", kind, attr=attr) for _ in parts(zero(dtype))), dtype, weak)


def is_nonzero(cx: Context, number: Number) -> Op:
    if isinstance(number, Complex):
        return cx.op("or", *(cx.op("ne", op, const(0, op.kind)) for op in parts(number)))
    op = number.op
    return op if op.kind is Kind.BOOL else cx.op("ne", op, const(0, op.kind))


def convert(cx: Context, number: Number, dtype: str) -> Number:
    """Converts as a store or a cast does, raising if the value does not fit."""
    if dtype == "bool":
        return Scalar(is_nonzero(cx, number), dtype)
    if category(dtype) < COMPLEX and isinstance(number, Complex):
        raise cx.type_error(f"cannot convert a complex number to {dtype}", "take its .real or its abs()")
    if category(dtype) >= FLOAT:
        return widen(cx, number, dtype)
    assert isinstance(number, Scalar)
    with cx.at(cx.span or number.op.span):  # A primitive called from Python blames the user's function.
        if number.op.kind in FLOATS:
            return Scalar(truncate(cx, number.op, dtype), dtype)
        op = as_kind(cx, number.op, Kind.INT)
        return Scalar(op, "int64") if dtype == "int128" else Scalar(fit(cx, op, dtype), dtype)


def fit(cx: Context, op: Op, dtype: str) -> Op:
    limits = dtype_range(dtype)
    if cx.lies_in(op, limits):
        return op
    return cx.op(
        "fit", op, attr=(limits, Fault("overflow", "OverflowError", f"{{}} does not fit in {dtype}"))
    )


def refuse_nan(cx: Context, op: Op) -> None:
    cx.require(cx.op("eq", op, op), "overflow", "ValueError", "cannot convert float NaN to integer")


def truncate(cx: Context, op: Op, dtype: str) -> Op:
    low, high = dtype_range(dtype)
    size = cx.op("abs", op) if low else op
    usual = cx.op("lt", size, const(high + 1, op.kind))  # One test spares the rest, NaN's among them.
    usual = usual if low else cx.op("and", usual, cx.op("le", const(0, op.kind), op))
    with cx.into([]) as unusual:
        refuse_nan(cx, op)
        if -low < _EXACT_INTEGERS[op.kind]:
            above = cx.op("lt", const(low - 1, op.kind), op)
        else:
            above = cx.op("le", const(low, op.kind), op)
        inside = cx.op("and", above, cx.op("lt", op, const(high + 1, op.kind)))
        cx.require(inside, "overflow", "OverflowError", f"{{}} does not fit in {dtype}", op)
    cx.add(If(cx.op("likely", usual), [], unusual))
    return cx.op("to_int", op, attr=(low, high))


def clamped_integer(cx: Context, op: Op, limits: tuple[int, int]) -> Op:
    """The float, which is not NaN, truncated after being brought within the limits."""
    scalar_type = np.float32 if op.kind is Kind.F32 else np.float64
    top = float(np.nextafter(scalar_type(limits[1] + 1), scalar_type(0)))
    inside = cx.op("min", cx.op("max", op, const(limits[0], op.kind)), const(top, op.kind))
    return cx.op("to_int", inside, attr=limits)


def share(cx: Context, number: Number, dtype: str, weak: bool) -> Number:
    """Converts to the type of a variable that it shares. An integer must keep its value."""
    result = widen(cx, number, dtype, weak)
    source, target = parts(number)[0], parts(result)[0]
    if source.kind is not Kind.INT or target.kind is Kind.INT:
        return result
    if not cx.lies_in(source, (-_EXACT_INTEGERS[target.kind], _EXACT_INTEGERS[target.kind])):
        if source.code == "const":
            exact = const(source.attr == target.attr)
        else:
            limits = dtype_range("uint64") if cx.interval(source)[0] >= 0 else INT64
            exact = cx.op("eq", clamped_integer(cx, target, limits), source)
        message = (
            f"{{}} shares a variable with a float, and {target.kind.value} cannot hold it exactly:"
            " convert it with float() if rounding is fine"
        )
        cx.require(exact, "overflow", "OverflowError", message, source)
    return result


def number_of(cx: Context, value: Value, role: str = "this") -> Number:
    if not isinstance(value, Number):
        raise cx.type_error(f"{role} must be a number, not {kind_name(value)}")
    return value


def real_of(cx: Context, value: Value, role: str = "this") -> Scalar:
    if not isinstance(value, Scalar):
        raise cx.type_error(f"{role} must be a real number, not {kind_name(value)}")
    return value


def extent_of(cx: Context, value: Value, role: str = "an extent") -> Op:
    """NumPy takes no bool as a size or an axis."""
    if isinstance(value, Scalar) and value.dtype == "bool":
        raise cx.type_error(f"{role} must be an integer, not a bool", "convert it with int()")
    return integer_of(cx, value, role)


def unmixed(cx: Context, value: Value) -> Value:
    """Where an integer is needed: an int that has come to share a type with floats, as that int again."""
    if not (isinstance(value, Scalar) and value.op.kind in FLOATS and cx.means_python):
        return value
    cx.noticed |= IS_FLOAT
    if (was := getattr(value, "was", None)) is None:  # See `values.mixed`.
        return value
    is_int = cx.op("eq", cx.op("and", was, NOT_BOOL | IS_FLOAT), NOT_BOOL)
    cx.limit(is_int, "TypeError", "in a kernel, this must be an integer, but may be a float: use int()")
    return Scalar(truncate(cx, value.op, "int64"), "int64", value.weak)


def integer_of(cx: Context, value: Value, role: str = "this") -> Op:
    value = unmixed(cx, value)
    if not isinstance(value, Scalar) or value.op.kind in FLOATS:
        cure = "convert it with int(), or divide with //" if isinstance(value, Scalar) else ""
        raise cx.type_error(f"{role} must be an integer, not {kind_name(value)}", cure)
    return as_kind(cx, value.op, Kind.INT)
