"""Containers together with NumPy's functions, draws, records and sums."""

import functools
import math
import operator

import numpy as np
import pytest
from heap.comparing import agree

import surefold as sf

INTEGERS = np.array([3, 1, 4, 1, 5])
FLOATS = np.random.default_rng(0).normal(size=700)


def total_of_array(x):
    return np.array([v for v in x if v > 2]).sum()


def item_of_array(x):
    kept = np.array(x.tolist())
    first = kept[0]
    return first + 1


def list_again(x):
    return np.array(x.tolist()).tolist()[0]


def chosen(x):
    return np.random.default_rng(1).choice(x.tolist())


@pytest.mark.parametrize("function", [total_of_array, item_of_array, list_again, chosen])
def test_integers_stay_integers_through_an_array_of_a_list(function):
    found = sf.kernel(function)(INTEGERS)
    assert type(found) is int and found == function(INTEGERS)


def test_a_later_empty_list_still_gives_floats():
    def both(x):
        return total_of_array(x), np.array([v for v in x if v > 9])

    assert sf.kernel(both)(INTEGERS)[1].dtype == np.float64


def test_a_list_made_from_a_starred_target_can_change():
    def doubled_rest(items):
        _, *rest = items
        both = rest + rest
        both.append(0)
        return both

    assert agree(doubled_rest, (1, 2, 3)) == [2, 3, 2, 3, 0]


def test_the_arrays_in_a_list_argument_are_not_copied():
    def row_after_write(rows, first):
        first[0] = 7
        return rows[0]

    first = np.zeros(2)
    assert sf.kernel(row_after_write)([first, np.ones(2)], first) is first and first[0] == 7


def test_each_column_of_a_list_of_tuples_keeps_its_type():
    first = sf.kernel(lambda rows: rows[0][0])
    for rows in ([(0, 4), (1, 1.5)], [(True, 1)], [(np.float32(0.1), 0.1)]):
        assert type(first(rows)) is type(rows[0][0])


def test_a_list_that_might_hold_none_can_be_an_array():
    @sf.kernel
    def path_to(step, count):
        came_from = {(0, 0): None, (0, 1): (0, 0)}
        place, path = (0, step), []
        for _ in range(count):
            path.append(place)
            place = None if place is None else came_from[place]
        return np.array(path)

    assert path_to(1, 2).tolist() == [[0, 1], [0, 0]]
    with pytest.raises(TypeError, match="holds None"):
        path_to(1, 3)


def test_a_branch_may_choose_between_lists_of_two_types():
    def first(a, b):
        longer = a if len(a) > len(b) else b
        return longer[0]

    assert agree(first, [1, 2], [1.5]) == 1


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_draws_keep_every_record(device):
    def mixed(rng, records):
        rng.shuffle(records)
        return rng.permutation(records), rng.choice(records)["k"]

    expected, found = (np.array([(k, k / 2) for k in range(9)], [("k", "i4"), ("w", "f8")]) for _ in "ab")
    order, key = mixed(np.random.default_rng(1), expected)
    result = sf.kernel(mixed, device=device)(np.random.default_rng(1), found)
    assert (found.tolist(), result[0].tolist(), result[1]) == (expected.tolist(), order.tolist(), key)


@pytest.mark.parametrize(
    "search",
    [lambda v: v in list((1.0, v)), lambda v: list(((1, v),)).count((1, v)), lambda v: {1: v} == {1: v}],  # noqa: C410
)
def test_a_search_for_nan_raises(search):
    kernel = sf.kernel(search)
    assert kernel(0.5)
    with pytest.raises(ValueError, match="identity"):
        kernel(math.nan)


class Unequal:
    def __eq__(self, other):
        return False


def test_an_object_matches_itself():
    def count():
        one = Unequal()
        items = [one]
        items.append(Unequal())
        return items.count(one)

    assert agree(count) == 1


def doubled(x):
    for v in x:
        yield 2 * v


def test_totals_of_any_iterable_keep_single_precision():
    def totals(x):
        rest = iter(x)
        next(rest)
        return sum(list(x)), sum(doubled(x)), sum(rest), math.prod(x), functools.reduce(operator.add, x, 0)

    x = FLOATS[:40].astype(np.float32)
    for device in ("cpu", "python"):
        found = sf.kernel(totals, device=device)(x)
        assert found == totals(x) and {type(total) for total in found} == {np.float32}


def test_sums_of_iterators_have_the_same_bits_on_both_devices():
    def sums(x, rng):
        return (
            sum(map(abs, x)),
            sum(3 * v for v in doubled(x)),
            sum(v for v in (3 * w for w in x)),
            sum(v * w for v, w in zip(doubled(x), x, strict=False)),
            sum(v * w for v, w in zip(x, x, strict=False)),
            sum(rng.random() for _ in x),
        )

    cpu, python = (sf.kernel(sums, device=d)(FLOATS, np.random.default_rng(1)) for d in ("cpu", "python"))
    assert cpu == python


def test_the_python_device_keeps_numpys_classes():
    @sf.kernel(device="python")
    def facts(m, matrix):
        return np.linalg.slogdet(m).sign, np.linalg.eigh(m).eigenvalues[0], isinstance(matrix, np.ndarray)

    with pytest.warns(PendingDeprecationWarning):
        matrix = np.matrix([[1.0]])
    assert facts(np.eye(2), matrix) == (1, 1, True)
