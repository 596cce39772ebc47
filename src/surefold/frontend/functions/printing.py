"""`print`."""

import sys

from surefold.frontend.arrays.elements import array_of, evaluated, traits_of
from surefold.frontend.context import Context
from surefold.frontend.heap.uses import has_lists
from surefold.frontend.strings.model import String
from surefold.frontend.table import implements
from surefold.frontend.values import mixed
from surefold.frontend.values.model import NONE, Array, Constant, Scalar, Selection, Text, Value
from surefold.frontend.values.objects import constant_of
from surefold.frontend.values.text import Summary, joined, pieces_of, text_of, verbatim
from surefold.ir.nodes import Fault


@implements("surefold.library.python.printing.send")
def _send_numbers(cx: Context, action: Constant, message: Constant, /, *numbers: Scalar) -> None:
    _send(cx, action.value, Text(message.value, tuple(number.op for number in numbers)))


def _send(cx: Context, action: str, text: Text) -> None:
    pending: list[Text] = []
    for piece in pieces_of(text):
        if not isinstance(piece, Summary):
            pending.append(piece)
            continue
        _send(cx, action, joined(pending))
        pending = []
        cx.library("printing.show", piece.array, Constant(piece.array.dtype))
    rest = joined(pending)
    cx.limit_message(len(rest.values))
    cx.op("report", *rest.values, attr=Fault("raise", action, rest.template))


def _may_have_changed(cx: Context, shown: Summary) -> bool:
    reads, writes = traits_of(shown.array).reads, cx.writes[shown.writes :]
    return shown.loops != len(cx.loop_path) or any(cx.may_alias(a, b) for a in reads for b in writes)


def _printable(cx: Context, action: str, value: Value) -> Text:
    text = text_of(cx, value)
    for piece in pieces_of(text):
        if isinstance(piece, Summary) and (
            action != "print" or piece.is_quoted or _may_have_changed(cx, piece)
        ):
            raise cx.error(
                "a kernel cannot show an array's elements here", "print the array itself, to sys.stdout"
            )
    return text


@implements(print)
def _print(
    cx: Context,
    /,
    *values: Value,
    sep: Value = NONE,
    end: Value = NONE,
    file: Value = NONE,
    flush: Value = NONE,
) -> None:
    stream = file.value if isinstance(file, Constant) else file
    if not any(stream is known for known in (None, sys.stdout, sys.stderr)):
        raise cx.error("a kernel can print only to sys.stdout and sys.stderr", "return the values instead")
    action = "print error" if stream is sys.stderr else "print"
    separator = verbatim(" " if sep is NONE else constant_of(cx, sep, "sep"))
    pending: list[Text] = []
    for k, value in enumerate([evaluated(cx, value) for value in values]):
        pending += [separator] * (k > 0)
        if isinstance(value, Array | Selection) and action == "print":
            _send(cx, action, joined(pending))
            array, pending = array_of(cx, value), []
            cx.library("printing.show", array, Constant(array.dtype))
        elif isinstance(value, String) and not value.is_letter and action == "print":
            _send(cx, action, joined(pending))
            pending = []
            cx.library("printing.show_letters", value)
        elif has_lists(value) and action == "print":
            _send(cx, action, joined(pending))
            pending = []
            mixed.notice(cx, mixed.ANY_CLASS)
            cx.library("printing.show_item", value)
        else:
            pending.append(_printable(cx, action, value))
    _send(cx, action, joined((*pending, _printable(cx, action, Constant("\n") if end is NONE else end))))
