"""Finds, by syntax, the variables that a loop only adds to."""

import ast
from collections.abc import Iterator
from typing import Any

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.GeneratorExp, ast.ListComp)


def own_nodes(nodes: list[Any], skipping: tuple[type, ...] = _SCOPES) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        if not isinstance(node, skipping):
            yield from own_nodes(list(ast.iter_child_nodes(node)), skipping)


def _breaks(body: list[ast.stmt]) -> bool:
    """A `break` in an inner loop's `else` leaves the outer one."""
    return any(
        isinstance(node, ast.Break) or (isinstance(node, ast.For | ast.While) and _breaks(node.orelse))
        for node in own_nodes(body, (*_SCOPES, ast.For, ast.While))
    )


def only_added_to(name: str, loop: ast.For | ast.While) -> bool:
    """Whether the loop always runs to its end, and mentions the name only to add to it."""
    if any(isinstance(node, ast.Return) for node in own_nodes(loop.body)) or _breaks(loop.body):
        return False
    mentions = sum(is_name(node, name) for node in own_nodes(loop.body, ()))
    for node in own_nodes(loop.body):
        if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add | ast.Sub):
            mentions -= is_name(node.target, name)
        elif isinstance(node, ast.Assign) and is_name(node.targets[0], name) and _adds_to(name, node.value):
            mentions -= 2
    return mentions == 0


def _adds_to(name: str, value: ast.expr) -> bool:
    if not isinstance(value, ast.BinOp) or not isinstance(value.op, ast.Add | ast.Sub):
        return False
    sides = (value.left, value.right) if isinstance(value.op, ast.Add) else (value.left,)
    return any(is_name(side, name) or _adds_to(name, side) for side in sides)


def is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name
