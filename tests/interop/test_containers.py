import array
import gc
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import surefold as sf
from surefold.interop import as_numpy
from surefold.interop.containers import contents

MAX = 2**63 - 1


def address(values):
    return values.ctypes.data


@sf.kernel
def doubled(x):
    return 2 * x


@sf.kernel
def itself(x):
    return x[1:]


class Tensor:
    """Offers DLPack and nothing else."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


class ArrowExporter:
    def __init__(self, values):
        self.values = pa.array(values)

    def __arrow_c_array__(self, requested_schema=None):
        return self.values.__arrow_c_array__()


class ArrowStreamer:
    def __init__(self, values):
        self.values = pa.chunked_array([values])

    def __arrow_c_stream__(self, requested_schema=None):
        return self.values.__arrow_c_stream__()


WRAPPERS = {
    "arrow's c interface": ArrowExporter,
    "arrow's c stream": ArrowStreamer,
    "arrow": pa.array,
    "chunked arrow": lambda x: pa.chunked_array([x]),
    "polars": pl.Series,
    "pandas": lambda x: pd.Series(x, copy=False),
    "pandas index": lambda x: pd.Index(x, copy=False),
    "nullable pandas": lambda x: pd.Series(pd.arrays.IntegerArray(x, np.zeros(len(x), bool)), copy=False),
    "pandas on arrow": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(x))),
    "masked": np.ma.array,
    "memoryview": memoryview,
    "dlpack": Tensor,
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_containers_are_read_in_place(wrap):
    values = np.array([MAX // 2, 1, 2, MAX // 2, 3])
    container = wrap(values)
    assert address(as_numpy(container)) == address(values)
    assert address(itself(container)) == address(values[1:])
    assert sf.sum(container) == MAX + 5
    assert doubled(container).tolist() == (2 * values).tolist()


def test_buffers_and_memory_maps_are_written_in_place(tmp_path):
    mapped = np.memmap(tmp_path / "data", np.int16, "w+", shape=3)
    for target in (mapped, array.array("h", [0] * 3), bytearray(3)):
        assert sf.fill(target, 7) is target
        assert list(target) == [7, 7, 7]
    mapped.flush()
    assert sf.sum(np.memmap(tmp_path / "data", np.int16, "r")) == 21


@pytest.mark.parametrize(
    "target", [pa.array([1]), pl.Series([1]), pd.Series([1]), b"a", [1], np.ones(1, ">i4")]
)
def test_a_write_is_refused_where_it_would_be_lost_or_forbidden(target):
    with pytest.raises((ValueError, TypeError), match="read-only|copy"):
        sf.fill(target, 7)


@pytest.mark.parametrize(
    ("items", "dtype"),
    [
        ([2**63, 1], np.uint64),
        ([np.uint64(2**60 + 1), -1], np.int64),
        ([[2**53, 0.5], [True, 1]], np.float64),
        ([2**80, 0.5], np.float64),
        (range(2**63 - 2, 2**63 + 2), np.uint64),
        (range(MAX, -MAX, -MAX), np.int64),
        (range(0), np.int64),
    ],
)
def test_lists_and_ranges_keep_their_numbers(items, dtype):
    values = as_numpy(items)
    assert values.dtype == dtype and values.tolist() == list(items)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([2**63, -1], OverflowError, "neither int64 nor uint64"),
        ([2**64], OverflowError, "neither int64 nor uint64"),
        ([0.5, 2**53 + 1], OverflowError, "9007199254740993"),
        ([1, None], TypeError, "None"),
        ([[1], [1, 2]], TypeError, "differ in length"),
        (np.ones(1, np.float16), TypeError, "float16.*astype"),
        (np.array(["a"]), TypeError, "U1.*np.unique"),
        (np.array([1], object), TypeError, "object.*astype"),
        (pa.array(["a"]), TypeError, "string.*cast"),
        (pa.array([1]).dictionary_encode(), TypeError, "dictionary.*codes"),
        (pd.Series([1], dtype="category"), TypeError, "category.*codes"),
        (pd.Series(["a"]), TypeError, "string.*cast"),
        (pd.DataFrame({"a": [MAX], "b": [0.5]}), TypeError, "each column"),
        (pl.DataFrame({"a": [1]}), TypeError, "each column"),
    ],
)
def test_unsupported_data_names_the_cause_and_the_cure(data, error, message):
    with pytest.raises(error, match=message):
        sf.sum(data)


@pytest.mark.parametrize("offset", [0, 3, 8, 13])
@pytest.mark.parametrize("kind", [pa.bool_(), pa.int8(), pa.uint64(), pa.float32()], ids=str)
def test_arrow_offsets_apply_to_values_and_to_nulls(kind, offset):
    items = [None if k % 5 == 1 else k % 3 for k in range(40)]
    column = pa.array(items).cast(kind)[offset:37]
    (chunk,) = contents(column).chunks
    assert [
        None if gap else v for v, gap in zip(chunk.values, chunk.missing, strict=True)
    ] == column.to_pylist()
    if kind != pa.bool_():
        assert address(chunk.values) == column.buffers()[1].address + offset * kind.byte_width


@pytest.mark.parametrize("wrap", [ArrowExporter, ArrowStreamer])
def test_arrow_memory_lives_exactly_as_long_as_its_views(wrap):
    gc.collect()
    before = pa.total_allocated_bytes()
    view = as_numpy(wrap(pa.array(range(1000))))[500:]
    assert pa.total_allocated_bytes() > before and view[-1] == 999
    del view
    assert pa.total_allocated_bytes() == before


WITH_A_GAP = {
    "arrow": pa.array([MAX, None, 5]),
    "chunks": pa.chunked_array([[MAX], [None], [], [5]], pa.int64()),
    "polars": pl.Series([MAX, None, 5]),
    "pandas": pd.Series([MAX, None, 5], dtype="Int64"),
    "pandas on arrow": pd.Series([MAX, None, 5], dtype="int64[pyarrow]"),
    "masked": np.ma.array([MAX, -999, 5], mask=[0, 1, 0]),
}


@pytest.mark.parametrize("column", WITH_A_GAP.values(), ids=WITH_A_GAP)
def test_nulls_are_skipped_without_a_float_or_refused(column):
    assert (sf.sum(column), sf.min(column), sf.max(column)) == (MAX + 5, 5, MAX)
    assert sf.mean(column) == (MAX + 5) / 2
    assert sf.min(column, keepdims=True).tolist() == [5]
    for refused in (sf.cumsum, sf.argmax, sf.prod, sf.array):
        with pytest.raises(TypeError, match="1 null or masked element.*fill"):
            refused(column)
    with pytest.raises(TypeError, match="(?s)null.*fill"):
        doubled(column)


def test_polars_chunks_are_read_in_place():
    parts = [np.arange(3), np.arange(4)]
    column = pl.concat(map(pl.Series, parts), rechunk=False)[1:]
    assert [address(chunk.values) for chunk in contents(column).chunks] == [
        address(parts[0][1:]),
        address(parts[1]),
    ]
    assert sf.sum(column) == 9


def test_nothing_but_nulls():
    column = pa.array([None, None], pa.int64())
    assert sf.sum(column) == 0 and np.isnan(sf.mean(column))
    with pytest.raises(ValueError, match="all null"):
        sf.max(column)


def test_nan_is_not_null():
    column = pa.chunked_array([[1.0, None], [np.nan], [4.0]])
    assert np.isnan(sf.sum(column)) and np.isnan(sf.max(column))
    assert (sf.nansum(column), sf.nanmean(column), sf.nanmin(column)) == (5, 2.5, 1)


def test_a_masked_matrix_is_reduced_whole_but_not_along_an_axis():
    matrix = np.ma.masked_greater([[10, 999], [5, 1]], 100)
    assert (sf.sum(matrix), sf.max(matrix)) == (16, 10)
    with pytest.raises(TypeError, match="masked"):
        sf.sum(matrix, axis=0)


@pytest.mark.parametrize("count", [7, 16, 300, 1024, 5003])
def test_chunks_change_no_bit(count, monkeypatch):
    rng = np.random.default_rng(count)
    values = (rng.normal(size=count) * 10.0 ** rng.integers(-3, 6, count)).astype(np.float32)
    gaps = rng.random(count) < 0.2
    cuts = np.sort(rng.integers(0, count, 5))
    column = pa.chunked_array(np.split(values, cuts))
    gapped = pa.chunked_array(
        [
            pa.array(part, mask=mask)
            for part, mask in zip(np.split(values, cuts), np.split(gaps, cuts), strict=True)
        ]
    )
    assert sf.cumsum(column).tobytes() == sf.cumsum(values).tobytes()
    monkeypatch.delattr("surefold.interop.columns.Column.joined")
    for reduction in (sf.sum, sf.mean, sf.min, sf.argmax, sf.all):
        assert repr(reduction(column)) == repr(reduction(values))
    assert repr(sf.sum(gapped)) == repr(sf.sum(np.where(gaps, -0.0, values)))


DURATIONS = np.array([[5, -7, 3], [2, "NaT", -9], ["NaT"] * 3], "m8[ms]")


@pytest.mark.filterwarnings("ignore:All-Na", "ignore:Mean of empty", "ignore:invalid value")
@pytest.mark.parametrize(
    "name",
    [
        "min",
        "max",
        "argmin",
        "argmax",
        "nanmin",
        "nanmax",
        "sum",
        "mean",
        "cumsum",
        "nansum",
        "nanmean",
        "all",
    ],
)
@pytest.mark.parametrize(("rows", "axis"), [(1, None), (2, None), (2, 0), (3, 1)])
def test_durations_behave_as_in_numpy(name, rows, axis):
    found, expected = (getattr(module, name)(DURATIONS[:rows], axis=axis) for module in (sf, np))
    np.testing.assert_array_equal(found, expected, strict=True)


def test_dates_keep_their_units_in_every_container():
    dates = np.array(["2024-02-29T12:00", "1969-01-01T00:00"], "M8[us]")
    zoned = pa.array(dates).cast(pa.timestamp("us", "Asia/Tokyo"))
    for column in (dates, pa.array(dates), zoned, pl.Series(dates), pd.Series(dates), zoned.to_pandas()):
        assert repr(sf.max(column)) == repr(dates[0])
    assert repr(sf.min(pa.array([*dates.astype("M8[D]").tolist(), None]))) == repr(
        np.datetime64("1969-01-01")
    )
    assert sf.fill(dates, np.datetime64("2000-01-01")).tolist() == [dates[0].item()] * 2
    assert dates[1] == np.datetime64("2000-01-01")


def test_times_refuse_what_has_no_meaning_or_does_not_fit():
    with pytest.raises(TypeError, match="no meaning"):
        sf.sum(np.array(["2024"], "M8[Y]"))
    np.testing.assert_array_equal(doubled(DURATIONS), 2 * DURATIONS, strict=True)
    for reduction in (sf.sum, sf.cumsum):
        with pytest.raises(OverflowError):
            reduction(np.array([-MAX, -1], "m8[ns]"))


def test_importing_and_using_surefold_loads_no_container_library():
    libraries = {"pandas", "polars", "pyarrow", "dask", "torch", "jax", "numpy.ma"}
    script = f"import sys, surefold as sf; sf.array([1]); print({libraries!r} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@sf.kernel
def copy_into(x, out):
    out[:] = x
    return out


def test_later_calls_on_containers_give_what_the_first_did():
    """Only the first goes by the general path."""
    for _ in range(2):
        buffer, owned = array.array("d", [0]), sf.zeros(2)
        assert copy_into(pa.array([2.0]), buffer) is buffer and copy_into(pl.Series([3.0]), owned) is owned
        assert (buffer[0], owned[0]) == (2, 3)
        assert isinstance(doubled(owned), sf.Array) and type(itself(buffer)) is np.ndarray
        with pytest.raises(ValueError, match="read-only Series"):
            copy_into(pa.array([2.0]), pl.Series([0.0]))
        with pytest.raises(TypeError, match="with nulls"):
            copy_into(pa.array([None], pa.float64()), buffer)
        view = itself(owned)
        owned.discard()
        for dead in (owned, view):
            with pytest.raises(sf.OwnershipError):
                doubled(dead)


def test_a_long_mask_is_read_to_its_end():
    mask = np.arange(300_000) == 299_999
    assert sf.sum(pd.arrays.IntegerArray(np.ones(len(mask), np.int64), mask)) == 299_999


def test_arrow_encodings_are_not_read_as_their_storage():
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([2, 0, -1], pa.int8()))
    periods = pa.array(pd.period_range("2024", periods=2, freq="D"))
    for column in (
        flags,
        pa.chunked_array([flags]),
        pd.Series(pd.arrays.ArrowExtensionArray(flags)),
        periods,
    ):
        for call in (sf.sum, doubled):
            with pytest.raises(TypeError, match="extension type"):
                call(column)
    with pytest.raises(TypeError, match="run_end_decode"):
        sf.sum(pa.RunEndEncodedArray.from_arrays([3], [7]))


def test_xarray_is_taken_in_memory_and_lazily():
    xr = pytest.importorskip("xarray")
    values = np.arange(6.0).reshape(2, 3)
    grid = xr.DataArray(values, {"x": [10, 20]}, ("x", "y"))
    for _ in range(2):
        assert sf.sum(grid) == 15 == sf.kernel(lambda a: np.sum(a))(grid) == sf.sum(grid.variable)
        assert address(as_numpy(grid)) == address(values)
        with pytest.raises(ValueError, match="read-only"):
            sf.fill(grid.x, 0)
    assert sf.sum(grid.chunk(1)).compute() == 15
    assert sf.fill(grid, 1) is grid and values.sum() == 6
    with pytest.raises(TypeError, match="each variable"):
        sf.sum(grid.to_dataset(name="a"))


def test_a_sparse_matrix_is_refused_as_an_array():
    sparse = pytest.importorskip("scipy.sparse")
    with pytest.raises(TypeError, match="sparse.*toarray"):
        sf.cumsum(sparse.eye_array(3, format="csr"))


def test_an_index_is_not_written_even_if_pandas_allows_it(monkeypatch):
    index = pd.Index([3, 1, 2])
    monkeypatch.setattr(pd.Index, "values", property(lambda self: self._data))  # As before pandas 3.
    assert index.values.flags.writeable
    with pytest.raises(ValueError, match="read-only Index"):
        sf.fill(index, 0)
    assert list(index) == [3, 1, 2]
