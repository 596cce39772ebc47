"""Ways to make an Array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from surefold.arrays.handle import Array, adopt, arrays_among, borrowed, new_handle
from surefold.interop.casts import numbers_in
from surefold.interop.dtypes import require_supported


def array(data: Any, dtype: DTypeLike | None = None) -> Array:
    """An Array that owns a copy of the data. A number that does not fit `dtype` raises OverflowError."""
    with borrowed(arrays_among([data]), []):
        return adopt(numbers_in(data, _checked(dtype)).copy())


def asarray(data: Any) -> Array:
    """An Array over the data's own memory. Numbers and lists have none to lend, and are copied."""
    if isinstance(data, Array):
        return data
    if isinstance(data, list | tuple | range | int | float | complex | np.generic):
        return array(data)
    return new_handle(numbers_in(data).view(), is_borrowed=True)


def full(shape: int | Sequence[int], value: Any, dtype: DTypeLike | None = None) -> Array:
    """A new Array with every element `value`, which must fit `dtype`."""
    with borrowed(arrays_among([value]), []):
        return adopt(np.full(shape, numbers_in(value, _checked(dtype))))


def zeros(shape: int | Sequence[int], dtype: DTypeLike = float) -> Array:
    """A new Array of zeros."""
    return adopt(np.zeros(shape, _checked(dtype)))


def _checked(dtype: DTypeLike | None) -> np.dtype[Any] | None:
    return None if dtype is None else require_supported(np.dtype(dtype))
