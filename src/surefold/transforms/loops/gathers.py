"""Finds the loads that a scalar loop should prefetch: those of `table[order[i]]`, and those down a column.

A processor gets ahead of a short body by itself, but not of a long one with branches.
"""

from typing import NamedTuple

from surefold.analysis.costs import scalar_work
from surefold.ir.nodes import For, If, Kind, Op
from surefold.ir.operations import indices, strides
from surefold.ir.walk import defined, is_innermost, ops

_LEAST_WORK = 40  # Instructions in an iteration.
_MOST_TABLES = 6


class Gather(NamedTuple):
    order: Op  # A buffer of positions, which the loop goes along,
    tables: list[Op]  # and the buffers whose first axis they index.


def find_column_loads(loop: For) -> dict[Op, Op]:
    """Each with the stride that it follows. A processor fetches ahead by itself only within a page."""
    if not (loop.user and is_innermost(loop) and any(isinstance(node, If) for node in loop.body)):
        return {}
    inside, found = defined([loop]), {}
    for load in ops(loop.body, "load"):
        moving = [
            pair for pair in zip(indices(load), strides(load.args[0]), strict=True) if pair[0] in inside
        ]
        is_matrix = len(indices(load)) > 1 and all(index.code != "const" for index in indices(load))
        if is_matrix and len(moving) == 1 and moving[0][0] is loop.index:
            found[load] = moving[0][1]
    return {load: stride for load, stride in found.items() if stride.code != "const"}


def find_gathers(loop: For) -> list[Gather]:
    if scalar_work(loop, 1) < _LEAST_WORK:
        return []
    inside = defined(loop.body)
    usual = {op.attr: op.args[0] for op in reversed(list(ops(loop.body, "set")))}
    found: dict[Op, dict[Op, None]] = {}
    for load in ops(loop.body, "load"):
        source = indices(load)[0] if indices(load) else load
        # A checked index comes through a variable, or a choice between it and its place from the end.
        source = usual.get(source.attr, source) if source.code == "get" else source
        source = source.args[1] if source.code == "select" else source
        is_next = source.code == "load" and source.kind is Kind.INT and indices(source) == (loop.index,)
        if is_next and inside.isdisjoint((source.args[0], load.args[0])):
            found.setdefault(source.args[0], {})[load.args[0]] = None
    return [Gather(order, list(tables)[:_MOST_TABLES]) for order, tables in found.items()]
