"""Arrays that came in another container, under the rules of `language.containers`."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from types import BuiltinFunctionType, FunctionType
from typing import Any, cast

import numpy as np

from surefold.frontend.arrays.elements import traits_of
from surefold.frontend.arrays.reshaping import as_copy
from surefold.frontend.context import Context
from surefold.frontend.table import METHODS
from surefold.frontend.values.conversions import python_number, strong
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    Array,
    Constant,
    Container,
    Function,
    Method,
    Number,
    Scalar,
    Selection,
    Slice,
    Tuple,
    Value,
)
from surefold.frontend.values.objects import constant_of, literal
from surefold.ir.operations import same
from surefold.language import containers as rules
from surefold.language.containers import Operand, Tag


def among(values: Iterable[Value]) -> bool:
    """Whether any is a container, or a tuple with one in it."""
    return any(isinstance(v, Container) or (isinstance(v, Tuple) and among(v.items)) for v in values)


@dataclass(eq=False)
class _Bounds:
    """A slice's, which equal another's if they plainly have the same values."""

    bounds: tuple[Value, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Bounds) and all(
            same(a.op, b.op) if isinstance(a, Scalar) and isinstance(b, Scalar) else a is b
            for a, b in zip(self.bounds, other.bounds, strict=True)
        )


class Compiler(rules.Host):
    def __init__(self, cx: Context) -> None:
        self._cx = cx

    def opened(self, value: Any) -> tuple[Any, Tag | None]:
        return (value.array, value.tag) if isinstance(value, Container) else (value, None)

    def with_tag(self, array: Any, tag: Tag) -> Value:
        return Container(array, tag)

    def describe(self, value: Any) -> Operand:
        match value.values if isinstance(value, Selection) else value:
            case Array(dtype=dtype, rank=rank):
                return Operand("array", np.dtype("int64" if dtype == "int128" else dtype), rank)
            case Tuple(listed=listed):
                return Operand("list" if listed else "tuple")
            case Slice():
                return Operand("slice")
            case Constant(value=thing):
                return Operand(
                    {bytes: "bytes", type(None): "none", type(...): "..."}.get(type(thing), "other")
                )
        if isinstance(value, Number):
            return Operand("number", np.dtype(value.dtype), weak=value.weak)
        return Operand("other")

    def items(self, group: Any) -> Sequence[Value]:
        return tuple(group.items)

    def regrouped(self, group: Any, items: Sequence[Any]) -> Any:
        return replace(group, items=tuple(items))

    def literal(self, thing: Any) -> Value:
        return literal(thing)

    def constant(self, value: Any) -> Any:
        return constant_of(self._cx, value)

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Value:
        if isinstance(function, str):
            return self._cx.library(f"containers.{function}", *args, **keywords)
        return self._cx.call(Constant(function), *args, **keywords)

    def retyped(self, number: Any, weak: bool) -> Value:
        return python_number(self._cx, number) if weak else strong(number)

    def copied(self, array: Any) -> Value:
        return as_copy(array)

    def selection(self, index: Any) -> object:
        cx = self._cx
        if isinstance(index, Slice):
            bounds = index.start, index.stop, index.step
            return None if all(bound is NONE for bound in bounds) else _Bounds(bounds)
        # One mask picks the same positions until it is written, as it may be later in a loop.
        reads = traits_of(index).reads
        writes = sum(any(cx.may_alias(read, write) for read in reads) for write in cx.writes)
        return index, writes, tuple(cx.loop_path[:-1])

    def require_paired(self, first: tuple[Any, int], second: tuple[Any, int] | None) -> None:
        self._cx.inputs.pair(*first, *(second or (None, 0)))

    def error(self, problem: str, cure: str) -> Exception:
        return self._cx.error(problem, cure)


def as_array(cx: Context, value: Value) -> Value:
    """The value as NumPy would convert it."""
    return cast(Value, rules.strip(Compiler(cx), value, "asarray"))


def operator(cx: Context, name: str, operands: Sequence[Value], compute: Callable[..., Value]) -> Value:
    return cast(Value, rules.operator(Compiler(cx), name, operands, compute))


def subscript(cx: Context, base: Value, index: Value, get: Callable[[Value, Value], Value]) -> Value:
    return cast(Value, rules.subscript(Compiler(cx), base, index, get))


def attribute(cx: Context, value: Container, name: str, get: Callable[[Value], Value]) -> Value:
    return cast(Value, rules.attribute(Compiler(cx), value, name, get))


def called(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    """The result of a call that involves a container, unless the callee takes it as it is."""
    receiver = function.receiver if isinstance(function, Method) else NONE
    if not among((receiver, *args, *keywords.values())):
        return None
    host = Compiler(cx)
    if isinstance(function, Method) and isinstance(receiver, Container | Array | Selection):
        name = function.name

        def method(array: Value, /, *others: Value, **options: Value) -> Value:
            if name not in METHODS:
                raise cx.error(f"a kernel cannot use .{name} of {kind_name(receiver)}", "use np.asarray(x)")
            return cx.call(Method(array, name), *others, **options)

        return cast(Value, rules.method(host, receiver, name, args, keywords, method))
    if isinstance(function, Function):
        # The user's functions, and Python's own as the library has them, see the container.
        is_python = str(function.home.__module__).startswith("surefold.library.python.")
        thing = None if function.slot or function.enclosing or is_python else function.home
    else:
        thing = function.value if isinstance(function, Constant) else None
    if not isinstance(thing, np.ufunc | type | FunctionType | BuiltinFunctionType | type(np.sum)):
        return None
    result = rules.called(host, thing, args, keywords, functools.partial(cx.call, function))
    return None if result is NotImplemented else cast(Value, result)


def for_numba(value: Value) -> Value:
    """Numba takes any subclass of `ndarray` for a plain one."""
    return value.array if isinstance(value, Container) and value.tag.family.is_subclass else value
