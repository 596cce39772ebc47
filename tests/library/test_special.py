"""`scipy.special`'s ufuncs against SciPy."""

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import surefold as sf
from surefold.library.registry.special import NAMES
from surefold.support import compiler_options

SIZES = np.concatenate([np.logspace(-300, 300, 41), np.logspace(-3, 3, 200), 1 - np.logspace(-16, -1, 30)])
POINTS = np.concatenate([SIZES, -SIZES, [0, -0.0, 0.5, 0.5 + 1e-9, 1, -1, 2, -3, np.inf, -np.inf, np.nan]])


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("name", NAMES)
def test_values_agree(name):
    function = getattr(scipy.special, name)
    operands = (POINTS,) if function.nin == 1 else np.broadcast_arrays(POINTS[::-2, None], POINTS)
    with compiler_options.using(optimise=False):
        found = sf.kernel(lambda *x: function(*x))(*map(np.array, operands))
    # SciPy loses digits in the normal distribution's tails, and near the zeros of gammaln.
    absolute = 1e-15 if name == "gammaln" else 1e-306
    assert_allclose(found, function(*operands), rtol=3e-13, atol=absolute, strict=True)


def test_dtypes_numbers_and_out_are_scipys():
    def calls(x, k, out):
        scipy.special.expit(x, out)
        return scipy.special.xlogy(2, x), scipy.special.erf(k), scipy.special.erf(k[1] + 0.5), out

    arguments = np.float32([0.5, 2]), np.int8([0, 1]), np.zeros(2)
    for found, expected in zip(sf.kernel(calls)(*arguments), calls(*arguments[:2], np.zeros(2)), strict=True):
        assert_allclose(found, expected, rtol=1e-6, strict=True)


def test_a_function_is_known_by_identity_and_not_by_its_name(monkeypatch):
    monkeypatch.setattr(scipy.special, "erf", scipy.special.erfc)
    assert sf.kernel(lambda x: scipy.special.erf(x))(0.0) == 1
    monkeypatch.setattr(scipy.special, "erf", scipy.special.j0)
    with pytest.raises(sf.CompileError, match="cannot call"):
        sf.kernel(lambda x: scipy.special.erf(x) + 0)(0.0)


def test_a_complex_argument_is_refused():
    with pytest.raises(sf.CompileError, match="argument of erf"):
        sf.kernel(lambda z: scipy.special.erf(z))(1j)
