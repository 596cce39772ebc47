"""Structured arrays. Each field is a strided view, and a record is such an array of rank 0."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from surefold.analysis.aliases import roots
from surefold.frontend.arrays.elements import (
    allocate,
    array_of,
    element,
    evaluated,
    packed_strides,
    packed_view,
    reads_from,
    rearranged_view,
    spilled,
    traits_of,
    view_of,
)
from surefold.frontend.arrays.indexing import assign, get_item, set_item
from surefold.frontend.arrays.reshaping import as_copy
from surefold.frontend.context import CompileAttributeError, CompileIndexError, CompileValueError, Context
from surefold.frontend.values.conversions import component
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    ZERO,
    Array,
    Constant,
    Counted,
    Dim,
    Index,
    Method,
    Number,
    Records,
    Scalar,
    Selection,
    Tuple,
    Value,
    View,
    integer,
    integers,
    whole,
)
from surefold.inputs.conversion import DTYPES
from surefold.ir.nodes import Memory, Op
from surefold.ir.operations import const, extents, strides

DType = np.dtype[Any]
ELLIPSIS = Constant(...)


def _fields(dtype: DType, offset: int) -> dict[str, tuple[DType, int]]:
    given: Any = dtype.fields
    return {name: (given[name][0], offset + given[name][1]) for name in dtype.names or ()}


def _leaves(dtype: DType, offset: int) -> Iterator[tuple[DType, int]]:
    """The fields that have none of their own."""
    for inner, at in _fields(dtype, offset).values():
        yield from _leaves(inner, at) if inner.names else [(inner, at)]


def over(cx: Context, anchor: View, dtype: DType, is_recarray: bool, offset: int = 0) -> Records:
    """The records whose first bytes the anchor shows."""
    sizes = [(at, inner.base.alignment) for inner, at in _leaves(dtype, offset)]
    for root in roots(anchor.storage.memory):
        root.is_packed |= any(at % size or dtype.itemsize % size for at, size in sizes)
    places = sorted((at, at + inner.itemsize) for inner, at in _leaves(dtype, 0))
    if any(end > start for (_, end), (start, _) in itertools.pairwise(places)):
        raise cx.error("a kernel cannot use records whose fields overlap", "pass each field, as in x['name']")
    buffer, parent = anchor.storage.buffer, anchor.storage.memory
    storages = {}
    for inner, at in _leaves(dtype, offset):
        # A field of strings or the like is only ever copied, as its bytes.
        name, shape = (
            (DTYPES[inner.base], inner.shape) if inner.base in DTYPES else ("uint8", (inner.itemsize,))
        )
        memory = Memory(parent.name, component(name), "view", [parent], field_offset=at)
        memory.overlaps_itself = parent.overlaps_itself
        own = tuple(map(const, shape))
        steps = *strides(buffer), *packed_strides(cx, own, const(np.dtype(name).itemsize))
        address = cx.op("offset", buffer.args[0], at)
        storages[inner, at] = view_of(cx, memory, name, address, (*extents(buffer), *own), steps)
    return Records(anchor, dtype, is_recarray, offset, storages)


def new(cx: Context, shape: Index, dtype: DType, is_recarray: bool = False) -> Records:
    """Of zeros."""
    if dtype.hasobject:
        raise cx.type_error("a kernel cannot make an array with a field of objects", "use numbers")
    raw = allocate(cx, (*shape, const(dtype.itemsize)), "uint8", zeroed=True).storage
    anchor = packed_view(cx, raw.memory, "uint8", raw.buffer.args[0], shape, const(dtype.itemsize))
    anchor.storage.nesting = ()
    return over(cx, anchor, dtype, is_recarray)


def _leaf(records: Records, dtype: DType, offset: int) -> View:
    anchor, full = records.anchor, records.leaves[dtype, offset]
    own = full.shape[len(anchor.dims) :]
    dims = *anchor.dims, *(whole(anchor.rank + k) for k in range(len(own)))
    return replace(full, shape=(*anchor.shape, *own), dims=dims).with_rights_of(anchor)


def columns(records: Records) -> list[View]:
    return [_leaf(records, *each) for each in _leaves(records.dtype, records.offset)]


def names(records: Records) -> tuple[str, ...]:
    return records.dtype.names or ()


def _place(cx: Context, records: Records, name: str) -> View | Records:
    if name not in names(records):
        cure = f"the fields are {', '.join(names(records))}"
        raise cx.error(f"there is no field named {name!r}", cure, CompileValueError)
    dtype, offset = _fields(records.dtype, records.offset)[name]
    if dtype.names:
        is_record = records.is_recarray or (records.dtype.type is np.record and not records.anchor.rank)
        return replace(records, dtype=np.dtype((np.record, dtype)) if is_record else dtype, offset=offset)
    if dtype.base not in DTYPES:
        raise cx.error(f"a kernel cannot use the field {name!r}, of dtype {dtype}", "pass it as numbers")
    view = _leaf(records, dtype, offset)
    view.storage.memory.name = f"{records.anchor.storage.memory.name}[{name!r}]"
    return view


def field(cx: Context, records: Records, name: str) -> Value:
    found = _place(cx, records, name)
    return element(cx, found, ()) if isinstance(found, View) and not found.rank else found


def fields_of(cx: Context, records: Records) -> tuple[Value, ...]:
    return tuple(field(cx, records, name) for name in names(records))


def length(records: Records) -> Op:
    return records.anchor.shape[0] if records.anchor.rank else const(len(names(records)))


def items(cx: Context, records: Records) -> Counted:
    """The rows, or the fields of one record, each read when its turn comes."""
    if records.anchor.rank:
        return Counted(ZERO, length(records), lambda index: row(cx, records, index), label="element")
    return Counted(ZERO, length(records), lambda k: subscript(cx, records, integer(k), ""), unrolled=True)


def row(cx: Context, records: Records, index: Op) -> Records:
    """`records[index]`, which is in bounds."""
    anchor = records.anchor
    dims = Dim(index), *map(whole, range(anchor.rank - 1))
    return replace(records, anchor=rearranged_view(cx, anchor, anchor.shape[1:], dims))


def _field_named(cx: Context, records: Records, index: Value) -> str | None:
    if isinstance(index, Constant) and isinstance(index.value, str):
        return str(index.value)
    if isinstance(index, Tuple) and any(isinstance(getattr(i, "value", 0), str) for i in index.items):
        raise cx.error("a kernel cannot take several fields at once", "take each by its name")
    if records.anchor.rank:
        return None
    if not isinstance(index, Scalar) or index.op.code != "const" or index.dtype != "int64":
        raise cx.error("the field of a record must be known while compiling", "use its name")
    if not -len(names(records)) <= index.op.attr < len(names(records)):
        raise cx.error(f"this record has no field {index.op.attr}", kind=CompileIndexError)
    return str(names(records)[index.op.attr])


def _items(index: Value) -> tuple[Value, ...]:
    return index.items if isinstance(index, Tuple) and not index.listed else (index,)


def _gathers(cx: Context, index: Value) -> Value | None:
    """A copy of the index if it has masks or index arrays, since each field uses it and may be part of it."""
    given = _items(index)
    if not any(isinstance(item, Array | Selection | Tuple) for item in given):
        return None
    if any(isinstance(item, Constant) and item.value is ... for item in given):
        raise cx.error("a kernel cannot index records by both `...` and an array", "write `:` for each axis")
    return Tuple(tuple(spilled(cx, as_copy(i) if isinstance(i, Array) else i) for i in given))


def _part(cx: Context, records: Records, index: Value, name: str) -> Records:
    given = _items(index)
    has_dots = any(isinstance(item, Constant) and item.value is ... for item in given)
    anchor = get_item(cx, records.anchor, Tuple(given if has_dots else (*given, ELLIPSIS)), name)
    assert isinstance(anchor, View)
    if has_dots and not anchor.rank:
        raise cx.error("a kernel cannot make a structured array of rank 0", "drop the `...`")
    return replace(records, anchor=anchor)


def subscript(cx: Context, records: Records, index: Value, name: str) -> Value:
    if (named := _field_named(cx, records, index)) is not None:
        return field(cx, records, named)
    if not (picked := _gathers(cx, index)):
        return _part(cx, records, index, name)
    return assembled(cx, records, [get_item(cx, column, picked, name) for column in columns(records)])


def assembled(cx: Context, model: Records, values: list[Value]) -> Records:
    """New records of the model's kind, with these columns."""
    arrays = [array_of(cx, value) for value in values]
    own_axes = columns(model)[0].rank - model.anchor.rank
    made = new(cx, arrays[0].shape[: arrays[0].rank - own_axes], model.dtype, model.is_recarray)
    for column, array in zip(columns(made), arrays, strict=True):
        assign(cx, column, array)
    return made


def _spread(cx: Context, records: Records, value: Value) -> list[Value]:
    """What assigning the value gives to each column. Like NumPy, it pairs fields by position."""
    kinds = [dtype for dtype, _ in _leaves(records.dtype, 0)]
    if isinstance(value, Records):
        given = [dtype for dtype, _ in _leaves(value.dtype, 0)]
        pairs = zip(kinds, given, strict=False)
        converts = all(
            a == b or (a.base in DTYPES and b.base in DTYPES and a.shape == b.shape) for a, b in pairs
        )
        if len(names(value)) != len(names(records)) or len(given) != len(kinds) or not converts:
            raise cx.type_error("cannot assign records whose fields differ", "assign each field by its name")
        sources, targets = columns(value), columns(records)
        crossed = (reads_from(cx, traits_of(a), b) for a, b in _crosswise(sources, targets))
        return [_snapshot(cx, part) for part in sources] if any(crossed) else list(sources)
    if isinstance(value, Tuple) and not value.listed:
        if len(value.items) != len(names(records)):
            problem = f"cannot assign {kind_name(value)} to a record of {len(names(records))} fields"
            raise cx.error(problem, kind=CompileValueError)
        places = (_place(cx, records, name) for name in names(records))
        return [
            part
            for place, item in zip(places, value.items, strict=True)
            for part in (_spread(cx, place, item) if isinstance(place, Records) else [_snapshot(cx, item)])
        ]
    if not isinstance(value, Number) or not all(dtype.base in DTYPES for dtype in kinds):
        raise cx.error(f"a kernel cannot assign {kind_name(value)} to these records", "assign each field")
    return [value] * len(kinds)


def _crosswise(first: list[View], second: list[View]) -> Iterator[tuple[View, View]]:
    return ((a, b) for j, a in enumerate(first) for k, b in enumerate(second) if j > k)


def _snapshot(cx: Context, value: Value) -> Value:
    value = _settled(cx, value)
    return evaluated(cx, as_copy(value) if isinstance(value, Array) else value)


def fill(cx: Context, records: Records, value: Value) -> None:
    """`records[...] = value`."""
    for column, part in zip(columns(records), _spread(cx, records, value), strict=True):
        assign(cx, column, _settled(cx, part))


def _settled(cx: Context, part: Value) -> Value:
    return element(cx, part, ()) if isinstance(part, View) and not part.rank else part


def target(cx: Context, records: Records, index: Value) -> tuple[View | Records, Value]:
    """The same place to assign to, as all of a plain array if the index names a field."""
    named = _field_named(cx, records, index)
    return (records, index) if named is None else (_place(cx, records, named), ELLIPSIS)


def store(cx: Context, records: Records, index: Value, value: Value, name: str) -> None:
    """`records[index] = value`, where the index names no field."""
    if not (picked := _gathers(cx, index)):
        return fill(cx, records if index is ELLIPSIS else _part(cx, records, index, name), value)
    for column, part in zip(columns(records), _spread(cx, records, value), strict=True):
        set_item(cx, column, picked, _settled(cx, part), name)
    return None


def class_of(records: Records) -> type:
    if not records.anchor.rank:
        return np.record if records.dtype.type is np.record else np.void
    return np.recarray if records.is_recarray else np.ndarray


def require_field(cx: Context, records: Records, name: str) -> None:
    """Of `records.name`. Numba allows that for any structured array; in NumPy, an array's own come first."""
    kind = class_of(records)
    if name not in names(records) and not hasattr(kind, name):
        cure = f"the fields are {', '.join(names(records))}"
        raise cx.error(f"these records have no attribute `{name}`", cure, CompileAttributeError)
    if name not in names(records) or (hasattr(kind, name) and not cx.frame.declaration):
        raise cx.error(f"a kernel cannot use .{name} of records", "work on each field, as in x['name']")
    if kind in (np.ndarray, np.void) and not cx.frame.declaration:
        problem = f"only a record array has its field `{name}` as an attribute"
        raise cx.error(problem, f"write x[{name!r}], or pass x.view(np.recarray)", CompileAttributeError)


def attribute(cx: Context, records: Records, name: str) -> Value:
    shape = records.anchor.shape
    if name in names(records) and cx.frame.declaration:
        return field(cx, records, name)
    match name:
        case "shape":
            return integers(shape)
        case "size":
            return integer(cx.size(shape))
        case "ndim":
            return integer(len(shape))
        case "itemsize":
            return integer(records.dtype.itemsize)
        case "nbytes":
            return integer(cx.op("mul", cx.size(shape), records.dtype.itemsize))
        case "dtype":
            return Constant(records.dtype)
        case "copy" | "view" | "sort" | "argsort" | "item" | "tolist":
            return Method(records, name)
    require_field(cx, records, name)
    return field(cx, records, name)
