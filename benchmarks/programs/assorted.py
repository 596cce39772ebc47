"""Programs from five other fields, as a check on how far the compiler's choices carry."""

import math

import numpy as np

from benchmarks.programs import program, repeat
from surefold import prange


def life(start, steps):
    now, following = start.copy(), np.empty_like(start)
    rows, columns = start.shape
    for _ in range(steps):
        for i in prange(rows):
            up, down = (i - 1) % rows, (i + 1) % rows
            for j in range(columns):
                left, right = (j - 1) % columns, (j + 1) % columns
                around = now[up, left] + now[up, j] + now[up, right] + now[i, left] + now[i, right]
                around += now[down, left] + now[down, j] + now[down, right]
                following[i, j] = 1 if around == 3 or (around == 2 and now[i, j] == 1) else 0
        now, following = following, now
    return now


def life_arrays(xp, start, steps):
    def step(_, now):
        across = now + xp.roll(now, 1, 1) + xp.roll(now, -1, 1)
        block = across + xp.roll(across, 1, 0) + xp.roll(across, -1, 0)
        return ((block == 3) | ((block == 4) & (now == 1))).astype(np.uint8)

    return repeat(xp, steps, step, start)


def life_inputs(rng, side):
    return rng.integers(0, 2, (side, side), np.uint8), 10


program("Game of Life", life, life_inputs, life_arrays, dtype="uint8", small=128, large=3000)


def logistic_loss(features, labels, weights):
    loss = 0.0
    for i in prange(len(labels)):
        margin = 0.0
        for k in range(len(weights)):
            margin += features[i, k] * weights[k]
        loss += math.log1p(math.exp(-labels[i] * margin))
    return loss / len(labels)


def logistic_arrays(xp, features, labels, weights):
    return xp.log1p(xp.exp(-labels * (features @ weights))).mean()


def logistic_inputs(rng, n):
    return rng.normal(size=(n, 10)), rng.choice([-1.0, 1.0], n), rng.normal(size=10)


program(
    "logistic loss",
    logistic_loss,
    logistic_inputs,
    logistic_arrays,
    dtype="float64",
    small=2000,
    large=3_000_000,
)


def lennard_jones(positions, box, cutoff):
    energy = 0.0
    for i in prange(len(positions)):
        for j in range(i + 1, len(positions)):
            square = 0.0
            for k in range(3):
                apart = positions[i, k] - positions[j, k]
                apart -= box * np.rint(apart / box)
                square += apart * apart
            if square < cutoff * cutoff:
                sixth = 1.0 / (square * square * square)
                energy += 4.0 * (sixth * sixth - sixth)
    return energy


def lennard_jones_arrays(xp, positions, box, cutoff):
    def row(i, energy):
        apart = positions[i] - positions
        square = ((apart - box * xp.rint(apart / box)) ** 2).sum(axis=1)
        counted = (xp.arange(len(positions)) > i) & (square < cutoff * cutoff)
        sixth = 1.0 / xp.where(counted, square, 1.0) ** 3
        return energy + 4.0 * (sixth * sixth - sixth).sum()

    return repeat(xp, len(positions), row, 0.0)


def lattice_inputs(rng, side):
    sites = np.indices((side,) * 3).reshape(3, -1).T
    return np.ascontiguousarray(1.1 * sites + rng.uniform(0, 0.1, sites.shape)), 1.1 * side, 2.5


program(
    "Lennard-Jones energy",
    lennard_jones,
    lattice_inputs,
    lennard_jones_arrays,
    dtype="float64",
    small=6,
    large=18,
)


def resize(image, rows, columns):
    out = np.empty((rows, columns), np.float32)
    down, across = (image.shape[0] - 1) / rows, (image.shape[1] - 1) / columns
    for i in prange(rows):
        top = int(i * down)
        v = i * down - top
        for j in range(columns):
            left = int(j * across)
            u = j * across - left
            upper = (1 - u) * image[top, left] + u * image[top, left + 1]
            lower = (1 - u) * image[top + 1, left] + u * image[top + 1, left + 1]
            out[i, j] = (1 - v) * upper + v * lower
    return out


def resize_arrays(xp, image, rows, columns):
    y, x = (xp.arange(n) * ((old - 1) / n) for n, old in zip((rows, columns), image.shape, strict=True))
    top, left = y.astype(int), x.astype(int)
    u, v = x - left, (y - top)[:, None]
    wide = (1 - u) * image[:, left] + u * image[:, left + 1]
    return ((1 - v) * wide[top] + v * wide[top + 1]).astype(np.float32)


def resize_inputs(rng, side):
    return rng.random((side, side), np.float32), side * 3 // 2, side * 3 // 2


program("bilinear resize", resize, resize_inputs, resize_arrays, dtype="float32", small=100, large=3000)


def drawdowns(returns):
    """The deepest fall from a peak of each row's compounded returns."""
    out = np.empty(len(returns))
    for row in prange(len(returns)):
        value = peak = 1.0
        deepest = 0.0
        for change in returns[row]:
            value *= 1.0 + change
            if value > peak:
                peak = value
            deepest = max(deepest, 1.0 - value / peak)
        out[row] = deepest
    return out


def drawdown_arrays(xp, returns):
    values = xp.cumprod(1.0 + returns, axis=1)
    return (1.0 - values / xp.maximum(xp.maximum.accumulate(values, axis=1), 1.0)).max(axis=1)


def drawdown_inputs(rng, rows):
    return (rng.normal(0.0003, 0.01, (rows, 250)),)


program("drawdowns", drawdowns, drawdown_inputs, drawdown_arrays, dtype="float64", small=100, large=80_000)
