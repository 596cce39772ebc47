"""Counted loops: vector steps while they succeed, and scalar code for the rest."""

from surefold.analysis.affine import AffineForms
from surefold.analysis.costs import lane_bits, own_cost, scalar_cost
from surefold.analysis.variance import from_index
from surefold.backend.llvm.accumulators import STEPS_PER_BLOCK, Accumulator
from surefold.backend.llvm.context import Context, Spaced, Step
from surefold.backend.llvm.memory import fetch_ahead, iteration_mark, released_after
from surefold.backend.llvm.predication import SAMPLED_TRIPS, converting, sampling
from surefold.backend.llvm.writer import Slot, Value, constant
from surefold.ir.nodes import For, Kind, Loop, Op, Region
from surefold.ir.operations import indices
from surefold.ir.walk import carried_cells, free_values, is_innermost, ops, walk
from surefold.support import compiler_options
from surefold.support.abi import MAX_EXTENT, SMALL_EXTENT
from surefold.support.sum_tree import LEAF, TREE_LANES
from surefold.transforms.loops.gathers import find_column_loads, find_gathers
from surefold.transforms.loops.if_conversion import erratic_branches
from surefold.transforms.vectorize.lane_count import Lanes

_COPIES, _MOST_UNROLLED = 4, 12  # A scalar body of so few nodes is repeated, to spread the cost of looping.
_MOST_COPIED = 200  # Nodes, in a loop that is unrolled whole.
_MOST_RETREATS = 3
_LONGEST_STRETCH = 2**16  # Of scalar iterations, after failed steps.
_SCALAR_BLOCK = 4096  # Iterations between looks at the fuel.
_UNPOLLED_TRIPS = 2**20
_KEEP_MOVING = {"add", "sub", "mul", "neg", "assume", "fit", "select", "min", "max"}


def outer_sites(body: Region) -> list[Op]:
    """Where the body combines into folds that were opened outside it."""
    own = {op.attr for op in ops(body, "open")}
    return [op for op in ops(body, "fold") if op.attr not in own]


def run(c: Context, loop: For, start: Value, stop: Value) -> None:
    f, lanes = c.f, loop.schedule.lanes
    direct: list[Accumulator] = [
        c.accumulators[node.attr]
        for node in loop.body
        if isinstance(node, Op) and node.code == "fold" and node.attr.by_position
    ]
    has_tree = any(a.fold.operator == "tree" for a in direct)
    if c.step:
        lanes = None
    for accumulator in direct:
        accumulator.begin_loop(start, stop, loop.index)
        accumulator.tail_only = bool(lanes and not lanes.can_fail and not loop.verdict.guard)
    scalar = _Scalar(c, loop)
    if not (direct or c.step or loop.schedule.threaded) and (trips := _few_trips(loop)):
        scalar.run_unrolled(start, trips)
        return
    bounded = c.depth > 0 and _is_bounded(loop)
    # An array's length bounds the wait for a poll well enough, unless lanes must be emptied on the way.
    summing = lanes and (direct or any(site.attr.operator == "add" for site in outer_sites(lanes.body)))
    if not (has_tree or summing) and (scalar.nests or bounded):
        if lanes:
            _block(c, scalar, lanes, f.variable(start), f.intrinsic("smax", start, stop))
        else:
            scalar.run(start, stop)
        if not scalar.nests and not c.step:
            c.spend(_effort(c, loop, f.intrinsic("smax", f.binary("sub", stop, start), 0)), poll=False)
        return
    size = LEAF if has_tree else lanes.width * STEPS_PER_BLOCK if lanes else _SCALAR_BLOCK
    position = f.variable(start)
    if c.step and has_tree and not scalar.nests and all(a.fold.operator == "tree" for a in direct):
        with f.when(f.compare("ult", f.binary("sub", stop, start), TREE_LANES)):
            _run_tail(scalar, direct, start, stop)
            f.set(position, stop)
    with f.repeat() as after:
        first = f.get(position)
        f.leave_unless(f.compare("slt", first, stop), after)
        count = f.intrinsic("umin", f.binary("sub", stop, first), size)
        end = f.binary("add", first, count)
        for accumulator in direct:
            accumulator.begin_block()
        if lanes:
            _block(c, scalar, lanes, position, end)
        else:
            scalar.run(first, end)
        f.set(position, end)
        for accumulator in direct:
            accumulator.end_block(first)
        c.spend(_effort(c, loop, count))


def _run_tail(scalar: "_Scalar", trees: list[Accumulator], start: Value, stop: Value) -> None:
    """Too few trips for a leaf, so none need ask where its term goes."""
    for tree in trees:
        tree.tail_only = True
    scalar.run(start, stop)
    for tree in trees:
        tree.tail_only = False


def run_lane_by_lane(c: Context, loop: For, start: Value, stop: Value) -> None:
    """Within a step, a long loop runs once for each lane, in lanes of its own."""
    assert c.step
    f, step, done = c.f, c.step, c.f.label()
    c.settle()
    with f.when(f.compare("sge", f.binary("sub", stop, start), 2 * loop.schedule.lanes.width)):
        outer = c.values, c.spaced, c.slots, f.mask_bits
        with f.count(constant(0), constant(step.width)) as lane:
            own = {
                op: _in_lane(c, op, lane) for op in free_values(loop.body) if c.lanes(op) or op in c.spaced
            }
            c.step, c.values, c.spaced, c.slots = None, c.values | own, {}, {}
            run(c, loop, start, stop)
        c.step, (c.values, c.spaced, c.slots, f.mask_bits) = step, outer
        f.jump(done)
    run(c, loop, start, stop)
    f.at(done)


def _in_lane(c: Context, op: Op, lane: Value) -> Value:
    if op in c.spaced:
        return c.f.binary("add", c.spaced[op].first, c.f.binary("mul", c.spaced[op].step, lane))
    return c.f.extract(c.values[op], lane)


def _few_trips(loop: For) -> int:
    """Its trips, if they are a small constant though its ends are not, as those of `range(i - 1, i + 2)`."""
    if loop.start.code == "const" or loop.schedule.cold or not (loop.user and is_innermost(loop)):
        return 0
    forms = AffineForms([])
    trips = forms.of(loop.stop) - forms.of(loop.start)
    is_few = not trips.terms and 0 < trips.constant <= SMALL_EXTENT
    return trips.constant if is_few and trips.constant * len(list(walk(loop.body))) <= _MOST_COPIED else 0


def _is_bounded(loop: For) -> bool:
    """Whether it is short, or goes along an array."""
    trips = loop.index.hi - loop.index.lo
    if trips <= _UNPOLLED_TRIPS:
        return True
    if trips > 2 * MAX_EXTENT:  # Its ends may be anything, as a sparse row's may, but each trip is in bounds.
        every_trip = (node for node in loop.body if isinstance(node, Op) and node.code in ("load", "store"))
        return any(loop.index in indices(op) for op in every_trip)
    moving = from_index(loop, through=lambda op: op.code in _KEEP_MOVING)
    return any(not moving.isdisjoint(indices(op)) for op in ops(loop.body, "load", "store"))


def _effort(c: Context, loop: For, count: Value) -> Value:
    return c.f.binary("lshr", c.f.binary("mul", count, 1 + int(16 * own_cost(loop))), 4)


class _Scalar:
    def __init__(self, c: Context, loop: For) -> None:
        self.c, self.loop = c, loop
        nodes = list(walk(loop.body))
        # In scalar code a `while` polls for itself, so a loop around one need not on every trip.
        inner = For | Loop if c.step or loop.schedule.lanes else For
        self.nests = any(isinstance(node, inner) for node in nodes) or any(ops(loop.body, "descend"))
        self.stretch = c.f.variable(constant(loop.schedule.lanes.granule if loop.schedule.lanes else 0))
        self._mark = iteration_mark(c, loop.body)
        if self.nests:
            c.outer_divisions.update(
                n for n in loop.body if isinstance(n, Op) and n.code in ("floordiv", "mod")
            )
        plain = not (self.nests or c.step or loop.schedule.lanes or loop.schedule.cold or self._mark)
        plain = plain and is_innermost(loop)
        self._unrolls = plain and len(nodes) <= _MOST_UNROLLED and loop.index.hi - loop.index.lo > 4 * _COPIES
        is_hot = not (c.step or loop.schedule.cold) and c.unit.processor.family != "plain"
        self._gathers = find_gathers(loop) if is_hot else []
        c.column_loads |= find_column_loads(loop) if is_hot and not loop.schedule.lanes else {}
        # Lanes leave it only a few trips, unless their steps fail whenever a variable changes.
        runs_long = not loop.schedule.lanes or bool(carried_cells(loop.body))
        self._erratic = erratic_branches(loop) if is_hot and runs_long and not self._mark else []
        self._tiled = c.step.lanes.transposed.get(loop, []) if c.step and c.step.width >= _COPIES else []

    def run(self, start: Value, stop: Value) -> None:
        f = self.c.f
        start = self._while_erratic(start, stop) if self._erratic else start
        tiles = self.c.step.tiles if self.c.step else {}
        if self._unrolls or self._tiled:
            tiles.update(dict.fromkeys(self._tiled, []))
            groups = f.binary(
                "lshr", f.binary("sub", f.intrinsic("smax", start, stop), start), _COPIES.bit_length() - 1
            )
            with f.count(constant(0), groups) as group:
                first = f.binary("add nsw", start, f.binary("mul", group, _COPIES))
                for copy in range(_COPIES):
                    self._iteration(f.binary("add nsw", first, copy))
            start = f.binary("add", start, f.binary("mul", groups, _COPIES))
            tiles.clear()
        with f.count(start, stop) as index:
            self._iteration(index)

    def run_unrolled(self, start: Value, trips: int) -> None:
        for trip in range(trips):
            self._iteration(self.c.f.binary("add nsw", start, trip))
        self.c.spend(trips * own_cost(self.loop), poll=False)

    def _while_erratic(self, start: Value, stop: Value) -> Value:
        """Samples a few trips, and runs the rest with no branches if those vary enough. Gives its end."""
        c, f, is_tiny = self.c, self.c.f, compiler_options.current().tiny_tiles
        sampled, reached = 5 if is_tiny else SAMPLED_TRIPS, f.variable(start)
        count = f.binary("sub", f.intrinsic("smax", start, stop), start)
        with f.when(f.compare("uge", count, sampled + 1 if is_tiny else 4 * sampled)):
            middle = f.binary("add", start, sampled)
            with sampling(c, self._erratic) as are_erratic, f.count(start, middle) as index:
                self._iteration(index)
            f.set(reached, middle)
            with f.when(constant(True, "i1") if is_tiny else f.get(are_erratic)):
                with converting(c, self._erratic), f.count(middle, stop) as index:
                    self._iteration(index)
                f.set(reached, stop)
        return f.get(reached)

    def _iteration(self, index: Value) -> None:
        c, loop = self.c, self.loop
        named, c.depth = c.named_loops, c.depth + 1
        c.named_loops = [*named, (loop.name, loop.index)] if loop.name else named
        with released_after(c, loop.body, self._mark), c.trip():
            c.values[loop.index] = index
            for gather in self._gathers:
                fetch_ahead(c, gather, index)
            if self.nests:
                c.spend(scalar_cost(loop, 0))
            c.region(loop.body)
        c.named_loops, c.depth = named, c.depth - 1


def _block(c: Context, scalar: _Scalar, lanes: Lanes, position: Slot, end: Value) -> None:
    f = c.f
    if not lanes.can_fail:
        for part in range(1, lanes.granule // lanes.width):  # Each goes through the block by itself.
            _steps(c, scalar.loop, lanes, lanes.width, f.variable(f.get(position)), end, part)
        for width in lanes.widths:
            _steps(c, scalar.loop, lanes, width, position, end)
        scalar.run(f.get(position), end)
        return
    # After a failed step, scalar code runs a stretch that doubles for as long as the steps go on failing.
    stretch = scalar.stretch
    with f.repeat() as after:
        first = f.get(position)
        _steps(c, scalar.loop, lanes, lanes.width, position, end)
        for width in lanes.widths[1:]:  # Only through one wide step, or narrow sums would overflow.
            reach = f.intrinsic("smin", f.binary("sub", end, f.get(position)), lanes.width)
            _steps(c, scalar.loop, lanes, width, position, f.binary("add", f.get(position), reach))
        reached = f.get(position)
        left = f.binary("sub", end, reached)
        f.leave_unless(f.compare("sgt", left, 0), after)
        longer = f.intrinsic("umin", f.binary("shl", f.get(stretch), 2), _LONGEST_STRETCH)
        f.set(stretch, f.select(f.compare("eq", reached, first), longer, lanes.granule))
        count = f.select(
            f.compare("slt", left, lanes.widths[-1]), left, f.intrinsic("smin", left, f.get(stretch))
        )
        f.set(position, f.binary("add", reached, count))
        scalar.run(reached, f.get(position))
        f.leave_unless(f.compare("slt", f.get(position), end), after)


def _steps(
    c: Context, loop: For, lanes: Lanes, width: int, position: Slot, end: Value, part: int = 0
) -> None:
    """Advance `position` by whole vector steps, until one fails or too few iterations are left."""
    f, sites, stride = c.f, outer_sites(lanes.body), max(width, lanes.granule)
    ready = f.compare("sge", f.binary("sub", end, f.get(position)), stride)
    for allowed in (
        loop.verdict.guard and c.read(loop.verdict.guard),
        *(c.accumulators[s.attr].allows_lanes() for s in sites),
    ):
        ready = f.binary("and", ready, allowed) if allowed else ready
    cursors = [c.slot(cell) for cell in dict.fromkeys(op.attr for op in ops(lanes.body, "pack"))]
    slots, accumulators = dict(c.slots), dict(c.accumulators)
    with f.when(ready):
        c.step = step = Step(lanes, width, abandon=f.label(), part=part)
        skipped = step.abandon
        blended = (
            op.args[-1] for op in ops(lanes.body, "set", "store", "fold") if op in lanes.uniformity.masked
        )
        widths = [lane_bits(op) for op in blended if op.kind is not Kind.BOOL and op.code != "const"]
        f.mask_bits = min(64, max(32, min(widths, default=0)), lanes.bits)
        c.region(lanes.prologue)
        mark, step.abandon = iteration_mark(c, lanes.body), f.label()
        runs = {site: c.accumulators[site.attr].in_lanes(site, width) for site in sites}
        step.sites = {site: run.add for site, run in runs.items()}
        state = cursors + [slot for run in runs.values() for slot in run.slots]
        last, again, top, left, done = f.binary("sub", end, stride), *(f.label() for _ in range(4))
        overlaps, entry, retreats = (
            lanes.overlaps and width == lanes.width,
            f.get(position),
            f.variable(constant(0)),
        )
        f.at(again)
        f.at(top)
        saved, first = [f.get(slot) for slot in state], f.get(position)
        c.spaced[lanes.index] = Spaced(f.binary("add", first, part * width), constant(1))
        c.depth += 1
        if any(lanes.uniformity.depths.values()):
            c.spend(lanes.own_cost * width)
        with released_after(c, [], mark):
            c.region(lanes.body)
            c.settle()
        c.depth -= 1
        f.set(position, f.binary("add nsw", first, stride))
        f.branch(f.compare("sle", f.get(position), last), top, left)
        f.at(left)
        if overlaps:
            # A long step is worth redoing in part only if much of it is new.
            least = max(1, width // 4) if any(lanes.uniformity.depths.values()) else 1
            unfinished = f.compare("sge", f.binary("sub", end, f.get(position)), least)
            with f.when(f.binary("and", unfinished, f.compare("eq", f.get(retreats), 0))):
                f.set(position, last)
                f.jump(again)
        f.jump(done)
        f.at(step.abandon)
        with released_after(c, [], mark):
            for slot, value in zip(state, saved, strict=True):
                f.set(slot, value)
            for slot in step.doubts.values():
                f.set(slot, 0)
        if overlaps and any(ops(lanes.body, "lane")) and not any(lanes.uniformity.depths.values()):
            # Perhaps only its last lanes are at an edge, and a step that starts sooner avoids them.
            may_retreat = f.compare("slt", f.get(retreats), _MOST_RETREATS)
            with f.when(f.binary("and", may_retreat, f.compare("sgt", first, entry))):
                f.set(retreats, f.binary("add", f.get(retreats), 1))
                f.set(position, f.binary("sub", first, 1))
                f.jump(again)
        f.at(done)
        c.step, c.spaced = None, {}
        for run in runs.values():
            run.finish()
        f.at(skipped)
    # The vector form's own variables are made anew for each width.
    c.slots = {k: slot for k, slot in c.slots.items() if k in slots or k not in lanes.uniformity.varying}
    c.accumulators = accumulators
