"""`map`, `next`, `functools.reduce`, and the parts of `itertools` that stand for plain loops."""

import functools
import itertools
from dataclasses import replace

import numpy as np

from surefold.frontend.context import INT64, Context
from surefold.frontend.table import implements
from surefold.frontend.values.conversions import integer_of
from surefold.frontend.values.model import ZERO, Constant, Counted, Generator, Tuple, Value, integer, integers
from surefold.frontend.values.objects import ABSENT, constant_of
from surefold.frontend.values.unpacking import counted, items_of, length
from surefold.ir.nodes import Op
from surefold.ir.operations import const

_ZERO, _ONE = integer(0), integer(1)


@implements(map)
def _map(cx: Context, function: Value, first: Value, /, *others: Value) -> Value:
    rows = cx.call(Constant(zip), first, *others)
    if isinstance(rows, Tuple):
        return Tuple(tuple(cx.call(function, *items_of(cx, row)) for row in rows.items))
    items = counted(cx, rows)
    return replace(items, item=lambda index: cx.call(function, *items_of(cx, items.item(index))))


@implements(next)
def _next(cx: Context, values: Value, default: Value = ABSENT, /) -> Value:
    if not isinstance(values, Generator):
        raise cx.error("in a kernel, next() takes a generator expression", "use a for loop, or an index")
    return cx.library("iterables.first", values, *([] if default is ABSENT else [default]))


@implements(functools.reduce)
def _reduce(cx: Context, function: Value, values: Value, initial: Value = ABSENT, /) -> Value:
    if initial is ABSENT:
        return cx.library("iterables.folded_from_first", function, values)
    return cx.library("iterables.folded", function, values, initial)


@implements(itertools.count)
def _count(cx: Context, start: Value = _ZERO) -> Value:
    return Counted(integer_of(cx, start, "the start of count"), const(INT64[1]), integer)


@implements(itertools.pairwise)
def _pairwise(cx: Context, values: Value, /) -> Value:
    items = counted(cx, values)
    return replace(
        items,
        stop=cx.op("sub", items.stop, 1),
        item=lambda index: Tuple((items.item(index), items.item(cx.op("add", index, 1)))),
    )


@implements(itertools.product)
def _product(cx: Context, /, *iterables: Value, repeat: Value = _ONE) -> Value:
    every = [counted(cx, iterable) for iterable in iterables] * constant_of(cx, repeat, "repeat")
    places = counted(cx, cx.call(Constant(np.ndindex), integers(tuple(length(cx, items) for items in every))))

    def item(index: Op) -> Value:
        steps = (integer_of(cx, step) for step in items_of(cx, places.item(index)))
        return Tuple(tuple(it.item(cx.op("add", k, it.start)) for it, k in zip(every, steps, strict=True)))

    return Counted(ZERO, places.stop, item, label=places.label)
