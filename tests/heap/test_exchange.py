"""Containers as arguments and results."""

import copy
import gc
import pickle

import numpy as np
import pytest
from heap.comparing import agree

import surefold as sf
from surefold.driver.exchange.unpacking import Packed
from surefold.support.typed_containers import Dict, List


def move_first(source, target):
    target.append(source.pop(0))
    return target


def test_changes_reach_the_caller_and_a_result_is_the_argument_itself():
    for device in ("cpu", "python"):
        kernel, source, target = sf.kernel(move_first, device=device), [1, 2], [7]
        assert kernel(source, target) is target and (source, target) == ([2], [7, 1])
        assert kernel(target, target) == [1, 7]


def test_changes_made_before_an_exception_reach_the_caller():
    def spend(stock, wanted):
        for key in wanted:
            stock[key].pop()

    assert agree(spend, {1: [0.5, 1.5], 2: []}, np.array([1, 2, 1])) is IndexError


def test_arrays_in_an_argument_are_the_callers_own():
    def double(arrays, x):
        before = x[0]
        arrays[0] *= 2
        arrays.append(arrays[1][1:])
        return x[0] - before, arrays[-1]

    x = np.ones(2)
    arrays = [x, np.arange(3.0)]
    change, view = sf.kernel(double)(arrays, x)
    assert change == 1 and arrays[0] is x and view is arrays[2] and np.shares_memory(view, arrays[1])
    del arrays
    gc.collect()
    assert view.tolist() == [1, 2]


TABLE = {1: 0.5, 4: 2.0}


def test_a_global_is_read_at_each_call(monkeypatch):
    kernel = sf.kernel(lambda k: TABLE.get(k, -1.0))
    assert kernel(9) == -1
    monkeypatch.setitem(TABLE, 9, 3.0)
    assert kernel(9) == 3


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({1: 2, 3: [4]}, TypeError, "`d`: .* int and list"),
        ({1: 2**70}, OverflowError, "`d`: .* does not fit"),
        ({1: 0.5, 2: 2**53 + 1}, OverflowError, "a float cannot hold"),
    ],
)
def test_items_that_cannot_be_held_are_named(given, error, words):
    with pytest.raises(error, match=words):
        sf.kernel(lambda d: len(d))(given)


def test_a_typed_container_passes_between_kernels_unconverted(monkeypatch):
    @sf.kernel
    def make(n):
        squares = Dict()
        for k in range(n):
            squares[k] = k * k
        return squares, List()

    @sf.kernel
    def drain(squares, found, n):
        for k in range(n):
            found.append((k, squares.pop(len(squares) - 1) / 2))

    squares, found = make(100)
    with monkeypatch.context() as patch:
        drain(squares, found, 1)
        patch.delattr(Packed, "unpacked")
        drain(squares, found, 60)
        drain(squares, found, 9)
        assert (len(squares), len(found)) == (30, 70)
    assert dict(squares) == {k: k * k for k in range(30)} and found[-1] == (8, 450)
    squares[30] = 2
    drain(squares, found, 1)
    assert pickle.loads(pickle.dumps(found))[-1] == copy.copy(found)[-1] == (0, 1)


def test_numbas_typed_containers_are_arguments_too():
    typed = pytest.importorskip("numba.typed")
    source, target = typed.List([1, 2]), typed.List([7])
    assert sf.kernel(move_first)(source, target) is target and (list(source), list(target)) == ([2], [7, 1])
