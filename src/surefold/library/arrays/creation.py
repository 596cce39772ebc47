"""Arrays whose elements follow from their positions."""

import math
from typing import Any

import numpy as np

from surefold.library.axes import pinned
from surefold.library.intrinsics import converted, dtype_of, extent, generated, where
from surefold.support.abi import MAX_EXTENT


def length(count: Any) -> Any:
    """The count, once it is known that an array can have that extent."""
    if count < 0:
        raise ValueError(f"an array cannot have {count} elements")
    if count > MAX_EXTENT:
        raise MemoryError(f"cannot make an array of {count} elements")
    return count


def arange(start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    if stop is None:
        return arange(0, start, step, dtype)
    if step == 0:
        raise ZeroDivisionError("the step of arange must not be zero")
    if dtype_of(start + stop + step).kind == "f":
        first, count = float(start), max(math.ceil((float(stop) - start) / step), 0)
        stride = first + float(step) - first
    else:
        first, count, stride = int(start), len(range(start, stop, step)), int(step)
    values = generated(length(count), lambda i: first + i * stride)
    return values if dtype is None else converted(values, dtype)


def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: Any = True, retstep: Any = False, dtype: Any = None
) -> Any:
    first, last = start * 1.0, stop * 1.0
    step = (last - first) / max(num - 1 if endpoint else num, 1)
    values = generated(
        length(num), lambda i: where(endpoint & (i == num - 1) & (i > 0), last, i * step + first)
    )
    if dtype is not None:
        values = converted(np.floor(values) if np.dtype(dtype).kind in "iu" else values, dtype)
    return (values, step if num > endpoint else np.nan) if pinned(retstep) else values


def eye(N: int, M: Any = None, k: int = 0, dtype: Any = np.float64) -> Any:
    shape = length(N), length(N if M is None else M)
    return generated(shape, lambda i, j: converted(j - i == k, dtype))


def identity(n: int, dtype: Any = np.float64) -> Any:
    return eye(n, dtype=dtype)


def fromiter(values: Any, dtype: Any, count: int = -1) -> Any:
    result, filled = np.empty(length(count if count >= 0 else 16), dtype), 0
    if count != 0:
        for value in values:
            if filled == len(result):
                result = np.concatenate((result, result))
            result[filled] = value
            filled = extent(filled + 1)
            if filled == count:
                break
    if filled < count:
        raise ValueError(f"fromiter needs {count} values, but got {filled}")
    return result[:filled]
