"""Elementary functions are translated once for each type and then copied, which is many times quicker."""

from dataclasses import replace

from surefold.frontend.context import Context
from surefold.frontend.values.conversions import number_of, unknown
from surefold.frontend.values.model import Index, Number, from_parts, parts
from surefold.ir.nodes import For, Loop, Op, Region
from surefold.ir.walk import clone, ops, walk

_SKETCHED_COST = 30
_templates: dict[tuple[str, str], tuple[Region, list[Op], Index]] = {}


def elementary(cx: Context, name: str, *numbers: Number) -> Number:
    """A function of `library.elementary`, on floats of one type."""
    dtype, weak = numbers[0].dtype, numbers[0].weak
    if cx.sketched is not None:
        cx.sketched += _SKETCHED_COST  # None of them raises or reads memory, so there is no more to learn.
        return unknown(dtype, weak)
    if (name, dtype) not in _templates:
        parameters = [unknown(dtype) for _ in numbers]
        with cx.trial() as region:
            result = number_of(cx, cx.library(f"elementary.{name}", *parameters))
        _templates[name, dtype] = region, [parts(p)[0] for p in parameters], parts(result)
    region, placeholders, results = _templates[name, dtype]
    values = dict(zip(placeholders, (parts(number)[0] for number in numbers), strict=True))
    cells = {op.attr for op in ops(region, "set")}
    copy = clone(region, values, {cell: replace(cell) for cell in cells})
    for node in walk(copy):
        cx.spend(1)
        if isinstance(node, Op | For | Loop):
            node.span = cx.span
    cx.region += copy
    return from_parts(tuple(values.get(op, op) for op in results), dtype, weak)
