"""Messages: templates for `str.format`, whose numbers are filled in as the code runs."""

from collections.abc import Iterable

from surefold.frontend.context import Context
from surefold.frontend.conversions import zero
from surefold.frontend.values import Complex, Constant, Scalar, Text, Tuple, Value, kind_name


def verbatim(text: str) -> Text:
    return Text(text.replace("{", "{{").replace("}", "}}"))


def joined(pieces: Iterable[Text], separator: str = "") -> Text:
    pieces = list(pieces)
    template = verbatim(separator).template.join(piece.template for piece in pieces)
    return Text(template, tuple(op for piece in pieces for op in piece.values))


def is_text(value: Value) -> bool:
    return isinstance(value, Text) or (isinstance(value, Constant) and isinstance(value.value, str))


def text_of(cx: Context, value: Value, spec: str = "", quoted: bool = False) -> Text:
    """What `format(value, spec)` would give."""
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
        return joined((Text("("), items, Text(",)" if len(value.items) == 1 else ")")))
    raise cx.error(
        f"cannot show {kind_name(value)} in a message",
        "show numbers, tuples and strings, such as an array's shape or its elements one at a time",
    )
