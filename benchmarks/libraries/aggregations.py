"""numbagg: sums and windows that skip NaN.

Its functions are generalised ufuncs. Each row gives one a single series, so that it is the body that runs.
"""

import importlib
from unittest import mock

import numpy as np

from benchmarks.libraries import kernels, row


def _series(rng, length=500_000):
    return np.where(rng.random(length) < 0.1, np.nan, rng.random(length))


def _body(name, public_call, results):
    """`results(*operands)` makes the array that the ufunc would allocate, unless the call passes one."""

    def find():
        import numba

        wrapper, seen = getattr(importlib.import_module("numbagg"), name), []
        gufunc = wrapper.gufunc

        def spying(*arguments, **keywords):
            made = gufunc(*arguments, **keywords)
            return lambda *operands, **options: seen.append((made, operands)) or made(*operands, **options)

        with mock.patch.object(wrapper, "gufunc", spying):
            public_call(wrapper, np.random.default_rng(0))
        made, operands = seen[0]
        body = numba.njit(error_model="numpy")(wrapper.func)  # As guvectorize declares it.
        operands = (*operands, results(*operands)) if results else operands

        def theirs(*operands):
            made(*operands[:-1], operands[-1].reshape(()) if operands[-1].size == 1 else operands[-1])

        return theirs, kernels(body), operands

    row(f"numbagg {name}", find)


def _like(series, *others):
    return np.empty_like(series)


_body("nanvar", lambda f, rng: f(_series(rng)), lambda *operands: np.empty(1))
_body("move_mean", lambda f, rng: f(_series(rng), window=50, min_count=10), _like)
_body("move_corr", lambda f, rng: f(_series(rng), _series(rng), window=50, min_count=10), _like)
_body("move_exp_nanmean", lambda f, rng: f(_series(rng), alpha=0.1), _like)
_body("ffill", lambda f, rng: f(_series(rng)), _like)
_body("group_nanmean", lambda f, rng: f(_series(rng), rng.integers(0, 1000, 500_000)), None)
