"""NumPy's functions, given an Array of integers, are exact or raise."""

import random

import numpy as np
import pytest

import surefold as sf

REFUSALS = (OverflowError, TypeError)
BIG = 2**62


def small():
    return sf.array([100, 120, -100, 7], np.int8)


def large():
    return sf.array([BIG] * 4)


@pytest.mark.parametrize(
    "call",
    [
        "np.diff(x)",
        "np.ediff1d(x)",
        "np.dot(y, y)",
        "np.einsum('i,i', x, x)",
        "np.tensordot(x, x, 1)",
        "np.linalg.matrix_power(x.reshape(2, 2), 3)",
        "np.linalg.multi_dot([x.reshape(2, 2)] * 3)",
        "np.polyadd(x, x)",
        "np.cumulative_sum(y)",
        "np.cumsum(x, out=np.zeros(4, np.int8))",
        "np.vander(y, 3)",
        "np.insert(x, [0], np.array([300]))",
        "np.put(x, [0], np.array([300]))",
        "np.copyto(x, np.array([300]))",
        "np.concatenate([y, y], dtype=np.int8)",
        "np.astype(y, np.int32)",
        "np.asarray(y, np.int8)",
        "np.array(y * 4.0, dtype=np.int64)",
        "np.add.outer(y > 0, np.array([2**63 - 1]))",
        "np.add.reduceat(y, [0])",
        "np.add.at(x, [0], 100)",
        "np.maximum.at(x, [0], np.array([300]))",
        "np.multiply.accumulate(y)",
        "np.add(x, x, where=True)",
        "np.add(x * 2.0, 0, out=x, casting='unsafe')",
        "np.fmax(y, 0, out=x)",
        "np.maximum(y, 0, dtype=np.int8)",
        "np.lcm(y, 3)",
        "np.vecdot(y, y)",
    ],
)
def test_what_would_wrap_raises_and_writes_nothing(call):
    x, y = small(), large()
    with pytest.raises(REFUSALS):
        eval(call)
    assert (x.tolist(), y.tolist()) == (small().tolist(), large().tolist())


def test_a_kernel_gives_the_exact_answer_where_it_can():
    assert np.nansum(large()) == np.dot(large() > 0, [BIG] * 4) == 4 * BIG
    assert np.ptp(small()) == 220
    assert np.dot(small(), small()) == 34_449
    assert np.percentile(sf.array([-100, 100], np.int8), 25) == -50


@pytest.mark.parametrize(
    "call",
    [
        "np.diff(x)",
        "np.einsum('i,j->ij', x, x)",
        "np.dot(x, x)",
        "np.linalg.norm(x)",
        "np.histogram(x, 3)[0]",
        "np.where(x > 1, x, 0)",
        "np.pad(x, 1, constant_values=5)",
        "np.choose(x % 2, [x, -x])",
        "np.take(x, x[:2])",
        "np.stack([x, x], dtype=np.int8)",
        "np.insert(x, x[:1], 9)",
        "np.cumsum(x, out=np.zeros(4, np.int8))",
        "np.maximum.outer(x, x)",
        "np.isclose(x, 2)",
        "np.fft.fft(x)",
        "np.array(x, np.uint8)",
    ],
)
def test_what_fits_is_numpy_s(call):
    values = np.array([3, 1, 2, 9])
    found, expected = (eval(call, {"np": np, "x": x}) for x in (sf.array(values), values))
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


@pytest.mark.filterwarnings("ignore")
def test_no_function_of_one_or_two_arrays_gives_a_wrapped_answer():
    """Each public function is compared with itself on Python's integers."""
    values, compared = np.array([[100, 120], [-100, 7]], np.int8), 0
    for function in (
        f for module in (np, np.linalg) for f in [*vars(module).values()] if type(f) is type(np.sum)
    ):
        if function.__name__.startswith(
            (
                "save",
                "empty",
                "array2",
                "array_",
                "may_",
                "shares_",
                "unique_v",
                "multi_dot",
                "resize",
                "tile",
                "repeat",
            )
        ):
            continue
        for operands in ([values], [values[0]], [values, values], [values[0], values[0]]):
            try:
                exact = np.array(function(*(each.astype(object) for each in operands)), complex)
                wrapped = np.array(function(*(each.copy() for each in operands)), complex)
            except Exception:
                continue
            if exact.shape != wrapped.shape or np.allclose(exact, wrapped, equal_nan=True):
                continue
            compared += 1
            try:
                with sf.options(device="python"):
                    found = np.array(function(*map(sf.array, operands)), complex)
            except (*REFUSALS, ValueError, sf.CompileError):
                continue
            np.testing.assert_allclose(found, exact, err_msg=function.__name__)
    assert compared > 20


@pytest.mark.parametrize("convert", [np.array, np.asarray])
def test_a_conversion_does_not_wrap(convert):
    with pytest.raises(OverflowError):
        convert(sf.array([300, 1]), np.int8)


def test_a_list_of_arrays_is_summed_exactly_by_the_primitive():
    with pytest.raises(OverflowError):
        sf.sum([large(), large()], axis=0)
    assert sf.sum([large(), large()]) == 8 * BIG


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("source", [np.random.default_rng, np.random.RandomState, random.Random])
def test_shuffling_loses_no_row(source):
    rows = np.arange(24).reshape(8, 3)
    x = sf.array(rows)
    with pytest.raises(ValueError, match="shuffle np.asarray"):
        source(1).shuffle(x)
    assert x.tolist() == rows.tolist()


def test_rows_are_views_in_all_but_a_swap():
    def moves(x):
        first, second = x[0], x[1]
        x[1] = first
        second += 1
        x[0] = second
        x[2], x[2] = x[2], x[2]
        x[[1, 2]] = x[[2, 1]]
        return x.tolist(), second.tolist()

    assert moves(sf.array(np.arange(6).reshape(3, 2))) == moves(np.arange(6).reshape(3, 2))


def test_numpy_stores_into_an_array_and_masks_its_reductions():
    x = sf.array(np.eye(2))
    np.copyto(x, 3.0)
    np.fill_diagonal(x, 0)
    np.put(x, [1], -2)
    np.putmask(x, x > 2, 5)
    assert x.tolist() == [[0, -2], [5, 0]]
    assert (np.sum(x, where=x > 0), np.max(x, initial=50)) == (5, 50)
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(x.freeze(), 1.0)
