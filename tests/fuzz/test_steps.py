"""Vector steps that meet one awkward lane, and are abandoned for scalar code."""

import itertools

import numpy as np
import pytest

import surefold as sf
from fuzz.variants import Variant

WIDTHS = ["eager", "256", "512"]


def added(a, b, out):
    for i in sf.prange(len(out)):
        out[i] = a[i] + b[i]


def subtracted(a, b, out):
    for i in sf.prange(len(out)):
        out[i] = a[i] - b[i]


@pytest.mark.parametrize("variant", WIDTHS)
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(("function", "sign"), [(added, 1), (subtracted, -1)])
def test_overflow_in_one_lane_for_every_pair_of_signs(function, sign, dtype, variant):
    compiled, limits = Variant(function, variant).builtin(), np.iinfo(dtype)
    for first, second in itertools.product([limits.min, -1, 0, 1, limits.max], repeat=2):
        a, b, out = np.zeros((3, 256), dtype)
        a[70], b[70] = first, second
        if limits.min <= first + sign * second <= limits.max:
            compiled(a, b, out)
            assert out[70] == first + sign * second
        else:
            with pytest.raises(OverflowError, match=r"i = 70\b"):
                compiled(a, b, out)


def counted_then_multiplied(x, out):
    count = 0
    for i in sf.prange(len(x)):
        count += x[i] & 1
        out[i] = x[i] * x[i]
    return count


@pytest.mark.parametrize("variant", WIDTHS)
def test_an_abandoned_step_leaves_no_trace_in_a_sum(variant):
    x = np.ones(256, np.int64)
    x[70] = 2**31 + 1  # Lanes multiply only 32 bits.
    compiled = Variant(counted_then_multiplied, variant)
    assert compiled.builtin()(x, np.zeros_like(x)) == 256 and compiled.has_lanes
