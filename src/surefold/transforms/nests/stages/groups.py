"""Finds pipelines and repeated sweeps, and gives each a version whose stages run together.

That version is attempted first. The original runs if it declines, or if it fails. It may fail only if it
writes nothing but new arrays, and reads nothing that it later overwrites.
"""

from contextlib import suppress
from itertools import dropwhile

from surefold.analysis import ranges
from surefold.analysis.aliases import roots
from surefold.analysis.costs import constant_trips
from surefold.analysis.variance import backward_slice, forward_slice
from surefold.ir.nodes import Attempt, Cell, For, If, Kind, Memory, Node, Op, Order, Region
from surefold.ir.walk import (
    clone,
    free_values,
    is_innermost,
    ops,
    regions,
    substitute,
    walk,
)
from surefold.support.system import cache_sizes
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.cache_tiling import may_lift
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.stages.footprints import Footprints
from surefold.transforms.nests.stages.fusion import fuse
from surefold.transforms.nests.stages.lags import Lags, assign_lags, lags_of_a_step
from surefold.transforms.nests.stages.sequences import as_sequence, may_be_stage
from surefold.transforms.nests.stages.strips import Plan, Strips
from surefold.transforms.nests.stages.windows import Window
from surefold.transforms.nests.versioning import may_fail
from surefold.transforms.parallel.threads import gets_threads
from surefold.transforms.scalar.simplify import simplify

_MOST_NODES = 2500  # More are not worth compiling twice.
_MOST_STAGES = 32
_MOST_LAG = 64
_MOST_TRIES = 4
_SMALL = 64  # Constant trips.


def run_stages_together(body: Region) -> None:
    finder = _Finder(body)
    finder.visit(body)
    if finder.has_changed:
        simplify(body, late=True)


class _Finder:
    def __init__(self, body: Region) -> None:
        self._body, self._has_ranges, self.has_changed = body, False, False

    def visit(self, home: Region) -> None:
        """Outside parallel loops, which have no workers to spare, and those that `lift` may tile."""
        for node in list(home):
            if isinstance(node, For) and _is_sweep(node) and self._replaced(home, [node], node):
                continue
            is_taken = isinstance(node, For) and (gets_threads(node) or may_lift(node, has_threads=False))
            if not (is_taken or isinstance(node, Attempt)):
                for part in regions(node):
                    self.visit(part)
        for run in _runs(home):
            self._pipelines(home, run)

    def _pipelines(self, home: Region, run: Region) -> None:
        """The whole run if it can be, and otherwise all but a few loops at its ends."""
        loops = [node for node in run if isinstance(node, For)]
        trims = [(front, back) for back in range(3) for front in range(3) if front + back + 2 <= len(loops)]
        tries = 0
        for front, back in sorted(trims, key=sum):
            start = run.index(loops[front - 1]) + 1 if front else 0
            nodes = run[start : run.index(loops[-1 - back]) + 1]
            nodes = list(dropwhile(lambda node: isinstance(node, Op) and node.code != "allocate", nodes))
            if _temporaries(nodes, home[home.index(nodes[-1]) + 1 :]):
                tries += 1
                if self._replaced(home, nodes, None) or tries == _MOST_TRIES:
                    return

    def _replaced(self, home: Region, nodes: Region, time: For | None) -> bool:
        steps = time.body if time else nodes
        if sum(1 for _ in walk(steps)) > _MOST_NODES or sum(isinstance(n, For) for n in steps) > _MOST_STAGES:
            return False
        if not self._has_ranges:
            ranges.analyse(self._body)
            self._has_ranges = True
        with suppress(CannotTransform):
            _install(home, nodes, time)
            self.has_changed, self._has_ranges = True, False
            return True
        return False


def _is_large(node: Node) -> bool:
    """Whether it is a loop that may be long."""
    loops = (inner for inner in walk([node]) if isinstance(inner, For))
    return any((trips := constant_trips(loop)) is None or trips > _SMALL for loop in loops)


def _is_scalar(node: Node) -> bool:
    return isinstance(node, Op) and (
        node.effects.stateless or node.code in ("allocate", "get", "load", "store")
    )


def _is_sweep(loop: For) -> bool:
    if loop.order is not Order.SERIAL or not loop.user or loop.verdict.independent or is_innermost(loop):
        return False
    parts = (_is_scalar(n) or (isinstance(n, Op) and n.code == "set") or may_be_stage(n) for n in loop.body)
    stages = [node for node in loop.body if isinstance(node, For)]
    return all(parts) and any(map(_is_large, stages)) and all(n.verdict.independent for n in stages)


def _runs(home: Region) -> list[Region]:
    """Stretches of stages and scalar code that allocate an array and have several loops."""
    if sum(isinstance(node, For) for node in home) < 2:
        return []
    runs: list[Region] = [[]]
    for node in home:
        if _is_scalar(node) or (isinstance(node, For) and node.verdict.independent and may_be_stage(node)):
            runs[-1].append(node)
        else:
            runs.append([])
    return [run for run in runs if any(ops(run, "allocate")) and sum(map(_is_large, run)) > 1]


def _temporaries(nodes: Region, after: Region) -> dict[Memory, Op]:
    """The allocations whose arrays are only loaded and stored, and only by the nodes."""
    found, used = {}, set(free_values(after))
    for made in (node for node in nodes if isinstance(node, Op) and node.code == "allocate"):
        places = forward_slice([made], nodes, lambda op: op.code in ("offset", "buffer"))
        uses = (op for op in ops(nodes) if op not in places and not places.isdisjoint(op.args))
        if used.isdisjoint(places) and all(op.code in ("load", "store") for op in uses):
            found[made.attr.memory] = made
    return found


def _install(home: Region, nodes: Region, time: For | None) -> None:
    position, steps = home.index(nodes[0]), time.body if time else nodes
    after = home[position + len(nodes) :]
    made = _temporaries(steps, [] if time else after)
    if time and len(made) < len(list(ops(steps, "allocate"))):
        raise CannotTransform
    twins: dict[Op, Op] = {}
    plan = _plan(clone(steps, twins), set(made), time)
    build, done = NestBuilder(span=plan.stages[0].loop.span), Cell(Kind.BOOL, "done")
    strips, (_, cache) = Strips(build, plan), cache_sizes()
    is_fused = any(len(stage.sources) > 1 for stage in plan.stages)  # That saves work even in the cache.
    strips.rehearse(cache * 2 if time else cache // (16 if is_fused else 4))
    values = strips.run()
    build.set(done, True)
    _describe(steps, plan, time)

    # The scalar code runs once more after either version, for what follows, with the arrays that they made.
    lasting = [] if time else [op for op in ops(nodes, "allocate") if op.attr.memory not in made]
    around, original = NestBuilder(span=build.span), NestBuilder(list(nodes), build.span)
    addresses = {op: Cell(Kind.ADDRESS, op.attr.memory.name) for op in lasting}
    for op, cell in addresses.items():
        build.set(cell, values[twins[op]])
        original.set(cell, op)
    around.set(done, False)
    around.add(Attempt(build.region, []))
    around.add(If(around.get(done), [], original.region))
    again = {op: around.get(cell) for op, cell in addresses.items()}
    scalars: Region = [] if time else [node for node in nodes if isinstance(node, Op) and node not in again]
    needed = backward_slice([*free_values(after), *ops(scalars, "check")], scalars)
    around.region += clone([node for node in scalars if node in needed], again)
    substitute(after, again)
    home[position : position + len(nodes)] = around.region


def _plan(copy: Region, made: set[Memory], time: For | None) -> Plan:
    sequence = as_sequence(copy, made)
    footprints = Footprints(sequence, time.index if time else None)
    temporaries = [a for a in footprints.arrays if a.base.code == "allocate" and a.base.attr.memory in made]
    tests = NestBuilder()
    for array in footprints.arrays:
        footprints.require_own_rows(tests, array, always=array in temporaries)
    can_fail = _can_fail(sequence.region)
    stages = fuse(sequence, footprints.stages, temporaries)
    deepest = assign_lags(stages)
    each_step = lags_of_a_step(stages, temporaries) if time else Lags(0, 0)
    if time and not any(each_step) and may_lift(time, has_threads=False):
        raise CannotTransform  # Its rows never meet, and `cache_tiling` chooses better blocks for them.
    touched = {touch.array for stage in stages for touch in stage.touches}
    arrays = [array for array in footprints.arrays if array in touched]
    plan = Plan([], stages, arrays, [], deepest, time, each_step)
    windows = [Window(array, stages, not plan.has_long_rows) for array in temporaries if array in touched]
    plan.windows = [window for window in windows if window.is_possible]
    whole = {window.array.base for window in windows if not window.is_possible}
    overwrites = any(not t.writes and t.array not in temporaries for stage in stages for t in stage.touches)
    is_crosswise = plan.has_long_rows and any(a.pitch.code == "const" and a.pitch.attr <= 16 for a in arrays)
    is_seen = any(root.origin != "fresh" for memory in sequence.written for root in roots(memory))
    if (
        (can_fail and (time or overwrites or is_seen))
        or max(*deepest, *each_step) > _MOST_LAG
        or is_crosswise
    ):
        raise CannotTransform
    if not arrays or (whole if time else len(whole) == len(temporaries)):
        raise CannotTransform
    plan.scalars = sequence.scalars + tests.region
    return plan


def _can_fail(region: Region) -> bool:
    """In a stage, once the checks of the scalar code have passed."""
    return may_fail(region, only_in_loops=True)


def _describe(steps: Region, plan: Plan, time: For | None) -> None:
    loops = [node for node in steps if isinstance(node, For)]
    if time:
        is_level = not any(plan.each_step)
        time.schedule.changes += (
            "its rows' loop is moved outside it, on large arrays"
            if is_level
            else "tiled in time, on arrays that outgrow the cache",
        )
    for stage in plan.stages if len(loops) > 1 else ():
        lines = sorted({source.span.line for source in stage.sources if source.span})
        rings = {window.array: window.rows for window in plan.windows}
        kept = max((rings.get(touch.array, 0) for touch in stage.touches if touch.writes), default=0)
        notes = ["it runs a few rows at a time with its neighbours, on large arrays"]
        notes += [f"fused into one loop, from lines {', '.join(map(str, lines))}"] * (len(lines) > 1)
        notes += [f"only a sliding window is kept, of {kept} rows"] * (kept > 1)
        for loop in loops:
            if any(source.span == loop.span for source in stage.sources):
                loop.schedule.changes = tuple(dict.fromkeys((*loop.schedule.changes, *notes)))
