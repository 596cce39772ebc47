import math
import warnings

import numpy as np
import pytest
from samples import FLOATS, INTEGERS, MAX, SIZES, assert_same_bits, layouts, on_every_schedule, sample

import surefold as sf

SHAPES = [(1, 1), (3, 70), (70, 3), (33, 33), (530, 41), (17, 2100), (370, 512)]


def on_python(call):
    with sf.options(device="python"):
        return call()


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_integer_reductions_match_python(dtype):
    for size in SIZES:
        x = sample(dtype, size, size)
        values = x.tolist()
        assert on_every_schedule(lambda x=x: sf.sum(x)) == sum(values)
        assert_same_bits(on_every_schedule(lambda x=x: sf.min(x)), x.min())
        assert on_every_schedule(lambda x=x: sf.argmax(x)) == values.index(max(values))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_sums_are_the_fixed_tree(dtype):
    for size in SIZES:
        x = sample(dtype, size, size)
        expected = on_python(lambda x=x: sf.sum(x))
        assert abs(expected - math.fsum(x.tolist())) <= 8 * np.finfo(dtype).eps * np.abs(x).sum()
        for y in layouts(x):
            assert_same_bits(on_every_schedule(lambda y=y: sf.sum(y)), expected)


@pytest.mark.parametrize(("dtype", "axis"), [("float32", 0), ("float64", 1), ("float32", None)])
def test_a_float_sum_along_an_axis_is_each_line_s_sum(dtype, axis):
    for shape in SHAPES:
        x = sample(dtype, shape)
        lines = [x.ravel()] if axis is None else np.moveaxis(x, axis, 1).copy()
        expected = np.array([sf.sum(line) for line in lines])
        for y in layouts(x):
            assert_same_bits(np.atleast_1d(on_every_schedule(lambda y=y: sf.sum(y, axis=axis))), expected)


@pytest.mark.parametrize(
    ("name", "dtype"), [("sum", "uint8"), ("sum", "int32"), ("max", "int16"), ("argmin", "float32")]
)
@pytest.mark.parametrize("axis", [0, 1])
def test_exact_reductions_along_an_axis(name, dtype, axis):
    for shape in SHAPES:
        x = sample(dtype, shape)
        for y in (x, np.asfortranarray(x)):
            assert_same_bits(
                on_every_schedule(lambda y=y: getattr(sf, name)(y, axis)), getattr(np, name)(x, axis)
            )


def test_a_sum_along_an_axis_is_checked_at_its_end():
    x = np.zeros((40, 50), np.int64)
    x[:3, 7] = MAX, MAX, -MAX
    assert sf.sum(x, axis=0)[7] == MAX
    x[30, [7, 9]] = 1
    with pytest.raises(OverflowError, match=r"element 7\b"):
        sf.sum(x, axis=0)


NAMES = [
    "sum",
    "min",
    "max",
    "mean",
    "prod",
    "any",
    "all",
    "argmin",
    "argmax",
    "nansum",
    "nanmin",
    "nanmax",
    "nanmean",
]


@pytest.mark.parametrize("name", NAMES)
def test_every_reduction_is_numpy_s(name):
    floats = np.random.default_rng(1).random((4, 19, 5)) + 0.5
    floats[1, :, 2], floats[2, 3], floats[0, 0] = np.nan, np.nan, 0
    integers = sample("int16", (4, 3, 2), small=True) // 20
    several = 2 if "arg" in name else (0, -1)
    for x, axis, keepdims in [
        (floats, None, False),
        (floats, 1, True),
        (integers, several, False),
        (integers, None, True),
    ]:
        with warnings.catch_warnings(action="ignore"):
            expected = getattr(np, name)(x, axis=axis, keepdims=keepdims)
        actual = getattr(sf, name)(x, axis=axis, keepdims=keepdims)
        np.testing.assert_allclose(actual, expected, rtol=1e-12, strict=True)


def test_complex_sums_and_means():
    x = sample("complex64", (300, 40))
    np.testing.assert_allclose(sf.sum(x), x.sum(dtype=complex), rtol=1e-5)
    np.testing.assert_allclose(sf.mean(x, axis=0), x.mean(axis=0), rtol=1e-3, strict=True)


@pytest.mark.parametrize(
    ("name", "axis"),
    [("max", None), ("min", 0), ("argmax", 1), ("argmin", None), ("nanmin", 1), ("nanmax", None)],
)
def test_complex_numbers_are_ordered_as_in_numpy(name, axis):
    x = np.random.default_rng(0).integers(-3, 3, (9, 14)).astype(float).view(complex)
    spoilt = x.copy()
    spoilt[[0, 4], [0, 3]] = complex(9, np.nan), complex(np.nan, -9)
    for y in (x, spoilt):
        assert_same_bits(getattr(sf, name)(y, axis), getattr(np, name)(y, axis))


def test_the_mean_of_integers_comes_from_their_exact_sum():
    for size in (3, 1001):
        x = sample("uint64", size)
        assert sf.mean(x) == float(sum(x.tolist())) / size


def test_any_and_all_find_one_element_anywhere():
    for place in (0, 4095, 4096, 39_999):
        x = np.zeros(40_000, bool)
        assert not sf.any(x) and sf.all(~x)
        x[place] = True
        assert sf.any(x) and not sf.all(~x)


def test_zeros_have_an_order():
    x = np.tile([0.0, -0.0], 100)
    assert np.signbit(sf.min(x)) and not np.signbit(sf.max(x)) and sf.argmin(x) == 0


def test_a_zero_anywhere_makes_an_integer_product_zero():
    assert sf.prod(np.array([1, 2, MAX, 5, 0])) == 0


def test_any_and_all_along_long_rows():
    x = np.zeros((5, 6000), bool)
    x[[0, 1, 3], [0, 300, 5999]] = True
    assert_same_bits(sf.any(x, axis=1), x.any(axis=1))
    assert_same_bits(sf.min(~x, axis=1, keepdims=True), (~x).min(axis=1, keepdims=True))


def test_argmax_finds_the_first_nan():
    for place in (0, 255, 256, 9000):
        x = sample("float32", 20_000)
        x[[place, 15_000]] = np.nan
        assert sf.argmax(x) == place
