"""The operation codes: their arguments, their meaning, and their value on constants.

Operands of arithmetic have one kind, which is the result's. Nothing converts implicitly.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from surefold.ir.nodes import Kind, Op

PURE = {
    "const": "attr is the Python value; a float32 is already rounded",
    "input": "input word attr[0]; an INT lies in attr[1:], and is unsigned if attr[2] passes int64",
    "index": "the index of a For",
    "workers": "how many threads might share a loop here, which lies in attr; no result may depend on it",
    "add": "a + b",
    "sub": "a - b",
    "mul": "a * b",
    "neg": "-a",
    "abs": "abs(a)",
    "min": "the lesser; for floats NaN wins, and -0.0 is below 0.0",
    "max": "the greater, likewise",
    "and": "a & b, on INT or BOOL",
    "or": "a | b, on INT or BOOL",
    "xor": "a ^ b, on INT or BOOL",
    "not": "not a, on BOOL",
    "shl": "a << b; b is not negative",
    "shr": "a >> b; b is not negative",
    "popcount": "the number of ones in a, which is not negative",
    "mark": "BOOL a as bit b, from 0 to 63, of a word; attr is its range",
    "marked": "whether bit b, from 0 to 63, of the word a is set",
    "wrap": "a, reduced into the range attr of an integer dtype",
    "div": "a / b, on floats",
    "sqrt": "correctly rounded",
    "fma": "a * b + c, rounded once",
    "floor": "float to float",
    "ceil": "float to float",
    "trunc": "float to float",
    "rint": "float to float, ties to even",
    "copysign": "a with the sign of b",
    "lt": "a < b, on numbers",
    "le": "a <= b, on numbers",
    "eq": "a == b",
    "ne": "a != b",
    "select": "b if a else c",
    "likely": "a, which vector code may assume true and otherwise leave to scalar code",
    "lane": "in vector code, the first (attr 0) or last (attr 1) lane of an evenly spaced INT",
    "from_bool": "BOOL to INT",
    "to_float": "INT or float to the op's kind, correctly rounded",
    "bits": "a float's encoding, as an unsigned INT",
    "from_bits": "the float encoded by the low bits of an INT",
    "offset": "ADDRESS a plus b bytes",
    "buffer": "(address, *extents, *byte strides); attr is its Memory",
}

# No effect, but valid only where they stand, since an earlier check or branch protects them.
GUARDED = {
    "floordiv": "a // b, on INT; b is not zero",
    "mod": "a % b, on INT; b is not zero",
    "to_int": "a float, truncated; the result is known to lie in attr, within int64 or uint64",
    "assume": "a, which is known to lie in attr, within int64 or uint64",
    "load": "(buffer, *indices), which are in bounds",
    "get": "the value of the Cell attr",
    "total": "the value of the Fold attr",
}

EFFECTS = {
    "set": "puts a in the Cell attr",
    "store": "(buffer, *indices, value); the value fits the dtype. See `is_atomic`",
    "allocate": "ADDRESS of a bytes; attr is (its Memory, whether it is zeroed)",
    "check": "(condition, *values): raises the Fault attr unless the condition holds",
    "fit": "a, or raises unless it lies in attr[0]; attr[1] is the Fault, which reports a",
    "report": "(*values): prints or warns, as the Fault attr says",
    "keep": "a is computed, for the overflows that may meet",
    "decreases": "a is the measure of the enclosing Loop, for the prover alone",
    "result": "puts a in result word attr[0]; attr[1] says whether it is a two-word scalar",
    "open": "starts the Fold attr at a",
    "fold": "combines a into the Fold attr; a prefix gives the running sum",
    "pack": "(buffer, limit, value, keep): if kept, stores the value at the position in the Cell attr,"
    " provided that is below the limit, and advances the position",
}

FLOATS = (Kind.F32, Kind.F64)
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


def is_sign_test(test: Op, value: Op) -> bool:
    """Whether it is `0 <= value`, on integers."""
    return test.code == "le" and test.args[1] is value and identity(test.args[0]) == identity(const(0))


def range_test(test: Op) -> tuple[Op, Op] | None:
    """The value and its end, if it is `0 <= value < end`."""
    if test.code == "and" and test.args[1].code == "lt" and is_sign_test(test.args[0], test.args[1].args[0]):
        return test.args[1].args[0], test.args[1].args[1]
    return None


def kind_of(dtype: str) -> Kind:
    return {"bool": Kind.BOOL, "float32": Kind.F32, "float64": Kind.F64}.get(dtype, Kind.INT)


def item_size(dtype: str) -> int:
    return 16 if dtype == "int128" else np.dtype(dtype).itemsize


def dtype_range(dtype: str) -> tuple[int, int]:
    bits = 8 * item_size(dtype)
    return (0, 2**bits - 1) if dtype.startswith("u") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def extents(buffer: Op) -> tuple[Op, ...]:
    return buffer.args[1 : 1 + len(buffer.args) // 2]


def strides(buffer: Op) -> tuple[Op, ...]:
    return buffer.args[1 + len(buffer.args) // 2 :]


def is_atomic(store: Op) -> bool:
    """Whether it combines its value into the element, by the operator that attr names."""
    return isinstance(store.attr, str)


def indices(access: Op) -> tuple[Op, ...]:
    return access.args[1:] if access.code == "load" else access.args[1:-1]


def in_other_columns(first: Op, second: Op) -> bool:
    """Whether two accesses to one buffer have different constants as their index on some axis."""
    pairs = zip(indices(first), indices(second), strict=True)
    return any(a.code == b.code == "const" and a.attr != b.attr for a, b in pairs)


_LONGEST_FOLDED_SHIFT = 4096
_ANY: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.not_,
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "ne": operator.ne,
    "likely": bool,
    "from_bool": int,
    "copysign": math.copysign,
    "div": lambda a, b: a / b if b else None,
    "sqrt": lambda a: math.sqrt(a) if a >= 0 else None,
    "to_float": lambda a: float(a) if isinstance(a, float) or abs(a) <= 2**53 else None,
}
_INTEGER: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "shl": lambda a, b: a << b if 0 <= b <= _LONGEST_FOLDED_SHIFT else None,
    "shr": lambda a, b: a >> b if b >= 0 else None,
    "floordiv": lambda a, b: a // b if b else None,
    "mod": lambda a, b: a % b if b else None,
    "popcount": int.bit_count,
    "assume": int,
    "to_int": lambda a: int(a) if math.isfinite(a) else None,
}


def evaluate(code: str, kind: Kind, values: list[Any], attr: Any) -> Any:
    """The operation's value on constants, or None if it is left to run time."""
    if code == "wrap":
        return (values[0] - attr[0]) % (attr[1] - attr[0] + 1) + attr[0]
    rule = _ANY.get(code) or (_INTEGER.get(code) if kind is Kind.INT else None)
    return rule(*values) if rule else None
