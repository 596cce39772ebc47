"""`np.linalg`: many small systems in a loop, and one large one beside LAPACK."""

import functools

import numpy as np

from benchmarks.programs import program, repeat
from surefold import prange


def solve_each(a, b):
    out = np.empty_like(b)
    for i in prange(len(a)):
        out[i] = np.linalg.solve(a[i], b[i])
    return out


def systems(side, rng, n):
    return rng.random((n, side, side)) + np.eye(side), rng.random((n, side))


for side in (3, 8):
    program(
        f"{side} x {side} solves",
        solve_each,
        functools.partial(systems, side),
        lambda xp, a, b: xp.linalg.solve(a, b[..., None])[..., 0],
        dtype="float64",
        small=200,
        large=50_000,
        tolerance=1e-6,
    )


def kalman_filter(readings, f, h, q, r):
    x, p = np.zeros(len(f)), np.eye(len(f))
    for z in readings:
        x = f @ x
        p = f @ p @ f.T + q
        gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + r)
        x = x + gain @ (z - h @ x)
        p = p - gain @ h @ p
    return x


def kalman_arrays(xp, readings, f, h, q, r):
    def step(k, state):
        x, p = f @ state[0], f @ state[1] @ f.T + q
        gain = p @ h.T @ xp.linalg.inv(h @ p @ h.T + r)
        return x + gain @ (readings[k] - h @ x), p - gain @ h @ p

    return repeat(xp, len(readings), step, (xp.zeros(len(f)), xp.eye(len(f))))[0]


def kalman_inputs(rng, n):
    track = np.cumsum(rng.normal(size=(n, 2)), 0)
    return track, np.eye(4) + 0.1 * np.eye(4, k=2), np.eye(2, 4), 0.01 * np.eye(4), np.eye(2)


program(
    "Kalman filter", kalman_filter, kalman_inputs, kalman_arrays, dtype="float64", small=100, large=10_000
)


def solve(a):
    return np.linalg.solve(a, a[0])


def cholesky(a):
    return np.linalg.cholesky(a)


def eigh(a):
    values, vectors = np.linalg.eigh(a)
    return values + vectors[0] ** 2  # The signs of the vectors are arbitrary.


def svd(a):
    u, s, vh = np.linalg.svd(a)
    return s + u[0] * vh[:, 0]


def eigh_arrays(xp, a):
    values, vectors = xp.linalg.eigh(a)
    return values + vectors[0] ** 2


def svd_arrays(xp, a):
    u, s, vh = xp.linalg.svd(a)
    return s + u[0] * vh[:, 0]


def positive_definite(rng, n):
    a = rng.normal(size=(n, n))
    return (a @ a.T / n + np.eye(n),)


for kernel, arrays in (
    (solve, lambda xp, a: xp.linalg.solve(a, a[0])),
    (cholesky, lambda xp, a: xp.linalg.cholesky(a)),
    (eigh, eigh_arrays),
    (svd, svd_arrays),
):
    program(
        f"{kernel.__name__}, beside LAPACK",
        kernel,
        positive_definite,
        arrays,
        dtype="float64",
        small=30,
        large=500,
        in_mean=False,
    )
