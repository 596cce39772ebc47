"""Integer work that is done in fewer bits than it might need, at the values where that stops being enough."""

import numpy as np
import pytest
from fuzz.agreement import assert_agree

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
