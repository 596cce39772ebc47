"""A failed check is the CPU's exception, and the device goes on working."""

import numpy as np
import pytest

import surefold as sf
from gpu.devices import any_shape, assert_as_on_cpu

pytestmark = pytest.mark.usefixtures("device")


def test_an_assertion_fails_and_the_next_call_works():
    def checked(v):
        assert v >= 0
        return v

    with pytest.raises(AssertionError):
        sf.map(checked, np.array([3, -1]))
    assert sf.map(checked, np.array([3, 1])).tolist() == [3, 1]


@sf.kernel
def mean_share(x):
    return sf.sum(sf.map(lambda v: 12 // v * 0.5, x))


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda x: sf.map(lambda v: 12 // v, x), id="map"),
        pytest.param(mean_share, id="tree"),
        pytest.param(lambda x: sf.filter(lambda v: 12 // v > 1, x), id="filter"),
    ],
)
def test_the_first_failure_wins_wherever_it_is(function):
    for places in (
        [70_000, 90_000],
        [0, 1],
        [31, 32],
        [255, 33],
        [2047, 2048],
        [99_999],
        range(4000, 99_000),
    ):
        x = np.ones(100_000, np.int32)
        x[list(places)] = 0
        error = assert_as_on_cpu(function, x)
        assert isinstance(error, ZeroDivisionError) and f"element {min(places)}" in str(error)


def test_a_failed_primitive_spares_out():
    x, out = np.ones(9000, np.int32), sf.full(9000, 7, np.int32)
    x[[5000, 8000]] = 2**30
    with pytest.raises(OverflowError, match=r"element 5000\b"):
        sf.map(lambda v: 2 * v, x, out=out)
    with pytest.raises(OverflowError, match=r"element 8000\b"):
        sf.cumsum(x, out=out)
    assert out.tolist() == [7] * 9000


@sf.kernel
def at_the_best(x):
    best, square = 0, 0
    for i in sf.prange(len(x)):
        if x[i] > best:
            best, square = x[i], x[i] * x[i]
    return best, square & 255


def test_a_variable_that_a_prange_selects_leaves_64_bits_on_every_device():
    x = np.random.default_rng(0).integers(0, 2**30, 5000)
    assert assert_as_on_cpu(at_the_best, x)[0] == (x.max(), x.max() ** 2 & 255)
    assert isinstance(assert_as_on_cpu(at_the_best, x << 10), OverflowError)


@sf.kernel
def settle(x):
    for i in sf.prange(len(x)):
        v = 12 // x[i]
        while v != 12:  # For ever, if x[i] is not 1.
            v = (v + 24) % 48
        x[i] = v


def test_iterations_after_a_failure_are_abandoned_although_they_would_never_end():
    x = np.full(3000, 2)
    x[:40], x[40] = 1, 0
    with pytest.raises(ZeroDivisionError, match="i = 40"):
        settle(x)


@sf.kernel
def gather_rows(table, places):
    totals = np.zeros(len(places))
    for i in sf.prange(len(places)):
        totals[i] = np.sum(table[places[i]])
    return totals


def test_a_failure_among_threads_that_work_together():
    places = np.zeros((20, 700), int)
    places[[7, 7, 12], [650, 300, 0]] = 10, -11, 12
    for seed in range(6):
        with any_shape(seed):
            assert "-11" in str(assert_as_on_cpu(gather_rows, np.ones(10), places))


def test_printing_and_early_returns_keep_their_order(capsys):
    @sf.kernel
    def first_negative(x):
        for i in range(len(x)):
            if x[i] < 0:
                return i
            if i < 2:
                print(i, x[i])
        return -1

    assert first_negative(np.array([5, 6, 7, -1, -2])) == 3
    assert capsys.readouterr().out == "0 5\n1 6\n"


def test_what_a_gpu_cannot_be_given_is_a_compile_error():
    @sf.kernel
    def polynomial(x, terms):
        for i in sf.prange(len(x)):
            x[i] = sum(sum(term * x[i] for term in row) for row in terms)

    with pytest.raises(sf.CompileError, match=r"(?s)4096 bytes.*prange.*in an array"):
        polynomial(np.ones(3), ((1.0,) * 23,) * 23)


def test_running_out_of_memory_is_a_memory_error():
    @sf.kernel
    def wasteful(n):
        return np.ones(n)

    with pytest.raises(MemoryError, match="bytes"):
        wasteful(2**44)
    assert wasteful(2).tolist() == [1, 1]
