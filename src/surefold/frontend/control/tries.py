"""`try`, with `except`, `else` and `finally`."""

import ast
import functools
from collections.abc import Callable
from typing import NoReturn

from surefold.frontend.arrays.elements import evaluated
from surefold.frontend.context import Context
from surefold.frontend.control.handlers import Classes, Failure, Handler, handling
from surefold.frontend.source.liveness import liveness
from surefold.frontend.statements.expressions import evaluate
from surefold.frontend.statements.loops import Execute, Jumps
from surefold.frontend.statements.merges import Junction, Names
from surefold.frontend.values import state
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import NONE, UNBOUND, Constant, Tuple, Value

Action = Callable[[], None]


def try_statement(cx: Context, node: ast.Try, execute: Execute) -> None:
    guarded = functools.partial(_with_clauses, cx, node, execute)
    if node.finalbody:
        _with_finally(cx, node, guarded, execute)
    else:
        guarded()


def _classes(cx: Context, value: Value) -> Classes:
    if isinstance(value, Tuple):
        return tuple(kind for item in value.items for kind in _classes(cx, item))
    if (
        isinstance(value, Constant)
        and isinstance(value.value, type)
        and issubclass(value.value, BaseException)
    ):
        return (value.value,)
    raise cx.type_error(f"`except` cannot catch {kind_name(value)}", "name a class, or a tuple of classes")


def _catching(
    cx: Context,
    classes: Classes,
    body: Callable[[Handler], None],
    respond: Callable[[Failure], None],
    live: Names,
    is_clause: bool = True,
) -> None:
    """Both `body` and `respond` end with a jump. The latter is translated only if the handler is needed."""
    junction = Junction(cx)
    handler = Handler(cx.frame, classes, junction.leave, is_clause)
    edges = junction.gather(lambda: body(handler))
    cx.region += handler.caught.clearing()
    junction.close(edges, live)
    cx.caught.append(handler.caught)
    try:
        respond(handler.caught)
    finally:
        cx.caught.pop()


def _with_clauses(cx: Context, node: ast.Try, execute: Execute) -> None:
    live, done = liveness(cx.frame.function.node), Junction(cx)
    classes = [
        _classes(cx, evaluate(cx, each.type)) if each.type else (BaseException,) for each in node.handlers
    ]

    def respond(clause: ast.ExceptHandler, caught: Failure) -> None:
        if clause.name:
            state.assign(cx, clause.name, caught)
        execute(cx, clause.body)
        if clause.name:
            state.assign(cx, clause.name, UNBOUND)
        done.leave()

    def nest(*handlers: Handler) -> None:
        """The last clause is the outermost."""
        if k := len(classes) - len(handlers):
            clause = node.handlers[k - 1]
            inner, response = functools.partial(nest, *handlers), functools.partial(respond, clause)
            _catching(cx, classes[k - 1], inner, response, live.before(clause.body[0]))
        else:
            with handling(cx, [*cx.handlers, *handlers]):
                execute(cx, node.body)
            execute(cx, node.orelse)
            done.leave()

    done.run(nest, live.before(node.finalbody[0]) if node.finalbody else live.after(node))


class _Detour:
    """A junction that `return`, `break` or `continue` reaches by way of a `finally`."""

    def __init__(self, cx: Context, junction: Junction, first: Action) -> None:
        self._cx, self._junction, self._first = cx, junction, first

    def leave(self, value: Value = NONE) -> NoReturn:
        value = evaluated(self._cx, value)
        self._first()
        self._junction.leave(value)


def _with_finally(cx: Context, node: ast.Try, guarded: Action, execute: Execute) -> None:
    frame, live, done = cx.frame, liveness(cx.frame.function.node), Junction(cx)
    returns, loops, handlers = frame.returns, frame.loops, cx.handlers

    def last() -> None:
        inner = frame.returns, frame.loops
        frame.returns, frame.loops = returns, loops
        try:
            with handling(cx, handlers):
                execute(cx, node.finalbody)
        finally:
            frame.returns, frame.loops = inner

    def body(handler: Handler) -> None:
        frame.returns = _Detour(cx, returns, last)
        frame.loops = [Jumps(*(_Detour(cx, to, last) for to in jumps)) for jumps in loops[-1:]]  # type: ignore[arg-type]
        try:
            with handling(cx, [*handlers, handler]):
                guarded()
        finally:
            frame.returns, frame.loops = returns, loops
        done.leave()

    def respond(caught: Failure) -> None:
        last()
        caught.raise_again(cx)

    needed = live.before(node.finalbody[0])
    done.run(lambda: _catching(cx, (BaseException,), body, respond, needed, is_clause=False), needed)
    last()
