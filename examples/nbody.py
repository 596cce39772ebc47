"""Gravity between all pairs of bodies, with every access, shape and race proved before it runs.

Each row of the state is [x, y, z, vx, vy, vz, mass], in units where G is 1.
"""

import argparse
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

import surefold as sf

State = Annotated[NDArray[np.float32], sf.Shape("n, 7")]


@sf.kernel(strict=True)
def step(previous: State, following: State, dt: float, softening: float):
    """Semi-implicit Euler: the old positions give the new velocity, which gives the new position."""

    def advance(i, body):
        x, y, z = previous[i, 0], previous[i, 1], previous[i, 2]
        ax = ay = az = np.float32(0)
        for j in range(len(previous)):
            if j != i:
                dx, dy, dz = previous[j, 0] - x, previous[j, 1] - y, previous[j, 2] - z
                squared = dx * dx + dy * dy + dz * dz + softening * softening
                pull = previous[j, 6] / (squared * np.sqrt(squared))
                ax += pull * dx
                ay += pull * dy
                az += pull * dz
        for axis, acceleration in enumerate((ax, ay, az)):
            velocity = previous[i, 3 + axis] + dt * acceleration
            body[axis] = previous[i, axis] + dt * velocity
            body[3 + axis] = velocity
        body[6] = previous[i, 6]

    return sf.map_rows(advance, following)


def initial_state(count):
    i = np.arange(count)
    position = (i % 17 - 8) / 4, (i // 17 - 8) / 4, (i % 5) / 8
    velocity = (i % 3 - 1) / 32, (i % 7 - 3) / 64, np.full(count, 1 / 16)
    mass = 1 / 8 + (i % 3) / 16
    return np.column_stack([*position, *velocity, mass]).astype(np.float32)


def simulate(start, steps=10, dt=0.01, softening=0.05):
    state = sf.array(start, np.float32)
    for _ in range(steps):
        previous = state.freeze()
        state = step(previous, sf.zeros(previous.shape, np.float32), dt, softening)
        previous.discard()
    return state


def main():
    parser = argparse.ArgumentParser(description="Simulate gravity, and print the first body's x.")
    parser.add_argument("--bodies", type=int, default=257)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--device", help="cpu, cuda, auto, emulator or python")
    arguments = parser.parse_args()
    if arguments.bodies < 1 or arguments.steps < 0:
        parser.error("--bodies must be at least 1, and --steps at least 0")
    with sf.options(device=arguments.device):
        print(f"{simulate(initial_state(arguments.bodies), arguments.steps)[0, 0]:.5f}")


if __name__ == "__main__":
    main()
