"""The loops in which factorisations spend their time.

A product is subtracted term by term, in order. So blocked, unblocked and unrolled code give the same bits.
"""

from typing import Any

import numpy as np

from surefold.library.intrinsics import fma, is_constant, prange
from surefold.support.abi import SMALL_EXTENT


def is_small(n: Any) -> Any:
    """A constant."""
    return n <= SMALL_EXTENT if is_constant(n) else False


def steps(start: Any, stop: Any) -> Any:
    """A `range`, unrolled if its bounds are small constants. An array indexed so can live in registers."""
    return tuple(range(start, stop)) if is_small(start) and is_small(stop) else range(start, stop)


def parallel_steps(start: Any, stop: Any) -> Any:
    return tuple(range(start, stop)) if is_small(start) and is_small(stop) else prange(start, stop)


def minus_product(total: Any, a: Any, b: Any) -> Any:
    return total - a * b if np.iscomplexobj(total) else fma(-a, b, total)


def divided(a: Any, b: Any) -> Any:
    """By a real number."""
    return complex(a.real / b, a.imag / b) if np.iscomplexobj(a) else a / b


def size_of(number: Any) -> Any:
    """Within a factor of 1.5 of `abs`, and quicker."""
    return abs(number.real) + abs(number.imag) if np.iscomplexobj(number) else abs(number)


def subtract_rows(target: Any, start: Any, stop: Any, weight: Any, rows: Any, first: Any, last: Any) -> None:
    """From `target[start:stop]`, takes `weight(k)` times that part of each row from `first` to `last`."""
    for j in parallel_steps(start, stop):
        total = target[j]
        for k in steps(first, last):
            total = minus_product(total, weight(k), rows[k, j])
        target[j] = total


def subtract_product(c: Any, a: Any, b: Any) -> None:
    """`c -= a @ b`, which the nest optimiser tiles. `c` shares no element with the others."""
    for i in prange(c.shape[0]):
        for j in prange(c.shape[1]):
            total = c[i, j]
            for k in range(a.shape[1]):
                total = minus_product(total, a[i, k], b[k, j])
            c[i, j] = total


def fill(target: Any, rows: Any, columns: Any, element: Any) -> None:
    for i in parallel_steps(0, rows):
        for j in parallel_steps(0, columns):
            target[i, j] = element(i, j)
