"""A planned program to an LLVM module: one rule for each kind of node and operation, at any width."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from surefold.analysis.intervals import within
from surefold.backend import column_items
from surefold.backend.llvm import calls, control, floats, heap, integers, memory, packing, recursion
from surefold.backend.llvm.accumulators import in_turn
from surefold.backend.llvm.context import CONTEXT, Context, Unit
from surefold.backend.llvm.cpu import Processor
from surefold.backend.llvm.sums import accumulator
from surefold.backend.llvm.writer import Module, Value
from surefold.ir.nodes import Attempt, Block, Exit, For, If, Kind, Loop, Op, Program, Region
from surefold.ir.operations import COMPARISONS
from surefold.support.abi import ENTRY, WORD, Site

_INPUTS, _RESULTS = Value("ptr", "%inputs"), Value("ptr", "%results")


def emit(program: Program, processor: Processor) -> tuple[str, tuple[Site, ...]]:
    module = Module()
    unit = Unit(
        module,
        processor,
        emit_region,
        memory.alias_notes(module, program.body),
        memory.stack_allocations(program.body),
        stacked_if_small=memory.stacked_if_small(program.body),
    )
    c = Context(unit, f"i64 @{ENTRY}(ptr %context, ptr noalias %inputs, ptr noalias %results) nounwind")
    c.region(program.body)
    c.finish()
    return str(module), tuple(unit.sites)


def emit_region(c: Context, region: Region) -> None:
    with ExitStack() as narrowed:
        for position, node in enumerate(region):
            c.locate(node)
            if not isinstance(node, Op):
                _NODES[type(node)](c, node)
                if c.step and c.step.lanes.uniformity.diverges(node):
                    narrowed.enter_context(control.after_exits(c, region, position))
            elif c.step and node in c.step.lanes.uniformity.steps:
                c.spaced[node] = integers.spaced(c, node)
            else:
                rule = _OPERATIONS.get(node.code) or (
                    integers.integer if node.kind is Kind.INT else floats.plain
                )
                value = rule(c, node)
                if value:
                    c.values[node] = value


def _input(c: Context, op: Op) -> Value:
    address = c.f.offset(_INPUTS, WORD * op.attr.word)
    if op.kind is Kind.BOOL:
        return c.f.compare("ne", c.f.load(address, "i64"), 0)
    if op.kind is Kind.F32:
        return c.f.cast("fptrunc", c.f.load(address, "double"), "float")
    return c.f.load(address, c.element(op, 0))


def _result(c: Context, op: Op) -> None:
    (word, two_words), value = op.attr, op.args[0]
    one_word = value.kind in (Kind.INT, Kind.ADDRESS) and not two_words
    c.f.store(c.f.offset(_RESULTS, WORD * word), c.word(value) if one_word else c.boxed(value))


def _set(c: Context, op: Op) -> None:
    cell, source, slot = op.attr, op.args[0], c.slot(op.attr)
    value = c.read_for(source, cell, slot.lanes)
    if cell.kind is Kind.INT and cell.lo == 0 and cell.hi in (2**8 - 1, 2**16 - 1, 2**32 - 1):
        wrapped = not within((source.lo, source.hi), (cell.lo, cell.hi))
        value = c.f.binary("and", value, cell.hi) if wrapped else value
    if c.step and c.mask and op not in c.step.unblended:
        value = c.blend(value, c.f.get(slot))
    c.f.set(slot, value)


def _get(c: Context, op: Op) -> Value:
    value = c.f.get(c.slot(op.attr))
    # An arm that is not taken may read a variable that was never set, and LLVM must not reason from that.
    return held(c, op, c.f.new(f"freeze {value}", value.element) if c.predicate else value)


def held(c: Context, op: Op, value: Value) -> Value:
    """A cell's or a fold's value, at the width of the op that reads it."""
    if op.kind is not Kind.INT:
        return value
    bounds = op.attr.lo, op.attr.hi
    if op.limit and not (c.step and op.code == "fold"):
        c.fail_if(integers.outside(c, value, bounds, op.limit), integers.overflow(op), op.span, ())
    return c.f.resize(value, c.bits((op.lo, op.hi), value.lanes), bounds[0] < 0)


def _open(c: Context, op: Op) -> None:
    c.accumulators[op.attr] = accumulator(c, op.attr)
    c.accumulators[op.attr].open(op.args[0])


def _fold(c: Context, op: Op) -> Value | None:
    value = c.step.sites[op]() if c.step and op in c.step.sites else c.accumulators[op.attr].add(op)
    return value and held(c, op, value)


def _check(c: Context, op: Op) -> None:
    c.fail_if(c.f.invert(c.read(op.args[0], c.lanes(op.args[0]))), op.attr, op.span, op.args[1:])


def _report(c: Context, op: Op) -> None:
    c.describe(op.attr, op.span, op.args, [])
    c.call_runtime("sf_report", traits="nounwind")


def _external(c: Context, op: Op) -> Value:
    args = [c.word(a) if a.kind is Kind.INT else c.read(a) for a in op.args[: op.attr.arity]]
    element = "i64" if op.kind is Kind.INT else c.element(op, 0)
    if op.attr.address:
        callee = f"inttoptr (i64 {op.attr.address} to ptr)"
        return c.f.new(f"call {element} {callee}({', '.join(map(str, args))}) nounwind", element, 0)
    # LLVM may not work out a C library's function itself, since its last bit could differ.
    traits = "nounwind nobuiltin" + " memory(none)" * (len(args) == len(op.args))
    return c.f.call(op.attr.name, args, element, traits=traits)


_NODES: dict[type, Callable[[Context, Any], None]] = {
    If: control.branch,
    Block: control.block,
    Exit: control.leave,
    Loop: lambda c, loop: (recursion if loop.recursion else control).repeat(c, loop),
    For: control.counted,
    Attempt: control.attempt,
}
_OPERATIONS: dict[str, Callable[[Context, Op], Value | None]] = {
    **dict.fromkeys(COMPARISONS, floats.comparison),
    "buffer": lambda c, op: None,  # Each access reads its parts.
    "input": _input,
    "call": lambda c, op: calls.call(c, op, emit_region),
    "inlined": lambda c, op: c.read(op.args[0], c.lanes(op)),
    "external": _external,
    "address_bits": lambda c, op: c.f.cast("ptrtoint", c.read(op.args[0]), "i64"),
    "workers": lambda c, op: c.f.call("sf_workers", [CONTEXT], "i64", traits="nounwind"),
    "has_room": recursion.has_room,
    "descend": recursion.descend,
    "ascend": recursion.ascend,
    **dict.fromkeys(("forget", "resume"), lambda c, op: None),
    "result": _result,
    "get": _get,
    "set": _set,
    "open": _open,
    "fold": _fold,
    "in_turn": in_turn,
    "total": lambda c, op: held(c, op, c.accumulators[op.attr].total()),
    "check": _check,
    "fit": integers.fit,
    "report": _report,
    "load": memory.load,
    "store": memory.store,
    "column_item": column_items.read,
    "in_one_chunk": column_items.in_one_chunk,
    "pack": packing.pack,
    "mark": packing.mark,
    "marked": packing.marked,
    "allocate": memory.allocate,
    "new": heap.new,
    "fetch": heap.fetch,
    "put": heap.put,
    **dict.fromkeys(("prefetch", "anticipate"), heap.prefetch),
    "retain": heap.retain,
    "rehash": heap.rehash,
    "adopt": heap.adopt,
}
