"""The forms of heap objects' fields: how they widen, and the words that they take."""

import enum

from surefold.frontend.context import Context
from surefold.frontend.heap.methods import is_count
from surefold.frontend.heap.types import HeapType
from surefold.frontend.statements import merge_forms as forms
from surefold.frontend.statements.merge_forms import Form, Part
from surefold.frontend.statements.unification import unify
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.mixed import ANY_CLASS
from surefold.frontend.values.model import NONE, Constant, Function, Records, Value
from surefold.inputs.held import FACTORIES
from surefold.ir.nodes import Kind, Memory, Op
from surefold.ir.operations import dtype_range, kind_of
from surefold.support.abi import MAX_EXTENT
from surefold.support.heap_layout import Item, Layout, layout_of, mixed, text
from surefold.support.record_dtypes import dtype_text

RANGES = {
    "count": (0, MAX_EXTENT),
    "stride": (-16 * MAX_EXTENT, 16 * MAX_EXTENT),
    "int64": dtype_range("int64"),
    "uint64": dtype_range("uint64"),
}
_MOST_WORDS = 128
_MOST_NESTED_CHOICES = 2
_COUNT = Item("number", "count", True)


def word_kind(word: str) -> Kind:
    return Kind.ADDRESS if word in ("reference", "address") else kind_of(word)


def item_of(form: Form) -> Item:
    """Its words are the form's pieces, in order. A reference's detail is its `HeapType`."""
    match form:
        case forms.Numeric():
            plain = Item("number", form.dtype, form.weak)
            if form.is_mixed:
                return mixed(plain)
            if form.origin and form.origin.is_a(enum.Enum) and form.origin.example:
                return Item("enum", form.origin.example.number, items=(plain,))
            return Item("opaque", "a number of a class of its own", items=(plain,)) if form.origin else plain
        case forms.Elemental():
            words = (_COUNT,) if form.kind == "label" else (Item("number", "int64"),) * (1 + form.is_halved)
            return Item("element", (form.kind, str(form.detail)), items=words)
        case forms.Spelled():
            return text(form.is_letter)
        case forms.Group():
            slot = form.named.slot.number if form.named and form.named.slot else None
            return Item("tuple", slot, items=tuple(map(item_of, form.forms)))
        case forms.Stored():
            return Item("array", (form.dtype, form.rank, form.contiguous), form.read_only)
        case forms.Optional():
            return Item("optional", flag=form.absent is not NONE, items=(item_of(form.form),))
        case forms.Alternatives():
            return Item("choice", items=tuple(map(item_of, form.forms)))
        case forms.Referenced():
            return Item("object", form.type.root)
        case forms.Tagged():
            return Item("opaque", form.tag.name, items=(item_of(form.form),))
        case forms.Copied():
            return Item("opaque", form, items=(item_of(form.attributes),))
        case forms.Composite(example=Records(offset=0) as model):
            return Item("records", dtype_text(model.dtype), model.is_recarray, item_of(form.components).items)
        case forms.Composite():
            return Item("opaque", kind_name(form.example), items=(item_of(form.components),))
    assert isinstance(form, forms.Same)
    if isinstance(form.value, Constant) and (form.value is NONE or type(form.value.value) is str):
        return Item("constant", form.value.value)
    if isinstance(form.value, Constant) and any(form.value.value is kind for kind in FACTORIES.values()):
        return Item("builtin", form.value.value.__name__)
    held = form.value.slot if isinstance(form.value, Constant) else None
    if held and (isinstance(held.value, enum.Enum) or held.declaration):  # A guard tests its identity.
        return Item("member", held.number)
    return Item("opaque", form.value)


def field_item(owner: HeapType, name: str) -> Item:
    return _COUNT if is_count(owner, name) else item_of(owner.fields[name])


def array_dtypes(item: Item) -> list[str]:
    if item.form == "array":
        return [item.detail[0]]
    return [dtype for inner in item.items for dtype in array_dtypes(inner)]


def _example(cx: Context, form: Form) -> Value:
    """A value that has just that form. Its ops stand in no region."""
    item, pieces = item_of(form), list[Part]()
    dtypes = iter(array_dtypes(item))
    for word in item.words():
        pieces += [Memory("an item", next(dtypes), "fresh")] if word == "address" else []
        pieces.append(Op("input", word_kind(word), attr=(-1, *RANGES.get(word, ()))))
    return form.join(cx, iter(pieces))


def _shared(cx: Context, *values: Value, looped: bool = False) -> Form:
    return unify(cx, values, 0, lambda op: False, looped)


def form_of(cx: Context, value: Value) -> Form:
    if isinstance(value, Function):  # It may capture only what can be seen from everywhere.
        return unify(cx, [value], 0, lambda op: op.code == "const" or op in cx.everywhere, looped=False)
    return _shared(cx, value)


def widen(cx: Context, owner: HeapType, name: str, form: Form) -> None:
    old = owner.fields.get(name)
    if old is not None and old == form:
        return
    if old is not None and not _same_function(old, form):
        elsewhere, cx.heap.promoted = cx.heap.promoted, 0
        with cx.trial():
            first, second = _example(cx, old), _example(cx, form)
            # In either order, so that a Python float is never rounded to float32.
            pair = _shared(cx, first, second, looped=True), _shared(cx, second, first, looped=True)
            conflict = next(filter(forms.is_conflict, pair), None)
            form = conflict or _shared(cx, *(_example(cx, each) for each in pair))
        owner.root.promoted |= cx.heap.promoted & ANY_CLASS
        cx.heap.promoted |= elsewhere
    if len(item_of(form).words()) > _MOST_WORDS:
        raise cx.error(
            f"an item of a container may have at most {_MOST_WORDS} parts", "use a list or an array"
        )
    if _nested_choices(item_of(form)) > _MOST_NESTED_CHOICES:
        cx.heap.is_stale = False  # Another translation would only add more.
        raise cx.error("the items of this container have too many types", "keep one type of item in it")
    owner = owner.root
    if old != form and not (old and forms.is_conflict(old)):
        moves = bool(item_of(form).words()) and owner.is_laid_out
        cx.heap.is_stale |= (moves or name in owner.used) and not (old and _same_function(old, form))
        owner.fields[name], owner.layout = form, None


def _nested_choices(item: Item) -> int:
    return (item.form == "choice") + max(map(_nested_choices, item.items), default=0)


def _function(form: Form) -> Function | None:
    return form.value if isinstance(form, forms.Same) and isinstance(form.value, Function) else None


def _same_function(first: Form, second: Form) -> bool:
    a, b = _function(first), _function(second)
    return bool(a and b and a.node is b.node and a.slot is b.slot)


def settled(cx: Context, owner: HeapType) -> HeapType:
    """The root, with the fields of all that have joined it."""
    while owner.root.unmerged:
        widen(cx, owner.root, *owner.root.unmerged.pop())
    return owner.root


def begin(cx: Context) -> None:
    """Readies the types for another translation. An inner function belongs to the one that made it."""
    while pending := [each for each in cx.heap.roots() if each.unmerged]:
        settled(cx, pending[0])
    for each in cx.heap.roots():
        inner = [name for name, form in each.fields.items() if (held := _function(form)) and held.enclosing]
        each.fields = {name: form for name, form in each.fields.items() if name not in inner}
    cx.heap.begin()


def layout(cx: Context, owner: HeapType) -> Layout:
    owner = settled(cx, owner)
    owner.is_laid_out = True
    owner.layout = owner.layout or layout_of((name, field_item(owner, name)) for name in owner.fields)
    return owner.layout
