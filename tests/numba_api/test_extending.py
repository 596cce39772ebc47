"""Overloads, and calls to and from C."""

import ctypes
import math

import numpy as np
import pytest
from scipy import special

import surefold as sf
from surefold.numba import carray, cfunc, njit, prange, types
from surefold.numba.extending import (
    get_cython_function_address,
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


def test_scipys_functions_are_called_by_address():
    address = get_cython_function_address("scipy.special.cython_special", "j0")
    j0 = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(address)
    members = {"__wrapper_address__": lambda _: address, "signature": lambda _: types.f8(types.f8)}
    wrapped = type("J0", (types.WrapperAddressProtocol,), members)()

    @njit(parallel=True)
    def both(x):
        out = np.empty(len(x))
        for i in prange(len(x)):
            out[i] = j0(x[i]) + wrapped(i)
        return out

    x = np.linspace(0, 9, 50)
    assert np.array_equal(both(x), special.j0(x) + special.j0(np.arange(50)))


def c_function(name, result, *parameters):
    return ctypes.CFUNCTYPE(result, *parameters)((name, LIBC))


def test_a_c_function_has_a_state_and_writes_through_pointers():
    seed, draw = c_function("srand", None, ctypes.c_uint), c_function("rand", ctypes.c_int)
    copy = c_function("memcpy", None, ctypes.c_void_p, DOUBLES, ctypes.c_size_t)

    def run(x):
        seed(3)
        made = np.zeros(3)
        copy(made.ctypes.data, x[1:].ctypes.data, 16)
        return draw(), draw(), made[0], made[1], made[2]

    seed(3)
    expected = draw(), draw(), 1, 2, 0
    assert njit(run)(np.arange(4.0)) == expected
    with pytest.raises(sf.CompileError, match=r"takes a float64\*, not the address of a 1-d int64"):
        njit(run)(np.arange(4))
    with pytest.raises(OverflowError):
        njit(lambda n: seed(n))(-1)


def test_an_overload_may_take_a_function_and_only_some_counts_of_arguments():
    def applied(*args):
        raise NotImplementedError

    overload(applied)(lambda f: lambda f: f(0))
    overload(applied)(lambda f, v: (lambda f, v: f(v)) if isinstance(f, types.Dispatcher) else None)
    plus = njit(lambda v: v + 1)
    assert njit(lambda: (applied(plus), applied(plus, 4)))() == (1, 5)
