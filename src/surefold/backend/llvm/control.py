"""Branches, blocks and open-ended loops. Where lanes disagree, masks take the place of jumps."""

from collections.abc import Iterator
from contextlib import contextmanager

from surefold.analysis.costs import instructions, own_cost
from surefold.backend.llvm.context import CONTEXT, Context
from surefold.backend.llvm.launch import launch
from surefold.backend.llvm.loops import run, run_lane_by_lane
from surefold.backend.llvm.memory import iteration_mark, released_after
from surefold.backend.llvm.predication import converts, detour, predicated, record
from surefold.backend.llvm.writer import Value, constant
from surefold.ir.nodes import Attempt, Block, Exit, For, If, Kind, Loop, Node, Op, Region
from surefold.ir.operations import can_fail, indices, needs_no_mask
from surefold.ir.walk import escapes, is_innermost, ops, walk
from surefold.support.abi import CONTEXT_SITE
from surefold.transforms.loops.if_conversion import is_detour

_MOST_TRIPS = 2**27  # Then scalar code takes over from lanes that may be waiting in vain.
_MOST_REPEATED, _COPIES = 24, 4  # A body of so few nodes runs several times for each look at the fuel.
_MOST_UNGUARDED = 12  # Instructions; more are worth skipping when no lane wants them.


def branch(c: Context, node: If) -> None:
    f, condition = c.f, c.read(node.condition, c.lanes(node.condition))
    if condition.lanes:
        for arm, taken in ((node.then, condition), (node.otherwise, f.invert(condition))):
            if arm:
                with masked(c, c.active(taken), arm, _spares_one_lane(c, node, arm)):
                    c.region(arm)
        return
    if c.predicate and is_detour(node):
        detour(c, node, condition)
        return
    record(c, node, condition)
    if not c.step and converts(c, node):
        predicated(c, node, condition)
        return
    then, otherwise, after = f.label(), f.label(), f.label()
    f.branch(condition, then, otherwise, _usually(node.condition))
    for label, arm in ((then, node.then), (otherwise, node.otherwise)):
        f.at(label)
        c.region(arm)
        f.jump(after)
    f.at(after)


def _spares_one_lane(c: Context, branch: If, arm: Region) -> bool:
    """As `if i != j` does."""
    assert c.step
    test, uniformity = branch.condition, c.step.lanes.uniformity
    return (
        not c.mask
        and test.code == ("ne" if arm is branch.then else "eq")
        and uniformity.one_is_consecutive(test)
    )


def _usually(condition: Op) -> bool | None:
    return True if condition.code == "likely" else None


@contextmanager
def masked(c: Context, mask: Value, region: Region, has_lanes: bool = False) -> Iterator[None]:
    """What does not depend on the lane may assume that some lane is active, unless it is harmless anyway."""
    assert c.step
    outer, c.step.mask, after = c.step.mask, mask, c.f.label()
    nodes = list(walk(region))
    work = sum(instructions(node) for node in nodes if isinstance(node, Op) and node.kind is not Kind.BOOL)
    if not has_lanes and (work > _MOST_UNGUARDED or not all(_is_harmless(c, node) for node in nodes)):
        c.settle()
        c.f.leave_unless(c.any(mask), after)
    yield
    c.f.at(after)
    c.step.mask = outer


def _is_harmless(c: Context, node: Node) -> bool:
    if not isinstance(node, Op):
        return isinstance(node, Exit | Block) or (isinstance(node, If) and c.lanes(node.condition) > 0)
    assert c.step
    if node.code == "load":
        return needs_no_mask(node) and all(i in c.step.lanes.uniformity.steps for i in indices(node))
    if node.code == "check":
        return c.lanes(node.args[0]) > 0
    if can_fail(node):
        return c.lanes(node) > 0
    return node.code in ("get", "set", "fold", "pack", "assume") or node.effects.speculatable


def still_active(c: Context, node: Node) -> Value:
    """The present mask, less the lanes that have left by one of the node's exits."""
    assert c.step
    mask = c.mask or constant(True, "i1", c.step.width)
    for block in escapes([node]):
        if block in c.step.staying:
            mask = c.f.binary("and", mask, c.f.get(c.step.staying[block]))
    return mask


@contextmanager
def after_exits(c: Context, region: Region, position: int) -> Iterator[None]:
    """The rest of a region, once some lanes may have left it."""
    assert c.step
    mask, rest = still_active(c, region[position]), region[position + 1 :]
    if id(region) in c.step.idle_exits:
        c.settle()
        c.f.leave_unless(c.any(mask), c.step.idle_exits[id(region)])
        rest = []
    with masked(c, mask, rest):
        yield


def block(c: Context, node: Block) -> None:
    c.labels[node] = c.f.label()
    if c.step and node in c.step.lanes.uniformity.divergent:
        c.step.staying[node] = c.f.variable(constant(True, "i1", c.step.width))
    c.region(node.body)
    c.f.at(c.labels[node])


def leave(c: Context, node: Exit) -> None:
    if not (c.step and node in c.step.lanes.uniformity.divergent_exits):
        c.f.jump(c.labels[node.block])
        return
    staying = c.step.staying[node.block]
    c.f.set(staying, c.f.binary("and", c.f.get(staying), c.f.invert(c.mask)) if c.mask else 0)


@contextmanager
def _while_any_lane(c: Context, loop: For | Loop, after: str) -> Iterator[None]:
    """One trip of a loop that lanes leave at different times."""
    if not (c.step and c.step.lanes.uniformity.diverges(loop)):
        yield
        return
    outer, c.step.mask = c.step.mask, still_active(c, loop)
    c.step.idle_exits[id(loop.body)] = after
    # A lane that has left never reads the loop's own variables again.
    inside = set(ops(loop.body, "get"))
    read_outside = {op.attr for op in ops(c.step.lanes.body, "get") if op not in inside}
    sets = [op for op in ops(loop.body, "set") if op.attr not in read_outside]
    c.step.unblended.update(
        op for op in sets if op in loop.body and sum(s.attr is op.attr for s in sets) == 1
    )
    yield
    c.step.mask = outer


def _may_wait_in_vain(c: Context, loop: Loop) -> bool:
    """Whether a lane that is done with the loop may have an error to raise, while a later one never is."""
    if not c.step:
        return False
    nodes = list(walk(c.step.lanes.body))
    end = nodes.index(loop) + len(list(walk([loop])))
    stored = any(isinstance(node, Op) and node.code == "store" for node in nodes[:end])
    return not stored and any(isinstance(node, Op) and can_fail(node) for node in nodes[end:])


def repeat(c: Context, loop: Loop) -> None:
    mark = iteration_mark(c, loop.body)
    c.depth += 1
    is_tight = not (c.step or mark) and is_innermost(loop) and len(list(walk(loop.body))) <= _MOST_REPEATED
    copies = _COPIES if is_tight else 1
    patience = c.f.variable(constant(_MOST_TRIPS)) if _may_wait_in_vain(c, loop) else None
    with c.f.repeat() as after, released_after(c, loop.body, mark), _while_any_lane(c, loop, after):
        if patience and c.step:
            c.f.set(patience, c.f.binary("sub", c.f.get(patience), 1))
            c.f.leave_unless(c.f.compare("ne", c.f.get(patience), 0), c.step.abandon, usually=True)
        if c.step:
            c.spend(own_cost(loop))
        for _ in range(copies):
            c.region(loop.body)
        if not c.step:  # Last, since many a search ends on its first trip.
            c.spend(copies * own_cost(loop))
        c.settle()
    c.depth -= 1


def counted(c: Context, loop: For) -> None:
    if loop.schedule.threaded:
        launch(c, loop)
    elif c.step and c.step.lanes.uniformity.diverges(loop):
        after = c.f.label()
        with c.f.count(c.word(loop.start), c.word(loop.stop)) as index, _while_any_lane(c, loop, after):
            c.values[loop.index] = index
            c.spend(own_cost(loop))
            c.region(loop.body)
            c.settle()
        c.f.at(after)
    elif c.step and loop.schedule.lane_by_lane:
        run_lane_by_lane(c, loop, c.word(loop.start), c.word(loop.stop))
    else:
        run(c, loop, c.word(loop.start), c.word(loop.stop))


def attempt(c: Context, node: Attempt) -> None:
    f, outer, after = c.f, c.failed, c.f.label()
    c.failed = caught = f.label()
    c.region(node.body)
    f.jump(after)
    c.failed = outer
    f.at(caught)
    f.leave_unless(f.compare("sge", f.load(f.offset(CONTEXT, CONTEXT_SITE), "i64"), 0), outer)
    c.region(node.fallback)
    f.at(after)
