"""Data that may come in chunks, with some elements missing."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefold.interop.calling import compiled
from surefold.library.primitives.lines import any_true

_LONG_MASK = 200_000


class Chunk(NamedTuple):
    values: NDArray[Any]
    missing: NDArray[np.bool_] | None = None  # None when nothing is.

    @property
    def present(self) -> int:
        return self.values.size - (0 if self.missing is None else int(np.count_nonzero(self.missing)))

    def part(self, part: slice) -> "Chunk":
        return Chunk(self.values[part], None if self.missing is None else self.missing[part])


class Column(NamedTuple):
    """One chunk of any rank, or several of rank 1."""

    chunks: list[Chunk]
    cure: str = ""  # How its own library removes missing elements.

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.chunks[0].values.dtype

    @property
    def is_plain(self) -> bool:
        return len(self.chunks) == 1 and self.chunks[0].missing is None

    def joined(self) -> NDArray[Any]:
        """All the elements, none of which may be missing."""
        if self.is_plain:
            return self.chunks[0].values
        missing = sum(chunk.values.size - chunk.present for chunk in self.chunks)
        if missing:
            raise TypeError(
                f"this array has {missing} null or masked element{'s' * (missing > 1)}, which only "
                f"whole-array sums, means, minima and maxima skip: {self.cure}"
            )
        return read_only(np.concatenate([chunk.values for chunk in self.chunks]))


def has_gaps(mask: Any) -> bool:
    """A long mask is worth reading on all cores."""
    if mask.size < _LONG_MASK:
        return bool(np.count_nonzero(mask) if mask.ndim else mask)
    return bool(compiled(any_true, "cpu")(mask.ravel("K")))


def masked(values: NDArray[Any], mask: Any, cure: str) -> Column:
    return Column([Chunk(values, mask if has_gaps(mask) else None)], cure)


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    values.setflags(write=False)
    return values
