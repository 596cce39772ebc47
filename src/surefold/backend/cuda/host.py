"""The host's part of a program: scalars and control run on the CPU, and its addresses are the device's.

A loop over arrays is launched on a grid if it is parallel, or else on one block. It stays on the host, and
launches the loops inside it, if those are where the work is.

A random generator's state stays on the host, with the C functions that use it. A prange takes a key.
"""

from collections import Counter
from collections.abc import Container
from typing import Any

from surefold.analysis.aliases import may_alias, roots
from surefold.analysis.costs import Vectors
from surefold.backend.cuda import kernels
from surefold.backend.cuda.block_loops import trip_count
from surefold.backend.cuda.context import address_of
from surefold.backend.cuda.estimates import USUAL_TRIPS, Estimate
from surefold.backend.cuda.kernels import Environment
from surefold.backend.cuda.wide_accesses import load_from, store_to
from surefold.backend.llvm.context import Context, Unit
from surefold.backend.llvm.cpu import Processor
from surefold.backend.llvm.emitter import emit_region
from surefold.backend.llvm.launch import read_record, record_size, write_record
from surefold.backend.llvm.sums import accumulator
from surefold.backend.llvm.writer import Module, Value, constant
from surefold.errors import CompileError
from surefold.ir.nodes import Cell, Fold, For, Kind, Loop, Memory, Op, Program, Region
from surefold.ir.operations import is_atomic, item_size, memories
from surefold.ir.walk import escapes, free_values, memory_accesses, ops
from surefold.runtime.cuda.protocol import HEADER_SIZE, MOST_PARAMETER_BYTES, MOST_THREADS, Kernel, Launch
from surefold.support import compiler_options
from surefold.support.abi import ENTRY, WORD, Site, Span
from surefold.support.diagnostics import describe
from surefold.support.sum_tree import LEAF
from surefold.transforms.gpu import nests

_SCALAR = Processor(Vectors(128, 16, False), "plain")
# Instructions in the parallel loops of one iteration. Past this, launching them beats one block.
_WORTH_A_LAUNCH = 2.0**20


def emit(program: Program, on_host: Container[int]) -> tuple[str, tuple[Site, ...], tuple[Launch, ...]]:
    """The arrays in the input slots that are `on_host` are not copied to the device."""
    unit = Unit(Module(), _SCALAR, _region, {}, set())
    c = _HostContext(unit, f"i64 @{ENTRY}(ptr %context, ptr noalias %inputs, ptr noalias %results) nounwind")
    c.launches, c.cell_uses = [], _cell_uses(program.body)
    c.on_host, c.unread = on_host, _unread_folds(program.body)
    c.region(program.body)
    c.finish()
    return str(unit.module), tuple(unit.sites), tuple(c.launches)


class _HostContext(Context):
    launches: list[Launch]
    cell_uses: Counter[Cell]
    unread: set[Fold]
    on_host: Container[int]


def _cell_uses(region: Region) -> Counter[Cell]:
    return Counter(op.attr for op in ops(region) if isinstance(op.attr, Cell))


def _unread_folds(body: Region) -> set[Fold]:
    """Running sums that are opened for one loop, and whose total nothing asks for."""
    uses, found = Counter(op.attr for op in ops(body) if isinstance(op.attr, Fold)), set()
    for site in ops(body, "open"):
        if site.attr.operator == "prefix" and uses[site.attr] == 2:
            loops = (node for node in nests.home_of(body, site) if isinstance(node, For))
            if any(isinstance(op, Op) and op.attr is site.attr for loop in loops for op in loop.body):
                found.add(site.attr)
    return found


def _region(c: Any, region: Region) -> None:
    for node in region:
        if isinstance(node, For | Loop):
            _loop(c, node)
        elif isinstance(node, Op) and _needs_host(c, node):
            if not all(_is_on_host(c, memory) for memory in memories(node)):
                raise _draws_in_order(node.span)
            emit_region(c, [node])
        elif isinstance(node, Op) and node.code in ("load", "store"):
            _access(c, node)
        elif isinstance(node, Op) and node.code == "pack":
            kernels.pack_one(c, node)
        else:
            emit_region(c, [node])


def _is_on_host(c: _HostContext, storage: Memory) -> bool:
    return any(root.slot in c.on_host for root in roots(storage) if root.slot is not None)


def _needs_host(c: _HostContext, op: Op) -> bool:
    if op.code not in ("load", "store"):
        return op.code == "external"
    return _is_on_host(c, op.args[0].attr)


def _draws_in_order(span: Span | None) -> CompileError:
    problem = "a GPU cannot draw in order into an array, or from a generator that the kernel made"
    cure = 'draw single numbers in a prange, or use sf.random, or use device="cpu"'
    return CompileError(describe(problem, span, cure))


def _access(c: Context, op: Op) -> None:
    """One element crosses the bus, by way of a buffer on the stack."""
    size = item_size(op.args[0].attr.dtype)
    place = c.f.stack(size)
    transfer = place, address_of(c, op), constant(size)
    if op.code == "store":
        if is_atomic(op):  # The read waits for earlier kernels, so nothing comes between it and the write.
            c.call_runtime("sf_read", *transfer)
            c.f.store(place, _combined(c, op, c.f.load(place, f"i{8 * size}")))
        else:
            store_to(c, op, place)
        c.call_runtime("sf_write", *transfer)
        return
    c.call_runtime("sf_read", *transfer)
    c.values[op] = load_from(c, op, place)


def _combined(c: Context, store: Op, old: Value) -> Value:
    value = c.read(store.args[-1], 0, old.bits)
    operator = store.attr.atomic
    if operator in ("min", "max"):
        return c.f.intrinsic(("u" if store.args[0].attr.dtype == "uint64" else "s") + operator, old, value)
    return c.f.binary(operator, old, value)


def _loop(c: _HostContext, node: For | Loop) -> None:
    f = c.f
    inner = frozenset(nests.outermost(node.body, nests.can_launch))
    grid_loop = node if isinstance(node, For) and nests.can_launch(node) else None
    if any(_needs_host(c, op) for op in ops(node.body)):
        if not inner and not all(_needs_host(c, op) for op in memory_accesses(node.body)):
            raise _draws_in_order(node.span)  # Each element would cross the bus.
        emit_region(c, [node])
        return
    needs_device = grid_loop or inner or any(memory_accesses(node.body))
    if not needs_device or not nests.can_leave_host(node):
        emit_region(c, [node])
        return
    done = f.label()
    count = trip_count(f, c.word(node.start), c.word(node.stop)) if isinstance(node, For) else constant(1)
    f.leave_unless(f.compare("ne", count, 0), done)
    on_grid = (
        c.read(grid_loop.verdict.guard)
        if grid_loop and grid_loop.verdict.guard
        else constant(bool(grid_loop), "i1")
    )
    if not all(map(_fits_a_block, inner)):
        worth = 0.0 if compiler_options.current().always_launch else _WORTH_A_LAUNCH
        work = Estimate(c, node, USUAL_TRIPS if grid_loop else worth).of_block(node.body, inner)[1]
        rivals = f.cast("uitofp", f.select(on_grid, count, 1), "double")
        with f.when(f.compare("oge", work, f.binary("fmul", rivals, worth))):
            emit_region(c, [node])
            f.jump(done)
    if grid_loop:
        with f.when(on_grid):
            _on_grid(c, grid_loop, count)
            f.jump(done)
    if not grid_loop or grid_loop.verdict.guard:
        _in_order(c, node)
    f.at(done)


def _fits_a_block(loop: For) -> bool:
    """Then launching it gives it no more threads."""
    is_short = loop.stop.hi - loop.start.lo <= MOST_THREADS
    return is_short and not any(nests.outermost(loop.body, nests.can_launch))


def _on_grid(c: _HostContext, loop: For, count: Value) -> None:
    environment, folds = _environment(c, loop, []), nests.outer_folds(loop.body)
    has_tree = any(fold.operator == "tree" for fold in folds)
    levels, estimate = [] if has_tree else list(nests.levels(loop.body)), Estimate(c, loop)
    costs = [(estimate.of_thread(loop), constant(0.0, "double"))]
    costs += [estimate.of_block(loop.body, level) for level in levels]
    ways = [kernels.on_grid(c, environment, level) for level in (frozenset[For](), *levels)]
    models = [_model_share(c, fold) for fold in folds]
    join = kernels.joining(c, folds) if folds else None
    values = iter(_run(c, environment, count, ways, costs, sum(models, []), join, LEAF if has_tree else 1))
    for fold, model in zip(folds, models, strict=True):
        c.accumulators[fold].merge([next(values) for _ in model])


def _model_share(c: Context, fold: Fold) -> list[Value]:
    empty = accumulator(c, fold)
    empty.open(None)
    return empty.share()


def _in_order(c: _HostContext, node: For | Loop) -> None:
    f, folds, exits = c.f, nests.outer_folds(node.body), escapes([node])
    environment, estimate = _environment(c, node, folds), Estimate(c, node)
    assigned = {op.attr for op in ops(node.body) if op.effects.writes_cell}
    outputs = [cell for cell in environment.cells if cell in assigned]
    levels = list(nests.levels([node])) or [frozenset[For]()]
    ways = [kernels.in_order(c, environment, level, outputs) for level in levels]
    costs = [estimate.of_block([node], level) for level in levels]
    totals = environment.passed[len(environment.passed) - len(folds) :]
    models = [*(f.get(c.slot(cell)) for cell in outputs), *totals, *[constant(0)] * bool(exits)]
    if not (outputs or exits) and c.unread.issuperset(folds):  # Then the host need not wait.
        folds, models = [], []
    values = iter(_run(c, environment, constant(1), ways, costs, models))
    for cell in outputs:
        f.set(c.slot(cell), next(values))
    for fold in folds:
        f.set(c.accumulators[fold].state, next(values))
    taken = next(values, constant(0))
    for number, block in enumerate(exits, 1):
        f.leave_unless(f.compare("ne", taken, number), c.labels[block])


def _environment(c: _HostContext, node: For | Loop, folds: list[Fold]) -> Environment:
    wanted = free_values([node]) + [index for _, index in c.named_loops]
    parts = (part for op in wanted for part in (op.args if op.kind is Kind.BUFFER else [op]))
    captured = [op for op in dict.fromkeys(parts) if op.code != "const"]
    uses = _cell_uses(node.body)
    cells = [cell for cell, count in uses.items() if count < c.cell_uses[cell]]
    passed = [c.values[op] for op in captured] + [c.f.get(c.slot(cell)) for cell in cells]
    passed += [c.accumulators[fold].total() for fold in folds]
    if HEADER_SIZE + record_size(passed) > MOST_PARAMETER_BYTES:
        raise CompileError(
            describe(
                f"this loop uses {len(passed)} numbers, addresses and extents from outside it, which is more"
                f" than the {MOST_PARAMETER_BYTES} bytes that a GPU kernel can be given",
                node.span,
                "put its numbers in an array",
            )
        )
    return Environment(node, captured, cells, folds, passed)


def _run(
    c: _HostContext,
    environment: Environment,
    count: Value,
    ways: list[Kernel],
    costs: list[tuple[Value, Value]],
    models: list[Value],
    join: Kernel | None = None,
    granule: int = 1,
) -> list[Value]:
    """Launches, and gives the outputs, which are typed as the models are."""
    f, sizes = c.f, (record_size(environment.passed), record_size(models))
    changed = _changed(environment) if any(way.allocates for way in ways) else ()
    c.launches.append(Launch(tuple(ways), join, *sizes, granule, changed))
    estimates, given, taken = f.stack(2 * WORD * len(costs)), *map(f.stack, sizes)
    write_record(f, estimates, [part for cost in costs for part in cost])
    write_record(f, given, environment.passed)
    c.call_runtime(
        "sf_run", constant(len(c.launches) - 1), count, constant(len(ways)), estimates, given, taken
    )
    return read_record(f, taken, models)


def _changed(environment: Environment) -> tuple[int, ...]:
    """What must be put back before a kernel that ran out of scratch memory can run again."""
    body, passed = environment.node.body, environment.passed
    own = {op.attr.memory for op in ops(body, "allocate")}
    read = {op.args[0].attr for op in ops(body, "load")}
    sources = set()
    for store in ops(body, "store"):
        storage, address = store.args[0].attr, store.args[0].args[0]
        if storage not in own and (is_atomic(store) or any(may_alias(storage, other) for other in read)):
            while address.code == "offset" and address not in environment.captured:
                address = address.args[0]
            sources.add(address)
    known = [environment.captured.index(op) for op in sources if op in environment.captured]
    if any(op.code != "allocate" and op not in environment.captured for op in sources):
        known = [position for position, value in enumerate(passed) if value.element == "ptr"]
    return tuple(record_size(passed[:position]) for position in sorted(known))
