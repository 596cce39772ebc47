"""Interleaved accesses: one wide load or store, with shuffles, serves fields such as a pixel's channels."""

from collections import defaultdict
from typing import NamedTuple

from surefold.analysis.aliases import may_alias
from surefold.analysis.uniformity import Uniformity
from surefold.ir.nodes import Op, Region
from surefold.ir.operations import indices, item_size, memories, strides
from surefold.ir.walk import escapes, memory_accesses, memory_writes, regions
from surefold.transforms.vectorize.replay import place_of

_MOST_FIELDS = 4


class InterleavedGroup(NamedTuple):
    """The wide access is used if, at run time, the array's last axis has just so many fields."""

    fields: int
    accesses: tuple[Op, ...]  # In order. Loads happen at the first, and stores at the last.


def find_interleaved(region: Region, uniformity: Uniformity) -> dict[Op, InterleavedGroup]:
    found: dict[Op, InterleavedGroup] = {}
    groups: defaultdict[object, list[Op]] = defaultdict(list)
    for node in region:
        for part in regions(node):
            found |= find_interleaved(part, uniformity)
        if isinstance(node, Op) and node.code in ("load", "store") and _is_field(node, uniformity):
            groups[node.code, place_of(node)[:-1]].append(node)
    for group in groups.values():
        numbers = sorted(indices(op)[-1].attr for op in group)
        complete = numbers == list(range(len(group))) or group[0].code == "load"
        if len(group) > 1 and complete and not _is_disturbed(region, group):
            found |= dict.fromkeys(group, InterleavedGroup(numbers[-1] + 1, tuple(group)))
    return found


def _is_field(access: Op, uniformity: Uniformity) -> bool:
    positions, buffer = indices(access), access.args[0]
    if len(positions) < 2 or access in uniformity.masked or not uniformity.varying.isdisjoint(positions):
        return False
    *rest, row, field = positions
    packed = strides(buffer)[-1].code == "const" and strides(buffer)[-1].attr == item_size(buffer.attr.dtype)
    in_turn = uniformity.steps.get(row) == 1 and all(map(uniformity.is_uniform, rest))
    return packed and in_turn and field.code == "const" and 0 <= field.attr < _MOST_FIELDS


def _is_disturbed(region: Region, group: list[Op]) -> bool:
    """Whether something between its ends might see or change the same memory, or skip a delayed store."""
    between = region[region.index(group[0]) : region.index(group[-1])]
    if group[0].code == "store" and escapes(between):
        return True
    others = memory_accesses(between) if group[0].code == "store" else memory_writes(between)
    touched = (memory for op in others if op not in group for memory in memories(op))
    return any(may_alias(memory, group[0].args[0].attr) for memory in touched)
