"""Appends nodes to a region, folding constants and identities as it goes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from surefold.ir.nodes import Cell, Fault, Kind, Node, Op, Region
from surefold.ir.operations import COMPARISONS, EFFECTS, FLOATS, const, evaluate, kind_of
from surefold.support.abi import Span

Operand = Op | int | bool

_RESULT_KINDS = {
    **dict.fromkeys(COMPARISONS, Kind.BOOL),
    **dict.fromkeys(("from_bool", "bits", "to_int", "fit"), Kind.INT),
    "allocate": Kind.ADDRESS,
    "buffer": Kind.BUFFER,
}
_COMMUTATIVE = {"add", "mul", "and", "or", "xor", "eq", "ne", "min", "max"}
_RIGHT_IDENTITY = {"add": 0, "sub": 0, "mul": 1, "or": 0, "xor": 0, "shl": 0, "shr": 0, "floordiv": 1}


class Builder:
    def __init__(self, region: Region | None = None, span: Span | None = None) -> None:
        self.region: Region = [] if region is None else region
        self.span = span

    @contextmanager
    def into(self, region: Region) -> Iterator[Region]:
        outer, self.region = self.region, region
        try:
            yield region
        finally:
            self.region = outer

    def add(self, node: Node) -> None:
        self.region.append(node)

    def op(self, code: str, *operands: Operand, kind: Kind | None = None, attr: Any = None) -> Op:
        """`kind` is needed only by "input", "to_float", "from_bits" and a prefix "fold"."""
        args = tuple(a if isinstance(a, Op) else const(a) for a in operands)
        if code in _COMMUTATIVE and args[0].code == "const":
            args = args[::-1]
        kind = kind or _result_kind(code, args, attr)
        return self._known(code, kind, args, attr) or self.place(Op(code, kind, args, attr, self.span))

    def place(self, op: Op) -> Op:
        self.region.append(op)
        return op

    def get(self, cell: Cell) -> Op:
        return self.op("get", attr=cell)

    def set(self, cell: Cell, value: Operand) -> None:
        self.op("set", value, attr=cell)

    def check(self, condition: Op, fault: Fault, *values: Operand) -> None:
        self.op("check", condition, *values, attr=fault)

    def _known(self, code: str, kind: Kind, args: tuple[Op, ...], attr: Any) -> Op | None:
        if not args:
            return None
        first, last = args[0], args[-1]
        if code == "fit" and first.code == "const" and attr[0][0] <= first.attr <= attr[0][1]:
            return first
        if code in EFFECTS:
            return None
        if all(a.code == "const" for a in args):
            value = evaluate(code, kind, [a.attr for a in args], attr)
            if value is not None:
                return const(value, kind)
        if code == "select":
            return args[1] if args[1] is last else args[2 - first.attr] if first.code == "const" else None
        if code == "to_float" and first.kind is kind:
            return first
        if code == "not" and first.code == "not":
            return first.args[0]
        if len(args) != 2 or first.kind in FLOATS:
            return None
        if first is last:
            same = {"and": first, "or": first, "min": first, "max": first, "sub": const(0)}
            return const(code in ("le", "eq")) if code in COMPARISONS else same.get(code)
        if last.code != "const":
            return None
        if _RIGHT_IDENTITY.get(code) == last.attr or (code == "offset" and last.attr == 0):
            return first
        if code in ("mul", "and") and last.attr == 0:
            return last
        if kind is Kind.BOOL and last.attr is True:
            return {"and": first, "or": last}.get(code)
        return None


def _result_kind(code: str, args: tuple[Op, ...], attr: Any) -> Kind:
    if code in _RESULT_KINDS:
        return _RESULT_KINDS[code]
    if code in EFFECTS:
        return Kind.VOID
    if code in ("get", "total"):
        return Kind(attr.kind)
    if code == "load":
        return kind_of(args[0].attr.dtype)
    return args[1 if code == "select" else 0].kind
