"""The device against values worked out from the contract, and its float trees against the compiler's."""

import math
import sys
import traceback
import types
from typing import Annotated

import numpy as np
import pytest
from numpy.typing import NDArray

import surefold as sf

U8, F32 = np.uint8, np.float32


def on_python(function, *args):
    return sf.kernel(function, device="python")(*args)


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        (lambda a, b: (a + b) // 2, (U8(200), U8(100)), 150),
        (lambda a, b: (a + b) // 2, (np.array([200], U8), np.array([100], U8)), np.array([150], U8)),
        (lambda a, b: a + b, (np.True_, np.True_), 2),
        (lambda a, b, c: a >= b + c, (np.uint64(2**60 + 1), np.uint64(2**60), np.int64(2)), np.False_),
        (lambda a, b: (~a, ~b), (U8(1), np.True_), (254, np.False_)),
        (lambda a: a**40, (1000,), 10**120),
        (lambda a: 2.0 * a + 0.1, (F32(0.3),), F32(2) * F32(0.3) + F32(0.1)),
        (lambda a: F32(a), (2**60 + 2**36 + 1,), F32(2**60 + 2**37)),
        (
            lambda a: (1.0 / a, 1.0 % a, math.sqrt(a - 1), math.log(a)),
            (0.0,),
            (np.inf, np.nan, np.nan, -np.inf),
        ),
        (lambda a: (a**400, (-a) ** 0.5, math.exp(a * 100)), (10.0,), (np.inf, np.nan, np.inf)),
        (lambda a: np.sqrt(a), (np.uint16(4),), np.float32(2)),
        (lambda x: (x.min(), x.max()), (np.array([0.0, -0.0, 0.0]),), (np.float64(-0.0), np.float64(0.0))),
        (lambda x: np.sum(x * x), (np.array([2**62] * 2),), 2**125),
        (lambda a: sf.wrap(a * a, np.int8), (2**62 + 3,), 9),
    ],
)
def test_meaning(function, args, expected):
    assert repr(on_python(function, *args)) == repr(expected)


def names_a_temporary(x):
    total = x + x
    return total // 2


def stores(x):
    x[0] = x[0] + 100


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (names_a_temporary, OverflowError),
        (stores, OverflowError),
        (lambda x: x + x, OverflowError),
        (lambda x: np.int8(x[0]), OverflowError),
        (lambda x: x[0] // 0, ZeroDivisionError),
        (lambda x: x[0] ** (x[0] - 201), ValueError),
        (lambda x: int(x[0] * math.nan), ValueError),
        (lambda x: x[1], IndexError),
    ],
)
def test_faults(function, error):
    with pytest.raises(error):
        on_python(function, np.array([200], U8))


@pytest.mark.parametrize(("start", "holder"), [(3, np.float64), (3.0, np.float64), (F32(3), F32)])
def test_a_python_number_updated_in_a_loop_holds_float64(start, holder):
    def total(x, s):
        for v in x:
            s += v
        return s

    x = np.full(5, 0.1, F32)
    assert repr(on_python(total, x, start)) == repr(np.cumsum([start, *x], dtype=holder)[-1])


def test_tracers_see_the_users_own_lines_and_variables():
    def helper(v):
        return v + 1

    def outer(x):
        s = 0
        for i in sf.prange(len(x)):
            if x[i] > 1:
                x[i] = helper(x[i])
            s += x[i]
        return s

    lines, values = [], []

    def trace(frame, event, _):
        if frame.f_code.co_filename != __file__ or frame.f_code.co_name not in ("outer", "helper"):
            return None
        if event == "line":
            lines.append(frame.f_lineno - outer.__code__.co_firstlineno)
        if event == "call" and frame.f_code.co_name == "helper":
            values.append(repr(frame.f_locals["v"]))
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        result = on_python(outer, np.array([1, 2], U8))
    finally:
        sys.settrace(previous)
    assert (result, values) == (4, ["np.uint8(2)"])
    assert lines == [1, 2, 3, 5, 2, 3, 4, -2, 5, 2, 6]


def test_a_traceback_ends_at_the_users_line():
    with pytest.raises(OverflowError) as raised:
        on_python(stores, np.array([200], U8))
    assert traceback.extract_tb(raised.tb)[-1].line == "x[0] = x[0] + 100"


def test_a_function_without_source():
    namespace = {"np": np}
    exec(
        "def total(x):\n s = 0\n for v in x: s += v * np.uint8(2)\n return s + (x[0] + x[0]) // 2", namespace
    )
    assert on_python(namespace["total"], np.array([200, 100], U8)) == 800


def test_globals_defaults_and_attributes_are_read_at_each_call():
    settings = types.SimpleNamespace(scale=U8(2))
    table = np.array([100], U8)
    kernel = sf.kernel(lambda v, offset=table: int(v * settings.scale + offset[0]), device="python")
    assert kernel(U8(200)) == 500
    settings.scale = U8(3)
    assert kernel(U8(200)) == 700


def test_arrays_go_in_and_come_out():
    x = sf.array([1, 2, 3, 4])
    same, view, new = on_python(lambda x: (x, x[1:], x + 1), x)
    assert same is x and view.serial == x.serial and new.serial > x.serial
    moved = on_python(lambda x: x.move().reshape(2, 2), x)
    assert moved.tolist() == [[1, 2], [3, 4]]
    with pytest.raises(sf.OwnershipError, match="test_python_device.py"):
        len(x)


@sf.kernel
def sum_in_prange(x):
    s = F32(0.3)
    for i in sf.prange(len(x)):
        if x[i] > -1:
            s += x[i]
            s -= x[i] / 3
    return s


@sf.kernel
def sum_of_a_generator(x):
    return sum(v * w for v in x if v > -1 for w in x[:2])


@pytest.mark.parametrize("count", [1, 15, 16, 257, 1300, 4200])
@pytest.mark.parametrize(
    "function",
    [
        sf.sum,
        sf.mean,
        sf.nansum,
        sf.cumsum,
        sum_in_prange,
        sum_of_a_generator,
        sf.kernel(lambda x: (3 * x[x > -1]).sum()),
        lambda x: sf.reduce(lambda a, b: a + b, x, F32(0.5)),
        lambda x: sf.scan(lambda a, b: a + b, x),
        lambda x: sf.sum(np.stack([x, -x], axis=1), axis=0),
    ],
)
def test_float_groupings_are_the_compilers_bit_for_bit(function, count):
    rng = np.random.default_rng(count)
    x = (rng.normal(size=count) * 10.0 ** rng.integers(-3, 4, count)).astype(F32)
    with sf.options(device="python"):
        expected = function(x)
    assert type(function(x)) is type(expected)
    assert function(x).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "name", ["sum", "prod", "mean", "min", "argmax", "any", "nanmax", "nanmean", "cumsum"]
)
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_reductions_agree_with_numpy_where_it_is_exact(name, axis):
    x = np.array([[[3, -1], [2, 2], [1, -4]], [[5, 1], [-2, 0], [1, 1]]], np.int8)
    with sf.options(device="python"):
        found = getattr(sf, name)(x, axis=axis)
    np.testing.assert_array_equal(found, getattr(np, name)(x, axis=axis), strict=True)


def test_shape_annotations_are_checked():
    def diagonal(
        flat: Annotated[NDArray[F32], sf.Shape("n * n")], out: Annotated[NDArray, sf.Shape("n + 1")]
    ):
        out[1:] = flat[:: len(out)]
        return out

    assert on_python(diagonal, np.arange(9, dtype=F32), np.zeros(4)).tolist() == [0, 0, 4, 8]
    for flat, out, error in (
        (np.zeros(9), np.zeros(4), TypeError),
        (np.zeros(8, F32), np.zeros(4), ValueError),
        (np.zeros(9, F32), np.zeros(3), ValueError),
    ):
        with pytest.raises(error, match="annotated"):
            on_python(diagonal, flat, out)
