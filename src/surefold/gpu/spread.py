"""Spreads a loop over the threads of a block: neighbouring threads take neighbouring iterations.

A thread that fails notes its position and idles through the collective steps that remain. At the end, the
whole block takes the failure of the lowest position.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from surefold.codegen import loops, memory
from surefold.codegen.context import CONTEXT, Context
from surefold.codegen.llvm import Function, Slot, Value, constant
from surefold.codegen.sums import LEAF
from surefold.gpu import arena, collectives
from surefold.gpu.context import KernelContext, atomic, copy_context, peek
from surefold.gpu.nests import has_loops, outer_folds
from surefold.gpu.parts import GROUP, Prefix, part_in
from surefold.ir.nodes import Cell, Fold, For, Kind, Op, Region
from surefold.ir.operations import EFFECTS
from surefold.ir.walk import carried_cells, escapes, ops, walk
from surefold.plan.costs import own_cost
from surefold.runtime.cuda.protocol import NONE

MOST_ITERATIONS = 2**62  # A longer loop can only end by failing.
_BATCH, _MOST_BATCHED_NODES = 4, 32
_IDLE_STEPS = 256  # A warp looks this often at whether any of its threads is still going.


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

    def run(self) -> None:
        c, f, body = self._c, self._f, self._loop.body
        first, stride, steps = self._layout()
        head = _leading_loads(self._loop)
        batch = _BATCH if head else 1
        c.barrier()
        with self._apart(), f.count(constant(0), ceiling(f, steps, batch)) as number:
            batched = [f.binary("add", f.binary("mul", number, batch), k) for k in range(batch)]
            positions = [f.binary("add", first, f.binary("mul", step, stride)) for step in batched]
            loaded = [self._load_ahead(head, position) for position in positions]
            for step, position, values in zip(batched, positions, loaded, strict=True):
                f.leave_unless(f.compare("ult", step, steps), self._done, usually=True)
                c.position = position
                c.values.update(values)
                self._iteration(body[len(head) :])
                self._end_step(step, steps)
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

    def _layout(self) -> tuple[Value, Value, Value]:
        """This thread's first position, the distance to its next, and how many steps all threads take."""
        c, f = self._c, self._f
        if not self._in_groups:
            return c.thread, c.threads, ceiling(f, self._count, c.threads)
        least = LEAF if any(fold.operator == "tree" for fold in self.parts) else GROUP
        each = ceiling(f, self._count, f.binary("udiv", c.threads, GROUP))
        run = power_of_two(f, f.intrinsic("umax", each, least))
        first = f.binary("mul", f.binary("udiv", c.thread, GROUP), run)
        steps = ceiling(f, f.intrinsic("umin", run, self._count), GROUP)
        return f.binary("add", first, f.binary("and", c.thread, GROUP - 1)), constant(GROUP), steps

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

    def _load_ahead(self, head: list[Op], position: Value) -> dict[Op, Value]:
        """A thread with no iteration there reads the last one's elements, so that no branch is needed."""
        c, f, index = self._c, self._f, self._loop.index
        position = f.intrinsic("umin", position, f.binary("sub", self._count, 1))
        c.values[index] = f.binary("add", self._start, position)
        c.region(list(head))
        return {op: c.values[op] for op in (index, *head) if op in c.values}

    def _iteration(self, nodes: Region) -> None:
        mark, first = memory.iteration_mark(self._c, nodes), 0
        for cut, site in enumerate(nodes):
            if isinstance(site, Op) and site.code == "fold" and site.attr in self._prefixes:
                with self._if_active(nodes[first:cut]):
                    self._prefixes[site.attr].offer(site)
                self._prefixes[site.attr].meet()
                first = cut
        with memory.released_after(self._c, nodes, mark), self._if_active(nodes[first:]):
            self._c.spend(own_cost(self._loop))

    @contextmanager
    def _if_active(self, nodes: Region) -> Iterator[None]:
        """Runs the nodes and then the block, if this thread has an iteration. Their values outlast that."""
        c, f, after = self._c, self._f, self._f.label()
        assert c.position
        f.leave_unless(f.binary("and", self._is_going(), f.compare("ult", c.position, self._count)), after)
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
        if not (self._in_groups or self._pack or self._prefixes):  # No other thread will wait for this one.
            f.jump(self._done)
        f.at(after)
        c.values.update({op: f.get(slot) for op, slot in slots.items()})

    def _is_going(self) -> Value:
        return self._f.compare("eq", self._f.get(self._stopped_at), NONE)

    def _end_step(self, step: Value, steps: Value) -> None:
        c, f = self._c, self._f
        assert c.position
        if self._pack:
            self._pack.end_step()
        for part in self.parts.values():
            part.end_step(step, f.compare("eq", f.binary("add", step, 1), steps))
        if self._exits:
            f.leave_unless(f.compare("ugt", peek(f, c.lowest), c.position), self._done)
        elif self._in_groups and c.can_fail:
            with f.when(f.compare("eq", f.binary("and", step, _IDLE_STEPS - 1), _IDLE_STEPS - 1)):
                going = f.binary("and", self._is_going(), f.compare("ult", c.position, self._count))
                f.leave_unless(f.compare("ne", c.ballot(going), 0), self._done)


def _leading_loads(loop: For) -> list[Op]:
    """The start of a short body, up to the last load that nothing can prevent.

    A GPU needs several loads in flight for each thread, so a batch of steps does this part first.
    """
    if escapes(loop.body) or has_loops(loop.body) or len(list(walk(loop.body))) > _MOST_BATCHED_NODES:
        return []
    head: list[Op] = []
    for node in loop.body:
        if not isinstance(node, Op) or node.limit or node.code in EFFECTS or node.code in ("get", "total"):
            break
        head.append(node)
    while head and head[-1].code != "load":
        head.pop()
    return head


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
