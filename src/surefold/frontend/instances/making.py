"""Calling a class, and the builtins that serve classes."""

import abc
import ast
import copy
import dataclasses
from collections.abc import Callable
from typing import Any

from surefold.frontend.context import Context
from surefold.frontend.heap import fields
from surefold.frontend.heap.objects import new_object, site_type
from surefold.frontend.instances import escapes, members, outside
from surefold.frontend.source.liveness import assigned, parameters
from surefold.frontend.table import implements
from surefold.frontend.values import state
from surefold.frontend.values.classes import (
    class_of,
    class_value,
    is_instance,
    own_function,
)
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import NONE, UNBOUND, Constant, Method, Object, Owner, Reference, Value
from surefold.frontend.values.objects import constant_of, read
from surefold.frontend.values.python_types import definer
from surefold.inputs.instances import is_plain_class


def called(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    """The result, if the function is a class of the user's or a method that super() found."""
    if isinstance(function, Method) and "." in function.name:
        position, name = function.name.split(".")
        inherited = members.base_member(cx, function.receiver, int(position), name)
        return cx.call(inherited, function.receiver, *args, **keywords)
    if isinstance(function, Constant) and function.value is object.__setattr__ and len(args) == 3:
        members.assign_plainly(cx, _changeable(cx, args[0]), constant_of(cx, args[1], "the name"), args[2])
        return NONE
    if not (isinstance(function, Constant) and isinstance(function.value, type) and function.slot):
        return None
    if not is_plain_class(function.value):
        return None
    _require_ordinary(cx, function.value)

    def initialise(instance: Value) -> None:
        if definer(function.value, "__init__") is object:
            _initialise_object(cx, instance, *args, **keywords)
        elif not own_function(instance, "__init__"):
            raise cx.error(f"a kernel cannot run the __init__ of {kind_name(instance)}", "use a plain `def`")
        elif cx.call(Method(instance, "__init__"), *args, **keywords) is not NONE:
            raise cx.type_error("__init__() should return None")

    return _made(cx, function, initialise)


def _require_ordinary(cx: Context, kind: type) -> None:
    own = [name for name in ("__new__", "__del__") if definer(kind, name) not in (object, None)]
    if own or definer(type(kind), "__call__") is not type:
        problem = (
            f"a kernel cannot make a {kind.__name__}, which has its own {own[0] if own else 'metaclass'}"
        )
        raise cx.error(problem, "make it outside the kernel, and pass it in")
    if isinstance(kind, abc.ABCMeta) and kind.__abstractmethods__:
        raise cx.type_error(f"{kind.__name__} is abstract", f"define {min(kind.__abstractmethods__)}()")


def _made(cx: Context, cls: Constant, initialise: Callable[[Value], None]) -> Value:
    site = cx.span, cls.value
    if escapes.has_learned(cx, escapes.BEFORE_INIT, site):
        initialise(held := allocated(cx, cls, {}))
        return held
    made = Object(cls, Owner(), frozenset({site}))
    initialise(made)
    state.settle(cx, made.owner)
    made.is_changed = False
    if not escapes.has_learned(cx, escapes.ON_HEAP, site):
        return made
    if made.is_copied:
        escapes.escape(cx, made)
    made.has_moved = True
    return allocated(cx, cls, made.owner.initial)


def allocated(cx: Context, cls: Constant, attributes: dict[str, Value]) -> Reference:
    known = fields.settled(cx, site_type(cx, cls.value, cls)).fields
    cx.heap.is_stale |= bool(known) and not attributes.keys() <= known.keys()
    return new_object(cx, cls.value, dict.fromkeys(known, UNBOUND) | attributes, cls)


@implements(object.__init__)
def _initialise_object(cx: Context, instance: Value, /, *args: Value, **keywords: Value) -> None:
    if args or keywords:
        raise cx.type_error(f"the __init__ that {kind_name(instance)} inherits takes no arguments")


def _changeable(cx: Context, instance: Value) -> Value:
    if not (is_instance(instance) or outside.is_changeable(instance)):
        raise cx.error(f"a kernel cannot assign an attribute of {kind_name(instance)}")
    return instance


@implements(setattr)
def _setattr(cx: Context, instance: Value, name: Value, value: Value, /) -> None:
    members.assign(cx, _changeable(cx, instance), constant_of(cx, name, "the name"), value)


@implements(super)
def _super(cx: Context, /, *given: Value) -> Value:
    function = cx.frame.function
    is_method = "__class__" in function.home.__code__.co_freevars and not function.enclosing
    if not given and is_method and cx.frame.receiver and not _rebinds_receiver(function.node):
        given = read(cx, function.home, function.slot, "cell", "__class__"), cx.frame.receiver
    lineage = class_of(cx, given[1]).__mro__ if len(given) == 2 else ()
    if not lineage or (cls := constant_of(cx, given[0], "the class")) not in lineage:
        raise cx.error(
            "a kernel can use super() only directly in a method of an instance", "name the base class"
        )
    return members.Super(given[1], lineage.index(cls) + 1)


def _rebinds_receiver(node: ast.FunctionDef | ast.Lambda) -> bool:
    return parameters(node)[0] in assigned(node)


@implements(dataclasses.replace)
def _replace(cx: Context, instance: Value, /, **changes: Value) -> Value:
    kind: Any = class_of(cx, instance)
    if definer(kind, "__dataclass_fields__") is None:
        raise cx.type_error(f"replace() takes a dataclass, not {kind_name(instance)}")
    if any(each._field_type is dataclasses._FIELD_INITVAR for each in kind.__dataclass_fields__.values()):  # type: ignore[attr-defined]
        raise cx.error(f"a kernel cannot replace() a {kind.__name__}, which has an InitVar", "call the class")
    kept = (each.name for each in dataclasses.fields(kind) if each.init and each.name not in changes)
    given = {name: cx.call(Constant(getattr), instance, Constant(name)) for name in kept}
    return cx.call(class_value(cx, instance), **given, **changes)


@implements(copy.copy)
def _copy(cx: Context, original: Value, /) -> Value:
    hooks = ("__copy__", "__reduce_ex__", "__reduce__", "__getstate__", "__setstate__", "__getnewargs__")
    if own_function(original, "__copy__"):
        return cx.call(Method(original, "__copy__"))
    kind = class_of(cx, original)
    if not is_plain_class(kind):
        return cx.library("copying.shallow", original)
    if not is_instance(original):
        outside.hold(kind)
    if any(definer(kind, hook) not in (object, None) for hook in hooks):
        raise cx.error(
            f"a kernel cannot use copy.copy() on {kind_name(original)}", "use its .copy(), or its class"
        )

    def initialise(instance: Value) -> None:
        for name, value in members.contents(cx, original).items():
            members.keep(cx, instance, name, value)

    return _made(cx, class_value(cx, original), initialise)
