"""The two examples as numba-cuda kernels: a thread for each body, and one for each pair of vertices."""

import math

from numba import cuda, float32


@cuda.jit
def _step(previous, following, dt, softening):
    i = cuda.grid(1)
    if i < previous.shape[0]:
        x, y, z = previous[i, 0], previous[i, 1], previous[i, 2]
        ax = ay = az = float32(0)
        for j in range(previous.shape[0]):
            if j != i:
                dx, dy, dz = previous[j, 0] - x, previous[j, 1] - y, previous[j, 2] - z
                squared = dx * dx + dy * dy + dz * dz + float32(softening * softening)
                pull = previous[j, 6] / (squared * math.sqrt(squared))
                ax += pull * dx
                ay += pull * dy
                az += pull * dz
        accelerations = ax, ay, az
        for axis in range(3):
            velocity = previous[i, 3 + axis] + float32(dt) * accelerations[axis]
            following[i, axis] = previous[i, axis] + float32(dt) * velocity
            following[i, 3 + axis] = velocity
        following[i, 6] = previous[i, 6]


def orbit(state):
    spares = [cuda.device_array_like(state) for _ in range(2)]
    for step in range(10):
        _step[-(-len(state) // 128), 128](state, spares[step % 2], 0.01, 0.05)
        state = spares[step % 2]
    return state


@cuda.jit
def _relax(distances, k):
    """Without a negative cycle, a step leaves row and column k as they are, so the race is harmless."""
    j, i = cuda.grid(2)
    if i < distances.shape[0] and j < distances.shape[0]:
        direct = min(distances[i, j], float32(0)) if i == j else distances[i, j]
        distances[i, j] = min(direct, distances[i, k] + distances[k, j])


def shortest_paths(weights):
    distances, count = cuda.device_array_like(weights), len(weights)
    distances.copy_to_device(weights)
    for k in range(count):
        _relax[(-(-count // 32), -(-count // 8)), (32, 8)](distances, k)
    return distances
