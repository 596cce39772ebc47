import numpy as np
import pytest

import surefold as sf

numba = pytest.importorskip("numba")


def test_argsort_orders_ties_as_numba_does():
    theirs, rng = numba.njit(lambda x: np.argsort(x)), np.random.default_rng(0)
    ours = sf.kernel(theirs)
    for n in (*range(40), 100, 1000, 5000):
        for most in (1, 3, n + 1, n * n + 1):
            x = rng.integers(0, most, n).astype(float)
            x[rng.random(n) < 0.1 * (n % 2)] = np.nan
            assert np.array_equal(ours(x), theirs(x)), x
