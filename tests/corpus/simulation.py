"""Monte Carlo, pricing, fractals and particles."""

import math
from collections import namedtuple

import numpy as np

import surefold as sf
from corpus.registry import program

Market = namedtuple("Market", "spot rate volatility years")


@program(lambda rng: (801, 7))
def estimate_pi(samples, seed):
    hits = 0
    for i in sf.prange(samples):
        x = sf.random.uniform(seed, i, 0)
        y = sf.random.uniform(seed, i, 1)
        if x * x + y * y <= 1.0:
            hits += 1
    return 4.0 * hits / samples


@program(lambda rng: (Market(100.0, 0.03, 0.2, 1.0), 95.0, 67, 6, 11), tolerance=1e-12)
def asian_option(market, strike, paths, steps, seed):
    dt = market.years / steps
    drift = (market.rate - 0.5 * market.volatility**2) * dt
    payoff = 0.0
    for path in sf.prange(paths):
        price = market.spot
        average = 0.0
        for step in range(steps):
            price *= math.exp(drift + market.volatility * math.sqrt(dt) * sf.random.normal(seed, path, step))
            average += price / steps
        payoff += max(average - strike, 0.0)
    return math.exp(-market.rate * market.years) * payoff / paths


@program(lambda rng: (rng.normal(size=21), 35, 3), indirect=("sample[sf.random",))
def bootstrap_means(sample, draws, seed):
    n = len(sample)
    means = np.empty(draws)
    for draw in sf.prange(draws):
        means[draw] = sum(sample[sf.random.integers(0, n, seed, draw, k)] for k in range(n)) / n
    return np.sort(means)


def normal_cdf(x):
    return 0.5 * (1.0 + math.erf(x / math.sqrt(2.0)))


@program(
    lambda rng: (80 + 40 * rng.random(101), 90 + 20 * rng.random(101), 0.1 + rng.random(101)), tolerance=1e-12
)
def black_scholes(spot, strike, years, rate=0.02, volatility=0.3):
    assert len(spot) == len(strike) == len(years)
    calls, puts = np.empty(len(spot)), np.empty(len(spot))
    for i in sf.prange(len(spot)):
        spread = volatility * np.sqrt(years[i])
        d1 = (np.log(spot[i] / strike[i]) + (rate + volatility**2 / 2) * years[i]) / spread
        discounted = strike[i] * np.exp(-rate * years[i])
        calls[i] = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
        puts[i] = calls[i] - spot[i] + discounted
    return calls, puts


def escape_time(c, limit):
    z = 0j
    for n in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag > 4.0:
            return n
    return limit


@program(lambda rng: (np.zeros((9, 37), np.uint8), -2.0, 0.6, -1.1, 1.1, 20))
def mandelbrot(image, left, right, bottom, top, limit):
    height, width = image.shape
    for y in sf.prange(height):
        for x in range(width):
            c = complex(left + x * (right - left) / width, bottom + y * (top - bottom) / height)
            image[y, x] = escape_time(c, limit)


@program(lambda rng: (rng.random((35, 3)) * 5, 2.0), tolerance=1e-11)
def lennard_jones(positions, cutoff):
    n = len(positions)
    assert positions.shape[1] == 3
    forces = np.zeros((n, 3))
    energy = 0.0
    for i in sf.prange(n):
        for j in range(i + 1, n):
            delta = positions[i] - positions[j]
            r2 = delta[0] ** 2 + delta[1] ** 2 + delta[2] ** 2
            if r2 < cutoff**2:
                inverse6 = 1.0 / r2**3
                energy += 4.0 * inverse6 * (inverse6 - 1.0)
                for axis in range(3):
                    push = 24.0 * inverse6 * (2.0 * inverse6 - 1.0) / r2 * delta[axis]
                    forces[i, axis] += push
                    forces[j, axis] -= push
    return forces, energy


def pendulum(angle, speed):
    return speed, -math.sin(angle)


@program(lambda rng: (pendulum, rng.random((37, 2)), 0.05, 8), tolerance=1e-13)
def midpoint_ensemble(slope, states, dt, steps):
    assert states.shape[1] == 2
    for i in sf.prange(len(states)):
        q, p = states[i, 0], states[i, 1]
        for _ in range(steps):
            dq, dp = slope(q, p)
            dq, dp = slope(q + dt / 2 * dq, p + dt / 2 * dp)
            q, p = q + dt * dq, p + dt * dp
        states[i, 0] = q
        states[i, 1] = p
