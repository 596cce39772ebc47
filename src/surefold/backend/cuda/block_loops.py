"""Spreads a loop over the threads of a block: neighbouring threads take neighbouring iterations.

A thread takes its steps in batches. A whole batch needs no test of position, and makes all its loads first.

A thread that fails notes its position and idles through the collective steps that remain. At the end, the
whole block takes the failure of the lowest position.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from surefold.analysis.costs import own_cost
from surefold.backend.cuda import arena, collectives
from surefold.backend.cuda.context import KernelContext, atomic, copy_context, peek
from surefold.backend.cuda.partial_reductions import GROUP, Prefix, part_in
from surefold.backend.cuda.wide_accesses import Copies, Tiles
from surefold.backend.llvm import loops, memory
from surefold.backend.llvm.context import CONTEXT, Context
from surefold.backend.llvm.writer import Function, Slot, Value, constant
from surefold.ir.nodes import Cell, Fold, For, Kind, Op, Region
from surefold.ir.walk import carried_cells, escapes, ops
from surefold.runtime.cuda.protocol import NONE, WARP
from surefold.support.sum_tree import LEAF
from surefold.transforms.gpu.batches import batch_of
from surefold.transforms.gpu.nests import outer_folds

MOST_ITERATIONS = 2**62  # A longer loop can only end by failing.
_IDLE_BATCHES = 32  # A warp looks this often at whether any of its threads is still going.
_TILED_THREADS = 256  # In a block that keeps tiles.
_SHARED_FOR_TILES = 24576  # With what came before. Scratch arrays may follow, and a block has 48 KiB.


def trip_count(f: Function, start: Value, stop: Value) -> Value:
    count = f.intrinsic("umin", f.binary("sub", stop, start), MOST_ITERATIONS)
    return f.select(f.compare("slt", start, stop), count, 0)


def ceiling(f: Function, count: Value, size: Value | int) -> Value:
    return f.binary("udiv", f.binary("sub", f.binary("add", count, size), 1), size)


def power_of_two(f: Function, at_least: Value) -> Value:
    zeros = f.intrinsic("ctlz", f.binary("sub", at_least, 1), constant(0, "i1"))
    return f.binary("shl", constant(1), f.binary("sub", constant(64), zeros))


def stand_in(c: Context, model: Any, value: Value) -> Op:
    """An op with that value, and the kind and bounds of a cell or fold."""
    made = Op("input", model.kind)
    made.lo, made.hi = model.lo, model.hi
    c.values[made] = value
    return made


def spread(c: KernelContext, loop: For, start: Value, stop: Value) -> dict[Fold, list[Value]]:
    """Gives the block's share of each fold."""
    sweep = _Sweep(c, loop, start, stop)
    sweep.run()
    if c.can_fail:
        sweep.raise_lowest()
    return {fold: part.share() for fold, part in sweep.parts.items()}


def spread_inner(c: KernelContext, loop: For) -> None:
    start, stop = c.word(loop.start), c.word(loop.stop)
    if escapes(loop.body):
        _search(c, loop, start, stop)
        return
    for fold, share in spread(c, loop, start, stop).items():
        if fold.operator == "prefix":
            c.f.set(c.accumulators[fold].state, share[0])
        else:
            c.accumulators[fold].merge(share)


def _search(c: KernelContext, loop: For, start: Value, stop: Value) -> None:
    """Threads look for the first iteration that leaves or fails, and then run from there together."""
    f, sweep = c.f, _Sweep(c, loop, start, stop)
    labels = dict(c.labels)
    cells: dict[Cell | Fold, Slot] = {cell: c.slot(cell) for cell in carried_cells(loop.body)}
    c.slots.update({cell: f.slot(slot.element) for cell, slot in cells.items()})
    sweep.run()
    c.labels = labels
    c.slots.update(cells)
    lowest = f.load(c.lowest, "i64")
    with c.once():
        f.store(c.lowest, constant(NONE))
    with f.when(f.compare("ne", lowest, NONE)):
        spread_loops, c.spread = c.spread, frozenset()
        loops.run(c, loop, f.binary("add", start, lowest), stop)
        c.spread = spread_loops


class _Sweep:
    def __init__(self, c: KernelContext, loop: For, start: Value, stop: Value) -> None:
        f = self._f = c.f
        self._c, self._loop, self._start = c, loop, start
        self._count = trip_count(f, start, stop)
        self.parts = {fold: part_in(c, fold, self._count) for fold in outer_folds(loop.body)}
        self._exits, self._done = escapes(loop.body), f.label()
        self._stopped_at = f.variable(constant(NONE))
        cursors = carried_cells(loop.body)
        self._pack = next((_Pack(c, op) for op in ops(loop.body, "pack") if op.attr in cursors), None)
        self._in_groups = any(part.in_groups for part in self.parts.values())
        self._prefixes = {fold: part for fold, part in self.parts.items() if isinstance(part, Prefix)}
        if self._pack or self._prefixes:  # These pass their state on by shuffles alone.
            c.most_threads = WARP
        warps = min(c.most_threads, _TILED_THREADS) // WARP
        self._plan = batch_of(loop, (_SHARED_FOR_TILES - c.shared_bytes) // warps)
        self._batch, self._stride = self._plan.size, GROUP if self._in_groups else WARP
        self._in_step = bool(self._pack) or any(part.in_step for part in self.parts.values())
        self._is_storing_later = False
        c.longest_batch = max(c.longest_batch, self._batch)
        if self._plan.form == "tiled":
            c.most_threads, self._in_step, size = warps * WARP, True, self._plan.tile_size
            self._tiles = f.offset(c.shared(warps * size), f.binary("mul", c.warp, size))

    def run(self) -> None:
        c, f = self._c, self._f
        first, leap, batches, lag = self._layout()
        c.barrier()
        with self._apart(), f.count(constant(0), batches) as number:
            position, after = f.binary("add", first, f.binary("mul", number, leap)), f.label()
            # Threads that meet at every step must all take the same way, and the same number of steps.
            earliest = f.binary("sub", position, lag[0]) if self._in_step else position
            latest = f.binary("add", position, lag[1]) if self._in_step else position
            if self._plan.form != "plain":
                self._batch_on_copies(f.binary("sub", position, c.lane), after)
            if self._batch > 1 and self._plan.form != "tiled":
                last = f.binary("add", latest, (self._batch - 1) * self._stride)
                limit = f.binary("and", self._count, -GROUP) if self._in_groups else self._count
                with f.when(f.compare("ult", last, limit), usually=True):
                    self._whole_batch(
                        [f.binary("add", position, k * self._stride) for k in range(self._batch)]
                    )
                    f.jump(after)
            self._guarded_batch(position, earliest)
            f.at(after)
            self._end_batch(position, f.binary("add", number, 1), batches)
        c.barrier()

    def raise_lowest(self) -> None:
        c, f = self._c, self._f
        lowest = f.load(c.lowest, "i64")
        with f.when(f.compare("ne", lowest, NONE), usually=False):
            with f.when(f.compare("eq", lowest, f.get(self._stopped_at))):
                copy_context(f, c.scratch, CONTEXT)
            with c.once():
                f.store(c.lowest, constant(NONE))
            copy_context(f, CONTEXT, c.scratch)
            c.barrier()
            f.jump(c.failed)

    def _layout(self) -> tuple[Value, Value, Value, tuple[Value, Value]]:
        """This thread's first position, the distance to its next batch, and how many batches all take.

        Last, how far it is from the first thread of its warp, and from the last.
        """
        c, f = self._c, self._f
        reach = self._batch * self._stride
        if self._in_groups:
            least = LEAF if any(fold.operator == "tree" for fold in self.parts) else reach
            each = ceiling(f, self._count, f.binary("udiv", c.threads, GROUP))
            run = power_of_two(f, f.intrinsic("umax", each, least))
            leap, batches = constant(reach), ceiling(f, f.intrinsic("umin", run, self._count), reach)
        else:
            run, leap = constant(reach), f.binary("mul", c.warps, reach)
            batches = ceiling(f, self._count, leap)

        def first_of(thread: Value) -> Value:
            team, member = f.binary("udiv", thread, self._stride), f.binary("urem", thread, self._stride)
            return f.binary("add", f.binary("mul", team, run), member)

        lag = first_of(c.lane), first_of(f.binary("xor", c.lane, WARP - 1))
        return first_of(c.thread), leap, batches, lag

    def _batch_on_copies(self, base: Value, after: str) -> None:
        """The whole warp takes this way or none of it does."""
        c, f = self._c, self._f
        given = c, self._loop, self._plan, f.binary("add", self._start, base)
        copies = Tiles(*given, self._tiles) if self._plan.form == "tiled" else Copies(*given)
        is_whole = f.compare("ule", f.binary("add", base, self._batch * WARP), self._count)
        with f.when(is_whole, usually=True), f.when(copies.is_possible(), usually=True):
            copies.fetch()
            self._is_storing_later = bool(self._plan.stores)
            self._whole_batch([f.binary("add", base, copies.offset(k)) for k in range(self._batch)], copies)
            self._is_storing_later, c.store_targets = False, {}
            stop = f.intrinsic("umax", f.get(self._stopped_at), base)
            copies.flush(f.binary("sub", stop, base) if c.can_fail else None)
            f.jump(after)

    def _whole_batch(self, positions: list[Value], copies: Copies | None = None) -> None:
        c, f, loop, head = self._c, self._f, self._loop, self._plan.head
        loaded = []
        for step, position in enumerate(positions):
            c.values[loop.index] = f.binary("add", self._start, position)
            if copies:
                copies.run_head(step)
            else:
                c.region(list(head))
            loaded.append({op: c.values[op] for op in (loop.index, *head) if op in c.values})
        c.pin_loads()
        c.in_whole_batch = True
        for step, position in enumerate(positions):
            c.values.update(loaded[step])
            c.store_targets = copies.targets(step) if copies else {}
            self._step(position, loop.body[len(head) :], self._batch * (position is positions[-1]))
        c.in_whole_batch = False

    def _guarded_batch(self, first: Value, earliest: Value) -> None:
        f = self._f
        left = ceiling(f, trip_count(f, earliest, self._count), self._stride)
        with ExitStack() as steps:
            if self._batch > 1:
                step = steps.enter_context(f.count(constant(0), f.intrinsic("umin", left, self._batch)))
                first = f.binary("add", first, f.binary("mul", step, self._stride))
            self._c.values[self._loop.index] = f.binary("add", self._start, first)
            self._step(first, self._loop.body, 1)

    @contextmanager
    def _apart(self) -> Iterator[None]:
        c, loop = self._c, self._loop
        saved = c.accumulators, c.named_loops, c.failed, c.depth, c.packs
        c.accumulators, c.depth, c.together = c.accumulators | self.parts, c.depth + 1, False
        c.named_loops = [*c.named_loops, (loop.name, loop.index)] if loop.name else c.named_loops
        c.packs = {self._pack.site: self._pack.offer} if self._pack else {}
        arena.use(c)
        yield
        c.f.at(self._done)
        c.accumulators, c.named_loops, c.failed, c.depth, c.packs = saved
        c.together, c.position = True, None
        arena.use(c)

    def _step(self, position: Value, nodes: Region, iterations_paid: int) -> None:
        c, first = self._c, 0
        c.position, mark = position, memory.iteration_mark(c, nodes)
        for cut, site in enumerate(nodes):
            if isinstance(site, Op) and site.code == "fold" and site.attr in self._prefixes:
                with self._if_active(nodes[first:cut]):
                    self._prefixes[site.attr].offer(site)
                self._prefixes[site.attr].meet(site)
                first = cut
        with memory.released_after(c, nodes, mark), self._if_active(nodes[first:]):
            if iterations_paid:
                c.spend(iterations_paid * own_cost(self._loop))
        if self._pack:
            self._pack.end_step()
        for part in self.parts.values():
            part.end_step()

    @contextmanager
    def _if_active(self, nodes: Region) -> Iterator[None]:
        """Runs the nodes and then the block, if this thread has an iteration. Their values outlast that."""
        c, f, after = self._c, self._f, self._f.label()
        assert c.position
        f.leave_unless(self._is_going() if c.in_whole_batch else self._is_active(c.position), after)
        c.failed = f.label()
        c.labels.update(dict.fromkeys(self._exits, c.failed))
        c.region(nodes)
        yield
        lasting = [op for op in nodes if isinstance(op, Op) and op.kind is not Kind.VOID and op in c.values]
        slots = {op: f.variable(c.values[op]) for op in lasting if self._prefixes}
        f.jump(after)
        f.at(c.failed)
        f.set(self._stopped_at, c.position)
        atomic(f, "umin", c.lowest, c.position)
        if not (self._in_groups or self._in_step or self._is_storing_later):  # Nothing is left to do.
            f.jump(self._done)
        f.at(after)
        c.values.update({op: f.get(slot) for op, slot in slots.items()})

    def _is_going(self) -> Value:
        return self._f.compare("eq", self._f.get(self._stopped_at), NONE)

    def _is_active(self, position: Value) -> Value:
        return self._f.binary("and", self._is_going(), self._f.compare("ult", position, self._count))

    def _end_batch(self, position: Value, taken: Value, batches: Value) -> None:
        c, f = self._c, self._f
        for part in self.parts.values():
            part.end_batch(f.binary("mul", taken, self._batch), f.compare("eq", taken, batches))
        if self._exits:
            f.leave_unless(f.compare("ugt", peek(f, c.lowest), position), self._done)
        elif self._in_groups and c.can_fail:
            with f.when(f.compare("eq", f.binary("urem", taken, _IDLE_BATCHES), 0)):
                f.leave_unless(f.compare("ne", c.ballot(self._is_active(position)), 0), self._done)


class _Pack:
    """The site only offers its value. At the step's end, each kept one is stored at its rank."""

    def __init__(self, c: KernelContext, site: Op) -> None:
        self._c, self.site = c, site
        self._kept = c.f.variable(constant(False, "i1"))

    def offer(self) -> None:
        c, f, (buffer, limit, source, keep) = self._c, self._c.f, self.site.args
        value = memory.to_store(c, buffer, source, 0)
        self._offered = [f.variable(part) for part in (c.read(buffer.args[0]), c.word(limit), value)]
        f.set(self._kept, c.read(keep))

    def end_step(self) -> None:
        c, f = self._c, self._c.f
        kept = f.get(self._kept)
        rank = collectives.rank_among_kept(c, kept, c.slot(self.site.attr))
        with f.when(kept):
            target, limit, value = map(f.get, self._offered)
            with f.when(f.compare("slt", rank, limit)):
                place = f.offset(target, f.binary("mul", rank, value.bits // 8))
                f.store(place, value, c.unit.alias_notes.get(self.site.args[0].attr, ""))
        f.set(self._kept, 0)
