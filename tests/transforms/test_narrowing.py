"""Integer work that is done in fewer bits than it might need, at the values where that stops being enough."""

import numpy as np
import pytest
from fuzz.agreement import assert_agree
from fuzz.outcomes import difference
from fuzz.variants import Variant

import surefold as sf

RNG = np.random.default_rng(8)
VARIANTS = ("default", "eager", "256")


@pytest.mark.parametrize("lowest", [97, 32, 31])
def test_a_test_bounds_the_value_that_it_chooses(lowest):
    def shifted(text, out):
        for i in sf.prange(len(text)):
            c = text[i]
            out[i] = c - 32 if lowest <= c <= 122 else 2 * c + 1 if c < 128 else c

    assert_agree(shifted, np.arange(256, dtype=np.uint8), np.zeros(256, np.uint8), variants=VARIANTS)


@pytest.mark.parametrize("first", [0, -50, 2**31 - 50, -(2**31) - 50])
@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint32, np.int64])
def test_elements_times_their_positions(first, dtype):
    def moment(x, first):
        total = 0
        for i in sf.prange(first, first + len(x)):
            total += i * x[i - first]
        return total

    x = RNG.integers(max(np.iinfo(dtype).min, -(2**31)), min(np.iinfo(dtype).max, 2**31 + 2**26), 150)
    assert_agree(moment, x.astype(dtype), first, variants=VARIANTS)


@pytest.mark.parametrize("bits", [9, 32, 33])
def test_bits_in_reverse(bits):
    def reverse(x, out):
        for i in sf.prange(len(x)):
            v, made = x[i], 0
            for _ in range(bits):
                made = made << 1 | v & 1
                v >>= 1
            out[i] = made

    assert_agree(reverse, RNG.integers(-(2**40), 2**40, 70), np.zeros(70, np.int64), variants=VARIANTS)


def test_remainders_of_products_on_both_sides_of_64_bits():
    factors = [0, 1, 2**32 - 1, 2**32, 2**32 + 1, -(2**32), -(2**32) - 1, 2**63 - 1, -(2**63)]
    a, b = np.array(factors)[:, None], np.array(factors)
    for modulus in (1_000_000_007, 2**61 - 1):
        expected = [[u * v % modulus for v in factors] for u in factors]
        assert sf.map(lambda u, v, m: u * v % m, a, b, np.array(modulus)).tolist() == expected
    assert sf.map(lambda u, v: u * v % 97, a, b).tolist() == [[u * v % 97 for v in factors] for u in factors]


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
def test_one_test_serves_a_chain_of_operations_with_constants(dtype):
    def scaled(x, out):
        for i in range(len(x)):
            out[i] = (x[i] - 2) * 10 + 1

    info, out = np.iinfo(dtype), np.zeros(200, dtype)
    lowest, highest = -((1 - info.min) // 10) + 2, (info.max - 1) // 10 + 2
    lanes = sf.kernel(scaled).explain(out.copy(), out).ir().partition("vector form")[2].partition("store")[0]
    assert lanes.count(" fit ") == 1
    scalar, vector = Variant(scaled, "scalar"), Variant(scaled, "default")
    for edge in (lowest - 1, lowest, highest, highest + 1):
        x = np.where(np.arange(200) == 70, edge, 5).astype(dtype)
        expected = scalar.outcome([x, out], [out])
        assert bool(expected.error) == (not lowest <= edge <= highest)
        assert not difference(vector.outcome([x, out], [out]), expected, same_words=True)
