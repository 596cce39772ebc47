"""`vectorize` and `guvectorize`, against Numba's own where it is installed."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import surefold as sf
from surefold import numba as ours

X = np.arange(6).reshape(2, 3)


def _typed(nb):
    @nb.vectorize(["i4(i4, i4)", nb.float32(nb.float32, nb.float32), "f8(f8, f8)"], identity=1)
    def ratio(a, b):
        return 3 * a / b

    small, single = X.astype("i1") + 1, X.astype("f4") + 1
    calls = ratio(small, 2), ratio(single, 0.1), ratio(X, 7), ratio(small, small, dtype="f8")
    return *calls, ratio.reduce(single, axis=(0, 1)), ratio.types, ratio.nin, ratio.nargs, ratio.identity


def _dynamic(nb):
    @nb.vectorize
    def product(a, b):
        return a * b

    return product(X.astype("i1"), X.astype("i1")), product(2.0, 3.0), product(X, 3), product.types


def _generalised(nb):
    @nb.guvectorize([(nb.float32[:], nb.int64[:], nb.float32[:])], "(n),()->()", target="parallel")
    def power_sum(x, power, out):
        out[0] = 0
        for value in x:
            out[0] += value ** power[0]

    small = X.astype("i1")
    return power_sum(small, 2), power_sum(small, [1, 2, 3], axis=0), power_sum.types, power_sum.signature


def _written(nb):
    @nb.guvectorize(["void(f8[:], f8[:])"], "(n)->(n)", writable_args=(0,))
    def drain(x, out):
        for i in range(len(x)):
            out[i], x[i] = x[i], 0

    @nb.guvectorize("(n),(m)")
    def tally(x, bins):
        bins[0] = 2 * bins[0] + x[0]

    single, bins = X.astype("f4"), np.ones(2)
    return drain(single), single, tally(X, bins), bins


@pytest.mark.parametrize("program", [_typed, _dynamic, _generalised, _written])
def test_it_agrees_with_numba(program):
    for found, expected in zip(program(ours), program(pytest.importorskip("numba")), strict=True):
        assert_array_equal(found, expected, strict=True)


@ours.vectorize(["u1(u1)"])
def halved(a):
    return (a + 255) // 2 + a // 255


def test_compiled_code_calls_it():
    assert ours.njit(lambda x: halved(x).sum())(X.astype("u1")) == ((X + 255) // 2).sum()
    assert pickle.loads(pickle.dumps(halved)) is halved


def test_it_raises_where_numba_wraps():
    with pytest.raises(OverflowError):
        halved(np.uint8(255))


def test_bad_declarations_and_calls_are_refused():
    with pytest.raises(TypeError, match="not supported for the input types"):
        halved(X)
    with pytest.raises(TypeError, match="type and shape signature mismatch for arg #1"):
        ours.guvectorize(["void(f8, f8[:])"], "(n)->()")(lambda x, out: None)
    with pytest.raises(TypeError, match="Too few arguments"):
        ours.guvectorize("(n)->()")(lambda x, out: None)(X)
    with pytest.raises(sf.CompileError, match="python"), sf.options(device="python"):
        halved(np.uint8(1))
