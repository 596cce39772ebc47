"""`u < exp(a)`, the test of a Metropolis step, is nearly always settled by a rough logarithm of `u`.

That does not wait for `a`, so the next step can start sooner. Close calls still compute the exponential.
"""

import math
import sys

from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, For, If, Kind, Loop, Node, Op, Region
from surefold.ir.operations import const
from surefold.ir.walk import carried_cells, ops, regions, substitute, users
from surefold.transforms.scalar.dead_code import remove_dead

_MOST_SHORTFALL = 0.0861  # By how much log2(1 + f) can exceed f, for f from 0 to 1.
_OFFSET = (_MOST_SHORTFALL / 2 - 1023) * math.log(2)
_MARGIN = 0.55 * _MOST_SHORTFALL * math.log(2)


def compare_logarithms(body: Region) -> None:
    if any(op.attr.name == "exp.float64" for op in ops(body, "inlined")):
        outcomes: dict[Op, Op] = {}
        _visit(body, users(body), outcomes, is_hot=False)
        if outcomes:
            substitute(body, outcomes)
            remove_dead(body)


def _visit(region: Region, used: dict[Op, list[Node]], outcomes: dict[Op, Op], is_hot: bool) -> None:
    build = Builder()
    for node in region:
        for part in regions(node):
            _visit(part, used, outcomes, _runs_scalar(node) if isinstance(node, For | Loop) else is_hot)
        if is_hot and isinstance(node, Op) and node.code in ("lt", "le"):
            powers = [a for a in node.args if a.code == "inlined" and a.attr.name == "exp.float64"]
            if len(powers) == 1 and used[powers[0]] == [node]:
                build.span = node.span
                outcomes[node] = _compared(build, node, powers[0])
        build.add(node)
    region[:] = build.region


def _runs_scalar(loop: For | Loop) -> bool:
    return isinstance(loop, Loop) or not loop.schedule.lanes or bool(carried_cells(loop.body))


def _compared(build: Builder, comparison: Op, power: Op) -> Op:
    """A float's bits, read as an integer, are a scaled logarithm of it, to within `_MOST_SHORTFALL`."""
    is_right, exponent = comparison.args[1] is power, power.args[1]
    other, outcome = comparison.args[not is_right], Cell(Kind.BOOL)
    encoding = build.op("bits", other)
    encoding.lo, encoding.hi = 0, 2**64 - 1
    scaled = build.op("mul", build.op("to_float", encoding, kind=Kind.F64), const(math.log(2) / 2**52))
    gap = build.op("sub", exponent, build.op("add", scaled, const(_OFFSET)))
    is_normal = build.op(
        "and", build.op("le", const(sys.float_info.min), other), build.op("lt", other, const(math.inf))
    )
    is_clear = build.op("and", is_normal, build.op("lt", const(_MARGIN), build.op("abs", gap)))
    branch = If(build.op("likely", is_clear), [], [])
    with build.into(branch.then):
        build.set(outcome, build.op("lt", *((const(0.0), gap) if is_right else (gap, const(0.0)))))
    with build.into(branch.otherwise):
        exact = build.op("call", exponent, attr=power.attr)
        build.set(outcome, build.op(comparison.code, *((other, exact) if is_right else (exact, other))))
    build.add(branch)
    return build.get(outcome)
