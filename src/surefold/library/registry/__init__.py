"""The registry: one entry for each of NumPy's functions that a kernel may call.

The front end, `sf.Array`, the "python" device, the docs' table and the tests all read it. `primitives` lists
Surefold's own functions, and `samples` makes arguments. No implementation is imported until it is used.
"""

import functools
import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefold.library.registry.entry import Entry

FAMILIES = {  # Each module of entries, with its heading in the docs.
    "creation": "New arrays and types",
    "shapes": "Shapes",
    "joining": "Joining and repeating",
    "reductions": "Reductions and statistics",
    "calculus": "Along a line",
    "products": "Products",
    "linalg": "Linear algebra",
    "searching": "Order, search and positions",
    "elementwise": "Element by element",
}


def family(name: str) -> "list[Entry]":
    listed: list[Entry] = importlib.import_module(f"{__name__}.{name}").ENTRIES
    return [entry for entry in listed if entry.function is not None]


def entries() -> "list[Entry]":
    return [entry for name in FAMILIES for entry in family(name)]


@functools.cache
def _by_identity() -> "dict[int, Entry]":
    return {id(function): entry for entry in entries() for function in entry.functions}


def entry_for(function: Any) -> "Entry | None":
    """It goes by identity, and so runs none of the object's code."""
    return _by_identity().get(id(function))


@functools.cache
def methods() -> "dict[str, Entry]":
    """The methods of arrays, by name."""
    return {entry.method_name: entry for entry in entries() if entry.method_name}


@functools.cache
def readers() -> "dict[str, Entry]":
    """The entries that take unevaluated arrays, by every name that a call may give them."""
    reading = [entry for entry in entries() if entry.reads]
    return {
        name.rpartition(".")[2]: entry for entry in reading for name in (entry.name, *entry.aliases.split())
    }
