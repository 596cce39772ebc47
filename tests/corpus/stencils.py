import numpy as np

import surefold as sf
from corpus.registry import program


@program(lambda rng: (rng.random(301), np.zeros(301)))
def smooth(x, out):
    assert len(out) == len(x)
    for i in sf.prange(1, len(x) - 1):
        out[i] = (x[i - 1] + x[i] + x[i + 1]) / 3


@program(lambda rng: (rng.random((13, 37)), 3, 0.2))
def heat_2d(start, steps, alpha):
    u = start.copy()
    v = start.copy()
    rows, cols = u.shape
    for _ in range(steps):
        for i in sf.prange(1, rows - 1):
            for j in range(1, cols - 1):
                v[i, j] = u[i, j] + alpha * (
                    u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]
                )
        u, v = v, u
    return u


@program(lambda rng: (rng.random((7, 6, 37), np.float32),))
def laplacian_3d(u):
    out = np.zeros_like(u)
    for i in sf.prange(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            for k in range(1, u.shape[2] - 1):
                sides = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
                out[i, j, k] = sides + u[i, j, k - 1] + u[i, j, k + 1] - 6.0 * u[i, j, k]
    return out


@program(lambda rng: (rng.random((12, 35)), rng.random((12, 35)), 0.05))
def jacobi_until_settled(u, source, tolerance):
    assert source.shape == u.shape
    n, m = u.shape
    new = u.copy()
    sweeps = 0
    change = np.inf
    while change > tolerance and sweeps < 4:
        change = 0.0
        for i in sf.prange(1, n - 1):
            for j in range(1, m - 1):
                new[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - source[i, j])
                change = max(change, abs(new[i, j] - u[i, j]))
        u[:, :] = new
        sweeps += 1
    return sweeps, change


@program(lambda rng: (rng.random(403), 3))
def red_black_relaxation(u, sweeps):
    n = len(u)
    for _ in range(sweeps):
        for colour in range(2):
            for i in sf.prange(1 + colour, n - 1, 2):
                u[i] = 0.5 * (u[i - 1] + u[i + 1])


@program(lambda rng: ((rng.random((14, 37)) < 0.4).astype(np.uint8),))
def life_on_a_torus(board):
    n, m = board.shape
    new = np.empty_like(board)
    for i in sf.prange(n):
        for j in range(m):
            alive = 0
            for di in range(-1, 2):
                for dj in range(-1, 2):
                    if di != 0 or dj != 0:
                        alive += board[(i + di) % n, (j + dj) % m]
            new[i, j] = 1 if alive == 3 or (alive == 2 and board[i, j] == 1) else 0
    return new


@program(lambda rng: (rng.random(203), rng.random(203), 0.3, 4))
def wave_by_slices(previous, current, courant, steps):
    assert len(previous) == len(current) >= 2
    for _ in range(steps):
        bend = current[2:] - 2.0 * current[1:-1] + current[:-2]
        following = 2.0 * current[1:-1] - previous[1:-1] + courant**2 * bend
        previous[:] = current
        current[1:-1] = following
    return np.sum(current * current)
