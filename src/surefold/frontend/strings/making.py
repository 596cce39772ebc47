"""The meaning of `library.python.text.letters`. It is imported when a kernel first needs such a string."""

import re
import string
from collections.abc import Iterator

import numpy as np

from surefold.frontend.arrays.broadcasting import generated
from surefold.frontend.arrays.elements import array_of, element, stored
from surefold.frontend.arrays.reshaping import is_contiguous
from surefold.frontend.columns.elements import HAS_LABELS
from surefold.frontend.context import Context, Retranslate
from surefold.frontend.statements.merges import branch
from surefold.frontend.strings.model import HAS_TEXT, String, is_label, is_text, source_of
from surefold.frontend.table import R, implements
from surefold.frontend.values.conversions import as_kind, integer_of
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import ONE, ZERO, Constant, Scalar, Text, Value, View, integer
from surefold.frontend.values.objects import value_of
from surefold.frontend.values.text import shows_an_array
from surefold.inputs.held import with_texts
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import FLOATS, const, is_const
from surefold.support.diagnostics import MIXED_FIELD
from surefold.support.heap_layout import NOT_BOOL
from surefold.support.lookups import CODES, OF_LITERAL

_POINTS = (0, 0x10FFFF)
_OF_INTEGERS = re.compile(r"(0?)([1-9]\d*)?([bdoxX]?)")  # A format's specification.
_BASES = {"b": 2, "o": 8, "x": 16, "X": 16}


def intrinsic(rule: R) -> R:
    return implements(f"surefold.library.python.text.letters.{rule.__name__}")(rule)


def _require_texts(cx: Context) -> None:
    """A string that is known by its letters cannot meet one that is known by its number."""
    held = (slot.held for slot in cx.inputs.slots if slot.held)
    if HAS_TEXT not in cx.lessons and (HAS_LABELS in cx.lessons or any(with_texts(i) != i for i in held)):
        raise Retranslate(HAS_TEXT)


@intrinsic
def as_string(cx: Context, text: Value) -> String:
    _require_texts(cx)
    if isinstance(text, String):
        return text
    if isinstance(text, Text):
        return _formatted(cx, text)
    if is_label(text):
        raise cx.error("a kernel cannot read the letters of a column's string", "pass the column as a list")
    if not is_text(text):
        raise cx.type_error(f"expected a string, not {kind_name(text)}")
    assert isinstance(text, Constant)
    if type(text.value) not in (str, np.str_):
        raise cx.error(
            f"a kernel cannot read the letters of a {type(text.value).__name__}", "pass str() of it"
        )
    if slot := source_of(text):
        cx.inputs.read(slot, CODES, "")
        raise Retranslate((CODES, slot.number))
    return _literal(cx, str(text.value))


def _literal(cx: Context, text: str) -> String:
    if len(text) == 1:
        return letter(cx, integer(ord(text)))
    points = value_of(cx, cx.inputs.read(cx.inputs.function, CODES, OF_LITERAL + text), "a string")
    assert isinstance(points, View)
    return String(points)


def _formatted(cx: Context, text: Text) -> String:
    if shows_an_array(text):
        raise cx.error(
            "a kernel cannot spell out an array in a string", "join its elements, or return the array"
        )
    pieces: list[Value] = []
    values = iter(text.values)
    for literal, field, spec, conversion in string.Formatter().parse(text.template):
        pieces += [Constant(literal)] * bool(literal)
        if field is not None:
            pieces.append(_field(cx, values, field, spec or "", conversion))
    return as_string(cx, pieces[0] if len(pieces) == 1 else cx.library("strings.concatenated", *pieces))


def _field(cx: Context, values: Iterator[Op], field: str, spec: str, conversion: str | None) -> Value:
    op, dtype = next(values), field.removeprefix(MIXED_FIELD)
    was = next(values) if dtype != field else const(NOT_BOOL * (op.kind is not Kind.BOOL))
    is_plain = conversion is None or not spec and (conversion == "s" or not dtype)
    if field == "letter" and is_plain and not spec:
        return letter(cx, integer(op))
    found = _OF_INTEGERS.fullmatch(spec)
    if op.kind in FLOATS:
        raise cx.error(
            "outside a message, a kernel can format only strings, integers and bools",
            "return the numbers and format them outside",
        )
    if field.startswith("letter") or not (is_plain and found):
        written = f"!{conversion}" * bool(conversion) + f":{spec}" * bool(spec)
        raise cx.error(
            f"outside a message, a kernel cannot use the format {{{written}}} here",
            "use fields such as {n}, {n:5d} or {n:08b}, or return the values and format them outside",
        )
    number = integer(as_kind(cx, op, Kind.INT))
    zero, width, code = found.groups()
    digits = Constant(zero or " "), Constant("A" if code == "X" else "a")
    base, room = integer(_BASES.get(code, 10)), integer(int(width or 0))
    return branch(
        cx,
        const(False) if spec else cx.op("eq", cx.op("and", was, NOT_BOOL), 0),
        lambda: cx.library("numerals.true_or_false", number),
        lambda: cx.library("numerals.written", number, base, room, *digits),
    )


@intrinsic
def codes(cx: Context, text: Value) -> Value:
    points = as_string(cx, text).points
    return generated(cx, (ONE,), lambda index: points) if isinstance(points, Scalar) else points


@intrinsic
def spelled(cx: Context, points: Value) -> String:
    array = array_of(cx, points)
    if is_const(array.shape[0], 1):
        return letter(cx, element(cx, array, (ZERO,)))
    view = stored(cx, array)
    assert is_contiguous(view)
    return String(view)


@intrinsic
def letter(cx: Context, point: Value) -> String:
    op = integer_of(cx, point)
    op = (
        op
        if cx.lies_in(op, _POINTS)
        else const(0)
        if op.code == "const"
        else cx.op("assume", op, attr=_POINTS)
    )
    return String(Scalar(op, "uint32"))
