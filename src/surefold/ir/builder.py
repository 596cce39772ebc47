"""Appends nodes to a region, folding constants and identities as it goes."""

from typing import Any

from surefold.ir.nodes import Cell, Fault, Kind, Node, Op, Region
from surefold.ir.operations import FLOATS, const, evaluate
from surefold.ir.registry import OPERATIONS, Operation
from surefold.support.abi import Span

Operand = Op | int | bool


class Builder:
    def __init__(self, region: Region | None = None, span: Span | None = None) -> None:
        self.region: Region = [] if region is None else region
        self.span = span
        self.outer_regions: list[Region] = []

    def into(self, region: Region) -> "_Into":
        """Builds in that region, for a `with` block."""
        return _Into(self, region)

    def add(self, node: Node) -> None:
        self.region.append(node)

    def op(self, code: str, *operands: Operand, kind: Kind | None = None, attr: Any = None) -> Op:
        """`kind` is needed only where the signature leaves a choice, as that of "to_float" does."""
        operation = OPERATIONS[code]
        args: tuple[Op, ...] = operands  # type: ignore[assignment]
        for operand in operands:
            if type(operand) is not Op:
                args = tuple([a if isinstance(a, Op) else const(a) for a in operands])
                break
        if operation.commutative and args[0].code == "const":
            args = args[::-1]
        kind = kind or operation.signature.result(args, attr)
        return _known(operation, kind, args, attr) or self.place(Op(code, kind, args, attr, self.span))

    def place(self, op: Op) -> Op:
        self.region.append(op)
        return op

    def get(self, cell: Cell) -> Op:
        return self.op("get", attr=cell)

    def set(self, cell: Cell, value: Operand) -> None:
        self.op("set", value, attr=cell)

    def check(self, condition: Op, fault: Fault, *values: Operand) -> None:
        self.op("check", condition, *values, attr=fault)


class _Into:
    """A class, since `contextmanager` costs several times as much, and this is entered for every branch."""

    __slots__ = ("_build", "_region")

    def __init__(self, build: Builder, region: Region) -> None:
        self._build, self._region = build, region

    def __enter__(self) -> Region:
        build = self._build
        build.outer_regions.append(build.region)
        build.region = self._region
        return self._region

    def __exit__(self, *_: object) -> None:
        self._build.region = self._build.outer_regions.pop()


def _known(operation: Operation, kind: Kind, args: tuple[Op, ...], attr: Any) -> Op | None:
    """A constant or an operand that the op would equal."""
    if not args:
        return None
    code, first, last = operation.code, args[0], args[-1]
    if operation.fold and first.code == "const" and all(a.code == "const" for a in args):
        value = evaluate(code, [a.attr for a in args], attr)
        if value is not None:
            return const(value, kind)
    if code == "fit":
        (lo, hi), _ = attr
        return first if first.code == "const" and lo <= first.attr <= hi else None
    if code == "select":
        return args[1] if args[1] is last else args[2 - first.attr] if first.code == "const" else None
    if code == "inlined":
        return first if first.code == "const" else None
    if code == "to_float" and first.kind is kind:
        return first
    if code == "not" and first.code == "not":
        return first.args[0]
    if len(args) != 2 or first.kind in FLOATS:
        return None
    if first is last and operation.on_equal is not None:
        return const(operation.on_equal)
    if first is last:
        return first if operation.idempotent else None
    if last.code != "const":
        return None
    if operation.right_identity == last.attr:
        return first
    if operation.absorbs_zero and last.attr == 0:
        return last
    return {"and": first, "or": last}.get(code) if kind is Kind.BOOL and last.attr is True else None
