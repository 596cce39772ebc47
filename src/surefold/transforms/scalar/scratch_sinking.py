"""A scratch array that each iteration fills before it reads is made in the loop, and then ties nothing."""

from surefold.ir.nodes import For, Node, Op, Order, Region
from surefold.ir.walk import height, operands, regions, remove, walk
from surefold.transforms.scalar.zero_fills import is_written_first


def sink_scratch_arrays(region: Region, is_nested: bool = False) -> None:
    present = set(region)
    for buffer in [node for node in region if isinstance(node, Op) and node.code == "buffer"]:
        made = buffer.args[0]
        if made.code != "allocate" or made not in present or (is_nested and made.args[0].code == "const"):
            continue
        if loop := _only_user(region, buffer):
            remove(region, [made, buffer])
            made.attr = made.attr._replace(zeroed=False)
            loop.body[:0] = made, buffer
    for node in region:
        # Only an outermost loop would gain threads, but one whose nest fills a row may be distributed.
        if not isinstance(node, For) or height(node.body) > 2:
            for part in regions(node):
                sink_scratch_arrays(part, is_nested or isinstance(node, For))


def _only_user(region: Region, buffer: Op) -> For | None:
    """If it is a `range` loop whose iterations see nothing of each other in the buffer."""
    users = (node for node in region if node is not buffer and _uses(node, buffer))
    loop = next(users, None)
    if not (isinstance(loop, For) and loop.user and loop.order is Order.SERIAL) or next(users, None):
        return None
    escapes = any(buffer.args[0] in operands(node) for node in walk(loop.body))
    return loop if not escapes and is_written_first(buffer, loop.body) else None


def _uses(node: Node, buffer: Op) -> bool:
    return any(value in (buffer, buffer.args[0]) for inner in walk([node]) for value in operands(inner))
