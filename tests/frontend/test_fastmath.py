"""`fastmath` rounds by rules of syntax, so every device gives the same bits."""

import functools
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from fuzz.agreement import assert_agree

import surefold as sf

rng = np.random.default_rng(0)
fast = functools.partial(sf.kernel, fastmath=True)
A, B, LOST = 1 + 2**-30, 1 - 2**-30, -(2**-60)  # Their product rounds to one.
DEVICES = pytest.mark.parametrize("device", ["python", "cpu"])


def residual(a, b):
    return a * b - 1


def forms(a, b, out):
    total = -1
    total += a * b
    out[0] = 1
    out[0] -= a * b
    out[1:] = -1
    out[1:] += a * np.full(2, b)
    named = a * b
    return a * b - 1, 1 - a * b, total, a**2 - (1 + 2**-29), named - 1, residual(a, b), 3 * 2**60 + 1


@DEVICES
def test_a_product_that_is_written_in_a_sum_is_not_rounded(device):
    out = np.zeros(3)
    assert fast(forms, device=device)(A, B, out) == (LOST, -LOST, LOST, -LOST, 0, LOST, 3 * 2**60 + 1)
    assert list(out) == [-LOST, LOST, LOST]


@DEVICES
def test_a_kernel_keeps_its_own_rules_when_another_calls_it(device):
    exact, quick = sf.kernel(residual), fast(residual)
    assert fast(lambda: (exact(A, B), residual(A, B)), device=device)() == (0, LOST)
    calls = sf.kernel(lambda function: (function(A, B), residual(A, B)), device=device)
    assert [calls(quick), calls(exact), calls(residual)] == [(LOST, 0), (0, 0), (0, 0)]


def test_the_option_survives_pickling_and_only_that():
    kernel = pickle.loads(pickle.dumps(fast(residual)))
    assert kernel(A, B) == LOST and "fastmath=True" in repr(kernel)
    assert sf.kernel(kernel)(A, B) == 0


def ranged(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


def test_a_range_loop_sums_as_a_prange_does():
    x = rng.normal(size=1000)
    assert fast(ranged)(x) == sf.sum(x) != ranged(x)
    (loop,) = fast(ranged).explain(x).loops
    assert loop.lanes > 1 and "its sum into total is regrouped" in str(loop)


def sums(x, table, out):
    dot, squares, count, level, rows = 0, np.float32(0), 0, 0.0, np.float32(0)
    for i in range(1, len(x), 2):
        if x[i] > -1:
            dot = x[i] * x[i - 1] + dot - 2 * x[i]
        squares += x[i] ** 2
        count += i * 2
        level = 0.5 * level + x[i] / len(x)
    for row in table:
        rows += row * 3
    energy = 0.0
    for i in sf.prange(len(table)):
        for v in table[i]:
            energy -= v * v
        for j in range(len(out)):
            total = 0.0
            for k in range(table.shape[1]):
                total += table[i, k] * table[j, k]
            out[i, j] = total / x[i]
    out /= 7
    return dot, squares, count, level, energy, rows, (2 * x[x > 0] - x[0]).sum(), table / 3 - x[:19] * x[0]


def test_every_device_and_width_agrees():
    dtype = np.float32  # With Python's floats beside it, both widths occur.
    x, table = rng.normal(size=600).astype(dtype), rng.normal(size=(9, 19)).astype(dtype)
    assert_agree(fast(sums).py_func, x, table, np.zeros((9, 9), dtype), variants=("quick-eager", "emulator"))


@DEVICES
def test_a_reciprocal_keeps_infinities_and_nans(device):
    scaled = fast(lambda x, by: x / by, device=device)
    x = np.array([0, -0.0, 5e-324, 49, -np.inf, np.nan])
    assert scaled(x, 49.0)[3] == 49 * (1 / 49) != 1
    with np.errstate(all="ignore"):
        for by in (0.0, -0.0, 5e-324, 2.0**1023, np.inf, np.nan):
            assert repr(scaled(x, by).tolist()) == repr((x / by).tolist())


def test_a_fused_scatter_is_still_parallel():
    def moments(keys, x, out):
        for i in sf.prange(len(x)):
            out[keys[i]] -= x[i] * x[i]

    keys, x, out = rng.integers(0, 5, 50_000), rng.normal(size=50_000), np.zeros(5)
    assert fast(moments).explain(keys, x, out).loops[0].parallel
    fast(moments)(keys, x, out)
    np.testing.assert_allclose(-out, np.bincount(keys, x * x))


def test_numbas_option_and_flags_are_followed():
    numba = pytest.importorskip("numba")
    options = {True: LOST, False: 0, ("contract",): LOST, ("nsz", "arcp"): 0}
    for option, expected in options.items():
        declared = numba.njit(fastmath=set(option) if type(option) is tuple else option)(residual)
        assert sf.kernel(declared)(A, B) == sf.kernel(lambda f: f(A, B))(declared) == expected


@DEVICES
def test_fma_rounds_once_in_the_promoted_type(device):
    fused = sf.kernel(lambda a, b, c: sf.fma(a, b, c), device=device)
    a, b = rng.normal(size=(2, 20)).astype(np.float32)
    errors = [
        Fraction(float(x)) * Fraction(float(y)) - Fraction(float(x * y)) for x, y in zip(a, b, strict=True)
    ]
    np.testing.assert_array_equal(fused(a, b, -(a * b)), np.array(errors, np.float32), strict=True)
    assert fused(A, B, -1) == sf.fma(A, B, -1) == LOST
    assert repr(fused(2, 3, 4)) == "10.0"
    with pytest.raises(TypeError, match="real number"):
        fused(1j, 1, 1)


@DEVICES
@pytest.mark.skipif(not hasattr(math, "fma"), reason="it came with Python 3.13")
def test_math_fma(device):
    assert sf.kernel(lambda a, b: math.fma(a, b, -1), device=device)(A, B) == LOST
