import math

import numpy as np
import pytest
from frontend.agreement import agree, same

import surefold as sf

X = np.array([3, 1, 4, 1, 5])


class Stuck(ValueError):
    pass


def lookups(x, wanted):
    found = missed = 0
    for k in wanted:
        try:
            step = 1
            found += x[k]
            step = 10
            found += x[k + 1]
        except IndexError:
            missed += step
        else:
            found += 100
    return found, missed


def checked(n):
    if n % 3 == 0:
        raise Stuck(n)
    if n % 4 == 0:
        raise KeyError("no")
    assert n % 5
    return n


def clauses(n):
    log = 0
    for k in range(n):
        try:
            try:
                log += checked(k)
            except (TypeError, ValueError):
                if k > 5:
                    raise
                continue
            finally:
                log = 2 * log + 1
        except LookupError:
            log += 1000
        except Exception:
            if k > 8:
                break
    return log


def tidied(x, k):
    try:
        if k < 0:
            return x * 2
        return x[k : k + 1] + x[k]
    finally:
        x[0] += 1


def overruled(k):
    for _ in range(3):
        try:
            return 12 // k
        finally:
            if k == 0:
                break  # noqa: B012
    return -1


def floats(a, b):
    try:
        return math.log(a) / b + math.exp(a) + int(b)
    except ZeroDivisionError:
        return -1.0
    except ValueError:
        return -2.0
    except OverflowError:
        return -3.0


def gathered(x, places):
    out = np.zeros(len(places), np.int64)
    try:
        out[:] = x[places]
    except IndexError:
        out += 1
    try:
        x[places] = 0
    except IndexError:
        out += 2
    try:
        x[places[:2]] = x
    except ValueError:
        out += 4
    return out


def attempts(x, k, trail):
    """An exception passes through some calls, and is caught by another."""
    trail[0] += 1
    if k >= 4:
        return x[k + 1]
    try:
        return attempts(x, k + 1, trail) + 1
    except IndexError:
        if k > 1:
            raise
        return -k
    finally:
        trail[1] = 10 * trail[1] + k


def endless(n):
    return endless(n + 1) + 1


def too_deep(n):
    try:
        return endless(n)
    except RecursionError:
        return -1


CALLS = [
    (lookups, X, np.array([0, 4, 9, -6, 2])),
    (clauses, 14),
    (tidied, X, -1),
    (tidied, X, 0),
    (overruled, 0),
    (overruled, 5),
    *[(floats, a, b) for a, b in ((2.0, 4.0), (2.0, 0.0), (0.0, 1.0), (1e3, 1.0), (1.0, math.nan))],
    (gathered, X, np.array([0, 1, 7])),
    (attempts, X, 0, np.zeros(2, np.int64)),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0].__name__)
def test_try_means_what_python_means(call):
    agree(*call)
    function, *args = call
    copies = ([np.copy(arg) if np.ndim(arg) else arg for arg in args] for _ in range(2))
    same(sf.kernel(function, device="python")(*next(copies)), function(*next(copies)))


def test_recursion_that_is_too_deep_can_be_caught():
    assert sf.kernel(too_deep)(0) == -1


def test_an_exception_that_is_raised_again_is_unchanged():
    def passed_on(x, n):
        try:
            return checked(n) + x[n]
        except Exception as error:
            x[0] = -1
            raise error

    x, kernel = X.copy(), sf.kernel(passed_on)
    with pytest.raises(Stuck) as raised:
        kernel(x, 6)
    assert raised.value.args == (6,) and x[0] == -1
    with pytest.raises(IndexError, match="7"):
        kernel(x, 7)


@pytest.mark.parametrize("device", ["cpu", "python", "emulator"])
def test_an_error_that_python_would_not_raise_is_not_caught(device):
    def narrowed(x):
        try:
            x += x
        except Exception:
            x[0] = 0

    def divided(x):
        try:
            return x[0] // x[1]
        except ZeroDivisionError:
            return 7

    with pytest.raises(OverflowError):
        sf.kernel(narrowed, device=device)(np.array([100, 200], np.uint8))
    with pytest.raises(ZeroDivisionError):
        sf.kernel(divided, device=device)(np.array([1, 0]))


def test_a_try_inside_a_prange_leaves_it_parallel():
    @sf.kernel
    def picked(x, places):
        out = np.empty(len(places))
        for i in sf.prange(len(places)):
            try:
                out[i] = x[places[i]]
            except IndexError:
                out[i] = np.nan
        return out

    places = np.arange(300) % 7
    expected = np.append(X, [np.nan, np.nan])[places]
    for device in ("cpu", "emulator"):
        with sf.options(device=device):
            np.testing.assert_array_equal(picked(X, places), expected)
    assert picked.explain(X, places).loops[0].parallel


@pytest.mark.parametrize(
    "step",
    [
        lambda x: len(set(x)),
        lambda x: len(sorted(x)),
        lambda x: list(x).count(x[0]),
        lambda x: len(np.array(range(len(x) - 2))),
    ],
)
def test_no_clause_catches_a_limit_that_python_lacks(step):
    def guarded(x):
        try:
            return step(x)
        except ValueError:
            return -1

    x = np.array([np.nan, 1.0])
    assert guarded(x) >= 0
    with pytest.raises(ValueError, match="in a kernel"):
        sf.kernel(guarded)(x)
