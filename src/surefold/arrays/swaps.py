"""Catches `x[i], x[j] = x[j], x[i]` on rows, which would lose one, since they are views.

That is how `shuffle` treats anything that is not an `ndarray`, and it offers no hook.
"""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray


class RowWatch:
    """Follows the row that was last read from one array, for as long as its view lives."""

    __slots__ = ("_displaced", "_index", "_row")

    def __init__(self, index: Any, row: object) -> None:
        self._index, self._row = index, weakref.ref(row)
        self._displaced: tuple[Any, NDArray[Any]] | None = (
            None  # Where its new values came from, and its old.
        )

    def note_store(self, array: NDArray[Any], index: Any, value: object, values: Any) -> None:
        """Before `array[index] = value`. If that ends a swap, undoes the first half and raises."""
        row, displaced, self._displaced = self._row(), self._displaced, None
        if row is None:
            return
        target = array[index]
        if value is not row and index == self._index and np.may_share_memory(array, values):
            self._displaced = values, target.copy()
        if value is not row or displaced is None:
            return
        source, old = displaced
        goes_back = _is_same_view(source, target) and not _is_same_view(values, target)
        if goes_back and values.tobytes() == target.tobytes():  # Not if the row was changed in between.
            array[self._index] = old
            raise ValueError(
                "swapping rows through their views would lose one: write x[[i, j]] = x[[j, i]],"
                " or shuffle np.asarray(x)"
            )


def _is_same_view(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return first.__array_interface__ == second.__array_interface__
