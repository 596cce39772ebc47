"""An elementary function of the indices of short inner loops, such as a window's weight, becomes a table.

Invariant code motion cannot hoist it, since it changes on every trip of the innermost loop.
"""

import math
from contextlib import ExitStack

from surefold.analysis.costs import constant_trips
from surefold.analysis.ranges import analyse
from surefold.analysis.variance import backward_slice
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Op, Region
from surefold.ir.versioning import insert_before
from surefold.ir.walk import all_regions, clone, defined, ops, regions, substitute, walk
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.versioning import may_fail
from surefold.transforms.scalar.dead_code import remove_dead

_MOST_ENTRIES = 512


def tabulate(body: Region) -> None:
    if any(ops(body, "inlined")) and _visit(body):
        remove_dead(body)


def _visit(home: Region) -> bool:
    """Fills the tables before each outermost `For`, and says whether there were any."""
    changed = False
    for node in list(home):
        if not isinstance(node, For):
            for part in regions(node):
                changed |= _visit(part)
        elif short := [n for n in walk(node.body) if isinstance(n, For) and n.user and constant_trips(n)]:
            for result in reversed(list(ops(node.body, "inlined"))):
                changed |= _tabulate(home, node, short, result)
    return changed


def _tabulate(home: Region, outer: For, short: list[For], result: Op) -> bool:
    sources = backward_slice(result.args[1:], outer.body) & defined([outer])
    loops = [loop for loop in short if loop.index in sources]
    steps = [op for op in ops(outer.body) if op in sources]
    shape = [constant_trips(loop) or 0 for loop in loops]
    has_other_index = len(loops) + len(steps) < len(sources)
    if not loops or has_other_index or math.prod(shape) > _MOST_ENTRIES:
        return False
    if not all(op.effects.speculatable for op in steps):
        return False
    before, copies = NestBuilder(span=result.span), dict[Op, Op]()
    table = before.scratch(result.kind, shape)
    with ExitStack() as nest:
        for loop in loops:
            copies[loop.index] = nest.enter_context(before.loop(loop.start, loop.stop)).index
        before.region += clone([*steps], copies)
        value = before.op("call", *(copies.get(arg, arg) for arg in result.args[1:]), attr=result.attr)
        before.op("store", table, *(before.op("sub", copies[n.index], n.start) for n in loops), value)
    analyse(before.region)
    if may_fail(before.region):  # The table has entries that a test may have kept the loop from computing.
        return False
    for loop in short:  # With less in them, they may now unroll.
        loop.schedule.keeps_name = True
    insert_before(home, outer, before.region)
    reading = Builder(span=result.span)
    entry = reading.op("load", table, *(reading.op("sub", loop.index, loop.start) for loop in loops))
    region = next(part for part in all_regions(outer.body) if result in part)
    region[region.index(result) : region.index(result) + 1] = reading.region
    substitute(outer.body, {result: entry})
    return True
