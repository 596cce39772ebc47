"""Reading and assigning the attributes of instances, by Python's rules of lookup."""

import types
from dataclasses import dataclass
from types import FunctionType

from surefold.frontend.context import CompileAttributeError, Context, Unreachable
from surefold.frontend.heap import fields
from surefold.frontend.heap.objects import get_field, set_field
from surefold.frontend.instances import escapes, outside
from surefold.frontend.statements.merges import branch
from surefold.frontend.values import state
from surefold.frontend.values.classes import class_member, class_of, class_value, own_function, special_method
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    FALSE,
    UNBOUND,
    Constant,
    Local,
    Maybe,
    Method,
    Object,
    Poison,
    Reference,
    Tuple,
    Value,
)
from surefold.frontend.values.objects import read
from surefold.frontend.values.python_types import defined, definer
from surefold.support.lookups import MISSING


@dataclass(eq=False, repr=False)
class Super(Local):
    receiver: Value
    start: int  # The position in its class's MRO from which lookup goes on.


def stored(cx: Context, instance: Value, name: str) -> Value:
    """What the instance itself holds under that name. It may be UNBOUND, on some paths or all."""
    if isinstance(instance, Reference):
        is_known = name in fields.settled(cx, instance.type).fields
        return get_field(cx, instance, name) if is_known else UNBOUND
    assert isinstance(instance, Object)
    if instance.has_moved:
        escapes.escape(cx, instance)
    return state.load(cx, instance.owner, name)


def contents(cx: Context, instance: Value) -> dict[str, Value]:
    """All its attributes, in the order in which they were first assigned."""
    if isinstance(instance, Reference):
        names = list(fields.settled(cx, instance.type).fields)
    else:
        assert isinstance(instance, Object)
        later = (name for owner, name in state.current(cx).entries if owner is instance.owner)
        names = [*instance.owner.initial, *later]
    return {name: stored(cx, instance, name) for name in names}


def attribute(cx: Context, instance: Value, name: str) -> Value:
    if isinstance(instance, Super):
        return _inherited(cx, instance, name)
    kind = class_of(cx, instance)
    found = defined(kind, name)
    if name == "__class__":
        return class_value(cx, instance)
    if type(found) is property:
        return cx.call(_part(cx, class_member(cx, instance, name), "fget"), instance)
    _require_plain(cx, kind, name)
    value = stored(cx, instance, name)
    if isinstance(value, Poison) and value is not UNBOUND:
        raise cx.error(f"`.{name}` {value.problem}", value.cure)
    if isinstance(maybe := value, Maybe) and maybe.absent is UNBOUND:
        return branch(cx, maybe.present, lambda: maybe.value, lambda: _of_class(cx, instance, name, False))
    return _of_class(cx, instance, name, isinstance(instance, Object)) if value is UNBOUND else value


def if_any(cx: Context, instance: Value, name: str) -> Value:
    """As `attribute`, but UNBOUND where there is none."""
    found = defined(class_of(cx, instance), name)
    is_in_class = found is not MISSING and type(found) is not types.MemberDescriptorType
    return attribute(cx, instance, name) if is_in_class else stored(cx, instance, name)


def _part(cx: Context, whole: Value, name: str) -> Value:
    assert isinstance(whole, Constant)
    return read(cx, whole.value, whole.slot, "attribute", name)


def _require_plain(cx: Context, kind: type, name: str) -> None:
    by = type(defined(kind, name))
    is_understood = by in (FunctionType, staticmethod, classmethod, types.MemberDescriptorType)
    if not is_understood and (definer(by, "__get__") or definer(by, "__set__")):
        problem = f"a kernel cannot use {kind.__name__}.{name}, which a {by.__name__} handles"
        raise cx.error(problem, "use a plain attribute, or a property")


def _of_class(cx: Context, instance: Value, name: str, is_certain: bool) -> Value:
    """For an instance that does not hold the name. Unless that `is_certain`, a failure waits for the run."""
    kind = class_of(cx, instance)
    found = defined(kind, name)
    if type(found) is FunctionType:
        return Method(instance, name)
    if found is not MISSING and type(found) is not types.MemberDescriptorType:
        return class_member(cx, instance, name)
    if own_function(instance, "__getattr__"):
        return cx.call(Method(instance, "__getattr__"), Constant(name))
    return _fail(cx, f"{kind_name(instance)} has no attribute `{name}`", is_certain)


def _fail(cx: Context, problem: str, is_certain: bool) -> Value:
    if is_certain:
        raise cx.error(problem, "assign it in __init__", CompileAttributeError)
    cx.require(FALSE, "raise", "AttributeError", problem)
    raise Unreachable


def base_member(cx: Context, receiver: Value, position: int, name: str) -> Value:
    lineage = _part(cx, class_value(cx, receiver), "__mro__")
    assert isinstance(lineage, Tuple)
    return _part(cx, lineage.items[position], name)


def _inherited(cx: Context, through: Super, name: str) -> Value:
    """A method of a base class is named by that class's position in the MRO, as in "1.__init__"."""
    receiver, lineage = through.receiver, class_of(cx, through.receiver).__mro__
    at = next((k for k in range(through.start, len(lineage)) if name in vars(lineage[k])), None)
    found = MISSING if at is None else vars(lineage[at])[name]
    if at is not None and type(found) is property:
        return cx.call(_part(cx, base_member(cx, receiver, at, name), "fget"), receiver)
    if type(found) is not FunctionType and (
        at != len(lineage) - 1 or name not in ("__init__", "__setattr__")
    ):
        raise cx.error(f"a kernel cannot use super().{name}", "use super() for methods and properties")
    return Method(receiver, f"{at}.{name}")


def assign(cx: Context, instance: Value, name: str, value: Value) -> None:
    """`instance.name = value`."""
    if not special_method(cx, "__setattr__", instance, Constant(name), value):
        assign_plainly(cx, instance, name, value)


def assign_plainly(cx: Context, instance: Value, name: str, value: Value) -> None:
    """As `object.__setattr__` does."""
    kind = class_of(cx, instance)
    found = defined(kind, name)
    if type(found) is property:
        if found.fset is None:
            raise cx.error(f"the property {kind.__name__}.{name} has no setter", kind=CompileAttributeError)
        cx.call(_part(cx, class_member(cx, instance, name), "fset"), instance, value)
        return
    _require_plain(cx, kind, name)
    if type(found) is not types.MemberDescriptorType and definer(kind, "__dict__") is None:
        raise cx.error(f"the __slots__ of {kind.__name__} lack `{name}`", kind=CompileAttributeError)
    keep(cx, instance, name, value)


def keep(cx: Context, instance: Value, name: str, value: Value) -> None:
    if isinstance(instance, Reference):
        cx.heap.is_stale |= (
            name not in fields.settled(cx, instance.type).fields
        )  # Others must say they lack it.
        set_field(cx, instance, name, value)
        return
    if isinstance(instance, Constant):
        outside.keep(cx, instance, name, value)
        return
    assert isinstance(instance, Object)
    if value is not stored(cx, instance, name):  # As after `self.x += 1` on an array.
        escapes.note_change(cx, instance)
        state.save(cx, instance.owner, name, value)
