"""Turns what a compile read into the steps and pairs that `runtime.native.guards` interprets."""

import enum
import itertools
import sys
import weakref
from collections.abc import Collection, Iterator
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from surefold.driver.calls.arena import Arena
from surefold.driver.calls.dispatch import Dispatcher
from surefold.inputs.slots import Inputs, Slot
from surefold.interop.tabular.opened import Opened
from surefold.runtime.capi import word_at
from surefold.runtime.native import guards as native
from surefold.runtime.native.language import FIELDS
from surefold.support.abi import MAX_EXTENT, MODEST
from surefold.support.generators import Holding, finder, is_generator, module_of
from surefold.support.lookups import CODES, annotations_of, code_points, is_library
from surefold.support.record_dtypes import dtype_from

_STEADY_MODULES = ("numpy", "math", "cmath", "operator", "builtins", "surefold")
_COMPARED = (str, np.str_, bytes, int, BuiltinFunctionType)  # Equal ones may be made afresh for each call.
_PYTHON_NUMBERS = {"bool": native.BOOL, "int": native.INT, "uint": native.UINT}
_IN_PARTS = {"float32": native.FLOAT32, "complex64": native.COMPLEX64, "complex128": native.COMPLEX128}


def read_shapes(inputs: Inputs) -> None:
    """Functions that one factory makes share their code, but may be annotated with different shapes."""
    for slot in inputs.slots[1:]:
        is_made = slot.form == "function" and "<locals>" in slot.value.__code__.co_qualname
        if is_made and "Shape(" in repr(annotations_of(slot.value)):
            inputs.read(slot, "attribute", "__annotations__")


def steady_slots(inputs: Inputs) -> set[int]:
    """Slots that hold the same object whenever the guards before them pass, so need not be looked up."""
    steady = {0}
    for slot in inputs.slots:
        how, parent = slot.origin.how, inputs.slots[slot.origin.parent]
        if how in ("function", "argument", "generator") or slot.form in ("array", "held"):
            continue
        if isinstance(slot.value, Opened):
            continue
        if how in ("fixed", "item_class"):
            is_steady = True
        elif parent.form == "function":
            is_steady = is_library(parent.value) and how != "cell"
        elif parent.form == "tuple":
            is_steady = parent.number in steady
        else:
            is_steady = _has_steady_attributes(parent.value)
        if is_steady:
            steady.add(slot.number)
    return steady


def _has_steady_attributes(value: Any) -> bool:
    if type(value) is ModuleType:
        return str(vars(value).get("__name__")).partition(".")[0] in _STEADY_MODULES
    return isinstance(value, (BuiltinFunctionType, np.dtype, np.ufunc, Dispatcher))


def is_known_by_attributes(slot: Slot, inputs: Inputs) -> bool:
    """Whether any object of this constant's class would do, such as a method's `self` or a helper kernel.

    That is so if the compile read its attributes or entries. Its identity has guards of its own.
    """
    kind = type(slot.value)
    if inputs.code_points(slot):
        return True
    if issubclass(kind, (FunctionType, ModuleType, type, enum.Enum, np.dtype, *_COMPARED)):
        return False
    if is_generator(slot.value) or issubclass(kind, Holding | Opened):  # A compile reads only their parts.
        return True
    if type(slot.value) is MethodType and is_generator(slot.value.__self__) and not module_of(slot.value):
        return True
    if slot.declaration or str(kind.__module__).partition(".")[0] == "numpy":
        return False
    reads = (("attribute", slot.number), ("entry", slot.number), ("opened", slot.number))
    return slot.pinned or any(other.origin[:2] in reads for other in inputs.slots)


def guarded_slots(inputs: Inputs, returned: Collection[int]) -> list[Slot]:
    """The slots that need a step: to be tested, to fill input words, or to be returned or looked into."""
    steady = steady_slots(inputs)
    needed = set(returned) | (set() if is_library(inputs.function.value) else {0})
    for slot in reversed(inputs.slots):
        if slot.number not in steady:
            needed |= {slot.number} if slot.origin.how == "argument" else {slot.number, slot.origin.parent}
        elif slot.form == "number" or slot.identified:
            needed.add(slot.number)
    return [slot for slot in inputs.slots if slot.number in needed]


def write_steps(inputs: Inputs, slots: list[Slot], arena: Arena) -> tuple[int, int]:
    steady = steady_slots(inputs)
    tests = [_test(slot, inputs, arena) for slot in slots]
    start, end = arena.records(
        native.Step.words(
            slot=slot.number, word=slot.word, **_source(slot, slot.number in steady, arena), **test
        )
        for slot, test in zip(slots, tests, strict=True)
    )
    for position, (slot, test) in enumerate(zip(slots, tests, strict=True)):
        if test["test"] == native.IDENTICAL:
            _watch(slot.value, start + position * native.Step.SIZE + FIELDS["expected"].offset, arena)
    return start, end


def _watch(value: Any, pointer: int, arena: Arena) -> None:
    """Clears a pointer when its object dies. The arena holds the weak reference, so is still there then."""
    cell = word_at(pointer)

    def clear(_: object) -> None:
        cell.value = 0

    try:
        arena.pointer_to(weakref.ref(value, clear))
    except TypeError:
        arena.pointer_to(value)


def _source(slot: Slot, is_steady: bool, arena: Arena) -> dict[str, int]:
    how, parent, key = slot.origin
    if is_steady or (how == CODES and key):
        return {"how": native.FIXED, "key": arena.pointer_to(slot.value)}
    if how == CODES:
        return {"how": native.GENERATOR, "key": arena.pointer_to(code_points), "parent": parent}
    if how in ("changes", "opened"):  # Only Python can make these, so anything that fails the test will do.
        return {"how": native.FIXED, "key": arena.pointer_to(None)}
    key = arena.pointer_to(finder(key)) if how == "generator" else key
    key = arena.pointer_to(sys.intern(key)) if isinstance(key, str) else key
    return {"how": getattr(native, how.upper()), "key": key, "parent": parent}


def _test(slot: Slot, inputs: Inputs, arena: Arena) -> dict[str, int]:
    value = slot.value
    if slot.held:  # `Exchange` tests the container, and native code gets its image.
        from surefold.driver.exchange.packing import Image

        image = {"expected": arena.pointer_to(np.dtype(np.int64)), "expected_type": arena.pointer_to(Image)}
        return {"test": native.ARRAY, "rank": 1, "layout": native.C_ORDER, "most": MAX_EXTENT, **image}
    if slot.form == "array":
        test = {
            "test": native.ARRAY,
            "expected": arena.pointer_to(dtype_from(slot.dtype)),
            "rank": value.ndim,
            "layout": native.LAYOUTS.index(slot.layout),
            "mask": sum(1 << axis for axis in slot.ones),
            "masked": sum(is_one << axis for axis, is_one in slot.ones.items()),
            "size_mask": sum(15 << 4 * axis for axis in slot.sizes),
            "masked_sizes": sum(size << 4 * axis for axis, size in slot.sizes.items()),
            "most": MODEST if slot.modest else MAX_EXTENT,
        }
    elif slot.form == "number":
        test = _number_test(slot)
    elif slot.form == "tuple":
        test = {"test": native.LENGTH, "expected": tuple.__len__(value)}
    elif slot.declaration and slot.declaration.overloads:  # They belong to the object, not to its code.
        return {"test": native.IDENTICAL, "expected": id(value)}
    elif slot.form == "function" and not (is_library(value) and value.__closure__):
        test = {"test": native.CODE, "expected": arena.pointer_to(value.__code__)}
    elif slot.pinned:
        test = {"test": native.ENTRIES, "expected": dict.__len__(value)}
    elif inputs.code_points(slot):
        test = {"test": native.TYPE}
    elif type(value) in _COMPARED or isinstance(value, np.dtype) or slot.origin.key == "__annotations__":
        test = {"test": native.EQUAL, "expected": arena.pointer_to(value)}
    elif is_known_by_attributes(slot, inputs):
        test = {"test": native.TYPE}
    else:
        return {"test": native.IDENTICAL, "expected": id(value)}
    return test | {"expected_type": arena.pointer_to(type(value))}


def _number_test(slot: Slot) -> dict[str, int]:
    dtype = None if slot.dtype in _PYTHON_NUMBERS else np.dtype(slot.dtype.removeprefix("numpy."))
    if dtype is None:
        test = {"test": _PYTHON_NUMBERS[slot.dtype], "signed": slot.dtype == "int"}
    else:
        test = {
            "test": _IN_PARTS.get(dtype.name, native.BITS),
            "expected": 64 - 8 * dtype.itemsize,
            "signed": dtype.kind == "i",
        }
    if not slot.pinned:
        return test | {"most": MODEST * slot.modest}
    if dtype is not None and dtype.kind == "c":
        raise TypeError("a complex number cannot be used where a constant is needed")
    word = np.float64(slot.value).view(np.int64) if dtype is not None and dtype.kind == "f" else slot.value
    return test | {"mask": -1, "masked": int(word)}


def identity_pairs(inputs: Inputs) -> Iterator[tuple[int, int, int]]:
    """A relation and two slots, for each answer that `is` may have given."""
    for a, b in itertools.combinations((slot for slot in inputs.slots if slot.identified), 2):
        yield native.SAME_OBJECT if a.original is b.original else native.OTHER_OBJECT, a.number, b.number


def memory_pairs(inputs: Inputs, written: Collection[int]) -> Iterator[tuple[int, int, int]]:
    """A relation and two slots, for each assumption about memory. Arrays that are only read may share any."""
    arrays = [slot for slot in inputs.slots if slot.form == "array"]
    yield from ((native.SAME_VIEW, slot.number, slot.same_as.number) for slot in arrays if slot.same_as)
    distinct = [slot for slot in arrays if not slot.same_as]
    for position, slot in enumerate(distinct):
        if slot.number in written:
            yield native.OVERLAPPING if slot.overlaps_itself else native.WRITTEN, slot.number, slot.number
        for earlier in distinct[:position]:
            is_alike = (slot.dtype, slot.value.ndim) == (earlier.dtype, earlier.value.ndim)
            if slot.compared and earlier.compared and is_alike:
                yield native.OTHER_VIEW, slot.number, earlier.number
            if slot.number in written or earlier.number in written:
                yield (
                    native.OVERLAPPING if earlier in slot.overlaps else native.APART,
                    slot.number,
                    earlier.number,
                )
