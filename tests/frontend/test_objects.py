"""Python's own objects, callees, operators and attributes, against the undecorated function."""

import copy
import functools
import itertools
import random
import types

import numpy as np
import pytest
import scipy.sparse
from frontend.agreement import same
from frontend.sample_classes import (
    Access,
    Caseless,
    Described,
    Intercepting,
    Level,
    Method,
    Metres,
    Modular,
    Option,
    Options,
    Pair,
    Planet,
    Scaled,
    Site,
    Summed,
    Tank,
    Wrapper,
    scaled,
)

import surefold as sf
from surefold.runtime import stats
from surefold.support import compiler_options

X = np.array([3.0, 1.0, 4.0, 1.5, 9.0])
N = np.array([3, 1, 4, 1, 5])


@pytest.fixture(autouse=True)
def quickly():
    with compiler_options.using(optimise=False):
        yield


def line_of(case):
    return f"line {case[0].__code__.co_firstlineno}"


def check(function, *calls, device="cpu"):
    """One kernel serves the calls in turn, so that its guards must tell them apart."""
    kernel = sf.kernel(function, device=device)
    for args in calls:
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        same(kernel(*ours), function(*theirs))
        for found, expected in zip(ours, theirs, strict=True):
            if isinstance(expected, np.ndarray):
                same(found, expected)


def drain(tank):
    steps = 0
    while tank.volume >= 1:
        tank.levels[:] *= tank.leak
        steps += 1
        if steps > 50:
            break
    return steps


def settle(x):
    level = Level.LOW
    for v in x:
        if v > 5:
            level = Level.HIGH
    return level is Level.HIGH, level.doubled, level.above(1), isinstance(level, Level)


def cap(a, top):
    a[:] = np.minimum(a, top)


mine = types.SimpleNamespace(clip=cap, sum=np.copyto)


def capped_total(x):
    t = x + 1.0
    mine.clip(t, 2.5)
    u = x * 2.0
    mine.sum(u, 1.0)
    return t.sum(), u.sum()


class Zeroing:
    def __add__(self, array):
        array[0] = 0.0
        return 1.0


def zeroed_by_an_operator(x, zeroing):
    t = x + 1.0
    one = zeroing + t
    return t.sum() + one


def head_and_rest(x):
    rest = (v * 2 for v in x if v != 1)
    return next(rest), next(rest), sum(rest), sum(rest), next(rest, -1)


def in_pairs(x):
    items, total = iter(x), 0
    for a in items:
        total = total * 10 + a - next(items, 7)
    return total


def resumed_after_a_break(x):
    pairs, found = enumerate(x), 0
    for _ in range(3):
        for i, v in pairs:
            if v > 2:
                found = found * 10 + i
                break
    return found, 4 in (v for _, v in pairs), tuple(reversed((1, 2.5)))


def first_iterable_at_once(x):
    doubled = (v for v in x * 2)
    live = (v for v in x)
    x[0] = 100
    total = 0
    for a in (x + 1, x + 2):
        x[1] = 50
        total += a[1]
    return sum(doubled), sum(live), total


def lazily_mapped(x):
    for v in map(lambda k: x[k], (0, 1, 99)):
        x[1] = -5
        if v < 0:
            return v
    return 0


def late_binding(x):
    k = 1

    def scale(v, first=k):
        return v * k + first

    k = 2 if x[0] > 0 else 3
    return scale(10)


def collect(first, /, *args, **keywords):
    return first + len(args) + (second(**keywords) if keywords else -1)


def second(first=0, args=0, keywords=0):
    return 10 * first + 100 * args + 1000 * keywords


def starred(x):
    _, *rest = x[0], x[1], x[2]
    return rest == (x[1], x[2]), rest == [x[1], x[2]], isinstance(rest, tuple), tuple(rest)


def optional(x):
    found = None
    for v in x:
        if v > 4:
            found = v
    part = x[:1] if x[0] > 3 else None
    return (found, 1) == (5, 1), (found,) == (None,), bool(1 if part else 0)


def latest(ticks):
    best = -np.inf
    for v in ticks:
        best = max(best, v)
    return int(best)


def adder(k):
    return lambda v: v + k


def line(slope, v, offset=0):
    return slope * v + offset


@functools.wraps(sf.prange)
def evens(n):
    return range(0, n, 2)


def doubling(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return 2 * function(*args, **keywords)

    return wrapper


ONE, TWO, TANK, SITE = adder(1), adder(2), Tank(1.0), Site("a", 1.0)
DOUBLED = doubling(sf.kernel(line))
PARTIALS = [functools.partial(line, 2, **keywords) for keywords in ({}, {"offset": 100}, {"offset": 0.5}, {})]

AGREE = [
    (drain, (Tank(8.0, 4.0),), (Wrapper(Tank(64.0)),)),
    (lambda t: (t.twice(2), t._make((4, 1)), len(t), t[1], 4.0 in t, bool(t), t.secret()), (Tank(8.0, 4.0),)),
    (lambda w: (w.gain, getattr(w.inner, "other", 5), hasattr(w.inner, "leak")), (Wrapper(Tank(1.0)),)),
    (lambda g, k: (g.data[0] if k > 0 else 0.0) + g.shape[1], (scipy.sparse.eye_array(3, format="csr"), 1)),
    (lambda a, b: (a is b, a in (b, None), a.leak), (TANK, TANK), (TANK, Tank(1.0)), (TANK, TANK)),
    (lambda f, g: (f is g, f == g, f != g, f(1)), (ONE, ONE), (ONE, TWO), (TWO, TWO), (ONE, abs)),
    (lambda: (adder(1) is adder(1), ONE in (TWO, ONE), callable(X.sum), callable(1)), ()),
    (lambda p, v: (p(v), p(v, offset=7)), *((partial, 3) for partial in PARTIALS)),
    (lambda n: (sum(evens(n)), DOUBLED(2, n, offset=1)), (5,)),
    (capped_total, (X,)),
    (zeroed_by_an_operator, (X, Zeroing())),
    (settle, (X,), (X[:2],)),
    (
        lambda m: (m is Level.LOW, m.name == "LOW", type(m) is Level, type(+m) is int),
        (Level.LOW,),
        (Level.HIGH,),
    ),
    (lambda m: isinstance(m, Level), (Level.LOW,), (1,)),
    (lambda a: (int(~a), Access.READ in a, Access.RUN in a | Access.RUN), (Access.READ,), (Access.WRITE,)),
    (lambda o: (bool(o), o is Option.A, o == Option.B, o.value), (Option.NONE,), (Option.A,), (Option.B,)),
    (lambda m: (m == "mean", m is Method.TOP, "a" in m, str(m) == "top"), (Method.MEAN,), (Method.TOP,)),
    (lambda p: (p.gravity, p.value, p is Planet.EARTH), (Planet.EARTH,)),
    (lambda x, m: (x.astype(np.float32) * m, m.feet(), isinstance(m, float)), (X, Metres(2.0))),
    (lambda s: (s == "AB", s == "xyz"), (Caseless("ab"),)),
    (
        lambda p, q: (p == q, p != q, p < q, p > q, (p,) == (q,), p in (0.5 * q, q)),
        (Pair(1.0, 9.0), Pair(1.0)),
    ),
    (lambda v: ((v, 1.0) < Pair(0.0), Pair(v), Pair(v)._replace(b=2.0), Pair._make((v, v))), (1.0,)),
    (lambda s: (s + s, (1,) + s, isinstance(s, Summed)), (Summed((2, 3)),)),  # noqa: RUF005
    (lambda s: s.v * s.scale, (scaled(2, 10),), (Scaled(2),)),
    (head_and_rest, (N,)),
    (in_pairs, (N,), (N[:4],)),
    (resumed_after_a_break, (N,), (N[:2],)),
    (first_iterable_at_once, (N,)),
    (lazily_mapped, (N,)),
    (late_binding, (N,), (-N,)),
    (lambda v: (collect(v), collect(v, 0, first=1, args=2, keywords=3)), (1,)),
    (starred, (N,)),
    (optional, (N,), (N[:2],), (N[2:4],)),
    (lambda n: (bool(range(n)), not range(2, n), abs(n > 0) * 1, repr("a") == "'a'"), (0,), (3,)),
    (lambda x: (max(x[:0], default=None) is None, (x[0] > 0) is np.True_, isinstance(range(3), range)), (X,)),
    (lambda n, v: (min(n, v), max(v, -n)), (2**60 + 1, 1.5)),
    (latest, (np.array([2**60, 5]),)),
    (lambda v: (round(v, 2), np.float32(1) * round(v, 1)), (2.675,), (0.285,)),
    (lambda x: functools.reduce(lambda a, b: None if b == 4 else int(a is None), x), (N[:4],), (N[:2],)),
    (lambda options: options.rate * 2, (Options(rate=2),), (Options(rate=3.5),)),
    (lambda m: (sum(m), sum(m[0]) * np.float32(0.1)), (np.array([[1, 2], [3, 4]], np.uint8),)),
    (lambda v: isinstance(v, float | int | None), (1,), (None,), (X,)),
]


@pytest.mark.parametrize("device", ["cpu", "python"])
@pytest.mark.parametrize("case", AGREE, ids=line_of)
def test_it_means_what_it_does_in_python(case, device):
    check(*case, device=device)


def chosen_rent(a, b, x):
    chosen = a if x > 0 else b
    return chosen.rent


def test_a_branch_may_choose_between_objects():
    check(chosen_rent, (SITE, Site("a", 2.0), -1))


def never_yields(x):
    if x.ndim == 5:
        yield 1
    return 2


def test_a_yield_in_a_dead_branch_makes_a_generator():
    with pytest.raises(StopIteration, match="2"):
        next(sf.kernel(never_yields)(X))


def last_tested(x):
    last = 0
    any((last := v) > 3 for v in x)
    return last


def swapped(a, b, n):
    source = a
    for _ in range(n):
        source, b = b, source
    return source is a


def summed_pairs(x):
    for i, (a, b) in enumerate(itertools.pairwise(x)):
        x[i + 1] = a + b


def advanced_in_parallel(x):
    items = iter(x)
    for i in sf.prange(2):
        x[i] = next(items)


def default_by_path(v):
    if v > 0:
        k = 1
    else:
        k = 2
    f = lambda w, k=k: w + k
    for i in range(v):
        f = lambda w, k=i: w + k
    return f(0)


def flat_twice(x):
    items = x.flat
    return sum(items), sum(items)


def imported_in_a_dead_branch(x):
    if x.ndim == 5:
        import math
    return math.pi


REFUSED = [
    (flat_twice, (X,), "more than once"),
    (imported_in_a_dead_branch, (X,), "before it has a value"),
    (lambda t: t.total, (Described(1.0),), "which Total computes"),
    (lambda: Described.total, (), "which a descriptor computes"),
    (lambda t: t.levels, (Intercepting(1.0),), "__getattribute__"),
    (lambda t: t.first, (Tank(1.0),), "cached property"),
    (lambda m: m + 1, (Modular(6),), "its own __add__"),
    (lambda x, p: x[0] * p, (X, Pair(1.0)), "as an array"),
    (lambda x: x[0] == (3.0, 1.0), (X,), "cannot compare"),
    (lambda x: x == None, (X,), "is None"),  # noqa: E711
    (lambda n: range(n) == range(0), (0,), "cannot compare"),
    (lambda t: print(t), (TANK,), "cannot show"),
    (lambda v: Pair(v, a=2.0), (1.0,), "has the fields"),
    (lambda x: len(zip(x, x, strict=True)), (X,), "len"),
    (last_tested, (N,), ":="),
    (swapped, (X, X.copy(), 2), "depends on the path"),
    (summed_pairs, (X.copy(),), "already taken"),
    (advanced_in_parallel, (X.copy(),), "cannot advance"),
    (default_by_path, (3,), "depends on the path"),
]


@pytest.mark.parametrize("case", REFUSED, ids=line_of)
def test_what_is_not_modelled_is_refused(case):
    function, args, message = case
    with pytest.raises(sf.CompileError, match=message):
        sf.kernel(function)(*args)


def test_max_refuses_to_round_the_integer_that_it_chooses():
    for function, value in ((latest, np.array([2**60 + 1])), (lambda n: max(0.5, n), 2**60 + 1)):
        with pytest.raises(OverflowError, match="exactly"):
            sf.kernel(function)(value)


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_python_s_integers_divide_with_one_rounding(device):
    kernel, pick = sf.kernel(lambda a, b: a / b, device=device), random.Random(0)
    pairs = [
        (2**53 + 1, 3),
        (2**54 + 2, 1),
        (1, 2**63 - 1),
        (-(2**63), 7),
        (2**64 - 1, 2**64 - 3),
        (0, -(2**60)),
    ]
    for _ in range(300):
        pairs.append([pick.choice((1, -1)) * (pick.getrandbits(pick.randint(40, 63)) + 1) for _ in "ab"])
    assert [repr(kernel(a, b)) for a, b in pairs] == [repr(a / b) for a, b in pairs]
    assert kernel(2**60, 0) == np.inf


def test_an_integer_equals_a_complex_number_only_exactly():
    check(lambda n, z: (n == z, z != n), (2**53 + 1, complex(2**53)), (2, 2 + 0j), (2, 2 + 1j))


def test_round_is_exact_or_raises():
    kernel = sf.kernel(lambda v, digits: round(v, digits))
    assert [kernel(2.675, 2), kernel(1.5, 30), kernel(1e-40, 30)] == [2.67, 1.5, 0.0]
    with pytest.raises(OverflowError, match="22 digits"):
        kernel(7.77e-21, 25)


def test_two_views_of_the_same_elements_are_two_objects():
    kernel = sf.kernel(lambda a, b: a is b)
    assert [kernel(X, X), kernel(X, X[:]), kernel(X, X)] == [True, False, True]


def test_a_cached_property_is_read_once_it_has_a_value():
    kernel, tank = sf.kernel(lambda t: t.first), Tank(2.0)
    assert tank.first == kernel(tank) == 2.0
    with pytest.raises(sf.CompileError, match="cached property"):
        kernel(Tank(3.0))


def test_other_instances_and_keyword_values_need_no_compile():
    kernel = sf.kernel(lambda a, b, p: a.volume + b.volume + p(1))
    assert kernel(Tank(1.0), Tank(2.0), functools.partial(line, 2, offset=1)) == 6
    before = stats.stats().compiles
    assert kernel(Tank(2.0), Tank(3.0), functools.partial(line, 3, offset=2)) == 10
    assert stats.stats().compiles == before


def test_the_disk_cache_tells_an_attribute_from_a_property():
    def with_volume(volume):
        tank = type("Vessel", (), {"volume": volume, "leak": 0.5})()
        tank.levels = np.array([8.0, 4.0])
        return tank

    assert sf.kernel(drain)(with_volume(np.float64(12.0))) == 51
    assert sf.kernel(drain)(with_volume(Tank.volume)) == 4


def test_the_disk_cache_tells_partials_and_identities_apart():
    for partial in PARTIALS:
        assert sf.kernel(lambda p: p(1))(partial) == partial(1)
    for other in (ONE, TWO):
        assert sf.kernel(lambda f, g: f is g)(ONE, other) == (other is ONE)
