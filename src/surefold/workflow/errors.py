"""Why a workflow was rejected, or could not finish."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from surefold.workflow.nodes import Capability, Node, listing

if TYPE_CHECKING:
    from surefold.workflow.pictures import Picture

INVALID = 1
CYCLE = 9
UNLOCK_OF_FREE_LOCK = 12
LONE_ARRIVAL = 14
DEADLOCK = 15


class Fault(NamedTuple):
    status: int
    node: Node | None
    problem: str

    def __str__(self) -> str:
        return self.problem if self.node is None else f"{self.node}: {self.problem}"


class Wait(NamedTuple):
    """A blocked node, what it waits for, and who holds that."""

    node: Node
    capability: Capability
    holders: tuple[Node, ...]
    reason: str

    def __str__(self) -> str:
        return f"{self.node} {self.reason}"


class WorkflowError(Exception):
    """A graph is malformed, or a run broke the protocol. `status` and `node` are the first fault's."""

    def __init__(
        self, message: str, status: int = INVALID, node: Node | None = None, faults: Sequence[Fault] = ()
    ) -> None:
        super().__init__(message)
        self.status = status
        self.node = node
        self.faults = tuple(faults)

    def __reduce__(self) -> tuple[Any, ...]:
        # Nodes hold users' functions, which need not pickle; the message already names them.
        return type(self), self.args, {"status": self.status}


class DeadlockError(WorkflowError):
    """Nodes remain, and none of them can ever proceed."""

    def __init__(
        self,
        message: str,
        waits: Sequence[Wait] = (),
        lost_signals: Sequence[Node] = (),
        draw: "Callable[[DeadlockError], Picture] | None" = None,
    ) -> None:
        super().__init__(message, DEADLOCK, waits[0].node if waits else None)
        self.waits = tuple(waits)
        self.lost_signals = tuple(lost_signals)
        self._draw = draw

    def picture(self) -> "Picture":
        """The graph, with the blocked nodes and those that hold them up highlighted."""
        if self._draw is None:
            raise ValueError("this error has no graph to draw: pickling leaves the graph behind")
        return self._draw(self)


def error_for(*faults: Fault) -> WorkflowError:
    """One error that reports every fault."""
    heading = f"the workflow has {len(faults)} faults:\n  " if len(faults) > 1 else ""
    return WorkflowError(heading + listing(faults, "\n  ", 50), faults[0].status, faults[0].node, faults)
