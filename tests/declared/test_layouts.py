"""Numba's `ravel` is a view only if the array's type is contiguous. Each expected value is Numba's."""

import numpy as np
import pytest

import surefold as sf
from surefold.numba import njit


@njit("f8[:, :](f8[:, :])")
def loosened(a):
    return a


@njit
def shares(a):
    line = a.ravel()
    line[0] += 1
    return line[0] == a.flat[0]


def through_merges(x, y, flag):
    loose, packed, turned, carried = x, x, x, x
    if flag:
        loose, packed, turned = y[1:, :], y[1:], y.T
    for _ in range(flag):
        carried = carried[1:, :]
    return shares(loose), shares(packed), shares(turned), shares(carried)


def through_signatures(x, y, flag):
    loose = loosened(x)
    return (
        shares(loose),
        shares(loose[0]),
        shares(np.ascontiguousarray(loose)),
        shares(x),
        shares(loose.ravel()),
    )


def through_views(x, y, flag):
    turned = x.T
    return (
        shares(turned[..., 1:].T),
        shares(turned[:, 0]),
        shares(x[:, :]),
        shares(x[0, ...]),
        shares(x[: flag + 1].T),
        shares(x.transpose((0, 1))),
        shares(np.split(x, 3)[0]),
        shares(np.expand_dims(x, 0)),
    )


def through_lists(x, y, flag):
    loose, packed = [x[k:, :] for k in range(flag + 1)], [x[k:] for k in range(flag + 1)]
    return shares(loose[0]), shares(packed[0])


CASES = [
    (through_merges, (False, True, False, False)),
    (through_signatures, (False, False, True, True, True)),
    (through_views, (True, False, False, True, False, False, False, False)),
    (through_lists, (False, True)),
]


@pytest.mark.parametrize(("function", "expected"), CASES)
def test_ravel_shares_as_numbas_does(function, expected):
    assert njit(function)(np.zeros((3, 3)), np.zeros((3, 3)), 0) == expected


def test_plain_code_has_its_arguments_typed_afresh():
    assert sf.kernel(lambda x: shares(loosened(x)))(np.zeros((2, 2)))


def test_a_letter_that_was_lost_is_refused():
    @njit
    def turned(x, y, flag):
        return shares((x.T if flag else y.T).T)

    with pytest.raises(ValueError, match="ravel would copy"):
        turned(np.zeros((2, 2)), np.zeros((2, 2)), 1)
