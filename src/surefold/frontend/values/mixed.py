"""Numbers that remember the class that they had before they were promoted, where paths met.

That costs a word beside each, so a kernel is first translated without. It is translated again if it turns out
to promote numbers in a way that its code could notice, as `found is False` does once `found` may be an int.
"""

import ast
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefold.frontend.context import Context, Retranslate
from surefold.frontend.values.conversions import BOOL, COMPLEX, FLOAT, category
from surefold.frontend.values.model import Instance, Number, Scalar, Value, parts
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import FLOATS, const
from surefold.support.heap_layout import IS_FLOAT, IS_NUMPYS, NOT_BOOL

UNIT = 8  # Beside the bits of a class: times of several units have met.
ANY_CLASS = NOT_BOOL | IS_FLOAT | IS_NUMPYS
EVERYWHERE, IN_ITEMS = (
    "numbers remember their classes",
    "items of containers remember their classes",
)  # Lessons.
_KEEPING_BOOLS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)
_KEEPING_INTEGERS = (ast.Add, ast.Sub, ast.Mult, ast.USub, ast.UAdd)
_EXACT_BITS = {Kind.F32: 24, Kind.F64: 53}


@dataclass(eq=False, repr=False, kw_only=True)
class Mixed(Scalar):
    was: Op  # Bits, which combine by `or` as promotion does. So a loop's is a reduction.
    is_mixed = True


def own_class(dtype: str, weak: bool) -> int:
    return (
        NOT_BOOL * (category(dtype) > BOOL) | IS_FLOAT * (category(dtype) >= FLOAT) | IS_NUMPYS * (not weak)
    )


def class_bits(number: Number) -> Op:
    return number.was if isinstance(number, Mixed) else const(own_class(number.dtype, number.weak))


def lacks(cx: Context, number: Number, bit: int) -> Op:
    return cx.op("eq", cx.op("and", class_bits(number), bit), 0)


def with_class(number: Number, was: Op) -> Number:
    if not isinstance(number, Scalar) or (
        was.code == "const" and was.attr == own_class(number.dtype, number.weak)
    ):
        return number
    return Mixed(number.op, number.dtype, number.weak, was=was)


def notice(cx: Context, bits: int) -> None:
    """The code here can tell apart classes that differ in these bits."""
    cx.noticed |= bits


def noticed_lessons(cx: Context) -> set[object]:
    return {EVERYWHERE} if cx.noticed & cx.heap.promoted else set()


def start_again_if_noticed(cx: Context) -> None:
    if noticed_lessons(cx) - cx.lessons:
        raise Retranslate(EVERYWHERE)


def meet(cx: Context, numbers: Sequence[Number], are_items: bool = False) -> bool:
    """Notes that the numbers come to share a type, and says whether they must remember their classes."""
    is_numbas = any(frame.declaration for frame in cx.frames[-1:]) or cx.inputs.function.declaration
    is_plain = not any(isinstance(n, Instance) or category(n.dtype) == COMPLEX for n in numbers)
    if is_numbas or not is_plain or not (are_items or cx.means_python):
        return False
    classes = [own_class(number.dtype, number.weak) for number in numbers]
    differing = functools.reduce(int.__or__, classes) ^ functools.reduce(int.__and__, classes)
    if (
        are_items
        and (differing or any(n.is_mixed for n in numbers))
        and any(k.is_typed for k in cx.heap.roots())
    ):
        return False  # Outside, their items have one type.
    cx.heap.promoted |= differing
    is_wanted = EVERYWHERE in cx.lessons or (are_items and IN_ITEMS in cx.lessons and differing & ~IS_NUMPYS)
    return bool(differing and is_wanted) or any(number.is_mixed for number in numbers)


def times_stay_apart(cx: Context, are_items: bool) -> bool:
    """Notes that times of several units meet. Code that counts their ticks needs a case for each."""
    cx.heap.promoted |= UNIT * (are_items or cx.means_python)
    return EVERYWHERE in cx.lessons and (are_items or cx.means_python)


def computed(cx: Context, syntax: type[ast.AST], operands: Sequence[Number], result: Number) -> Number:
    """The result of an operator, with the class that it has in Python."""
    if not (isinstance(result, Scalar) and cx.means_python):
        return result
    was = functools.reduce(functools.partial(cx.op, "or"), map(class_bits, operands))
    if result.dtype == "bool":
        return with_class(result, cx.op("and", was, IS_NUMPYS))
    if syntax is ast.Invert:  # It is `not` for a bool, and has no width for Python's int.
        (number,) = operands
        op = cx.select(lacks(cx, number, IS_NUMPYS), cx.op("xor", parts(number)[0], -1), result.op)
        op = cx.select(lacks(cx, number, NOT_BOOL), cx.op("and", op, 1), op)
        result = Scalar(op, result.dtype, result.weak)
    if result.op.kind not in FLOATS:
        return with_class(result, was if syntax in _KEEPING_BOOLS else cx.op("or", was, NOT_BOOL))
    has_float = any(category(n.dtype) >= FLOAT and not n.is_mixed for n in operands)
    # The test below would read a parallel loop's running total, and so change how that is grouped.
    if has_float or syntax not in _KEEPING_INTEGERS or cx.trusted or cx.pranges:
        return with_class(result, cx.op("or", was, NOT_BOOL | IS_FLOAT))
    unsigned = cx.op("add", result.op, const(0.0, result.op.kind))  # No integer is -0.
    op = cx.select(cx.op("eq", cx.op("and", was, IS_FLOAT), 0), unsigned, result.op)
    made = with_class(Scalar(op, result.dtype, result.weak), cx.op("or", was, NOT_BOOL))
    limit = const(2.0 ** _EXACT_BITS[result.op.kind], result.op.kind)
    is_exact = cx.op(
        "or", cx.op("not", lacks(cx, made, IS_FLOAT)), cx.op("lt", cx.op("abs", result.op), limit)
    )
    problem = "this integer shares a type with floats, which cannot hold it exactly: convert it with float()"
    cx.require(is_exact, "overflow", "OverflowError", problem)
    return made


def chosen(cx: Context, is_second: Op, first: Number, second: Number, result: Number) -> Number:
    return with_class(result, cx.select(is_second, class_bits(second), class_bits(first)))


def possible_classes(number: Mixed) -> dict[int, type]:
    """By their bits."""
    own = np.dtype(number.dtype).type
    ladder = [(0, bool, np.bool_), (NOT_BOOL, int, np.int64), (NOT_BOOL | IS_FLOAT, float, own)]
    found: dict[int, type] = {}
    for step, (bits, pythons, numpys) in enumerate(ladder[: category(number.dtype) + 1]):
        found[bits] = pythons
        if not number.weak:
            found[bits | IS_NUMPYS] = own if step == category(number.dtype) else numpys
    return found


def is_among(values: Sequence[Value]) -> bool:
    return any(value.is_mixed for value in values)
