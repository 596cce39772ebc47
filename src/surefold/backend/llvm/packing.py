"""Marks, which are booleans held as the bits of a word, and storing the kept lanes one after another."""

from surefold.backend.llvm.context import Context
from surefold.backend.llvm.memory import to_store
from surefold.backend.llvm.writer import Value, constant
from surefold.ir.nodes import Op


def mark(c: Context, op: Op) -> Value:
    flag, bit = (c.read(a, c.lanes(op), 64) for a in op.args)
    return c.f.binary("shl", c.f.resize(flag, 64, False), c.f.binary("and", bit, 63))


def marked(c: Context, op: Op) -> Value:
    word, bit = (c.read(a, c.lanes(op), 64) for a in op.args)
    return c.f.compare("ne", c.f.binary("and", c.f.binary("lshr", word, c.f.binary("and", bit, 63)), 1), 0)


def _kept_lanes(c: Context, keep: Op, kept: Value) -> Value:
    """A bit for each."""
    if keep.code == "marked" and not c.mask and c.is_consecutive(keep.args[1]):
        assert c.step
        if c.step.lanes.uniformity.is_uniform(keep.args[0]):
            return c.f.binary("lshr", c.word(keep.args[0]), c.spacing(keep.args[1]).first)
    return c.unit.processor.mask_word(c.f, kept)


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
    for piece, count in c.unit.processor.compress(f, value, _kept_lanes(c, keep, kept)):
        f.store(f.offset(start, f.binary("mul", total, size)), piece, note)
        total = f.binary("add", total, count)
    cramped = f.compare("ult", f.binary("sub", room, 1), lanes - 1)
    with f.when(cramped, usually=False), f.count(constant(0), f.intrinsic("smin", total, room)) as lane:
        place = f.binary("mul", lane, size)
        f.store(f.offset(target, place), f.load(f.offset(spare, place), value.element), note)
    f.set(cursor, f.binary("add", position, total))
