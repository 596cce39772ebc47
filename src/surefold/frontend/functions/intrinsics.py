"""The meaning of `library.intrinsics`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from surefold.frontend.arrays import broadcasting, layouts, reshaping
from surefold.frontend.arrays import elements as arrays
from surefold.frontend.arrays.elements import array_of, element_dtype, traits_of
from surefold.frontend.context import Context, Retranslate, Unreachable
from surefold.frontend.functions.array_functions import new_shape
from surefold.frontend.statements.cases import present
from surefold.frontend.table import R, implements
from surefold.frontend.values import conversions, state
from surefold.frontend.values.arithmetic import choose, like
from surefold.frontend.values.conversions import (
    as_kind,
    convert,
    integer_of,
    number_of,
    real_of,
    unknown,
    zero,
)
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    Array,
    Computed,
    Constant,
    Counted,
    Derived,
    Frame,
    Function,
    Generated,
    Number,
    Scalar,
    Selection,
    Tuple,
    Value,
    View,
    boolean,
    integer,
    parts,
)
from surefold.frontend.values.objects import constant_of, dtype_named, dtype_value, literal
from surefold.frontend.values.operators import truth
from surefold.ir.attributes import Access
from surefold.ir.nodes import Cell, Fold, Kind, Op, Order, Region
from surefold.ir.operations import dtype_range, kind_of, same
from surefold.ir.walk import ops


def intrinsic(rule: R) -> R:
    return implements(f"surefold.library.intrinsics.{rule.__name__}")(rule)


@intrinsic
def elements(cx: Context, start: Value, stop: Value, order: Value = Constant("range")) -> Value:  # noqa: B008
    return Counted(
        integer_of(cx, start), integer_of(cx, stop), integer, Order(constant_of(cx, order)), "element"
    )


@intrinsic
def extent(cx: Context, value: Value) -> Value:
    return integer(cx.extent(integer_of(cx, value)))


@intrinsic
def bounded(cx: Context, value: Value, least: Value, most: Value) -> Value:
    return integer(
        cx.op("assume", integer_of(cx, value), attr=(constant_of(cx, least), constant_of(cx, most)))
    )


@intrinsic
def workers(cx: Context) -> Value:
    return integer(cx.op("workers", kind=Kind.INT, attr=(1, 2**16)))


@intrinsic
def uninitialised(cx: Context, shape: Value, dtype: Value) -> Value:
    return arrays.allocate(cx, new_shape(cx, shape), dtype_named(cx, dtype))


@intrinsic
def as_array(cx: Context, value: Value) -> Value:
    if not isinstance(value, Number | Array | Selection | Tuple) and cx.span is None:
        raise TypeError(f"expected an array or a number, not {kind_name(value)}")
    return value if isinstance(value, Selection) else array_of(cx, value, "the argument")


@intrinsic
def is_array(cx: Context, value: Value) -> Value:
    return boolean(isinstance(value, Array | Selection))


def _elements_of(cx: Context, value: Value) -> Array:
    return value.values if isinstance(value, Selection) else array_of(cx, value)


@intrinsic
def dtype_of(cx: Context, value: Value) -> Value:
    return dtype_value(_elements_of(cx, value).dtype)


def _zeros(cx: Context, value: Value) -> Value:
    if isinstance(value, Tuple):
        return Tuple(tuple(_zeros(cx, item) for item in value.items), value.named)
    return zero(value.dtype, value.weak) if isinstance(value, Number) else value


def _unknowns(value: Value) -> Value:
    if isinstance(value, Tuple):
        return Tuple(tuple(map(_unknowns, value.items)), value.named)
    return unknown(value.dtype, value.weak) if isinstance(value, Number) else value


def _tried(cx: Context, function: Value, *args: Value, sketch: bool = False) -> tuple[Region, Value | None]:
    """The call's code and result, which is None if it always raises."""
    result = None
    with cx.trial(sketch) as region, suppress(Unreachable):
        result = present(cx, cx.call(function, *args), "the function's result")
    return region, result


@intrinsic
def result_of(cx: Context, function: Value, *examples: Value) -> Value:
    _, result = _tried(cx, function, *map(_unknowns, examples), sketch=True)
    return _zeros(cx, result or (examples[0] if examples else NONE))


@intrinsic
def listed(cx: Context, items: Tuple) -> Value:
    return Tuple(items.items, listed=True)


@intrinsic
def named_like(cx: Context, model: Value, value: Value) -> Value:
    both = isinstance(model, Tuple) and isinstance(value, Tuple) and len(model.items) == len(value.items)
    return Tuple(value.items, model.named) if both else value  # type: ignore[attr-defined]


@intrinsic
def example(cx: Context, array: Value) -> Value:
    return zero(element_dtype(_elements_of(cx, array)))


def _as_it_is_now(cx: Context, function: Value) -> Callable[..., Value]:
    """Calls the function later, with what it captures fixed."""

    def copy(frame: Frame | None) -> Frame | None:
        return frame and replace(frame, variables=dict(frame.variables), enclosing=copy(frame.enclosing))

    fixed = (
        replace(function, enclosing=copy(function.enclosing)) if isinstance(function, Function) else function
    )
    then = state.current(cx)

    def call(*args: Value) -> Value:
        with state.as_it_was(cx, then):
            return cx.call(fixed, *args)

    return call


@intrinsic
def elementwise(cx: Context, function: Value, *operands: Value) -> Value:
    fixed = _as_it_is_now(cx, function)
    return broadcasting.elementwise(
        cx, lambda *numbers: present(cx, fixed(*numbers), "the function's result"), *operands
    )


@intrinsic
def generated(cx: Context, shape: Value, function: Value) -> Value:
    fixed = _as_it_is_now(cx, function)
    return broadcasting.generated(cx, new_shape(cx, shape), lambda index: fixed(*map(integer, index)))


@intrinsic
def grouped(cx: Context, array: Value, groups: Value) -> Value:
    return reshaping.grouped(cx, array_of(cx, array), constant_of(cx, groups))


@intrinsic
def unit_axis(cx: Context, array: Value) -> Value:
    return literal(arrays.unit_axis(array_of(cx, array)))


@intrinsic
def stored(cx: Context, array: Value) -> Value:
    return arrays.stored(cx, array_of(cx, array))


@intrinsic
def is_constant(cx: Context, value: Value) -> Value:
    return boolean(integer_of(cx, value).code == "const")


@intrinsic
def specialised(cx: Context, length: Value) -> Value:
    source = cx.input_extents.get(integer_of(cx, length)) if cx.loop_path[1:] else None
    if source and cx.inputs.small_length(*source) is not None:
        raise Retranslate(("small", source[0].number, source[1]))  # The array's shape then has a constant.
    return length


@intrinsic
def is_in_loop(cx: Context) -> Value:
    return boolean(len(cx.loop_path) > 1)


@intrinsic
def is_transpose(cx: Context, first: Value, second: Value) -> Value:
    if not (isinstance(first, View) and isinstance(second, View) and first.rank == second.rank):
        return boolean(False)
    order = [*range(first.rank - 2), first.rank - 1, first.rank - 2]
    alike = first.storage.buffer is second.storage.buffer and all(
        a.axis == (None if b.axis is None else order[b.axis])
        and same(a.start, b.start)
        and same(a.step, b.step)
        for a, b in zip(first.dims, second.dims, strict=True)
    )
    return boolean(alike and all(same(first.shape[n], second.shape[axis]) for n, axis in enumerate(order)))


@intrinsic
def is_flat(cx: Context, array: Value) -> Value:
    return boolean(isinstance(array, Selection) or reshaping.is_flat(cx, array_of(cx, array)))


@intrinsic
def planes(cx: Context, *given: Value) -> Value:
    return literal(layouts.planes(cx, [array_of(cx, array) for array in given]))


@intrinsic
def lies_anyhow(cx: Context, array: Value) -> Value:
    return boolean(isinstance(array, Array) and layouts.lies_anyhow(cx, array))


@intrinsic
def coalesced(cx: Context, reorders: Value, *given: Value) -> Value:
    return Tuple(tuple(layouts.coalesced(cx, [array_of(cx, a) for a in given], constant_of(cx, reorders))))


@intrinsic
def uninitialised_like(cx: Context, array: Value) -> Value:
    return layouts.allocate_like(cx, array_of(cx, array))


@intrinsic
def may_fault(cx: Context, array: Value) -> Value:
    traits = traits_of(array)
    return boolean(traits.checked or traits.wide)


@intrinsic
def keeps_to_dtype(cx: Context, array: Value) -> Value:
    traits = traits_of(array)
    source = next(part for part in arrays.ingredients(array) if not isinstance(part, Derived))
    fits = isinstance(source, View)
    if isinstance(source, Computed | Generated) and source.traits.limits:
        (least, most), (lowest, highest) = source.traits.limits, dtype_range(element_dtype(source))
        fits = lowest <= least and most <= highest
    return boolean(fits and not (traits.checked or traits.wide))


@intrinsic
def clashes(cx: Context, target: Value, source: Value) -> Value:
    return boolean(arrays.clashes(cx, array_of(cx, target), source))


@intrinsic
def may_share(cx: Context, target: Value, source: Value) -> Value:
    return boolean(arrays.reads_from(cx, traits_of(array_of(cx, source)), array_of(cx, target)))


@intrinsic
def converted(cx: Context, value: Value, dtype: Value) -> Value:
    target = dtype_named(cx, dtype)
    if isinstance(value, View) and value.dtype == target:
        return value
    return broadcasting.converted(cx, value, target)


@intrinsic
def selected(cx: Context, values: Value, keep: Value) -> Value:
    return Selection(array_of(cx, values), array_of(cx, keep), keep)


@intrinsic
def selection(cx: Context, array: Value) -> Value:
    return Tuple((array.values, array.keep) if isinstance(array, Selection) else (array, NONE))


@intrinsic
def evaluate(cx: Context, value: Value) -> None:
    for item in value.items if isinstance(value, Tuple) else ():
        evaluate(cx, item)
    for op in parts(value) if isinstance(value, Number) else ():
        cx.op("keep", op)


@intrinsic
def python_number(cx: Context, value: Value) -> Value:
    return conversions.python_number(cx, number_of(cx, value))


def _bit(cx: Context, bit: Value) -> Op:
    return cx.op("assume", integer_of(cx, bit), attr=(0, 63))


@intrinsic
def mark(cx: Context, flag: Value, bit: Value) -> Value:
    return integer(cx.op("mark", truth(cx, flag), _bit(cx, bit), kind=Kind.INT, attr=dtype_range("uint64")))


@intrinsic
def is_marked(cx: Context, word: Value, bit: Value) -> Value:
    return boolean(cx.op("marked", integer_of(cx, word), _bit(cx, bit), kind=Kind.BOOL))


@dataclass(eq=False, repr=False)
class _Cursor(Value):
    cell: Cell


@intrinsic
def cursor(cx: Context, start: Value) -> Value:
    made = _Cursor(Cell(Kind.INT, "cursor"))
    cx.set(made.cell, integer_of(cx, start))
    return made


@intrinsic
def position(cx: Context, cursor: _Cursor) -> Value:
    return integer(cx.extent(cx.get(cursor.cell)))


@intrinsic
def pack(cx: Context, target: View, cursor: _Cursor, limit: Value, value: Value, keep: Value) -> None:
    kept, number = truth(cx, keep), real_of(cx, value)
    if number.op.kind is Kind.INT and not cx.lies_in(number.op, dtype_range(target.dtype)):
        number = Scalar(cx.select(kept, number.op, 0), number.dtype)  # Only what is kept must fit.
    (stored,) = parts(convert(cx, number, target.dtype))
    cx.writes.append(target.storage.memory)
    cx.op("pack", target.storage.buffer, integer_of(cx, limit), stored, kept, attr=cursor.cell)


@intrinsic
def tally(cx: Context, table: View, place: Value, term: Value) -> None:
    cx.writes.append(table.storage.memory)
    cx.op(
        "store", table.storage.buffer, integer_of(cx, place), integer_of(cx, term), attr=Access(atomic="add")
    )


@dataclass(eq=False, repr=False)
class _Running(Value):
    fold: Fold
    start: Scalar


@intrinsic
def running(cx: Context, start: Value) -> Value:
    first = real_of(cx, start)
    made = _Running(Fold("prefix", first.op.kind), first)
    cx.op("open", first.op, attr=made.fold)
    return made


@intrinsic
def advance(cx: Context, running: _Running, value: Value) -> Value:
    kind = running.fold.kind
    return like(
        running.start, cx.op("fold", as_kind(cx, real_of(cx, value).op, kind), kind=kind, attr=running.fold)
    )


@intrinsic
def running_total(cx: Context, running: _Running) -> Value:
    return like(running.start, cx.op("total", attr=running.fold))


def _flat(value: Value) -> list[Number]:
    if isinstance(value, Tuple):
        return [number for item in value.items for number in _flat(item)]
    return [value] if isinstance(value, Number) else []


def _ops(value: Value) -> list[Op]:
    return [op for number in _flat(value) for op in parts(number)]


@intrinsic
def is_addition(cx: Context, function: Value, example: Value) -> Value:
    a, b = _unknowns(example), _unknowns(example)
    region, result = _tried(cx, function, a, b)
    if (
        not isinstance(result, Number)
        or not isinstance(example, Number)
        or len(region) != len(parts(example))
    ):
        return boolean(False)
    sums = zip(parts(result), _ops(a), _ops(b), strict=False)
    return boolean(all(total.code == "add" and set(total.args) == {x, y} for total, x, y in sums))


@intrinsic
def is_associative(cx: Context, function: Value, example: Value, with_nan: Value = boolean(True)) -> Value:  # noqa: B008
    a, b = _unknowns(example), _unknowns(example)
    region, result = _tried(cx, function, a, b)
    results = _ops(result or NONE)
    if isinstance(result, Tuple) != isinstance(a, Tuple) or [op.kind for op in results] != [
        op.kind for op in _ops(a)
    ]:
        return boolean(False)
    return boolean(cx.associative(region, _ops(a), _ops(b), results, constant_of(cx, with_nan)))


@intrinsic
def plain_folds(cx: Context, function: Value, state: Value, example: Value) -> Value:
    with cx.trial() as region, suppress(Unreachable):
        count = integer(cx.extent(integer_of(cx, unknown("int64"))))
        stored = [arrays.allocate(cx, (count.op,), number.dtype) for number in _flat(example)]
        values = Tuple(tuple(stored)) if isinstance(example, Tuple) else stored[0]
        evaluate(cx, cx.library("folds.left_fold", function, _unknowns(state), values, integer(0), count))
    return literal(tuple(op.attr.operator for op in ops(region, "open")) if cx.plain_fold(region) else ())


@intrinsic
def float_bits(cx: Context, value: Value) -> Value:
    op = real_of(cx, value).op
    return Scalar(cx.op("bits", op), "uint32" if op.kind is Kind.F32 else "uint64")


@intrinsic
def from_bits(cx: Context, bits: Value, dtype: Value) -> Value:
    target = dtype_named(cx, dtype)
    return Scalar(cx.op("from_bits", integer_of(cx, bits), kind=kind_of(target)), target)


@intrinsic
def likely(cx: Context, condition: Value) -> Value:
    return boolean(cx.op("likely", truth(cx, condition)))


@intrinsic
def where(cx: Context, condition: Value, if_true: Value, if_false: Value) -> Value:
    if isinstance(if_true, Tuple) and isinstance(if_false, Tuple):
        pairs = zip(if_true.items, if_false.items, strict=True)
        return Tuple(tuple(where(cx, condition, *pair) for pair in pairs), if_true.named)
    return choose(cx, truth(cx, condition), number_of(cx, if_true), number_of(cx, if_false))
