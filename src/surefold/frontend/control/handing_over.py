"""A generator that Python calls: each item goes out as a few reports, and the last of them waits."""

from surefold.frontend.arrays.elements import placement
from surefold.frontend.arrays.reshaping import is_contiguous
from surefold.frontend.context import Context
from surefold.frontend.control.generators import Consumer
from surefold.frontend.declared.calls import declaration_of
from surefold.frontend.declared.expressions import boxed
from surefold.frontend.statements.cases import with_nones
from surefold.frontend.statements.results import returned_number
from surefold.frontend.values.model import (
    NONE,
    Number,
    Reference,
    Suspended,
    Tuple,
    Value,
    View,
    kind_name,
    parts,
)
from surefold.frontend.values.unpacking import opened
from surefold.ir.nodes import Fault, Memory, Op
from surefold.ir.operations import const


def hand_over(cx: Context, generator: Value) -> Value:
    """Runs it to its end, and gives what it returns."""
    source = opened(cx, generator)
    assert isinstance(source, Suspended)
    changed = Memory("what Python may write", "", "merge", point=object())

    def visit(item: Value) -> None:
        with cx.at(consumer.yielding):
            _send(cx, boxed(cx, item) if declaration_of(source.function) else item, consumer.yielding_since)
            _report(cx, "end", "")
            cx.op(
                "resume", attr=(written := Memory(changed.name, "", "merge", changed.sources, point=changed))
            )
            cx.writes.append(written)

    consumer = Consumer(cx, frozenset(), visit, may_leave=True)
    changed.sources += _outside(cx)
    try:
        return consumer.consume(source)
    finally:
        changed.sources[:] = _outside(cx)


def _outside(cx: Context) -> list[Memory]:
    """The arrays that Python may write between two items."""
    for slot in cx.inputs.slots:
        if slot.owned or (isinstance(cx.values.get(slot), Reference) or isinstance(slot.original, list)):
            raise cx.error(
                f"a generator that Python calls cannot hold on to `{cx.inputs.name_of(slot.origin)}`",
                "pass a NumPy array, or take the items in a kernel",
            )
    arrays = (getattr(value, "array", value) for value in cx.values.values())
    return [array.storage.memory for array in arrays if isinstance(array, View)]


def _report(cx: Context, form: str, detail: str, *values: Op) -> None:
    cx.limit_message(len(values))
    cx.op("report", *values, attr=Fault("raise", f"yield {form}", detail))


def _send(cx: Context, item: Value, since: int) -> None:
    with_nones(cx, [item], lambda case: _send_case(cx, case, since), lambda k: "this item")


def _send_case(cx: Context, item: Value, since: int) -> None:
    if item is NONE:
        _report(cx, "none", "")
    elif isinstance(item, Number):
        detail, number = returned_number(cx, item, from_library=False)
        _report(cx, "number", detail, *parts(number))
    elif isinstance(item, Tuple) and not (item.named or item.listed):
        for each in item.items:
            _send(cx, each, since)
        _report(cx, "tuple", "", const(len(item.items)))
    elif isinstance(item, View) and _is_new(item.storage.memory, since) and is_contiguous(item):
        _report(cx, "array", item.dtype, placement(cx, item)[0], *item.shape)
    else:
        raise cx.error(
            f"a generator cannot yield {kind_name(item)} to Python",
            "yield numbers, tuples, or an array made in the yield itself, such as x.copy()",
        )


def _is_new(memory: Memory, since: int) -> bool:
    return memory.origin == "fresh" and memory.serial > since
