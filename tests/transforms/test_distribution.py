"""Loops that keep their order, while their costly work runs ahead in lanes."""

import math

import numpy as np
import pytest
from fuzz.outcomes import difference
from fuzz.variants import Variant

import surefold as sf

LENGTHS = (0, 15, 16, 128, 129, 300)


def values(n):
    return np.random.default_rng(n).uniform(1, 2, n)


def runs_ahead(function, *arguments):
    return "runs ahead" in sf.kernel(function).explain(*arguments).loops[0].reason


def smoothed(x, out):
    level = 0.0
    for i in range(len(x)):
        weight = math.exp(-x[i])
        level = weight * level + (1 - weight) * x[i]
        out[i] = level
    return level


def log_counts(x, counts):
    for i in range(len(x)):
        place = int(math.log(x[i]) * 10)
        if x[i] < 1.1:
            continue
        counts[place] += 1


def test_a_recurrence_has_the_bits_of_scalar_code():
    assert runs_ahead(smoothed, values(9), values(9))
    scalar, *others = (Variant(smoothed, name) for name in ("scalar", "default", "256"))
    for n in LENGTHS:
        arrays = values(n), np.zeros(n)
        for other in others:
            outcomes = other.outcome(arrays, arrays), scalar.outcome(arrays, arrays)
            assert difference(*outcomes, same_words=True) is None


def test_counts_are_those_of_plain_python():
    assert runs_ahead(log_counts, values(9), np.zeros(7, np.int8))
    kernel = sf.kernel(log_counts)
    for n in LENGTHS:
        ours, theirs = np.zeros(7, np.int8), [0] * 7
        kernel(values(n), ours)
        log_counts(values(n).tolist(), theirs)
        assert ours.tolist() == theirs


@pytest.mark.parametrize(
    ("bad_index_at", "error", "at"),
    [(130, OverflowError, 127), (100, IndexError, 100), (127, IndexError, 127)],
)
def test_the_first_error_is_raised_whichever_part_meets_it(bad_index_at, error, at):
    for skipped in (0, 50):  # So that both errors also fall in one block.
        x = np.concatenate([np.ones(skipped), np.full(200, 1.5)])
        x[skipped + bad_index_at] = 1e9
        counts = np.zeros(7, np.int8)
        with pytest.raises(error, match=rf"i = {skipped + at}\b"):
            sf.kernel(log_counts)(x, counts)
        assert counts[4] == at


def test_what_the_loop_writes_is_not_read_ahead():
    x = values(300)
    expected = x.copy()
    smoothed(expected[:-1], expected[1:])
    sf.kernel(smoothed)(x[:-1], x[1:])
    np.testing.assert_allclose(x, expected, rtol=1e-13)


def test_nothing_runs_ahead_of_a_test_that_guards_it():
    def following(x, steps):
        place, total = 0, 0.0
        for i in range(len(steps)):
            place += steps[i]
            assert place == i + 1 and place < len(x)
            total = 0.5 * total + math.exp(x[i + 1])
        return total

    assert not runs_ahead(following, values(9), np.ones(9, np.int8))
    with pytest.raises(AssertionError):
        sf.kernel(following)(values(20), np.ones(300, np.int8))
