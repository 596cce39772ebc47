"""Loop collapsing: a nest over short rows that lie end to end becomes one loop, long enough to fill lanes."""

import dataclasses
from typing import NamedTuple

from surefold.analysis.intervals import INT64, bounds, within
from surefold.analysis.ranges import analyse
from surefold.analysis.variance import from_index, recomputed
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, If, Kind, Memory, Op, Region
from surefold.ir.operations import EXACTLY, extents, indices, strides
from surefold.ir.walk import (
    carried_cells,
    clone,
    defined,
    escapes,
    free_values,
    is_innermost,
    operands,
    ops,
    private_state,
    walk,
)
from surefold.support.abi import MAX_EXTENT

_LONGEST_ROW = 24


class Collapsed(NamedTuple):
    """`flat` is good only for making a vector form, which then takes `scalar_body` so as to name errors."""

    replacement: Region
    flat: For
    scalar_body: Region


def collapse_rows(outer: For) -> Collapsed | None:
    """The nest's limits are placed, and it is left unchanged."""
    found = _perfect_nest(outer)
    if not found or not (buffers := _row_buffers(outer, found[0])):
        return None
    (inner, tests), build = found, Builder(span=outer.span)
    fits = _lie_end_to_end(build, inner.stop, buffers)
    if fits.code == "const" and not fits.attr:
        return None
    last = build.op("assume", build.op("max", build.op("sub", outer.stop, 1), 0), attr=INT64)
    for test in recomputed(build, outer, tests, last):
        fits = build.op("and", fits, test)
    with build.into([]) as joined:
        length = build.op("assume", inner.stop, attr=(1, _LONGEST_ROW))
        rows = (build.op("min", build.op("max", end, 0), MAX_EXTENT + 1) for end in (outer.start, outer.stop))
        start, stop = (build.op("mul", row, length) for row in rows)
        flattened = {buffer: _flattened(build, buffer, length) for buffer in buffers}
    flat = dataclasses.replace(outer, index=Op("index", Kind.INT), start=start, stop=stop, body=[])
    flat.name, flat.user = None, False
    with build.into(flat.body):
        row = build.op("assume", build.op("floordiv", flat.index, length), attr=bounds(outer.index))
        column = build.op("mod", flat.index, length)
        ends = [build.op("add", place, 1) for place in (row, column)]
    analyse([*build.region, *joined, flat])

    (one_column,) = clone(
        [dataclasses.replace(inner, start=column, stop=ends[1])], {}, private_state(inner.body)
    )
    one_row = dataclasses.replace(outer, start=row, stop=ends[0], body=[one_column])
    one_row.schedule.threaded = False
    scalar_body = flat.body + clone([one_row], {})
    for loop in walk(scalar_body):
        if isinstance(loop, For):
            loop.schedule.lanes, loop.user, loop.schedule.cold = None, False, True
    flat.body = clone(inner.body, {}, private_state(inner.body))
    for access in ops(flat.body, "load", "store"):
        if inner.index in access.args:
            place, rest = len(indices(access)) - 1, access.args
            access.args = (flattened[rest[0]], *rest[1:place], flat.index, *rest[place + 2 :])
    return Collapsed([*build.region, If(fits, [*joined, flat], [outer])], flat, scalar_body)


def _perfect_nest(outer: For) -> tuple[For, list[Op]] | None:
    """The inner loop, and tests that clear its checks for every row if they hold for the last."""
    if not outer.body:
        return None
    *before, inner = outer.body
    tests = []
    if isinstance(inner, If) and inner.condition.code == "likely" and len(inner.then) == 1:
        tests, inner = [inner.condition.args[0]], inner.then[0]
    if (
        not isinstance(inner, For)
        or not inner.schedule.lanes
        or inner.schedule.threaded
        or not is_innermost(inner)
    ):
        return None
    if not all(isinstance(op, Op) and op.effects.speculatable and not op.limit for op in before):
        return None
    if any(
        not loop.verdict.independent or loop.verdict.guard or loop.verdict.scatters or loop.verdict.one_by_one
        for loop in (outer, inner)
    ):
        return None
    inside = defined(outer.body)
    whole_rows = inner.start.code == "const" and inner.start.attr == 0 and inner.stop is not outer.index
    if not whole_rows or not inside.isdisjoint(free_values([inner])):
        return None
    by_position = any(op.attr.by_position for op in ops(inner.body, "fold"))
    if by_position or carried_cells(inner.body) or escapes(inner.body):
        return None
    is_plain = within(bounds(outer.index), (0, MAX_EXTENT)) and _favours_less(outer)
    return (inner, tests) if is_plain else None


def _favours_less(loop: For) -> bool:
    """Whether each test before the inner loop holds for all indices below one for which it holds."""
    varying = from_index(loop)
    return all(
        op.code == "likely"
        or (op.code == "and" and op.kind is Kind.BOOL)
        or (op.code in ("lt", "le") and op.args[0] is loop.index and op.args[1] not in varying)
        for op in loop.body
        if isinstance(op, Op) and op in varying
    )


def _row_buffers(outer: For, inner: For) -> list[Op]:
    """Those that are indexed by the two loops, last. Empty if an index has any other use."""
    both, found = (outer.index, inner.index), []
    for node in walk(inner.body):
        uses = sum(value in both for value in operands(node))
        if (
            isinstance(node, Op)
            and node.code in ("load", "store")
            and uses == 2
            and indices(node)[-2:] == both
        ):
            found.append(node.args[0])
        elif uses:
            return []
    return list(dict.fromkeys(found)) if defined(inner.body).isdisjoint(found) else []


def _lie_end_to_end(build: Builder, length: Op, buffers: list[Op]) -> Op:
    fits = build.op("and", build.op("le", 1, length), build.op("le", length, _LONGEST_ROW))
    for buffer in buffers:
        columns, (row_step, step) = extents(buffer)[-1], strides(buffer)[-2:]
        for pair in ((columns, length), (row_step, build.op("mul", columns, step))):
            fits = build.op("and", fits, build.op("eq", *pair, attr=EXACTLY))
    return fits


def _flattened(build: Builder, buffer: Op, length: Op) -> Op:
    *leading, rows, _ = extents(buffer)
    *steps, _, step = strides(buffer)
    whole = buffer.attr
    view = Memory(whole.name, whole.dtype, "view", [whole], overlaps_itself=whole.overlaps_itself)
    return build.op(
        "buffer", buffer.args[0], *leading, build.op("mul", rows, length), *steps, step, attr=view
    )
