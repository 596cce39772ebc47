"""`Workflow`: the builders, and the ways to run, check and draw what they built."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from surefold import settings
from surefold.settings import positive
from surefold.workflow.arguments import find_sources, function_name, keywords, nodes_in, retry_count, seconds
from surefold.workflow.calls import Call, briefly
from surefold.workflow.deadlocks import checker
from surefold.workflow.errors import INVALID, Fault, WorkflowError, error_for
from surefold.workflow.handle import Handle, Result
from surefold.workflow.nodes import LOCK_KINDS, SIGNAL_KINDS, Capability, Claim, Node, T_co, Token
from surefold.workflow.pictures import Picture
from surefold.workflow.plan import Plan
from surefold.workflow.scheduler import Run
from surefold.workflow.values import Values

Nodes = Node | Iterable[Node]


class Workflow:
    """A graph, built once and run many times. Submitting it freezes it.

    Every builder of a node takes `after=`, the nodes that must complete first. A builder raises only for
    an argument of the wrong type or range; faults in the graph are reported together when it is run.
    """

    def __init__(self) -> None:
        self._token = Token(self)
        self._nodes: list[Node] = []
        self._capabilities: list[Capability] = []
        self._edges: list[tuple[int, int]] = []
        self._faults: list[Fault] = []
        self._lane: str | None = None
        self._lane_ends: dict[str, int] = {}
        self._parts: dict[tuple[int, int | str], Node] = {}
        self._plan: Plan | None = None
        self._frozen = False

    # Capabilities

    def channel(self, capacity: int = 1, *, name: str | None = None) -> Capability:
        """A first-in, first-out queue of at most `capacity` messages."""
        return self._capability("channel", name, positive("capacity", capacity))

    def mutex(self, *, name: str | None = None) -> Capability:
        """A lock for one holder, handed to waiters in order. It is not re-entrant."""
        return self._capability("mutex", name)

    def rwlock(self, *, name: str | None = None) -> Capability:
        """A lock for one writer or many readers."""
        return self._capability("rwlock", name)

    def semaphore(self, n: int, *, name: str | None = None) -> Capability:
        """A lock for up to `n` holders."""
        return self._capability("semaphore", name, min(positive("n", n), 2**61))

    def condvar(self, *, name: str | None = None) -> Capability:
        """A signal wakes one waiter, or is lost."""
        return self._capability("condvar", name)

    def event(self, *, name: str | None = None) -> Capability:
        """A signal wakes every waiter, present and future."""
        return self._capability("event", name)

    def barrier(self, *, name: str | None = None) -> Capability:
        """A meeting point: each arrival waits for the rest of its group."""
        return self._capability("barrier", name)

    def cell(self, initial: Any = None, *, name: str | None = None) -> Capability:
        """Shared state, which each run starts as a deep copy of `initial`."""
        return self._capability("cell", name, initial=initial)

    # Nodes

    def task(
        self,
        fn: Callable[..., T_co],
        *args: Any,
        kwargs: Mapping[str, Any] | None = None,
        retries: int = 0,
        holding: Capability | Claim | Iterable[Capability | Claim] = (),
        after: Nodes = (),
        name: str | None = None,
    ) -> Node[T_co]:
        """Call `fn(*args, **kwargs)`, with nodes replaced by their values, while holding the locks given.

        After an exception it is called again, at most `retries` times.
        """
        default_name = function_name(fn)
        if kwargs is not None or retries != 0:
            named = keywords(kwargs)
            fn, args = Call(fn, tuple(named), retry_count(retries)), (*args, *named.values())
        if isinstance(holding, Claim) or not isinstance(holding, Iterable):
            holding = [holding]
        claims = [lock if isinstance(lock, Claim) else Claim(lock) for lock in holding]
        node = self._node("task", after, args=args, claims=claims)
        node.function, node.name = fn, default_name if name is None else str(name)
        return node

    def input(self, name: str, *, after: Nodes = ()) -> Node:
        """The value given for `name` when the workflow is run."""
        if not isinstance(name, str):
            raise TypeError(f"an input's name must be a string, not {name!r}")
        node = self._node("input", after)
        node.name = name
        return node

    def spawn(self, *, after: Nodes = ()) -> Node:
        """A node that only orders others, at the start of branches."""
        return self._node("spawn", after)

    def join(self, *, after: Nodes = ()) -> Node:
        """A node that only orders others, at the end of branches."""
        return self._node("join", after)

    def send(self, ch: Capability, value: Any = None, *, after: Nodes = ()) -> Node:
        """Put a value on the channel, waiting while it is full."""
        return self._node("send", after, (ch, ("channel",)), args=(value,))

    def recv(self, ch: Capability, *, after: Nodes = ()) -> Node:
        """Take the channel's oldest value, waiting while it is empty."""
        return self._node("recv", after, (ch, ("channel",)))

    def lock(self, m: Capability, shared: bool = False, *, after: Nodes = ()) -> Node:
        """Wait for a mutex, a semaphore or a read-write lock, and take it."""
        node = self._node("lock", after, (m, ("rwlock",) if shared else LOCK_KINDS))
        if node.capability is not None:
            node.claims = (Claim(m, bool(shared)),)
        return node

    def unlock(self, m: Capability, *, after: Nodes = ()) -> Node:
        """Release a lock. Any node may."""
        return self._node("unlock", after, (m, LOCK_KINDS))

    def wait(self, c: Capability, mutex: Capability | None = None, *, after: Nodes = ()) -> Node:
        """Wait for a signal. `mutex` must be held; it is released meanwhile and then taken back."""
        return self._node("wait", after, (c, SIGNAL_KINDS), claims=[] if mutex is None else [Claim(mutex)])

    def signal(self, c: Capability, *, after: Nodes = ()) -> Node:
        """Wake one of a condvar's waiters, or set an event."""
        return self._node("signal", after, (c, SIGNAL_KINDS))

    def arrive(self, b: Capability, *, after: Nodes = ()) -> Node:
        """Wait for the rest of this arrival's group."""
        return self._node("arrive", after, (b, ("barrier",)))

    def read(self, c: Capability, *, after: Nodes = ()) -> Node:
        """The cell's value."""
        return self._node("read", after, (c, ("cell",)))

    def write(self, c: Capability, value: Any, *, after: Nodes = ()) -> Node:
        """Set the cell's value."""
        return self._node("write", after, (c, ("cell",)), args=(value,))

    def update(self, c: Capability, fn: Callable[..., T_co], *args: Any, after: Nodes = ()) -> Node[T_co]:
        """Atomically set the cell to `fn(its value, *args)`, which is also this node's value."""
        function_name(fn)
        node = self._node("update", after, (c, ("cell",)), args=args)
        node.function = fn
        return node

    def edge(self, a: Node, b: Node) -> Node:
        """Make `b` wait for `a`, and return `b`."""
        nodes_in("edge", [a, b])
        self._thaw()
        caller = sys._getframe(1)
        where = f"the edge at {caller.f_code.co_filename}:{caller.f_lineno}"
        if strangers := [node for node in (a, b) if node.graph is not self._token]:
            self._faults += [
                Fault(INVALID, node, f"belongs to another workflow than {where}") for node in strangers
            ]
        elif a is b:
            self._faults.append(Fault(INVALID, a, f"{where} joins it to itself"))
        else:
            self._edges.append((a.index, b.index))
        return b

    @contextmanager
    def lane(self, name: str) -> Iterator[None]:
        """Chain the nodes built in the block. Using a name again continues its lane."""
        outer, self._lane = self._lane, str(name)
        try:
            yield
        finally:
            self._lane = outer

    # Using the graph

    def run(
        self,
        inputs: Mapping[str, Any] | None = None,
        workers: int | None = None,
        timeout: float | None = None,
        keep: Nodes = (),
        *,
        schedule: Iterable[Node] | None = None,
        trace: bool = False,
        client: Any = None,
    ) -> Result:
        """Run to the end and return the result.

        `schedule` replays an order that `check` found. With a Dask `client`, the tasks run on its cluster.
        """
        return self.submit(
            inputs, workers, timeout, keep, schedule=schedule, trace=trace, client=client
        ).wait()

    def submit(
        self,
        inputs: Mapping[str, Any] | None = None,
        workers: int | None = None,
        timeout: float | None = None,
        keep: Nodes = (),
        *,
        schedule: Iterable[Node] | None = None,
        trace: bool = False,
        client: Any = None,
    ) -> Handle:
        """Start a run in the background."""
        workers = None if workers is None else positive("workers", workers)
        limit = seconds(timeout)
        plan = self._admitted()
        steps = None if schedule is None else [node.index for node in self._own("schedule", schedule)]
        given, kept = {} if inputs is None else inputs, self._own("keep", keep)
        if client is None:
            values, usual = Values(plan, given, kept), settings.CURRENT.get().workers
        else:
            from surefold.workflow import cluster

            usual = cluster.tasks_at_once(client)
            values = cluster.ClusterValues(plan, given, kept, client)
        self._frozen = True
        run = Run(plan, values, workers or usual, steps, trace)
        run.start(limit)
        return Handle(run)

    def check(self, budget: int = checker.DEFAULT_BUDGET) -> checker.Report:
        """Find out, running no user code, whether any order of the nodes deadlocks or faults."""
        return checker.check(self._admitted(), positive("budget", budget))

    def picture(self) -> Picture:
        """The graph as Mermaid, DOT or SVG. A malformed one can be drawn too."""
        return Picture(self._planned())

    def _repr_svg_(self) -> str | None:
        return self.picture()._repr_svg_()

    def __repr__(self) -> str:
        return f"<Workflow of {len(self._nodes)} nodes>"

    # Internals

    def _part(self, whole: Node, key: Any) -> Node:
        """`whole[key]`. It joins no lane, since it only follows its value."""
        is_plain = type(key) in (int, str)
        if is_plain and (whole.index, key) in self._parts:
            return self._parts[whole.index, key]
        if self._frozen:
            raise WorkflowError("a workflow that has run takes no new nodes: write result[node][key]")
        lane, self._lane = self._lane, None
        try:
            node = self._node("task", (), args=(whole, key), depth=3)
        finally:
            self._lane = lane
        node.function, node.name = operator.getitem, f"{whole.name or whole.kind}[{briefly(key)}]"
        if is_plain:
            self._parts[whole.index, key] = node
        return node

    def _planned(self) -> Plan:
        # Threads that race here build equal plans, and either will do.
        if self._plan is None:
            self._plan = Plan(self._nodes, self._capabilities, self._edges, self._faults)
        return self._plan

    def _admitted(self) -> Plan:
        plan = self._planned()
        if plan.faults:
            raise error_for(*plan.faults)
        return plan

    def _own(self, parameter: str, nodes: Nodes) -> list[Node]:
        found = nodes_in(parameter, nodes)
        problem = f"is in {parameter}, but belongs to another workflow"
        if faults := [Fault(INVALID, node, problem) for node in found if node.graph is not self._token]:
            raise error_for(*faults)
        return found

    def _thaw(self) -> None:
        if self._frozen:
            raise WorkflowError("a workflow cannot change once it has been run or submitted: build a new one")
        self._plan = None

    def _capability(self, kind: str, name: str | None, size: int = 1, initial: Any = None) -> Capability:
        self._thaw()
        name = None if name is None else str(name)
        self._capabilities.append(Capability(self._token, len(self._capabilities), kind, name, size, initial))
        return self._capabilities[-1]

    def _node(
        self,
        kind: str,
        after: Nodes,
        subject: tuple[Capability, tuple[str, ...]] | None = None,
        args: tuple[Any, ...] = (),
        claims: Iterable[Claim] = (),
        depth: int = 2,
    ) -> Node:
        """Add a node for the caller `depth` frames up. `subject` is its capability, and the kinds allowed."""
        self._thaw()
        problems: list[str] = []
        capability = subject[0] if subject is not None and self._usable(*subject, problems) else None
        held = self._usable_claims(kind, claims, problems) if claims else ()
        if capability is not None and capability.kind == "cell":
            held = (Claim(capability),)

        sources, bind = find_sources(args)
        predecessors = set()
        for other in sources if after == () else sources + nodes_in("after", after):
            if other.graph is self._token:
                predecessors.add(other.index)
            else:
                problems.append(f"depends on {other}, which belongs to another workflow")
        index, lane = len(self._nodes), self._lane
        if lane is not None:
            if lane in self._lane_ends:
                predecessors.add(self._lane_ends[lane])
            self._lane_ends[lane] = index

        caller = sys._getframe(depth)
        file, line = caller.f_code.co_filename, caller.f_lineno
        node = Node(self._token, index, kind, lane, file, line, tuple(predecessors), capability, held)
        if bind is not None or not sources:
            node.constants = args
        if problems:
            self._faults += [Fault(INVALID, node, problem) for problem in problems]
        elif sources:
            node.sources, node.bind = tuple([source.index for source in sources]), bind
        self._nodes.append(node)
        return node

    def _usable(self, capability: Capability, kinds: tuple[str, ...], problems: list[str]) -> bool:
        if not isinstance(capability, Capability):
            raise TypeError(f"expected a workflow's {' or '.join(kinds)}, not {capability!r}")
        if capability.graph is not self._token:
            problems.append(f"uses {capability}, which belongs to another workflow")
        elif capability.kind not in kinds:
            problems.append(f"needs a {' or '.join(kinds)}, but was given {capability}")
        else:
            return True
        return False

    def _usable_claims(self, kind: str, claims: Iterable[Claim], problems: list[str]) -> tuple[Claim, ...]:
        usable: dict[Capability, Claim] = {}
        for claim in claims:
            kinds = ("mutex",) if kind == "wait" else ("rwlock",) if claim.shared else LOCK_KINDS
            if self._usable(claim.lock, kinds, problems):
                if claim.lock in usable:
                    problems.append(f"holds {claim.lock} twice, and locks are not re-entrant")
                usable[claim.lock] = claim
        return tuple(usable.values())
