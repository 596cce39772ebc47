"""Strip-mining and loop distribution: vectorises the part of a serial loop that is off its dependence chain.

That part runs ahead, a block at a time, and leaves its values in scratch arrays for the rest of the body.
If it raises, the loop runs that block as it was written, and so meets the first error.
"""

from typing import NamedTuple

from surefold.analysis.aliases import may_alias
from surefold.analysis.intervals import INT64, bounds, width
from surefold.analysis.ranges import analyse
from surefold.analysis.variance import forward_slice
from surefold.ir.builder import Builder
from surefold.ir.nodes import (
    Attempt,
    Block,
    Cell,
    Exit,
    For,
    If,
    Kind,
    Memory,
    Node,
    Op,
    Order,
    Region,
    Verdict,
)
from surefold.ir.operations import FLOATS, can_fail, const, dtype_range, item_size
from surefold.ir.walk import (
    all_regions,
    carried_cells,
    clone,
    defined,
    effects_of,
    escapes,
    is_innermost,
    ops,
    private_state,
    remove,
    substitute,
    walk,
    written_memories,
)
from surefold.support import compiler_options
from surefold.transforms.scalar.dead_code import remove_dead

_BLOCK_BITS = 7
_BLOCK = 2**_BLOCK_BITS
_SHORTEST_BLOCK = 16
_MOST_VALUES = 8
_LEAST_WORK = 14  # Float operations. A processor overlaps fewer with the rest of the body by itself.
_SLOW_INTEGERS = ("floordiv", "mod")


class Split(NamedTuple):
    replacement: Region
    ahead: For
    rest: For


def distribute(loop: For) -> Split | None:
    """The loop's limits are placed, and it is left unchanged."""
    least = 0 if compiler_options.current().always_vectorise else _LEAST_WORK
    if not _may_split(loop) or len(list(ops(loop.body))) < least:
        return None
    rest = _copy(loop)
    early = _EarlyWork(rest)
    if sum(op.kind in FLOATS for op in early.costly) < least:
        return None
    before = Builder(span=loop.span)
    blocks, first, end, is_long = _blocks(before, loop)
    ahead = For(
        Op("index", Kind.INT), first, end, [], Order.EXACT, span=loop.span, verdict=Verdict(independent=True)
    )
    ahead.index.lo, ahead.index.hi = bounds(loop.index)
    twins = {rest.index: ahead.index}
    ahead.body = clone(early.body, twins, private_state(rest.body))
    scratch = _read_from_scratch(rest, early, first)
    if not 0 < len(scratch) <= _MOST_VALUES:
        return None
    for buffer in scratch.values():
        before.region += [buffer.args[0], buffer]
    _fill_scratch(ahead, {twins[op]: buffer for op, buffer in scratch.items()}, first)

    unsplit = _copy(loop)
    unsplit.schedule.cold, unsplit.user = True, False
    for part in (rest, unsplit):
        part.start, part.stop = first, end
    build, ready = Builder(blocks.body, loop.span), Cell(Kind.BOOL)
    build.set(ready, False)
    with build.into([ahead]) as attempt:
        build.set(ready, True)
    build.add(If(is_long, [Attempt(attempt, [])], []))
    build.add(If(build.get(ready), [rest], [unsplit]))
    return Split([*before.region, blocks], ahead, rest)


def _may_split(loop: For) -> bool:
    if (
        loop.schedule.threaded
        or loop.schedule.cold
        or loop.verdict.one_by_one
        or loop.verdict.scatters
        or not is_innermost(loop)
    ):
        return False
    by_position = any(op.attr.by_position for op in ops(loop.body, "fold"))
    is_short = loop.index.hi - loop.index.lo < _SHORTEST_BLOCK
    return not (by_position or is_short or escapes(loop.body) or effects_of(loop.body).allocates)


def _copy(loop: For) -> For:
    (made,) = clone([loop], {}, private_state(loop.body))
    assert isinstance(made, For)
    return made


class _EarlyWork:
    """The part of a body that reads nothing which the loop changes.

    It ends at the first test or exit that does, since proofs about what follows may rest on that.
    """

    def __init__(self, loop: For) -> None:
        self._written = set(written_memories(loop.body))
        self._late_cells = set(carried_cells(loop.body))
        self._own_cells = {op.attr for op in ops(loop.body, "set")}
        self._late = defined(loop.body)
        merged = (op for op in ops(loop.body, "get") if op.attr in self._own_cells)
        self._moving = forward_slice([loop.index, *merged], loop.body)
        self._derived: set[Op] = set()  # From data, and not just from the index.
        self._blocks: dict[Block, Block] = {}
        self._ended = False
        self.costly: list[Op] = []  # Worth handing over, where others are computed again.
        self.body = self._region(loop.body)

    def _region(self, region: Region) -> Region:
        return [early for early in map(self._node, region) if early]

    def _node(self, node: Node) -> Node | None:
        if self._ended:
            return None
        if isinstance(node, Op) and self._is_early(node):
            self._take(node)
            return node
        if isinstance(node, If) and node.condition not in self._late:
            return If(node.condition, self._region(node.then), self._region(node.otherwise))
        if isinstance(node, Block):
            early = self._blocks[node] = Block([])
            early.body = self._region(node.body)
            return early
        if isinstance(node, Exit):
            return Exit(self._blocks[node.block])
        self._late_cells.update(op.attr for op in ops([node], "set"))
        self._ended = any(
            isinstance(n, Exit | Attempt) or (isinstance(n, Op) and can_fail(n)) for n in walk([node])
        )
        return None

    def _is_early(self, op: Op) -> bool:
        if not self._late.isdisjoint(op.args):
            return False
        if op.code in ("get", "set"):
            return op.attr not in self._late_cells
        if op.code == "load":
            return not any(may_alias(op.args[0].attr, memory) for memory in self._written)
        return op.effects.stateless

    def _take(self, op: Op) -> None:
        self._late.discard(op)
        if op not in self._moving:
            return
        is_heavy = op.code in _SLOW_INTEGERS or (op.kind in FLOATS and op.code != "load")
        is_costly = op.code == "get" or is_heavy or not self._derived.isdisjoint(op.args)
        if is_costly or op.code == "load":
            self._derived.add(op)
        if is_costly and op.code != "likely" and _dtype(op):
            self.costly.append(op)


def _dtype(op: Op) -> str | None:
    """One that holds its values, if there is any."""
    if op.kind is Kind.INT:
        return f"{'u' * (op.lo >= 0)}int{width(bounds(op))}" if width(bounds(op)) <= 64 else None
    return op.kind.value if op.kind in (*FLOATS, Kind.BOOL) else None


def _blocks(build: Builder, loop: For) -> tuple[For, Op, Op, Op]:
    """A loop over the blocks; and in it their first index, their end and whether lanes would be filled."""
    padded = build.op("add", build.op("sub", loop.stop, loop.start), _BLOCK - 1)
    count = build.op("assume", build.op("shr", padded, _BLOCK_BITS), attr=INT64)
    blocks = For(Op("index", Kind.INT), const(0), count, [], span=loop.span)
    with build.into(blocks.body):
        start = build.op("add", loop.start, build.op("mul", blocks.index, _BLOCK))
        first = build.op("assume", start, attr=bounds(loop.index))
        end = build.op("assume", build.op("min", build.op("add", first, _BLOCK), loop.stop), attr=INT64)
        size = build.op("assume", build.op("sub", end, first), attr=(0, _BLOCK))
        is_long = build.op("le", _SHORTEST_BLOCK, size)
    analyse([*build.region, blocks])
    return blocks, first, end, is_long


def _position(loop: For, first: Op) -> Op:
    """Within the block. It is put at the top of the body."""
    build = Builder(span=loop.span)
    position = build.op("assume", build.op("sub", loop.index, first), attr=(0, _BLOCK - 1))
    analyse(build.region)
    loop.body[:0] = build.region
    return position


def _insert_after(region: Region, additions: dict[Node, Region]) -> None:
    for part in all_regions(region):
        part[:] = [each for node in part for each in (node, *additions.get(node, ()))]


def _read_from_scratch(rest: For, early: _EarlyWork, first: Op) -> dict[Op, Op]:
    """Takes the early work out of the loop. Gives the buffer for each value that the loop still needs."""
    shared, position = carried_cells(rest.body), _position(rest, first)
    remove(rest.body, list(ops(early.body, "check")))
    for op in ops(early.body):
        op.limit = None  # It has passed.
    loads = {op: _loading(op, position) for op in early.costly}
    substitute(rest.body, {op: steps[-1] for op, steps in loads.items()})
    _insert_after(rest.body, {op: list(steps) for op, steps in loads.items()})
    remove(rest.body, early.costly)
    remove_dead(rest.body, shared)
    kept = defined(rest.body)
    return {op: steps[0].args[0] for op, steps in loads.items() if steps[0] in kept}


def _loading(value: Op, position: Op) -> list[Op]:
    """Steps that load it from a new buffer, which stands in no region yet."""
    dtype, unplaced = _dtype(value), Builder()
    assert dtype
    memory, size = Memory("values", dtype, "fresh"), item_size(dtype)
    address = unplaced.op("allocate", _BLOCK * size, attr=(memory, False))
    load = unplaced.op("load", unplaced.op("buffer", address, _BLOCK, size, attr=memory), position)
    if value.kind is not Kind.INT:
        return [load]
    known = unplaced.op("assume", load, attr=bounds(value))
    (load.lo, load.hi), (known.lo, known.hi) = dtype_range(dtype), bounds(value)
    return [load, known]


def _fill_scratch(ahead: For, buffers: dict[Op, Op], first: Op) -> None:
    position = _position(ahead, first)
    _insert_after(
        ahead.body, {op: [Op("store", Kind.VOID, (to, position, op))] for op, to in buffers.items()}
    )
    remove_dead(ahead.body)
