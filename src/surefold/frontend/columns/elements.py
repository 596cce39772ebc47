"""Making times, decimals and labels, and finding the library's meaning for what is done with them."""

import ast
from typing import Any

import numpy as np

from surefold.frontend.columns.model import Element
from surefold.frontend.context import INT64, Context, Retranslate
from surefold.frontend.strings.model import HAS_TEXT
from surefold.frontend.values import mixed
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import Constant, Maybe, Method, Scalar, Tuple, Value
from surefold.frontend.values.objects import literal, read
from surefold.frontend.values.python_types import MIRRORED, is_string
from surefold.inputs.conversion import OPENED, VOCABULARY
from surefold.inputs.slots import Slot
from surefold.interop.tabular import scalars
from surefold.interop.tabular.opened import TEXT
from surefold.ir.nodes import Op
from surefold.ir.operations import const, dtype_range
from surefold.library.elements import CLASSES

HAS_LABELS = "strings are known by their numbers in the call's vocabulary"  # A lesson.
_PUBLIC = ("dtype", "astype")


def parsed_detail(kind: str, text: str) -> Any:
    return np.dtype(text) if kind == "time" else int(text) if kind == "decimal" else None


def part(cx: Context, slot: Slot, name: str) -> Any:
    """An attribute of something that `interop.tabular` has opened."""
    return read(cx, slot.value, slot, "attribute", name)


def form_of(cx: Context, slot: Slot) -> Any:
    return ast.literal_eval(part(cx, slot, "form").value)


def vocabulary(cx: Context) -> Slot:
    if HAS_TEXT in cx.lessons:
        raise cx.error(
            "a kernel that reads the letters of strings cannot use a column of strings", "pass it as a list"
        )
    if HAS_LABELS not in cx.lessons:  # A string may have been hashed by its letters.
        raise Retranslate(HAS_LABELS)
    return cx.inputs.read(cx.inputs.function, OPENED, VOCABULARY)


def is_literal_text(value: Value) -> bool:
    return isinstance(value, Constant) and is_string(value.value)


def label(cx: Context, text: str) -> Element:
    return Element(cx.extent(part(cx, vocabulary(cx), TEXT + text).op), "label", text=text)


def joined(cx: Context, high: Op, low: Op) -> Op:
    return cx.op("wide", high, low, attr=dtype_range("int128"))


def halves(cx: Context, op: Op) -> tuple[Op, Op]:
    """Two signed words."""
    if op.code != "const":
        cx.op("keep", op)  # Or it would be computed in as many bits as are taken from it, and never overflow.
    return cx.op("wrap", cx.op("shr", op, 64), attr=INT64), cx.op("wrap", op, attr=INT64)


def from_scalar(cx: Context, slot: Slot) -> Element:
    kind, detail = form_of(cx, slot)
    high, low = (part(cx, slot, name).op for name in ("high", "low"))
    if kind == "decimal":
        with cx.into(cx.prologue.region):
            cx.everywhere.add(low := joined(cx, high, low))
    return Element(low, kind, parsed_detail(kind, detail))


def from_constant(cx: Context, kind: str, thing: Any) -> Element:
    try:
        detail = scalars.detail_of(kind, [thing])
        (number,) = scalars.encoded(kind, detail, [thing])
    except (ValueError, OverflowError) as error:
        raise cx.error(str(error)) from None
    op = const(number)
    return Element(joined(cx, *halves(cx, op)) if kind == "decimal" else op, kind, detail)


def is_pythons_time(value: Value) -> bool:
    return isinstance(value, Constant) and isinstance(value.value, scalars.PYTHON_TIMES)


def as_element(cx: Context, value: Value) -> Value:
    """A time of Python's or pandas' stays what it is, until it meets one of NumPy's."""
    if isinstance(value, Tuple):
        items = tuple(as_element(cx, item) for item in value.items)
        return value if items == value.items else Tuple(items, value.named, value.listed)
    if not (isinstance(value, Constant) and is_pythons_time(value)):
        return value
    if value.slot is None:
        return from_constant(cx, "time", value.value)
    return read(cx, value.value, value.slot, OPENED, "time")


def converted(cx: Context, value: Value, kind: str, detail: Any) -> Element:
    if isinstance(value, Element) and (value.kind, value.detail) == (kind, detail):
        return value
    if kind == "label":
        assert isinstance(value, Constant)
        return label(cx, str.__str__(value.value))
    made = cx.library(f"{CLASSES[kind].partition('.')[0]}.converted", as_element(cx, value), literal(detail))
    assert isinstance(made, Element)
    return made


def shared_type(values: list[Value]) -> tuple[str, Any] | None:
    """The kind and detail of what holds them all, if one is an element: the finest unit or scale."""
    own = [value for value in values if isinstance(value, Element)]
    if not own or any(each.cls is not own[0].cls for each in own):
        return None
    kind, details = own[0].kind, [each.detail for each in own]
    others = [value for value in values if not isinstance(value, Element)]
    if kind == "label":
        return (kind, None) if all(map(is_literal_text, others)) else None
    if kind == "decimal":
        are_integers = all(type(value) is Scalar and value.dtype[0] in "iu" for value in others)
        return (kind, max(details + [0] * len(others))) if are_integers else None
    is_coarse = [np.datetime_data(each)[0] in ("Y", "M") for each in details]
    if others or (details[0].kind == "m" and len(set(is_coarse)) > 1):
        return None
    return kind, np.result_type(*details)


def special(cx: Context, name: str, receiver: Element, *args: Value, **keywords: Value) -> Value | None:
    function = vars(receiver.behaviour).get(name)
    return function and cx.call(literal(function), receiver, *args, **keywords)


def operator(cx: Context, name: str, operands: tuple[Value, ...]) -> Value | None:
    """The result, if an operand is an element and the other is something that it can meet."""
    if not any(isinstance(each, Element) or (cx.callback and is_pythons_time(each)) for each in operands):
        return None
    if any(isinstance(each, Maybe) for each in operands):
        return None
    first, *others = (as_element(cx, each) for each in operands)
    if not others:
        return special(cx, f"__{name}__", first) if isinstance(first, Element) else None
    attempts = (first, name, others[0]), (others[0], MIRRORED.get(name, f"r{name}"), first)
    for receiver, method, other in attempts:
        if not isinstance(receiver, Element):
            continue
        if receiver.kind == "label" and is_literal_text(other):
            other = converted(cx, other, "label", None)
        is_alike = isinstance(other, Element) and other.kind == receiver.kind
        meets = is_alike or (isinstance(other, Scalar) and receiver.kind != "label")
        if meets and receiver.kind == "time" and not is_alike and not cx.trusted:
            mixed.notice(cx, mixed.UNIT)
        if meets and (found := special(cx, f"__{method}__", receiver, other)):
            return found
    return None


def attribute(cx: Context, element: Element, name: str) -> Value:
    number, detail = element.behaviour.FIELDS
    if cx.trusted or (name in _PUBLIC and element.kind == "time"):
        mixed.notice(cx, mixed.UNIT * (not cx.trusted))
        if name == number:
            return Scalar(element.op, "int64", weak=element.kind != "time")
        if name == detail:
            return literal(element.detail)
        if name in vars(element.behaviour):
            return Method(element, name)
    raise cx.error(f"a kernel cannot use .{name} of {kind_name(element)}")


def code_of(cx: Context, key: Value) -> Value | None:
    """What a table hashes, for an element, or for a string that may equal one."""
    if is_literal_text(key) and HAS_LABELS in cx.lessons and HAS_TEXT not in cx.lessons:
        key = converted(cx, key, "label", None)
    return special(cx, "__hash__", key) if isinstance(key, Element) else None
