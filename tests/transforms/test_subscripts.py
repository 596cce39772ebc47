"""Loops whose transformation rests on what the affine forms say of their subscripts."""

import numpy as np
import pytest
from fuzz.agreement import assert_agree

import surefold as sf


def odd_into_even(a, offsets):
    for i in sf.prange(a.shape[1] // 2):
        a[0, 2 * i] = 3 * a[0, 2 * i + 1]


def recurrence_backwards(a, offsets):
    n = a.shape[1]
    for i in range(1, n):
        a[1, n - 1 - i] = a[1, n - i] // 2 + i


def recurrence_that_picks_its_row(a, offsets):
    for i in range(1, a.shape[1]):
        row = offsets[i - 1]
        offsets[i] = 1 - row
        a[row & 1, i] = a[row & 1, i - 1] + 1


def pivot_at_a_loaded_offset(a, offsets):
    for j in range(a.shape[1] - 3):
        place = j + (offsets[0] & 3)
        a[0, place] = min(a[0, place], a[0, 20] - 1)


def row_sums_from_a_loaded_offset(a, offsets):
    for i in sf.prange(len(a)):
        total = 0.0
        for j in range(a.shape[1] - 3):
            total = 0.5 * total + a[i, j + (offsets[0] & 3)]
        a[i, 0] = int(total)


def masked_stores_to_every_other_row(a, offsets):
    for i in sf.prange(len(a) // 2):
        for j in range(a.shape[1]):
            if offsets[j] > 0:
                a[2 * i + 1, j] = j


@pytest.mark.parametrize(
    "function",
    [
        odd_into_even,
        recurrence_backwards,
        recurrence_that_picks_its_row,
        pivot_at_a_loaded_offset,
        row_sums_from_a_loaded_offset,
        masked_stores_to_every_other_row,
    ],
)
def test_it_gives_what_python_gives(function):
    rng = np.random.default_rng(12)
    a, offsets = rng.integers(-99, 99, (37, 75)), rng.integers(-3, 4, 75)
    offsets[0] = 1
    assert_agree(function, a, offsets, variants=("default",))
