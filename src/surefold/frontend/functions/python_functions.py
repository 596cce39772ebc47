"""Python's builtins, and the functions of `math` that NumPy has no twin of."""

import ast
import cmath
import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from surefold.frontend.arrays import records
from surefold.frontend.arrays.broadcasting import elementwise
from surefold.frontend.arrays.elements import array_of, element
from surefold.frontend.arrays.indexing import measured, range_length
from surefold.frontend.context import INT64, Context
from surefold.frontend.functions.ufuncs import LOWERINGS, rounded
from surefold.frontend.heap import namespaces
from surefold.frontend.heap.methods import is_builtin, is_held_tuple
from surefold.frontend.statements.loops import sample, unrolled
from surefold.frontend.strings.model import String, as_string, folded, is_data, is_label
from surefold.frontend.table import Rule, implements, library_rule, method, rule_for
from surefold.frontend.values import arithmetic, mixed, operators, subscripts
from surefold.frontend.values.classes import members_of, special_method
from surefold.frontend.values.conversions import (
    as_kind,
    integer_of,
    number_of,
    promote,
    python_number,
    real_of,
    truncate,
    widen,
    zero,
)
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    ONE,
    ZERO,
    Array,
    Complex,
    Constant,
    Container,
    Counted,
    Generator,
    Instance,
    Keywords,
    Number,
    Records,
    Scalar,
    Selection,
    Slice,
    Text,
    Tuple,
    Value,
    boolean,
    integer,
)
from surefold.frontend.values.objects import ABSENT, can_pin, constant_of, literal
from surefold.frontend.values.operators import truth
from surefold.frontend.values.python_types import is_string
from surefold.frontend.values.text import spec_of, text_of
from surefold.frontend.values.unpacking import by_length, items_of, length, opened
from surefold.ir.nodes import Kind, Op, Order
from surefold.ir.operations import FLOATS, is_const

_ZERO, _EMPTY = integer(0), Constant("")


@implements(range)
def _range(cx: Context, /, *bounds: Value) -> Counted:
    if not 1 <= len(bounds) <= 3:
        raise cx.type_error(f"a range takes 1 to 3 arguments, not {len(bounds)}")
    ops = [integer_of(cx, bound, "the bound of a range") for bound in bounds]
    start, stop, step = (ZERO, *ops, ONE) if len(ops) == 1 else (*ops, ONE)[:3]
    items = Counted(start, stop, integer) if is_const(step, 1) else _stepped(cx, start, stop, step)
    items.bounds = start, stop, step
    return items


def _stepped(cx: Context, start: Op, stop: Op, step: Op) -> Counted:
    cx.require(cx.op("ne", step, 0), "raise", "ValueError", "the step of a range must not be zero")
    between = cx.lies_in(start, INT64) and cx.lies_in(stop, INT64)

    def item(k: Op) -> Value:
        value = cx.op("sub", start, k) if is_const(step, -1) else cx.op("add", cx.op("mul", k, step), start)
        return integer(cx.op("assume", value, attr=INT64) if between and step.code != "const" else value)

    return Counted(ZERO, range_length(cx, start, stop, step), item)


@implements("surefold.library.intrinsics.prange", "numba.misc.special.prange")
def _prange(cx: Context, /, *bounds: Value) -> Value:
    items = _range(cx, *bounds)
    items.order = Order.TRUSTED if cx.trusted else Order.PRANGE
    return items


@implements(len)
def _len(cx: Context, value: Value, /) -> Value:
    value = members_of(cx, value) or value
    if isinstance(value, Tuple | Keywords):
        return integer(len(value.items))
    if isinstance(value, Text) or is_data(value) or is_label(value):
        value = as_string(cx, value)
    if own := special_method(cx, "__len__", value):
        size = integer_of(cx, own, "the result of __len__")
        cx.require(cx.not_negative(size), "raise", "ValueError", "__len__() should return >= 0")
        return integer(size)
    if isinstance(value, Selection):
        return cx.library("reductions.count_nonzero", value.keep)
    if isinstance(value, Array) and value.rank:
        return integer(measured(cx, value).shape[0])
    if isinstance(value, Records):
        return integer(records.length(value))
    if isinstance(value, Counted):
        return integer(cx.at_least_zero(length(cx, value)))
    if isinstance(value, Constant) and (type(value.value) is bytes or is_string(value.value)):
        return integer(len(value.value))
    namespaces.hold(cx, value)
    raise cx.type_error(f"a kernel cannot take the len() of {kind_name(value)}", "pass an array or a tuple")


@implements(tuple)
def _tuple(cx: Context, iterable: Value = Tuple(()), /) -> Value:  # noqa: B008
    def known() -> Value:
        items = opened(cx, iterable)
        return unrolled(cx, items) if isinstance(items, Generator) else Tuple(items_of(cx, items))

    array = iterable.array if isinstance(iterable, Container) else iterable
    is_long = isinstance(array, Array) and array.rank and not can_pin(cx, array.shape[0]) and cx.means_python
    if is_builtin(iterable) or isinstance(iterable, String) or is_long:
        return iterable if is_held_tuple(iterable) else cx.library("tuples.made", iterable)
    return by_length(cx, known, lambda: cx.library("tuples.made", iterable))


@implements(slice)
def _slice(cx: Context, first: Value, stop: Value | None = None, step: Value = NONE, /) -> Value:
    return Slice(NONE, first, NONE) if stop is None else Slice(first, stop, step)


def _string(text: Text) -> Value:
    return text if text.values else Constant(text.template.format())


def _single(cx: Context, value: Value, cast: type) -> Number:
    if isinstance(value, Constant) and is_string(value.value):
        try:
            value = literal(cast(value.value))
        except ValueError as error:
            raise cx.error(str(error)) from None
    if isinstance(value, Array) and value.rank == 0:
        return element(cx, value, ())
    if isinstance(value, Array | Selection):
        cure = f"index one element, as in {cast.__name__}(x[0]), or convert all with .astype({cast.__name__})"
        raise cx.type_error(f"{cast.__name__}() takes one number, not an array", cure)
    return number_of(cx, value, f"the argument of {cast.__name__}()")


def _whole(code: str | None) -> Rule:
    def rule(cx: Context, value: Value = _ZERO, /) -> Value:
        op = real_of(cx, _single(cx, value, int), "a number that becomes an integer").op
        if op.kind not in FLOATS:
            return integer(as_kind(cx, op, Kind.INT))
        if op.code == "const" and math.isfinite(op.attr):
            return integer(int(getattr(np, code or "trunc")(op.attr)))
        return integer(truncate(cx, cx.op(code, op) if code else op, "int64"))

    return rule


@implements(int)
def _int(cx: Context, value: Value = _ZERO, /, base: Value = ABSENT) -> Value | None:
    if base is ABSENT and not isinstance(value, String | Text) and not is_label(value):
        return _whole(None)(cx, value)
    return cx.library("numerals.parsed", as_string(cx, value), *([] if base is ABSENT else [base]))


@implements(ord)
def _ord(cx: Context, text: Value, /) -> Value:
    if isinstance(text, Constant):
        return literal(ord(constant_of(cx, text, "the argument of ord()")))
    return cx.library("numerals.ordinal", text)


@implements(str)
def _str(cx: Context, value: Value = _EMPTY, /) -> Value:
    return value if isinstance(value, String) else folded(_string(text_of(cx, value)), value)


implements(math.trunc)(_whole(None))
implements(math.floor)(_whole("floor"))
implements(math.ceil)(_whole("ceil"))
implements(operator.index)(lambda cx, value: integer(integer_of(cx, value, "the argument")))
implements(bool, operator.truth)(lambda cx, value=_ZERO: boolean(truth(cx, value)))
implements(operator.not_)(lambda cx, value: boolean(cx.op("not", truth(cx, value))))
implements(operator.contains)(lambda cx, items, item: boolean(operators.contains(cx, items, item)))
implements(operator.getitem)(lambda cx, base, index: subscripts.subscript(cx, base, index, "the array"))
implements(format)(lambda cx, value, spec=_EMPTY: _string(text_of(cx, value, spec_of(cx, spec), None)))
implements(repr)(lambda cx, value: _string(text_of(cx, value, conversion="r")))
method("bit_count")(lambda cx, value: python_number(cx, LOWERINGS["bitwise_count"](cx, number_of(cx, value))))
method("bit_length")(library_rule("scalars.bit_length"))
method("is_integer")(library_rule("scalars.is_integer"))


@implements(abs, operator.abs)
def _abs(cx: Context, value: Value, /) -> Value:
    if isinstance(value, mixed.Mixed):
        return mixed.computed(cx, ast.UAdd, [value], arithmetic.absolute(cx, value))
    return special_method(cx, "__abs__", value) or elementwise(
        cx, functools.partial(arithmetic.absolute, cx), value
    )


@implements(float)
def _float(cx: Context, value: Value = _ZERO, /) -> Scalar:
    number = real_of(cx, _single(cx, value, float), "the argument of float()")
    return Scalar(as_kind(cx, number.op, Kind.F64), "float64", weak=True)


@implements(complex)
def _complex(cx: Context, real: Value = _ZERO, imag: Value | None = None) -> Value:
    if imag is None:
        return widen(cx, _single(cx, real, complex), "complex128", weak=True)
    return Complex(_float(cx, real).op, _float(cx, imag).op, "complex128", weak=True)


@implements(round)
def _round(cx: Context, number: Value, ndigits: Value = NONE) -> Value | None:
    return _whole("rint")(cx, number) if ndigits is NONE else rounded(cx, real_of(cx, number), ndigits)


@implements(divmod)
def _divmod(cx: Context, a: Value, b: Value, /) -> Value:
    return Tuple((operators.apply(ast.FloorDiv, cx, a, b), operators.apply(ast.Mod, cx, a, b)))


@implements(pow)
def _pow(cx: Context, base: Value, exp: Value, mod: Value = NONE) -> Value:
    if mod is NONE:
        return operators.apply(ast.Pow, cx, base, exp)
    return cx.library(
        "powers.modular_power", *(integer(integer_of(cx, v, "each argument")) for v in (base, exp, mod))
    )


def _better(cx: Context, code: str, a: Number, b: Number) -> Number:
    result = arithmetic.python_extreme(cx, code, a, b)
    if not mixed.meet(cx, (a, b)):
        return result
    is_second = (arithmetic.less if code == "min" else arithmetic.greater)(cx, b, a)
    return mixed.chosen(cx, truth(cx, is_second), a, b, result)


def _extreme(code: str) -> Rule:
    def rule(cx: Context, first: Value, /, *rest: Value, key: Value = NONE, default: Value = ABSENT) -> Value:
        if rest and default is not ABSENT:
            raise cx.type_error(f"{code}() takes a default only with a single iterable")
        values = Tuple((first, *rest)) if rest else opened(cx, first)
        if isinstance(values, Tuple) and values.items and key is NONE:
            if any(isinstance(item, Array | Selection) and getattr(item, "rank", 1) for item in values.items):
                raise cx.type_error(f"{code}() cannot compare arrays", f"use np.{code}imum(a, b)")
            classed = all(isinstance(item, Instance) for item in values.items)
            if all(isinstance(item, Number) for item in values.items) and not classed:
                numbers = [item for item in values.items if isinstance(item, Number)]
                return functools.reduce(functools.partial(_better, cx, code), numbers)
        if isinstance(values, Array | Selection) and key is NONE and default is ABSENT:
            return cx.library(
                "iterables.extreme_element", Constant(min if code == "min" else max), array_of(cx, values)
            )
        better = Constant(operator.lt if code == "min" else operator.gt)
        return cx.library("iterables.extreme", better, values, key, *([] if default is ABSENT else [default]))

    return rule


implements(min)(_extreme("min"))
implements(max)(_extreme("max"))


@implements(sum)
def _sum(cx: Context, values: Value, /, start: Value = _ZERO) -> Value:
    values = opened(cx, values)
    if isinstance(values, Array | Selection):
        axis = integer(0) if isinstance(values, Array) and values.rank != 1 else NONE
        total = cx.library("reductions.sum", values, axis)
        dtype = (values.values if isinstance(values, Selection) else values).dtype
        if dtype[0] in "biu" and not cx.trusted:  # Unlike NumPy's, it keeps the elements' dtype.
            total = elementwise(cx, lambda n: widen(cx, n, "int64" if dtype == "bool" else dtype), total)
        if isinstance(total, Number) and not cx.trusted and mixed.meet(cx, (_ZERO, total)):
            total = mixed.chosen(cx, truth(cx, _len(cx, values)), _ZERO, total, total)
        return total if start is _ZERO else operators.apply(ast.Add, cx, start, total)
    start = _typed_start(cx, values, start)
    if isinstance(values, Generator):
        values = replace(values, regrouped=True)
    return cx.library("iterables.folded", Constant(operator.add), values, start)


def _typed_start(cx: Context, values: Value, start: Value) -> Value:
    """In the type of the result, since a loop would hold a Python number as a float64."""
    if not isinstance(start, Number) or isinstance(values, Tuple):
        return start
    numbers = [item for item in (start, *sample(cx, values)) if isinstance(item, Number)]
    typed = arithmetic.numeric(cx, start, zero(*promote(*numbers)))[0]
    return mixed.with_class(typed, mixed.class_bits(start)) if mixed.meet(cx, (start, typed)) else typed


@implements(math.prod)
def _prod(cx: Context, values: Value, /, start: Value = integer(1)) -> Value:  # noqa: B008
    values = opened(cx, values)
    return cx.library("iterables.folded", Constant(operator.mul), values, _typed_start(cx, values, start))


def _quantifier(name: str) -> Rule:
    def rule(cx: Context, values: Value, /) -> Value:
        values = opened(cx, values)
        whole_array = isinstance(values, Selection) or (isinstance(values, Array) and values.rank == 1)
        return boolean(
            truth(cx, cx.library(f"reductions.{name}" if whole_array else f"iterables.{name}_of", values))
        )

    return rule


implements(any)(_quantifier("any"))
implements(all)(_quantifier("all"))


@implements("surefold.language.annotations.decreases")
def _decreases(cx: Context, measure: Value) -> None:
    cx.op("decreases", integer_of(cx, measure, "the measure"))


def _extended(function: Any, extension: Callable[..., Value | None]) -> None:
    """Gives more arguments to a function of `math` than its twin takes."""
    twin = rule_for(function)
    assert twin
    implements(function)(lambda cx, *args: extension(cx, functools.partial(twin, cx), *args))


def _log(cx: Context, log: Callable[..., Value], *args: Value) -> Value:
    return operators.apply(ast.Div, cx, *map(log, args)) if len(args) == 2 else log(*args)


def _hypot(cx: Context, hypot: Callable[..., Value], *args: Value) -> Value:
    return functools.reduce(hypot, args if len(args) > 1 else (_ZERO, _ZERO, *args))


_extended(math.log, _log)
_extended(math.hypot, _hypot)


def _python_rule(name: str, argument: Callable[[Context, Value], Value]) -> Rule:
    """A function of `lib`, on Python's numbers."""

    def rule(cx: Context, /, *args: Value, **keywords: Value) -> Value:
        result = cx.library(name, *(argument(cx, value) for value in args), **keywords)
        items = tuple(python_number(cx, number_of(cx, item)) for item in getattr(result, "items", (result,)))
        return Tuple(items) if isinstance(result, Tuple) else items[0]

    return rule


def _int_argument(cx: Context, value: Value) -> Value:
    return integer(integer_of(cx, value, "each argument"))


def _float_argument(cx: Context, value: Value) -> Value:
    return widen(cx, _float(cx, value), "float64")


for _function, _name in {
    math.gcd: "scalars.gcd",
    math.lcm: "scalars.lcm",
    math.isqrt: "powers.integer_sqrt",
    math.factorial: "powers.factorial",
    math.comb: "powers.combinations",
    math.perm: "powers.permutations",
}.items():
    implements(_function)(_python_rule(_name, _int_argument))
for _other, _name in {
    math.frexp: "elementary.frexp",
    math.modf: "scalars.modf",
    math.isclose: "scalars.python_isclose",
    math.remainder: "scalars.nearest_remainder",
    cmath.rect: "complexes.rect",
}.items():
    implements(_other)(_python_rule(_name, _float_argument))
implements(cmath.phase)(_python_rule("complexes.angle", _complex))
implements(cmath.polar)(_python_rule("complexes.polar", _complex))
if hasattr(math, "fma"):  # From Python 3.13.
    implements(math.fma)(_python_rule("scalars.fused", _float_argument))
