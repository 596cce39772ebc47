"""Casts on the host that raise where NumPy's would wrap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.interop.containers import as_numpy


def numbers_in(data: Any, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
    """A number or container as an array, of `dtype` if given. It is a copy only where it must be."""
    if isinstance(data, list | tuple | int | float | complex | np.generic):
        if dtype is not None and dtype.kind in "fc" and isinstance(data, list | tuple | int):
            return _rounded(data, dtype)
        found = _listed([data])[0, ...]
    else:
        container = as_numpy(data)
        if container is None:
            raise TypeError(f"expected a number, a list or an array, not {type(data).__name__}")
        found = container
    return found if dtype is None else checked_cast(found, dtype)


def checked_cast(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Floats are truncated to integers. The first element that does not fit raises."""
    if values.dtype.kind == "c" and dtype.kind not in "cb":
        raise TypeError(f"complex numbers cannot be stored as {dtype}: take .real, .imag or abs() first")
    if dtype.kind in "iu" and values.size and not np.can_cast(values.dtype, dtype):
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        if values.dtype.kind == "f":
            fits = (np.trunc(values) >= float(low)) & (values < float(high + 1))
        else:
            fits = (values >= low) & (values <= high)
        if not fits.all():
            raise OverflowError(
                f"{int(values[~fits][0])} does not fit {dtype}: use a wider dtype, sf.wrap or sf.saturate"
            )
    with np.errstate(over="ignore"):
        return values.astype(dtype, copy=False)


def _listed(items: list[Any]) -> NDArray[Any]:
    found = as_numpy(items)
    assert found is not None
    return found


def _rounded(data: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    try:
        return checked_cast(_listed([data])[0, ...], dtype)
    except OverflowError:  # Asking for a float dtype accepts rounding, of however large an integer.
        with np.errstate(over="ignore"):
            return np.array(data, dtype)
