import itertools
import operator

import numpy as np
import pytest

import surefold as sf

LEFT, RIGHT = [-9, 9, 7, 0], [4, 2, 1, 3]


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "xor", "lt", "eq"]
)
def test_operators_agree_with_python(name):
    apply = getattr(operator, name)
    result = apply(sf.array(LEFT, np.int16), sf.array(RIGHT, np.int16))
    assert isinstance(result, sf.Array)
    assert result.tolist() == list(map(apply, LEFT, RIGHT))


@pytest.mark.parametrize(
    ("compute", "error"),
    [
        (lambda x: x + 100, OverflowError),
        (lambda x: 1 - x, OverflowError),
        (lambda x: np.full(2, 100, np.uint8) + x, OverflowError),
        (lambda x: -x, OverflowError),
        (lambda x: np.square(x), OverflowError),
        (lambda x: x @ x.reshape(2, 1), OverflowError),
        (lambda x: x // 0, ZeroDivisionError),
        (lambda x: np.add.outer(x, x), TypeError),
    ],
)
def test_integer_faults_raise(compute, error):
    with pytest.raises(error):
        compute(sf.array([1, 200], np.uint8))


def test_an_update_in_place_is_all_or_nothing():
    x = same = sf.array([1, 200], np.uint8)
    x += 1
    with pytest.raises(OverflowError):
        x += 100
    assert x is same and x.tolist() == [2, 201]


def test_numpy_functions_keep_exactness_and_give_arrays():
    x = sf.array([2**63 - 1, 1])
    assert np.sum(x) == np.add.reduce(x) == 2**63
    assert (np.max(x), np.argmin(x), np.mean(x)) == (2**63 - 1, 1, 2.0**62)
    with pytest.raises(OverflowError):
        np.cumsum(x)
    gaps = np.isnan(sf.array([1, np.nan]))
    assert isinstance(gaps, sf.Array) and gaps.tolist() == [False, True]
    assert [part.tolist() for part in divmod(sf.array(LEFT), 4)] == [[-3, 2, 1, 0], [3, 1, 3, 0]]
    assert 1 in x and 2 not in x and None not in x
    x.move()


def test_primitives_are_methods():
    x = sf.array(range(1025), np.int32)
    assert x.filter(lambda v: v % 2 == 0).sum() == 262656
    assert x.reduce(lambda a, b: a + b, 0) == 524800
    small = x[:4]
    assert small.map(lambda a, b: a * b, small).tolist() == [0, 1, 4, 9]
    assert small.scan(lambda a, b: a + b).tolist() == small.cumsum().tolist() == [0, 1, 3, 6]
    assert small.reshape(2, 2).max(axis=0).tolist() == [2, 3]
    assert small.bincount(minlength=5).tolist() == [1, 1, 1, 1, 0]
    assert small.fill(7) is small and x[3] == 7


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.uint64])
@pytest.mark.parametrize(
    "values",
    [
        np.array([-(2**63), -129, -1, 0, 255, 256, 2**63 - 1]),
        np.array([0, 300, 2**64 - 1], np.uint64),
        np.array([-1e30, -(2.0**63), -128.9, -0.5, 255.5, 2.0**63, 2.0**64, 1e19], np.float32),
        np.array([True, False]),
    ],
    ids=lambda values: values.dtype.name,
)
def test_wrap_and_saturate_agree_with_python_integers(values, dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    exact = [int(value) for value in values]
    for narrow, expected in (
        (sf.wrap, [(value - low) % (high - low + 1) + low for value in exact]),
        (sf.saturate, [min(max(value, low), high) for value in exact]),
    ):
        assert narrow(values, dtype).dtype == dtype
        assert narrow(values, dtype).tolist() == [narrow(value, dtype) for value in values] == expected


def test_narrowing_refuses_what_has_no_integer():
    assert sf.saturate([np.inf, -np.inf], np.int8).tolist() == [127, -128]
    for narrow, value, dtype, error in (
        (sf.wrap, [np.inf], np.int8, OverflowError),
        (sf.saturate, [np.nan], np.int8, ValueError),
        (sf.saturate, np.nan, np.int8, ValueError),
        (sf.wrap, 1, np.float32, TypeError),
        (sf.wrap, "1", np.int8, TypeError),
    ):
        with pytest.raises(error):
            narrow(value, dtype)


def test_a_store_reads_an_overlapping_view_first():
    places = [slice(start, None, step) for start in range(8) for step in (1, 2, 3, -1, -2)]
    for target, source in itertools.product(places, repeat=2):
        x, expected = sf.array(np.arange(12)), np.arange(12)
        count = min(len(expected[target]), len(expected[source]))
        x[target][:count] = x[source][:count]
        expected[target][:count] = expected[source][:count].copy()
        assert x.tolist() == expected.tolist(), (target, source)
