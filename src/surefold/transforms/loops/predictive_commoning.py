"""Predictive commoning: in `out[i] = out[i - 1] + x[i]`, a variable takes each element to the next trip.

So it does for an element that every trip updates, as in `out[k] += x[i]`. The stores stay where they are.
"""

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_alias
from surefold.analysis.dependences.subscripts import reuse_distance
from surefold.analysis.variance import backward_slice, from_index, pinned, recomputed
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, If, Kind, Loop, Op, Region
from surefold.ir.operations import EXACTLY, const, extents, indices, kind_of, memories, same
from surefold.ir.walk import defined, is_innermost, memory_writes, ops, regions, remove, substitute

_WRAPPED = {"add", "sub", "wrap", "select", "likely", "assume"}  # A subscript needs only their low bits.


def reuse_stored_values(region: Region) -> None:
    build = Builder()
    for node in region:
        for part in regions(node):
            reuse_stored_values(part)
        if isinstance(node, For | Loop) and is_innermost(node):
            # A `while` loop is taken for one with an index that nothing uses.
            loop = (
                node if isinstance(node, For) else For(Op("index", Kind.INT), const(0), const(0), node.body)
            )
            if not (loop.verdict.independent or loop.schedule.cold or loop.verdict.scatters):
                _carry(build, loop)
        build.add(node)
    region[:] = build.region


def _carry(build: Builder, loop: For) -> None:
    written = list(memory_writes(loop.body))
    inside = defined(loop.body)  # A view made there cannot be read before the checks of its shape.
    for store in (op for op in written if op.code == "store" and op in loop.body):
        buffer, memory = store.args[0], store.args[0].attr
        if buffer in inside or memory.overlaps_itself or memory.dtype == "int128":
            continue
        loads = _reloads(loop, store)
        if not loads or any(
            may_alias(other, memory) for op in written if op is not store for other in memories(op)
        ):
            continue
        cell = Cell(kind_of(memory.dtype), memory.name)
        load_ahead(build, loop, loads[0], cell, loop.start)
        previous = Op("get", cell.kind, attr=cell)
        loop.body.insert(loop.body.index(store), Op("set", Kind.VOID, store.args[-1:], cell))
        loop.body.insert(0, previous)
        substitute(loop.body, dict.fromkeys(loads, previous))
        remove(loop.body, loads)


def _reloads(loop: For, store: Op) -> list[Op]:
    """The loads of what the iteration before stored, whose subscripts can be computed before the loop."""
    forms, fixed = AffineForms([loop]), pinned(loop)
    loads = [op for op in ops(loop.body, "load") if op.args[0] is store.args[0] and fixed.isdisjoint(op.args)]
    if from_index(loop).isdisjoint(indices(store)):
        earlier = set(ops(loop.body[: loop.body.index(store)]))
        loads = [op for op in loads if op in earlier and all(map(same, indices(op), indices(store)))]
        return [op for op in loads if _cannot_overflow(op, loop)]
    return [op for op in loads if reuse_distance(forms, loop, store, op) == 1]


def _cannot_overflow(load: Op, loop: For) -> bool:
    """Whether its subscripts are safe to compute even if the loop would not get as far."""
    inside = defined(loop.body)
    return all(
        op.code in _WRAPPED or (op.code == "le" and inside.isdisjoint(op.args))
        for op in backward_slice(indices(load), loop.body) & inside
    )


def load_ahead(build: Builder, loop: For, load: Op, cell: Cell, index: Op) -> None:
    """Sets the cell to one iteration's element. If that is out of bounds, the loop never uses it."""
    buffer, *positions = recomputed(build, loop, load.args, index)
    inside = const(True)
    for position, extent in zip(positions, extents(buffer), strict=True):
        above, below = (
            build.op("le", 0, position, attr=EXACTLY),
            build.op("lt", position, extent, attr=EXACTLY),
        )
        inside = build.op("and", inside, build.op("and", above, below))
    build.set(cell, const(False if cell.kind is Kind.BOOL else 0, cell.kind))
    with build.into([]) as loading:
        build.set(cell, build.op("load", buffer, *positions))
    build.add(If(inside, loading, []))
