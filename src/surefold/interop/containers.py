"""Any array-like object as one NumPy array, without a copy where its memory allows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.interop.dtypes import require_supported
from surefold.interop.sequences import from_nested, from_range

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")


def as_numpy(obj: Any) -> NDArray[Any] | None:
    """None if the object is not array-like. A copy is read-only, so that no write is silently lost."""
    found = _view(obj)
    if found is None:
        return None
    dtype = require_supported(found.dtype)
    return found if found.dtype.isnative else read_only(found.astype(dtype))


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    values.flags.writeable = False
    return values


def _view(obj: Any) -> NDArray[Any] | None:
    kind = type(obj)
    if kind is np.ndarray:
        return obj  # type: ignore[no-any-return]
    if isinstance(obj, np.generic | type | str | tuple):
        return None
    if isinstance(obj, list):
        return read_only(from_nested(obj))
    if isinstance(obj, range):
        return read_only(from_range(obj))
    if isinstance(obj, np.ndarray):
        return np.asarray(obj)
    if hasattr(kind, "__surefold_host__"):
        return obj.__surefold_host__()  # type: ignore[no-any-return]
    if hasattr(kind, "__dlpack__"):
        return np.from_dlpack(obj)
    if any(hasattr(kind, protocol) for protocol in _ARRAY_PROTOCOLS):
        return np.asarray(obj)
    try:
        return np.asarray(memoryview(obj))
    except TypeError:
        return None
