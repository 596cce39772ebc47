"""Gives each entry of the registry its rule: check the parameters, make the arrays, call the implementation.

Import it after the modules that have rules of their own for some entries, since it wraps those.
"""

import functools
import inspect

import numpy as np

from surefold.analysis.aliases import roots
from surefold.errors import CompileError
from surefold.frontend.arrays.broadcasting import require_shapes, reusable
from surefold.frontend.arrays.elements import (
    array_of,
    evaluated,
    ingredients,
    is_binding,
    shape_template,
    writable,
)
from surefold.frontend.arrays.orders import ordered_by, unordered
from surefold.frontend.arrays.reshaping import as_copy
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.functions.array_functions import element_type
from surefold.frontend.functions.special import special_rule
from surefold.frontend.functions.ufuncs import mapped
from surefold.frontend.table import FINDERS, METHODS, Rule, implements, library_rule, method, rule_for
from surefold.frontend.values.model import (
    NONE,
    Array,
    Constant,
    Counted,
    Scalar,
    Selection,
    Tuple,
    Value,
    View,
)
from surefold.frontend.values.objects import dtype_named, dtype_value, literal
from surefold.library import registry
from surefold.library.registry.entry import Entry
from surefold.library.registry.primitives import PRIMITIVES


def _is_sequence(value: Value) -> bool:
    return isinstance(value, Tuple | Counted)


def _as_array(cx: Context, entry: Entry, name: str, value: Value) -> Value:
    if _is_sequence(value):
        dtype = dtype_value("int64") if isinstance(value, Counted) else NONE
        return cx.call(Constant(np.asarray), value, dtype)
    if isinstance(value, Selection) and entry.takes_selection:
        return value
    return array_of(cx, value, f"the argument `{name}`")


def _bound(
    cx: Context, entry: Entry, args: tuple[Value, ...], keywords: dict[str, Value]
) -> tuple[list[Value], dict[str, Value]]:
    try:
        given, extra = entry.bind(args, keywords, NONE)
    except CompileError as error:
        raise cx.error(str(error), "call it outside the kernel, and pass the result in") from None
    except TypeError as error:
        raise cx.type_error(str(error)) from None
    for position, name in enumerate(entry.parameters):
        if name not in given or (given[name] is NONE and position > 0):
            continue
        if name in entry.array_parameters or (position < entry.reads and _is_sequence(given[name])):
            given[name] = _as_array(cx, entry, name, given[name])
        may_reread = entry.implementation and position >= entry.reads and not cx.trusted
        if may_reread and isinstance(value := given[name], Array) and value.rank and not is_binding(value):
            given[name] = value if name in (entry.writes, "out") else reusable(cx, value)
    return entry.arranged(given, extra)


def _by_rule(entry: Entry, rule: Rule, cx: Context, /, *args: Value, **keywords: Value) -> Value | None:
    values, options = _bound(cx, entry, args, keywords)
    try:
        return rule(cx, *values, **options)
    except TypeError:
        try:
            inspect.signature(rule).bind(cx, *values, **options)
        except TypeError as error:
            raise cx.type_error(f"{entry.name}() is {error}") from None
        raise


def _by_library(entry: Entry, path: str, cx: Context, /, *args: Value, **keywords: Value) -> Value:
    values, options = _bound(cx, entry, args, keywords)
    if entry.writes:  # A temporary takes the change, and what it was gathered from does not.
        written = entry.parameters.index(entry.writes)
        values[written] = target = evaluated(cx, values[written])
        if isinstance(target, View):
            writable(cx, target)
    out = evaluated(cx, options.pop("out", NONE)) if entry.leaves("out") else NONE
    if "dtype" in entry.parameters and options.get("dtype", NONE) is NONE and isinstance(out, Array):
        options["dtype"] = literal(entry.accumulator(element_type(cx, values[0]), out.dtype))
    dtype = options.pop("dtype", NONE) if entry.leaves("dtype") else NONE
    if entry.is_masked(options):
        result = cx.library("masked.reduced", Constant(entry.function), *values, dtype=dtype, **options)
    elif dtype is NONE:
        result = cx.library(path, *values, **options)
        if entry.takes_selection and isinstance(result, Scalar) and result.weak:
            result = _typed_total(cx, entry, values[0], result)
    else:
        dtype = dtype_value(dtype_named(cx, dtype))
        result = cx.library("reducing.in_dtype", Constant(entry.function), dtype, *values, **options)
    if out is not NONE:
        return _stored(cx, entry, result, out)
    if entry.view or options.get("out", NONE) is not NONE:
        return result
    result = _unshared(result, values)
    if entry.order == "unstated":
        return unordered(cx, result)
    return ordered_by(cx, result, [] if entry.order == "C" else [*values, *options.values()])


def _unshared(result: Value, arguments: list[Value]) -> Value:
    """The library takes views wherever it can, but NumPy's result is a new array."""
    if isinstance(result, View):
        views = [part for value in arguments for part in ingredients(value) if isinstance(part, View)]
        shares = any(roots(result.storage.memory) & roots(view.storage.memory) for view in views)
        return as_copy(result) if shares else result
    return as_copy(result) if isinstance(result, Array) and is_binding(result) else result


def _typed_total(cx: Context, entry: Entry, source: Value, total: Scalar) -> Scalar:
    """A primitive's integer sum is a Python int, but NumPy's has a dtype, which counts in promotion."""
    is_unsigned = entry.wraps and element_type(cx, source).startswith("u")
    return Scalar(total.op, "uint64" if is_unsigned else total.dtype)


def _stored(cx: Context, entry: Entry, result: Value, out: Value) -> Value:
    if isinstance(out, Array):
        shapes = (result := array_of(cx, result)).shape, out.shape
        if not entry.takes_out(result.dtype, out.dtype):
            raise cx.error(f"out= must hold {result.dtype}, not {out.dtype}", kind=CompileValueError)
        same = [cx.op("eq", n, m) for n, m in zip(*shapes, strict=False)]
        message = "the result has shape {}, but out= has shape {}".format(
            *map(shape_template, map(len, shapes))
        )
        require_shapes(cx, cx.every(cx.op("eq", result.rank, out.rank), *same), message, *shapes)
    return mapped(cx, lambda cx, number: number, result, out=out)


def _rule_of(entry: Entry) -> Rule:
    if entry.implementation:
        return functools.partial(_by_library, entry, entry.implementation)
    rule = rule_for(entry.function) or METHODS[entry.method_name or entry.name]
    return functools.partial(_by_rule, entry, rule)


def _with_function_first(
    rule: Rule, cx: Context, a: Value, fn: Value, /, *args: Value, **kw: Value
) -> Value | None:
    return rule(cx, fn, a, *args, **kw)


FINDERS.append(special_rule)
for _entry, _rule in [(entry, _rule_of(entry)) for entry in registry.entries()]:
    implements(*_entry.functions)(_rule)
    if _entry.method_name:
        method(_entry.method_name)(_rule)
for _name, _primitive in PRIMITIVES.items():  # An `sf.Array` has these as methods.
    if _primitive.takes_function:
        method(_name)(functools.partial(_with_function_first, library_rule(_primitive.implementation)))
    elif _name not in METHODS:
        method(_name)(library_rule(_primitive.implementation))
