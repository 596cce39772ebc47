"""Finds the inputs that a kernel writes in full and never reads, which need no upload."""

from collections.abc import Iterator

from surefold.analysis.aliases import roots
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import Block, For, Op, Region
from surefold.ir.operations import extents, indices, memories
from surefold.ir.walk import escapes, ops


def overwritten_slots(region: Region, inputs: Inputs) -> tuple[int, ...]:
    loaded = (memory for op in ops(region) if op.effects.reads_memory for memory in memories(op))
    read = {root.slot for memory in loaded for root in roots(memory)}
    found = set()
    for store, stops in _certain_stores(region, {}):
        buffer, sources = store.args[0], roots(store.args[0].attr)
        number = sources.pop().slot
        if sources or number is None or number in read:
            continue
        slot, address = inputs.slots[number], buffer.args[0]
        # As many different elements of the input as it has.
        is_whole = (
            (address.code, slot.dtype) == ("input", buffer.attr.dtype)
            and (buffer.attr.origin == "input" or len(stops) == 1 and slot.layout in "CF")
            and sorted(word for extent in extents(buffer) for word in _factors(extent))
            == [slot.word + 1 + axis for axis in range(slot.value.ndim)]
        )
        axes = dict(zip(indices(store), extents(buffer), strict=True))
        if is_whole and stops == axes and len(axes) == len(extents(buffer)):
            found.add(number)
    return tuple(sorted(found))


def _factors(extent: Op) -> list[int]:
    """The input words that it is the product of, with -1 for any other factor."""
    if extent.code in ("mul", "assume"):
        return [word for factor in extent.args for word in _factors(factor)]
    return [extent.attr.word if extent.code == "input" else -1]


def _certain_stores(region: Region, stops: dict[Op, Op]) -> Iterator[tuple[Op, dict[Op, Op]]]:
    """Those that only a failure skips, with the index and stop of each loop around them."""
    for node in region:
        if isinstance(node, Op):
            yield from [(node, stops)] * (node.code == "store")
            continue
        if isinstance(node, Block):
            yield from _certain_stores(node.body, stops)
        if escapes([node]):
            return
        if isinstance(node, For) and node.start.code == "const" and node.start.attr == 0:
            yield from _certain_stores(node.body, stops | {node.index: node.stop})
