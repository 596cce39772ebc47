"""The meaning of `library.elements.columnar`, and of the calls that make elements."""

import datetime
import functools

import numpy as np

from surefold.frontend.arrays.elements import array_of, element, evaluated
from surefold.frontend.columns import elements, inputs, uses
from surefold.frontend.columns.model import Column, Element
from surefold.frontend.context import Context
from surefold.frontend.table import R, implements, library_rule
from surefold.frontend.values.conversions import integer_of, zero
from surefold.frontend.values.model import (
    NONE,
    ONE,
    ZERO,
    Constant,
    Number,
    Scalar,
    Tuple,
    Value,
    boolean,
    integer,
)
from surefold.frontend.values.objects import constant_of, literal
from surefold.interop.tabular.opened import TEXT
from surefold.ir.attributes import ColumnItem
from surefold.library.elements import CLASSES, columnar


def _made(kind: str, cx: Context, number: Value, detail: Value = NONE, /) -> Value:
    return Element(integer_of(cx, number), kind, constant_of(cx, detail))


def _numpys_time(kind: type, cx: Context, /, *args: Value) -> Value:
    time = elements.as_element(cx, args[0]) if args else NONE
    if isinstance(time, Element) and time.cls is kind:
        unit = [np.dtype(f"{time.detail.kind}8[{constant_of(cx, each)}]") for each in args[1:]]
        return elements.converted(cx, time, "time", *unit) if unit else time
    return cx.library("times.made", Constant(kind), *args)


def _pythons_time(kind: type, cx: Context, /, *args: Value, **keywords: Value) -> Value:
    role = f"each argument of {kind.__name__}()"
    options = {name: constant_of(cx, value, role) for name, value in keywords.items()}
    try:
        return Constant(kind(*(constant_of(cx, value, role) for value in args), **options))
    except (TypeError, ValueError, OverflowError) as error:
        raise cx.error(str(error)) from None


@implements("decimal.Decimal")
def _decimal(cx: Context, value: Value = integer(0), /) -> Value:  # noqa: B008
    if not (isinstance(value, Constant) and elements.is_literal_text(value)):
        return cx.library("decimals.made", value)
    import decimal

    try:
        return elements.from_constant(cx, "decimal", decimal.Decimal(value.value))
    except decimal.InvalidOperation:
        raise cx.error(f"{value.value!r} is not a decimal number") from None


implements(np.isnat)(library_rule("times.isnat"))
for _kind, _name in CLASSES.items():
    implements(f"surefold.library.elements.{_name}")(functools.partial(_made, _kind))
for _numpys in (np.datetime64, np.timedelta64):
    implements(_numpys)(functools.partial(_numpys_time, _numpys))
for _pythons in (datetime.date, datetime.datetime, datetime.timedelta):
    implements(_pythons)(functools.partial(_pythons_time, _pythons))


def intrinsic(rule: R) -> R:
    return implements(getattr(columnar, rule.__name__))(rule)


intrinsic(elements.as_element)


@intrinsic
def objects(cx: Context, items: Value) -> Value:
    if cx.span:
        raise cx.error("a kernel cannot make an array of decimals or strings", "use a list comprehension")
    return Tuple((items,), Constant(columnar.Objects))


@intrinsic
def keys_of(cx: Context, x: Value) -> Value:
    return x.keys if isinstance(x, Column) else integer(0) if isinstance(x, Element) else x


@intrinsic
def element_at(cx: Context, x: Value, key: Value) -> Value:
    if isinstance(x, Tuple) and isinstance(key, Tuple):
        return Tuple(tuple(element_at(cx, *pair) for pair in zip(x.items, key.items, strict=True)))
    if isinstance(x, Column) and isinstance(key, Scalar):
        return x.item(key if x.dtype is not None else integer(cx.extent(key.op)))
    return x if isinstance(x, Element) else key


@intrinsic
def with_keys(cx: Context, x: Column, keys: Value) -> Value:
    return as_times(cx, keys, Constant(x.dtype)) if x.dtype is not None else uses.with_keys(cx, x, keys)


@intrinsic
def as_times(cx: Context, ticks: Value, dtype: Value) -> Value:
    unit = np.dtype(constant_of(cx, dtype))
    if isinstance(ticks, Scalar):
        return Element(ticks.op, "time", unit)
    return inputs.times(array_of(cx, evaluated(cx, ticks)), unit)


@intrinsic
def time_dtype(cx: Context, x: Value) -> Value:
    return literal(x.dtype) if isinstance(x, Column) else NONE


@intrinsic
def is_element(cx: Context, value: Value) -> Value:
    return boolean(isinstance(value, Element))


@intrinsic
def zero_like(cx: Context, value: Element | Number) -> Value:
    if not isinstance(value, Element):
        return zero(value.dtype, value.weak)
    return Element(
        elements.joined(cx, ZERO, ZERO) if value.kind == "decimal" else ZERO, value.kind, value.detail
    )


@intrinsic
def wide(cx: Context, value: Value) -> Value:
    return integer(elements.joined(cx, *elements.halves(cx, integer_of(cx, value))))


@intrinsic
def are_equal(cx: Context, first: Element, second: Element) -> Value:
    """By the column's own codes where it can, which spares looking each one up."""
    for one, other in ((first, second), (second, first)):
        if one.code and other.text is not None:
            return boolean(cx.op("eq", one.code[1], elements.part(cx, one.code[0], TEXT + other.text).op))
    if first.code and second.code and first.code[0] is second.code[0]:
        return boolean(cx.op("eq", first.code[1], second.code[1]))
    return boolean(cx.op("eq", first.op, second.op))


@intrinsic
def rank(cx: Context, label: Element) -> Value:
    order = elements.part(cx, elements.vocabulary(cx), "order")
    place, last = (integer_of(cx, element(cx, order, (k,))) for k in (ZERO, ONE))
    return integer(inputs.strand_item(cx, ColumnItem("int64"), place, 0, last, label.op).op)


@intrinsic
def or_else(cx: Context, value: Value, otherwise: Value) -> Value:
    """The call is made once for None and once for a value, unless the first does not compile."""
    if value is NONE and otherwise is NONE:
        raise cx.type_error("this element is null")
    return otherwise if value is NONE else value
