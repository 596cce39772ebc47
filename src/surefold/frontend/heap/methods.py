"""Finds the library's methods for Python's containers, and iterates by them."""

import functools
import inspect
from types import FunctionType

from surefold.frontend.context import Context
from surefold.frontend.heap.types import HeapType
from surefold.frontend.source.syntax_trees import definition
from surefold.frontend.strings.model import String
from surefold.frontend.values.model import ZERO, Counted, Function, Reference, Scalar, Value, integer
from surefold.ir.nodes import Op
from surefold.library import function_named
from surefold.library.python import CONTAINERS


@functools.cache
def _behaviour(cls: type) -> type | None:
    return function_named(CONTAINERS[cls]) if cls in CONTAINERS else None


def is_builtin(value: Value) -> bool:
    return isinstance(value, Reference) and value.type.named is None


def is_held_tuple(value: Value) -> bool:
    return isinstance(value, Reference) and value.type.cls is tuple


def is_count(kind: HeapType, name: str) -> bool:
    """The library annotates the fields that hold sizes and positions as `int`."""
    return kind.cls in CONTAINERS and name in _counts(kind.cls)


@functools.cache
def _counts(cls: type) -> set[str]:
    annotations = map(inspect.get_annotations, (_behaviour(cls) or object).__mro__)
    return {name for each in annotations for name in each if each[name] is int}


def method_of(value: Value, name: str) -> Function | None:
    if isinstance(value, String):
        found = vars(function_named("strings.Str")).get(name)
    else:
        found = getattr(_behaviour(value.type.cls), name, None) if isinstance(value, Reference) else None
    return Function(definition(found), found, None) if type(found) is FunctionType else None


def invoke(cx: Context, receiver: Value, name: str, /, *args: Value, **keywords: Value) -> Value:
    function = method_of(receiver, name)
    assert function, name
    return cx.call(function, receiver, *args, **keywords)


def _op(value: Value) -> Op:
    assert isinstance(value, Scalar)
    return value.op


def iterated(cx: Context, container: Reference) -> Counted:
    state = invoke(cx, container, "begin")
    size = cx.extent(_op(invoke(cx, container, "__len__")))
    if is_held_tuple(container):
        return Counted(
            ZERO, size, lambda k: invoke(cx, container, "item_at", state, integer(k)), label="element"
        )
    with cx.trial() as region:
        invoke(cx, container, "has_more", state, integer(0))
    watched = frozenset(op.attr.memory for op in region if isinstance(op, Op) and op.code == "fetch")
    return Counted(
        ZERO,
        size,
        lambda k: invoke(cx, container, "item_at", state, integer(k)),
        label="element",
        snapshots=((watched, len(cx.writes)),),
        more=lambda k: _op(invoke(cx, container, "has_more", state, integer(k))),
    )
