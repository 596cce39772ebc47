"""`np.mgrid` and the other objects that take subscripts, against NumPy."""

import numpy as np
import pytest
from library.differential import function_of
from numpy.testing import assert_array_equal

import surefold as sf
from surefold.support import compiler_options

OPERANDS = {"n": 3, "x": np.float32([0.5, 2])}


@pytest.mark.parametrize("device", ["cpu", "python"])
@pytest.mark.parametrize(
    "source",
    [
        "np.mgrid[0:n, -1:4:2], np.mgrid[:n], np.mgrid[0:1:5j]",
        "np.mgrid[0:1:0.3, -n:n:4j, 2:9:1j], *np.ogrid[:n, n:0:-0.5, n:0]",
        "np.r_[0, x, 1.5], np.r_[1:n, [7, 8], 0:1:3j], np.c_[x, x], np.c_[np.ones((2, 2)), x]",
    ],
)
def test_subscripts_agree_with_numpy(source, device):
    function = function_of(source, OPERANDS)
    with compiler_options.using(optimise=False):
        results = sf.kernel(function, device=device)(**OPERANDS)
    for found, expected in zip(results, function(**OPERANDS), strict=True):
        assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_ndarray_is_still_a_class(device):
    def call(x):
        return isinstance(np.ndarray((2, 3), x.dtype), np.ndarray), isinstance(x[0], np.ndarray | str)

    assert sf.kernel(call, device=device)(np.ones(1)) == (True, False)
