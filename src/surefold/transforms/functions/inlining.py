"""Inlines calls where that is faster, and keeps them where copies would only lengthen the compile.

A call in a loop is inlined before anything else, so that every pass sees the real work, and an "inlined" op
remembers it. A scalar body that turns out to be cold, as when it only takes what the lanes leave, gets the
call back.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from surefold.ir.builder import Builder
from surefold.ir.functions import expand
from surefold.ir.nodes import For, Function, Kind, Loop, Op, Region
from surefold.ir.operations import FLOATS
from surefold.ir.rewriting import Rewriter, pattern
from surefold.ir.walk import carried_cells, is_innermost, ops, regions
from surefold.transforms.scalar.dead_code import remove_dead

# All count operations. LLVM's time grows faster than the length of a loop's body.
_MOST_IN_A_LOOP = 2000  # In the copies of one function.
_MOST_IN_ALL = 30_000
_LEAST_SAVING = 150  # For less, cold code may as well have its copies and spare itself the calls.

Nest = tuple[For | Loop, ...]


def inline_calls(region: Region) -> None:
    """Those that remain are of pure functions of numbers, which is what the back end can emit."""
    groups: defaultdict[tuple[Nest, Function], list[Op]] = defaultdict(list)
    for call, nest in _calls(region, ()):
        groups[nest, call.attr].append(call)
    chosen: set[Op] = set()
    remembered: set[Op] = set()
    room = _MOST_IN_ALL
    for (nest, callee), calls in sorted(groups.items(), key=lambda group: -len(group[0][0])):
        if not _can_stay(callee):
            chosen.update(calls)
            continue
        if not nest and _is_worth_sharing(callee, len(calls)):  # Constant ones still fold away.
            calls = [call for call in calls if all(arg.code == "const" for arg in call.args)]
        if (size := len(calls) * callee.size) <= min(room, _MOST_IN_A_LOOP):
            room -= size
            chosen.update(calls)
            remembered.update(calls if nest and callee.kind in FLOATS else ())

    @pattern("call")
    def inline(build: Builder, call: Op) -> Op | None:
        if call not in chosen:
            return None
        result = expand(build, call.attr, call.args)
        return build.op("inlined", result, *call.args, attr=call.attr) if call in remembered else result

    if chosen:
        Rewriter(inline).run(region)
    if any(any(ops(callee.body, "call")) for callee in {call.attr for call in chosen}):
        inline_calls(region)


def outline_cold_calls(region: Region) -> None:
    """Runs once loops have their vector forms."""
    cold = list(_cold_loops(region, is_nested=False))
    copies = Counter(op.attr for loop in cold for op in ops(loop.body, "inlined"))
    if not copies:
        return
    shared = {callee for callee, count in copies.items() if _is_worth_sharing(callee, count)}
    shared.update(call.attr for call in ops(region, "call"))
    for loop in cold:
        if marks := [op for op in ops(loop.body, "inlined") if op.attr in shared]:
            outputs = carried_cells(loop.body)
            for op in marks:
                op.become("call", op.args[1:], op.attr)
            remove_dead(loop.body, outputs)


def _calls(region: Region, nest: Nest) -> Iterator[tuple[Op, Nest]]:
    for node in region:
        if isinstance(node, Op) and node.code == "call":
            yield node, nest
        for part in regions(node):
            yield from _calls(part, (*nest, node) if isinstance(node, For | Loop) else nest)


def _can_stay(callee: Function) -> bool:
    numbers = (*FLOATS, Kind.BOOL, Kind.INT)
    return callee.effects.pure and callee.kind in (*FLOATS, Kind.BOOL) and set(callee.takes) <= set(numbers)


def _is_worth_sharing(callee: Function, copies: int) -> bool:
    return (copies - 1) * callee.size >= _LEAST_SAVING


def _cold_loops(region: Region, is_nested: bool) -> Iterator[For]:
    """Innermost ones only: however few iterations a loop around others has, each may be long."""
    for node in region:
        if isinstance(node, For) and is_innermost(node):
            yield from [node] * _is_cold(node, is_nested)
        else:
            for part in regions(node):
                yield from _cold_loops(part, is_nested or isinstance(node, For | Loop))


def _is_cold(loop: For, is_nested: bool) -> bool:
    if loop.schedule.cold:  # It is about to raise, unless an index counts from the end.
        return {op.code for op in ops(loop.body, "check", "likely")} == {"check"}
    # Rows that are too short for the lanes would be all remainder, and a failed guard leaves it everything.
    return bool(loop.schedule.lanes) and not is_nested and not loop.verdict.guard
