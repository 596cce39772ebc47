"""Roughly how long the oracle would take over a run, from the program's text, so that a seed decides it."""

import ast
import math
import re


def steps(case):
    """A function of a run, which gives the number of nodes of syntax that it evaluates."""
    functions = [node for node in ast.parse(case.source).body if isinstance(node, ast.FunctionDef)]
    helpers = {node.name: sum(1 for _ in ast.walk(node)) for node in functions[:-1]}
    terms = list(_terms(functions[-1].body, "", helpers))
    return lambda run: sum(size * math.prod(map(run.size, axes)) for size, axes in terms)


def _terms(body, axes, helpers):
    """For each statement, its size and the axes over which it is repeated."""
    for node in body:
        inner = [*getattr(node, "body", ()), *getattr(node, "orelse", ())]
        own = (getattr(node, "iter", None) or node.test) if inner else node
        text, parts = ast.unparse(own), list(ast.walk(own))
        size = len(parts) + sum(helpers.get(getattr(part, "id", None), 0) for part in parts)
        is_whole = not inner and _WHOLE.search(text)
        yield size, axes + _axis(axes) * bool(is_whole)
        is_loop = isinstance(node, ast.For | ast.While)
        yield from _terms(inner, axes + (_trips(text, axes) if is_loop else ""), helpers)


_WHOLE = re.compile(r"[:,] ?[:\]]|\[:|\bfor\b|\.(sum|cumsum|min|max|arg\w+|dot|any|all|mean|copy|map|sort)\(")


def _axis(outer):
    return "m" if "n" in outer else "n"


def _trips(bounds, outer):
    if "n" not in outer and re.search(r"\bn\b|enumerate", bounds):
        return "n"
    return "m" if re.search(r"\bm\b|enumerate", bounds) else "k"
