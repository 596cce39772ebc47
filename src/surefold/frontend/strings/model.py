"""What such a string stands for while compiling, and which other values can become one."""

from dataclasses import dataclass

from surefold.frontend.columns.model import Element
from surefold.frontend.context import Context
from surefold.frontend.values.model import Constant, Described, Local, Scalar, Text, Value, View
from surefold.frontend.values.python_types import is_string
from surefold.inputs.slots import Slot
from surefold.library import function_named

HAS_TEXT = "the strings in containers from outside are arrays of code points"  # A lesson.
_LONGEST_OPTION = 32


@dataclass(eq=False, repr=False)
class String(Local, Described):
    """A contiguous array of code points; or for a string of one letter, that number alone."""

    points: View | Scalar
    cure = "convert it with int() or ord()"

    @property
    def is_letter(self) -> bool:
        return isinstance(self.points, Scalar)

    def description(self) -> str:
        return "a string"


@dataclass(eq=False, repr=False)
class Folded(Constant):
    """A string that was computed while compiling, from one that came from outside."""

    source: Slot | None = None


def is_text(value: Value) -> bool:
    return isinstance(value, String | Text) or (isinstance(value, Constant) and is_string(value.value))


def is_label(value: Value) -> bool:
    return isinstance(value, Element) and value.kind == "label"


def source_of(value: Value) -> Slot | None:
    """Where a constant string came from, if the next call is likely to bring another."""
    if not is_text(value):
        return None
    slot = value.source if isinstance(value, Folded) else value.slot if isinstance(value, Constant) else None
    is_fixed = slot and slot.origin.how in ("global", "cell", "default", "keyword_default")
    return None if slot and is_fixed and len(slot.value) <= _LONGEST_OPTION else slot


def folded(result: Value, *operands: Value) -> Value:
    """What a constant string's method has given, with a note of where it came from."""
    source = next(filter(None, map(source_of, operands)), None)
    return Folded(result.value, source=source) if source and isinstance(result, Constant) else result


def is_data(value: Value) -> bool:
    """Whether a constant string is too long to be the name of an option, and so to be compiled in."""
    return isinstance(value, Constant) and bool(source_of(value)) and len(value.value) > _LONGEST_OPTION


def as_string(cx: Context, value: Value) -> String:
    if not isinstance(value, String):
        value = cx.call(Constant(function_named("letters.as_string")), value)
    assert isinstance(value, String)
    return value
