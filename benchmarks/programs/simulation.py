"""N-body, Mandelbrot, and heat flow in two and three dimensions."""

import numpy as np

from benchmarks.programs import program, repeat
from surefold import prange


def nbody(bodies):
    """The acceleration of each row of x, y, z and mass."""
    out = np.empty((len(bodies), 3), np.float32)
    for i in prange(len(bodies)):
        ax = ay = az = np.float32(0)
        for j in range(len(bodies)):
            dx = bodies[j, 0] - bodies[i, 0]
            dy = bodies[j, 1] - bodies[i, 1]
            dz = bodies[j, 2] - bodies[i, 2]
            square = dx * dx + dy * dy + dz * dz + np.float32(0.0025)
            pull = bodies[j, 3] / (square * np.sqrt(square))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        out[i, 0] = ax
        out[i, 1] = ay
        out[i, 2] = az
    return out


def nbody_arrays(xp, bodies):
    gaps = [bodies[:, k] - bodies[:, k, None] for k in range(3)]
    square = sum(gap * gap for gap in gaps) + 0.0025
    pull = bodies[:, 3] / (square * xp.sqrt(square))
    return xp.stack([(pull * gap).sum(axis=1) for gap in gaps], axis=1)


def nbody_inputs(rng, n):
    return (rng.random((n, 4), np.float32),)


program("N-body", nbody, nbody_inputs, nbody_arrays, dtype="float32", small=256, large=8192)


def mandelbrot(xs, ys, limit):
    out = np.empty((len(ys), len(xs)), np.int32)
    for i in prange(len(ys)):
        for j in range(len(xs)):
            x = y = 0.0
            count = 0
            while count < limit and x * x + y * y <= 4.0:
                x, y = x * x - y * y + xs[j], 2.0 * x * y + ys[i]
                count += 1
            out[i, j] = count
    return out


def mandelbrot_arrays(xp, xs, ys, limit):
    def step(_, state):
        x, y, count = state
        inside = x * x + y * y <= 4.0
        return (
            xp.where(inside, x * x - y * y + xs, x),
            xp.where(inside, 2.0 * x * y + ys[:, None], y),
            count + inside,
        )

    zeros = xp.zeros((len(ys), len(xs)))
    return repeat(xp, limit, step, (zeros, zeros, zeros.astype(np.int32)))[2]


def mandelbrot_inputs(rng, n):
    return np.linspace(-2.0, 0.6, n), np.linspace(-1.2, 1.2, n), 200


# Peers that fuse multiplies and adds escape a step sooner or later at the set's edge.
program(
    "Mandelbrot",
    mandelbrot,
    mandelbrot_inputs,
    mandelbrot_arrays,
    dtype="float64",
    small=64,
    large=768,
    tolerance=1e-2,
)


def heat_2d(start, steps):
    now, following = start.copy(), start.copy()
    rows, columns = start.shape
    for _ in range(steps):
        for i in prange(1, rows - 1):
            for j in range(1, columns - 1):
                following[i, j] = 0.25 * (now[i - 1, j] + now[i + 1, j] + now[i, j - 1] + now[i, j + 1])
        now, following = following, now
    return now


def with_interior(xp, grid, values):
    interior = (slice(1, -1),) * grid.ndim
    if xp is not np:
        return grid.at[interior].set(values)
    grid[interior] = values
    return grid


def heat_2d_arrays(xp, start, steps):
    def step(_, u):
        return with_interior(xp, u, 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]))

    return repeat(xp, steps, step, start.copy())


def heat_2d_inputs(rng, n):
    return rng.random((n, n)), 20


program("2-D stencil", heat_2d, heat_2d_inputs, heat_2d_arrays, dtype="float64", small=64, large=2000)


def heat_3d(start, steps):
    now, following = start.copy(), start.copy()
    depth, rows, columns = start.shape
    for _ in range(steps):
        for i in prange(1, depth - 1):
            for j in range(1, rows - 1):
                for k in range(1, columns - 1):
                    around = now[i - 1, j, k] + now[i + 1, j, k] + now[i, j - 1, k] + now[i, j + 1, k]
                    around += now[i, j, k - 1] + now[i, j, k + 1]
                    following[i, j, k] = np.float32(0.4) * now[i, j, k] + np.float32(0.1) * around
        now, following = following, now
    return now


def heat_3d_arrays(xp, start, steps):
    def step(_, u):
        inner = slice(1, -1)
        around = u[:-2, inner, inner] + u[2:, inner, inner] + u[inner, :-2, inner] + u[inner, 2:, inner]
        around += u[inner, inner, :-2] + u[inner, inner, 2:]
        return with_interior(xp, u, 0.4 * u[inner, inner, inner] + 0.1 * around)

    return repeat(xp, steps, step, start.copy())


def heat_3d_inputs(rng, n):
    return rng.random((n, n, n), np.float32), 10


program("3-D stencil", heat_3d, heat_3d_inputs, heat_3d_arrays, dtype="float32", small=24, large=200)
