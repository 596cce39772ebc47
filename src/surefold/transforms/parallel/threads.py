"""Chooses the loops that run on the pool, and estimates their work so that small ones stay on one thread."""

from surefold.analysis.costs import INSTRUCTIONS_PER_NANOSECOND, USUAL_TRIPS, constant_trips, own_cost
from surefold.analysis.intervals import INT64
from surefold.analysis.variance import forward_slice
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, If, Kind, Loop, Memory, Op, Order, Region, Verdict
from surefold.ir.operations import const, item_size
from surefold.ir.walk import (
    carried_cells,
    defined,
    escapes,
    is_innermost,
    keeps_order,
    ops,
    regions,
    remove,
    walk,
)
from surefold.support.abi import MAX_EXTENT
from surefold.support.sum_tree import LEAF

_BATCH = 32 * LEAF
_FEW_TRIPS = 256
_USUAL_CALLS = 2000  # Of a recursive function, from one outside.
_MIRRORED = ("add", "sub", "mul", "min", "max", "floordiv", "mod", "assume", "fit", "select")
_MIRRORED_TESTS = ("lt", "le", "eq", "and", "or", "not")
_BYTES_PER_NANOSECOND = 40  # Between one core and its second-level cache.


def choose_threads(region: Region, is_in_task: bool = False) -> None:
    build = Builder()
    for node in region:
        if isinstance(node, For) and gets_threads(node) and (node.schedule.wants_threads or not is_in_task):
            node.schedule.threaded = True
            choose_threads(node.body, True)
            node = _batch_tree_sums(build, node)
        else:
            for part in regions(node):
                choose_threads(part, is_in_task)
        build.add(node)
    region[:] = build.region


def gets_threads(loop: For) -> bool:
    """Unless a loop around it does."""
    return (loop.order is not Order.SERIAL or loop.schedule.wants_threads) and could_have_threads(loop)


def could_have_threads(loop: For) -> bool:
    if not loop.verdict.independent or loop.verdict.scatters or loop.schedule.cold:
        return False
    trips = constant_trips(loop)
    if trips is not None and (trips < 2 or (trips < _FEW_TRIPS and is_innermost(loop))):
        return False
    own = {op.attr for op in ops(loop.body, "open")}
    in_order = any(
        op.attr.operator in ("ordered", "prefix") and op.attr not in own for op in ops(loop.body, "fold")
    )
    in_order = in_order or any(keeps_order(op, loop) for op in ops(loop.body))
    return not (in_order or carried_cells(loop.body) or escapes(loop.body))


def _batch_tree_sums(build: Builder, loop: For) -> For:
    """A task of a tree sum is a whole leaf, which is too much when each iteration is long.

    So such iterations leave their terms in a buffer, a batch at a time, and one thread adds them up.
    """
    sites = [n for n in loop.body if isinstance(n, Op) and n.code == "fold" and n.attr.operator == "tree"]
    if not sites or is_innermost(loop):
        return loop
    build.span = loop.span
    buffers = []
    for site in sites:
        memory = Memory("terms", site.attr.kind.value, "fresh")
        address = build.op("allocate", _BATCH * item_size(memory.dtype), attr=(memory, False))
        buffers.append(build.op("buffer", address, _BATCH, item_size(memory.dtype), attr=memory))
    count = build.op("sub", build.op("max", loop.stop, loop.start), loop.start)
    batches = build.op("assume", build.op("floordiv", build.op("add", count, _BATCH - 1), _BATCH), attr=INT64)
    outer = For(Op("index", Kind.INT), const(0), batches, [], span=loop.span)
    with build.into(outer.body):
        first = build.op(
            "assume", build.op("add", loop.start, build.op("mul", outer.index, _BATCH)), attr=INT64
        )
        size = build.op(
            "assume", build.op("min", build.op("sub", loop.stop, first), _BATCH), attr=(0, _BATCH)
        )
        loop.start, loop.stop = first, build.op("assume", build.op("add", first, size), attr=INT64)
        adding = For(
            Op("index", Kind.INT), const(0), size, [], span=loop.span, verdict=Verdict(independent=True)
        )
        build.region += [loop, adding]
    remove(loop.body, sites)
    for site, buffer in zip(sites, buffers, strict=True):
        with build.into(loop.body):
            position = build.op("assume", build.op("sub", loop.index, first), attr=(0, MAX_EXTENT))
            build.op("store", buffer, position, site.args[0])
        with build.into(adding.body):
            build.op("fold", build.op("load", buffer, adding.index), attr=site.attr)
    return outer


def estimate_work(region: Region) -> None:
    build = Builder()
    for node in region:
        if isinstance(node, For) and node.schedule.threaded and not node.schedule.work:
            instructions = _Estimate(build, node).loop(node)
            node.schedule.work = build.op("mul", instructions, const(1 / INSTRUCTIONS_PER_NANOSECOND))
        for part in regions(node):
            estimate_work(part)
        build.add(node)
    region[:] = build.region


class _Estimate:
    """Mirrors trip counts in floats before the loop, taking each index at its middle."""

    def __init__(self, build: Builder, loop: For) -> None:
        self._build = build
        self._inside = defined([loop])
        indices = (node.index for node in walk([loop]) if isinstance(node, For))
        self._moving = forward_slice(indices, loop.body, lambda op: op.code in (*_MIRRORED, *_MIRRORED_TESTS))
        self._mirrors: dict[Op, Op | None] = {}

    def loop(self, loop: For | Loop, shared: float = 1.0) -> Op:
        is_recursive = isinstance(loop, Loop) and loop.recursion
        build, trips = self._build, const(float(_USUAL_CALLS if is_recursive else USUAL_TRIPS))
        own = max(
            own_cost(loop) / shared, _traffic(loop) * INSTRUCTIONS_PER_NANOSECOND / _BYTES_PER_NANOSECOND
        )
        if isinstance(loop, For):
            start, stop = self._mirror(loop.start), self._mirror(loop.stop)
            if start and stop:
                trips = build.op("max", build.op("sub", stop, start), const(0.0))
                last = build.op("sub", stop, const(1.0))
                self._mirrors[loop.index] = build.op("mul", build.op("add", start, last), const(0.5))
            shared *= max(1, loop.schedule.lanes.width / 4) if loop.schedule.lanes else 1
        return build.op("mul", trips, build.op("add", const(own), self._inner_loops(loop.body, shared)))

    def _inner_loops(self, region: Region, shared: float) -> Op:
        build, cost = self._build, const(0.0)
        for node in region:
            if isinstance(node, For) and node.schedule.cold:
                continue
            if isinstance(node, For | Loop):
                parts = [self.loop(node, 1 if isinstance(node, For) and node.schedule.lanes else shared)]
            else:
                parts = [self._inner_loops(part, shared) for part in regions(node)]
                if all(part.code == "const" and not part.attr for part in parts):
                    continue
                if isinstance(node, If) and node.condition in self._moving:  # As `i < j` is.
                    parts = [build.op("mul", part, const(0.5)) for part in parts]
                elif isinstance(node, If) and (condition := self._mirror(node.condition)):
                    parts = [build.op("select", condition, *parts)]
            for part in parts:
                cost = build.op("add", cost, part)
        return cost

    def _mirror(self, op: Op) -> Op | None:
        if op not in self._mirrors:
            self._mirrors[op] = self._reflected(op) if op.kind in (Kind.INT, Kind.BOOL) else None
        return self._mirrors[op]

    def _reflected(self, op: Op) -> Op | None:
        build = self._build
        if op not in self._inside:
            return op if op.kind is Kind.BOOL else build.op("to_float", op, kind=Kind.F64)
        if op.code == "shr" and op.args[1].code == "const" and (shifted := self._mirror(op.args[0])):
            return build.op("floor", build.op("mul", shifted, const(0.5 ** min(op.args[1].attr, 256))))
        if op.code not in _MIRRORED and not (op.kind is Kind.BOOL and op.code in _MIRRORED_TESTS):
            return None
        args = [found for found in map(self._mirror, op.args) if found]
        if len(args) != len(op.args):
            return None
        if op.code == "mod":
            return build.op("min", args[0], build.op("mul", build.op("sub", args[1], const(1.0)), const(0.5)))
        if op.code == "floordiv":
            return build.op("floor", build.op("div", *args))
        return args[0] if op.code in ("assume", "fit") else build.op(op.code, *args)


def _traffic(loop: For | Loop) -> int:
    """Bytes that an iteration surely moves."""
    accesses = (node for node in loop.body if isinstance(node, Op) and node.code in ("load", "store"))
    return sum(item_size(memory.dtype) for memory in {op.args[0].attr for op in accesses})
