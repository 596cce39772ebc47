"""Loads, stores and allocation."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from surefold.analysis.aliases import is_any_input, roots
from surefold.analysis.costs import byte_step, takes_every
from surefold.backend.llvm import heap
from surefold.backend.llvm.context import CONTEXT, Context
from surefold.backend.llvm.writer import Module, Slot, Value, bits_of, constant, type_of
from surefold.ir.nodes import For, Kind, Memory, Op, Region
from surefold.ir.operations import dtype_range, extents, indices, item_size, kind_of, needs_no_mask, strides
from surefold.ir.walk import all_regions, carried_cells, ops, recursive_loops, walk
from surefold.support.abi import CONTEXT_VALUES, WORD
from surefold.transforms.loops.gathers import Gather
from surefold.transforms.vectorize.interleaved_accesses import InterleavedGroup
from surefold.transforms.vectorize.lane_count import Lanes
from surefold.transforms.vectorize.transposed_loads import TILE_BYTES

_LARGEST_ON_STACK = 4096
_MOST_ON_STACK = 65536
_FETCH_AHEAD = 128  # Bytes.
_GATHER_AHEAD = 12  # Iterations.
_LEAST_TABLE = 2**19  # Bytes. A smaller one stays in the cache.


def alias_notes(module: Module, region: Region) -> dict[Memory, str]:
    """Tells LLVM which accesses never meet, by giving each family of storage a type of its own."""
    families: dict[Memory, set[Memory]] = {}
    inputs = {root for op in ops(region, "buffer") for root in roots(op.attr) if root.origin == "input"}
    for buffer in ops(region, "buffer"):
        related = {buffer.attr} | roots(buffer.attr)
        related |= {other for root in related if root.origin == "input" for other in root.sources}
        related |= inputs if any(map(is_any_input, related)) else set()
        family = related.union(*(families.get(memory, ()) for memory in related))
        families.update(dict.fromkeys(family, family))
    families |= {op.attr.memory: {op.attr.memory} for op in ops(region, "fetch", "put")}
    root, numbers = module.metadata('!"storage"'), dict[int, int]()
    notes = {}
    for memory in sorted(families, key=lambda memory: memory.serial):
        number = numbers.setdefault(id(families[memory]), len(numbers))
        node = module.metadata(f'!"{number}", {root}, i64 0')
        notes[memory] = ", !tbaa " + module.metadata(f"{node}, {node}, i64 0")
    return notes


def local_allocations(region: Region) -> list[Op]:
    """Those whose address goes into no variable or result, and which no recursive call could overwrite."""
    escaping: set[Op] = set()
    for loop in recursive_loops(region):
        for part in all_regions(loop.body):
            last = max((k for k, node in enumerate(part) if any(ops([node], "descend"))), default=0)
            escaping.update(node for node in part[:last] if isinstance(node, Op) and node.code == "allocate")
    for op in reversed(list(ops(region))):
        if op.code in ("set", "result", "retain") or (op in escaping and op.kind is Kind.ADDRESS):
            escaping.update(op.args)
    return [op for op in ops(region, "allocate") if op not in escaping]


def stack_allocations(region: Region) -> set[Op]:
    """Small local ones of constant size."""
    found, total = set(), 0
    for loop in walk(region):
        if isinstance(loop, For) and loop.schedule.lanes:
            found |= stack_allocations(loop.schedule.lanes.body)
    for op in local_allocations(region):
        size = op.args[0]
        if size.code == "const" and 0 <= size.attr <= _LARGEST_ON_STACK:
            total += size.attr
            found.update([op] * (total <= _MOST_ON_STACK))
    return found


def stacked_if_small(region: Region) -> frozenset[Op]:
    """The local ones that get room on the stack, in case they turn out to fit."""
    return frozenset(local_allocations(region)[: _MOST_ON_STACK // _LARGEST_ON_STACK])


def allocate(c: Context, op: Op) -> Value:
    f, size, zeroed = c.f, op.args[0], op.attr.zeroed

    def stacked(room: int) -> Value:
        address = f.stack(room)
        if zeroed:
            f.call(
                "llvm.memset.p0.i64", [address, constant(0, "i8"), c.word(size), constant(0, "i1")], "void"
            )
        return address

    if op in c.unit.on_stack:
        return stacked(size.attr)
    capped = f.resize(f.intrinsic("umin", c.read(size), 2**62), 64, False)
    address, done = f.slot("ptr"), f.label()
    if op in c.unit.stacked_if_small:
        with f.when(f.compare("ule", capped, _LARGEST_ON_STACK)):
            f.set(address, stacked(_LARGEST_ON_STACK))
            f.jump(done)
    f.set(address, f.call("sf_allocate", [CONTEXT, capped, constant(zeroed)], "ptr", traits="nounwind"))
    f.leave_unless(f.compare("ne", f.get(address), Value("ptr", "null")), c.failed, usually=True)
    f.at(done)
    return f.get(address)


class Mark(NamedTuple):
    """What was there before a loop began: arrays, and the heap's objects."""

    arrays: Value | None
    objects: heap.Generation | None


def iteration_mark(c: Context, body: Region) -> Mark | None:
    """Taken before a loop that allocates."""
    called = (p.loop.body for p in c.f.procedures if p.mark and any(ops(body, "descend")))
    run = [node for part in (body, *called) for node in part]
    on_stack = all(op in c.unit.on_stack for op in ops(run, "allocate"))
    arrays = None if on_stack else c.f.call("sf_mark", [CONTEXT], "i64", traits="nounwind")
    objects = heap.generation(c, run)
    return Mark(arrays, objects) if arrays or objects else None


@contextmanager
def released_after(c: Context, body: Region, mark: Mark | None) -> Iterator[None]:
    """An iteration's allocations end with it, unless a variable takes them into the next."""
    yield
    if mark:
        cells = [cell for cell in carried_cells(body) if cell.kind is Kind.ADDRESS]
        release(c, mark, [c.f.get(c.slot(cell)) for cell in cells])


def release(c: Context, mark: Mark | None, addresses: list[Value]) -> None:
    """Frees what was allocated since the mark, except what the addresses hold or lead to."""
    if mark and mark.arrays:
        c.f.call("sf_release", [CONTEXT, mark.arrays, *_listed(c, addresses)], "i64", traits="nounwind")
    if mark and mark.objects:
        with c.f.when(heap.is_due(c, mark.objects), usually=False):
            heap.collect(c, mark.objects, *_listed(c, addresses))


def _listed(c: Context, addresses: list[Value]) -> tuple[Value, Value]:
    kept = c.f.stack(WORD * len(addresses))
    for position, address in enumerate(addresses):
        c.f.store(c.f.offset(kept, WORD * position), address)
    return kept, constant(len(addresses))


def _stored_as(buffer: Op) -> str:
    dtype = buffer.attr.dtype
    return {"float32": "float", "float64": "double"}.get(dtype) or f"i{8 * item_size(dtype)}"


def to_store(c: Context, buffer: Op, op: Op, lanes: int) -> Value:
    value = c.read(op, lanes, bits_of(_stored_as(buffer)))
    return c.f.resize(value, 8, False) if op.kind is Kind.BOOL else value


class _Access:
    """Where each lane of a load or store goes."""

    def __init__(self, c: Context, op: Op, lanes: int) -> None:
        f, buffer = c.f, op.args[0]
        self.c, self.lanes, self.element = c, lanes, _stored_as(buffer)
        self.note = c.unit.alias_notes.get(buffer.attr, "")
        self.mask = c.mask if lanes and not needs_no_mask(op) else None  # Set if idle lanes must stay away.
        self.first, self._step = c.read(buffer.args[0]), constant(0)
        self._varying: list[tuple[Value, Value, bool]] = []
        for position, stride in zip(indices(op), map(c.word, strides(buffer)), strict=True):
            if c.lanes(position):
                c.settle()
                self._varying.append((c.read(position, lanes), stride, position.lo < 0))
                continue
            first, step = c.spacing(position)
            self.first = f.offset(self.first, f.binary("mul", first, stride))
            if position in c.spaced:
                self._step = f.binary("add", self._step, f.binary("mul", step, stride))
        if c.predicate:  # An arm that is not taken reads zeros, and writes to the room kept for reports.
            idle = (
                f.module.table("zeros", bytes(16)) if op.code == "load" else f.offset(CONTEXT, CONTEXT_VALUES)
            )
            self.first = f.select(c.predicate, self.first, idle)
        self.step = byte_step(op, c.step.lanes.uniformity) if c.step and lanes else None
        self.size = bits_of(self.element) // 8
        self._is_spaced = any(position in c.spaced for position in indices(op))

    @property
    def is_run(self) -> bool:
        return self.step in (self.size, -self.size)

    @property
    def lowest(self) -> Value:
        return (
            self.first
            if self.step == self.size
            else self.c.f.offset(self.first, (1 - self.lanes) * self.size)
        )

    def in_memory_order(self, vector: Value) -> Value:
        assert self.c.step
        is_in_order = self.step == self.size or self.c.step.lanes.runs_backwards
        return vector if is_in_order else self.c.f.shuffle(vector, reversed(range(self.lanes)))

    def addresses(self) -> Iterator[Value]:
        f = self.c.f
        # Idle lanes use the room for an error's values. For a local variable, LLVM would make branches.
        spare = f.offset(CONTEXT, CONTEXT_VALUES) if self.mask else None
        for lane in range(self.lanes):
            address = f.offset(self.first, f.binary("mul", self._step, lane))
            for positions, stride, signed in self._varying:
                position = f.resize(f.extract(positions, lane), 64, signed)
                address = f.offset(address, f.binary("mul", position, stride))
            yield f.select(f.extract(self.mask, lane), address, spare) if self.mask and spare else address

    def gather(self) -> Value:
        f, value = self.c.f, Value(self.element, "poison", self.lanes)
        mask = self.mask
        if mask and not self._is_spaced:
            # Some lane is active, so no axis is empty, and idle ones may read at 0.
            self._varying = [(f.select(mask, at, 0), stride, False) for at, stride, _ in self._varying]
            self.mask = None
        for lane, address in enumerate(self.addresses()):
            value = f.insert(value, f.load(address, self.element, 0, self.note), lane)
        return f.fenced(f.new(f"freeze {value}", value.element, self.lanes) if mask else value)

    @contextmanager
    def supposing(self, step: int, done: str) -> Iterator[None]:
        """Code for when the lanes turn out to be so far apart."""
        known, self.step = self.step, step
        with self.c.f.when(self.c.f.compare("eq", self._step, step)):
            yield
            self.c.f.jump(done)
        self.step = known

    def along_row(self) -> Value:
        """A gather, unless the lanes turn out to be adjacent, or to take every other element."""
        f, lanes, size = self.c.f, self.lanes, self.size
        value, done = f.slot(self.element, lanes), f.label()
        for step in (size, -size)[: 1 + (size < 8)]:
            with self.supposing(step, done):
                f.set(
                    value, f.fenced(self.in_memory_order(f.load(self.lowest, self.element, lanes, self.note)))
                )
        if size < 8:
            with self.supposing(2 * size, done):
                f.set(value, f.fenced(self.picked(2)))
        f.set(value, self.gather())
        f.at(done)
        return f.get(value)

    def scatter(self, value: Value) -> None:
        for lane, address in enumerate(self.addresses()):
            self.c.f.store(address, self.c.f.extract(value, lane), self.note)

    def picked(self, every: int) -> Value:
        """For `every` lanes or more. The last of its loads starts early, so as to end with the last lane."""
        f, lanes = self.c.f, self.lanes
        starts = [part * lanes for part in range(every - 1)] + [(every - 1) * (lanes - 1)]
        parts = [f.load(f.offset(self.first, n * self.size), self.element, lanes, self.note) for n in starts]
        late = (lane * every for lane in range(lanes))
        order = (n if n < (every - 1) * lanes else n + every - 1 for n in late)
        return f.shuffle(f.concatenate(parts + parts[: every % 2]), order)

    def tile(self) -> list[Value]:
        """What this load and the next few give, as each lane goes along its row."""
        f, count = self.c.f, TILE_BYTES // self.size
        rows = [f.load(address, self.element, count, self.note) for address in self.addresses()]
        parts = [f.concatenate(rows[first::count]) for first in range(count)]
        for _ in range(count.bit_length() - 1):  # Interleaving the two halves so often transposes.
            parts = [
                f.fenced(f.shuffle(a, _interleaving(self.lanes, count, half), b))
                for a, b in zip(parts, parts[count // 2 :], strict=False)
                for half in (0, count // 2)
            ]
        return parts

    def as_records(self, op: Op, fields: int) -> tuple[Value, Value]:
        """Whether the lanes' records lie end to end, and where they start."""
        f = self.c.f
        sized = f.compare("eq", self.c.word(extents(op.args[0])[-1]), fields)
        whole = f.binary("and", sized, f.compare("eq", self._step, fields * self.size))
        return whole, f.offset(self.first, -self.size * indices(op)[-1].attr)


def _interleaving(lanes: int, group: int, first: int) -> list[int]:
    """Picks from two vectors in turn, starting at the `first` lane of each group."""
    return [lane - lane % group + first + lane % group // 2 + lane % 2 * lanes for lane in range(lanes)]


def _field(c: Context, op: Op, access: _Access, record: InterleavedGroup) -> tuple[Value, Slot]:
    assert c.step
    f, lanes, count = c.f, access.lanes, record.fields
    if op is record.accesses[0]:
        whole, start = access.as_records(op, count)
        c.step.fields.update({other: (whole, f.slot(access.element, lanes)) for other in record.accesses})
        with f.when(whole):
            wide = f.load(start, access.element, lanes * count, access.note)
            for other in record.accesses:
                f.set(
                    c.step.fields[other][1],
                    f.shuffle(wide, range(indices(other)[-1].attr, lanes * count, count)),
                )
    return c.step.fields[op]


def _store_record(c: Context, op: Op, access: _Access, record: InterleavedGroup) -> None:
    f, lanes, count = c.f, access.lanes, record.fields
    members = sorted(record.accesses, key=lambda other: indices(other)[-1].attr)
    values = [to_store(c, other.args[0], other.args[-1], lanes) for other in members]
    (whole, start), done = access.as_records(op, count), f.label()
    with f.when(whole):
        joined = f.concatenate(values + [Value(access.element, "poison", lanes)] * (count % 2))
        order = (field * lanes + lane for lane in range(lanes) for field in range(count))
        f.store(start, f.shuffle(joined, order), access.note)
        f.jump(done)
    for other, value in zip(members, values, strict=True):
        _Access(c, other, lanes).scatter(value)
    f.at(done)


def _goes_along_row(c: Context, op: Op) -> bool:
    """Whether the lanes differ in the last index alone, not counting an axis that is stretched."""
    *outer, last = indices(op) or [op]
    while outer and last.code == "const" and last.attr == 0:
        *outer, last = outer
    return last in c.spaced and not any(position in c.spaced or c.lanes(position) for position in outer)


def _moves_inside(position: Op, form: Lanes) -> bool:
    """Whether it may differ between the trips of an inner loop."""
    if position.code in ("index", "get"):
        return position.code == "get" or any(
            isinstance(n, For) and n.index is position for n in walk(form.body)
        )
    return bool(form.uniformity.depths.get(position)) and any(_moves_inside(a, form) for a in position.args)


def fetch_ahead(c: Context, gather: Gather, index: Value) -> None:
    f, (order, tables) = c.f, gather
    size = f.binary("mul", c.word(extents(tables[0])[0]), c.word(strides(tables[0])[0]))
    ahead = f.binary("add", index, _GATHER_AHEAD)
    with (
        f.when(f.compare("sge", size, _LEAST_TABLE), usually=False),
        f.when(f.compare("ult", ahead, c.word(extents(order)[0]))),
    ):
        position = f.resize(f.load(_row(c, order, ahead), _stored_as(order)), 64, False)
        for table in tables:
            _prefetch(c, _row(c, table, position))


def _row(c: Context, buffer: Op, position: Value) -> Value:
    return c.f.offset(c.read(buffer.args[0]), c.f.binary("mul", position, c.word(strides(buffer)[0])))


def _prefetch(c: Context, address: Value) -> None:
    hints = [constant(hint, "i32") for hint in (0, 3, 1)]  # Data, to be read and kept.
    c.f.call("llvm.prefetch.p0", [address, *hints], "void")


def _run(c: Context, op: Op, access: _Access) -> Value:
    assert c.step
    f, form = c.f, c.step.lanes
    goes_down = (
        form.uniformity.depths[op] and form.arrays_read == 1 and not _moves_inside(indices(op)[-1], form)
    )
    if goes_down:  # A few columns of a matrix at a time: more rows than a processor fetches ahead along.
        for ahead in range(_FETCH_AHEAD, _FETCH_AHEAD + access.lanes * access.size, 64):
            _prefetch(c, f.offset(access.lowest, ahead))
    if c.unit.processor.family == "neon" and (goes_down or form.streams):
        # NumPy aligns to 16 bytes, so paired loads would straddle cache lines. Volatile ones are not paired,
        # and they stay in order, which the processor's own fetching ahead likes.
        count = min(access.lanes, 16 // access.size)
        starts = (f.offset(access.lowest, lane * access.size) for lane in range(0, access.lanes, count))
        loads = (
            f"load volatile {type_of(access.element, count)}, {at}, align 1{access.note}" for at in starts
        )
        return f.concatenate([f.new(text, access.element, count) for text in loads])
    return f.load(access.lowest, access.element, access.lanes, access.note)


def load(c: Context, op: Op) -> Value:
    f, lanes = c.f, c.lanes(op)
    access = _Access(c, op, lanes)
    if not lanes:
        value = f.load(access.first, access.element, 0, access.note)
        if op in c.column_loads:
            _prefetch(c, f.offset(access.first, f.binary("mul", c.word(c.column_loads[op]), _GATHER_AHEAD)))
    elif access.is_run and not access.mask:
        value = access.in_memory_order(_run(c, op, access))
    elif c.step and op in c.step.tiles:
        value, *c.step.tiles[op] = c.step.tiles[op] or access.tile()
    elif c.step and op in c.step.lanes.interleaved:
        whole, slot = _field(c, op, access, c.step.lanes.interleaved[op])
        with f.when(f.invert(whole)):
            f.set(slot, access.gather())
        value = f.get(slot)
    elif c.step and not access.mask and 0 < (every := takes_every(op, c.step.lanes.uniformity)) <= lanes:
        value = access.picked(every)
    elif not access.mask and lanes >= 4 and _goes_along_row(c, op):
        value = access.along_row()
    else:
        value = access.gather()
    dtype = op.args[0].attr.dtype
    if kind_of(dtype) is Kind.INT:
        return f.resize(value, c.bits((op.lo, op.hi), lanes), dtype_range(dtype)[0] < 0)
    return f.compare("ne", value, 0) if op.kind is Kind.BOOL else value


def store(c: Context, op: Op) -> None:
    f = c.f
    lanes = c.step.width if c.step and not all(map(c.step.lanes.uniformity.is_uniform, op.args)) else 0
    if c.step and not roots(op.args[0].attr) <= {
        own.attr.memory for own in ops(c.step.lanes.body, "allocate")
    }:
        c.settle()
    access, value = _Access(c, op, lanes), to_store(c, op.args[0], op.args[-1], lanes)
    if not lanes:
        f.store(access.first, value, access.note)
    elif c.step and op in c.step.lanes.interleaved:
        if op is c.step.lanes.interleaved[op].accesses[-1]:
            _store_record(c, op, access, c.step.lanes.interleaved[op])
    elif access.is_run and not access.mask:
        if c.mask:
            value = c.blend(
                value, access.in_memory_order(f.load(access.lowest, access.element, lanes, access.note))
            )
        f.store(access.lowest, access.in_memory_order(value), access.note)
    else:
        access.mask, done = c.mask, f.label()
        if access.is_run and access.mask:
            with f.when(f.reduce("and", access.mask)):
                f.store(access.lowest, access.in_memory_order(value), access.note)
                f.jump(done)
        elif not access.mask and lanes >= 4 and _goes_along_row(c, op):
            with access.supposing(access.size, done):
                f.store(access.first, value, access.note)
        access.scatter(value)
        f.at(done)
