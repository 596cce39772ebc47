"""Taking the items of tuples, arrays, ranges and generators."""

from surefold.frontend.arrays.elements import array_of, is_unevaluated, row, spilled
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.values.model import (
    ZERO,
    Array,
    Constant,
    Counted,
    Generator,
    Selection,
    Tuple,
    Value,
    integer,
    kind_name,
)
from surefold.frontend.values.objects import can_pin, constant_of
from surefold.frontend.values.operators import chosen_item
from surefold.ir.nodes import Op
from surefold.ir.operations import const

MAX_UNROLLED = 1024


def counted(cx: Context, value: Value) -> Counted:
    if isinstance(value, Counted):
        return value
    if isinstance(value, Tuple):
        items = value
        return Counted(ZERO, const(len(items.items)), lambda index: chosen_item(cx, items, index))
    if isinstance(value, Array | Selection):
        # A loop may write what the array is computed from.
        array = array_of(cx, spilled(cx, value) if is_unevaluated(value) and not cx.trusted else value)
        if array.rank:
            return Counted(ZERO, array.shape[0], lambda index: row(cx, array, index), label="element")
    cure = (
        "loop over it directly" if isinstance(value, Generator) else "loop over a range, an array or a tuple"
    )
    raise cx.type_error(f"cannot iterate over {kind_name(value)} here", cure)


def length(cx: Context, items: Counted) -> Op:
    """Zero or less if there are none."""
    return cx.op("sub", items.stop, items.start)


def items_of(cx: Context, value: Value, expected: int | None = None) -> tuple[Value, ...]:
    """Each item, where their number is known while compiling, or is checked to be `expected`."""
    if isinstance(value, Generator):
        value = cx.call(Constant(tuple), value)
    if isinstance(value, Tuple):
        if expected not in (None, len(value.items)):
            raise cx.error(
                f"cannot unpack {kind_name(value)} into {expected} targets", kind=CompileValueError
            )
        return value.items
    items = counted(cx, value)
    count = length(cx, items)
    if expected is None:
        if not can_pin(cx, count):
            raise cx.error(
                f"the length of {kind_name(value)} is not known while compiling, so it cannot be a tuple",
                "loop over it, or index it",
            )
        expected = constant_of(cx, integer(count))
        if expected > MAX_UNROLLED:
            raise cx.error(f"a tuple may have at most {MAX_UNROLLED} items, not {expected}", "use an array")
    else:
        message = f"cannot unpack {{}} values into {expected} targets"
        cx.require(cx.op("eq", count, expected), "shape", "ValueError", message, count)
    return tuple(items.item(cx.op("add", items.start, k)) for k in range(expected))
