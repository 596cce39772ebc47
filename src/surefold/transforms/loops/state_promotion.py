"""Reads a random generator's state from variables, though a C function in the loop may change it.

LLVM would reload it at every draw, which doubles the chain from one draw to the next. Each store stays,
so memory is right at every call and every exit.
"""

from surefold.analysis.aliases import may_alias
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, Loop, Op, Region
from surefold.ir.operations import kind_of, memories
from surefold.ir.walk import all_regions, defined, memory_accesses, ops, regions


def promote_state(region: Region) -> None:
    """In each outermost loop, for the generators that were made before it."""
    if next(ops(region, "external"), None) is None:
        return
    build = Builder()
    for node in region:
        for part in () if isinstance(node, For | Loop) else regions(node):
            promote_state(part)
        if isinstance(node, For | Loop):
            inside = defined(node.body)
            given = (arg for op in ops(node.body, "external") for arg in op.args[op.attr.arity :])
            for buffer in dict.fromkeys(given):
                if buffer not in inside and _is_state(node.body, buffer):
                    _promote(build, node.body, buffer)
        build.add(node)
    region[:] = build.region


def _is_state(body: Region, buffer: Op) -> bool:
    """Whether the loop reaches it only by C functions, and by constant positions that are in bounds."""
    if len(buffer.args) != 3 or (length := buffer.args[1]).code != "const":
        return False
    for op in memory_accesses(body):
        if op.code != "external" and any(may_alias(memory, buffer.attr) for memory in memories(op)):
            is_plain = op.code in ("load", "store") and op.args[0] is buffer and op.args[1].code == "const"
            if not is_plain or not 0 <= op.args[1].attr < length.attr:
                return False
    return True


def _promote(before: Builder, body: Region, buffer: Op) -> None:
    def positions(code: str) -> set[int]:
        return {op.args[1].attr for op in ops(body, code) if op.args[0] is buffer}

    cells = {
        at: Cell(kind_of(buffer.attr.dtype), "state") for at in sorted(positions("load") & positions("store"))
    }

    def reload(build: Builder) -> None:
        for at, cell in cells.items():
            build.set(cell, build.op("load", buffer, at))

    reload(before)
    for region in all_regions(body):
        build = Builder()
        for node in region:
            build.add(node)
            if not isinstance(node, Op):
                continue
            if node.code == "external" and any(may_alias(memory, buffer.attr) for memory in memories(node)):
                reload(build)
            elif node.code == "load" and node.args[0] is buffer and node.args[1].attr in cells:
                node.become("get", (), cells[node.args[1].attr])
            elif node.code == "store" and node.args[0] is buffer and node.args[1].attr in cells:
                build.set(cells[node.args[1].attr], node.args[2])
        region[:] = build.region
