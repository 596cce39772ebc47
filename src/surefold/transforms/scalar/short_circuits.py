"""Lets `a and b` jump straight to where it leads.

The front end joins `a` again to the outcome of the branch that computes `b`, so that analyses see both.
"""

from surefold.ir.nodes import If, Node, Op, Region
from surefold.ir.walk import all_regions, ops, remove, substitute


def drop_repeated_tests(body: Region) -> None:
    outcomes = {}
    for region in all_regions(body):
        for branch, outcome, joined in zip(region, region[1:], region[2:], strict=False):
            if isinstance(joined, Op) and isinstance(outcome, Op) and _repeats(branch, outcome, joined):
                outcomes[joined] = outcome
    if outcomes:
        substitute(body, outcomes)
        remove(body, outcomes)


def _repeats(branch: Node, outcome: Op, joined: Op) -> bool:
    """Whether the branch already gives the answer wherever the first operand decides it."""
    if not (isinstance(branch, If) and outcome.code == "get" and joined.code in ("and", "or")):
        return False
    first, decisive = joined.args[0], joined.code == "or"
    is_negated = first.code == "not" and first.args[0] is branch.condition
    if joined.args[1] is not outcome or not (is_negated or first is branch.condition):
        return False
    arm = branch.then if decisive != is_negated else branch.otherwise
    sets = [op for op in ops(arm, "set") if op.attr is outcome.attr]
    value = sets[-1].args[0] if sets and sets[-1] in arm else outcome
    return value.code == "const" and value.attr is decisive
