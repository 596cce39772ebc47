"""For `associative=True`: the blocks that a local fold would use, which depend on the whole length alone."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.interop.calling import Function
from surefold.interop.dask import layouts
from surefold.interop.dask.graphs import Graph, on_host
from surefold.library.axes import BLOCK, block_size
from surefold.library.primitives.folds import block_folds


def size_for(count: int) -> int:
    return int(on_host(block_size)(count))


def regroups(count: int) -> bool:
    return count > BLOCK


def realigned(graph: Graph, blocks: Sequence[Any], count: Any) -> list[Any]:
    """The same elements, cut only where one of the fold's blocks ends."""
    loose = graph.chain(_left_over, None, [(block, count) for block in blocks[:-1]])
    last = len(blocks) - 1
    return [graph.add(_aligned, loose[k], block, count, k == last) for k, block in enumerate(blocks)]


def realigned_sizes(sizes: tuple[Any, ...]) -> tuple[Any, ...]:
    if np.isnan(count := sum(sizes)):
        return (layouts.UNKNOWN,) * len(sizes)
    size = size_for(count)
    ends = [0, *(end - end % size for end in itertools.accumulate(sizes[:-1])), count]
    return tuple(stop - start for start, stop in itertools.pairwise(ends))


def _left_over(loose: NDArray[Any] | None, block: Any, count: int) -> NDArray[Any]:
    values, size = layouts.elements(block), size_for(count)
    loose = values[:0] if loose is None else loose
    kept = (len(loose) + len(values)) % size
    return values[len(values) - kept :].copy() if kept <= len(values) else np.concatenate([loose, values])


def _aligned(loose: NDArray[Any] | None, block: Any, count: int, is_last: bool) -> NDArray[Any]:
    values = layouts.elements(block)
    values = np.concatenate([loose, values]) if loose is not None and len(loose) else values
    return values if is_last else values[: len(values) - len(values) % size_for(count)]


def folds_of(fn: Function, x: Any, count: int, whole_only: bool) -> Any:
    """The fold of each block in a chunk, or None if one raises: only the fold in order can say what."""
    length, size = len(x[0] if isinstance(x, tuple) else x), size_for(count)
    try:
        return on_host(block_folds)(fn, x, size, length // size if whole_only else -(-length // size))
    except Exception:
        return None
