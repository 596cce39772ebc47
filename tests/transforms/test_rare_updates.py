"""Searches that keep a record, which vector code assumes will stand."""

import numpy as np
import pytest
from fuzz.agreement import assert_agree

import surefold as sf


def first_greatest(x):
    best, place = 0.0, -1
    for i in range(len(x)):
        value = x[i]
        if value > best:
            best, place = value, i
        elif place == -1:  # noqa: SIM102
            if not np.isnan(value):
                best, place = value, i
    return best, place


def greatest(x):
    best, is_empty = 0.0, True
    for value in x:
        if value > best:
            best, is_empty = value, False
        elif is_empty:  # noqa: SIM102
            if not np.isnan(value):
                best, is_empty = value, False
    return best, is_empty


def _lines():
    rng = np.random.default_rng(0)
    gaps = np.where(np.arange(1500) < 700, np.nan, rng.random(1500))
    return np.zeros(0), gaps, np.sort(rng.random(513)), rng.choice([0.0, -0.0], 1030), rng.normal(size=4099)


@pytest.mark.parametrize("search", [first_greatest, greatest])
def test_a_search_with_a_flag_for_its_first_value_has_lanes(search):
    assert "<replay unstored>" in sf.kernel(search).explain(np.zeros(9)).ir()
    for line in _lines():
        assert_agree(search, line)
