import numpy as np
import pytest

import surefold as sf
from surefold.prove import associativity

INTS, FLOATS = np.arange(1, 9), np.arange(1.0, 9.0)


def first_greatest(a, b):
    if b[0] > a[0]:
        return b
    return a


@pytest.fixture
def verdicts(monkeypatch):
    found, decide = [], associativity.is_associative
    monkeypatch.setattr(
        associativity, "is_associative", lambda *args: found.append(decide(*args)) or found[-1]
    )
    return found


@pytest.mark.parametrize(
    ("function", "x", "initial", "expected"),
    [
        (lambda a, b: a * b, INTS, 1, True),
        (lambda a, b: a + b + a * b, INTS, 0, True),
        (lambda a, b: (a * b) % 1_000_003, INTS, 1, True),
        (lambda a, b: (a + b) & 0xFF, INTS, 0, True),
        (lambda a, b: min(a + b, 100), INTS, 0, False),
        (lambda a, b: b if b != 0 else a, INTS, 0, True),
        (lambda a, b: a if abs(a) >= abs(b) else b, INTS, 0, True),
        (lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]), (INTS, INTS), (1, 0), True),
        (lambda a, b: (a[0] ^ b[0], b[1] if b[1] else a[1]), (INTS, INTS), (1, 0), True),
        (first_greatest, (INTS, INTS), (0, 0), True),
        (lambda a, b: a if b != b else b, FLOATS, 0.0, True),
        (
            lambda a, b: (np.minimum(a[0], b[0]), a[1] if b[1] != b[1] else b[1]),
            (FLOATS, FLOATS),
            (0.0, 0.0),
            True,
        ),
        (lambda a, b: a * b, FLOATS, 1.0, False),
        (lambda a, b: 2 * a + b, INTS, 0, False),
        (lambda a, b: a * b + (a == 123_456_789), INTS, 1, False),
        (lambda a, b: b + 0 * (1 // a), INTS, 1, False),
    ],
)
def test_only_associative_functions_are_regrouped(verdicts, function, x, initial, expected):
    sf.reduce(function, x, initial)
    assert set(verdicts) == {expected}


def test_a_fold_may_be_associative_only_without_nan(verdicts):
    sf.reduce(first_greatest, (FLOATS, INTS), (0.0, 0))
    assert (verdicts[0], verdicts[-1]) == (False, True)


def test_a_fold_that_makes_its_own_nan_is_not(verdicts):
    sf.reduce(lambda a, b: np.nan if a != a or b == 3 else b, FLOATS, 0.0)
    assert not any(verdicts)
