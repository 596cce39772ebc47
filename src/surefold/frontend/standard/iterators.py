"""The rarer iterators of `itertools`, and those that are given any number of iterables."""

import functools
import itertools
from typing import Any

from surefold.frontend.context import Context
from surefold.frontend.statements.merges import branch
from surefold.frontend.strings.model import as_string, is_text
from surefold.frontend.table import Rule, implements, library_rule
from surefold.frontend.values.conversions import integer_of
from surefold.frontend.values.model import NONE, ZERO, Constant, Counted, Tuple, Value, integer
from surefold.frontend.values.operators import truth
from surefold.frontend.values.unpacking import counted, iterator, length
from surefold.ir.nodes import Op
from surefold.library.python.storage import item_example


def _pool(cx: Context, iterable: Value) -> Value:
    """Its items as they are now. A range and a string never change."""
    if is_text(iterable):
        return as_string(cx, iterable)
    is_range = isinstance(iterable, Counted) and iterable.bounds
    if isinstance(iterable, Tuple):  # So that its length stays a constant.
        return Tuple(iterable.items) if iterable.items else cx.library("tuples.made")
    return iterable if is_range else cx.library("tuples.made", iterable)


def _combining(kind: Any, gap: int) -> Rule:
    def rule(cx: Context, /, iterable: Value, r: Value) -> Value:
        count = integer(integer_of(cx, r, "r"))
        return iterator(
            cx, cx.library("combinatorics.combinations", _pool(cx, iterable), count, integer(gap)), kind
        )

    return implements(kind)(rule)


_combining(itertools.combinations, 1)
_combining(itertools.combinations_with_replacement, 0)


@implements(itertools.permutations)
def _permutations(cx: Context, /, iterable: Value, r: Value = NONE) -> Value:
    pool = _pool(cx, iterable)
    count = r if r is NONE else integer(integer_of(cx, r, "r"))
    return iterator(cx, cx.library("combinatorics.permutations", pool, count), itertools.permutations)


@implements(itertools.zip_longest)
def _zip_longest(cx: Context, /, *iterables: Value, fillvalue: Value = NONE) -> Value:
    every = [counted(cx, iterable) for iterable in iterables]
    if any(items.lengths for items in every):
        raise cx.error(
            "a strict zip cannot be zipped with other items", "compare the lengths before the loop"
        )

    def padded(items: Counted, k: Op) -> Value:
        index = cx.op("add", k, items.start)
        return branch(cx, cx.op("lt", index, items.stop), lambda: items.item(index), lambda: fillvalue)

    zipped = Counted(
        ZERO,
        functools.reduce(functools.partial(cx.op, "max"), (length(cx, items) for items in every), ZERO),
        lambda k: Tuple(tuple(padded(items, k) for items in every)),
        label="element",
        unrolled=all(items.unrolled for items in every),
        snapshots=tuple(each for items in every for each in items.snapshots),
    )
    return iterator(cx, zipped, itertools.zip_longest)


def spread(cx: Context, kind: Any, iterables: Value) -> Value:
    """`kind(*iterables)`."""
    rows = cx.library("tuples.made", iterables)
    if kind is itertools.chain:
        return cx.library("generators.chained", rows)
    if kind is itertools.product:
        return iterator(cx, cx.library("combinatorics.product", rows), kind)
    if not isinstance(row := cx.call(Constant(item_example), rows), Tuple):
        return cx.library("tuples.columns", rows)
    columns = []  # Each has a type of its own.
    for k in range(len(row.items)):
        with cx.heap.copy(k):
            columns.append(cx.library("tuples.column", rows, integer(k)))
    items = counted(cx, Tuple(tuple(columns)))
    return iterator(cx, Counted(ZERO, cx.select(truth(cx, rows), items.stop, 0), items.item), kind)


for _kind, _name in {
    itertools.accumulate: "accumulated",
    itertools.repeat: "repeated",
    itertools.cycle: "cycled",
    itertools.starmap: "star_mapped",
    itertools.compress: "compressed",
    itertools.dropwhile: "dropped_while",
    itertools.filterfalse: "rejected",
}.items():
    implements(_kind)(library_rule(f"streams.{_name}"))
_batched: Any = getattr(itertools, "batched", None)  # From Python 3.12.
if _batched:
    implements(_batched)(
        lambda cx, iterable, n: iterator(cx, cx.library("streams.batched", iterable, n), _batched)
    )
