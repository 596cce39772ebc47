"""Transposed loads: where each lane walks along its own row, one load from each serves several trips."""

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_alias
from surefold.analysis.costs import byte_step
from surefold.analysis.uniformity import Uniformity
from surefold.ir.nodes import For, Op, Region
from surefold.ir.operations import indices, item_size, strides
from surefold.ir.walk import escapes, is_innermost, ops, walk, written_memories

TILE_BYTES = 16  # Of one row. Every target shuffles quickly within so many.
_MOST_NODES = 40  # The body is emitted once for each column of the tile.


def find_transposed_loads(body: Region, uniformity: Uniformity) -> dict[For, list[Op]]:
    loops = (node for node in walk(body) if isinstance(node, For) and node not in uniformity.masked)
    found = {loop: _row_loads(loop, uniformity) for loop in loops if _runs_to_its_end(loop, uniformity)}
    return {loop: loads for loop, loads in found.items() if loads}


def _runs_to_its_end(loop: For, uniformity: Uniformity) -> bool:
    """Or stops only because of its data, so that what later trips read is in bounds."""
    if (
        loop.schedule.lane_by_lane
        or not is_innermost(loop)
        or escapes(loop.body)
        or len(list(walk(loop.body))) > _MOST_NODES
    ):
        return False
    return not any(
        op.code == "check" or op not in uniformity.varying for op in ops(loop.body, "check", "fit")
    )


def _row_loads(loop: For, uniformity: Uniformity) -> list[Op]:
    forms, written = AffineForms([loop]), written_memories(loop.body)

    def walks_along_row(load: Op) -> bool:
        buffer, size = load.args[0], item_size(load.args[0].attr.dtype)
        if size not in (4, 8) or forms.info.scope(buffer) or any(may_alias(buffer.attr, m) for m in written):
            return False
        if not uniformity.varying.isdisjoint(load.args) or byte_step(load, uniformity) in (0, size, -size):
            return False
        steps = [forms.step(position, loop) for position in indices(load)]
        moves = [
            step * stride.attr if step and stride.code == "const" else None
            for step, stride in zip(steps, strides(buffer), strict=True)
            if step != 0
        ]
        return moves == [size]

    return [op for op in loop.body if isinstance(op, Op) and op.code == "load" and walks_along_row(op)]
