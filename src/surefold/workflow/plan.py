"""Admission: a graph becomes flat tables that runs share, and every fault in it is found in linear time."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from surefold.workflow.errors import CYCLE, INVALID, LONE_ARRIVAL, Fault
from surefold.workflow.nodes import Capability, Node, listing

# A read-write lock has this many units. A reader takes one, and a writer takes them all.
ALL_UNITS = 1 << 62

# Where a node stands. A task that needs no lock is GRANTED from the start.
NEW, PARKED, WOKEN, GRANTED, DONE = range(5)

Claims = tuple[tuple[int, int], ...]  # Pairs of a slot and the units taken from it.


class Plan:
    """A graph's tables, indexed by node or by slot. Each capability is a slot, as is each barrier group."""

    def __init__(
        self,
        nodes: Sequence[Node],
        capabilities: Sequence[Capability],
        edges: Iterable[tuple[int, int]],
        faults: Iterable[Fault],
    ) -> None:
        self.nodes = tuple(nodes)
        self.capabilities = list(capabilities)
        self.faults = list(faults)
        if not nodes:
            self.faults.append(Fault(INVALID, None, "the workflow has no nodes"))

        self.kinds = [node.kind for node in nodes]
        self.slots = [-1 if node.capability is None else node.capability.index for node in nodes]
        self.claims = [_claims(node) if node.claims else () for node in nodes]
        self.limits = [ALL_UNITS if each.kind == "rwlock" else each.size for each in capabilities]
        self.phases = bytes(GRANTED if node.kind == "task" and not node.claims else NEW for node in nodes)

        self.functions = [node.function for node in nodes]
        self.inputs = [node for node in nodes if node.kind == "input"]
        self.cell_users = [node for node in nodes if node.kind in ("read", "write", "update")]
        self.has_sends = "send" in self.kinds
        self.readers = [0] * len(nodes)
        for node in nodes:
            for source in node.sources:
                self.readers[source] += 1

        self._link(edges)
        self._sort()
        self._name_cycles()
        self.groups: dict[int, list[Node]] = {}
        self._group_arrivals()

    def _link(self, edges: Iterable[tuple[int, int]]) -> None:
        extra = defaultdict(list)
        for before, after in edges:
            extra[after].append(before)
        self.predecessors = [node.predecessors for node in self.nodes]
        for after, befores in extra.items():
            self.predecessors[after] = tuple({*self.predecessors[after], *befores})
        # Each list is ascending, so nodes that become ready together start in the order they were built.
        self.successors: list[list[int]] = [[] for _ in self.nodes]
        for after, predecessors in enumerate(self.predecessors):
            for before in predecessors:
                self.successors[before].append(after)
        self.indegrees = list(map(len, self.predecessors))
        self.roots = [node for node, count in enumerate(self.indegrees) if not count]

    def _sort(self) -> None:
        """Kahn's algorithm. Nodes on or behind a cycle are left out of `order`."""
        pending = self.indegrees.copy()
        self.order = order = self.roots.copy()
        self.depths = depths = [0] * len(self.nodes)
        for node in order:
            for successor in self.successors[node]:
                pending[successor] -= 1
                if not pending[successor]:
                    # Nodes leave the queue by depth, so the last predecessor is a deepest one.
                    depths[successor] = depths[node] + 1
                    order.append(successor)

    def _name_cycles(self) -> None:
        """Every unsorted node has an unsorted predecessor, so walking backwards must close a loop."""
        if len(self.order) == len(self.nodes):
            return
        unsorted = set(range(len(self.nodes))).difference(self.order)
        walked: set[int] = set()
        for node in range(len(self.nodes)):
            path = []
            while node in unsorted and node not in walked:
                walked.add(node)
                path.append(node)
                # An edge that leads against the order of building is the one that made a cycle.
                node = max(before for before in self.predecessors[node] if before in unsorted)
            if node in path:
                cycle = [self.nodes[each] for each in (node, *reversed(path[path.index(node) :]))]
                problem = f"is on a cycle: {listing(cycle, ' -> ', 12)}"
                self.faults.append(Fault(CYCLE, cycle[0], problem))

    def _group_arrivals(self) -> None:
        arrivals = defaultdict(list)
        for node in self.nodes:
            if node.kind == "arrive" and node.capability is not None:
                arrivals[node.capability].append(node)
        for barrier, nodes in arrivals.items():
            in_lanes = nodes[0].lane is not None
            if odd := [node for node in nodes if (node.lane is not None) != in_lanes]:
                problem = f"{barrier} has arrivals both in lanes and outside them, such as {nodes[0]}"
                self.faults.append(Fault(INVALID, odd[0], problem))
            elif in_lanes:
                self._add_groups(barrier, nodes, _rounds(nodes), "no other lane has an arrival number")
            elif len(self.order) == len(self.nodes):  # A cycle leaves depths undefined.
                depths = [self.depths[node.index] for node in nodes]
                self._add_groups(barrier, nodes, depths, "no other arrival is at depth")

    def _add_groups(self, barrier: Capability, nodes: list[Node], keys: list[int], lonely: str) -> None:
        groups = defaultdict(list)
        for node, key in zip(nodes, keys, strict=True):
            groups[key].append(node)
        for key, group in groups.items():
            if len(group) == 1:
                self.faults.append(Fault(LONE_ARRIVAL, group[0], f"is a group of one: {lonely} {key}"))
            slot = len(self.limits)
            self.groups[slot] = group
            self.limits.append(len(group))
            self.capabilities.append(barrier)
            for node in group:
                self.slots[node.index] = slot

    @cached_property
    def strands(self) -> list[int]:
        """Each node's strand: its lane, or else a path through the graph that reads like one."""
        strands = [0] * len(self.nodes)
        lanes: dict[str, int] = {}
        tails: set[int] = set()
        holding: set[int] = set()  # Strands that took a lock are continued first, to reach their unlock.
        for node in self.order:
            lane = self.nodes[node].lane
            if lane is not None:
                strands[node] = lanes.setdefault(lane, node)
                continue
            candidates = [
                (strands[tail] in holding, tail) for tail in self.predecessors[node] if tail in tails
            ]
            strands[node] = node
            if candidates:
                _, tail = max(candidates)
                tails.remove(tail)
                strands[node] = strands[tail]
            tails.add(node)
            if self.kinds[node] == "lock":
                holding.add(strands[node])
        return strands


def _claims(node: Node) -> Claims:
    return tuple(
        sorted(
            (lock.index, ALL_UNITS if lock.kind == "rwlock" and not shared else 1)
            for lock, shared in node.claims
        )
    )


def _rounds(arrivals: list[Node]) -> list[int]:
    so_far: Counter[str | None] = Counter()
    rounds = []
    for node in arrivals:
        so_far[node.lane] += 1
        rounds.append(so_far[node.lane])
    return rounds
