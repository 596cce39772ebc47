"""Run in a new process by the startup suite: python first_call.py CONTENDER FIRST LATER

Prints the seconds from importing the compiler to kernel FIRST's result, then those that LATER takes.
"""

import json
import math
import sys
import time

import numpy as np

prange = range  # Replaced by the contender's.


def smooth(x, out):
    for i in prange(1, len(x) - 1):
        out[i] = (x[i - 1] + x[i] + x[i + 1]) / 3


def potential(x, out):
    for i in prange(len(x)):
        total = 0.0
        for j in range(len(x)):
            gap = x[i] - x[j]
            total += math.exp(-gap * gap) / math.sqrt(gap * gap + 0.01)
        out[i] = total


def compiler(contender):
    global prange
    if contender == "Surefold":
        import surefold

        prange = surefold.prange
        return surefold.kernel
    import numba

    prange = numba.prange
    return numba.njit(parallel=contender == "Numba parallel", fastmath=True, cache=True)


def main(contender, *names):
    x = np.linspace(0, 1, 100)
    seconds = []
    for name in names:
        out, expected = np.zeros_like(x), np.zeros_like(x)
        start = time.perf_counter()
        compiler(contender)(globals()[name])(x, out)
        seconds.append(time.perf_counter() - start)
        globals()[name](x, expected)
        np.testing.assert_allclose(out, expected)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
