"""Broadcasting, and unevaluated arrays of a function over elements."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from surefold.frontend.arrays.elements import (
    any_element,
    array_of,
    element,
    evaluated,
    limits_of,
    map_operands,
    rearranged,
    rearranged_view,
    shape_template,
    spilled,
    traits_of,
    unit_axis,
    viewed,
)
from surefold.frontend.context import INT64, MOST_SHOWN, Context, Unreachable
from surefold.frontend.values.conversions import convert, zero
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    ONE,
    ZERO,
    Array,
    Computed,
    Container,
    Derived,
    Dim,
    Generated,
    Index,
    Number,
    Selection,
    Traits,
    Value,
    View,
    whole,
)
from surefold.ir.nodes import If, Kind, Op
from surefold.ir.operations import is_const, same
from surefold.ir.walk import ops, read_memories

CHEAP = 12  # Operations per element that cost less to repeat than to store.
_GROWING = ("add", "sub", "mul", "shl", "neg", "abs", "floordiv")


def is_one(cx: Context, extent: Op) -> bool | None:
    """None if only the running code can tell."""
    if extent in cx.input_extents:
        return cx.inputs.is_one(*cx.input_extents[extent])
    return bool(extent.attr == 1) if extent.code == "const" else None


def _can_stretch(cx: Context, extent: Op, target: Op) -> Op:
    if same(extent, target) or (one := is_one(cx, extent)):
        return cx.every()
    equal = cx.op("eq", extent, target)
    return equal if one is False else cx.op("or", equal, cx.op("eq", extent, 1))


def _joined(cx: Context, a: Op, b: Op) -> Op:
    if same(a, b) or is_const(b, 1):
        return a
    if is_const(a, 1):
        return b
    a_one, b_one = is_one(cx, a), is_one(cx, b)
    if a_one or b_one:
        return b if a_one else a
    if a_one is None and b_one is None:
        return cx.select(cx.op("eq", a, 1), b, a)
    return b if a_one is None or b.code == "const" else a


def _fits(cx: Context, given: Index, shape: Index) -> Op:
    return cx.every(*(_can_stretch(cx, n, m) for n, m in zip(given[::-1], shape[::-1], strict=False)))


def broadcast(cx: Context, arrays: Sequence[Array]) -> list[Array]:
    shape = arrays[0].shape
    for array in arrays[1:]:
        rank = max(len(shape), array.rank)
        padded = [(ONE,) * (rank - len(s)) + s for s in (shape, array.shape)]
        joined = tuple(_joined(cx, a, b) for a, b in zip(*padded, strict=True))
        message = (
            f"shapes {shape_template(len(shape))} and {shape_template(array.rank)} do not broadcast together"
        )
        agree = cx.every(_fits(cx, shape, joined), _fits(cx, array.shape, joined))
        require_shapes(cx, agree, message, shape, array.shape)
        shape = joined
    stretched = {array: _stretched(cx, array, shape) for array in dict.fromkeys(arrays)}
    return [stretched[array] for array in arrays]


def require_shapes(
    cx: Context, condition: Op, message: str, *shapes: Index, action: str = "ValueError"
) -> None:
    values = [extent for shape in shapes for extent in shape]
    if len(values) > MOST_SHOWN:
        message, values = message.replace("{}", "_"), []
    cx.require(condition, "shape", action, message, *values)


def broadcast_to(cx: Context, array: Array, shape: Index) -> Array:
    """Extra leading axes of length one are dropped, as an assignment drops them."""
    extra = max(array.rank - len(shape), 0)
    message = f"cannot broadcast shape {shape_template(array.rank)} to {shape_template(len(shape))}"
    require_shapes(cx, _fits(cx, array.shape, (ONE,) * extra + shape), message, array.shape, shape)
    if extra:
        dims = (Dim(ZERO),) * extra + tuple(map(whole, range(len(shape))))
        array = rearranged(cx, array, array.shape[extra:], dims)
    return _stretched(cx, array, shape)


def reusable(cx: Context, array: Array) -> Array:
    """For a user that may read an element many times: the array, stored if it is costly to compute."""
    return array_of(cx, spilled(cx, array)) if traits_of(array).cost > CHEAP else array


def rehearse_if_empty(cx: Context, array: Array, extents: Index) -> None:
    """Its elements may raise, even if they are repeated along an axis of length zero and so never read."""
    is_used = cx.every(*(cx.op("lt", 0, extent) for extent in extents if extent not in array.shape))
    if not is_const(is_used, True):
        with cx.into([]) as unused, suppress(Unreachable):
            cx.library("maps.rehearse", array)
        cx.add(If(cx.op("likely", is_used), [], unused))


def _stretched(cx: Context, array: Array, shape: Index) -> Array:
    if array.rank == len(shape) and all(a is b for a, b in zip(array.shape, shape, strict=True)):
        return array
    lead = len(shape) - array.rank
    ones = [not same(n, m) and is_one(cx, n) for n, m in zip(array.shape, shape[lead:], strict=True)]
    if array.rank and (lead or any(ones)):
        array = reusable(cx, array)
    if not cx.trusted and traits_of(array).checked:
        grown = (m for one, m in zip(ones, shape[lead:], strict=True) if one is not False)
        rehearse_if_empty(cx, array, (*shape[:lead], *grown))
    if None in ones:
        fitted = tuple(
            m if one is None else n for one, n, m in zip(ones, array.shape, shape[lead:], strict=True)
        )
        full = [
            cx.op("likely", cx.op("eq", n, m)) if one is None else None
            for one, n, m in zip(ones, array.shape, fitted, strict=True)
        ]
        array = _stretched_if_short(cx, array, fitted, full)
    dims = tuple(Dim(ZERO) if one else whole(lead + axis) for axis, one in enumerate(ones))
    return rearranged(cx, array, shape, dims)


def _stretched_if_short(cx: Context, array: Array, shape: Index, full: list[Op | None]) -> Array:
    def make(view: View) -> View:
        dims = (Dim(ZERO, k, cx.select(test, 1, 0)) if test else whole(k) for k, test in enumerate(full))
        return rearranged_view(cx, view, shape, tuple(dims))

    def locate(index: Index) -> Index:
        return tuple(
            i if test is None else cx.select(test, i, ZERO) for i, test in zip(index, full, strict=True)
        )

    if isinstance(array, Computed):
        result: Array = map_operands(array, shape, lambda part: _stretched_if_short(cx, part, shape, full))
    else:
        result = Derived(shape, array.dtype, array, locate, unit=unit_axis(array))
    return viewed(result, array, make)


def examine(cx: Context, compute: Callable[[], Value]) -> tuple[str, Traits]:
    """The dtype and traits of the number that `compute` gives."""
    result = zero("float64")  # Of a function that always raises.
    with cx.trial(sketch=True) as region:
        with suppress(Unreachable):
            result = _element_result(cx, compute())
        left_out = cx.sketched or 0
    found = list(ops(region))
    return result.dtype, Traits(
        len(found) + left_out,
        any(op.effects.may_raise or op.effects.in_order or op.effects.allocates for op in found),
        any(op.code in _GROWING and op.kind is Kind.INT and not cx.lies_in(op, INT64) for op in found),
        frozenset(read_memories(found)),
        limits_of(cx, result),
    )


def _element_result(cx: Context, value: Value) -> Number:
    if not isinstance(value, Number):
        raise cx.type_error(
            f"a function that is applied to each element must return one number, not {kind_name(value)}",
            "make every path return a number; to fill several arrays, write a kernel with a loop",
        )
    return value


def elementwise(cx: Context, function: Callable[..., Value], *operands: Value) -> Value:
    """`function` of numbers, applied at once if no operand is an array."""
    if all(isinstance(operand, Number) for operand in operands):
        return function(*operands)
    shaped = [operand for operand in operands if not isinstance(operand, Number)]
    first = shaped[0]
    if isinstance(first, Selection) and all(
        isinstance(s, Selection) and s.mask is first.mask for s in shaped
    ):
        values = elementwise(cx, function, *(s.values if isinstance(s, Selection) else s for s in operands))
        return Selection(array_of(cx, values), first.keep, first.mask)
    made = {operand: array_of(cx, operand, "an operand") for operand in dict.fromkeys(shaped)}
    arrays = dict(zip(made, broadcast(cx, list(made.values())), strict=True))
    inputs = tuple(operand if isinstance(operand, Number) else arrays[operand] for operand in operands)
    if not arrays[first].rank and not cx.trusted:  # As in NumPy, the result is a scalar.
        return function(*(a if isinstance(a, Number) else element(cx, a, ()) for a in inputs))
    samples = [a if isinstance(a, Number) else any_element(a) for a in inputs]
    dtype, traits = examine(cx, lambda: function(*samples))
    shape = arrays[first].shape
    return Computed(
        shape, dtype, lambda *numbers: _element_result(cx, function(*numbers)), inputs, traits, cx.span
    )


def any_index(cx: Context, shape: Index) -> Index:
    """An index for a trial."""
    return tuple(Op("input", Kind.INT, attr=(-1, 0, cx.interval(extent)[1])) for extent in shape)


def generated(cx: Context, shape: Index, function: Callable[[Index], Value]) -> Generated:
    dtype, traits = examine(cx, lambda: function(any_index(cx, shape)))
    return Generated(shape, dtype, lambda index: _element_result(cx, function(index)), traits, cx.span)


def converted(cx: Context, value: Value, dtype: str) -> Value:
    """A number or an unevaluated array, converted as a store would."""
    return elementwise(cx, lambda number: convert(cx, number, dtype), value)


def within_dtype(cx: Context, value: Value) -> Value:
    """An unevaluated array whose integers must fit its dtype, as they must once it is named or returned."""
    if isinstance(value, Container):
        return value.holding(within_dtype(cx, value.array))
    array = value.values if isinstance(value, Selection) else value
    exact = isinstance(array, Computed | Generated | Derived) and array.dtype[0] in "iu"
    if not exact or not isinstance(array, Array):
        return value
    if not array.rank:  # As a function of its one element it would become a scalar.
        return evaluated(cx, value)
    fitted = converted(cx, value, array.dtype)
    return replace(fitted, viewing=array.viewing) if isinstance(fitted, Array) else fitted
