"""The forms that values can share where control flow merges, and how each passes through cells."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from surefold.frontend.arrays import records
from surefold.frontend.arrays.elements import allocate, array_of, packed_view, placement, stored, view_of
from surefold.frontend.columns import elements
from surefold.frontend.columns.model import Column, Element
from surefold.frontend.columns.uses import with_keys
from surefold.frontend.context import Context
from surefold.frontend.heap.types import HeapType
from surefold.frontend.instances import escapes
from surefold.frontend.strings.model import String, as_string
from surefold.frontend.values.arithmetic import require_in_range
from surefold.frontend.values.conversions import integer_of, share, zero
from surefold.frontend.values.mixed import Mixed, class_bits
from surefold.frontend.values.model import (
    FALSE,
    NULL,
    TRUE,
    UNBOUND,
    ZERO,
    Array,
    Choice,
    Constant,
    Container,
    Counted,
    Function,
    Instance,
    Maybe,
    Method,
    Number,
    Object,
    Origin,
    Owner,
    Poison,
    Records,
    Reference,
    Scalar,
    Selection,
    Slice,
    State,
    Tuple,
    Value,
    View,
    from_parts,
    integer,
    parts,
)
from surefold.frontend.values.python_types import is_fixed
from surefold.ir.nodes import Memory, Op
from surefold.ir.operations import const
from surefold.language.containers import Tag
from surefold.support.abi import MAX_EXTENT
from surefold.support.record_dtypes import dtype_text

Part = Op | Memory


class Form:
    plain = False  # It describes numbers alone, so it says nothing of any one value.

    def split(self, cx: Context, value: Value) -> list[Part]:
        raise NotImplementedError

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        raise NotImplementedError

    def filler(self, cx: Context) -> Value:
        """Stands in on an edge that has no value."""
        raise NotImplementedError


def _op(pieces: Iterator[Part]) -> Op:
    piece = next(pieces)
    assert isinstance(piece, Op)
    return piece


@dataclass(repr=False)
class Same(Form):
    value: Value

    def split(self, cx: Context, value: Value) -> list[Part]:
        return []

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return self.value

    def filler(self, cx: Context) -> Value:
        return self.value


@dataclass(repr=False)
class Numeric(Form):
    dtype: str
    weak: bool
    origin: Origin | None = None
    is_mixed: bool = False
    plain = True

    def split(self, cx: Context, value: Value) -> list[Part]:
        assert isinstance(value, Number)
        require_in_range(cx, value, self.dtype)
        return [*parts(share(cx, value, self.dtype, self.weak)), *[class_bits(value)] * self.is_mixed]

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        if self.is_mixed:
            return Mixed(_op(pieces), self.dtype, self.weak, was=_op(pieces))
        if self.origin:
            return Instance(_op(pieces), self.dtype, weak=True, origin=self.origin)
        return from_parts(tuple(_op(pieces) for _ in parts(zero(self.dtype))), self.dtype, self.weak)

    def filler(self, cx: Context) -> Value:
        return self.join(cx, iter((*parts(zero(self.dtype)), ZERO)))


@dataclass(repr=False)
class Elemental(Form):
    """Of times, decimals or labels."""

    kind: str
    detail: Any
    in_words: bool = False  # For the heap, where a decimal takes two.
    plain = True

    @property
    def is_halved(self) -> bool:
        return self.in_words and self.kind == "decimal"

    def split(self, cx: Context, value: Value) -> list[Part]:
        op = elements.converted(cx, value, self.kind, self.detail).op
        return [*elements.halves(cx, op)] if self.is_halved else [op]

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        op = elements.joined(cx, _op(pieces), _op(pieces)) if self.is_halved else _op(pieces)
        return Element(op, self.kind, self.detail)

    def filler(self, cx: Context) -> Value:
        return Element(ZERO, self.kind, self.detail)


@dataclass(repr=False)
class Group(Form):
    forms: tuple[Form, ...]
    named: Constant | None
    listed: bool

    @property
    def plain(self) -> bool:  # type: ignore[override]
        return all(form.plain for form in self.forms)

    def split(self, cx: Context, value: Value) -> list[Part]:
        assert isinstance(value, Tuple)
        return [
            piece
            for form, item in zip(self.forms, value.items, strict=True)
            for piece in form.split(cx, item)
        ]

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return Tuple(tuple(form.join(cx, pieces) for form in self.forms), self.named, self.listed)

    def filler(self, cx: Context) -> Value:
        return Tuple(tuple(form.filler(cx) for form in self.forms), self.named, self.listed)


@dataclass(repr=False)
class Stored(Form):
    dtype: str
    rank: int
    contiguous: bool
    locked: str
    read_only: bool  # On some path.
    layout: str = ""

    def split(self, cx: Context, value: Value) -> list[Part]:
        assert isinstance(value, View)
        address, steps = placement(cx, value)
        flag = [value.read_only] if self.read_only else []
        return [value.storage.memory, address, *value.shape, *(() if self.contiguous else steps), *flag]

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        memory, address = next(pieces), _op(pieces)
        assert isinstance(memory, Memory)
        shape = tuple(cx.extent(_op(pieces)) for _ in range(self.rank))
        if self.contiguous:
            view = packed_view(cx, memory, self.dtype, address, shape)
        else:
            steps = tuple(_stride(cx, _op(pieces)) for _ in shape)
            view = view_of(cx, memory, self.dtype, address, shape, steps)
        read_only = _op(pieces) if self.read_only else FALSE
        return replace(view, locked=self.locked, read_only=read_only, layout=self.layout)

    def filler(self, cx: Context) -> Value:
        return allocate(cx, (ZERO,) * self.rank, self.dtype)


@dataclass(repr=False)
class Spelled(Form):
    """Of strings."""

    is_letter: bool

    @property
    def _points(self) -> Form:
        return Numeric("uint32", False) if self.is_letter else Stored("uint32", 1, True, "", False)

    def split(self, cx: Context, value: Value) -> list[Part]:
        points = as_string(
            cx, cx.library("strings.any_of", value) if isinstance(value, Choice) else value
        ).points
        if isinstance(points, Number) and not self.is_letter:
            return self._points.split(cx, cx.library("strings.in_memory", points))
        return self._points.split(cx, points)

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return self._made_of(self._points.join(cx, pieces))

    def filler(self, cx: Context) -> Value:
        return self._made_of(self._points.filler(cx))

    def _made_of(self, points: Value) -> Value:
        assert isinstance(points, View | Scalar)
        return String(points)


@dataclass(repr=False)
class Tagged(Form):
    form: Form
    tag: Tag

    def split(self, cx: Context, value: Value) -> list[Part]:
        return self.form.split(cx, value.array if isinstance(value, Container) else value)

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return self._tagged(self.form.join(cx, pieces))

    def filler(self, cx: Context) -> Value:
        return self._tagged(self.form.filler(cx))

    def _tagged(self, array: Value) -> Value:
        assert isinstance(array, Array | Selection)
        return Container(array, self.tag)


@dataclass(repr=False)
class Referenced(Form):
    type: HeapType

    def split(self, cx: Context, value: Value) -> list[Part]:
        if not isinstance(value, Reference):  # A tuple, which meets one whose length varies.
            with cx.heap.copy(id(self.type.root)):
                value = cx.library("tuples.made", value)
            assert isinstance(value, Reference)
            cx.heap.unify(self.type, value.type)
        return [value.op]

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return Reference(_op(pieces), self.type)

    def filler(self, cx: Context) -> Value:
        return Reference(NULL, self.type)


def _stride(cx: Context, op: Op) -> Op:
    return cx.op("assume", op, attr=(-16 * MAX_EXTENT, 16 * MAX_EXTENT)) if op.code == "get" else op


@dataclass(repr=False)
class Optional(Form):
    form: Form
    absent: Value

    @property
    def plain(self) -> bool:  # type: ignore[override]
        return self.form.plain

    def split(self, cx: Context, value: Value) -> list[Part]:
        if value is self.absent:
            return [FALSE, *self.form.split(cx, self.form.filler(cx))]
        if isinstance(value, Maybe) and value.absent is self.absent:
            return [value.present, *self.form.split(cx, value.value)]
        return [TRUE, *self.form.split(cx, value)]

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return Maybe(_op(pieces), self.form.join(cx, pieces), self.absent)

    def filler(self, cx: Context) -> Value:
        return self.absent


@dataclass(repr=False)
class Alternatives(Form):
    """A tag, and then the pieces of every form, of which all but one are fillers."""

    families: tuple[Hashable, ...]
    forms: tuple[Form, ...]
    problem: Poison = field(compare=False)

    def split(self, cx: Context, value: Value) -> list[Part]:
        places = [self.families.index(family(case)) for case in cases_of(value)]
        tag = const(places[-1])
        for k, place in enumerate(places[:-1]):
            assert isinstance(value, Choice)
            tag = cx.select(cx.op("eq", value.tag, k), place, tag)
        if isinstance(value, Choice) and places == list(range(len(places))):
            tag = value.tag
        given = dict(zip(places, cases_of(value), strict=True))
        pieces = (form.split(cx, given.get(k) or form.filler(cx)) for k, form in enumerate(self.forms))
        return [tag, *(piece for each in pieces for piece in each)]

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return Choice(_op(pieces), tuple(form.join(cx, pieces) for form in self.forms), self.problem)

    def filler(self, cx: Context) -> Value:
        return self.forms[0].filler(cx)


def cases_of(value: Value) -> tuple[Value, ...]:
    return value.values if isinstance(value, Choice) else (value,)


def family(value: Value) -> Any:
    """Values of one family can share a form, if any can."""
    value = value.array if isinstance(value, Container) else value
    if isinstance(value, Array):
        return value.dtype, value.rank
    if isinstance(value, Tuple):
        return Tuple, len(value.items), id(value.named.value) if value.named else value.listed
    if isinstance(value, Constant):
        return (type(value.value), value.value) if is_fixed(value.value) else (id(value.value), value.slot)
    if isinstance(value, Function):
        return value.node, value.slot
    if isinstance(value, Reference | Object):
        return Reference, value.type.cls if isinstance(value, Reference) else value.named.value
    if isinstance(value, Method):
        return value.name, family(value.receiver)
    if isinstance(value, Records):
        return dtype_text(value.dtype), value.offset, value.anchor.rank, value.is_recarray
    if isinstance(value, Element):
        return value.kind, str(value.detail)
    if isinstance(value, Column):
        return Column, value.holds
    if isinstance(value, Counted):
        return Counted, value.order
    return Number if isinstance(value, Number) else type(value)


@dataclass(repr=False)
class Composite(Form):
    """A slice, a range, a bound method or a structured array, which passes as its components do."""

    family: Hashable
    components: Form
    example: Value = field(compare=False)

    def split(self, cx: Context, value: Value) -> list[Part]:
        return self.components.split(cx, Tuple(components_of(value)))

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return self._made_of(cx, self.components.join(cx, pieces))

    def filler(self, cx: Context) -> Value:
        return self._made_of(cx, self.components.filler(cx))

    def _made_of(self, cx: Context, group: Value) -> Value:
        assert isinstance(group, Tuple)
        if isinstance(self.example, Method):
            return Method(group.items[0], self.example.name)
        if isinstance(self.example, Column):
            return with_keys(cx, self.example, group.items[0])
        if isinstance(model := self.example, Records):
            return records.over(
                cx, stored(cx, array_of(cx, group.items[0])), model.dtype, model.is_recarray, model.offset
            )
        if not isinstance(self.example, Counted):
            return Slice(*group.items)
        start, stop, step = (integer_of(cx, item) for item in group.items)
        step = cx.select(cx.op("eq", step, 0), 1, step)  # Only a filler's is zero.
        made = cx.call(Constant(range), integer(start), integer(stop), integer(step))
        assert isinstance(made, Counted)
        made.order = self.example.order
        return made


def components_of(value: Value) -> tuple[Value, ...]:
    if isinstance(value, Slice):
        return value.start, value.stop, value.step
    if isinstance(value, Counted):
        return tuple(map(integer, value.bounds or ()))
    if isinstance(value, Column):
        return (value.keys,) if isinstance(value.keys, View) and value.dtype is not None else ()
    if isinstance(value, Records):
        return (value.anchor,)
    return (value.receiver,) if isinstance(value, Method) else ()


@dataclass(repr=False)
class Copied(Form):
    """Of objects that never change, and pass as their attributes do."""

    sites: frozenset[object]
    names: tuple[str, ...]
    attributes: Form
    named: Constant = field(compare=False)

    def split(self, cx: Context, value: Value) -> list[Part]:
        assert isinstance(value, Object)
        escapes.note_copy(cx, value)
        return self.attributes.split(cx, attributes_of(value, self.names))

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return self._made_of(self.attributes.join(cx, pieces))

    def filler(self, cx: Context) -> Value:
        return self._made_of(self.attributes.filler(cx))

    def _made_of(self, group: Value) -> Value:
        assert isinstance(group, Tuple)
        return Object(self.named, Owner(dict(zip(self.names, group.items, strict=True))), self.sites, True)


def attributes_of(instance: Object, names: tuple[str, ...]) -> Tuple:
    return Tuple(tuple(instance.owner.initial.get(name, UNBOUND) for name in names))


@dataclass(repr=False)
class Entries(Form):
    """Of a `State`."""

    forms: dict[tuple[Owner, str], Form]

    def split(self, cx: Context, value: Value) -> list[Part]:
        assert isinstance(value, State)
        return [piece for key, form in self.forms.items() for piece in form.split(cx, value.get(*key))]

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return State({key: form.join(cx, pieces) for key, form in self.forms.items()})


def is_conflict(form: Form) -> bool:
    return isinstance(form, Same) and isinstance(form.value, Poison) and form.value is not UNBOUND
