"""An operation on a container gives what its own type gives, or is refused."""

import array
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xarray as xr
from interop.meanings import DATA, KINDS, OPERATIONS, function_of, numbers, verdict

import surefold as sf
from surefold.support import compiler_options

any_device = pytest.mark.parametrize("device", ["cpu", "python"])
PRICES = pd.Series([1.0, np.nan, 4.0], ["a", "b", "c"])
OTHER = PRICES[::-1]


@pytest.fixture(autouse=True)
def quick_compiles():
    with compiler_options.using(optimise=False):
        yield


@pytest.mark.parametrize(("device", "count"), [("python", 1200), ("cpu", 50)])
def test_a_sample_of_operations_on_each_kind(device, count):
    cases = [(operation, kind, data) for operation in OPERATIONS for kind in KINDS for data in DATA]
    cases = [case for case in cases if case[1] != "jax" and case[2] != "byte"]
    found = {case: verdict(*case, device) for case in random.Random(11).sample(cases, count)}
    assert {case: text for case, text in found.items() if text not in ("agrees", "refused", "lacking")} == {}
    assert list(found.values()).count("agrees") > count // 3


@any_device
@pytest.mark.parametrize(
    ("operation", "x", "a"),
    [
        ("sum(x[i : i + 3] == b'ATG' for i in range(len(x)))", b"CATGATG", None),
        ("x == a, x != a[:2], x[:0] == b'', x[1:] in a, b'TT' in x, x[:2] in (b'T', b'CA')", b"CAT", b"CAT"),
        (
            "x.sum(), x.std(), np.std(x), x[1:].max(), (x * a).mean(), (x[x > 1] * 2).sum()",
            PRICES,
            PRICES + 1,
        ),
        ("bool(x), not x[2:], x[0] * np.float32(3), 0.5 in x, sum(x), (x + a)[1]", [0.1, 0.5], np.ones(2)),
        ("y = x[:2]\nx[0] = 9\ny[1] = 7\nreturn y[0], x[1]", array.array("i", [1, 2, 3]), None),
        (
            "(x + a).sum(axis=0) * a",
            xr.DataArray([[1.0, np.nan]], dims=("r", "c")),
            xr.DataArray([1, 2], dims="c"),
        ),
        ("sum(byte in b'GC' for byte in x)", b"CATGATG", None),
        ("x[a]", pd.Series([5, 6, 7]), np.array([2, 0])),
        ("x * 2", [1, 2], None),
        ("y = x\nfor _ in range(a):\n    y = np.sort(y)\nreturn y.sum(), y[0]", pd.Series([2.0, 1.0]), 2),
        ("(np.asarray(x) * 2)[1], np.asarray(a).std()", [1, 2], pl.Series([1.0, 2.0])),
    ],
)
def test_what_is_modelled(operation, x, a, device):
    function = function_of(operation)
    found, expected = (f(x[:], a) for f in (sf.kernel(function, device=device), function))
    np.testing.assert_allclose(np.array(found, float), numbers(expected).astype(float), rtol=1e-15)


@any_device
@pytest.mark.parametrize(
    ("operation", "x"),
    [
        ("x + x", b"ab"),
        ("x[0].sum()", pd.DataFrame(np.arange(6.0).reshape(3, 2))),
        ("x * x", np.ones((2, 2)).view(np.matrix)),
        ("1.0 in x", PRICES),
        ("x[1:] - x[:-1]", PRICES),
        ("x.cumsum()", PRICES),
        ("x[np.arange(2)]", pd.Series([5, 6], [1, 0])),
        ("x / (x - 1)", np.ma.array([1.0, 2.0])),
    ],
)
def test_a_refusal_has_a_cure_that_gives_numpy_s_meaning(operation, x, device):
    function = function_of(operation)
    kernel = sf.kernel(function, device=device)
    with pytest.raises((sf.CompileError, ValueError), match=r"np\.asarray"):
        kernel(x, None)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(kernel(numbers(x), None), function(numbers(x), None))


def test_code_for_one_kind_never_serves_another(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOLD_CACHE_DIR", str(tmp_path))
    captured = None

    def spreads(x):
        return x.std(), captured.std()

    values = np.array([1.0, 3.0])
    kinds = [values, pd.Series(values), pl.Series(values), np.ma.array(values)]
    with compiler_options.using(optimise=True):
        for kernel in (sf.kernel(spreads), sf.kernel(spreads)):  # The second finds its code on disk.
            for x, captured in [(values, kinds[1]), *((each, values) for each in kinds)] * 2:
                assert kernel(x) == pytest.approx((x.std(), captured.std()))


@any_device
def test_labelled_arguments_must_have_equal_labels(device):
    rows, columns = (xr.DataArray([1.0, 2.0], dims=name) for name in ("row", "column"))
    added = sf.kernel(lambda x, y: x + y)
    calls = [
        added,
        lambda x, y: sf.map(np.add, x, y),
        lambda x, y: sf.reduce(lambda total, pair: total + pair[0] * pair[1], (x, y), 0.0),
    ]
    with sf.options(device=device):
        for call in calls * 2:
            np.testing.assert_array_equal(call(PRICES, PRICES.copy()), call(PRICES.values, PRICES.values))
            with pytest.raises(ValueError, match="different labels"):
                call(PRICES, OTHER)
        for call in calls:
            with pytest.raises(ValueError, match="'row' and 'column'"):
                call(rows, columns)
        assert sf.kernel(lambda x, y: x[0] + y[0] + y.sum())(PRICES, OTHER) == 10  # Neither pairs elements.


def test_a_buffer_is_scattered_into_in_parallel():
    @sf.kernel
    def count(keys, bins):
        for i in sf.prange(len(keys)):
            bins[keys[i]] += 1

    bins = array.array("q", [0, 0, 0])
    count([2, 0, 2], bins)
    assert list(bins) == [1, 0, 2]


def test_a_kernel_refuses_a_sparse_matrix_as_an_array():
    for operation in ("np.sum(x)", "x @ a", "x[0, 0]", "x.sum()"):
        with pytest.raises(sf.CompileError, match="toarray"):
            sf.kernel(function_of(operation))(scipy.sparse.eye_array(2, format="csr"), np.ones(2))
