"""Runs a workflow's tasks on a Dask cluster.

The usual scheduler orders them, and each of its threads waits for one at a time. Values stay on the cluster,
as futures, unless the result has them.
"""

import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from surefold import settings
from surefold.errors import Interrupted
from surefold.shipping import Parcel, as_task
from surefold.workflow import threads
from surefold.workflow.calls import note_arguments
from surefold.workflow.errors import INVALID, Fault, error_for
from surefold.workflow.nodes import Node
from surefold.workflow.plan import Plan
from surefold.workflow.values import Values

_MOST_WAITING = 256


def tasks_at_once(client: Any) -> int:
    """Twice the cluster's threads, so that each has a task queued while the last is reported."""
    if not (hasattr(client, "submit") and hasattr(client, "nthreads")):
        raise TypeError(f"client must be a distributed.Client, not {client!r}")
    if client.asynchronous:
        raise TypeError("client must not be asynchronous: use a plain Client, and await wf.submit(...)")
    threads_now = sum(client.nthreads().values())
    return min(2 * threads_now, _MOST_WAITING) or _MOST_WAITING  # A cluster that adapts starts with none.


class ClusterValues(Values):
    """Each value is a future, or a `Parcel` for an input, until the run's result needs it."""

    def __init__(self, plan: Plan, inputs: Mapping[str, Any], keep: Sequence[Node], client: Any) -> None:
        _require_plain_tasks(plan)
        super().__init__(plan, inputs, keep)
        self._client = client
        self._device = settings.CURRENT.get().device
        self._for_readers: dict[int, Any] = {}
        self._unread = plan.readers.copy()
        for node in plan.nodes:
            if node.kind == "task":
                self.functions[node.index] = partial(self._run, node)
            elif plan.readers[node.index]:
                self._for_readers[node.index] = _packed(self.of_node[node.index], node)

    def take_arguments(self, index: int) -> Sequence[Any]:
        sources = self._plan.nodes[index].sources
        taken = [self._for_readers[source] for source in sources]
        for source in sources:
            self._unread[source] -= 1
            if not self._unread[source]:
                del self._for_readers[source]
        return taken

    def note_arguments(self, error: BaseException, node: Node, args: Sequence[Any]) -> None:
        """These are futures. The worker, which has the values, has written the note."""

    def release(self, completed: bool) -> None:
        self._for_readers.clear()
        super().release(completed)

    def _run(self, node: Node, *sources: Any) -> Any:
        work = _packed((node.function, node.bind, () if node.sources else node.constants), node)
        key = f"{node.name}-{uuid.uuid4().hex}"
        future = self._client.submit(_on_worker, self._device, work, *sources, key=key)
        done, scope = threads.Bell(), threads.current_scope()
        future.add_done_callback(lambda _: done.ring())
        done.wait(lambda: future.status not in ("pending", "lost") or scope.stopped)
        if scope.stopped:
            future.cancel()
            raise Interrupted("the workflow was stopped")
        if future.status == "cancelled":
            raise CancelledError("the cluster cancelled the task, or its client was closed")
        if self._plan.readers[node.index]:
            self._for_readers[node.index] = future
        if future.status == "error" or self.is_kept(node.index):
            return future.result()
        return None


def _on_worker(device: str | None, work: Parcel, *sources: Any) -> Any:
    function, bind, constants = work.unpacked()
    values = [value.unpacked() if isinstance(value, Parcel) else value for value in sources]
    args = bind(values) if bind else values or constants
    try:
        return as_task(device, function, *args)
    except Exception as error:
        note_arguments(error, function, args)
        raise


def _packed(value: Any, node: Node) -> Parcel:
    try:
        return Parcel(value)
    except Exception as error:
        raise TypeError(f"{node} cannot be sent to the cluster: {error}") from error


def _require_plain_tasks(plan: Plan) -> None:
    problem = (
        "uses {}, which exists only among the threads of one process: pass values as arguments,"
        " order tasks with after=, or run without client="
    )
    used = [
        (node, node.capability or node.claims[0].lock)
        for node in plan.nodes
        if node.capability or node.claims
    ]
    if used:
        raise error_for(*(Fault(INVALID, node, problem.format(capability)) for node, capability in used))
