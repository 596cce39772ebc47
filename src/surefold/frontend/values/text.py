"""Messages: templates for `str.format`, whose numbers are filled in as the code runs."""

import enum
import itertools
import operator
import re
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from surefold.frontend.context import Context
from surefold.frontend.strings.model import String
from surefold.frontend.values import mixed
from surefold.frontend.values.conversions import integer_of, zero
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    Array,
    Complex,
    Constant,
    Described,
    Instance,
    Number,
    Object,
    Reference,
    Scalar,
    Text,
    Tuple,
    Value,
    integer,
    integers,
    parts,
)
from surefold.frontend.values.objects import constant_of
from surefold.frontend.values.python_types import defined, definer, has_fixed_text, package_of
from surefold.ir.nodes import Kind
from surefold.support.diagnostics import MIXED_FIELD, NUMBER_ARGUMENT, TEXT_ARGUMENT, formatted

_SHOWING = ("__str__", "__format__")
_PERCENT = re.compile(r"([^%]*)(?:%([-+ #0]*)(\d*(?:\.\d+)?)(.)|$)", re.DOTALL)


@dataclass(eq=False, repr=False, kw_only=True)
class Summary(Text):
    """An array's dtype and shape. That serves in an exception, but `print` must show its elements."""

    array: Array
    is_quoted: bool
    writes: int  # How many stores came before it.
    loops: int  # How many loops are around it.


def pieces_of(text: Text) -> tuple[Text, ...]:
    return text.pieces or (text,)


def shows_an_array(text: Text) -> bool:
    return any(isinstance(piece, Summary) for piece in pieces_of(text))


def verbatim(text: str) -> Text:
    return Text(text.replace("{", "{{").replace("}", "}}"))


def joined(pieces: Iterable[Text], separator: str = "") -> Text:
    pieces = list(pieces)
    template = verbatim(separator).template.join(piece.template for piece in pieces)
    values = tuple(op for piece in pieces for op in piece.values)
    if not any(map(shows_an_array, pieces)):
        return Text(template, values)
    return Text(
        template, values, tuple(p for each in pieces for p in (verbatim(separator), *pieces_of(each)))[1:]
    )


def text_of(cx: Context, value: Value, spec: str = "", conversion: str | None = "s") -> Text:
    """What `f"{value!conversion:spec}"` would give."""
    if isinstance(value, Constant) and value.slot and not has_fixed_text(value.value):
        raise cx.error(f"cannot show {kind_name(value)} in a message", "show its numbers and strings")
    quoted = conversion in ("r", "a")
    if isinstance(value, Instance) and not _shows_as_number(value.origin.kind, spec, quoted):
        raise cx.error("cannot show a number that has a text of its own", "show int() or float() of it")
    options = (f"!{conversion}" if conversion else "") + (f":{spec}" if spec else "")
    try:
        if isinstance(value, Constant):
            return verbatim(format(string.Formatter().convert_field(value.value, conversion), spec))
        if isinstance(value, Number):
            return _number(cx, value, options)
    except (TypeError, ValueError) as error:
        raise cx.error(f"cannot format {kind_name(value)}: {error}") from None
    if isinstance(value, String) and isinstance(value.points, Scalar):
        return Text(f"{{letter{options}}}", (value.points.op,))
    if isinstance(value, String) and not cx.trusted:
        raise cx.error(
            "cannot show a string that is known only as the code runs", "use a plain field of an f-string"
        )
    if spec or (quoted and isinstance(value, Text) and not cx.trusted):
        raise cx.error(f"cannot pad or quote {kind_name(value)}", "format each of its numbers")
    if isinstance(value, Text):
        return value
    if isinstance(value, Tuple):
        return _sequence(cx, value, quoted)
    if cx.trusted and isinstance(value, Object | Reference | Described):  # As the key in a KeyError.
        return verbatim(f"<{kind_name(value)}>")
    if isinstance(value, Array) and not value.rank and not quoted:
        return text_of(cx, cx.call(Constant(operator.getitem), value, Tuple(())), spec, conversion)
    if isinstance(value, Array) and (value.rank or cx.trusted):
        shape = text_of(cx, integers(value.shape))
        template = f"<{value.dtype} array of shape {shape.template}>"
        return Summary(
            template,
            shape.values,
            array=value,
            is_quoted=quoted,
            writes=len(cx.writes),
            loops=len(cx.loop_path),
        )
    raise cx.error(f"cannot show {kind_name(value)} in a message", "show numbers, tuples and strings")


def _number(cx: Context, number: Number, options: str) -> Text:
    shown = _shown_class(number, options)
    mixed.notice(cx, shown * (not cx.trusted))
    if shown and isinstance(number, mixed.Mixed) and cx.means_python:
        field = "" if number.weak else number.dtype
        formatted(f"{{{field}{options}}}", [op.attr for op in parts(zero(number.dtype))])
        return Text(f"{{{MIXED_FIELD}{field}{options}}}", (number.op, number.was))
    is_plain = options in ("", "!s") and number.dtype not in ("float32", "complex64")
    if isinstance(number, Scalar) and is_plain:
        return Text("{}", (number.op,))
    python = "complex" if isinstance(number, Complex) else ""
    template = f"{{{python if number.weak else number.dtype}{options}}}"
    formatted(template, [op.attr for op in parts(zero(number.dtype))])  # It raises for a bad format.
    return Text(template, parts(number))


def _shown_class(number: Number, options: str) -> int:
    """The bits of its class that its text depends on, if it has been promoted."""
    if not isinstance(number, Scalar) or (options.startswith(":") and options[-1] in "bdoxXeEfFgG%"):
        return 0
    is_quoted = options.startswith(("!r", "!a"))
    return mixed.own_class(number.dtype, number.weak or not is_quoted)


def _sequence(cx: Context, value: Tuple, quoted: bool) -> Text:
    is_plain = cx.trusted and not quoted  # The library's own messages have no use for `np.int64(3)`.
    items = [
        text_of(cx, item, "", "s" if is_plain and isinstance(item, Number) else "r") for item in value.items
    ]
    kind: Any = value.named.value if value.named else tuple
    owner = definer(kind, "__repr__")
    is_named = package_of(defined(kind, "__repr__")) == "collections"
    is_standard = (owner is tuple or is_named) and all(definer(kind, name) is object for name in _SHOWING)
    if not is_standard and not is_plain:
        raise cx.error(f"cannot show a {kind.__name__}, which has a text of its own", "show its items")
    if is_named:
        fields = (
            joined((verbatim(f"{name}="), item)) for name, item in zip(kind._fields, items, strict=True)
        )
        return joined((verbatim(f"{kind.__name__}("), joined(fields, ", "), Text(")")))
    opening, closing = "[]" if value.listed else ("(", ",)" if len(items) == 1 else ")")
    return joined((Text(opening), joined(items, ", "), Text(closing)))


def _shows_as_number(kind: type | None, spec: str, quoted: bool) -> bool:
    if kind is None:
        return True
    plain = quoted or defined(kind, "__str__") is object.__str__
    formats = (int.__format__, float.__format__, *(() if spec else (enum.Enum.__format__,)))
    shown = defined(kind, "__repr__" if plain else "__str__")
    return shown in (int.__repr__, float.__repr__) and defined(kind, "__format__") in formats


def message_of(cx: Context, value: Value, conversion: str | None = None) -> Text:
    """For an exception, which has room for only the start of a string that is known as the code runs."""
    if not isinstance(value, String) or value.is_letter:
        return text_of(cx, value)
    numbers = cx.library("strings.excerpt", value)
    assert isinstance(numbers, Tuple)
    return Text(f"{{letters!{conversion or 's'}}}", tuple(integer_of(cx, number) for number in numbers.items))


def spec_of(cx: Context, value: Value) -> str:
    """A format's specification. Numbers in it, as in `{n:0{width}b}`, are compiled in."""
    if isinstance(value, Text) and all(op.kind is Kind.INT for op in value.values):
        return formatted(value.template, [constant_of(cx, integer(op), "a width") for op in value.values])
    return str(constant_of(cx, value, "a format"))


def as_arguments(cx: Context, values: Sequence[Value]) -> Text:
    """An exception's arguments, which stay apart unless they are one string."""
    texts = [message_of(cx, value) for value in values]
    if len(values) == 1 and not isinstance(values[0], Scalar):
        return texts[0]
    marks = [Text(NUMBER_ARGUMENT if isinstance(value, Scalar) else TEXT_ARGUMENT) for value in values]
    return joined(piece for pair in zip(marks, texts, strict=True) for piece in pair)


def field_of(cx: Context, value: Value, spec: str, conversion: str | None) -> Text | String:
    """As `text_of`, but a plain field may be a string that is known only as the code runs."""
    if isinstance(value, String) and not value.is_letter and not spec and conversion in (None, "s"):
        return value
    return text_of(cx, value, spec, conversion)


def _concatenated(cx: Context, pieces: Sequence[Text | String]) -> Value:
    texts = [piece for piece in pieces if isinstance(piece, Text)]
    if len(texts) == len(pieces):
        return joined(texts)
    return cx.library("strings.concatenated", *(p for p in pieces if isinstance(p, String) or p.template))


def brace_formatted(cx: Context, template: str, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
    """`template.format(...)`."""
    given = {str(k): value for k, value in enumerate(args)} | keywords
    pieces, automatic = list[Text | String](), itertools.count()
    try:
        for literal, field, spec, conversion in string.Formatter().parse(template):
            pieces.append(verbatim(literal))
            if field is not None:
                pieces.append(field_of(cx, given[field or str(next(automatic))], spec or "", conversion))
    except (KeyError, ValueError):
        raise cx.error(f"cannot fill in the fields of {template!r}", "use an f-string") from None
    return _concatenated(cx, pieces)


def percent_formatted(cx: Context, template: str, args: Sequence[Value]) -> Value:
    """`template % args`."""
    pieces, rest = list[Text | String](), list(args)
    for literal, flags, width, code in _PERCENT.findall(template):
        pieces.append(verbatim(literal + "%" * (code == "%")))
        if code not in ("", "%"):
            if not rest:
                raise cx.type_error(f"too few values for {template!r}")
            value, is_string = rest.pop(0), code in "sra"
            value = cx.call(Constant(int), value) if code in "di" else value
            side = "<" if "-" in flags else ">" * bool(is_string and width)
            spec = side + "".join(flag for flag in "+ #0" if flag in flags and not is_string) + width
            spec += "" if code in "srai" else code
            pieces.append(field_of(cx, value, spec, code if is_string else None))
    if rest:
        raise cx.type_error(f"too many values for {template!r}")
    return _concatenated(cx, pieces)
