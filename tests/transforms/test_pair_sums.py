"""Loops over pairs that add to both members get lanes, and keep their bits and exceptions."""

import numpy as np
import pytest
from fuzz.outcomes import difference
from fuzz.variants import Variant

RNG = np.random.default_rng(5)


def ranks(x, counts):
    for i in range(len(x)):
        for j in range(i + 1):
            if x[i] > x[j]:
                counts[i] += 1
            else:
                counts[j] += 2


def forces(x, totals):
    for i in range(len(x)):
        for j in range(len(x)):
            if abs(gap := x[i] - x[j]) < 0.5:
                totals[i] += gap / 3
                totals[j] -= gap * gap


@pytest.mark.parametrize(
    ("function", "totals"),
    [
        (ranks, [np.zeros(70, np.int32), np.full(70, 2**31 - 50, np.int32), np.zeros(60, np.int32)]),
        (forces, [RNG.normal(size=70), np.full(70, -0.0), np.zeros(60)]),
    ],
)
def test_lanes_add_in_the_order_of_scalar_code(function, totals):
    x, scalar, vector = RNG.random(70), Variant(function, "scalar"), Variant(function, "default")
    for start in totals:
        expected, found = (variant.outcome([x, start], [start]) for variant in (scalar, vector))
        assert not difference(found, expected, same_words=True)
    assert "pairs in lanes" in vector.changes
