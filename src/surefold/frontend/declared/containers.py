"""Numba's typed containers, whose items have a declared type."""

import weakref

import numpy as np

from surefold.frontend.context import Context
from surefold.frontend.declared.numbers import cast, typed
from surefold.frontend.heap import fields
from surefold.frontend.heap.types import HeapType, HeapTypes
from surefold.frontend.statements import merge_forms as forms
from surefold.frontend.table import implements
from surefold.frontend.values.conversions import FLOAT, category
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import NONE, Constant, Function, Number, Reference, Value
from surefold.frontend.values.objects import constant_of
from surefold.inputs.held import FAMILIES
from surefold.support import typed_containers
from surefold.support.abi import Span
from surefold.support.heap_layout import Item

_STORES = ("__setitem__", "append", "insert")
_first_stores: weakref.WeakKeyDictionary[HeapTypes, dict[HeapType, Span | None]] = weakref.WeakKeyDictionary()


def _declare(cx: Context, container: Reference, items: tuple[Item | None, ...]) -> None:
    """Numbers that are stored in it will be converted to these, one for each of its columns."""
    family = FAMILIES[container.type.cls.__name__]
    records = fields.settled(cx, container.type).fields[family.storage].type
    for name, item in zip(family.columns, items, strict=False):
        if item and typed_containers.is_flat(item):
            fields.settled(cx, records).declared[name] = item
            fields.widen(cx, fields.settled(cx, records), name, _form(item))


def as_item(cx: Context, function: Function, args: list[Value]) -> list[Value]:
    """The arguments of a container's method, where Numba converts a number rather than widen the items.

    A plain list widens for what is appended, but not for what is assigned. A typed list or a dict keeps
    the width of the first number that the code stores in it.
    """
    if function.slot or function.name not in _STORES or not (cx.frames and cx.frame.declaration):
        return args
    container, value = args[0], args[-1]
    if not (
        isinstance(container, Reference) and container.type.cls in (list, dict) and isinstance(value, Number)
    ):
        return args
    kind, family = fields.settled(cx, container.type), FAMILIES[container.type.cls.__name__]
    records, column = fields.settled(cx, kind.fields[family.storage].type), family.columns[-1]
    old = records.fields.get(column)
    first = _first_stores.setdefault(cx.heap, {}).setdefault(records, None if old else cx.span)
    if not isinstance(old, forms.Numeric) or column in records.declared or first == cx.span:
        return args
    if kind.is_typed or kind.cls is dict:
        converts = category(old.dtype) == category(value.dtype) >= FLOAT
    else:
        converts = function.name == "__setitem__" and max(category(old.dtype), FLOAT) >= category(value.dtype)
    records.used.add(column)  # If it widens, this is translated again.
    return [*args[:-1], cast(cx, typed(cx, value), old.dtype, cx.frame.wraps)] if converts else args


def _form(item: Item) -> forms.Form:
    if item.form == "number":
        return forms.Numeric(item.detail, False)
    return forms.Group(tuple(map(_form, item.items)), None, listed=False)


def _empty(cx: Context, cls: type, *kinds: Value) -> Value:
    try:
        items = tuple(typed_containers.item_for(constant_of(cx, kind, "an item's type")) for kind in kinds)
    except TypeError as error:
        raise cx.type_error(str(error)) from None
    made = cx.call(Constant(cls))
    assert isinstance(made, Reference)
    _declare(cx, made, items)
    return made


@implements(vars(typed_containers.List)["empty_list"].__func__, "numba.typed.typedlist:List.empty_list")
def _empty_list(cx: Context, cls: Value, item_type: Value, allocated: Value = NONE) -> Value:
    return _empty(cx, typed_containers.List, item_type)


@implements(vars(typed_containers.Dict)["empty"].__func__, "numba.typed.typeddict:Dict.empty")
def _empty_dict(cx: Context, cls: Value, key_type: Value, value_type: Value, n_keys: Value = NONE) -> Value:
    return _empty(cx, typed_containers.Dict, key_type, value_type)


@implements("numba.typed.typedlist.List")
def _list(cx: Context, /, *args: Value) -> Value:
    return cx.call(Constant(typed_containers.List), *args)


@implements("numba.typed.typeddict.Dict")
def _dict(cx: Context, /, *args: Value) -> Value:
    return cx.call(Constant(typed_containers.Dict), *args)


@implements("numba.misc.special.typeof", "surefold.numba.typing.typeof")
def _typeof(cx: Context, value: Value, /) -> Value:
    """NumPy's class serves wherever a kernel can use the type of a number."""
    if not isinstance(value, Number):
        raise cx.error(f"in a kernel, typeof() takes a number, not {kind_name(value)}", "name the type")
    return Constant(np.dtype(value.dtype).type)
