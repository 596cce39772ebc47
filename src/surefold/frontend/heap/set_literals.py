"""`x in {a, b}` without a set, where comparisons give the answer that hashing would."""

from dataclasses import replace

from surefold.frontend.columns.model import Element
from surefold.frontend.context import Context
from surefold.frontend.strings.model import is_text
from surefold.frontend.values import operators
from surefold.frontend.values.classes import own_function
from surefold.frontend.values.conversions import python_number
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import Array, Constant, Function, Maybe, Number, Selection, Tuple, Value
from surefold.ir.nodes import Op


def set_contains(cx: Context, members: Value, item: Value) -> Op:
    if not cx.means_python or cx.frame.declaration:
        return operators.contains(cx, members, item)
    keys, key = _as_key(cx, members), _as_key(cx, item)
    has_ticks = {"time", "number"} <= _kinds(members) | _kinds(item)  # Equal, but with other hashes.
    if keys and key and not has_ticks:
        return operators.contains(cx, keys, key)
    return operators.contains(cx, cx.library("sets.made", members), item)


def _kinds(value: Value) -> set[str]:
    if isinstance(value, Tuple):
        return set().union(*map(_kinds, value.items))
    return {value.kind} if isinstance(value, Element) else {"number"} if isinstance(value, Number) else set()


def _as_key(cx: Context, value: Value) -> Value | None:
    """A value that equals another just where a set would find it; or None, if only a set can tell."""
    if isinstance(value, Array | Selection) or (isinstance(value, Tuple) and value.listed):
        raise cx.type_error(f"{kind_name(value)} is unhashable, so it cannot be in a set", "use its elements")
    if isinstance(value, Number):  # NumPy would round one to the other's type, but their hashes differ.
        return value if value.weak else python_number(cx, value)
    if own_function(value, "__eq__"):
        return None
    if isinstance(value, Tuple):
        items = [_as_key(cx, item) for item in value.items]
        return replace(value, items=tuple(filter(None, items))) if all(items) else None
    if isinstance(value, Maybe):
        inner = _as_key(cx, value.value)
        return inner and replace(value, value=inner)
    return value if is_text(value) or isinstance(value, Constant | Element | Function) else None
