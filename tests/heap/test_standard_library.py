"""Tuples of any length, frozen sets, ordered dicts, `itertools`, caches and copies, against CPython."""

import copy
import enum
import functools
import itertools
import math
import operator
from collections import OrderedDict

import numpy as np
import pytest
from heap.comparing import agree_on_all, thorough

import surefold as sf

LISTS = [([],), ([2],), ([3, 1, 3, 2],)]
SETTINGS = {"rate": 0.5, "steps": 3}
MODULUS = 97


class Kind(enum.Enum):
    ARRIVE, LEAVE = 1, 2


def keys(values):
    seen = {(1, 2): -1}
    for k in range(len(values)):
        seen[tuple(values[k:])] = k
    return seen, (2,) in seen, tuple(values) < (3, 1), (0, *values) + tuple(values) * 2, (3, 1).index(1)


def paths(values):
    def extended(path, k):
        return [path] if k == len(values) else extended(path + (values[k],), k + 1) + extended(path, k + 1)

    return extended((), 0)


def unzipped(values):
    counts, halves = zip(*[(v, v / 2) for v in values])  # noqa: B905
    rows = [values, values[1:]]
    first, *rest = np.arange(len(values))
    return np.array(counts), halves, list(zip(*rows)), list(itertools.product(*rows)), first, rest  # noqa: B905


def difference(a, b):
    return a - b


def indexing(values):
    grid = np.zeros((4, 4))
    grid[(*values, 1, 1)[:2]] = 5
    grid[tuple(sorted((*values, 0, 0)))[-2:]] += 1
    return grid, grid[tuple(v for v in (*values, 0, 0) if v < 3)[:2]], difference(*values[:2])


def arrangements(values):
    size = len(values)
    return (
        list(itertools.combinations(values, 2)),
        [list(itertools.combinations(range(size), r)) for r in range(size + 2)],
        [list(itertools.combinations_with_replacement(values, r)) for r in range(3)],
        list(itertools.permutations(values)),
        list(itertools.permutations(values, 2)),
    )


def resumed(values):
    pairs = itertools.combinations(values, 2)
    values.clear()
    return next(pairs, None), list(pairs)


def streams(values):
    return (
        list(itertools.accumulate(values, operator.mul, initial=1)),
        list(itertools.zip_longest(values, range(2))),
        list(itertools.islice(itertools.cycle(values), 5)),
        list(itertools.compress(values, itertools.repeat(1, 2))),
        list(itertools.dropwhile(lambda v: v > 2, values)),
        list(itertools.chain.from_iterable([v] * v for v in values)),
    )


def frozen(values):
    groups = {frozenset(values[k:]) for k in range(len(values) + 1)}
    own = kept = frozenset(values)
    own |= {9}
    return groups, frozenset((2, 3, 1)) in groups, own, kept, {2} & kept, kept - {2}, kept == set(values)


def ordered(values):
    recent = OrderedDict()
    for v in values:
        recent[v] = recent.get(v, 0) + 1
        recent.move_to_end(v)
    return recent == OrderedDict(sorted(recent.items())), recent.copy(), recent.popitem(last=False)


def remembered(values):
    calls = []

    @functools.lru_cache(maxsize=2)
    def best(k):
        calls.append(k)
        return 0 if k >= len(values) else max(best(k + 1), values[k] + best(k + 2))

    return [best(k) for k in range(3)], best.cache_clear(), calls


@functools.cache
def ways(n):
    return 1 if n < 2 else ways(n - 1) + ways(n - 2)


def remembered_outside(values):
    out = np.zeros(len(values), np.int64)
    for k in sf.prange(len(out)):
        out[k] = ways(20 * int(values[k]))
    return ways(85), out


def copies(values):
    table = {v: [(v, [v]), (0, [])] for v in values}
    deep, shallow = copy.deepcopy(table), copy.copy(table)
    for rows in table.values():
        rows[0][1].append(7)
    return deep, shallow


def names(values):
    with np.errstate(divide="ignore"):
        total = SETTINGS.get("rate", 1.0) * SETTINGS.get("scale", 2) * ("steps" in SETTINGS)
    return dict(total=total, size=len(Kind)), [kind.value for kind in Kind], Kind(values[-1]) is Kind.LEAVE  # noqa: C408


def paired(values):
    items = iter([*values, 7])
    tally = {"count": 0, "mean": 0.0, "seen": []}
    for a, b in zip(items, items, strict=False):
        tally["count"] += 1
        tally["mean"] += functools.partial(operator.truediv, a)(b)
        tally["seen"].append(a)
    return tally, next(items, None)


def counted(values):
    tally = {"count": 0, "mean": 0.5}
    for _ in values:
        tally["count"] += 1
    return np.arange(9)[tally["count"] - 1], list(itertools.islice(itertools.count(1, 3), tally["count"]))


def matched(values):
    found = []
    for v in (*values, None, 15):
        match v and v % 3, v:
            case _, None:
                found.append(-1)
            case 0, 3 | 6 as small:
                found.append(small * 10)
            case rest, whole if rest == 1 or whole > 9:
                found.append(rest + whole)
    return found


@pytest.mark.parametrize(
    "function",
    [indexing, counted, matched]
    + thorough(paths, keys, unzipped, paired, arrangements, resumed, streams, frozen, ordered)
    + thorough(remembered, remembered_outside, copies, names),
)
def test_programs(function):
    agree_on_all(function, LISTS[::-1])


@pytest.mark.parametrize("function", thorough(lambda given: (given, len(given), sorted(map(len, given)))))
def test_they_may_be_arguments(function):
    agree_on_all(function, [({(1, 2), (3,), ()},), ({frozenset((1, 2)): 3},), (OrderedDict({(1,): 2}),)])


def test_fsum_is_exact():
    rng = np.random.default_rng(0)
    wide = [rng.normal(size=40) * 10.0 ** rng.integers(-30, 30, 40) for _ in range(20)]
    edges = [[], [1e16, 1, 1e-16], [1, 2.0**-53, 2.0**-106], [np.inf, 1], [np.inf, -np.inf], [1e308, 1e308]]
    agree_on_all(lambda x: math.fsum(x), [(np.array(x, float),) for x in wide + edges], rtol=0)


@functools.cache
def reduced(n):
    return n % MODULUS


@functools.cache
def fresh_list(n):
    return [n]


@pytest.mark.parametrize(
    ("function", "problem"),
    [(lambda n: reduced(n), "reads `MODULUS`"), (lambda n: fresh_list(n), "cannot take or give a list")],
)
def test_a_cache_that_outlives_the_call_must_not_matter(function, problem):
    with pytest.raises(sf.CompileError, match=problem):
        sf.kernel(function)(3)


@pytest.mark.parametrize("function", thorough(lambda n: copy.deepcopy([[0]] * n)))
def test_deepcopy_never_parts_what_was_shared(function):
    with pytest.raises(ValueError, match="reaches twice"):
        sf.kernel(function)(2)
