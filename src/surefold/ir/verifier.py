"""Checks that a program is well formed. The tests run this between passes."""

from surefold.ir.nodes import Block, Exit, For, If, Kind, Op, Region
from surefold.ir.operations import COMPARISONS, EFFECTS, GUARDED, PURE, extents, indices, kind_of
from surefold.ir.walk import operands, regions

_SAME_KIND = {
    "add",
    "sub",
    "mul",
    "div",
    "min",
    "max",
    "and",
    "or",
    "xor",
    "floordiv",
    "mod",
    "copysign",
    "fma",
}


def verify(region: Region, visible: frozenset[object] = frozenset()) -> None:
    seen = set(visible)
    for node in region:
        for value in operands(node):
            assert value.code == "const" or value in seen, (
                f"{value} ({value.code}) is used outside its region"
            )
        if isinstance(node, Op):
            _verify_op(node)
            seen.add(node)
        elif isinstance(node, Exit):
            assert node.block in seen and node is region[-1], "an exit is misplaced"
        elif isinstance(node, If):
            assert node.condition.kind is Kind.BOOL, "a condition is not a bool"
        scope = (
            {node} if isinstance(node, Block) else {node.index} if isinstance(node, For) else set[object]()
        )
        for inner in regions(node):
            verify(inner, frozenset(seen | scope))


def _verify_op(op: Op) -> None:
    kinds = [a.kind for a in op.args]
    assert op.code in PURE or op.code in GUARDED or op.code in EFFECTS, f"unknown code {op.code}"
    if op.code in _SAME_KIND:
        assert set(kinds) == {op.kind}, f"{op.code} mixes {kinds}"
    elif op.code in COMPARISONS:
        assert kinds[0] is kinds[1], f"{op.code} mixes {kinds}"
    elif op.code == "select":
        assert kinds == [Kind.BOOL, op.kind, op.kind], f"select mixes {kinds}"
    elif op.code in ("set", "open", "fold"):
        assert kinds == [op.attr.kind], f"{op.code} puts {kinds} in {op.attr.kind}"
    elif op.code == "check":
        assert kinds[0] is Kind.BOOL, "a check is not of a bool"
    elif op.code in ("load", "store"):
        assert [i.kind for i in indices(op)] == [Kind.INT] * len(extents(op.args[0])), "wrong indices"
        stored = op.kind if op.code == "load" else kinds[-1]
        assert stored is kind_of(op.args[0].attr.dtype), f"{op.code} of {stored} in {op.args[0].attr.dtype}"
