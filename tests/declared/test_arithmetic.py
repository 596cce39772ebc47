"""Numba's own type inference and compiled code are the oracle."""

import ast
import cmath
import enum
import itertools
import math
import random
import warnings

import numpy as np
import pytest

import surefold as sf
from surefold.frontend.declared.choosing import conversion_cost, number
from surefold.inputs.conversion import DTYPES

numba = pytest.importorskip("numba")

NAMES = {"np": np, "math": math, "cmath": cmath, "Level": enum.IntEnum("Level", "LOW HIGH")}
VALUES = {"b": True, "i": 7, "u": 3, "f": 1.1, "c": 1.1 + 0.3j}


def test_conversions_cost_what_they_cost_numba():
    context = numba.core.registry.cpu_target.typing_context
    kinds = {(0, 0, 0): "exact", (0, 0, 1): "promote", (0, 1, 0): "safe", (1, 0, 0): "unsafe", None: None}
    for given, wanted in itertools.product(DTYPES, DTYPES):
        theirs = context.can_convert(numba.from_dtype(given), numba.from_dtype(wanted))
        ours = conversion_cost(number(given.name), number(wanted.name))
        assert kinds[ours] == getattr(theirs, "name", None), (given, wanted)


def compare(expressions, *args, precision=0):
    """Results go into arrays, which show their types."""
    items = ", ".join(f"np.asarray({text})" for text in expressions)
    function = numba.njit(eval(f"lambda {', '.join('abcd'[: len(args)])}: ({items},)", NAMES))
    for text, ours, theirs in zip(expressions, sf.kernel(function)(*args), function(*args), strict=True):
        is_rounded = any(isinstance(node, ast.Call | ast.Pow) for node in ast.walk(ast.parse(text)))
        error = 4 * np.finfo(theirs.dtype).eps if theirs.dtype.kind in "fc" else 0
        error *= is_rounded
        np.testing.assert_allclose(ours, theirs, error + precision, strict=True, err_msg=text)


PAIRS = [(a.name, b.name) for a, b in itertools.product(DTYPES, DTYPES)]
random.Random(0).shuffle(PAIRS)


def operators_for(*dtypes):
    kinds = {dtype[0] for dtype in dtypes}
    found = ["a + b", "a * b", "a / b", "a == b", "2.0 * a", "a * 3 + b", "a ** 2"]
    found += [] if "c" in kinds else ["a // b", "a % b", "a < b", "a ** b"]
    return found + (["a & b", "a | b", "a << b", "a >> b"] if kinds <= set("iu") else [])


@pytest.mark.sampled(one_in=40)
@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_operators_on_numbers(pair):
    compare(operators_for(*pair), *(np.dtype(dtype).type(VALUES[dtype[0]]) for dtype in pair))


@pytest.mark.sampled(one_in=80)
@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_operators_on_arrays(pair):
    expressions = [text for text in operators_for(*pair) if text != "a ** b"]
    compare(expressions, *(np.full(2, VALUES[dtype[0]], dtype) for dtype in pair))


FUNCTIONS = [
    "math.exp(a), math.atan2(a, a), math.hypot(a, b), math.pow(a, 2), math.pow(a, a)",
    "math.floor(b), int(b), abs(b), round(a), round(a, 1), divmod(a, b)[1], min(a, 2.0), max(a, b)",
    "np.exp(b), np.maximum(a, 2), np.minimum(a, 2.0), complex(a, a), cmath.sqrt(a), 0.0 if b else a",
    "float(a), 2**-3 * a, math.sqrt(a), np.clip(np.full(2, a), 0.1, 1.0)",
]


@pytest.mark.parametrize("texts", FUNCTIONS, ids=range(len(FUNCTIONS)))
def test_functions_of_numbers(texts):
    compare(list(map(ast.unparse, ast.parse(texts, mode="eval").body.elts)), np.float32(1.1), np.uint8(3))


def test_an_array_expression_is_rounded_once():
    x = np.random.default_rng(0).random(50).astype(np.float32)
    compare(["3 * a + a * 7", "2.0 * a", "(b + b) // 2"], x, np.full(50, 200, np.uint8))


@pytest.mark.sampled(one_in=30)
@pytest.mark.parametrize(
    "text",
    "a.sum();a.mean();a.var();np.std(a);np.median(a);np.nanmean(a);np.nanvar(a);np.percentile(a, 30);sum(a)"
    ";np.clip(a, 0.1, 1.2);np.where(a > 1, a, 0.0);np.cumsum(a);np.average(a);np.trapezoid(a);np.nanmedian(a)"
    ";np.linspace(a[0], a[1], 3);np.round(a, 1);np.diff(a);np.ptp(a);np.nansum(a);a.prod();np.interp(a, a, a)"
    ";np.arange(a[0], a[2]);np.full(2, a[0]);np.cov(a, a);np.convolve(a, a);np.outer(a, a);np.append(a, 1.0)"
    ";np.histogram(a, 2)[1];np.sinc(a);np.nan_to_num(a);np.corrcoef(a, a);np.trace(np.outer(a, a) / a)".split(
        ";"
    ),
)
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_functions_of_arrays(text, dtype):
    compare([text], np.array([0.5, 1.3, 2.7, 4.1]).astype(dtype), precision=1e-5)


@pytest.mark.parametrize(
    "text", ["a - b", "float(a - b)", "(a - b) // 2", "a - b > 1", "-a", "c * c % 1000", "c >> 64", "abs(d)"]
)
def test_where_numba_would_wrap(text):
    function = numba.njit(eval(f"lambda a, b, c, d: {text}"))
    with pytest.raises(OverflowError):
        sf.kernel(function)(np.uint8(1), np.uint8(2), 2**40, np.int8(-128))


def test_the_low_bits_of_a_product_are_numbas():
    hashed = numba.njit(lambda v: (v * 0x2545F4914F6CDD1D + 1) & 0xFFFFFFFF)
    assert sf.kernel(hashed)(2**40 + 3) == (2**40 + 3) * 0x2545F4914F6CDD1D % 2**32 + 1


@pytest.mark.parametrize("text", ["a / b", "a // b", "a % b", "b ** -1", "1 / int(b)"])
def test_the_error_model(text):
    function = eval(f"lambda a, b: {text}")
    with pytest.raises(ZeroDivisionError):
        sf.kernel(numba.njit(function))(1.0, 0.0)
    assert not math.isfinite(sf.kernel(numba.njit(error_model="numpy")(function))(1.0, 0.0))
    assert not math.isfinite(sf.kernel(function)(1.0, 0.0))


def test_variables_take_numbas_types():
    @numba.njit
    def mixed(x, u, flag):
        scale = 0.1
        if flag:
            scale = x[0]
        either = u if flag else -1
        return x[1] * scale, either

    args = np.array([1.1, 2.2], np.float32), np.uint64(2**60), True
    assert repr(sf.kernel(mixed)(*args)) == repr(mixed(*args))


def test_complex_division_and_enums():
    compare(
        ["a / b", "b / a", "c / d", "Level.HIGH.value + 1"],
        1.1 + 2.3j,
        3.3 - 1.7j,
        *np.complex64([1 + 2j, 3.3 - 1j]),
    )


def test_reductions_stay_parallel():
    @numba.njit(parallel=True)
    def totals(x):
        total, best = 0, 0
        for i in numba.prange(len(x)):
            total += x[i] * 3
            best = max(best, x[i])
        return total, best

    x = np.arange(100_000)
    with warnings.catch_warnings(action="error"):
        assert sf.kernel(totals)(x) == (3 * x.sum(), x.max())
    assert sf.kernel(totals).explain(x).loops[0].parallel


def test_an_update_in_place_sees_its_own_writes():
    @numba.njit
    def running(x, m):
        x[1:] += x[:-1]
        np.subtract(x[::-1], 1, x)
        m -= m[0]
        x += x[::-1] * 2
        m += m.T

    ours, theirs = ((np.arange(40), np.arange(9).reshape(3, 3)) for _ in range(2))
    sf.kernel(running)(*ours)
    running(*theirs)
    np.testing.assert_equal(ours, theirs)

    def by_columns(m):
        m[:, :] += m.T  # To Numba, the target's type is no longer in C's order.

    with pytest.raises(sf.CompileError, match="overlap"):
        sf.kernel(numba.njit(by_columns))(np.eye(2))


def test_linear_algebra_has_numbas_defaults_and_checks():
    @sf.kernel
    @numba.njit
    def call(a, b):
        return np.linalg.norm(b * 1e200), np.linalg.lstsq(a, b)[2]

    a, b = np.eye(40, 2) * [1, 1e-15], np.ones(40)
    assert call(a, b) == (pytest.approx(40**0.5 * 1e200), 2)  # NumPy's are infinity and 1.
    with pytest.raises(np.linalg.LinAlgError, match="infs or NaNs"):
        call(a, b * np.nan)


def test_a_median_with_a_nan_raises():
    median = sf.kernel(numba.njit(lambda x: np.median(x)))
    assert median(np.array([3.0, 1, 2])) == 2
    with pytest.raises(ValueError, match="nanmedian"):
        median(np.array([3.0, np.nan, 2]))


def test_numba_copies_where_numpy_views():
    @numba.njit
    def scribble(m):
        diagonal, same, conjugate = np.diag(m), np.diff(m, 0), m.conj()
        diagonal[0] = same[0, 1] = conjugate[1, 0] = 9
        return diagonal, same, conjugate, m

    np.testing.assert_equal(sf.kernel(scribble)(np.eye(2)), scribble(np.eye(2)))


def test_numbas_select_ptp_and_clip():
    compare(["np.select([a > 0], [a], 0)", "np.ptp(b)"], np.float32([1, -2]), np.uint8([1, 4]))
    with pytest.raises(ValueError, match="NaN"):
        sf.kernel(numba.njit(lambda x, low: np.clip(x, low, 1.0)))(np.ones(2), np.nan)


def test_medians_signs_and_bools_are_numbas():
    singles = np.array([0.1, 0.2, 0.3, 1.7], np.float32)
    kernel = sf.kernel(numba.njit(lambda a, b, c: (np.median(a), abs(b), np.sign(c))))
    assert repr(kernel(singles, True, -0.0)) == "(0.25, 1, -0.0)"


@numba.njit
def invert(a):
    a[a] += 1
    a[a] = np.arange(len(a))
    return a


def test_a_store_reads_the_indices_that_it_has_written():
    a = np.array([3, 1, 4, 1, 5, 0, 2, 6])
    expected = a.copy()
    for k, value in enumerate(a[a] + 1):
        expected[expected[k]] = value
    for k in range(len(a)):
        expected[expected[k]] = k
    assert sf.kernel(invert)(a.copy()).tolist() == expected.tolist()
