"""The types of heap objects, inferred from use.

Each place that makes objects starts with a type of its own. Types that meet are unified, and a store widens
its field. What is learned outlasts a translation, which is repeated until it has learned nothing new.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from surefold.ir.nodes import Memory
from surefold.support.heap_layout import Item, Layout


class HeapType:
    """A class of allocation sites, by union-find. Only a root's attributes count."""

    def __init__(self, cls: type, named: Any, scopes: frozenset[Hashable]) -> None:
        self.cls = cls
        self.named = named  # The `Constant` of a user's class.
        self.scopes = scopes  # The parallel loops and callbacks that enclose all of its sites.
        self.is_typed = False  # Outside the kernel it is one of `support.typed_containers`.
        self.promoted = 0  # The bits in which the classes of the numbers stored in one field have differed.
        self.fields: dict[str, Any] = {}  # Each has a `merge_forms.Form`.
        self.declared: dict[str, Item] = {}  # Fields that convert the numbers stored in them.
        self.unmerged: list[tuple[str, Any]] = []  # Fields of the types that have joined it.
        self._parent: HeapType | None = None
        self.begin()

    def begin(self) -> None:
        """Forgets what the last translation relied on."""
        self.is_laid_out = False
        self.layout: Layout | None = None  # Until a field changes.
        self.is_changed = False  # Some object is stored to after it is made.
        self.used: set[str] = set()
        self._memories: dict[str, Memory] = {}
        self.arrays: dict[str, list[Memory]] = {}  # All that has been stored in a field.

    @property
    def root(self) -> "HeapType":
        return self._parent.root if self._parent else self

    def memory(self, field: str) -> Memory:
        """Stands for that field of every object of the type."""
        if field not in self._memories:
            self._memories[field] = Memory(f"a {self.cls.__name__}", "int64", "heap")
        return self._memories[field]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HeapType) and self.root is other.root

    def __hash__(self) -> int:
        return hash(self.cls)


class HeapTypes:
    """All those of one compile."""

    def __init__(self) -> None:
        self._sites: dict[Hashable, HeapType] = {}
        self.copies: tuple[int, ...] = ()
        self.promoted = 0  # As for a type, of all the numbers that have met anywhere.
        self.is_stale = False  # A type has changed since this translation relied on it.
        self.owners: dict[Memory, HeapType] = {}  # Of the fields that this translation has stored to.
        self.results: list[Any] = []  # The `Item` and the place of each that it returns.

    @contextmanager
    def copy(self, number: int) -> Iterator[None]:
        """Each copy of an unrolled loop's body has types of its own."""
        outer, self.copies = self.copies, (*self.copies, number)
        try:
            yield
        finally:
            self.copies = outer

    def roots(self) -> list[HeapType]:
        return [found for found in self._sites.values() if found.root is found]

    def begin(self) -> None:
        self.is_stale, self.owners, self.results = False, {}, []
        for found in self.roots():
            found.begin()

    def at(self, site: Hashable, cls: type, named: Any, scopes: frozenset[Hashable]) -> HeapType:
        if (site, cls) not in self._sites:
            self._sites[site, cls] = HeapType(cls, named, scopes)
        found = self._sites[site, cls].root
        if not found.scopes <= scopes:
            found.scopes &= scopes
            self.is_stale = True
        return found

    def unify(self, first: HeapType, second: HeapType) -> HeapType:
        first, second = first.root, second.root
        if first is not second:
            second._parent = first
            first.scopes &= second.scopes
            first.promoted |= second.promoted
            first.is_typed |= second.is_typed
            first.declared |= second.declared
            first.unmerged += [*second.fields.items(), *second.unmerged]
            self.is_stale = True
        return first
