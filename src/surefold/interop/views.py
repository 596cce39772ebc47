"""The quickest look at a container that holds one plain array, as most do. It copies nothing.

A viewer gives None for anything else, such as nulls or chunks, which `containers.contents` reads in full.
"""

import array
import functools
import mmap
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.interop.columns import has_gaps, read_only

Viewer = Callable[[Any], NDArray[Any] | None]

HOST_DEVICES = (1, 3, 11)  # DLPack's ordinary, CUDA-pinned and ROCm-pinned memory.

_INTEGERS = tuple(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
_POLARS_NUMBERS = frozenset((*_INTEGERS, "Float32", "Float64"))
_PYARROW_NUMBERS = frozenset(f"{name}Array" for name in (*_INTEGERS, "Float", "Double"))
_NULLABLE = frozenset({"IntegerArray", "FloatingArray", "BooleanArray"})


def loaded(module: str, *names: str) -> tuple[type, ...]:
    """Classes of a library, or none if nobody has imported it and so none can have an instance."""
    return tuple(getattr(sys.modules[module], name) for name in names) if module in sys.modules else ()


@functools.lru_cache(maxsize=256)
def viewer_for(kind: type) -> Viewer | None:
    library, name = kind.__module__.partition(".")[0], kind.__name__
    if kind in (np.memmap, memoryview, bytearray, array.array):
        return np.asarray
    if kind in (bytes, mmap.mmap):
        return lambda buffer: np.asarray(memoryview(buffer))
    if kind in loaded("numpy.ma", "MaskedArray"):
        return _masked
    if library == "pyarrow":
        return _chunked if name == "ChunkedArray" else _arrow if name in _PYARROW_NUMBERS else None
    if library == "polars":
        return _polars if name == "Series" else None
    if library == "pandas":
        return _pandas if name in ("Series", "Index") else _nullable if name in _NULLABLE else None
    if library == "xarray":
        return _xarray if name == "DataArray" else None
    is_tensor = hasattr(kind, "__dlpack_device__") and not issubclass(kind, np.ndarray)
    others = ("__surefold_host__", "__arrow_c_array__", "__arrow_c_stream__")
    return _tensor if is_tensor and not any(hasattr(kind, other) for other in others) else None


def nullable_parts(nullable: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The values and mask of a pandas array, whose public methods copy one or both, and take 4 µs or more."""
    try:
        values, mask = nullable._data.view(), nullable._mask
    except AttributeError:
        values, mask = nullable.to_numpy(nullable.dtype.numpy_dtype, na_value=0).view(), nullable.isna()
    values.setflags(write=False)
    return values, mask


def pandas_values(column: Any) -> NDArray[Any]:
    """Of a NumPy-backed Series or Index. An Index caches facts about its values, so it is never written."""
    values = np.asarray(column.values)
    return (
        read_only(values.view()) if values.flags.writeable and not hasattr(type(column), "iloc") else values
    )


def _masked(masked: Any) -> NDArray[Any] | None:
    mask = masked.mask
    return None if masked.dtype.names or has_gaps(mask) else np.asarray(masked)


def _arrow(column: Any) -> NDArray[Any] | None:
    if column.null_count:
        return None
    values: NDArray[Any] = column.to_numpy()
    values.setflags(write=False)
    return values


def _chunked(column: Any) -> NDArray[Any] | None:
    only = column.chunk(0) if column.num_chunks == 1 else None
    return _arrow(only) if type(only).__name__ in _PYARROW_NUMBERS else None


def _polars(series: Any) -> NDArray[Any] | None:
    if type(series.dtype).__name__ not in _POLARS_NUMBERS or series.null_count() or series.n_chunks() != 1:
        return None
    values: NDArray[Any] = series.to_numpy()
    values.setflags(write=False)
    return values


def _pandas(column: Any) -> NDArray[Any] | None:
    if isinstance(column.dtype, np.dtype):
        return pandas_values(column)
    extension = column.array
    name = type(extension).__name__
    if name == "ArrowExtensionArray":
        return _chunked(extension.__arrow_array__())
    return _nullable(extension) if name in _NULLABLE else None


def _nullable(nullable: Any) -> NDArray[Any] | None:
    values, mask = nullable_parts(nullable)
    return None if has_gaps(mask) else values


def _xarray(labelled: Any) -> NDArray[Any] | None:
    values = xarray_data(labelled)
    return values if type(values) is np.ndarray else None


def xarray_data(labelled: Any) -> Any:
    """The array inside, of whatever library. A coordinate's is a pandas Index's, so is never written."""
    variable = getattr(labelled, "variable", labelled)
    return read_only(variable.values.view()) if type(variable).__name__ == "IndexVariable" else variable.data


def is_lazy(value: Any) -> bool:
    """xarray's classes have Dask's protocol even when their data is in memory."""
    if not hasattr(type(value), "__dask_graph__"):
        return False
    is_xarray = isinstance(value, loaded("xarray", "DataArray", "Variable", "Dataset"))
    return not is_xarray or bool(value.chunks)


def _tensor(tensor: Any) -> NDArray[Any] | None:
    try:
        return np.from_dlpack(tensor) if tensor.__dlpack_device__()[0] in HOST_DEVICES else None
    except (BufferError, RuntimeError):
        return None
