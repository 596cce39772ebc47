"""Small changes to a program that let more of it run as kernels."""

from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, If, Kind, Loop, Memory, Op, Order, Region, Verdict
from surefold.ir.operations import const, item_size
from surefold.ir.rewriting import Rewriter, pattern
from surefold.ir.versioning import fork, insert_before
from surefold.ir.walk import ops, remove, walk
from surefold.transforms.gpu.nests import can_launch, has_loops, home_of, outermost

_MOST_BUFFERED = 2**24  # A longer loop keeps every thread busy even at a leaf to each sixteen.


@pattern("workers")
def _most_workers(build: Builder, op: Op) -> Op:
    return const(op.attr.hi)


def assume_many_workers(region: Region) -> None:
    Rewriter(_most_workers).run(region)


def deliver_after_loops(region: Region) -> None:
    """A `return` in a loop leaves its results in variables, which the host delivers at the end."""
    loops = [node for node in walk(region) if isinstance(node, For | Loop)]
    before, after = Builder(), Builder()
    for result in dict.fromkeys(op for loop in loops for op in ops(loop.body, "result")):
        value, reached, build = Cell(result.args[0].kind), Cell(Kind.BOOL), Builder(span=result.span)
        before.set(reached, False)
        build.set(value, result.args[0])
        build.set(reached, True)
        home = home_of(region, result)
        home[home.index(result) : home.index(result) + 1] = build.region
        after.add(branch := If(after.get(reached), [], []))
        with after.into(branch.then):
            after.op("result", after.get(value), attr=result.attr)
    region[:] = before.region + region + after.region


def buffer_long_terms(region: Region) -> None:
    """A thread adds sixteen terms of a tree sum, which is too many when each takes a loop to compute.

    So such a loop only stores its terms, and a second one adds them up.
    """
    for original in list(outermost(region, can_launch)):
        if not _tree_sites(original) or not has_loops(original.body):
            continue
        home, build = home_of(region, original), Builder(span=original.span)
        start, stop = (build.op("max", build.op("min", end, 2**61), -(2**61)) for end in _bounds(original))
        count = build.op("max", build.op("sub", stop, start), 0)
        is_exact = build.op("and", build.op("eq", start, original.start), build.op("eq", stop, original.stop))
        fits = build.op("and", is_exact, build.op("le", count, _MOST_BUFFERED))
        insert_before(home, original, build.region)
        branch, loop = fork(home, original, fits)
        _split(branch.then, loop, count)


def _bounds(loop: For) -> tuple[Op, Op]:
    return loop.start, loop.stop


def _tree_sites(loop: For) -> list[Op]:
    return [op for op in loop.body if isinstance(op, Op) and op.code == "fold" and op.attr.operator == "tree"]


def _split(home: Region, loop: For, count: Op) -> None:
    sites, build = _tree_sites(loop), Builder(span=loop.span)
    count = build.op("assume", count, attr=(0, _MOST_BUFFERED))
    adding = For(
        Op("index", Kind.INT),
        const(0),
        count,
        [],
        Order.TRUSTED,
        span=loop.span,
        verdict=Verdict(independent=True),
    )
    remove(loop.body, sites)
    for site in sites:
        memory = Memory("terms", site.attr.kind.value, "fresh")
        size = item_size(memory.dtype)
        address = build.op("allocate", build.op("mul", count, size), attr=(memory, False))
        terms = build.op("buffer", address, count, size, attr=memory)
        with build.into(loop.body):
            position = build.op("assume", build.op("sub", loop.index, loop.start), attr=(0, _MOST_BUFFERED))
            build.op("store", terms, position, site.args[0])
        with build.into(adding.body):
            build.op("fold", build.op("load", terms, adding.index), attr=site.attr)
    insert_before(home, loop, build.region)
    home.insert(home.index(loop) + 1, adding)
