"""Black-Scholes and Monte Carlo. Each contender draws from its own generator, so estimates agree loosely."""

import math

import numpy as np

from benchmarks.programs import program
from surefold import prange
from surefold.random import normal, uniform


def _normal_cdf(x):
    return 0.5 + 0.5 * math.erf(x * 0.7071067811865476)


def black_scholes(spot, strike, years, rate, volatility):
    call = np.empty_like(spot)
    for i in prange(len(spot)):
        spread = volatility * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + (rate + 0.5 * volatility * volatility) * years[i]) / spread
        call[i] = spot[i] * _normal_cdf(d) - strike[i] * math.exp(-rate * years[i]) * _normal_cdf(d - spread)
    return call


def black_scholes_arrays(xp, spot, strike, years, rate, volatility):
    if xp is np:
        from scipy.special import erf
    else:
        from jax.scipy.special import erf
    spread = volatility * xp.sqrt(years)
    d = (xp.log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread
    held, owed = (0.5 + 0.5 * erf(x * 0.7071067811865476) for x in (d, d - spread))
    return spot * held - strike * xp.exp(-rate * years) * owed


def option_inputs(rng, n):
    return rng.uniform(50, 150, n), rng.uniform(50, 150, n), rng.uniform(0.25, 5, n), 0.02, 0.3


program(
    "Black-Scholes",
    black_scholes,
    option_inputs,
    black_scholes_arrays,
    dtype="float64",
    small=2_000,
    large=4_000_000,
)


def draws(xp, distribution, seed, shape):
    if xp is np:
        rng = np.random.default_rng(seed)
        return rng.random(shape) if distribution == "uniform" else rng.standard_normal(shape)
    from jax import random

    return getattr(random, distribution)(random.key(seed), shape)


def estimate_pi(seed, samples):
    inside = 0
    for i in prange(samples):
        x, y = uniform(seed, i, 0), uniform(seed, i, 1)
        if x * x + y * y < 1.0:
            inside += 1
    return 4.0 * inside / samples


def estimate_pi_arrays(xp, seed, samples):
    x, y = draws(xp, "uniform", seed, (2, samples))
    return 4.0 * xp.count_nonzero(x * x + y * y < 1.0) / samples


def sample_inputs(rng, n):
    return np.int64(7), n  # As a Python integer, the seed would let JAX draw while compiling.


program(
    "Monte Carlo pi",
    estimate_pi,
    sample_inputs,
    estimate_pi_arrays,
    dtype="float64",
    small=10_000,
    large=10_000_000,
    tolerance=0.04,
)

DATES = 50
DRIFT, SHOCK = -0.025 / DATES, 0.3 / math.sqrt(DATES)


def asian_option(seed, paths):
    payoffs = 0.0
    for path in prange(paths):
        price, total = 100.0, 0.0
        for date in range(DATES):
            price *= math.exp(DRIFT + SHOCK * normal(seed, path, date))
            total += price
        payoffs += max(total / DATES - 70.0, 0.0)
    return payoffs / paths


def asian_option_arrays(xp, seed, paths):
    prices = 100.0 * xp.exp(xp.cumsum(DRIFT + SHOCK * draws(xp, "normal", seed, (paths, DATES)), axis=1))
    return xp.maximum(prices.mean(axis=1) - 70.0, 0.0).mean()


program(
    "Monte Carlo option",
    asian_option,
    sample_inputs,
    asian_option_arrays,
    dtype="float64",
    small=1_000,
    large=100_000,
    tolerance=0.15,
)
