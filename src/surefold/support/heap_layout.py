"""How objects lie in a kernel's heap. The front end, the collector and the callers' conversions share this.

An object is a header, and then any number of alike records. A record is words: first references to other
objects, then the addresses of arrays, and then numbers.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from surefold.support.abi import WORD

HEADER_BYTES = 2 * WORD
COUNT_BITS = 20
NOT_BOOL, IS_FLOAT, IS_NUMPYS = 1, 2, 4  # The bits that say which class a "mixed" number has in Python.
POSITION_BITS = 40  # In a slot of a hash table. See `library.python.tables`.
PASSED = 2**62  # In such a slot too. No hash code has this bit.


class Item(NamedTuple):
    """The type of a field.

    "number": `detail` is a dtype's name, or "count" for a size; if `flag`, it is Python's own.
    "mixed": the first of `items`, a number, with a second that has the bits of its class.
    "tuple": of `items`; `detail` is the slot of a named tuple's class, if any.
    "array": `detail` is its dtype, its rank and whether it is contiguous; if `flag`, it may be read-only.
    "optional": None, or the one of `items`; if `flag`, no value in place of None. "choice": one of `items`.
    "object": a reference; `detail` says to which type. "constant": `detail` itself, which takes no word.
    "builtin": the class that `detail` names, likewise.
    "records": a structured array, whose first bytes are the array in `items`; if `flag`, a record array.
    "member": an enumeration's, or one of Numba's functions, in the slot `detail`.
    "enum": the number in `items`, of the class in that slot.
    "element": a time, a decimal or a label, in `items`; `detail` is its kind, and its dtype or scale as text.
    "string": the array of code points in `items`; or if `flag`, the number there, which is its one letter.
    "opaque": takes the words of `items`, but has no meaning outside the kernel. `detail` says what it is.
    """

    form: str
    detail: Any = None
    flag: bool = False
    items: "tuple[Item, ...]" = ()

    def words(self) -> list[str]:
        """What each holds: "reference", "address", "count", "stride", or a dtype."""
        inner = [word for item in self.items for word in item.words()]
        if self.form == "number":
            dtype = self.detail
            if dtype.startswith("complex"):
                return ["float32" if dtype == "complex64" else "float64"] * 2
            return ["int64" if "int" in dtype and dtype != "uint64" else dtype]
        if self.form == "array":
            _, rank, contiguous = self.detail
            return [
                "address",
                *["count"] * rank,
                *["stride"] * rank * (not contiguous),
                *["bool"] * self.flag,
            ]
        return {"object": ["reference"], "optional": ["bool"], "choice": ["count"]}.get(self.form, []) + inner


def mixed(number: Item) -> Item:
    return Item("mixed", items=(number, Item("number", "count", True)))


def text(is_letter: bool) -> Item:
    points = Item("number", "count", True) if is_letter else Item("array", ("uint32", 1, True))
    return Item("string", flag=is_letter, items=(points,))


class Shape(NamedTuple):
    """Of a record, in words."""

    size: int
    references: int
    addresses: int

    @property
    def packed(self) -> int:
        return self.size | self.references << COUNT_BITS | self.addresses << 2 * COUNT_BITS


class Layout(NamedTuple):
    shape: Shape
    places: dict[str, list[int]]  # For each field, the position of each of its words.
    words: dict[str, list[str]]  # And what each holds.


def layout_of(fields: Iterable[tuple[str, Item]]) -> Layout:
    kinds = {name: item.words() for name, item in fields}
    every = [(kind, name, k) for name in sorted(kinds) for k, kind in enumerate(kinds[name])]
    every.sort(key=lambda word: (word[0] != "reference", word[0] != "address"))
    position = {word[1:]: place for place, word in enumerate(every)}
    counts = (sum(word[0] == kind for word in every) for kind in ("reference", "address"))
    places = {name: [position[name, k] for k in range(len(words))] for name, words in kinds.items()}
    return Layout(Shape(len(every), *counts), places, kinds)
