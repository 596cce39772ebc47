"""Numba's types, where a kernel's own text makes them: `float64[:]`, `ListType(int64)`, `from_dtype(...)`."""

from typing import Any

from surefold.frontend.context import Context
from surefold.frontend.values.model import Constant, Slice, Tuple, Value
from surefold.frontend.values.objects import constant_of
from surefold.support.numba_types import is_type, makes_types


def called(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    if isinstance(function, Constant) and type(function.value).__module__ == "surefold.numba.internals":
        raise cx.error(function.value._problem, "write what uses it as a plain function")
    if not (isinstance(function, Constant) and makes_types(function.value)):
        return None
    given = [constant_of(cx, value, "a type's part") for value in args]
    named = {name: constant_of(cx, value, name) for name, value in keywords.items()}
    try:
        return Constant(function.value(*given, **named))
    except (TypeError, ValueError, NotImplementedError) as error:
        raise cx.type_error(f"this is not a type: {error}") from None


def array_type(cx: Context, base: Value, index: Value) -> Value | None:
    def plain(part: Value) -> Any:
        if not isinstance(part, Slice):
            raise cx.type_error("an array's type has a slice for each axis", "write float64[:, ::1]")
        return slice(None, None, constant_of(cx, part.step))

    if not (isinstance(base, Constant) and is_type(base.value)):
        return None
    return Constant(base.value[tuple(map(plain, index.items if isinstance(index, Tuple) else (index,)))])
