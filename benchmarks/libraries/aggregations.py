"""numbagg: sums and windows that skip NaN. Each row times the generalised ufunc that a public call makes."""

import copy
import functools
import importlib
from unittest import mock

import numpy as np

from benchmarks.libraries import row
from benchmarks.results import SUREFOLD

_LAYOUTS = {"series": ((500_000,), -1), "rows": ((500, 1000), -1), "columns": ((1000, 500), 0)}


def _spelled(kind):
    return f"{kind.dtype}[{','.join(':' * kind.ndim)}]" if hasattr(kind, "ndim") else str(kind)


def _find(name, public_call, shape, axis):
    import numba

    from surefold.numba import guvectorize

    theirs, rng, seen = numba.guvectorize, np.random.default_rng(0), []

    def spy(loops, layout, **options):
        signatures = [f"void({', '.join(map(_spelled, loop))})" for loop in loops]
        decorators = theirs(loops, layout, **options), guvectorize(signatures, layout, **options)

        def call(function, *operands, **keywords):
            made = [functools.partial(decorate(function), **keywords) for decorate in decorators]
            seen.append((made[0], {SUREFOLD: made[1]}, operands))
            return made[0](*operands)

        return lambda function: functools.partial(call, function)

    def data():
        return np.where(rng.random(shape) < 0.1, np.nan, rng.random(shape))

    wrapper = copy.copy(getattr(importlib.import_module("numbagg"), name))  # A copy has compiled nothing.
    with mock.patch.object(numba, "guvectorize", spy):
        public_call(functools.partial(wrapper, axis=axis), data, rng.integers(0, 100, shape[axis]))
    return seen[0]


for _name, _call in {
    "nanvar": lambda f, data, labels: f(data()),
    "nanmax": lambda f, data, labels: f(data()),
    "move_mean": lambda f, data, labels: f(data(), window=50, min_count=10),
    "move_corr": lambda f, data, labels: f(data(), data(), window=50, min_count=10),
    "move_exp_nanmean": lambda f, data, labels: f(data(), alpha=0.1),
    "ffill": lambda f, data, labels: f(data()),
    "group_nanmean": lambda f, data, labels: f(data(), labels),
    "group_nanmax": lambda f, data, labels: f(data(), labels),
}.items():
    for _layout, _where in _LAYOUTS.items():
        row(f"numbagg {_name}, {_layout}", functools.partial(_find, _name, _call, *_where))
