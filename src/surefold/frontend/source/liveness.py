"""Which variables a function assigns, and where each is still needed."""

import ast
import functools
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from surefold.frontend.source.syntax_trees import Definition

Names = frozenset[str]
_NOTHING: Names = frozenset()
Comprehension = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp
_SCOPES = ast.Lambda | ast.FunctionDef | Comprehension


@functools.lru_cache(maxsize=1024)
def parameters(node: Definition) -> tuple[str, ...]:
    given = node.args
    every = (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg)
    return tuple(parameter.arg for parameter in every if parameter)


def body_of(node: Definition) -> list[ast.stmt]:
    return node.body if isinstance(node, ast.FunctionDef) else _lambda_body(node)


@functools.lru_cache(maxsize=1024)
def _lambda_body(node: ast.Lambda) -> list[ast.stmt]:
    return [ast.copy_location(ast.Return(node.body), node.body)]


def _own_nodes(root: ast.AST) -> Iterator[ast.AST]:
    """What is inside the node, and not inside a scope nested in it."""
    pending = list(ast.iter_child_nodes(root))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


@functools.lru_cache(maxsize=4096)
def assigned(root: ast.AST) -> Names:
    found = set()
    for node in _own_nodes(root):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler) and node.name:
            found.add(node.name)
        elif isinstance(node, ast.alias):
            found.add(node.asname or node.name.partition(".")[0])
    return frozenset(found)


@functools.lru_cache(maxsize=1024)
def _nonlocals(function: Definition) -> Names:
    return _NOTHING.union(*(node.names for node in _own_nodes(function) if isinstance(node, ast.Nonlocal)))


@functools.lru_cache(maxsize=4096)
def is_local(name: str, function: Definition) -> bool:
    return (name in assigned(function) and name not in _nonlocals(function)) or name in parameters(function)


@functools.lru_cache(maxsize=1024)
def shared(function: Definition) -> Names:
    """Its variables whose names some function inside it declares `nonlocal`."""
    declared = (name for node in ast.walk(function) if isinstance(node, ast.Nonlocal) for name in node.names)
    return frozenset(name for name in declared if is_local(name, function))


@functools.lru_cache(maxsize=1024)
def yields(function: Definition) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in _own_nodes(function))


@functools.lru_cache(maxsize=1024)
def returns_nothing(function: Definition) -> bool:
    returns = (node for node in _own_nodes(function) if isinstance(node, ast.Return))
    return isinstance(function, ast.FunctionDef) and not any(node.value for node in returns)


@functools.lru_cache(maxsize=1024)
def computed_in_recursion(function: Definition) -> Names:
    """The parameters for which the function, in a call by its own name, passes something that it computes."""
    if not isinstance(function, ast.FunctionDef):
        return _NOTHING
    own, found = assigned(function), set()
    for node in _own_nodes(function):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == function.name:
            for name, argument in zip(parameters(function), node.args, strict=False):
                if isinstance(argument, ast.Starred):
                    break
                sources = own | {name} if isinstance(argument, ast.BinOp) else own
                if isinstance(argument, ast.BinOp | ast.Name) and reads(argument) & sources:
                    found.add(name)
    return frozenset(found)


@functools.lru_cache(maxsize=1024)
def scope_changer(function: Definition) -> ast.AST | None:
    """A construct that changes what the whole function means, even in a branch that is never taken."""
    names = assigned(function) | set(parameters(function))
    for node in _own_nodes(function):
        if isinstance(node, ast.Global) and names.intersection(node.names):
            return node
        if isinstance(node, Comprehension):  # Its `:=` binds in the function.
            for inner in ast.walk(node):
                if isinstance(inner, ast.NamedExpr) and _is_used_outside(inner.target.id, node, function):
                    return inner
    return None


def _is_used_outside(name: str, generator: Comprehension, function: Definition) -> bool:
    def mentions(root: ast.AST) -> int:
        return sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(root))

    generators = (node for node in _own_nodes(function) if isinstance(node, Comprehension))
    binding = [node for node in generators if node is generator or name in assigned(node)]
    return name in parameters(function) or mentions(function) > sum(map(mentions, binding))


def reads(root: ast.AST | None) -> Names:
    if root is None:
        return _NOTHING
    found: set[str] = set()
    for node in (root, *(() if isinstance(root, _SCOPES) else _own_nodes(root))):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            found.add(node.id)
        elif isinstance(node, Comprehension):
            inner = _NOTHING.union(*map(reads, ast.iter_child_nodes(node)))
            found |= (inner - assigned(node)) | reads(node.generators[0].iter)
        elif isinstance(node, Definition):
            found |= _NOTHING.union(*map(reads, body_of(node))) - assigned(node) - set(parameters(node))
            found |= reads(node.args)
    return frozenset(found)


def _bound(target: ast.expr) -> Names:
    return frozenset({target.id}) if isinstance(target, ast.Name) else assigned(target)


def _captures(function: Definition) -> dict[str, Names]:
    """For each variable that may hold an inner function or generator, what using it reads."""
    found: dict[str, Names] = {}
    nodes = list(_own_nodes(function))
    if any(isinstance(node, _SCOPES) for node in nodes):
        for node in nodes:
            if isinstance(node, ast.FunctionDef):
                found[node.name] = found.get(node.name, _NOTHING) | reads(node)
        assignments = [node for node in nodes if isinstance(node, ast.Assign)]
        for node in sorted(assignments, key=lambda node: node.lineno):
            if captured := _NOTHING.union(*(reads(part) for part in _held(node.value, found))):
                for name in assigned(node):
                    found[name] = found.get(name, _NOTHING) | captured
    return found


def _held(value: ast.expr, functions: Container[str]) -> Iterator[ast.expr]:
    if isinstance(value, _SCOPES) or (isinstance(value, ast.Name) and value.id in functions):
        yield value
    for part in value.elts if isinstance(value, ast.Tuple) else ():
        yield from _held(part, functions)
    for part in (value.body, value.orelse) if isinstance(value, ast.IfExp) else ():
        yield from _held(part, functions)


class _Jumps(NamedTuple):
    at_break: Names = _NOTHING
    at_continue: Names = _NOTHING
    at_raise: Names = _NOTHING  # Needed at every point, since almost anything may raise.


class Liveness:
    def __init__(self, function: Definition) -> None:
        self._after: dict[ast.stmt, Names] = {}
        self._starts: dict[ast.stmt, Names] = {}
        self._top: dict[ast.stmt, Names] = {}
        self._captures = _captures(function)
        self._reads: dict[ast.AST | None, Names] = {}
        self._block(body_of(function), _NOTHING, _Jumps(), record=True)

    def after(self, statement: ast.stmt) -> Names:
        return self._after[statement]

    def before(self, statement: ast.stmt) -> Names:
        return self._starts[statement]

    def at_top(self, loop: ast.stmt) -> Names:
        """Before a loop tests whether to go on."""
        return self._top[loop]

    def _read(self, node: ast.AST | None) -> Names:
        if node not in self._reads:
            found = reads(node)
            while (
                more := _NOTHING.union(*(self._captures[name] for name in found & self._captures.keys()))
                - found
            ):
                found |= more
            self._reads[node] = found
        return self._reads[node]

    def _block(self, body: Sequence[ast.stmt], live: Names, jumps: _Jumps, record: bool) -> Names:
        for statement in reversed(body):
            if record:
                self._after[statement] = live | jumps.at_raise
            live = self._before(statement, live, jumps, record) | jumps.at_raise
            if record:
                self._starts[statement] = live
        return live

    def _before(self, node: ast.stmt, live: Names, jumps: _Jumps, record: bool) -> Names:
        match node:
            case ast.If():
                paths = (self._block(body, live, jumps, record) for body in (node.body, node.orelse))
                return self._read(node.test).union(*paths)
            case ast.Try():
                return self._try(node, live, jumps, record)
            case ast.For() | ast.While():
                return self._loop(node, live, jumps, record)
            case ast.With():
                return self._block(node.body, live, jumps, record).union(*map(self._read, node.items))
            case ast.Break():
                return jumps.at_break
            case ast.Continue():
                return jumps.at_continue
            case ast.Return() | ast.Raise():
                return self._read(node)
            case ast.Assign():
                return live.difference(*map(_bound, node.targets)) | self._read(node)
            case ast.AnnAssign(value=ast.expr()):
                return (live - _bound(node.target)) | self._read(node)
            case ast.FunctionDef():
                return (live - {node.name}) | self._read(node.args).union(
                    *map(self._read, node.decorator_list)
                )
            case ast.AugAssign():
                return live | _bound(node.target) | self._read(node)
        return live | self._read(node)

    def _try(self, node: ast.Try, live: Names, jumps: _Jumps, record: bool) -> Names:
        if node.finalbody:  # It may go on to any of these.
            live = self._block(node.finalbody, live.union(*jumps), jumps, record)
            jumps = jumps._replace(at_raise=live)
        clauses = (
            self._block(each.body, live, jumps, record) | self._read(each.type) for each in node.handlers
        )
        guarded = jumps._replace(at_raise=jumps.at_raise.union(*clauses))
        return self._block(node.body, self._block(node.orelse, live, jumps, record), guarded, record)

    def _loop(self, node: ast.For | ast.While, live: Names, jumps: _Jumps, record: bool) -> Names:
        top = self._block(node.orelse, live, jumps, record)
        body = self._block(node.body, _NOTHING, _Jumps(live, _NOTHING, jumps.at_raise), record=False)
        if isinstance(node, ast.For):
            top |= (body - _bound(node.target)) | self._read(node.target)
        elif isinstance(node.test, ast.Constant) and node.test.value:
            top = body
        else:
            top |= body | self._read(node.test)
            if isinstance(test := node.test, ast.NamedExpr):  # It is assigned before anything else reads it.
                top = (top - {test.target.id}) | self._read(test.value)
        top |= jumps.at_raise
        if record:
            self._top[node] = top
            self._block(node.body, top, _Jumps(live, top, jumps.at_raise), record)
        return top | self._read(node.iter) if isinstance(node, ast.For) else top


liveness = functools.lru_cache(maxsize=1024)(Liveness)
