"""Recursion. A function that calls itself becomes a loop, and each call to it a jump to that loop's top.

Before the jump, "descend" saves the caller's place; at the end, "ascend" goes back to the latest such place.
So the passes see an ordinary loop, and what they prove of its iterations holds for every call. Arguments
that never change are not passed at all. Each set of argument types gets a loop of its own.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from surefold.analysis.aliases import may_alias
from surefold.frontend.arrays.elements import evaluated
from surefold.frontend.arrays.holding import release
from surefold.frontend.context import Context, Retranslate
from surefold.frontend.control.channels import Channel
from surefold.frontend.control.handlers import Classes, Failure, Handler, handling
from surefold.frontend.source.liveness import computed_in_recursion, returns_nothing
from surefold.frontend.statements.merge_forms import family
from surefold.frontend.table import Wrapped
from surefold.frontend.values import state
from surefold.frontend.values.conversions import FLOAT, category
from surefold.frontend.values.model import (
    NONE,
    STATE,
    Constant,
    Function,
    Keywords,
    Maybe,
    Number,
    Scalar,
    State,
    Tuple,
    Value,
    clock,
)
from surefold.frontend.values.python_types import is_fixed
from surefold.ir.attributes import Descent, Recursion
from surefold.ir.nodes import Block, Cell, Exit, For, If, Kind, Loop, Memory, Op, Region
from surefold.ir.walk import carried_cells, escapes, walk, written_memories
from surefold.support.abi import TOO_DEEP

Variables = dict[str, Value]
Expand = Callable[[Variables], Value]  # Inlines the function's body.

_RECURSIVE = "this function calls itself"  # A lesson, with its definition.
_NO_STATE = Tuple(())
_MOST_ATTEMPTS = 50
_MOST_LEVELS = 4
_MOST_UNROLLED = 900  # Nodes.


@dataclass(eq=False)
class Call:
    """A call to one of the user's functions, whose body is being translated."""

    function: Function
    variables: Variables
    consumer: object  # Of a generator's items.
    procedure: "_Procedure | None" = None
    unrolls: "Call | None" = None  # It is a recursive call to this one, and is inlined all the same.


def is_recursive(cx: Context, function: Function) -> bool:
    return (_RECURSIVE, _identity(function)) in cx.lessons


def call(cx: Context, function: Function, variables: Variables, expand: Expand, consumer: object) -> Value:
    if is_recursive(cx, function):
        variables = {name: evaluated(cx, release(cx, value)) for name, value in variables.items()}
    earlier: Call | None = next(
        (c for c in cx.calls if c.consumer is consumer and _repeats(cx, c, function, variables)), None
    )
    if earlier and not earlier.procedure:
        raise Retranslate((_RECURSIVE, _identity(function)))
    if earlier and earlier.procedure:
        calls = cx.calls[cx.calls.index(earlier) :]
        if sum(c.unrolls is earlier for c in calls) >= earlier.procedure.levels:
            return earlier.procedure.descend(calls, variables)
    cx.calls.append(this := Call(function, dict(variables), consumer, unrolls=earlier))
    try:
        if earlier or not is_recursive(cx, function):
            return expand(variables)
        this.procedure = _Procedure(cx, variables)
        return this.procedure.run(function, expand)
    finally:
        cx.calls.pop()


def _repeats(cx: Context, earlier: Call, function: Function, variables: Variables) -> bool:
    return _are_alike(cx, earlier.function, function) and all(
        _are_alike(cx, earlier.variables[name], value) for name, value in variables.items()
    )


def _around(function: Function) -> object:
    return function.around if isinstance(function, Wrapped) else None


def _are_alike(cx: Context, a: Value, b: Value) -> bool:
    """Whether one copy of the code can serve both values."""
    if a is b:
        return True
    if isinstance(a, Function) and isinstance(b, Function):
        if a.node is not b.node or a.enclosing is not b.enclosing or _around(a) is not _around(b):
            return False
        if a.enclosing:
            return a.defaults == b.defaults
        return cx.inputs.are_one(a.slot, b.slot) if a.slot and b.slot else a.home is b.home
    if isinstance(a, Constant) and isinstance(b, Constant) and a.slot and b.slot and not is_fixed(a.value):
        return cx.inputs.are_one(a.slot, b.slot)
    if isinstance(a, Number) and isinstance(b, Number):
        return a.dtype == b.dtype or category(a.dtype) == category(b.dtype) < FLOAT
    if isinstance(a, Maybe) and isinstance(b, Maybe):
        return _are_alike(cx, a.value, b.value)
    if isinstance(a, Keywords) and isinstance(b, Keywords):
        return not a.items and not b.items
    if isinstance(a, Tuple) and isinstance(b, Tuple) and len(a.items) == len(b.items):
        return all(_are_alike(cx, *pair) for pair in zip(a.items, b.items, strict=True))
    return bool(family(a) == family(b))


class _Procedure:
    def __init__(self, cx: Context, variables: Variables) -> None:
        self._cx, self._start, self._entry = cx, clock(), variables
        self._arguments = {name: Channel(cx, name, self._start) for name in variables}
        self._state, self._last_state = (Channel(cx, "a variable", self._start) for _ in range(2))
        self._result = Channel(cx, "", self._start)
        # If a call may catch what a deeper one raises, the exception is returned, and raised again.
        self._awaited: Classes | None = None
        self._failure = Failure()
        self._outer = [c.procedure for c in cx.calls if c.procedure]
        # What a call may write. One procedure may call another that encloses it, so they share the list.
        self._written: list[Memory] = self._outer[0]._written if self._outer else []
        self._recursion, self._top = Recursion(), Block([])
        self._whole = Block([])
        self.levels = 0  # Of calls to it that are inlined, before one descends.
        self._resumed: list[tuple[Block, list[_Procedure]]] = []

    @property
    def _channels(self) -> list[Channel]:
        return [*self._arguments.values(), self._state, self._last_state, self._result]

    def _guess(self, function: Function) -> None:
        """Starts from what the text suggests, since each wrong guess costs a translation of the body."""
        cx = self._cx
        self._send(self._entry)
        for name in computed_in_recursion(function.node):
            if type(value := self._entry.get(name)) is Scalar:
                self._arguments[name].send(replace(value, op=cx.get(Cell(value.op.kind, name))))
        if returns_nothing(function.node):
            self._result.send(NONE)
        if not cx.has_state:
            self._last_state.send(self._shared_state())
        for channel in self._channels:
            channel.settle()

    def run(self, function: Function, expand: Expand) -> Value:
        cx, before = self._cx, self._cx.frame.variables
        with cx.into([]):
            self._guess(function)
        for _ in range(_MOST_ATTEMPTS):
            cx.frame.variables, answered, loops = dict(before), len(cx.apart), cx.loop_path[-1]
            raised = self._awaited, len(self._failure.sources)
            with cx.into([]) as code, cx.deferring() as errors:
                loop = self._attempt(expand)
            present: set[object] = set(walk(code))
            stable = all([channel.settle(present) for channel in self._channels])  # noqa: C419
            stable &= raised == (self._awaited, len(self._failure.sources))
            self._close_memories(loop.body)
            for memory in (m for channel in self._arguments.values() for m in channel.memories if stable):
                memory.point = loop  # So that swapped arrays stay distinct.
            if stable and any(may_alias(*pair) for pair in set(cx.apart[answered:])):
                stable, cx.wary = False, True
            if stable and not self._unrolls(loop):
                break
            del cx.apart[answered:]
            cx.loop_path[-1] = loops
        else:
            raise cx.error("the types of this recursion never settle", "give each argument one type")
        cx.confirm(errors)
        self._refuse_abandoned_frames(present)
        self._forget_shared_cells(loop.body)
        cx.region += self._failure.clearing() + code
        cx.frame.variables = dict(before)
        return self._returned()

    def _refuse_abandoned_frames(self, present: set[object]) -> None:
        """An inner recursion that calls this one shares its stack, so it must end by returning."""
        inner = {each for place, procedures in self._resumed if place in present for each in procedures[1:]}
        tops = {each._top for each in (self, *inner)}
        if any(block in present and block not in tops for each in inner for block in escapes([each._whole])):
            raise self._cx.error(
                "a loop cannot be left early while its recursive generator calls back into this recursion",
                "collect the items with list() first",
            )

    def _unrolls(self, loop: Loop) -> bool:
        """Decides whether to try again with calls inlined, as is worth while for a small function."""
        nodes = list(walk(loop.body))
        if (
            self.levels
            or self._outer
            or self._awaited is not None
            or any(isinstance(node, For | Loop) for node in nodes)
        ):
            return False
        size, calls = len(nodes), len(self._resumed)
        while self.levels < _MOST_LEVELS and (size := len(nodes) + calls * size) <= _MOST_UNROLLED:
            self.levels += 1
        self.levels *= bool(calls)
        return self.levels > 0

    def _attempt(self, expand: Expand) -> Loop:
        cx = self._cx
        self._recursion, self._top, self._resumed = Recursion(), Block([]), []
        for channel in self._channels:
            channel.begin()
        self._send(self._entry)
        loop = Loop([self._top], cx.span, recursion=self._recursion)
        self._whole = whole = Block([loop])
        cx.add(whole)
        cx.loop_path[-1] += 1
        cx.loop_path.append(0)
        with cx.into(self._top.body), cx.path():
            variables = {name: channel.receive() for name, channel in self._arguments.items()}
            self._take_state(self._state.receive())

            self._run_body(lambda: expand(variables))
            cells = (*self._result.cells, *self._last_state.cells)
            kept = [cx.get(cell) for cell in cells if cell.kind is Kind.ADDRESS]
            cx.op("ascend", *kept, attr=self._recursion)
            cx.add(Exit(whole))
        cx.loop_path.pop()
        return loop

    def _run_body(self, body: Callable[[], Value]) -> None:
        cx, done = self._cx, Block([])

        def fail() -> None:
            self._result.send_filler()
            self._last_state.send(self._shared_state())
            cx.add(Exit(done))

        passing = Handler(cx.frame, (BaseException,), fail, is_clause=False, caught=self._failure)
        own = [] if self._awaited is None else [Handler(cx.frame, self._awaited, fail), passing]
        cx.add(done)
        with cx.into(done.body), handling(cx, [*cx.handlers, *own]), cx.path():
            cx.require(cx.op("has_room", attr=self._recursion), "raise", "RecursionError", TOO_DEEP)
            self._result.send(body())
            self._last_state.send(self._shared_state())
            cx.set(self._failure.which, 0)

    def descend(self, calls: list[Call], variables: Variables) -> Value:
        """`calls` are those in progress, from this procedure's own on."""
        cx = self._cx
        inner = [c.procedure for c in calls[1:] if c.procedure]
        if own := [each for each in cx.handlers if each and each.born > self._start]:
            classes = (kind for each in own if each.is_clause for kind in each.classes)
            self._awaited = tuple(dict.fromkeys((*(self._awaited or ()), *classes)))
            for (
                procedure
            ) in inner:  # It shares this one's stack, so a jump to a handler would leave its frames.
                procedure._awaited = procedure._awaited or ()
        self._send(variables)
        written = Memory("what a call writes", "", "merge", self._written, point=object())
        descent = Descent(self._recursion, len(calls) - len(inner), written)  # Those have counted themselves.
        cx.add(If(cx.op("descend", attr=descent), [Exit(self._top)], []))
        cx.add(resumed := Block([]))
        self._resumed.append((resumed, [self, *inner]))
        cx.writes.append(written)
        return self._returned()

    def _send(self, variables: Variables) -> None:
        stored = {name: evaluated(self._cx, value) for name, value in variables.items()}
        for name, channel in self._arguments.items():
            channel.send(stored[name])
        self._state.send(self._shared_state())

    def _returned(self) -> Value:
        if self._last_state.is_known:
            self._take_state(self._last_state.receive())
        self._failure.raise_if_any(self._cx)
        return self._result.receive() if self._result.is_known else self._cx.never()

    def _shared_state(self) -> Value:
        """What belongs to one call stays with it."""
        entries = state.current(self._cx).entries
        shared = {key: value for key, value in entries.items() if key[0].born < self._start}
        return State(shared) if self._cx.has_state else _NO_STATE

    def _take_state(self, shared: Value) -> None:
        if isinstance(shared, State):
            self._cx.frame.variables[STATE] = State(state.current(self._cx).entries | shared.entries)

    def _close_memories(self, body: Region) -> None:
        """One call's new array may be the argument or result of another, so lists hold all sources."""
        found = (*(self._written if self._outer else ()), *written_memories(body))
        self._written[:] = _with_sources(memory for memory in found if memory.sources is not self._written)
        for memory in (*self._result.memories, *self._last_state.memories):
            memory.sources[:] = _with_sources(memory.sources)

    def _forget_shared_cells(self, body: Region) -> None:
        """A call leaves its caller's own cells as they were, but not those through which values pass."""
        for place, procedures in self._resumed:
            passing = [cell for each in procedures for channel in each._channels for cell in channel.cells]
            passing += [cell for each in procedures for cell in each._failure.cells]
            cells: list[Cell] = list(dict.fromkeys((*passing, *carried_cells(body))))
            place.body += [Op("forget", Kind.VOID, attr=cell) for cell in cells]


def _with_sources(memories: Iterable[Memory]) -> list[Memory]:
    found = list(dict.fromkeys(memories))
    for memory in found:  # The list grows.
        if memory.origin in ("view", "merge"):
            found += [source for source in dict.fromkeys(memory.sources) if source not in found]
    return found


def _identity(function: Function) -> object:
    """The same for each translation, and for a declared function's tree before and after it is prepared."""
    return function.node if function.enclosing else function.home.__code__
