"""Python's operators, on every kind of value."""

import ast
import enum
import functools
import operator
from collections.abc import Callable
from types import UnionType
from typing import Any

import numpy as np

from surefold.frontend.arrays.broadcasting import elementwise
from surefold.frontend.arrays.elements import array_of, element, evaluated, noting_masks
from surefold.frontend.columns import elements
from surefold.frontend.columns.model import Column, Element, Table
from surefold.frontend.context import Context, Unreachable
from surefold.frontend.control import faults
from surefold.frontend.heap import namespaces, uses
from surefold.frontend.heap.methods import is_builtin, is_held_tuple
from surefold.frontend.statements.merges import branch
from surefold.frontend.strings.model import String, as_string, folded, is_data, is_label, is_text
from surefold.frontend.table import implements
from surefold.frontend.values import arithmetic, containers, mixed
from surefold.frontend.values.classes import class_of, is_instance, own_function, special_method
from surefold.frontend.values.conversions import integer_of, is_nonzero
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.identity import is_same_object, tested
from surefold.frontend.values.model import (
    FALSE,
    NONE,
    TRUE,
    ZERO,
    Array,
    Constant,
    Container,
    Counted,
    Function,
    Instance,
    Iterator,
    Keywords,
    Maybe,
    Method,
    Number,
    Poison,
    Raised,
    Scalar,
    Selection,
    Slice,
    Text,
    Tuple,
    Value,
    boolean,
    integer,
    parts,
)
from surefold.frontend.values.objects import ABSENT, constant_of, literal
from surefold.frontend.values.python_types import MIRRORED, defined, definer, is_fixed, is_string
from surefold.frontend.values.text import joined, percent_formatted, text_of
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import FLOATS, const
from surefold.language import containers as rules
from surefold.library.python.items import NAN_HAS_NO_IDENTITY
from surefold.support.heap_layout import IS_NUMPYS, NOT_BOOL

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


_OF_MASKS = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)


def apply(syntax: type[ast.AST], cx: Context, /, *operands: Value) -> Value:
    if (
        syntax is not ast.Invert
        and type(operands[0]) is type(operands[-1]) is Scalar
        and not cx.handlers
        and syntax in _OPERATORS
    ):
        return _OPERATORS[syntax][2](cx, *operands)  # By far the commonest case.
    if any(map(is_builtin, operands)):
        operands = uses.operands(cx, operands, is_product=syntax is ast.Mult)
    if any(map(is_text, operands)) and _need_letters(syntax, operands):
        operands = tuple(
            as_string(cx, each) if is_text(each) or is_label(each) else each for each in operands
        )
    if syntax in _OPERATORS and _are_times(operands):
        return cx.library("over_columns.map", Constant(_OPERATORS[syntax][1]), *operands)
    if not all(isinstance(operand, Numeric) for operand in operands) and (own := _own(cx, syntax, operands)):
        return own
    if any(isinstance(operand, Container) for operand in operands):
        return containers.operator(cx, name_of(syntax), operands, functools.partial(apply, syntax, cx))
    if containers.among(operands) and any(isinstance(operand, Array | Selection) for operand in operands):
        operands = tuple(containers.as_array(cx, operand) for operand in operands)
    if syntax is ast.MatMult:
        return cx.library("products.matmul", *(array_of(cx, operand) for operand in operands))
    symbol, _, lower = _OPERATORS[syntax]
    if all(isinstance(operand, Number) for operand in operands):
        if cx.handlers:
            faults.before_operator(cx, syntax, operands)
        result = lower(cx, *operands)
        if cx.handlers:
            faults.after_operator(cx, syntax, operands, result)
        if Instance in map(type, operands):
            return _with_class(cx, syntax, operands, result)
        if syntax is ast.Invert and not cx.trusted:
            mixed.notice(cx, NOT_BOOL | IS_NUMPYS * (result.dtype[0] == "u"))
        return mixed.computed(cx, syntax, operands, result) if mixed.is_among(operands) else result  # type: ignore[arg-type]
    shaped = any(isinstance(operand, Array | Selection) for operand in operands)
    if shaped and all(isinstance(operand, Numeric | Tuple) for operand in operands):
        array = elementwise(cx, functools.partial(lower, cx), *operands)
        if syntax is ast.Pow and (is_square := _squares_a_mask(cx, *operands)):
            return branch(cx, is_square, lambda: cx.call(Constant(np.square), operands[0]), lambda: array)
        return noting_masks(cx, array, operands) if syntax in _OF_MASKS else array
    if len(operands) == 2 and (found := _on_objects(cx, syntax, *operands)):
        return found
    cure = "put numbers in a message with an f-string" if any(map(is_text, operands)) else ""
    cure = next((operand.cure for operand in operands if isinstance(operand, Table | Column)), cure)
    raise cx.type_error(f"cannot apply {symbol} to {' and '.join(map(kind_name, operands))}", cure)


for _syntax, (_symbol, _function, _lower) in _OPERATORS.items():
    implements(_function)(functools.partial(apply, _syntax))
implements(operator.matmul)(functools.partial(apply, ast.MatMult))


def _squares_a_mask(cx: Context, base: Value, exponent: Value) -> Op | None:
    """NumPy takes `array ** 2` for `np.square`, which makes bools int8."""
    values = base.values if isinstance(base, Selection) else base
    is_mask = (
        isinstance(values, Array) and values.dtype == "bool" and not (cx.trusted or cx.frame.declaration)
    )
    is_int = type(exponent) is Scalar and (exponent.dtype, exponent.weak) == ("int64", True)
    return cx.op("eq", integer_of(cx, exponent), 2) if is_mask and is_int else None


def _are_times(operands: tuple[Value, ...]) -> bool:
    """Whether an array of NumPy's times meets NumPy's values, or an array of numbers meets one time."""
    arrays = [each.keys if isinstance(each, Column) and each.is_numpys else each for each in operands]
    are_numpys = all(
        isinstance(a, Number | Array) or (isinstance(a, Element) and a.kind == "time") for a in arrays
    )
    has_times = any(isinstance(each, Column | Element) for each in operands)
    return are_numpys and has_times and any(isinstance(each, Array) and each.rank for each in arrays)


def _need_letters(syntax: type[ast.AST], operands: tuple[Value, ...]) -> bool:
    """Whether the strings among them cannot stay constants or messages."""
    if any(isinstance(operand, String) for operand in operands):
        return syntax is not ast.Mod
    if syntax in (ast.Eq, ast.NotEq):
        return all(map(is_text, operands)) and any(isinstance(operand, Text) for operand in operands)
    return syntax is ast.Mult or (issubclass(syntax, ast.cmpop) and all(map(is_text, operands)))


def _with_class(cx: Context, syntax: type[ast.AST], operands: tuple[Value, ...], result: Number) -> Value:
    """Arithmetic on a subclass of a number gives a plain number, but flags combine into flags."""
    if not isinstance(result, Scalar) or not result.weak:
        return result
    origins = [n.origin for n in operands if isinstance(n, Instance)]
    origin = next((each for each in origins if each.kind is None or each.is_a(enum.Flag)), None)
    op = result.op
    if origin is None or syntax not in (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert):
        return Scalar(op, result.dtype, weak=True)
    if syntax is ast.Invert:  # The answer depends on the other members, and on the version of Python.
        flag = class_of(cx, operands[0])(constant_of(cx, operands[0], "a flag under ~"))
        op = const(int(~flag))
    elif origin.kind:
        cx.limit(cx.not_negative(op), "ValueError", "in a kernel, a flag cannot be {}", op)
    return Instance(op, result.dtype, weak=True, origin=origin)


def name_of(syntax: type[ast.AST]) -> str:
    """As in the name of its special method."""
    return "matmul" if syntax is ast.MatMult else str(_OPERATORS[syntax][1].__name__).rstrip("_")


def _own(cx: Context, syntax: type[ast.AST], operands: tuple[Value, ...]) -> Value | None:
    """The result, if an operand's class gives the operator a meaning of its own, in Python's order."""
    name = name_of(syntax)
    if found := elements.operator(cx, name, operands):
        return found
    if len(operands) == 1:
        return special_method(cx, f"__{name}__", *operands)
    a, b = operands
    forward, backward = f"__{name}__", f"__{MIRRORED.get(name, f'r{name}')}__"
    attempts = [(a, forward, b), (b, backward, a)]
    if isinstance(a, Array | Selection | Number) and not (isinstance(a, Number) and a.weak or is_builtin(b)):
        if not _numpy_defers(cx, a, b, backward):
            return None
    elif _has_class(a) and _has_class(b):
        left, right = class_of(cx, a), class_of(cx, b)
        if left is right and name not in MIRRORED:
            del attempts[1]
        overrides = name in MIRRORED or defined(left, backward) is not defined(right, backward)
        if left in right.__mro__[1:] and overrides:
            attempts.reverse()
    for receiver, method, other in attempts:
        if found := special_method(cx, method, receiver, other):
            return found
        if name == "ne" and is_builtin(receiver) and (equal := special_method(cx, "__eq__", receiver, other)):
            return boolean(cx.op("not", truth(cx, equal)))
        if name not in MIRRORED or not _has_class(receiver):
            continue
        base = definer(class_of(cx, receiver), method)
        if (
            base in (tuple, str)
            and issubclass(class_of(cx, other), base or object)
            and not is_held_tuple(other)
        ):
            return None
        if name == "ne" and base is object and (equal := special_method(cx, "__eq__", receiver, other)):
            return boolean(cx.op("not", truth(cx, equal)))
    return None


def _has_class(value: Value) -> bool:
    return isinstance(value, Constant | Tuple) or is_instance(value)


def _numpy_defers(cx: Context, a: Value, b: Value, backward: str) -> bool:
    """Whether a NumPy value on the left leaves the operator to the method of the operand on its right."""
    if not own_function(b, backward):
        return False
    kind = class_of(cx, b)
    if defined(kind, "__array_ufunc__") is None:
        return True
    is_sequence = any(definer(kind, name) for name in ("__getitem__", "__array__", "__array_ufunc__"))
    if definer(kind, "__array_priority__") or (is_sequence and isinstance(a, Number)):
        raise cx.error(
            f"NumPy may take this {kind.__name__} as an array, and not call its {backward}",
            f"swap the operands, or set `__array_ufunc__ = None` in {kind.__name__}",
        )
    return isinstance(a, Number)


def _on_objects(cx: Context, syntax: type[ast.AST], a: Value, b: Value) -> Value | None:
    if syntax in (ast.Eq, ast.NotEq):
        equal = _equals(cx, a, b)
        return boolean(equal if syntax is ast.Eq else cx.op("not", equal))
    if isinstance(a, Tuple) and isinstance(b, Tuple):
        if _differ_in_class(cx, a, b):
            return None
        if syntax is ast.Add:
            if not a.listed and _keeps_growing(cx, len(a.items) + len(b.items)):
                return cx.library("tuples.joined", a, b)
            return Tuple(a.items + b.items, listed=a.listed and b.listed)
        return boolean(_in_order(cx, syntax, a, b)) if issubclass(syntax, ast.cmpop) else None
    if syntax is ast.Mult and (isinstance(a, Tuple) or isinstance(b, Tuple)):
        items, count = (a, b) if isinstance(a, Tuple) else (b, a)
        integer_of(cx, count, "the count of a repeated tuple")
        times = constant_of(cx, count, "the count of a repeated tuple")
        items = items if cx.trusted else evaluated(cx, items)  # Each place holds the same array.
        return (
            Tuple(items.items * times, listed=items.listed)
            if isinstance(items, Tuple) and times <= 4096
            else None
        )
    if syntax is ast.Mod and isinstance(a, Constant) and is_string(a.value):
        return percent_formatted(cx, a.value, b.items if isinstance(b, Tuple) and not b.listed else (b,))
    if syntax is ast.Add and is_text(a) and is_text(b):
        text = joined((text_of(cx, a), text_of(cx, b)))
        if _keeps_growing(cx, len(text.template)):
            return cx.library("strings.concatenated", a, b)
        return (
            folded(Constant(a.value + b.value), a, b)
            if isinstance(a, Constant) and isinstance(b, Constant)
            else text
        )
    if syntax is ast.BitOr and isinstance(a, Constant) and isinstance(b, Constant):
        kinds = (type, UnionType, type(None))
        if all(isinstance(c.value, kinds) and is_fixed(c.value) for c in (a, b)) and a is not b:
            return Constant(type.__or__(a.value, b.value) if isinstance(a.value, type) else a.value | b.value)
    return None


def _keeps_growing(cx: Context, length: int) -> bool:
    """A tuple or a string that grows here goes into memory, if the kernel is refused otherwise."""
    if not cx.span or cx.trusted:
        return False
    lesson = "a sequence grows here", cx.span._replace(caller=None)
    (lengths := cx.joined_lengths.setdefault(lesson, set())).add(length)
    cx.fallbacks.update([lesson] * (len(lengths) > 2))
    return lesson in cx.lessons


def _differ_in_class(cx: Context, a: Tuple, b: Tuple) -> bool:
    """To NumPy's functions, a list and a tuple are one shape."""
    return a.listed != b.listed and cx.means_python


def _equals(cx: Context, a: Value, b: Value) -> Op:
    """`==`, where no method written in Python gives the answer."""
    if isinstance(a, Maybe):
        return tested(cx, a, lambda value: truth(cx, apply(ast.Eq, cx, value, b)))
    if isinstance(b, Maybe):
        return tested(cx, b, lambda value: truth(cx, apply(ast.Eq, cx, a, value)))
    if isinstance(a, Tuple) and isinstance(b, Tuple):
        if len(a.items) != len(b.items) or _differ_in_class(cx, a, b):
            return FALSE
        return _search(cx, "and", list(zip(a.items, b.items, strict=True)))
    if isinstance(a, Constant) and isinstance(b, Constant) and all(map(_is_plain, (a, b))):
        return const(bool(a.value == b.value))
    for one, other in ((a, b), (b, a)):
        is_numpy = isinstance(one, Number) and not one.weak and isinstance(other, Tuple)
        if (is_numpy or not _has_plain_equality(cx, one)) and not (cx.trusted and isinstance(one, Numeric)):
            cure = "use `is None`" if other is NONE else "compare numbers, arrays, strings or tuples of them"
            raise cx.type_error(f"a kernel cannot compare {kind_name(a)} with {kind_name(b)}", cure)
    return is_same_object(cx, a, b)


def _is_plain(value: Constant) -> bool:
    return value.slot is None or is_fixed(value.value)


def _has_plain_equality(cx: Context, value: Value) -> bool:
    """Whether it equals no value of another kind."""
    if isinstance(value, Constant):
        kind = type(value.value)
        if own_function(value, "__eq__"):  # It has returned NotImplemented.
            return not issubclass(kind, str | bytes)
        return definer(kind, "__eq__") is object or _is_plain(value)
    return (
        isinstance(value, Number | Tuple | Function | Text | String | Element)
        or is_instance(value)
        or uses.equals_only_its_kind(value)
    )


def _matches(cx: Context, a: Value, b: Value) -> Op:
    """As containers compare their items: an object matches itself, whatever `==` says."""
    if a is b and not cx.trusted:
        return TRUE
    are_objects = all(isinstance(value, Constant) and not _is_plain(value) for value in (a, b))
    if are_objects and is_same_object(cx, a, b).attr:
        return TRUE
    return truth(cx, apply(ast.Eq, cx, a, b))


def _search(cx: Context, code: str, pairs: list[tuple[Value, Value]]) -> Op:
    """Whether all ("and") or any ("or") of the pairs match. Like Python, it stops once that is settled."""
    settled = code == "or"
    found = const(not settled)
    for a, b in pairs:
        if isinstance(a, Number) and isinstance(b, Number):
            if a is not b and not cx.trusted and not cx.frame.declaration:
                _refuse_two_nans(cx, cx.op("not", found) if settled else found, a, b)
            found = cx.op(code, found, _matches(cx, a, b))
        else:
            paths: list[Callable[[], Value]] = [
                lambda: boolean(settled),
                functools.partial(_matched, cx, a, b),
            ]
            found = truth(cx, branch(cx, found, paths[not settled], paths[settled]))
    return found


def _refuse_two_nans(cx: Context, is_reached: Op, *numbers: Number) -> None:
    """They match in Python only if they are one object."""
    if all(parts(number)[0].kind in FLOATS for number in numbers):
        are_nan = (truth(cx, arithmetic.not_equal(cx, number, number)) for number in numbers)
        cx.limit(cx.op("not", cx.every(is_reached, *are_nan)), "ValueError", NAN_HAS_NO_IDENTITY)


def _matched(cx: Context, a: Value, b: Value) -> Value:
    return boolean(_matches(cx, a, b))


def _in_order(cx: Context, syntax: type[ast.AST], a: Tuple, b: Tuple) -> Op:
    pairs = list(zip(a.items, b.items, strict=False))
    if not all(isinstance(item, Number) for pair in pairs for item in pair):  # Only a tie reaches the rest.
        (x, y), rest = pairs[0], (Tuple(a.items[1:]), Tuple(b.items[1:]))
        paths = (lambda: boolean(_in_order(cx, syntax, *rest)), lambda: _ordered(cx, syntax, x, y))
        return truth(cx, branch(cx, _matches(cx, x, y), *paths))
    result = const(_OPERATORS[syntax][1](len(a.items), len(b.items)))
    for x, y in reversed(pairs):
        result = cx.select(_matches(cx, x, y), result, truth(cx, apply(syntax, cx, x, y)))
    return result


def _ordered(cx: Context, syntax: type[ast.AST], a: Value, b: Value) -> Value:
    """Objects with no order may break ties that never occur, as in a heap of `(priority, count, task)`."""
    found = _own(cx, syntax, (a, b)) if is_instance(a) else apply(syntax, cx, a, b)
    if found is None:
        cx.require(FALSE, "raise", "TypeError", f"{kind_name(a)} and {kind_name(b)} have no order")
        raise Unreachable
    return boolean(truth(cx, found))


def contains(cx: Context, container: Value, item: Value) -> Op:
    if isinstance(container, Tuple):
        return _search(cx, "or", [(x, item) for x in container.items])
    if own := special_method(cx, "__contains__", container, item):
        return truth(cx, own)
    if isinstance(container, Instance) and isinstance(item, Instance):
        are_flags = item.origin == container.origin and container.origin.is_a(enum.Flag)
        if are_flags and definer(class_of(cx, item), "__contains__") is enum.Flag:
            return cx.op("eq", cx.op("and", item.op, container.op), item.op)
    if isinstance(container, Iterator):
        return truth(cx, cx.library("iterables.contains", container, item))
    if isinstance(container, Container) or (
        isinstance(item, Container) and not isinstance(container, Iterator)
    ):
        return truth(cx, rules.contains(containers.Compiler(cx), container, item))
    if isinstance(container, Constant) and type(container.value) is bytes and isinstance(item, Scalar):
        code = integer_of(cx, item, "a byte")
        is_byte = cx.every(cx.not_negative(code), cx.op("lt", code, 256))
        cx.require(is_byte, "raise", "ValueError", "a byte must be in 0..255, not {}", code)
        return contains(cx, literal(tuple(set(container.value))), item)
    if isinstance(container, Counted):
        if container.item is integer and isinstance(item, Scalar) and item.op.kind is Kind.INT:
            return cx.op("and", cx.op("le", container.start, item.op), cx.op("lt", item.op, container.stop))
        return truth(cx, cx.library("iterables.contains", container, item))
    if isinstance(container, Array | Selection):
        return truth(cx, cx.library("reductions.any", apply(ast.Eq, cx, container, item)))
    if is_text(container):
        if (
            isinstance(container, Constant)
            and isinstance(item, Constant)
            and is_text(item)
            and not is_data(container)
        ):
            return const(item.value in container.value)
        return contains(cx, as_string(cx, container), item)
    if found := namespaces.entry(cx, container, item):
        return const(found is not ABSENT)
    raise cx.type_error(
        f"`in` cannot search {kind_name(container)}", "search a tuple or an array, or compare"
    )


def truth(cx: Context, value: Value) -> Op:
    if isinstance(value, Number):
        return is_nonzero(cx, value)
    if isinstance(value, Maybe):
        if isinstance(value.value, Number):
            return cx.op("and", value.present, truth(cx, value.value))
        return tested(cx, value, functools.partial(truth, cx))
    if isinstance(value, Container):
        return truth(cx, rules.truth(containers.Compiler(cx), value, lambda plain: plain))
    if isinstance(value, Array) and value.rank == 0:
        return is_nonzero(cx, element(cx, value, ()))
    if isinstance(value, Array | Selection):
        array = array_of(cx, value)
        message = "the truth of an array of {} elements is ambiguous: use .any(), .all(), & or |"
        cx.require(cx.op("eq", cx.size(array.shape), 1), "shape", "ValueError", message, cx.size(array.shape))
        return is_nonzero(cx, element(cx, array, (ZERO,) * array.rank))
    if own := special_method(cx, "__bool__", value):
        if not isinstance(own, Scalar) or own.dtype != "bool":
            raise cx.type_error(f"__bool__ must return a bool, not {kind_name(own)}")
        return own.op
    if isinstance(value, Tuple | Keywords):
        return const(bool(value.items))
    if isinstance(value, Counted):
        return cx.op("lt", value.start, value.stop)
    if isinstance(value, Function | Iterator | Method | Slice | Raised):
        return TRUE
    if isinstance(value, Constant) or is_instance(value):
        return _truth_of_object(cx, value)
    if isinstance(value, Poison):
        raise cx.error(f"this condition {value.problem}", value.cure)
    raise cx.error(f"a kernel cannot test the truth of {kind_name(value)}", "compare numbers")


def _truth_of_object(cx: Context, value: Value) -> Op:
    kind = class_of(cx, value)
    if definer(kind, "__bool__") is None and (size := special_method(cx, "__len__", value)):
        return cx.op("ne", integer_of(cx, size, "the result of __len__"), 0)
    if not isinstance(value, Constant):
        return TRUE
    if _is_plain(value) or not any(definer(kind, name) for name in ("__bool__", "__len__")):
        return const(bool(value.value))
    raise cx.error(f"a kernel cannot use {kind_name(value)}", "pass what it needs as arguments")
