"""Finds the buffers behind each library's tables and columns."""

import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold.interop import arrow
from surefold.interop.columns import has_gaps, read_only
from surefold.interop.containers import native
from surefold.interop.dtypes import require_supported
from surefold.interop.tabular import scalars
from surefold.interop.tabular.opened import Buffer, Column, Opened, Scalar, Strand, Table
from surefold.interop.times import ticks_of
from surefold.interop.views import loaded, nullable_parts, pandas_values, viewer_for, xarray_data
from surefold.support.memory_layout import address_of

Found = Opened | NDArray[Any] | None
Opener = Callable[[Any], Found]
_DECIMAL_ITEMS = {"32": ("int32", 1), "64": ("int64", 1), "128": ("int64", 2)}


@functools.lru_cache(maxsize=256)
def opener_for(cls: Any) -> Opener | None:
    """An opener gives None, or the array if it has had to make that, for what is one plain array."""
    if scalars.kind_of(cls):
        return scalar
    if cls in (np.ndarray, np.memmap):
        return _times
    if hasattr(cls, "__dask_graph__"):
        return _xarray if issubclass(cls, loaded("xarray", "DataArray", "Variable")) else None
    if issubclass(cls, loaded("pandas", "DataFrame")):
        return _pandas_frame if cls.__getitem__ is sys.modules["pandas"].DataFrame.__getitem__ else None
    if cls in loaded("polars", "DataFrame"):
        return lambda frame: Table(frame, frame.columns)
    if cls in loaded("pyarrow", "Table", "RecordBatch"):
        return lambda table: Table(table, table.column_names)
    if issubclass(
        cls, loaded("pandas", "Series", "Index") + loaded("pandas.api.extensions", "ExtensionArray")
    ):
        return _pandas if cls.__module__.startswith("pandas") else None
    if not (hasattr(cls, "__arrow_c_array__") or hasattr(cls, "__arrow_c_stream__")):
        return None
    opener = {"polars": _polars, "pyarrow": _pyarrow}.get(cls.__module__.partition(".")[0], _exported)
    viewer = viewer_for(cls) or (lambda _: None)
    return lambda column: opener(column) if (view := viewer(column)) is None else view


def scalar(value: Any) -> Scalar:
    kind = scalars.kind_of(type(value)) or "time"
    detail = scalars.detail_of(kind, [value])
    return Scalar(kind, detail, *scalars.encoded(kind, detail, [value]))


def _times(values: NDArray[Any]) -> Column | None:
    if values.dtype.kind not in "Mm":
        return None
    ticks = ticks_of(np.asarray(values))
    dtype = values.dtype.newbyteorder("=")
    return Column("time", dtype, ticks if values.dtype.isnative else read_only(ticks), values.size)


def _xarray(labelled: Any) -> Found:
    return _times(np.asarray(xarray_data(labelled))) if labelled.dtype.kind in "Mm" else None


def _pandas_frame(frame: Any) -> Found:
    if frame.columns.nlevels > 1:
        return None
    dtypes = set(frame.dtypes)
    return Table(frame, frame.columns, len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype))


def _pandas(column: Any) -> Found:
    dtype, pandas = column.dtype, sys.modules["pandas"]
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _times(pandas_values(column)) if dtype.kind in "Mm" else None
    array = getattr(column, "array", column)
    if isinstance(dtype, pandas.DatetimeTZDtype | pandas.core.dtypes.dtypes.NumpyEADtype):
        return _times(read_only(np.asarray(array, getattr(dtype, "base", None)).view()))
    if isinstance(array, loaded("pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray")):
        values, mask = nullable_parts(array)
        if not has_gaps(mask):
            return values
        made = Column("number", "", values, len(values))
        made.absent = read_only(mask.view())
        return made
    if hasattr(dtype, "pyarrow_dtype"):
        return _with_python_numbers(_pyarrow(array.__arrow_array__()))
    held = pandas.api.types.infer_dtype(array.categories if dtype == "category" else column)
    if dtype == "category" and held in ("string", "empty"):
        return _coded(array.codes, array.categories)
    if held == "string":
        return _coded(*pandas.factorize(array))
    if held in ("decimal", "date") and dtype != "category" and "pyarrow" in sys.modules:
        return _pyarrow(sys.modules["pyarrow"].array(np.asarray(array), from_pandas=True))
    return None


def _coded(codes: NDArray[Any], dictionary: Any) -> Column:
    made = Column("label", True, read_only(codes.view()), len(codes))
    made.dictionary, made.has_negative_codes = dictionary.tolist(), True
    return made


def _polars(series: Any) -> Found:
    polars = sys.modules["polars"]
    if series.dtype == polars.String:
        series = series.cast(polars.Enum(series.unique().drop_nulls()))
    if not isinstance(series.dtype, polars.Enum | polars.Categorical):
        return _with_python_numbers(_exported(series))
    names = series.dtype.categories
    names = names if isinstance(names, polars.Series) else names.to_series()
    return _labels(series.to_physical(), [names.to_list()])


def _with_python_numbers(found: Found) -> Found:
    if isinstance(found, Column):
        found.has_python_numbers = True
    return found


def _pyarrow(column: Any) -> Found:
    pyarrow = sys.modules["pyarrow"]
    strings = (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view())
    dtype = getattr(column, "type", None)
    is_coded = isinstance(dtype, pyarrow.DictionaryType) and dtype.value_type in strings
    if dtype is None or not (is_coded or dtype in strings):
        return _exported(column)
    column = column if is_coded else column.dictionary_encode()
    chunks = [chunk for chunk in getattr(column, "chunks", [column]) if len(chunk)]
    if any(chunk.dictionary.null_count for chunk in chunks):
        return _pyarrow(column.cast(pyarrow.large_string()))
    codes = pyarrow.chunked_array([chunk.indices for chunk in chunks], column.type.index_type)
    is_shared = all(chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks[1:])
    return _labels(codes, [chunk.dictionary.to_pylist() for chunk in (chunks[:1] if is_shared else chunks)])


def _labels(codes: Any, dictionaries: list[list[str]]) -> Column:
    """There is one dictionary, or one for each chunk."""
    code, pieces = arrow.exported(codes)
    made = _column(code, pieces)
    made.dictionary = list(itertools.chain.from_iterable(dictionaries))
    made.kind, made.detail = (
        "label",
        len(dictionaries) < 2 and len(set(made.dictionary)) == len(made.dictionary),
    )
    if dictionaries[1:]:
        starts = itertools.accumulate(map(len, dictionaries), initial=0)
        made.starts = Strand(
            [Buffer(None, n, 0, p.length) for n, p in zip(starts, pieces, strict=False)], "base"
        )
    return made


def _exported(source: Any) -> Found:
    code, pieces = arrow.exported(source)
    made = _column(code, pieces)
    if not made.is_array:
        return made
    made.joined = lambda: native(arrow.column_of(code, pieces).joined())
    return made if pieces[1:] else made.joined()


def _column(code: str, pieces: list[arrow.Piece]) -> Column:
    buffers = [Buffer(piece, piece.values, piece.offset, piece.length) for piece in pieces]
    rows = sum(piece.length for piece in pieces)
    _, scale, bits, *_ = *code.split(","), "128", ""
    if code.startswith("d:") and bits in _DECIMAL_ITEMS:
        made = Column("decimal", int(scale), Strand(buffers, *_DECIMAL_ITEMS[bits]), rows)
    else:
        dtype = arrow.dtype_of(code)
        is_time = dtype.kind in "Mm"
        item = ("int32" if code == "tdD" else "int64") if is_time else require_supported(dtype).name
        values: Any = Strand(buffers, "bit" if item == "bool" else item)
        if len(pieces) == 1 and item != "bool" and code != "tdD":
            values = pieces[0].items(np.dtype(item))
        made = Column("time" if is_time else "number", dtype if is_time else "", values, rows)
    if any(piece.validity for piece in pieces):
        longest = max(piece.length * (not piece.validity) for piece in pieces)
        ones = np.full(longest // 8 + 1, 255, np.uint8)
        bitmaps = (
            Buffer(p, p.validity, p.offset, p.length)
            if p.validity
            else Buffer(ones, address_of(ones), 0, p.length)
            for p in pieces
        )
        made.present = Strand(list(bitmaps), "bit")
    return made
