"""Finds the form that the values at a merge share."""

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence

from surefold.frontend.arrays.reshaping import is_contiguous
from surefold.frontend.columns.elements import shared_type
from surefold.frontend.columns.model import Element
from surefold.frontend.context import Context, Retranslate
from surefold.frontend.declared.layouts import merged_layout
from surefold.frontend.heap.methods import is_held_tuple
from surefold.frontend.instances import escapes
from surefold.frontend.source.liveness import reads
from surefold.frontend.statements.merge_forms import (
    Alternatives,
    Composite,
    Copied,
    Elemental,
    Entries,
    Form,
    Group,
    Numeric,
    Optional,
    Referenced,
    Same,
    Spelled,
    Stored,
    Tagged,
    attributes_of,
    cases_of,
    components_of,
    family,
    is_conflict,
)
from surefold.frontend.strings.model import String, is_text
from surefold.frontend.values import mixed
from surefold.frontend.values.arithmetic import merged_type
from surefold.frontend.values.conversions import FLOAT, category, promote
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    UNBOUND,
    Array,
    Choice,
    Constant,
    Container,
    Function,
    Instance,
    Local,
    Maybe,
    Number,
    Object,
    Origin,
    Poison,
    Records,
    Reference,
    State,
    Text,
    Tuple,
    Value,
    View,
    parts,
)
from surefold.frontend.values.python_types import is_fixed
from surefold.ir.nodes import Op
from surefold.ir.operations import is_const, same
from surefold.language.containers import merged_tag

Visible = Callable[[Op], bool]
MOST_ALTERNATIVES = 8
_KEPT_MESSAGES = "strings with numbers in them are spelled out where paths meet"  # A lesson.


def _copied(cx: Context, values: Sequence[Value], since: int, visible: Visible) -> Form:
    objects = [value for value in values if isinstance(value, Object)]
    for each in objects:
        escapes.note_copy(cx, each)
    names = tuple(dict.fromkeys(name for each in objects for name in each.owner.initial))
    inner = unify(cx, [attributes_of(each, names) for each in objects], since, visible, looped=False)
    if len(objects) < len(values) or is_conflict(inner):
        escapes.escape(cx, *objects)
    return Copied(frozenset().union(*(each.sites for each in objects)), names, inner, objects[0].named)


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
        origin = value.origin if isinstance(value, Instance) else None
        return Numeric(value.dtype, value.weak, origin, value.is_mixed)
    if isinstance(value, Element):
        return Elemental(value.kind, value.detail)
    if isinstance(value, String) and value.is_letter:
        return Spelled(True)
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
        _keep_item_type(cx, numbers)
        dtype, weak = ("float64", False) if meet_as_floats(cx, *numbers) else merged_type(cx, *numbers)
        if looped and numbers[0].weak and category(dtype) >= FLOAT:
            dtype = "float64" if category(dtype) == FLOAT else "complex128"
        origin = _shared_origin(numbers, dtype) if weak else None
        return Numeric(dtype, weak, origin, mixed.meet(cx, numbers, are_items=since == 0))
    if shared := shared_type(list(values)):
        has_units = shared[0] == "time" and len(set(map(family, values))) > 1
        if not (has_units and mixed.times_stay_apart(cx, are_items=since == 0)):
            return Elemental(*shared, in_words=since == 0)
    tuples = [value for value in values if isinstance(value, Tuple)]
    if len(tuples) == len(values) and len(set(map(family, tuples))) == 1:
        columns = zip(*(value.items for value in tuples), strict=True)
        forms = tuple(unify(cx, column, since, visible, looped) for column in columns)
        return next(filter(is_conflict, forms), Group(forms, tuples[0].named, tuples[0].listed))
    tags = [value.tag if isinstance(value, Container) else None for value in values]
    if any(tags) and all(isinstance(v, Container | Array) for v in values) and (tag := merged_tag(tags)):
        inner = unify(
            cx, [v.array if isinstance(v, Container) else v for v in values], since, visible, looped
        )
        if isinstance(inner, Alternatives):
            return Same(_conflict(values))
        return inner if is_conflict(inner) else Tagged(inner, tag)
    views = [value for value in values if isinstance(value, View)]
    if len(views) == len(values) and len({(view.dtype, view.rank) for view in views}) == 1:
        locked = max(view.locked for view in views)
        read_only = not all(is_const(view.read_only, False) for view in views)
        is_packed = all(map(is_contiguous, views))
        return Stored(views[0].dtype, views[0].rank, is_packed, locked, read_only, merged_layout(cx, views))
    kinds = [value.type for value in values if isinstance(value, Reference)]
    if len(kinds) == len(values) and len({kind.cls for kind in kinds}) == 1:
        return Referenced(functools.reduce(cx.heap.unify, kinds))
    if Object in map(type, values) and len(set(map(family, values))) == 1:
        return _copied(cx, values, since, visible)
    if isinstance(first, State):
        return _entries(cx, [value for value in values if isinstance(value, State)], since, visible)
    return _by_family(cx, [case for value in values for case in cases_of(value)], since, visible, looped)


def _by_family(cx: Context, values: list[Value], since: int, visible: Visible, looped: bool) -> Form:
    families: dict[Hashable, list[Value]] = {}
    for value in values:
        families.setdefault(family(value), []).append(value)
    if all(map(is_text, values)) and _need_letters(cx, values, len(families), looped or since == 0):
        return Spelled(all(map(_is_letter, values)))
    if any(map(is_held_tuple, values)) and all(map(_is_plain_tuple, values)):
        return _on_the_heap(cx, values)
    if len(families) == 1 and all(map(components_of, values)):
        inner = unify(cx, [Tuple(components_of(value)) for value in values], since, visible, looped)
        return inner if is_conflict(inner) else Composite(family(values[0]), inner, values[0])
    is_numbas = bool(cx.frames) and cx.frame.declaration is not None  # It gives a variable one type.
    is_numbas &= not all(isinstance(value, Constant | Function) for value in values)
    if is_numbas or not 1 < len(families) <= MOST_ALTERNATIVES:
        return Same(_conflict(values))
    cx.has_conflict = cx.has_choices = True
    forms = tuple(unify(cx, alike, since, visible, looped) for alike in families.values())
    return next(filter(is_conflict, forms), Alternatives(tuple(families), forms, _conflict(values)))


def _need_letters(cx: Context, texts: list[Value], kinds: int, is_kept: bool) -> bool:
    """A few constants stay constants, and a message stays one unless it is kept."""
    cx.fallbacks.update([_KEPT_MESSAGES] * any(isinstance(text, Text) for text in texts))
    needy = (String, Text) if is_kept or _KEPT_MESSAGES in cx.lessons else (String,)
    return kinds > MOST_ALTERNATIVES or any(isinstance(text, needy) for text in texts)


def _is_letter(text: Value) -> bool:
    return text.is_letter if isinstance(text, String) else isinstance(text, Constant) and len(text.value) == 1


def _is_plain_tuple(value: Value) -> bool:
    return is_held_tuple(value) or (isinstance(value, Tuple) and not value.named and not value.listed)


def _on_the_heap(cx: Context, tuples: list[Value]) -> Form:
    form = Referenced(functools.reduce(cx.heap.unify, (v.type for v in tuples if isinstance(v, Reference))))
    with cx.trial():  # So that its type has room for the items of each.
        for value in tuples:
            form.split(cx, value)
    return form


def _keep_item_type(cx: Context, numbers: list[Number]) -> None:
    """NumPy makes an empty list float64. That must not spread to the numbers of lists that have items."""
    dtypes = {number.dtype for number in numbers}
    if cx.untyped_empty and "float64" in dtypes and len(dtypes) > 1:
        raise Retranslate(cx.untyped_empty)


def meet_as_floats(cx: Context, *numbers: Number) -> bool:
    """For Numba, a variable that holds both signed integers and uint64 is a float."""
    is_mixed = promote(*numbers)[0] == "int64" and any(number.dtype == "uint64" for number in numbers)
    return is_mixed and bool(cx.frames) and cx.frame.declaration is not None


def _shared_origin(numbers: list[Number], dtype: str) -> Origin | None:
    origins = [number.origin for number in numbers if isinstance(number, Instance) and number.dtype == dtype]
    if not origins:
        return None
    return origins[0] if len(origins) == len(numbers) and len(set(origins)) == 1 else Origin(None)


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
        if Instance in (type(first), type(second)) or first.is_mixed or second.is_mixed:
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
        return all(map(visible, (*parts(value), mixed.class_bits(value))))
    if isinstance(value, Element):
        return since > 0 and visible(value.op) and (value.code is None or visible(value.code[1]))
    if isinstance(value, Reference):
        return visible(value.op)
    if isinstance(value, View):
        placing = [op for dim in value.dims for op in (dim.start, dim.step)]
        return all(map(visible, (value.storage.buffer, value.read_only, *value.shape, *placing)))
    if isinstance(value, Tuple):
        return all(_outlives(item, since, visible) for item in value.items)
    if isinstance(value, Records):
        return all(_outlives(view, since, visible) for view in (value.anchor, *value.leaves.values()))
    if isinstance(value, String):
        return since > 0 and _outlives(value.points, since, visible)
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
