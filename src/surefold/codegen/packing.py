"""Stores the lanes that are kept one after another."""

from surefold.codegen.context import Context
from surefold.codegen.llvm import constant
from surefold.codegen.memory import to_store
from surefold.ir.nodes import Op


def pack(c: Context, op: Op) -> None:
    f, (buffer, limit, source, keep) = c.f, op.args
    lanes, cursor = c.step.width if c.step else 0, c.slot(op.attr)
    value, kept = to_store(c, buffer, source, lanes), c.active(c.read(keep, lanes))
    size, position = value.bits // 8, f.get(cursor)
    target, room = (
        f.offset(c.read(buffer.args[0]), f.binary("mul", position, size)),
        f.binary("sub", c.word(limit), position),
    )
    spare = f.stack(size * max(1, lanes))
    note = c.unit.alias_notes.get(buffer.attr, "")
    if not lanes:
        f.store(f.select(f.compare("sgt", room, 0), target, spare), value, note)
        f.set(cursor, f.binary("add", position, f.resize(kept, 64, False)))
        return
    # Whole vectors are stored, so near the limit they go to a spare place first.
    roomy = f.compare("sge", room, lanes)
    start, total = f.select(roomy, target, spare), constant(0)
    for piece, count in c.unit.processor.compress(f, value, kept):
        f.store(f.offset(start, f.binary("mul", total, size)), piece, note)
        total = f.binary("add", total, count)
    cramped = f.compare("ult", f.binary("sub", room, 1), lanes - 1)
    with f.when(cramped, usually=False), f.count(constant(0), f.intrinsic("smin", total, room)) as lane:
        place = f.binary("mul", lane, size)
        f.store(f.offset(target, place), f.load(f.offset(spare, place), value.element), note)
    f.set(cursor, f.binary("add", position, total))
