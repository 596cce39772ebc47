"""Rewrites `if 0 < v < best: best = v` as a plain minimum under a guard, which may then become a fold."""

from functools import partial, reduce

from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, If, Op, Region
from surefold.ir.operations import const
from surefold.ir.rewriting import Rewriter, pattern
from surefold.ir.walk import carried_cells, ops, walk
from surefold.transforms.scalar.simplify import simplify


def separate_guards(body: Region) -> None:
    guarded = {choice for choice in ops(body, "select") if _deciding_test(choice)}
    loops = (node for node in walk(body) if guarded and isinstance(node, For))
    carried = {cell for loop in loops for cell in carried_cells(loop.body)}
    guarded = {choice for choice in guarded if choice.args[2].attr in carried}

    @pattern("select")
    def guarded_update(build: Builder, choice: Op) -> Op | None:
        test = _deciding_test(choice) if choice in guarded else None
        return test and _as_branch(build, choice, test)

    if guarded and Rewriter(guarded_update).run(body):
        simplify(body)


def _conjuncts(test: Op) -> list[Op]:
    found, waiting = dict[Op, None](), [test]
    while waiting:
        if (part := waiting.pop()) not in found:
            found[part] = None
            waiting += part.args if part.code == "and" else ()
    return [part for part in found if part.code != "and"]


def _deciding_test(choice: Op) -> Op | None:
    """Of several tests, the only one that compares the new value with the variable's."""
    condition, value, held = choice.args
    if condition.code != "and" or held.code != "get":
        return None
    comparing = [test for test in _conjuncts(condition) if held in test.args]
    is_plain = len(comparing) == 1 and comparing[0].code in ("lt", "le") and value in comparing[0].args
    return comparing[0] if is_plain else None


def _as_branch(build: Builder, choice: Op, test: Op) -> Op:
    condition, value, held = choice.args
    result = Cell(choice.kind, held.attr.name)
    others = (part for part in _conjuncts(condition) if part is not test)
    guard = reduce(partial(build.op, "and"), others, const(True))
    with build.into([]) as then:
        build.set(result, build.op("select", test, value, held))
    with build.into([]) as otherwise:
        build.set(result, held)
    build.add(If(guard, then, otherwise))
    return build.get(result)
