"""A generator that Python calls: each item goes out as a few reports, and the last of them waits."""

from surefold.frontend.arrays.elements import placement
from surefold.frontend.arrays.reshaping import is_contiguous
from surefold.frontend.context import Context
from surefold.frontend.control.generators import Consumer
from surefold.frontend.statements.cases import with_nones
from surefold.frontend.statements.results import returned_number
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import NONE, Number, Reference, Suspended, Tuple, Value, View, parts
from surefold.frontend.values.unpacking import opened
from surefold.ir.nodes import Fault, Memory, Op
from surefold.ir.operations import const

_YIELD_CURE = "yield numbers, tuples, or an array made in the yield itself, such as x.copy()"


def hand_over(cx: Context, generator: Value) -> Value:
    """Runs it to its end, and gives what it returns."""
    source = opened(cx, generator)
    assert isinstance(source, Suspended)
    sources = _outside(cx)

    def visit(item: Value) -> None:
        with cx.at(consumer.yielding):
            send(cx, item, consumer.yielding_since, "a generator cannot yield {} to Python", _YIELD_CURE)
            _report(cx, "end", "")
            resume(cx, sources)

    consumer = Consumer(cx, frozenset(), visit, may_leave=True)
    try:
        return consumer.consume(source)
    finally:
        sources[:] = _outside(cx)


def resume(cx: Context, sources: list[Memory]) -> None:
    """Python has run, and may have written these."""
    written = Memory("what Python may write", "", "merge", sources, point=object())
    cx.op("resume", attr=written)
    cx.writes.append(written)


def _outside(cx: Context) -> list[Memory]:
    """The arrays that Python may write between two items."""
    for slot in cx.inputs.slots:
        if slot.owned or (isinstance(cx.values.get(slot), Reference) or isinstance(slot.original, list)):
            raise cx.error(
                f"a generator that Python calls cannot hold on to `{cx.inputs.name_of(slot.origin)}`",
                "pass a NumPy array, or take the items in a kernel",
            )
    return arrays_outside(cx)


def arrays_outside(cx: Context) -> list[Memory]:
    arrays = (getattr(value, "array", value) for value in cx.values.values())
    return [array.storage.memory for array in arrays if isinstance(array, View)]


def _report(cx: Context, form: str, detail: str, *values: Op) -> None:
    cx.limit_message(len(values))
    cx.op("report", *values, attr=Fault("raise", f"yield {form}", detail))


def send(cx: Context, item: Value, since: int, *refusal: str) -> None:
    """Its arrays must have been made `since`. `refusal` is a problem, to format with it, and a cure."""
    with_nones(cx, [item], lambda case: _send_case(cx, case, since, *refusal), lambda k: "this item")


def _send_case(cx: Context, item: Value, since: int, problem: str, cure: str) -> None:
    if item is NONE:
        _report(cx, "none", "")
    elif isinstance(item, Number):
        detail, number = returned_number(cx, item, from_library=False)
        _report(cx, "number", detail, *parts(number))
    elif isinstance(item, Tuple) and not (item.named or item.listed):
        for each in item.items:
            send(cx, each, since, problem, cure)
        _report(cx, "tuple", "", const(len(item.items)))
    elif isinstance(item, View) and _is_new(item.storage.memory, since) and is_contiguous(item):
        _report(cx, "array", item.dtype, placement(cx, item)[0], *item.shape)
    else:
        raise cx.error(problem.format(kind_name(item)), cure)


def _is_new(memory: Memory, since: int) -> bool:
    return memory.origin == "fresh" and memory.serial > since
