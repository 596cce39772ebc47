"""Python as people write it around their loops: classes, iterators, printing and raising."""

import enum
import functools
import itertools
import math
import operator
import sys
from collections import namedtuple
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from frontend.agreement import agree, same

import surefold as sf

X = np.random.default_rng(3).normal(size=12)
INNER = slice(1, -1)


class Vector(NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Vector(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return math.hypot(*self)

    def __eq__(self, other):
        return bool(self.x == other.x)

    def __ne__(self, other):
        return not self == other

    def __bool__(self):
        return bool(self.x > 0)

    def dot(self, other, scale=1):
        return scale * (self.x * other.x + self.y * other.y)

    @property
    def turned(self):
        return Vector(-self.y, self.x)


@dataclass
class Line:
    slope: float
    __offset = 0.0

    def __call__(self, v):
        return self.slope * v + self.__offset


class Mode(enum.IntEnum):
    FAST = 3


def walk(x, start):
    at = start
    for v in x:
        at += 0.5 * Vector(v, 1.0) + -at.turned * 0.1
    return at, abs(at), at.dot(start, scale=2), at == Vector(at.x, 9.0), at != start, not at


def parts(x):
    z = x * 1j
    z.real = x[::-1]
    z.imag = 2
    return z


def reads_a_global(x):
    global INNER
    return x[INNER], x[np.s_[::3]]


def first_square_above(n):
    for i in itertools.count(1):
        if i * i > n:
            break
    return i


IDIOMS = [
    (walk, X, Vector(1.0, 2.0)),
    (parts, X),
    (reads_a_global, X),
    (first_square_above, 50),
    (lambda x: Vector._make((x[0], x[1])), X),
    (lambda x, n: (x[n:].sum(), Mode.FAST.value, ord("a"), b"ACGT"[2], n in {1, 4}, n not in {4}), X, 4),
    (lambda n: (range(3, n, 2)[-1], sum(i * k for k, i in enumerate(range(n)[::-2])), len(range(n)[20:])), 9),
    (lambda x: (sum(map(abs, x)), max(map(operator.mul, x, x[1:])), tuple(map(int, (x[0], 2.5)))), X),
    (lambda x: (next(i for i in range(12) if x[i] < 0), next((v for v in x if v > 9), -1.0)), X),
    (lambda x: (functools.reduce(operator.sub, x), functools.reduce(max, (v * v for v in x), 0.0)), X),
    (lambda x: (sum(a * b for a, b in itertools.pairwise(x)), sum(1 for _ in itertools.pairwise(x[:0]))), X),
    (lambda x, n: sum(i * v**j for i, j, v in itertools.product(range(n), range(1, 4), x)), X, 3),
    (lambda n: sum(i * 10 + j for i, j in itertools.product(range(n), repeat=2) if i < j), 4),
]


@pytest.mark.parametrize("case", IDIOMS, ids=lambda case: f"line {case[0].__code__.co_firstlineno}")
def test_an_idiom_means_what_it_does_in_python(case):
    agree(*case)


def test_a_flag_may_choose_between_types():
    def summary(x, scaled, full):
        activation = math.tanh if scaled else abs
        if scaled:
            x = x / x.max()
        return (x, activation(x[1])) if full else x

    kernel = sf.kernel(summary)
    for flags in [*itertools.product((False, True), repeat=2)] * 2:
        same(kernel(np.arange(4), *flags), summary(np.arange(4), *flags))


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_inverting_a_python_bool_negates_it(device):
    kernel = sf.kernel(lambda flag, v: (~flag, ~math.isnan(v), ~int(flag)), device=device)
    assert kernel(True, 1.0) == (False, True, -2)


def test_a_callable_object_is_read_at_each_call():
    line = Line(2.0)
    assert np.array_equal(sf.map(line, X), 2 * X)
    line.slope, compiles = 3.0, sf.stats().compiles
    assert np.array_equal(sf.map(line, X), 3 * X) and np.array_equal(sf.map(Line(4.0), X), 4 * X)
    assert sf.stats().compiles == compiles


def test_a_slice_argument_is_read_at_each_call():
    part = sf.kernel(lambda x, where: x[where].sum())
    for where in (slice(2, 5), slice(1, 9), slice(None, None, -3)):
        assert part(X, where) == pytest.approx(X[where].sum())


def test_the_disk_cache_sees_an_operator_added_to_a_class():
    def doubled(pair):
        return pair * 2

    for members, expected in [({}, (1, 2, 1, 2)), ({"__mul__": lambda self, k: self.a * k}, 2)]:
        pair = type("Pair", (namedtuple("Pair", "a b"),), members)(1, 2)
        assert sf.kernel(doubled)(pair) == expected


def test_what_would_be_misread_is_refused():
    class Sorted(namedtuple("Sorted", "low high")):
        def __new__(cls, a, b):
            return super().__new__(cls, min(a, b), max(a, b))

    assert sf.kernel(lambda pair: pair.low)(Sorted(2, 1)) == 1
    with pytest.raises(sf.CompileError, match="its own __new__"):
        sf.kernel(lambda: Sorted(2, 1))()


def test_a_captured_dict_is_read_at_each_call():
    options = {}
    kernel = sf.kernel(lambda: 1 if options else 0)
    assert kernel() == 0
    options[1] = 2
    assert kernel() == 1


def test_numbas_vectorised_functions_and_thread_numbers():
    numba = pytest.importorskip("numba")
    relu = numba.vectorize(lambda v: v if v > 0 else 0.0)
    assert np.array_equal(sf.kernel(lambda x: relu(x) + relu(x[0]))(X), np.maximum(X, 0) + max(X[0], 0))
    with pytest.raises(sf.CompileError, match="one shared array"):
        sf.kernel(lambda: numba.get_thread_id())()


@pytest.mark.parametrize(
    "x", [X, X.astype(np.float32).reshape(3, 4), X > 0, X * 1j, np.arange(6000).reshape(2, 30, 100), X[:0]]
)
def test_print_shows_what_python_shows(x, capsys):
    def show(x, n, s):
        print("x:", x, x.T[:2] * 2, n, sep="|")
        print("%d%% of %5.2f, %-4d|%s %03d %e" % (s, s, n, s, n, s))  # noqa: UP031
        print("{} {:.1f} {k:>4}".format(n, s, k=n), end="!\n", file=sys.stderr)  # noqa: UP032

    show(x, 7, 2.75)
    expected = capsys.readouterr()
    sf.kernel(show)(x, 7, 2.75)
    assert capsys.readouterr() == expected


class NoRoot(Exception):
    def __init__(self, steps, residual, advice):
        super().__init__(f"{steps + 1} steps left {residual}: {advice}")


def test_an_exception_gets_the_arguments_that_it_was_given():
    @sf.kernel
    def fail(how, x):
        if how == 0:
            raise NoRoot(how + 4, x[0] * 0, f"try {{more}} than {how}")
        if how == 1:
            raise KeyError(how)
        if how == 2:
            raise np.linalg.LinAlgError("singular")
        assert how == 3, f"bad {x}"

    for how, kind, args in [
        (0, NoRoot, ("5 steps left 0.0: try {more} than 0",)),
        (1, KeyError, (1,)),
        (2, np.linalg.LinAlgError, ("singular",)),
        (4, AssertionError, ("bad <float64 array of shape (12,)>",)),
    ]:
        with pytest.raises(kind) as caught:
            fail(how, X)
        assert caught.value.args == args


def test_an_index_error_says_which_step_and_that_an_array_is_empty():
    @sf.kernel
    def clear(x, n):
        for j in range(1, n, 3):
            x[j] = 0

    with pytest.raises(IndexError, match=r"x\[7\] is outside 0..4, at step 2 of the loop over j"):
        clear(np.ones(5), 20)
    with pytest.raises(IndexError, match=r"x\[1\] is outside an empty range"):
        clear(np.ones(0), 20)


@pytest.mark.filterwarnings("error::surefold.SerialWarning")
def test_these_ways_to_combine_are_parallel():
    def combine(x, keys, weights):
        best, lows, total, grid = -np.inf, np.zeros(8), np.zeros(()), np.zeros((10, 10))
        for i in sf.prange(len(x)):
            k = keys[i]
            if k != 2 and not np.isnan(x[i]) and x[i] > best:
                best = x[i]
            if k > 0 and lows[k] > x[i]:
                lows[k] = x[i]
            total += x[i]
            grid[k : k + 3, 1 : len(weights) + 1] += x[i] * weights
        return best, lows, total, grid

    rng = np.random.default_rng(4)
    agree(combine, rng.normal(size=9000), rng.integers(0, 8, 9000), rng.random((3, 3)), rtol=1e-9)
