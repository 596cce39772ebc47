"""Rewrites a `prange` so that the variables which it only seems to carry no longer keep it in order."""

import dataclasses

from surefold.analysis.carried import Selection, best_value, copies_of, last_value
from surefold.analysis.intervals import INT64, within
from surefold.analysis.loops import LoopInfo
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, If, Kind, Memory, Op, Region, Verdict
from surefold.ir.operations import FLOATS, const, item_size
from surefold.ir.versioning import insert_before
from surefold.ir.walk import carried_cells, is_innermost, ops, regions

_MOST_BLOCKS = 128
_LEAST_BLOCK = 1024  # Iterations, if each is short.


def selections(info: LoopInfo, loop: For) -> tuple[list[Selection], list[Cell]]:
    """The carried variables that blocks of iterations can work on separately, and then the others."""
    cells = [cell for cell in carried_cells(loop.body) if cell.kind is not Kind.ADDRESS]
    last = {cell: last_value(info, loop, cell) for cell in cells}
    best = [each for cell in cells if not last[cell] and (each := best_value(info, loop, cell))]
    grouped = [cell for selection in best for cell in selection.cells]
    if len(grouped) != len(set(grouped)) or any(not last.get(c) for s in best for c in s.cells[1:]):
        best, grouped = [], []
    found = [*best, *(each for cell, each in last.items() if each and cell not in grouped)]
    taken = {cell for selection in found for cell in selection.cells}
    return found, [cell for cell in carried_cells(loop.body) if cell not in taken]


def is_read_afterwards(info: LoopInfo, loop: For, cell: Cell) -> bool:
    readers = (op for same in info.with_code.values() for op in same if op.effects.reads_cell)
    return any(op.attr is cell and loop not in info.enclosing[op] for op in readers)


def reset_each_iteration(home: Region, loop: For, cell: Cell) -> None:
    before, top = Builder(span=loop.span), Builder(span=loop.span)
    top.set(cell, before.get(cell))
    insert_before(home, loop, before.region)
    loop.body[:0] = top.region


def split_into_blocks(home: Region, loop: For, found: list[Selection]) -> None:
    """Each block of iterations starts from the variables' first values. Their results are merged in order."""
    before, after = Builder(span=loop.span), Builder(span=loop.span)
    count = before.op("sub", before.op("max", loop.stop, loop.start), loop.start)
    least = _LEAST_BLOCK if is_innermost(loop) else 1
    size = before.op("max", _ceiling(before, count, const(_MOST_BLOCKS)), least)
    size = before.op("assume", size, attr=(least, 2**58))
    blocks = before.op("assume", _ceiling(before, count, size), attr=(0, _MOST_BLOCKS))
    verdict = Verdict(independent=True, guard=loop.verdict.guard)
    outer = dataclasses.replace(
        loop, index=Op("index", Kind.INT), start=const(0), stop=blocks, body=[], name=None, verdict=verdict
    )
    merging = For(Op("index", Kind.INT), const(0), blocks, [], span=loop.span)
    top, bottom, merge = Builder(span=loop.span), Builder(span=loop.span), Builder(merging.body, loop.span)
    _narrow(top, loop, outer.index, size)
    for selection in found:
        firsts = [before.get(cell) for cell in selection.cells]
        own = [_renamed(loop.body, cell) for cell in selection.cells]
        if _needs_flag(selection):
            own.append(_flag_changes(loop.body, own[-1]))
            firsts.append(const(False))
        results = []
        for cell, first in zip(own, firsts, strict=True):
            top.set(cell, first)
            buffer = _results(before, cell)
            bottom.op("store", buffer, outer.index, bottom.get(cell))
            value = merge.op("load", buffer, merging.index)
            is_word = buffer.attr.dtype == "int64"
            results.append(merge.op("assume", value, attr=(cell.lo, cell.hi)) if is_word else value)
        _merge(merge, selection, results)
    outer.body = [*top.region, loop, *bottom.region]
    after.add(merging)
    insert_before(home, loop, before.region)
    home[home.index(loop)] = outer
    position = home.index(outer) + 1
    while position < len(home) and getattr(home[position], "code", "") == "total":
        position += 1
    home[position:position] = after.region


def _ceiling(build: Builder, count: Op, size: Op) -> Op:
    return build.op("add", build.op("floordiv", build.op("sub", count, 1), size), 1)


def _narrow(build: Builder, loop: For, block: Op, size: Op) -> None:
    lo, hi = max(loop.index.lo, INT64[0]), min(loop.index.hi + 1, INT64[1])
    bounds = (lo, hi) if lo <= hi else INT64
    first = build.op("assume", build.op("add", loop.start, build.op("mul", block, size)), attr=bounds)
    length = build.op("min", build.op("sub", loop.stop, first), size)
    loop.start, loop.stop = first, build.op("assume", build.op("add", first, length), attr=bounds)


def _renamed(body: Region, cell: Cell) -> Cell:
    own = dataclasses.replace(cell)
    for op in ops(body, "get", "set"):
        op.attr = own if op.attr is cell else op.attr
    return own


def _results(build: Builder, cell: Cell) -> Op:
    dtype = cell.kind.value
    if cell.kind is Kind.INT:
        dtype = "int64" if cell.lo <= cell.hi and within((cell.lo, cell.hi), INT64) else "int128"
    memory = Memory(cell.name, dtype, "fresh")
    address = build.op("allocate", _MOST_BLOCKS * item_size(dtype), attr=(memory, False))
    return build.op("buffer", address, _MOST_BLOCKS, item_size(dtype), attr=memory)


def _needs_flag(selection: Selection) -> bool:
    """Whether the result of a block that changed nothing could be taken for a winner, to some effect."""
    if not selection.rule:
        return True
    return not selection.rule.strict and (len(selection.cells) > 1 or selection.cells[0].kind in FLOATS)


def _merge(build: Builder, selection: Selection, results: list[Op]) -> None:
    wins = results[-1] if _needs_flag(selection) else const(True)
    if rule := selection.rule:
        pair = [build.get(selection.cells[0]), results[0]]
        pair = [build.op("from_bool", key) if key.kind is Kind.BOOL else key for key in pair]
        wins = build.op(
            "and", wins, build.op("lt" if rule.strict else "le", *pair[:: 1 if rule.greater else -1])
        )
    with build.into([]) as taken:
        for cell, value in zip(selection.cells, results, strict=False):
            build.set(cell, value)
    build.add(If(wins, taken, []))


def _flag_changes(body: Region, cell: Cell) -> Cell:
    """Adds a bool that goes wherever the variable's value goes, and is set when that value is a new one."""
    holders = copies_of(body, cell)
    flags = {each: Cell(Kind.BOOL) for each in holders if isinstance(each, Cell)}
    changed: dict[Op, Op] = {}

    def flag(build: Builder, op: Op) -> Op:
        if op.code == "get":
            return build.get(flags[op.attr])
        first, second = (changed.get(arg, const(True)) for arg in op.args[-2:])
        if op.code == "select":
            return build.op("select", op.args[0], first, second)
        # An operand that is new and settles the result makes it new; otherwise it is the other operand.
        settles = [arg if op.code == "or" else build.op("not", arg) for arg in op.args]
        by_first = build.op("and", first, build.op("or", settles[0], second))
        return build.op("or", by_first, build.op("and", second, settles[1]))

    def visit(region: Region) -> None:
        build = Builder()
        for node in region:
            build.add(node)
            if isinstance(node, Op) and node in holders:
                changed[node] = flag(build, node)
            elif isinstance(node, Op) and node.code == "set" and node.attr in flags:
                build.set(flags[node.attr], changed.get(node.args[0], const(True)))
            for part in regions(node):
                visit(part)
        region[:] = build.region

    visit(body)
    return flags[cell]
