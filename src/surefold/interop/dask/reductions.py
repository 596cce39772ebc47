"""Reductions that a tree of tasks can merge: each block gives a state, and neighbouring states join."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import dask.array as da
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from surefold.interop import chunked, times, trees
from surefold.interop.calling import primitive
from surefold.interop.dask import layouts
from surefold.interop.dask.failures import Outcome, alone, attempt, fitted
from surefold.interop.dask.graphs import PYTHON_INTEGER, Call, Graph, on_host
from surefold.library.primitives import continuations


def _down(name: str, values: NDArray[Any]) -> Any:
    """A primitive along the first axis, which is given the layout that it reads fastest."""
    if values.ndim > 1 and values.strides[0] == values.itemsize:
        return primitive(name)(np.moveaxis(values, 0, -1), -1)
    return primitive(name)(values, 0)


@dataclass(frozen=True)
class Reduction:
    """States have the shape of the axes that remain."""

    name: str
    axes: tuple[int, ...]
    keepdims: bool
    source: np.dtype[Any]
    dtype: np.dtype[Any]

    is_ordered = False  # Whether the blocks must come in logical order,
    needs_positions = False  # and know where they start.
    may_overflow = False

    def state_of(self, values: NDArray[Any], start: int) -> Any:
        raise NotImplementedError

    def merge(self, *states: Any) -> Any:
        raise NotImplementedError

    def value_of(self, state: Any) -> Any:
        raise NotImplementedError

    def partial(self, block: Any, start: int) -> tuple[tuple[int, ...], Any]:
        shape = tuple(size for axis, size in enumerate(np.shape(block)) if axis not in self.axes)
        if (
            isinstance(block, np.ma.MaskedArray)
            and np.any(block.mask)
            and not shape
            and self.name in chunked.SKIPPING
        ):
            return shape, self.state_with_gaps(block, start)
        return shape, self.state_of(layouts.down_columns(layouts.elements(block), self.axes), start)

    def state_with_gaps(self, block: Any, start: int) -> Any:
        return self.state_of(layouts.elements(block.compressed()), start)

    def join(self, *parts: tuple[tuple[int, ...], Any]) -> tuple[tuple[int, ...], Any]:
        return parts[0][0], self.merge(*(state for _, state in parts))

    def finish(self, *parts: tuple[tuple[int, ...], Any]) -> Outcome:
        shape, state = self.join(*parts) if len(parts) > 1 else parts[0]
        return attempt(shape, lambda: self.shaped(self.value_of(state)))

    def shaped(self, value: Any) -> Any:
        if isinstance(value, int) and not (self.keepdims and self.axes):
            return value
        values = fitted(value, self.dtype)
        return (np.expand_dims(values, self.axes) if self.keepdims else values)[()]


class _Idempotent(Reduction):
    """The state is a first axis of one element, or of none so far."""

    @property
    def is_ordered(self) -> bool:  # type: ignore[override]
        """Complex numbers that tie, as NaNs do, may still differ."""
        return self.source.kind == "c"

    def state_of(self, values: NDArray[Any], start: int) -> Any:
        return np.asarray(_down(self.name, values))[np.newaxis] if len(values) else values.copy()

    def merge(self, *states: Any) -> Any:
        return self.state_of(np.concatenate([state for state in states if len(state)] or states), 0)

    def value_of(self, state: Any) -> Any:
        return state[0] if len(state) else _down(self.name, state)


class _Position(Reduction):
    """The state is a count of elements, and the best of them and its position as `_Idempotent` has them."""

    is_ordered = True

    def state_of(self, values: NDArray[Any], start: int) -> Any:
        if not len(values):
            return 0, values.copy(), np.empty(values.shape, np.int64)
        places = np.asarray(_down(self.name, values))[np.newaxis]
        return len(values), np.take_along_axis(values, places, 0), places

    def merge(self, *states: Any) -> Any:
        counts, bests, places = zip(*states, strict=True)
        starts = itertools.accumulate(counts, initial=0)
        everywhere = np.concatenate([each + start for each, start in zip(places, starts, strict=False)])
        _, best, chosen = self.state_of(np.concatenate(bests), 0)
        return sum(counts), best, np.take_along_axis(everywhere, chosen, 0)

    def value_of(self, state: Any) -> Any:
        count, best, places = state
        return places[0] if count else _down(self.name, best)


class _Tally(NamedTuple):
    total: Any
    count: Any
    nats: Any = 0  # How many durations were NaT.


class _Sum(Reduction):
    def state_with_gaps(self, block: Any, start: int) -> Any:
        """A masked element keeps its position, and counts as zero."""
        state = self.state_of(layouts.elements(block.filled(np.zeros((), block.dtype))).ravel(), start)
        return state._replace(count=state.count - int(np.count_nonzero(block.mask)))


class _ExactSum(_Sum):
    """Totals that leave 64 bits go on as Python's integers."""

    may_overflow = True

    def state_of(self, values: NDArray[Any], start: int) -> Any:
        if self.source.kind != "m":
            return _Tally(_exact_sum(values), len(values))
        gaps = np.isnat(values)
        return _Tally(_exact_sum(np.where(gaps, 0, values.astype(np.int64))), len(values), gaps.sum(0))

    def merge(self, *states: Any) -> Any:
        totals, counts, nats = zip(*states, strict=True)
        total = sum(totals) if isinstance(totals[0], int) else _exact_sum(np.stack(totals))
        return _Tally(total, sum(counts), sum(nats))

    def value_of(self, state: Any) -> Any:
        total, count, nats = state
        if self.source.kind == "m":
            total = total if isinstance(total, int) else fitted(total, np.int64)
            return times.added(self.name, total, count, nats, self.dtype)
        if self.name.endswith("sum"):
            return total
        return on_host(continuations.divided)(np.array(total, np.float64)[()], count)


def _exact_sum(values: NDArray[Any]) -> Any:
    if values.dtype != object:
        try:
            return _down("sum", values)
        except OverflowError:
            pass
    return values.astype(object).sum(0)


class _FloatSum(_Sum):
    """The total is a list of the fixed tree's pieces, after an empty one that has the shape."""

    is_ordered = needs_positions = True

    def _summed(self, values: NDArray[Any]) -> Any:
        return _down(self.name.replace("mean", "sum"), values)

    def state_of(self, values: NDArray[Any], start: int) -> Any:
        def sums(parts: list[slice]) -> Any:
            if values.ndim > 1 or not parts:
                return [self._summed(values[part]) for part in parts]
            # In one call, since each gives up the GIL and must then wait for it.
            ends = np.array([parts[0].start, *(part.stop for part in parts)])
            return on_host(continuations.sums_between)(values, ends, self.name.startswith("nan"))

        pieces = trees.pieces_of(start, len(values), lambda part: values[part].copy(), sums)
        count = _down("sum", values == values) if self.name == "nanmean" else len(values)
        return _Tally(list(pieces) or [trees.Piece(start, 0, values.copy())], count)

    def merge(self, *states: Any) -> Any:
        pieces = [piece for state in states for piece in state.total if piece.size]
        return _Tally(trees.joined(pieces, self._summed) or states[0].total, sum(s.count for s in states))

    def value_of(self, state: Any) -> Any:
        total = trees.total_of(state.total, self._summed)
        if self.name.endswith("sum"):
            return total
        count = np.asarray(state.count).astype(self.dtype)[()] if self.name == "nanmean" else state.count
        return on_host(continuations.divided)(total, count)


KINDS: dict[str, type[Reduction]] = {
    **dict.fromkeys(("sum", "mean", "nansum", "nanmean"), _FloatSum),
    **dict.fromkeys(("min", "max", "nanmin", "nanmax", "any", "all"), _Idempotent),
    **dict.fromkeys(("argmin", "argmax"), _Position),
}


R = TypeVar("R", bound=Reduction)


def described(kind: type[R], name: str, x: da.Array, axis: Any, keepdims: Any) -> R:
    """Raises what the local primitive would for these types and axes."""
    model = primitive(name)(np.ones((1,) * x.ndim, x.dtype), axis, keepdims)
    axes = tuple(range(x.ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, x.ndim)))
    dtype = getattr(model, "dtype", None) or np.dtype(np.uint64 if x.dtype.kind == "u" else np.int64)
    return kind(name, axes, bool(keepdims), x.dtype, dtype)


def result_of(graph: Graph, reduction: Reduction, x: da.Array, calls: list[Call]) -> da.Array:
    """`calls` give the outcome for each strip."""
    remaining = [sizes for axis, sizes in enumerate(x.chunks) if axis not in reduction.axes]
    kept = [(1,) if axis in reduction.axes else sizes for axis, sizes in enumerate(x.chunks)]
    if reduction.may_overflow:
        calls = graph.in_order(calls, tuple(map(len, remaining)))
    else:
        calls = [(alone, *call) for call in calls]
    return graph.array(calls, tuple(kept if reduction.keepdims else remaining), reduction.dtype)


def reduce_with(name: str, x: Any, axis: Any = None, keepdims: Any = False) -> da.Array:
    x = layouts.as_lazy(x)
    kind = _ExactSum if KINDS[name] is _FloatSum and x.dtype.kind not in "fc" else KINDS[name]
    reduction = described(kind, name, x, axis, keepdims)
    is_whole = len(reduction.axes) == x.ndim and not (keepdims and x.ndim)
    graph = Graph(PYTHON_INTEGER if is_whole and name.endswith("sum") and x.dtype.kind in "biu" else name)
    x = layouts.in_runs(x, reduction.axes) if kind.is_ordered else x
    calls: list[Call] = []
    for blocks, sizes in layouts.strips(graph, x, reduction.axes):
        starts = (
            graph.starts(blocks[:-1], sizes[:-1], reduction.axes)
            if kind.needs_positions
            else [0] * len(blocks)
        )
        parts = [graph.add(reduction.partial, *pair) for pair in zip(blocks, starts, strict=True)]
        calls.append((reduction.finish, *graph.tree(reduction.join, parts)))
    return result_of(graph, reduction, x, calls)
