"""The form that values share where control flow merges, and how each passes through cells."""

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from surefold.frontend.arrays import records
from surefold.frontend.arrays.elements import allocate, array_of, packed_view, placement, stored, view_of
from surefold.frontend.arrays.reshaping import is_contiguous
from surefold.frontend.context import Context
from surefold.frontend.heap.types import HeapType
from surefold.frontend.instances import escapes
from surefold.frontend.source.liveness import reads
from surefold.frontend.values.conversions import FLOAT, category, integer_of, promote, share, zero
from surefold.frontend.values.model import (
    FALSE,
    NONE,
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
    Local,
    Maybe,
    Method,
    Number,
    Object,
    Origin,
    Owner,
    Poison,
    Records,
    Reference,
    Selection,
    Slice,
    State,
    Tuple,
    Value,
    View,
    from_parts,
    integer,
    kind_name,
    parts,
)
from surefold.frontend.values.python_types import is_fixed, overridden
from surefold.ir.nodes import Memory, Op
from surefold.ir.operations import const, is_const, same
from surefold.language.containers import Tag, merged_tag
from surefold.support.abi import MAX_EXTENT
from surefold.support.record_dtypes import dtype_text

Part = Op | Memory
Visible = Callable[[Op], bool]
MOST_ALTERNATIVES = 8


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
    plain = True

    def split(self, cx: Context, value: Value) -> list[Part]:
        assert isinstance(value, Number)
        return list(parts(share(cx, value, self.dtype, self.weak)))

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        if self.origin:
            return Instance(_op(pieces), self.dtype, weak=True, origin=self.origin)
        return from_parts(tuple(_op(pieces) for _ in parts(zero(self.dtype))), self.dtype, self.weak)

    def filler(self, cx: Context) -> Value:
        return self.join(cx, iter(parts(zero(self.dtype))))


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
        return replace(view, locked=self.locked, read_only=_op(pieces) if self.read_only else FALSE)

    def filler(self, cx: Context) -> Value:
        return allocate(cx, (ZERO,) * self.rank, self.dtype)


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
        assert isinstance(value, Reference)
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
        places = [self.families.index(family(case)) for case in _cases(value)]
        tag = const(places[-1])
        for k, place in enumerate(places[:-1]):
            assert isinstance(value, Choice)
            tag = cx.select(cx.op("eq", value.tag, k), place, tag)
        if isinstance(value, Choice) and places == list(range(len(places))):
            tag = value.tag
        given = dict(zip(places, _cases(value), strict=True))
        pieces = (form.split(cx, given.get(k) or form.filler(cx)) for k, form in enumerate(self.forms))
        return [tag, *(piece for each in pieces for piece in each)]

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return Choice(_op(pieces), tuple(form.join(cx, pieces) for form in self.forms), self.problem)

    def filler(self, cx: Context) -> Value:
        return self.forms[0].filler(cx)


def _cases(value: Value) -> tuple[Value, ...]:
    return value.values if isinstance(value, Choice) else (value,)


def family(value: Value) -> Any:
    """Values of one family can share a form, if any can."""
    value = value.array if isinstance(value, Container) else value
    if isinstance(value, Array):
        return value.dtype, value.rank
    if isinstance(value, Tuple):
        return Tuple, len(value.items)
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
        return self.components.split(cx, Tuple(_components(value)))

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return self._made_of(cx, self.components.join(cx, pieces))

    def filler(self, cx: Context) -> Value:
        return self._made_of(cx, self.components.filler(cx))

    def _made_of(self, cx: Context, group: Value) -> Value:
        assert isinstance(group, Tuple)
        if isinstance(self.example, Method):
            return Method(group.items[0], self.example.name)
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


def _components(value: Value) -> tuple[Value, ...]:
    if isinstance(value, Slice):
        return value.start, value.stop, value.step
    if isinstance(value, Counted):
        return tuple(map(integer, value.bounds or ()))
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
        return self.attributes.split(cx, _attributes(value, self.names))

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return self._made_of(self.attributes.join(cx, pieces))

    def filler(self, cx: Context) -> Value:
        return self._made_of(self.attributes.filler(cx))

    def _made_of(self, group: Value) -> Value:
        assert isinstance(group, Tuple)
        return Object(self.named, Owner(dict(zip(self.names, group.items, strict=True))), self.sites, True)


def _attributes(instance: Object, names: tuple[str, ...]) -> Tuple:
    return Tuple(tuple(instance.owner.initial.get(name, UNBOUND) for name in names))


def _copied(cx: Context, values: Sequence[Value], since: int, visible: Visible) -> Form:
    objects = [value for value in values if isinstance(value, Object)]
    for each in objects:
        escapes.note_copy(cx, each)
    names = tuple(dict.fromkeys(name for each in objects for name in each.owner.initial))
    inner = unify(cx, [_attributes(each, names) for each in objects], since, visible, looped=False)
    if len(objects) < len(values) or is_conflict(inner):
        escapes.escape(cx, *objects)
    return Copied(frozenset().union(*(each.sites for each in objects)), names, inner, objects[0].named)


@dataclass(repr=False)
class Entries(Form):
    """Of a `State`."""

    forms: dict[tuple[Owner, str], Form]

    def split(self, cx: Context, value: Value) -> list[Part]:
        assert isinstance(value, State)
        return [piece for key, form in self.forms.items() for piece in form.split(cx, value.get(*key))]

    def join(self, cx: Context, pieces: Iterator[Part]) -> Value:
        return State({key: form.join(cx, pieces) for key, form in self.forms.items()})


def _entries(cx: Context, states: list[State], since: int, visible: Visible) -> Form:
    forms = {}
    for owner, name in dict.fromkeys(key for state in states for key in state.entries):
        if owner.born < since:
            column = [state.get(owner, name) for state in states]
            forms[owner, name] = unify(cx, column, since, visible, looped=False)
        else:
            owner.is_lost = True
    return Entries(forms)


def loosest(value: Value) -> Form:
    """The form to try first for a variable that a loop assigns."""
    if isinstance(value, Number):
        return Numeric(value.dtype, value.weak, value.origin if isinstance(value, Instance) else None)
    if isinstance(value, Tuple):
        return Group(tuple(map(loosest, value.items)), value.named, value.listed)
    return Optional(loosest(value.value), value.absent) if isinstance(value, Maybe) else Same(value)


def unify(cx: Context, values: Sequence[Value], since: int, visible: Visible, looped: bool) -> Form:
    """`visible` says whether an op can be used after the merge, as can any value born before `since`.

    If `looped`, the first value is the one that a loop started with.
    """
    first = values[0]
    if all(_identical(first, value) for value in values) and _outlives(first, since, visible):
        return Same(first)
    for value in values:
        if isinstance(value, Poison) and value is not UNBOUND:
            return Same(value)
    for absent in (UNBOUND, NONE):
        lacking = [
            value is absent or (isinstance(value, Maybe) and value.absent is absent) for value in values
        ]
        if any(lacking):
            present = [
                value.value if isinstance(value, Maybe) and lacks else value
                for value, lacks in zip(values, lacking, strict=True)
                if value is not absent
            ]
            inner = unify(cx, present, since, visible, looped)
            return inner if is_conflict(inner) else Optional(inner, absent)
    if len(numbers := [value for value in values if isinstance(value, Number)]) == len(values):
        dtype, weak = ("float64", False) if meet_as_floats(cx, *numbers) else promote(*numbers)
        if looped and numbers[0].weak and category(dtype) >= FLOAT:
            dtype = "float64" if category(dtype) == FLOAT else "complex128"
        return Numeric(dtype, weak, _shared_origin(numbers, dtype) if weak else None)
    tuples = [value for value in values if isinstance(value, Tuple)]
    if len(tuples) == len(values) and len({len(value.items) for value in tuples}) == 1:
        columns = zip(*(value.items for value in tuples), strict=True)
        classes = {id(value.named.value): value.named.value for value in tuples if value.named}
        one_class = len(classes) == 1 and all(value.named for value in tuples)
        if not one_class and any(overridden(kind, tuple) for kind in classes.values()):
            problem = "is a tuple whose class, and so whose operators, depend on the path taken"
            return Same(Poison(problem, "give it one class on every path"))
        forms = tuple(unify(cx, column, since, visible, looped) for column in columns)
        return next(
            filter(is_conflict, forms),
            Group(forms, tuples[0].named if one_class else None, all(t.listed for t in tuples)),
        )
    tags = [value.tag if isinstance(value, Container) else None for value in values]
    if any(tags) and all(isinstance(v, Container | Array) for v in values) and (tag := merged_tag(tags)):
        inner = unify(
            cx, [v.array if isinstance(v, Container) else v for v in values], since, visible, looped
        )
        return inner if is_conflict(inner) else Tagged(inner, tag)
    views = [value for value in values if isinstance(value, View)]
    if len(views) == len(values) and len({(view.dtype, view.rank) for view in views}) == 1:
        locked = max(view.locked for view in views)
        read_only = not all(is_const(view.read_only, False) for view in views)
        return Stored(views[0].dtype, views[0].rank, all(map(is_contiguous, views)), locked, read_only)
    kinds = [value.type for value in values if isinstance(value, Reference)]
    if len(kinds) == len(values) and len({kind.cls for kind in kinds}) == 1:
        return Referenced(functools.reduce(cx.heap.unify, kinds))
    if Object in map(type, values) and len(set(map(family, values))) == 1:
        return _copied(cx, values, since, visible)
    if isinstance(first, State):
        return _entries(cx, [value for value in values if isinstance(value, State)], since, visible)
    return _by_family(cx, [case for value in values for case in _cases(value)], since, visible, looped)


def _by_family(cx: Context, values: list[Value], since: int, visible: Visible, looped: bool) -> Form:
    families: dict[Hashable, list[Value]] = {}
    for value in values:
        families.setdefault(family(value), []).append(value)
    if len(families) == 1 and all(map(_components, values)):
        inner = unify(cx, [Tuple(_components(value)) for value in values], since, visible, looped)
        return inner if is_conflict(inner) else Composite(family(values[0]), inner, values[0])
    is_numbas = bool(cx.frames) and cx.frame.declaration is not None  # It gives a variable one type.
    if is_numbas or not 1 < len(families) <= MOST_ALTERNATIVES:
        return Same(_conflict(values))
    cx.has_conflict = cx.has_choices = True
    forms = tuple(unify(cx, alike, since, visible, looped) for alike in families.values())
    return next(filter(is_conflict, forms), Alternatives(tuple(families), forms, _conflict(values)))


def meet_as_floats(cx: Context, *numbers: Number) -> bool:
    """For Numba, a variable that holds both signed integers and uint64 is a float."""
    is_mixed = promote(*numbers)[0] == "int64" and any(number.dtype == "uint64" for number in numbers)
    return is_mixed and bool(cx.frames) and cx.frame.declaration is not None


def _shared_origin(numbers: list[Number], dtype: str) -> Origin | None:
    origins = [number.origin for number in numbers if isinstance(number, Instance) and number.dtype == dtype]
    if not origins:
        return None
    return origins[0] if len(origins) == len(numbers) and len(set(origins)) == 1 else Origin(None)


def is_conflict(form: Form) -> bool:
    return isinstance(form, Same) and isinstance(form.value, Poison) and form.value is not UNBOUND


def _conflict(values: Sequence[Value]) -> Poison:
    names = list(dict.fromkeys(map(kind_name, values)))
    if len(names) > 1 and not all(isinstance(value, Constant) for value in values):
        cure = "give it one type on every path, or use two variables"
        views = [value for value in values if isinstance(value, View)]
        if len(views) == len(values):
            cure += "; .astype(dtype) converts an array" * (len({view.dtype for view in views}) > 1)
            cure += "; .reshape(shape) or [None] changes its rank" * (len({view.rank for view in views}) > 1)
        elif any(isinstance(value, Container) for value in values):
            cure += "; np.asarray(x) converts a container"
        elif all(isinstance(value, View | Number) for value in values):
            cure += "; a total of arrays starts as np.zeros(shape)"
        return Poison(f"is {names[0]} on one path and {names[1]} on another", cure)
    return Poison(
        f"holds {names[0]} that depends on the path taken",
        "use it on each path, before they meet",
    )


def _identical(first: Value, second: Value) -> bool:
    if isinstance(first, Number) and isinstance(second, Number):
        if Instance in (type(first), type(second)):
            return first is second
        return (first.dtype, first.weak) == (second.dtype, second.weak) and all(
            map(same, parts(first), parts(second))
        )
    if isinstance(first, Constant) and isinstance(second, Constant):
        if type(first.value) is type(second.value) and is_fixed(first.value):
            return bool(first.value == second.value)
        return first.value is second.value and first.slot is second.slot  # Another call may pass two.
    if isinstance(first, Function) and isinstance(second, Function):
        alike = (first.node, first.slot, first.enclosing) == (second.node, second.slot, second.enclosing)
        return alike and all(map(_identical, first.defaults.values(), second.defaults.values()))
    return first is second


def _outlives(value: Value, since: int, visible: Visible) -> bool:
    if isinstance(value, Number):
        return all(map(visible, parts(value)))
    if isinstance(value, Reference):
        return visible(value.op)
    if isinstance(value, View):
        placing = [op for dim in value.dims for op in (dim.start, dim.step)]
        return all(map(visible, (value.storage.buffer, value.read_only, *value.shape, *placing)))
    if isinstance(value, Tuple):
        return all(_outlives(item, since, visible) for item in value.items)
    if isinstance(value, Records):
        return all(_outlives(view, since, visible) for view in (value.anchor, *value.leaves.values()))
    if isinstance(value, Container):
        return _outlives(value.array, since, visible)
    if isinstance(value, Maybe):
        return visible(value.present) and _outlives(value.value, since, visible)
    if isinstance(value, Choice):
        return visible(value.tag) and all(_outlives(case, since, visible) for case in value.values)
    if isinstance(value, Function):
        return all(_outlives(held, since, visible) for held in _captured(value, since))
    return not isinstance(value, Local) or value.born < since


def _captured(function: Function, since: int) -> Iterator[Value]:
    """What an inner function holds, apart from variables that take part in the merge themselves."""
    yield from function.defaults.values()
    frame = function.enclosing
    while frame and frame.born > since:
        names = reads(function.node) & frame.variables.keys()
        yield from (frame.variables[name] for name in names if frame.variables[name] is not function)
        frame = frame.enclosing
