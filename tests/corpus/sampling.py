"""Programs that draw from a generator."""

import math

import numpy as np

import surefold as sf
from corpus.registry import program


@program(lambda rng: (rng.normal(2.0, 1.0, 12), 60, 5), tolerance=1e-12, on_gpu=False)
def metropolis_mean(data, steps, seed):
    rng = np.random.default_rng(seed)
    chain, mean = np.empty(steps), 0.0
    for step in range(steps):
        proposal = mean + rng.normal(0, 0.5)
        gain = 0.5 * (np.sum((data - mean) ** 2) - np.sum((data - proposal) ** 2))
        if math.log(rng.random()) < gain:
            mean = proposal
        chain[step] = mean
    return chain


@program(lambda rng: (rng.normal(size=21), 35, 3), indirect=("sample[",), on_gpu=False)
def bootstrap_totals(sample, draws, seed):
    rng = np.random.default_rng(seed)
    totals = np.zeros(draws)
    for draw in sf.prange(draws):
        for _ in range(len(sample)):
            totals[draw] += sample[rng.integers(len(sample))]
    return totals


@program(lambda rng: (40, 3, 11), on_gpu=False)
def steps_to_escape(walkers, radius, seed):
    np.random.seed(seed)
    steps = np.zeros(walkers, np.int64)
    for walker in sf.prange(walkers):
        position = 0
        while abs(position) < radius:
            position += 1 if np.random.rand() < 0.5 else -1
            steps[walker] += 1
    return steps
