"""If-conversion of scalar code: both arms of a branch run, and only the one that is taken has any effect."""

from collections.abc import Iterator
from contextlib import contextmanager

from surefold.analysis.costs import instructions, is_branch_free
from surefold.backend.llvm.context import Context
from surefold.backend.llvm.writer import Slot, Value, constant
from surefold.ir.nodes import Cell, If, Node, Op, Region
from surefold.ir.operations import FLOATS, is_const
from surefold.ir.walk import ops, regions
from surefold.transforms.loops.if_conversion import break_even, is_predicable, usual_nodes

SAMPLED_TRIPS = 48
_LONGEST_PERIOD = 8
_MOST_WITH_SUMS = 32  # Nodes in a branch that does little but add to some variables.
_MOST_IN_PARTITION = 24  # Operations.


def converts(c: Context, branch: If) -> bool:
    if branch.condition.code == "likely":
        return False
    if c.predicate or branch in c.converted:
        return True
    if is_branch_free(branch, _MOST_WITH_SUMS):
        sums, arms = _conditional_sums(branch), branch.then + branch.otherwise
        is_short = is_branch_free(branch) or len(arms) <= 5 * len(sums)
        if is_short and (sums or any(op.limit for op in ops(arms))):
            return True
    return c.unit.processor.family != "plain" and _partitions(branch)


def _partitions(branch: If) -> bool:
    """Whether it compares an element, and swaps it to a place that moves on. No processor predicts that."""
    test, arms = branch.condition, branch.then + branch.otherwise
    if test.code not in ("lt", "le") or len(arms) > _MOST_IN_PARTITION or not all(map(_is_quick, arms)):
        return False
    stored = [op.args[-1] for op in ops(arms, "store") if op.args[-1].code == "load"]
    moves = any(op.args[0].code == "get" and is_const(op.args[1], 1) for op in ops(arms, "add", "sub"))
    return moves and len(stored) == 2 and any(value in test.args for value in stored)


def _is_quick(node: Node) -> bool:
    return isinstance(node, Op) and is_predicable(node) and instructions(node) < 2


def _conditional_sums(branch: If) -> dict[Cell, Op]:
    """Each float variable that one arm sets to `s + x` or `s - x` and the other to `s`, with that sum."""
    both = branch.then + branch.otherwise
    sets = [op.attr for op in ops(both, "set")]
    then, otherwise = ({op.attr: op.args[0] for op in _sets_in(arm)} for arm in regions(branch))
    return {
        cell: total
        for cell in then
        if cell in otherwise and cell.kind in FLOATS and sets.count(cell) == 2
        for total, old in ((then[cell], otherwise[cell]), (otherwise[cell], then[cell]))
        if total in both and total.code in ("add", "sub") and total.args[0] is old and old not in both
    }


def _sets_in(arm: Region) -> Iterator[Op]:
    return (node for node in arm if isinstance(node, Op) and node.code == "set")


def predicated(c: Context, branch: If, condition: Value) -> None:
    f, outer, both = c.f, c.predicate, branch.then + branch.otherwise
    slots = [c.slot(cell) for cell in dict.fromkeys(op.attr for op in ops(both, "set"))]
    slots += [c.accumulators[fold].state for fold in dict.fromkeys(op.attr for op in ops(both, "fold"))]
    before, ends, inverse = [f.get(slot) for slot in slots], [], f.invert(condition)
    for arm, taken in ((branch.then, condition), (branch.otherwise, inverse)):
        c.predicate = f.binary("and", outer, taken) if outer else taken
        for slot, value in zip(slots, before, strict=True):
            f.set(slot, value)
        c.region(arm)
        ends.append([f.get(slot) for slot in slots])
    c.predicate = outer
    for slot, *values in zip(slots, *ends, strict=True):
        f.set(slot, f.select(condition, *values))
    # Choosing the term, and not the sum, keeps the choice out of the chain from one trip to the next.
    for cell, total in _conditional_sums(branch).items():
        old, term = map(c.read, total.args)
        nothing = -0.0 if total.code == "add" else 0.0  # It leaves even the sign of a zero alone.
        term = f.select(condition if total in branch.then else inverse, term, nothing)
        f.set(c.slot(cell), f.binary(f"f{total.code}", old, term))


def detour(c: Context, branch: If, condition: Value) -> None:
    """The rare arm stays behind a branch, and runs only if the arm around it is the one taken."""
    f, predicate = c.f, c.predicate
    assert predicate
    # Frozen, or LLVM would branch on the predicate first.
    with f.when(f.invert(condition), usually=False), f.when(f.new(f"freeze {predicate}", "i1")):
        c.predicate = None
        c.region(branch.otherwise)
        c.predicate = predicate


@contextmanager
def converting(c: Context, branches: list[If]) -> Iterator[None]:
    c.converted = branches
    yield
    c.converted = []


@contextmanager
def sampling(c: Context, branches: list[If]) -> Iterator[Slot]:
    """What it gives is set at the end: whether wrong guesses cost more than running every arm would."""
    f, tests = c.f, [node for node in usual_nodes([*branches]) if isinstance(node, If)]
    c.histories = {node: f.variable(constant(0)) for node in tests if node.condition.code != "likely"}
    are_erratic, changes = f.slot("i1"), constant(0)
    yield are_erratic
    for history in map(f.get, c.histories.values()):
        changes = f.binary("add", changes, _surprises(c, history))
    c.histories = {}
    f.set(are_erratic, f.compare("ugt", changes, int(SAMPLED_TRIPS * break_even(branches)) + len(tests)))


def _surprises(c: Context, history: Value) -> Value:
    """How often the outcomes depart from the short period that suits them best. Processors learn those."""
    f, least = c.f, constant(SAMPLED_TRIPS)
    for period in range(1, _LONGEST_PERIOD + 1):
        flips = f.binary("xor", history, f.binary("lshr", history, period))
        flips = f.binary("and", flips, 2 ** (SAMPLED_TRIPS - period) - 1)
        least = f.intrinsic("umin", least, f.binary("add", f.intrinsic("ctpop", flips), period // 2))
    return least


def record(c: Context, branch: If, condition: Value) -> None:
    """Shifts the outcome into the branch's history, if it is being sampled."""
    if history := c.histories.get(branch):
        earlier = c.f.binary("shl", c.f.get(history), 1)
        c.f.set(history, c.f.binary("or", earlier, c.f.resize(condition, 64, False)))
