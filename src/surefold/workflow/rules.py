"""What each step does. The scheduler, the checker and replay all move through these rules and no others.

A node in `ready` can take a step. Most nodes take one. A task that holds locks takes two, to get them
and to finish, and so does a wait with a mutex, to sleep and to take the mutex back. A step that cannot
complete parks its node in a queue, and the step that removes the obstacle carries it on.
"""

import copy
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Protocol

from surefold.workflow.errors import INVALID, UNLOCK_OF_FREE_LOCK, Fault, error_for
from surefold.workflow.plan import ALL_UNITS, DONE, GRANTED, PARKED, WOKEN, Claims, Plan


class ReadyQueue(Protocol):
    def append(self, node: int, /) -> None: ...
    def appendleft(self, node: int, /) -> None: ...
    def popleft(self) -> int: ...
    def __len__(self) -> int: ...


class ScriptedQueue:
    """A ready queue that follows a schedule, and is first in, first out once that ends."""

    def __init__(self, plan: Plan, schedule: Iterable[int]) -> None:
        self._plan = plan
        self._schedule = deque(schedule)
        self._order: deque[int] = deque()
        self._ready: set[int] = set()

    def append(self, node: int, /) -> None:
        self._order.append(node)
        self._ready.add(node)

    def appendleft(self, node: int, /) -> None:
        self._order.appendleft(node)
        self._ready.add(node)

    def popleft(self) -> int:
        if self._schedule:
            node = self._schedule.popleft()
            if node not in self._ready:
                problem = "the schedule gives it a step when it is not ready"
                raise error_for(Fault(INVALID, self._plan.nodes[node], problem))
        else:
            while (node := self._order.popleft()) not in self._ready:
                pass
        self._ready.remove(node)
        return node

    def __len__(self) -> int:
        return len(self._ready)


def _ignore(node: int, channel: int) -> None:
    pass


class State:
    """The synchronisation state of one run. It knows no values and runs no user code."""

    def __init__(self, plan: Plan, ready: ReadyQueue) -> None:
        self.plan = plan
        self.ready = ready
        self.pending = plan.indegrees.copy()
        self.phases = bytearray(plan.phases)
        self.completed = 0
        # By slot: a channel's messages, a lock's units taken, or 1 for an event that is set.
        self.levels = [0] * len(plan.limits)
        # Parked nodes by slot. A channel's receivers are under ~slot.
        self.queues: defaultdict[int, deque[int]] = defaultdict(deque)
        # Tasks that were offered one of their locks while another was taken, by the locks that they need.
        self.passed_over: dict[Claims, deque[int]] = {}
        # These two only explain an outcome: no rule reads them.
        self.lock_history: list[tuple[int, int, bool]] = []  # Slot, node, and whether it took or released.
        self.lost_signals: list[int] = []
        self.on_send: Callable[[int, int], None] = _ignore
        self.on_recv: Callable[[int, int], None] = _ignore
        for node in plan.roots:
            ready.append(node)

    def step(self, node: int) -> None:
        RULES[self.plan.kinds[node]](self, node)

    def would_park(self, node: int) -> bool:
        """Whether the node's next step would do nothing but join a channel's or a lock's queue."""
        kind, slot, phase = self.plan.kinds[node], self.plan.slots[node], self.phases[node]
        if kind == "send":
            return self.levels[slot] == self.plan.limits[slot]
        if kind == "recv":
            return not self.levels[slot]
        if phase == GRANTED or (kind == "wait" and phase != WOKEN):
            return False
        return self._obstacle(node, respect_queues=True) is not None

    def parked(self) -> list[int]:
        followers = [node for group in self.passed_over.values() for node in list(group)[1:]]
        return [node for queue in self.queues.values() for node in queue] + followers

    def branch(self) -> "State":
        """A copy to explore separately, with nothing ready and no history."""
        twin = copy.copy(self)
        twin.ready = deque()
        twin.pending, twin.phases, twin.levels = self.pending.copy(), self.phases.copy(), self.levels.copy()
        twin.queues = defaultdict(deque, {slot: queue.copy() for slot, queue in self.queues.items() if queue})
        twin.passed_over = {claims: group.copy() for claims, group in self.passed_over.items()}
        twin.lock_history, twin.lost_signals = [], []
        return twin

    def fingerprint(self) -> object:
        """Equal for states with the same futures."""
        queues = frozenset((slot, *queue) for slot, queue in self.queues.items() if queue)
        return (
            bytes(self.phases),
            tuple(self.levels),
            queues,
            frozenset(map(tuple, self.passed_over.values())),
        )

    def complete(self, node: int) -> None:
        self.phases[node] = DONE
        self.completed += 1
        pending = self.pending
        for successor in self.plan.successors[node]:
            pending[successor] = left = pending[successor] - 1
            if not left:
                self.ready.append(successor)

    def park(self, node: int, queue: deque[int]) -> None:
        self.phases[node] = PARKED
        queue.append(node)

    # Channels

    def _send(self, node: int) -> None:
        slot = self.plan.slots[node]
        if self.levels[slot] == self.plan.limits[slot]:
            self.park(node, self.queues[slot])
            return
        self.levels[slot] += 1
        self.on_send(node, slot)
        self.complete(node)
        if receivers := self.queues[~slot]:
            self._recv(receivers.popleft())

    def _recv(self, node: int) -> None:
        slot = self.plan.slots[node]
        if not self.levels[slot]:
            self.park(node, self.queues[~slot])
            return
        self.levels[slot] -= 1
        self.on_recv(node, slot)
        self.complete(node)
        if senders := self.queues[slot]:
            self._send(senders.popleft())

    # Locks. A cell is a mutex that its reads, writes and updates hold.

    def _work(self, node: int) -> None:
        if self.phases[node] == GRANTED:
            self.finish(node)
        else:
            self._acquire(node, self.ready.appendleft)  # It has not waited, so it keeps its turn.

    def finish(self, node: int) -> None:
        """The step of a task whose code has run."""
        claims = self.plan.claims[node]
        if claims:
            for slot, _ in claims:
                self._release(node, slot)
            for slot, _ in claims:
                self._hand_off(slot)
        self.complete(node)

    def _lock(self, node: int) -> None:
        self._acquire(node, self.ready.append)

    def _unlock(self, node: int) -> None:
        self._release(node, self.plan.slots[node])
        self._hand_off(self.plan.slots[node])
        self.complete(node)

    def _obstacle(self, node: int, respect_queues: bool) -> int | None:
        for slot, units in self.plan.claims[node]:
            if self.levels[slot] + units > self.plan.limits[slot] or (respect_queues and self.queues[slot]):
                return slot
        return None

    def _acquire(self, node: int, make_ready: Callable[[int], None]) -> None:
        # A task that needs several locks queues at one only, so it keeps nobody from the others.
        slot = self._obstacle(node, respect_queues=True)
        if slot is None:
            self.grant(node, make_ready)
        else:
            self.park(node, self.queues[slot])

    def grant(self, node: int, make_ready: Callable[[int], None]) -> None:
        for slot, units in self.plan.claims[node]:
            self.levels[slot] += units
            self.lock_history.append((slot, node, True))
        if self.plan.kinds[node] in ("lock", "wait"):
            self.complete(node)
        else:
            self.phases[node] = GRANTED
            make_ready(node)

    def _require_held(self, node: int, slot: int) -> None:
        if not self.levels[slot]:
            problem = f"releases {self.plan.capabilities[slot]}, which nobody holds"
            raise error_for(Fault(UNLOCK_OF_FREE_LOCK, self.plan.nodes[node], problem))

    def _release(self, node: int, slot: int) -> None:
        self._require_held(node, slot)
        self.levels[slot] = 0 if self.levels[slot] == ALL_UNITS else self.levels[slot] - 1
        self.lock_history.append((slot, node, False))

    def _hand_off(self, slot: int) -> None:
        queue = self.queues[slot]
        while queue:
            claims = self.plan.claims[queue[0]]
            if self.levels[slot] + dict(claims)[slot] > self.plan.limits[slot]:
                return
            node = queue.popleft()
            obstacle = self._obstacle(node, respect_queues=False)
            if obstacle is None:
                self.grant(node, self.ready.append)
                self._promote_follower(node)
                continue
            # Of the tasks that need the same locks only one changes queues, or each release would move all.
            group = self.passed_over.setdefault(claims, deque([node]))
            self.park(node, self.queues[obstacle] if group[0] == node else group)

    def _promote_follower(self, leader: int) -> None:
        claims = self.plan.claims[leader]
        group = self.passed_over.get(claims)
        if group is None or group[0] != leader:
            return
        group.popleft()
        while group and self._obstacle(group[0], respect_queues=False) is None:
            self.grant(group.popleft(), self.ready.append)
        if group:
            self._acquire(group[0], self.ready.append)
        else:
            del self.passed_over[claims]

    # Signals and barriers

    def _wait(self, node: int) -> None:
        if self.phases[node] == WOKEN:
            self._lock(node)
            return
        slot, claims = self.plan.slots[node], self.plan.claims[node]
        for mutex, _ in claims:
            self._require_held(node, mutex)
        if self.levels[slot]:
            self.complete(node)
            return
        self.park(node, self.queues[slot])
        for mutex, _ in claims:
            self._release(node, mutex)
            self._hand_off(mutex)

    def _signal(self, node: int) -> None:
        slot = self.plan.slots[node]
        waiters = self.queues[slot]
        if self.plan.capabilities[slot].kind == "event":
            self.levels[slot] = 1
            while waiters:
                self._wake(waiters.popleft())
        elif waiters:
            self._wake(waiters.popleft())
        else:
            self.lost_signals.append(node)
        self.complete(node)

    def _wake(self, node: int) -> None:
        if self.plan.claims[node]:
            self.phases[node] = WOKEN
            self.ready.append(node)
        else:
            self.complete(node)

    def _arrive(self, node: int) -> None:
        slot = self.plan.slots[node]
        arrived = self.queues[slot]
        if len(arrived) + 1 < self.plan.limits[slot]:
            self.park(node, arrived)
            return
        for member in (*self.queues.pop(slot), node):
            self.complete(member)

    def _pass(self, node: int) -> None:
        self.complete(node)


RULES: dict[str, Callable[[State, int], None]] = {
    **dict.fromkeys(("input", "spawn", "join"), State._pass),
    **dict.fromkeys(("task", "read", "write", "update"), State._work),
    "send": State._send,
    "recv": State._recv,
    "lock": State._lock,
    "unlock": State._unlock,
    "wait": State._wait,
    "signal": State._signal,
    "arrive": State._arrive,
}
