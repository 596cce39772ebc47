import pickle

import numpy as np
import pytest

from surefold import numba as ours

numba = pytest.importorskip("numba")


def filled():
    List, Dict, types = ours.typed.List, ours.typed.Dict, ours.types
    pair = types.UniTuple(types.float32, 2)

    def fill(given, x):
        small, table = List.empty_list(types.int8), Dict.empty(types.int64, pair)
        none = np.array(list(List.empty_list(types.float32)))
        for i in range(len(x)):
            small.append(x[i] * 10)
            table[i] = (x[i], i)
            given.append(x[i])
        return small, table, none

    given = List.empty_list(types.float32)
    small, table, none = ours.njit(fill)(given, np.array([0.1, 2.7]))
    small.append(3.9)
    given.append(0.3)
    assert isinstance(small, List) and isinstance(table, Dict)
    return list(small), dict(table), none.dtype, list(given), str(ours.typeof(small))


def test_items_are_converted_to_their_declared_type():
    f = np.float32
    floats = [float(f(v)) for v in (0.1, 2.7, 0.3)]
    expected = [1, 27, 3], {0: (floats[0], 0.0), 1: (floats[1], 1.0)}, np.dtype(f), floats, "ListType[int8]"
    assert repr(filled()) == repr(expected)


def test_numbas_own_classes_can_be_made_in_a_kernel():
    def rounded(v):
        values = numba.typed.List.empty_list(numba.float32)
        values.append(v)
        return values[0] * 1.0

    assert ours.njit(rounded)(0.1) == float(np.float32(0.1))


def test_an_item_that_does_not_fit_raises():
    values = ours.typed.List.empty_list(ours.uint8)
    with pytest.raises(OverflowError):
        values.append(256)
    with pytest.raises(OverflowError):
        ours.njit(lambda values, v: values.append(v))(values, 256)
    with pytest.raises(TypeError, match="holds uint8"):
        pickle.loads(pickle.dumps(values)).append("a")


def test_signatures_choose_by_the_items():
    first = ours.njit(["i8(ListType(i4))", "f8(ListType(f8))", "f4(List(i8))"])(lambda values: values[0])
    assert repr(first(ours.typed.List([np.int32(1)]))) == "1"
    assert repr(first(ours.typed.List([1.0]))) == repr(first([1])) == "1.0"
    with pytest.raises(TypeError, match=r"given \(list\(bool\)\), which matches none"):
        first(ours.typed.List([True]))


def test_inner_lists_keep_their_type_between_calls():
    rows = ours.typed.List(ours.typed.List.empty_list(ours.float32) for _ in range(2))
    add = ours.njit(lambda rows, k: rows[k].append(0.1))
    add(rows, 0)
    add(rows, 1)
    rows[0].append(0.1)
    assert [list(row) for row in rows] == [[float(np.float32(0.1))] * n for n in (2, 1)]


@pytest.mark.filterwarnings("error")
def test_an_array_operation_that_runs_in_order_gives_no_warning():
    @ours.njit
    def raise_first(arrays):
        arrays[0] += 1

    x = np.zeros(2)
    raise_first(ours.typed.List([x]))
    assert x.tolist() == [1, 1]
