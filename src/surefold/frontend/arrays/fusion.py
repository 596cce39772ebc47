"""When a named array expression may stay unevaluated, so that it fuses with what reads it."""

import ast
from collections.abc import Sequence

from surefold.frontend.arrays.broadcasting import CHEAP, within_dtype
from surefold.frontend.arrays.elements import evaluated, is_unevaluated, traits_of
from surefold.frontend.arrays.holding import Held, hold
from surefold.frontend.context import Context, Retranslate
from surefold.frontend.source.liveness import Comprehension, liveness, reads
from surefold.frontend.source.syntax_trees import TEMPORARY
from surefold.frontend.values.model import Tuple, Value
from surefold.library import registry
from surefold.library.registry.primitives import PRIMITIVES

_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return, ast.Expr, ast.Assert)
_CONDITIONAL = ast.IfExp | ast.BoolOp | ast.Lambda | Comprehension
_BUILTIN_READERS = ("sum", "min", "max", "abs", "any", "all")


def named(cx: Context, value: Value, name: str, following: Sequence[ast.stmt]) -> Value:
    """What a variable holds once it is given the value. `following` is the rest of its block."""
    if cx.trusted or not is_unevaluated(value):
        return value
    if value in cx.deferred:  # An operator or method of the user's has been handed it.
        raise Retranslate(cx.deferred[value])
    if name.startswith(TEMPORARY):
        return hold(cx, value)
    if isinstance(value, Tuple):
        return evaluated(cx, value)
    lesson = ("stored", cx.span, name)
    uses = [] if lesson in cx.lessons else _uses(cx, name, following)
    if uses:
        fitted = within_dtype(cx, value)
        traits = traits_of(fitted)
        at_once = uses[0] == 0 or not (traits.checked or traits.wide)  # Exceptions keep their order.
        if at_once and (len(uses) == 1 or traits.cost <= CHEAP):
            cx.deferred[fitted] = lesson
            return Held(cx, fitted, evaluated)
    return evaluated(cx, value)


def _uses(cx: Context, name: str, following: Sequence[ast.stmt]) -> list[int]:
    """The statement of each read of the name, if all are plain reads in the simple statements that follow."""
    uses: list[int] = []
    for k, statement in enumerate(following):
        if not isinstance(statement, _SIMPLE):
            break
        plain = _plain_reads(statement, name)
        if plain is None:
            break
        uses += [k] * plain
        target = statement.targets[0] if isinstance(statement, ast.Assign) else None
        if getattr(target, "id", None) == name or name not in liveness(cx.frame.function.node).after(
            statement
        ):
            return uses
    return []


def _plain_reads(parent: ast.AST, name: str) -> int | None:
    """How often the name's elements are read, or None if any use does more than that."""
    if isinstance(parent, _CONDITIONAL):
        return None if name in reads(parent) else 0
    match parent:
        case ast.Attribute(value=ast.Name(), attr="size" | "dtype" | "ndim"):
            return 0
        case ast.Call(func=ast.Name(id="len"), args=[ast.Name()]):
            return 0
    count = 0
    for child in _operands(parent):
        if isinstance(child, ast.Name) and child.id == name:
            if isinstance(child.ctx, ast.Store) and isinstance(parent, ast.Assign):
                continue
            inner = 1 if _only_reads(parent, child) else None
        else:
            inner = _plain_reads(child, name)
        if inner is None:
            return None
        count += inner
    return count


def _operands(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return [node.func.value, *node.args, *node.keywords]
    return list(ast.iter_child_nodes(node))


def _arguments_read(callee: ast.Attribute, keywords: list[ast.keyword]) -> int | None:
    """How many of its first arguments a function of that name only reads, or None if it may do more."""
    entry = registry.readers().get(callee.attr)
    if entry is None:
        return PRIMITIVES[callee.attr].reads or None if callee.attr in PRIMITIVES else None
    if entry.view and keywords:  # As with `copy=False`.
        return None
    may_be_method = entry.method_name and getattr(callee.value, "id", None) not in ("np", "numpy", "sf")
    return entry.reads - 1 if may_be_method else entry.reads


def _only_reads(parent: ast.AST, child: ast.Name) -> bool:
    match parent:
        case ast.BinOp() | ast.UnaryOp() | ast.Compare():
            return True
        case ast.Subscript():
            return child is parent.slice
        case ast.AugAssign():
            return child is parent.value
        case ast.Assign():
            return all(isinstance(target, ast.Subscript) for target in parent.targets)
        case ast.Call(func=ast.Attribute() as callee):
            count = _arguments_read(callee, parent.keywords)
            return count is not None and child not in parent.args[count:]
        case ast.Call(func=ast.Name(id=function)):
            return function in _BUILTIN_READERS
    return False
