"""Uniformity analysis: how each value differs between lanes that run consecutive iterations of a loop."""

from collections import Counter, defaultdict

from surefold.analysis.intervals import INT64, UINT64, bounds, within
from surefold.ir.nodes import Block, Cell, Exit, For, If, Kind, Loop, Node, Op, Region
from surefold.ir.operations import COMPARISONS
from surefold.ir.walk import all_regions, ops, regions, walk

Scope = tuple[Node, ...]  # The nodes that narrowed the set of active lanes; empty when all are active.


class Uniformity:
    """A value is uniform, evenly spaced (in `steps`; None is a step known only at run time), or varying."""

    def __init__(self, index: Op, body: Region) -> None:
        self.index = index
        self.steps: dict[Op, int | None] = {}
        self.varying: set[object] = set()  # Values, cells and folds.
        self.divergent: set[Block] = set()  # Blocks that lanes exit at different times.
        self.divergent_exits: set[Exit] = set()  # Exits that some lanes take while others stay.
        self.masked: set[Node] = set()  # Nodes that may run with some lanes switched off.
        self.depths: dict[Node, int] = {}  # How many inner loops enclose each node.
        self._uniform_counters = counters(body)
        size = None
        while size != (size := len(self.varying) + len(self.divergent_exits)):
            self.steps = {index: 1}
            self._entries: dict[Block, Scope] = {}
            self._scopes: defaultdict[tuple[Cell, str], set[Scope]] = defaultdict(set)
            self._region(body, (), 0)
            self._compare_scopes()

    def is_uniform(self, op: Op) -> bool:
        return op not in self.steps and op not in self.varying

    def one_is_consecutive(self, op: Op) -> bool:
        """Whether one of two operands has a step of one, and the other is uniform."""
        return sorted(0 if self.is_uniform(a) else self.steps.get(a) or 2 for a in op.args) == [0, 1]

    def compares_position(self, op: Op) -> bool:
        """Whether it compares consecutive values with a uniform one, which needs only the lane numbers."""
        is_so = op.code in COMPARISONS and self.one_is_consecutive(op)
        return is_so and all(within(bounds(a), (-(2**62), 2**62 - 1)) for a in op.args)

    def diverges(self, node: Node) -> bool:
        """Whether fewer lanes may be active after the node than before."""
        return not isinstance(node, Op) and bool(self._divergent_targets(node))

    def _divergent_targets(self, node: Node) -> set[Block]:
        """The blocks outside the node to which it has a divergent exit."""
        if not self.divergent_exits:
            return set()
        inside = set(walk([node]))
        return {leaving.block for leaving in self.divergent_exits & inside} - inside

    def _is_divergent(self, leaving: Exit, scope: Scope) -> bool:
        """Whether a lane that is masked off at this exit may still have work in its block."""
        narrowing = scope[len(self._entries.get(leaving.block, scope)) :]
        return any(
            isinstance(node, Op) or self._divergent_targets(node) - {leaving.block} for node in narrowing
        )

    def _region(self, region: Region, scope: Scope, depth: int) -> None:
        for node in region:
            self.depths[node] = depth
            if scope:
                self.masked.add(node)
            if isinstance(node, Op):
                self._op(node, scope)
                continue
            narrowed = (*scope, node) if self.diverges(node) else scope
            if isinstance(node, Exit) and self._is_divergent(node, scope):
                self.divergent_exits.add(node)
                self.divergent.add(node.block)
            elif isinstance(node, Block):
                self._entries[node] = scope
            for side, part in enumerate(regions(node)):
                if isinstance(node, For | Loop):
                    self._region(part, (*narrowed, node) if narrowed != scope else scope, depth + 1)
                elif isinstance(node, If) and not self.is_uniform(node.condition):
                    self._region(part, (*scope, *[node] * (2 + side), node.condition), depth)
                else:
                    self._region(part, scope, depth)
            scope = narrowed

    def _op(self, op: Op, scope: Scope) -> None:
        if op.code in ("get", "set") and op.attr not in self._uniform_counters:
            self._scopes[op.attr, op.code].add(scope)
        if op.code == "open" or (op.code == "set" and not self.is_uniform(op.args[0])):
            self.varying.add(op.attr)
        elif op.code == "fold" or (op.code in ("get", "total") and op.attr in self.varying):
            self.varying.add(op)
        elif op.code in ("lane", "in_turn"):
            return
        elif op.kind is not Kind.VOID and not all(map(self.is_uniform, op.args)):
            self.classify(op)

    def classify(self, op: Op) -> None:
        """Records a value that has a non-uniform operand as evenly spaced or varying."""
        fits = op.kind is Kind.INT and (within((op.lo, op.hi), INT64) or within((op.lo, op.hi), UINT64))
        if op.limit or op.code == "fit" or not fits or not self.follow_steps(op):
            self.varying.add(op)

    def follow_steps(self, op: Op) -> bool:
        """Records the op as evenly spaced if its operands make it so, and says whether it did."""
        if not self.varying.isdisjoint(op.args) or op in self.varying:
            return False
        code = "assume" if op.code == "fit" else op.code
        if code != "assume" and op.attr not in (None, 64):
            return False
        steps = [self.steps.get(a, 0) for a in op.args]
        known = [step or 0 for step in steps]
        factor = op.args[-1].attr if op.args[-1].code == "const" else None
        step: int | None
        if code in ("add", "sub"):
            step = known[0] + known[1] if code == "add" else known[0] - known[1]
        elif code in ("assume", "neg"):
            step = known[0] if code == "assume" else -known[0]
        elif code == "mul" and 0 in steps:
            step = None if factor is None else known[0] * factor
        elif code == "shl" and factor is not None and factor < 32:
            step = known[0] << factor
        elif code == "select":
            step = steps[1] if steps[1] == steps[2] else None
        else:
            return False
        self.steps[op] = None if None in steps or step is None or abs(step) > 2**32 else step
        return True

    def _compare_scopes(self) -> None:
        """A cell is uniform only if every lane that reads it was active at each of its sets."""
        for (cell, code), scopes in list(self._scopes.items()):
            first = next(iter(scopes))
            reads = self._scopes[cell, "get"]
            if code == "set" and (len(scopes) > 1 or any(scope[: len(first)] != first for scope in reads)):
                self.varying.add(cell)


def counters(body: Region) -> set[Cell]:
    """Cells that are set before an inner loop and unconditionally in it, and are read only inside it.

    A lane that has left the loop never reads one, so the lanes that remain have all seen the same sets.
    """
    found: set[Cell] = set()
    loops = [
        (region, position, node)
        for region in all_regions(body)
        for position, node in enumerate(region)
        if isinstance(node, For | Loop)
    ]
    uses = Counter(op.attr for op in ops(body) if isinstance(op.attr, Cell)) if loops else Counter()
    for region, position, loop in loops:
        before, each_trip = (
            Counter(op.attr for op in part if isinstance(op, Op) and op.code == "set")
            for part in (region[:position], loop.body)
        )
        reads = Counter(op.attr for op in ops(loop.body, "get"))
        found.update(cell for cell in before if before[cell] + each_trip[cell] + reads[cell] == uses[cell])
    return found
