"""Statistics over columns: a histogram, rolling and grouped moments, a filtered aggregate, and the like."""

import math

import numpy as np

from benchmarks.programs import program
from surefold import prange

PARTS = 8  # Numba loses updates to a shared bin, so the shared source gives each part its own.


def histogram(x, low, high, bins):
    counts = np.zeros((PARTS, bins), np.int64)
    scale = bins / (high - low)
    for part in prange(PARTS):
        for i in range(len(x) * part // PARTS, len(x) * (part + 1) // PARTS):
            if low <= x[i] < high:
                counts[part, min(int((x[i] - low) * scale), bins - 1)] += 1
    return counts.sum(axis=0)


def counted(xp, labels, weights, length):
    return xp.bincount(labels, weights, **{"minlength" if xp is np else "length": length})


def histogram_arrays(xp, x, low, high, bins):
    index = xp.minimum(((x - low) * (bins / (high - low))).astype(int), bins - 1)
    return counted(xp, xp.where((low <= x) & (x < high), index, bins), None, bins + 1)[:bins]


def histogram_inputs(rng, n):
    return rng.standard_normal(n), -4.0, 4.0, 256


program(
    "histogram",
    histogram,
    histogram_inputs,
    histogram_arrays,
    dtype="float64",
    small=10_000,
    large=20_000_000,
)


def rolling_deviation(x, window):
    out = np.empty(len(x) - window + 1)
    for i in prange(len(out)):
        total = 0.0
        for k in range(window):
            total += x[i + k]
        mean = total / window
        squares = 0.0
        for k in range(window):
            squares += (x[i + k] - mean) ** 2
        out[i] = math.sqrt(squares / window)
    return out


def rolling_arrays(xp, x, window):
    shifted = [x[k : len(x) - window + 1 + k] for k in range(window)]
    mean = sum(shifted) / window
    return xp.sqrt(sum((values - mean) ** 2 for values in shifted) / window)


def rolling_inputs(rng, n):
    return rng.standard_normal(n).cumsum(), 30


program(
    "rolling deviation",
    rolling_deviation,
    rolling_inputs,
    rolling_arrays,
    dtype="float64",
    small=2_000,
    large=2_000_000,
)


def grouped_moments(groups, x, count):
    """The mean and variance of each group."""
    sums = np.zeros((PARTS, count, 3))
    for part in prange(PARTS):
        for i in range(len(x) * part // PARTS, len(x) * (part + 1) // PARTS):
            group, value = groups[i], x[i]
            sums[part, group, 0] += 1.0
            sums[part, group, 1] += value
            sums[part, group, 2] += value * value
    means, variances = np.empty(count), np.empty(count)
    for group in range(count):
        size = total = squares = 0.0
        for part in range(PARTS):
            size += sums[part, group, 0]
            total += sums[part, group, 1]
            squares += sums[part, group, 2]
        means[group] = total / size
        variances[group] = squares / size - means[group] ** 2
    return means, variances


def grouped_arrays(xp, groups, x, count):
    size, total, squares = (counted(xp, groups, weights, count) for weights in (None, x, x * x))
    return total / size, squares / size - (total / size) ** 2


def grouped_inputs(rng, n):
    return rng.integers(0, 100, n, np.int32), rng.random(n), 100


program(
    "grouped moments",
    grouped_moments,
    grouped_inputs,
    grouped_arrays,
    dtype="float64",
    small=10_000,
    large=20_000_000,
)


def revenue(day, discount, quantity, price):
    total = 0.0
    for i in prange(len(day)):
        if 365 <= day[i] < 730 and 0.045 <= discount[i] <= 0.075 and quantity[i] < 24:
            total += price[i] * discount[i]
    return total


def revenue_arrays(xp, day, discount, quantity, price):
    kept = (day >= 365) & (day < 730) & (discount >= 0.045) & (discount <= 0.075) & (quantity < 24)
    return (
        price.compress(kept) * discount.compress(kept) if xp is np else xp.where(kept, price * discount, 0)
    ).sum()


def order_inputs(rng, n):
    return (
        rng.integers(0, 2555, n, np.int32),
        rng.integers(0, 11, n) / 100,
        rng.integers(1, 51, n, np.int32),
        rng.uniform(1, 1000, n),
    )


program(
    "filtered aggregate",
    revenue,
    order_inputs,
    revenue_arrays,
    dtype="float64",
    small=10_000,
    large=20_000_000,
)


def correlation(x, y):
    n = len(x)
    sx = sy = sxx = syy = sxy = 0.0
    for i in prange(n):
        sx += x[i]
        sy += y[i]
        sxx += x[i] * x[i]
        syy += y[i] * y[i]
        sxy += x[i] * y[i]
    return (n * sxy - sx * sy) / math.sqrt((n * sxx - sx * sx) * (n * syy - sy * sy))


def correlation_arrays(xp, x, y):
    n, sx, sy = len(x), x.sum(), y.sum()
    return (n * (x @ y) - sx * sy) / xp.sqrt((n * (x @ x) - sx * sx) * (n * (y @ y) - sy * sy))


def paired_inputs(rng, n):
    x = rng.standard_normal(n)
    return x, x + rng.standard_normal(n)


program(
    "correlation",
    correlation,
    paired_inputs,
    correlation_arrays,
    dtype="float64",
    small=10_000,
    large=20_000_000,
)


def haversine(latitude, longitude, from_latitude, from_longitude):
    out = np.empty_like(latitude)
    for i in prange(len(out)):
        north, east = (
            math.sin(0.5 * (latitude[i] - from_latitude)),
            math.sin(0.5 * (longitude[i] - from_longitude)),
        )
        out[i] = 12742.0 * math.asin(
            math.sqrt(north**2 + math.cos(from_latitude) * math.cos(latitude[i]) * east**2)
        )
    return out


def haversine_arrays(xp, latitude, longitude, from_latitude, from_longitude):
    north, east = xp.sin(0.5 * (latitude - from_latitude)), xp.sin(0.5 * (longitude - from_longitude))
    return 12742.0 * xp.arcsin(xp.sqrt(north**2 + xp.cos(from_latitude) * xp.cos(latitude) * east**2))


def place_inputs(rng, n):
    return rng.uniform(-1.5, 1.5, n), rng.uniform(-3.1, 3.1, n), 0.9, 0.1


program(
    "great-circle distance",
    haversine,
    place_inputs,
    haversine_arrays,
    dtype="float64",
    small=2_000,
    large=3_000_000,
)
