"""What an expression stands for while compiling."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any, NamedTuple

from surefold.frontend.heap.types import HeapType
from surefold.frontend.source.syntax_trees import Definition
from surefold.inputs.slots import Slot
from surefold.ir.nodes import Cell, Kind, Memory, Op, Order, Region
from surefold.ir.operations import const
from surefold.language.containers import Tag
from surefold.support.abi import Span
from surefold.support.declarations import Declaration
from surefold.support.diagnostics import NO_TEXT

ZERO, ONE, TRUE, FALSE = const(0), const(1), const(True), const(False)
NULL = const(0, Kind.ADDRESS)
Index = tuple[Op, ...]


def clock() -> int:
    """Later than the serial of every op and memory made so far."""
    return Op("const", Kind.VOID).serial


class Value:
    """Values never change, so they are compared by identity."""

    is_mixed = False  # See `values.mixed`.


class Described(Value):
    """One that says itself what messages call it. See `frontend.columns`."""

    cure = ""  # Where it is used as a number or an array.

    def description(self) -> str:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class Scalar(Value):
    """A real number. `dtype` guides promotion but does not bound an integer; a weak one is Python's own."""

    op: Op
    dtype: str
    weak: bool = False


@dataclass(frozen=True, repr=False)
class Origin:
    """The class of an `Instance`, or None where it depends on the path taken."""

    kind: type | None
    example: Slot | None = field(default=None, compare=False)  # Holds some instance of it.

    def is_a(self, base: type) -> bool:
        return self.kind is not None and issubclass(self.kind, base)


@dataclass(eq=False, repr=False, kw_only=True)
class Instance(Scalar):
    """A number whose class is a subclass of `int` or `float`, such as a member of an IntEnum."""

    origin: Origin
    slot: Slot | None = None


@dataclass(eq=False, repr=False)
class Complex(Value):
    real: Op
    imag: Op
    dtype: str
    weak: bool = False


Number = Scalar | Complex


@dataclass(eq=False, repr=False)
class Constant(Value):
    """A Python object known while compiling. Its attributes are read through `slot`, if it has one."""

    value: Any
    slot: Slot | None = None

    def __post_init__(self) -> None:
        if self.slot:
            self.slot.holders.append(self)


NONE = Constant(None)


@dataclass(eq=False, repr=False)
class Tuple(Value):
    items: tuple[Value, ...]
    named: Constant | None = None  # Its class, if that is a named tuple's or another subclass.
    listed: bool = False  # It is a list, which is only read.
    slot: Slot | None = None  # If it came from outside.
    site: Span | None = None  # Where a list was written.


@dataclass(eq=False, repr=False)
class Reference(Value):
    """An object on the heap, such as a list. See `frontend.heap`."""

    op: Op
    type: HeapType


@dataclass(eq=False, repr=False)
class Keywords(Value):
    """A `**keywords` parameter, which can only be passed on."""

    items: dict[str, Value]


@dataclass(eq=False, repr=False)
class Poison(Value):
    """What a variable holds when using it is an error."""

    problem: str  # Follows the variable's name.
    cure: str
    moved: bool = False


UNBOUND = Poison("is used before it has a value", "assign to it first")


@dataclass(eq=False, repr=False)
class Maybe(Value):
    """`value` if `present`, and otherwise `absent`, which is NONE or UNBOUND."""

    present: Op
    value: Value
    absent: Value
    why: "Text | None" = None  # It is absent.


@dataclass(eq=False, repr=False)
class Choice(Value):
    """One of several values that share no type: the one at position `tag`. See `statements.cases`."""

    tag: Op
    values: tuple[Value, ...]
    problem: Poison  # What it is to code that needs one type.


@dataclass(eq=False, repr=False)
class Local(Value):
    """A value that refers to ops in ways that cannot pass through cells."""

    born: int = field(default_factory=clock, kw_only=True)


@dataclass(eq=False, repr=False)
class Owner:
    """A frame or an object, whose parts a `State` holds once they have changed."""

    initial: dict[str, Value] = field(default_factory=dict)
    born: int = field(default_factory=clock)
    is_lost: bool = False  # It was made on one path, and its changes did not pass the merge.


@dataclass(eq=False, repr=False)
class State(Local):
    """See `values.state`."""

    entries: dict[tuple[Owner, str], Value]

    def get(self, owner: Owner, name: str) -> Value:
        if owner.is_lost:
            return Poison("belongs to a function that was made on only some paths", "make it before them")
        return self.entries.get((owner, name)) or owner.initial.get(name, UNBOUND)


@dataclass(eq=False, repr=False)
class Object(Local):
    """An instance of a user's class that needs no memory. See `instances.escapes`."""

    named: Constant
    owner: Owner
    sites: frozenset[object]  # The places that may have made it.
    is_copy: bool = False
    is_copied: bool = False
    is_changed: bool = False
    has_moved: bool = False  # To the heap, so this value is out of date.


STATE = "<state>"  # The variable that holds it.


@dataclass(eq=False, repr=False)
class Slice(Local):
    start: Value
    stop: Value
    step: Value


@dataclass(eq=False, repr=False)
class Text(Local):
    """A message with numbers in it, for `str.format`."""

    template: str
    values: tuple[Op, ...] = ()
    pieces: "tuple[Text, ...]" = ()  # What it was joined from, if one is an array's. See `text.Summary`.


@dataclass(eq=False, repr=False)
class Raised(Local):
    action: str | int
    message: Text


@dataclass(eq=False, repr=False)
class Method(Local):
    receiver: Value
    name: str


@dataclass(eq=False, repr=False)
class Counted(Local):
    """A range, or the items of an iterator: `item(index)` for each index from `start` up to `stop`."""

    start: Op
    stop: Op
    item: Callable[[Op], Value]
    order: Order = Order.SERIAL
    label: str | None = None  # What errors call the index, if no variable holds it.
    unrolled: bool = False  # Its bounds are constant, and its items may differ in type.
    # Memory that Python would have read in advance, with the number of writes made by then.
    snapshots: tuple[tuple[frozenset[Memory], int], ...] = ()
    # Pairs of lengths that a strict `zip` compares once its items have run out.
    lengths: tuple[tuple[Op, Op], ...] = ()
    more: Callable[[Op], Op] | None = None  # Whether it has an item at that index, if `stop` may move.
    streams: bool = False  # Only `more` knows where it ends, and asking that takes the item.
    bounds: Index | None = field(default=None, init=False)  # Of a range itself: its start, stop and step.
    axes: "tuple[Counted, ...]" = field(default=(), init=False)  # Of an ndindex itself: a range for each.


@dataclass(eq=False, repr=False)
class Cursor(Local):
    """The items from the one at `position` on."""

    items: Counted
    position: Cell


@dataclass(eq=False, repr=False)
class Iterator(Local):
    """An iterator in the user's code. `unpacking.opened` gives its source."""

    source: Value  # A Counted, a Cursor or a Generator.
    kind: type
    site: Span | None
    depth: int  # Of the loops around the place where it was made.
    unordered: object  # Which prange or primitive it was made in.
    resumes: bool  # Its source keeps a position.
    used: bool = False


@dataclass(eq=False, repr=False)
class Generator(Local):
    node: ast.GeneratorExp
    frame: "Frame"
    first: Value  # The outermost iterable, which Python evaluates at once.
    regrouped: bool = False


@dataclass(eq=False, repr=False)
class Suspended(Local):
    """A call of a generator function. `run(consumer)` inlines its body. See `control.generators`."""

    function: "Function"
    run: Callable[[Any], Value]
    span: Span | None


@dataclass(eq=False, repr=False)
class Stream(Local):
    """A generator that keeps its place. `items()` gives those that are left. See `control.streams`."""

    items: Callable[[], Counted]


@dataclass(eq=False, repr=False)
class Function(Value):
    """`home` is the Python function that it is, or is nested in. The library's have no `slot`."""

    node: Definition
    home: FunctionType
    slot: Slot | None
    enclosing: "Frame | None" = None
    defaults: dict[str, Value] = field(default_factory=dict)  # Of a nested function.

    def __post_init__(self) -> None:
        if self.slot:
            self.slot.holders.append(self)

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "<lambda>")


@dataclass(eq=False, repr=False)
class Frame:
    """One inlined call, or one generator expression."""

    function: Function
    variables: dict[str, Value]
    caller: Span | None
    enclosing: "Frame | None"
    is_generator: bool = False
    line: int = 0
    returns: Any = None  # The `Junction` where its returns meet.
    loops: list[Any] = field(default_factory=list)  # Where `break` and `continue` go, innermost last.
    born: int = field(default_factory=clock)
    owner: Owner = field(default_factory=Owner)
    consumer: Any = None  # Of a generator function: the loop that takes what it yields.
    receiver: Value | None = None  # Its first argument, for `super()`.
    wraps: bool = False  # Integers have fixed widths in the text that it is now translating.

    @property
    def trusted(self) -> bool:
        return self.function.slot is None

    @property
    def declaration(self) -> Declaration | None:
        """What Numba was told about this function, or the one that it is nested in."""
        return self.function.slot.declaration if self.function.slot else None

    def span(self, node: ast.expr | ast.stmt | ast.arg) -> Span:
        end = (node.end_col_offset or 0) if node.end_lineno == node.lineno else 0
        column = NO_TEXT if hasattr(self.function.node, "rebuilt") else node.col_offset
        file = self.function.home.__code__.co_filename
        return Span(file, node.lineno, column, end, self.function.name, self.caller)


class Viewing(NamedTuple):
    """How NumPy has an unevaluated array: as `make` of its source, once that is stored."""

    source: "Array"
    make: "Callable[[View], View]"
    binding: bool  # A copy cannot stand for it: it may share a stored array's memory, or is read-only.
    outline: "Callable[[View], View]"  # As `make`, for the strides alone: it touches no element.


@dataclass(eq=False, repr=False)
class Array(Local):
    shape: Index
    dtype: str
    viewing: Viewing | None = field(default=None, kw_only=True)

    @property
    def rank(self) -> int:
        return len(self.shape)


class Dim(NamedTuple):
    """An index into something else: `start + step * index[axis]`, or `start` if there is no axis."""

    start: Op
    axis: int | None = None
    step: Op = ONE
    whole: bool = False  # It covers its dimension, in order.


def whole(axis: int) -> Dim:
    return Dim(ZERO, axis, ONE, True)


@dataclass(eq=False, repr=False)
class Storage:
    buffer: Op
    nesting: tuple[int, ...]  # Dimensions, each of whose strides spans the whole of the next.
    regrouped: dict[object, Memory] = field(default_factory=dict)

    @property
    def memory(self) -> Memory:
        found: Memory = self.buffer.attr
        return found


@dataclass(eq=False, repr=False)
class View(Array):
    """Stored elements. `dims` index the buffer, all but the last dimension of a complex one."""

    storage: Storage
    dims: tuple[Dim, ...]
    owner: object  # Shared by a handle and its views, which a move ends together.
    locked: str = ""  # Why a write to it is refused while compiling.
    read_only: Op = FALSE  # NumPy's flag: a write raises.
    layout: str = ""  # In Numba's type of it, where the strides mislead: see `declared/layouts.py`.

    def with_rights_of(self, other: "View") -> "View":
        return replace(self, owner=other.owner, locked=other.locked, read_only=other.read_only)


class Traits(NamedTuple):
    """What computing one element involves."""

    cost: int = 0
    checked: bool = False  # It has checks, or prints.
    wide: bool = False  # An integer in it may pass 64 bits.
    reads: frozenset[Memory] = frozenset()
    limits: tuple[Any, Any] | None = None  # Of an integer result.


@dataclass(eq=False, repr=False)
class Computed(Array):
    """`function` of the elements of `operands`, whose arrays all have this shape."""

    function: Callable[..., Number]
    operands: tuple[Array | Number, ...]
    traits: Traits  # Of the function alone.
    span: Span | None


@dataclass(eq=False, repr=False)
class Generated(Array):
    function: Callable[[Index], Number]
    traits: Traits
    span: Span | None


@dataclass(eq=False, repr=False)
class Derived(Array):
    """The elements of `base` at `locate(index)`. The library may write through it."""

    base: Array
    locate: Callable[[Index], Index]
    traits: Traits = Traits()  # Of `locate` alone.
    span: Span | None = None
    unit: int | None = None  # The axis along which it is contiguous.


@dataclass(eq=False, repr=False)
class Flat(Derived):
    """`source.flat`. It is never evaluated: reads and writes go through it, in any layout."""

    source: View = field(kw_only=True)
    depth: int | None = None  # It is an iterator too: as in `Iterator`, or None once a loop has taken it.
    used: bool = False


@dataclass(eq=False, repr=False)
class Selection(Local):
    """The unevaluated `values[keep]`, both of rank 1. Selections by one `mask` line up."""

    values: Array
    keep: Array
    mask: Value
    packed: tuple[Region, Array] | None = field(default=None, init=False)  # Where the library last packed it.


@dataclass(eq=False, repr=False)
class Container(Local):
    """An array that came as a list, a Series or the like. Code that expects an `Array` refuses it."""

    array: Array | Selection
    tag: "Tag"

    def holding(self, array: Value) -> "Container":
        assert isinstance(array, Array | Selection)
        return self if array is self.array else Container(array, self.tag)


@dataclass(eq=False, repr=False)
class Records(Local):
    """A structured array, or with no axes one element of it. See `arrays.records`."""

    anchor: View  # Of each element's first byte.
    dtype: Any
    is_recarray: bool
    offset: int  # From the anchor, for a nested field.
    leaves: dict[tuple[Any, int], View]  # Each field of the anchor's whole buffer, by dtype and offset.


def integer(op: Op | int) -> Scalar:
    return Scalar(op if isinstance(op, Op) else const(op), "int64", weak=True)


def boolean(op: Op | bool) -> Scalar:
    return Scalar(op if isinstance(op, Op) else const(op), "bool", weak=True)


def integers(ops: Index) -> Tuple:
    return Tuple(tuple(map(integer, ops)))


def parts(number: Number) -> Index:
    return (number.op,) if isinstance(number, Scalar) else (number.real, number.imag)


def from_parts(ops: Index, dtype: str, weak: bool = False) -> Number:
    return Scalar(ops[0], dtype, weak) if len(ops) == 1 else Complex(ops[0], ops[1], dtype, weak)
