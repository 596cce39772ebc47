"""One compiled version of a function, with the guards that say which calls it serves."""

import functools
import sys
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from surefold import settings
from surefold.driver.calls import guard_tables, results
from surefold.driver.calls.arena import Arena
from surefold.driver.calls.raising import Reporter
from surefold.inputs.conversion import OPENED, Containers, is_owned, kind_of
from surefold.inputs.held import family_name, may_be_array
from surefold.inputs.slots import BAD_DATA, Inputs
from surefold.interop.tabular.opened import Opened
from surefold.runtime.loader import Runtime
from surefold.runtime.native import guards as native
from surefold.support.abi import WORD, Compiled
from surefold.support.lookups import CODES, MISSING, fetch, is_library
from surefold.support.memory_layout import address_of, is_same_view, overlap, overlaps_itself

_DATA = (int, float, complex, str, np.generic, np.ndarray, type(None))
_NOT_CONTAINERS = (tuple, int, float, complex, np.number, np.bool_)
_OUTPUTS = {"fill": "x", "map": "out", "scan": "out", "cumsum": "out"}


@functools.cache
def runtime() -> Runtime:
    """Call it first with the compile lock held."""
    return Runtime(
        missing=MISSING,
        current_settings=settings.CURRENT,
        describe_failure=Reporter.exception,
        report=Reporter.report,
    )


def _identity(parent: Any) -> tuple[type, int]:
    """What must be unchanged for a read from this object to be one that the call would make."""
    if type(parent) is FunctionType:
        return FunctionType, id(parent.__code__)  # Its step keeps the code alive.
    return type(parent), tuple.__len__(parent) if isinstance(parent, tuple) else 0


def _whole_outputs(inputs: Inputs) -> set[int]:
    """The slot that a primitive writes in full, and reads only if it is passed twice."""
    function = inputs.function.value
    if not is_library(function) or function.__name__ not in _OUTPUTS:
        return set()
    name, code = _OUTPUTS[function.__name__], function.__code__
    given = dict(zip(code.co_varnames[: code.co_argcount], inputs.positional, strict=False)) | inputs.keywords
    return {given[name].number} if name in given else set()


class Specialisation:
    """Holds none of the arrays, closures and instances that it was compiled for.

    The native dispatcher uses `address`. The Python path uses `bind` and `run`, with an object for each slot.
    """

    def __init__(self, inputs: Inputs, compiled: Compiled) -> None:
        guard_tables.read_shapes(inputs)
        slots = guard_tables.guarded_slots(inputs, set(results.returned_slots(compiled.result)))
        steady = guard_tables.steady_slots(inputs)
        arrays = [slot for slot in slots if slot.form == "array"]
        targets = {(slot.same_as or slot).number for slot in arrays if slot.number in compiled.written}
        self.arrays = [slot.number for slot in arrays]
        self.returned = [n for n in results.returned_slots(compiled.result) if n in self.arrays]
        self.owned = [slot.number for slot in arrays if slot.owned]
        self.written = [slot.number for slot in arrays if (slot.same_as or slot).number in targets]
        self.names = {number: inputs.name_of(inputs.slots[number].origin) for number in self.written}
        self.consumed = {slot.number: slot.consumed for slot in arrays if slot.consumed}
        self.kinds = {slot.number: slot.kind for slot in arrays if not inputs.is_operand(slot)}
        self.paired = tuple((slot.number, *claim) for slot in arrays for claim in slot.paired)
        parts = [slot.origin for slot in slots if slot.origin.how == "generator"]
        self.generators = {(parent, key.partition("/")[0]) for _, parent, key in parts}
        self.opened = [slot.number for slot in slots if isinstance(slot.value, Opened)]
        self._wholes = {slot.number for slot in arrays if inputs.is_whole(slot.origin)}
        self.overwritten = _whole_outputs(inputs)
        self._template = [slot.value if slot.number in steady else None for slot in inputs.slots]
        self._reads = [
            (slot.number, *slot.origin, _identity(inputs.slots[slot.origin.parent].original))
            for slot in slots
            if slot.number not in steady and slot.origin.how != "argument"
        ]
        self._pairs = list(guard_tables.memory_pairs(inputs, targets))
        exchange = None
        if compiled.types:
            from surefold.driver.exchange.calls import Exchange

            exchange = Exchange(compiled.types, inputs, self.arrays, runtime().symbols["holder_of"])
        self.exchange = exchange
        self.held = exchange.held if exchange else {}
        self._arena = arena = Arena()
        self.reporter = reporter = Reporter(compiled.sites, inputs)
        steps = guard_tables.write_steps(inputs, slots, arena)
        relations = (*guard_tables.identity_pairs(inputs), *self._pairs)
        pairs = arena.records(native.Pair.words(relation=r, first=a, second=b) for r, a, b in relations)
        fields = native.Specialisation.words(
            positional_count=len(inputs.positional),
            keyword_names=arena.pointer_to(tuple(map(sys.intern, inputs.keywords))) if inputs.keywords else 0,
            steps=steps[0],
            steps_end=steps[1],
            pairs=pairs[0],
            pairs_end=pairs[1],
            slot_count=len(inputs.slots),
            frame_size=WORD * (2 * len(inputs.slots) + inputs.words + compiled.result_words + 1),
            result_offset=WORD * inputs.words,
            entry=runtime().entry_of(compiled.code) if compiled.code else 0,
            result=results.write_boxes((compiled.result,), inputs, arena),
            site_bits=arena.records([reporter.warning_bits()])[0],
            finish=arena.pointer_to(exchange.finish) if exchange else 0,
            python_object=arena.pointer_to(reporter),
        )
        record = np.array(fields, np.int64)
        self.address = address_of(record)
        self._suits = runtime().suits.bound(record)
        self.run = runtime().run.bound(record)

    def bind(
        self, arguments: Sequence[Any], containers: Containers
    ) -> tuple[list[Any], tuple[Any, ...]] | None:
        """Each slot's object as found and as converted, if this serves the call, whose shape is right."""
        try:
            found = self._found(arguments, containers)
        except BAD_DATA:  # A compile will say which argument is wrong.
            return None
        if found is None:
            return None
        converted = found.copy()
        owned = []
        if self.exchange and not self.exchange.suits(found, converted):
            return None
        for number in self.arrays:
            if isinstance(found[number], _NOT_CONTAINERS):
                return None
            if number in self.kinds and family_name(type(found[number])) and not may_be_array(found[number]):
                return None
            given = found[number]
            try:
                if number not in self._wholes and containers.opened(given) is not given:
                    return None
                found[number] = containers.handle(found[number])
                converted[number] = containers.as_array(found[number])
            except BAD_DATA:  # A compile will say which argument is wrong.
                return None
            if number in self.kinds and (converted[number] is None or kind_of(given) != self.kinds[number]):
                return None
            if is_owned(found[number]):
                owned.append(number)
        objects = tuple(converted)
        verdict = self._suits(objects) if owned == self.owned else native.MISFIT
        if verdict == native.FIT or (verdict == native.DOUBTFUL and self._shares_as_compiled(objects)):
            return found, objects
        return None

    def _found(self, arguments: Sequence[Any], containers: Containers) -> list[Any] | None:
        found = self._template.copy()
        found[1 : 1 + len(arguments)] = arguments
        for number in self.opened:
            if number <= len(arguments):
                found[number] = containers.opened(found[number])
        for number, how, parent, key, identity in self._reads:
            if _identity(found[parent]) != identity:
                return None
            found[number] = value = fetch(found[parent], how, key)
            if number in self.opened:
                found[number] = (
                    containers.opened_as(value, key) if how == OPENED else containers.opened(value)
                )
        return found

    def require_unchanged(self, found: Sequence[Any]) -> None:
        """A generator reads its globals and attributes once, though Python runs between its items."""
        for number, how, parent, key, _ in self._reads:
            old = found[number]
            if how not in ("generator", CODES) and number not in self.opened and isinstance(old, _DATA):
                new = fetch(found[parent], how, key)
                is_equal = type(new) is type(old) and not isinstance(old, np.ndarray) and new == old
                if new is not old and not is_equal:
                    name = f"`{key}`" if isinstance(key, str) else "a captured variable"
                    raise RuntimeError(
                        f"{name} has changed since this generator read it: keep what changes in an array"
                    )

    def run_on(self, name: str, found: Sequence[Any], objects: tuple[Any, ...]) -> Any:
        """`run`, for the device that this was compiled for."""
        return self.run(objects)

    def _shares_as_compiled(self, objects: Sequence[Any]) -> bool:
        for relation, a, b in self._pairs:
            if relation in (native.SAME_VIEW, native.OTHER_VIEW):
                continue
            if a != b and is_same_view(objects[a], objects[b]) and objects[a].size:
                return False
            shares = overlaps_itself(objects[a]) if a == b else overlap(objects[a], objects[b])
            if shares != (relation == native.OVERLAPPING):
                return False
        return True
