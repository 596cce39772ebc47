"""The few rules that operators cannot express, added to a function's own tree with its own line numbers.

Added names start with a dot, so they cannot meet the user's.
"""

import ast
import copy
import functools
import itertools
from types import CodeType, FunctionType
from typing import Any

from surefold.errors import CompileError
from surefold.frontend.source.fastmath import marked, regrouped_in
from surefold.frontend.source.sums import is_name, only_added_to, own_nodes
from surefold.frontend.source.syntax_trees import Definition, definition
from surefold.oracle.arithmetic import Weak
from surefold.oracle.control import debugging
from surefold.oracle.control.depth import counted
from surefold.oracle.control.handlers import awaiting, no_longer_awaiting, uncatchable
from surefold.oracle.grids import Cast, named
from surefold.oracle.heap.sets import Set
from surefold.oracle.modes import fastmath, wrapping
from surefold.oracle.objects.proxies import original_of
from surefold.oracle.scalars import (
    BOOL,
    PYTHON_NUMBERS,
    TYPES,
    strengthened,
    to_numpy,
    widened,
)
from surefold.oracle.sums import close_sum, generated_sum, open_sum
from surefold.support.fastmath import Rules

_RAISE_ON_FLOATS = (ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)


def _itself(value: Any) -> Any:
    """The object that `is` compares."""
    if type(value) is TYPES[BOOL]:
        return to_numpy(value)
    return value.original if isinstance(value, Cast) else original_of(value)


HOOKS = {
    ".named": named,
    ".set": Set,
    ".inverted": lambda value: not value if type(value) is bool else ~value,
    ".itself": _itself,
    ".weak": lambda value: Weak(value) if type(value) in PYTHON_NUMBERS else value,
    ".is_python": lambda value: type(value) in PYTHON_NUMBERS,
    ".widened": widened,
    ".strengthened": strengthened,
    ".open_sum": open_sum,
    ".close_sum": close_sum,
    ".generated_sum": generated_sum,
    ".counted": counted,
    ".awaiting": awaiting,
    ".no_longer_awaiting": no_longer_awaiting,
    ".uncatchable": uncatchable,
    ".Anything": BaseException,
    ".Unbound": NameError,
    **fastmath.HOOKS,
    **debugging.HOOKS,
}


def rewritten(function: FunctionType, rules: Rules) -> CodeType:
    """The function's code under those rules, or its own code if it has no source."""
    debugging.adopt_running_debugger()
    try:
        tree = definition(function)
    except CompileError:
        return function.__code__
    return _compiled(marked(tree, rules) if rules else tree, function.__code__)


@functools.lru_cache(maxsize=512)
def _compiled(tree: Definition, original: CodeType) -> CodeType:
    tree = copy.deepcopy(tree)
    # Defaults, decorators and annotations were evaluated when the function was defined.
    tree.args.defaults, tree.args.kw_defaults = [], [None] * len(tree.args.kwonlyargs)
    tree = wrapping.Rewriter(tree).visit(_Rewriter().visit(tree))
    tree = fastmath.Rewriter().visit(tree)
    if isinstance(tree, ast.FunctionDef):
        tree.decorator_list, tree.name = [], ".function"
    # An enclosing function makes the captured names free variables again.
    module = ast.parse(f"def enclosing({', '.join(original.co_freevars)}): pass")
    enclosing: Any = module.body[0]
    enclosing.body = [tree if isinstance(tree, ast.FunctionDef) else ast.Expr(tree)]
    code = compile(
        ast.fix_missing_locations(module), original.co_filename, "exec", dont_inherit=True, optimize=0
    )
    for _ in range(2):
        code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code.replace(co_name=original.co_name, co_qualname=original.co_qualname)


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._bound: set[str] = set()  # Names that may have a value by now.
        self._wide: dict[str, str] = {}  # For a variable that this loop updates, the name of its flag.

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer = self._bound, self._wide
        signature = node.args
        starred = [each for each in (signature.vararg, signature.kwarg) if each]
        parameters = [*signature.posonlyargs, *signature.args, *signature.kwonlyargs, *starred]
        self._bound, self._wide = {parameter.arg for parameter in parameters}, {}
        node.returns = None
        vars(node)["type_params"] = []  # From 3.12 on, Python would wrap the function in another.
        for parameter in parameters:
            parameter.annotation = None
        self.generic_visit(node)
        naming = [_assign(parameter.arg, _call(".named", _load(parameter.arg))) for parameter in parameters]
        first = int(ast.get_docstring(node) is not None and len(node.body) > 1)
        node.body[first:first] = [_placed(statement, node.body[first]) for statement in naming]
        self._bound, self._wide = outer
        node.decorator_list.append(ast.copy_location(_load(".counted"), node))
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if isinstance(node.ctx, ast.Store):
            self._bound.add(node.id)
        return node

    def visit_Expr(self, node: ast.Expr) -> list[ast.stmt]:
        after = [debugging.adopting(node)] if debugging.starts_debugger(node) else []
        self.generic_visit(node)
        return [node, *after]

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not (isinstance(node.left, ast.Constant) and isinstance(node.left.value, str)):
            node.right = _right_operand(node.op, node.right)
        return node

    def visit_Set(self, node: ast.Set) -> ast.AST:
        return _call(".set", self.visit(ast.copy_location(ast.List(node.elts, ast.Load()), node)))

    def visit_SetComp(self, node: ast.SetComp) -> ast.AST:
        return _call(".set", self.visit(ast.copy_location(ast.ListComp(node.elt, node.generators), node)))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _call(".inverted", node.operand) if isinstance(node.op, ast.Invert) else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if all(isinstance(test, ast.Is | ast.IsNot) for test in node.ops):
            node.left, *node.comparators = (_call(".itself", side) for side in (node.left, *node.comparators))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if is_name(node.func, "sum") and node.args and isinstance(terms := node.args[0], ast.GeneratorExp):
            node.args[0] = _one_term_each(terms.elt, terms.generators)
        if not getattr(node.func, "id", "").startswith((".", "super")):
            node.func = _call(".callee", node.func)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        node.value = _right_operand(node.op, self._term_of(node.target, node.value))
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        value = node.value
        if isinstance(value, ast.BinOp) and isinstance(node.targets[0], ast.Name):
            if is_name(value.left, node.targets[0].id):
                value.right = self._term_of(value.left, value.right)
            elif is_name(value.right, node.targets[0].id):
                value.left = self._term_of(value.right, value.left)
        self.generic_visit(node)
        if not any(isinstance(part, ast.Subscript) for target in node.targets for part in ast.walk(target)):
            node.value = _call(".named", node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign | ast.NamedExpr | ast.Return) -> ast.AST:
        self.generic_visit(node)
        if node.value is not None:
            node.value = _call(".named", node.value)
        return node

    visit_NamedExpr = visit_Return = visit_AnnAssign

    def visit_For(self, loop: ast.For | ast.While) -> list[ast.stmt]:
        updated = sorted(
            _assigned(loop.body) & self._bound - _assigned([getattr(loop, "target", ast.Pass())])
        )
        summed = [name for name in updated if only_added_to(name, loop)]
        typed = _given_elements(loop)
        hooks = {name: ".strengthened" if name in typed else ".widened" for name in updated}
        outer = self._wide
        flags = {name: f".wide{next(self._numbers)}" for name in updated}
        self._wide = outer | flags
        self.generic_visit(loop)
        self._wide = outer

        def at_loop(statements: list[ast.stmt]) -> list[ast.stmt]:
            return [_placed(statement, loop) for statement in statements]

        def widening() -> list[ast.stmt]:
            return [
                ast.If(_load(flag), [_assign(name, _call(hooks[name], _load(flag), _load(name)))], [])
                for name, flag in flags.items()
            ]

        before = [_noting_python_number(name, flag) for name, flag in flags.items()] + widening()
        loop.body[:0] = [_placed(statement, loop.body[0]) for statement in widening()]
        if summed and isinstance(loop, ast.For):
            indices = f".indices{next(self._numbers)}"
            regrouped = regrouped_in(loop)
            before.append(_assign(indices, _call(".regrouped", loop.iter) if regrouped else loop.iter))
            loop.iter = ast.copy_location(_load(indices), loop.iter)
            before += [
                _assign(
                    name, _call(".open_sum", _load(indices), _load(name), ast.Constant(name in regrouped))
                )
                for name in summed
            ]
            closing = [_assign(name, _call(".close_sum", _load(indices), _load(name))) for name in summed]
            loop.orelse[:0] = at_loop(closing)
        return [*at_loop(before), loop, *at_loop(widening())]

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        if node.handlers:
            classes = [copy.deepcopy(each.type) or _load(".Anything") for each in node.handlers]
            token = f".token{next(self._numbers)}"
            start = _assign(token, ast.Call(_load(".awaiting"), classes, []))
            end = ast.Expr(_call(".no_longer_awaiting", _load(token)))
            node.body = [_placed(start, node), _placed(ast.Try(node.body, [], [], [end]), node)]
            node.handlers.insert(
                0, ast.ExceptHandler(ast.Call(_load(".uncatchable"), [], []), None, [ast.Raise()])
            )
        return node

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        return self.visit_For(node)

    def _term_of(self, variable: ast.expr, term: ast.expr) -> ast.expr:
        """So that `s += v` is in float64 even while `s` is still the integer that it started as."""
        flag = self._wide.get(variable.id) if isinstance(variable, ast.Name) else None
        return term if flag is None else _call(".widened", _load(flag), term)


def _right_operand(operator: ast.operator, operand: ast.expr) -> ast.expr:
    is_negative_literal = isinstance(operand, ast.UnaryOp) and isinstance(operand.operand, ast.Constant)
    if isinstance(operator, ast.Pow) and is_negative_literal:
        return operand  # `2**-53` is a float, as in Python.
    return _call(".weak", operand) if isinstance(operator, _RAISE_ON_FLOATS) else operand


def _one_term_each(term: ast.expr, clauses: list[ast.comprehension]) -> ast.expr:
    """A generator with one term for each step of its first `for`, since a sum's tree goes by position."""
    first, *inner = clauses
    if inner:
        term = _call(".generated_sum", _one_term_each(term, inner))
    for condition in reversed(first.ifs):
        term = ast.copy_location(ast.IfExp(condition, term, ast.Constant(None)), condition)
    return ast.copy_location(
        ast.GeneratorExp(term, [ast.comprehension(first.target, first.iter, [], 0)]), term
    )


def _noting_python_number(name: str, flag: str) -> ast.stmt:
    unbound = ast.ExceptHandler(_load(".Unbound"), None, [_assign(flag, ast.Constant(False))])
    return ast.Try([_assign(flag, _call(".is_python", _load(name)))], [unbound], [], [])


def _assigned(nodes: list[Any]) -> set[str]:
    return {n.id for n in own_nodes(nodes) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _given_elements(loop: ast.For | ast.While) -> set[str]:
    """Variables that the loop plainly computes from an array's elements."""
    typed: set[str] = set()
    for node in own_nodes([loop]):
        if isinstance(node, ast.For) and not isinstance(node.iter, ast.Call | ast.Tuple):
            typed |= _assigned([node.target])
        elif isinstance(node, ast.Assign | ast.AugAssign) and _reads_element(node.value, typed):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            typed.update(target.id for target in targets if isinstance(target, ast.Name))
    return typed


def _reads_element(value: ast.expr, typed: set[str]) -> bool:
    if isinstance(value, ast.BinOp):
        return _reads_element(value.left, typed) or _reads_element(value.right, typed)
    if isinstance(value, ast.Subscript):
        return isinstance(value.value, ast.Name)
    return isinstance(value, ast.Name) and value.id in typed


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _call(hook: str, *operands: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(_load(hook), list(operands), []), operands[-1])


def _placed(statement: ast.stmt, anchor: ast.stmt) -> ast.stmt:
    statement.lineno = statement.end_lineno = anchor.lineno
    statement.col_offset = statement.end_col_offset = anchor.col_offset
    return statement
