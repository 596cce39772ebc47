"""Local arrays with constant indices become variables, and nothing else changes."""

import numpy as np
import pytest
from fuzz.agreement import assert_agree

import surefold as sf


def in_branches(x, out):
    for i in sf.prange(len(x)):
        pair = np.zeros((2, 2))
        if x[i] > 0:
            pair.T[0, 1] = x[i]
        pair[1, 1] += 1
        out[i] = pair[1, 0] - pair.reshape(4)[3]


def chosen_element(x, out):
    for i in range(len(x)):
        pair = np.zeros(2)
        pair[int(x[i] > 0)] = x[i]
        out[i] = pair[1]


def shared_total(x, out):
    total = np.zeros(1)
    for i in sf.prange(len(x)):
        total[0] += x[i]
    out[0] = total[0]


@pytest.mark.parametrize(
    ("function", "dissolves"), [(in_branches, True), (chosen_element, False), (shared_total, False)]
)
def test_only_an_array_with_fixed_places_dissolves(function, dissolves):
    x = np.arange(-20.0, 30)
    assert ("allocate" not in sf.kernel(function).explain(x, x.copy()).ir()) == dissolves
    assert_agree(function, x, np.zeros(50), variants=("default",))
