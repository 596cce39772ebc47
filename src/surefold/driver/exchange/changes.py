"""The record of what a kernel has assigned to an argument's attributes. It is quick, for short calls."""

import ctypes
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from surefold.driver.exchange.packing import HEADER_WORDS, Image
from surefold.driver.exchange.types import ObjectType
from surefold.support.abi import WORD
from surefold.support.heap_layout import Item

_START = 3 + HEADER_WORDS  # The record lies in the image itself, after the one object to adopt.
_PLAIN = {
    Item("number", "int64", True): struct.Struct("q"),
    Item("number", "float64", True): struct.Struct("d"),
}


class Changes:
    def __init__(self, kind: ObjectType) -> None:
        shape = kind.shape
        header = [0, bool(shape.references or shape.addresses), 0, shape.size * WORD, shape.packed]
        self._blank = np.array(header + [0] * shape.size, np.int64).view(Image)
        self._fields = []
        for name, optional in kind.fields.items():
            is_set, *places = (_START + place for place in kind.places[name])
            self._fields.append((name, optional.items[0], _PLAIN.get(optional.items[0]), is_set, places))

    def image(self, instance: Any) -> Image:
        made = self._blank.copy()
        made[0] = made[2] = ctypes.addressof(ctypes.c_char.from_buffer(made.data)) + WORD * _START
        made.instance = instance
        return made

    def write_back(self, image: Image, unpacked: Callable[[Item, Any], Any]) -> None:
        """`unpacked` makes a value from its words."""
        for name, item, plain, is_set, places in self._fields:
            if image.item(is_set):
                value = (
                    plain.unpack_from(image.data, WORD * places[0])[0]
                    if plain
                    else unpacked(item, image[places])
                )
                object.__setattr__(image.instance, name, value)
