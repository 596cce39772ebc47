"""A filter, a map and a sum in one pass. python -m benchmarks.fusion LENGTH prints the bytes it needs."""

import resource
import sys

import numpy as np

import surefold as sf


@sf.kernel
def fused(x):
    return sf.sum(sf.map(lambda v: 3 * v, sf.filter(lambda v: v % 2 == 0, x)))


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def growth(length):
    fused(np.arange(1_000_000, dtype=np.int32))  # Compiles, and starts the workers.
    x = np.arange(length, dtype=np.int32)  # Sets a new peak, so that any temporary will raise it.
    before = peak_bytes()
    fused(x)
    return peak_bytes() - before


if __name__ == "__main__":
    print(growth(int(sys.argv[1])))
