"""An f-string is a message, unless it holds a string that is known only as the code runs."""

import ast

from surefold.frontend.context import Context
from surefold.frontend.statements.cases import each_case, present
from surefold.frontend.statements.expressions import RULES, evaluate
from surefold.frontend.strings.model import String, as_string, folded, is_text, source_of
from surefold.frontend.values.model import Choice, Constant, Value
from surefold.frontend.values.text import field_of, joined, message_of, spec_of, text_of


def _field(cx: Context, node: ast.expr, is_raised: bool) -> Value:
    if not isinstance(node, ast.FormattedValue):
        return evaluate(cx, node)
    value = evaluate(cx, node.value, splits=True)
    if isinstance(value, Choice) and all(map(is_text, value.values)):
        value = each_case(cx, [value], lambda text: as_string(cx, text))
    value = present(cx, value, f"`{ast.unparse(node.value)}`")
    spec = spec_of(cx, evaluate(cx, node.format_spec)) if node.format_spec else ""
    conversion = chr(node.conversion) if node.conversion > 0 else None
    if isinstance(value, String) and not value.is_letter and not spec and is_raised:
        return message_of(cx, value, conversion)
    if (
        source_of(value)
        and type(getattr(value, "value", None)) is str
        and not spec
        and conversion in (None, "s")
    ):
        return value  # So that the result can say where it came from.
    return field_of(cx, value, spec, conversion)


def _f_string(cx: Context, node: ast.JoinedStr) -> Value:
    pieces = [_field(cx, piece, node in cx.raised_text) for piece in node.values]
    if any(isinstance(piece, String) for piece in pieces):
        return cx.library("strings.concatenated", *pieces)
    text = joined(text_of(cx, piece) for piece in pieces)
    return text if text.values else folded(Constant(text.template.format()), *pieces)


RULES[ast.JoinedStr] = _f_string
