"""Making heap objects, and reading and writing their fields."""

from collections.abc import Hashable

import numpy as np

from surefold.frontend.arrays.elements import evaluated, is_unevaluated
from surefold.frontend.arrays.holding import release
from surefold.frontend.context import HELD_LISTS, Context, Retranslate, Unreachable
from surefold.frontend.heap import fields
from surefold.frontend.heap.types import HeapType
from surefold.frontend.statements.merge_forms import Part, Same, is_conflict
from surefold.frontend.values import arithmetic
from surefold.frontend.values.conversions import FLOAT, INTEGER, category, component, convert, fit
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    FALSE,
    NULL,
    UNBOUND,
    ZERO,
    Choice,
    Constant,
    Container,
    Frame,
    Maybe,
    Number,
    Poison,
    Reference,
    Scalar,
    Tuple,
    Value,
)
from surefold.ir.attributes import NewObject, Word
from surefold.ir.nodes import Memory, Op
from surefold.support.abi import WORD
from surefold.support.heap_layout import Item

_ONE_PART = Scalar, Reference
_ONE_TYPE = "keep one type of item in each container"


def site_type(cx: Context, cls: type, named: Constant | None = None, variant: Hashable = None) -> HeapType:
    """The type of what is made here. In the library, a place is the user's call and the lines since."""
    inner: list[Hashable] = []
    for frame in reversed(cx.frames):
        if not frame.trusted:
            break
        inner.append((frame.function.node, frame.line))
    return cx.heap.at((cx.span, cx.heap.copies, variant, *inner), cls, named, cx.scopes)


def new_records(
    cx: Context, kind: HeapType, count: Op, source: Op = NULL, copied: Op = ZERO, zeroed: bool = False
) -> Reference:
    """An object of `count` records, of which the first `copied` are those at `source`."""
    shape = fields.layout(cx, kind).shape
    size, kept = (cx.op("mul", n, WORD * shape.size) for n in (count, copied))
    traced = bool(shape.references or shape.addresses)
    return Reference(cx.op("new", size, source, kept, attr=NewObject(shape.packed, zeroed or traced)), kind)


def new_object(
    cx: Context, cls: type, values: dict[str, Value], named: Constant | None = None, variant: Hashable = None
) -> Reference:
    """Objects that are made at one place have one type for each `variant`."""
    kind = site_type(cx, cls, named, variant)
    values = {name: _admitted(cx, kind, name, value) for name, value in values.items()}
    is_whole = values.keys() >= fields.settled(cx, kind).fields.keys()
    shape = fields.layout(cx, kind).shape
    # No collection comes between this and the stores.
    op = cx.op("new", WORD * shape.size, NULL, 0, attr=NewObject(shape.packed, not is_whole))
    made = Reference(op, kind)
    for name, value in values.items():
        _put(cx, made, name, value)
    return made


def record_at(cx: Context, records: Reference, index: Op) -> Reference:
    """It points into the object, so it must not be stored."""
    step = WORD * fields.layout(cx, records.type).shape.size
    return Reference(cx.op("offset", records.op, cx.op("mul", index, step)), records.type)


def _words(cx: Context, kind: HeapType, name: str) -> list[tuple[str, Word]]:
    layout = fields.layout(cx, kind)
    return [
        (word, Word(kind.memory(name), WORD * place, *fields.RANGES.get(word, ())))
        for word, place in zip(layout.words[name], layout.places[name], strict=True)
    ]


def _refuse_conflict(cx: Context, kind: HeapType, name: str) -> None:
    if is_conflict(form := kind.fields[name]):
        assert isinstance(form, Same) and isinstance(form.value, Poison)
        subject = f"`.{name}`" if kind.named else f"the {name} in this container"
        raise cx.error(f"{subject} {form.value.problem}", form.value.cure if kind.named else _ONE_TYPE)


def get_field(cx: Context, holder: Reference, name: str) -> Value:
    kind = fields.settled(cx, holder.type)
    kind.used.add(name)
    if name not in kind.fields:  # Nothing is ever stored there.
        cx.require(FALSE, "raise", "AttributeError", f"this object has no attribute '{name}'")
        raise Unreachable
    _refuse_conflict(cx, kind, name)
    pieces: list[Part] = []
    dtypes = None
    for word, where in _words(cx, kind, name):
        if word == "address":
            dtypes = dtypes or iter(fields.array_dtypes(fields.field_item(kind, name)))
            sources = kind.arrays.setdefault(name, [])
            memory = Memory(
                "an array in a container", component(next(dtypes)), "merge", sources, point=object()
            )
            pieces.append(memory)
        pieces.append(cx.op("fetch", holder.op, kind=fields.word_kind(word), attr=where))
    value: Value = kind.fields[name].join(cx, iter(pieces))
    if not isinstance(value, _ONE_PART):
        cx.has_choices |= any(isinstance(part, Choice) for part in _contents(value))
    return value


def set_field(cx: Context, holder: Reference, name: str, value: Value) -> None:
    kind = holder.type.root
    if cx.callback and cx.callback not in kind.scopes:
        raise cx.error(
            "a primitive's function may not change a container or object that it captures",
            "return the value, or write a kernel with a loop",
        )
    kind.is_changed = True
    _put(cx, holder, name, value)


def _contents(value: Value) -> list[Value]:
    """The value, and all that it is made of."""
    inner = value.items if isinstance(value, Tuple) else value.values if isinstance(value, Choice) else ()
    inner = (value.value,) if isinstance(value, Maybe) else inner
    return [value, *(part for each in inner for part in _contents(each))]


def is_light_list(value: Value) -> bool:
    """A list that is only read is kept as a tuple or an array."""
    if isinstance(value, Container):
        return issubclass(value.tag.kind.cls, list)
    return isinstance(value, Tuple) and value.listed


def require_on_heap(cx: Context, value: Value) -> None:
    """For a value that is stored, changed or returned."""
    for part in filter(is_light_list, _contents(value)):
        lesson = ("list", part.site) if isinstance(part, Tuple) else HELD_LISTS
        if lesson in cx.lessons:
            raise cx.error("a kernel cannot keep or change this list", "copy it first, with list(...)")
        raise Retranslate(lesson)


def stored(cx: Context, value: Value) -> Value:
    """An array is kept as the user's own code would keep it, so that a view stays a view."""
    user = next((frame for frame in reversed(cx.frames) if not frame.trusted), None)
    if user is None or not is_unevaluated(value):
        return evaluated(cx, value)
    with cx.within(Frame(user.function, {}, user.caller, None)):
        return evaluated(cx, value)


def _as_declared(cx: Context, value: Value, item: Item, is_key: bool) -> Value:
    if item.form == "tuple" and isinstance(value, Tuple) and len(value.items) == len(item.items):
        pairs = zip(value.items, item.items, strict=True)
        return Tuple(tuple(_as_declared(cx, *pair, is_key) for pair in pairs))
    if item.form != "number" or not isinstance(value, Number):
        wanted = item.detail or f"a tuple of {len(item.items)}"
        raise cx.type_error(f"this is declared as {wanted}, so it cannot take {kind_name(value)}")
    if (
        is_key and category(value.dtype) >= FLOAT and not np.can_cast(value.dtype, item.detail)
    ):  # It is hashed.
        raise cx.type_error(f"the keys are declared as {item.detail}, not {value.dtype}", "convert the key")
    user = next((frame for frame in reversed(cx.frames) if not frame.trusted), None)
    if (
        user
        and user.wraps
        and isinstance(value, Scalar)
        and category(value.dtype) == category(item.detail) == INTEGER
    ):
        return arithmetic.wrap(cx, value, item.detail)
    return convert(cx, value, item.detail)


def _admitted(cx: Context, kind: HeapType, name: str, value: Value) -> Value:
    value = release(cx, value)
    if isinstance(value, Poison) and value is not UNBOUND:
        raise cx.error(f"this value {value.problem}", value.cure)
    require_on_heap(cx, value)
    value = stored(cx, value)
    if item := kind.root.declared.get(name):
        value = _as_declared(cx, value, item, is_key=name == "key")
    fields.widen(cx, fields.settled(cx, kind), name, fields.form_of(cx, value))
    _refuse_conflict(cx, kind.root, name)
    return value


def pieces_for(cx: Context, kind: HeapType, name: str, value: Value) -> list[tuple[str, Word, Op]]:
    """Converts the value to the field's words. Whatever could raise is done before any is stored."""
    value = _admitted(cx, kind, name, value)
    kind = fields.settled(cx, kind)
    words, found = iter(_words(cx, kind, name)), []
    for piece in kind.fields[name].split(cx, value):
        if isinstance(piece, Memory):
            kind.arrays.setdefault(name, []).append(piece)
            continue
        word, where = next(words)
        if word in ("int64", "uint64"):
            piece = fit(cx, piece, word)
        elif word in fields.RANGES and piece.code != "const":
            piece = cx.op("assume", piece, attr=fields.RANGES[word])
        found.append((word, where, piece))
    return found


def _put(cx: Context, holder: Reference, name: str, value: Value) -> None:
    for word, where, piece in pieces_for(cx, holder.type, name, value):
        if word == "address":
            cx.op("retain", piece)
        cx.op("put", holder.op, piece, attr=where)
        cx.writes.append(where.memory)
        cx.heap.owners[where.memory] = holder.type
