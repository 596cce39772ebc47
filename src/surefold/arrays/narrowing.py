"""Narrowing to an integer dtype on purpose. Kernels compile these; here they are plain Python."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from surefold.arrays.handle import Array, adopt
from surefold.interop import as_numpy

_SCALARS = (int, float, np.bool_, np.integer, np.floating)


def wrap(value: Any, dtype: DTypeLike) -> Any:
    """The value modulo the range of an integer dtype: `wrap(300, np.uint8)` is 44.

    A float is truncated first, as by `int`.
    """
    target = _integer_dtype("wrap", dtype)
    if isinstance(value, _SCALARS):
        limits = np.iinfo(target)
        return target.type((int(value) - limits.min) % 2**limits.bits + limits.min)
    values = _real_array("wrap", value)
    if values.dtype.kind == "f":
        _refuse_first(values, ~np.isfinite(values))
        magnitudes = np.fmod(np.abs(values, dtype=np.float64), 2.0**64).astype(np.uint64)
        values = np.where(values < 0, np.negative(magnitudes), magnitudes)
    return _like(value, values.astype(target))


def saturate(value: Any, dtype: DTypeLike) -> Any:
    """The nearest value in the range of an integer dtype: `saturate(300, np.uint8)` is 255.

    A float is truncated, an infinity gives a limit, and NaN raises ValueError.
    """
    target = _integer_dtype("saturate", dtype)
    low, high = int(np.iinfo(target).min), int(np.iinfo(target).max)
    if isinstance(value, _SCALARS):
        if isinstance(value, float | np.floating) and math.isinf(value):
            return target.type(high if value > 0 else low)
        return target.type(min(max(int(value), low), high))
    values = _real_array("saturate", value)
    if values.dtype.kind in "iu":
        values = values.clip(low, high)
    if values.dtype.kind != "f":
        return _like(value, values.astype(target))
    _refuse_first(values, np.isnan(values))
    above = values >= float(high + 1)  # A power of two, so exact where `high` would round.
    inside = np.where(above, 0, np.maximum(values, float(low))).astype(target)
    return _like(value, np.where(above, target.type(high), inside))


def _integer_dtype(name: str, dtype: DTypeLike) -> np.dtype[Any]:
    target = np.dtype(dtype)
    if target.kind not in "iu":
        raise TypeError(f"sf.{name} narrows to an integer dtype, not {target}: use astype for other dtypes")
    return target


def _real_array(name: str, value: Any) -> NDArray[Any]:
    values = as_numpy(value)
    if values is None or values.dtype.kind == "c":
        found = type(value).__name__ if values is None else values.dtype
        raise TypeError(f"sf.{name} takes a real number or an array of them, not {found}")
    return values


def _refuse_first(values: NDArray[Any], faulty: NDArray[np.bool_]) -> None:
    if faulty.any():
        int(values[faulty][0])  # Raises what Python does for a NaN or an infinity.


def _like(source: Any, values: NDArray[Any]) -> Any:
    return adopt(np.asarray(values)) if isinstance(source, Array) else values
