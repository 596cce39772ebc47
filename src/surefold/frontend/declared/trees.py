"""Prepares the syntax tree of a declared function."""

import ast
import contextlib
import copy
import dis
import functools

from surefold.frontend.declared.numbers import MODULAR
from surefold.frontend.source.syntax_trees import Definition

_FOLDED = ("RESUME", "LOAD_", "RETURN_")  # The instructions of code that only gives a constant.
_OBSERVED = "is_observed"


@functools.lru_cache(maxsize=256)
def prepared(original: Definition) -> Definition:
    """A copy that marks each expression whose integer, if Numba had wrapped it, would show that."""
    tree: Definition = _Folder().visit(copy.deepcopy(original))
    updates = {node: name for node in ast.walk(tree) if (name := _updated(node))}
    totals = set(updates.values())
    for parent in ast.walk(tree):
        for node in ast.iter_child_nodes(parent):
            may_wrap = isinstance(node, ast.BinOp | ast.UnaryOp) or getattr(node, "id", None) in totals
            if may_wrap and not (parent in updates or _is_modular(parent)):
                setattr(node, _OBSERVED, True)
    return tree


def is_observed(node: ast.expr) -> bool:
    return hasattr(node, _OBSERVED)


def _is_modular(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp | ast.UnaryOp | ast.AugAssign) and isinstance(node.op, MODULAR)


def _updated(node: ast.AST) -> str | None:
    """The variable of `total += v` or `total = total + v`. A check there would hide the reduction."""
    match node:
        case ast.AugAssign(target=ast.Name(id=name)):
            return name
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.BinOp() as value):
            return name if any(getattr(part, "id", None) == name for part in ast.walk(value)) else None
    return None


class _Folder(ast.NodeTransformer):
    """Python works out arithmetic on literals, such as `2**-53`, before Numba sees it."""

    def visit_BinOp(self, node: ast.BinOp | ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if all(
            isinstance(part, ast.Constant)
            for part in ast.iter_child_nodes(node)
            if isinstance(part, ast.expr)
        ):
            with contextlib.suppress(SyntaxError, ValueError, TypeError):
                code = compile(ast.Expression(node), "", "eval")
                if all(step.opname.startswith(_FOLDED) for step in dis.get_instructions(code)):
                    return ast.copy_location(ast.Constant(eval(code)), node)
        return node

    visit_UnaryOp = visit_BinOp
