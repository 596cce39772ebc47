"""`base[index]`, on every kind of value."""

from typing import Any

import numpy as np

from surefold.frontend.arrays import records
from surefold.frontend.arrays.elements import array_of, evaluated
from surefold.frontend.arrays.indexing import checked_index, get_item, sliced
from surefold.frontend.columns import uses as columns
from surefold.frontend.columns.model import Column, Table
from surefold.frontend.context import CompileIndexError, Context, Unreachable
from surefold.frontend.declared.layouts import note_subscript
from surefold.frontend.declared.type_expressions import array_type
from surefold.frontend.heap import namespaces, uses
from surefold.frontend.heap.objects import record_at
from surefold.frontend.statements.merges import branch
from surefold.frontend.strings.model import as_string, folded, is_data, is_text
from surefold.frontend.values import containers
from surefold.frontend.values.classes import special_method
from surefold.frontend.values.conversions import integer_of
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    FALSE,
    NONE,
    ZERO,
    Array,
    Constant,
    Container,
    Counted,
    Number,
    Poison,
    Records,
    Reference,
    Scalar,
    Selection,
    Slice,
    Tuple,
    Value,
)
from surefold.frontend.values.objects import ABSENT, can_pin, constant_of, literal, read
from surefold.frontend.values.python_types import definer
from surefold.ir.nodes import Op
from surefold.ir.operations import const
from surefold.library.arrays.grids import SUBSCRIPTED
from surefold.library.python import Storage
from surefold.support.abi import MAX_EXTENT


def subscript(cx: Context, base: Value, index: Value, name: str) -> Value:
    if isinstance(base, Table | Column):
        return columns.subscript(cx, base, uses.as_index(cx, base, index), name)
    if isinstance(base, Reference) and base.type.cls is Storage:
        return record_at(cx, base, integer_of(cx, index))
    if isinstance(base, Array | Selection | Container):
        index = uses.as_index(cx, base, index)
    if is_text(base) and not (isinstance(base, Constant) and not is_data(base) and _is_constant(index)):
        base = as_string(cx, base)
    if isinstance(base, Container) or (isinstance(base, Array | Selection) and containers.among([index])):
        return containers.subscript(cx, base, index, lambda array, key: subscript(cx, array, key, name))
    if isinstance(base, Array | Selection):
        found = get_item(cx, array_of(cx, base), index, name)
        return note_subscript(cx, base, index, found) if cx.frames and cx.frame.declaration else found
    if isinstance(base, Records):
        return records.subscript(cx, base, containers.as_array(cx, index), name)
    if isinstance(base, Tuple):
        return tuple_item(cx, base, index, name)
    if isinstance(base, Constant) and type(base.value) in (bytes, str):
        position = _constant_index(cx, index, "a string")
        if isinstance(position, int) and not -len(base.value) <= position < len(base.value):
            raise cx.error(f"{position} is outside a string of {len(base.value)}", kind=CompileIndexError)
        return folded(literal(base.value[position]), base)
    if isinstance(base, Counted):
        return _counted_part(cx, base, index, name)
    if isinstance(base, Constant) and base.value is np.s_:
        return index
    if isinstance(base, Constant) and id(base.value) in SUBSCRIPTED:
        return cx.call(literal(SUBSCRIPTED[id(base.value)]), uses.as_index(cx, base, index))
    if own := array_type(cx, base, index) or special_method(cx, "__getitem__", base, index):
        return own
    if isinstance(base, Constant) and isinstance(base.value, dict):
        is_named = isinstance(index, Constant) and type(index.value) is str
        if is_named and base.slot and definer(type(base.value), "__getitem__") is dict:
            if (found := read(cx, base.value, base.slot, "entry", constant_of(cx, index))) is not ABSENT:
                return found
            raise cx.error(f"{name} has no key {constant_of(cx, index)!r}")
        namespaces.hold(cx, base)
        raise cx.error(f"a kernel cannot look up this key in {kind_name(base)}", "pass a plain dict")
    raise cx.type_error(f"cannot index {name}, which is {kind_name(base)}")


def _counted_part(cx: Context, items: Counted, index: Value, name: str) -> Value:
    count = cx.at_least_zero(cx.op("sub", items.stop, items.start))
    if not isinstance(index, Slice):
        op = integer_of(cx, index, "an index")
        return items.item(cx.op("add", checked_index(cx, op, count, f"{name}[{{}}]", (op,)), items.start))
    cx.require(cx.op("le", count, MAX_EXTENT), "raise", "OverflowError", "this range is too long to slice")
    dim, length = sliced(cx, index, cx.extent(count), 0)
    first = cx.op("add", dim.start, items.start)
    return Counted(ZERO, length, lambda k: items.item(cx.op("add", cx.op("mul", k, dim.step), first)))


def _is_constant(index: Value) -> bool:
    parts = (index.start, index.stop, index.step) if isinstance(index, Slice) else (index,)
    return all(part is NONE or (isinstance(part, Scalar) and part.op.code == "const") for part in parts)


def _constant_index(cx: Context, index: Value, of: str = "a tuple whose items differ in type") -> Any:
    if isinstance(index, Slice):
        bounds = index.start, index.stop, index.step
        return slice(*(constant_of(cx, bound, "the slice of a tuple or string") for bound in bounds))
    integer_of(cx, index, "an index")
    return constant_of(cx, index, f"the index of {of}")


def tuple_item(cx: Context, base: Tuple, index: Value, name: str) -> Value:
    items = base.items
    if isinstance(index, Slice):
        return Tuple(items[_constant_index(cx, index)], listed=base.listed)
    op = integer_of(cx, index, "a tuple's index")
    alike = len({kind_name(item) for item in items}) == 1 and isinstance(
        items[0], Number | Array | Container | Tuple
    )
    if op.code == "const" or (can_pin(cx, op) and (cx.trusted or not alike)) or not items:
        position = _constant_index(cx, index)
        if not -len(items) <= position < len(items):
            problem = f"{name}[{position}] is outside a tuple of {len(items)}"
            if op.code == "const":
                raise cx.error(problem.format(), kind=CompileIndexError)
            cx.require(FALSE, "bounds", "IndexError", problem)
            raise Unreachable
        found: Value = items[position]
        return found
    if not cx.trusted:
        op = checked_index(cx, op, const(len(items)), f"{name}[{{}}]", (op,))
    return chosen_item(cx, base, op)


def chosen_item(cx: Context, base: Tuple, position: Op) -> Value:
    """The item at a position that is in bounds, and known only as the code runs."""

    def among(low: int, high: int) -> Value:
        if high - low == 1:
            return evaluated(cx, base.items[low])
        middle = (low + high) // 2
        return branch(
            cx, cx.op("lt", position, middle), lambda: among(low, middle), lambda: among(middle, high)
        )

    item = among(0, len(base.items))
    if isinstance(item, Poison):
        raise cx.type_error(
            f"the item chosen from this tuple {item.problem}", "use a constant index, or a for loop"
        )
    return item
