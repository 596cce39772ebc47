"""An Array's methods share memory, and lay out their copies, as an ndarray's do."""

import copy

import numpy as np
import pytest
from fuzz.sharing import argument

import surefold as sf

STEPS = """
v.T; v.swapaxes(0, 1); v[:1].squeeze(); v.diagonal(1); v.reshape(-1); v.reshape(2, -1, order="F"); v.ravel()
v.ravel("F"); v.flatten(); v.flatten("F"); v.copy(); v.copy("K"); copy.copy(v); v.astype(v.dtype); v.conj()
v.astype(np.float32); v.astype(v.dtype, copy=False); +v; v + 1; v + v.copy(); v * v[0]; v[[1, 0]]
"""


@pytest.mark.parametrize("layout", ["C", "F", "permuted", "stepped", "reversed matrix"])
def test_sharing_and_order(layout):
    plain = argument(layout, float)
    for step in STEPS.strip().replace("\n", "; ").split("; "):
        expected = eval(step, {"v": plain, "np": np, "copy": copy})
        found = np.asarray(eval(step, {"v": sf.asarray(plain), "np": np, "copy": copy}))
        assert np.array_equal(found, expected), step
        assert np.shares_memory(found, plain) == np.shares_memory(expected, plain), step
        assert (found.strides, found.flags.writeable) == (expected.strides, expected.flags.writeable), step
