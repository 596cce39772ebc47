"""Shortest paths between all pairs of vertices, with every access, shape and race proved before it runs."""

import argparse
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

import surefold as sf


@sf.kernel(strict=True)
def relax(distances: Annotated[NDArray[np.floating], sf.Shape("n, n")]):
    n = len(distances)
    for i in range(n):
        distances[i, i] = min(distances[i, i], 0)
    for k in range(n):
        # Every row reads row k while one of them writes it. Without this copy, that is a race.
        onward = distances[k].copy()
        for i in sf.prange(n):
            to_k = distances[i, k]
            for j in range(n):
                distances[i, j] = min(distances[i, j], to_k + onward[j])
    for i in range(n):
        if distances[i, i] < 0:
            raise ValueError(f"vertex {i} is on a negative cycle, so shortest paths do not exist")
    return distances


def shortest_paths(weights, dtype=np.float32):
    """`weights[i, j]` is the length of the edge from i to j, which may be negative; +inf means none."""
    distances = sf.array(weights, dtype)
    if distances.size and not distances.min() > -np.inf:
        raise ValueError("a weight is NaN or -inf: use +inf for a missing edge")
    return relax(distances)


def main():
    parser = argparse.ArgumentParser(
        description="Print the length of a small graph's shortest path from 0 to 3."
    )
    parser.add_argument("--device", help="cpu, cuda, auto, emulator or python")
    arguments = parser.parse_args()
    weights = np.full((4, 4), np.inf)
    for source, target, length in ((0, 1, 5), (1, 2, 3), (2, 3, 1), (0, 3, 10)):
        weights[source, target] = length
    with sf.options(device=arguments.device):
        print(shortest_paths(weights)[0, 3])


if __name__ == "__main__":
    main()
