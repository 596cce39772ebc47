"""Generator functions. A loop over one inlines it, with a copy of the loop's body at each `yield`.

While the generator's own code runs, the loop's variables wait in the `State`, so its loops carry them.
"""

import ast
import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from surefold.frontend.arrays.elements import evaluated
from surefold.frontend.arrays.holding import release
from surefold.frontend.context import Context
from surefold.frontend.control.handlers import Handler, Parked, handling
from surefold.frontend.source.liveness import Names, reads
from surefold.frontend.values import state
from surefold.frontend.values.conversions import COMPLEX, FLOAT, category, widen
from surefold.frontend.values.model import (
    FALSE,
    STATE,
    UNBOUND,
    Number,
    Owner,
    State,
    Suspended,
    Value,
    clock,
)
from surefold.ir.walk import escapes
from surefold.support.abi import Span

_MOST_NESTED = 6
_PLACE = "frames", "handlers", "caught", "span", "unordered_since"  # Where the context stands.


class Consumer:
    """The loop that takes a generator's items."""

    def __init__(
        self, cx: Context, carried: Names, visit: Callable[[Value], None], may_leave: bool = False
    ) -> None:
        """If it `may_leave`, it can stop taking items in a way that its code does not show."""
        state.require(cx)
        self._cx, self._visit, self._frame = cx, visit, cx.frame
        self._place = {name: copy.copy(getattr(cx, name)) for name in _PLACE}
        self._parallel_since = cx.parallel_since
        self._entry = dict(cx.frame.variables)
        first = {name: evaluated(cx, release(cx, self._entry.get(name, UNBOUND))) for name in sorted(carried)}
        self._owner, self._may_leave = Owner(first), may_leave or cx.detached is not None
        self.yielding: Span | None = None  # The latest `yield`, and the clock before its item was computed.
        self.yielding_since = 0

    def consume(self, generator: Suspended) -> Value:
        self._park()
        returned = self.delegate(generator)
        self._wake()
        return returned

    def delegate(self, generator: Suspended) -> Value:
        """Runs the generator, and gives what it returns."""
        cx, node = self._cx, generator.function.node
        if sum(frame.function.node is node for frame in cx.frames) >= _MOST_NESTED:
            raise cx.error(
                f"{generator.function.name}() is a generator that loops over itself",
                "pass its items on unchanged, with `yield from`; or return a list",
            )
        may_stop = cx.handlers or any({"next", "StopIteration"} & reads(part) for part in ast.walk(node))
        outer = cx.handlers

        def stopped() -> None:
            with handling(cx, outer):
                cx.require(FALSE, "raise", "RuntimeError", "generator raised StopIteration")

        own = [Handler(cx.frame, (StopIteration,), stopped, is_clause=False)] if may_stop else []
        with handling(cx, [*outer, *own]), cx.at(generator.span):
            return generator.run(self)

    def give(self, compute: Callable[[], Value]) -> None:
        cx, since = self._cx, clock()
        if cx.parallel_since != self._parallel_since:
            raise cx.error("a generator cannot yield in a prange", "write range")
        item, frame = evaluated(cx, compute()), cx.frame
        self.yielding, self.yielding_since = cx.span, since
        own = cx.handlers[len(self._place["handlers"]) :]
        cleans_up = any(each and issubclass(GeneratorExit, each.classes) for each in own)
        self._frame.variables[STATE] = frame.variables[STATE]
        start = len(cx.region)
        with _back_at(cx, self._place):
            try:
                self._wake()
                self._visit(item)
                self._park()
            except BaseException:
                self._frame.variables = self._parked()
                raise
            finally:
                if cleans_up and (self._may_leave or escapes(cx.region[start:])):
                    raise cx.error(
                        "a generator that yields under `finally` or a bare `except` must run to its end",
                        "take all its items in one loop, or move the `yield` out of the `try`",
                    )
        frame.variables[STATE] = self._frame.variables[STATE]

    def _parked(self) -> dict[str, Value]:
        return self._entry | {name: Parked(self._owner, name) for name in self._owner.initial}

    def _wake(self) -> None:
        now = state.current(self._cx)
        others = State({key: value for key, value in now.entries.items() if key[0] is not self._owner})
        own = {name: now.get(self._owner, name) for name in self._owner.initial}
        self._frame.variables = self._entry | own | {STATE: others}

    def _park(self) -> None:
        cx, entries = self._cx, dict(state.current(self._cx).entries)
        for name, first in self._owner.initial.items():
            value = evaluated(cx, release(cx, self._frame.variables.get(name, UNBOUND)))
            if isinstance(first, Number) and first.weak and isinstance(value, Number):  # As in any loop.
                wide = {FLOAT: "float64", COMPLEX: "complex128"}.get(category(value.dtype), value.dtype)
                value = value if wide == value.dtype else widen(cx, value, wide)
            entries[self._owner, name] = value
        self._frame.variables = self._parked() | {STATE: State(entries)}


@contextmanager
def _back_at(cx: Context, place: dict[str, Any]) -> Iterator[None]:
    left = {name: getattr(cx, name) for name in place}
    vars(cx).update(place)
    try:
        yield
    finally:
        vars(cx).update(left)
