"""Finds the syntax tree of a function. A text is used only if it compiles to exactly the running code."""

import __future__

import ast
import contextlib
import copy
import dis
import functools
import inspect
import linecache
import os
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from surefold.frontend.source.private_names import mangled
from surefold.support.diagnostics import command_text, received_texts
from surefold.support.installation import is_replaced
from surefold.support.lookups import is_library

Definition = ast.FunctionDef | ast.Lambda

TEMPORARY = "$"  # Starts the name of a value that a rebuilt tree has named, but its author had not.
_FUTURE_FLAGS = __future__.annotations.compiler_flag


def definition(function: FunctionType) -> Definition:
    """The function's tree, with true line numbers; rebuilt from bytecode if there is no source.

    Trees are shared, so callers must not change them. Raises CompileError if neither way works.
    """
    code = function.__code__
    if is_library(function) and "<" not in code.co_qualname and (found := _library_definition(code)):
        return found
    for text in _texts(function):
        if node := _find(code, code.co_linetable, text, _test_runner(function), is_library(function)):
            return node
    from surefold.frontend.source.bytecode import rebuild

    return rebuild(code, code.co_filename)


@functools.cache
def _library_definition(code: CodeType) -> ast.FunctionDef | None:
    """Parses only a function's or a method's own lines, which is much quicker than compiling its file."""
    if not os.path.exists(code.co_filename) or is_replaced(os.stat(code.co_filename)):
        return None
    lines = linecache.getlines(code.co_filename)
    start, end = code.co_firstlineno - 1, max(line for _, _, line in code.co_lines() if line)
    indent = len(lines[start]) - len(lines[start].lstrip())
    while end < len(lines) and lines[end][indent : indent + 1] in " \n)" and not lines[end][:indent].strip():
        end += 1
    before = "\n" * (start - 1) + "if 1:\n" if indent else "\n" * start
    found = ast.parse(before + "".join(lines[start:end])).body[0]
    found = found.body[0] if isinstance(found, ast.If) else found
    assert isinstance(found, ast.FunctionDef)
    return found


def _texts(function: FunctionType) -> Iterator[str]:
    file = function.__code__.co_filename
    yield from received_texts.get(file, ())
    if file == "<string>":
        yield command_text()
    yield "".join(linecache.getlines(file, function.__globals__))
    linecache.checkcache(file)
    yield "".join(linecache.getlines(file, function.__globals__))
    if file.startswith("<"):
        with contextlib.suppress(OSError):  # From 3.13 on, Python keeps what is typed at its prompt.
            yield "".join(inspect.findsource(function)[0])


def _test_runner(function: FunctionType) -> Any:
    """pytest's import hook, or else its module that rewrites asserts, if it has rewritten the function's."""
    if not any("@pytest_ar" in code.co_names for code in _nested(function.__code__)):
        return None
    loader = function.__globals__.get("__loader__")
    return loader if hasattr(loader, "config") else sys.modules.get("_pytest.assertion.rewrite")


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


@functools.lru_cache(maxsize=32)
def _compiled(text: str, statement: int | None, flags: int, runner: Any) -> list[CodeType]:
    """All the code of a text, or of one statement of it, which is how a notebook compiles a cell."""
    tree = _parsed(text)
    assert tree
    tree = tree if statement is None else ast.Module([tree.body[statement]], [])
    try:
        with warnings.catch_warnings(action="ignore"):
            if rewriter := runner and sys.modules.get("_pytest.assertion.rewrite"):
                tree = ast.parse(text) if statement is None else copy.deepcopy(tree)
                rewriter.rewrite_asserts(tree, text.encode(), None, getattr(runner, "config", None))
            module = compile(tree, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return []
    return list(_nested(module))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.lru_cache(maxsize=1024)
def _find(code: CodeType, places: bytes, text: str, runner: Any, is_ours: bool) -> Definition | None:
    tree = _parsed(text)
    node = tree and _locate(code, tree)
    if not tree or not node:
        return None
    around = [outer for outer in _covering(tree, code.co_firstlineno) if _holds(outer, node)]
    for statement in (None, tree.body.index(around[0])):  # type: ignore[arg-type]
        fresh = _compiled(text, statement, code.co_flags & _FUTURE_FLAGS, runner)
        # Code is equal if its instructions, constants, names and inner code all are.
        if any(twin == code and twin.co_linetable == places for twin in fresh):
            break
    else:
        return None
    if sys.flags.optimize and not runner and not is_ours:
        node = _WithoutAsserts().visit(copy.deepcopy(node))
    if not is_ours and "match" in text and ast.Match in map(type, ast.walk(node)):
        from surefold.frontend.source.matching import as_branches

        node = as_branches(node, TEMPORARY)
    classes = [outer.name for outer in around if isinstance(outer, ast.ClassDef)]
    return mangled(node, classes[-1]) if classes else node


def _holds(outer: ast.AST, node: Definition) -> bool:
    """For a statement that covers the node's first line, which it may share with others."""
    if not isinstance(outer, ast.stmt):
        return False
    return (outer.end_lineno, outer.end_col_offset) >= (node.end_lineno, node.end_col_offset)


class _WithoutAsserts(ast.NodeTransformer):
    """As `python -O` compiles it."""

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return ast.copy_location(ast.Pass(), node)


def _covering(tree: ast.AST, line: int) -> Iterator[ast.AST]:
    """The nodes that may hold the line, outer ones first."""
    for node in ast.iter_child_nodes(tree):
        if _first_line(node) <= line <= getattr(node, "end_lineno", line):
            yield node
            yield from _covering(node, line)


def _first_line(node: ast.AST) -> int:
    return min(getattr(part, "lineno", 0) for part in (node, *getattr(node, "decorator_list", ())))


def _locate(code: CodeType, tree: ast.Module) -> Definition | None:
    starting = [
        node
        for node in _covering(tree, code.co_firstlineno)
        if isinstance(node, Definition)
        and getattr(node, "name", "<lambda>") == code.co_name
        and _first_line(node) == code.co_firstlineno
    ]
    if len(starting) <= 1:
        return starting[0] if starting else None
    places = [
        ((at.lineno, at.col_offset), (at.end_lineno, at.end_col_offset))
        for step in dis.get_instructions(code)
        if (at := step.positions) and at.end_col_offset and step.opname != "RETURN_VALUE"
    ]
    holding = [
        node
        for node in starting
        if isinstance(body := node.body, ast.expr)
        and all(
            (body.lineno, body.col_offset) <= start and end <= (body.end_lineno, body.end_col_offset)
            for start, end in places
        )
    ]
    return holding[-1] if holding and places else None
