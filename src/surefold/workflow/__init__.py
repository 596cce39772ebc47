"""Graphs of tasks, channels and locks that finish or say why they cannot, and ordered streams."""

from surefold.workflow.deadlocks.checker import Report
from surefold.workflow.errors import DeadlockError, WorkflowError
from surefold.workflow.graph import Workflow
from surefold.workflow.handle import Handle, Result, Snapshot
from surefold.workflow.nodes import Capability, Node
from surefold.workflow.streams import Stream, stream

__all__ = [
    "Capability",
    "DeadlockError",
    "Handle",
    "Node",
    "Report",
    "Result",
    "Snapshot",
    "Stream",
    "Workflow",
    "WorkflowError",
    "stream",
]
