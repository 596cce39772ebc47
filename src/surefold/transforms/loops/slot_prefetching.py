"""Prefetches the slots of a hash table, in a loop that takes its keys from arrays.

The search for a key branches on what it reads, so a processor seldom gets ahead to the next one by itself.
"""

from surefold.analysis.variance import backward_slice, forward_slice
from surefold.ir.nodes import For, Kind, Op, Region
from surefold.ir.operations import const, extents, indices
from surefold.ir.walk import all_regions, clone, defined, ops, remove, walk
from surefold.support.abi import MAX_EXTENT

_AHEAD = 16  # Iterations.


def prefetch_slots(region: Region) -> None:
    if not any(ops(region, "anticipate")):
        return
    for loop in reversed([node for node in walk(region) if isinstance(node, For)]):  # Inner ones first.
        fetched: set[object] = set()
        for part in all_regions(loop.body):
            for hint in [node for node in part if isinstance(node, Op) and node.code == "anticipate"]:
                if early := _for_later_trip(loop, hint, fetched):
                    part[part.index(hint) : part.index(hint) + 1] = early
    remove(region, list(ops(region, "anticipate")))


def _for_later_trip(loop: For, hint: Op, fetched: set[object]) -> Region:
    """Nothing, if the key is not known so early, or if its slot is among those `fetched`."""
    inside = defined([loop])
    needed = backward_slice(hint.args, loop.body, through=_is_arithmetic) & inside
    sources = [op for op in ops(loop.body) if op in needed and not _is_arithmetic(op)]
    keys = [op for op in sources if op.code == "load" and _moving_axis(op, loop, inside) is not None]
    fields = [op for op in sources if op.code == "fetch" and op.args[0] not in inside]
    if not keys or len(keys) + len(fields) < len(sources) or loop.index in needed:
        return []
    if (identity := frozenset(op.args for op in keys + fields)) in fetched:
        return []
    fetched.add(identity)
    early: Region = []
    values: dict[Op, Op] = {}
    for load in keys:
        axis = _moving_axis(load, loop, inside)
        assert axis is not None
        # The present position is in bounds, so this one is too.
        ahead = _position("add", indices(load)[axis], const(_AHEAD))
        last = _position("sub", extents(load.args[0])[axis], const(1))
        position = _position("min", ahead, last)
        copies = {indices(load)[axis]: position}
        early += [ahead, last, position, *clone([load], copies)]
        values[load] = copies[load]
    moving = forward_slice(keys, loop.body, through=_is_arithmetic) & needed
    early += clone([op for op in ops(loop.body) if op in moving and op not in keys], values)
    return [*early, Op("prefetch", Kind.VOID, (values[hint.args[0]],))]


def _is_arithmetic(op: Op) -> bool:
    """Whether it is harmless on any operands."""
    if op.code in ("floordiv", "mod"):
        return bool(op.args[1].code == "const" and op.args[1].attr > 0 and not op.limit)
    return (op.effects.speculatable or op.code == "assume") and op.code != "column_item" and not op.limit


def _moving_axis(load: Op, loop: For, inside: set[Op]) -> int | None:
    """The one along which the load takes a step on each trip, if it keeps its place on the others."""
    moving = [(axis, index) for axis, index in enumerate(indices(load)) if index in inside]
    if len(moving) != 1 or load.args[0] in inside:
        return None
    axis, index = moving[0]
    is_shifted = index.code in ("add", "sub") and index.args[0] is loop.index and index.args[1] not in inside
    return axis if index is loop.index or is_shifted else None


def _position(code: str, *args: Op) -> Op:
    op = Op(code, Kind.INT, args)
    op.lo, op.hi = 0, MAX_EXTENT + _AHEAD
    return op
