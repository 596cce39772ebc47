"""A costly operand is computed once, however often its elements are read."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import surefold as sf


@pytest.mark.parametrize(
    "function",
    [
        lambda x, places: np.exp(x)[places],
        lambda x, places: np.take(np.exp(x), places),
        lambda x, _: sliding_window_view(np.exp(x), 3)[:, 1] + 1,
    ],
)
def test_a_costly_operand_is_stored(function):
    kernel, args = sf.kernel(function), (np.linspace(0, 1, 9), np.array([8, -1, 0, 3, 3]))
    np.testing.assert_allclose(kernel(*args), function(*args), rtol=1e-14)
    assert kernel.explain(*args).ir().count("= allocate") == 2
