"""What the caller holds: a run in progress, a snapshot of it, and its result."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any, NamedTuple

from surefold.workflow import diagnosis, pool, threads
from surefold.workflow.arguments import seconds
from surefold.workflow.nodes import Node, T_co, listing
from surefold.workflow.plan import DONE
from surefold.workflow.scheduler import Run
from surefold.workflow.trace import Trace


class Snapshot(NamedTuple):
    state: str  # "running", "completed", "failed" or "cancelled".
    completed: int
    total: int
    running: tuple[Node, ...]
    error: BaseException | None


class Result:
    """A completed run. `result[node]` is a node's value."""

    def __init__(self, run: Run) -> None:
        self.state = run.status
        self.completed = run.state.completed
        self.warnings = diagnosis.leftovers(run.state)
        self._plan, self._trace = run.plan, run.trace
        self._values = run.values

    def __getitem__(self, node: Node[T_co]) -> T_co:
        if not isinstance(node, Node):
            raise TypeError(f"a result is indexed by nodes, not by {node!r}")
        if node.graph is not self._plan.nodes[0].graph:
            raise KeyError(f"{node} belongs to another workflow")
        if not self._values.is_kept(node.index):
            raise KeyError(f"the value of {node} was freed after its last reader: list the node in keep=")
        return self._values.of_node[node.index]  # type: ignore[no-any-return]

    @property
    def trace(self) -> Trace:
        return _recorded(self._trace)

    def __repr__(self) -> str:
        return f"<Result: {self.completed} nodes {self.state}, warnings: {self.warnings}>"


class Handle:
    """A submitted run."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._result: Result | None = None

    def poll(self) -> Snapshot:
        run = self._run
        run.scope.require_same_process()
        with run.lock:
            return Snapshot(
                run.status, run.state.completed, len(run.plan.nodes), run.running_nodes(), run.error
            )

    def cancel(self) -> bool:
        """Start nothing more, and interrupt kernels. Returns False if the run had already ended."""
        self._run.scope.require_same_process()
        return self._run.cancel()

    def wait(self, timeout: float | None = None) -> Result:
        """The result, or the run's error. Ctrl-C cancels the run; this call's own `timeout` does not."""
        run, limit = self._run, seconds(timeout)
        if not run.settled:
            run.scope.require_same_process()
        try:
            settled = run.changed.wait(lambda: run.settled, limit)
        except BaseException:
            run.cancel()
            if run.changed.wait(lambda: run.drained, threads.GRACE_SECONDS):
                pool.join(run.jobs)
            raise
        if not settled:
            running = listing(run.running_nodes()) or "nothing"
            raise TimeoutError(f"the workflow is unfinished after {limit:g} s, and is running {running}")
        if run.drained:
            pool.join(run.jobs)
        if run.error is not None:
            raise run.error
        if self._result is None:
            self._result = Result(run)
        return self._result

    def __await__(self) -> Generator[Any, None, Result]:
        return self._wait_in_event_loop().__await__()

    async def _wait_in_event_loop(self) -> Result:
        import asyncio  # Slow to import, and whoever awaits has done so already.

        self._run.scope.require_same_process()
        loop, settled = asyncio.get_running_loop(), asyncio.Event()

        def notify() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(settled.set)

        self._run.when_settled(notify)
        try:
            await settled.wait()
        except asyncio.CancelledError:
            self.cancel()
            raise
        return self.wait()

    @property
    def partial(self) -> dict[Node, Any]:
        """The kept values that are finished, by node, whether or not the run succeeds."""
        run = self._run
        run.scope.require_same_process()
        with run.lock:
            return {
                node: run.values.of_node[node.index]
                for node in run.plan.nodes
                if run.state.phases[node.index] == DONE and run.values.is_kept(node.index)
            }

    @property
    def trace(self) -> Trace:
        """The run so far, whether or not it succeeds."""
        return _recorded(self._run.trace)

    def __repr__(self) -> str:
        return (
            f"<Handle: {self._run.status}, {self._run.state.completed} of {len(self._run.plan.nodes)} nodes>"
        )


def _recorded(trace: Trace | None) -> Trace:
    if trace is None:
        raise ValueError("this run was not traced: pass trace=True to run or submit")
    return trace
