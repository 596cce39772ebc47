"""Programs with one planted bug each. The line that must be blamed ends with `# bug`."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

import surefold as sf

BUGS = []


class Bug(NamedTuple):
    kernel: Callable
    make: Callable
    caught_by: type  # An exception, or a warning if the loop can still run in order.
    message: str  # A pattern.


def bug(make, caught_by, message, strict=False):
    def register(function):
        BUGS.append(Bug(sf.kernel(function, strict=strict), make, caught_by, message))
        return function

    return register


def ramp(n=100, dtype=float):
    return np.arange(n, dtype=dtype)


def twice(x):
    return x, x


def shifted(x):
    return x[:-1], x[1:]


# Off by one


@bug(lambda: (ramp(),), IndexError, r"x\[100\] is outside 0\.\.99")
def difference_reads_past_the_end(x):
    out = np.empty_like(x)
    for i in sf.prange(len(x)):
        out[i] = x[i + 1] - x[i]  # bug
    return out


@bug(lambda: (ramp(),), sf.ProofError, r"is outside", strict=True)
def one_based_loop(x):
    total = 0.0
    for i in range(1, len(x) + 1):
        total += x[i]  # bug
    return total


@bug(lambda: (np.ones((3, 2)),), IndexError, r"2.*outside 0\.\.1")
def store_lands_in_the_next_row(a):
    for i in range(a.shape[0] - 1):
        for j in range(a.shape[1] + 1):
            a[i, j] = 0  # bug


@bug(lambda: (np.ones((40, 30)),), IndexError, r"30.*outside 0\.\.29")
def transposed_indices(a):
    out = np.empty_like(a)
    for i in sf.prange(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] = a[j, i]  # bug
    return out


@bug(lambda: (ramp(0),), IndexError, r"x\[-1\]")
def last_of_nothing(x):
    return x[-1]  # bug


@bug(lambda: (ramp(), 10), IndexError, r"counts\[10\] is outside 0\.\.9")
def maximum_falls_in_no_bin(x, bins):
    counts = np.zeros(bins, np.int64)
    top = x.max()
    for i in sf.prange(len(x)):
        counts[int(x[i] / top * bins)] += 1  # bug
    return counts


@bug(lambda: (ramp(), 500.0), IndexError, r"table\[100\]")
def search_with_an_inclusive_end(table, wanted):
    low, high = 0, len(table)
    while low <= high:
        middle = (low + high) // 2
        if table[middle] < wanted:  # bug
            low = middle + 1
        else:
            high = middle - 1
    return low


@bug(lambda: (ramp(), 1e9), IndexError, r"x\[100\]")
def bound_tested_after_the_read(x, limit):
    i = 0
    while x[i] < limit and i < len(x):  # bug
        i += 1
    return i


@bug(lambda: (ramp(101),), IndexError, r"x\[101\]")
def pairs_of_an_odd_length(x):
    for i in sf.prange(0, len(x), 2):
        x[i] += x[i + 1]  # bug


@bug(lambda: (ramp(), ramp(99)), sf.ProofError, r"out\[", strict=True)
def output_of_unstated_length(x, out):
    for i in sf.prange(len(x)):
        out[i] = 2 * x[i]  # bug


@bug(lambda: (ramp(12), 3, 4), sf.ProofError, r"is outside", strict=True)
def wrong_row_stride(a, n, m):
    assert n >= 0 and m >= 0 and len(a) == n * m
    total = 0.0
    for i in range(n):
        for j in range(m):
            total += a[i * n + j]  # bug
    return total


# Races


@bug(lambda: (ramp(),), sf.RaceError, r"iteration \d+ writes x\[\d+\].*iteration \d+ reads")
def prefix_sum_in_parallel(x):
    for i in sf.prange(1, len(x)):
        x[i] += x[i - 1]  # bug


@bug(lambda: (np.ones((9, 9)),), sf.RaceError, r"writes u\[")
def stencil_in_place(u):
    for i in sf.prange(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            u[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4  # bug


@bug(lambda: (np.ones((40, 3)),), sf.RaceError, r"scratch\[")
def scratch_shared_by_all_rows(a):
    scratch = np.empty(3)
    for i in sf.prange(len(a)):
        for j in range(3):
            scratch[j] = a[i, 2 - j]  # bug
        for j in range(3):
            a[i, j] = scratch[j]


@bug(lambda: (ramp(),), sf.RaceError, r"x\[")
def reversal_over_the_whole_length(x):
    for i in sf.prange(len(x)):
        x[i] = x[len(x) - 1 - i]  # bug


@bug(lambda: (np.ones((9, 9)),), sf.RaceError, r"out\[")
def wrong_loop_variable(a):
    out = np.zeros(a.shape[1])
    for i in sf.prange(a.shape[0]):
        for j in range(a.shape[1]):
            out[j] = a[i, j]  # bug
    return out


@bug(lambda: (ramp(),), sf.RaceError, r"out\[")
def halved_index(x):
    out = np.zeros_like(x)
    for i in sf.prange(len(x)):
        out[i // 2] = x[i]  # bug
    return out


@bug(lambda: (ramp(),), sf.RaceError, r"x\[0\]")
def normalised_by_an_element_that_changes(x):
    for i in sf.prange(len(x)):
        x[i] = x[i] - x[0]  # bug


@bug(lambda: (ramp(),), sf.SerialWarning, r"\bk\b.*filter")
def compaction_with_a_shared_cursor(x):
    out = np.zeros_like(x)
    k = 0
    for i in sf.prange(len(x)):  # bug
        if x[i] % 3 == 0:
            out[k] = x[i]
            k += 1
    return out


@bug(lambda: (ramp(),), sf.SerialWarning, r"running")
def reduction_read_while_it_runs(x):
    running = 0.0
    for i in sf.prange(len(x)):  # bug
        running += x[i]
        x[i] = running


@bug(lambda: (ramp(dtype=int) % 7, ramp()), sf.SerialWarning, r"\bout\b")
def scatter_through_repeated_indices(order, x):
    out = np.zeros_like(x)
    for i in sf.prange(len(x)):  # bug
        out[order[i]] = x[i]
    return out


@bug(lambda: (ramp(), 0), sf.SerialWarning, r"\bout\b")
def stride_of_zero(x, stride):
    out = np.zeros_like(x)
    for i in sf.prange(len(x)):  # bug
        out[i * stride] = x[i]
    return out


# Aliasing


@bug(lambda: twice(ramp()), sf.RaceError, r"iteration 1 writes (x|out)\[1\], which iteration 2 reads")
def smoothing_into_the_input(x, out):
    assert len(out) == len(x)
    for i in sf.prange(1, len(x) - 1):
        out[i] = (x[i - 1] + x[i] + x[i + 1]) / 3  # bug


@bug(lambda: shifted(ramp()), sf.SerialWarning, r"overlap")
def overlapping_views(x, out):
    for i in sf.prange(len(x)):  # bug
        out[i] = x[i] + 2


@bug(lambda: (np.lib.stride_tricks.as_strided(ramp(), (40, 3), (8, 8)),), sf.SerialWarning, r"overlap")
def windows_that_share_elements(windows):
    for i in sf.prange(len(windows)):  # bug
        windows[i, :] = i


@bug(lambda: (ramp(),), sf.RaceError, r"iteration")
def alias_instead_of_a_copy(u):
    old = u
    for i in sf.prange(1, len(u) - 1):
        u[i] = old[i - 1] + old[i + 1]  # bug


# Shapes


@bug(lambda: (ramp(),), ValueError, r"100")
def reshape_into_too_few(x):
    return x.reshape(len(x) // 7, 7)  # bug


@bug(lambda: (ramp(9), 3), sf.ProofError, r"reshape", strict=True)
def reshape_with_the_wrong_product(x, n):
    assert n >= 0 and len(x) == n * n
    return x.reshape(n, n + 1)  # bug


@bug(lambda: (ramp(),), ValueError, r"99.*100|100.*99")
def slices_of_unequal_length(x):
    return x[1:] - x  # bug


@bug(lambda: (np.ones((3, 4)), ramp(3)), ValueError, r"4.*3|3.*4")
def product_of_mismatched_shapes(a, x):
    return a @ x  # bug


@bug(lambda: (np.ones((5, 3)),), ValueError, r"points.*n, 2")
def wrong_width(points: Annotated[NDArray[np.float64], sf.Shape("n, 2")]):  # bug
    return points[:, 0] + points[:, 1]


# Ownership


@bug(lambda: (sf.zeros(6),), sf.CompileError, r"\bx\b.*moved")
def use_after_move(x):
    matrix = x.move().reshape(2, 3)
    return matrix[0, 0] + x[0]  # bug


@bug(lambda: (sf.zeros(6),), sf.CompileError, r"moved")
def view_outlives_a_move(x):
    tail = x[1:]
    y = x.move()
    return y[0] + tail[0]  # bug


@bug(lambda: (sf.zeros(6), 3), sf.CompileError, r"moved")
def moved_in_every_iteration(x, rounds):
    total = 0.0
    for _ in range(rounds):
        total += x.move()[0]  # bug
    return total


@bug(lambda: (sf.zeros(6),), sf.CompileError, r"frozen|read-only")
def write_after_freeze(x):
    frozen = x.freeze()
    frozen[0] = 1  # bug


# Arithmetic


@bug(lambda: (ramp(250, np.uint8),), OverflowError, r"256 does not fit.*uint8")
def brightened_past_white(image):
    for i in sf.prange(len(image)):
        image[i] += 40  # bug


@bug(lambda: (np.zeros(300, np.int64),), OverflowError, r"does not fit.*uint8")
def counters_too_narrow(labels):
    counts = np.zeros(4, np.uint8)
    for i in sf.prange(len(labels)):
        counts[labels[i]] += 1  # bug
    return counts


@bug(lambda: (ramp(9, np.uint32)[::-1],), OverflowError, r"-1 does not fit.*uint32")
def unsigned_differences(x):
    return x[1:] - x[:-1]  # bug


@bug(lambda: (25,), OverflowError, r"64")
def factorial(n):
    product = 1
    for k in range(1, n + 1):
        product *= k  # bug
    return product


@bug(lambda: (ramp(99, np.uint8),), OverflowError, r"64")
def hash_without_a_mask(data):
    h = 5381
    for byte in data:
        h = h * 33 + byte  # bug
    return h


@bug(lambda: (ramp(9, int), ramp(9, int) - 4), ZeroDivisionError, r"4 // 0")
def mean_of_an_empty_group(totals, counts):
    for g in sf.prange(len(totals)):
        totals[g] //= counts[g]  # bug


@bug(lambda: (np.array([1.5, np.nan]),), ValueError, r"NaN")
def missing_value_as_an_index(x):
    out = np.empty(len(x), np.int64)
    for i in sf.prange(len(x)):
        out[i] = int(x[i])  # bug
    return out


@bug(lambda: (7,), sf.ProofError, r"terminat|end", strict=True)
def steps_over_zero(n):
    while n != 0:  # bug
        n -= 2
    return n
