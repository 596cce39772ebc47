"""The builtins that ask about an object's class and attributes."""

import abc
import types
from typing import Any

from surefold.frontend.context import Context
from surefold.frontend.instances import members, outside
from surefold.frontend.statements.merges import branch
from surefold.frontend.table import implements
from surefold.frontend.values import mixed
from surefold.frontend.values.attributes import attribute
from surefold.frontend.values.classes import class_of, class_value, is_instance
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    UNBOUND,
    Array,
    Constant,
    Maybe,
    Number,
    Reference,
    Scalar,
    Tuple,
    Value,
    boolean,
)
from surefold.frontend.values.objects import ABSENT, constant_of
from surefold.frontend.values.python_types import definer, package_of

implements(callable)(lambda cx, value: boolean(definer(class_of(cx, value), "__call__") is not None))


def _depends_on_path(cx: Context, value: Value) -> bool:
    if isinstance(value, Scalar) and not cx.trusted:
        mixed.notice(cx, mixed.ANY_CLASS)
    return value.is_mixed and not cx.trusted


@implements(type)
def _type(cx: Context, value: Value, /) -> Value:
    if _depends_on_path(cx, value):
        raise cx.error("the class of this number depends on the path taken", "use isinstance")
    return class_value(cx, value)


@implements(isinstance)
def _isinstance(cx: Context, value: Value, classes: Value, /) -> Value:
    kind = class_of(cx, value)
    if definer(kind, "__class__") is not object:
        raise cx.error(f"a kernel cannot tell the class of {kind_name(value)}, which has its own __class__")
    class_value(cx, value)  # For the disk cache, which must tell apart two classes of one name.
    bases = _classes(constant_of(cx, classes, "the class"))
    if not (_depends_on_path(cx, value) and isinstance(value, mixed.Mixed)):
        return boolean(any(_is_subclass(cx, kind, each) for each in bases))
    possible = mixed.possible_classes(value)
    others = [
        bits for bits, own in possible.items() if not any(_is_subclass(cx, own, each) for each in bases)
    ]
    return boolean(
        len(others) < len(possible) and cx.every(*(cx.op("ne", value.was, bits) for bits in others))
    )


def _classes(given: Any) -> list[Any]:
    items = given.__args__ if isinstance(given, types.UnionType) else given
    return [each for item in items for each in _classes(item)] if isinstance(items, tuple) else [given]


def _is_subclass(cx: Context, kind: type, base: Any) -> bool:
    if not isinstance(base, type):
        raise cx.type_error("isinstance() takes a class, or a tuple or union of classes")
    if base not in kind.__mro__ and definer(type(base), "__instancecheck__") not in (type, abc.ABCMeta):
        raise cx.error(f"a kernel cannot run the instance check of {base.__name__}", "test for a plain class")
    return base in kind.__mro__ or issubclass(kind, base)


@implements(getattr)
def _getattr(cx: Context, value: Value, name: Value, default: Value = ABSENT, /) -> Value:
    if default is ABSENT:
        return attribute(cx, value, _attribute_name(cx, name))
    found = _stored_attribute(cx, value, name)
    if isinstance(maybe := found, Maybe) and maybe.absent is UNBOUND:
        return branch(cx, maybe.present, lambda: maybe.value, lambda: default)
    return default if found in (ABSENT, UNBOUND) else found


@implements(hasattr)
def _hasattr(cx: Context, value: Value, name: Value, /) -> Value:
    is_plain = isinstance(value, Array | Number | Tuple | Reference) and not _depends_on_path(cx, value)
    if is_plain and package_of(kind := class_of(cx, value)) in ("builtins", "numpy"):
        return boolean(definer(kind, _attribute_name(cx, name)) is not None)
    found = _stored_attribute(cx, value, name)
    is_uncertain = isinstance(found, Maybe) and found.absent is UNBOUND
    return boolean(
        found.present if isinstance(found, Maybe) and is_uncertain else found not in (ABSENT, UNBOUND)
    )


def _attribute_name(cx: Context, name: Value) -> str:
    given = constant_of(cx, name, "an attribute's name")
    if not isinstance(given, str):
        raise cx.type_error(f"an attribute's name must be a string, not {kind_name(name)}")
    return given


def _stored_attribute(cx: Context, value: Value, name: Value) -> Value:
    """A getter could raise AttributeError as it runs, and a kernel could not catch that."""
    key, kind = _attribute_name(cx, name), class_of(cx, value)
    base = definer(kind, key)
    is_computed = isinstance(vars(base)[key], property) if base else definer(kind, "__getattr__") is not None
    if is_instance(value) and not is_computed:
        return members.if_any(cx, value, key)
    if not isinstance(value, Constant) or is_computed:
        raise cx.error(f"a kernel cannot ask whether {kind_name(value)} has .{key}", "use isinstance")
    return outside.attribute(cx, value, key)
