"""Any array-like object as NumPy arrays, without a copy where its memory allows."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.interop.calling import public
from surefold.interop.columns import Chunk, Column, masked, read_only
from surefold.interop.dtypes import ONE_COLUMN, SUPPORTED, require_supported, unsupported
from surefold.interop.sequences import from_nested, from_range
from surefold.interop.views import (
    HOST_DEVICES,
    loaded,
    nullable_parts,
    pandas_values,
    viewer_for,
    xarray_data,
)

Reader = Callable[[Any], NDArray[Any] | Column | None]

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_CUDA_DEVICES = (2, 13)  # DLPack's device and managed memory.
_CUDA_INTERFACE = "__cuda_array_interface__"
_PANDAS_CURE = "replace them with fillna(value), or remove them with dropna()"


def as_numpy(obj: Any) -> NDArray[Any] | None:
    """None if the object is not array-like. A copy is read-only, so that no write is silently lost."""
    found = contents(obj)
    if found is None:
        return None
    return native(found.joined() if isinstance(found, Column) else found)


def contents(obj: Any) -> NDArray[Any] | Column | None:
    """The object's elements as it holds them, of whatever dtype."""
    kind: Any = type(obj)
    viewer = viewer_for(kind)
    view = viewer and viewer(obj)
    return _reader(kind)(obj) if view is None else view


def is_on_gpu(obj: Any) -> bool:
    """Whether it is another library's array in CUDA memory."""
    kind = type(obj)
    if kind is np.ndarray or hasattr(kind, "__surefold_host__"):
        return False
    if hasattr(kind, "__dlpack_device__"):
        return obj.__dlpack_device__()[0] in _CUDA_DEVICES
    return _CUDA_INTERFACE in getattr(obj, "__dict__", ()) or (
        hasattr(kind, _CUDA_INTERFACE) and hasattr(obj, _CUDA_INTERFACE)
    )


def native(values: NDArray[Any]) -> NDArray[Any]:
    return values if values.dtype in SUPPORTED else read_only(values.astype(require_supported(values.dtype)))


@functools.lru_cache(maxsize=256)
def _reader(kind: type) -> Reader:
    if issubclass(kind, np.generic | type | str | tuple | int | float):
        return lambda _: None
    if issubclass(kind, list):
        return lambda items: read_only(from_nested(items))
    if kind is range:
        return lambda numbers: read_only(from_range(numbers))
    if issubclass(kind, loaded("numpy.ma", "MaskedArray")):
        return _from_masked
    if issubclass(kind, np.ndarray):
        return np.asarray
    if hasattr(kind, "__surefold_host__"):
        return kind.__surefold_host__  # type: ignore[no-any-return]
    if issubclass(kind, loaded("xarray", "DataArray", "Variable")):
        return lambda labelled: contents(xarray_data(labelled))
    if issubclass(kind, loaded("xarray", "Dataset")):
        return _refusing(
            "a Dataset is not an array: pass each variable as its own argument, such as ds['name']"
        )
    if hasattr(kind, "__dask_graph__"):  # Its `__array__` would take nullable integers through floats.
        return lambda lazy: _copied(contents(lazy.compute()))
    # pandas comes before Arrow: its own export needs PyArrow, and turns NaN into null.
    if issubclass(kind, loaded("pandas", "DataFrame")):
        return _from_pandas_frame
    if issubclass(kind, loaded("pandas", "Series", "Index")):
        return _from_pandas_column
    if issubclass(kind, loaded("pandas.api.extensions", "ExtensionArray")):
        return _from_pandas_array
    if hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__"):
        from surefold.interop import arrow

        return arrow.as_column
    if hasattr(kind, "__dlpack__"):
        return _from_dlpack
    if hasattr(kind, _CUDA_INTERFACE):
        return lambda obj: _from_gpu(obj) if is_on_gpu(obj) else _from_protocol(obj)
    if any(hasattr(kind, protocol) for protocol in _ARRAY_PROTOCOLS):
        return _from_protocol
    return _from_buffer


def _refusing(message: str) -> Reader:
    def refuse(_: Any) -> None:
        raise TypeError(message)

    return refuse


def _copied(found: NDArray[Any] | Column | None) -> NDArray[Any] | Column | None:
    if isinstance(found, Column):
        return found._replace(chunks=[Chunk(read_only(values.view()), gaps) for values, gaps in found.chunks])
    return None if found is None else read_only(found.view())


def _from_masked(array: Any) -> NDArray[Any] | Column:
    values = np.asarray(array.data)
    if values.dtype.names:
        return values
    return masked(values, array.mask, "replace them with filled(value), or remove them with compressed()")


def _from_pandas_frame(frame: Any) -> NDArray[Any]:
    dtypes = set(frame.dtypes)
    if len(dtypes) != 1 or not isinstance(dtypes.pop(), np.dtype):
        raise TypeError(ONE_COLUMN)  # One array of them all would take integers through floats.
    return read_only(frame.to_numpy().view())


def _from_pandas_column(column: Any) -> NDArray[Any] | Column:
    return pandas_values(column) if isinstance(column.dtype, np.dtype) else _from_pandas_array(column.array)


def _from_pandas_array(array: Any) -> NDArray[Any] | Column:
    if isinstance(array, loaded("pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray")):
        return masked(*nullable_parts(array), _PANDAS_CURE)
    if hasattr(array.dtype, "pyarrow_dtype"):
        from surefold.interop import arrow

        return arrow.as_column(array.__arrow_array__())._replace(cure=_PANDAS_CURE)
    if array.dtype.kind == "O":
        cure = "convert numbers with x.astype(np.float64), or turn labels into codes with pd.factorize(x)"
        raise unsupported(str(array.dtype), cure)
    return read_only(np.asarray(array, array.dtype.base if array.dtype.kind == "M" else None).view())


def _from_gpu(tensor: Any) -> NDArray[Any]:
    return np.asarray(public.asarray(tensor))


def _from_dlpack(tensor: Any) -> NDArray[Any]:
    if is_on_gpu(tensor):
        return _from_gpu(tensor)
    if hasattr(tensor, "__dlpack_device__") and tensor.__dlpack_device__()[0] not in HOST_DEVICES:
        raise TypeError(
            f"this {type(tensor).__name__} is not in host or CUDA memory: copy it, as with x.cpu()"
        )
    try:
        return np.from_dlpack(tensor)
    except (BufferError, RuntimeError) as error:
        if "dtype" in str(error).lower():
            raise unsupported(str(getattr(tensor, "dtype", "unknown")), "convert it to float32") from error
        raise TypeError(f"this {type(tensor).__name__} cannot lend its memory: {error}") from error


def _from_protocol(obj: Any) -> NDArray[Any] | Column:
    values = np.asanyarray(obj)
    if isinstance(values, loaded("numpy.ma", "MaskedArray")):
        return _from_masked(values)
    # `__array__` may have made a copy, in which a write would be lost.
    return read_only(np.asarray(values).view()) if hasattr(obj, "__array__") else np.asarray(values)


def _from_buffer(obj: Any) -> NDArray[Any] | None:
    if is_on_gpu(obj):
        return _from_gpu(obj)
    if any(protocol in getattr(obj, "__dict__", ()) for protocol in _ARRAY_PROTOCOLS[1:]):
        return np.asarray(obj)
    try:
        return np.asarray(memoryview(obj))
    except TypeError:
        return None
