"""Side exits: rare paths leave the vector form, and scalar code replays the iterations that take one."""

from surefold.analysis.uniformity import Uniformity
from surefold.analysis.variance import forward_slice
from surefold.ir.builder import Builder
from surefold.ir.nodes import Attempt, Block, Cell, Exit, Fault, If, Node, Op, Region
from surefold.ir.operations import const
from surefold.ir.walk import carried_cells, escapes, ops, regions, substitute, users

REPLAY = Fault("replay", "", "")
# Its failure changes what later iterations do, so none of them may have stored anything yet.
REPLAY_UNSTORED = Fault("replay unstored", "", "")


def cut_side_exits(index: Op, body: Region) -> None:
    _Cutter(index, body).cut(body)


class _Cutter:
    def __init__(self, index: Op, body: Region) -> None:
        self._uniformity = Uniformity(index, body)
        self._users = users(body)
        self._values: dict[Op, Op] = {}
        self._copies: set[Op] = set()  # Records that are read back after a merge.
        self._outside: set[Block] = set(escapes(body))
        self._records: set[Cell] = set(carried_cells(body)) - {op.attr for op in ops(body, "pack")}
        self._depends = forward_slice(filter(self._is_record, ops(body)), body)  # On a carried cell.

    def cut(self, body: Region) -> None:
        self._region(body)
        substitute(body, self._values)

    def _region(self, region: Region) -> None:
        build, merged = Builder(), set[Cell]()  # Cells in which a branch, now cut, has left a record.
        for node in region:
            for part in regions(node):
                self._region(part)
            start = len(build.region)
            if isinstance(node, Op):
                if node.code == "get" and node.attr in merged:
                    self._copies.add(node)
                self._op(build, node)
            elif not (isinstance(node, If) and self._branch(build, node)):
                build.add(node)
            for op in ops(build.region[start:], "set"):
                merged.discard(op.attr)
                if node is not op and op in build.region[start:] and self._is_record(op.args[0]):
                    merged.add(op.attr)
        region[:] = build.region

    def _is_record(self, op: Op) -> bool:
        op = self._values.get(op, op)
        return op in self._copies or (op.code == "get" and op.attr in self._records)

    def _op(self, build: Builder, op: Op) -> None:
        """A best-so-far seldom changes, so assume that it does not."""
        kept = [position for position, value in enumerate(op.args) if self._is_record(value)]
        updates = kept and self._updates_record(op)
        if op.code == "likely" and not self._only_picks_uniform(op):
            build.check(op.args[0], REPLAY)
            self._values[op] = const(True)
        elif updates and op.code == "select" and kept in ([1], [2]) and op.args[0] in self._depends:
            build.check(op.args[0] if kept == [1] else build.op("not", op.args[0]), REPLAY_UNSTORED)
            self._values[op] = op.args[kept[0]]
        elif updates and op.code in ("min", "max") and len(kept) == 1 and op.lo is not None:
            pair = op.args[kept[0]], op.args[1 - kept[0]]
            build.check(build.op("le", *(pair if op.code == "min" else pair[::-1])), REPLAY_UNSTORED)
            self._values[op] = pair[0]
        else:
            build.add(op)

    def _updates_record(self, op: Op) -> bool:
        return any(
            user.attr in self._records if user.code == "set" else self._updates_record(user)
            for user in self._users[op]
            if isinstance(user, Op)
            and (user.code == "set" or (user.code == "select" and user.args[0] is not op))
        )

    def _only_picks_uniform(self, likely: Op) -> bool:
        return all(
            isinstance(user, Op) and user.code == "select" and self._uniformity.is_uniform(user)
            for user in self._users[likely]
        )

    def _branch(self, build: Builder, branch: If) -> bool:
        for side, (usual, unusual) in enumerate((regions(branch), regions(branch)[::-1])):
            sets = list(ops(usual, "set"))
            # Under `if flag:`, True is the flag's own value.
            flags = [op for op in sets if op.args[0].code == "const" and op.args[0].attr is (not side)]
            flags = flags if self._is_record(branch.condition) else []
            unchanged = sets and all(op in flags or self._is_record(op.args[0]) for op in sets)
            if any(map(self._needs_scalar_code, unusual)) or (
                unchanged and branch.condition in self._depends
            ):
                taken = build.op("not", branch.condition) if side else branch.condition
                build.check(taken, REPLAY_UNSTORED)
                for op in flags:
                    op.args = (branch.condition,)
                build.region += usual
                return True
        return False

    def _needs_scalar_code(self, node: Node) -> bool:
        if isinstance(node, Op):
            return node.effects.in_order or node.effects.returns
        return isinstance(node, Attempt) or (isinstance(node, Exit) and node.block in self._outside)
