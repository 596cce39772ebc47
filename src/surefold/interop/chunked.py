"""Whole-array reductions of a column, chunk by chunk, skipping what is missing.

Each gives the bits that it would give on the joined column. In a float sum a missing element keeps its
position and counts as zero.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from surefold.interop import trees
from surefold.interop.calling import compiled, primitive
from surefold.interop.columns import Chunk, Column
from surefold.library.primitives.hosted import count_numbers, with_filler

SKIPPING = frozenset({"sum", "mean", "min", "max", "nansum", "nanmean", "nanmin", "nanmax"})
WITHOUT_JOINING = SKIPPING | {"any", "all", "argmin", "argmax"}


def reduce_column(name: str, column: Column) -> Any:
    chunks = [chunk for chunk in column.chunks if chunk.values.size]
    if not chunks or column.is_plain:
        return primitive(name)(column.chunks[0].values)
    if column.dtype.kind not in "fc":
        name = name.removeprefix("nan")
    if name.endswith("sum"):
        return _total(name, chunks)
    if name.endswith("mean"):
        return _mean(name, chunks)
    if name.startswith("arg"):
        return _position(name, chunks)
    found = [_extreme(name, chunk) for chunk in chunks if chunk.present]
    if not found:
        raise ValueError(f"{name} of a column whose elements are all null or masked has no value")
    return primitive(name)(np.array(found))


def _reduced(reduction: Any, chunk: Chunk, filler: Any) -> Any:
    if chunk.missing is None:
        return reduction(chunk.values)
    return compiled(with_filler)(reduction, chunk.values, chunk.missing, chunk.values.dtype.type(filler))


def _extreme(name: str, chunk: Chunk) -> Any:
    # Repeating an element that is present changes no minimum or maximum.
    first = 0 if chunk.missing is None else chunk.missing.argmin()
    return _reduced(primitive(name), chunk, chunk.values.flat[first])


def _position(name: str, chunks: list[Chunk]) -> Any:
    places = [primitive(name)(chunk.values) for chunk in chunks]
    best = primitive(name)(np.array([chunk.values[at] for chunk, at in zip(chunks, places, strict=True)]))
    return places[best] + sum(chunk.values.size for chunk in chunks[:best])


def _total(name: str, chunks: list[Chunk]) -> Any:
    reduction = primitive(name)
    if chunks[0].values.dtype.kind not in "fc":
        return sum(int(_reduced(reduction, chunk, 0)) for chunk in chunks)
    if len(chunks) == 1:
        return _reduced(reduction, chunks[0], 0)
    starts = itertools.accumulate((chunk.values.size for chunk in chunks), initial=0)
    pieces = map(functools.partial(_pieces, reduction), chunks, starts)
    return trees.total_of(itertools.chain.from_iterable(pieces), reduction)


def _pieces(reduction: Any, chunk: Chunk, start: int) -> Iterator[trees.Piece]:
    """Each subtree that lies in one chunk is summed where it is. Only leaves that straddle two are copied."""

    def elements(part: slice) -> Any:
        values, missing = chunk.part(part)
        return values if missing is None else np.where(missing, 0, values)

    def sums(parts: list[slice]) -> list[Any]:
        return [_reduced(reduction, chunk.part(part), 0) for part in parts]

    return trees.pieces_of(start, chunk.values.size, elements, sums)


def _mean(name: str, chunks: list[Chunk]) -> Any:
    total = _total(name.replace("mean", "sum"), chunks)
    if name == "nanmean":
        count = sum(int(_reduced(compiled(count_numbers), chunk, np.nan)) for chunk in chunks)
    else:
        count = sum(chunk.present for chunk in chunks)
    with np.errstate(all="ignore"):
        return (np.float64(total) if isinstance(total, int) else total) / count
