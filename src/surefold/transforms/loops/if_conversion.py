"""Finds the short branches of a scalar loop that follow its data, and so may defeat the processor's guesses.

Whether they do is known only at run time, so `backend.llvm.predication` samples them.
"""

import math
from collections.abc import Iterator

from surefold.analysis.aliases import may_alias
from surefold.analysis.costs import instructions, is_branch_free
from surefold.ir.nodes import Cell, For, If, Node, Op, Region
from surefold.ir.walk import carried_cells, escapes, is_innermost, ops, regions, walk, written_memories

_LONGEST_BODY = 200  # Nodes. It is compiled twice more.
_MOST_WORK = 32  # Instructions in a branch's arms.
_LONGEST_CHAIN = 4  # From one trip's variables to the next one's test. A guess is quicker than a longer wait.
_WRONG_GUESS = 150  # In those instructions, half of which would run anyway.
_UPDATE = 16  # A later load from the array waits until the store knows where it goes.
_HARMLESS = {"get", "set", "load", "store", "check", "fit", "assume", "to_int", "put"}
_CHECK, _PRODUCT_CHECK = 2, 8  # For overflow.


def erratic_branches(loop: For) -> list[If]:
    """The outermost ones whose arms can both run, if that is more than is done anyway."""
    if not (loop.user and is_innermost(loop)) or sum(1 for _ in walk(loop.body)) > _LONGEST_BODY:
        return []
    tests = _DataTests(loop)
    found = tests.branches(loop.body)
    return [] if all(map(is_branch_free, found)) else found


def break_even(branches: list[If]) -> float:
    """How often their outcomes must change, for each trip, to repay running every arm."""
    arms = [node for branch in branches for node in branch.then + branch.otherwise]
    read = {op.args[0] for op in ops(arms, "load")}
    updates = sum(op.args[0] in read for op in ops(arms, "store"))
    return (sum(map(_work_in, branches)) + _UPDATE * updates) / _WRONG_GUESS


def _work_in(branch: If) -> float:
    found = (node for node in usual_nodes(branch.then + branch.otherwise) if isinstance(node, Op))
    return sum(instructions(op) + (_check_cost(op) if op.limit else 0) for op in found)


def _check_cost(op: Op) -> int:
    if op.code not in ("mul", "shl") or op.args[1].code == "const":
        return _CHECK
    has_one_type = min(arg.lo for arg in op.args) >= 0 or max(arg.hi for arg in op.args) < 2**63
    return _PRODUCT_CHECK if has_one_type else 3 * _PRODUCT_CHECK  # Signed by unsigned takes three products.


def is_detour(node: Node) -> bool:
    """Whether it seldom does anything, and then moves a list's items to more room, as `append` does."""
    if not isinstance(node, If) or node.condition.code != "likely" or node.then:
        return False
    made = list(ops(node.otherwise, "new"))
    return bool(made) and all(op.args[1].code != "const" for op in made) and not escapes(node.otherwise)


def usual_nodes(region: Region) -> Iterator[Node]:
    """All but the detours."""
    for node in region:
        if not is_detour(node):
            yield node
            for part in regions(node):
                yield from usual_nodes(part)


def is_predicable(node: Node) -> bool:
    """Whether it can run where the program would not, once its accesses and checks heed a predicate."""
    if not isinstance(node, Op):
        return isinstance(node, If)
    if node.code == "fold":
        return not (node.attr.by_position or node.attr.operator.endswith("last"))
    if node.code in ("floordiv", "mod"):
        return bool(node.args[1].code == "const" and node.args[1].attr > 0)
    # A column's item is read at an address that may come from a load, and so be null.
    return node.code in _HARMLESS or (node.effects.speculatable and node.code != "column_item")


class _DataTests:
    def __init__(self, loop: For) -> None:
        self._from_data: set[Op | Cell] = set()
        self._chains: dict[Op | Cell, float] = dict.fromkeys(carried_cells(loop.body), 0.0)
        written = written_memories(loop.body)
        for op in ops(loop.body):
            if op.code == "load" and any(may_alias(op.args[0].attr, memory) for memory in written):
                self._chains[op] = math.inf  # It would wait for each store that waits for a test.
            sources: tuple[Op | Cell, ...] = (op.attr,) if op.code == "get" else op.args
            target = op.attr if op.code == "set" else op
            if op.code == "load" or not self._from_data.isdisjoint(sources):
                self._from_data.add(target)
            if waits := [self._chains[source] for source in sources if source in self._chains]:
                own = _LONGEST_CHAIN if op.code == "load" else instructions(op)
                self._chains[target] = max(self._chains.get(target, 0), own + max(waits))

    def branches(self, region: Region) -> list[If]:
        found = []
        for node in region:
            if isinstance(node, If) and self._is_erratic(node):
                found.append(node)
            else:
                found += [branch for part in regions(node) for branch in self.branches(part)]
        return found

    def _is_erratic(self, branch: If) -> bool:
        nodes = list(usual_nodes([branch]))
        tests = [node.condition for node in nodes if isinstance(node, If) and node.condition.code != "likely"]
        return (
            branch.condition in tests
            and branch.condition in self._from_data
            and all(self._chains.get(test, 0) <= _LONGEST_CHAIN for test in tests)
            and all(map(is_predicable, nodes))
            and _work_in(branch) <= _MOST_WORK
        )
