import functools
import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest

import surefold as sf
from surefold.support.declarations import Declaration, Signature, Type, declared

numba = pytest.importorskip("numba")
overload, register_jitable = numba.extending.overload, numba.extending.register_jitable

THIRD = np.float32(1 / 3)


def calling(helper):
    return sf.kernel(lambda *args: helper(*args))


def test_a_declaration_needs_no_numba():
    def half(v):
        return v / 2

    signature = Signature((Type("number", "int8"),), Type("number", "int32"))
    whole = declared(half, Declaration(signatures=(signature,)))
    x = np.array([7.9])
    assert [sf.map(f, x)[0] for f in (half, whole, half)] == [3.95, 3, 3.95]
    with pytest.raises(OverflowError, match="int8"):
        sf.kernel(whole)(300)


@pytest.mark.parametrize("run", [sf.kernel, calling])
def test_a_signature_converts_arguments_and_results(run):
    low_half = run(numba.njit("i4(i8)")(lambda v: v))
    assert low_half(5.9) == 5
    with pytest.raises(OverflowError, match="int32"):
        low_half(2**32 + 5)
    single = numba.njit("Tuple((f4, i8))(f8, optional(f4))")(lambda v, w: (v / 3, 1 if w is None else w))
    for w in (None, 2.5):
        assert run(single)(1, w) == single(1, w)


def test_the_nearest_signature_is_chosen():
    third = numba.njit(["i8(i8)", "f4(f4)", "f8(f8)"])(lambda v: v / 3)
    for v in (np.int8(7), np.uint64(7), 7, 7.0, np.float32(7)):
        assert calling(third)(v) == third(v)


def test_an_array_must_be_as_declared():
    first = calling(numba.njit("f8(f8[::1])")(lambda x: x[0]))
    assert first(np.ones(4)) == 1
    for wrong in (np.ones(4, int), np.ones((2, 2)), np.ones(4)[::2]):
        with pytest.raises(TypeError, match=r"signatures: \(float64\[::1\]\)"):
            first(wrong)


def test_declared_variables():
    @numba.njit(locals={"total": numba.float32, "small": numba.uint8})
    def tenths(n):
        total = 0.0
        for _ in range(n):
            total += 0.1
        small = n
        return total + small

    assert calling(tenths)(200) == tenths(200)
    with pytest.raises(OverflowError):
        calling(tenths)(256)


def test_helpers_that_differ_only_in_their_declarations_share_no_code():
    def identity(v):
        return v

    kernel = sf.kernel(lambda f, v: f(v))
    helpers = [identity, numba.njit("f4(f8)")(identity), numba.njit("i8(f8)")(identity)]
    for run in (kernel, kernel, sf.kernel(kernel.py_func)):  # The last finds the others' code on disk.
        assert [run(f, 1.1) for f in helpers] == [f(1.1) for f in helpers]


def test_plain_python_receives_python_s_numbers():
    same = numba.njit(lambda v: v * 1.0)
    assert type(sf.kernel(lambda v: same(v) * v)(THIRD)) is np.float32


def test_a_wrapper_is_not_the_function_that_it_wraps():
    for inner in (numba.njit(lambda v: v), sf.kernel(lambda v: v)):
        wrapper = functools.wraps(inner)(lambda v: v + 1)
        assert sf.kernel(wrapper)(1) == calling(wrapper)(1) == 2


GAIN = 2


def amplifier(offset):
    def amplify(x):
        raise NotImplementedError

    @overload(amplify)
    def for_numbers(x):
        return (lambda x: x * GAIN + offset) if isinstance(x, numba.types.Float) else None

    @overload(amplify)
    def for_arrays(x):
        def in_place(x):
            for i in range(len(x)):
                x[i] = amplify(x[i])

        return in_place if isinstance(x, numba.types.Array) and x.ndim == 1 else None

    return amplify


def test_an_overload_is_compiled_in_place_of_its_stub(monkeypatch):
    kernel, x = sf.kernel(lambda f, x: f(x)), np.ones(2)
    first, second = amplifier(0), amplifier(100)
    kernel(first, x)
    kernel(second, x)
    monkeypatch.setitem(globals(), "GAIN", 3)
    kernel(first, x)
    assert x.tolist() == [312, 312]
    assert sf.kernel(first)(1.0) == 3
    with pytest.raises(sf.CompileError, match=r"no overload of amplify\(\) takes \(int64\)"):
        kernel(first, 1)


def test_a_jitable_function_has_numbas_promotions():
    tripled = register_jitable(lambda v: 3.0 * v)
    assert calling(tripled)(THIRD) == 3.0 * float(THIRD) != 1


def test_a_ufunc_has_the_dtypes_of_its_loops():
    ratio = numba.vectorize(["i4(i4, i4)", "f4(f4, f4)", "f8(f8, f8)"])(lambda a, b: a / b)
    x = np.array([7, 1])
    for args in [(x.astype("i2"), 2), (x.astype("f4"), 3.0), (x, x.astype("f4")), (x * 1.0, 0.0)]:
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(calling(ratio)(*args), ratio(*args), strict=True)
    np.testing.assert_array_equal(sf.kernel(ratio)(x, x), ratio(x, x), strict=True)
    assert calling(ratio)([1.0, 3.0], 2).tolist() == [0.5, 1.5]
    with pytest.raises(TypeError, match="np.asarray"):
        calling(ratio)(pd.Series(x), 2)
    with pytest.raises(TypeError, match="signatures"):
        calling(ratio)(x * 1j, x)


def test_a_pickled_kernel_keeps_its_declaration():
    kernel = sf.kernel(numba.njit("i8(f8)")(lambda v: v))
    assert pickle.loads(cloudpickle.dumps(kernel))(2.5) == 2


def test_the_python_device_refuses():
    helper = numba.njit(lambda v: v)
    for function in (helper, lambda v: helper(v)):
        with pytest.raises(sf.CompileError, match="declared for Numba"):
            sf.kernel(function, device="python")(1)
        assert sf.kernel(function, device="cpu")(1) == 1


@pytest.mark.parametrize("declared", [numba.njit, lambda function: function])
def test_an_overload_that_comes_after_the_first_call_is_used(declared):
    def stub(v):
        return v

    kernel = sf.kernel(declared(lambda v: stub(v)))
    assert kernel(1) == 1
    overload(stub)(lambda v: lambda v: v + 1)
    assert kernel(1) == 2
