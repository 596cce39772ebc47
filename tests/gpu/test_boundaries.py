"""Sizes around each group, warp, batch, leaf, block and level, against the CPU or NumPy."""

import functools

import numpy as np
import pytest
from samples import MAX, assert_same_bits, sample

import surefold as sf
from gpu.devices import any_shape, assert_as_on_cpu

SIZES = [0, *(size + step for size in (2, 16, 32, 128, 256, 2048, 4096, 8192) for step in (-1, 0, 1)), 70_001]
pytestmark = pytest.mark.usefixtures("device")


@sf.kernel
def fused(x):
    return sf.sum(sf.map(lambda v: v * v, sf.filter(lambda v: v > 0, x)))


@sf.kernel
def order(x):
    return np.argsort(x)


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        pytest.param(lambda x: sf.map(lambda v: v // 3, x), "int16", id="map"),
        pytest.param(sf.sum, "float32", id="tree"),
        pytest.param(sf.sum, "int64", id="exact sum"),
        pytest.param(sf.cumsum, "float32", id="float cumsum"),
        pytest.param(sf.cumsum, "int32", id="integer cumsum"),
        pytest.param(lambda x: sf.filter(lambda v: v % 3 == 0, x), "int32", id="filter"),
        pytest.param(lambda x: sf.scan(max, x), "int64", id="running maximum"),
        pytest.param(fused, "float64", id="fused"),
        pytest.param(order, "int8", id="stable sort"),
    ],
)
def test_each_size_has_the_cpus_bits(function, dtype):
    for size in SIZES:
        x = sample(dtype, size, size)
        assert not isinstance(assert_as_on_cpu(function, x), Exception)
    with any_shape(0):
        assert_as_on_cpu(function, x[:9000])


def compose(f, g):
    return f[0] * g[0] % 1009, (f[1] * g[0] + g[1]) % 1009


def test_a_reduction_that_does_not_commute_keeps_its_order():
    for size in (*SIZES, 33 * 4096):
        a, b = np.random.default_rng(size).integers(1, 1009, (2, size))
        expected = functools.reduce(compose, zip(a.tolist(), b.tolist(), strict=True), (3, 4))
        assert sf.reduce(compose, (a, b), (3, 4), associative=True) == expected


@pytest.mark.parametrize("fn", [min, lambda a, b: max(b, a)])
def test_the_order_of_zeros_and_nan_shows_in_pythons_min_and_max(fn):
    for size in SIZES[::2]:
        x = np.random.default_rng(size).choice([0.0, -0.0, np.nan], size, p=[0.48, 0.48, 0.04])
        assert_same_bits(float(sf.reduce(fn, x, np.inf)), functools.reduce(fn, x.tolist(), np.inf))


def test_a_float_cumsum_of_more_than_one_tile_of_blocks():
    assert_as_on_cpu(sf.cumsum, sample("float32", 257 * 4096 + 5))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("ours", "numpys"),
    [(sf.cumsum, np.cumsum), (lambda x: sf.filter(lambda v: v > 100, x), lambda x: x[x > 100])],
    ids=["cumsum", "filter"],
)
def test_pieces_of_more_than_one_block(ours, numpys):
    x = sample("int8", 4096 * 4096 + 9000)
    assert_same_bits(ours(x), numpys(x))


@pytest.mark.parametrize(
    ("function", "dtype"), [(sf.sum, "float32"), (sf.argmax, "int8"), (sf.cumsum, "int64")]
)
def test_down_columns_of_each_number_of_levels(function, dtype):
    for shape in ((1, 2), (255, 33), (257, 2), (16 * 256, 3), (17 * 256 + 15, 2), (257 * 256 + 16, 2)):
        assert_as_on_cpu(lambda x: function(x, axis=0), sample(dtype, shape, small=True))
    x = np.zeros((9, 40), dtype)
    if dtype == "int64":
        x[[2, 7], 3] = x[[0, 1], 30] = MAX
        assert isinstance(assert_as_on_cpu(lambda x: function(x, axis=0), x), OverflowError)


@sf.kernel
def add_one(a):
    for i in sf.prange(a.shape[0]):
        for j in sf.prange(a.shape[1]):
            for k in sf.prange(a.shape[2]):
                a[i, j, k] += 1


@pytest.mark.parametrize("shape", [(70000, 2, 2), (2, 70000, 2), (2, 2, 70000), (0, 2, 2), (2, 2, 0)])
def test_dimensions_beyond_a_grids_and_empty_ones(shape):
    a = np.zeros(shape, np.int32)
    add_one(a)
    assert (a == 1).all()


def test_any_layout_and_alignment():
    assert sf.cumsum(np.array([1, 2, 3], np.int32)[::-1]).tolist() == [3, 5, 6]
    x = np.asfortranarray([[1, 2], [3, 4]])
    sf.map(lambda v: 2 * v, x, out=x)
    assert x.tolist() == [[2, 4], [6, 8]]
    assert sf.sum(np.frombuffer(b"\0" + np.arange(1000).tobytes(), np.int64, offset=1)) == 499_500


@sf.kernel
def scatter(places, terms, table):
    for i in sf.prange(len(places)):
        table[places[i]] += terms[i]


def test_no_update_is_lost():
    places = np.arange(100_000) % 2
    assert (
        assert_as_on_cpu(scatter, places, np.ones_like(places), np.zeros(2, int))[-1].tolist() == [50_000] * 2
    )
    terms = np.zeros_like(places)
    terms[[10, 5000, 90_000]] = MAX, MAX, -MAX
    assert_as_on_cpu(scatter, places, terms, np.zeros(2, int))


def test_a_scatter_of_several_terms():
    @sf.kernel
    def chained(places, table):
        for i in sf.prange(len(places)):
            table[places[i]] = table[places[i]] - places[i] + 2

    assert assert_as_on_cpu(chained, np.arange(999) % 3, np.zeros(3, int))[-1].tolist() == [666, 333, 0]


@pytest.mark.parametrize("dtype", ["int16", "int64", "uint64"])
def test_a_scatter_that_is_unrolled_loses_no_update(dtype):
    @sf.kernel
    def three(x, least, most, any_bits, all_bits, total):
        for i in sf.prange(3):
            least[0] = min(least[0], x[i])
            most[0] = max(most[0], x[i])
            any_bits[0] |= x[i]
            all_bits[0] &= x[i]
            total[0] += x[i]

    top = int(np.iinfo(dtype).max) // 2 + 1
    tables = [np.array([start], dtype) for start in (9, 0, 0, 255, 0)]
    found = assert_as_on_cpu(three, np.array([3, top + 9, 5], dtype), *tables)[-5:]
    assert [table.item() for table in found] == [3, top + 9, top + 15, 1, top + 17]


def test_a_scatter_whose_inner_loops_are_launched_loses_no_update():
    @sf.kernel
    def of_rows(x, most, totals):
        for i in sf.prange(len(x)):
            total = 0
            for j in sf.prange(x.shape[1]):
                total += x[i, j]
            most[0] = max(most[0], total)
            totals[0] += total

    x = np.repeat(np.array([[3], [1]], np.int8), 2**21, axis=1)
    most, totals = assert_as_on_cpu(of_rows, x, np.zeros(1, int), np.zeros(5000, int))[-2:]
    assert (most[0], totals[0]) == (3 * 2**21, 4 * 2**21)


def test_a_float_scatter_is_accurate_and_the_same_every_time():
    places, terms = np.arange(70_000) % 3, sample("float64", 70_000)
    tables = np.zeros((2, 3))
    for seed, table in enumerate(tables):
        with any_shape(seed):
            scatter(places, terms, table)
    assert_same_bits(*tables)
    np.testing.assert_allclose(
        tables[0], [terms[k::3].sum(dtype=np.longdouble) for k in range(3)], rtol=1e-13
    )


@sf.kernel
def rows_with_scratch(a, width):
    for i in sf.prange(len(a)):
        spare = np.zeros(width)
        spare[: a.shape[1]] = a[i]
        a[i] += spare[: a.shape[1]][::-1]


def test_scratch_arrays_that_outgrow_their_arena():
    for seed in range(3):
        with any_shape(seed):
            assert_as_on_cpu(rows_with_scratch, sample("float64", (40, 7)), 5000)


def branching(v):
    if v < 0:
        return v
    return 0.0


@pytest.mark.parametrize(
    "fn", [lambda v: min(0.0, v), lambda v: max(-0.0, v), lambda v: max(0.0, v), branching]
)
def test_a_clamp_at_zero_keeps_pythons_sign(fn):
    x = np.tile([0.0, -0.0, np.nan, 1, -1], 20)
    assert_same_bits(assert_as_on_cpu(sf.map, fn, x)[0], np.array([fn(v) for v in x.tolist()]))
