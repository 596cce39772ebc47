"""Corners of Python and NumPy that a kernel could plausibly approximate."""

import heapq
import itertools
from collections import defaultdict, namedtuple

import numpy as np
import pytest
from heap.comparing import agree

import surefold as sf

Pair = namedtuple("Pair", "a b")
Other = namedtuple("Other", "b a")
INTEGERS, NOTHING = np.array([3, 1, 4]), np.zeros(0)


def best_pair(x):
    best = (0, 0)
    for v in x:
        if v > best[0]:
            best = Pair(v, 1)
    return best


def pushed(heap):
    heapq.heappush(heap, Other(2, 2))
    return [heap[0], (0, 0)]


def test_tuples_keep_their_classes_where_they_meet():
    agree(best_pair, INTEGERS)
    agree(pushed, [Pair(1, 2), (3, 4)])
    agree(lambda c: [1, 2] if c > 0 else (3, 4), 1)


def test_a_list_equals_no_tuple_in_a_container():
    agree(lambda pairs: ([1, 2] in pairs, (1, 2) in pairs, pairs.count([1, 2])), [(1, 2), (3, 4)])


def test_a_list_leaves_an_update_to_an_array_operand():
    def added(items, x):
        alias = items
        items += x
        return items, alias

    agree(added, [1.0], np.array([1.0, 2.0]))


@pytest.mark.parametrize(
    "function",
    [lambda m, i: m[i, :0], lambda m, i: m[:0, i], lambda m, i: m[0][i] + m[0, :0]],
    ids=["rows", "columns", "broadcast"],
)
def test_an_index_is_checked_even_if_no_element_is_read(function):
    with pytest.raises(IndexError):
        sf.kernel(function)(np.ones((2, 3)), np.array([5]))


def scaled(a, x):
    a *= x[0]


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (lambda n: np.zeros(n), [True]),
        (lambda x: x.reshape(True, -1), [INTEGERS]),
        (scaled, [np.ones(2, np.uint8), INTEGERS]),
    ],
)
def test_what_numpy_refuses_for_its_type_is_refused(function, args):
    for version in (function, sf.kernel(function)):
        with pytest.raises(TypeError):
            version(*args)


def test_no_weights_give_numpys_dtype():
    for x in (INTEGERS, INTEGERS[:0]):
        agree(lambda x: np.bincount(x, x / 2, 2), x)


def test_numbers_and_tuples_are_shown_as_python_shows_them(capsys):
    def show(x, z, n):
        print(x, z, 2j, (x, z, n, n > 0), Pair(n, 1.5), [x])
        print(f"{x} {x!s:>6} {x!r} {z:.2f} {n!r}", "%s %r" % (x, n))  # noqa: UP031

    texts = []
    for version in (show, sf.kernel(show), sf.kernel(show, device="python")):
        version(np.float32(0.1), np.complex64(1 + 0.1j), np.int32(3))
        texts.append(capsys.readouterr().out)
    assert texts[1:] == [texts[0]] * 2


def test_a_defaultdict_with_a_function_is_refused_for_its_factory():
    with pytest.raises(TypeError, match="as its factory"):
        sf.kernel(lambda table: table[1])(defaultdict(lambda: 5, {1: 2}))


class Job:
    rate = 2.0


def test_objects_in_a_list_take_a_new_attribute():
    def speed_up(jobs):
        jobs[0].rate *= 2
        return jobs[1].rate

    jobs = [Job(), Job()]
    assert sf.kernel(speed_up)(jobs) == 2
    assert list(map(vars, jobs)) == [{"rate": 4}, {}]


def test_no_handler_answers_for_keys_that_change_in_a_loop():
    def renumber(table):
        try:
            for key in table:
                table[key + 10] = table.pop(key)
        except RuntimeError:
            return -1

    with pytest.raises(RuntimeError, match="in a kernel"):
        sf.kernel(renumber)({1: 1, 2: 2})


def test_a_python_float_is_compared_in_the_precision_of_a_polars_column():
    column = pytest.importorskip("polars").Series(np.array([0.1, 0.2], np.float32))
    assert sf.kernel(lambda a: a > 0.1)(column).tolist() == (column > 0.1).to_list()


def power_or_nothing(base, exponent, modulus):
    try:
        return pow(base, exponent, modulus)
    except ValueError:
        return None


def test_a_negative_modular_power_is_of_the_inverse():
    kernel = sf.kernel(power_or_nothing)
    for args in itertools.product((-7, 0, 3, 6, 2**62 + 1), (-3, -1, 2), (-7, 0, 1, 12, 2**63 - 1)):
        assert kernel(*args) == power_or_nothing(*args)


def test_no_handler_answers_where_python_has_a_result():
    def guarded(function, x):
        try:
            return function(x)
        except ValueError:
            return -1

    pd = pytest.importorskip("pandas")
    for function, x in [
        (lambda n: 2**n, -1),
        (lambda s: s.max(), pd.Series(NOTHING)),
        (lambda s: s.argmax(), pd.Series([np.nan, -np.inf])),
    ]:
        with pytest.raises(ValueError, match="in a kernel"):
            sf.kernel(guarded)(function, x)


def test_an_index_array_of_rank_zero_picks_a_scalar():
    agree(lambda x, i: (x[i], x[i, ...]), INTEGERS / 2, np.array(1))


def test_a_list_is_found_among_lists():
    agree(lambda rows: ([0, 1] in rows, [1, 1] in rows), [[0, 1], [2, 3]])


def test_an_empty_map_has_one_dtype_on_every_device():
    for device in ("cpu", "python"):
        with sf.options(device=device):
            assert sf.map(lambda v: v if v > 0 else 0.5, INTEGERS[:0]).dtype == np.float64
