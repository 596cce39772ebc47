"""Makes functions, each with a summary of its effects, so that a pass treats a call as it does any op."""

from collections.abc import Sequence
from dataclasses import replace

from surefold.ir.attributes import Range
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Function, Kind, Loop, Op, Region
from surefold.ir.operations import const
from surefold.ir.walk import clone, effects_of, ops, walk

_INT64 = Range(-(2**63), 2**63 - 1)


def parameter(kind: Kind, bounds: Range = _INT64) -> Op:
    """Callers must keep an integer argument within the bounds."""
    if kind is not Kind.INT:
        return Op("parameter", kind)
    made = Op("parameter", kind, attr=bounds)
    made.lo, made.hi = bounds
    return made


def function(
    name: str, parameters: Sequence[Op], body: Region, result: Op | None, never_raises: bool = False
) -> Function:
    """The body uses no value, cell or fold from outside it. `never_raises` vouches that it always returns."""
    nodes = list(walk(body))
    # Limits are placed later, so any integer may yet overflow. Any loop may be interrupted.
    risky = any(isinstance(n, For | Loop) or (isinstance(n, Op) and n.kind is Kind.INT) for n in nodes)
    inside = effects_of(body)
    effects = replace(
        inside,
        reads_cell=False,
        writes_cell=False,
        reads_fold=False,
        writes_fold=False,
        may_raise=not never_raises and (risky or inside.may_raise),
        in_order=inside.in_order or inside.touches_memory,  # Which elements it touches is not known.
        guarded=True,  # A call is too costly to make where the program would not.
    )
    kinds = tuple(op.kind for op in parameters), result.kind if result else Kind.VOID
    size = len(nodes) + sum(call.attr.size for call in ops(body, "call"))
    return Function(name, *kinds, effects, size, tuple(parameters), body, result)


def expand(build: Builder, callee: Function, arguments: Sequence[Op]) -> Op:
    """Builds a copy of the body, at the builder's place in the source. Gives its result, or a dummy."""
    values = dict(zip(callee.parameters, arguments, strict=True))
    state = {op.attr for op in ops(callee.body) if op.effects.writes_cell or op.effects.writes_fold}
    copy = clone(callee.body, values, {own: replace(own) for own in state})
    for node in walk(copy):
        if isinstance(node, Op | For | Loop):
            node.span = build.span
    build.region += copy
    return values.get(callee.result, callee.result) if callee.result else const(False)
