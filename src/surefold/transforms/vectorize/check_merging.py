"""Merges neighbouring checks in a vector form, since asking whether any lane failed is the costly part."""

from surefold.analysis.uniformity import Uniformity
from surefold.ir.builder import Builder
from surefold.ir.nodes import Node, Op, Region
from surefold.ir.operations import is_sign_test
from surefold.ir.walk import all_regions
from surefold.transforms.vectorize.side_exits import REPLAY

_LONGEST_WAIT = 6  # Operations. A check that waits holds registers.


def merge_checks(body: Region, uniformity: Uniformity) -> bool:
    """Says whether it joined any."""
    joined = False
    for region in all_regions(body):
        replacements: dict[Node, Region] = {}
        for checks in _neighbours(region, uniformity):
            replacements.update((check, []) for check in checks)
            replacements[checks[-1]] = _one_check(checks)
        region[:] = [each for node in region for each in replacements.get(node, [node])]
        joined |= bool(replacements)
    return joined


def _neighbours(region: Region, uniformity: Uniformity) -> list[list[Op]]:
    """Runs of checks with only a little between them, which is harmless on any value."""
    runs: list[list[Op]] = []
    patience = -1
    for node in region:
        if isinstance(node, Op) and node.code == "check" and node.args[0] in uniformity.varying:
            runs += [[]] if patience < 0 else []
            runs[-1].append(node)
            patience = _LONGEST_WAIT
        elif isinstance(node, Op) and (node.effects.speculatable or node.code == "to_int") and not node.limit:
            patience -= 1
        else:
            patience = -1
    return [run for run in runs if len(run) > 1]


def _one_check(checks: list[Op]) -> Region:
    build, tests = Builder(), list[Op]()
    for test in (check.args[0] for check in checks):
        is_range = tests and test.code == "lt" and is_sign_test(tests[-1], test.args[0])
        tests.append(build.op("and", tests.pop(), test) if is_range else test)  # One comparison does both.
    while len(tests) > 1:
        tests.append(build.op("and", tests.pop(), tests.pop()))
    build.check(tests[0], REPLAY)
    return build.region
