"""Calls that NumPy rejects, or reads in another way, raise."""

import numpy as np
import pytest

import surefold as sf


def test_a_dtype_is_not_callable_but_its_scalar_type_is():
    x = np.ones(2, np.float32)
    with pytest.raises(TypeError, match="not callable"):
        sf.kernel(lambda x: x.dtype(0.1))(x)

    def casts(x):
        return x.dtype.type(0.1), type(x[0])(0.1), np.result_type(x, x).type(0.1)

    assert repr(sf.kernel(casts)(x)) == repr(casts(x))


def test_copyto_writes_only_to_an_array():
    x = np.arange(2)
    with pytest.raises(TypeError, match="only to an array"):
        sf.kernel(lambda x: np.copyto((1, 2), x))(x)
    sf.kernel(lambda x: np.copyto(x[::-1], (5, 6)))(x)
    assert x.tolist() == [6, 5]


def test_an_arrays_reduction_does_not_take_a_dtype_for_keepdims():
    x = sf.array([1, 2])
    with pytest.raises(TypeError, match="by keyword"):
        x.mean(0, np.float32)
    assert x.sum(0, True).tolist() == [3]
    assert x.sum(0, dtype=float) == 3.0
