"""`match` as `if` and `elif`. One with a pattern that needs the subject's class stays, and is refused."""

import ast
import copy
from typing import TypeVar

N = TypeVar("N", bound=ast.AST)
Subject = ast.expr | list["Subject"]  # A list stands for a tuple that is written in the statement.
Parts = tuple[list[ast.expr], list[ast.expr]]  # Tests, and then bindings, which are all true.


class _Unsupported(Exception):
    pass


def as_branches(tree: N, prefix: str) -> N:
    """`prefix` starts the names of the subjects' variables."""
    made: N = _Rewriter(prefix).visit(copy.deepcopy(tree))
    return made


class _Rewriter(ast.NodeTransformer):
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def visit_Match(self, node: ast.Match) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        before: list[ast.stmt] = []
        subject = self._named(node.subject, before)
        rest: list[ast.stmt] = []
        try:
            for case in reversed(node.cases):
                tests, bindings = _parts(case.pattern, subject)
                test = _all([*tests, *bindings, *filter(None, [case.guard])])
                rest = [_placed(ast.If(test, case.body, rest), case.pattern)]
        except _Unsupported:
            return node
        return before + rest

    def _named(self, value: ast.expr, before: list[ast.stmt]) -> Subject:
        if isinstance(value, ast.Tuple) and ast.Starred not in map(type, value.elts):
            return [self._named(item, before) for item in value.elts]
        name = f"{self._prefix}subject_{value.lineno}_{value.col_offset}"
        before.append(_placed(ast.Assign([ast.Name(name, ast.Store())], value), value))
        return _placed(ast.Name(name, ast.Load()), value)


def _placed(node: N, model: ast.AST) -> N:
    return ast.fix_missing_locations(ast.copy_location(node, model))


def _all(tests: list[ast.expr]) -> ast.expr:
    return ast.BoolOp(ast.And(), tests) if tests[1:] else tests[0] if tests else ast.Constant(True)


def _whole(subject: Subject) -> ast.expr:
    return (
        ast.Tuple(list(map(_whole, subject)), ast.Load()) if isinstance(subject, list) else copy.copy(subject)
    )


def _parts(pattern: ast.pattern, subject: Subject) -> Parts:
    match pattern:
        case ast.MatchValue(value):
            return [ast.Compare(_whole(subject), [ast.Eq()], [value])], []
        case ast.MatchSingleton(constant):
            return [ast.Compare(_whole(subject), [ast.Is()], [ast.Constant(constant)])], []
        case ast.MatchAs(inner, name):
            tests, bindings = _parts(inner, subject) if inner else ([], [])
            if name:
                binding = ast.NamedExpr(ast.Name(name, ast.Store()), _whole(subject))
                bindings.append(ast.Tuple([binding], ast.Load()))
            return tests, bindings
        case ast.MatchOr(patterns):
            every = [_parts(each, subject) for each in patterns]
            if not any(bindings for _, bindings in every):
                return [ast.BoolOp(ast.Or(), [_all(tests) for tests, _ in every])], []
        case ast.MatchSequence(patterns) if isinstance(subject, list) and len(patterns) == len(subject):
            every = [_parts(*pair) for pair in zip(patterns, subject, strict=True)]
            return [test for each in every for test in each[0]], [bind for each in every for bind in each[1]]
    raise _Unsupported
