"""A proof by counting that no node is left waiting at a channel with several senders or receivers.

Suppose that a run ends with a sender stuck. Then its channel is full, so no receiver is stuck there. If
that lets so many receives happen that the channel cannot be full, no sender is ever stuck at it. The same
goes for receivers, and each end that is cleared helps to clear others, as along a pipeline of pools.
"""

from collections import Counter, deque

from surefold.workflow.deadlocks.search import Budget
from surefold.workflow.deadlocks.structure import Structure
from surefold.workflow.plan import Plan
from surefold.workflow.rules import State

_End = tuple[int, str]  # A channel's slot, and "send" or "recv".
_OPPOSITE = {"send": "recv", "recv": "send"}


def channels_always_drain(structure: Structure, budget: Budget) -> bool:
    plan = structure.plan
    racing = [node for node in structure.touched if not structure.eager[node]]
    if any(plan.kinds[node] not in _OPPOSITE for node in racing):
        return False
    channels = {plan.slots[node] for node in racing}
    totals = Counter((slot, plan.kinds[node]) for slot in channels for node in structure.users[slot])
    doubtful = [(slot, kind) for slot in sorted(channels) for kind in _OPPOSITE]
    cleared: set[_End] = set()
    while doubtful:
        for slot, kind in doubtful:
            budget.spend(len(plan.nodes) // 4)
            opposite = (slot, _OPPOSITE[kind])
            _, passed = _certain_progress(plan, channels, cleared | {opposite})
            if totals[slot, kind] - passed[opposite] <= (plan.limits[slot] if kind == "send" else 0):
                cleared.add((slot, kind))
        if cleared.isdisjoint(doubtful):
            return False
        # Senders are cleared from the end of a pipeline and receivers from its start, so alternate.
        doubtful = [end for end in reversed(doubtful) if end not in cleared]
    return _certain_progress(plan, channels, cleared)[0] == len(plan.nodes)


def _certain_progress(plan: Plan, channels: set[int], passing: set[_End]) -> tuple[int, Counter[_End]]:
    """How many nodes complete, in all and at each end, if only the `passing` ends of `channels` move."""
    state = State(plan, deque())
    passed: Counter[_End] = Counter()
    while state.ready:
        node = state.ready.popleft()
        if plan.slots[node] not in channels:
            state.step(node)
        elif (end := (plan.slots[node], plan.kinds[node])) in passing:
            passed[end] += 1
            state.complete(node)
    return state.completed, passed
