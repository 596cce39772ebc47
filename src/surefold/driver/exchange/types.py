"""The types that a specialisation exchanges, from the table that `frontend.heap.boundary` wrote."""

import ctypes
import json
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.inputs.held import FAMILIES, IMMUTABLE
from surefold.support.abi import WORD
from surefold.support.heap_layout import Item, layout_of

Words = NDArray[np.int64]


def _item(fields: Any) -> Item:
    form, detail, flag, items = fields
    return Item(form, tuple(detail) if isinstance(detail, list) else detail, flag, tuple(map(_item, items)))


class ObjectType:
    def __init__(self, name: str, fields: dict[str, Any], is_changed: bool, is_typed: bool, cls: Any) -> None:
        self.name = name
        self.cls = cls  # The user's class, for an instance.
        self.fields = {field: _item(item) for field, item in fields.items()}
        self.is_changed, self.is_typed = is_changed, is_typed
        self.shape, self.places, _ = layout_of(self.fields.items())
        self.links: list[tuple[int, ObjectType]] = []  # An instance's words that refer to instances.
        self.parts: dict[str, ObjectType] = {}  # The storage that a container's fields refer to.

    @property
    def records(self) -> "ObjectType":
        return self.parts[FAMILIES[self.name].storage]

    @property
    def may_change(self) -> bool:
        if self.cls:
            return self.is_changed
        return self.name not in IMMUTABLE and (self.is_changed or self.records.is_changed)

    @property
    def is_flat(self) -> bool:
        """Whether its items are plain numbers, which mean the same to every kernel."""
        return all(map(_is_flat, self.records.fields.values()))


def _is_flat(item: Item) -> bool:
    is_plain = item.form == "number" or (item.form in ("tuple", "optional") and item.detail is None)
    return is_plain and all(map(_is_flat, item.items))


def _referents(item: Item) -> list[int]:
    return [item.detail] if item.form == "object" else [n for inner in item.items for n in _referents(inner)]


class Types:
    def __init__(self, table: str, slots: list[Any]) -> None:
        types, arguments, results = json.loads(table)
        self.objects = [
            ObjectType(**entry | {"cls": entry["cls"] and slots[entry["cls"]].value}) for entry in types
        ]
        self.arguments = {number: _item(item) for number, item in arguments}
        self.results = list(map(_item, results))
        for kind in self.objects:
            inner = {name: item.detail for name, item in kind.fields.items() if item.form == "object"}
            kind.parts = {
                name: self.objects[n] for name, n in inner.items() if not kind.cls and kind.name in FAMILIES
            }
            for name, item in kind.fields.items() if kind.cls else ():
                places = (
                    p for p, word in zip(kind.places[name], item.words(), strict=True) if word == "reference"
                )
                links = zip(places, (self.objects[n] for n in _referents(item)), strict=True)
                kind.links += [(place, inner) for place, inner in links if inner.cls]
        items = [*self.results, *(item for kind in self.objects for item in kind.fields.values())]
        for item in items:
            items += item.items
        named = (item.detail for item in items if item.form in ("tuple", "member", "enum") and item.detail)
        self.classes = {n: slots[n].value for n in named}


_MEMORY = memoryview((ctypes.c_char * 2**62).from_address(1))  # All that a process could address.


def window(address: int, shape: tuple[int, ...], dtype: Any = np.int64, **more: Any) -> Any:
    """An array over memory that it does not own. It keeps an `owner` alive."""
    if not more:  # Several times quicker.
        return np.ndarray(shape, dtype, _MEMORY, address - 1)
    interface = {
        "version": 3,
        "data": (address, bool(more.get("read_only"))),
        "shape": shape,
        "typestr": np.dtype(dtype).str,
        "strides": more.get("strides"),
    }
    made = np.asarray(SimpleNamespace(__array_interface__=interface, owner=more.get("owner")))
    return made.view(dtype) if made.dtype.kind == "V" else made


def gather(addresses: Words, width: int) -> Words:
    """That many words from each address, as rows."""
    if not (len(addresses) and width):
        return np.empty((len(addresses), width), np.int64)
    if len(addresses) == 1:
        return window(int(addresses[0]), (1, width))  # type: ignore[no-any-return]
    low, high = int(addresses.min()), int(addresses.max())
    rows: Words = window(low, ((high - low) // WORD + 1, width), strides=(WORD, WORD))
    return rows[(addresses - low) // WORD]


def spread(starts: Words, counts: Words, step: int) -> Words:
    """`start + k * step` for each k below each count, end to end."""
    firsts = np.cumsum(counts) - counts
    return np.repeat(starts - firsts * step, counts) + np.arange(int(counts.sum())) * step
