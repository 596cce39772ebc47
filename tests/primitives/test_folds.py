import functools
import itertools
import operator
from typing import NamedTuple

import numpy as np
import pytest
from samples import FLOATS, INTEGERS, MAX, SIZES, assert_same_bits, layouts, on_every_schedule, sample

import surefold as sf
from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import For
from surefold.ir.walk import walk

INTEGER_FOLDS = [
    operator.xor,
    max,
    lambda a, b: a & (b | 0x70F),
    lambda a, b: a + b * b if b > 0 else a,
    lambda a, b: a - b,
    lambda a, b: b if b % 7 == 0 else a,
    lambda a, b: (a * 31 + b) % 1_000_003,
    lambda a, b: (a * 0x100000001B3 + b) & 0xFFFFFFFFFFFFFFFF,
]
FLOAT_FOLDS = [
    min,
    lambda a, b: max(b, a),
    lambda a, b: a if a <= b else b,
    lambda a, b: b if b >= a else a,
    lambda a, b: a + b * b,
]


@pytest.mark.parametrize("fn", INTEGER_FOLDS)
def test_integer_folds_are_python_s(fn):
    for size in (0, 1, 70, 20_001):
        x = sample("int16", size, size)
        assert on_every_schedule(lambda x=x: sf.reduce(fn, x, -5)) == functools.reduce(fn, x.tolist(), -5)


@pytest.mark.parametrize("fn", FLOAT_FOLDS)
def test_float_folds_keep_the_order_of_nan_and_zeros(fn):
    rng = np.random.default_rng(0)
    for choices in ([0.0, -0.0], [0.0, -0.0, 1.0], [-0.0, -1.0, 0.0], [np.nan, *range(300)], [0.1, 1e9]):
        for size in (5, 100, 9001):
            x, start = rng.choice(choices, size), float(rng.choice(choices))
            actual = on_every_schedule(lambda x=x, start=start: sf.reduce(fn, x, start))
            assert_same_bits(float(actual), functools.reduce(fn, x.tolist(), start))


def compose(f, g):
    return f[0] * g[0] % 1009, (f[1] * g[0] + g[1]) % 1009


@pytest.mark.parametrize("associative", [False, True])
def test_a_fold_of_tuples_keeps_its_order(associative):
    a, b = np.random.default_rng(0).integers(1, 1009, (2, 30_000))
    actual = on_every_schedule(lambda: sf.reduce(compose, (a, b), (3, 4), associative=associative))
    assert actual == functools.reduce(compose, zip(a.tolist(), b.tolist(), strict=True), (3, 4))


class Line(NamedTuple):
    slope: int
    height: int


@pytest.mark.parametrize("associative", [False, True])
def test_the_state_may_be_a_named_tuple(associative):
    def step(line, pair):
        return Line(*compose((line.slope, line.height), pair))

    a, b = np.random.default_rng(0).integers(1, 1009, (2, 10_000))
    actual = sf.reduce(step, (a, b), Line(3, 4), associative=associative)
    assert (
        actual.height == functools.reduce(step, zip(a.tolist(), b.tolist(), strict=True), Line(3, 4)).height
    )


def test_state_and_elements_may_differ():
    x = sample("float64", 1000)
    count, least = sf.reduce(lambda s, v: (s[0] + (v > 0), min(s[1], v)), x, (0, np.inf))
    assert (count, least) == ((x > 0).sum(), x.min())


def test_an_overflow_that_only_regrouping_meets_is_not_raised():
    x = np.full(20_000, 3)
    x[0] = 0
    assert sf.reduce(operator.mul, x, 1, associative=True) == 0
    assert not sf.scan(operator.mul, x, associative=True).any()


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_cumsum_raises_exactly_when_a_prefix_does_not_fit(dtype):
    limits = np.iinfo(np.cumsum(np.zeros(1, dtype)).dtype)
    for size, small in itertools.product(SIZES, (False, True)):
        x = sample(dtype, size, size, small)
        expected = list(itertools.accumulate(map(int, x.tolist())))
        bad = [i for i, value in enumerate(expected) if not limits.min <= value <= limits.max]
        if bad:
            with pytest.raises(OverflowError, match=rf"element {bad[0]}\b"):
                on_every_schedule(lambda x=x: sf.cumsum(x))
        else:
            assert_same_bits(on_every_schedule(lambda x=x: sf.cumsum(x)), np.array(expected, limits.dtype))


def test_cumsum_near_the_limit():
    x = np.r_[MAX - 15_000, np.ones(15_000, np.int64)]
    assert sf.cumsum(x)[-1] == MAX
    assert sf.cumsum(np.r_[x, x[1:]], dtype=np.uint64)[-1] == MAX + 15_000
    with pytest.raises(OverflowError, match=r"element 15001\b"):
        sf.cumsum(np.r_[x, x[1:]])


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_cumsum_has_a_fixed_grouping_and_never_decreases(dtype):
    for size in SIZES[:-1] + [13_000]:
        x = np.abs(sample(dtype, size, size))
        with sf.options(device="python"):
            expected = sf.cumsum(x)
        np.testing.assert_allclose(
            expected, np.cumsum(x, dtype=np.longdouble), rtol=100 * np.finfo(dtype).eps
        )
        assert (np.diff(expected) >= 0).all()
        for y in layouts(x):
            assert_same_bits(on_every_schedule(lambda y=y: sf.cumsum(y)), expected)


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_cumsum_along_an_axis(axis):
    x = sample("int32", (5, 9, 600))
    for y in (x, np.asfortranarray(x)):
        assert_same_bits(on_every_schedule(lambda y=y: sf.cumsum(y, axis=axis)), np.cumsum(x, axis=axis))


@pytest.mark.parametrize("fn", [max, operator.xor, lambda a, b: b if b > 0 else a, lambda a, b: (a + b) // 2])
def test_scans_are_python_s(fn):
    for size in (1, 2, 100, 4097, 20_001):
        x = sample("int32", size, size)
        expected = np.array(list(itertools.accumulate(x.tolist(), fn)), np.int32)
        assert_same_bits(on_every_schedule(lambda x=x: sf.scan(fn, x)), expected)


def lesser_pair(a, b):
    return a if a[0] <= b[0] else b


def test_a_fold_that_only_nan_could_spoil_is_regrouped_until_it_meets_one():
    values, places = sample("float64", 20_000), np.arange(20_000)
    least = sf.kernel(lambda x, k: sf.reduce(lesser_pair, (x, k), (np.inf, -1)))
    program, _ = pipeline.analyse(Inputs(least.py_func, (values, places)))
    assert any(isinstance(node, For) and node.schedule.threaded for node in walk(program.body))
    for nan_at in ([], [0], [4096], [9000, 19_999]):
        x = values.copy()
        x[nan_at] = np.nan
        expected = functools.reduce(lesser_pair, zip(x.tolist(), range(len(x)), strict=True), (np.inf, -1))
        assert on_every_schedule(lambda x=x: least(x, places))[1] == expected[1]
        expected = np.array(list(itertools.accumulate(x.tolist(), max)))
        assert_same_bits(on_every_schedule(lambda x=x: sf.scan(max, x)), expected)


@pytest.mark.parametrize("dtype", ["int16", "uint32", "uint64"])
def test_cumsum_into_a_narrow_or_unsigned_dtype(dtype):
    x = np.tile(np.int16([3, -2, -1, 0]), 5000)
    assert_same_bits(on_every_schedule(lambda: sf.cumsum(x, dtype=dtype)), np.cumsum(x).astype(dtype))
    x[12_003] = -(2**15)
    x[12_006] = -2
    with pytest.raises(OverflowError, match=rf"element {12_006 if dtype == 'int16' else 12_003}\b"):
        on_every_schedule(lambda: sf.cumsum(x, dtype=dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_cumsum_keeps_negative_zeros_and_infinities(dtype):
    x = np.full(100, -0.0, dtype)
    for place in range(40, 48):
        y = np.where(np.arange(100) == place, np.inf, x)
        assert_same_bits(sf.cumsum(y), np.cumsum(y))
