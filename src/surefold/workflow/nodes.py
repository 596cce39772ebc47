"""What a graph is made of: nodes, and the capabilities that they share."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

from surefold.support.diagnostics import file_name

if TYPE_CHECKING:  # Before Python 3.13, only type checkers know of a default.
    from typing_extensions import TypeVar

    T_co = TypeVar("T_co", covariant=True, default=Any)
else:
    from typing import TypeVar

    T_co = TypeVar("T_co", covariant=True)

LOCK_KINDS = ("mutex", "rwlock", "semaphore")
SIGNAL_KINDS = ("condvar", "event")


class Token:
    """Stands for a workflow in its parts: without a reference cycle, a large graph is freed at once."""

    def __init__(self, workflow: Any = None) -> None:
        self.workflow: Callable[[], Any] = (lambda: None) if workflow is None else weakref.ref(workflow)

    def __reduce__(self) -> tuple[Any, ...]:
        return Token, ()  # Nodes travel to a cluster among a task's arguments, without their graph.


@dataclass(eq=False, repr=False, slots=True)
class Capability:
    """A channel, lock, condvar, event, barrier or cell. Its state belongs to each run."""

    graph: Token
    index: int
    kind: str
    name: str | None
    size: int
    initial: Any = None

    @property
    def shared(self) -> "Claim":
        """This read-write lock as a reader takes it, for `holding=`."""
        return Claim(self, shared=True)

    def __str__(self) -> str:
        return f"{self.kind} #{self.index}" if self.name is None else f"{self.kind} {self.name!r}"

    def __repr__(self) -> str:
        return f"<{self}>"


class Claim(NamedTuple):
    lock: Capability
    shared: bool = False


@dataclass(eq=False, repr=False, slots=True)
class Node(Generic[T_co]):
    """One step of a workflow. Its type parameter is that of its value."""

    graph: Token
    index: int
    kind: str
    lane: str | None
    file: str
    line: int
    predecessors: tuple[int, ...]
    capability: Capability | None = None
    claims: tuple[Claim, ...] = ()
    name: str | None = None
    function: Callable[..., Any] | None = None
    sources: tuple[int, ...] = ()  # The nodes whose values it takes.
    constants: tuple[Any, ...] = ()  # Its arguments, if it has no sources.
    bind: Callable[[list[Any]], Sequence[Any]] | None = None  # Sources' values to arguments, if they differ.

    __iter__ = None  # Or `a, b = node` and `list(node)` would add parts for ever.

    def __getitem__(self, key: Any) -> "Node":
        """A node for `value[key]`."""
        workflow = self.graph.workflow()
        if workflow is None:
            raise ReferenceError(f"the workflow of {self} is gone: to read a result, write result[node][key]")
        return workflow._part(self, key)  # type: ignore[no-any-return]

    @property
    def label(self) -> str:
        subject = self.name if self.capability is None else str(self.capability)
        return self.kind if subject is None else f"{self.kind} {subject}"

    def __str__(self) -> str:
        lane = "" if self.lane is None else f", lane {self.lane!r}"
        return f"{self.label} (node {self.index}{lane}, {file_name(self.file)}:{self.line})"

    def __repr__(self) -> str:
        return f"<{self}>"


def listing(things: Sequence[object], separator: str = ", ", limit: int = 5) -> str:
    """The first few things, so that a message stays readable however large the graph."""
    rest = [f"and {len(things) - limit} more"] if len(things) > limit else []
    return separator.join([*map(str, things[:limit]), *rest])
