"""The registry of operations, and what the builder, the verifier and the passes make of it."""

import ast
from pathlib import Path
from unittest import mock

import pytest

import surefold
from surefold.ir.attributes import Access, Fit
from surefold.ir.builder import Builder
from surefold.ir.effects import Effects
from surefold.ir.functions import parameter
from surefold.ir.nodes import Cell, Fault, For, Kind, Memory, Op, Order, Program
from surefold.ir.operations import const, evaluate, verify_op
from surefold.ir.registry import OPERATIONS, define
from surefold.ir.walk import ops
from surefold.prove.prover import prove
from surefold.transforms.parallel.threads import choose_threads
from surefold.transforms.scalar.simplify import simplify

FAULT = Fault("overflow", "OverflowError", "")
INT, FLOAT, FLAG = (parameter(kind) for kind in (Kind.INT, Kind.F64, Kind.BOOL))


def array(build):
    address = build.op("input", kind=Kind.ADDRESS, attr=(0,))
    return build.op("buffer", address, 1000, 8, attr=Memory("x", "float64", "input", slot=0))


def _spelt_as_opcodes(tree):
    """Strings that are compared with some `.code`, or given to something that takes an opcode."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and getattr(node.left, "attr", None) == "code":
            places = [part for side in node.comparators for part in getattr(side, "elts", [side])]
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            places = node.args[:1] if name in ("op", "Op", "become") else node.args[1:] * (name == "ops")
        else:
            continue
        yield from (p.value for p in places if isinstance(p, ast.Constant) and isinstance(p.value, str))


def test_the_compiler_misspells_no_opcode():
    root, spelt = Path(surefold.__file__).parent, set()
    for folder in ("ir", "analysis", "prove", "transforms", "backend", "frontend", "driver"):
        for path in (root / folder).rglob("*.py"):
            spelt.update((path.name, code) for code in _spelt_as_opcodes(ast.parse(path.read_text())))
    assert len({code for _, code in spelt}) > 40
    assert [found for found in spelt if found[1] not in OPERATIONS] == []


def test_an_unknown_opcode_is_refused_where_it_is_used():
    with pytest.raises(KeyError, match="stor"):
        Op("stor", Kind.VOID)
    with pytest.raises(AssertionError, match="stor"):
        ops([], "load", "stor")


def test_kinds_and_attributes_come_from_the_registry():
    build = Builder()
    load = build.op("load", array(build), INT)
    assert (load.kind, load.attr) == (Kind.F64, Access())
    assert build.op("select", FLAG, FLOAT, load).kind is Kind.F64
    assert build.get(Cell(Kind.F32)).kind is Kind.F32
    fitted = build.op("fit", INT, attr=((0, 9), FAULT))
    assert isinstance(fitted.attr, Fit) and fitted.attr.range == (0, 9)
    for op in build.region:
        verify_op(op)
    with pytest.raises(AssertionError, match="must be told its kind"):
        build.op("to_float", INT)


def test_an_ill_formed_op_is_refused():
    buffer = array(Builder())
    for op in (
        Op("add", Kind.INT, (INT, FLOAT)),
        Op("add", Kind.F64, (INT, INT)),
        Op("add", Kind.BOOL, (FLAG, FLAG)),
        Op("sqrt", Kind.F64, (FLOAT, FLOAT)),
        Op("wrap", Kind.INT, (INT,)),
        Op("load", Kind.F64, (buffer, INT, INT)),
        Op("load", Kind.F64, (buffer, INT), "whole"),
        Op("store", Kind.VOID, (buffer, INT, INT)),
        Op("set", Kind.VOID, (INT,), Cell(Kind.F64)),
        Op("check", Kind.VOID, (), FAULT),
    ):
        with pytest.raises(AssertionError, match=op.code):
            verify_op(op)


@pytest.mark.parametrize(
    "code", [c for c, o in OPERATIONS.items() if o.fold and "T T ->" in o.signature.text]
)
def test_the_stated_algebra_agrees_with_folding(code):
    operation = OPERATIONS[code]
    for a in (-7, 1, 12):
        assert not operation.commutative or evaluate(code, [a, 5]) == evaluate(code, [5, a])
        assert operation.right_identity is None or evaluate(code, [a, operation.right_identity]) == a
        assert not operation.absorbs_zero or evaluate(code, [a, 0]) == 0
        assert not operation.idempotent or evaluate(code, [a, a]) == a
        assert operation.on_equal is None or evaluate(code, [a, a]) == operation.on_equal
        assert not operation.modular or evaluate(code, [a + 256, 5]) % 256 == evaluate(code, [a, 5]) % 256


def test_the_builder_folds_integers_but_keeps_what_nan_would_change():
    build = Builder()
    assert build.op("wrap", 300, attr=(0, 255)).attr == 44
    assert build.op("add", 0, INT) is INT and build.op("le", INT, INT).attr is True
    assert build.region == []
    assert [build.op(code, FLOAT, FLOAT).code for code in ("sub", "eq")] == ["sub", "eq"]
    assert build.op("floordiv", 1, 0).code == "floordiv"


@pytest.fixture
def shuffle():
    """An operation that no pass has heard of."""
    with mock.patch.dict(OPERATIONS):
        define("shuffle", "buffer -> void", "", effects=Effects(reads_memory=True, writes_memory=True))
        yield "shuffle"


def test_a_new_write_is_neither_dropped_nor_merged_nor_passed(shuffle):
    build = Builder()
    x = array(build)
    for word in range(3):
        build.op("result", build.op("load", x, 0), attr=(word, False))
        if word == 0:
            build.op(shuffle, x)
            build.op(shuffle, x)
    simplify(build.region, late=True)
    assert [op.code for op in ops(build.region, "load", shuffle)] == ["load", shuffle, shuffle, "load"]


@pytest.mark.parametrize("order", [Order.SERIAL, Order.TRUSTED])
def test_a_loop_around_a_new_write_keeps_its_order(shuffle, order):
    build = Builder()
    x, loop = array(build), For(Op("index", Kind.INT), const(0), const(1000), [], order)
    build.add(loop)
    Builder(loop.body).op(shuffle, x)
    prove(Program("f", build.region, None, 0), strict=False)
    choose_threads(build.region)
    assert not loop.verdict.independent and not loop.schedule.threaded
