"""Local rewrites: named patterns, and the one driver that applies them."""

from collections.abc import Callable
from typing import NamedTuple

from surefold.ir.builder import Builder
from surefold.ir.nodes import Op, Region
from surefold.ir.registry import OPERATIONS
from surefold.ir.walk import regions, replace_operands

# Gives the value that takes the op's place, having built what that needs. Or gives None, and builds nothing.
Rule = Callable[[Builder, Op], Op | None]


class Pattern(NamedTuple):
    name: str
    codes: tuple[str, ...]  # The operations that it is tried on.
    rule: Rule


def pattern(*codes: str) -> Callable[[Rule], Pattern]:
    """Makes a pattern of a rule, under the rule's name."""
    assert codes and OPERATIONS.keys() >= set(codes), f"unknown operation among {codes}"
    return lambda rule: Pattern(rule.__name__.lstrip("_"), codes, rule)


class Rewriter:
    """Tries its patterns in order. The first that gives a value wins."""

    def __init__(self, *patterns: Pattern) -> None:
        self.patterns = patterns
        self._rules: dict[str, list[Rule]] = {}
        for each in patterns:
            for code in each.codes:
                self._rules.setdefault(code, []).append(each.rule)

    def rewritten(self, build: Builder, op: Op) -> Op | None:
        """For a pass that walks the program itself, and has not yet placed the op."""
        for rule in self._rules.get(op.code, ()):
            if made := rule(build, op):
                return made
        return None

    def run(self, region: Region) -> bool:
        """Rewrites each op at any depth, in program order, and says whether any changed.

        A rule sees operands that are already rewritten. What it builds is not tried again.
        """
        values: dict[Op, Op] = {}
        self._region(region, values)
        return bool(values)

    def _region(self, region: Region, values: dict[Op, Op]) -> None:
        build = Builder()
        for node in region:
            if values:
                replace_operands(node, values)
            if not isinstance(node, Op):
                for part in regions(node):
                    self._region(part, values)
            elif node.code in self._rules:
                build.span = node.span
                if made := self.rewritten(build, node):
                    values[node] = made
                    continue
            build.region.append(node)
        region[:] = build.region
