"""What a graph is made of: nodes, and the capabilities that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from surefold.support.diagnostics import file_name

LOCK_KINDS = ("mutex", "rwlock", "semaphore")
SIGNAL_KINDS = ("condvar", "event")


@dataclass(eq=False, repr=False, slots=True)
class Capability:
    """A channel, lock, condvar, event, barrier or cell. Its state belongs to each run."""

    graph: object  # A token, not the workflow: without a reference cycle, a large graph is freed at once.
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
class Node:
    """One step of a workflow."""

    graph: object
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
