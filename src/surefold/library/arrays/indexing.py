"""Assignment through masks and index arrays, and helpers for axes."""

from typing import Any

import numpy as np

from surefold.library.axes import flat
from surefold.library.intrinsics import at_compile_time, elements


@at_compile_time
def axis_number(axis: int, rank: int) -> int:
    return np.lib.array_utils.normalize_axis_index(axis, rank)


def along(x: Any, axis: int, index: Any) -> Any:
    """`x[:, :, index]`, with the index on that axis."""
    return x[(slice(None),) * axis + (index,)]


def put(target: Any, source: Any) -> None:
    """In order, so that the last of several stores to one element wins."""
    targets, sources = flat(target), flat(source)
    for i in elements(0, len(targets)):
        targets[i] = sources[i]


def put_repeating(target: Any, source: Any) -> None:
    """As `put`, but the values start again when they run out, as in an assignment to `.flat`."""
    targets, sources = flat(target), flat(source)
    for i in elements(0, len(targets) if len(sources) else 0):
        targets[i] = sources[i % len(sources)]


def assign_where(target: Any, keep: Any, source: Any) -> None:
    for i in elements(0, len(keep), "trusted"):
        if keep[i]:
            target[i] = source[i]


def unpack(target: Any, keep: Any, source: Any) -> None:
    """Stores the values, one after another, where `keep` is true."""
    if source.ndim > 1:
        raise TypeError("values that are assigned through a mask must have one dimension")
    values = flat(source)
    count = np.count_nonzero(keep)
    if len(values) != count and len(values) != 1:
        raise ValueError(f"cannot assign {len(values)} values to the {count} elements where the mask is true")
    taken = 0
    for i in elements(0, len(keep)):
        if keep[i]:
            target[i] = values[min(taken, len(values) - 1)]
            taken += 1
