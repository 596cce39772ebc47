"""Counter-based random numbers: published vectors, values that must never change, and statistics."""

import math
import pickle

import numpy as np
import pytest
import scipy.stats

import surefold as sf
from surefold.library.numbers import random as plain
from surefold.random import integers, normal, uniform

COUNTERS = np.arange(200_000)
RARE = 1e-4  # A test statistic less likely than this fails.
ONES = 2**64 - 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [  # The known answers published with Random123.
        ((0, 0, 0), (0x5F6FB709, 0x0D893F64, 0x4F121F81, 0x4F730A48)),
        ((ONES, ONES, ONES), (0x5207DDC2, 0x45165E59, 0x4D8EE751, 0x8C52F662)),
        (
            (0x299F31D0A4093822, 0x85A308D3243F6A88, 0x0370734413198A2E),
            (0x4DFCCABA, 0x190A87F0, 0xC47362BA, 0xB6B5242A),
        ),
    ],
)
def test_the_generator_is_philox(arguments, words):
    assert sf.kernel(plain.philox)(*arguments) == words


GOLDEN = [
    (uniform, (7,), 0.33274065130054764),
    (uniform, (7, 1), 0.003988983935542589),
    (uniform, (-1, 1099511627776, -5), 0.17512486797409366),
    (uniform, (18446744073709551615, 1, 2, 3, 4), 0.5985663135727861),
    (normal, (7, 1), 0.49032373912183447),
    (normal, (7, 1, 2, 3), 1.4249544302733248),
    (integers, (0, 1000, 7, 1), 253),
    (integers, (-4611686018427387904, 4611686018427387904, 7, 1), -2276937714063741416),
]


@pytest.mark.parametrize(("function", "arguments", "value"), GOLDEN)
def test_values_are_stable_across_releases(function, arguments, value):
    got = function(*arguments)
    assert got == value and type(got) is type(value)


def test_vector_code_agrees_with_cpython():
    counters = np.random.default_rng(0).integers(-(2**63), 2**63, 500)
    assert sf.map(lambda i: uniform(7, i, 3), counters).tolist() == [
        plain.uniform(7, i, 3) for i in counters.tolist()
    ]
    for low, high in [(-3, 4), (0, 2**32 - 1), (0, 2**32), (-(2**63), 2**63 - 1)]:
        got = sf.map(lambda i: integers(low, high, 7, i), counters)  # noqa: B023
        assert got.tolist() == [plain.integers(low, high, 7, i) for i in counters.tolist()]
    expected = [plain.normal(i, 1, 2, 3) for i in counters.tolist()]
    np.testing.assert_allclose(sf.map(lambda i: normal(i, 1, 2, 3), counters), expected, rtol=1e-15)


def test_the_type_of_a_counter_does_not_matter():
    expected = [uniform(7, i) for i in range(100)]
    for dtype in (np.int8, np.uint64):
        assert sf.map(lambda i: uniform(7, i), np.arange(100, dtype=dtype)).tolist() == expected


def test_draws_are_the_same_on_any_number_of_workers():
    def draws(workers):
        with sf.options(workers=workers, chunk_size=100):
            return sf.map(lambda i: normal(7, i), COUNTERS[:1000]).tobytes()

    assert draws(1) == draws(4)


def assert_independent(a, b):
    cells = np.bincount((a * 64).astype(int) * 64 + (b * 64).astype(int), minlength=64 * 64)
    assert RARE < scipy.stats.chisquare(cells).pvalue < 1 - RARE


@pytest.mark.parametrize(
    "draw",
    [
        lambda i: uniform(i),
        lambda i: uniform(0, i),
        lambda i: uniform(0, i << 40),
        lambda i: uniform(0, i, 0),
        lambda i: uniform(0, i, 0, 0, 0),
    ],
)
def test_uniform_along_each_argument(draw):
    u = sf.map(draw, COUNTERS)
    assert u.min() >= 0 and u.max() < 1 and len(np.unique(u)) == len(u)
    for digits in (u, u * 2**24 % 1, u * 2**47 % 1):
        assert_independent(digits[::2], digits[1::2])
        assert_independent(digits[1:-1:2], digits[2::2])
    assert scipy.stats.kstest(u, "uniform").pvalue > RARE


def test_flipping_any_input_bit_flips_each_output_bit_half_the_time():
    def flipped(i, bit, which):
        masks = [np.where(which == k, 1 << bit, 0) for k in range(3)]
        return sf.map(lambda s, a, b: int(uniform(s, a, b) * 2**53), masks[0], masks[1], i ^ masks[2])

    i, bit, which = np.meshgrid(np.arange(1000) * 3 + 2**20, np.arange(63), np.arange(3), indexing="ij")
    changes = flipped(i, bit, which) ^ flipped(i, bit, which + 3)
    counts = np.array([(changes >> k & 1).sum(axis=0) for k in range(53)])
    assert abs(counts - 500).max() < 6 * math.sqrt(250)


def test_streams_are_independent_of_each_other():
    u = sf.map(lambda i: uniform(5, i), COUNTERS)
    assert_independent(u, sf.map(lambda i: uniform(6, i), COUNTERS))
    assert_independent(u, sf.map(lambda i: uniform(5, 0, i), COUNTERS))
    assert_independent(u, sf.map(lambda i: integers(0, 64, 5, i), COUNTERS) / 64)
    assert_independent(u, scipy.stats.norm.cdf(sf.map(lambda i: normal(5, i), COUNTERS)))


def test_normal_has_the_right_body_and_tails():
    z = sf.map(lambda i: normal(11, i), np.arange(2_000_000))
    assert scipy.stats.kstest(z[:200_000], "norm").pvalue > RARE
    edges = np.array([-np.inf, *np.linspace(-4.25, 4.25, 35), np.inf])
    expected = len(z) * np.diff(scipy.stats.norm.cdf(edges))
    assert scipy.stats.chisquare(np.histogram(z, edges)[0], expected).pvalue > RARE


@pytest.mark.parametrize("count", [3, 3 * 2**30, 3 * 2**61])
def test_integers_have_no_bias_where_a_remainder_or_a_short_fraction_would(count):
    low = -(count // 3)
    offsets = sf.map(lambda i: integers(low, low + count, 3, i), COUNTERS) - low
    assert offsets.min() >= 0 and offsets.max() < count
    for classes in (offsets % 3, offsets // (count // 3)):
        assert scipy.stats.chisquare(np.bincount(classes, minlength=3)).pvalue > RARE


def test_bad_arguments():
    with pytest.raises(ValueError, match="low < high.*5 and 5"):
        integers(5, 5, 1, 2)
    for bad in (lambda: uniform(0.5, 1), lambda: integers(0, 2.5, 1), lambda: normal(1, np.arange(3))):
        with pytest.raises(TypeError, match="single integers.*sf.map"):
            bad()
    with pytest.raises(OverflowError):
        sf.map(lambda i: integers(-1, 2**64, 1, i), COUNTERS)


def test_integers_over_all_of_uint64():
    drawn = sf.map(lambda i: integers(0, 2**64, 1, i), COUNTERS, dtype=np.uint64)
    assert_independent((drawn >> 58) / 64, drawn % 64 / 64)


def test_the_functions_pickle():
    for function in (uniform, normal, integers):
        assert pickle.loads(pickle.dumps(function)) is function
