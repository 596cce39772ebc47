"""Finds the syntax tree of a function, and makes sure that the text is really the function's."""

import __future__

import ast
import dis
import functools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType

from surefold.support.diagnostics import command_text, received_texts
from surefold.support.inputs import is_library

Definition = ast.FunctionDef | ast.Lambda

TEMPORARY = "$"  # Starts the name of a value that a rebuilt tree has named, but its author had not.
_FUTURE_FLAGS = __future__.annotations.compiler_flag
# These vary with how a cell was cut into statements, and with rewritten asserts.
_INCIDENTAL = ("PUSH_NULL", "PRECALL", "NOP", "EXTENDED_ARG", "RETURN", "JUMP", "RESUME", "NOT_TAKEN", "POP_")


def definition(function: FunctionType) -> Definition:
    """The function's tree, with true line numbers; rebuilt from bytecode if there is no source.

    Trees are shared, so callers must not change them. Raises CompileError if neither way works.
    """
    code = function.__code__
    if is_library(function) and code.co_qualname == code.co_name != "<lambda>":
        return _library_definition(code)
    for text in _texts(function):
        if found := _find(code, code.co_filename, text):
            return found
    from surefold.frontend.source.bytecode import rebuild

    return rebuild(code, code.co_filename)


@functools.cache
def _library_definition(code: CodeType) -> ast.FunctionDef:
    """Parses only the function's own lines, which is much quicker than its whole file."""
    lines = linecache.getlines(code.co_filename)
    end = max(line for _, _, line in code.co_lines() if line)
    while end < len(lines) and lines[end][0] in " \n)":
        end += 1
    start = code.co_firstlineno - 1
    found = ast.parse("\n" * start + "".join(lines[start:end])).body[0]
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


@functools.lru_cache(maxsize=16)
def _parsed(text: str, flags: int) -> tuple[ast.Module, list[CodeType]] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            module = compile(tree, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return None
    return tree, list(_nested(module))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.lru_cache(maxsize=1024)
def _find(code: CodeType, file: str, text: str) -> Definition | None:
    parsed = _parsed(text, code.co_flags & _FUTURE_FLAGS)
    node = parsed and _locate(code, parsed[0])
    if not parsed or not node:
        return None
    twins = [c for c in parsed[1] if (c.co_name, c.co_firstlineno) == (code.co_name, code.co_firstlineno)]
    if code in twins:
        return node
    asserts = {
        line
        for inner in ast.walk(node)
        if isinstance(inner, ast.Assert)
        for line in range(inner.lineno, (inner.end_lineno or inner.lineno) + 1)
    }
    return node if any(_agrees(twin, code, asserts) for twin in twins) else None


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


def _agrees(fresh: CodeType, running: CodeType, asserts: set[int]) -> bool:
    """Whether two code objects come from one text, though a test runner may have rewritten asserts."""
    count = running.co_argcount + running.co_kwonlyargcount
    if fresh.co_varnames[:count] != running.co_varnames[:count] or fresh.co_argcount != running.co_argcount:
        return False
    ours, theirs = set(_steps(fresh)), set(_steps(running))
    if any(line not in asserts for line, *_ in ours ^ theirs):
        return False
    kept = {step[2:] for step in theirs}
    return all(step[2:] in kept for step in ours if step[2] in ("COMPARE_OP", "LOAD_GLOBAL", "LOAD_ATTR"))


def _steps(outer: CodeType) -> Iterator[tuple[int | None, int | None, str, str]]:
    for code in _nested(outer):
        for step in dis.get_instructions(code):
            if step.positions is None or step.opname.startswith(_INCIDENTAL) or step.argval is None:
                continue
            name = "LOAD_ATTR" if step.opname == "LOAD_METHOD" else step.opname
            name = "LOAD_FAST" if name.startswith("LOAD_FAST") else name
            hidden = step.opcode in dis.hasjrel or isinstance(step.argval, CodeType)
            value = sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else step.argval
            yield step.positions.lineno, step.positions.col_offset, name, "" if hidden else repr(value)
