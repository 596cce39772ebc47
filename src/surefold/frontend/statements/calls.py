"""Calls. Every Python function is inlined; everything else is found in the table."""

import ast
import enum
import functools
import inspect
import operator
import types
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from surefold.analysis.aliases import roots
from surefold.frontend.arrays.broadcasting import converted, within_dtype
from surefold.frontend.arrays.elements import evaluated, is_unevaluated, writable
from surefold.frontend.arrays.fusion import named
from surefold.frontend.arrays.holding import release
from surefold.frontend.columns import uses as columns
from surefold.frontend.context import CompileAxisError, CompileTypeError, CompileValueError, Context
from surefold.frontend.control import faults, recursion
from surefold.frontend.control.handing_over import hand_over
from surefold.frontend.declared import calls as declared_calls
from surefold.frontend.declared import overloads, type_expressions
from surefold.frontend.declared.containers import as_item
from surefold.frontend.declared.expressions import received
from surefold.frontend.declared.signatures import implementation, variable
from surefold.frontend.draws import calling as draws
from surefold.frontend.draws.sources import GENERATOR
from surefold.frontend.functions import records
from surefold.frontend.heap import uses
from surefold.frontend.heap.methods import invoke, is_builtin, method_of
from surefold.frontend.instances import making
from surefold.frontend.source.fastmath import marked
from surefold.frontend.source.liveness import body_of, parameters, scope_changer, yields
from surefold.frontend.source.syntax_trees import definition
from surefold.frontend.statements.blocks import execute
from surefold.frontend.statements.cases import present
from surefold.frontend.statements.merges import Edge, Junction
from surefold.frontend.statements.shape_checks import Refinements
from surefold.frontend.strings.model import String, as_string, folded, is_data, is_text, source_of
from surefold.frontend.table import METHODS, Closure, Rule, Wrapped, rule_for
from surefold.frontend.unsupported import refuse, refuse_call
from surefold.frontend.values import containers, state
from surefold.frontend.values.attributes import attribute
from surefold.frontend.values.classes import (
    NAMED_TUPLE,
    class_member,
    members_of,
    own_function,
    special_method,
)
from surefold.frontend.values.conversions import zero
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    Array,
    Constant,
    Frame,
    Function,
    Keywords,
    Method,
    Raised,
    Scalar,
    Suspended,
    Tuple,
    Value,
    View,
    clock,
)
from surefold.frontend.values.objects import (
    ABSENT,
    constant_of,
    dtype_named,
    literal,
    read,
    require_plain_tuple,
    runs_at_compile_time,
    value_of,
)
from surefold.frontend.values.python_types import defined, definer, is_string, package_of
from surefold.frontend.values.text import as_arguments, brace_formatted
from surefold.frontend.values.unpacking import items_of, iterator
from surefold.ir.nodes import Memory
from surefold.support.declarations import ADDED_METHODS, path_to_function
from surefold.support.diagnostics import excerpt
from surefold.support.numba_types import dtype_name

MAX_CALL_DEPTH = 80
_WRITTEN_PARAMETERS = {"map_rows": "matrix", "fill": "x"}
_COMPILE_ERRORS = {
    TypeError: CompileTypeError,
    ValueError: CompileValueError,
    np.exceptions.AxisError: CompileAxisError,
}
_CACHED = type(functools.cache(abs))
_SEARCHES = ("count", "find", "index", "rfind", "rindex")  # Of a string that is data, and not an option.
_CALL_COST = 4  # A call takes about as long to translate as this many operations.


def call(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
    for module in (columns, type_expressions, draws, making, records, uses, containers):
        if found := module.called(cx, function, args, keywords):
            return found  # type: ignore[no-any-return]
    if isinstance(function, Function):
        return inline(cx, function, as_item(cx, function, args), keywords)
    if isinstance(function, Method):
        return _method(cx, function.receiver, function.name, args, keywords)
    if isinstance(function, Closure):
        return function.rule(cx, *args, **keywords) or NONE
    if not isinstance(function, Constant):
        return special_method(cx, "__call__", function, *args, **keywords) or refuse_call(cx, function)
    thing = function.value
    if rule := rule_for(thing):
        if cx.handlers:
            faults.before_call(cx, thing, args)
        result = _apply(cx, rule, getattr(thing, "__name__", "this function"), args, keywords)
        if cx.handlers:
            faults.after_call(cx, thing, args, result)
        return result
    if runs_at_compile_time(thing):
        constants = {name: constant_of(cx, value, name) for name, value in keywords.items()}
        return _now(cx, thing, [constant_of(cx, value) for value in args], constants)
    if inner := unwrapped(cx, function):
        return call(cx, inner, args, keywords)
    ufunc = thing.__self__ if type(thing) is types.BuiltinFunctionType else None
    if isinstance(ufunc, np.ufunc) and (rule := rule_for(getattr(np.ufunc, thing.__name__, None))):
        if cx.handlers and thing.__name__ == "at":  # NumPy tests every index before it writes.
            evaluated(cx, cx.call(Constant(operator.getitem), *args[:2]))
        return _apply(cx, rule, thing.__name__, [Constant(ufunc), *args], keywords)
    if function.slot and (declaration := function.slot.declaration) and declaration.overloads:
        return inline(
            cx, implementation(cx, kind_name(function), declaration, args, keywords), args, keywords
        )
    if type(thing) is types.MethodType and package_of(thing) != "random":
        return _bound_method(cx, function, args, keywords)
    if definer(type(thing), "__call__") is functools.partial:
        return _partial(cx, function, args, keywords)
    if type(thing) is _CACHED:
        from surefold.frontend.standard.memos import from_outside

        return from_outside(cx, function, args, keywords)
    if (members := members_of(cx, function)) and len(args) == 1 and definer(thing, "_missing_") is enum.Enum:
        return cx.library("iterables.member_with", members, *args, **keywords)
    if isinstance(thing, type) and issubclass(thing, tuple) and hasattr(thing, "_fields"):
        return _named_tuple(cx, function, args, keywords)
    if isinstance(thing, type) and issubclass(thing, BaseException):
        if keywords:
            raise cx.error("a kernel cannot give an exception keyword arguments", "pass them by position")
        name = thing.__name__ if thing.__module__ == "builtins" else f"{thing.__module__}:{thing.__name__}"
        return Raised(function.slot.number if function.slot else name, as_arguments(cx, args))
    if isinstance(thing, np.dtype) and not cx.trusted:
        raise cx.type_error("a dtype is not callable", "call its scalar type, as in x.dtype.type(0)")
    if _is_scalar_type(thing) and len(args) <= 1 and not keywords:
        dtype = dtype_named(cx, function)
        if args and isinstance(args[0], Array) and args[0].rank and not cx.trusted:
            return cx.call(Constant(np.asarray), args[0], function)  # It copies only to convert.
        return converted(cx, _number_from(cx, args[0]), dtype) if args else zero(dtype)
    return special_method(cx, "__call__", function, *args, **keywords) or refuse_call(cx, function)


def _now(cx: Context, function: Callable[..., Any], args: list[Any], keywords: dict[str, Any]) -> Value:
    """Runs part of the library while compiling. In a kernel, its objections are shown at the user's line."""
    try:
        return literal(function(*args, **keywords))
    except (TypeError, ValueError) as error:
        kind = _COMPILE_ERRORS.get(type(error))
        if cx.span and kind:
            raise cx.error(str(error), kind=kind) from None
        if cx.span:
            error.add_note(excerpt(cx.span))
        raise


def _method(cx: Context, receiver: Value, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    if is_text(receiver) and name != "format" and not _folds(receiver, name, [*args, *keywords.values()]):
        receiver = as_string(cx, receiver)
        if not method_of(receiver, name):
            attribute(cx, receiver, name)  # It is refused.
    if isinstance(receiver, Constant) and is_string(receiver.value):
        if name != "format":
            given = [constant_of(cx, value, f"an argument of {name}()") for value in args]
            named = {key: constant_of(cx, value, key) for key, value in keywords.items()}
            return folded(_now(cx, getattr(receiver.value, name), given, named), receiver, *args)
        return brace_formatted(cx, receiver.value, args, keywords)
    if is_builtin(receiver) or isinstance(receiver, String):
        return invoke(cx, receiver, name, *args, **keywords)
    function = own_function(receiver, name)
    if function is None and name not in METHODS:
        return call(cx, overloads.member(cx, ADDED_METHODS[name]), [receiver, *args], keywords)
    if function is None:
        return _apply(cx, METHODS[name], name, [receiver, *args], keywords)
    if isinstance(receiver, Tuple) and receiver.named and function.__code__ is NAMED_TUPLE._replace.__code__:
        fields = dict(zip(receiver.named.value._fields, receiver.items, strict=True))
        return _named_tuple(cx, receiver.named, args, fields | keywords)
    return call(cx, class_member(cx, receiver, name), [receiver, *args], keywords)


def _folds(text: Value, name: str, args: list[Value]) -> bool:
    """Whether a method of a string is run while compiling."""

    def is_known(value: Value) -> bool:
        if isinstance(value, Tuple):
            return all(map(is_known, value.items))
        if isinstance(value, Scalar):
            return value.op.code == "const"
        return (
            isinstance(value, Constant)
            and not is_data(value)
            and not (name in _SEARCHES and source_of(value))
        )

    return all(map(is_known, (text, *args)))


def _bound_method(cx: Context, method: Constant, args: list[Value], keywords: dict[str, Value]) -> Value:
    function, receiver = attribute(cx, method, "__func__"), attribute(cx, method, "__self__")
    owner = cx.inputs.slots[method.slot.origin.parent] if method.slot else None
    if owner and isinstance(receiver, Constant) and receiver.slot and owner.original is receiver.value:
        cx.inputs.are_one(owner, receiver.slot)
        cx.inputs.read(receiver.slot, "attribute", "__class__")  # So that any instance passes its guard.
        receiver = value_of(cx, owner, "self")  # So that it is one value throughout a recursion.
    is_make = getattr(method.value.__func__, "__code__", None) is NAMED_TUPLE._make.__code__
    if is_make and isinstance(receiver, Constant) and len(args) == 1 and not keywords:
        return _named_tuple(cx, receiver, list(items_of(cx, args[0], len(receiver.value._fields))), {})
    return call(cx, function, [receiver, *args], keywords)


def _is_scalar_type(thing: Any) -> bool:
    return (
        dtype_name(thing) is not None
        or isinstance(thing, np.dtype)
        or (isinstance(thing, type) and issubclass(thing, np.generic))
    )


def _number_from(cx: Context, value: Value) -> Value:
    return cx.call(Constant(float), value) if isinstance(value, Constant) else value  # `np.float32("inf")`


def unwrapped(cx: Context, function: Constant) -> Value | None:
    """The Python function behind a primitive, a kernel or one of Numba's functions."""
    thing = function.value
    owner: Any = thing.__self__ if isinstance(thing, types.BuiltinFunctionType) else None
    if type(owner).__module__ == "surefold.driver.calls.dispatch":
        return literal(owner.py_func)
    path = path_to_function(thing)
    return functools.reduce(functools.partial(attribute, cx), path, function) if path else None  # type: ignore[arg-type]


def _partial(cx: Context, function: Constant, args: list[Value], keywords: dict[str, Value]) -> Value:
    earlier, named = attribute(cx, function, "args"), attribute(cx, function, "keywords")
    if not (isinstance(earlier, Tuple) and isinstance(named, Constant) and named.slot):
        refuse_call(cx, function)
    placeholder = getattr(functools, "Placeholder", ABSENT)
    if any(isinstance(item, Constant) and item.value is placeholder for item in earlier.items):
        raise cx.error("a kernel cannot call a partial with a placeholder", "use a lambda")
    given = {name: value_of(cx, slot, name) for name, slot in cx.inputs.entries(named.slot).items()}
    return call(cx, attribute(cx, function, "func"), [*earlier.items, *args], given | keywords)


def _apply(cx: Context, rule: Rule, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    args = [present(cx, value, "an argument") for value in args]
    try:
        return rule(cx, *args, **keywords) or NONE
    except TypeError as error:
        if type(error) is not TypeError or (error.__traceback__ and error.__traceback__.tb_next):
            raise
        detail = str(error).partition("() ")[2]
        detail = (
            detail if "keyword" in detail or "missing" in detail else f"cannot take {len(args)} arguments"
        )
        raise cx.type_error(f"in a kernel, {name}() {detail}") from None


def _named_tuple(cx: Context, cls: Constant, args: list[Value], keywords: dict[str, Value]) -> Value:
    require_plain_tuple(cx, cls.value, made_here=True)
    fields, new = cls.value._fields, defined(cls.value, "__new__").__func__
    is_generated = str(new.__globals__.get("__name__")).startswith("namedtuple_")
    if not is_generated or definer(type(cls.value), "__call__") is not type:
        raise cx.error(f"a kernel cannot make a {cls.value.__name__}", "use a plain named tuple")
    given = dict(zip(fields, args, strict=False)) | keywords
    is_clear = len(given) == len(args) + len(keywords)
    for position, name in enumerate(fields, -len(fields)):
        if name not in given:
            slot = cls.slot and cx.inputs.read(cls.slot, "attribute", "__new__")
            given[name] = read(cx, new, slot, "default", position)
    if not is_clear or len(given) != len(fields) or ABSENT in given.values():
        raise cx.type_error(f"{cls.value.__name__} has the fields {', '.join(fields)}")
    return Tuple(tuple(given[name] for name in fields), cls)


def _default(cx: Context, function: Function, name: str) -> Value:
    if function.enclosing:
        return function.defaults.get(name, ABSENT)
    code = function.home.__code__
    position = code.co_varnames.index(name) - code.co_argcount
    how, key = ("default", position) if position < 0 else ("keyword_default", name)
    return read(cx, function.home, function.slot, how, key)


def _bound(
    cx: Context, function: Function, args: list[Value], keywords: dict[str, Value]
) -> dict[str, Value]:
    spec = function.node.args
    names = parameters(function.node)
    count = len(spec.posonlyargs) + len(spec.args)
    ordinary = names[: count + len(spec.kwonlyargs)]

    def mistake(problem: str) -> Exception:
        message = f"{function.name}() {problem}"
        return cx.type_error(message) if cx.frames else TypeError(message)

    if len(args) > count and not spec.vararg:
        raise mistake(f"takes {count} positional argument{'s' * (count != 1)} but {len(args)} were given")
    bound = dict(zip(names[:count], args, strict=False))
    others: dict[str, Value] = {}
    for name, value in keywords.items():
        if name in ordinary[len(spec.posonlyargs) :]:
            if name in bound:
                raise mistake(f"got multiple values for argument '{name}'")
            bound[name] = value
        elif spec.kwarg:
            others[name] = evaluated(cx, value)
        else:
            raise mistake(f"got an unexpected keyword argument '{name}'")
    for name in ordinary:
        if name not in bound:
            bound[name] = _default(cx, function, name)
        if bound[name] is ABSENT:
            raise mistake(f"is missing the argument '{name}'")
    if spec.vararg:
        bound[spec.vararg.arg] = Tuple(tuple(args[count:]))
    if spec.kwarg:
        bound[spec.kwarg.arg] = Keywords(others)
    return bound


def _limit_depth(cx: Context, function: Function) -> None:
    if len(cx.frames) < MAX_CALL_DEPTH:
        return
    if sum(frame.function.node is function.node for frame in cx.frames) > MAX_CALL_DEPTH // 10:
        raise cx.error(
            f"{function.name}() calls itself with arguments of a new type each time",
            "pass numbers and arrays, and the same functions each time, rather than a tuple that grows",
        )
    raise cx.error(f"calls may nest at most {MAX_CALL_DEPTH} deep", "join some of the functions")


def inline(
    cx: Context,
    function: Function,
    args: list[Value],
    keywords: dict[str, Value],
    deliver: declared_calls.Deliver | None = None,
) -> Value:
    """`deliver` may finish the edges that return, before they merge."""
    if deliver and (recursion.is_recursive(cx, function) or yields(function.node)):  # It needs a caller.
        with cx.within(Frame(function, {}, None, None, is_generator=True)):
            value = inline(cx, function, args, keywords)
            value = hand_over(cx, value) if yields(function.node) else received(cx, value)
            return deliver([Edge(cx.region, cx.frame.variables, value, cx.span)])[0].value
    if not (function.slot or function.enclosing) and not (cx.frames and cx.trusted):
        function, args, keywords = columns.for_library(cx, function, args, keywords)
    variant = None if function.enclosing else cx.inputs.variants.get(function.home)
    if variant and cx.frame.function.home is not variant:  # A variant may fall back on the original.
        function = Function(definition(variant), variant, None)
    if function.slot and function.slot.fastmath and not function.enclosing:
        function = replace(function, node=marked(function.node, function.slot.fastmath))
    if declared_calls.declaration_of(function):
        args, keywords = (
            list(map(containers.for_numba, args)),
            {n: containers.for_numba(v) for n, v in keywords.items()},
        )
        return declared_calls.call(cx, function, args, keywords, deliver, _bound, _run)
    return _run(cx, function, _bound(cx, function, args, keywords), deliver)


def _run(
    cx: Context, function: Function, variables: dict[str, Value], deliver: declared_calls.Deliver | None
) -> Value:
    def run(given: dict[str, Value], consumer: object = None) -> Value:
        expand = functools.partial(_expand, cx, function, None if consumer else deliver, consumer)
        if isinstance(function, Wrapped):
            expand, given = functools.partial(function.around, expand), given | function.extra
        return recursion.call(cx, function, given, expand, consumer) if function.slot else expand(given)

    if not yields(function.node):
        return run(variables)
    stored = {name: evaluated(cx, release(cx, value)) for name, value in variables.items()}
    generator = Suspended(function, lambda consumer: run(dict(stored), consumer), cx.span)
    return iterator(cx, generator, types.GeneratorType)


def _expand(
    cx: Context,
    function: Function,
    deliver: declared_calls.Deliver | None,
    consumer: object,
    variables: dict[str, Value],
) -> Value:
    _limit_depth(cx, function)
    cx.spend(_CALL_COST)
    frame = Frame(function, variables, cx.span, function.enclosing, consumer=consumer)
    frame.receiver = next(map(variables.get, parameters(function.node)), None)
    frame.wraps = function.node in cx.wrapping_text or bool(frame.declaration and frame.declaration.wraps)
    body = body_of(function.node)
    with cx.within(frame):
        returns = frame.returns = Junction(cx)
        if frame.trusted:
            _store_what_is_written(cx, frame)
            edges = returns.gather(lambda: execute(cx, body))
        else:
            edges = _run_user_function(cx, returns, body)
        return returns.close(deliver(edges) if deliver else edges, () if len(edges) > 1 else None)


def _store_what_is_written(cx: Context, frame: Frame) -> None:
    """The user may hand a primitive a temporary to write to."""
    if len(cx.frames) > 1 and not cx.frames[-2].trusted:
        for name, value in frame.variables.items():
            if name in ("out", _WRITTEN_PARAMETERS.get(frame.function.name)):
                frame.variables[name] = target = evaluated(cx, value)
                if isinstance(target, View) and name != "matrix":  # Its function may only read.
                    writable(cx, target)


def _run_user_function(cx: Context, returns: Junction, body: list[ast.stmt]) -> list[Edge]:
    frame = cx.frame
    _refuse_other_kinds(cx, frame)
    refinements = Refinements(cx, frame)

    def run() -> None:
        frame.variables = {n: named(cx, variable(cx, n, v), n, body) for n, v in frame.variables.items()}
        refinements.check_parameters()
        state.share_variables(cx)
        execute(cx, body)

    start, written = clock(), len(cx.writes)
    given = [value.storage.memory for value in frame.variables.values() if isinstance(value, View)]
    is_called_back, outer = (
        len(cx.frames) > 1 and cx.frames[-2].trusted and not frame.consumer,
        cx.unordered_since,
    )
    is_in_order = is_called_back and cx.frames[-2].function.home.__module__.startswith(
        "surefold.library.python"
    )
    cx.unordered_since = frame.born if is_called_back and not is_in_order else outer
    scopes, callback = cx.scopes, cx.callback
    if is_called_back and not is_in_order:
        cx.scopes, cx.callback = scopes | {frame.function.node}, frame.function.node
    try:
        edges = returns.gather(run)
    finally:
        cx.scopes, cx.callback = scopes, callback
        cx.unordered_since = outer
    if is_called_back and not cx.frames[-2].function.home.__module__.endswith(".memos"):
        writes = [memory for memory in cx.writes[written:] if not (is_in_order and memory.name == GENERATOR)]
        _refuse_captured_writes(cx, writes, given, start)
    for k, edge in enumerate(edges):
        with cx.into(edge.code), cx.at(edge.span):
            value = _returned(cx, edge.value)
            refinements.check_result(value)
            edges[k] = edge._replace(value=value)
    return edges


def _refuse_other_kinds(cx: Context, frame: Frame) -> None:
    """One `yield` makes a generator, wherever it stands; a rebuilt tree may have lost it."""
    function = frame.function
    if node := scope_changer(function.node):
        assert isinstance(node, ast.expr | ast.stmt)
        with cx.at(frame.span(node)):
            refuse(cx, node)
    suspends = inspect.CO_GENERATOR * (not frame.consumer) | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    if not function.enclosing and function.home.__code__.co_flags & suspends:
        refuse(cx, ast.Yield())


def _refuse_captured_writes(cx: Context, writes: list[Memory], given: list[Memory], start: int) -> None:
    """A primitive calls its function in any order, and perhaps twice."""
    own = {root for memory in given for root in roots(memory)}
    for memory in dict.fromkeys(writes):
        for root in roots(memory) - own:
            if root.origin == "input" or root.serial < start:
                with cx.at(cx.written_at.get(memory)):
                    raise cx.error(
                        f"a primitive's function may not write to {root.name}, which it captures",
                        "return the value, or write a kernel with a loop",
                    )


def _returned(cx: Context, value: Value) -> Value:
    if not is_unevaluated(value):
        return value
    if isinstance(value, Tuple):  # One array may be there twice.
        return evaluated(cx, value)
    return within_dtype(cx, value)
