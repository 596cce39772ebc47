"""Scalar replacement: an element that an iteration updates repeatedly stays in a variable until its end.

A vector step that stores nothing until its end can be abandoned at any point before.
"""

from collections.abc import Callable

from surefold.analysis.affine import AffineForms
from surefold.analysis.dependences.subscripts import may_overlap, writes_own_elements
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, Memory, Op, Region
from surefold.ir.operations import const, extents, indices, kind_of
from surefold.ir.walk import defined, ops
from surefold.transforms.vectorize.replay import place_of
from surefold.transforms.vectorize.side_exits import REPLAY


def replace_with_scalars(index: Op, body: Region, owns: Callable[[Memory], bool]) -> bool:
    """Says whether there were any."""
    inside, top = defined(body), set(body)
    accesses = list(ops(body, "load", "store"))
    nested = {place_of(op): op for op in accesses if op.code == "store" and op not in top}
    before, after = Builder(), Builder()
    copies: dict[Op, Op | None] = {}

    def early(op: Op) -> Op | None:
        """The same value, computed at the top of the body."""
        if op in inside and op not in copies:
            args = [found for found in map(early, op.args) if found]
            possible = op.effects.speculatable and op.attr is None and 0 < len(args) == len(op.args)
            copies[op] = before.op(op.code, *args, kind=op.kind) if possible else None
        return copies.get(op, op)

    for place, store in nested.items():
        buffer, same = store.args[0], [op for op in accesses if place_of(op) == place]
        if buffer in inside or index not in indices(store) or all(op.code == "store" for op in same):
            continue
        forms = AffineForms(body)  # Made anew, since each replacement changes the body.
        if not owns(buffer.attr) or any(op not in same and may_overlap(forms, op, store) for op in accesses):
            continue
        if not _has_one_writer(index, body, store.args[0].attr):
            continue
        positions = [found for found in map(early, indices(store)) if found]
        if len(positions) < len(indices(store)):
            continue
        for position, extent in zip(positions, extents(buffer), strict=True):
            before.check(before.op("le", const(0), position), REPLAY)
            before.check(before.op("lt", position, extent), REPLAY)
        cell = Cell(kind_of(buffer.attr.dtype), buffer.attr.name)
        before.set(cell, before.op("load", buffer, *positions))
        after.op("store", buffer, *positions, after.get(cell))
        for op in same:
            if op.code == "load":
                op.become("get", (), cell)
            else:
                op.become("set", op.args[-1:], cell)
        accesses = [op for op in accesses if op not in same]
    body[:] = before.region + body + after.region
    return bool(before.region)


def _has_one_writer(index: Op, body: Region, memory: Memory) -> bool:
    """Each lane will store its element even where the loop would not, so no other lane may write that."""
    return writes_own_elements(For(index, index, index, body), memory)
