"""The containers among a call's inputs, as NumPy arrays."""

from types import ModuleType
from typing import Any

import numpy as np

from surefold import arrays, interop
from surefold.interop.containers import native
from surefold.interop.tabular import opening
from surefold.interop.tabular.opened import Column, Opened, Scalar, Strand, Vocabulary
from surefold.interop.tabular.scalars import PYTHON_TIMES
from surefold.support.container_kinds import BYTE_SWAPPED, ContainerKind
from surefold.support.record_dtypes import RECORD_CLASSES, as_records

DTYPES = {
    np.dtype(name): name
    for name in (
        *("bool", "float32", "float64", "complex64", "complex128"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
}
OPENED, VOCABULARY = "opened", "vocabulary"  # A way to read an input, and one of its keys.
_NEVER_DATA = (Opened, Strand, type(None), str, dict, set, frozenset, slice, type(...), ModuleType, np.dtype)
_NEVER_ON_GPUS = (int, float, tuple, list, np.generic, *_NEVER_DATA)


class Containers:
    """Converts each container of one call to a NumPy array, once."""

    __slots__ = ("_converted", "_opened", "_vocabulary", "is_for_gpu")

    def __init__(self) -> None:
        self._converted: dict[int, tuple[Any, Any]] = {}
        self._opened: dict[int, tuple[Any, Opened | None]] = {}
        self._vocabulary: Vocabulary | None = None
        self.is_for_gpu = False

    @property
    def vocabulary(self) -> Vocabulary:
        self._vocabulary = self._vocabulary or Vocabulary()
        return self._vocabulary

    def opened(self, value: Any) -> Any:
        """What stands for a table, or a column or scalar that is more than plain numbers. Else the value."""
        cls: Any = type(value)
        if (cls is np.ndarray and value.dtype.kind not in "Mm") or not (opener := opening.opener_for(cls)):
            return value
        if id(value) not in self._opened:
            self._opened[id(value)] = value, self._adopted(value, opener(value))
        return self._opened[id(value)][1] or value

    def has_elements(self, value: Any) -> bool:
        """Whether it, or an item of a tuple, is or holds more than plain numbers."""
        if isinstance(value, tuple):
            return any(map(self.has_elements, value))
        found = self.opened(value)
        return isinstance(found, (Scalar, *PYTHON_TIMES)) or (
            isinstance(found, Column) and not found.is_array
        )

    def opened_as(self, value: Any, role: str) -> Opened:
        return self.vocabulary if role == VOCABULARY else opening.scalar(value)

    def _adopted(self, value: Any, found: Any) -> Opened | None:
        if not isinstance(found, Opened):
            if found is not None:
                self._converted[id(value)] = value, native(found)
            return None
        found.source = value
        if isinstance(found, Column):
            found.vocabulary = self.vocabulary
            if self.is_for_gpu:
                return _for_gpu(found)
        return found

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
            joined = getattr(self._opened.get(id(value), (None, None))[1], "joined", None)
            self._converted[id(value)] = value, joined() if joined else interop.as_numpy(value)
        return self._converted[id(value)][1]


def _for_gpu(column: Column) -> Column | None:
    """Only arrays are copied to a GPU."""
    if column.is_array:
        return None
    column.copy_strands()
    return column


def kind_of(value: Any) -> ContainerKind | None:
    kind = None if type(value) in RECORD_CLASSES else interop.kind_of(value)
    return BYTE_SWAPPED if not kind and isinstance(value, np.ndarray) and not value.dtype.isnative else kind


def is_owned(value: Any) -> bool:
    return isinstance(value, arrays.Array)
