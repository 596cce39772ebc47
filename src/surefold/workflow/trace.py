"""A run's timeline, in the Trace Event format that Perfetto opens."""

import json
import os
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from surefold.workflow.nodes import Node
from surefold.workflow.plan import Plan
from surefold.workflow.rules import ReadyQueue, State


class Trace:
    """When each task ran and on which worker, and how long each node was blocked."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._origin = perf_counter()
        self._calls: list[tuple[int, int, float, float]] = []  # Node, thread, start and end.
        self._parked: dict[int, float] = {}
        self._unparked: dict[int, float] = {}

    def time_calls(self, functions: list[Callable[..., Any] | None]) -> None:
        for node, function in enumerate(functions):
            if function is not None:
                functions[node] = partial(self._call, node, function)

    def _call(self, node: int, function: Callable[..., Any], *args: Any) -> Any:
        start = perf_counter()
        try:
            return function(*args)
        finally:
            self._calls.append((node, threading.get_ident(), start, perf_counter()))

    def note_parked(self, node: int) -> None:
        self._parked.setdefault(node, perf_counter())

    def note_unparked(self, node: int) -> None:
        if node in self._parked:
            self._unparked.setdefault(node, perf_counter())

    def _blocked_spans(self) -> list[tuple[int, float, float]]:
        parked, unparked, calls = self._parked.copy(), self._unparked.copy(), self._calls.copy()
        # A node that never got going is shown as blocked up to the last thing that happened.
        last = max([*parked.values(), *unparked.values(), *(end for *_, end in calls)], default=0.0)
        return [(node, start, unparked.get(node, last)) for node, start in parked.items()]

    @property
    def blocked(self) -> dict[Node, float]:
        """The seconds spent waiting by each node that had to."""
        return {self._plan.nodes[node]: end - start for node, start, end in self._blocked_spans()}

    def to_json(self) -> str:
        workers: dict[int, int] = {}
        events = []
        for node, thread, start, end in self._calls.copy():
            worker = workers.setdefault(thread, len(workers) + 1)
            events.append(self._event(node, start, ph="X", cat="task", tid=worker, dur=(end - start) * 1e6))
        for worker in workers.values():
            name = {"name": f"worker {worker}"}
            events.append({"ph": "M", "name": "thread_name", "pid": 1, "tid": worker, "args": name})
        # A blocked node has no thread, so these are asynchronous spans.
        for node, start, end in self._blocked_spans():
            span = {
                "cat": "blocked",
                "id": node,
                "tid": 0,
                "name": f"blocked: {self._plan.nodes[node].label}",
            }
            events += [self._event(node, start, ph="b", **span), self._event(node, end, ph="e", **span)]
        return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"})

    def _event(self, index: int, time: float, **fields: Any) -> dict[str, Any]:
        node = self._plan.nodes[index]
        details = {"node": index, "lane": node.lane, "source": f"{node.file}:{node.line}"}
        return {"name": node.label, "pid": 1, "ts": (time - self._origin) * 1e6, "args": details, **fields}

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.to_json(), encoding="utf-8")


class TracedState(State):
    """The same rules, with a clock on the way into and out of each queue."""

    def __init__(self, plan: Plan, ready: ReadyQueue, trace: Trace) -> None:
        super().__init__(plan, ready)
        self._trace = trace

    def park(self, node: int, queue: deque[int]) -> None:
        self._trace.note_parked(node)
        super().park(node, queue)

    def grant(self, node: int, make_ready: Callable[[int], None]) -> None:
        self._trace.note_unparked(node)
        super().grant(node, make_ready)

    def complete(self, node: int) -> None:
        self._trace.note_unparked(node)
        super().complete(node)
