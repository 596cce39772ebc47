"""Keeps the fields of a new object, such as a list's length, in variables.

LLVM would reload them after every allocation. A store stays if anything else may read it: the collector, or
code that reaches the object by another reference.
"""

from collections import defaultdict
from collections.abc import Iterator

from surefold.ir.nodes import Cell, For, Kind, Loop, Node, Op, Region
from surefold.ir.operations import is_const
from surefold.ir.walk import all_regions, ops, regions, users
from surefold.support.abi import WORD
from surefold.support.heap_layout import COUNT_BITS

Place = tuple[Op, int]  # An object, and the offset of a word.


def promote_fields(region: Region) -> None:
    records = {op for op in ops(region, "new") if _is_one_record(op)}
    if not records:
        return
    shared = {op.attr.memory for op in ops(region, "put") if op.args[0] not in records}
    accesses: defaultdict[Place, list[Op]] = defaultdict(list)
    for op in ops(region, "fetch", "put"):
        if op.args[0] in records:
            accesses[op.args[0], op.attr.offset].append(op)
    homes, used = dict(_homes(region, None)), users(region)
    unconditional = {op for part in all_regions(region) for op in _first_stores(part)}
    private = {record for record in records if all(_is_access(node, record) for node in used[record])}
    changes: dict[Op, list[Op]] = {}
    for (record, _), found in accesses.items():
        fetches = [op for op in found if op.code == "fetch"]
        if (
            not fetches
            or found[0] not in unconditional
            or any(op.attr.memory in shared or homes[op] is not homes[record] for op in found)
        ):
            continue
        cell = Cell(fetches[0].kind, "field", fetches[0].attr.lo, fetches[0].attr.hi)
        is_unseen = record in private and cell.kind is not Kind.ADDRESS
        for op in found:
            if op.code == "fetch":
                op.become("get", (), cell)
            else:
                changes[op] = [op] * (not is_unseen) + [Op("set", Kind.VOID, op.args[1:], cell)]
    for part in all_regions(region):
        part[:] = [new for old in part for new in (changes.get(old, [old]) if isinstance(old, Op) else [old])]


def _is_one_record(made: Op) -> bool:
    """As a container or an instance is. Their storage has many, which the runtime also writes."""
    return is_const(made.args[0], WORD * (made.attr.shape % 2**COUNT_BITS))


def _is_access(node: Node, record: Op) -> bool:
    return isinstance(node, Op) and node.code in ("fetch", "put") and record not in node.args[1:]


def _first_stores(region: Region) -> Iterator[Op]:
    """Those that stand in the same region as their object, and so run before all that follows them."""
    made = {node for node in region if isinstance(node, Op) and node.code == "new"}
    return (node for node in region if isinstance(node, Op) and node.code == "put" and node.args[0] in made)


def _homes(region: Region, home: Node | None) -> Iterator[tuple[Node, Node | None]]:
    """Each node, with the nearest loop around it whose tasks, lanes or calls have variables of their own."""
    for node in region:
        yield node, home
        is_apart = isinstance(node, For) and (node.schedule.threaded or node.schedule.lanes)
        is_apart = is_apart or (isinstance(node, Loop) and node.recursion)
        for part in regions(node):
            yield from _homes(part, node if is_apart else home)
