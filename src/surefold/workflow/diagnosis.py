"""Putting a finished or stuck state into words."""

from collections import OrderedDict, defaultdict
from functools import partial

from surefold.workflow.errors import DeadlockError, Wait
from surefold.workflow.nodes import LOCK_KINDS, Node, listing
from surefold.workflow.pictures import Picture
from surefold.workflow.plan import PARKED
from surefold.workflow.rules import State


def deadlock(state: State) -> DeadlockError:
    """The error for a state in which nodes remain and none is ready or running."""
    plan = state.plan
    held, lost = _holders(state), _lost_signals(state)
    waits = []
    for key, queue in state.queues.items():
        if not queue:
            continue
        slot = max(key, ~key)
        reason = _reason(state, key, held.get(slot, ()), lost.get(slot, []))
        for node in queue:
            waits.append(Wait(plan.nodes[node], plan.capabilities[slot], held.get(slot, ()), reason))
    by_node = {wait.node.index: wait for wait in waits}
    for leader, *followers in state.passed_over.values():
        waits += [by_node[leader]._replace(node=plan.nodes[node]) for node in followers]
    waits.sort(key=lambda wait: wait.node.index)
    heading = f"deadlock after {state.completed} of {len(plan.nodes)} nodes:\n  "
    signals = [plan.nodes[node] for node in state.lost_signals]
    return DeadlockError(heading + listing(waits, "\n  ", 20), waits, signals, partial(Picture, plan))


def leftovers(state: State) -> list[str]:
    """Warnings for a run that completed: locks still held, messages unread and signals lost."""
    capabilities = state.plan.capabilities
    if not capabilities:
        return []
    held = [
        f"{capabilities[slot]} is still held by {listing(holders)}"
        for slot, holders in _holders(state).items()
    ]
    unread = [
        f"{channel} has {count} unread message{'s' * (count > 1)}"
        for channel, count in zip(capabilities, state.levels, strict=True)
        if count and channel.kind == "channel"
    ]
    lost = [
        f"{capabilities[slot]} had no waiter, so a signal was lost: {listing(signals)}"
        for slot, signals in _lost_signals(state).items()
    ]
    return held + unread + lost


def _reason(state: State, key: int, holders: tuple[Node, ...], lost: list[Node]) -> str:
    plan = state.plan
    capability = plan.capabilities[max(key, ~key)]
    if capability.kind == "channel":
        return f"waits for {'a message' if key < 0 else 'room'} in {capability}"
    if capability.kind == "barrier":
        missing = [node for node in plan.groups[key] if state.phases[node.index] != PARKED]
        return f"waits at {capability} for {listing(missing)}"
    if capability.kind in LOCK_KINDS:
        return f"waits for {capability}, held by {listing(holders)}"
    too_early = f"; a signal that came too early was lost: {listing(lost)}" if lost else ""
    return f"waits for a signal on {capability}{too_early}"


def _lost_signals(state: State) -> dict[int, list[Node]]:
    lost = defaultdict(list)
    for node in state.lost_signals:
        lost[state.plan.slots[node]].append(state.plan.nodes[node])
    return lost


def _holders(state: State) -> dict[int, tuple[Node, ...]]:
    """Who holds each taken lock. A release ends its own strand's latest hold, or else the oldest."""
    plan = state.plan
    holds: defaultdict[int, OrderedDict[int, None]] = defaultdict(OrderedDict)
    by_strand: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for slot, node, took in state.lock_history:
        if not state.levels[slot]:
            continue
        own = by_strand[slot, plan.strands[node]]
        if took:
            holds[slot][node] = None
            own.append(node)
        elif own and own[-1] in holds[slot]:
            del holds[slot][own.pop()]
        else:
            holds[slot].popitem(last=False)
    return {slot: tuple(plan.nodes[node] for node in nodes) for slot, nodes in holds.items()}
