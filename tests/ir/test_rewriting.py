"""The driver of local rewrites, and the removal of code that never runs."""

import pytest

from surefold.ir.builder import Builder
from surefold.ir.functions import parameter
from surefold.ir.nodes import Block, Cell, Exit, Fault, For, If, Kind, Op
from surefold.ir.operations import const
from surefold.ir.rewriting import Rewriter, pattern
from surefold.ir.verifier import verify
from surefold.ir.walk import carried_cells, ops
from surefold.transforms.scalar.dead_code import remove_dead

N, FLAG = parameter(Kind.INT), parameter(Kind.BOOL)
FAULT = Fault("raise", "ValueError", "")


@pattern("mul")
def doubling(build, op):
    return build.op("add", op.args[0], op.args[0]) if op.args[1].attr == 2 else None


@pattern("mul", "neg")
def _to_zero(build, op):
    return const(0)


def test_every_use_at_any_depth_gets_the_new_value():
    build = Builder(span="here")
    twice = build.op("mul", N, 2)
    build.add(loop := For(Op("index", Kind.INT), const(0), twice, []))
    with build.into(loop.body):
        build.op("keep", build.op("mul", twice, 2))
        build.op("keep", build.op("mul", twice, 3))
    assert Rewriter(doubling).run(build.region)
    verify(build.region, frozenset([N]))
    outer, inner = ops(build.region, "add")
    assert loop.stop is outer and inner.args == (outer, outer) and inner.span == "here"
    assert not Rewriter(doubling).run(build.region)


def test_the_first_pattern_that_applies_wins():
    rewriter, build = Rewriter(doubling, _to_zero), Builder()
    assert [each.name for each in rewriter.patterns] == ["doubling", "to_zero"]
    made = [rewriter.rewritten(build, Op("mul", Kind.INT, (N, const(factor)))) for factor in (2, 3)]
    assert [op.code for op in made] == ["add", "const"]
    assert rewriter.rewritten(build, Op("abs", Kind.INT, (N,))) is None


def test_a_pattern_for_no_operation_is_refused():
    with pytest.raises(AssertionError, match="multiply"):
        pattern("multiply")


def failing():
    return [Op("check", Kind.VOID, (const(False),), FAULT)]


def leaving(block):
    block.body = [If(FLAG, [Exit(block)], []), *failing()]
    return [block]


@pytest.mark.parametrize(
    ("before", "is_reached"),
    [
        (failing(), False),
        ([If(FLAG, failing(), failing())], False),
        ([Block(failing())], False),
        ([If(FLAG, failing(), [])], True),
        (leaving(Block([])), True),
        ([For(Op("index", Kind.INT), const(0), N, failing())], True),
    ],
)
def test_what_follows_a_certain_failure_is_dropped(before, is_reached):
    build = Builder(before)
    build.op("report", attr=FAULT)
    remove_dead(build.region)
    assert any(ops(build.region, "report")) == is_reached and any(ops(build.region, "check"))


def test_a_cell_is_not_carried_for_being_unset_on_a_path_that_fails():
    cell, build = Cell(Kind.INT), Builder()
    build.add(If(FLAG, [Op("set", Kind.VOID, (N,), cell)], failing()))
    build.op("keep", build.get(cell))
    assert carried_cells(build.region) == []
