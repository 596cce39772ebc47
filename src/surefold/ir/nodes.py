"""The nodes of the IR.

A program is a tree of regions. An `Op` is an immutable value, visible to what follows it in its own
region and in regions nested there; values leave a region only through a `Cell`. Constants stand in no
region. Integers are the mathematical ones: `analysis.ranges` decides their limits and widths.
"""

from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from surefold.ir.attributes import Callee, Recursion, serials
from surefold.ir.attributes import Cell as Cell
from surefold.ir.attributes import Fault as Fault
from surefold.ir.attributes import Fold as Fold
from surefold.ir.attributes import Kind as Kind
from surefold.ir.attributes import Memory as Memory
from surefold.ir.registry import OPERATIONS
from surefold.support.abi import Result, Span


class Op:
    """An operation and its value. `ir.registry` describes each code, and the type of its `attr`."""

    __slots__ = ("args", "attr", "code", "effects", "hi", "kind", "limit", "lo", "serial", "span")

    def __init__(
        self, code: str, kind: Kind, args: "tuple[Op, ...]" = (), attr: Any = None, span: Span | None = None
    ) -> None:
        operation = OPERATIONS[code]
        if attr is None:
            attr = operation.default
        elif type(attr) is tuple:
            attr = operation.attribute(*attr)
        self.code = code
        self.effects = operation.effects_with(attr)
        self.kind = kind
        self.args = args
        self.attr: Any = attr
        self.span = span
        self.serial = next(serials)
        # Set by `analysis.ranges`, for integers: bounds on the value, which may be infinite until limits are
        # placed, and the interval outside which the operation raises OverflowError, if it can.
        self.lo: Any = None
        self.hi: Any = None
        self.limit: tuple[int, int] | None = None

    def become(self, code: str, args: "tuple[Op, ...]", attr: Any) -> None:
        """Turns into another operation, in place, so that its users need not change."""
        self.code, self.args, self.attr = code, args, attr
        self.effects = OPERATIONS[code].effects_with(attr)

    def __repr__(self) -> str:
        return repr(self.attr) if self.code == "const" else f"%{self.serial}"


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
    recursion: Recursion | None = None  # Each iteration is a call. See `frontend.control.recursion`.


class Order(Enum):
    SERIAL = "range"
    PRANGE = "prange"  # The user's: parallel once shown free of races. Float sums regroup.
    TRUSTED = "trusted"  # The library's `prange`: its iterations touch different elements.
    EXACT = "exact"  # As TRUSTED, but float sums keep their order, and it is no surprise if it is serial.


@dataclass(eq=False, slots=True)
class Verdict:
    """What the prover found out about a loop's iterations."""

    independent: bool = False  # No iteration writes an element that another reads or writes...
    guard: Op | None = None  # ...if this value, computed before the loop, is true,
    scatters: "list[Scatter]" = field(default_factory=list)  # ...and these aside.
    one_by_one: bool = False  # Proofs about an iteration rest on the one before having finished.


@dataclass(eq=False, slots=True)
class Schedule:
    """How the transformations have chosen to run a loop."""

    wants_threads: bool = False  # Although it is a `range` loop, or is inside a loop that has them.
    width: int | None = None  # The number of lanes that it was made for, if any.
    changes: tuple[str, ...] = ()  # What the nest optimiser did, for `explain`.
    threaded: bool = False
    work: Op | None = None  # If threaded: its estimated nanoseconds, computed before the loop.
    lanes: Any = None  # A `transforms.vectorize.lane_count.Lanes`, if it has a vector form.
    cold: bool = False  # A quicker copy runs instead, unless a check is about to fail.
    keeps_name: bool = False  # Errors name it even if it unrolls, as they would in plainer code.
    ragged: bool = False  # In a vector form, the few trips that only some lanes take.
    lane_by_lane: bool = False  # In a vector form: if it is long, each lane runs it in lanes of its own.


@dataclass(eq=False, slots=True)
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
    reason: str = ""  # What `explain` says of it.
    regrouped: frozenset[str] = frozenset()  # Variables that `fastmath` sums as a prange would.
    owns_objects: bool = False  # An iteration changes no object on the heap but those that it has made.
    is_optional: bool = False  # A prange that its author runs in order, so that a dependence is no fault.
    verdict: Verdict = field(default_factory=Verdict)
    schedule: Schedule = field(default_factory=Schedule)

    def __post_init__(self) -> None:
        # So that a loop made by `dataclasses.replace` shares neither record with its model.
        self.verdict, self.schedule = replace(self.verdict), replace(self.schedule)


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
class Function(Callee):
    """What a "call" runs. `ir.functions` makes these, and no pass changes one."""

    parameters: tuple[Op, ...]  # Code "parameter"; they stand in no region.
    body: Region
    result: Op | None  # Visible at the body's end.


@dataclass(eq=False)
class Program:
    name: str
    body: Region
    result: Result
    result_words: int
    types: str = field(default="", kw_only=True)  # As in `abi.Compiled`.
    user_loops: list[Span] = field(default_factory=list)  # Set by the prover, before any is unrolled.
    assigned: set[Memory] = field(default_factory=set)  # Must be writable, though no store may remain.
