"""Seeded random workflows, and a brute-force verdict on them that shares no code with the library."""

import random
from collections import Counter, defaultdict, namedtuple

from surefold.workflow import Workflow

# `on` is a capability's position; `locks` holds pairs of a position and whether the hold is shared.
Op = namedtuple("Op", "kind on locks lane after")
Spec = namedtuple("Spec", "capabilities ops")

THEMES = [
    ["mutex", "mutex", "mutex"],
    ["rwlock", "mutex"],
    ["rwlock", "rwlock", "semaphore"],
    ["semaphore", "mutex"],
    ["channel"],
    ["channel", "channel"],
    ["channel", "mutex", "cell"],
    ["condvar", "mutex"],
    ["event", "mutex", "condvar"],
    ["barrier", "channel", "semaphore"],
    ["barrier", "event", "rwlock"],
]


def random_spec(seed, size=9):
    """Mostly well-matched operations, so that the verdict usually turns on their order."""
    rng = random.Random(seed)
    capabilities = [(kind, rng.randint(1, 2)) for kind in rng.choice(THEMES)]
    lanes = [[] for _ in range(rng.randint(2, 4))]
    while sum(map(len, lanes)) < size - 1:
        _add_pattern(rng, capabilities, lanes)
    if rng.random() < 0.1:
        lane = rng.choice([lane for lane in lanes if lane])
        if lane[-1][0] != "arrive":
            lane.pop()

    in_lanes = rng.random() < 0.6 or capabilities[0][0] == "barrier"
    turns = [number for number, lane in enumerate(lanes) for _ in lane]
    rng.shuffle(turns)
    ops, last = [], {}
    for number in turns:
        kind, on, locks = lanes[number].pop(0)
        after = {last[number]} if number in last and (in_lanes or rng.random() < 0.95) else set()
        if ops and rng.random() < 0.08:
            after.add(rng.randrange(len(ops)))
        last[number] = len(ops)
        ops.append(Op(kind, on, locks, f"lane {number}" if in_lanes else None, after))
    return Spec(capabilities, ops)


def _add_pattern(rng, capabilities, lanes):
    def place(lane, *ops):
        at_end = rng.random() < 0.7
        spots = sorted(len(lane) if at_end else rng.randint(0, len(lane)) for _ in ops)
        for offset, (spot, op) in enumerate(zip(spots, ops, strict=True)):
            lane.insert(spot + offset, op)

    def claim(lock):
        return lock, capabilities[lock][0] == "rwlock" and rng.random() < 0.6

    def section(lock, *inside):
        return ("lock", lock, (claim(lock),)), *inside, ("unlock", lock, ())

    locks = [at for at, (kind, _) in enumerate(capabilities) if kind in ("mutex", "rwlock", "semaphore")]
    mutexes = [at for at in locks if capabilities[at][0] == "mutex"]
    on = rng.randrange(len(capabilities))
    kind = capabilities[on][0]
    one, other = rng.sample(lanes, 2)
    if kind == "channel":
        place(one, ("send", on, ()))
        place(other, ("recv", on, ()))
    elif kind in ("condvar", "event"):
        if mutexes and rng.random() < 0.5:
            place(one, *section(mutexes[0], ("wait", on, ((mutexes[0], False),))))
        else:
            place(one, ("wait", on, ()))
        place(other, *[("signal", on, ())] * rng.choice([1, 1, 2]))
    elif kind == "barrier":
        most = max(lane.count(("arrive", on, ())) for lane in lanes)
        for lane in (one, other):
            place(lane, *[("arrive", on, ())] * (most + 1 - lane.count(("arrive", on, ()))))
    elif kind == "cell":
        place(one, (rng.choice(["read", "write", "update"]), on, ()))
    elif (roll := rng.random()) < 0.3:
        place(one, ("task", None, tuple(map(claim, sorted(rng.sample(locks, rng.randint(0, len(locks))))))))
    elif roll < 0.35:
        for lane, op in zip((one, other), section(on), strict=True):
            place(lane, op)
    elif roll < 0.65 and len(locks) > 1:
        place(one, *section(on, *section(rng.choice([lock for lock in locks if lock != on]))))
    else:
        place(one, *section(on))


def build(spec, work=lambda *_: None):
    wf = Workflow()
    sized = ("channel", "semaphore")
    made = [getattr(wf, kind)(*[size] * (kind in sized)) for kind, size in spec.capabilities]
    nodes = []

    def add(op):
        after = [nodes[before] for before in op.after]
        if op.kind == "task":
            holding = [made[lock].shared if shared else made[lock] for lock, shared in op.locks]
            return wf.task(work, holding=holding, after=after)
        extra = {
            "lock": [shared for _, shared in op.locks],
            "wait": [made[lock] for lock, _ in op.locks],
            "write": [1],
            "update": [work],
        }
        return getattr(wf, op.kind)(made[op.on], *extra.get(op.kind, []), after=after)

    for op in spec.ops:
        if op.lane is None:
            nodes.append(add(op))
        else:
            with wf.lane(op.lane):
                nodes.append(add(op))
    return wf


def brute_force(spec):
    """The verdict from trying every step in every state."""
    start = _World(spec)
    seen, stack = set(), [start]
    while stack:
        world = stack.pop()
        movable = world.movable()
        if not movable and any(status != "done" for status in world.status):
            return "unsafe"
        for node in movable:
            successor = world.copy()
            try:
                successor.move(node)
            except _FreeLock:
                return "unsafe"
            if (key := successor.key()) not in seen:
                seen.add(key)
                stack.append(successor)
    return "safe"


class _FreeLock(Exception):
    pass


class _World:
    def __init__(self, spec):
        self.spec = spec
        self.status = ["new"] * len(spec.ops)
        # By capability: its messages, its holds (True where shared), or a mark that its event is set.
        self.content = [()] * len(spec.capabilities)
        self.waiting = [()] * len(spec.capabilities)

    def copy(self):
        twin = _World(self.spec)
        twin.status, twin.content, twin.waiting = self.status[:], self.content[:], self.waiting[:]
        return twin

    def key(self):
        return tuple(self.status), tuple(self.content), tuple(self.waiting)

    def movable(self):
        return [
            node
            for node, op in enumerate(self.spec.ops)
            if self.status[node] in ("new", "running", "woken")
            and all(self.status[before] == "done" for before in op.after)
        ]

    def move(self, node):
        op, status = self.spec.ops[node], self.status[node]
        self.status[node] = "done"
        if status == "running":
            self.release([lock for lock, _ in op.locks])
        elif op.kind in ("lock", "task") or status == "woken":
            taken = [lock for lock, shared in op.locks if self.waiting[lock] or not self.fits(lock, shared)]
            self.take_or_queue(node, taken)
        elif op.kind == "unlock":
            self.release([op.on])
        elif op.kind in ("send", "recv"):
            self.block(node, op.on)
            self.run_channel(op.on)
        elif op.kind == "wait":
            if any(not self.content[lock] for lock, _ in op.locks):
                raise _FreeLock
            if not self.content[op.on]:
                self.block(node, op.on)
                self.release([lock for lock, _ in op.locks])
        elif op.kind == "signal":
            self.signal(op.on)
        elif op.kind == "arrive":
            self.status[node] = "blocked"
            group = self.group_of(node)
            if all(self.status[member] == "blocked" for member in group):
                for member in group:
                    self.status[member] = "done"

    def block(self, node, on):
        self.status[node] = "blocked"
        self.waiting[on] += (node,)

    def fits(self, lock, shared):
        kind, size = self.spec.capabilities[lock]
        if shared:
            return all(self.content[lock])
        return len(self.content[lock]) < (size if kind == "semaphore" else 1)

    def take_or_queue(self, node, taken):
        op = self.spec.ops[node]
        if taken:
            self.block(node, taken[0])
            return
        for lock, shared in op.locks:
            self.content[lock] += (shared,)
        self.status[node] = "running" if op.kind == "task" and op.locks else "done"

    def release(self, locks):
        for lock in locks:
            if not self.content[lock]:
                raise _FreeLock
            self.content[lock] = self.content[lock][1:]
        for lock in locks:
            while self.waiting[lock]:
                node = self.waiting[lock][0]
                taken = [each for each, shared in self.spec.ops[node].locks if not self.fits(each, shared)]
                if lock in taken:
                    break
                self.waiting[lock] = self.waiting[lock][1:]
                self.take_or_queue(node, taken)

    def run_channel(self, on):
        while True:
            count, capacity = len(self.content[on]), self.spec.capabilities[on][1]
            possible = {"send": count < capacity, "recv": count > 0}
            node = next((each for each in self.waiting[on] if possible[self.spec.ops[each].kind]), None)
            if node is None:
                return
            self.waiting[on] = tuple(each for each in self.waiting[on] if each != node)
            self.content[on] = (None,) * (count + (1 if self.spec.ops[node].kind == "send" else -1))
            self.status[node] = "done"

    def signal(self, on):
        count = 1
        if self.spec.capabilities[on][0] == "event":
            self.content[on], count = ("set",), len(self.waiting[on])
        for node in self.waiting[on][:count]:
            self.status[node] = "woken" if self.spec.ops[node].locks else "done"
        self.waiting[on] = self.waiting[on][count:]

    def group_of(self, node):
        rounds, groups = Counter(), defaultdict(list)
        for each, op in enumerate(self.spec.ops):
            if op.kind == "arrive":
                rounds[op.lane] += 1
                groups[rounds[op.lane]].append(each)
        return next(group for group in groups.values() if node in group)
