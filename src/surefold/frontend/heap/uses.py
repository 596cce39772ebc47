"""What attributes, operators and other libraries' functions make of a container."""

import itertools
from dataclasses import replace
from types import BuiltinFunctionType

import numpy as np

from surefold.analysis.aliases import roots
from surefold.frontend.context import TYPED_EMPTIES, CompileAttributeError, Context
from surefold.frontend.heap.methods import is_builtin, is_held_tuple, method_of
from surefold.frontend.heap.objects import get_field, is_light_list
from surefold.frontend.statements.merge_forms import Referenced, cases_of
from surefold.frontend.table import implements
from surefold.frontend.values import mixed
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    Array,
    Choice,
    Constant,
    Function,
    Method,
    Number,
    Reference,
    Selection,
    Tuple,
    Value,
    View,
    boolean,
)
from surefold.frontend.values.objects import literal
from surefold.frontend.values.python_types import package_of
from surefold.library.python import ITEMS, KEYS, VALUES
from surefold.support.heap_layout import NOT_BOOL

_PUBLIC_FIELDS = ("maxlen", "default_factory")
_JOINS = (np.concatenate, np.stack, np.vstack, np.hstack, np.column_stack)
_NOT_SEQUENCES = (dict, set, frozenset, KEYS, VALUES, ITEMS)


def attribute(cx: Context, container: Reference, name: str) -> Value:
    is_public = hasattr(container.type.cls, name)
    if (is_public or cx.trusted) and method_of(container, name):
        return Method(container, name)
    if cx.trusted or (is_public and name in _PUBLIC_FIELDS):
        return get_field(cx, container, name)
    if is_public:
        raise cx.error(f"a kernel cannot use .{name} of {kind_name(container)}")
    raise cx.error(f"{kind_name(container)} has no attribute `{name}`", kind=CompileAttributeError)


def has_lists(value: Value) -> bool:
    return is_builtin(value) or (isinstance(value, Tuple) and any(map(has_lists, value.items)))


def as_arrays(cx: Context, value: Value) -> Value:
    """The value with each list in it as NumPy would convert it."""
    if isinstance(value, Tuple) and has_lists(value):
        return replace(value, items=tuple(as_arrays(cx, item) for item in value.items))
    if not is_builtin(value):
        return value
    array = cx.library("list_arrays.as_array", _as_list(cx, value))
    assert isinstance(array, View)
    _note_bools(cx, value, array)
    return replace(array, locked="it is a copy of a list")


def as_index(cx: Context, base: Value, index: Value) -> Value:
    """A tuple has an index for each axis, where a list is one index."""
    if is_held_tuple(index):
        if not isinstance(base, Array):
            raise cx.error(
                f"the length of a tuple that indexes {kind_name(base)} must be a constant", "unpack it"
            )
        index = cx.library("tuples.as_index", index, literal(tuple(range(base.rank))))
    for part in index.items if isinstance(index, Tuple) else (index,):
        if isinstance(part, Reference) and part.type.cls is list and not cx.trusted:
            mixed.notice(cx, NOT_BOOL)
            items = part.type.root.fields.get("items")
            if isinstance(items, Referenced) and getattr(
                items.type.root.fields.get("item"), "is_mixed", False
            ):
                cx.library("list_arrays.require_no_mask", part)
    return as_arrays(cx, index)


@implements("surefold.library.python.list_arrays.was_bool")
def _was_bool(cx: Context, item: Value, /) -> Value:
    is_promoted = isinstance(item, mixed.Mixed) and item.dtype != "bool"
    return boolean(is_promoted and isinstance(item, Number) and mixed.lacks(cx, item, NOT_BOOL))


def _as_list(cx: Context, value: Value) -> Value:
    assert isinstance(value, Reference)
    if issubclass(value.type.cls, _NOT_SEQUENCES):
        raise cx.type_error(f"NumPy cannot make an array of {kind_name(value)}", "convert it with list()")
    return value if issubclass(value.type.cls, list) else cx.call(Constant(list), value)


def operands(cx: Context, given: tuple[Value, ...], is_product: bool) -> tuple[Value, ...]:
    """Beside a container, a list is one too. Beside one of NumPy's values, a container is an array."""

    def is_numpys(value: Value) -> bool:
        repeats = is_product and isinstance(value, Number) and value.dtype[0] in "iub"
        return isinstance(value, Array | Selection) or (
            isinstance(value, Number) and not (value.weak or repeats)
        )

    if any(map(is_numpys, given)):
        return tuple(as_arrays(cx, value) for value in given)
    return tuple(cx.call(Constant(list), value) if is_light_list(value) else value for value in given)


def equals_only_its_kind(value: Value) -> bool:
    """A dict's view may equal a set."""
    return isinstance(value, Reference) and is_builtin(value) and value.type.cls not in (KEYS, ITEMS)


def _takes_arrays(function: Value) -> bool:
    if isinstance(function, Method):
        return isinstance(function.receiver, Array | Selection | Number)
    if isinstance(function, Function):
        module = str(function.home.__module__)
        return function.slot is None and not module.startswith("surefold.library.python")
    thing = function.value if isinstance(function, Constant) else None
    owner = thing.__self__ if isinstance(thing, BuiltinFunctionType) else None
    if isinstance(thing, np.ufunc) or isinstance(owner, np.ufunc):
        return True
    iterates = thing is np.fromiter or isinstance(owner, np.random.RandomState | np.random.Generator)
    return callable(thing) and not iterates and package_of(thing) in ("numpy", "scipy")


def called(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    """The result of a call that gives a container to something that wants arrays."""
    thing = function.value if isinstance(function, Constant) else None
    if isinstance(thing, BuiltinFunctionType) and thing == dict.fromkeys:
        return cx.library("dicts.from_keys", *args, **keywords)
    if isinstance(thing, BuiltinFunctionType) and thing == itertools.chain.from_iterable:
        return cx.library("generators.chained", *args, **keywords)
    if (
        isinstance(thing, BuiltinFunctionType)
        and thing.__name__ == "at"
        and args[1:]
        and is_held_tuple(args[1])
    ):
        args = [args[0], as_index(cx, *args[:2]), *args[2:]]
        return cx.call(function, *args, **keywords)
    if not any(map(has_lists, (*args, *keywords.values()))) or not _takes_arrays(function):
        return None
    if not cx.means_python:
        return None
    if args and is_builtin(args[0]):
        if any(thing is join for join in _JOINS):
            return cx.library(f"list_arrays.{thing.__name__}", _as_list(cx, args[0]), *args[1:], **keywords)  # type: ignore[union-attr]
        if (thing is np.array or thing is np.asarray) and len(args) <= 2 and keywords.keys() <= {"dtype"}:
            return _array(cx, _as_list(cx, args[0]), args[1] if args[1:] else keywords.get("dtype", NONE))
    converted = {name: as_arrays(cx, value) for name, value in keywords.items()}
    return cx.call(function, *(as_arrays(cx, value) for value in args), **converted)


def _array(cx: Context, values: Value, dtype: Value) -> Value:
    lesson = TYPED_EMPTIES, cx.span
    if cx.trusted or cx.frame.declaration or lesson in cx.lessons:
        array = cx.library("list_arrays.as_array", values, dtype)
    elif isinstance(array := cx.library("list_arrays.exact_array", values, dtype), Choice):
        cx.untyped_empty = lesson
    if dtype is NONE:
        _note_bools(cx, values, array)
    return array


def _note_bools(cx: Context, values: Value, array: Value) -> None:
    """If a list is given both bools and integers, it may hold only bools by now."""
    assert isinstance(values, Reference)
    items = values.type.root.fields.get("items")
    if isinstance(items, Referenced) and items.type.root.promoted & NOT_BOOL:
        views = (view for view in cases_of(array) if isinstance(view, View))
        cx.added_masks.update(*(roots(view.storage.memory) for view in views))
