"""Python's operators, on every kind of value."""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from surefold.frontend.arrays.broadcasting import elementwise
from surefold.frontend.arrays.elements import array_of, element, evaluated
from surefold.frontend.arrays.indexing import checked_index, get_item, sliced
from surefold.frontend.arrays.sharing import is_same_array
from surefold.frontend.context import CompileIndexError, Context, Unreachable
from surefold.frontend.statements.merges import branch
from surefold.frontend.table import implements
from surefold.frontend.values import arithmetic
from surefold.frontend.values.classes import special_method
from surefold.frontend.values.conversions import integer_of, is_nonzero
from surefold.frontend.values.model import (
    FALSE,
    NONE,
    TRUE,
    ZERO,
    Array,
    Constant,
    Counted,
    Function,
    Maybe,
    Number,
    Poison,
    Scalar,
    Selection,
    Slice,
    Tuple,
    Value,
    View,
    boolean,
    integer,
    kind_name,
)
from surefold.frontend.values.objects import can_pin, constant_of, literal
from surefold.frontend.values.text import is_text, joined, percent_formatted, text_of
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import const
from surefold.support.abi import MAX_EXTENT

Numeric = Number | Array | Selection
# The syntax, its symbol, its function in `operator`, and its meaning on numbers.
_OPERATORS: dict[type[ast.AST], tuple[str, Any, Callable[..., Number]]] = {
    ast.Add: ("+", operator.add, arithmetic.add),
    ast.Sub: ("-", operator.sub, arithmetic.subtract),
    ast.Mult: ("*", operator.mul, arithmetic.multiply),
    ast.Div: ("/", operator.truediv, arithmetic.divide),
    ast.FloorDiv: ("//", operator.floordiv, arithmetic.floor_divide),
    ast.Mod: ("%", operator.mod, arithmetic.remainder),
    ast.Pow: ("**", operator.pow, arithmetic.power),
    ast.BitAnd: ("&", operator.and_, arithmetic.bitwise_and),
    ast.BitOr: ("|", operator.or_, arithmetic.bitwise_or),
    ast.BitXor: ("^", operator.xor, arithmetic.bitwise_xor),
    ast.LShift: ("<<", operator.lshift, arithmetic.left_shift),
    ast.RShift: (">>", operator.rshift, arithmetic.right_shift),
    ast.Eq: ("==", operator.eq, arithmetic.equal),
    ast.NotEq: ("!=", operator.ne, arithmetic.not_equal),
    ast.Lt: ("<", operator.lt, arithmetic.less),
    ast.LtE: ("<=", operator.le, arithmetic.less_equal),
    ast.Gt: (">", operator.gt, arithmetic.greater),
    ast.GtE: (">=", operator.ge, arithmetic.greater_equal),
    ast.USub: ("-", operator.neg, arithmetic.negative),
    ast.UAdd: ("+", operator.pos, arithmetic.positive),
    ast.Invert: ("~", operator.invert, arithmetic.invert),
}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def apply(syntax: type[ast.AST], cx: Context, /, *operands: Value) -> Value:
    if not all(isinstance(operand, Numeric) for operand in operands) and (own := _own(cx, syntax, operands)):
        return own
    if syntax is ast.MatMult:
        return cx.library("products.matmul", *(array_of(cx, operand) for operand in operands))
    symbol, _, lower = _OPERATORS[syntax]
    if all(isinstance(operand, Number) for operand in operands):
        return lower(cx, *operands)
    shaped = any(isinstance(operand, Array | Selection) for operand in operands)
    if shaped and all(isinstance(operand, Numeric | Tuple) for operand in operands):
        return elementwise(cx, functools.partial(lower, cx), *operands)
    if len(operands) == 2 and (found := _on_objects(cx, syntax, *operands)):
        return found
    cure = "put numbers in a message with an f-string" if any(map(is_text, operands)) else ""
    raise cx.type_error(f"cannot apply {symbol} to {' and '.join(map(kind_name, operands))}", cure)


for _syntax, (_symbol, _function, _lower) in _OPERATORS.items():
    implements(_function)(functools.partial(apply, _syntax))
implements(operator.matmul)(functools.partial(apply, ast.MatMult))


def name_of(syntax: type[ast.AST]) -> str:
    """As in the name of its special method."""
    return "matmul" if syntax is ast.MatMult else str(_OPERATORS[syntax][1].__name__).rstrip("_")


def _own(cx: Context, syntax: type[ast.AST], operands: tuple[Value, ...]) -> Value | None:
    """The result, if an operand's class gives the operator a meaning of its own."""
    name = name_of(syntax)
    if found := special_method(cx, f"__{name}__", *operands):
        return found
    if len(operands) == 2 and not isinstance(operands[0], Array | Selection):
        found = special_method(cx, f"__{_MIRRORED.get(name, f'r{name}')}__", *operands[::-1])
    if not found and name == "ne" and (equal := _own(cx, ast.Eq, operands)):
        return boolean(cx.op("not", truth(cx, equal)))
    return found


def _on_objects(cx: Context, syntax: type[ast.AST], a: Value, b: Value) -> Value | None:
    if syntax in (ast.Eq, ast.NotEq):
        return boolean(equals(cx, a, b) if syntax is ast.Eq else cx.op("not", equals(cx, a, b)))
    if isinstance(a, Tuple) and isinstance(b, Tuple):
        if syntax is ast.Add:
            return Tuple(a.items + b.items)
        return boolean(_in_order(cx, syntax, a, b)) if issubclass(syntax, ast.cmpop) else None
    if syntax is ast.Mult and (isinstance(a, Tuple) or isinstance(b, Tuple)):
        items, count = (a, b) if isinstance(a, Tuple) else (b, a)
        integer_of(cx, count, "the count of a repeated tuple")
        times = constant_of(cx, count, "the count of a repeated tuple")
        items = items if cx.trusted else evaluated(cx, items)  # Each place holds the same array.
        return Tuple(items.items * times) if isinstance(items, Tuple) and times <= 4096 else None
    if syntax is ast.Mod and isinstance(a, Constant) and isinstance(a.value, str):
        return percent_formatted(cx, a.value, b.items if isinstance(b, Tuple) else (b,))
    if syntax is ast.Add and is_text(a) and is_text(b):
        if isinstance(a, Constant) and isinstance(b, Constant):
            return Constant(a.value + b.value)
        return joined((text_of(cx, a), text_of(cx, b)))
    if syntax is ast.BitOr and all(isinstance(c, Constant) and isinstance(c.value, type) for c in (a, b)):
        return Tuple((a, b))  # For `isinstance`.
    return None


def equals(cx: Context, a: Value, b: Value) -> Op:
    if isinstance(a, Tuple) and isinstance(b, Tuple) and len(a.items) == len(b.items):
        return cx.every(*(equals(cx, x, y) for x, y in zip(a.items, b.items, strict=True)))
    if isinstance(a, Numeric) and isinstance(b, Numeric):
        return truth(cx, apply(ast.Eq, cx, a, b))
    if isinstance(a, Constant) and isinstance(b, Constant):
        return const(bool(a.value == b.value))
    if is_text(a) and is_text(b):
        raise cx.error("cannot compare a string that has numbers in it", "compare the numbers")
    return is_same_object(cx, a, b)


def _in_order(cx: Context, syntax: type[ast.AST], a: Tuple, b: Tuple) -> Op:
    result = const(_OPERATORS[syntax][1](len(a.items), len(b.items)))
    for x, y in reversed(list(zip(a.items, b.items, strict=False))):
        result = cx.select(equals(cx, x, y), result, truth(cx, apply(syntax, cx, x, y)))
    return result


def is_same_object(cx: Context, a: Value, b: Value) -> Op:
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Maybe) and other is NONE:
            return cx.op("not", one.present)
    if isinstance(a, Constant) and isinstance(b, Constant):
        return const(a.value is b.value)
    if isinstance(a, Function) and isinstance(b, Function):
        return const(a.node is b.node and a.home is b.home)
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        if "bool" not in (a.dtype, b.dtype):
            raise cx.error("`is` cannot compare numbers", "use ==")
        return cx.op("eq", a.op, b.op) if a.dtype == b.dtype and a.weak and b.weak else FALSE
    if a in cx.slots and b in cx.slots:
        return const(cx.inputs.are_same(cx.slots[a], cx.slots[b]))
    return const(is_same_array(cx, a, b) if isinstance(a, View) and isinstance(b, View) else a is b)


def contains(cx: Context, container: Value, item: Value) -> Op:
    if isinstance(container, Tuple):
        return functools.reduce(
            lambda found, x: cx.op("or", found, equals(cx, item, x)), container.items, FALSE
        )
    if isinstance(container, Counted):
        if container.item is integer and isinstance(item, Scalar) and item.op.kind is Kind.INT:
            return cx.op("and", cx.op("le", container.start, item.op), cx.op("lt", item.op, container.stop))
        return truth(cx, cx.library("iterables.contains", container, item))
    if isinstance(container, Array | Selection):
        return truth(cx, cx.library("reductions.any", apply(ast.Eq, cx, container, item)))
    if isinstance(container, Constant) and isinstance(container.value, str) and is_text(item):
        return const(constant_of(cx, item) in container.value)
    raise cx.type_error(
        f"`in` cannot search {kind_name(container)}", "search a tuple or an array, or compare"
    )


def truth(cx: Context, value: Value) -> Op:
    if isinstance(value, Number):
        return is_nonzero(cx, value)
    if isinstance(value, Maybe):
        return cx.op("and", value.present, truth(cx, value.value))
    if isinstance(value, Array) and value.rank == 0:
        return is_nonzero(cx, element(cx, value, ()))
    if isinstance(value, Array | Selection):
        array = array_of(cx, value)
        message = "the truth of an array of {} elements is ambiguous: use .any(), .all(), & or |"
        cx.require(cx.op("eq", cx.size(array.shape), 1), "shape", "ValueError", message, cx.size(array.shape))
        return is_nonzero(cx, element(cx, array, (ZERO,) * array.rank))
    if own := special_method(cx, "__bool__", value) or special_method(cx, "__len__", value):
        return truth(cx, own)
    if isinstance(value, Tuple):
        return const(bool(value.items))
    if isinstance(value, Constant) and isinstance(value.value, dict | set):
        raise cx.error(f"a kernel cannot use {kind_name(value)}", "pass what it needs as arguments")
    return const(bool(value.value)) if isinstance(value, Constant) else TRUE


def subscript(cx: Context, base: Value, index: Value, name: str) -> Value:
    if isinstance(base, Array | Selection):
        return get_item(cx, array_of(cx, base), index, name)
    if isinstance(base, Tuple):
        return tuple_item(cx, base, index, name)
    if isinstance(base, Constant) and isinstance(base.value, bytes):
        position = _constant_index(cx, index, "a string of bytes")
        if isinstance(position, int) and not -len(base.value) <= position < len(base.value):
            raise cx.error(f"{position} is outside a string of {len(base.value)}", kind=CompileIndexError)
        return literal(base.value[position])
    if isinstance(base, Counted):
        return _counted_part(cx, base, index, name)
    if isinstance(base, Constant) and base.value is np.s_:
        return index
    if isinstance(base, Constant) and isinstance(base.value, dict):
        raise cx.error("a kernel cannot use a dict", "pass its values as arguments, or use a named tuple")
    raise cx.type_error(f"cannot index {name}, which is {kind_name(base)}")


def _counted_part(cx: Context, items: Counted, index: Value, name: str) -> Value:
    count = cx.at_least_zero(cx.op("sub", items.stop, items.start))
    if not isinstance(index, Slice):
        op = integer_of(cx, index, "an index")
        return items.item(cx.op("add", checked_index(cx, op, count, f"{name}[{{}}]", (op,)), items.start))
    cx.require(cx.op("le", count, MAX_EXTENT), "raise", "OverflowError", "this range is too long to slice")
    dim, length = sliced(cx, index, cx.extent(count), 0)
    first = cx.op("add", dim.start, items.start)
    return Counted(ZERO, length, lambda k: items.item(cx.op("add", cx.op("mul", k, dim.step), first)))


def _constant_index(cx: Context, index: Value, of: str = "a tuple whose items differ in type") -> Any:
    if isinstance(index, Slice):
        bounds = index.start, index.stop, index.step
        return slice(*(constant_of(cx, bound, "the slice of a tuple or string") for bound in bounds))
    integer_of(cx, index, "an index")
    return constant_of(cx, index, f"the index of {of}")


def tuple_item(cx: Context, base: Tuple, index: Value, name: str) -> Value:
    items = base.items
    if isinstance(index, Slice):
        return Tuple(items[_constant_index(cx, index)])
    op = integer_of(cx, index, "a tuple's index")
    alike = len({kind_name(item) for item in items}) == 1 and isinstance(items[0], Number | Array | Tuple)
    if op.code == "const" or (can_pin(cx, op) and (cx.trusted or not alike)) or not items:
        position = _constant_index(cx, index)
        if not -len(items) <= position < len(items):
            problem = f"{name}[{position}] is outside a tuple of {len(items)}"
            if op.code == "const":
                raise cx.error(problem.format(), kind=CompileIndexError)
            cx.require(FALSE, "bounds", "IndexError", problem)
            raise Unreachable
        found: Value = items[position]
        return found
    if not cx.trusted:
        op = checked_index(cx, op, const(len(items)), f"{name}[{{}}]", (op,))
    return chosen_item(cx, base, op)


def chosen_item(cx: Context, base: Tuple, position: Op) -> Value:
    """The item at a position that is in bounds, and known only as the code runs."""

    def among(low: int, high: int) -> Value:
        if high - low == 1:
            return evaluated(cx, base.items[low])
        middle = (low + high) // 2
        return branch(
            cx, cx.op("lt", position, middle), lambda: among(low, middle), lambda: among(middle, high)
        )

    item = among(0, len(base.items))
    if isinstance(item, Poison):
        raise cx.type_error(
            f"the item chosen from this tuple {item.problem}", "use a constant index, or a for loop"
        )
    return item
