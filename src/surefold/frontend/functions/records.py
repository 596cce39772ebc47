"""NumPy's functions on structured arrays."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from surefold.frontend.arrays import records
from surefold.frontend.arrays.elements import array_of, evaluated
from surefold.frontend.arrays.indexing import get_item
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.functions.array_functions import new_shape
from surefold.frontend.values.conversions import python_number
from surefold.frontend.values.model import (
    NONE,
    Constant,
    Method,
    Number,
    Records,
    Reference,
    Tuple,
    Value,
    View,
    integer,
)
from surefold.frontend.values.objects import constant_of
from surefold.ir.operations import const

Rule = Callable[..., Value | None]  # It gives None for a form that it does not model.


def called(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    """The result, if the call is one of these with structured arrays or a structured dtype."""
    if isinstance(function, Method) and isinstance(function.receiver, Records):
        rule, name, args = _METHODS[function.name], function.name, [function.receiver, *args]
    elif isinstance(function, Constant) and id(function.value) in _FUNCTIONS:
        rule, name = _FUNCTIONS[id(function.value)], function.value.__name__
        dtype = args[0 if rule is _dtype else 1 :][:1] or [keywords.get("dtype", NONE)]
        if not (any(map(_has_records, args[:1])) or _names_fields(dtype[0])):
            return None
    else:
        return None
    try:
        inspect.signature(rule).bind(cx, *args, **keywords)
    except TypeError:
        found = None
    else:
        found = rule(cx, *args, **keywords)
    if found is None:
        raise cx.error(f"a kernel cannot use this form of {name}() on records", "work on each field")
    return found


def _has_records(value: Value) -> bool:
    return isinstance(value, Records) or (isinstance(value, Tuple) and any(map(_has_records, value.items)))


def _names_fields(value: Value) -> bool:
    if isinstance(value, Tuple):
        return value.listed and any(isinstance(item, Tuple) for item in value.items)
    thing = value.value if isinstance(value, Constant) else None
    return bool(thing.names) if isinstance(thing, np.dtype) else isinstance(thing, str) and "," in thing


def _specification(cx: Context, value: Value) -> Any:
    if not isinstance(value, Tuple):
        return constant_of(cx, value, "a dtype")
    return (list if value.listed else tuple)(_specification(cx, item) for item in value.items)


def _dtype(cx: Context, dtype: Value, align: Value = NONE) -> Constant:
    given, is_aligned = _specification(cx, dtype), bool(constant_of(cx, align, "align"))
    try:
        return Constant(np.dtype(given, align=is_aligned))
    except (TypeError, ValueError) as error:
        raise cx.type_error(f"this is not a dtype: {error}") from None


def _zeros(cx: Context, shape: Value, dtype: Value) -> Records | None:
    extents, given = new_shape(cx, shape), _dtype(cx, dtype).value
    return records.new(cx, extents, given) if extents and given.names else None


def _ones(cx: Context, shape: Value, dtype: Value) -> Value | None:
    if made := _zeros(cx, shape, dtype):
        records.fill(cx, made, integer(1))
    return made


def _is_line(a: Value) -> bool:
    """With more axes, NumPy's copy would keep an order in memory, which is not modelled."""
    return isinstance(a, Records) and a.anchor.rank == 1


def _zeros_like(cx: Context, a: Value, dtype: Value = NONE) -> Value | None:
    if isinstance(a, Records) and dtype is NONE:
        return records.new(cx, a.anchor.shape, a.dtype, a.is_recarray) if _is_line(a) else None
    shaped = a.anchor if isinstance(a, Records) and not a.is_recarray else a
    if not isinstance(shaped, View) or shaped.rank != 1:
        return None
    return cx.call(Constant(np.zeros), integer(shaped.shape[0]), dtype)


def _copy(cx: Context, a: Records) -> Records:
    return records.assembled(cx, a, list(records.columns(a)))


def _asarray(cx: Context, a: Value, dtype: Value = NONE) -> Value | None:
    if isinstance(a, Records) and a.anchor.rank and dtype is NONE:
        return replace(a, is_recarray=False) if a.is_recarray else a
    if isinstance(a, Reference) and a.type.cls is list and _names_fields(dtype):
        return cx.library("protocols.records_from", a, _dtype(cx, dtype))
    if not isinstance(a, Tuple) or not a.listed or not _names_fields(dtype):
        return None
    made = records.new(cx, (const(len(a.items)),), _dtype(cx, dtype).value)
    for k, item in enumerate(a.items):
        if isinstance(item, Records) and item.anchor.rank:
            return None
        records.fill(cx, records.row(cx, made, const(k)), item)
    return made


def _array(cx: Context, a: Value, dtype: Value = NONE) -> Value | None:
    made = _asarray(cx, a, dtype)
    if not isinstance(a, Records):
        return made
    return _copy(cx, made) if isinstance(made, Records) and _is_line(made) else None


def _concatenate(cx: Context, arrays: Value) -> Value | None:
    given = [a for a in getattr(arrays, "items", ()) if _is_line(a)]
    if not given or len(given) != len(getattr(arrays, "items", ())) or len({a.dtype for a in given}) > 1:
        return None
    columns = zip(*map(records.columns, given), strict=True)
    joined = [cx.call(Constant(np.concatenate), Tuple(column)) for column in columns]
    dtype = np.concatenate([np.empty(0, a.dtype) for a in given]).dtype  # NumPy closes the gaps.
    return records.assembled(cx, records.new(cx, (const(0),), dtype), joined)


def _view(cx: Context, a: Records, type: Value) -> Value | None:
    is_wanted = isinstance(type, Constant) and type.value is np.recarray and a.anchor.rank
    return replace(a, dtype=np.dtype((np.record, a.dtype)), is_recarray=True) if is_wanted else None


def _argsort(cx: Context, a: Value, *, kind: Value = NONE, order: Value = NONE) -> Value | None:
    """The fields that `order` leaves out break ties. A stable sort by each, the last first, does that."""
    if not isinstance(a, Records) or not _is_line(a):
        return None
    given = constant_of(cx, order, "the order") or ()
    first = (given,) if isinstance(given, str) else given
    if len(set(first)) < len(first):
        raise cx.error("the order names a field twice", kind=CompileValueError)
    places: Value | None = None
    for name in reversed(dict.fromkeys((*first, *records.names(a)))):
        key = records.field(cx, a, name)
        if not isinstance(key, View) or key.rank > 1:
            return None
        keys = get_item(cx, key, places, name) if places else key
        moves = cx.call(Constant(np.argsort), keys, kind=Constant("stable"))
        places = evaluated(cx, get_item(cx, array_of(cx, places), moves, name) if places else moves)
    return places


def _sorted(cx: Context, a: Records, *, kind: Value = NONE, order: Value = NONE) -> Value | None:
    places = _argsort(cx, a, order=order)
    return places and records.subscript(cx, a, places, "the array")


def _sort(cx: Context, a: Records, *, kind: Value = NONE, order: Value = NONE) -> Value | None:
    if ordered := _sorted(cx, a, order=order):
        records.fill(cx, a, ordered)
    return ordered and NONE


def _append(cx: Context, arr: Value, values: Value) -> Value | None:
    return _concatenate(cx, Tuple((arr, values)))


def _tolist(cx: Context, a: Records) -> Value | None:
    return cx.library("protocols.tuples_from", a) if _is_line(a) else _item(cx, a)


def _item(cx: Context, a: Records) -> Value | None:
    numbers = [n for n in records.fields_of(cx, a) if isinstance(n, Number)]
    is_flat = len(numbers) == len(records.names(a))
    return Tuple(tuple(python_number(cx, number) for number in numbers)) if is_flat else None


_RULES: dict[Any, Rule] = {
    **dict.fromkeys((np.zeros, np.empty), _zeros),
    **dict.fromkeys((np.zeros_like, np.empty_like), _zeros_like),
    np.ones: _ones,
    np.array: _array,
    np.asarray: _asarray,
    np.concatenate: _concatenate,
    np.append: _append,
    np.dtype: _dtype,
    np.sort: _sorted,
    np.argsort: _argsort,
}
_FUNCTIONS = {id(function): rule for function, rule in _RULES.items()}
_METHODS: dict[str, Rule] = {
    "copy": _copy,
    "view": _view,
    "sort": _sort,
    "argsort": _argsort,
    "item": _item,
    "tolist": _tolist,
}
