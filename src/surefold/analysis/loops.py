"""The structure of a region: what encloses each node, and what each loop or branch changes."""

from collections import defaultdict
from functools import cache

from surefold.analysis.aliases import may_alias, roots
from surefold.ir.nodes import Cell, Exit, Fold, For, Loop, Memory, Node, Op, Region
from surefold.ir.operations import memories
from surefold.ir.walk import keeps_order, regions

Variable = Cell | Fold
Loops = tuple[For | Loop, ...]  # Outermost first.


class LoopInfo:
    """Built in one pass. It describes the region as it stood then."""

    def __init__(self, body: Region) -> None:
        self.body = body
        self.may_alias = cache(may_alias)
        self.parent: dict[Node, Node | None] = {}  # In program order.
        self.home: dict[Node, Region] = {}
        self.enclosing: dict[Node, Loops] = {}  # A loop encloses its own index.
        self.loops: list[For | Loop] = []
        self.exits: list[Exit] = []
        self.with_code: defaultdict[str, list[Op]] = defaultdict(list)
        # For each structured node, what happens anywhere inside it:
        self.written: defaultdict[Node, dict[Memory, None]] = defaultdict(dict)
        self.allocated: defaultdict[Node, set[Memory]] = defaultdict(set)
        self.assigned: defaultdict[Node, dict[Variable, None]] = defaultdict(dict)
        self.escaping: set[Node] = set()  # An exit inside it jumps past its end.
        self.in_order: set[Node] = set()  # Something inside it, such as a print, must keep its order.
        self._depth: dict[Op, int] = {}
        self._visit(body, (), ())

    def scope(self, op: Op) -> frozenset[object]:
        """The loops whose iterations may give the op different values. It is invariant in the others."""
        return frozenset(self.enclosing.get(op, ())[: self._depth.get(op, 0)])

    def is_private(self, memory: Memory, loop: For | Loop) -> bool:
        """Whether an iteration of the loop allocated it."""
        return bool(self.allocated[loop]) and roots(memory) <= self.allocated[loop]

    def _visit(self, region: Region, parents: tuple[Node, ...], loops: Loops) -> None:
        parent = parents[-1] if parents else None
        for node in region:
            self.parent[node], self.home[node], self.enclosing[node] = parent, region, loops
            if isinstance(node, Op):
                self._note(node, parents, len(loops))
            elif isinstance(node, Exit):
                self.exits.append(node)
                self.escaping.update(
                    parents[parents.index(node.block) + 1 :] if node.block in parents else parents
                )
            else:
                inside = loops
                if isinstance(node, For | Loop):
                    self.loops.append(node)
                    inside = (*loops, node)
                if isinstance(node, For):
                    self.enclosing[node.index], self._depth[node.index] = inside, len(inside)
                for inner in regions(node):
                    self._visit(inner, (*parents, node), inside)

    def _note(self, op: Op, parents: tuple[Node, ...], depth: int) -> None:
        effects = op.effects
        self.with_code[op.code].append(op)
        if effects.stateless:
            self._depth[op] = depth and max([self._depth.get(arg, 0) for arg in op.args], default=0)
            return
        self._depth[op] = depth
        for parent in parents if effects.has_effect else ():
            if effects.writes_cell or effects.writes_fold:
                self.assigned[parent][op.attr] = None
            if effects.writes_memory:
                self.written[parent].update(dict.fromkeys(memories(op)))
            if keeps_order(op, parent):
                self.in_order.add(parent)
            if effects.allocates:
                self.allocated[parent].add(op.attr.memory)
