"""The value of each table, column and scalar among a call's inputs."""

from collections.abc import Callable
from functools import partial

import numpy as np

from surefold.frontend.arrays.elements import element
from surefold.frontend.columns import elements
from surefold.frontend.columns.elements import form_of, part
from surefold.frontend.columns.model import Column, Element, Table
from surefold.frontend.context import Context
from surefold.frontend.table import implements
from surefold.frontend.values.conversions import python_number
from surefold.frontend.values.model import (
    NONE,
    TRUE,
    Array,
    Constant,
    Generated,
    Maybe,
    Number,
    Scalar,
    Text,
    Traits,
    Value,
)
from surefold.frontend.values.text import joined, verbatim
from surefold.inputs.slots import Slot
from surefold.interop.tabular import opened
from surefold.ir.attributes import ColumnItem
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import const, dtype_range, kind_of
from surefold.support.abi import MAX_EXTENT

AS_ONE_ARRAY = "this input is used as one array"  # A lesson, with its slot's number.
Reader = Callable[[Op], Number]

implements(opened.Scalar)(lambda cx, slot, name: elements.from_scalar(cx, slot))


def could_be_arrays(cx: Context) -> set[tuple[str, int]]:
    """The lessons that join numbers in chunks, and take frames with no column in use as matrices."""
    slots = cx.inputs.slots
    by_name = {slot.origin.parent for slot in slots if str(slot.origin.key).startswith(opened.COLUMN)}
    return {
        (AS_ONE_ARRAY, slot.number)
        for slot in slots
        if (type(slot.value) is opened.Column and slot.value.is_array)
        or (type(slot.value) is opened.Table and slot.value.is_matrix and slot.number not in by_name)
    } - cx.lessons


@implements(opened.Table)
def _table(cx: Context, slot: Slot, name: str) -> Value:
    if (AS_ONE_ARRAY, slot.number) in cx.lessons:
        return part(cx, slot, opened.WHOLE)  # type: ignore[no-any-return]
    part(cx, slot, "rows")  # With any attribute read, another table can take its place.
    return Table(slot, name)


def strand_item(cx: Context, item: ColumnItem, place: Op, shift: Op | int, last: Op, row: Op) -> Scalar:
    dtype = {"bit": "bool", "base": "int64"}.get(item.dtype, item.dtype)
    if kind_of(dtype) is Kind.INT:
        item = item._replace(lo=dtype_range(dtype)[0], hi=dtype_range(dtype)[1])
    return Scalar(cx.op("column_item", place, shift, last, row, kind=kind_of(dtype), attr=item), dtype)


def _readers(cx: Context, slot: Slot, name: str) -> list[Reader]:
    """One for each word of an item, or none if the column lacks that part."""
    found = part(cx, slot, name)
    if (
        isinstance(found, Array) and found.rank == 2
    ):  # A GPU's copy of decimals, or times that are read whole.
        return [partial(lambda word, row: element(cx, found, (row, const(word))), word) for word in range(2)]
    if isinstance(found, Array):
        return [lambda row: element(cx, found, (row,))]
    if found is NONE:
        return []
    assert isinstance(found, Constant) and found.slot
    dtype, words, is_chunked = part(cx, found.slot, "form").value.split()
    place, shift, last = (part(cx, found.slot, field).op for field in ("place", "shift", "last"))

    def reader(word: int) -> Reader:
        item = ColumnItem(dtype, word, int(words), is_chunked == "1")
        return lambda row: strand_item(cx, item, place, shift, last, row)

    return [reader(word) for word in range(int(words))]


def _op(number: Number) -> Op:
    assert isinstance(number, Scalar)
    return number.op


def times(ticks: Array, dtype: np.dtype[np.generic]) -> Column:
    return Column(ticks, lambda key: Element(key.op, "time", dtype), str(dtype), dtype, is_numpys=True)


@implements(opened.Column)
def _column(cx: Context, slot: Slot, name: str) -> Value:
    if (AS_ONE_ARRAY, slot.number) in cx.lessons:
        return part(cx, slot, opened.WHOLE)  # type: ignore[no-any-return]
    kind, detail, has_python_numbers, has_negative_codes = form_of(cx, slot)
    values, present, absent = (_readers(cx, slot, each) for each in ("values", "present", "absent"))
    has_nulls = bool(present or absent or has_negative_codes)
    with cx.into(cx.prologue.region):
        cx.everywhere.add(rows := cx.extent(part(cx, slot, "rows").op))
    if kind == "time" and not has_nulls:
        ticks = part(cx, slot, "values")
        if not isinstance(ticks, Array):
            ticks = Generated(
                (rows,), "int64", lambda at: Scalar(_op(values[0](*at)), "int64"), Traits(1), None, born=0
            )
        column = times(ticks, np.dtype(detail))
        column.slot, column.born = slot, 0
        column.is_numpys = part(cx, slot, "library").value == "numpy"
        return column if ticks.rank else column.item(Scalar(_op(element(cx, ticks, ())), "int64"))
    labels = _labels(cx, slot, detail == "True") if kind == "label" else None
    where = verbatim(f"`{cx.inputs.name_of(slot.origin)}` is null at row ")

    def item(key: Scalar) -> Value:
        row = key.op
        numbers = [read(row) for read in values]
        found: Value = python_number(cx, numbers[0]) if has_python_numbers else numbers[0]
        if labels:
            found = labels(_op(numbers[0]), row)
        elif kind != "number":
            ops = [_op(number) for number in reversed(numbers)]
            op = (
                elements.joined(cx, *(ops if ops[1:] else elements.halves(cx, *ops)))
                if kind == "decimal"
                else ops[0]
            )
            found = Element(op, kind, elements.parsed_detail(kind, detail))
        if not has_nulls:
            return found
        is_there = cx.every(
            *(_op(read(row)) for read in present),
            *(cx.op("not", _op(read(row))) for read in absent),
            cx.op("le", 0, _op(numbers[0])) if has_negative_codes else TRUE,
        )
        return Maybe(is_there, found, NONE, joined((where, Text("{}", (row,)))))

    numbers = Traits(limits=(0, MAX_EXTENT))
    keys = Generated((rows,), "int64", lambda at: Scalar(at[0], "int64"), numbers, None, born=0)
    holds = {"number": "numbers", "time": detail, "decimal": "decimals", "label": "strings"}[kind]
    is_array = kind == "number" and not has_nulls
    return Column(
        keys, item, holds + " with nulls" * bool(present or absent), slot=slot, is_array=is_array, born=0
    )


def _labels(cx: Context, slot: Slot, is_unique: bool) -> Callable[[Op, Op], Element]:
    elements.vocabulary(cx)
    numbers, starts = part(cx, slot, "numbers"), _readers(cx, slot, "starts")

    def label(code: Op, row: Op) -> Element:
        position = cx.op(
            "wrap", cx.op("add", code, _op(starts[0](row))) if starts else code, attr=dtype_range("uint64")
        )
        position = cx.extent(cx.op("min", position, cx.op("sub", numbers.shape[0], 1)))  # Of a null too.
        number = cx.extent(_op(element(cx, numbers, (position,))))
        return Element(number, "label", code=(slot, code) if is_unique else None)

    return label
