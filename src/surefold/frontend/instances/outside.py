"""Instances that come from outside the kernel.

Their attributes are inputs, read when the call starts. One that is assigned becomes part of the state, as an
Object's is, and each new value is also noted on the heap, from where it reaches the caller on any exit.
Where instances are too many to know one by one, as in a list or a chain, their class is held on the heap.
"""

import types
from typing import NoReturn

from surefold.frontend.context import HELD_CLASS, Context, Retranslate
from surefold.frontend.heap import fields
from surefold.frontend.heap.objects import set_field
from surefold.frontend.statements.merge_forms import Same
from surefold.frontend.statements.merges import branch
from surefold.frontend.values import state
from surefold.frontend.values.classes import member
from surefold.frontend.values.model import UNBOUND, Constant, Maybe, Poison, Reference, Value
from surefold.frontend.values.objects import ABSENT, value_of
from surefold.inputs.instances import attributes_of, is_plain_class
from surefold.inputs.slots import Slot

_LONGEST_CHAIN = 2


def is_changeable(value: Value) -> bool:
    if not isinstance(value, Constant) or value.slot is None:
        return False
    return is_plain_class(type(value.value)) or type(value.value) is types.SimpleNamespace


def hold(kind: type) -> NoReturn:
    raise Retranslate((HELD_CLASS, kind))


def _changes_of(cx: Context, slot: Slot) -> Slot | None:
    """The slot of the record of changes, if any code assigns to this instance under any name."""
    for changes in cx.changed:
        known = cx.inputs.slots[changes.origin.parent]
        if type(known.value) is type(slot.value) and cx.inputs.are_one(known, slot):
            return changes
    return None


def attribute(cx: Context, instance: Constant, name: str) -> Value:
    """As `member`, with the changes so far. It may be ABSENT, or on some paths UNBOUND."""
    if not (instance.slot and is_changeable(instance)):
        return member(cx, instance, name)
    changes = _changes_of(cx, instance.slot)
    if changes and name == "__dict__":
        raise cx.error("a kernel cannot use the __dict__ of an object that it changes", "name each attribute")
    value = state.load(cx, cx.changed[changes], name) if changes else UNBOUND
    if isinstance(value, Poison) and value is not UNBOUND:
        raise cx.error(f"`.{name}` {value.problem}", value.cure)
    if isinstance(maybe := value, Maybe) and maybe.absent is UNBOUND:
        if (earlier := member(cx, instance, name)) is ABSENT:
            return maybe
        return branch(cx, maybe.present, lambda: maybe.value, lambda: earlier)
    return _unless_chained(cx, member(cx, instance, name)) if value is UNBOUND else value


def _unless_chained(cx: Context, value: Value) -> Value:
    if isinstance(value, Constant) and value.slot and is_plain_class(kind := type(value.value)):
        slot, links = value.slot, 0
        while slot.number:
            slot = cx.inputs.slots[slot.origin.parent]
            links += type(slot.value) is kind
        if links >= _LONGEST_CHAIN and not any(map(callable, attributes_of(value.value).values())):
            hold(kind)
    return value


def keep(cx: Context, instance: Constant, name: str, value: Value) -> None:
    assert instance.slot
    is_stored = name in attributes_of(instance.value)
    if is_stored and value is attribute(cx, instance, name):  # As after `self.x += 1` on an array.
        return
    changes = _changes_of(cx, instance.slot) or cx.inputs.read(instance.slot, "changes", "")
    record = value_of(cx, changes, name)
    assert isinstance(record, Reference)
    owner = cx.changed[changes]
    if is_stored:
        owner.initial.setdefault(name, member(cx, instance, name))
    state.save(cx, owner, name, value)
    fields.widen(cx, fields.settled(cx, record.type), name, Same(UNBOUND))
    set_field(cx, record, name, state.load(cx, owner, name))
