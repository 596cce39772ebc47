"""`sf.like`, xarray, SciPy's sparse matrices, and the example that reads each library's table."""

from decimal import Decimal

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xarray as xr

import surefold as sf
from examples import trades

TIMES = np.array(["2024-03-01T12:00", "2024-03-02T01:00"], "M8[us]")
ARROW = {
    "time": pa.array(TIMES, pa.timestamp("us", "Asia/Tokyo")),
    "category": pa.DictionaryArray.from_arrays([2, 0], ["x", "y", "z"]),
    "number": pa.array([1.5, 2.5]),
}
WRAPS = {
    "arrow": lambda column: column,
    "chunked": lambda column: pa.chunked_array([column[:1], column[1:]]),
    "polars": lambda column: pl.Series("name", column),
    "pandas": lambda column: column.to_pandas().set_axis([7, 3]).rename("name"),
    "pandas on arrow": lambda column: pd.Series(pd.arrays.ArrowExtensionArray(column), [7, 3]),
}


@pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)
@pytest.mark.parametrize("name", ARROW)
def test_like_restores_what_a_result_has_lost(name, wrap):
    column = wrap(ARROW[name])
    found = sf.like(column, {"time": TIMES, "category": ["z", "x"], "number": np.array([1.5, 2.5])}[name])
    assert type(found) is type(column) and found.equals(column)
    assert all(
        getattr(found, each, None) == getattr(column, each, None) for each in ("type", "dtype", "name")
    )


def test_like_takes_decimals_and_refuses_what_does_not_fit():
    assert sf.like(pl.Series([1]), np.array([Decimal("1.5")])).to_list() == [Decimal("1.5")]
    with pytest.raises(ValueError, match="shape"):
        sf.like(pd.Series([1, 2]), np.ones(3))
    with pytest.raises(ValueError, match="'w' is not one"):
        sf.like(pd.Series(["x"], dtype="category"), ["w"])
    with pytest.raises(TypeError, match="not a list"):
        sf.like([1], [1])


@pytest.mark.parametrize("chunks", [None, 2])
def test_a_data_array_goes_into_primitives_and_kernels(chunks):
    field = xr.DataArray(np.arange(12.0).reshape(3, 4), {"y": [5, 6, 7]}, ("y", "x"), "heat", {"units": "K"})
    given = field.chunk(chunks) if chunks else field
    doubled = sf.like(given, sf.map(lambda value: 2 * value, given))
    assert bool(doubled.chunks) == bool(chunks)
    xr.testing.assert_identical(doubled.compute(), (2 * field).drop_attrs())
    assert float(sf.sum(given)) == 66 and np.asarray(sf.max(given, axis=0)).tolist() == [8, 9, 10, 11]
    assert sf.kernel(lambda a: a[1, 2] + a.sum())(given) == 72


@pytest.mark.parametrize("kind", ["csr", "coo", "lil", "dia", "bsr"])
def test_a_sparse_matrix_is_reduced_with_its_zeros(kind):
    entries = ([3, 4, 5], ([0, 0, 2], [1, 1, 0]))
    matrix = scipy.sparse.coo_array(entries, (3, 3)).asformat(kind)
    for name in ("sum", "mean", "min", "max", "any", "all"):
        assert getattr(sf, name)(matrix) == getattr(np, name)(matrix.toarray())


def test_a_kernel_reads_a_sparse_matrix():
    @sf.kernel
    def scaled_rows(a, factors):
        out = np.empty(len(a.data))
        for i in range(a.shape[0]):
            for k in range(a.indptr[i], a.indptr[i + 1]):
                out[k] = a.data[k] * factors[i]
        return out

    dense, factors = np.array([[0, 1.0], [2, 3], [0, 0]]), np.array([2.0, 3, 4])
    matrix = scipy.sparse.csr_array(dense)
    assert (sf.like(matrix, scaled_rows(matrix, factors)).toarray() == dense * factors[:, None]).all()


def test_a_lazy_integer_sum_has_an_array_for_its_block_and_stays_exact():
    total, target = sf.sum(da.arange(10, chunks=3)), np.zeros(1, np.int64)
    da.store(total.reshape(1), target)
    assert target[0] == 45 and total.reshape(1, 1).compute().dtype == np.int64
    assert [repr(each) for each in dask.compute(total, total * 2**62)] == ["45", str(45 * 2**62)]
    huge = sf.sum(da.full(4, 2**62, chunks=3))
    assert huge.compute() == 2**64
    with pytest.raises(OverflowError):
        da.store(huge.reshape(1), target)


def test_the_trades_equal_polars_and_decimal(tmp_path, capsys):
    trades.write_trades(path := tmp_path / "trades.parquet", 20_000)
    trades.report(path, ["Arrow"])
    assert "20,000 trades" in capsys.readouterr().out
