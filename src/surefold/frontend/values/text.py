"""Messages: templates for `str.format`, whose numbers are filled in as the code runs."""

import enum
import itertools
import re
import string
from collections.abc import Iterable, Sequence

from surefold.frontend.context import Context
from surefold.frontend.values.conversions import zero
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    Array,
    Complex,
    Constant,
    Described,
    Instance,
    Object,
    Reference,
    Scalar,
    Text,
    Tuple,
    Value,
    integers,
)
from surefold.frontend.values.python_types import defined, has_fixed_text, is_string
from surefold.support.diagnostics import NUMBER_ARGUMENT, TEXT_ARGUMENT

_PERCENT = re.compile(r"([^%]*)(?:%([-+ #0]*)(\d*(?:\.\d+)?)(.)|$)", re.DOTALL)


def verbatim(text: str) -> Text:
    return Text(text.replace("{", "{{").replace("}", "}}"))


def joined(pieces: Iterable[Text], separator: str = "") -> Text:
    pieces = list(pieces)
    template = verbatim(separator).template.join(piece.template for piece in pieces)
    return Text(template, tuple(op for piece in pieces for op in piece.values))


def is_text(value: Value) -> bool:
    return isinstance(value, Text) or (isinstance(value, Constant) and is_string(value.value))


def text_of(cx: Context, value: Value, spec: str = "", quoted: bool = False) -> Text:
    """What `format(value, spec)` would give."""
    if isinstance(value, Constant) and value.slot and not has_fixed_text(value.value):
        raise cx.error(f"cannot show {kind_name(value)} in a message", "show its numbers and strings")
    if isinstance(value, Instance) and not _shows_as_number(value.origin.kind, spec, quoted):
        raise cx.error("cannot show a number that has a text of its own", "show int() or float() of it")
    try:
        if isinstance(value, Constant):
            return verbatim(
                format(repr(value.value) if quoted else value.value if spec else str(value.value), spec)
            )
        if isinstance(value, Scalar):
            format(zero(value.dtype).op.attr, spec)  # type: ignore[union-attr]
            return Text(f"{{:{spec}}}" if spec else "{}", (value.op,))
    except (TypeError, ValueError) as error:
        raise cx.error(f"cannot format {kind_name(value)}: {error}") from None
    if isinstance(value, Complex):
        return Text(f"({{:{spec}}}{{:+{spec.lstrip('+')}}}j)", (value.real, value.imag))
    if isinstance(value, Text):
        return value
    if isinstance(value, Tuple):
        items = joined((text_of(cx, item, quoted=True) for item in value.items), ", ")
        if value.listed:
            return joined((Text("["), items, Text("]")))
        return joined((Text("("), items, Text(",)" if len(value.items) == 1 else ")")))
    if cx.trusted and isinstance(value, Object | Reference | Described):  # As the key in a KeyError.
        return verbatim(f"<{kind_name(value)}>")
    if isinstance(value, Array):
        return joined(
            (Text(f"<{value.dtype} array of shape "), text_of(cx, integers(value.shape)), Text(">"))
        )
    raise cx.error(f"cannot show {kind_name(value)} in a message", "show numbers, tuples and strings")


def _shows_as_number(kind: type | None, spec: str, quoted: bool) -> bool:
    if kind is None:
        return True
    plain = quoted or defined(kind, "__str__") is object.__str__
    formats = (int.__format__, float.__format__, *(() if spec else (enum.Enum.__format__,)))
    shown = defined(kind, "__repr__" if plain else "__str__")
    return shown in (int.__repr__, float.__repr__) and defined(kind, "__format__") in formats


def as_arguments(cx: Context, values: Sequence[Value]) -> Text:
    """An exception's arguments, which stay apart unless they are one string."""
    texts = [text_of(cx, value) for value in values]
    if len(values) == 1 and not isinstance(values[0], Scalar):
        return texts[0]
    marks = [Text(NUMBER_ARGUMENT if isinstance(value, Scalar) else TEXT_ARGUMENT) for value in values]
    return joined(piece for pair in zip(marks, texts, strict=True) for piece in pair)


def brace_formatted(cx: Context, template: str, args: Sequence[Value], keywords: dict[str, Value]) -> Text:
    """`template.format(...)`."""
    given = {str(k): value for k, value in enumerate(args)} | keywords
    pieces, automatic = [], itertools.count()
    try:
        for literal, field, spec, conversion in string.Formatter().parse(template):
            pieces.append(verbatim(literal))
            if field is not None:
                pieces.append(
                    text_of(cx, given[field or str(next(automatic))], spec or "", conversion == "r")
                )
    except (KeyError, ValueError):
        raise cx.error(f"cannot fill in the fields of {template!r}", "use an f-string") from None
    return joined(pieces)


def percent_formatted(cx: Context, template: str, args: Sequence[Value]) -> Text:
    """`template % args`."""
    pieces, rest = [], list(args)
    for literal, flags, width, code in _PERCENT.findall(template):
        pieces.append(verbatim(literal + "%" * (code == "%")))
        if code not in ("", "%"):
            if not rest:
                raise cx.type_error(f"too few values for {template!r}")
            value, is_string = rest.pop(0), code in "sr"
            value = cx.call(Constant(int), value) if code in "di" else value
            side = "<" if "-" in flags else ">" * bool(is_string and width)
            spec = side + "".join(flag for flag in "+ #0" if flag in flags) + width
            pieces.append(text_of(cx, value, spec + ("" if code in "sri" else code), code == "r"))
    if rest:
        raise cx.type_error(f"too many values for {template!r}")
    return joined(pieces)
