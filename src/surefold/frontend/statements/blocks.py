"""The meaning of each kind of statement."""

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surefold.frontend.arrays.elements import spilled, traits_of
from surefold.frontend.context import CompileUnboundError, Context, Unreachable
from surefold.frontend.control.handlers import Failure
from surefold.frontend.control.tries import try_statement
from surefold.frontend.declared import object_mode
from surefold.frontend.source.liveness import liveness
from surefold.frontend.statements.assignments import assignment, augmented, delete_item
from surefold.frontend.statements.cases import UNMERGED, keep_apart, split_statement
from surefold.frontend.statements.expressions import (
    closure,
    condition,
    conjuncts,
    evaluate,
    evaluate_optional,
)
from surefold.frontend.statements.loops import for_statement, while_statement
from surefold.frontend.statements.merges import attempt, branch
from surefold.frontend.unsupported import refuse
from surefold.frontend.values import state
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import FALSE, NONE, UNBOUND, Constant, Raised, Scalar, Text, Value
from surefold.frontend.values.objects import constant_of
from surefold.frontend.values.text import joined, message_of, text_of, verbatim
from surefold.ir.nodes import Op
from surefold.language.wrapping import wrapping

_MOST_SHOWN = 4


def execute(cx: Context, body: Sequence[ast.stmt]) -> None:
    frame, outer = cx.frame, cx.span
    try:
        for k, node in enumerate(body):
            frame.line = node.lineno
            if not frame.trusted:
                cx.span = frame.span(node)
            if (UNMERGED, node) in cx.lessons:
                return _unmerged(cx, node, body[k + 1 :])
            may_split = cx.has_choices or not frame.trusted or isinstance(node, ast.Raise)
            if not (may_split and split_statement(cx, node, functools.partial(_statement, cx, node, ()))):
                _statement(cx, node, () if frame.trusted else body[k + 1 :])
    finally:
        cx.span = outer
    return None


def _unmerged(cx: Context, node: ast.stmt, following: Sequence[ast.stmt]) -> None:
    """Tail duplication: each path of a branch runs the rest of the block, so its values need not merge."""
    live = liveness(cx.frame.function.node).after((node, *following)[-1])

    def assigning(assign: ast.Assign, value: ast.expr) -> None:
        if isinstance(value, ast.IfExp):
            paths = (functools.partial(assigning, assign, part) for part in (value.body, value.orelse))
            branch(cx, condition(cx, value.test), next(paths), next(paths), live)
        else:
            assignment(cx, ast.Assign(assign.targets, value), following)
            execute(cx, following)

    if isinstance(node, ast.Assign):
        return assigning(node, node.value)
    assert isinstance(node, ast.If)
    paths = (functools.partial(execute, cx, [*part, *following]) for part in (node.body, node.orelse))
    branch(cx, condition(cx, node.test), next(paths), next(paths), live)
    return None


def _statement(cx: Context, node: ast.stmt, following: Sequence[ast.stmt]) -> None:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        assignment(cx, node, following)
    else:
        _RULES.get(type(node), refuse)(cx, node)


def _expression(cx: Context, node: ast.Expr) -> None:
    value = evaluate_optional(cx, node.value)
    if not cx.trusted and traits_of(value).checked:
        spilled(cx, value)  # For what it raises or prints.


def _if(cx: Context, node: ast.If) -> None:
    def nested(first: ast.expr, *rest: ast.expr) -> None:
        test = condition(cx, first)
        live = None if test.code == "const" else liveness(cx.frame.function.node).after(node)
        then = (lambda: nested(*rest)) if rest else (lambda: execute(cx, node.body))
        branch(cx, test, then, lambda: execute(cx, node.orelse), live)

    before = set(cx.frame.variables.values())
    nested(*(conjuncts(node.test) if _keeps_a_best(node) else (node.test,)))
    keep_apart(cx, node, (value for value in cx.frame.variables.values() if value not in before))


def _keeps_a_best(node: ast.If) -> bool:
    """As in `if valid and v > best: best = v`, which is plainly a maximum once its tests are nested."""
    match node:
        case ast.If(ast.BoolOp(ast.And(), [*_, ast.Compare(left, _, [right])]), [ast.Assign([target])], []):
            return ast.unparse(target) in (ast.unparse(left), ast.unparse(right))
    return False


def _return(cx: Context, node: ast.Return) -> None:
    value = evaluate_optional(cx, node.value) if node.value else NONE
    cx.frame.returns.leave(value)


def _raise(cx: Context, node: ast.Raise) -> None:
    if node.exc is None and not cx.caught:
        raise cx.error("there is no exception to raise again", "name one, as in raise ValueError(...)")
    cx.raised_text.update(node.exc.args if isinstance(node.exc, ast.Call) else ())
    raised = evaluate(cx, node.exc) if node.exc else cx.caught[-1]
    if node.cause and (cause := evaluate(cx, node.cause)) is not NONE and not isinstance(cause, Failure):
        raise cx.error("a kernel cannot give an exception a cause", "drop the `from`")
    if isinstance(raised, Failure):
        raised.raise_again(cx)
    if isinstance(raised, Constant) and isinstance(raised.value, type):
        raised = cx.call(raised)
    if not isinstance(raised, Raised):
        raise cx.type_error(f"cannot raise {kind_name(raised)}", "write raise ValueError(...)")
    cx.require(FALSE, "raise", raised.action, raised.message.template, *raised.message.values)
    raise Unreachable


def _assert(cx: Context, node: ast.Assert) -> None:
    for part in conjuncts(node.test):
        holds = condition(cx, part)
        _require(cx, node, holds)
        if holds.code == "const" and not holds.attr:
            raise Unreachable


def _require(cx: Context, node: ast.Assert, holds: Op) -> None:
    def check(test: Op, message: Text) -> None:
        cx.require(test, "assert", "AssertionError", message.template, *message.values)

    def message() -> Text:
        cx.raised_text.add(node.msg)
        return message_of(cx, evaluate(cx, node.msg)) if node.msg else _default_message(cx, node.test)

    def fail() -> None:
        check(FALSE, message())
        raise Unreachable

    variables = dict(cx.frame.variables)
    with cx.into([]) as code:
        text = message()
    cx.frame.variables = variables  # A `:=` in the message binds only on the way to the exception.
    if all(isinstance(op, Op) and (op.effects.speculatable or op.code == "assume") for op in code):
        cx.region += code
        check(holds, text)
    else:  # Python computes a message only once the assert has failed.
        branch(cx, holds, lambda: None, fail)


def _default_message(cx: Context, test: ast.expr) -> Text:
    names = dict.fromkeys(node.id for node in ast.walk(test) if isinstance(node, ast.Name))
    noticed = cx.noticed
    shown = [
        joined((Text(f"{name} = "), text_of(cx, value)))
        for name in names
        if isinstance(value := cx.frame.variables.get(name), Scalar)
    ][:_MOST_SHOWN]
    cx.noticed = noticed  # Python has no such message, so numbers need not remember their classes for it.
    claim = verbatim(f"`{ast.unparse(test)}` is false")
    return joined((claim, joined(shown, ", ")), ", with ") if shown else claim


def _try(cx: Context, node: ast.Try) -> None:
    if not cx.trusted:
        return try_statement(cx, node, execute)
    live = liveness(cx.frame.function.node).after(node)
    return attempt(cx, lambda: execute(cx, node.body), lambda: execute(cx, node.handlers[0].body), live)


def _with(cx: Context, node: ast.With) -> None:
    match node.items:
        case [ast.withitem(ast.Call(function, [], keywords), None)]:
            manager = evaluate(cx, function)
        case [ast.withitem(ast.Name() | ast.Attribute() as function, None)] if object_mode.is_manager(
            manager := evaluate(cx, function)
        ):
            keywords = []
        case [ast.withitem(ast.Call(function, [size], []), None)] if object_mode.is_manager(
            evaluate(cx, function), "parallel_chunksize"
        ):
            evaluate(cx, size)  # No result depends on it.
            return execute(cx, node.body)
        case _:
            refuse(cx, node)
    if isinstance(manager, Constant) and manager.value is np.errstate:
        _require_quiet(cx, keywords)
        return execute(cx, node.body)
    if object_mode.is_manager(manager):
        return object_mode.run_block(cx, node, keywords)
    if keywords or not isinstance(manager, Constant) or manager.value is not wrapping:
        refuse(cx, node)
    cx.wrapping_text.update(ast.walk(node))  # For the functions and generators in it, which may run later.
    frame, outer = cx.frame, cx.frame.wraps
    frame.wraps = True
    try:
        execute(cx, node.body)
    finally:
        frame.wraps = outer
    return None


def _require_quiet(cx: Context, settings: list[ast.keyword]) -> None:
    for setting in settings:
        value = constant_of(cx, evaluate(cx, setting.value), "a setting of errstate")
        if setting.arg not in ("all", "divide", "over", "under", "invalid") or value not in (
            "ignore",
            "warn",
            None,
        ):
            raise cx.error(
                'in a kernel, np.errstate can only "ignore" errors', "test the result with np.isfinite"
            )


def _define(cx: Context, node: ast.FunctionDef) -> None:
    decorators = [evaluate(cx, each) for each in node.decorator_list]
    function: Value = closure(cx, node)
    for decorator in reversed(decorators):
        function = cx.call(decorator, function)
    state.assign(cx, node.name, function)


def _global(cx: Context, node: ast.Global) -> None:
    if cx.frame.enclosing:
        refuse(cx, node)


def _nonlocal(cx: Context, node: ast.Nonlocal) -> None:
    if not all(state.holder(cx, name) for name in node.names):
        refuse(cx, node)


def _delete(cx: Context, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Subscript):
            delete_item(cx, target)
            continue
        if not isinstance(target, ast.Name):
            refuse(cx, node)
        if cx.frame.variables.get(target.id) is UNBOUND:
            raise cx.error(f"`{target.id}` {UNBOUND.problem}", UNBOUND.cure, CompileUnboundError)
        state.assign(cx, target.id, UNBOUND)


_RULES: dict[type[ast.stmt], Callable[[Context, Any], None]] = {
    ast.Expr: _expression,
    ast.AugAssign: augmented,
    ast.If: _if,
    ast.For: lambda cx, node: for_statement(cx, node, execute),
    ast.While: lambda cx, node: while_statement(cx, node, execute),
    ast.Break: lambda cx, node: cx.frame.loops[-1].on_break.leave(),
    ast.Continue: lambda cx, node: cx.frame.loops[-1].on_continue.leave(),
    ast.Return: _return,
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.Try: _try,
    ast.With: _with,
    ast.FunctionDef: _define,
    ast.Global: _global,
    ast.Nonlocal: _nonlocal,
    ast.Delete: _delete,
    ast.Pass: lambda cx, node: None,
}
