"""`wf.check()`: cheap arguments first, then a search."""

from collections import deque
from dataclasses import dataclass, field

from surefold.workflow import diagnosis
from surefold.workflow.deadlocks.counting import channels_always_drain
from surefold.workflow.deadlocks.search import Budget, BudgetSpent, Search
from surefold.workflow.deadlocks.structure import Structure
from surefold.workflow.errors import DeadlockError, WorkflowError
from surefold.workflow.nodes import Node
from surefold.workflow.pictures import Picture
from surefold.workflow.plan import Plan
from surefold.workflow.rules import ReadyQueue, ScriptedQueue, State

DEFAULT_BUDGET = 3_000_000


@dataclass(frozen=True, repr=False)
class Report:
    """Whether every order of a graph's nodes completes."""

    _plan: Plan = field(compare=False)
    verdict: str  # "safe", "unsafe" or "unknown".
    reason: str
    states: int = 0  # How many the search visited.
    schedule: tuple[Node, ...] | None = None  # If unsafe: the steps, for `wf.run(schedule=...)`.
    error: WorkflowError | None = None  # If unsafe: what that run raises.

    def picture(self) -> Picture:
        """The graph, with the deadlock highlighted if there is one."""
        return Picture(self._plan, self.error if isinstance(self.error, DeadlockError) else None)

    def _repr_html_(self) -> str:
        return self.picture().html(caption=str(self))

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.reason}"


class _NewestFirst(deque[int]):
    def popleft(self) -> int:
        return self.pop()


def check(plan: Plan, units: int) -> Report:
    structure = Structure(plan)
    if not structure.touched:
        return Report(plan, "safe", "no node waits for anything but its predecessors")
    if report := _failure(plan, deque()):
        return report
    if all(structure.eager):
        return Report(plan, "safe", "locks nest in one order and nothing else races, so every run ends alike")
    if report := _failure(plan, _NewestFirst()):
        return report

    budget = Budget(units)
    search = Search(structure, budget)
    try:
        if channels_always_drain(structure, budget):
            return Report(plan, "safe", "every channel's sends and receives meet, whichever comes first")
        bad_order = search.find_bad_order()
    except BudgetSpent:
        reason = f"the budget of {units} ran out after {search.states} states; try check(budget={units * 10})"
        return Report(plan, "unknown", reason, search.states)
    if bad_order is None:
        return Report(plan, "safe", f"every order completes ({search.states} states searched)", search.states)
    report = _failure(plan, ScriptedQueue(plan, bad_order), search.states)
    assert report is not None, "the search found an order that does not fail"
    return report


def _failure(plan: Plan, ready: ReadyQueue, states: int = 0) -> Report | None:
    """Step the nodes as `ready` serves them, and report if that ends badly."""
    state = State(plan, ready)
    steps = []
    error: WorkflowError
    try:
        while ready:
            steps.append(ready.popleft())
            state.step(steps[-1])
    except WorkflowError as fault:
        error = fault.with_traceback(None)
    else:
        if state.completed == len(plan.nodes):
            return None
        error = diagnosis.deadlock(state)
    return Report(plan, "unsafe", str(error), states, tuple(plan.nodes[node] for node in steps), error)
