"""The user's own classes: where an attribute or a special method is found, and what reading it runs."""

import collections
import enum
import functools
import sys
import threading
import types
from types import FunctionType
from typing import Any

import numpy as np

from surefold.frontend.arrays import records
from surefold.frontend.columns import elements
from surefold.frontend.columns.model import Column, Element
from surefold.frontend.context import Context
from surefold.frontend.heap.methods import is_builtin, method_of
from surefold.frontend.strings.model import String
from surefold.frontend.values.conversions import category
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    Array,
    Constant,
    Counted,
    Function,
    Generator,
    Instance,
    Iterator,
    Keywords,
    Method,
    Number,
    Object,
    Records,
    Reference,
    Scalar,
    Selection,
    Slice,
    Text,
    Tuple,
    Value,
)
from surefold.frontend.values.objects import ABSENT, read, value_of
from surefold.frontend.values.python_types import defined, definer, package_of
from surefold.inputs.slots import Slot
from surefold.support.container_kinds import SPARSE_CURE
from surefold.support.lookups import MISSING

_CLASSES: dict[type[Value], type] = {
    Function: FunctionType,
    Slice: slice,
    Text: str,
    String: str,
    Keywords: dict,
    Counted: range,
    Generator: types.GeneratorType,
}
_ORDINARY_LOOKUP = (
    *(
        object,
        type,
        tuple,
        int,
        float,
        str,
        bytes,
        dict,
        slice,
        range,
        BaseException,
        collections.defaultdict,
    ),
    *(types.SimpleNamespace, types.ModuleType, types.MethodType, types.BuiltinFunctionType, FunctionType),
    *(functools.partial, property, threading.local),
)
_Example = collections.namedtuple("_Example", "field")
NAMED_TUPLE: Any = _Example  # All named tuples share its machinery.
# Descriptors that only bind a function or fetch what is stored.
_INERT = (
    *(FunctionType, staticmethod, functools.partialmethod, type(NAMED_TUPLE.field)),
    *(types.MemberDescriptorType, types.MethodDescriptorType, types.ClassMethodDescriptorType),
    types.WrapperDescriptorType,
)
_HEAP_TYPE = 1 << 9  # The flag of a class that was made as the program ran.
_READ_IT_OUTSIDE = "read it outside the kernel, and pass the value in"


def class_of(cx: Context, value: Value) -> type:
    """`type(value)`."""
    if isinstance(value, Instance) and (value.origin.kind or not cx.trusted):
        if value.origin.kind is None:
            raise cx.error(
                "the class of this number depends on the path taken", "convert it with int() or float()"
            )
        return value.origin.kind
    if isinstance(value, Number):
        python = (bool, int, float, complex)[category(value.dtype)]
        return python if value.weak else np.dtype(value.dtype).type
    if isinstance(value, Element):
        return value.behaviour if cx.trusted else value.cls
    if isinstance(value, Column) and (cx.trusted or value.is_numpys):
        return Column if cx.trusted else np.ndarray
    if isinstance(value, Tuple):
        return value.named.value if value.named else list if value.listed else tuple
    if isinstance(value, Array | Selection):
        return np.ndarray
    if isinstance(value, Constant):
        return type(value.value)
    if isinstance(value, Reference):
        return value.type.cls
    if isinstance(value, Object):
        return value.named.value  # type: ignore[no-any-return]
    if isinstance(value, Records):
        return records.class_of(value)
    if isinstance(value, Iterator):
        return value.kind
    if isinstance(value, Method):
        return types.MethodType if own_function(value.receiver, value.name) else types.BuiltinMethodType
    if type(value) not in _CLASSES:
        raise cx.error(f"a kernel cannot use the class of {kind_name(value)}")
    return _CLASSES[type(value)]


def made_class(value: Value) -> Constant | None:
    """The user's class, of an instance whose attributes the kernel holds."""
    return (
        value.named
        if isinstance(value, Object)
        else value.type.named
        if isinstance(value, Reference)
        else None
    )


def is_instance(value: Value) -> bool:
    return made_class(value) is not None


def class_value(cx: Context, value: Value) -> Constant:
    """`type(value)`, read from outside where it can be, so that its members can be read with guards."""
    if isinstance(value, Tuple) and value.named:
        return value.named
    if named := made_class(value):
        return named
    kind = class_of(cx, value)
    slot = value.origin.example if isinstance(value, Instance) else _slot_of(value)
    if slot is None or package_of(kind) in ("builtins", "numpy") or definer(kind, "__class__") is not object:
        return Constant(kind)
    return Constant(kind, cx.inputs.read(slot, "attribute", "__class__"))


def _slot_of(value: Value) -> Slot | None:
    return value.slot if isinstance(value, Constant | Tuple | Instance) else None


def _own_class(value: Value) -> type | None:
    """The class, of a value that may have one of the user's."""
    if isinstance(value, Tuple):
        return value.named.value if value.named else None
    if isinstance(value, Instance):
        return value.origin.kind
    if named := made_class(value):
        return named.value  # type: ignore[no-any-return]
    return type(value.value) if isinstance(value, Constant) and value.slot else None


def own_function(receiver: Value, name: str) -> FunctionType | None:
    """The method, if the receiver's class has it and it is written in Python."""
    kind = _own_class(receiver)
    found = defined(kind, name) if kind else None
    return found if type(found) is FunctionType and package_of(found) not in ("numpy", "numba") else None


def is_users_callable(function: Value) -> bool:
    """Whether calling it runs the user's code or makes their object, so that any value may be passed."""
    if isinstance(function, Method):
        name = function.name.rpartition(".")[2]
        return is_builtin(function.receiver) or own_function(function.receiver, name) is not None
    if not isinstance(function, Constant):
        return isinstance(function, Function) and function.slot is not None
    thing = function.value.__func__ if type(function.value) is types.MethodType else function.value
    if not isinstance(thing, type | FunctionType) or (
        isinstance(thing, type) and issubclass(thing, BaseException)
    ):
        return False
    package = package_of(thing)
    return package not in sys.stdlib_module_names and package not in ("numpy", "numba", "scipy", "surefold")


def class_member(cx: Context, receiver: Value, name: str) -> Value:
    cls = class_value(cx, receiver)
    return read(cx, cls.value, cls.slot, "attribute", name)


def special_method(cx: Context, name: str, receiver: Value, *args: Value, **keywords: Value) -> Value | None:
    """The result of a method such as `__add__`, if the receiver's class has one that is written in Python."""
    if isinstance(receiver, Instance):  # Those with operators of their own were refused.
        return None
    if isinstance(receiver, Element):
        return elements.special(cx, name, receiver, *args) if name in ("__bool__", "__abs__") else None
    if function := method_of(receiver, name):
        result = cx.call(function, receiver, *args, **keywords)
        return None if isinstance(result, Constant) and result.value is NotImplemented else result
    if not own_function(receiver, name):
        kind = _own_class(receiver) if isinstance(receiver, Tuple) or is_instance(receiver) else None
        if kind and definer(kind, name) not in (None, tuple, object):
            raise cx.error(f"a kernel cannot use {kind.__name__}.{name}", "define it with a plain `def`")
        return None
    _refuse_sparse(cx, _own_class(receiver))
    result = cx.call(class_member(cx, receiver, name), receiver, *args, **keywords)
    return None if isinstance(result, Constant) and result.value is NotImplemented else result


def member(cx: Context, receiver: Value, name: str) -> Value:
    """An attribute of an object, a tuple's subclass or a number's, or ABSENT.

    What is stored is read at the start of each call. What is computed is inlined here, or refused.
    """
    kind, slot = class_of(cx, receiver), _slot_of(receiver)
    if isinstance(receiver, Constant) and (slot is None or _has_fixed_attributes(receiver.value)):
        return read(cx, receiver.value, slot, "attribute", name)
    lookup = definer(kind, "__getattribute__") or object
    if lookup not in _ORDINARY_LOOKUP and not _is_standard_value(lookup):
        raise _computed(cx, kind, name, "__getattribute__")
    found = defined(kind, name)
    if type(found) is FunctionType:
        _refuse_sparse(cx, kind)
    if issubclass(kind, enum.Enum) and name in ("name", "value") and definer(kind, name) is enum.Enum:
        return _enum_part(cx, receiver, kind, name)
    if definer(type(found), "__get__") is property:
        descriptor = class_member(cx, receiver, name)
        assert isinstance(descriptor, Constant)
        return cx.call(read(cx, found, descriptor.slot, "attribute", "fget"), receiver)
    if not isinstance(receiver, Constant) and type(found) is FunctionType and not _holds(slot, name):
        return Method(receiver, name)
    if slot is None:
        return _of_class_alone(cx, receiver, kind, name)
    if issubclass(kind, type | types.ModuleType):
        return _of_namespace(cx, slot, name, found)
    if _is_inert(found) and (found is not MISSING or definer(kind, "__getattr__") is None):
        if kind.__flags__ & _HEAP_TYPE:  # The class may gain a property, which would have to run at each use.
            cx.inputs.read(slot, "member_type", name)
        return read(cx, slot.value, slot, "attribute", name)
    is_data = definer(type(found), "__set__") or definer(type(found), "__delete__")
    if not is_data and (stored := _stored(cx, slot, name)) is not ABSENT:
        return stored
    if type(found) is functools.cached_property:
        raise cx.error(
            f"{kind.__name__}.{name} is a cached property that has no value yet",
            "read it once before the call, or make it a plain property",
        )
    if found is not MISSING:
        raise _computed(cx, kind, name, type(found).__name__)
    if any(defined(kind, "__getattr__") is getter for getter in (dict.__getitem__, dict.get)):
        return read(cx, slot.value, slot, "entry", name)
    if not (result := special_method(cx, "__getattr__", receiver, Constant(name))):
        raise _computed(cx, kind, name, "__getattr__")
    return result


def _refuse_sparse(cx: Context, kind: type | None) -> None:
    if kind and kind.__module__.startswith("scipy.sparse."):
        raise cx.type_error(f"a kernel cannot use the methods of a {kind.__name__}", SPARSE_CURE)


def _has_fixed_attributes(thing: Any) -> bool:
    """As `np.iinfo(...).max` is: a property, but of nothing that a kernel can change."""
    package = package_of(type(thing))
    return package == "numpy" or (package in ("numba", "surefold") and callable(thing))


def _is_standard_value(kind: type) -> bool:
    """As a `datetime` is. Such classes name the usual lookup as their own."""
    return package_of(kind) in ("datetime", "decimal", "sys", "time", "os")


def _is_inert(found: Any) -> bool:
    kind = type(found)
    if definer(kind, "__get__") is None or kind in _INERT:
        return True
    if kind is classmethod:
        return callable(found.__func__)
    if kind is types.GetSetDescriptorType:
        return found.__name__ == "__dict__" or package_of(found.__objclass__) in sys.stdlib_module_names
    return callable(found) and package_of(kind) in ("surefold", "numba", "functools")  # Compiled methods.


def _computed(cx: Context, kind: type, name: str, by: str) -> Exception:
    return cx.error(f"a kernel cannot read {kind.__name__}.{name}, which {by} computes", _READ_IT_OUTSIDE)


def _holds(slot: Slot | None, name: str) -> bool:
    return slot is not None and bool(definer(type(slot.value), "__dict__")) and name in vars(slot.value)


def _stored(cx: Context, slot: Slot, name: str) -> Value:
    """What the instance's own dict holds. Its guard runs no descriptor and no `__getattr__`."""
    if definer(type(slot.value), "__dict__") is None:
        return ABSENT
    return value_of(cx, cx.inputs.read(cx.inputs.read(slot, "attribute", "__dict__"), "entry", name), name)


def members_of(cx: Context, value: Value) -> Tuple | None:
    """Those of an enumeration whose class has the usual meaning."""
    if (
        not isinstance(value, Constant)
        or type(value.value) is not enum.EnumType
        or issubclass(value.value, enum.Flag)
    ):
        return None
    kind: Any = value.value
    return Tuple(tuple(read(cx, kind, value.slot, "attribute", name) for name in kind._member_names_))


def _enum_part(cx: Context, receiver: Value, kind: type[enum.Enum], name: str) -> Value:
    if name == "value" and isinstance(receiver, Instance):
        plain = int if receiver.dtype == "int64" else float
        members: Any = kind.__members__.values()
        if all(type(each._value_) is plain and each._value_ == each for each in members):
            return Scalar(receiver.op, receiver.dtype, weak=True)
    if (slot := _slot_of(receiver)) is None:
        raise cx.error(f"the {name} of this {kind.__name__} depends on the path taken", "compare it with ==")
    return read(cx, slot.value, slot, "attribute", f"_{name}_")


def _of_class_alone(cx: Context, receiver: Value, kind: type, name: str) -> Value:
    """For an instance that the kernel has made or chosen, so that there is no object to read."""
    found = defined(kind, name)
    binds_no_instance = type(found) in (staticmethod, classmethod) and _is_inert(found)
    is_data = found is not MISSING and definer(type(found), "__get__") is None
    if binds_no_instance or (is_data and (name[0] == "_" or definer(kind, "__dict__") is None)):
        return class_member(cx, receiver, name)
    if found is MISSING and definer(kind, "__dict__") is None and definer(kind, "__getattr__") is None:
        return ABSENT
    raise cx.error(
        f"a kernel cannot read .{name} of a {kind.__name__} that it has made or chosen",
        f"read a constant of the class as {kind.__name__}.{name}",
    )


def _of_namespace(cx: Context, slot: Slot, name: str, in_metaclass: Any) -> Value:
    """An attribute of a class or a module."""
    thing = slot.value
    found = defined(thing, name) if isinstance(thing, type) else vars(thing).get(name, MISSING)
    is_member = isinstance(thing, enum.EnumType) and name in thing.__members__
    is_inert = _is_inert(in_metaclass) and (_is_inert(found) or type(found) is property)
    if isinstance(thing, type) and not is_member and not is_inert:
        raise _computed(cx, thing, name, "a descriptor")
    value = read(cx, thing, slot, "attribute", name)
    is_stored = is_member or found is not MISSING or in_metaclass is not MISSING or name in vars(thing)
    # Packages import their parts lazily in this way, but data made on demand could differ at each read.
    if not is_stored and isinstance(value, Number | Array | Tuple) and package_of(thing) != "numpy":
        raise cx.error(
            f"a kernel cannot read {thing.__name__}.{name}, which __getattr__ computes", _READ_IT_OUTSIDE
        )
    return value
