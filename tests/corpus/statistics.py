"""Rolling and grouped statistics."""

import math

import numpy as np

import surefold as sf
from corpus.registry import program


def with_gaps(rng, *shape):
    return np.where(rng.random(shape) < 0.2, np.nan, rng.normal(size=shape))


@program(lambda rng: (rng.normal(size=131), 20))
def rolling_z_score(x, window):
    assert window >= 1
    out = np.full(len(x), np.nan)
    for i in sf.prange(window - 1, len(x)):
        recent = x[i - window + 1 : i + 1]
        mean = recent.mean()
        out[i] = (x[i] - mean) / math.sqrt(np.mean((recent - mean) ** 2))
    return out


@program(lambda rng: (with_gaps(rng, 203), 5, 3))
def rolling_mean_with_gaps(x, window, least):
    out = np.empty(len(x))
    for i in sf.prange(len(x)):
        total, count = 0.0, 0
        for j in range(max(0, i - window + 1), i + 1):
            if not np.isnan(x[j]):
                total += x[j]
                count += 1
        out[i] = total / count if count >= least else np.nan
    return out


@program(lambda rng: (rng.random((23, 37), np.float32), 0.1))
def exponential_averages(prices, alpha):
    days, assets = prices.shape
    assert days > 0
    out = np.empty_like(prices)
    for asset in sf.prange(assets):
        level = prices[0, asset]
        for day in range(days):
            level = alpha * prices[day, asset] + (1 - alpha) * level
            out[day, asset] = level
    return out


@program(lambda rng: (1 + rng.random((37, 25)),))
def worst_drawdowns(paths):
    worst = np.zeros(len(paths))
    for p in sf.prange(len(paths)):
        peak = -math.inf
        for price in paths[p]:
            peak = max(peak, price)
            worst[p] = max(worst[p], 1 - price / peak)
    return worst


@program(
    lambda rng: (rng.integers(0, 9, 701, np.int32), rng.integers(-(10**15), 10**15, 701), 10),
    indirect=("[group]",),
)
def group_summaries(groups, amounts, count):
    assert len(groups) == len(amounts)
    sizes = np.zeros(count, np.int64)
    totals = np.zeros(count, np.int64)
    largest = np.full(count, np.iinfo(np.int64).min)
    seen = np.zeros(count, np.bool_)
    for i in sf.prange(len(groups)):
        group = groups[i]
        sizes[group] += 1
        totals[group] += amounts[i]
        largest[group] = max(largest[group], amounts[i])
        seen[group] = True
    return sizes, totals, largest, seen


@program(
    lambda rng: (rng.normal(size=801), rng.normal(size=801), 8, -2.0, 2.0), indirect=("counts[row, col]",)
)
def histogram_2d(x, y, bins, low, high):
    assert x.shape == y.shape
    counts = np.zeros((bins, bins), np.int32)
    outside = 0
    for i in sf.prange(len(x)):
        if low <= x[i] < high and low <= y[i] < high:
            row = int((x[i] - low) / (high - low) * bins)
            col = int((y[i] - low) / (high - low) * bins)
            counts[row, col] += 1
        else:
            outside += 1
    return counts, outside


@program(lambda rng: (with_gaps(rng, 27, 35),))
def column_moments(table):
    means = np.empty(table.shape[1])
    variances = np.empty(table.shape[1])
    for column in sf.prange(table.shape[1]):
        count, mean, spread = 0, 0.0, 0.0
        for value in table[:, column]:
            if math.isnan(value):
                continue
            count += 1
            delta = value - mean
            mean += delta / count
            spread += delta * (value - mean)
        means[column] = mean
        variances[column] = spread / (count - 1)
    return means, variances


@program(
    lambda rng: (
        rng.integers(1, 50, 903, np.int32),
        rng.integers(1, 10**8, 903, np.int32),
        rng.integers(0, 365, 903),
    )
)
def revenue_in_period(quantity, cents, day):
    assert len(quantity) == len(cents) == len(day)
    chosen = (day >= 90) & (day < 180) & (quantity < 24)
    return np.sum(quantity[chosen] * cents[chosen]), np.count_nonzero(chosen)


@program(lambda rng: (rng.normal(size=(33, 5)), rng.integers(0, 2, 33), rng.normal(size=5)), tolerance=1e-12)
def logistic_gradient(features, labels, weights):
    n, d = features.shape
    assert len(labels) == n and len(weights) == d
    gradient = np.zeros(d)
    loss = 0.0
    for i in sf.prange(n):
        p = 1.0 / (1.0 + np.exp(-np.dot(features[i], weights)))
        loss -= np.log(p if labels[i] else 1.0 - p)
        gradient += (p - labels[i]) * features[i]
    return loss / n, gradient / n
