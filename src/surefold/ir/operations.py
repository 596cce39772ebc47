"""Constants, and questions about single operations. `ir.registry` says what each operation is."""

import functools
from typing import Any

import numpy as np

from surefold.ir.attributes import FLOATS as FLOATS
from surefold.ir.attributes import Comparison, IdleLanes, Range
from surefold.ir.attributes import kind_of as kind_of
from surefold.ir.nodes import Kind, Memory, Op
from surefold.ir.registry import OPERATIONS

EXACTLY = Comparison.EXACT
COMPARISONS = ("lt", "le", "eq", "ne")


def const(value: bool | int | float, kind: Kind | None = None) -> Op:
    kind = kind or (
        Kind.BOOL if isinstance(value, bool) else Kind.INT if isinstance(value, int) else Kind.F64
    )
    if kind is Kind.F32:
        with np.errstate(all="ignore"):
            value = float(np.float32(value))
    made = Op("const", kind, attr=float(value) if kind in FLOATS else value)
    if kind is Kind.INT:
        made.lo = made.hi = value
    return made


def identity(op: Op) -> object:
    """Equal for two ops only if they are one value: constants stand in no region, and are made freely."""
    return (op.kind, repr(op.attr)) if op.code == "const" else op


def is_const(op: Op, value: int) -> bool:
    return op.code == "const" and bool(op.attr == value)


def same(first: Op, second: Op, depth: int = 6) -> bool:
    """Whether two ops plainly have one value."""
    if first is second:
        return True
    return (
        depth > 0
        and (first.code, first.kind) == (second.code, second.kind)
        and (first.effects.speculatable or first.code in ("assume", "floordiv", "mod"))
        and first.code not in ("index", "input", "parameter")
        and repr(first.attr) == repr(second.attr)  # Tells -0.0 from 0.0.
        and all(same(a, b, depth - 1) for a, b in zip(first.args, second.args, strict=True))
    )


def is_sign_test(test: Op, value: Op) -> bool:
    """Whether it is `0 <= value`, on integers."""
    return test.code == "le" and test.args[1] is value and identity(test.args[0]) == identity(const(0))


def range_test(test: Op) -> tuple[Op, Op] | None:
    """The value and its end, if it is `0 <= value < end`."""
    if test.code == "and" and test.args[1].code == "lt" and is_sign_test(test.args[0], test.args[1].args[0]):
        return test.args[1].args[0], test.args[1].args[1]
    return None


def can_fail(op: Op) -> bool:
    """By its nature, or because it has been given a limit."""
    return op.effects.may_raise or op.limit is not None


def always_fails(op: Op) -> bool:
    return op.code == "check" and op.args[0].code == "const" and not op.args[0].attr


def memories(op: Op) -> list[Memory]:
    """Those that its effects on memory apply to."""
    if op.code in ("descend", "resume"):
        written = op.attr.written if op.code == "descend" else op.attr
        return [written] if written.sources else []
    return [arg.attr for arg in op.args if arg.kind is Kind.BUFFER]


def item_size(dtype: str) -> int:
    return 16 if dtype == "int128" else np.dtype(dtype).itemsize


@functools.cache
def dtype_range(dtype: str) -> tuple[int, int]:
    bits = 8 * item_size(dtype)
    return (0, 2**bits - 1) if dtype.startswith("u") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def extents(buffer: Op) -> tuple[Op, ...]:
    return buffer.args[1 : 1 + len(buffer.args) // 2]


def strides(buffer: Op) -> tuple[Op, ...]:
    return buffer.args[1 + len(buffer.args) // 2 :]


def is_atomic(store: Op) -> bool:
    return store.attr.atomic is not None


def needs_no_mask(access: Op) -> bool:
    """Whether even the lanes that are switched off may touch their elements."""
    return access.attr.idle is IdleLanes.IN_BOUNDS


def indices(access: Op) -> tuple[Op, ...]:
    return access.args[1:] if access.code == "load" else access.args[1:-1]


def in_other_columns(first: Op, second: Op) -> bool:
    """Whether two accesses to one buffer have different constants as their index on some axis."""
    pairs = zip(indices(first), indices(second), strict=True)
    return any(a.code == b.code == "const" and a.attr != b.attr for a, b in pairs)


def evaluate(code: str, values: list[Any], attr: Any = None) -> Any:
    """The operation's value on constants, or None if it is left to run time."""
    operation = OPERATIONS[code]
    if not operation.fold:
        return None
    return operation.fold(*values, *attr) if operation.attribute is Range else operation.fold(*values)


def verify_op(op: Op) -> None:
    """Checks it against its entry in the registry."""
    operation = OPERATIONS[op.code]
    assert isinstance(op.attr, operation.attribute), f"{op.code} has the attribute {op.attr!r}"
    assert op.effects is operation.effects_with(op.attr), f"{op.code} has the effects of another operation"
    assert operation.signature.accepts(op.args, op.attr, op.kind), (
        f"{op.code} is `{operation.signature.text}`,"
        f" not `{' '.join(arg.kind.value for arg in op.args)} -> {op.kind.value}`"
    )
