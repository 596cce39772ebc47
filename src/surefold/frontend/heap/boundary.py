"""Containers as arguments and results. `driver.exchange` converts them, by the table of types made here."""

import json
from typing import Any

from surefold.analysis.aliases import roots
from surefold.frontend.arrays import records
from surefold.frontend.arrays.elements import array_of, stored
from surefold.frontend.columns import elements
from surefold.frontend.context import HELD_LISTS, Context, Retranslate
from surefold.frontend.heap import fields
from surefold.frontend.heap.methods import invoke
from surefold.frontend.heap.types import HeapType
from surefold.frontend.instances import outside
from surefold.frontend.instances.results import learn_from
from surefold.frontend.statements import merge_forms as forms
from surefold.frontend.statements.merge_forms import Form
from surefold.frontend.statements.unification import loosest, unify
from surefold.frontend.strings.model import HAS_TEXT
from surefold.frontend.values.conversions import component
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.mixed import EVERYWHERE, IN_ITEMS
from surefold.frontend.values.model import (
    NONE,
    UNBOUND,
    Constant,
    Owner,
    Poison,
    Reference,
    Tuple,
    Value,
    integer,
)
from surefold.frontend.values.objects import read, require_plain_tuple
from surefold.inputs.held import (
    CHANGES,
    FACTORIES,
    FAMILIES,
    LABEL,
    UNKNOWN,
    classes_in,
    family_name,
    with_texts,
)
from surefold.inputs.instances import is_plain_class
from surefold.inputs.slots import Slot
from surefold.ir.nodes import Kind, Memory
from surefold.support.abi import Span
from surefold.support.heap_layout import IS_FLOAT, IS_NUMPYS, NOT_BOOL, Item
from surefold.support.record_dtypes import dtype_from
from surefold.support.typed_containers import is_flat


def take_arguments(cx: Context) -> None:
    """Comes before all other code. A list may be inside another container, so either all are held or none."""
    slots = cx.inputs.slots
    if HELD_LISTS in cx.lessons or any(slot.held for slot in slots):
        for slot in list(slots):
            if _is_list(cx, slot) or (HELD_LISTS in cx.lessons and _is_namespace(cx, slot)):
                cx.inputs.hold(slot)
    for cls in {cls for slot in slots if slot.held for cls in classes_in(slot.held) if is_plain_class(cls)}:
        if any(slot.form == "constant" and type(slot.value) is cls for slot in slots):
            outside.hold(cls)
        cx.inputs.held_classes.add(cls)
    for slot in slots if HAS_TEXT in cx.lessons else ():
        slot.held = slot.held and with_texts(slot.held)
    for slot in [slot for slot in slots if slot.held]:
        if (twin := _twin(cx, slot)) is slot:
            _adopt(cx, slot)
        cx.values[slot] = _root(cx, slot) if twin is slot else cx.values[twin]
    for kind in cx.heap.roots():
        kind.is_changed = False


def _twin(cx: Context, slot: Slot) -> Slot:
    return next(other for other in cx.inputs.slots if other.held and other.original is slot.original)


def could_hold(cx: Context) -> bool:
    return any(_is_list(cx, slot) or _is_namespace(cx, slot) for slot in cx.inputs.slots)


def hold_written_lists(cx: Context) -> None:
    """An array that is made from a list is a copy, so a write to one of its rows would be lost."""
    slots = (root.slot for memory in set(cx.writes) for root in roots(memory))
    written = any(_is_list(cx, cx.inputs.slots[slot]) for slot in slots if slot is not None)
    if (written or _loses_classes(cx)) and HELD_LISTS not in cx.lessons:
        raise Retranslate(HELD_LISTS)
    if any(slot.held for slot in cx.inputs.slots):
        for slot in cx.inputs.slots:
            if _is_list(cx, slot):  # It was read after the others were taken.
                raise Retranslate(("held", slot.number))


def _loses_classes(cx: Context) -> bool:
    """Whether a list of ints and floats is an array, in code that shows their classes or may store them."""
    is_mixed = any(_is_list(cx, slot) and slot.kind and slot.kind.is_mixed for slot in cx.inputs.slots)
    return is_mixed and not cx.inputs.function.declaration and bool(cx.noticed & IS_FLOAT or cx.heap.roots())


def _is_namespace(cx: Context, slot: Slot) -> bool:
    """Whether it is a dict whose entries are read by name."""
    is_dict = slot.form == "constant" and family_name(type(slot.value)) and not cx.inputs.is_operand(slot)
    how, parent, key = slot.origin
    is_attribute = (
        how == "attribute" and key != "__dict__" and is_plain_class(type(cx.inputs.slots[parent].value))
    )
    return bool(is_dict) and (how == "argument" or is_attribute)


def _is_list(cx: Context, slot: Slot) -> bool:
    """Whether it is one that has been taken as an array."""
    return slot.form == "array" and bool(family_name(type(slot.original))) and not cx.inputs.is_operand(slot)


def _adopt(cx: Context, slot: Slot) -> None:
    assert slot.held
    if slot.held == CHANGES:
        cx.changed[slot] = Owner(born=0)
    form = _form(cx, slot, slot.held, ())
    assert isinstance(form, forms.Referenced)
    made = cx.adopted[slot] = Reference(
        cx.op("adopt", cx.op("input", kind=Kind.ADDRESS, attr=(slot.word,))), form.type
    )
    cx.everywhere.add(made.op)


def _root(cx: Context, slot: Slot) -> Value:
    """Readies the tables in an argument, and gives what the slot holds."""
    assert slot.held
    made = cx.adopted[slot]
    if slot.held.form != "graph":
        if _has_tables(slot.held):
            cx.library("tables.index_all", made)
        return made
    graph = invoke(cx, made, "__getitem__", integer(0))
    assert isinstance(graph, Tuple)
    for instances, described in zip(graph.items, slot.held.items[1:], strict=False):
        for name in (attribute.detail for attribute in described.items if _has_tables(attribute)):
            cx.library("tables.index_attributes", instances, Constant(name))
    if _has_tables(slot.held.items[0]):
        cx.library("tables.index_all", graph.items[-1])
    return graph.items[-1]


def _has_tables(item: Item) -> bool:
    is_table = item.form == "container" and FAMILIES[item.detail].storage == "entries"
    return is_table or any(map(_has_tables, item.items))


def _form(cx: Context, slot: Slot, item: Item, path: tuple[object, ...]) -> Form:
    if item.form == "container":
        return forms.Referenced(_container(cx, slot, item, path))
    if item.form == "element" or (elements.HAS_LABELS in cx.lessons and _holds_strings(item)):
        kind, detail = (item if item.form == "element" else LABEL).detail
        if kind == "label":
            elements.vocabulary(cx)
        return forms.Elemental(kind, elements.parsed_detail(kind, detail), in_words=True)
    if item.form == "string":
        return forms.Spelled(item.flag)
    if item.form == "graph":
        for described in item.items[1:]:
            _add_attributes(cx, slot, described)
        return _form(cx, slot, item.items[0], path)
    inner = tuple(_form(cx, slot, each, (*path, k)) for k, each in enumerate(item.items))
    match item.form:
        case "changes":
            named = Constant(type(slot.value), cx.inputs.read(slot, "attribute", "__class__"))
            return forms.Referenced(cx.heap.at((CHANGES, slot), named.value, named, frozenset()))
        case "records":
            with cx.trial():
                anchor = stored(cx, array_of(cx, inner[0].filler(cx)))
                model = records.over(cx, anchor, dtype_from(item.detail), item.flag)
            return forms.Composite(forms.family(model), forms.Group(inner, None, listed=False), model)
        case "instance":
            return forms.Referenced(_given_type(cx, slot, item.detail))
        case "member":
            value = read(
                cx, item.detail, _class(cx, slot, item.detail).slot, "attribute", item.items[0].detail
            )
            return loosest(value)
        case "number":
            return forms.Numeric(item.detail, item.flag)
        case "mixed":
            number, is_numbas = item.items[0], bool(cx.inputs.function.declaration)
            return forms.Numeric(number.detail, number.flag, is_mixed=not is_numbas)
        case "tuple":
            return forms.Group(inner, item.detail and _class(cx, slot, item.detail), listed=False)
        case "array":
            return forms.Stored(*item.detail, locked="", read_only=item.flag)  # type: ignore[misc]
        case "optional":
            return forms.Optional(inner[0], NONE)
        case "choice":
            return unify(cx, [form.filler(cx) for form in inner], 0, lambda op: False, looped=False)
    thing = FACTORIES[item.detail] if item.form == "builtin" else item.detail
    return forms.Same(NONE if thing is None else Constant(thing))


def _holds_strings(item: Item) -> bool:
    return all(
        type(case.detail) is str and case.form == "constant"
        for case in (item.items if item.form == "choice" else [item])
    )


def _class(cx: Context, slot: Slot, cls: type) -> Constant:
    assert slot.held
    if issubclass(cls, tuple):
        require_plain_tuple(cx, cls, made_here=False)
    return Constant(cls, cx.inputs.read(slot, "item_class", classes_in(slot.held).index(cls)))


def _given_type(cx: Context, slot: Slot, cls: type) -> HeapType:
    """All the instances of a class that come from outside have one type."""
    return cx.heap.at("outside", cls, _class(cx, slot, cls), frozenset())


def _add_attributes(cx: Context, slot: Slot, described: Item) -> None:
    for attribute in described.items:
        name, (item,) = attribute.detail, attribute.items
        if item.form == "foreign":
            form: Form = forms.Same(Poison(f"cannot be held by a kernel: {item.detail}", "keep it elsewhere"))
        else:
            form = _form(cx, slot, item, (described.detail, name))
            form = forms.Optional(form, UNBOUND) if attribute.flag else form
        _add_field(cx, _given_type(cx, slot, described.detail), name, form, item)
    kind = fields.settled(cx, _given_type(cx, slot, described.detail))
    for name in kind.fields.keys() - {attribute.detail for attribute in described.items}:
        fields.widen(cx, kind, name, forms.Same(UNBOUND))  # The kernel adds it.


def _add_field(cx: Context, owner: HeapType, name: str, form: Form, item: Item) -> None:
    fields.widen(cx, fields.settled(cx, owner), name, form)
    for dtype in fields.array_dtypes(item) if item.form != "container" else ():
        owner.root.arrays.setdefault(name, []).append(_given_arrays(dtype))


def _container(cx: Context, slot: Slot, item: Item, path: tuple[object, ...]) -> HeapType:
    """Starts as the type of an empty one, made at a place of its own."""
    family = FAMILIES[item.detail]
    inner = {k: _form(cx, slot, each, (*path, k)) for k, each in enumerate(item.items) if each != UNKNOWN}
    factory = [inner[2].filler(cx)] if "default_factory" in family.options else []
    with cx.trial(), cx.at(Span("", slot.number, 0, 0, repr(path))):
        made = cx.library("tuples.made") if family.cls is tuple else cx.call(Constant(family.cls), *factory)
    assert isinstance(made, Reference)
    made.type.root.is_typed |= item.flag
    storage = fields.settled(cx, made.type).fields[family.storage].type
    for k, form in inner.items():
        owner = storage if k < len(family.columns) else made.type
        _add_field(cx, owner, (*family.columns, *family.options)[k], form, item.items[k])
        if (
            item.flag and cx.inputs.function.declaration and is_flat(item.items[k])
        ):  # Numba's keep their type.
            fields.settled(cx, owner).declared[family.columns[k]] = item.items[k]
    return made.type


def _given_arrays(dtype: str) -> Memory:
    """With no slot of its own, it may be any input."""
    return Memory("an array in a container", component(dtype), "input", overlaps_itself=True)


def result_words(cx: Context, value: Value) -> tuple[int, list[Any]]:
    """A container, or an array from one: the number of its type among the results, and its words."""
    form = fields.form_of(cx, value)
    cx.heap.results.append((fields.item_of(form), cx.span))
    return len(cx.heap.results) - 1, [
        piece for piece in form.split(cx, value) if not isinstance(piece, Memory)
    ]


class _Table:
    def __init__(self, cx: Context) -> None:
        self._cx = cx
        self._numbers: dict[HeapType, int] = {}
        self.types: list[dict[str, Any]] = []

    def numbered(self, item: Item) -> Item:
        """With each reference's type as its position in the table."""
        if item.form == "opaque":
            learn_from(self._cx, item.detail)
            what = kind_name(item.detail) if isinstance(item.detail, Value) else item.detail
            raise self._cx.error(f"a kernel cannot hand back a container or an object that holds {what}")
        if item.form == "number" and item.detail in ("bool", "float64", "complex128"):
            return item._replace(flag=item.flag or bool(self._cx.inputs.function.declaration))  # As Numba's.
        if item.form != "object":
            return item._replace(items=tuple(self.numbered(inner) for inner in item.items))
        kind = fields.settled(self._cx, item.detail)
        self._cx.noticed |= NOT_BOOL  # As in `[v > 0 and v for v in values]`.
        if kind.promoted & ~IS_NUMPYS and self._cx.lessons.isdisjoint((IN_ITEMS, EVERYWHERE)):
            raise Retranslate(IN_ITEMS)
        if kind not in self._numbers:
            if not (kind.named or kind.cls.__name__ in (*FAMILIES, "Storage")):
                raise self._cx.error(f"a kernel cannot hand back a {kind.cls.__name__}", "make it a list")
            self._numbers[kind] = len(self.types)
            entry = {"name": kind.cls.__name__, "is_changed": kind.is_changed, "is_typed": kind.is_typed}
            self.types.append(entry)
            entry["cls"] = kind.named and kind.named.slot.number
            names = (
                name for name, form in kind.fields.items() if not (kind.named and forms.is_conflict(form))
            )
            entry["fields"] = {name: self.numbered(fields.field_item(kind, name)) for name in names}
        return item._replace(detail=self._numbers[kind])


def table_of_types(cx: Context) -> str:
    """As JSON: the types, that of each held slot, and that of each result. Empty if there are none."""
    table, results = _Table(cx), []
    for item, span in cx.heap.results:
        with cx.at(span):
            results.append(table.numbered(item))
    arguments = [
        (slot.number, table.numbered(Item("object", cx.adopted[_twin(cx, slot)].type)))
        for slot in cx.inputs.slots
        if slot.held
    ]
    return json.dumps([table.types, arguments, results]) if arguments or results else ""
