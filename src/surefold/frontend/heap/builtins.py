"""The functions that make and take containers, and the meaning of `library.python.storage`."""

import bisect
import collections
import copy
import heapq
import importlib
import math
import operator
from typing import Any

from surefold.frontend.arrays.elements import array_of, placement
from surefold.frontend.arrays.elements import stored as in_memory
from surefold.frontend.arrays.indexing import checked_index
from surefold.frontend.columns import elements
from surefold.frontend.context import INT64, Context
from surefold.frontend.heap import fields
from surefold.frontend.heap.methods import invoke
from surefold.frontend.heap.objects import (
    new_object,
    new_records,
    pieces_for,
    require_on_heap,
    site_type,
    stored,
)
from surefold.frontend.instances.hashing import hash_of
from surefold.frontend.statements.merge_forms import Optional
from surefold.frontend.strings.model import as_string, is_text
from surefold.frontend.table import R, Rule, implements, library_rule, method
from surefold.frontend.values.classes import class_of
from surefold.frontend.values.conversions import fit, integer_of
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    NULL,
    ZERO,
    Constant,
    Reference,
    Tuple,
    Value,
    boolean,
    integer,
)
from surefold.inputs.instances import is_plain_class
from surefold.ir.operations import dtype_range
from surefold.library import function_named
from surefold.library.python import Storage
from surefold.support import typed_containers
from surefold.support.abi import MAX_EXTENT

for _module in ("displays", "f_strings"):
    importlib.import_module(f"surefold.frontend.statements.{_module}")  # Each adds its syntax.

for _maker, _name in {
    list: "lists.made",
    frozenset: "sets.frozen",
    set: "sets.made",
    sorted: "ordering.sorted_list",
    collections.deque: "deques.made",
    collections.defaultdict: "dicts.with_default",
    collections.OrderedDict: "dicts.ordered",
    copy.deepcopy: "copying.deep",
    math.fsum: "reals.exact_sum",
    math.dist: "reals.distance",
    chr: "numerals.character",
    bin: "numerals.binary",
    oct: "numerals.octal",
    hex: "numerals.hexadecimal",
    str.maketrans: "strings.translation",
    operator.itemgetter: "ordering.item_getter",
    operator.attrgetter: "ordering.attribute_getter",
    heapq.nsmallest: "ordering.nsmallest",
    heapq.nlargest: "ordering.nlargest",
    bisect.bisect_left: "ordering.bisect_left",
    bisect.bisect_right: "ordering.bisect_right",
}.items():
    implements(_maker)(library_rule(_name))
method("tolist")(library_rule("list_arrays.as_list"))


def _with_names(maker: str) -> Rule:
    def rule(cx: Context, /, *args: Value, **named: Value) -> Value:
        made = cx.library(maker, *args)
        for name, value in named.items():
            invoke(cx, made, "update", cx.library("dicts.made", Tuple((Tuple((Constant(name), value)),))))
        return made

    return rule


implements(dict)(_with_names("dicts.made"))
implements(collections.Counter)(_with_names("counters.made"))


def _typed(maker: str) -> Rule:
    def rule(cx: Context, /, *args: Value) -> Value:
        made = cx.library(maker, *args)
        assert isinstance(made, Reference)
        made.type.root.is_typed = True
        return made

    return rule


implements(typed_containers.List)(_typed("lists.made"))
implements(typed_containers.Dict)(_typed("dicts.made"))


def _changing_a_list(name: str) -> Rule:
    def rule(cx: Context, target: Value, /, *args: Value, **keywords: Value) -> Value:
        require_on_heap(cx, target)
        if not (isinstance(target, Reference) and issubclass(target.type.cls, list)):
            raise cx.type_error(f"{name}() changes a list, not {kind_name(target)}")
        return cx.library(f"ordering.{name}", target, *args, **keywords)

    return rule


for _function in (
    *(heapq.heappush, heapq.heappop, heapq.heapreplace, heapq.heappushpop, heapq.heapify),
    *(bisect.insort_left, bisect.insort_right),
):
    implements(_function)(_changing_a_list(_function.__name__))


def intrinsic(rule: R) -> R:
    return implements(f"surefold.library.python.storage.{rule.__name__}")(rule)


@intrinsic
def new(cx: Context, cls: Constant, /, **values: Value) -> Value:
    viewed = values.get("table")  # A view of a dict takes its type from that.
    return new_object(
        cx, cls.value, values, variant=id(viewed.type.root) if isinstance(viewed, Reference) else None
    )


@intrinsic
def storage(cx: Context) -> Value:
    return Reference(NULL, site_type(cx, Storage))


def _count(cx: Context, count: Value) -> Any:
    op = integer_of(cx, count)
    if not cx.lies_in(op, (INT64[0], MAX_EXTENT)):
        cx.require(cx.op("le", op, MAX_EXTENT), "raise", "MemoryError", "a container cannot be so large")
    return cx.extent(op)


@intrinsic
def resized(cx: Context, records: Reference, count: Value, kept: Value) -> Value:
    return new_records(cx, records.type, _count(cx, count), records.op, cx.extent(integer_of(cx, kept)))


@intrinsic
def cleared(cx: Context, records: Reference, count: Value) -> Value:
    return new_records(cx, records.type, _count(cx, count), NULL, ZERO, zeroed=True)


@intrinsic
def storable(cx: Context, records: Reference, name: Constant, value: Value) -> Value:
    value = stored(cx, value)
    pieces_for(cx, records.type, name.value, value)
    return value


@intrinsic
def same_type(cx: Context, first: Reference, second: Reference) -> None:
    cx.heap.unify(first.type, second.type)


@intrinsic
def rehash(
    cx: Context, old: Reference, count: Value, entries: Reference, slots: Reference, mask: Value, code: Value
) -> Value:
    shape, places, _ = fields.layout(cx, entries.type)
    first, last = (old.op, integer_of(cx, count)), (integer_of(cx, mask), integer_of(cx, code))
    tables = entries.op, shape.size, places["code"][0], slots.op, int(slots.type == entries.type)
    return integer(cx.op("rehash", *first, *tables, *last, attr=(0, MAX_EXTENT)))


@intrinsic
def checked(cx: Context, index: Value, size: Value, what: Constant) -> Value:
    op = integer_of(cx, index, what.value)
    return integer(cx.extent(checked_index(cx, op, integer_of(cx, size), what.value + " {}", (op,))))


@intrinsic
def item_example(cx: Context, values: Reference) -> Value:
    kind = fields.settled(cx, fields.settled(cx, values.type).fields["items"].type)
    kind.used.add("item")
    form = kind.fields.get("item")
    form = form.form if isinstance(form, Optional) else form
    return form.filler(cx) if form else NONE


@intrinsic
def is_held(cx: Context, value: Value) -> Value:
    return boolean(isinstance(value, Reference))


@intrinsic
def identity(cx: Context, value: Value) -> Value:
    require_on_heap(cx, value)
    address = (
        value.op if isinstance(value, Reference) else placement(cx, in_memory(cx, array_of(cx, value)))[0]
    )
    return integer(cx.op("address_bits", address, attr=dtype_range("uint64")))


@intrinsic
def prefetch(cx: Context, record: Reference) -> None:
    cx.op("prefetch", record.op)


@intrinsic
def anticipate(cx: Context, record: Reference) -> None:
    cx.op("anticipate", record.op)


@intrinsic
def move(cx: Context, cursor: Any, position: Value) -> None:
    cx.set(cursor.cell, fit(cx, integer_of(cx, position), "int64"))


@intrinsic
def other_code(cx: Context, text: Value) -> Value:
    if code := elements.code_of(cx, text):
        return code
    if is_plain_class(class_of(cx, text)) and class_of(cx, text).__hash__ is not None:
        return hash_of(cx, text)
    if text is NONE:
        return integer(0)
    if is_text(text) and isinstance(text, Constant):
        return integer(function_named("strings.digest")(map(ord, text.value)))
    if is_text(text):
        return invoke(cx, as_string(cx, text), "__hash__")
    if class_of(cx, text).__hash__ is None:
        raise cx.type_error(f"{kind_name(text)} is unhashable", "use a tuple of numbers as the key")
    raise cx.error(f"in a kernel, {kind_name(text)} cannot be a key", "use a number, or a tuple of numbers")


@intrinsic
def refuse(cx: Context, problem: Constant, cure: Constant) -> None:
    raise cx.type_error(problem.value, cure.value)
