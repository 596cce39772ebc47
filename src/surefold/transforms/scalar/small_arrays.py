"""Scalar replacement of aggregates: a local array whose indices are all constants becomes variables."""

from typing import cast

from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, Kind, Loop, Node, Op, Region
from surefold.ir.operations import const, dtype_range, indices, kind_of, strides
from surefold.ir.walk import all_regions, regions, substitute, users

_DTYPES = ("float32", "float64", "int64")


def dissolve_small_arrays(body: Region) -> bool:
    """Says whether there were any."""
    loops: dict[Op, Node | None] = {}
    _find_loops(body, None, loops)
    allocations = [op for op in loops if op.code == "allocate" and op.args[0].code == "const"]
    using = users(body) if allocations else {}
    cells: dict[Op, Cell] = {}  # For each access.
    owned: dict[Op, dict[int, Cell]] = {}
    for allocation in allocations:
        dtype = allocation.attr.memory.dtype
        buffers = using[allocation]
        if dtype not in _DTYPES or not all(_is_buffer(each, dtype) for each in buffers):
            continue
        accesses = [op for buffer in buffers for op in using[cast(Op, buffer)] if isinstance(op, Op)]
        # A store in a loop would become a carried variable, and so perhaps a sum with another grouping.
        if all(_is_fixed(op) and (op.code == "load" or loops[op] is loops[allocation]) for op in accesses):
            own = owned[allocation] = {}
            for op in accesses:
                cells[op] = own.setdefault(_offset(op), Cell(kind_of(dtype), "element"))
    if owned:
        _rewrite(body, owned, cells)
    return bool(owned)


def _find_loops(region: Region, loop: Node | None, found: dict[Op, Node | None]) -> None:
    """The innermost loop around each operation."""
    for node in region:
        if isinstance(node, Op):
            found[node] = loop
        for part in regions(node):
            _find_loops(part, node if isinstance(node, For | Loop) else loop, found)


def _is_buffer(node: Node, dtype: str) -> bool:
    return isinstance(node, Op) and node.code == "buffer" and node.attr.dtype == dtype


def _is_fixed(node: Op) -> bool:
    if node.code not in ("load", "store"):
        return False
    return all(op.code == "const" for op in (*indices(node), *strides(node.args[0])))


def _offset(access: Op) -> int:
    return int(
        sum(i.attr * step.attr for i, step in zip(indices(access), strides(access.args[0]), strict=True))
    )


def _rewrite(body: Region, owned: dict[Op, dict[int, Cell]], cells: dict[Op, Cell]) -> None:
    values: dict[Op, Op] = {}
    for region in all_regions(body):
        build = Builder()
        for node in region:
            if not isinstance(node, Op):
                build.add(node)
            elif node in owned:
                for cell in owned[node].values():
                    build.set(cell, const(0 if cell.kind is Kind.INT else 0.0, cell.kind))
            elif node not in cells:
                build.region += [] if node.code == "buffer" and node.args[0] in owned else [node]
            elif node.code == "store":
                build.set(cells[node], node.args[-1])
            else:
                value = build.get(cells[node])
                values[node] = (
                    build.op("assume", value, attr=dtype_range("int64")) if node.kind is Kind.INT else value
                )
        region[:] = build.region
    substitute(body, values)
