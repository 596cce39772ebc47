"""Each primitive on a Dask array, against the same call on NumPy arrays."""

import collections
import threading

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from interop.on_dask.comparing import assert_alike, computed, of_unknown_length, uneven

import surefold as sf
from surefold.library.registry.primitives import PRIMITIVES

MAX = 2**63 - 1
Tally = collections.namedtuple("Tally", "n total")


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def floats(*shape):
    """Of such different sizes that any other grouping would show."""
    rng = np.random.default_rng(shape)
    return (rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, shape)).astype(np.float32)


def integers(*shape, limit=1000):
    return np.random.default_rng(shape).integers(-limit, limit, shape)


def with_nan(values):
    values.flat[7::101] = np.nan
    return values


def however_chunked(call, *arrays):
    """Gives the outcome that all agreed on."""
    rng = np.random.default_rng(arrays[0].size)
    for _ in range(4):
        assert_alike(call, arrays, [uneven(values, rng) for values in arrays])
    chunks = uneven(arrays[0], rng).chunks
    lazy = [of_unknown_length(da.from_array(values, (chunks[0], *values.shape[1:]))) for values in arrays]
    return assert_alike(call, arrays, lazy)


def succeeds(call, *arrays):
    found = however_chunked(call, *arrays)
    first = found[0] if isinstance(found, tuple) else None
    assert not (isinstance(first, type) and issubclass(first, Exception)), found


def test_every_primitive_has_a_lazy_form():
    from surefold import primitives

    public = {name for name in sf.__all__ if getattr(primitives, name, None) is getattr(sf, name)}
    assert set(PRIMITIVES) == public  # Each entry names its lazy form.


@pytest.mark.parametrize("length", [0, 5, 16, 255, 256, 4096, 4097, 30_011])
@pytest.mark.parametrize("primitive", [sf.sum, sf.mean, sf.cumsum, sf.prod], ids=lambda f: f.__name__)
def test_floats_keep_their_grouping(primitive, length):
    values = floats(length)
    succeeds(primitive, 1 + values / 10**6 if primitive is sf.prod else values)


@pytest.mark.parametrize("name", ["nansum", "nanmean", "nanmin", "max", "argmin", "any", "all"])
def test_reductions_of_floats_with_nan(name):
    succeeds(getattr(sf, name), with_nan(floats(3000)))


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("name", ["sum", "cumsum", "argmax"])
def test_float_matrices_in_tiles(name, axis):
    shape = (3, 9000) if axis else (600, 9)
    succeeds(lambda x: getattr(sf, name)(x, axis), floats(*shape).round(1))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: sf.sum(x, (0, 2), keepdims=True),
        lambda x: sf.nanmax(x, -1),
        lambda x: sf.nanmean(x, 0),
    ],
)
def test_three_axes(call):
    succeeds(call, with_nan(floats(20, 3, 30)))


def test_complex_numbers():
    values = floats(1000) + 1j * floats(1000)[::-1]
    for primitive in (sf.mean, sf.cumsum):
        succeeds(primitive, values)


def test_integer_sums_are_exact_though_the_parts_do_not_fit():
    values = np.array([MAX, MAX, MAX, -MAX, -MAX, -5])
    assert computed(sf.sum(da.from_array(values[:3], 2))) == 3 * MAX
    columns = np.stack([values, values[::-1]], axis=1)
    for call in (sf.sum, sf.mean, lambda x: sf.sum(x, 0)):
        succeeds(call, columns)
    succeeds(sf.cumsum, np.array([-MAX, MAX, MAX, -MAX, -MAX]))
    succeeds(lambda x, weights: sf.bincount(x, weights, 4), np.ones(6, np.int64), values)
    succeeds(lambda x: sf.reduce(lambda total, v: total + v // 2, x, 0), np.full(20, MAX))


@pytest.mark.parametrize("associative", [False, True])
@pytest.mark.parametrize("length", [0, 9, 20_000])
def test_folds(length, associative):
    values = floats(length)
    succeeds(lambda x: sf.reduce(lambda a, b: a * 0.5 + b, x, 1, associative), values)
    succeeds(lambda x: sf.reduce(lambda a, b: a + b, x, 1.0, associative), values)
    succeeds(lambda x: sf.scan(lambda a, b: a - b, x, associative=associative), values)


def test_a_state_keeps_its_types_from_chunk_to_chunk():
    def step(tally, v):
        return Tally(tally.n + 1, tally.total + v * tally.n)

    succeeds(lambda x: sf.reduce(step, x, Tally(np.int8(0), np.float32(0))), floats(300))
    succeeds(lambda k, x: sf.reduce(lambda s, v: s * 0.5 + v[0] * v[1], (k, x), 0), integers(99), floats(99))
    succeeds(lambda x: sf.scan(lambda a, b: a * 0.9 + b, x, dtype=np.float32), integers(99))
    least, greatest = sf.reduce(lambda s, v: (min(s[0], v), max(s[1], v)), da.arange(9, chunks=2), (5, 5))
    assert dask.compute(least, greatest) == (0, 8)


def test_elementwise_primitives():
    matrix = integers(30, 20)
    succeeds(lambda x: sf.map(lambda a, b, c: a * b - c, x, matrix[0], 2), matrix)
    succeeds(lambda x: sf.map(lambda v, total: v - total, x, sf.sum(x)), matrix.astype(np.int32))
    succeeds(lambda x: sf.filter(lambda v: v % 3 == 0, x), matrix)
    succeeds(lambda x: sf.map_rows(lambda i, row: row - i * row[0], x), matrix)
    succeeds(lambda x: sf.fill(x, sf.max(x)), matrix)


@pytest.mark.parametrize("primitive", [sf.sum, sf.cumsum, sf.argmin], ids=lambda f: f.__name__)
def test_a_filter_feeds_other_primitives(primitive):
    succeeds(lambda x: primitive(sf.filter(lambda v: v > 0, x)), floats(30_011))


@pytest.mark.parametrize("length", [0, 50, 40_000])
def test_bincount(length):
    bins = np.abs(integers(length, limit=40))
    succeeds(sf.bincount, bins)
    succeeds(sf.bincount, bins, floats(length).astype(np.float64) / 3)


def checked(v):
    if v > 990:
        raise KeyError("too large")
    return 1000 // (v // 8)


@pytest.mark.parametrize(
    ("call", "values", "error"),
    [
        (lambda x: sf.map(checked, x), integers(40, 50, limit=900), ZeroDivisionError),
        (lambda x: sf.map(checked, x), np.abs(integers(40, 50)) + 8, KeyError),
        (lambda x: sf.filter(checked, x), integers(2000), KeyError),
        (lambda x: sf.map_rows(lambda i, row: row * 2**54, x), integers(30, 2, limit=600), OverflowError),
        (sf.cumsum, np.abs(integers(500, limit=2**57)), OverflowError),
        (lambda x: sf.cumsum(x, dtype=np.int16), np.abs(integers(500)), OverflowError),
        (lambda x: sf.sum(x, 0), integers(20, 30, limit=2**62), OverflowError),
        (lambda x: sf.sum(x, keepdims=True), np.full(5, MAX), OverflowError),
        (sf.prod, np.arange(1, 40), OverflowError),
        (lambda x: sf.scan(lambda a, b: a * b, x), np.arange(1, 40), OverflowError),
        (
            lambda x: sf.scan(lambda a, b: a * b, x, associative=True),
            np.arange(9000) // 8900 + 1,
            OverflowError,
        ),
        (lambda x: sf.reduce(lambda a, b: a * b, x, 1, True), np.arange(9000) // 8900 + 1, OverflowError),
        (sf.bincount, integers(100), ValueError),
        (sf.max, floats(0), ValueError),
        (sf.argmin, floats(0), ValueError),
        (lambda x: sf.sum(x, 1), floats(4), np.exceptions.AxisError),
    ],
)
def test_the_first_exception_is_raised_in_the_local_words(call, values, error):
    assert however_chunked(call, values)[0] is error


def test_an_early_failure_wins_over_a_later_one_that_is_met_sooner():
    later_has_run = threading.Event()

    def first():
        assert later_has_run.wait(60)
        return np.array([8, 995])

    def later(block):
        later_has_run.set()
        return block

    blocks = [
        da.from_delayed(dask.delayed(first)(), (2,), int),
        da.zeros(2, dtype=int).map_blocks(later, meta=integers(0)),
    ]
    with pytest.raises(KeyError):
        sf.map(checked, da.concatenate(blocks)).compute(scheduler="threads", num_workers=2)


def test_nothing_runs_until_it_is_computed_but_types_are_checked_at_once():
    x = da.from_delayed(dask.delayed(pytest.fail)("computed"), (8,), np.float32)
    for name in ("sum", "argmin", "cumsum", "prod"):
        assert isinstance(getattr(sf, name)(x), da.Array)
    assert sf.filter(lambda v: v > 0, x).dtype == np.float32
    with pytest.raises(sf.CompileError):
        sf.map(lambda v: [v], x)
    with pytest.raises(TypeError, match="integers"):
        sf.bincount(x)
    with pytest.raises(TypeError, match="da.store"):
        sf.cumsum(x, out=np.empty(8, np.float32))
    with pytest.raises(TypeError, match="captures `centre`, which is lazy"):
        centre = sf.mean(x)
        sf.filter(lambda v: v > centre, x)
    with pytest.raises(ValueError, match="broadcast"):
        sf.map(lambda a, b: a + b, x, x[:3])


def test_captured_values_are_read_at_the_call_and_compile_once():
    x, results = da.arange(4, chunks=3), []
    for factor in range(3):
        results.append(sf.map(lambda v: v * factor, x))  # noqa: B023
    results[0].compute()
    before = sf.stats().compiles
    assert [found[-1] for found in dask.compute(*results)] == [0, 3, 6]
    assert sf.stats().compiles == before


def test_writing_changes_what_a_dask_array_stands_for_and_never_its_data():
    values = np.arange(6)
    x = da.from_array(values, 4).persist()
    same = x.copy()
    assert sf.cumsum(x, out=x) is x and x.compute().tolist() == [0, 1, 3, 6, 10, 15]
    assert sf.map(lambda v: v + 1, values, out=x) is x and x.compute().tolist() == [1, 2, 3, 4, 5, 6]
    assert sf.fill(x, 7) is x and x.compute().tolist() == [7] * 6
    assert same.compute().tolist() == values.tolist() == list(range(6))
    with pytest.raises(OverflowError):
        sf.map(lambda v: v * 100, same, out=da.zeros(6, dtype=np.int8)).compute()


def test_chunks_of_unknown_and_different_sizes_are_never_broadcast():
    x = da.from_array(np.array([1, 1, 0, 1, 0, 1]), 3)
    first, second = sf.filter(lambda v: v > 0, x[:]), sf.filter(lambda v: v < 1, x)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        sf.map(lambda a, b: a + b, first, second).compute()


def test_masks_and_nulls_are_skipped_or_refused():
    values = np.ma.array(floats(3000), mask=np.arange(3000) % 7 == 0)
    for primitive in (sf.sum, sf.mean, sf.min):
        assert_alike(primitive, [values], [da.from_array(values, 700, asarray=False)])
    frame = dd.from_pandas(pd.DataFrame({"n": pd.array([MAX, None, 5, 1], "Int64"), "k": [1, 2, 3, 4]}), 2)
    assert computed(sf.sum(frame.n)) == MAX + 6
    assert computed(sf.cumsum(frame.k)).tolist() == [1, 3, 6, 10]
    with pytest.raises(TypeError, match="null or masked"):
        sf.cumsum(frame.n).compute()
    with pytest.raises(TypeError, match="each column"):
        sf.sum(frame)


@pytest.mark.parametrize(
    "call",
    [
        *(sf.sum, sf.mean, sf.cumsum, sf.min, sf.nanmin, sf.all),
        lambda x: sf.map(np.add, x, np.datetime64("2024")),
        lambda x: sf.scan(np.maximum, x),
        lambda x: sf.reduce(max, x, np.timedelta64(0, "s")),
    ],
)
def test_durations_keep_their_units_and_nat(call):
    durations = integers(40).astype("m8[ms]")
    succeeds(call, durations)
    durations[25] = "NaT"
    succeeds(call, durations)


def test_a_lazy_integer_sum_converts_and_stays_exact():
    total = sf.sum(da.full(3, MAX, chunks=2))
    assert (int(total), (total * 2).compute(), total.astype(float).compute()) == (3 * MAX, 6 * MAX, 3.0 * MAX)
    with pytest.raises(OverflowError):
        total.astype(np.int64).compute()
    with pytest.raises(TypeError, match="from_delayed"):
        sf.sum(dask.delayed(np.ones)(3))


def test_dask_tells_kernels_apart_and_runs_them_on_blocks():
    def scaling(factor):
        return sf.kernel(lambda block: block * factor)

    x, double = da.arange(5, chunks=2), scaling(2)
    assert x.map_blocks(double).name == x.map_blocks(double).name != x.map_blocks(scaling(3)).name
    assert (x.map_blocks(double) + x.map_blocks(scaling(3))).compute().tolist() == [0, 5, 10, 15, 20]
    series = dd.from_pandas(pd.Series([1, 2, 3]), 2)
    assert series.map_partitions(double).compute().tolist() == double(series).tolist() == [2, 4, 6]


def test_query_planning_is_refused_by_name(monkeypatch):
    x = da.arange(4)
    monkeypatch.setattr(da, "array_expr_enabled", lambda: True)
    with pytest.raises(TypeError, match="array.query-planning"):
        sf.sum(x)


def test_a_lazy_sum_is_a_python_integer_to_map():
    assert sf.map(lambda v: v >> 60, sf.sum(da.full(2, 2**61, chunks=1))).compute() == 4
