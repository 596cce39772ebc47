"""Overloads of what is no plain function: methods, attributes, builtins and NumPy's functions."""

from collections.abc import Callable
from types import FunctionType

from surefold.errors import CompileError
from surefold.frontend.context import Context, Retranslate
from surefold.frontend.declared.signatures import implementation
from surefold.frontend.source.syntax_trees import definition
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import Constant, Function, Value
from surefold.support.declarations import declaration_of


def member(cx: Context, stub: FunctionType) -> Function:
    """The function for one of `ADDED_METHODS` or `ADDED_ATTRIBUTES`."""
    declaration = declaration_of(stub)
    assert declaration
    return Function(definition(stub), stub, cx.inputs.fixed(stub, declaration))


def where_ours_fails(
    cx: Context, function: Value, args: list[Value], keywords: dict[str, Value], ours: Callable[[], Value]
) -> Value:
    """As in Numba, a library's overload of a builtin or NumPy function serves only the calls left over."""
    declaration = declaration_of(function.value) if isinstance(function, Constant) else None
    if not (declaration and declaration.overloads):
        return ours()
    if (lesson := ("overloaded", cx.span, cx.heap.copies)) in cx.lessons:
        cx.inputs.fixed(where_ours_fails, declaration)  # type: ignore[arg-type]  # Keeps it off the disk.
        return cx.call(
            implementation(cx, kind_name(function), declaration, args, keywords), *args, **keywords
        )
    try:
        return ours()
    except CompileError:
        raise Retranslate(lesson) from None
