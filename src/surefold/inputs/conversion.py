"""The containers among a call's inputs, as NumPy arrays."""

from types import ModuleType
from typing import Any

import numpy as np

from surefold import arrays, interop
from surefold.support.container_kinds import ContainerKind
from surefold.support.record_dtypes import RECORD_CLASSES, as_records

DTYPES = {
    np.dtype(name): name
    for name in (
        *("bool", "float32", "float64", "complex64", "complex128"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
}
_NEVER_DATA = (type(None), str, dict, set, frozenset, slice, type(...), ModuleType, np.dtype)
_NEVER_ON_GPUS = (int, float, tuple, list, np.generic, *_NEVER_DATA)


class Containers:
    """Converts each container of one call to a NumPy array, once."""

    __slots__ = ("_converted",)

    def __init__(self) -> None:
        self._converted: dict[int, tuple[Any, Any]] = {}

    def handle(self, value: Any) -> Any:
        """An Array in place of another library's GPU array; anything else as it is."""
        if (
            type(value) is np.ndarray
            or isinstance(value, _NEVER_ON_GPUS)
            or callable(value)
            or is_owned(value)
        ):
            return value
        if id(value) not in self._converted and interop.is_on_gpu(value):
            self._converted[id(value)] = value, arrays.asarray(value)
        converted = self._converted.get(id(value), (value, value))[1]
        return converted if is_owned(converted) else value

    def as_array(self, value: Any) -> Any:
        """None if the value is not an array of any kind. An Array's elements may still be on a device."""
        if type(value) is np.ndarray and value.dtype in DTYPES:
            return value
        if (records := as_records(value)) is not None:
            return records
        if is_owned(value):
            return arrays.geometry(value)
        if isinstance(value, _NEVER_DATA) or callable(value):
            return None
        if id(value) not in self._converted:
            self._converted[id(value)] = value, interop.as_numpy(value)
        return self._converted[id(value)][1]


def kind_of(value: Any) -> ContainerKind | None:
    return None if type(value) in RECORD_CLASSES else interop.kind_of(value)


def is_owned(value: Any) -> bool:
    return isinstance(value, arrays.Array)
