"""What generated programs do not reach: types, sharing, errors and limits."""

import heapq
import warnings
from collections import defaultdict, deque

import numpy as np
import pytest
from fuzz.containers.examination import collecting_always
from heap.comparing import agree

import surefold as sf

X = np.array([5, 3, 9, 3, 7, 1, 5, -4])


def aliases(x):
    a, b = [], []
    chosen = a if x[0] > 0 else b
    rows = [chosen] * 2
    rows[0].append(x[1])
    return a, b, rows, rows[1] is a


def test_aliases_share_one_list_in_the_kernel_and_in_its_result():
    a, _, rows, _ = sf.kernel(aliases)(X)
    assert rows[0] is rows[1] is a
    agree(aliases, X)


def kept_views(x):
    views, last = deque(maxlen=2), x[:1] * 1.0
    for k in range(50):
        views.append((x * float(k))[2:])
        if k == 7:
            last = views[0][1:]
    views[1][0] = -1
    return last, views


def test_a_view_keeps_its_storage_through_collections_and_after_the_call():
    with collecting_always():
        agree(kept_views, X)


def test_an_array_in_a_container_is_the_array_itself():
    def bump(x):
        held = {0: x[::2]}
        before = x[2]
        held[0] += 1
        return before, x[2], held

    agree(bump, X)
    assert np.shares_memory(sf.kernel(bump)(x := X.copy())[2][0], x)


def grows_while_read(x):
    counts = {v: 0 for v in x}  # noqa: C420
    for key in counts:
        counts[key + 100] = 1


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (grows_while_read, RuntimeError),
        (lambda x: {v: 1 for v in x}[2], KeyError),  # noqa: C420
        (lambda x: list(x)[8], IndexError),
        (lambda x: heapq.heappop([v for v in x if v > 50]), IndexError),
    ],
)
def test_errors_are_pythons(function, error):
    assert agree(function, X) is error


def test_an_item_that_does_not_fit_raises():
    with pytest.raises(OverflowError):
        sf.kernel(lambda n: [n * n])(2**40)
    with pytest.raises(ValueError, match="NaN"):
        sf.kernel(lambda v: len({v}))(float("nan"))


def test_equal_numbers_are_one_key():
    assert agree(lambda k: ({1: 5}.get(k / 3), k / 2 in {1, 2}, (1.0, -0.0) in {(True, 0)}), 3) == (
        5,
        False,
        True,
    )


def test_an_array_of_an_empty_list_is_as_numpy_makes_it():
    for limit in (4, 99):
        agree(lambda x, limit: np.array([(v, 1) for v in x if v > limit]), X, limit, devices=["cpu"])


def test_a_container_that_holds_itself_more_deeply_each_time_is_refused():
    def nest(n):
        items = [(n,)]
        items.append((items[0], items[0]))

    with pytest.raises(sf.CompileError):
        sf.kernel(nest)(1)


def test_a_list_is_not_changed_under_an_iterator_that_cannot_follow():
    def shrink(x):
        items = list(x)
        for _ in reversed(items):
            items.pop()

    with pytest.raises(sf.CompileError, match="iterate over a .copy"):
        sf.kernel(shrink)(X)


def test_a_prange_with_its_own_containers_is_parallel():
    def distinct(rows):
        out, weights = np.zeros(len(rows)), {k: k / 2 for k in range(5)}
        for i in sf.prange(len(rows)):
            out[i] = sum(weights[v] for v in set(rows[i]))
        return out

    rows, kernel = np.random.default_rng(0).integers(0, 5, (300, 4)), sf.kernel(distinct)
    with warnings.catch_warnings(action="error"), sf.options(workers=3, chunk_size=7):
        np.testing.assert_array_equal(kernel(rows), distinct(rows))


def test_a_prange_that_changes_a_shared_container_runs_in_order():
    def collect(n):
        groups = defaultdict(list)
        for i in sf.prange(n):
            groups[i % 2].append(i)
        return groups

    with pytest.warns(sf.SerialWarning, match="iterations share"), sf.options(workers=3, chunk_size=7):
        assert sf.kernel(collect)(100) == collect(100)


def test_a_primitive_may_read_a_container_but_not_change_it():
    def looked_up(x):
        places = {v: k for k, v in enumerate(x)}
        found = sf.map(lambda v: places[v], x)
        places[5] = 99
        return found + 1

    assert sf.kernel(looked_up)(X).tolist() == [7, 4, 3, 4, 5, 6, 7, 8]
    with pytest.raises(sf.CompileError, match="may not change"):
        sf.kernel(lambda x: (lambda seen: sf.map(lambda v: seen.pop(), x))(list(x)))(X)


def test_a_container_prints_as_in_python(capsys):
    def show(n):
        first, *rest = [n, 2, 3]
        print({first: rest}, [(n, "a"), (2, "b")], set())

    sf.kernel(show)(1)
    assert capsys.readouterr().out == "{1: [2, 3]} [(1, 'a'), (2, 'b')] set()\n"


def test_indices_below_a_length_are_proved():
    def dot(a):
        items, total = [v * 1.0 for v in a], 0.0
        for k in range(len(items)):
            total += items[k] * k
        return total

    assert sf.kernel(dot, strict=True)(X) == dot(X)


@pytest.mark.posix
def test_dropped_containers_do_not_pile_up():
    import resource

    def churn(n):
        total = 0
        for k in range(n):
            total += len([[k] * 1000, [k]])
        return total

    kernel = sf.kernel(churn)
    kernel(1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert kernel(200_000) == 400_000  # It makes 1.6 GB of lists.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1.5 * before


def test_a_list_that_numpy_made_can_be_returned():
    agree(lambda x: (np.split(x, 2), np.split(x * 0.5, [3])), X, devices=["cpu"])


def test_a_gpu_refuses_containers():
    with pytest.raises(sf.CompileError, match="a GPU cannot use a list"):
        sf.kernel(lambda x: len(list(x)), device="emulator")(X)


@pytest.mark.filterwarnings("ignore::surefold.SerialWarning")
def test_a_split_at_an_array_of_places_gives_a_list_of_views():
    def raised(x, places):
        parts = np.split(x, places, axis=1)
        for part in parts[1:]:
            part += 1
        return parts

    for places in ([3, 1, -2, 9], []):
        agree(raised, np.arange(12).reshape(2, 6), np.array(places, int))


def _churned(x, given):
    narrow, wide, pairs = set(), {}, set()
    for v in x:
        narrow.add(v)
        given.add(v / 2)
        pairs.add((v, v % 7))
        wide[v] = v, v + 1, v / 4, -v
        if v % 3 == 0:
            narrow.discard(v - 3)
            wide.pop(v - 6, None)
    found = 0
    for v in range(-9, 400):
        found += (v in narrow) + 2 * (v / 2 in given) + 4 * ((v, v % 7) in pairs) + 8 * (v in wide)
    return found, wide, narrow


def test_tables_keep_their_entries_through_rebuilds():
    agree(_churned, np.arange(300), {0.25, -1.5, 190.0}, devices=["cpu"])
