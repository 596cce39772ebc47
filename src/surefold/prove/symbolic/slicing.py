"""Slices a program, so that symbolic execution skips whatever no proof can depend on."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from surefold.analysis.loops import LoopInfo, Variable
from surefold.ir.nodes import (
    Attempt,
    Block,
    Cell,
    Fold,
    For,
    If,
    Kind,
    Loop,
    Node,
    Op,
    Order,
    Region,
)
from surefold.ir.operations import FLOATS, extents, indices
from surefold.ir.walk import operands


class ProofSlice(LoopInfo):
    """`needed` is the backward slice of the checks and of the accesses that may race. Only that is run."""

    def __init__(self, body: Region) -> None:
        super().__init__(body)
        self.needed: set[Node | Variable] = set()
        self._dependents: defaultdict[Block | Variable, list[Node]] = defaultdict(list)
        for leaving in self.exits:
            self._dependents[leaving.block].append(leaving)
        for same_code in self.with_code.values():
            if same_code[0].effects.writes_cell or same_code[0].effects.writes_fold:
                for op in same_code:
                    self._dependents[op.attr].append(op)
        self._need_for_verdicts()
        self.needs_invariant = {item for item in self.needed if isinstance(item, Cell | Fold)}
        self._need_for_optimisation()

    def is_in_user_loop(self, node: Node) -> bool:
        return any(map(is_user_loop, self.enclosing[node][-1:]))

    def is_valid_before(self, buffer: Op, loop: For | Loop) -> bool:
        """Whether it may be hoisted. A view may be in bounds only once a test in the loop has passed."""
        if loop not in self.enclosing.get(buffer, ()):
            return True
        earlier = takewhile(lambda node: node is not buffer, self.parent)
        tests = (
            operands(node)[0]
            for node in earlier
            if loop in self.enclosing[node]
            and (isinstance(node, If) or (isinstance(node, Op) and node.code == "check"))
        )
        # Only an invariant test can guard an invariant view.
        invariant = any(test.code != "const" and loop not in self.scope(test) for test in tests)
        return not invariant and loop not in self.scope(buffer)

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

    def _need_for_optimisation(self) -> None:
        self._need(op for op in self.with_code["check"] if op.span)
        self._need(self._accesses_that_may_race(Order.SERIAL))
        self._need(
            [op for op in self.with_code["select"] if op.kind is Kind.INT and op.args[0].code == "likely"]
        )
        for access in self.with_code["load"] + self.with_code["store"]:
            if access.span:  # The user's slices have clamps, which a proof may remove.
                self._need([index for index in indices(access) if index.code != "index"])
        self._need([loop.stop for loop in self.loops if isinstance(loop, For) and loop.user])

    def _accesses_that_may_race(self, order: Order) -> list[Op]:
        return [
            access
            for access in self.with_code["load"] + self.with_code["store"]
            for loop in self.enclosing[access]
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


def is_user_loop(loop: For | Loop) -> bool:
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
