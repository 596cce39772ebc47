"""Overloads, and calls to and from C."""

import ctypes
import math

import numpy as np
import pytest

import surefold as sf
from surefold.numba import carray, cfunc, njit, types
from surefold.numba.extending import (
    overload,
    overload_attribute,
    overload_method,
)

LIBC = ctypes.CDLL(None)
DOUBLES = ctypes.POINTER(ctypes.c_double)


def test_methods_and_attributes_are_added_to_their_own_types():
    overload_method(types.Array, "twice_at")(lambda a, i: lambda a, i: 2 * a[i])
    overload_method(types.Float, "twice_at")(lambda a, i: lambda a, i: a * i)
    overload_attribute(types.Array, "last_item")(lambda a: lambda a: a[-1])
    assert njit(lambda x: (x.twice_at(1), x[2].twice_at(5), x.last_item))(np.arange(4.0)) == (2, 10, 3)
    with pytest.raises(sf.CompileError, match="no overload of twice_at"):
        njit(lambda n: n.twice_at(1))(3)


def test_an_overload_of_a_builtin_serves_only_what_is_refused():
    overload(math.dist)(lambda a, b: lambda a, b: abs(a - b))
    overload(math.isqrt)(lambda a: lambda a: -1)
    assert njit(lambda: (math.dist(1.0, 4.0), math.isqrt(9), math.isqrt(2.5)))() == (3, 3, -1)


@pytest.mark.parametrize("compiler", [njit, sf.kernel])
def test_a_caller_is_compiled_again_once_its_callee_is_overloaded(compiler):
    def stub(v):
        return 0

    caller = compiler(lambda v: stub(v))
    assert caller(5) == 0
    overload(stub)(lambda v: lambda v: v + 1)
    assert caller(5) == 6


def test_c_calls_a_cfunc_and_so_do_kernels(capsys):
    @cfunc(types.float64(types.CPointer(types.float64), types.intc))
    def mean(p, n):
        p[0] = 7
        return carray(p, n).sum() / n

    x, product = np.ones(4), cfunc("f8(f8, f8)")(lambda a, b: a * b)
    again = ctypes.CFUNCTYPE(ctypes.c_double, DOUBLES, ctypes.c_int)(mean.address)
    assert (again(x.ctypes.data_as(DOUBLES), 4), x[0]) == (2.5, 7)
    assert math.isnan(mean.ctypes(x.ctypes.data_as(DOUBLES), 0))
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert njit(lambda f: f(2, 3) + product(1, 2))(product) == 8
