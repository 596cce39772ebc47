"""Taking the items of tuples, arrays, ranges and iterators.

Most iterators are used once, and become a plain loop. If one turns out to be used again, the kernel is
translated afresh, and that iterator keeps its position in a cell.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace

from surefold.frontend.arrays import records
from surefold.frontend.arrays.elements import array_of, evaluated, is_unevaluated, row, spilled
from surefold.frontend.columns import uses as columns
from surefold.frontend.columns.model import Column
from surefold.frontend.context import CompileValueError, Context, Retranslate, UnknownLength
from surefold.frontend.heap import namespaces
from surefold.frontend.heap.methods import is_builtin, iterated
from surefold.frontend.strings.model import as_string, is_label, is_text
from surefold.frontend.values import containers
from surefold.frontend.values.classes import members_of, own_function
from surefold.frontend.values.conversions import fit
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    ZERO,
    Array,
    Constant,
    Container,
    Counted,
    Cursor,
    Flat,
    Generator,
    Iterator,
    Method,
    Records,
    Reference,
    Selection,
    Stream,
    Suspended,
    Tuple,
    Value,
    integer,
)
from surefold.frontend.values.objects import can_pin, constant_of
from surefold.frontend.values.subscripts import chosen_item
from surefold.ir.nodes import Cell, Kind, Memory, Op, Order
from surefold.ir.operations import const
from surefold.language import containers as rules
from surefold.library import function_named

MAX_UNROLLED = 1024
AS_STREAM = Constant(object())  # A function that makes a Stream of any iterable. The loops implement it.
_WRAPPED = "an iterator that is used again stands inside another"  # A lesson.
_AFRESH = "make the iterator again for each use, or keep an index"


def iterator(cx: Context, source: Value, kind: type) -> Value:
    """An iterator over a Counted or a Generator. The library uses each of its own once."""
    if cx.trusted:
        return source
    resumes = ("resumed", cx.span) in cx.lessons
    source = _with_position(cx, source) if resumes else source
    return Iterator(source, kind, cx.span, len(cx.loop_path), _unordered(cx), resumes)


def _with_position(cx: Context, source: Value) -> Value:
    if isinstance(source, Cursor | Stream):
        return source
    if isinstance(source, Generator) and len(source.node.generators) == 1:
        return replace(source, first=_with_position(cx, source.first))
    if isinstance(source, Generator | Suspended) or (items := counted(cx, source, streaming=True)).streams:
        return cx.call(AS_STREAM, source)
    if (items.more and not items.lengths) or (_WRAPPED in cx.lessons and not items.snapshots):
        return cx.call(AS_STREAM, items)
    if items.snapshots or items.lengths:
        raise cx.error("this iterator is used more than once, and a kernel cannot resume it", _AFRESH)
    cell = Cell(Kind.INT, "position")
    cx.set(cell, fit(cx, items.start, "int64"))
    return Cursor(replace(items, stop=fit(cx, items.stop, "int64")), cell)


def _unordered(cx: Context) -> tuple[int | None, int]:
    """Changes on entering a prange, or a function that the library calls in an order of its own."""
    pairs = itertools.pairwise(cx.frames)
    return cx.parallel_since, sum(a.trusted and not b.trusted and not b.consumer for a, b in pairs)


def opened(cx: Context, value: Value) -> Value:
    """What to take the items from. Call it once for each use of an iterable."""
    if isinstance(value, Flat) and value.depth is not None:
        if value.used or len(cx.loop_path) > value.depth:
            raise cx.error(
                "this .flat is an iterator, and is used more than once", "write x.flat at each use"
            )
        value.used = True
        return replace(value, depth=None)
    if members := members_of(cx, value):
        return members
    if own_function(value, "__iter__") and not isinstance(value, Tuple):
        source = cx.call(Method(value, "__iter__"))
        return opened(
            cx, cx.library("protocols.stepped", source) if own_function(source, "__next__") else source
        )
    if not isinstance(value, Iterator):
        return value
    if not value.resumes and (value.used or len(cx.loop_path) > value.depth):
        raise Retranslate(("resumed", value.site))
    if value.resumes and _unordered(cx) != value.unordered:
        raise cx.error("an iterator cannot advance in a prange, a primitive or another's item", _AFRESH)
    value.used = True
    return value.source


def drained(cx: Context, cursor: Cursor) -> Counted:
    """All the items that are left."""
    rest = replace(cursor.items, start=cx.get(cursor.position))
    cx.set(cursor.position, rest.stop)
    return rest


def counted(cx: Context, value: Value, streaming: bool = False) -> Counted:
    """A caller that is `streaming` takes the items in order, and asks for `more` before each."""
    items = _counted(cx, opened(cx, value))
    if items.streams and not streaming:
        raise cx.error(
            "the items of a generator cannot be counted here", "make a list of them first", UnknownLength
        )
    return items


def _counted(cx: Context, value: Value) -> Counted:
    if isinstance(value, Counted):
        return value
    if isinstance(value, Stream):
        return value.items()
    # A loop may write what its items are computed from.
    value = spilled(cx, value) if is_unevaluated(value) and not cx.trusted else value
    if isinstance(value, Tuple):
        items = value

        def item(index: Op) -> Value:
            return items.items[index.attr] if index.code == "const" else chosen_item(cx, items, index)

        return Counted(ZERO, const(len(items.items)), item, unrolled=True)
    if isinstance(value, Reference) and is_builtin(value):
        return iterated(cx, value)
    if is_text(value) or is_label(value):
        points = counted(cx, cx.call(Constant(function_named("letters.codes")), as_string(cx, value)))
        letter = Constant(function_named("letters.letter"))
        return replace(points, item=lambda index: cx.call(letter, points.item(index)))
    if isinstance(value, Column):
        return columns.items(cx, value)
    if isinstance(value, Records):
        return records.items(cx, value)
    if isinstance(value, Container):
        plain, own = counted(cx, value.array), rules.item_rule(containers.Compiler(cx), value)
        return replace(plain, item=lambda index: own(plain.item(index)))
    if isinstance(value, Array | Selection) and (array := array_of(cx, value)).rank:
        return Counted(ZERO, array.shape[0], lambda index: row(cx, array, index), label="element")
    if isinstance(value, Generator) and len(clauses := value.node.generators) == 1 and not clauses[0].ifs:
        source, generator = counted(cx, value.first, streaming=True), value

        def computed(index: Op) -> Value:
            return cx.library("iterables.first", replace(generator, first=Tuple((source.item(index),))))

        return replace(source, item=computed, order=Order.SERIAL)
    if isinstance(value, Cursor):
        cx.fallbacks.add(_WRAPPED)
        raise cx.error("an iterator that is used more than once cannot be wrapped in another", _AFRESH)
    if isinstance(value, Generator | Suspended):
        return _counted(cx, cx.call(AS_STREAM, value))
    namespaces.hold(cx, value)
    raise cx.type_error(f"cannot iterate over {kind_name(value)}", "loop over a range, an array or a tuple")


def require_unwritten(cx: Context, snapshots: Iterable[tuple[frozenset[Memory], int]]) -> None:
    """Python read these items in advance, and the kernel reads them late."""
    for reads, since in snapshots:
        if any(read.origin == "heap" and read in cx.writes[since:] for read in reads):
            raise cx.error("this loop changes a container that its iterator reads", "iterate over a .copy()")
        if any(cx.may_alias(read, write) for write in set(cx.writes[since:]) for read in reads):
            raise cx.error(
                "this loop writes an array whose items its iterator has already taken",
                "iterate over a .copy() of the array",
            )


def finish(cx: Context, items: Counted) -> None:
    """What happens when the items run out."""
    for pair in items.lengths:
        cx.require(cx.op("eq", *pair), "shape", "ValueError", "zip() got lengths {} and {}", *pair)


def length(cx: Context, items: Counted) -> Op:
    """Zero or less if there are none."""
    return cx.op("sub", items.stop, items.start)


def items_of(cx: Context, value: Value, expected: int | None = None) -> tuple[Value, ...]:
    """Each item, where their number is known while compiling, or is checked to be `expected`."""
    value = opened(cx, value)
    if isinstance(value, Generator):
        value = cx.call(Constant(tuple), value)
    if isinstance(value, Tuple):
        if expected not in (None, len(value.items)):
            raise cx.error(
                f"cannot unpack {kind_name(value)} into {expected} targets", kind=CompileValueError
            )
        return value.items
    items = drained(cx, value) if isinstance(value, Cursor) else counted(cx, value, expected is not None)
    if items.streams and expected is not None:
        return _next_items(cx, items, expected)
    count = length(cx, items)
    finish(cx, items)
    if expected is None:
        if not can_pin(cx, count):
            raise cx.error(
                f"the length of {kind_name(value)} is not known while compiling, so it cannot be a tuple",
                "loop over it, or index it",
                UnknownLength,
            )
        expected = constant_of(cx, integer(count))
        if expected > MAX_UNROLLED and not items.unrolled:
            raise cx.error(
                f"a tuple may have at most {MAX_UNROLLED} items, not {expected}",
                "use an array",
                UnknownLength,
            )
    elif items.unrolled and max(count.attr, 0) != expected:
        raise cx.error(f"cannot unpack {count.attr} values into {expected} targets", kind=CompileValueError)
    else:
        message = f"cannot unpack {{}} values into {expected} targets"
        cx.require(cx.op("eq", count, expected), "shape", "ValueError", message, count)
    found = tuple(items.item(cx.op("add", items.start, k)) for k in range(expected))
    require_unwritten(cx, items.snapshots)
    return found


def by_length(cx: Context, known: Callable[[], Value], unknown: Callable[[], Value]) -> Value:
    """The first, unless it needs to know a length that only the running code does."""
    lesson = "a length is unknown here", cx.span, cx.flags_are_fixed
    if lesson in cx.lessons and not cx.trusted:
        return unknown()
    try:
        return known()
    except UnknownLength:
        if cx.trusted:
            raise
        raise Retranslate(lesson) from None


def _next_items(cx: Context, items: Counted, count: int) -> tuple[Value, ...]:
    assert items.more
    found = []
    for k in range(count):
        index = cx.op("add", items.start, k)
        cx.require(items.more(index), "raise", "ValueError", f"cannot unpack {k} values into {count} targets")
        found.append(evaluated(cx, items.item(index)))
    has_ended = cx.op("not", items.more(cx.op("add", items.start, count)))
    cx.require(has_ended, "raise", "ValueError", f"too many values to unpack into {count} targets")
    return tuple(found)
