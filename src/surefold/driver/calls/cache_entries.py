"""Specialisations in the disk cache, stored so that finding one needs no front end.

An entry lists the reads that its compile made, with a description of what each found. It serves a call if
making the same reads now finds things with the same descriptions.
"""

import enum
import json
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, ModuleType
from typing import Any

import numpy as np

from surefold.driver.calls.guard_tables import is_known_by_attributes
from surefold.inputs.held import with_texts
from surefold.inputs.slots import Inputs, Slot
from surefold.library.registry.special import special_name
from surefold.runtime import cache
from surefold.support.abi import Compiled, Result, Site, Span
from surefold.support.generators import module_of
from surefold.support.lookups import annotations_of, is_library
from surefold.support.numba_types import is_type


class _Nameless(Exception):
    """An object has no description that means the same in another process."""


def key_of(inputs: Inputs, strict: bool, backend: str = "cpu") -> str:
    """From the function and its arguments alone, so call it before anything is read."""
    parts = [_outline(slot) for slot in inputs.slots]
    return cache.key_for(repr((strict, backend, list(inputs.keywords), parts)))


def find(key: str, start: Callable[[], Inputs], is_first: bool) -> tuple[Inputs, Compiled] | None:
    """It passes over general code where a compile would specialise."""
    for entry in cache.entries(key):
        header, _, code = entry.partition(b"\n")
        reads, is_general, sites, result, result_words, written, types = json.loads(header)
        inputs = start()
        inputs.is_first = is_first
        if _replay(reads, inputs) and not (is_general and inputs.should_specialise):
            return inputs, Compiled(
                code, tuple(map(_site, sites)), _result(result), result_words, tuple(written), types
            )
    return None


def save(key: str, inputs: Inputs, compiled: Compiled) -> None:
    try:
        reads = [
            (
                slot.origin,
                _outline(slot),
                _details(slot, inputs),
                list(slot.ones),
                list(slot.sizes),
                slot.modest,
                slot.pinned,
                slot.compared,
                slot.identified,
                slot.consumed,
                slot.paired,
            )
            for slot in inputs.slots
        ]
    except _Nameless:
        return
    is_general = inputs.could_specialise and not inputs.should_specialise
    cache.store(key, json.dumps([reads, is_general, *compiled[1:]]).encode() + b"\n" + compiled.code)


def _replay(reads: list[Any], inputs: Inputs) -> bool:
    for number, ((how, parent, key), outline, _, axes, sized, modest, *uses) in enumerate(reads):
        try:
            slot = (
                inputs.slots[number]
                if number < len(inputs.slots)
                else inputs.read(inputs.slots[parent], how, key)
            )
            if outline.startswith("held"):
                inputs.hold(slot)
            if slot.held and _outline(slot) != outline:
                slot.held = with_texts(slot.held)
        except (TypeError, OverflowError, AttributeError, IndexError):  # A compile will say what is wrong.
            return False
        if _outline(slot) != outline or (modest and not inputs.is_modest(slot)):
            return False
        slot.pinned, slot.compared, slot.identified, slot.consumed, slot.paired = uses
        for axis in axes:
            inputs.is_one(slot, axis)
        for axis in sized:
            inputs.small_length(slot, axis)
    try:
        return all(_details(slot, inputs) == read[2] for slot, read in zip(inputs.slots, reads, strict=True))
    except _Nameless:
        return False


def _outline(slot: Slot) -> str:
    """What is known of a slot as soon as it is read."""
    return _form_of(slot) + "".join(
        f" {part}" for part in (slot.declaration, slot.fastmath, slot.word) if part
    )


def _form_of(slot: Slot) -> str:
    value = slot.value
    if slot.held:
        return f"held {slot.held}"
    if slot.form == "array":
        sharing = slot.same_as and slot.same_as.number, [other.number for other in slot.overlaps]
        kind = slot.kind and cache.digest(slot.kind.description().encode()).hex()
        kind = type(value).__name__ if value.dtype.names else kind
        return repr((slot.dtype, value.ndim, slot.layout, sharing, slot.overlaps_itself, slot.owned, kind))
    if slot.form == "function":
        return _library_name(value) if is_library(value) else _function_digest(value)
    if slot.form == "tuple":
        return f"{len(value)} in {_class_name(type(value))}"
    if slot.form == "number" and type(value).__module__ not in ("builtins", "numpy"):
        return f"{slot.dtype} as {_class_name(type(value))}"
    return f"{slot.form} {slot.dtype or type(value).__qualname__}"


def _details(slot: Slot, inputs: Inputs) -> str:
    """What else the finished compile relied on."""
    if not slot.identified:
        return _contents(slot, inputs)
    twin = next(other for other in inputs.slots if other.identified and other.original is slot.original)
    return f"{_contents(slot, inputs)} is {twin.number}"


def _contents(slot: Slot, inputs: Inputs) -> str:
    if slot.held:
        return str(next(other.number for other in inputs.slots if other.original is slot.original))
    if slot.form == "array":
        return repr((slot.ones, slot.sizes))
    if slot.form == "number":
        return repr(inputs.pin(slot)) if slot.pinned else ""
    if slot.declaration and slot.declaration.overloads:  # No one can say what their choices depend on.
        raise _Nameless
    if slot.form != "constant" or slot.declaration:
        return ""
    if is_known_by_attributes(slot, inputs):
        return _class_name(type(slot.value)) + (repr(list(dict.keys(slot.value))) if slot.pinned else "")
    twin = next(other for other in inputs.slots if other.value is slot.value)
    return _stable_name(slot.value) + (f" {twin.number}" if isinstance(slot.value, type) else "")


def _stable_name(value: Any) -> str:
    if value is None or value is ... or type(value) in (str, bytes, np.str_) or isinstance(value, np.dtype):
        return repr(value)
    if type(value) is int:
        return hex(value)
    if is_type(value):
        return f"{type(value).__name__} {value!r}"
    if isinstance(value, ModuleType):
        return f"module {value.__name__}"
    if isinstance(value, type):
        return _class_name(value)
    if isinstance(value, enum.Enum):
        return (
            f"{_class_name(type(value))} {value._name_} {value._value_ if type(value._value_) is int else ''}"
        )
    if isinstance(value, np.iinfo | np.finfo):
        return f"{type(value).__name__} {value.dtype}"
    if isinstance(value, BuiltinFunctionType) and isinstance(value.__self__, np.ufunc):
        return f"{_stable_name(value.__self__)}.{value.__name__}"
    if home := module_of(value):
        return f"{home}.{value.__name__}"
    if special := special_name(value):
        return f"scipy.special.{special}"
    # A builtin, a ufunc or one of NumPy's functions is known by where its library publishes it.
    module = getattr(value, "__module__", None) or "numpy"
    name = getattr(value, "__name__", "")
    is_fixed = isinstance(value, BuiltinFunctionType | np.ufunc) or str(module).partition(".")[0] == "numpy"
    if is_fixed and getattr(sys.modules.get(module), name, None) is value:
        return f"{module}.{name}"
    raise _Nameless


def _class_name(kind: type) -> str:
    """With all that decides how its instances' operators and attributes are found."""
    lineage = [f"{base.__module__}.{base.__qualname__}" for base in kind.__mro__]
    members = [
        (name, type(value).__name__)
        for base in kind.__mro__
        if base.__module__ != "builtins"
        for name, value in vars(base).items()
        if hasattr(type(value), "__get__") or (name.startswith("__") and (value is None or callable(value)))
    ]
    values = [
        (name, member._value_ if type(member._value_) in (int, float, str) else None)
        for name, member in (kind.__members__.items() if issubclass(kind, enum.Enum) else ())
    ]
    return repr((lineage, members, values, getattr(kind, "_fields", None)))


def _library_name(function: Any) -> str:
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    return repr((function.__module__, function.__qualname__, function.__code__.co_firstlineno, captured))


def _function_digest(function: Any) -> str:
    """Covers all that the source of the function tells a compile: its code, positions and annotations."""
    parts = [_code_parts(function.__code__), function.__module__, annotations_of(function)]
    return cache.digest(ascii(parts).encode()).hex()


def _code_parts(value: Any) -> Any:
    if isinstance(value, frozenset):  # Its order depends on the hash seed.
        return sorted(map(repr, value))
    if not isinstance(value, CodeType):
        return hex(value) if type(value) is int else repr(value)
    return (
        (value.co_filename, value.co_qualname, value.co_firstlineno, value.co_linetable),
        (value.co_code, value.co_exceptiontable, [_code_parts(constant) for constant in value.co_consts]),
        (value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars),
        (value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags),
    )


def _span(fields: Any) -> Span | None:
    return fields and Span._make((*fields[:-1], _span(fields[-1])))


def _site(fields: Any) -> Site:
    action, message, span, kinds, loops = fields
    return Site(action, message, _span(span), tuple(kinds), tuple(loops))


def _result(fields: Any) -> Result:
    return Result._make((*fields[:-1], tuple(map(_result, fields[-1]))))
