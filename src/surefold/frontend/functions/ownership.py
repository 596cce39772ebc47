"""`move`, `freeze` and `discard`: the old handle and its views are dead afterwards."""

import functools
from dataclasses import replace

from surefold.analysis.aliases import roots
from surefold.errors import OwnershipError
from surefold.frontend.arrays.elements import evaluated, is_whole
from surefold.frontend.context import Context
from surefold.frontend.table import method
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import NONE, Choice, Maybe, Poison, Tuple, Value, View
from surefold.support.diagnostics import describe

_PAST = {"move": "moved", "freeze": "frozen", "discard": "discarded"}


def _shows(value: Value, owner: object) -> bool:
    if isinstance(value, Tuple):
        return any(_shows(item, owner) for item in value.items)
    if isinstance(value, Choice):
        return any(_shows(case, owner) for case in value.values)
    return _shows(value.value, owner) if isinstance(value, Maybe) else getattr(value, "owner", None) is owner


def _consume(how: str, cx: Context, value: Value) -> Value:
    view = evaluated(cx, value)
    if not isinstance(view, View):
        raise cx.type_error(f"cannot {how} {kind_name(value)}")
    if not is_whole(view):
        raise OwnershipError(
            describe(f"cannot {how} part of an array", cx.span, f"{how} the whole, or a .copy()")
        )
    for memory in roots(view.storage.memory):
        if memory.slot is not None:
            cx.inputs.consume(cx.inputs.slots[memory.slot], how)
    line = f" on line {cx.span.line}" if cx.span else ""
    cure = "use it before that line" if how == "discard" else f"use the array that {how}() returns"
    dead = Poison(f"was {_PAST[how]}{line}", cure, moved=True)
    for frame in cx.frames:
        frame.variables = {
            name: dead if _shows(held, view.owner) else held for name, held in frame.variables.items()
        }
    if how == "discard":
        return NONE
    return replace(view, owner=object(), locked=f"it was frozen{line}" if how == "freeze" else view.locked)


for _how in _PAST:
    method(_how)(functools.partial(_consume, _how))
