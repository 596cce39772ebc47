"""What strict kernels prove, and what they say when they cannot."""

import subprocess
import sys
from typing import Annotated

import numpy as np
import pytest
from numpy.typing import NDArray

import surefold as sf

X = np.arange(6.0)
M = np.arange(12.0).reshape(3, 4)


def neighbours(x, out):
    assert len(out) == len(x)
    for i in sf.prange(1, len(x) - 1):
        out[i] = x[i - 1] + x[i + 1] + x[-1] + x[(i + 7) % len(x)] + x[-i]


def flat_rows(x, n, m):
    assert n >= 0 and len(x) == n * m
    for i in sf.prange(n):
        for j in range(m):
            x[i * m + j] = i


def unflattened(a):
    for k in sf.prange(a.size):
        a[k // a.shape[1], k % a.shape[1]] = k


def running_position(a):
    out, k = np.empty(a.size), 0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] > 3:
                out[k] = a[i, j]
                k += 1
    return out[:k]


def binary_search(x, value):
    lo, hi = 0, len(x)
    while lo < hi:
        middle = (lo + hi) // 2
        if x[middle] < value:
            lo = middle + 1
        else:
            hi = middle
    return lo


def merge(a, b):
    out = np.empty(len(a) + len(b))
    i = j = k = 0
    while i < len(a) or j < len(b):
        if j >= len(b) or (i < len(a) and a[i] <= b[j]):
            out[k] = a[i]
            i += 1
        else:
            out[k] = b[j]
            j += 1
        k += 1
    return out


def insertion_sort(x):
    for i in range(1, len(x)):
        value, j = x[i], i - 1
        while j >= 0 and x[j] > value:
            x[j + 1] = x[j]
            j -= 1
        x[j + 1] = value


def least(x):
    assert len(x) > 0
    best = 0
    for i in range(len(x)):
        if x[i] < x[best]:
            best = i
    return x[best]


def swapped(u, steps):
    v = np.zeros_like(u)
    for _ in range(steps):
        for i in sf.prange(1, len(u) - 1):
            v[i] = u[i - 1] + u[i + 1]
        u, v = v, u
    return u


def euclid(a, b):
    while b != 0:
        a, b = b, a % b
    return a


def halving(n):
    steps = 0
    while n > 1:
        n //= 2
        steps += 1
    return steps


def stated_measure(x):
    i, j, done = 0, 0, False
    while not done:
        sf.decreases(2 * len(x) + 1 - i - j - done)
        if i < len(x):
            i += 1
        elif j < len(x):
            j += 1
        else:
            done = True
    return i + j


def _middle(row):
    assert len(row) >= 3
    return row[1]


def callee_from_caller(a):
    assert a.shape[1] == 4
    return sum(_middle(a[i]) for i in range(len(a)))


def annotated(
    x: Annotated[NDArray[np.float64], sf.Shape("2 * n")], y: Annotated[NDArray[np.float64], sf.Shape("n")]
) -> Annotated[NDArray[np.float64], sf.Shape("n, 2")]:
    for i in sf.prange(len(y)):
        x[2 * i + 1] += x[2 * i] * y[i]
    return x.reshape(len(y), 2)


def windows(x, width):
    assert 1 <= width <= len(x)
    out = np.empty(len(x) - width + 1)
    for i in sf.prange(len(out)):
        window = x[i : i + width]
        out[i] = window[0] + window[width - 1]
    return out


def packed_triangle(a, out):
    assert a.shape[0] == a.shape[1] and 2 * len(out) == len(a) * (len(a) + 1)
    for i in range(len(a)):
        for j in range(i + 1):
            out[i * (i + 1) // 2 + j] = a[i, j]


PROVABLE = [
    (neighbours, X, X),
    (flat_rows, X, 2, 3),
    (unflattened, M),
    (running_position, M),
    (binary_search, X, 2.5),
    (merge, X, X),
    (insertion_sort, X[::-1]),
    (least, X),
    (swapped, X, 3),
    (euclid, 84, 36),
    (halving, 1000),
    (stated_measure, X),
    (callee_from_caller, M),
    (annotated, X, X[:3]),
    (windows, X, 3),
    (packed_triangle, M[:, :3], X),
]


def copies(arguments):
    return [np.array(a) if isinstance(a, np.ndarray) else a for a in arguments]


@pytest.mark.parametrize("case", PROVABLE, ids=lambda case: case[0].__name__)
def test_strict_kernels_compile_and_agree_with_python(case):
    function, ours, theirs = case[0], copies(case[1:]), copies(case[1:])
    np.testing.assert_equal((sf.kernel(function, strict=True)(*ours), ours), (function(*theirs), theirs))


TABLE = tuple(k * 7 % 5 for k in range(400))


def test_a_long_chain_of_choices_is_cut_short():
    @sf.kernel
    def count(x, out):
        for i in sf.prange(len(x)):
            out[TABLE[x[i]]] += 1

    out = np.zeros(5, np.int64)
    count(np.arange(400), out)
    assert out.tolist() == [80] * 5


def off_by_one(x):
    for i in range(len(x)):
        x[i] = x[i + 1]


def gather(x, where):
    return sum(x[where[i]] for i in range(len(where)))


def unmet_callee(a):
    return _middle(a)


def bad_reshape(x, n):
    return x.reshape(n, 2)


def postcondition(x):
    count = 0
    for i in range(len(x) + 1):
        count += i >= 0
    assert count == len(x)


def endless(n, step):
    while n > 0:
        n -= step


def collatz(n):
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1


def strided(x, stride):
    assert stride >= 0 and len(x) > 9 * stride
    for i in sf.prange(10):
        x[i * stride] = i


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (off_by_one, [X], r"witness: len\(x\) = 2, i = 1: x\[2\] is outside 0\.\.1"),
        (gather, [X, np.arange(2)], r"witness: .*where\[0\] = -?\d.* is outside"),
        (unmet_callee, [X], r"(?s)assertion holds.*witness: len\(a\) = 2.*called from"),
        (bad_reshape, [X, 3], r"(?s)shapes agree.*witness: len\(x\) = \d, n = -?\d"),
        (postcondition, [X], r"(?s)assertion holds.*witness"),
        (endless, [5, 1], r"witness: n = \d, step = 0: the loop never ends"),
        (collatz, [5], r"(?s)this loop ends.*sf\.decreases"),
        (strided, [X, 0], r"(?s)stride = 0: iteration \d writes x\[0\].*`assert stride >= 1`"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_strict_kernels_refuse_with_a_witness(function, arguments, message):
    with pytest.raises(sf.ProofError, match=message):
        sf.kernel(function, strict=True)(*copies(arguments))


def test_strict_allows_checked_arithmetic_and_still_checks_preconditions():
    @sf.kernel(strict=True)
    def ratio(x, n):
        assert len(x) > 0
        return x[0] * x[0] // n

    assert ratio(np.array([6]), 4) == 9
    with pytest.raises(AssertionError):
        ratio(np.array([], np.int64), 4)


def test_a_witness_makes_the_call_that_fails():
    kernel = sf.kernel(off_by_one)
    (witness,) = (o.witness for o in kernel.explain(X.copy()).obligations if o.verdict == "refuted")
    with pytest.raises(IndexError, match=r"x\[2\] is outside"):
        kernel(**witness.arguments)


def test_verdicts_do_not_depend_on_layout():
    kernel = sf.kernel(unflattened)
    verdicts = [
        [(o.kind, o.line, o.verdict) for o in kernel.explain(a).obligations if o.kind != "overflow"]
        for a in (M.copy(), M.copy(order="F"), M.copy()[::-1, ::2])
    ]
    assert verdicts[0] == verdicts[1] == verdicts[2] != []


def test_common_kernels_never_load_the_smt_solver():
    script = """
import sys
import numpy as np
from prove.test_proofs import PROVABLE, copies, sf
for function, *arguments in PROVABLE[:3]:
    sf.kernel(function)(*copies(arguments))
sf.reduce(lambda a, b: (a * b) % 1009, np.arange(1, 9), 1)
assert "z3" not in sys.modules
"""
    tests = __file__.rpartition("prove")[0]
    subprocess.run([sys.executable, "-c", f"import sys; sys.path.insert(0, {tests!r})\n{script}"], check=True)


def test_what_is_known_of_an_element_does_not_outlive_a_store():
    def look_up(positions, k, x):
        assert 0 <= positions[0] < len(x)
        positions[k] = len(x)
        return x[positions[0]]

    compiled, x = sf.kernel(look_up), np.arange(9)[:8]
    assert compiled(np.array([3, 3]), 1, x) == 3
    with pytest.raises(IndexError):
        compiled(np.array([3, 3]), 0, x)
