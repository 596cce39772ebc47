"""The values of one run: nodes' results, messages in channels, and cells."""

import copy
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from surefold.errors import OwnershipError
from surefold.workflow.arguments import members, with_members
from surefold.workflow.calls import note_arguments
from surefold.workflow.errors import INVALID, Fault, error_for
from surefold.workflow.nodes import Capability, Node
from surefold.workflow.plan import Plan

_SCALARS = frozenset({int, float, bool, str, bytes, complex, type(None)})


class Values:
    """Holds each value until its last reader takes it."""

    def __init__(self, plan: Plan, inputs: Mapping[str, Any], keep: Sequence[Node]) -> None:
        _check_inputs(plan, inputs)
        self._plan = plan
        self.of_node: list[Any] = [None] * len(plan.nodes)
        self.kept = {node.index for node in keep}
        self._readers = plan.readers.copy()
        for index in self.kept:
            self._readers[index] += 1
        self._messages: defaultdict[int, deque[Any]] = defaultdict(deque)
        self._ownership = _Ownership()

        self.functions = plan.functions.copy()
        cells: dict[Capability, _Cell] = {}
        for node in plan.cell_users:
            assert node.capability is not None
            if node.capability not in cells:
                cells[node.capability] = _Cell(node.capability)
            is_seen = bool(self._readers[node.index])
            self.functions[node.index] = cells[node.capability].action(node, is_seen)
        for node in plan.inputs:
            self.store(node.index, inputs[str(node.name)])

    def store(self, node: int, value: Any) -> None:
        self.of_node[node] = value
        plan = self._plan
        if not plan.has_sends or type(value) in _SCALARS:
            return
        if self._readers[node] > 1 or plan.kinds[node] != "task":
            self._ownership.share(value)

    def take_arguments(self, index: int) -> Sequence[Any]:
        node = self._plan.nodes[index]
        if not node.sources:
            return node.constants
        of_node, readers = self.of_node, self._readers
        taken = []
        for source in node.sources:
            taken.append(of_node[source])
            readers[source] -= 1
            if not readers[source]:
                of_node[source] = None
        return taken if node.bind is None else node.bind(taken)

    def send(self, index: int, channel: int) -> None:
        node = self._plan.nodes[index]
        value = self.take_arguments(index)[0] if node.sources else node.constants[0]
        if type(value) not in _SCALARS:
            if node.constants:
                self._ownership.share(node.constants[0])  # The graph keeps these for the next run.
            value = self._ownership.hand_over(value)
        self._messages[channel].append(value)

    def recv(self, index: int, channel: int) -> None:
        self.of_node[index] = value = self._messages[channel].popleft()
        if self._readers[index] > 1:
            self._ownership.share(value)

    def is_kept(self, node: int) -> bool:
        return not self._plan.readers[node] or node in self.kept

    def note_arguments(self, error: BaseException, node: Node, args: Sequence[Any]) -> None:
        note_arguments(error, node.function, args)

    def release(self, completed: bool) -> None:
        self._messages.clear()
        self.functions.clear()
        if not completed:  # Otherwise their last readers have freed them.
            self.of_node = [value if self.is_kept(node) else None for node, value in enumerate(self.of_node)]


def _check_inputs(plan: Plan, inputs: Mapping[str, Any]) -> None:
    if not isinstance(inputs, (dict, Mapping)):
        raise TypeError(f"inputs must map names to values, not be a {type(inputs).__name__}")
    if not (plan.inputs or inputs):
        return
    names = {node.name for node in plan.inputs}
    faults = [
        Fault(INVALID, node, "inputs has no value for it") for node in plan.inputs if node.name not in inputs
    ]
    faults += [
        Fault(INVALID, None, f"the workflow has no input {name!r}") for name in inputs if name not in names
    ]
    if faults:
        raise error_for(*faults)


class _Cell:
    """Its users hold it as a mutex, so these methods never overlap.

    An update may work in place, so it is given a copy of a value that anything else can reach.
    """

    def __init__(self, cell: Capability) -> None:
        self._cell = cell
        self._was_read = self._was_given = False
        try:
            # An update may change the value in place, and the next run must not see that.
            self.value = copy.deepcopy(cell.initial)
        except Exception as error:
            raise TypeError(
                f"each run starts {cell} with a copy of its initial value, which cannot be copied "
                f"({error}): start it at None and write the value to it"
            ) from error

    def action(self, node: Node, is_seen: bool) -> Callable[..., Any]:
        """`is_seen` says whether the node's value is kept, or is an argument of another."""
        if node.function is not None:
            return partial(self._update, node.function, is_seen)
        return self._read if node.kind == "read" else self._write

    def _read(self) -> Any:
        self._was_read = True
        return self.value

    def _write(self, value: Any) -> None:
        self.value, self._was_read, self._was_given = value, False, True

    def _update(self, function: Callable[..., Any], is_seen: bool, *args: Any) -> Any:
        self.value = function(self._private_value(), *args)
        self._was_read, self._was_given = False, is_seen or any(self.value is arg for arg in args)
        return self.value

    def _private_value(self) -> Any:
        if not (self._was_read or self._was_given):
            return self.value
        try:
            return copy.deepcopy(self.value)
        except Exception as error:
            if not self._was_read:  # A resource such as a connection, which a write puts in a cell.
                return self.value
            raise TypeError(
                f"an update of {self._cell} must not change the value that a read gave, which cannot be "
                f"copied ({error}): use it in updates only, or pass it to tasks that hold a mutex"
            ) from error


class _Ownership:
    """Decides whether an array sent on a channel is moved, or arrives read-only.

    Array types are looked up in `sys.modules`: a module that nobody imported has made no array.
    """

    def __init__(self) -> None:
        self._first_serial: int = getattr(sys.modules.get("surefold.arrays"), "next_serial", lambda: 0)()
        self._shared: set[int] = set()  # By storage, so that views and values passed through count too.

    def share(self, value: Any) -> None:
        """Note that something besides one reader can reach this value."""
        array_type = _loaded("surefold.arrays", "Array")
        self._shared.update(item.serial for item in members(value) if isinstance(item, array_type))

    def hand_over(self, message: Any) -> Any:
        array_type, numpy_type = _loaded("surefold.arrays", "Array"), _loaded("numpy", "ndarray")
        if not any(issubclass(each, (array_type, numpy_type)) for each in set(map(type, members(message)))):
            return message
        items = list(members(message))
        uses = Counter(item.serial for item in items if isinstance(item, array_type))
        self._shared.update(serial for serial, count in uses.items() if count > 1)
        for place, item in enumerate(items):
            if isinstance(item, array_type):
                items[place] = self._move_or_lend(item)
            elif isinstance(item, numpy_type):
                items[place] = item.view()
                items[place].flags.writeable = False
        return with_members(message, items)

    def _move_or_lend(self, array: Any) -> Any:
        if array.serial >= self._first_serial and array.serial not in self._shared:
            try:
                return array.move()
            except OwnershipError:
                pass  # A borrow, a partial view, or exported: its storage has other users.
        self._shared.add(array.serial)
        return array.readonly()


class _Absent:
    """Stands for a type whose module is not loaded."""


def _loaded(module: str, name: str) -> type[Any]:
    return getattr(sys.modules.get(module), name, _Absent)
