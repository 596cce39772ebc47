"""The state of one translation, and the helpers that every part of the front end uses."""

import ast
import itertools
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from numpy.exceptions import AxisError

from surefold.analysis.aliases import may_alias
from surefold.analysis.intervals import Interval, within
from surefold.analysis.ranges import local_bounds
from surefold.errors import CompileError
from surefold.frontend.heap.types import HeapTypes
from surefold.frontend.source.syntax_trees import definition
from surefold.frontend.values.model import (
    FALSE,
    STATE,
    TRUE,
    ZERO,
    Array,
    Frame,
    Function,
    Index,
    Owner,
    Reference,
    State,
    Value,
    View,
)
from surefold.inputs.slots import Inputs, Slot
from surefold.ir.builder import Builder, Operand
from surefold.ir.nodes import Fault, Kind, Memory, Op, Region
from surefold.ir.operations import const, dtype_range, is_const
from surefold.library import function_named
from surefold.support.abi import MAX_EXTENT, MAX_REPORTED, Span
from surefold.support.diagnostics import describe

MAX_OPERATIONS = 100_000
MOST_SHOWN = MAX_REPORTED - 8  # The rest are for the indices of loops.
FIXED_FLAGS, STATEFUL = "bools from outside are compiled in", "frames pass a state on"  # Lessons.
HELD_LISTS, TYPED_EMPTIES = "lists from outside are on the heap", "an empty list gives a typed array"
HELD_CLASS = "the instances of this class from outside are on the heap"  # A lesson, with the class.
INT64 = dtype_range("int64")
Associative = Callable[[Region, list[Op], list[Op], list[Op], bool], bool]
PlainFold = Callable[[Region], bool]


class CompileTypeError(CompileError, TypeError):
    """What Python reports as a TypeError when it runs, found while compiling."""


class CompileValueError(CompileError, ValueError):
    """What Python reports as a ValueError when it runs, found while compiling."""


class CompileIndexError(CompileError, IndexError):
    """What Python reports as an IndexError when it runs, found while compiling."""


class CompileAxisError(CompileError, AxisError):
    """What NumPy reports as an AxisError when it runs, found while compiling."""


class CompileAttributeError(CompileError, AttributeError):
    """What Python reports as an AttributeError when it runs, found while compiling."""


class CompileUnboundError(CompileError, UnboundLocalError):
    """What Python reports as an UnboundLocalError when it runs, found while compiling."""


_PYTHONS = (
    CompileTypeError,
    CompileValueError,
    CompileIndexError,
    CompileAxisError,
    CompileAttributeError,
    CompileUnboundError,
)


class UnknownLength(CompileError):
    """Items were to be taken apart while compiling, but are counted only as the code runs."""


class Unreachable(Exception):
    """The path being translated has ended, by a jump or a raise."""


class Retranslate(Exception):
    """A guess about earlier code was wrong. Translation starts again, with the lesson in `lessons`."""

    def __init__(self, lesson: object) -> None:
        self.lesson = lesson


@dataclass
class Parallel:
    """A user's `prange` that is being translated, and the code that its draws put around and at its top."""

    index: Op
    born: int
    streams: dict[object, Any] = field(default_factory=dict)  # See `draws.sources`.
    before: Region = field(default_factory=list)
    at_top: Region = field(default_factory=list)
    after: Region = field(default_factory=list)


class Detached(NamedTuple):
    """Code that is translated here and run later, so that it must not depend on what may change."""

    since: int
    reads: dict[tuple[Frame, str], Value]  # The outer variables that it has read.


class Context(Builder):
    def __init__(
        self, inputs: Inputs, associative: Associative, plain_fold: PlainFold, call: "Caller"
    ) -> None:
        super().__init__()
        self.inputs = inputs
        self.associative = associative
        self.plain_fold = plain_fold
        self._call = call
        self.prologue = Builder()  # Inputs, which stand before everything else.
        self.frames: list[Frame] = []
        self.values: dict[Slot, Value] = {}
        self.slots: dict[Op | Value, Slot] = {}  # Of input numbers and arrays.
        self.input_extents: dict[Op, tuple[Slot, int]] = {}
        self.everywhere: set[Op] = set()  # The prologue's ops.
        self.known: dict[Op, Interval] = {}
        self.writes: list[Memory] = []  # Every store so far, in order.
        self.written_at: dict[Memory, Span | None] = {}
        self.apart: list[tuple[Memory, Memory]] = []  # Answers that a loop must confirm once it is closed.
        self.flags_are_fixed = False  # Bools from outside are compiled in.
        # Set once the code is seen to depend on the memory order of new arrays. See `arrays.orders`.
        self.store_in_order: Callable[[Context, Array], View] | None = None
        self.unordered: dict[Memory, bool] = {}  # NumPy's order for it is unknown. True once that matters.
        self.assigned: set[Memory] = set()  # NumPy refuses a read-only target even for an empty store.
        self.lessons: frozenset[object] = frozenset()
        self.deferred: dict[
            Value, object
        ] = {}  # Named arrays left unevaluated, with the lesson to store each.
        self.has_conflict = False  # Somewhere, values that share no type have met.
        self.noticed = 0  # See `values.mixed`.
        self.added_masks: set[object] = set()  # Functions and memories of integers that NumPy has as bools.
        self.has_choices = False  # Such values have become a `Choice`.
        self.wary = False  # Such an answer was wrong, so arrays that loops carry are taken to alias.
        self.parallel_since: int | None = None  # The clock at the start of the user's innermost prange.
        self.pranges: list[Parallel] = []  # Those around this point, outermost first.
        self.sketched: int | None = None  # In a sketch, the cost of what it has left out.
        self.loop_path = [0]  # Which loop this is, within each enclosing one.
        self.loop_forms: dict[object, Any] = {}
        self.wrapping_text: set[ast.AST] = set()  # Every node of the `sf.wrapping` blocks seen so far.
        self.raised_text: set[ast.AST | None] = set()  # What `raise` and `assert` give their exceptions.
        self.calls: list[Any] = []  # To the user's functions, in progress. See `control.recursion`.
        # See `control.handlers`. The last is the innermost, and no check gets past a None.
        self.handlers: list[Any] = []
        self.caught: list[Any] = []  # The exceptions whose handlers are being translated.
        self.detached: Detached | None = None
        self.has_state = False  # See `values.state`.
        self.unordered_since = 0  # The clock when a primitive last called the user's function.
        self.heap = HeapTypes()
        self.adopted: dict[Slot, Reference] = {}  # What stands on the heap for each held slot.
        self.changed: dict[Slot, Owner] = {}  # See `instances.outside`.
        self.scopes: frozenset[Hashable] = frozenset()  # The pranges and primitives' functions around here.
        self.callback: Hashable = None  # The innermost of those functions.
        self.untyped_empty: Hashable = None  # Types the last array of a list that is float64 if empty.
        self.memos: dict[object, Any] = {}  # See `standard.memos`.
        self.fallbacks: set[object] = set()  # Lessons to try if the kernel is refused.
        self.joined_lengths: dict[
            object, set[int]
        ] = {}  # What each `+` of sequences has given, by its lesson.
        self.places: dict[CompileError, Span | None] = {}
        self._deferred_errors: list[CompileError] | None = None
        self._operations = 0

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def trusted(self) -> bool:
        return not self.frames or self.frames[-1].function.slot is None

    @property
    def means_python(self) -> bool:
        """Whether this is the user's code, or the library's version of Python's containers and builtins."""
        module = self.frame.function.home.__module__ if self.frames else ""
        return not self.trusted or module.startswith("surefold.library.python")

    @property
    def has_flags(self) -> bool:
        return any(slot.dtype.endswith("bool") for slot in self.slots.values())

    def call(self, function: Value, /, *args: Value, **keywords: Value) -> Value:
        return self._call(self, function, list(args), keywords)

    def library(self, name: str, /, *args: Value, **keywords: Value) -> Value:
        """Calls a function such as "maps.copied"."""
        function = function_named(name)
        return self.call(Function(definition(function), function, None), *args, **keywords)

    def error(self, problem: str, cure: str = "", kind: type[CompileError] = CompileError) -> CompileError:
        if self.frames and self.frame.trusted:
            *_, called = itertools.takewhile(lambda frame: frame.trusted, reversed(self.frames))
            problem = f"in {called.function.name}(): {problem}"
            if os.environ.get("SUREFOLD_TRACEBACK"):
                problem += f" ({self.frame.function.home.__module__}, line {self.frame.line})"
        error = kind(describe(problem, self.span, cure))
        self.places[error] = self.span
        return error

    def type_error(self, problem: str, cure: str = "") -> CompileError:
        return self.error(problem, cure, CompileTypeError)

    @contextmanager
    def deferring(self) -> Iterator[list[CompileError]]:
        """Collects the errors that other types might cure. Each only ends its path, until it is confirmed."""
        outer, self._deferred_errors = self._deferred_errors, []
        try:
            yield self._deferred_errors
        finally:
            self._deferred_errors = outer

    def confirm(self, errors: list[CompileError]) -> None:
        if errors and self._deferred_errors is None:
            raise errors[0]
        if self._deferred_errors is not None:
            self._deferred_errors += errors

    @contextmanager
    def path(self) -> Iterator[None]:
        """Translates code that may end before its last statement."""
        depth = len(self.loop_path)
        try:
            yield
        except Unreachable:
            pass
        except _PYTHONS as error:
            if self._deferred_errors is None or self.trusted or error not in self.places:
                raise
            del self.loop_path[depth:]
            self._deferred_errors.append(error)
            problem = str(error).partition("\n")[0].replace("{", "{{").replace("}", "}}")
            with self.at(self.places[error]):
                self.require(FALSE, "raise", f"{__name__}:{type(error).__name__}", problem)

    def at(self, span: Span | None) -> "_At":
        """Builds at that place in the source, if it is one, for a `with` block."""
        return _At(self, span)

    def is_inside(self, region: Region) -> bool:
        return any(region is open_region for open_region in (self.region, *self.outer_regions))

    @contextmanager
    def within(self, frame: Frame) -> Iterator[None]:
        if self.has_state:
            frame.variables[STATE] = self.frame.variables[STATE] if self.frames else State({})
        self.frames.append(frame)
        try:
            yield
        finally:
            self.frames.pop()
        if self.has_state and self.frames:
            self.frame.variables[STATE] = frame.variables[STATE]

    @contextmanager
    def trial(self, sketch: bool = False) -> Iterator[Region]:
        """Translates code only to learn about it. A sketch leaves out the elementary functions."""
        written, sketched = len(self.writes), self.sketched
        self.sketched = 0 if sketch else None
        state = self.frame.variables.get(STATE) if self.frames else None
        with self.into([]) as region, self.unhandled():
            try:
                yield region
            except Unreachable:  # Its code is thrown away, so the path that it was tried on goes on.
                pass
            finally:
                del self.writes[written:]
                self.sketched = sketched
                if state:
                    self.frame.variables[STATE] = state

    @contextmanager
    def unhandled(self) -> Iterator[None]:
        """For code whose checks must stay checks."""
        outer, self.handlers = self.handlers, [*self.handlers, None] if self.handlers else []
        try:
            yield
        finally:
            self.handlers = outer

    def limit(self, condition: Op, exception: str, message: str, *values: Operand) -> None:
        """A check where Python might give an answer, so no handler may put another in its place."""
        with self.unhandled():
            self.require(condition, "raise", exception, message, *values)

    def check(self, condition: Op, fault: Fault, *values: Operand) -> None:
        ops = [value if isinstance(value, Op) else const(value) for value in values]
        handlers = itertools.takewhile(bool, reversed(self.handlers))
        if not any(handler.take(self, condition, fault, ops) for handler in handlers):
            super().check(condition, fault, *ops)

    def never(self) -> NoReturn:
        """Ends a path that cannot be taken."""
        super().check(FALSE, Fault("raise", "SystemError", "this path cannot be taken"))
        raise Unreachable

    def place(self, op: Op) -> Op:
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            self.spend(0)
        self.region.append(op)
        return op

    def spend(self, operations: int) -> None:
        self._operations += operations
        if self._operations > MAX_OPERATIONS:
            raise self.error(
                f"this code is too large: with its calls inlined, it passes {MAX_OPERATIONS:,} operations",
                "split it into several kernels, or turn repeated calls into a loop",
            )

    def require(
        self, condition: Op, obligation: str, action: str | int, message: str, *values: Operand
    ) -> None:
        self.limit_message(len(values))
        if not is_const(condition, True) or obligation in ("bounds", "assert"):
            self.check(condition, Fault(obligation, action, message), *values)

    def limit_message(self, count: int) -> None:
        if count > MOST_SHOWN:
            raise self.error(f"a message may show at most {MOST_SHOWN} numbers", "show fewer at a time")

    def select(self, condition: Op, if_true: Operand, if_false: Operand) -> Op:
        first, second = (v if isinstance(v, Op) else const(v) for v in (if_true, if_false))
        if first.kind is Kind.BOOL and is_const(second, False):
            return self.op("and", condition, first)
        if first.kind is Kind.BOOL and is_const(first, True):
            return self.op("or", condition, second)
        return self.op("select", condition, first, second)

    def every(self, *conditions: Op) -> Op:
        result = TRUE
        for condition in conditions:
            result = self.op("and", result, condition)
        return result

    def not_negative(self, op: Op) -> Op:
        return TRUE if self.interval(op)[0] >= 0 else self.op("le", 0, op)

    def at_least_zero(self, op: Op) -> Op:
        return op if self.interval(op)[0] >= 0 else self.op("max", op, ZERO)

    def extent(self, op: Op) -> Op:
        """The value, which is known to be a possible extent."""
        return op if self.lies_in(op, (0, MAX_EXTENT)) else self.op("assume", op, attr=(0, MAX_EXTENT))

    def size(self, shape: Index) -> Op:
        """The element count of an existing array, or of some of its axes."""
        count = const(1)
        for extent in shape:
            count = self.extent(self.op("mul", count, extent))
        return count

    def may_alias(self, first: Memory, second: Memory) -> bool:
        if may_alias(first, second) or (self.wary and (_is_merged(first) or _is_merged(second))):
            return True
        self.apart.append((first, second))
        return False

    def lies_in(self, op: Op, limits: Interval) -> bool:
        return within(self.interval(op), limits)

    def interval(self, op: Op) -> Interval:
        """Rough bounds, which only keep the IR small. The range analysis finds tighter ones later."""
        return local_bounds(op, self.known)


class _At:
    __slots__ = ("_cx", "_outer", "_span")

    def __init__(self, cx: Context, span: Span | None) -> None:
        self._cx, self._span = cx, span

    def __enter__(self) -> None:
        self._outer = self._cx.span
        self._cx.span = self._span or self._outer

    def __exit__(self, *_: object) -> None:
        self._cx.span = self._outer


Caller = Callable[[Context, Value, list[Value], dict[str, Value]], Value]


def _is_merged(memory: Memory) -> bool:
    return _is_merged(memory.sources[0]) if memory.origin == "view" else memory.origin == "merge"
