"""Whether scalar code can safely redo the iterations of a vector step that stopped part-way."""

from itertools import pairwise

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_alias, roots
from surefold.analysis.dependences.subscripts import may_overlap
from surefold.ir.nodes import For, Loop, Node, Op, Region
from surefold.ir.operations import can_fail, identity, indices
from surefold.ir.walk import memory_accesses, ops, regions
from surefold.transforms.vectorize.side_exits import REPLAY_UNSTORED


def sink_stores(body: Region) -> None:
    """Move stores past the checks that follow them, where nothing on the way touches the same array."""
    later: list[Op] = []
    kept: Region = []
    sunk: Region = []
    end = max((place + 1 for place, node in enumerate(body) if any(map(can_fail, ops([node])))), default=0)
    for node in reversed(body[:end]):
        movable = isinstance(node, Op) and node.code == "store"
        if (
            movable
            and isinstance(node, Op)
            and not any(may_alias(node.args[0].attr, a.args[0].attr) for a in later)
        ):
            sunk.append(node)
            continue
        kept.append(node)
        later += memory_accesses([node])
    body[:end] = kept[::-1] + sunk[::-1]


def stores_before_leaving(body: Region) -> bool:
    """Whether a store precedes a test whose failure changes what later iterations do."""
    marks = [
        op.code for op in ops(body, "store", "check") if op.code == "store" or op.attr is REPLAY_UNSTORED
    ]
    return ("store", "check") in pairwise(marks)


def is_replayable(body: Region, leaves_late: bool) -> bool:
    """No check may follow a store that destroys something the iteration read.

    If it `leaves_late`, none may follow any store: an assumption may by now stand in for the test of leaving.
    """
    lasting, destructive = _stores(body)
    destructive = lasting if leaves_late else destructive
    stored = destroyed = False

    def visit(node: Node) -> bool:
        nonlocal stored, destroyed
        if not isinstance(node, Op):
            trips = 2 if isinstance(node, For | Loop) else 1
            return all(visit(inner) for _ in range(trips) for part in regions(node) for inner in part)
        stored, destroyed = stored or node in lasting, destroyed or node in destructive
        return not (can_fail(node) and destroyed or (stored and node.attr is REPLAY_UNSTORED))

    return all(map(visit, body))


def is_repeatable(body: Region) -> bool:
    """Whether running an iteration a second time stores the same values again."""
    return not _stores(body)[1]


def _stores(body: Region) -> tuple[set[Op], set[Op]]:
    """Those that outlast the iteration, and among them those that may overwrite what it read."""
    own = {op.attr.memory for op in ops(body, "allocate")}
    lasting = {op for op in ops(body, "store") if not roots(op.args[0].attr) <= own}
    read, forms = _read_before_written(body), AffineForms(body)
    return lasting, {op for op in lasting if any(may_overlap(forms, op, load) for load in read)}


def _read_before_written(body: Region) -> list[Op]:
    written: set[tuple[object, ...]] = set()
    read: list[Op] = []
    for node in body:
        read += [load for load in ops([node], "load") if place_of(load) not in written]
        if isinstance(node, Op) and node.code == "store":
            written.add(place_of(node))
    return read


def place_of(access: Op) -> tuple[object, ...]:
    return access.args[0], *map(identity, indices(access))
