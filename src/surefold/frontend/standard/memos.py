"""`partial`, `lru_cache` and `cache` of `functools`. A kernel's table lasts no longer than its call."""

import functools
from collections.abc import Callable, Sequence

from surefold.analysis.aliases import roots
from surefold.frontend.arrays.elements import evaluated
from surefold.frontend.context import Context
from surefold.frontend.heap.methods import invoke
from surefold.frontend.source.liveness import yields
from surefold.frontend.statements.merge_forms import cases_of
from surefold.frontend.strings.model import is_text
from surefold.frontend.table import Closure, Wrapped, implements
from surefold.frontend.values.attributes import attribute
from surefold.frontend.values.conversions import integer_of
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    Constant,
    Function,
    Maybe,
    Number,
    Reference,
    Tuple,
    Value,
    boolean,
    integer,
)
from surefold.frontend.values.objects import constant_of, literal
from surefold.frontend.values.python_types import is_fixed, is_string
from surefold.inputs.slots import Slot
from surefold.ir.walk import ops

_USUAL_SIZE, _UNTYPED = integer(128), boolean(False)
_INSIDE = "define the cached function inside the kernel, where its cache starts empty at each call"
_MANNER = "<manner>"  # The variable that says how the arguments were passed.


class _Cache:
    def __init__(self, cx: Context, maxsize: Value) -> None:
        self._cx, self._maxsize = cx, maxsize
        self._manners: dict[object, int] = {}
        self.table = cx.library("memos.table_for", maxsize)

    def __call__(self, expand: Callable[[dict[str, Value]], Value], variables: dict[str, Value]) -> Value:
        own = {name: value for name, value in variables.items() if name != _MANNER}
        key = Tuple(tuple(variables[name] for name in sorted(variables)))
        compute = Closure(lambda cx: expand(own))
        return self._cx.library("memos.remembered", compute, self.table, self._maxsize, key)

    def call(self, function: Function, args: Sequence[Value], keywords: dict[str, Value]) -> Value:
        """Python's key tells keywords from positions, and a lone int from a float that equals it."""
        is_real = len(args) == 1 and isinstance(args[0], Number) and args[0].dtype[0] in "fb"
        manner = self._manners.setdefault((len(args), *keywords, is_real), len(self._manners))
        wrapped = Wrapped(**vars(function), around=self, extra={_MANNER: integer(manner)})
        return self._cx.call(wrapped, *args, **keywords)


def _plain_function(cx: Context, function: Value) -> Function:
    if not (type(function) is Function and function.slot) or yields(function.node):
        raise cx.error(
            f"a kernel cannot cache {kind_name(function)}", "cache a plain function, not a generator"
        )
    return function


@implements(functools.partial)
def _partial(cx: Context, function: Value, /, *first: Value, **named: Value) -> Value:
    earlier, given = (
        [evaluated(cx, value) for value in first],
        {k: evaluated(cx, v) for k, v in named.items()},
    )
    return Closure(lambda cx, /, *args, **keywords: cx.call(function, *earlier, *args, **given | keywords))


def _require_untyped(cx: Context, typed: object) -> None:
    if typed:
        raise cx.error("a kernel's cache cannot tell numbers apart by their types", "drop typed=True")


@implements(functools.lru_cache)
def _lru_cache(cx: Context, /, maxsize: Value = _USUAL_SIZE, typed: Value = _UNTYPED) -> Value:
    _require_untyped(cx, constant_of(cx, typed, "typed"))
    if isinstance(maxsize, Function):
        return _cached(cx, maxsize, _USUAL_SIZE)
    size = maxsize if maxsize is NONE else integer(integer_of(cx, maxsize, "maxsize"))
    return Closure(lambda cx, function: _cached(cx, function, size))


@implements(functools.cache)
def _cached(cx: Context, function: Value, maxsize: Value = NONE, /) -> Value:
    cache, plain = _Cache(cx, maxsize), _plain_function(cx, function)
    clear = Closure(lambda cx: invoke(cx, cache.table, "clear"))
    return Closure(lambda cx, /, *args, **keywords: cache.call(plain, args, keywords), {"cache_clear": clear})


def from_outside(cx: Context, wrapper: Constant, args: list[Value], keywords: dict[str, Value]) -> Value:
    """Python's own table may hold older answers, so nothing may tell those from new ones."""
    function, options = (
        _plain_function(cx, attribute(cx, wrapper, "__wrapped__")),
        wrapper.value.cache_parameters(),
    )
    assert function.slot
    _require_untyped(cx, options["typed"])
    maxsize, key = literal(options["maxsize"]), (id(wrapper.value), cx.scopes)
    is_private = bool(cx.scopes) and key not in cx.memos  # So that a prange stays parallel.
    if is_private:
        cx.memos[key] = _Cache(cx, maxsize)
    elif key not in cx.memos:
        with cx.into(cx.prologue.region), cx.heap.copy(id(wrapper.value)):
            cx.memos[key] = _Cache(cx, maxsize)
        cx.everywhere.add(cx.memos[key].table.op)
    start, written = len(cx.region), len(cx.writes)
    try:
        result: Value = cx.memos[key].call(function, args, keywords)
    finally:
        if is_private:
            del cx.memos[key]
    title = f"{function.name}(), whose cache outlives the call,"
    if changing := next(
        (value for value in (*args, *keywords.values(), result) if not _is_unchanging(value)), None
    ):
        raise cx.error(f"{title} cannot take or give {kind_name(changing)}", _INSIDE)
    if datum := next((slot for slot in cx.inputs.slots if _is_data_of(cx, slot, function.slot)), None):
        name = cx.inputs.name_of(datum.origin)
        raise cx.error(f"{title} reads `{name}`, which may change", f"pass it as an argument, or {_INSIDE}")
    draws = any(root.origin == "input" for memory in cx.writes[written:] for root in roots(memory))
    if draws or any(ops(cx.region[start:], "report")):
        raise cx.error(f"{title} cannot print or draw", _INSIDE)
    return result


def _is_unchanging(value: Value) -> bool:
    if isinstance(value, Maybe | Tuple):
        inner = (value.value,) if isinstance(value, Maybe) else value.items
        return not getattr(value, "listed", False) and all(map(_is_unchanging, inner))
    if len(cases := cases_of(value)) > 1:
        return all(map(_is_unchanging, cases))
    if isinstance(value, Reference):
        return value.type.cls in (tuple, frozenset)
    return (
        isinstance(value, Number) or is_text(value) or (isinstance(value, Constant) and is_fixed(value.value))
    )


def _is_data_of(cx: Context, slot: Slot, function: Slot) -> bool:
    """Whether the function, or one that it calls, has read that from outside."""
    thing, (how, _, _) = slot.value, slot.origin
    is_code = callable(thing) or (slot.form == "constant" and is_fixed(thing) and not is_string(thing))
    if is_code or slot.form == "missing" or (slot.form == "number" and how.endswith("default")):
        return False
    while slot.number > function.number:
        slot = cx.inputs.slots[slot.origin.parent]
    return slot is function
