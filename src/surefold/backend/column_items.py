"""Reads of a column's items where they lie: in chunks, or packed as bits. See `interop.tabular.directory`."""

from surefold.backend.llvm.context import Context
from surefold.backend.llvm.writer import Value, constant, constants
from surefold.interop.tabular.directory import BASE, END, NEXT, RECORD_WORDS
from surefold.ir.attributes import ColumnItem
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import item_size
from surefold.support.abi import WORD

_LONGEST_RUN = 4096  # Bytes.


def read(c: Context, op: Op) -> Value:
    f, index, lanes = c.f, op.args[3], c.lanes(op)
    if not lanes:
        return _converted(c, op, _one(c, op, c.word(index)))
    if not c.is_consecutive(index):
        return _converted(c, op, _gathered(c, op, c.read(index, lanes, 64)))
    base, row, is_inside = _start(c, op, c.spacing(index).first, lanes)
    if op.attr.is_run:  # Even if it should come before its test, it reads nothing that it may not.
        spare = f.cast("ptrtoint", f.module.table("no_items", bytes(_LONGEST_RUN)), "i64")
        spare = f.binary("shl", spare, 3) if op.attr.dtype == "bit" else spare
        return _converted(c, op, _items(c, op, f.select(is_inside, _place(c, op, base, row), spare), lanes))
    found, done = f.slot(*_stored_type(op, lanes)), f.label()
    with f.when(f.invert(is_inside), usually=False):
        f.set(found, _gathered(c, op, c.read(index, lanes, 64)))
        f.jump(done)
    f.set(found, _items(c, op, _place(c, op, base, row), lanes))
    f.at(done)
    return _converted(c, op, f.get(found), lanes)


def in_one_chunk(c: Context, op: Op) -> Value:
    assert c.step
    return _start(c, op, c.word(op.args[3]), c.step.width)[2]


def _start(c: Context, op: Op, first: Value, lanes: int) -> tuple[Value, Value, Value]:
    """The base and the row of a step's first item, and whether the others follow it."""
    row = c.f.intrinsic("umin", first, c.word(op.args[2]))  # If that changes it, no other follows.
    base, end = _chunk(c, op, row)
    reach = lanes + 8 * (op.attr.dtype == "bit")  # Bits are read by whole bytes.
    return base, row, c.f.compare("sle", c.f.binary("add", row, reach), end)


def _stored_type(op: Op, lanes: int) -> tuple[str, int]:
    """Bits are one integer."""
    dtype = op.attr.dtype
    if dtype == "bit":
        return f"i{max(8, lanes)}", 0
    size = WORD if dtype == "base" else item_size(dtype)
    return {"float32": "float", "float64": "double"}.get(dtype, f"i{8 * size}"), lanes


def _load(c: Context, address: Value, element: str, lanes: int = 0) -> Value:
    unchanging = f", !invariant.load {c.f.module.metadata('')}"
    return c.f.load(c.f.cast("inttoptr", address, "ptr"), element, lanes, unchanging)


def _chunk(c: Context, op: Op, row: Value) -> tuple[Value, Value]:
    """The base and the end of the chunk that holds the row."""
    f, (place, shift, last) = c.f, map(c.word, op.args[:3])
    if not op.attr.is_chunked:
        return place, f.binary("add", last, 1)

    def field(position: int) -> Value:
        return _load(c, f.binary("add", f.get(record), WORD * position), "i64")

    block = f.binary("lshr", row, f.binary("and", shift, 63))
    record = f.variable(f.binary("add", place, f.binary("mul", block, WORD * RECORD_WORDS)))
    with f.when(f.compare("sge", row, field(END)), usually=False), f.repeat() as found:
        f.set(record, field(NEXT))
        f.leave_unless(f.compare("sge", row, field(END)), found)
    return field(BASE), field(END)


def _one(c: Context, op: Op, index: Value) -> Value:
    row = c.f.intrinsic("umin", index, c.word(op.args[2]))
    return _items(c, op, _place(c, op, _chunk(c, op, row)[0], row), 0)


def _place(c: Context, op: Op, base: Value, row: Value) -> Value:
    step = {"base": 0, "bit": 1}.get(op.attr.dtype)
    step = op.attr.words * item_size(op.attr.dtype) if step is None else step
    return c.f.binary("add", base, c.f.binary("mul", row, step))


def _items(c: Context, op: Op, place: Value, lanes: int) -> Value:
    """The item at a place, or so many from there on."""
    f, (element, _) = c.f, _stored_type(op, lanes)
    item: ColumnItem = op.attr
    if item.dtype == "base":
        return f.splat(place, lanes)
    if item.dtype == "bit":
        address, skipped = f.binary("lshr", place, 3), f.binary("and", place, 7)
        word = _load(c, address, f"i{8 * ((lanes + 7) // 8 + 1)}" if lanes else "i8")
        word = f.resize(word, max(64, word.bits), False)
        word = f.resize(f.binary("lshr", word, f.resize(skipped, word.bits, False)), int(element[1:]), False)
        return word if lanes else f.binary("and", word, 1)
    if not lanes:
        return _load(c, f.binary("add", place, item.word * item_size(item.dtype)), element)
    whole = _load(c, place, element, lanes * item.words)
    whole = f.fenced(whole) if item.words > 1 else whole  # Loads that take words apart are slower.
    return f.shuffle(whole, range(item.word, whole.lanes, item.words)) if item.words > 1 else whole


def _gathered(c: Context, op: Op, indices: Value) -> Value:
    f, lanes = c.f, indices.lanes
    element, _ = _stored_type(op, lanes)
    rows, items, word = f.stack(WORD * lanes), f.stack(WORD * lanes), f.variable(constant(0, element))
    f.store(rows, indices)
    with f.count(constant(0), constant(lanes)) as lane:
        item = _one(c, op, f.load(f.offset(rows, f.binary("mul", lane, WORD)), "i64"))
        if op.attr.dtype == "bit":
            bit = f.binary("shl", *(f.resize(v, int(element[1:]), False) for v in (item, lane)))
            f.set(word, f.binary("or", f.get(word), bit))
        else:
            f.store(f.offset(items, f.binary("mul", lane, item.bits // 8)), item)
    return f.get(word) if op.attr.dtype == "bit" else f.load(items, element, lanes)


def _converted(c: Context, op: Op, stored: Value, lanes: int = 0) -> Value:
    f, lanes = c.f, lanes or c.lanes(op)
    if op.kind is Kind.INT:
        return f.resize(stored, c.bits((op.lo, op.hi), lanes), op.attr.lo < 0)
    if op.attr.dtype != "bit":
        return stored
    if not lanes:
        return f.compare("ne", stored, 0)
    if c.unit.processor.family == "avx512":
        return f.cast("bitcast", f.resize(stored, lanes, False), "i1", lanes)
    # Each lane tests its own bit of a copy of the word.
    bits = f.mask_bits
    group = min(bits, lanes)
    copies = [
        f.splat(f.resize(f.binary("lshr", stored, first), bits, False), group)
        for first in range(0, lanes, group)
    ]
    own = constants((1 << lane % group for lane in range(lanes)), f"i{bits}")
    return f.compare("ne", f.binary("and", f.concatenate(copies), own), 0)
