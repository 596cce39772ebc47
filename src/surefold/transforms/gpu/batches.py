"""How the threads that share a loop take its iterations in batches, and how a batch meets memory.

Memory is kept busy only by many loads at once, and by wide ones. A batch is
- plain if it only makes its loads first;
- wide if each thread takes consecutive iterations, and so loads and stores up to 16 bytes at a time;
- tiled if its warp moves them that way through shared memory. That keeps the order of a scan or a filter,
  and lets a stencil's neighbours share their loads.
"""

import itertools
from typing import NamedTuple

from surefold.ir.nodes import For, Node, Op
from surefold.ir.operations import indices, is_atomic, item_size, strides
from surefold.ir.walk import carried_cells, defined, escapes, ops, walk
from surefold.runtime.cuda.protocol import WARP
from surefold.transforms.gpu.nests import has_loops, outer_folds

WIDEST = 16  # Bytes in one access.
_LONGEST, _BYTES_IN_FLIGHT, _MOST_NODES = 8, 64, 256
_MOST_TILED_NODES, _MOST_TILE_BYTES = 512, 4096  # For a warp.
_FEWEST_SHARING = 3  # Loads for each row, on average. With fewer, the cache serves as well as a tile.
_ORDER_FREE = ("add", "min", "max", "and", "or", "xor")


class Row(NamedTuple):
    """Accesses that follow the loop's index along one contiguous row."""

    offsets: dict[Op, int]  # In elements. The first is zero, and none is less.

    @property
    def first(self) -> Op:
        return next(iter(self.offsets))

    @property
    def item_size(self) -> int:
        return item_size(self.first.args[0].attr.dtype)

    def reach(self, size: int) -> int:
        """The bytes that a warp's batch touches."""
        return (size * WARP + max(self.offsets.values())) * self.item_size

    def tile_size(self, size: int) -> int:
        """Enough for the aligned words that hold those."""
        return (self.reach(size) + 2 * WIDEST - 2) // WIDEST * WIDEST


class Batch(NamedTuple):
    size: int  # Iterations for each thread.
    head: list[Op]  # The start of the body, up to the last load that nothing can prevent.
    form: str = "plain"
    width: int = 1  # Consecutive iterations for each thread.
    positions: tuple[Op, ...] = ()  # The loop's index plus invariants.
    loads: tuple[Row, ...] = ()
    stores: tuple[Row, ...] = ()  # Put off until the batch ends.

    @property
    def tile_size(self) -> int:
        return sum(row.tile_size(self.size) for row in (*self.loads, *self.stores))


def batch_of(loop: For, room: int = 0) -> Batch:
    """`room` is the shared memory that each warp may have for tiles."""
    if escapes(loop.body) or has_loops(loop.body) or any(ops(loop.body, "allocate")):
        return Batch(1, [])
    sure = itertools.takewhile(lambda node: _is_sure(node, "load"), loop.body)
    head = [op for op in sure if isinstance(op, Op)]
    positions = _positions(loop, head)
    while head and head[-1].code != "load":
        head.pop()
    loads = [op for op in head if op.code == "load"]
    loaded, nodes = sum(item_size(op.args[0].attr.dtype) for op in loads), len(list(walk(loop.body)))

    def size(least: int, most_nodes: int = _MOST_NODES) -> int:
        in_flight = min(_LONGEST, _BYTES_IN_FLIGHT // loaded) if loaded else 1
        return 1 << max(1, min(max(least, in_flight), most_nodes // max(1, nodes))).bit_length() - 1

    plain, rows, stores = Batch(size(1), head), _rows(loop, loads, positions), _last_stores(loop, positions)
    found = plain._replace(positions=tuple(positions)[1:], loads=rows, stores=stores or ())
    operators = {fold.operator for fold in outer_folds(loop.body)}
    if not (rows or stores) or not operators <= {*_ORDER_FREE, "prefix"}:
        return plain
    width = WIDEST // max(row.item_size for row in (*rows, *found.stores))
    sharing = sum(len(row.offsets) for row in rows)
    if "prefix" in operators or carried_cells(loop.body) or sharing >= _FEWEST_SHARING * len(rows) > 0:
        tiled = found._replace(form="tiled", size=size(max(width, 4), _MOST_TILED_NODES))
        while tiled.size > 1 and tiled.tile_size > min(room, _MOST_TILE_BYTES):
            tiled = tiled._replace(size=tiled.size // 2)
        return tiled if rows and tiled.size > 1 else plain
    inside = defined([loop])
    moving = [op for op in loads if any(arg in inside and arg.code != "const" for arg in op.args)]
    if stores is None or not len(rows) == sharing == len(moving) or min(width, size(width)) == 1:
        return plain
    return found._replace(form="wide", size=size(width), width=min(width, size(width)))


def _is_sure(node: Node, *codes: str) -> bool:
    return isinstance(node, Op) and not node.limit and (node.effects.pure or node.code in codes)


def _positions(loop: For, head: list[Op]) -> dict[Op, tuple[tuple[Op, ...], int]]:
    """Each value that is the index plus invariants, with those that are not constant, and the rest's sum."""
    inside, found = defined([loop]), {loop.index: (tuple[Op, ...](), 0)}
    for op in loop.body:
        if not (isinstance(op, Op) and _is_sure(op) and op.code in ("add", "sub", "assume")):
            continue
        moving, *others = op.args if op.code != "add" or op.args[0] in found else op.args[::-1]
        if moving not in found or (op.code == "assume" and op not in head):
            continue
        terms, offset = found[moving]
        if not others:
            found[op] = terms, offset
        elif others[0].code == "const":
            found[op] = terms, offset + others[0].attr * (1 if op.code == "add" else -1)
        elif others[0] not in inside:
            found[op] = (*terms, others[0] if op.code == "add" else op), offset
    return found


def _rows(loop: For, accesses: list[Op], positions: dict[Op, tuple[tuple[Op, ...], int]]) -> tuple[Row, ...]:
    """Other accesses are left out."""
    inside, alike = defined([loop]), dict[object, list[tuple[int, Op]]]()
    for op in accesses:
        buffer, where = op.args[0], indices(op)
        if not where or where[-1] not in positions:
            continue
        step, fixed = strides(buffer)[-1], (buffer, *where[:-1])
        is_contiguous = step.code == "const" and step.attr == item_size(buffer.attr.dtype)
        if is_contiguous and all(part not in inside or part.code == "const" for part in fixed):
            terms, offset = positions[where[-1]]
            alike.setdefault((fixed, terms), []).append((offset, op))
    rows: list[tuple[int, Row]] = []
    for group in alike.values():
        for number, (offset, op) in enumerate(sorted(group, key=lambda pair: pair[0])):
            if number == 0 or offset - rows[-1][0] > WARP or op.code == "store":
                rows.append((offset, Row({})))
            rows[-1][1].offsets[op] = offset - rows[-1][0]
    return tuple(row for _, row in rows)


def _last_stores(loop: For, positions: dict[Op, tuple[tuple[Op, ...], int]]) -> tuple[Row, ...] | None:
    """The body's stores, in order, if all are along rows and nothing after them can fail or read."""
    stores = [op for op in ops(loop.body, "store") if not is_atomic(op)]
    rows = {row.first: row for row in _rows(loop, stores, positions)}
    if not all(op in rows and op in loop.body for op in stores):
        return None
    after = loop.body[loop.body.index(stores[0]) :] if stores else []
    return (
        tuple(rows[op] for op in stores) if all(_is_sure(node, "store", "fold") for node in after) else None
    )
