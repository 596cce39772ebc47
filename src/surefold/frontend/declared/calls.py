"""Entering and leaving a declared function."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from surefold.frontend.arrays.broadcasting import elementwise
from surefold.frontend.arrays.elements import array_of, evaluated
from surefold.frontend.context import Context, Unreachable
from surefold.frontend.declared import signatures
from surefold.frontend.declared.expressions import are_numeric, boxed, each_number, finished, returned
from surefold.frontend.declared.layouts import from_python
from surefold.frontend.declared.numbers import fitted
from surefold.frontend.declared.overlaps import stored_in_order
from surefold.frontend.declared.trees import prepared
from surefold.frontend.source.liveness import parameters
from surefold.frontend.statements.merges import Edge
from surefold.frontend.values.conversions import strong
from surefold.frontend.values.model import NONE, Constant, Container, Function, Value
from surefold.frontend.values.objects import read
from surefold.support.declarations import Declaration, Signature

Deliver = Callable[[list[Edge]], list[Edge]]
Bind = Callable[[Context, Function, list[Value], dict[str, Value]], dict[str, Value]]
Run = Callable[[Context, Function, dict[str, Value], Deliver], Value]


def declaration_of(function: Function) -> Declaration | None:
    """That of the function itself, not of one that it is nested in."""
    return function.slot.declaration if function.slot and not function.enclosing else None


def call(
    cx: Context,
    function: Function,
    args: list[Value],
    keywords: dict[str, Value],
    deliver: Deliver | None,
    bind: Bind,
    run: Run,
) -> Value:
    """`bind` names the arguments, and `run` inlines the body. Only the outermost call has `deliver`."""
    declaration = declaration_of(function)
    assert declaration
    if declaration.forwards:
        return cx.call(read(cx, function.home, function.slot, "cell", "compiled"), *args, **keywords)
    if not (cx.frames and cx.frame.declaration):
        args = [from_python(cx, value) for value in args]
        keywords = {name: from_python(cx, value) for name, value in keywords.items()}
    if declaration.overloads:
        function = signatures.implementation(cx, function.home.__name__, declaration, args, keywords)
        return call(cx, function, args, keywords, deliver, bind, run)
    function = replace(function, node=prepared(function.node))

    def enter(variables: dict[str, Value], signature: Signature | None, last: Deliver | None) -> Value:
        for name, kind in zip(variables, signature.parameters if signature else (), strict=False):
            variables[name] = signatures.as_declared(cx, variables[name], kind, f"`{name}`")
        return run(cx, function, variables, functools.partial(_leave, cx, signature, last))

    if not declaration.is_elementwise:
        variables = bind(cx, function, list(map(finished, args)), keywords)
        variables = {name: variables[name] for name in parameters(function.node)}
        signature = None
        if declaration.signatures:
            signature = signatures.chosen(cx, function.name, declaration.signatures, [*variables.values()])
        return returned(enter(variables, signature, deliver))
    args = [_operand(cx, value) for value in args]
    count = len(parameters(function.node))
    args, outs = args[:count], [*args[count:], *keywords.values()]
    if len(args) < count or len(outs) > 1 or keywords.keys() - {"out"}:
        raise cx.type_error(
            f"in a kernel, the ufunc {function.name} takes only {count} operands and an output"
        )
    loop = signatures.chosen_loop(cx, function.name, declaration.signatures, args)

    def on_numbers(*numbers: Value) -> Value:
        return each_number(enter(bind(cx, function, list(numbers), {}), loop, None), strong)

    result = elementwise(cx, on_numbers, *args)
    if outs and not stored_in_order(cx, outs[0], args, lambda: result):
        cx.call(Constant(np.copyto), outs[0], result)
    result = outs[0] if outs else result
    return evaluated(cx, result) if deliver else result


def _operand(cx: Context, value: Value) -> Value:
    """A ufunc converts a list. A container with labels would want them on the result, so it is refused."""
    if isinstance(value, Container) and value.tag.family.is_sequence and not value.tag.family.is_bytes:
        return value.array
    return finished(value) if are_numeric([value]) else array_of(cx, value, "the operand of a ufunc")


def _leave(
    cx: Context, signature: Signature | None, deliver: Deliver | None, edges: list[Edge]
) -> list[Edge]:
    left: list[Edge] = []
    for edge in edges:
        with cx.into(edge.code), cx.at(edge.span):
            value = edge.value
            if signature and signature.result:
                try:
                    value = signatures.as_declared(cx, value, signature.result, "the result")
                except Unreachable:  # It has raised, so any value will do.
                    value = next((other.value for other in left), NONE)
            value = each_number(value, functools.partial(fitted, cx))
            left.append(edge._replace(value=boxed(cx, value) if deliver else value))
    return deliver(left) if deliver else left
