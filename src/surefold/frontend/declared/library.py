"""Where Numba's builtins, `math` and NumPy differ in type from the real ones."""

import ast
import cmath
import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from surefold.frontend.arrays.broadcasting import converted
from surefold.frontend.arrays.elements import array_of, evaluated, is_binding
from surefold.frontend.arrays.reshaping import as_copy
from surefold.frontend.arrays.sharing import is_row_major
from surefold.frontend.context import Context, Retranslate
from surefold.frontend.declared import expressions, foreign, overloads, threads
from surefold.frontend.declared.choosing import resolved
from surefold.frontend.declared.expressions import are_numeric, dtype_of, each_number, finished
from surefold.frontend.declared.layouts import LETTERS_MATTER, UNKNOWN, certain_layout, layout_of, with_layout
from surefold.frontend.declared.numbers import (
    COMPLEXES,
    INTEGERS,
    REALS,
    WORDS,
    Cases,
    alike,
    cast,
    fitted,
    operate,
    typed,
)
from surefold.frontend.declared.overlaps import stored_in_order
from surefold.frontend.statements.cases import each_case
from surefold.frontend.table import rule_for
from surefold.frontend.values.conversions import INTEGER, category, number_of, python_number
from surefold.frontend.values.model import (
    NONE,
    Array,
    Choice,
    Constant,
    Counted,
    Method,
    Number,
    Scalar,
    Selection,
    Tuple,
    Value,
    View,
    boolean,
    integer,
)
from surefold.frontend.values.operators import name_of, truth
from surefold.frontend.values.subscripts import subscript
from surefold.frontend.values.unpacking import counted, items_of, iterator
from surefold.ir.nodes import Op
from surefold.library.intrinsics import prange
from surefold.support.numba_types import dtype_name, is_type

Plain = Callable[..., Value]  # Python's or NumPy's own version of the function.
Rule = Callable[..., Value]  # Of the context, the plain version and the arguments.
_RULES: dict[int | str, Rule] = {}  # By the id of a function, or the name of a method.
_NUMPY_UFUNCS = {id(f) for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature}
_DOUBLES = {"float32": "float64", "complex64": "complex128"}


def call(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
    """A call that is written in a declared function."""
    ours = functools.partial(_result, cx, function, args, keywords)
    result = overloads.where_ours_fails(cx, function, args, keywords, ours)
    # A minimum or maximum cannot wrap, and a check would hide that it is a reduction.
    is_extreme = isinstance(function, Constant) and (function.value is min or function.value is max)
    return result if is_extreme else each_number(result, functools.partial(fitted, cx))


def _result(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
    if line := _quicksorted(cx, function, args, keywords):
        return cx.library("sorting.quicksort_order", line)
    if isinstance(function, Method) and (rule := _RULES.get(function.name)):
        name = function.name
        return rule(
            cx, lambda a, *rest: cx.call(Method(a, name), *rest, **keywords), function.receiver, *args
        )
    thing: Any = function.value if isinstance(function, Constant) else None
    if not args and (found := threads.called(cx, thing)):
        return found
    if getattr(thing, "__module__", None) == "numpy":
        args, keywords = list(map(_as_numpys, args)), {k: _as_numpys(v) for k, v in keywords.items()}
    if found := foreign.called(cx, function, args, keywords):
        return found
    if thing is np.linalg.lstsq and len(args) < 3:
        keywords = {"rcond": integer(-1), **keywords}
    if thing is np.linalg.norm and "ord" in keywords:
        args, keywords = [*args, keywords["ord"]], {k: v for k, v in keywords.items() if k != "ord"}
    if rule := _RULES.get(id(range if rule_for(thing) is rule_for(prange) else thing)):
        return rule(cx, lambda *given: cx.call(function, *given, **keywords), *args)
    if isinstance(thing, np.ufunc) and id(thing) in _NUMPY_UFUNCS:
        operands, rest = args[: thing.nin], args[thing.nin :]
        if thing.nout == 1 and len(operands) == thing.nin and are_numeric(operands):
            if not rest and not keywords:
                return expressions.apply_ufunc(cx, thing, operands)
            inputs, out = expressions.loop_operands(cx, thing, operands), [*rest, *keywords.values()]
            is_plain = len(out) == 1 and keywords.keys() <= {"out"}
            if is_plain and stored_in_order(cx, out[0], operands, lambda: cx.call(function, *inputs)):
                return out[0]
            args = [*inputs, *rest]
    return cx.call(function, *map(finished, args), **keywords)


def _quicksorted(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Array | None:
    """The line, if this is an `argsort` that is not asked to be stable."""
    if isinstance(function, Method) and function.name == "argsort":
        args = [function.receiver, *args]
    elif not (isinstance(function, Constant) and function.value is np.argsort):
        return None
    is_quick = all(
        k == "kind" and isinstance(v, Constant) and v.value == "quicksort" for k, v in keywords.items()
    )
    if not (is_quick and len(args) == 1 and isinstance(args[0], Array | Selection)):
        return None
    line = array_of(cx, finished(args[0]))
    return line if line.rank == 1 else None


def _as_numpys(value: Value) -> Value:
    """NumPy's dtype, for one of Numba's types of numbers or records."""
    if not (isinstance(value, Constant) and is_type(value.value)):
        return value
    dtype = dtype_name(value.value) or getattr(value.value, "dtype", None)
    return Constant(np.dtype(dtype)) if isinstance(dtype, str | np.dtype) else value


def _models(*functions: Any) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update({each if isinstance(each, str) else id(each): rule for each in functions})
        return rule

    return register


def _case(cx: Context, cases: Cases, args: tuple[Value, ...]) -> list[Number]:
    """The arguments as the best case takes them; nothing, unless they are numbers that one suits."""
    numbers = [typed(cx, value) for value in args if isinstance(value, Number)]
    case = resolved(cases, *(number.dtype for number in numbers)) if len(numbers) == len(args) else None
    return [cast(cx, number, dtype) for number, dtype in zip(numbers, case, strict=True)] if case else []


def _narrowed(cx: Context, value: Value, model: str) -> Value:
    """Floats in the precision of `model`."""
    singles = {double: single for single, double in _DOUBLES.items() if model in _DOUBLES}
    return each_number(value, lambda n: cast(cx, n, singles[n.dtype]) if n.dtype in singles else n)


def _in_own_precision(cases: Cases, twin: Any, cx: Context, plain: Plain, *args: Value) -> Value:
    if not (numbers := _case(cx, cases, args)) or numbers[0].dtype not in _DOUBLES:
        return plain(*args)
    return cx.call(Constant(twin), *numbers) if twin else _narrowed(cx, plain(*numbers), numbers[0].dtype)


_ONE_REAL, _TWO_REALS = alike(*WORDS, *REALS, count=1), alike(*WORDS, *REALS)
for _cases, _names in {
    _ONE_REAL: "exp exp2 expm1 fabs sqrt log log1p log2 log10 sin cos tan sinh cosh tanh asin acos atan asinh"
    " acosh atanh degrees radians erf erfc gamma lgamma frexp",
    _TWO_REALS: "atan2 hypot",
    alike(*REALS): "copysign nextafter",
    (("float64", "int64"), ("float64", "uint64"), *alike(*REALS)): "pow",
}.items():
    for _name in _names.split():
        _models(getattr(math, _name))(functools.partial(_in_own_precision, _cases, getattr(np, _name, None)))
_models(math.ldexp)(functools.partial(_in_own_precision, tuple((real, "int64") for real in REALS), np.ldexp))
for _function in vars(cmath).values():
    if callable(_function) and not isinstance(_function, type):
        _cases = alike(*REALS) if _function is cmath.rect else alike(*COMPLEXES, count=1)
        _models(_function)(functools.partial(_in_own_precision, _cases, None))


@_models(float, complex)
def _float(cx: Context, plain: Plain, *args: Value) -> Value:
    is_single = args and all(isinstance(value, Scalar) and value.dtype == "float32" for value in args)
    return _narrowed(cx, plain(*args), "float32") if is_single else plain(*args)


@_models(int)
def _int(cx: Context, plain: Plain, *args: Value) -> Value:
    is_integer = len(args) == 1 and isinstance(args[0], Scalar) and category(args[0].dtype) == INTEGER
    return args[0] if is_integer else plain(*args)


@_models(abs)
def _abs(cx: Context, plain: Plain, *args: Value) -> Value:
    is_bool = len(args) == 1 and isinstance(args[0], Scalar) and args[0].dtype == "bool"
    return cast(cx, number_of(cx, args[0]), "int8") if is_bool else plain(*args)


@_models(math.floor, math.ceil, math.trunc)
def _floor(cx: Context, plain: Plain, *args: Value) -> Value:
    numbers = _case(cx, _ONE_REAL, args)
    return numbers[0] if numbers and numbers[0].dtype in WORDS else plain(*args)


@_models(math.gcd)
def _gcd(cx: Context, plain: Plain, *args: Value) -> Value:
    numbers = _case(cx, alike(*INTEGERS[3::-1], *INTEGERS[:3:-1]), args)
    return cast(cx, number_of(cx, plain(*numbers)), numbers[0].dtype) if numbers else plain(*args)


@_models(round)
def _round(cx: Context, plain: Plain, *args: Value) -> Value:
    if not (numbers := _case(cx, alike(*REALS, count=1), args[:1])):
        return plain(*args)
    return _narrowed(cx, plain(cast(cx, numbers[0], "float64"), *args[1:]), numbers[0].dtype)


@_models(divmod)
def _divmod(cx: Context, plain: Plain, *args: Value) -> Value:
    if not (numbers := _case(cx, _TWO_REALS, args)):
        return plain(*args)
    return Tuple(tuple(call(cx, Constant(f), [*numbers], {}) for f in (operator.floordiv, operator.mod)))


@_models(min, max)
def _extreme(cx: Context, plain: Plain, *args: Value) -> Value:
    items = args[0].items if len(args) == 1 and isinstance(args[0], Tuple) else args
    numbers = [typed(cx, value) for value in items if isinstance(value, Number)]
    if len(items) < 2 or len(numbers) < len(items):
        return plain(*args)

    def better(first: Number, second: Number) -> Number:
        dtype = np.promote_types(first.dtype, second.dtype).name
        return number_of(cx, plain(cast(cx, first, dtype), cast(cx, second, dtype)))

    return functools.reduce(better, numbers)


@_models(range)
def _range(cx: Context, plain: Plain, *args: Value) -> Value:
    """Floats are truncated. Over unsigned bounds, the index is unsigned."""
    args = tuple(cast(cx, v, "int64") if isinstance(v, Scalar) and v.dtype in REALS else v for v in args)
    items = plain(*args)
    dtypes = [dtype_of(cx, value) for value in args]
    if not isinstance(items, Counted) or not all(dtype[0] == "u" for dtype in dtypes):
        return items
    return replace(items, item=lambda index: cast(cx, number_of(cx, items.item(index)), "uint64"))


@_models(np.nditer)
def _nditer(cx: Context, plain: Plain, *args: Value) -> Value:
    """Numba's goes over one array in C order, or in Fortran's if it is laid out so, and gives 0-d views."""
    if len(args) == 1 and isinstance(args[0], Tuple) and are_numeric(args[0].items):
        arrays = [array_of(cx, item) for item in args[0].items]
        if all(array.rank < 2 or layout_of(cx, array) != "F" for array in arrays):
            stretched = items_of(cx, cx.call(Constant(np.broadcast_arrays), *arrays))
            return cx.call(Constant(zip), *(_nditer(cx, plain, array) for array in stretched))
    if len(args) != 1 or not isinstance(args[0], Array | Selection):
        return plain(*args)
    array = evaluated(cx, array_of(cx, args[0]))
    assert isinstance(array, Array)
    array = cx.call(Constant(np.transpose), array) if layout_of(cx, array) == "F" else array
    places = counted(cx, cx.call(Constant(np.ndindex), cx.call(Constant(np.shape), array)))

    def view(k: Op) -> Value:
        place = places.item(k)
        assert isinstance(place, Tuple)
        return subscript(cx, array, Tuple((*place.items, Constant(...))), "the array")

    return iterator(cx, replace(places, item=view), np.nditer)


@_models(hash)
def _hash(cx: Context, plain: Plain, *args: Value) -> Value:
    is_ours = cx.frame.function.name == "__hash__" or len(args) != 1  # Only a table sees that one.
    return plain(*args) if is_ours else cx.library("hashes.python_hash", *args)


@_models(isinstance)
def _isinstance(cx: Context, plain: Plain, *args: Value) -> Value:
    """Python's types are those of 64 bits."""
    if (
        not args
        or not isinstance(args[0], Number)
        or args[0].dtype not in ("bool", "int64", *_DOUBLES.values())
    ):
        return plain(*args)
    forms = python_number(cx, args[0]), cast(cx, args[0], args[0].dtype)
    return boolean(cx.op("or", *(truth(cx, plain(form, *args[1:])) for form in forms)))


def _double(cx: Context, value: Value) -> Value:
    is_single = are_numeric([value]) and dtype_of(cx, value) in _DOUBLES
    return converted(cx, value, _DOUBLES[dtype_of(cx, value)]) if is_single else value


@_models(sum, "var", "std", np.var, np.std, np.nanmean, np.nanvar, np.nanstd)
@_models(np.trapezoid, np.trace)
@_models(np.linspace, np.logspace, np.histogram)
def _in_double_precision(cx: Context, plain: Plain, *args: Value) -> Value:
    return plain(*(_double(cx, value) for value in args))


def _refuse_nan(cx: Context, value: Value, message: str) -> None:
    found = cx.call(Constant(np.isnan), value)
    found = found if isinstance(found, Number) else cx.call(Constant(np.any), found)
    cx.limit(cx.op("not", truth(cx, found)), "ValueError", message)


@_models(np.nanmedian)
def _widened(cx: Context, plain: Plain, *args: Value) -> Value:
    """The middle pair is added in its own precision."""
    return _double(cx, plain(*args))


@_models(np.median)
def _median(cx: Context, plain: Plain, *args: Value) -> Value:
    result = _widened(cx, plain, *args)
    _refuse_nan(cx, result, "Numba's median of values with a NaN, or of none, is arbitrary: use np.nanmedian")
    return result


@_models(np.percentile, np.quantile, np.nanpercentile, np.nanquantile)
def _quantile(cx: Context, plain: Plain, *args: Value) -> Value:
    result = _in_double_precision(cx, plain, *args)
    if args and are_numeric(args[:1]) and dtype_of(cx, args[0]) in REALS:
        cx.library(
            "quantiles.require_finite_neighbours", array_of(cx, args[0]), result := evaluated(cx, result)
        )
    return result


@_models(np.ptp)
def _ptp(cx: Context, plain: Plain, *args: Value) -> Value:
    if len(args) != 1 or not isinstance(result := plain(_double(cx, args[0])), Number):
        return plain(*args)
    return cast(cx, result, "float64") if result.dtype[0] == "u" else operate(ast.UAdd, cx, result)


@_models(*(getattr(np.linalg, name) for name in ["solve", "inv", "det", "slogdet", "qr", "lstsq"]))
def _of_finite_matrices(cx: Context, plain: Plain, *args: Value) -> Value:
    for value in args:
        if isinstance(value, Array):
            cx.library("stacks.require_finite", value)
    return plain(*args)


@_models(np.linalg.norm)
def _norm(cx: Context, plain: Plain, *args: Value) -> Value:
    result = plain(*args)
    if len(args) in (1, 2) and isinstance(result, Number) and dtype_of(cx, args[0]) in REALS + COMPLEXES:
        return cx.library("norms.scaled_norm", *(*args, NONE)[:2], result)
    return result


@_models("conj", "conjugate", np.diag, np.diff, np.linalg.matrix_power)
def _copying(cx: Context, plain: Plain, *args: Value) -> Value:
    """Where NumPy may give a view, Numba gives a new array."""
    result = plain(*args)
    may_share = isinstance(result, View) or is_binding(result)
    return as_copy(result) if may_share and isinstance(result, Array) else result


@_models(np.bincount)
def _bincount(cx: Context, plain: Plain, *args: Value) -> Value:
    """Totals of weights are floats even if there are none."""
    result = plain(*args)
    if not isinstance(result, Choice):
        return result
    return each_case(cx, [result], lambda totals: cx.call(Constant(np.asarray), totals, Constant(np.float64)))


@_models("ravel", np.ravel)
def _ravel(cx: Context, plain: Plain, *args: Value) -> Value:
    """It is a view only if the array's type says that it is in C order."""
    if not args or not isinstance(array := args[0], View):
        return plain(*args)
    if LETTERS_MATTER not in cx.lessons:
        raise Retranslate(LETTERS_MATTER)
    result, letter = plain(*args), certain_layout(cx, array)
    if letter == UNKNOWN and not array.layout and array.storage.memory.origin == "fresh":
        return result  # A new array is contiguous, in an order that only the running code knows.
    if letter == UNKNOWN:
        message = "whether Numba's ravel would copy this array is not known: use .flatten() for a copy, or"
        message += " np.ascontiguousarray(a).ravel() for a view"
        is_clear = cx.op("or", cx.op("not", is_row_major(cx, array)), cx.op("eq", cx.size(array.shape), 0))
        cx.limit(is_clear, "ValueError", message)
    return with_layout(cx, result, "") if letter == "C" else _copying(cx, lambda: result)


@_models(np.ascontiguousarray, "reshape", np.reshape)
def _contiguous(cx: Context, plain: Plain, *args: Value) -> Value:
    result = plain(*map(finished, args))
    return with_layout(cx, result, "C") if isinstance(result, View) and result.layout else result


@_models(np.swapaxes, np.moveaxis, np.broadcast_to, np.lib.stride_tricks.as_strided)
@_models(np.flip, np.fliplr, np.flipud, np.rot90, np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit)
def _of_any_layout(cx: Context, plain: Plain, *args: Value) -> Value:
    if isinstance(result := plain(*map(finished, args)), Tuple) and LETTERS_MATTER in cx.lessons:
        return replace(result, items=tuple(with_layout(cx, item, "A") for item in result.items))
    return with_layout(cx, result, "A")


@_models(np.expand_dims)
def _expand_dims(cx: Context, plain: Plain, *args: Value) -> Value:
    is_lost = args and isinstance(args[0], Array) and args[0].rank > 1
    return _of_any_layout(cx, plain, *args) if is_lost else plain(*args)


@_models(np.asfortranarray)
def _fortran(cx: Context, plain: Plain, *args: Value) -> Value:
    result = plain(*map(finished, args))
    return with_layout(cx, result, "A" if isinstance(result, View) and result.rank == 1 else "")


@_models("transpose", np.transpose)
def _transpose(cx: Context, plain: Plain, *args: Value) -> Value:
    """Numba does not look at the order of the axes that it is given."""
    return _of_any_layout(cx, plain, *args) if args[1:] and args[1] is not NONE else plain(*args)


@_models(np.select)
def _select(cx: Context, plain: Plain, *args: Value) -> Value:
    """The result starts as the default times an array of the first choice's dtype."""
    first = args[1].items[:1] if len(args) == 3 and isinstance(args[1], Tuple) else ()
    if not first or not are_numeric([*first, args[2]]):
        return plain(*args)
    model = expressions.loop_operands(cx, np.multiply, (args[2], *first))[1]
    return converted(cx, plain(*args), dtype_of(cx, model))


@_models("clip", np.clip, np.sinc)
def _clip(cx: Context, plain: Plain, *args: Value) -> Value:
    """The result has the array's dtype."""
    for bound in args[1:3]:
        if are_numeric([bound]) and dtype_of(cx, bound) in REALS:
            _refuse_nan(cx, bound, "Numba's clip is arbitrary for a bound that is NaN: pass an infinity")
    is_plain = not 0 < len(args) < 4 or not isinstance(args[0], Array | Selection)
    return plain(*args) if is_plain else converted(cx, plain(*args), dtype_of(cx, args[0]))


def _operator(syntax: Any, cx: Context, plain: Plain, *args: Value) -> Value:
    return expressions.apply(syntax, cx, *args) if are_numeric(args) and 0 < len(args) < 3 else plain(*args)


for _syntax in expressions.OPERATORS:
    _name = name_of(_syntax)
    _models(getattr(operator, _name, None) or getattr(operator, f"{_name}_"))(
        functools.partial(_operator, _syntax)
    )
_models(pow)(_RULES[id(operator.pow)])
