"""`sf.ufunc` against NumPy's own ufuncs."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import surefold as sf

X = np.arange(24.0).reshape(2, 3, 4) % 7
ROW = np.array([1.0, 5.0, 2.0, 3.0])
SMALL = np.arange(4, dtype=np.int8)
MASK = np.array([True, False, False, True])


@sf.ufunc
def minus(a, b):
    return a - b


@sf.ufunc(identity=0)
def add(a, b):
    return a + b


def same(ours, numpys):
    assert type(ours) is type(numpys)
    assert_array_equal(ours, numpys, strict=True)


def updated(f, *args):
    x = X[0].copy()
    assert f.at(x, *args) is None
    return x


def shifted(f):
    x = np.arange(9.0) ** 2
    f(x[1:], x[:-1], out=x[1:])
    return x


USES = {
    "broadcast": lambda f: f(X, ROW[:3, None]),
    "python number": lambda f: f(SMALL, 1),
    "scalars": lambda f: f(1, 2.5),
    "no dimensions": lambda f: f(np.array(2.0), 1),
    "lists": lambda f: f([1.0, 2.0, 3.0, 4.0], ROW.astype(">f8")),
    "dtype": lambda f: f(SMALL, SMALL[::-1], dtype=np.float32),
    "wider out": lambda f: f(SMALL, 1, np.zeros((2, 4))),
    "where": lambda f: f(ROW, 2, out=(np.full(4, 9.0),), where=MASK),
    "unsafe": lambda f: f(ROW, 0.5, out=np.zeros(4, int), casting="unsafe"),
    "overlap": shifted,
    "reduce": lambda f: f.reduce(X, 1),
    "reduce a line": lambda f: f.reduce(ROW),
    "reduce with options": lambda f: f.reduce(X, axis=-1, keepdims=True, initial=3, where=MASK),
    "accumulate": lambda f: f.accumulate(X, axis=1),
    "reduceat": lambda f: f.reduceat(X[0], [0, 3, 1], axis=1),
    "outer": lambda f: f.outer(ROW, X[0]),
    "at": lambda f: updated(f, ([0, 0, -1], [1, 1, 2]), [1.0, 2.0, 3.0]),
    "at a slice": lambda f: updated(f, np.s_[1:, MASK], 2),
}


@pytest.mark.parametrize("device", ["cpu", "python"])
@pytest.mark.parametrize("use", USES)
def test_it_behaves_as_numpys(use, device):
    with sf.options(device=device):
        same(USES[use](minus), USES[use](np.subtract))


@pytest.mark.parametrize(
    "use",
    [
        lambda f: f(ROW),
        lambda f: f(ROW, "a"),
        lambda f: f(ROW, ROW, axis=0),
        lambda f: f(ROW, ROW[:3]),
        lambda f: f(ROW, ROW, out=np.zeros(4, int)),
        lambda f: f(X[:1, 0], ROW, out=np.zeros(4)),
        lambda f: f(ROW, ROW, dtype=int),
        lambda f: f(ROW, ROW, where=ROW, out=ROW.copy()),
        lambda f: f.reduce(X, axis=None),
        lambda f: f.reduce(X, axis=3),
        lambda f: f.reduce(ROW[:0]),
        lambda f: updated(f, [3], 1),
    ],
)
def test_it_refuses_what_numpy_does(use):
    with pytest.raises((TypeError, ValueError, IndexError)) as numpys:
        use(np.subtract)
    with pytest.raises(TypeError if isinstance(numpys.value, TypeError) else numpys.type):
        use(minus)


def test_an_identity_allows_several_axes_and_none():
    same(add.reduce(X, axis=(0, 2)), np.add.reduce(X, axis=(0, 2)))
    same(add.reduce(ROW[:0]), np.float64(0))


def test_overflow_raises_only_where_it_is_computed():
    out = np.zeros(4, np.int8)
    with pytest.raises(OverflowError):
        add(SMALL, np.int8(126))
    same(add(SMALL, np.int8(126), out=out, where=SMALL < 2), np.array([126, 127, 0, 0], np.int8))


def test_containers_keep_their_labels_laziness_and_masks():
    pd, xr, da = map(pytest.importorskip, ("pandas", "xarray", "dask.array"))
    series = pd.Series(ROW, list("abcd"))
    assert minus(series, series[::-1]).equals(series - series[::-1])
    labelled = xr.DataArray(ROW, dims="x")
    assert minus(labelled, labelled.rename(x="y")).identical(labelled - labelled.rename(x="y"))
    lazy = minus(da.from_array(ROW, 2), ROW)
    assert isinstance(lazy, da.Array)
    same(lazy.compute(), ROW - ROW)
    assert minus(np.ma.array(ROW, mask=MASK), ROW).tolist() == [None, 0, 0, None]


def test_pandas_does_not_take_it_for_numpys_of_that_name():
    @sf.ufunc
    def multiply(a, b):
        return a - b

    assert multiply(pytest.importorskip("pandas").Series(ROW), ROW).tolist() == [0] * 4


@pytest.mark.parametrize("device", ["cpu", "python", "emulator"])
def test_a_kernel_calls_it(device):
    def spread(x, row):
        return add.reduce(minus(x, row), axis=1) + minus(row[0], 1)

    same(sf.kernel(spread, device=device)(X[0], ROW), (X[0] - ROW).sum(1))


def test_an_array_stays_on_its_device():
    with sf.options(device="emulator"):
        result = minus(sf.array(ROW), 1)
    assert (result.device, result.tolist()) == ("emulator", (ROW - 1).tolist())


def test_a_plain_call_runs_no_python(monkeypatch):
    out = minus(ROW, ROW, out=minus(ROW, ROW))
    monkeypatch.delattr("surefold.ufuncs.protocol.arranged")
    same(minus(ROW, ROW, out=out), minus(ROW, ROW))


def test_it_pickles():
    assert pickle.loads(pickle.dumps(minus)) is minus
    copy = pickle.loads(pytest.importorskip("cloudpickle").dumps(sf.ufunc(lambda a: a + 1)))
    same(copy(ROW), ROW + 1)


def test_an_unsafe_cast_converts_the_inputs_first():
    x, options = np.array([3.0, -1.5, 2.5]), {"dtype": int, "casting": "unsafe"}
    assert sf.ufunc(lambda p, q: p - q)(x, 0.7, **options).tolist() == np.subtract(x, 0.7, **options).tolist()


def test_a_polars_series_gives_a_series_of_the_functions_dtype():
    pl = pytest.importorskip("polars")
    ratio, series = sf.ufunc(lambda p, q: p / q), pl.Series("a", [1, 4])
    assert ratio(2, series).equals(pl.Series("a", [2.0, 0.5]), check_dtypes=True, check_names=True)
    assert sf.gufunc("(n)->()")(lambda row: row.sum())(series) == 5
    with pytest.raises(ValueError, match="fill_null"):
        ratio(pl.Series([1, None]), 2)
