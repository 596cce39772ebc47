"""What the shape of a graph says, in linear time, about which orders can matter.

A step is *eager* if taking it as soon as possible loses no outcome: nothing that another node might do
first could make the run end differently. Where every step is eager, one run speaks for all.
"""

from collections import Counter, defaultdict

from surefold.workflow.nodes import LOCK_KINDS
from surefold.workflow.plan import ALL_UNITS, Plan

_NEVER_BLOCK = ("input", "spawn", "join", "task")


class Structure:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        # The slots that each node touches, and the nodes that touch each slot.
        self.touched: dict[int, tuple[int, ...]] = {}
        self.users: defaultdict[int, list[int]] = defaultdict(list)
        for node, (slot, claims) in enumerate(zip(plan.slots, plan.claims, strict=True)):
            if slot >= 0 or claims:
                self.touched[node] = tuple({slot, *(lock for lock, _ in claims)} - {-1})
                for each in self.touched[node]:
                    self.users[each].append(node)
        self.locks = {slot for slot in self.users if plan.capabilities[slot].kind in (*LOCK_KINDS, "cell")}

        # Elsewhere, joining a queue is the same as arriving just when one's turn comes. But a writer in the
        # queue of a read-write lock holds up readers, so there it is a step with consequences.
        holds = {claim for claims in plan.claims for claim in claims}
        self.queue_matters = {slot for slot, units in holds if units == ALL_UNITS and (slot, 1) in holds}
        self.tangles = self._find_tangles()
        self.queue_matters.update(self.tangles)
        # Locks whose release can neither fault nor race with anything.
        self.quiet = {slot for slot in self.locks if slot not in self.tangles and self._is_paired(slot)}

        self.eager = bytearray(b"\1" * len(plan.nodes))
        self.eager_finish = self.eager.copy()  # For the second step of a task that holds locks.
        self._classify()

    def _find_tangles(self) -> dict[int, list[int]]:
        """Sets of locks that tasks take together with one whose queue matters, by member."""
        tangles: dict[int, list[int]] = {}
        followed: set[int] = set()
        for start in self.queue_matters:
            if start in tangles or all(len(self.plan.claims[node]) < 2 for node in self.users[start]):
                continue
            tangle = tangles[start] = [start]
            for lock in tangle:
                for node in set(self.users[lock]) - followed:
                    followed.add(node)
                    for other, _ in self.plan.claims[node]:
                        if other not in tangles:
                            tangles[other] = tangle
                            tangle.append(other)
        return tangles

    def _is_paired(self, lock: int) -> bool:
        """Whether each unlock follows a lock in its own strand."""
        plan = self.plan
        held: Counter[int] = Counter()
        for node in sorted(self.users[lock], key=plan.depths.__getitem__):
            kind = plan.kinds[node]
            if kind == "wait" or (kind == "unlock" and not held[plan.strands[node]]):
                return False
            if kind in ("lock", "unlock"):
                held[plan.strands[node]] += 1 if kind == "lock" else -1
        return True

    def _classify(self) -> None:
        plan = self.plan
        harmless = self._harmless_locks()
        contested = self._contested_sides()
        racing_events = {
            plan.slots[node] for node in self.touched if plan.kinds[node] == "wait" and plan.claims[node]
        }
        for node, slots in self.touched.items():
            kind, slot = plan.kinds[node], plan.slots[node]
            if kind in ("send", "recv"):
                self.eager[node] = (slot, kind) not in contested
            elif kind in ("wait", "signal"):
                self.eager[node] = plan.capabilities[slot].kind == "event" and slot not in racing_events
            elif kind == "unlock":
                self.eager[node] = slot in self.quiet
            elif kind != "arrive":
                self.eager[node] = harmless.issuperset(slots)
                self.eager_finish[node] = self.eager[node] or self.quiet.issuperset(slots)

    def _contested_sides(self) -> set[tuple[int, str]]:
        """The ends of channels at which two nodes can compete, for room or for a message."""
        plan = self.plan
        sides = defaultdict(list)
        for node in self.touched:
            if plan.kinds[node] in ("send", "recv"):
                sides[plan.slots[node], plan.kinds[node]].append(node)
        return {
            (slot, kind)
            for (slot, kind), nodes in sides.items()
            if len({plan.strands[node] for node in nodes}) > 1
            and (kind == "recv" or len(nodes) > plan.limits[slot])
        }

    def _harmless_locks(self) -> set[int]:
        """Locks whose holders always go on to release them, waiting at most for other harmless locks.

        This is the argument from lock order: peel off the locks under which no other is taken, and repeat.
        """
        inner, spoiled = self._nesting()
        outer = defaultdict(list)
        for lock, others in inner.items():
            for other in others:
                outer[other].append(lock)
        harmless = [lock for lock in self.locks - spoiled if not inner[lock]]
        for lock in harmless:
            for other in outer[lock]:
                inner[other].remove(lock)
                if not inner[other] and other not in spoiled:
                    harmless.append(other)
        return set(harmless)

    def _nesting(self) -> tuple[defaultdict[int, set[int]], set[int]]:
        """The locks taken directly under each lock, and the locks whose holders may wait for more."""
        plan = self.plan
        inner: defaultdict[int, set[int]] = defaultdict(set)
        spoiled = self._unruly_locks()
        if "lock" not in plan.kinds:
            return inner, spoiled
        strands = plan.strands
        certain = bytearray(len(plan.nodes))  # Nodes that no synchronisation can delay.
        stacks: defaultdict[int, list[int]] = defaultdict(list)
        held: Counter[tuple[int, int]] = Counter()
        for node in plan.order:
            kind, slot, strand = plan.kinds[node], plan.slots[node], strands[node]
            uncertain = [before for before in plan.predecessors[node] if not certain[before]]
            certain[node] = node not in self.touched and not uncertain
            stack = stacks.get(strand)
            while stack and not held[strand, stack[-1]]:
                stack.pop()
            if stack:  # Only the latest lock is noted: those below it already depend on it.
                takes_locks = kind != "wait" and bool(plan.claims[node])
                passes = kind in _NEVER_BLOCK or takes_locks or (kind == "unlock" and slot in self.quiet)
                if not passes or any(strands[before] != strand for before in uncertain):
                    spoiled.add(stack[-1])
                inner[stack[-1]].update(lock for lock, _ in plan.claims[node])
            if kind == "lock":
                stacks[strand].append(slot)
                held[strand, slot] += 1
            elif kind == "unlock":
                held[strand, slot] -= 1
        spoiled.update(lock for (_, lock), count in held.items() if count)
        return inner, spoiled

    def _unruly_locks(self) -> set[int]:
        """Locks whose release, or that of a lock taken with them, is not eager."""
        plan = self.plan
        unruly = self.locks - self.quiet
        for first, tangle in self.tangles.items():
            # Where only tasks take these locks, each holder finishes, so the queues always move.
            if first == tangle[0] and all(
                plan.kinds[node] == "task" for lock in tangle for node in self.users[lock]
            ):
                unruly.difference_update(tangle)
        partners = [slots for slots in self.touched.values() if not unruly.isdisjoint(slots)]
        return unruly.union(*partners)
