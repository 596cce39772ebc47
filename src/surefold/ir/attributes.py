"""The kinds of values, and the records that operations carry as their attribute."""

import itertools
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, NamedTuple

from surefold.ir.effects import Effects

serials = itertools.count()  # One clock for ops and memories.


class Kind(Enum):
    VOID = "void"
    BOOL = "bool"
    INT = "int"
    F32 = "float32"
    F64 = "float64"
    ADDRESS = "address"
    BUFFER = "buffer"

    __hash__ = object.__hash__  # `Enum` has its own in Python, which is slow.


FLOATS = (Kind.F32, Kind.F64)
_ELEMENT_KINDS = {"bool": Kind.BOOL, "float32": Kind.F32, "float64": Kind.F64}


def kind_of(dtype: str) -> Kind:
    return _ELEMENT_KINDS.get(dtype, Kind.INT)


class Fault(NamedTuple):
    """What a failed `check` or `fit` raises, or what a `report` says."""

    obligation: str  # "bounds", "shape", "assert", "overflow", "division", or "raise" for none of them.
    action: str | int  # As in `abi.Site`.
    message: str


@dataclass(eq=False)
class Cell:
    """A mutable scalar, where control flow merges. It is set on every path before it is read."""

    kind: Kind
    name: str = ""
    lo: Any = None
    hi: Any = None
    holds_total: bool = False  # It only hands on a fold's total, from whichever version of a loop ran.


@dataclass(eq=False)
class Fold:
    """An accumulator that iterations only combine into. `transforms.loops.reductions` makes these from cells.

    Operators: "add" (exact integers); "tree" (floats in the fixed tree); "ordered" (floats, left to right);
    "prefix" (a running sum); "min", "max" (NaN wins); "min_first", "max_first", "min_last", "max_last"
    (Python's, keeping the first or last operand when neither is better); "and", "or", "xor".
    """

    operator: str
    kind: Kind
    strict: bool = True  # Python's are written with `<`, not `<=`, which matters to the sign of a zero.
    lo: Any = None
    hi: Any = None

    @property
    def by_position(self) -> bool:
        """Whether a term's place in its loop matters, so that the loop cannot be cut or joined."""
        return self.operator in ("tree", "prefix")


@dataclass(eq=False)
class Memory:
    """Which storage a buffer shows. `analysis.aliases` compares these.

    Origins: "input" (of input `slot`; `sources` are the other inputs that it overlaps);
    "fresh" (an allocation); "view" (of `sources[0]`, indexed in another way);
    "merge" (one of `sources`, by the edge taken to `point`; buffers of one point list edges in one order).
    "heap" (a field of the heap's objects, which no buffer shows).
    Two buffers with the same Memory name the same element by the same indices.
    """

    name: str
    dtype: str  # A NumPy name, or "int128". A complex array is a float buffer with a last axis of 2.
    origin: str
    sources: "list[Memory]" = field(default_factory=list)
    slot: int | None = None
    point: object = None
    overlaps_itself: bool = False
    field_offset: int | None = None  # Of a view that is one field of the records in `sources[0]`.
    is_packed: bool = False  # It holds records whose fields may be misaligned.
    serial: int = field(default_factory=lambda: next(serials))


@dataclass(eq=False)
class Callee:
    """What a call needs to know of a function. `nodes.Function` adds the body."""

    name: str
    takes: tuple[Kind, ...]
    kind: Kind  # Of its result.
    effects: Effects  # As its callers see them.
    size: int  # How many operations inlining it would add.


class Recursion:
    """Names a recursive `Loop`, for the operations that call it and return from it."""

    def __str__(self) -> str:
        return "recursion"


@dataclass(eq=False)
class Descent:
    """A recursive call."""

    recursion: Recursion
    calls: int  # How many of Python's frames it stands for.
    written: Memory  # A merge of all that it may write.

    def __str__(self) -> str:
        return f"{self.calls} deep"


class Range(NamedTuple):
    """Integers from `lo` to `hi`, both included."""

    lo: int
    hi: int


class Input(NamedTuple):
    word: int  # Negative for a stand-in that the front end only reasons about.
    lo: Any = None  # An integer's bounds.
    hi: Any = None


class External(NamedTuple):
    """A C function. The first `arity` operands are its arguments, and the rest the buffers it touches."""

    name: str
    arity: int
    lo: Any = None  # An integer result's bounds.
    hi: Any = None
    address: int = 0  # Where it is, if it cannot be linked by name. It may then have a state of its own.


class Fit(NamedTuple):
    range: tuple[int, int]
    fault: Fault


class Allocation(NamedTuple):
    memory: Memory
    zeroed: bool


class NewObject(NamedTuple):
    shape: int  # As `heap_layout.Shape.packed`.
    zeroed: bool


class Word(NamedTuple):
    """One word of a record on the heap."""

    memory: Memory  # Stands for one field of all the objects of one type.
    offset: int
    lo: Any = None  # An integer's bounds.
    hi: Any = None


class ColumnItem(NamedTuple):
    """How a column's items lie. See `interop.tabular.directory`."""

    dtype: str  # Or "bit"; or "base", which reads nothing and gives the chunk's base.
    word: int = 0  # Which of the item's `words`, each of that dtype.
    words: int = 1
    is_chunked: bool = False
    is_run: bool = False  # A test has shown that the rows of a vector step are in one chunk.
    lo: Any = None  # An integer's bounds.
    hi: Any = None


class ResultWord(NamedTuple):
    word: int
    is_wide: bool  # A scalar that takes two words.


class Lane(IntEnum):
    FIRST = 0
    LAST = 1


class Comparison(Enum):
    EXACT = "exact"  # Its operands are never limited to 64 bits, and so never raise.


class IdleLanes(Enum):
    """What is known of a masked access in the lanes that are switched off."""

    UNKNOWN = "unknown"
    IN_BOUNDS = "in bounds"  # So they may be read, and written back unchanged.
    OUT_OF_BOUNDS = "out of bounds"  # Or likely to be, so testing for the above would not pay.


@dataclass(frozen=True)
class Access:
    idle: IdleLanes = IdleLanes.UNKNOWN
    atomic: str | None = None  # The operator by which a store combines its value into the element.
