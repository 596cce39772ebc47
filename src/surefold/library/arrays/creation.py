"""Arrays whose elements follow from their positions."""

import math
from typing import Any

import numpy as np

from surefold.library.arrays.reducing import unwrapped
from surefold.library.axes import pinned, refuse
from surefold.library.intrinsics import converted, dtype_of, extent, generated, rarely, where
from surefold.support.abi import MAX_EXTENT


def length(count: Any) -> Any:
    """The count, once it is known that an array can have that extent."""
    if count < 0:
        raise ValueError(f"an array cannot have {count} elements")
    if count > MAX_EXTENT:
        raise MemoryError(f"cannot make an array of {count} elements")
    return count


def _steps(start: Any, stop: Any, step: Any) -> Any:
    """The length of a range of floats."""
    gap = stop - start
    count = float(gap / step)
    if not abs(count) < 2.0**63:
        raise ValueError("arange cannot work out its length")
    if count == 0 and gap != 0:  # The step is so long that the quotient underflows.
        return 0 if np.signbit(count) else 1
    return max(math.ceil(count), 0)


def arange(start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    if stop is None:
        return arange(0, start, step, dtype)
    if step == 0:
        raise ZeroDivisionError("the step of arange must not be zero")
    is_float = dtype_of(start + stop + step).kind == "f"
    count = length(_steps(start, stop, step) if is_float else len(range(start, stop, step)))
    target = np.dtype(np.float64 if is_float else np.int64) if dtype is None else np.dtype(dtype)
    refuse("arange cannot make bools", unless=target.kind != "b")
    if target.kind in "iu" and not is_float:
        values = generated(count, lambda i: int(start) + i * int(step))
        return values if dtype is None else converted(values, dtype)
    # As in NumPy, the first two elements are cast, and the rest follow from them.
    first = converted(start if count > 0 else 0, target)
    second = converted(start + step if count > 1 else 0, target)

    def at(i: Any) -> Any:
        return where(i == 0, first, second) if rarely(i < 2) else first + i * (second - first)

    rest = generated(count, at)
    return converted(rest, target)


def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: Any = True, retstep: Any = False, dtype: Any = None
) -> Any:
    refuse("in a kernel, the ends of linspace are numbers", unless=np.ndim(start) + np.ndim(stop) == 0)
    inexact = np.result_type(start, stop, 1.0)
    first, last = unwrapped(converted(start, inexact)), unwrapped(converted(stop, inexact))
    gaps, closed = max(int(num) - 1 if endpoint else int(num), 1), bool(endpoint)
    step = (last - first) / gaps
    # A step that underflows is applied as a fraction of the whole.
    divisor, factor = where(step == 0, gaps, 1), where(step == 0, last - first, step)

    def at(i: Any) -> Any:
        offset = converted(i, inexact) / divisor * factor if rarely(divisor != 1) else i * factor
        return where(closed & (i == num - 1) & (i > 0), last, offset + first)

    values = generated(length(num), at)
    if dtype is not None:
        values = converted(np.floor(values) if np.dtype(dtype).kind in "iu" else values, dtype)
    return (values, step if num > closed else np.nan) if pinned(retstep) else values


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
