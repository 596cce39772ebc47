"""Calls of pure functions. A module defines a function once for each lane width at which it is called."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from surefold.backend.llvm.context import ELEMENTS, Context, Spaced, Step, Unit
from surefold.backend.llvm.writer import Value, bits_of, constant, type_of
from surefold.ir.nodes import Function, Kind, Op, Region
from surefold.ir.operations import FLOATS
from surefold.transforms.functions.bodies import scalar_body, vector_body


def call(c: Context, op: Op, emit_region: Callable[[Context, Region], None]) -> Value:
    lanes, unit = c.lanes(op), replace(c.unit, region=emit_region)  # No device treats a pure body specially.
    arguments = [c.read(arg, lanes, 64) for arg in op.args]
    if any(arg.kind is Kind.INT for arg in op.args):
        c.settle()
    if lanes:  # What an idle lane holds might be out of bounds, or lead down a slow path.
        idle = (own.lo if own.kind is Kind.INT else 1 for own in op.attr.parameters)
        arguments = list(map(c.blend, arguments, idle))
    if lanes and not all(kind in FLOATS for kind in (op.kind, *op.attr.takes)):
        return _lane_by_lane(c, unit, op.attr, arguments)
    return _call(c, unit, op.attr, arguments, lanes)


def _call(c: Context, unit: Unit, callee: Function, arguments: Sequence[Value], lanes: int) -> Value:
    names = unit.functions
    if (callee, lanes) not in names:
        name = f"sf.{len(names)}.{re.sub(r'[^A-Za-z0-9]', '_', callee.name)}" + f".v{lanes}" * bool(lanes)
        names[callee, lanes], unit.module.globals[name] = name, ""
        _define(unit, name, callee, arguments, lanes)
    return c.f.call(names[callee, lanes], arguments, ELEMENTS[callee.kind], lanes)


def _lane_by_lane(c: Context, unit: Unit, callee: Function, arguments: Sequence[Value]) -> Value:
    f, lanes = c.f, arguments[0].lanes
    results = f.variable(constant(0, ELEMENTS[callee.kind], lanes))
    with f.count(constant(0), constant(lanes)) as lane:
        result = _call(c, unit, callee, [f.extract(value, lane) for value in arguments], 0)
        f.set(results, f.insert(f.get(results), result, lane))
    return f.get(results)


class _PureContext(Context):
    def spend(self, instructions: Value | float, poll: bool = True) -> None:
        """A function that cannot raise ends soon, and has no call context to poll."""


def _define(unit: Unit, name: str, callee: Function, models: Sequence[Value], lanes: int) -> None:
    given = [model._replace(text=f"%a{position}") for position, model in enumerate(models)]
    signature = f"{type_of(ELEMENTS[callee.kind], lanes)} @{name}({', '.join(map(str, given))})"
    # Vector code may reload its constants, which counts as reading memory.
    traits = "noinline nounwind willreturn" + " memory(none)" * (not lanes)
    c = _PureContext(unit, f"internal {signature} {traits}")
    if lanes:
        _try_in_lanes(c, callee, given)
        c.f.end(f"ret {_lane_by_lane(c, unit, callee, given)}")
    else:
        body, result = scalar_body(callee)
        c.values.update(zip(callee.parameters, given, strict=True))
        c.region(body)
        c.f.end(f"ret {c.read(result)}")


def _try_in_lanes(c: Context, callee: Function, given: Sequence[Value]) -> None:
    """One vector step, which returns unless a lane needs a rare path. LLVM keeps its arrays in registers."""
    if not (form := vector_body(callee, c.unit.processor.vectors)):
        return
    f, width, element = c.f, given[0].lanes, ELEMENTS[callee.kind]
    for address, value in zip(form.arguments, given, strict=True):
        c.values[address] = f.stack(width * value.bits // 8)
        f.store(c.values[address], value)
    c.values[form.out] = f.stack(width * bits_of(element) // 8)
    c.step, f.mask_bits = Step(form.lanes, width, abandon=f.label()), form.lanes.bits
    c.spaced[form.lanes.index] = Spaced(constant(0), constant(1))
    c.region(form.lanes.prologue)
    c.region(form.lanes.body)
    c.settle()
    f.end(f"ret {f.load(c.values[form.out], element, width)}")
    f.at(c.step.abandon)
    c.step = None
