"""One kernel as an LLVM module: the CPU's rules at width one, but for memory and spread loops."""

from collections.abc import Callable
from typing import Any, NamedTuple

from surefold.backend.cuda import arena, collectives
from surefold.backend.cuda.block_loops import (
    ceiling,
    power_of_two,
    spread,
    spread_inner,
    stand_in,
    trip_count,
)
from surefold.backend.cuda.context import (
    BODY,
    PARAMETERS,
    KernelContext,
    address_of,
    atomic,
    copy_context,
    header,
    in_global_memory,
    peek,
    register,
)
from surefold.backend.cuda.counters import counting_in_shared_memory
from surefold.backend.cuda.partial_reductions import whole_accumulator
from surefold.backend.cuda.wide_accesses import store_to
from surefold.backend.llvm import loops, memory
from surefold.backend.llvm.context import Context, Unit
from surefold.backend.llvm.emitter import emit_region
from surefold.backend.llvm.launch import read_record, record_size, write_record
from surefold.backend.llvm.sums import accumulator
from surefold.backend.llvm.writer import Function, Module, Value, constant
from surefold.ir.nodes import Cell, Fold, For, Kind, Loop, Op, Region
from surefold.ir.operations import can_fail, is_atomic
from surefold.ir.walk import escapes, free_values, ops
from surefold.runtime.cuda import protocol
from surefold.runtime.cuda.protocol import HEADER_SIZE, Kernel
from surefold.support.abi import CONTEXT_RESERVED, WORD
from surefold.transforms.gpu.nests import outer_folds


class Environment(NamedTuple):
    """What host code passes to a kernel."""

    node: For | Loop
    captured: list[Op]
    cells: list[Cell]
    folds: list[Fold]  # Those that the kernel takes over and hands back, rather than adding a share to.
    passed: list[Value]  # The host's values of all three.


def pack_one(c: Context, op: Op) -> None:
    """A "pack" in terms of this side's "store"."""
    f, (buffer, limit, source, keep), cursor = c.f, op.args, c.slot(op.attr)
    with f.when(c.read(keep)):
        with f.when(f.compare("slt", f.get(cursor), c.word(limit))):
            c.region([Op("store", Kind.VOID, (buffer, stand_in(c, op.attr, f.get(cursor)), source))])
        f.set(cursor, f.binary("add", f.get(cursor), 1))


def in_order(
    host: Context, environment: Environment, spread_loops: frozenset[For], outputs: list[Cell]
) -> Kernel:
    """One block runs the node. It gives back the outputs, the folds' totals and the exit taken, if any."""
    node = environment.node
    c = _begin(host, environment, spread_loops, together=bool(spread_loops))
    f, done, taken = c.f, c.f.label(), c.f.variable(constant(0))
    exits = {block: f.label() for block in escapes([node])}
    c.labels.update(exits)
    c.region([node])
    for number, label in enumerate(exits.values(), 1):
        f.jump(done)
        f.at(label)
        f.set(taken, number)
    f.at(done)
    totals = [c.accumulators[fold].total() for fold in environment.folds]
    with f.when(c.is_first):
        given = [*(f.get(c.slot(cell)) for cell in outputs), *totals, f.get(taken)]
        write_record(f, f.offset(c.mailbox, protocol.OUTPUTS), given)
    return _finish(c, "block" if spread_loops else "alone", environment)


def on_grid(host: Context, environment: Environment, spread_loops: frozenset[For]) -> Kernel:
    """Each block takes a contiguous chunk of the loop, and spreads it, or else these loops inside it."""
    loop = environment.node
    assert isinstance(loop, For)
    c = _begin(host, environment, spread_loops or frozenset([loop]), together=True)
    f, grain = c.f, header(c.f, "grain")
    first = f.binary("add", c.word(loop.start), f.binary("mul", c.block, grain))
    stop = f.binary("add", first, f.intrinsic("umin", trip_count(f, first, c.word(loop.stop)), grain))
    with counting_in_shared_memory(c, loop):
        if spread_loops:
            for fold in outer_folds(loop.body):
                c.accumulators[fold] = accumulator(c, fold)
                c.accumulators[fold].open(None)
            loops.run(c, loop, first, stop)
            shares = [c.accumulators[fold].share() for fold in outer_folds(loop.body)]
        else:
            shares = list(spread(c, loop, first, stop).values())
    values = [value for share in shares for value in share]
    with f.when(c.is_first):
        place = f.binary("mul", c.block, record_size(values))
        write_record(f, f.offset(header(f, "shares", "ptr"), place), values)
    made = _finish(c, "block" if spread_loops else "thread", environment)
    return made if spread_loops else made._replace(batch=c.longest_batch)


def joining(host: Context, folds: list[Fold]) -> Kernel:
    """Each thread merges a run of shares that is a whole subtree, and the block joins those."""
    c = KernelContext(_unit(host, [], set()), frozenset(), can_fail=False, together=True)
    f, count = c.f, header(c.f, "grain")
    models = [collectives.identity(c, fold) for fold in folds]
    run = power_of_two(f, ceiling(f, count, c.threads))
    first, runs = f.binary("mul", c.thread, run), [accumulator(c, fold) for fold in folds]
    for own in runs:
        own.open(None)
    with f.count(first, f.intrinsic("umin", f.binary("add", first, run), count)) as block:
        record = f.offset(header(f, "shares", "ptr"), f.binary("mul", block, record_size(sum(models, []))))
        values = iter(read_record(f, record, sum(models, [])))
        for own, model in zip(runs, models, strict=True):
            own.merge([next(values) for _ in model])
    totals = [collectives.join_block(c, own.fold, own.share()) for own in runs]
    with f.when(c.is_first):
        write_record(f, f.offset(c.mailbox, protocol.OUTPUTS), sum(totals, []))
    return _finish(c, "block", None)


def _unit(host: Context, region: Region, fixed: set[Op]) -> Unit:
    module, buffers = Module(), [op for op in free_values(region) if op.kind is Kind.BUFFER]
    notes = memory.alias_notes(module, [*buffers, *region])
    return Unit(module, host.unit.processor, _region, notes, fixed, sites=host.unit.sites)


def _begin(
    host: Context, environment: Environment, spread_loops: frozenset[For], together: bool
) -> KernelContext:
    region: Region = [environment.node]
    fixed = arena.fixed_allocations(region, spread_loops, together)
    allocates = not fixed.issuperset(ops(region, "allocate"))
    fails = allocates or any(map(can_fail, ops(region)))
    c = KernelContext(_unit(host, region, fixed), spread_loops, fails, together)
    f, c.named_loops = c.f, host.named_loops
    given = read_record(f, f.offset(PARAMETERS, HEADER_SIZE), environment.passed)
    values = iter(in_global_memory(f, value) if value.element == "ptr" else value for value in given)
    c.values.update({op: next(values) for op in environment.captured})
    for cell in environment.cells:
        f.set(c.slot(cell), next(values))
    for fold in environment.folds:
        _open(c, Op("open", Kind.VOID, (stand_in(c, fold, next(values)),), fold))
    if allocates:
        arena.begin(c)
    return c


def _finish(c: KernelContext, form: str, environment: Environment | None) -> Kernel:
    c.finish()
    size = HEADER_SIZE + (record_size(environment.passed) if environment else 0)
    f = Function(
        c.unit.module,
        f"ptx_kernel void @{protocol.KERNEL}(ptr byval([{size} x i8]) align {WORD} {PARAMETERS.text})"
        " convergent nounwind",
    )
    context = f.stack(arena.context_size([environment.node]) if environment else CONTEXT_RESERVED)
    failed = f.compare("ne", f.call(BODY, [context, PARAMETERS], "i64"), 0)
    if c.can_fail:
        with f.when(f.binary("and", failed, f.compare("eq", register(f, "tid"), 0)), usually=False):
            mailbox, block = header(f, "mailbox", "ptr"), register(f, "ctaid")
            place = f.binary("add", f.binary("mul", block, CONTEXT_RESERVED), protocol.RECORDS)
            copy_context(f, f.offset(mailbox, place), context)
            atomic(f, "umin", f.offset(mailbox, protocol.FAILED_BLOCK), block)
    f.end("ret void")
    return Kernel(str(c.unit.module), form, c.shared_bytes, c.can_fail, c.allocates, c.most_threads)


def _region(c: Any, region: Region) -> None:
    for node in region:
        if isinstance(node, For) and node in c.spread and c.together:
            spread_inner(c, node)
        elif isinstance(node, Op) and node.code in _OPERATIONS:
            value = _OPERATIONS[node.code](c, node)
            if value:
                c.values[node] = value
        else:
            emit_region(c, [node])


def _open(c: KernelContext, op: Op) -> None:
    c.accumulators[op.attr] = whole_accumulator(c, op.attr)
    c.accumulators[op.attr].open(op.args[0])


def _store(c: KernelContext, op: Op) -> None:
    if op in c.store_targets:
        store_to(c, op, c.store_targets[op])
        return
    with c.once():
        (_combine if is_atomic(op) else memory.store)(c, op)


def _combine(c: KernelContext, op: Op) -> None:
    """A store that `transforms.gpu.atomics` or the library has made atomic."""
    f, dtype, address = c.f, op.args[0].attr.dtype, address_of(c, op)
    value, operator = c.word(op.args[-1]), op.attr.atomic
    if op.args[0] in c.counters:
        value = c.counters[op.args[0]](address, value)
    if dtype == "int128":
        before = atomic(f, "add", address, value)
        carry = f.resize(f.compare("ult", f.binary("add", before, value), before), 64, False)
        high = f.resize(f.binary("lshr", c.read(op.args[-1], 0, 128), 64), 64, False)
        address, value = f.offset(address, WORD), f.binary("add", high, carry)
    if operator in ("min", "max"):
        sign = "u" if dtype == "uint64" else "s"
        needed = f.compare(sign + ("lt" if operator == "min" else "gt"), value, peek(f, address))
        operator = sign.strip("s") + operator
    else:
        needed = f.compare("ne", value, -1 if operator == "and" else 0)
    with f.when(needed):
        atomic(f, operator, address, value)


def _pack(c: KernelContext, op: Op) -> None:
    if op in c.packs:
        c.packs[op]()
    else:
        pack_one(c, op)


_OPERATIONS: dict[str, Callable[[KernelContext, Op], Value | None]] = {
    "open": _open,
    "store": _store,
    "pack": _pack,
    "allocate": arena.allocate,
}
