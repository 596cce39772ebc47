"""Ways to make an Array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from surefold.arrays.handle import Array, adopt, arrays_among, borrowed, new_handle, storage_of
from surefold.interop.casts import numbers_in
from surefold.interop.containers import is_on_gpu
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
    if is_on_gpu(data):
        from surefold.arrays.exchange import from_gpu

        return from_gpu(data)
    return new_handle(numbers_in(data).view(), is_borrowed=True)


def full(shape: int | Sequence[int], value: Any, dtype: DTypeLike | None = None) -> Array:
    """A new Array with every element `value`, which must fit `dtype`."""
    with borrowed(arrays_among([value]), []):
        element = numbers_in(value, _checked(dtype))
        made = adopt(np.full(shape, element))
        storage_of(made).uniform = element.tobytes() if element.size == 1 else None
        return made


def zeros(shape: int | Sequence[int], dtype: DTypeLike = float) -> Array:
    """A new Array of zeros."""
    made = adopt(np.zeros(shape, _checked(dtype)))
    storage_of(made).uniform = b"\0"
    return made


def _checked(dtype: DTypeLike | None) -> np.dtype[Any] | None:
    return None if dtype is None else require_supported(np.dtype(dtype))
