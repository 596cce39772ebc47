"""`sf.like`: results in the container that the data came in."""

import sys
from typing import Any

import numpy as np

from surefold.interop.views import is_lazy, loaded


def like(column: Any, values: Any) -> Any:
    """`values` in the container of `column`, with its index, dimensions, time zone or categories.

    Dates take the column's time zone, and strings its categories. A sparse matrix takes new stored values.
    """
    if isinstance(column, loaded("xarray", "DataArray", "Variable")):
        return _xarray(column, values if is_lazy(values) else _array(values))
    values = _array(values)
    if type(column) is np.ndarray:
        return values
    if isinstance(column, loaded("pandas", "DataFrame")):
        return _frame(column, values)
    if isinstance(column, loaded("scipy.sparse", "sparray", "spmatrix")):
        return _sparse(column, values)
    for classes, make in (
        (loaded("pandas", "Series", "Index"), _pandas),
        (loaded("polars", "Series"), _polars),
        (loaded("pyarrow", "Array", "ChunkedArray"), _arrow),
    ):
        if isinstance(column, classes):
            _require_shape(values, (values.size,))
            return make(column, values)
    raise TypeError(
        "sf.like takes a column of pandas, Polars or Arrow, a pandas frame, a DataArray, a sparse matrix or a"
        f" NumPy array, not a {type(column).__name__}"
    )


def _array(values: Any) -> Any:
    """Decimals, strings and None stay the objects that they are."""
    has_objects = isinstance(values, list) and any(item is None or isinstance(item, str) for item in values)
    return np.asarray(values, object if has_objects else None)


def _require_shape(values: Any, shape: tuple[int, ...]) -> None:
    if values.shape != shape:
        raise ValueError(f"sf.like needs values of shape {shape} here, not {values.shape}")


def _are_strings(values: Any) -> bool:
    return values.dtype.kind in "UT" or (
        values.dtype.kind == "O" and all(item is None or isinstance(item, str) for item in values)
    )


def _require_known(values: Any, categories: Any) -> None:
    if unknown := set(values.tolist()).difference(categories, [None]):
        raise ValueError(f"{min(unknown)!r} is not one of the column's categories: add it to them first")


def _xarray(labelled: Any, values: Any) -> Any:
    """Attributes such as units describe the old values."""
    _require_shape(values, labelled.shape)
    made = labelled.copy(deep=False, data=values.data if hasattr(values, "dims") else values)
    made.attrs, made.encoding = {}, {}
    return made


def _sparse(matrix: Any, values: Any) -> Any:
    if matrix.format not in ("csr", "csc", "coo", "bsr"):
        raise TypeError(f"a {matrix.format} matrix has no array of stored values: convert it with tocsr()")
    _require_shape(values, matrix.data.shape)
    made = matrix.copy()
    made.data = values
    return made


def _frame(frame: Any, values: Any) -> Any:
    _require_shape(values, frame.shape)
    return type(frame)(values, frame.index, frame.columns, copy=False)


def _pandas(column: Any, values: Any) -> Any:
    pandas, dtype = sys.modules["pandas"], column.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        values = pandas.arrays.ArrowExtensionArray(_arrow(column.array.__arrow_array__(), values))
    elif isinstance(dtype, pandas.DatetimeTZDtype) and values.dtype.kind == "M":
        values = pandas.DatetimeIndex(values, tz="UTC").tz_convert(dtype.tz).array
    elif isinstance(dtype, pandas.CategoricalDtype) and _are_strings(values):
        _require_known(values, dtype.categories)
        values = pandas.Categorical(values, dtype=dtype)
    if isinstance(column, pandas.Index):
        return pandas.Index(values, name=column.name, copy=False)
    _require_shape(values, column.shape)
    return pandas.Series(values, column.index, name=column.name, copy=False)


def _polars(series: Any, values: Any) -> Any:
    polars, dtype = sys.modules["polars"], series.dtype
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] in ("s", "m", "h"):
        values = values.astype(f"{values.dtype.kind}8[ms]")  # Its coarsest unit.
    made = polars.Series(series.name, values.tolist() if values.dtype.kind == "O" else values)
    if isinstance(made.dtype, polars.Datetime) and getattr(dtype, "time_zone", None):
        return made.dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.time_zone)
    if isinstance(dtype, polars.Enum | polars.Categorical) and _are_strings(values):
        if isinstance(dtype, polars.Enum):
            _require_known(values, dtype.categories)
        return made.cast(dtype)
    return made


def _arrow(column: Any, values: Any) -> Any:
    pyarrow, dtype = sys.modules["pyarrow"], column.type
    made = pyarrow.array(values)
    if pyarrow.types.is_timestamp(made.type) and getattr(dtype, "tz", None):
        made = made.cast(pyarrow.timestamp(made.type.unit, dtype.tz))
    elif pyarrow.types.is_dictionary(dtype) and _are_strings(values):
        known = [chunk.dictionary for chunk in getattr(column, "chunks", [column])]
        categories = pyarrow.chunked_array(known, dtype.value_type).unique()
        codes = {None: None} | {
            word: code for code, word in enumerate(categories.to_pylist()) if word is not None
        }
        _require_known(values, codes)
        indices = pyarrow.array([codes[word] for word in values.tolist()], dtype.index_type)
        made = pyarrow.DictionaryArray.from_arrays(indices, categories, ordered=dtype.ordered)
    return pyarrow.chunked_array([made]) if isinstance(column, pyarrow.ChunkedArray) else made
