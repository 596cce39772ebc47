"""How NumPy arrays lie in memory, and whether they share it."""

from typing import Any

import numpy as np

_OVERLAP_EFFORT = 100_000  # Past this many candidates, two arrays are taken to overlap.


def layout_of(array: Any) -> str:
    if array.flags.c_contiguous:
        return "C"
    if array.flags.f_contiguous:
        return "F"
    return "rows" if array.strides[-1] == array.itemsize else "strided"


def address_of(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def is_same_view(first: Any, second: Any) -> bool:
    return first is second or (
        (first.shape, first.strides, first.dtype) == (second.shape, second.strides, second.dtype)
        and first.flags.writeable == second.flags.writeable
        and address_of(first) == address_of(second)
    )


def overlap(first: Any, second: Any) -> bool:
    """Whether two arrays may share memory without being the identical view."""
    if not np.may_share_memory(first, second) or is_same_view(first, second):
        return False
    try:
        return np.shares_memory(first, second, max_work=_OVERLAP_EFFORT)  # type: ignore[arg-type]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def overlaps_itself(array: Any) -> bool:
    """False if each axis steps over all that the axes with shorter strides span."""
    span = array.itemsize
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if extent > 1 and stride < span:
            return bool(array.size)
        span += stride * (extent - 1)
    return False
