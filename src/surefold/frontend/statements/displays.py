"""Lists, sets and dicts as they are written: displays and comprehensions."""

import ast
from contextlib import suppress
from dataclasses import replace

from surefold.frontend.context import Context, Unreachable
from surefold.frontend.heap.methods import invoke
from surefold.frontend.statements.expressions import (
    RULES,
    Items,
    Listed,
    evaluate,
    evaluate_optional,
    evaluate_sequence,
    generator_of,
    tuple_of,
)
from surefold.frontend.values.model import Choice, Container, Reference, Value


def _display(cx: Context, node: ast.List | ast.Set | Listed) -> Value:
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
    return replace(tuple_of(cx, node), site=cx.span)


RULES.update({Listed: _listed, ast.List: _display, ast.Set: _display, ast.Dict: _dict})
RULES.update(dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp), _comprehension))
