"""Python's iterators, `next` and `functools.reduce`, with the parts of `itertools` that are plain loops."""

import collections.abc
import functools
import inspect
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from surefold.frontend.arrays.elements import array_of, spilled
from surefold.frontend.context import INT64, CompileValueError, Context
from surefold.frontend.statements.loops import sample
from surefold.frontend.statements.merges import branch
from surefold.frontend.table import implements, library_rule
from surefold.frontend.values.classes import own_function
from surefold.frontend.values.conversions import integer_of, number_of, unknown
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    ONE,
    TRUE,
    ZERO,
    Counted,
    Generator,
    Iterator,
    Number,
    Stream,
    Suspended,
    Tuple,
    Value,
    boolean,
    integer,
    parts,
)
from surefold.frontend.values.objects import ABSENT, constant_of
from surefold.frontend.values.operators import truth
from surefold.frontend.values.subscripts import subscript
from surefold.frontend.values.unpacking import counted, finish, items_of, iterator, length, opened
from surefold.ir.nodes import Op, Order
from surefold.ir.operations import const
from surefold.ir.walk import ops, read_memories

_ZERO, _ONE = integer(0), integer(1)
Items = Callable[..., Counted]


def _makes(kind: Any) -> Callable[[Items], Items]:
    """Registers the items of one of Python's iterator classes."""

    def register(items: Items) -> Items:
        @functools.wraps(items)
        def rule(cx: Context, /, *args: Value, **keywords: Value) -> Value:
            try:
                inspect.signature(items).bind(cx, *args, **keywords)
            except TypeError as error:
                raise cx.type_error(
                    f"in a kernel, {kind.__name__}() cannot take these arguments: {error}"
                ) from None
            return iterator(cx, items(cx, *args, **keywords), kind)

        implements(kind)(rule)
        return items

    return register


@implements(iter)
def _iter(cx: Context, values: Value, /) -> Value:
    return (
        values
        if isinstance(values, Iterator)
        else iterator(cx, counted(cx, values), collections.abc.Iterator)
    )


@_makes(enumerate)
def _enumerate(cx: Context, iterable: Value, start: Value = _ZERO) -> Counted:
    first = integer_of(cx, start, "the start of enumerate")
    items = counted(cx, iterable, streaming=True)
    shift = cx.op("sub", first, items.start)
    return replace(items, item=lambda index: Tuple((integer(cx.op("add", index, shift)), items.item(index))))


@_makes(zip)
def _zip(cx: Context, /, *iterables: Value, strict: Value = NONE) -> Counted:
    every = [counted(cx, iterable, streaming=True) for iterable in iterables]
    counts = [length(cx, items) for items in every]
    if len(every) > 1 and any(items.lengths for items in every):
        raise cx.error(
            "a strict zip cannot be zipped with other items", "compare the lengths before the loop"
        )
    compared = counts[1:] if constant_of(cx, strict, "strict") else ()
    if compared and any(items.streams for items in every):
        raise cx.error("a strict zip cannot take a generator", "make a list of its items first")
    lengths = [(cx.at_least_zero(counts[0]), cx.at_least_zero(count)) for count in compared]

    def item(k: Op) -> Value:
        return Tuple(tuple(items.item(cx.op("add", k, items.start)) for items in every))

    def more(k: Op) -> Op:
        found = TRUE
        for items in every:
            test = functools.partial(_has_item, cx, items, cx.op("add", k, items.start))
            found = truth(cx, branch(cx, found, test, lambda: boolean(False)))
        return found

    zipped = Counted(
        ZERO,
        functools.reduce(functools.partial(cx.op, "min"), counts or [ZERO]),
        item,
        label="element",
        unrolled=all(items.unrolled for items in every),
        snapshots=tuple(each for items in every for each in items.snapshots),
        lengths=(*lengths, *(pair for items in every for pair in items.lengths)),
        more=more if any(items.more for items in every) and not lengths else None,
        streams=any(items.streams for items in every),
    )
    if cx.trusted:  # The library checks its arguments before it uses them.
        finish(cx, zipped)
    return zipped


def _has_item(cx: Context, items: Counted, index: Op) -> Value:
    return boolean(items.more(index) if items.more else cx.op("lt", index, items.stop))


@_makes(reversed)
def _reversed(cx: Context, iterable: Value, /) -> Counted:
    if isinstance(iterable, Iterator):
        raise cx.type_error("an iterator cannot be reversed", "reverse what it is made from")
    items = counted(cx, iterable)
    last = cx.op("sub", items.stop, 1)
    return Counted(
        ZERO,
        length(cx, items),
        lambda k: items.item(cx.op("sub", last, k)),
        unrolled=items.unrolled,
        snapshots=items.snapshots,
    )


@_makes(map)
def _map(cx: Context, function: Value, first: Value, /, *others: Value) -> Counted:
    rows = _zip(cx, first, *others)
    return replace(rows, item=lambda index: cx.call(function, *items_of(cx, rows.item(index))))


def _places(cx: Context, extents: list[Op]) -> Counted:
    def item(k: Op) -> Value:
        index = []
        for extent in extents[:0:-1]:
            index.append(integer(cx.op("mod", k, extent)))
            k = cx.op("floordiv", k, extent)
        return Tuple((integer(k), *index[::-1])[: len(extents)])

    count = functools.reduce(functools.partial(cx.op, "mul"), extents, ONE)
    return Counted(ZERO, count, item, label="element")


@_makes(np.ndindex)
def _ndindex(cx: Context, /, *shape: Value) -> Counted:
    given = shape[0].items if len(shape) == 1 and isinstance(shape[0], Tuple) else shape
    extents = [integer_of(cx, extent, "an extent") for extent in given]
    for extent in extents:
        cx.require(cx.not_negative(extent), "shape", "ValueError", "negative dimensions are not allowed")
    extents = [cx.at_least_zero(extent) for extent in extents]
    places = _places(cx, extents)
    places.axes = tuple(Counted(ZERO, extent, integer) for extent in extents)
    return places


@implements("numba.misc.special.literal_unroll", "surefold.numba.special.literal_unroll")
@implements("numba.misc.special.literally", "surefold.numba.special.literally")
def _as_it_is(cx: Context, value: Value, /) -> Value:
    """Loops over tuples are always unrolled, and a number is compiled in wherever it must be."""
    return value


@implements("numba.misc.special.pndindex", "surefold.numba.special.pndindex")
def _pndindex(cx: Context, /, *shape: Value) -> Value:
    """A prange over the first axis, around ranges over the others."""
    places = _ndindex(cx, *shape)
    for axis in places.axes[:1]:
        axis.order = Order.PRANGE
    return iterator(cx, places, np.ndindex)


@_makes(np.ndenumerate)
def _ndenumerate(cx: Context, arr: Value) -> Counted:
    array = array_of(cx, spilled(cx, arr))
    places = _places(cx, [cx.at_least_zero(extent) for extent in array.shape])
    return replace(
        places, item=lambda k: Tuple((at := places.item(k), subscript(cx, array, at, "the array")))
    )


@implements(next)
def _next(cx: Context, values: Value, default: Value = ABSENT, /) -> Value:
    values = cx.library("protocols.stepped", values) if own_function(values, "__next__") else values
    if not isinstance(values, Iterator | Generator | Suspended | Stream):
        raise cx.type_error(f"next() takes an iterator, not {kind_name(values)}", "use iter(), or an index")
    return cx.library("iterables.first", values, *([] if default is ABSENT else [default]))


@implements(functools.reduce)
def _reduce(cx: Context, function: Value, values: Value, initial: Value = ABSENT, /) -> Value:
    if initial is ABSENT:
        return cx.library("iterables.folded_from_first", function, values)
    if isinstance(initial, Number) and initial.weak:  # A loop that starts from it would hold a float64.
        values = opened(cx, values)
        if any(isinstance(v, Number) and v.dtype in ("float32", "complex64") for v in sample(cx, values)):
            return cx.library("iterables.folded_from_first", function, values, initial)
    return cx.library("iterables.folded", function, values, initial)


@implements(itertools.count)
def _count(cx: Context, /, start: Value = _ZERO, step: Value = _ONE) -> Value:
    first = number_of(cx, start, "the start of count")
    if step is not _ONE or first.dtype[0] not in "iu":
        return cx.library("streams.stepping", first, number_of(cx, step, "the step of count"))
    return iterator(cx, Counted(integer_of(cx, first), const(INT64[1]), integer), itertools.count)


@implements(itertools.islice)
def _islice(cx: Context, values: Value, first: Value, stop: Value = ABSENT, step: Value = NONE, /) -> Value:
    start, stop = (NONE, first) if stop is ABSENT else (first, stop)
    bounds: list[Value] = []
    for bound, usual, least in ((start, _ZERO, 0), (stop, NONE, 0), (step, _ONE, 1)):
        if bound is not NONE:
            op = integer_of(cx, bound, "a bound of islice()")
            cx.require(cx.op("le", least, op), "raise", "ValueError", "islice() cannot take the bound {}", op)
        bounds.append(usual if bound is NONE else integer(op))
    return cx.library("generators.sliced", values, *bounds)


implements(itertools.chain)(lambda cx, *iterables: cx.library("generators.chained", Tuple(iterables)))
implements(itertools.takewhile)(library_rule("generators.taken_while"))
implements(filter)(library_rule("generators.filtered"))


def _remembered(cx: Context, values: Value) -> Counted:
    """Items that Python takes once and keeps, but that the kernel takes again at each use."""
    items = replace(counted(cx, values), more=None)
    if isinstance(values, Tuple):
        return items
    with cx.trial(sketch=True) as region:
        items.item(parts(unknown("int64"))[0])
    if any(op.code == "report" or op.args[0].attr.origin != "fresh" for op in ops(region, "store", "report")):
        raise cx.error("these items would be computed more than once", "store them in an array first")
    reads = frozenset(read_memories(ops(region)))
    return replace(items, snapshots=(*items.snapshots, (reads, len(cx.writes)))) if reads else items


@_makes(itertools.pairwise)
def _pairwise(cx: Context, values: Value, /) -> Counted:
    items = _remembered(cx, values)
    return replace(
        items,
        stop=cx.op("sub", items.stop, 1),
        item=lambda index: Tuple((items.item(index), items.item(cx.op("add", index, 1)))),
    )


@_makes(itertools.product)
def _product(cx: Context, /, *iterables: Value, repeat: Value = _ONE) -> Counted:
    times = constant_of(cx, repeat, "repeat")
    if times < 0:
        raise cx.error("repeat cannot be negative", kind=CompileValueError)
    every = [_remembered(cx, iterable) for iterable in iterables] * times
    for items in every:
        finish(cx, items)
    places = _places(cx, [cx.at_least_zero(length(cx, items)) for items in every])

    def item(index: Op) -> Value:
        steps = (integer_of(cx, step) for step in items_of(cx, places.item(index)))
        return Tuple(tuple(it.item(cx.op("add", k, it.start)) for it, k in zip(every, steps, strict=True)))

    return replace(places, item=item, snapshots=tuple(each for items in every for each in items.snapshots))
