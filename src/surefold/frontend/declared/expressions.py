"""Numba's typing of expressions, operators and array expressions."""

import ast
import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from surefold.frontend.arrays.broadcasting import converted, elementwise
from surefold.frontend.context import Context
from surefold.frontend.declared.choosing import loops_of, numbas_loop
from surefold.frontend.declared.numbers import REALS, cast, fitted, operate, typed
from surefold.frontend.declared.overlaps import stored_in_order
from surefold.frontend.declared.threads import keep_in_order
from surefold.frontend.declared.trees import is_observed
from surefold.frontend.values import operators, wrapping
from surefold.frontend.values.conversions import number_of, python_number
from surefold.frontend.values.model import Array, Constant, Instance, Maybe, Number, Selection, Tuple, Value
from surefold.support.declarations import Signature

OPERATORS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.Invert: np.invert,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_WRAPPING_UFUNCS = (np.add, np.subtract, np.multiply, np.negative, np.square, np.absolute)
# Numba computes a whole array expression by its rules for numbers, and only then rounds to the array's dtype.
_unrounded: weakref.WeakKeyDictionary[Value, Value] = weakref.WeakKeyDictionary()
_results: weakref.WeakSet[Value] = weakref.WeakSet()


def each_number(value: Value, change: Callable[[Number], Number]) -> Value:
    if isinstance(value, Tuple):
        items = tuple(each_number(item, change) for item in value.items)
        return value if items == value.items else replace(value, items=items)
    if isinstance(value, Maybe):
        inner = each_number(value.value, change)
        return value if inner is value.value else replace(value, value=inner)
    return change(value) if isinstance(value, Number) else value


def as_numba_sees(cx: Context, node: ast.expr, value: Value) -> Value:
    """The value of an expression in a declared function."""
    if isinstance(value, Number) and not isinstance(value, Instance):  # An enum's member keeps its `.value`.
        return fitted(cx, typed(cx, value)) if is_observed(node) else typed(cx, value)
    return finished(value) if isinstance(node, ast.Name) else value


def finished(value: Value) -> Value:
    """Ends an array expression."""
    _unrounded.pop(value, None)
    return value


def returned(value: Value) -> Value:
    """Notes the result of a declared function, which plain Python receives as Python's numbers."""
    if isinstance(value, Number | Tuple | Maybe):
        _results.add(value := replace(value))
    return finished(value)


def received(cx: Context, value: Value) -> Value:
    """The result of a call, as plain Python has it."""
    return boxed(cx, value) if value in _results else value


def boxed(cx: Context, value: Value) -> Value:
    return each_number(value, functools.partial(python_number, cx))


def checks_zero(cx: Context) -> bool:
    """Whether Python's error model holds here. It does not in the body of a parallel loop."""
    for frame in reversed(cx.frames):
        if not (declaration := frame.declaration):
            break
        if declaration.is_parallel and cx.parallel_since is not None and frame is cx.frame:
            return False
        if declaration.error_model:
            return declaration.error_model == "python"
    return True


def apply(syntax: type[ast.AST], cx: Context, /, *operands: Value, in_place: bool = False) -> Value:
    """An operator that is written in the function being translated, by that function's rules."""
    if not cx.frame.declaration or syntax not in OPERATORS or not are_numeric(operands):
        return (wrapping.apply if cx.frame.wraps else operators.apply)(syntax, cx, *operands)
    numbers = [operand for operand in operands if isinstance(operand, Number)]
    if len(numbers) == len(operands):
        return operate(syntax, cx, *numbers, checks_zero=checks_zero(cx), wraps=cx.frame.wraps)
    ufunc, on_numbers = OPERATORS[syntax], functools.partial(operate, syntax, cx, wraps=cx.frame.wraps)
    if not in_place or isinstance(operands[0], Number):
        return _array_expression(cx, ufunc, on_numbers, operands)
    if syntax in (ast.Mult, ast.Div) and _is_array_reduction(cx, operands[0]):
        keep_in_order(cx)
    result = _array_expression(cx, ufunc, on_numbers, loop_operands(cx, ufunc, operands))
    return operands[0] if stored_in_order(cx, operands[0], operands, lambda: result) else result


def _is_array_reduction(cx: Context, target: Value) -> bool:
    """Numba gives each thread its own copy of an outer array that a prange updates by name."""
    is_outer = isinstance(target, Array) and target.born < (cx.parallel_since or 0)
    return is_outer and target in cx.frame.variables.values()


def are_numeric(values: Sequence[Value]) -> bool:
    return all(isinstance(value, Number | Array | Selection) for value in values)


def dtype_of(cx: Context, value: Value) -> str:
    if isinstance(value, Number):
        return typed(cx, value).dtype
    array = value.values if isinstance(value, Selection) else value
    assert isinstance(array, Array)
    return array.dtype


def _loop(cx: Context, ufunc: np.ufunc, operands: Sequence[Value]) -> Signature:
    dtypes = [dtype_of(cx, operand) for operand in operands]
    if not (loop := numbas_loop(loops_of(ufunc), dtypes)):
        raise cx.type_error(f"in a function declared for Numba, np.{ufunc.__name__} cannot take {dtypes}")
    return loop


def loop_operands(cx: Context, ufunc: np.ufunc, operands: Sequence[Value]) -> tuple[Value, ...]:
    wanted = _loop(cx, ufunc, operands).parameters
    return tuple(
        finished(value) if dtype_of(cx, value) == kind.dtype else converted(cx, value, kind.dtype)
        for value, kind in zip(operands, wanted, strict=True)
    )


def apply_ufunc(cx: Context, ufunc: np.ufunc, operands: Sequence[Value]) -> Value:
    wraps = cx.frame.wraps and ufunc in _WRAPPING_UFUNCS

    def on_numbers(*numbers: Number) -> Number:
        loop = _loop(cx, ufunc, numbers)
        assert loop.result
        given = (fitted(cx, typed(cx, number)) for number in numbers)
        inputs = [cast(cx, number, kind.dtype) for number, kind in zip(given, loop.parameters, strict=True)]
        exact = number_of(cx, cx.call(Constant(ufunc), *inputs))
        if ufunc is np.sign and exact.dtype in REALS:  # A zero keeps its sign.
            exact = number_of(cx, cx.call(Constant(np.copysign), exact, *inputs))
        return cast(cx, exact if wraps else fitted(cx, exact), loop.result.dtype, wraps)

    return _array_expression(cx, ufunc, on_numbers, operands)


def _array_expression(
    cx: Context, ufunc: np.ufunc, on_numbers: Callable[..., Number], operands: Sequence[Value]
) -> Value:
    result = _loop(cx, ufunc, operands).result
    assert result
    exact = elementwise(cx, on_numbers, *(_unrounded.pop(operand, operand) for operand in operands))
    if isinstance(exact, Number):
        return exact
    wraps = cx.frame.wraps and ufunc is not np.floor_divide
    rounded = elementwise(cx, lambda number: fitted(cx, cast(cx, number, result.dtype, wraps)), exact)
    _unrounded[rounded] = exact
    return rounded
