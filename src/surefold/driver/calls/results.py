"""Turns an `abi.Result` into the boxes that `runtime.native.boxing` interprets."""

from collections.abc import Iterator
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from surefold.driver.calls.arena import Arena
from surefold.inputs.slots import Inputs
from surefold.library.elements.columnar import Objects
from surefold.runtime.capi import allocator_of
from surefold.runtime.native import boxing as native
from surefold.support.abi import Result
from surefold.support.record_dtypes import dtype_from

if TYPE_CHECKING:
    from surefold.driver.exchange.unpacking import Unpacker

_PYTHON_NUMBERS = {"int": native.INTEGER, "float": native.FLOAT, "complex": native.COMPLEX}
_TRUTHS = {"bool": (True, False), "numpy.bool": (np.True_, np.False_)}


def returned_slots(result: Result) -> Iterator[int]:
    if result.form == "input":
        yield int(result.detail or 0)
    for item in result.items:
        yield from returned_slots(item)


def write_boxes(results: tuple[Result, ...], inputs: Inputs, arena: Arena) -> int:
    boxes = [native.Box.words(first_word=r.word, **_fields(r, inputs, arena)) for r in results]
    return arena.records(boxes)[0]


def _fields(result: Result, inputs: Inputs, arena: Arena) -> dict[str, int]:
    detail = result.detail
    if result.form == "none":
        return {"form": native.CONSTANT, "thing": arena.pointer_to(None)}
    if result.form == "input":
        return {"form": native.INPUT, "length": int(detail or 0)}
    if result.form == "array":
        return {
            "form": native.NEW_ARRAY,
            "length": result.rank,
            "items": int(result.flagged),
            "thing": arena.pointer_to(dtype_from(str(detail))),
        }
    if result.form == "heap":
        return {"form": native.FROM_HEAP, "thing": arena.pointer_to(partial(_from_heap, int(detail or 0)))}
    if result.form == "scalar":
        return _scalar_fields(str(detail), arena)
    fields = {"length": len(result.items), "items": write_boxes(result.items, inputs, arena)}
    if result.form == "records":
        return fields | {"form": native.TUPLE, "thing": arena.pointer_to(_record_or_recarray)}
    if result.form == "tuple" and detail is not None:
        value = resolve_name(detail) if isinstance(detail, str) else inputs.slots[detail].value
        make = partial(tuple.__new__, value if isinstance(value, type) else type(value))
        fields["thing"] = arena.pointer_to(Objects.from_items if value is Objects else make)
    return fields | {"form": native.TUPLE if result.form == "tuple" else native.CHOICE}


def _record_or_recarray(items: tuple[Any]) -> Any:
    return items[0].view(np.recarray) if items[0].ndim else items[0][()]


def _from_heap(number: int, unpacker: "Unpacker", address: int) -> object:
    return unpacker.result(number, address)


def _scalar_fields(name: str, arena: Arena) -> dict[str, int]:
    if name in _PYTHON_NUMBERS:
        return {"form": _PYTHON_NUMBERS[name]}
    if name in _TRUTHS:
        true, false = map(arena.pointer_to, _TRUTHS[name])
        return {"form": native.EITHER, "thing": true, "items": false}
    dtype = np.dtype(name.removeprefix("numpy."))
    return {
        "form": native.SINGLE if dtype.char in "fF" else native.SCALAR,
        "length": 2 if dtype.kind == "c" else 1,
        "thing": arena.pointer_to(dtype.type),
        "allocate": allocator_of(dtype.type),
    }
