import warnings

import numpy as np
import pytest

import surefold as sf
from surefold.numba import njit, objmode, prange, types

LOG = []


@njit
def mixed(x, n):
    scratch = np.zeros(3)
    before = x[0]
    with objmode(order="intp[:]", pair=types.Tuple((types.float32, types.int64[:, ::1]))):
        LOG.append(f"{n} {x.tolist()}")
        order = np.argsort(x)
        pair = 0.1, np.arange(2 * n).reshape(2, n)
        x[0] = scratch[1] = -1
        if n == 0:
            raise KeyError("none")
    return order, pair[0], pair[1].sum(), before, x[0], scratch[1]


def test_a_block_runs_as_python_and_its_results_and_writes_come_back():
    x = np.array([3.0, 9.0, 1.0, 9.0])
    order, *rest = mixed(x[::2], 2)
    assert (order.tolist(), LOG.pop(), x.tolist()) == ([1, 0], "2 [3.0, 1.0]", [-1, 9, 1, 9])
    assert rest == [float(np.float32(0.1)), 6, 3, -1, -1]
    with pytest.raises(KeyError, match="none"):
        mixed(x[::2], 0)


def test_a_block_in_a_loop_runs_each_time():
    @njit
    def counted(n):
        total = 0
        for i in range(n):
            with objmode(total="int64"):
                total = total + len(str(10**i))
                warnings.warn("old", DeprecationWarning, stacklevel=1)
        return total

    with pytest.warns(DeprecationWarning, match="old"):
        assert counted(4) == 10


def untyped(x):
    with objmode():
        y = 1
    return y + 1


def test_a_prange_around_a_block_runs_in_order():
    @njit(parallel=True)
    def visit(n):
        for i in prange(n):
            with objmode():
                LOG.append(i)

    LOG.clear()
    visit(300)
    assert list(range(300)) == LOG


def mistyped(x):
    with objmode(y="int32[:]"):
        y = x + 1
    return y[0]


def keeping(x):
    with objmode:
        LOG.append(x)


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (untyped, sf.CompileError, "`y` is set in objmode and used after it"),
        (mistyped, TypeError, "declares `y` as a 1-d int32 array"),
        (keeping, ValueError, "has kept one of the kernel's arrays"),
    ],
)
def test_what_cannot_be_honoured_raises(function, kind, message):
    with pytest.raises(kind, match=message):
        njit(function, parallel=True)(np.ones(3))
