"""The kind of container that an array argument came in, which decides what operations on it mean."""

from typing import NamedTuple

PAIRING = ("map", "reduce", "bincount")  # The primitives that combine arrays element by element.
SPARSE_CURE = "a sparse matrix is not an array: pass x.toarray(), or use its .data, .indices and .indptr"


class ContainerKind(NamedTuple):
    """`interop.kinds` finds one for a value, and `language.containers` says what each family allows."""

    family: str
    cls: type
    overridden: frozenset[str] = frozenset()  # What a subclass redefines, and so means something unknown.
    part: "ContainerKind | None" = None  # Of a result with fewer axes, if that is another kind.
    or_array: bool = False  # On some paths through the code it is a plain array instead.
    is_mixed: bool = False  # A list with numbers of several classes, which its array cannot tell apart.

    def defines(self, name: str) -> bool:
        return any(name in vars(base) for base in self.cls.__mro__[:-1])

    def description(self) -> str:
        """The same in any process where the class has the same lineage and members."""
        lineage = [(base.__module__, base.__qualname__, sorted(vars(base))) for base in self.cls.__mro__]
        return repr((self.family, lineage, sorted(self.overridden), self.is_mixed))


BYTE_SWAPPED = ContainerKind("swapped", object)  # A plain array, of which a kernel gets a native copy.
