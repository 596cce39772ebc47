"""A slow interpreter for the IR, which confirms counterexamples and tries combining functions on examples."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from surefold.ir.nodes import Attempt, Block, Cell, Exit, Fold, For, If, Kind, Loop, Op, Region
from surefold.ir.operations import FLOATS, evaluate, extents, indices, is_atomic, strides

SPACING = 2**56  # Between the addresses of different arrays.
_FIRST_ALLOCATION = 2**100

_WIDEST = 4096  # Bits.
_TYPES: dict[Kind, Any] = {Kind.F32: np.float32, Kind.F64: np.float64, Kind.INT: int, Kind.BOOL: bool}
_UNSIGNED: dict[Kind, Any] = {Kind.F32: np.uint32, Kind.F64: np.uint64}


class Raised(Exception):
    """A check or fit failed, or a loop came back to a state that it had been in."""

    def __init__(self, node: Op | Loop, values: list[Any], loops: dict[For, int]) -> None:
        self.node, self.values, self.loops = node, values, dict(loops)


class GaveUp(Exception):
    """The run took too many steps, or did something that the interpreter does not model."""


def _extreme(least: bool, a: Any, b: Any) -> Any:
    if a != a or b != b:
        return a + b
    return (min if least else max)(a, b, key=lambda v: (v, math.copysign(1, v) if v == 0 else 0))


def _fused(a: Any, b: Any, c: Any) -> Any:
    if not all(map(math.isfinite, (a, b, c, a * b + c))):
        return a * b + c
    return float(Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c)))


_ON_FLOATS: dict[str, Callable[..., Any]] = {
    "div": np.divide,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "fma": _fused,
    "min": lambda a, b: _extreme(True, a, b),
    "max": lambda a, b: _extreme(False, a, b),
    "to_float": lambda a: float(a) if abs(a) < 2**1023 or not isinstance(a, int) else math.inf,
}


def _folded(fold: Fold, state: Any, value: Any) -> Any:
    best, _, tie = fold.operator.partition("_")
    if best in ("min", "max") and not tie:
        return _extreme(best == "min", state, value)
    if not tie:
        return evaluate(best if best in ("and", "or", "xor") else "add", [state, value])
    keeper, challenger = (state, value) if tie == "first" else (value, state)
    pair = [challenger, keeper] if best == "min" else [keeper, challenger]
    return challenger if evaluate("lt" if fold.strict else "le", pair) else keeper


class Interpreter:
    """`words` are the inputs, `memory` maps addresses to elements, and other input elements are `fill`."""

    def __init__(
        self, words: dict[int, Any], memory: dict[int, Any], fill: int = 0, steps: int = 10_000
    ) -> None:
        self.words, self.memory = words, memory
        self.values: dict[Op, Any] = {}

        self.loops: dict[For, int] = {}
        self.on_access: Callable[[Op, tuple[int, ...]], None] | None = None
        self.steps = steps  # That remain.
        self._fill = fill
        self._state: dict[Cell | Fold, Any] = {}
        self._next_allocation = _FIRST_ALLOCATION
        self._changes = 0

    def run(self, region: Region) -> None:
        with np.errstate(all="ignore"):
            self._region(region)

    def value(self, op: Op) -> Any:
        return _TYPES.get(op.kind, int)(op.attr) if op.code == "const" else self.values[op]

    def _region(self, region: Region) -> Block | None:
        """The block that the region exits to, if it does."""
        self.steps -= 1 + len(region)
        if self.steps < 0:
            raise GaveUp
        for node in region:
            target = None
            if isinstance(node, Op):
                self.values[node] = self._op(node, [self.value(arg) for arg in node.args])
            elif isinstance(node, Exit):
                target = node.block
            elif isinstance(node, If):
                target = self._region(node.then if self.value(node.condition) else node.otherwise)
            elif isinstance(node, Block):
                target = self._region(node.body)
            elif isinstance(node, Attempt):
                target = self._attempt(node)
            else:
                target = self._for(node) if isinstance(node, For) else self._while(node)
            if target and target is not node:
                return target
        return None

    def _attempt(self, attempt: Attempt) -> Block | None:
        try:
            return self._region(attempt.body)
        except Raised as failure:
            if isinstance(failure.node, Loop):
                raise
            return self._region(attempt.fallback)

    def _for(self, loop: For) -> Block | None:
        try:
            for index in range(self.value(loop.start), self.value(loop.stop)):
                self.values[loop.index] = self.loops[loop] = index
                if target := self._region(loop.body):
                    return target
            return None
        finally:
            self.loops.pop(loop, None)

    def _while(self, loop: Loop) -> Block:
        states = set()
        while not (target := self._region(loop.body)):
            state = self._changes, repr(list(self._state.values()))
            if state in states:
                raise Raised(loop, [], self.loops)
            states.add(state)
        return target

    def _op(self, op: Op, args: list[Any]) -> Any:
        code = op.code
        if code in ("load", "store", "pack", "allocate"):
            return self._touch(op, args)
        if code == "call":
            self.values.update(zip(op.attr.parameters, args, strict=True))
            self._region(op.attr.body)
            return op.attr.result and self.value(op.attr.result)
        if code in ("get", "total"):
            return self._state.get(op.attr, _TYPES.get(op.kind, int)(0))
        if code in ("set", "open", "fold"):
            self._state[op.attr] = (
                _folded(op.attr, self._state[op.attr], args[0]) if code == "fold" else args[0]
            )
            return self._state[op.attr]
        if (code == "check" and not args[0]) or (
            code == "fit" and not op.attr.range[0] <= args[0] <= op.attr.range[1]
        ):
            raise Raised(op, args[code == "check" :], self.loops)
        if op.kind is Kind.VOID or code in ("fit", "buffer"):
            return args[0] if args else None
        result = self._computed(op, args)
        if result is None or (op.kind is Kind.INT and int(result).bit_length() > _WIDEST):
            raise GaveUp
        return _TYPES.get(op.kind, int)(result)

    def _computed(self, op: Op, args: list[Any]) -> Any:
        code = op.code
        if code == "input":
            return self.words[op.attr.word]
        if code == "select":
            return args[1] if args[0] else args[2]
        if code == "offset":
            return args[0] + args[1]
        if code == "bits":
            return args[0].view(_UNSIGNED[op.args[0].kind])
        if code == "from_bits":
            unsigned = _UNSIGNED[op.kind]
            return unsigned(args[0] & int(np.iinfo(unsigned).max)).view(_TYPES[op.kind])
        if op.kind in FLOATS and code in _ON_FLOATS:
            return _ON_FLOATS[code](*args)
        return evaluate(code, args, op.attr)

    def _touch(self, op: Op, args: list[Any]) -> Any:
        if op.code == "allocate":
            self._next_allocation += SPACING
            return self._next_allocation
        if op.code == "pack":
            position = self._state[op.attr]
            if args[3] and position < args[1]:
                self._store(args[0] + position * self.value(strides(op.args[0])[0]), args[2])
            self._state[op.attr] = position + bool(args[3])
            return None
        where = tuple(args[1 : 1 + len(indices(op))])
        buffer = op.args[0]
        if not all(0 <= index < self.value(size) for index, size in zip(where, extents(buffer), strict=True)):
            raise GaveUp
        address = args[0] + sum(
            index * self.value(step) for index, step in zip(where, strides(buffer), strict=True)
        )
        self._access(op, where, address, args[-1])
        if op.code == "store":
            if is_atomic(op):
                raise GaveUp
            self._store(address, args[-1])
            return None
        fill = self._fill if address < _FIRST_ALLOCATION else 0
        return _TYPES[op.kind](self.memory.get(address, fill))

    def _access(self, op: Op, where: tuple[int, ...], address: int, stored: Any) -> None:
        """Comes before each load and store."""
        if self.on_access:
            self.on_access(op, where)

    def _store(self, address: int, value: Any) -> None:
        self._changes += repr(self.memory.get(address)) != repr(value)
        self.memory[address] = value
