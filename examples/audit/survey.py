"""A small Numba project with three planted faults. Numba raises no error. Try `surefold audit survey.py`."""

import numpy as np
from numba import njit, prange


@njit
def region_totals(regions, incomes, count):
    totals = np.zeros(count, np.int32)
    for i in range(len(incomes)):
        totals[regions[i]] += incomes[i]
    return totals


@njit
def largest_gap(ordered):
    gap = 0
    for i in range(len(ordered)):
        gap = max(gap, ordered[i + 1] - ordered[i])
    return gap


@njit(parallel=True)
def region_sizes(regions, count):
    sizes = np.zeros(count, np.int64)
    for i in prange(len(regions)):
        sizes[regions[i]] += 1
    return sizes


@njit
def share_below(incomes, limit):
    count = 0
    for income in incomes:
        count += income < limit
    return count / len(incomes)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    regions, incomes = rng.integers(0, 4, 200_000), rng.integers(10_000, 90_000, 200_000)
    print("total incomes:", region_totals(regions, incomes, 4))
    print("largest gap:", largest_gap(np.sort(incomes)))
    print("households:", region_sizes(regions, 4))
    print("share below 20,000:", share_below(incomes, 20_000))
