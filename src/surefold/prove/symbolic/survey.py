"""One pass over a program, to learn its structure and which of its nodes a proof can depend on."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import takewhile

from surefold.analysis.aliases import may_alias, roots
from surefold.ir.nodes import (
    Attempt,
    Block,
    Cell,
    Exit,
    Fold,
    For,
    If,
    Kind,
    Loop,
    Memory,
    Node,
    Op,
    Order,
    Region,
)
from surefold.ir.operations import FLOATS, extents, indices, memories
from surefold.ir.walk import operands, regions

Variable = Cell | Fold


class Survey:
    def __init__(self, body: Region) -> None:
        self.body = body
        self.may_alias = cache(may_alias)
        self.parent: dict[Node, Node | None] = {}
        self.home: dict[Node, Region] = {}
        self.around: dict[Node, tuple[For | Loop, ...]] = {}  # Outermost first.
        self.loops: list[For | Loop] = []
        self.with_code: defaultdict[str, list[Op]] = defaultdict(list)
        # For each structured node, what happens anywhere inside it:
        self.written: defaultdict[Node, dict[Memory, None]] = defaultdict(dict)
        self.allocated: defaultdict[Node, set[Memory]] = defaultdict(set)
        self.assigned: defaultdict[Node, dict[Variable, None]] = defaultdict(dict)
        self.in_order: set[Node] = set()
        self.escaping: set[Node] = set()
        self.needed: set[Node | Variable] = set()
        self._depth: dict[Op, int] = {}
        self._dependents: defaultdict[Block | Variable, list[Node]] = defaultdict(list)
        self._visit(body, (), ())
        self._need_for_verdicts()
        self.worth_invariants = {item for item in self.needed if isinstance(item, Cell | Fold)}
        self._need_for_speed()

    def scope(self, op: Op) -> frozenset[object]:
        """The loops whose iterations may give the op different values."""
        return frozenset(self.around.get(op, ())[: self._depth.get(op, 0)])

    def is_in_users_loop(self, node: Node) -> bool:
        return any(map(is_users, self.around[node][-1:]))

    def is_private(self, memory: Memory, loop: For) -> bool:
        return bool(self.allocated[loop]) and roots(memory) <= self.allocated[loop]

    def is_valid_before(self, buffer: Op, loop: For | Loop) -> bool:
        """A view that the loop makes may lie within its array only once a test in the loop has passed."""
        if loop not in self.around.get(buffer, ()):
            return True
        earlier = takewhile(lambda node: node is not buffer, self.parent)
        tests = (
            operands(node)[0]
            for node in earlier
            if loop in self.around[node]
            and (isinstance(node, If) or (isinstance(node, Op) and node.code == "check"))
        )
        # Only a test that is the same in every iteration can be about a view that is.
        steady = any(test.code != "const" and loop not in self.scope(test) for test in tests)
        return not steady and loop not in self.scope(buffer)

    def _visit(self, region: Region, parents: tuple[Node, ...], loops: tuple[For | Loop, ...]) -> None:
        parent = parents[-1] if parents else None
        for node in region:
            self.parent[node], self.home[node], self.around[node] = parent, region, loops
            if isinstance(node, Op):
                self._note(node, parents, len(loops))
            elif isinstance(node, Exit):
                self._dependents[node.block].append(node)
                self.escaping.update(parents[parents.index(node.block) + 1 :])
            else:
                inside = loops
                if isinstance(node, For | Loop):
                    self.loops.append(node)
                    inside = (*loops, node)
                if isinstance(node, For):
                    self.around[node.index], self._depth[node.index] = inside, len(inside)
                for inner in regions(node):
                    self._visit(inner, (*parents, node), inside)

    def _note(self, op: Op, parents: tuple[Node, ...], depth: int) -> None:
        effects = op.effects
        self.with_code[op.code].append(op)
        if depth and effects.stateless and op.kind is not Kind.VOID:
            depth = max([self._depth.get(arg, 0) for arg in op.args], default=0)
        self._depth[op] = depth
        if effects.writes_cell or effects.writes_fold:
            self._dependents[op.attr].append(op)
            for parent in parents:
                self.assigned[parent][op.attr] = None
        if effects.in_order:
            self.in_order.update(parents)
        if effects.writes_memory:
            for parent in parents:
                self.written[parent].update(dict.fromkeys(memories(op)))
        elif op.code == "allocate":
            for parent in parents:
                self.allocated[parent].add(op.attr.memory)

    def _need_for_verdicts(self) -> None:
        self._need([op for op in self.with_code["check"] if op.attr.obligation != "raise"])
        self._need([*self.with_code["decreases"]])
        for loop in self.loops:
            if not loop.trusted if isinstance(loop, Loop) else loop.order is Order.PRANGE:
                self._need([loop])
        racing = self._accesses_that_may_race(Order.PRANGE)
        self._need(racing)
        if any(access.args[0].attr.origin == "view" for access in racing):  # Those are compared by address.
            self._need(part for access in racing for part in access.args[0].args)

    def _need_for_speed(self) -> None:
        self._need(op for op in self.with_code["check"] if op.span)
        self._need(self._accesses_that_may_race(Order.SERIAL))
        self._need(
            [op for op in self.with_code["select"] if op.kind is Kind.INT and op.args[0].code == "likely"]
        )
        for access in self.with_code["load"] + self.with_code["store"]:
            if access.span:  # The user's slices have clamps.
                self._need([index for index in indices(access) if index.code != "index"])
        self._need([loop.stop for loop in self.loops if isinstance(loop, For) and loop.user])

    def _accesses_that_may_race(self, order: Order) -> list[Op]:
        return [
            access
            for access in self.with_code["load"] + self.with_code["store"]
            for loop in self.around[access]
            if isinstance(loop, For)
            and loop.order is order
            and any(self.may_alias(access.args[0].attr, memory) for memory in self.written[loop])
            and not self.is_private(access.args[0].attr, loop)
        ]

    def _need(self, wanted: Iterable[Node]) -> None:
        pending: list[Node | Variable | None] = list(wanted)
        while pending:
            item = pending.pop()
            if item is None or item in self.needed:
                continue
            self.needed.add(item)
            if isinstance(item, Block | Cell | Fold):
                pending += self._dependents[item]
            if not isinstance(item, Cell | Fold):
                pending.append(self.parent.get(item))
                pending += _sources(item)


def is_users(loop: For | Loop) -> bool:
    return loop.user if isinstance(loop, For) else not loop.trusted


def _sources(node: Node) -> list[Op | Variable]:
    """What the prover reads to understand the node."""
    if not isinstance(node, Op):
        return (
            []
            if isinstance(node, Attempt)
            else [node.condition]
            if isinstance(node, If)
            else [*operands(node)]
        )
    if node.code in ("load", "store"):
        return [node.args[0], *indices(node)]
    if node.code == "buffer":
        return [*extents(node)]
    if node.code in ("get", "total", "fold"):
        return [node.attr, *node.args] if node.attr.kind in (Kind.INT, Kind.BOOL) else []
    args = node.args[:1] if node.code == "check" else () if node.code == "pack" else node.args
    return [arg for arg in args if arg.kind not in FLOATS]
