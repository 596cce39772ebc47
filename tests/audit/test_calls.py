"""What an audit makes of single calls."""

import numba
import numpy as np
import pytest

from surefold.cli.audit import values
from surefold.cli.audit.comparing import differences
from surefold.cli.audit.findings import Plan, read_log
from surefold.cli.audit.repeating import Repeat, Twin
from surefold.cli.audit.sampling import Sampler
from surefold.cli.audit.watching import Call, watching
from surefold.driver.calls import rehearsal
from surefold.support.numba_types import WRAPPING


@pytest.fixture
def found(tmp_path):
    """Gives the findings since it was last called."""
    log = tmp_path / "log"
    log.touch()
    with watching(Sampler(Plan(str(log), 2, [])).notice), log.open() as lines:
        yield lambda: read_log(lines)
    WRAPPING.clear()


def kinds(findings):
    return [each.kind for each in findings]


def test_calls_are_sampled_by_type_and_size(found):
    count = numba.njit(lambda x: len(x))
    assert [count(np.zeros(3)) for _ in range(100)] == [3] * 100
    assert kinds(found()) == ["agrees"] * 8  # 1, 2, 3, 4, 8, 16, 32 and 64.
    count(np.zeros(0)), count((1, 2)), count((1.0,))
    assert [each.call for each in found()] == ["<lambda>(float64([]))", "<lambda>((1, 2))"]


def test_an_overflow_is_traced_to_the_helper_that_wraps(found):
    @numba.njit
    def mix(h):
        return h * 2**62

    @numba.njit
    def fill(out):
        out[0] = mix(5)

    out = np.zeros(1, np.int64)
    fill(out)
    overflow, again = found()
    assert overflow.wrapping.endswith(".mix") and overflow.function.endswith(".fill")
    assert again.kind == "agrees" and out[0] == 2**62


def test_an_index_error_that_numba_raises_is_no_fault(found):
    with pytest.raises(IndexError) as caught:
        numba.njit(boundscheck=True)(lambda x: x[3])(np.zeros(3))
    assert kinds(found()) == ["agrees"] and len(caught.traceback) == 1


def test_ufuncs_are_audited(found):
    @numba.vectorize(["int8(int8, int8)"])
    def add(a, b):
        return a + b

    @numba.guvectorize(["(float64[:], float64[:])"], "(n)->()", target="parallel")
    def last(x, out):
        out[0] = x[len(x) - 1]

    assert add.reduce(np.int8([100, 100]), dtype=np.int8) == -56
    assert kinds(found()) == ["overflow", "agrees"]
    assert isinstance(last, np.ufunc) and last(np.eye(2), axis=0).tolist() == [0, 1]
    assert kinds(found()) == ["agrees"]
    last(np.ones((2, 3))[:, 1:1])
    assert kinds(found()) == ["out of bounds"]


def test_a_generator_keeps_its_items(found):
    @numba.njit
    def endless(n):
        while True:
            n += 1
            yield n

    assert next(endless(0)) == 1 and kinds(found()) == ["agrees"]


def rehearsed(function, *args):
    """What is found before Numba's own call, which is not made."""
    findings = []
    Repeat(Call(function, "__call__", None, args, {}), Twin(function), findings.append).rehearse()
    return [(each.kind, each.message) for each in findings]


def test_an_endless_repeat_is_stopped(monkeypatch):
    @numba.njit
    def endless(x):
        while x[0] > 0:
            x[1] = -x[1]

    monkeypatch.setattr(rehearsal, "MOST_SECONDS", 0.05)
    assert rehearsed(endless, np.ones(2))[0][0] == "skipped"


def scattered(where, x, out):
    for i in numba.prange(len(x)):
        out[where[i]] = x[i]


def summed(where, x, out):
    for i in numba.prange(len(x)):
        out += x * where[i]


def shifted(where, x, out):
    for i in numba.prange(1, len(x)):
        out[i] = out[i - 1] + x[i]


def counted(where, x, out):
    for i in numba.prange(len(x)):
        out[where[i]] += x[i]


@pytest.mark.parametrize(
    ("function", "where", "x", "witness"),
    [
        (scattered, [2, 0, 2], [1, 2, 3], "iteration 0 writes out[2], which iteration 2 also writes"),
        (scattered, [2, 0, 2], [1, 2, 1], None),
        (counted, [1, 1, 0], [1, 2, 3], "iteration 0 writes out[1], which iteration 1 reads"),
        (counted, [1, 2, 0], [1, 2, 3], None),
        (summed, [1, 2, 0], [1, 2, 3], None),
        (shifted, [0, 0, 0], [1, 2, 3], "iteration 1 writes out[1], which iteration 2 reads"),
    ],
)
def test_a_race_needs_iterations_that_collide(function, where, x, witness):
    findings = rehearsed(numba.njit(parallel=True)(function), *map(np.array, (where, x, [0] * 3)))
    assert findings == [("race", witness)] * bool(witness)


def test_copies_keep_their_sharing_and_layout():
    x = np.arange(12.0).reshape(3, 4)
    x.flags.writeable = False
    whole, (column,), same = values.copied((x, [x[::-1, 1]], {"x": x}))
    assert same["x"] is whole and np.shares_memory(whole, column) and not np.shares_memory(whole, x)
    assert column.strides == (-32,) and column.tolist() == [9, 5, 1] and not whole.flags.writeable


@pytest.mark.parametrize("value", [np.empty(values.MOST_BYTES + 1, np.uint8), [0] * 100_001, object()])
def test_what_cannot_be_copied_is_not_repeated(value):
    with pytest.raises(rehearsal.Unrepeatable):
        values.copied((value,))


@pytest.mark.parametrize(
    ("ours", "theirs", "text"),
    [
        (np.array([1.0, np.nan, np.inf]), np.array([1 + 1e-12, np.nan, np.inf]), None),
        ((1, [np.array([1.0, 2.0])]), (1, [np.array([1.0, np.nan])]), "r[1][0][1] is nan on Numba, and 2.0"),
        (2**60, 2**60 + 1, "r is 1152921504606846977"),
        (1e-12, 2e-12, "r is 2e-12"),
        (np.float32([1]), np.float64([1]), "the type of r is float64"),
        ({1, 9}, {9, 1}, None),
        (None, 0, "r is 0 on Numba, and None"),
    ],
)
def test_only_rounding_is_overlooked(ours, theirs, text):
    texts = [each.text for each in differences(ours, theirs, "r")]
    assert [each.startswith(text) for each in texts] == [True] * bool(text)
