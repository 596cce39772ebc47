"""Programs that draw random numbers, each from one source that Surefold and Numba compile."""

import functools

import numpy as np

import surefold as sf
from benchmarks.measure import Contest, call
from benchmarks.peers import with_numba
from benchmarks.results import NUMBA, NUMBA_PARALLEL, NUMPY, SUREFOLD
from surefold import prange


def walk(rng, n):
    position = furthest = 0.0
    for _ in range(n):
        position += rng.normal()
        furthest = max(furthest, abs(position))
    return furthest


def metropolis(rng, n):
    x = total = 0.0
    for _ in range(n):
        proposal = x + rng.uniform(-1.0, 1.0)
        if rng.random() < np.exp(0.5 * (x * x - proposal * proposal)):
            x = proposal
        total += x * x
    return total / n


def bootstrap(rng, n):
    sample, means = rng.random(100), np.zeros(n // 100)
    for k in range(len(means)):
        for _ in range(100):
            means[k] += sample[rng.integers(0, 100)]
    return means


def queue(rng, n):
    waiting = total = 0.0
    for _ in range(n):
        waiting = max(0.0, waiting + rng.exponential(0.9) - rng.exponential(1.0))
        total += waiting
    return total / n


def claims(rng, n):
    total = 0.0
    for _ in range(n):
        total += rng.poisson(3.0) * rng.gamma(2.0, 1.5)
    return total


def normals(rng, n):
    return rng.standard_normal(n)


def permutation(rng, n):
    return rng.permutation(n)


def legacy_walk(seed, n):
    np.random.seed(seed)
    position = 0.0
    for _ in range(n):
        position += np.random.randn()
    return position


def legacy_dice(seed, n):
    np.random.seed(seed)
    total = 0.0
    for _ in range(n):
        total += np.random.randint(1, 7) * np.random.random()
    return total


def darts(n):
    hits = 0
    for _ in prange(n):
        hits += np.random.random() ** 2 + np.random.random() ** 2 < 1.0
    return 4.0 * hits / n


def paths(n):
    total = 0.0
    for _path in prange(n // 50):
        position = 0.0
        for _ in range(50):
            position += np.random.normal(0.1, 0.2)
        total += abs(position)
    return total / n


def _row(kernel, first, size, n, is_parallel):
    def contender(make):
        return lambda: call(make(kernel), *first(), n)

    contenders = {
        SUREFOLD: contender(sf.kernel),
        NUMPY: contender(lambda plain: plain),
        NUMBA: contender(with_numba),
    }
    if is_parallel:
        contenders[NUMBA_PARALLEL] = contender(functools.partial(with_numba, parallel=True))
    return Contest(
        suite="draws",
        name=kernel.__name__.replace("_", " ").capitalize(),
        dtype="float64",
        size=size,
        contenders=contenders,
        tolerance=0.1 if is_parallel else 1e-9,  # Only outside a prange are the streams the same.
    )


def rows():
    groups = [
        (
            (walk, metropolis, bootstrap, queue, claims, normals, permutation),
            lambda: [np.random.default_rng(0)],
        ),
        ((legacy_walk, legacy_dice), lambda: [0]),
        ((darts, paths), list),
    ]
    return [
        _row(kernel, first, size, n, is_parallel=first is list)
        for kernels, first in groups
        for kernel in kernels
        for size, n in (("small", 10_000), ("large", 200_000))
    ]
