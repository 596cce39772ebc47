"""A depth-first search for an order that strands a node or faults, with partial-order reduction."""

from collections import defaultdict, deque
from collections.abc import Iterable
from functools import reduce
from operator import or_

from surefold.workflow.deadlocks.structure import Structure
from surefold.workflow.errors import WorkflowError
from surefold.workflow.plan import GRANTED
from surefold.workflow.rules import State


class BudgetSpent(Exception):
    pass


class Budget:
    """Work left, in units of about one step. Counting, unlike a clock, gives the same verdict every time."""

    def __init__(self, units: int) -> None:
        self._units = units

    def spend(self, units: int) -> None:
        self._units -= units
        if self._units < 0:
            raise BudgetSpent


class Search:
    """Sets of nodes are bit masks over the nodes that synchronise."""

    def __init__(self, structure: Structure, budget: Budget) -> None:
        self._structure, self._plan, self._budget = structure, structure.plan, budget
        self.states = 0

    def find_bad_order(self) -> list[int] | None:
        """The steps that lead to a fault or a deadlock, or None if no order does."""
        self._build_masks()
        size = len(self._plan.nodes)
        trail: list[int] = []
        seen = set()
        # Each entry is a state, its ready nodes, the one to step (if any), and the length of its trail.
        stack: list[tuple[State, list[int], int | None, int]] = [(State(self._plan, deque()), [], None, 0)]
        while stack:
            state, ready, chosen, depth = stack.pop()
            del trail[depth:]
            try:
                if chosen is not None:
                    state, ready = state.branch(), [node for node in ready if node != chosen]
                    trail.append(chosen)
                    state.step(chosen)
                self._take_eager_steps(state, ready, trail)
            except WorkflowError:
                return trail
            self._budget.spend(10 + len(trail) - depth + (size + 8 * len(state.levels)) // 16)
            fingerprint = state.fingerprint()
            if state.completed == size or fingerprint in seen:
                continue
            seen.add(fingerprint)
            self.states += 1
            choices = self._choices(state, ready)
            if not choices:
                return trail
            # The oldest goes first: letting every lane advance a little is what finds lock-order cycles.
            stack += [(state, ready, node, len(trail)) for node in reversed(choices)]
        return None

    def _take_eager_steps(self, state: State, ready: list[int], trail: list[int]) -> None:
        eager, eager_finish = self._structure.eager, self._structure.eager_finish
        while state.ready:
            node = state.ready.popleft()
            if (eager_finish if state.phases[node] == GRANTED else eager)[node]:
                trail.append(node)
                state.step(node)
            else:
                ready.append(node)

    def _choices(self, state: State, ready: list[int]) -> list[int]:
        """The smallest persistent set found: steps that nothing outside the set can interfere with.

        A set is closed when every node that could conflict with an enabled member, or enable a disabled
        one, is a member or cannot move before one does. That includes nodes that are not ready yet, which
        bring in an ancestor that is.
        """
        enabled = [node for node in ready if node in self._queue_matters or not state.would_park(node)]
        frontier = ready + state.parked()
        self._budget.spend(len(frontier))
        if len(enabled) < 2:
            return enabled
        reach = self._reach
        unfinished = reduce(or_, [reach[node] for node in frontier])
        needs = {node: self._neighbours[node] & unfinished for node in frontier}
        needs.update({node: self._rivals[node] & unfinished for node in enabled})
        best = enabled
        for seed in enabled:
            chosen, covered, needed = {seed}, reach[seed], needs[seed]
            while missing := needed & ~covered:
                self._budget.spend(1 + len(frontier) * self._mask_cost // 8)
                for node in frontier:
                    if reach[node] & missing:
                        chosen.add(node)
                        covered |= reach[node]
                        needed |= needs[node]
                        missing = needed & ~covered
            if len(chosen) == 1:
                return [seed]
            if len(choices := [node for node in enabled if node in chosen]) < len(best):
                best = choices
        return best

    def _build_masks(self) -> None:
        structure, plan = self._structure, self._plan
        self._budget.spend(len(plan.nodes) * len(structure.touched) // 256)
        self._mask_cost = 1 + len(structure.touched) // 1024
        bits = {node: 1 << place for place, node in enumerate(structure.touched)}

        def union(masks: Iterable[int]) -> int:
            return reduce(or_, masks, 0)

        self._reach = [0] * len(plan.nodes)  # A node and all that must follow it.
        for node in reversed(plan.order):
            self._reach[node] = bits.get(node, 0) | union(self._reach[each] for each in plan.successors[node])

        by_kind: defaultdict[tuple[int, str], int] = defaultdict(int)
        for node, slots in structure.touched.items():
            for slot in slots:
                by_kind[slot, plan.kinds[node]] |= bits[node]
        users = {slot: union(bits[node] for node in nodes) for slot, nodes in structure.users.items()}
        for first, tangle in structure.tangles.items():
            if first == tangle[0]:  # A release can move a task to any queue in the tangle.
                users.update(dict.fromkeys(tangle, union(users[lock] for lock in tangle)))

        def rivals(slot: int, kind: str) -> int:
            if kind in ("send", "recv"):
                return by_kind[slot, kind]
            if kind == "signal":
                return by_kind[slot, "wait"]
            return users[slot] & ~by_kind[slot, "unlock"] if slot in structure.quiet else users[slot]

        touched = structure.touched.items()
        self._neighbours = {node: union(users[slot] for slot in slots) for node, slots in touched}
        self._rivals = {
            node: union(rivals(slot, plan.kinds[node]) for slot in slots) for node, slots in touched
        }
        self._queue_matters = {
            node for node, slots in touched if not structure.queue_matters.isdisjoint(slots)
        }
