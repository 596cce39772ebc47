"""Drops the overflow checks of counters: integers that start well within 64 bits and move in steps of one."""

from surefold.analysis.intervals import INT64, bounds, within
from surefold.analysis.ranges import MOST_STEPS
from surefold.ir.attributes import Range
from surefold.ir.nodes import Cell, Kind, Op, Region
from surefold.ir.walk import ops

_SAFE_START = INT64[0] + MOST_STEPS, INT64[1] - MOST_STEPS


def trust_counters(body: Region) -> None:
    """Runs after limits are placed, and leaves every bound as it is."""
    every = [op for op in ops(body) if op.kind is Kind.INT or op.effects.writes_cell]
    checked = [op for op in every if op.limit or (op.code == "fit" and within(INT64, op.attr.range))]
    unsafe = _may_start_far(every) if checked else set()
    for op in (op for op in checked if _continued(op) and op not in unsafe):
        if op.code == "fit":
            op.become("assume", op.args, Range(op.lo, op.hi))
        op.limit = None


def _continued(op: Op) -> tuple[Op | Cell, ...]:
    """The values of which it is one, give or take a step. None at all if it is a fresh start."""
    if op.code in ("add", "sub") and not op.attr:
        return op.args[:1] if within(bounds(op.args[1]), (-1, 1)) else ()
    if op.code == "select" and not op.attr:
        return op.args[1:]
    return (op.attr,) if op.code == "get" else op.args if op.code in ("fit", "min", "max") else ()


def _may_start_far(every: list[Op]) -> set[Op | Cell]:
    """The values and cells that may have been counted from near the ends of int64."""
    feeds: dict[Op | Cell, list[Op | Cell]] = {}
    pending: list[Op | Cell] = []
    for op in every:
        if op.effects.writes_cell:
            if op.attr.kind is Kind.INT and op.code == "set":
                feeds.setdefault(op.args[0], []).append(op.attr)
            elif op.code not in ("set", "forget"):
                pending.append(op.attr)
        elif op.limit or op.code == "fit" or not within(bounds(op), _SAFE_START):
            for source in _continued(op):
                feeds.setdefault(source, []).append(op)
    starts = (value for value in feeds if isinstance(value, Op) and not _continued(value))
    pending += [op for op in starts if not within(bounds(op), _SAFE_START)]
    found = set(pending)
    while pending:
        for user in feeds.get(pending.pop(), ()):
            if user not in found:
                found.add(user)
                pending.append(user)
    return found
