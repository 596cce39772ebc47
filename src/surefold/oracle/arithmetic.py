"""Python's operators on single numbers."""

import math
import operator
from decimal import Decimal
from typing import Any

import numpy as np

from surefold.oracle.control.handlers import raise_if_awaited
from surefold.oracle.scalars import (
    BOOL,
    FLOAT64,
    PYTHON_NUMBERS,
    TYPES,
    Function,
    Scalar,
    as_type,
    common_type,
    counting,
    from_numpy,
    is_pythons,
    limits,
    part_dtype,
    raw,
    remembered,
    rounder,
    stored_dtype,
)

ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lshift",
    "rshift",
    "and",
    "or",
    "xor",
)
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_DIVIDING = ("truediv", "floordiv", "mod", "pow")
UNARY = ("neg", "pos", "abs", "invert")


def never_raising(python: Function, ieee: Function) -> Function:
    """CPython's function, or NumPy's infinity or NaN where CPython's raises."""

    def compute(*values: Any) -> Any:
        try:
            return python(*values)
        except (ArithmeticError, ValueError):
            return ieee(*values).item()

    return compute


def _integer_power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ValueError(
            f"an integer to the negative power {exponent} is not an integer: make the base a float"
        )
    return int(base**exponent)


_ON_INTEGERS: dict[str, Function] = {
    **{name: getattr(operator, f"__{name}__") for name in ARITHMETIC},
    "pow": _integer_power,
}
_ON_FLOATS: dict[str, Function] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "truediv": never_raising(operator.truediv, np.divide),
    "floordiv": never_raising(operator.floordiv, np.floor_divide),
    "mod": never_raising(operator.mod, np.remainder),
    "pow": never_raising(lambda a, b: a * a if b == 2 else math.pow(a, b), np.power),
}
_ON_SINGLES: dict[str, Function] = {
    **_ON_FLOATS,
    "floordiv": lambda a, b: float(np.float32(a) // np.float32(b)),
}


def _on_complex(name: str, kind: type, by_real: bool) -> Function | None:
    part = TYPES[part_dtype(stored_dtype(kind))]

    def by_parts(formula: Function) -> Function:
        return lambda a, b: complex(*map(raw, formula(*map(part, (a.real, a.imag, b.real, b.imag)))))

    return {
        "add": operator.add,
        "sub": operator.sub,
        "mul": by_parts(_complex_product),
        "truediv": by_parts((lambda a, b, c, _: (a / c, b / c)) if by_real else _complex_quotient),
        "pow": never_raising(operator.pow, np.power),
    }.get(name)


def _complex_product(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any]:
    return a * c - b * d, a * d + b * c


def _complex_quotient(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any]:
    """Smith's method, as in NumPy."""
    if c == 0 and d == 0:
        return a / abs(c), b / abs(c)
    if abs(c) >= abs(d):
        ratio = d / c
        scale = 1 / (c + d * ratio)
        return (a + b * ratio) * scale, (b - a * ratio) * scale
    ratio = c / d
    scale = 1 / (d + c * ratio)
    return (a * ratio + b) * scale, (b * ratio - a) * scale


@remembered
def _rule(name: str, left: type, right: type) -> Function | None:
    """The operator as a function of two raw values, for operands of these types."""
    if not all(issubclass(kind, Scalar) or kind in PYTHON_NUMBERS for kind in (left, right)):
        return None
    kind = common_type(left, right)
    strong = issubclass(kind, Scalar)
    if name in COMPARISONS:
        test, operand, truth = (
            getattr(operator, name),
            rounder(stored_dtype(kind)),
            TYPES[BOOL] if strong else bool,
        )
        return lambda a, b: truth(test(operand(a), operand(b)))
    if name == "truediv" and kind is int:  # Python rounds only the quotient.
        return lambda a, b: a / b if a and b else _ON_FLOATS[name](float(a), float(b))
    if name == "truediv" and stored_dtype(kind).kind in "biu":
        kind = TYPES[FLOAT64] if strong else float
    elif name not in ("and", "or", "xor", "mul"):
        kind = counting(kind)
    dtype = stored_dtype(kind)
    if dtype.kind == "c":
        compute = _on_complex(name, kind, by_real=stored_dtype(right).kind != "c")
    else:
        compute = (
            _ON_INTEGERS if dtype.kind != "f" else _ON_FLOATS if dtype == FLOAT64 else _ON_SINGLES
        ).get(name)
    if compute is None:
        return None
    operand = rounder(dtype)
    return lambda a, b: kind(operand(compute(operand(a), operand(b))))


def _were_pythons(left: Any, right: Any) -> bool:
    return is_pythons(left) and is_pythons(right) and (isinstance(left, Scalar) or isinstance(right, Scalar))


def binary(name: str, left: Any, right: Any) -> Any:
    rule = _rule(name, type(left), type(right))
    if rule is not None and _were_pythons(left, right):
        if name in _DIVIDING:
            raise_if_awaited(getattr(operator, name), raw(left), raw(right))
        result = rule(raw(left), raw(right))
        result.was_pythons = True
        return result
    if rule is not None:
        return rule(raw(left), raw(right))
    if any(isinstance(v, np.datetime64 | np.timedelta64 | Decimal) for v in (left, right)):
        return getattr(operator, f"__{name}__")(raw(left), raw(right))
    if isinstance(left, np.generic) or isinstance(right, np.generic):
        return binary(name, *(from_numpy(v) if isinstance(v, np.generic) else v for v in (left, right)))
    if any(map(_is_subclassed, (left, right))):
        typed = isinstance(left, Scalar) or isinstance(right, Scalar)
        return binary(name, *(_as_operand(v, typed) if _is_subclassed(v) else v for v in (left, right)))
    return NotImplemented


def _is_subclassed(value: Any) -> bool:
    return issubclass(type(value), int | float) and type(value) not in (bool, int, float)


def _as_operand(number: Any, typed: bool) -> Any:
    """NumPy takes only Python's exact types as weak."""
    plain = int.__add__(number, 0) if isinstance(number, int) else float.__mul__(number, 1)
    return from_numpy(np.asarray(plain)[()]) if typed else plain


def unary(name: str, number: Any) -> Any:
    if not isinstance(number, Scalar):
        return getattr(operator, name)(number)
    dtype, kind = number.dtype, type(number)
    if name == "invert" and dtype.kind in "bu":
        return kind(not number.value if dtype.kind == "b" else number.value ^ limits(dtype)[1])
    if name == "abs" and dtype.kind == "c":
        return as_type(math.hypot(number.value.real, number.value.imag), TYPES[part_dtype(dtype)])
    if name == "abs":
        return kind(abs(number.value)) if dtype.kind != "b" else number
    return counting(kind)(getattr(operator, name)(number.value))


class Weak:
    """Wraps the right operand of `/`, `//`, `%` and `**`, so that two Python numbers use our rules too."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


def _of_pythons(name: str, left: Any, right: Any) -> Any:
    is_integer_power = name == "pow" and isinstance(left, int) and isinstance(right, int) and left != 0
    if isinstance(left, int | float | complex) and not is_integer_power:
        raise_if_awaited(getattr(operator, name), left, right)
    return binary(name, left, right)


def install_operators(owner: type, of_two: Function, of_one: Function) -> None:
    def forward(name: str) -> Function:
        return lambda self, other: of_two(name, self, other.value if type(other) is Weak else other)

    def reflected(name: str) -> Function:
        return lambda self, other: of_two(name, other, self)

    for name in ARITHMETIC + COMPARISONS:
        setattr(owner, f"__{name}__", forward(name))
    for name in ARITHMETIC:
        setattr(owner, f"__r{name}__", reflected(name))
    for name in UNARY:
        setattr(owner, f"__{name}__", lambda self, name=name: of_one(name, self))


install_operators(Scalar, binary, unary)
for _name in _DIVIDING:
    setattr(Weak, f"__r{_name}__", lambda self, other, name=_name: _of_pythons(name, other, self.value))
