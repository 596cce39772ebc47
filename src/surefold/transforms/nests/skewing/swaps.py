"""A table that keeps two rows and swaps them: `above, row = row, above`.

It runs on a scratch array of two rows instead, which it indexes by the parity of its own row.
"""

from dataclasses import dataclass

from surefold.analysis.aliases import may_alias, may_ever_alias, overlaps_itself
from surefold.ir.nodes import Cell, For, Kind, Op, Region
from surefold.ir.operations import EXACTLY, const, extents, memories
from surefold.ir.walk import carried_cells, defined, memory_accesses, ops, remove, users
from surefold.transforms.nests.building import NestBuilder, copy_of
from surefold.transforms.nests.expansion import CannotTransform


@dataclass
class Unswapped:
    rows: For
    prelude: Region  # It changes nothing.
    holds: Op
    filling: Region  # These two run before and after the rows.
    emptying: Region


def partners(rows: For) -> dict[Cell, Cell] | None:
    """Each variable that passes from row to row must only change places with another."""
    found = {}
    for cell in carried_cells(rows.body):
        uses = [op for op in ops(rows.body, "get", "set") if op.attr is cell]
        if [op.code for op in uses] != ["get", "set"] or not all(op in rows.body for op in uses):
            return None
        value = uses[1].args[0]
        if value.code != "get" or value not in rows.body or cell.kind not in (Kind.ADDRESS, Kind.INT):
            return None
        found[cell] = value.attr
    is_paired = all(found.get(other) is cell is not other for cell, other in found.items())
    return (
        found if is_paired and sum(cell.kind is Kind.ADDRESS for cell in found) == 2 * bool(found) else None
    )


def unswap(original: For) -> Unswapped:
    swapped = partners(original)
    if not swapped:
        return Unswapped(original, [], const(True), [], [])
    rows, prelude = copy_of(original), NestBuilder(span=original.span)
    reads = [op for op in ops(rows.body, "get") if op.attr in swapped]
    remove(rows.body, [op for op in ops(rows.body, "get", "set") if op.attr in swapped])
    prelude.region += reads  # They now give the first row's values.
    firsts = {op.attr: op for op in reads}
    pair = [_only_buffer(rows, op) for op in reads if op.kind is Kind.ADDRESS]
    _require_distinct(rows, *pair)
    remove(rows.body, pair)
    prelude.region += pair
    (length,), (other_length,) = map(extents, pair)
    alike = [(length, other_length), *((op, firsts[swapped[op.attr]]) for op in reads if op.kind is Kind.INT)]
    holds = prelude.all_of(*(prelude.op("eq", a, b, attr=EXACTLY) for a, b in alike))
    both = prelude.scratch(pair[0].attr.dtype, [2, length])
    _index_by_parity(rows, pair, both)
    filling, emptying = NestBuilder(span=rows.span), NestBuilder(span=rows.span)
    for side, buffer in enumerate(pair):
        with filling.loop(0, length, independent=True) as loop:
            filling.op("store", both, side, loop.index, filling.op("load", buffer, loop.index))
        with emptying.loop(0, length, independent=True) as loop:
            emptying.op("store", buffer, loop.index, emptying.op("load", both, side, loop.index))
    is_odd = emptying.op("ne", emptying.op("and", emptying.op("sub", rows.stop, rows.start), 1), 0)
    with emptying.when(is_odd):
        for cell, other in swapped.items():
            emptying.set(cell, firsts[other])
    return Unswapped(rows, prelude.region, holds, filling.region, emptying.region)


def parity_of(rows: For) -> Op | None:
    """The value that `unswap` computed first in each row, if it did."""
    tested = (op for op in rows.body if isinstance(op, Op) and op.code == "and" and op.args[1].attr == 1)
    counts = (op for op in tested if op.kind is Kind.INT and op.args[0].code == "sub")
    return next((op for op in counts if op.args[0].args == (rows.index, rows.start)), None)


def _only_buffer(rows: For, address: Op) -> Op:
    used = users(rows.body)
    buffer = used[address][0] if len(used[address]) == 1 else None
    if not isinstance(buffer, Op) or buffer.code != "buffer" or len(extents(buffer)) != 1:
        raise CannotTransform
    if buffer not in rows.body or not defined([rows]).isdisjoint(buffer.args):
        raise CannotTransform
    if not all(isinstance(user, Op) and user.code in ("load", "store") for user in used[buffer]):
        raise CannotTransform
    return buffer


def _require_distinct(rows: For, first: Op, second: Op) -> None:
    a, b = first.attr, second.attr
    others = (op for op in memory_accesses(rows.body) if op.args[0] not in (first, second))
    if a.dtype != b.dtype or may_alias(a, b) or overlaps_itself(a) or overlaps_itself(b):
        raise CannotTransform
    if any(may_ever_alias(memory, own) for op in others for memory in memories(op) for own in (a, b)):
        raise CannotTransform


def _index_by_parity(rows: For, pair: list[Op], both: Op) -> None:
    build = NestBuilder(span=rows.span)
    count = build.place(Op("sub", Kind.INT, (rows.index, rows.start), span=rows.span))
    parity = build.op("and", count, 1)
    sides = dict(zip(pair, (parity, build.op("sub", 1, parity)), strict=True))
    count.lo, count.hi = 0, rows.index.hi - rows.start.lo
    for side in sides.values():
        side.lo, side.hi = 0, 1
    for access in memory_accesses(rows.body):
        if access.args[0] in sides:
            access.args = (both, sides[access.args[0]], *access.args[1:])
    rows.body[:0] = build.region
