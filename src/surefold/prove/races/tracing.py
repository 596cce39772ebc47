"""Finds the races of one call, by interpreting it and noting which iteration touches which element.

The prover asks whether Surefold can run a `prange` safely, and it has cures such as private copies. This asks
whether the loop as it is written, with none of them, depends on the order of its iterations.
"""

import ctypes
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from surefold.inputs.slots import Slot
from surefold.ir.nodes import Block, For, Op, Order, Region
from surefold.ir.walk import escapes, ops, walk
from surefold.prove.symbolic.interpreter import GaveUp, Interpreter, Raised
from surefold.support.abi import Span
from surefold.support.diagnostics import source_line
from surefold.support.memory_layout import address_of

_STEPS = 1_500_000
_WHOLE_UPDATE = re.compile(r"\s*\w+\s*[-+*/]=")


class Race(Exception):
    def __init__(self, witness: str, write: Span | None, other: Span | None) -> None:
        self.witness, self.write, self.other = witness, write, other


class _Touch(NamedTuple):
    iteration: int
    op: Op


def concurrent_loops(body: Region) -> Iterator[For]:
    """The user's pranges that Numba gives to threads. It runs one with a second way out in order."""
    for loop in walk(body):
        if isinstance(loop, For) and loop.user and loop.order is Order.PRANGE and not loop.is_optional:
            raises = (op for op in ops(loop.body, "check") if op.attr.obligation in ("assert", "raise"))
            if not escapes(loop.body) and not any(_is_own_raise(op, loop) for op in raises):
                yield loop


def _is_beside(op: Op, loop: For) -> bool:
    """Whether it is in the loop's own text, and not in a function that the loop calls."""
    return bool(op.span and loop.span and op.span.caller == loop.span.caller)


def _is_own_raise(op: Op, loop: For) -> bool:
    return _is_beside(op, loop) and source_line(op.span).lstrip().startswith(("assert", "raise"))  # type: ignore[arg-type]


def _is_array_reduction(op: Op, loop: For) -> bool:
    """Numba gives each thread a copy of the array in `total += row`."""
    return _is_beside(op, loop) and bool(_WHOLE_UPDATE.match(source_line(op.span)))  # type: ignore[arg-type]


def _words(slots: Iterable[Slot]) -> Iterator[tuple[int, Any]]:
    for slot in slots:
        value = slot.value
        if slot.form == "array":
            yield from enumerate([address_of(value), *value.shape, *value.strides], slot.word)
        elif slot.form == "number":
            yield from enumerate([value.real, value.imag] if "complex" in slot.dtype else [value], slot.word)
        elif slot.held:
            yield from enumerate([0, 0, 0], slot.word)  # The interpreter gives up at the heap.


class _Tracer(Interpreter):
    """Reads the call's own arrays, and keeps what it stores to itself."""

    def __init__(self, slots: list[Slot], loops: Iterable[For]) -> None:
        super().__init__(dict(_words(slots)), {}, steps=_STEPS)
        self._watched = set(loops)
        self._loop: For | None = None
        self._first: dict[int, _Touch] = {}  # By address, since the loop began.
        self._changed: dict[int, _Touch] = {}

    def _for(self, loop: For) -> Block | None:
        if self._loop or loop not in self._watched:
            return super()._for(loop)
        self._loop, self._first, self._changed = loop, {}, {}
        try:
            return super()._for(loop)
        finally:
            self._loop = None

    def _access(self, op: Op, where: tuple[int, ...], address: int, stored: Any) -> None:
        memory = op.args[0].attr
        if address not in self.memory and address < 2**64:
            dtype = np.dtype(memory.dtype)
            self.memory[address] = np.frombuffer(ctypes.string_at(address, dtype.itemsize), dtype)[0]
        if self._loop:
            old = self.memory.get(address, 0)
            changes = op.code == "store" and old != stored and (old == old or stored == stored)
            self._note(self._loop, op, address, changes, f"{memory.name}[{', '.join(map(str, where))}]")

    def _note(self, loop: For, op: Op, address: int, changes: bool, element: str) -> None:
        """Stores of the value that is there already are harmless, as when all iterations set one flag."""
        now = _Touch(self.loops[loop], op)
        first, changed = self._first.setdefault(address, now), self._changed.get(address)
        if changes and first.iteration != now.iteration:
            write, other = (changed, now) if changed and changed.iteration != now.iteration else (now, first)
        elif op.code == "load" and changed and changed.iteration != now.iteration:
            write, other = changed, now
        else:
            if changes:
                self._changed[address] = now
            return
        if _is_array_reduction(write.op, loop) and _is_array_reduction(other.op, loop):
            return
        verb = "also writes" if other.op.code == "store" else "reads"
        witness = f"iteration {write.iteration} writes {element}, which iteration {other.iteration} {verb}"
        raise Race(witness, write.op.span, other.op.span)


def is_traced_in_full(body: Region, slots: list[Slot]) -> bool:
    """Raises Race at the first collision. False if the call is too long, or uses containers."""
    try:
        _Tracer(slots, concurrent_loops(body)).run(body)
    except Raised:
        pass
    except GaveUp:
        return False
    return True
