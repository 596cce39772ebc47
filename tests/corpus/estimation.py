"""Programs that lean on `np.linalg`, written as plain NumPy."""

import numpy as np
from scipy.special import expit

from corpus.registry import program


def tracking(rng):
    readings = np.cumsum(rng.normal(size=(12, 2)), 0)
    return readings, np.eye(4) + 0.1 * np.eye(4, k=2), np.eye(2, 4), 0.01 * np.eye(4), 0.5 * np.eye(2)


@program(tracking, tolerance=1e-12)
def kalman_filter(readings, F, H, Q, R):
    n = F.shape[0]
    x, P = np.zeros(n), np.eye(n)
    states = np.empty((len(readings), n))
    log_likelihood = 0.0
    for t, z in enumerate(readings):
        x = F @ x
        P = F @ P @ F.T + Q
        innovation = z - H @ x
        S = H @ P @ H.T + R
        K = np.linalg.solve(S, H @ P).T
        x = x + K @ innovation
        P = (np.eye(n) - K @ H) @ P
        log_likelihood -= 0.5 * (innovation @ np.linalg.solve(S, innovation) + np.linalg.slogdet(S)[1])
        states[t] = x
    return states, P, log_likelihood


@program(lambda rng: (rng.normal(size=(40, 3)), rng.integers(0, 2, 40)), tolerance=1e-10)
def logistic_regression(X, y):
    beta = np.zeros(X.shape[1])
    for _ in range(25):
        p = expit(X @ beta)
        hessian = X.T @ (X * (p * (1 - p))[:, None])
        step = np.linalg.inv(hessian) @ (X.T @ (y - p))
        beta += step
        if np.linalg.norm(step) < 1e-8:
            break
    return beta


@program(lambda rng: (rng.normal(size=(7, 6, 3)) * [3, 2, 0.1],), tolerance=1e-12)
def surface_normals(patches):
    normals, curvature = np.empty((len(patches), 3)), np.empty(len(patches))
    for i, patch in enumerate(patches):
        centred = patch - patch.mean(axis=0)
        values, vectors = np.linalg.eigh(centred.T @ centred)
        normals[i] = vectors[:, 0] * np.sign(vectors[2, 0])
        curvature[i] = values[0] / values.sum()
    return normals, curvature
