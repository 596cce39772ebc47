"""A dict from outside whose keys are strings. Its entries are read by name, until a use needs all of it."""

from surefold.frontend.context import Context, Retranslate
from surefold.frontend.table import Closure
from surefold.frontend.values.model import NONE, Constant, Value
from surefold.frontend.values.objects import ABSENT, read
from surefold.inputs.held import family_name
from surefold.inputs.slots import Slot


def _slot_of(value: Value) -> Slot | None:
    is_dict = isinstance(value, Constant) and isinstance(value.value, dict) and family_name(type(value.value))
    slot = value.slot if is_dict and isinstance(value, Constant) else None
    return slot if slot and slot.origin.key != "__dict__" else None


def hold(cx: Context, value: Value) -> None:
    """Starts again with it on the heap, if it is such a dict."""
    if slot := _slot_of(value):
        try:
            cx.inputs.hold(slot)
        except TypeError as error:
            raise cx.type_error(str(error), "read each entry by a constant key") from None
        raise Retranslate(("held", slot.number))


def entry(cx: Context, value: Value, key: Value) -> Value | None:
    """ABSENT if it lacks the key, and None if it is no such dict."""
    slot = _slot_of(value)
    if slot and isinstance(key, Constant) and type(key.value) is str:
        return read(cx, slot.value, slot, "entry", key.value)
    hold(cx, value)
    return None


def attribute(cx: Context, value: Value, name: str) -> Value | None:
    def get(cx: Context, key: Value, default: Value = NONE, /) -> Value | None:
        return default if (found := entry(cx, value, key)) is ABSENT else found

    if (slot := _slot_of(value)) and name == "get":
        return Closure(get)
    if slot and not cx.trusted and hasattr(type(slot.value), name) and name[0] != "_":
        hold(cx, value)
    return None
