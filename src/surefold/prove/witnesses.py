"""Finds counterexamples: small inputs on which an obligation fails. Each is confirmed by running the IR."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from surefold.analysis.arithmetic.linear import Facts
from surefold.analysis.arithmetic.terms import Atom, Formula, Poly, all_atoms, all_of, at_most, equal, within
from surefold.inputs.slots import Slot
from surefold.ir.nodes import For, Op
from surefold.prove import smt
from surefold.prove.names import Names
from surefold.prove.obligations import Witness
from surefold.prove.races.conflicts import Conflict
from surefold.prove.symbolic.execution import SymbolicExecution
from surefold.prove.symbolic.interpreter import SPACING, GaveUp, Interpreter, Raised
from surefold.prove.symbolic.paths import Goal, LoopSummary
from surefold.support.abi import SMALL_EXTENT
from surefold.support.diagnostics import filled, iteration

_SIZES = (
    (2, 3),
    (1, 4),
    (0, 4),
    (0, 12),
    (0, 100),
    (0, 3000),
    (0, 2**64),
)  # Ranges of magnitudes, in the order tried.
_FILLS = (0, 1, 100)
_MOST_ATTEMPTS = 8
_STEPS = 120_000  # For all the attempts at one witness; each may use half of what is left.
_MOST_ELEMENTS = 2**20
_FREE_EXTENT = 3
_MOST_SHOWN = 4


def value_of(poly: Poly, values: smt.Values) -> int:
    products = (c * math.prod(values.get(atom, 0) for atom in m) for m, c in poly.terms.items())
    return poly.constant + sum(products)


class Witnesses:
    def __init__(self, execution: SymbolicExecution, names: Names) -> None:
        self._execution, self._names = execution, names

    def of_check(self, goal: Goal) -> Witness | None:
        def failure(interpreter: Interpreter, _: smt.Values) -> str | None:
            raised = self._run(interpreter)
            check = raised.node if raised else None
            if not (
                raised
                and isinstance(check, Op)
                and (check.span, check.attr) == (goal.check.span, goal.check.attr)
            ):
                return None
            values = (value.item() if isinstance(value, np.generic) else value for value in raised.values)
            return (
                _at(raised)
                + ": "
                + (filled(check.attr.message, list(values)).partition("\n")[0] or "it is false")
            )

        return self._search((*goal.path.facts, ~goal.claim), failure)

    def of_endless_loop(self, summary: LoopSummary) -> Witness | None:
        def failure(interpreter: Interpreter, _: smt.Values) -> str | None:
            raised = self._run(interpreter)
            return _at(raised) + ": the loop never ends" if raised and raised.node is summary.loop else None

        assert summary.end
        pairs = [(phi, summary.end.values.get(variable)) for variable, phi in summary.phis.items()]
        stuck = all_of(equal(phi.poly, value) for phi, value in pairs if isinstance(value, Poly))
        starts = ((phi, summary.before.values[variable]) for variable, phi in summary.phis.items())
        at_once = all_of(equal(phi.poly, value) for phi, value in starts if isinstance(value, Poly))
        problem = (*summary.end.facts, stuck)
        return self._search((*problem, at_once), failure) or self._search(problem, failure)

    def of_conflict(self, conflict: Conflict) -> Witness | None:
        loop = conflict.loop

        def failure(interpreter: Interpreter, values: smt.Values) -> str | None:
            element = tuple(value_of(index, values) for index in conflict.write.indices)
            iterations = (value_of(iteration, values) for iteration in conflict.iterations)
            awaited = {
                (a.op, i, element) for a, i in zip((conflict.write, conflict.other), iterations, strict=True)
            }
            interpreter.on_access = lambda op, where: awaited.discard(
                (op, interpreter.loops.get(loop, 0), where)
            )
            self._run(interpreter)
            return None if awaited else ": " + _collision(conflict, values)

        return self._search((*conflict.facts, conflict.claim), failure, _early(conflict))

    def collision(self, conflict: Conflict) -> str:
        """Describes two iterations that race, for a conflict that is already known to be certain."""
        for values in self._examples((*conflict.facts, conflict.claim), _early(conflict)):
            return _collision(conflict, values)
        return f"two iterations touch the same element of {conflict.write.op.args[0].attr.name}"

    def _run(self, interpreter: Interpreter) -> Raised | None:
        try:
            interpreter.run(self._execution.info.body)
        except Raised as raised:
            return raised.with_traceback(None)  # It would form a cycle with the frames that hold the call.
        except GaveUp:
            pass
        return None

    def _search(
        self,
        problem: Facts,
        failure: Callable[[Interpreter, smt.Values], str | None],
        preferences: Facts = (),
    ) -> Witness | None:
        if not self._names.inputs:
            return None
        steps = _STEPS
        for values in self._examples(problem, preferences):
            for fill in _FILLS:
                call = _Call(self._names, values, fill)
                interpreter = Interpreter(call.words, dict(call.memory), fill, steps // 2)
                how = call.fits and failure(interpreter, values)
                steps -= steps // 2 - interpreter.steps
                if how:
                    witness = Witness((call.text() + how).lstrip(",: "))
                    witness.arguments = call.arguments()
                    return witness
        return None

    def _examples(self, problem: Facts, preferences: Facts) -> Iterator[smt.Values]:
        """Models of the problem. Small ones come first, and so do those that fail in a first iteration."""
        execution, budget = self._execution, self._execution.witness_budget
        atoms = all_atoms(problem)
        inputs = [atom for atom in atoms if atom.form == "input"]
        problem += tuple(self._assumed(inputs))
        if budget.left <= 0 or smt.example(execution.atoms, problem, budget) is None:
            return
        indices = [atom for atom in atoms if atom.form == "index"]
        at_once = all_of(equal(index.poly, execution.summary_of[index.source].start) for index in indices)
        attempts = 0
        for lo, hi in _SIZES:
            small = [within(atom.poly, Poly(lo or -hi), Poly(hi + 1)) for atom in inputs if atom.hi > 1]
            small += [within(atom.poly, Poly(-hi - 1), Poly(hi + 2)) for atom in atoms if atom.form == "load"]
            for preference in dict.fromkeys((*preferences, at_once, all_of(()))):
                values = smt.example(execution.atoms, (*problem, *small, preference), budget)
                if values is not None:
                    yield values
                    attempts += 1
                    if attempts == _MOST_ATTEMPTS:
                        return

    def _assumed(self, inputs: list[Atom]) -> Iterator[Formula]:
        """The facts about its inputs that this compilation is specialised on."""
        by_word = {atom.source.attr.word: atom.poly for atom in inputs}
        for slot in self._names.slots:
            if slot.pinned and slot.word in by_word:
                yield equal(by_word[slot.word], Poly(int(slot.value)))
            for axis, is_one in slot.ones.items():
                if extent := by_word.get(slot.word + 1 + axis):
                    yield equal(extent, Poly(1)) if is_one else ~equal(extent, Poly(1))
            for axis, size in slot.sizes.items():
                if size <= SMALL_EXTENT and (extent := by_word.get(slot.word + 1 + axis)):
                    yield equal(extent, Poly(size))


def _at(raised: Raised) -> str:
    loops: dict[For, int] = raised.loops
    return "".join(f", {iteration(loop.name, index)}" for loop, index in loops.items() if loop.name)


def _early(conflict: Conflict) -> Facts:
    first, second = conflict.iterations
    start = conflict.summary.start
    return (
        equal(first, start) & equal(second, start + 1),
        at_most(first, start + 2) & at_most(second, start + 2),
    )


def _collision(conflict: Conflict, values: smt.Values) -> str:
    first, second = (value_of(iteration, values) for iteration in conflict.iterations)
    element = ", ".join(str(value_of(index, values)) for index in conflict.write.indices) or "()"
    verb = "also writes" if conflict.other.writes else "reads"
    name = conflict.write.op.args[0].attr.name
    return f"iteration {first} writes {name}[{element}], which iteration {second} {verb}"


class _Call:
    """A complete set of arguments that agrees with a model."""

    def __init__(self, names: Names, values: smt.Values, fill: int) -> None:
        self._names, self._fill = names, fill
        self._chosen = {
            atom.source.attr.word: value for atom, value in values.items() if atom.form == "input"
        }
        self.words: dict[int, Any] = {}
        self.memory: dict[int, Any] = {}
        self._shapes: dict[Slot, tuple[int, ...]] = {}
        self._elements: dict[Slot, dict[tuple[int, ...], int]] = {}
        for slot in names.slots:
            if slot.form == "number":
                self._number(slot)
            elif slot.form == "array":
                self._array(slot)
            elif slot.held:
                self.words[slot.word] = 0  # The interpreter gives up at the heap.
        self.fits = all(math.prod(shape) <= _MOST_ELEMENTS for shape in self._shapes.values())
        for atom, value in values.items():
            if atom.form == "load" and atom.source.origin == "input" and atom.source.slot is not None:
                where = tuple(value_of(index, values) for index in atom.args[2:] if isinstance(index, Poly))
                self._element(names.slots[atom.source.slot], where, value)

    def _number(self, slot: Slot) -> None:
        if "complex" in slot.dtype:
            self.words[slot.word], self.words[slot.word + 1] = slot.value.real, slot.value.imag
            return
        large = "int" in slot.dtype and not slot.pinned and abs(int(slot.value)) > 100
        self.words[slot.word] = self._chosen.get(slot.word, _FREE_EXTENT if large else slot.value)

    def _array(self, slot: Slot) -> None:
        owner, rank = slot.same_as or slot, slot.value.ndim
        free = (1 if owner.ones.get(axis) else owner.sizes.get(axis, _FREE_EXTENT) for axis in range(rank))
        shape = tuple(self._chosen.get(owner.word + 1 + axis, size) for axis, size in enumerate(free))
        outer = [shape[:axis] if slot.layout == "F" else shape[axis + 1 :] for axis in range(rank)]
        steps = [slot.value.itemsize * math.prod(sizes) for sizes in outer]
        self.words.update(enumerate([SPACING * (1 + owner.number), *shape, *steps], slot.word))
        self._shapes[slot], self._elements[slot] = shape, {}

    def _element(self, slot: Slot, where: tuple[int, ...], value: int) -> None:
        shape = self._shapes[slot]
        if (
            all(0 <= i < size for i, size in zip(where, shape, strict=True))
            and where not in self._elements[slot]
        ):
            self._elements[slot][where] = value
            steps = (self.words[slot.word + 1 + len(shape) + axis] for axis in range(len(shape)))
            self.memory[
                self.words[slot.word] + sum(i * step for i, step in zip(where, steps, strict=True))
            ] = value

    def text(self) -> str:
        """All the sizes and integer arguments if they are few, and otherwise those that matter."""
        parts = []
        sized = [
            s
            for s in self._names.slots
            if s.origin.how == "argument"
            and (self._shapes.get(s) or (s.form == "number" and "int" in s.dtype))
        ]
        for slot in self._names.slots:
            shown = slot in sized and len(sized) <= _MOST_SHOWN
            if slot.form == "number" and (shown or slot.word in self._chosen):
                value = self.words[slot.word]
                parts.append(
                    f"{self._names.of_slot(slot)} = {bool(value) if 'bool' in slot.dtype else value}"
                )
            shape = self._shapes.get(slot, ())
            if any(shown or slot.word + 1 + axis in self._chosen for axis in range(len(shape))):
                name = self._names.of_slot(slot)
                parts.append(f"len({name}) = {shape[0]}" if len(shape) == 1 else f"{name}.shape = {shape}")
            for where, value in self._elements.get(slot, {}).items():
                parts.append(f"{self._names.of_slot(slot)}{list(where)} = {value}")
        if self._fill:
            parts.append(f"{'other ' * bool(self.memory)}elements all {self._fill}")
        return ", ".join(parts)

    def arguments(self) -> dict[str, Any]:
        made: dict[Slot, Any] = {}
        for slot in self._names.slots:
            if slot.form == "number" and "complex" not in slot.dtype:
                made[slot] = type(slot.value)(self.words[slot.word])
            elif slot.form == "array" and not slot.same_as:
                made[slot] = np.full(
                    self._shapes[slot], self._fill, slot.value.dtype, "F" if slot.layout == "F" else "C"
                )
                if slot.value.dtype.names:
                    made[slot] = made[slot].view(type(slot.value)) if slot.value.ndim else made[slot][()]
                for where, value in self._elements[slot].items():
                    made[slot][where] = value

        def whole(slot: Slot) -> Any:
            if slot.form != "tuple":
                return made.get(slot.same_as or slot, slot.original)
            read = {
                s.origin.key: whole(s) for s in self._names.slots if s.origin[:2] == ("item", slot.number)
            }
            return tuple.__new__(type(slot.value), [read.get(k, item) for k, item in enumerate(slot.value)])

        return {self._names.of_slot(s): whole(s) for s in self._names.slots if s.origin.how == "argument"}
