"""Interval arithmetic on exact integers. A bound is an int, or an infinite float."""

import math
from collections.abc import Callable
from typing import Any

from surefold.ir.nodes import Op

Interval = tuple[Any, Any]

EVERYTHING: Interval = (-math.inf, math.inf)
INT64: Interval = (-(2**63), 2**63 - 1)
UINT64: Interval = (0, 2**64 - 1)
_MOST_BITS = 400  # A larger bound counts as infinite.
_HUGE = 2**_MOST_BITS
_LEAST = -_HUGE


def bounds(op: Op) -> Interval:
    return op.lo, op.hi


def within(inner: Interval, outer: Interval) -> bool:
    return bool(outer[0] <= inner[0] and inner[1] <= outer[1])


def join(first: Interval, second: Interval) -> Interval:
    return min(first[0], second[0]), max(first[1], second[1])


def meet(first: Interval, second: Interval) -> Interval:
    """The intersection; if it is empty the code is never reached, and the second will do."""
    lo = second[0] if second[0] > first[0] else first[0]  # The builtins take three times as long.
    hi = second[1] if second[1] < first[1] else first[1]
    return (lo, hi) if lo <= hi else second


def width(interval: Interval) -> int:
    """The narrowest machine integer that holds it: signed if it can be negative, else unsigned."""
    lo, hi = interval
    needed = hi.bit_length() if lo >= 0 else max(~lo, hi, 0).bit_length() + 1
    return int(max(8, 1 << (needed - 1).bit_length()) if needed <= 64 else -(-needed // 64) * 64)


def machine_range(bits: int, signed: bool) -> Interval:
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)


def multiply(a: Interval, b: Interval) -> Interval:
    products = [x * y if x and y else 0 for x in a for y in b]
    return min(products), max(products)


def bit_span(*operands: Interval) -> Interval:
    """Bounds on any bitwise combination of the operands."""
    largest = max(max(-lo - 1, hi, 0) for lo, hi in operands)
    top = math.inf if largest == math.inf else 2 ** largest.bit_length()
    return (0 if all(lo >= 0 for lo, _ in operands) else -top), top - 1


def _magnitude(a: Interval) -> Interval:
    return max(0, a[0], -a[1]), max(-a[0], a[1])


def _and(a: Interval, b: Interval) -> Interval:
    masks = [hi for lo, hi in (a, b) if lo >= 0]
    return (0, min(masks)) if masks else (bit_span(a, b)[0], max(a[1], b[1]))


def _powers_of_two(count: Interval) -> Interval:
    lo, hi = max(count[0], 0), max(count[1], 0)
    return 2 ** min(lo, _MOST_BITS), (2**hi if hi <= _MOST_BITS else math.inf)


def _quotient(x: Any, y: Any) -> Any:
    return x if abs(x) == math.inf else -(x < 0) if y == math.inf else x // y


def _floordiv(a: Interval, b: Interval) -> Interval:
    quotients = [_quotient(x, y) for x in a for y in (max(b[0], 1), b[1])] if b[1] > 0 else []
    if b[0] < 0:
        quotients += [_quotient(-x, -y) for x in a for y in (b[0], min(b[1], -1))]
    return min(quotients, default=0), max(quotients, default=0)


def _mod(a: Interval, b: Interval) -> Interval:
    if a[0] >= 0 and b[0] >= 0:
        return 0, max(0, min(a[1], b[1] - 1))
    return min(0, b[0] + 1), max(0, b[1] - 1)


RULES: dict[str, Callable[..., Interval]] = {
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "sub": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "mul": multiply,
    "neg": lambda a: (-a[1], -a[0]),
    "abs": _magnitude,
    "min": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "max": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    "and": _and,
    "or": bit_span,
    "xor": bit_span,
    "shl": lambda a, b: multiply(a, _powers_of_two(b)),
    "shr": lambda a, b: _floordiv(a, _powers_of_two(b)),
    "floordiv": _floordiv,
    "mod": _mod,
    "popcount": lambda a: (0, math.inf if a[1] == math.inf else a[1].bit_length()),
}


def apply(code: str, *operands: Interval) -> Interval:
    lo, hi = RULES[code](*operands)
    if _LEAST <= lo <= hi <= _HUGE:
        return lo, hi
    return (-math.inf if lo < _LEAST else min(lo, _HUGE)), (math.inf if hi > _HUGE else max(hi, _LEAST))


def compare(code: str, a: Interval, b: Interval) -> bool | None:
    """The comparison's value, if the intervals decide it."""
    if code == "lt":
        return True if a[1] < b[0] else False if a[0] >= b[1] else None
    if code == "le":
        return True if a[1] <= b[0] else False if a[0] > b[1] else None
    if a[1] < b[0] or b[1] < a[0]:
        return code == "ne"
    return code == "eq" if a[0] == a[1] == b[0] == b[1] else None


def preimage(op: Op, goal: Interval) -> Interval:
    """The first operand's values for which an operation with a constant gives a result within `goal`."""
    constant = -1 if op.code == "neg" else op.args[1].attr
    if op.code in ("add", "sub"):
        shift = constant if op.code == "add" else -constant
        return goal[0] - shift, goal[1] - shift
    factor = 2 ** min(constant, 128) if op.code == "shl" else constant
    lo, hi = goal if factor > 0 else (-goal[1], -goal[0])
    return -(-lo // abs(factor)), hi // abs(factor)
