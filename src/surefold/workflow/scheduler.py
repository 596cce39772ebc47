"""Runs one plan on threads.

One lock guards the state. A worker takes ready nodes in order, applying each protocol step itself, until
it meets one with user code, which it runs with the lock released. A parked node is only an entry in a
queue, so when nothing is ready and nothing is running, the run is either complete or deadlocked.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

from surefold.errors import Interrupted
from surefold.workflow import diagnosis, threads
from surefold.workflow.errors import WorkflowError
from surefold.workflow.nodes import Node, listing
from surefold.workflow.plan import GRANTED, Plan
from surefold.workflow.pool import Job
from surefold.workflow.rules import RULES, ReadyQueue, ScriptedQueue, State
from surefold.workflow.trace import Trace, TracedState
from surefold.workflow.values import Values


class Run:
    def __init__(
        self, plan: Plan, values: Values, workers: int, schedule: Sequence[int] | None, traced: bool
    ) -> None:
        self.plan = plan
        self.values = values
        self.trace = Trace(plan) if traced else None
        ready: ReadyQueue = deque() if schedule is None else ScriptedQueue(plan, schedule)
        if self.trace is None:
            self.state = State(plan, ready)
        else:
            self.state = TracedState(plan, ready, self.trace)
            self.trace.time_calls(values.functions)
        self.state.on_send, self.state.on_recv = values.send, values.recv

        self.scope = threads.Scope()
        self.status = "running"
        self.error: BaseException | None = None
        self.running: set[int] = set()
        self.settled = False  # The outcome can be delivered: the workers are done, or time is up.
        self.drained = False  # The workers are done.
        self.changed = threads.Bell()
        self.jobs: list[Job] = []
        self.lock = threading.RLock()  # Re-entrant, for a finalizer or signal handler that polls or cancels.
        self._callbacks: list[Callable[[], None]] = []
        self._work_arrived = threads.Bell()
        self._unhired = (workers if schedule is None else 1) - 1
        self._alive = 1

    def start(self, timeout: float) -> None:
        self.scope.open(self._interrupt)
        self.jobs.append(Job("workflow", self._work))
        if timeout < math.inf:
            deadline = time.monotonic() + timeout
            self.jobs.insert(0, Job("timeout", lambda: self._watch(deadline, timeout)))
        try:
            for job in self.jobs.copy():
                job.start()
        except BaseException:
            self.cancel()
            self._settle()
            raise

    def cancel(self) -> bool:
        return self._stop("cancelled", CancelledError("the workflow was cancelled"))

    def when_settled(self, callback: Callable[[], None]) -> None:
        with self.lock:
            if not self.settled:
                self._callbacks.append(callback)
                return
        callback()

    def running_nodes(self) -> tuple[Node, ...]:
        return tuple(self.plan.nodes[node] for node in sorted(self.running.copy()))

    # Workers

    def _work(self) -> None:
        try:
            while self.status == "running":
                self._run_ready_tasks()
                self._work_arrived.wait(self._has_news)
        except BaseException as error:
            self._stop("failed", error)
        finally:
            threads.set_busy(False)
            self._retire()

    def _has_news(self) -> bool:
        return self.status != "running" or (bool(self.state.ready) and not self.scope.stopped)

    def _run_ready_tasks(self) -> None:
        lock, state, values, running, scope = self.lock, self.state, self.values, self.running, self.scope
        ready, phases, kinds, functions = state.ready, state.phases, self.plan.kinds, values.functions
        node, value, busy = -1, None, False
        while True:
            # Blocking would pass the lock to a thread without the GIL, and then every task costs a switch.
            while not lock.acquire(False):
                time.sleep(1e-5)
            try:
                if node >= 0:
                    running.remove(node)
                    values.store(node, value)
                    value = None
                    state.finish(node)
                while ready and not scope.stopped:
                    node = ready.popleft()
                    if phases[node] == GRANTED:
                        break
                    RULES[kinds[node]](state, node)
                else:
                    if not running and not scope.stopped:
                        self._conclude()
                    threads.set_busy(False)
                    return
                args = values.take_arguments(node)
                running.add(node)
            except BaseException as error:
                if not isinstance(error, WorkflowError):
                    threads.annotate(error, f"at workflow node {self.plan.nodes[node]}")
                self._stop("failed", error)  # Before unlocking, or another worker could see a deadlock.
                return
            finally:
                lock.release()

            if ready and (self._unhired or self._work_arrived.sleepers):
                self._get_help()
            if not busy:
                threads.set_busy(busy := True)
            try:
                function: Any = functions[node]
                # A copy each, so that what a task sets cannot depend on, or reach, its thread's other tasks.
                value = scope.context.copy().run(function, *args)
            except BaseException as error:
                self._task_failed(node, error, args)
                return
            finally:
                args = ()

    def _get_help(self) -> None:
        """Wake an idle worker or start one. It calls for the next in turn, if work remains."""
        if self._work_arrived.ring_one():
            return
        with self.lock:
            if not self._unhired or self._alive > len(self.running):  # One is already on its way.
                return
            self._unhired -= 1
            self._alive += 1
            job = Job("workflow", self._work)
            self.jobs.append(job)
        try:
            job.start()
        except RuntimeError:  # The system has no more threads, and any graph can run on those that we have.
            with self.lock:
                self._unhired = 0
                self._alive -= 1

    def _retire(self) -> None:
        with self.lock:
            self._alive -= 1
            if self._alive:
                return
        self.values.release(self.status == "completed")
        self.scope.close()
        self.drained = True
        self._settle()

    # Endings

    def _conclude(self) -> None:
        if self.state.completed < len(self.plan.nodes):
            self._stop("failed", diagnosis.deadlock(self.state))
        elif self.status == "running":
            self.status = "completed"
            self._work_arrived.ring()

    def _task_failed(self, node: int, error: BaseException, args: Sequence[Any]) -> None:
        failed = self.plan.nodes[node]
        threads.annotate(error, f"in workflow node {failed}")
        self.values.note_arguments(error, failed, args)
        first = self._stop("failed", error)
        self.running.discard(node)
        if not first and self.error not in (None, error) and not isinstance(error, Interrupted):
            assert self.error is not None
            threads.annotate(self.error, f"afterwards, {failed} raised {type(error).__name__}")

    def _interrupt(self) -> None:
        self._stop("cancelled", Interrupted("the workflow or stream that started this one was stopped"))

    def _stop(self, status: str, error: BaseException) -> bool:
        """End the run, unless it has ended. Nothing starts afterwards."""
        if self.status != "running":
            return False
        self.scope.stopped = True  # Before locking, to cut short a long stretch of protocol steps.
        with self.lock:
            if self.status != "running":
                return False
            self.error, self.status = error, status
        self.scope.stop()
        self._work_arrived.ring()
        return True

    def _watch(self, deadline: float, timeout: float) -> None:
        if self.changed.wait(lambda: self.settled, deadline - time.monotonic()):
            return
        late = f"the workflow did not finish within {timeout:g} s"
        if running := self.running_nodes():
            late += f"; it was running {listing(running, limit=20)}"
        self._stop("failed", TimeoutError(late))
        self.changed.wait(lambda: self.settled, threads.GRACE_SECONDS)
        if self.error is not None and (running := self.running_nodes()):
            threads.annotate(self.error, f"still running: {listing(running, limit=20)}")
        self._settle()

    def _settle(self) -> None:
        with self.lock:
            self.settled = True
            callbacks, self._callbacks = self._callbacks, []
        self.changed.ring()
        for callback in callbacks:
            callback()
