"""Subscripts, loops, attributes and calls that involve a table or a column."""

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from surefold.frontend.arrays.broadcasting import elementwise
from surefold.frontend.arrays.elements import array_of, element, evaluated
from surefold.frontend.arrays.indexing import get_item
from surefold.frontend.columns import elements
from surefold.frontend.columns.elements import part
from surefold.frontend.columns.inputs import times
from surefold.frontend.columns.model import Column, Element, Table
from surefold.frontend.context import Context
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    ZERO,
    Constant,
    Container,
    Counted,
    Function,
    Method,
    Scalar,
    Slice,
    Tuple,
    Value,
    View,
    integer,
    integers,
)
from surefold.frontend.values.objects import ABSENT, dtype_named, literal
from surefold.frontend.values.python_types import package_of
from surefold.interop.dtypes import is_time_dtype
from surefold.interop.tabular.opened import COLUMN, WHOLE
from surefold.library import function_named
from surefold.library.registry.primitives import primitive_for

_OVER_COLUMNS = ("map", "filter", "reduce", "scan", "sum", "min", "max")
_WRITING = ("fill", "map_rows")
_OPERATORS = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.negative: operator.neg,
    np.absolute: abs,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_CONVERSIONS = {int: "__int__", float: "__float__", round: "__round__"}


def with_keys(cx: Context, column: Column, keys: Value, stores: bool = True) -> Value:
    """An element for one key."""
    if isinstance(keys, Scalar):
        return column.item(keys)
    keys = array_of(cx, evaluated(cx, keys) if stores else keys)
    return Column(keys, column.item, column.holds, column.dtype, None, column.is_array, column.is_numpys)


def _require_positions(cx: Context, column: Column, index: Value) -> None:
    if not (column.is_numpys or isinstance(index, Scalar | Slice)):
        raise cx.type_error(f"the index of {kind_name(column)} must be an integer or a slice", Column.cure)


def subscript(cx: Context, base: Table | Column, index: Value, name: str) -> Value:
    if isinstance(base, Column):
        _require_positions(cx, base, index)
        index = index.array if isinstance(index, Container) else index
        return with_keys(cx, base, get_item(cx, base.keys, index, name), isinstance(base.keys, View))
    if not (isinstance(index, Constant) and elements.is_literal_text(index)):
        cure = "write table['name'][row], with a name that is known while compiling"
        raise cx.type_error(f"a table's subscript must be a column's name, not {kind_name(index)}", cure)
    found: Value = part(cx, base.slot, COLUMN + index.value)
    if found is ABSENT:
        names = base.slot.value.names
        count = "several columns" if index.value in names else "no column"
        raise cx.error(
            f"{name} has {count} {index.value!r}", f"its columns are {', '.join(map(repr, names))}"
        )
    return found


def stored(cx: Context, column: Column, index: Value, value: Value) -> tuple[Value, Value]:
    """The ticks to store to, and those to store."""
    if column.dtype is None or not isinstance(column.keys, View):
        raise cx.type_error(f"{kind_name(column)} is read-only", "write to a NumPy array")
    _require_positions(cx, column, index)
    if isinstance(value, Column) and value.dtype == column.dtype:
        return column.keys, value.keys
    return column.keys, Scalar(elements.converted(cx, value, "time", column.dtype).op, "int64")


def items(cx: Context, column: Column) -> Counted:
    keys = column.keys

    def item(row: Any) -> Value:
        key = element(cx, keys, (row,)) if keys.rank == 1 else get_item(cx, keys, integer(row), "the array")
        return with_keys(cx, column, key)

    return Counted(ZERO, keys.shape[0], item, label="element")


def _shape(cx: Context, value: Table | Column) -> Tuple:
    if isinstance(value, Column):
        return integers(value.keys.shape)
    return integers(tuple(cx.extent(part(cx, value.slot, name).op) for name in ("rows", "width")))


def attribute(cx: Context, value: Table | Column | Element, name: str) -> Value:
    if isinstance(value, Element):
        return elements.attribute(cx, value, name)
    if name == "shape":
        return _shape(cx, value)
    if isinstance(value, Column) and value.is_numpys:
        if name in ("view", "copy", "astype", "min", "max"):
            return Method(value, name)
        if name in ("dtype", "size", "ndim"):
            return (
                literal(value.dtype)
                if name == "dtype"
                else cx.call(Constant(getattr), value.keys, Constant(name))
            )
    if (
        isinstance(value, Table)
        and name in value.slot.value.names
        and not hasattr(type(value.slot.value.source), name)
        and part(cx, value.slot, "library").value == "pandas"
    ):
        return subscript(cx, value, Constant(name), value.name)
    cure = f"write {value.name}[{name!r}] for a column" if isinstance(value, Table) else Column.cure
    raise cx.error(f"a kernel cannot use .{name} of {kind_name(value)}", cure)


def _among(values: Any) -> bool:
    return any(
        isinstance(value, Table | Column | Element) or (isinstance(value, Tuple) and _among(value.items))
        for value in values
    )


def called(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    """The result of a call of Python's or NumPy's that has a meaning of its own here."""
    if isinstance(function, Method) and isinstance(receiver := function.receiver, Element):
        return elements.special(cx, function.name, receiver, *args, **keywords)
    if isinstance(function, Method) and isinstance(column := function.receiver, Column):
        if function.name == "copy":
            return with_keys(cx, column, cx.call(Method(column.keys, "copy"), *args, **keywords))
        if function.name != "view":
            return cx.library(f"over_columns.{function.name}_of_times", column, *args, **keywords)
        if keywords or [dtype_named(cx, each) for each in args] != ["int64"]:
            raise cx.error("a kernel can view times only as their ticks", "write .view(np.int64)")
        return column.keys
    thing = function.value if isinstance(function, Constant) else None
    if thing is np.empty or thing is np.zeros:
        given = args[1] if len(args) == 2 else keywords.get("dtype", NONE)
        if isinstance(given, Constant) and is_time_dtype(given.value) and len(args) + len(keywords) == 2:
            dtype = np.dtype(given.value)
            return times(array_of(cx, evaluated(cx, cx.call(function, args[0], Constant(np.int64)))), dtype)
    if not _among(args) or not (package_of(thing) in ("builtins", "numpy") or isinstance(thing, np.ufunc)):
        return None
    first = args[0]
    if thing is len and isinstance(first, Table | Column):
        return _shape(cx, first).items[0]
    if (
        isinstance(first, Column)
        and first.is_numpys
        and any(thing is each for each in (np.min, np.max, np.diff))
    ):
        return cx.library(f"over_columns.{thing.__name__}_of_times", *args, **keywords)  # type: ignore[union-attr]
    if isinstance(first, Column) and first.dtype is not None and len(args) + len(keywords) == 1:
        if first.is_numpys and (thing is abs or thing is np.absolute):
            return cx.library("over_columns.map", Constant(abs), first)
        if thing is np.empty_like or thing is np.zeros_like:
            return times(array_of(cx, evaluated(cx, cx.call(function, first.keys))), first.dtype)
        if thing is np.asarray:
            return times(first.keys, first.dtype)
    if isinstance(first, Element) and thing in _CONVERSIONS:
        return elements.special(cx, _CONVERSIONS[thing], first, *args[1:], *keywords.values())
    if keywords or not all(
        isinstance(each, Element | Scalar) or elements.is_pythons_time(each) for each in args
    ):
        return None
    if thing in _OPERATORS:
        return cx.call(Constant(_OPERATORS[thing]), *args)
    if thing is np.minimum or thing is np.maximum:
        kind = next(each.kind for each in args if isinstance(each, Element))
        if kind == "label":
            return cx.call(Constant(min if thing is np.minimum else max), *args) if cx.trusted else None
        return cx.library(f"{kind}s.{thing.__name__}", *(elements.as_element(cx, each) for each in args))
    return None


def _as_array(cx: Context, value: Value, in_place: bool) -> Value:
    """A column or a table as an array, for the library. Its library's own error says if it is none."""
    if isinstance(value, Tuple) and _among(value.items):
        return replace(value, items=tuple(_as_array(cx, item, in_place) for item in value.items))
    if isinstance(value, Column) and value.is_array and in_place:
        return elementwise(cx, value.item, value.keys)
    if isinstance(value, Table | Column) and value.slot and not cx.frames:
        whole: Value = part(cx, value.slot, WHOLE)
        return whole.array if isinstance(whole, Container) else whole
    return value


def for_library(
    cx: Context, function: Function, args: list[Value], keywords: dict[str, Value]
) -> tuple[Function, list[Value], dict[str, Value]]:
    """The function and arguments to use, where Python or a kernel calls one of the library's."""
    primitive = primitive_for(function.home)
    given = [*args, *keywords.values()]
    if (cx.frames and not primitive) or not (_among(given) or any(map(elements.is_pythons_time, given))):
        return function, args, keywords
    name = primitive.name if primitive else ""

    def converted(value: Value, is_written: bool) -> Value:
        is_kept = name in _OVER_COLUMNS and not (
            isinstance(value, Table) or getattr(value, "is_array", False)
        )
        if isinstance(value, Tuple) and _among(value.items):
            return replace(value, items=tuple(converted(item, is_written) for item in value.items))
        return value if is_kept else _as_array(cx, value, bool(name) and not is_written)

    args = [converted(value, name in _WRITING) for value in args]
    keywords = {key: converted(value, key == "out" or name in _WRITING) for key, value in keywords.items()}
    given = [*args, *keywords.values()]
    if name in _OVER_COLUMNS and (_among(given) or any(map(elements.is_pythons_time, given))):
        redirected = literal(function_named(f"over_columns.{name}"))
        assert isinstance(redirected, Function)
        function = redirected
    return function, args, keywords
