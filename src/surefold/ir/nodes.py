"""The nodes of the IR.

A program is a tree of regions. An `Op` is an immutable value, visible to what follows it in its own
region and in regions nested there; values leave a region only through a `Cell`. Constants stand in no
region. Integers are the mathematical ones: `analysis.ranges` decides their limits and widths.
"""

import itertools
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from surefold.support.abi import Result, Span

_serials = itertools.count()


class Kind(Enum):
    VOID = "void"
    BOOL = "bool"
    INT = "int"
    F32 = "float32"
    F64 = "float64"
    ADDRESS = "address"
    BUFFER = "buffer"


class Fault(NamedTuple):
    """What a failed `check` or `fit` raises, or what a `report` says."""

    obligation: str  # "bounds", "shape", "assert", "overflow", "division", or "raise" for none of them.
    action: str | int  # As in `abi.Site`.
    message: str


class Op:
    """An operation and its value. `ir.operations` lists the codes."""

    __slots__ = ("args", "attr", "code", "hi", "kind", "limit", "lo", "serial", "span")

    def __init__(
        self, code: str, kind: Kind, args: "tuple[Op, ...]" = (), attr: Any = None, span: Span | None = None
    ) -> None:
        self.code = code
        self.kind = kind
        self.args = args
        self.attr = attr
        self.span = span
        self.serial = next(_serials)
        # Set by `analysis.ranges`, for integers: bounds on the value, which may be infinite until limits are
        # placed, and the interval outside which the operation raises OverflowError, if it can.
        self.lo: Any = None
        self.hi: Any = None
        self.limit: tuple[int, int] | None = None

    def __repr__(self) -> str:
        return repr(self.attr) if self.code == "const" else f"%{self.serial}"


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
    Two buffers with the same Memory name the same element by the same indices.
    """

    name: str
    dtype: str  # A NumPy name, or "int128". A complex array is a float buffer with a last axis of 2.
    origin: str
    sources: "list[Memory]" = field(default_factory=list)
    slot: int | None = None
    point: object = None
    overlaps_itself: bool = False
    serial: int = field(default_factory=lambda: next(_serials))


@dataclass(eq=False)
class If:
    condition: Op
    then: "Region"
    otherwise: "Region"


@dataclass(eq=False)
class Block:
    """A region that an `Exit` can leave. `break`, `continue` and `return` are exits."""

    body: "Region"


@dataclass(eq=False)
class Exit:
    """Continue after `block`. The last node of its region."""

    block: Block


@dataclass(eq=False)
class Loop:
    """Repeats its body until an `Exit` leaves it."""

    body: "Region"
    span: Span | None = None
    trusted: bool = False  # The library's: known to end.


class Order(Enum):
    SERIAL = "range"
    PRANGE = "prange"  # The user's: parallel once shown free of races. Float sums regroup.
    TRUSTED = "trusted"  # The library's `prange`: its iterations touch different elements.
    EXACT = "exact"  # As TRUSTED, but float sums keep their order, and it is no surprise if it is serial.


@dataclass(eq=False)
class For:
    """Runs its body for each `index` from `start` up to `stop`, in steps of one. Both fit in int64."""

    index: Op  # Code "index"; it stands in no region.
    start: Op
    stop: Op
    body: "Region"
    order: Order = Order.SERIAL
    name: str | None = None  # What errors call the index: the user's variable, or "element".
    span: Span | None = None
    user: bool = False  # Written by the user, so `explain` lists it.
    # Set by the prover:
    independent: bool = False  # No iteration writes an element that another reads or writes...
    guard: Op | None = None  # ...if this value, computed before the loop, is true,
    scatters: "list[Scatter]" = field(default_factory=list)  # ...and these aside.
    one_by_one: bool = False  # Proofs about an iteration rest on the one before having finished.
    reason: str = ""
    # Set by the planner:
    unusual: bool = False  # A quicker copy runs instead, unless a check is about to fail.
    ragged: bool = False  # In a vector form, the few trips that only some lanes take.
    lane_by_lane: bool = False  # In a vector form: if it is long, each lane runs it in lanes of its own.
    threaded: bool = False
    work: Op | None = None  # If threaded: its estimated nanoseconds, computed before the loop.
    lanes: Any = None  # A `transforms.vectorize.lane_count.Lanes`, if it has a vector form.


class Scatter(NamedTuple):
    """A store that only combines `operand` into its element, which the loop reads in no other way."""

    store: Op
    operator: str  # "add", or an order-free operator of `Fold`; "constant" if all store one value.
    operand: Op
    negated: bool = False  # The operand is subtracted.


@dataclass(eq=False)
class Attempt:
    """Runs `body`; if that raises, forgets it and runs `fallback`. The body writes nothing visible."""

    body: "Region"
    fallback: "Region"


Node: TypeAlias = Op | If | Block | Exit | Loop | For | Attempt
Region: TypeAlias = list[Node]


@dataclass(eq=False)
class Program:
    name: str
    body: Region
    result: Result
    result_words: int
    user_loops: list[Span] = field(default_factory=list)  # Set by the prover, before any is unrolled.
