"""Builds one primitive's tasks, and makes a Dask array of them."""

import collections
import functools
import itertools
import math
import operator
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, DataNode, Task, TaskRef
from numpy.typing import NDArray

from surefold import settings
from surefold.interop.calling import Function, compiled
from surefold.interop.dask import failures
from surefold.shipping import Parcel, as_task

PYTHON_INTEGER = "integer-sum"  # Labels an array of rank 0 that stands for a Python int.
_FAN_IN = 16
_LONGEST_STRIDE = 64
_LARGEST_INLINE = 100_000  # Bytes. A larger function goes to each worker once, and not with every task.

Chunks = tuple[tuple[Any, ...], ...]
Call = tuple[Any, ...]  # A function and its arguments, among which a task stands for its result.


def on_host(function: Function) -> Function:
    """A library function that carries state between blocks. Its bits are those of every device."""
    return compiled(function, "cpu")


class _PythonInteger(da.Array):  # type: ignore[misc]
    """Its block is an array, of objects if the integer does not fit its dtype. Its value stays exact."""

    __slots__ = ()

    def __dask_postcompute__(self) -> Any:
        return _only_item, ()

    def __int__(self) -> int:
        return int(self.compute())

    __index__ = __int__

    def __bool__(self) -> bool:
        return bool(int(self))

    def __float__(self) -> float:
        return float(int(self))

    def astype(self, dtype: Any, **_: Any) -> da.Array:
        return self.map_blocks(_item, meta=self._meta).map_blocks(
            np.array, np.dtype(dtype), meta=np.empty((), dtype)
        )


def _exactly(name: str) -> Function:
    """An operator on the Python int, where that on the block would wrap."""

    def method(*operands: Any) -> Any:
        exact = (
            each.map_blocks(_item, meta=each._meta) if isinstance(each, _PythonInteger) else each
            for each in operands
        )
        return getattr(da.Array, name)(*exact)

    return method


for _name in ["add", "radd", "sub", "rsub", "mul", "rmul", "pow", "rpow", "lshift", "rlshift", "neg", "abs"]:
    setattr(_PythonInteger, f"__{_name}__", _exactly(f"__{_name}__"))


def is_python_integer(x: da.Array) -> bool:
    return bool(x.name.startswith(f"surefold-{PYTHON_INTEGER}-"))


class Graph:
    def __init__(self, label: str) -> None:
        self._label, self._token = label, uuid.uuid4().hex
        self._device = settings.CURRENT.get().device
        self._tasks: dict[Any, Any] = {}
        self._sources: list[da.Array] = []
        self._counts: collections.Counter[str] = collections.Counter()

    def blocks(self, x: da.Array) -> NDArray[Any]:
        self._sources.append(x)
        blocks = np.empty(x.numblocks, object)
        for index in np.ndindex(x.numblocks):
            blocks[index] = TaskRef((x.name, *index))
        return blocks

    def value(self, value: Any) -> Any:
        """A number or tuple of them, of which any may be a Dask array of rank 0."""
        if isinstance(value, da.Array):
            return self.add(_item if is_python_integer(value) else _scalar, self.blocks(value)[()])
        if isinstance(value, tuple) and any(isinstance(part, da.Array) for part in value):
            return self.add(tuple_of, type(value), *map(self.value, value))
        return self.function(value) if isinstance(value, tuple) else value

    def function(self, fn: Any) -> Any:
        """The function with what it captures now, as a local call would read it."""
        try:
            parcel = Parcel(fn)
        except Exception:  # It may still serve threads, and any other scheduler will say what is wrong.
            return fn
        if len(parcel.payload) <= _LARGEST_INLINE:
            return parcel
        key = self._key("function")
        self._tasks[key] = DataNode(key, parcel)
        return TaskRef(key)

    def add(self, function: Function, *args: Any) -> TaskRef:
        return self._put(self._key(function.__name__.strip("_")), function, *args)

    def tree(self, merge: Function, parts: Sequence[Any]) -> Sequence[Any]:
        """Merges neighbours, level by level, until one more task can take those that are left."""
        while len(parts) > _FAN_IN:
            groups = [parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN)]
            parts = [self.add(merge, *group) if len(group) > 1 else group[0] for group in groups]
        return parts

    def chain(self, step: Function, state: Any, calls: Iterable[Sequence[Any]]) -> list[Any]:
        """The first state, and then each `step(state, *call)`."""
        states = [state]
        for args in calls:
            states.append(self.add(step, states[-1], *args))
        return states

    def prefixes(self, step: Function, state: Any, items: Sequence[Any]) -> list[Any]:
        """As `chain`, for a quick step on small items, in strides.

        A link waits for a thread, behind a task that loads a block. So a chain of single links would fall
        ever further behind the loading, and the blocks that wait for it would spill.
        """
        stride = min(math.isqrt(len(items)) // 2 + 1, _LONGEST_STRIDE)
        states = [state]
        for at in range(len(items)):
            base = at - at % stride
            key = self._key(step.__name__.strip("_"))
            states.append(self._put(key, _folded, step, states[base], *items[base : at + 1]))
        return states

    def chain_with_results(self, step: Function, state: Any, calls: Iterable[Sequence[Any]]) -> list[Call]:
        """For a step that gives a block and the next state. Only the state goes on to the next worker."""
        results: list[Call] = []
        for args in calls:
            both = self.add(step, state, *args)
            results.append((operator.getitem, both, 0))
            state = self.add(operator.getitem, both, 1)
        return results

    def starts(self, blocks: Sequence[Any], counts: Sequence[Any], axes: tuple[int, ...]) -> list[Any]:
        """The position of each block along some axes, and of their end. Tasks find those that are unknown."""
        if not math.isnan(sum(counts)):
            return list(itertools.accumulate(counts, initial=0))
        return self.prefixes(operator.add, 0, [self.add(_length, block, axes) for block in blocks])

    def in_order(self, calls: Sequence[Call], grid: tuple[int, ...], numbered: bool = True) -> list[Call]:
        """The same calls, of which only the first to fail in row-major order raises.

        Each gives an `Outcome`, for its place in a grid. A band of the grid is checked after those above it.
        """
        if len(calls) == 1:
            return [(failures.alone, *calls[0])]
        outcomes, width = [self.add(*call) for call in calls], math.prod(grid[1:])
        bands = [self.add(failures.report, outcome) for outcome in outcomes]
        if width > 1:
            bands = [self.add(failures.band, *bands[at : at + width]) for at in range(0, len(bands), width)]
        checked = self.prefixes(failures.Grid(grid[1:], numbered).check, 0, bands)
        return [(failures.deliver, outcome, checked[at // width + 1]) for at, outcome in enumerate(outcomes)]

    def array(self, calls: Sequence[Call], chunks: Chunks, dtype: Any) -> da.Array:
        """`calls` give its blocks, in row-major order."""
        name = f"surefold-{self._label}-{self._token}"
        for index, call in zip(np.ndindex(tuple(map(len, chunks))), calls, strict=True):
            is_integer = self._label == PYTHON_INTEGER
            self._put((name, *index), *((_integer_block, self.add(*call), dtype) if is_integer else call))
        graph = HighLevelGraph.from_collections(name, self._tasks, self._sources)
        kind = _PythonInteger if self._label == PYTHON_INTEGER else da.Array
        return kind(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

    def delayed(self, task: TaskRef, length: int) -> Delayed:
        """A tuple, which can be unpacked before it is computed."""
        name = f"surefold-{self._label}-{self._token}"
        self._tasks[name] = Alias(name, task.key)
        return Delayed(name, HighLevelGraph.from_collections(name, self._tasks, self._sources), length)

    def _key(self, stage: str) -> tuple[str, int]:
        self._counts[stage] += 1
        return f"surefold-{self._label}-{stage}-{self._token}", self._counts[stage] - 1

    def _put(self, key: Any, function: Function, *args: Any) -> TaskRef:
        self._tasks[key] = Task(key, as_task, self._device, function, *args)
        return TaskRef(key)


def tuple_of(kind: type[tuple[Any, ...]], *items: Any) -> tuple[Any, ...]:
    return tuple.__new__(kind, items)


def _scalar(block: Any) -> Any:
    return block[()] if isinstance(block, np.ndarray) else block


def _integer_block(value: int, dtype: Any) -> NDArray[Any]:
    return np.array(value, dtype if np.iinfo(dtype).min <= value <= np.iinfo(dtype).max else object)


def _item(block: NDArray[Any]) -> Any:
    return block.item()


def _only_item(blocks: Sequence[NDArray[Any]]) -> Any:
    return blocks[0].item()


def _length(block: Any, axes: tuple[int, ...]) -> int:
    return math.prod(block.shape[axis] for axis in axes)


def _folded(step: Function, state: Any, *items: Any) -> Any:
    return functools.reduce(step, items, state)
