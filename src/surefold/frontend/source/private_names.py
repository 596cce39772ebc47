"""Inside `class C`, Python reads the name `__x` as `_C__x`."""

import ast
import copy
from typing import TypeVar

N = TypeVar("N", bound=ast.AST)

# The keywords of a call are left alone, as Python leaves them.
_NAMING = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.FunctionDef: "name"}


def mangled(tree: N, class_name: str) -> N:
    """The tree with its private names as the class's code has them. It is copied only if there are any."""
    prefix = f"_{class_name.lstrip('_')}"
    if prefix == "_" or not any(_is_private(_name(node)) for node in ast.walk(tree)):
        return tree
    tree = copy.deepcopy(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [prefix * _is_private(name) + name for name in node.names]
        elif node is not tree and _is_private(name := _name(node)):
            setattr(node, _NAMING[type(node)], prefix + name)
    return tree


def _name(node: ast.AST) -> str:
    return str(getattr(node, _NAMING[type(node)])) if type(node) in _NAMING else ""


def _is_private(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")
