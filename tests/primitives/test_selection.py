import numpy as np
import pytest
from samples import MAX, SIZES, assert_same_bits, layouts, on_every_schedule, sample

import surefold as sf


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "uint64", "float32", "float64"])
def test_filter_is_stable(dtype):
    for size in [*SIZES, 1_200_000]:
        x = sample(dtype, size, size)
        for cut in np.sort(x)[[0, size // 100, size // 2, -1]]:
            assert_same_bits(
                on_every_schedule(lambda x=x, cut=cut: sf.filter(lambda v: v <= cut, x)), x[x <= cut]
            )


@pytest.mark.parametrize("dtype", ["bool", "int32", "complex64"])
def test_filter_goes_in_row_major_order(dtype):
    x = sample(dtype, (130, 71), small=True)
    for y in layouts(x):
        assert_same_bits(sf.filter(lambda v: abs(v) > 0.5, y), x[abs(x) > 0.5])


def test_a_fused_map_sees_only_what_was_kept():
    @sf.kernel
    def shares(x):
        return sf.map(lambda v: 1000 // v, sf.filter(lambda v: v != 0, x))

    x = sample("int32", 10_000, small=True)
    assert_same_bits(on_every_schedule(lambda: shares(x)), 1000 // x[x != 0])


def test_map_broadcasts():
    for shapes in [((5, 1), (70,)), ((300, 3), (3,)), ((2, 1, 40), (7, 1)), ((), (9,)), ((1,), (90,))]:
        a, b = (sample("int32", shape, small=True) for shape in shapes)
        assert_same_bits(on_every_schedule(lambda a=a, b=b: sf.map(lambda u, v: u * v - 1, a, b)), a * b - 1)
    with pytest.raises(ValueError, match="broadcast"):
        sf.map(lambda u, v: u + v, np.zeros(3), np.zeros(4))


def test_an_error_does_not_depend_on_the_layout():
    x = np.ones((90, 80), np.int8)
    x[50, 3], x[2, 70] = 100, 101
    for y in layouts(x):
        with pytest.raises(OverflowError, match=r"202.*element 230\b"):
            on_every_schedule(lambda y=y: sf.map(lambda v: v + v, y))


def test_fill_and_map_rows():
    def number(i, row):
        row[:] = row * i

    for x in layouts(np.zeros((50, 40), np.int16)):
        assert sf.fill(x, 3) is x and sf.map_rows(number, x) is x
        assert (x == 3 * np.arange(50)[:, None]).all()
    with pytest.raises(OverflowError):
        sf.fill(x, 2**15)
    assert (sf.map_rows(lambda i, row: row[::-1], np.arange(6).reshape(2, 3)) == [[2, 1, 0], [5, 4, 3]]).all()


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "uint64"])
def test_bincount(dtype):
    for size in (0, 1, 1001, 100_003):
        x = np.random.default_rng(size).integers(0, 200, size)
        for values in (x, np.sort(x), np.r_[x, 70_000]):
            y = values.astype(dtype)
            assert_same_bits(
                on_every_schedule(lambda y=y: sf.bincount(y, minlength=5)),
                np.bincount(y.astype(int), minlength=5),
            )


def test_bincount_weights():
    x = np.arange(100_000) % 3
    floats, integers = sample("float32", len(x)), sample("int32", len(x))
    np.testing.assert_allclose(
        on_every_schedule(lambda: sf.bincount(x, floats)), np.bincount(x, floats), strict=True
    )
    assert sf.bincount(x, integers).tolist() == [sum(integers[k::3].tolist()) for k in range(3)]
    assert sf.bincount([0, 0, 0], [MAX, MAX, -MAX]).tolist() == [MAX]
    with pytest.raises(OverflowError):
        sf.bincount([0, 0], [MAX, 1])


def test_bincount_refuses_what_it_cannot_count():
    with pytest.raises(ValueError, match="negative"):
        sf.bincount(np.r_[np.zeros(10_000, int), -1])
    with pytest.raises(TypeError, match="integers"):
        sf.bincount(np.zeros(3))


@pytest.mark.parametrize("top", [5, 2999, 3000, 9000, 10**6])
def test_bincount_meets_its_largest_value_late(top):
    x = np.random.default_rng(top).integers(0, min(top, 100), 75_001)
    x[-3], weights = top, sample("float64", len(x))
    assert_same_bits(on_every_schedule(lambda: sf.bincount(x)), np.bincount(x))
    sums = on_every_schedule(lambda: sf.bincount(x, weights))
    np.testing.assert_allclose(sums, np.bincount(x, weights), rtol=1e-9)
    x[-2] = -4
    with pytest.raises(ValueError, match="negative value -4"):
        sf.bincount(x)


@pytest.mark.cpu_only
def test_float_weights_are_grouped_as_on_the_python_device():
    x, weights = np.random.default_rng(0).integers(0, 9, 25_000), sample("float64", 25_000)
    with sf.options(device="python"):
        expected = sf.bincount(x, weights)
    assert_same_bits(sf.bincount(x, weights), expected)
