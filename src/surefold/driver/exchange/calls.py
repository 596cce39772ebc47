"""The two ends of a call that takes or gives containers."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from surefold.driver.exchange.changes import Changes
from surefold.driver.exchange.packing import Image, Packer
from surefold.driver.exchange.types import Types
from surefold.driver.exchange.unpacking import Owner, Unpacker, owning
from surefold.inputs.held import CHANGES, describe, with_texts
from surefold.inputs.slots import BAD_DATA, Inputs
from surefold.interop.tabular.opened import Vocabulary
from surefold.runtime.capi import word_at
from surefold.runtime.native.language import FIELDS
from surefold.support.abi import WORD
from surefold.support.heap_layout import Item

_NO_IMAGE = np.zeros(2, np.int64).view(Image)


def _field(record: int, name: str) -> int:
    return word_at(record + FIELDS[name].offset).value


def _object(outcome: int, slot: int) -> Any:
    return ctypes.py_object.from_address(_field(outcome, "objects") + WORD * slot).value


def _twins(containers: Sequence[Any]) -> list[int]:
    return [next(k for k, other in enumerate(containers) if other is each) for each in containers]


def _fits(found: Item, expected: Item) -> bool:
    return found == expected or with_texts(found) == expected


class Exchange:
    """`arrays` are the slots of the other arguments that a container might come to hold."""

    def __init__(self, table: str, inputs: Inputs, arrays: list[int], holder_of: int) -> None:
        self._types = Types(table, inputs.slots)
        self.held = {slot.number: slot.held for slot in inputs.slots if slot.held}
        self._names = {number: inputs.name_of(inputs.slots[number].origin) for number in self.held}
        self._twins = _twins([inputs.slots[number].original for number in self.held])
        self._arrays = arrays
        self._vocabulary = next((s.number for s in inputs.slots if type(s.value) is Vocabulary), None)
        self._changes = {
            number: Changes(self._types.objects[self._types.arguments[number].detail])
            for number, held in self.held.items()
            if held == CHANGES
        }
        self._packed = {number: held for number, held in self.held.items() if held != CHANGES}
        self._holder_of = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_int64)(holder_of)

    def suits(self, found: Sequence[Any], converted: list[Any]) -> bool:
        """If so, stands something in for each container, for the native guards."""
        try:
            if not all(_fits(describe(found[n]), held) for n, held in self._packed.items()):
                return False
        except BAD_DATA:  # A compile will say what is wrong.
            return False
        for number in self.held:
            converted[number] = _NO_IMAGE
        return _twins([found[number] for number in self.held]) == self._twins

    def packed(self, found: Sequence[Any], objects: Sequence[Any]) -> tuple[Any, ...]:
        packer, images = Packer(self._types), list(objects)
        packer.vocabulary = self._vocabulary and found[self._vocabulary]
        for number, changes in self._changes.items():
            images[number] = changes.image(found[number])
        for number, held in self._packed.items():
            try:
                images[number] = packer.image(
                    self._types.arguments[number], found[number], held.form == "graph"
                )
            except BAD_DATA as error:
                raise type(error)(f"`{self._names[number]}`: {error}") from None
        return tuple(images)

    def finish(self, outcome: int) -> Unpacker:
        """Native code calls this while the heap still stands, whether or not the kernel has failed."""
        packer = _object(outcome, next(iter(self._packed))).packer if self._packed else Packer(self._types)
        packer.vocabulary = self._vocabulary and _object(outcome, self._vocabulary)
        unpacker = Unpacker(packer, functools.partial(self._owners, outcome))
        unpacker.write_back()
        for number, changes in self._changes.items():
            changes.write_back(_object(outcome, number), unpacker.value)
        return unpacker

    def _owners(self, outcome: int) -> list[Owner]:
        found = [owning(_object(outcome, number)) for number in self._arrays]
        for name in ("blocks", "retained"):
            block = _field(_field(outcome, "context"), name)
            while block:
                found.append(
                    (block, block + _field(block, "capacity"), functools.partial(self._holder_of, block))
                )
                block = _field(block, "older")
        return found
