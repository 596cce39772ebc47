"""The operator `is`."""

import enum
from collections.abc import Callable
from types import BuiltinFunctionType, MethodType

import numpy as np

from surefold.analysis.aliases import may_alias
from surefold.frontend.context import Context
from surefold.frontend.instances.escapes import are_one
from surefold.frontend.statements.merges import branch
from surefold.frontend.values import mixed
from surefold.frontend.values.classes import class_of, is_instance
from surefold.frontend.values.conversions import is_nonzero
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    FALSE,
    NONE,
    TRUE,
    Array,
    Constant,
    Container,
    Function,
    Instance,
    Maybe,
    Number,
    Object,
    Poison,
    Reference,
    Scalar,
    Selection,
    Tuple,
    Value,
    View,
    boolean,
)
from surefold.frontend.values.python_types import is_fixed
from surefold.ir.nodes import Op
from surefold.ir.operations import const
from surefold.support.heap_layout import IS_NUMPYS, NOT_BOOL


def tested(cx: Context, value: Maybe, test: Callable[[Value], Op]) -> Op:
    """A test of a value that is None on some paths, made on each path."""
    found = branch(cx, value.present, lambda: boolean(test(value.value)), lambda: boolean(test(NONE)))
    assert isinstance(found, Scalar)
    return found.op


def is_same_object(cx: Context, a: Value, b: Value) -> Op:
    if isinstance(a, Container) or isinstance(b, Container):
        if a is b:
            return const(True)
        if (
            isinstance(a, Container)
            and isinstance(b, Container)
            and a.array in cx.slots
            and b.array in cx.slots
        ):
            return const(
                a.tag.kind == b.tag.kind and cx.inputs.are_same(cx.slots[a.array], cx.slots[b.array])
            )
        if all(isinstance(value, Container | View) for value in (a, b)):
            raise cx.error("`is` cannot compare this container", "compare np.asarray(x)")
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Poison):
            raise cx.error(f"this value {one.problem}", one.cure)
        if isinstance(one, Maybe) and other is NONE:
            return cx.op("not", one.present)
    if a is NONE or b is NONE:
        return const(all(isinstance(value, Constant) and value.value is None for value in (a, b)))
    if isinstance(a, Maybe):
        return tested(cx, a, lambda value: is_same_object(cx, value, b))
    if isinstance(b, Maybe):
        return tested(cx, b, lambda value: is_same_object(cx, a, value))
    if isinstance(a, Object) or isinstance(b, Object):
        return const(are_one(cx, a, b))
    if isinstance(a, Reference) and isinstance(b, Reference):
        return cx.op("eq", a.op, b.op)
    if is_instance(a) or is_instance(b):  # If the heap has one of a class from outside, it has them all.
        return FALSE
    if isinstance(a, Number) and isinstance(b, Number):
        return _numbers(cx, a, b)
    if isinstance(a, Array | Selection) and isinstance(b, Array | Selection):
        return const(_arrays(cx, a, b))
    if isinstance(a, Constant) and isinstance(b, Constant):
        return const(_constants(cx, a, b))
    if isinstance(a, Function) and isinstance(b, Function):
        return const(_functions(cx, a, b))
    if a is b:
        return TRUE
    if Reference in (type(a), type(b)):  # Were the other that list, it would be on the heap too.
        return FALSE
    if class_of(cx, a) is not class_of(cx, b):
        return FALSE
    if isinstance(a, Tuple) and isinstance(b, Tuple):
        if len(a.items) != len(b.items):
            return FALSE
        if a.slot and b.slot:
            return const(cx.inputs.are_one(a.slot, b.slot))
    raise cx.error(f"`is` cannot tell whether {kind_name(a)} is {kind_name(b)}", "compare their values")


def _numbers(cx: Context, a: Number, b: Number) -> Op:
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        if "bool" in (a.dtype, b.dtype):
            mixed.notice(cx, NOT_BOOL | IS_NUMPYS)
            if a.is_mixed or b.is_mixed:
                alike = cx.op("eq", mixed.class_bits(a), mixed.class_bits(b))
                return cx.every(
                    alike, mixed.lacks(cx, a, NOT_BOOL), cx.op("eq", is_nonzero(cx, a), is_nonzero(cx, b))
                )
            return cx.op("eq", a.op, b.op) if (a.dtype, a.weak) == (b.dtype, b.weak) else FALSE
        if any(isinstance(n, Instance) and n.origin.is_a(enum.Enum) for n in (a, b)):
            return cx.op("eq", a.op, b.op) if class_of(cx, a) is class_of(cx, b) else FALSE
    raise cx.error("`is` cannot compare numbers", "use ==")


def _arrays(cx: Context, a: Value, b: Value) -> bool:
    if a is b:
        return True
    if a in cx.slots and b in cx.slots:
        slots = cx.slots[a], cx.slots[b]
        # The library asks about memory. A user may pass two views of the same elements.
        plain = not cx.trusted and all(type(slot.original) is np.ndarray for slot in slots)
        return cx.inputs.are_same(*slots) and (not plain or cx.inputs.are_one(*slots))
    if isinstance(a, View) and isinstance(b, View) and not cx.trusted:
        memories = a.storage.memory, b.storage.memory
        chosen = any(memory.origin == "merge" for memory in memories)
        if chosen and (a.dtype, a.rank) == (b.dtype, b.rank) and (cx.loop_path[1:] or may_alias(*memories)):
            raise cx.error(
                "`is` cannot compare an array that depends on the path taken",
                "keep a bool that says which array it is",
            )
    return False


def _constants(cx: Context, a: Constant, b: Constant) -> bool:
    kind = type(a.value)
    if kind is not type(b.value):
        return False
    # Equal ones of these may or may not be one object, and their guards do not say.
    by_value = kind in (str, np.str_, bytes, BuiltinFunctionType) or issubclass(kind, np.dtype)
    if kind is MethodType or (kind in (str, np.str_, bytes) and a is not b and a.value == b.value):
        if a.slot and b.slot and kind is not MethodType:
            return cx.inputs.are_one(a.slot, b.slot)
        raise cx.error(f"`is` cannot compare {kind_name(a)} with another", "use ==")
    if a.slot and b.slot and (by_value or not is_fixed(a.value)):
        return cx.inputs.are_one(a.slot, b.slot)
    return a.value is b.value


def _functions(cx: Context, a: Function, b: Function) -> bool:
    if a.enclosing or b.enclosing:
        return a is b  # Each run of a `def` or `lambda` makes another.
    if a.home.__code__ is b.home.__code__ and a.slot and b.slot:
        return cx.inputs.are_one(a.slot, b.slot)
    return a.home is b.home
