"""The methods of the user's own classes: named tuples, and objects that a kernel reads."""

from types import FunctionType

from surefold.frontend.context import Context
from surefold.frontend.values.model import Constant, Tuple, Value
from surefold.frontend.values.objects import ABSENT, read


def _class_of(cx: Context, value: Value) -> Constant | None:
    """The class of a named tuple, or of an object from outside."""
    if isinstance(value, Tuple):
        return value.named
    if isinstance(value, Constant) and value.slot and not isinstance(value.value, type):
        return Constant(type(value.value), cx.inputs.read(value.slot, "attribute", "__class__"))
    return None


def special_method(cx: Context, name: str, receiver: Value, *args: Value, **keywords: Value) -> Value | None:
    """The result of a method such as `__add__`, if the receiver's class has one that is written in Python."""
    kind = (receiver.named.value if receiver.named else None) if isinstance(receiver, Tuple) else None
    kind = type(receiver.value) if isinstance(receiver, Constant) else kind
    function = getattr(kind, name, None)
    if not isinstance(function, FunctionType) or str(function.__module__).partition(".")[0] in (
        "numpy",
        "numba",
    ):
        return None
    if not (cls := _class_of(cx, receiver)):
        return None
    result = cx.call(read(cx, cls.value, cls.slot, "attribute", name), receiver, *args, **keywords)
    return None if isinstance(result, Constant) and result.value is NotImplemented else result


def member(cx: Context, receiver: Tuple, name: str) -> Value:
    """A property's value, or else what the class of a named tuple holds under that name, or ABSENT."""
    cls = receiver.named
    found = read(cx, cls.value, cls.slot, "attribute", name) if cls else ABSENT
    if isinstance(found, Constant) and isinstance(found.value, property):
        return cx.call(read(cx, found.value, found.slot, "attribute", "fget"), receiver)
    return found
