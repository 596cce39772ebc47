"""Lists, sets and dicts as they are written: displays, comprehensions and starred items."""

import ast
import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from surefold.frontend.context import Context, Unreachable
from surefold.frontend.heap.methods import invoke
from surefold.frontend.statements.expressions import (
    RULES,
    Filling,
    Items,
    Listed,
    evaluate,
    evaluate_optional,
    evaluate_sequence,
    generator_of,
    tuple_of,
)
from surefold.frontend.values.model import Choice, Constant, Container, Function, Reference, Value
from surefold.frontend.values.unpacking import by_length

_SPREADING = zip, itertools.chain, itertools.product
_plain_call = RULES[ast.Call]


def _display(cx: Context, node: ast.List | ast.Set | ast.Tuple) -> Value:
    is_set = isinstance(node, ast.Set)
    if not any(isinstance(item, ast.Starred) for item in node.elts):
        items = tuple_of(cx, Items(node.elts))
        return cx.library("sets.made", items) if is_set else cx.library("lists.displayed", *items.items)
    made = cx.library("sets.made" if is_set else "lists.made")
    for item in node.elts:
        more = (
            evaluate_sequence(cx, item.value)
            if isinstance(item, ast.Starred)
            else tuple_of(cx, Items([item]))
        )
        invoke(cx, made, "update" if is_set else "extend", more)
    return made


def _dict(cx: Context, node: ast.Dict) -> Value:
    made = cx.library("dicts.made")
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            invoke(cx, made, "update", evaluate(cx, value))
        else:
            invoke(cx, made, "__setitem__", *tuple_of(cx, Items([key, value])).items)
    return made


def _comprehension(cx: Context, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Value:
    if isinstance(node, ast.SetComp):
        item, maker = node.elt, "sets.made"
    elif isinstance(node, ast.DictComp):
        item, maker = ast.copy_location(Items([node.key, node.value]), node), "dicts.made"
    else:
        item, maker = ast.copy_location(Items([node.elt]), node.elt), "lists.comprehended"
    return cx.library(
        maker, generator_of(cx, ast.copy_location(ast.GeneratorExp(item, node.generators), node))
    )


def _spreads_a_container(cx: Context, node: Listed) -> bool:
    variables, found = dict(cx.frame.variables), False
    for item in (item.value for item in node.elts if isinstance(item, ast.Starred)):
        with cx.trial(sketch=True), suppress(Unreachable):
            found |= isinstance(evaluate_optional(cx, item), Reference | Container | Choice)
    cx.frame.variables = variables
    return found


def _listed(cx: Context, node: Listed) -> Value:
    lessons = {("list", cx.span), ("list", None)}
    if not cx.trusted and (not lessons.isdisjoint(cx.lessons) or _spreads_a_container(cx, node)):
        return _display(cx, node)
    return _starred(cx, node, lambda: replace(tuple_of(cx, node), site=cx.span), lambda: _display(cx, node))


def _starred(cx: Context, node: ast.Tuple, known: Callable[[], Value], unknown: Callable[[], Value]) -> Value:
    return by_length(cx, known, unknown) if ast.Starred in map(type, node.elts) else known()


def _tuple(cx: Context, node: ast.Tuple) -> Value:
    return _starred(
        cx, node, lambda: tuple_of(cx, node), lambda: cx.library("tuples.made", _display(cx, node))
    )


def _call(cx: Context, node: ast.Call) -> Value:
    """Some functions can be given a number of arguments that only the running code knows."""
    stars = [each for each in node.args if type(each) is ast.Starred]
    if len(stars) != 1 or cx.trusted or not _is_a_name(node.func):
        return _plain_call(cx, node)
    function = evaluate_optional(cx, node.func)
    if (
        isinstance(function, Function)
        and not node.keywords
        and (count := _room(function, len(node.args) - 1))
    ):
        filling = ast.copy_location(Filling(stars[0].value, ast.Load()), stars[0])
        filling.count = count
        args = [filling if each is stars[0] else each for each in node.args]
        return _plain_call(cx, ast.copy_location(ast.Call(node.func, args, []), node))
    kind = function.value if isinstance(function, Constant) else None
    if len(node.args) > 1 or node.keywords or not any(kind is each for each in _SPREADING):
        return _plain_call(cx, node)

    def spread() -> Value:
        from surefold.frontend.standard.iterators import spread

        return spread(cx, kind, evaluate_sequence(cx, stars[0].value))

    return by_length(cx, lambda: _plain_call(cx, node), spread)


def _is_a_name(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or (
        isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.attr in ("chain", "product")
    )


def _room(function: Function, others: int) -> int:
    """How many more arguments it must have, if just one number will do."""
    spec = function.node.args
    is_exact = not (spec.vararg or spec.defaults or (not function.enclosing and function.home.__defaults__))
    return max(len(spec.posonlyargs) + len(spec.args) - others, 0) * is_exact


RULES.update({ast.Tuple: _tuple, ast.Call: _call})
RULES.update({Listed: _listed, ast.List: _display, ast.Set: _display, ast.Dict: _dict})
RULES.update(dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp), _comprehension))
