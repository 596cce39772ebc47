"""The elementary functions, against mpmath for accuracy and the C library for special and exact values."""

import itertools
import math

import mpmath as mp
import numpy as np
import pytest
import scipy.special

import surefold as sf
from surefold.library import elementary

DTYPES = [np.float32, np.float64]
COUNT = 250

# For each function: mpmath's, the C library's, and the intervals where it is hardest.
UNARY = {
    "exp": (mp.exp, np.exp, [(-2, 2), (-105, 90), (-746, -700), (700, 710)]),
    "exp2": (lambda x: mp.power(2, x), np.exp2, [(-2, 2), (-151, 129), (-1076, 1025)]),
    "expm1": (mp.expm1, np.expm1, [(-1, 1), (-40, 89), (700, 710)]),
    "log": (mp.log, np.log, [(0.5, 2), (0.999, 1.001), (0, 10)]),
    "log2": (lambda x: mp.log(x, 2), np.log2, [(0.5, 2), (0.999, 1.001)]),
    "log10": (mp.log10, np.log10, [(0.5, 2), (0.999, 1.001), (0, 10)]),
    "log1p": (mp.log1p, np.log1p, [(-1, 2), (-1e-7, 1e-7), (-1e-15, 1e-15)]),
    "sin": (mp.sin, np.sin, [(-7, 7), (0, 3e5), (0, 2e12)]),
    "cos": (mp.cos, np.cos, [(-7, 7), (0, 3e5), (0, 2e12)]),
    "tan": (mp.tan, np.tan, [(-7, 7), (0, 3e5), (0, 2e12)]),
    "arcsin": (mp.asin, np.arcsin, [(-1, 1), (0.45, 0.55), (0.999, 1)]),
    "arccos": (mp.acos, np.arccos, [(-1, 1), (0.45, 0.55), (0.999, 1)]),
    "arctan": (mp.atan, np.arctan, [(-3, 3), (0.9, 1.1)]),
    "sinh": (mp.sinh, np.sinh, [(-3, 3), (80, 90), (700, 711)]),
    "cosh": (mp.cosh, np.cosh, [(-3, 3), (80, 90), (700, 711)]),
    "tanh": (mp.tanh, np.tanh, [(-1, 1), (0, 20)]),
    "arcsinh": (mp.asinh, np.arcsinh, [(-3, 3), (0, 1e-3), (0, 1e-7)]),
    "arccosh": (mp.acosh, np.arccosh, [(1, 3), (1, 1.00001)]),
    "arctanh": (mp.atanh, np.arctanh, [(-1, 1), (0.999, 1), (0, 1e-3), (0, 1e-7)]),
    "cbrt": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), np.cbrt, [(-9, 9)]),
    "erf": (mp.erf, scipy.special.erf, [(-1.2, 1.2), (0, 6.5)]),
    "erfc": (mp.erfc, scipy.special.erfc, [(-6, 11), (0, 0.1), (0, 2), (10, 28)]),
    "gamma": (mp.gamma, scipy.special.gamma, [(-10, 10), (-45, 36), (-190, 172)]),
    "lgamma": (
        lambda x: mp.re(mp.loggamma(x)),
        scipy.special.gammaln,
        [(0, 3), (0, 12), (-2, 0), (-60, -20)],
    ),
}
# mpmath is slow far beyond where these have reached their limits.
SETTLED = {"exp", "exp2", "expm1", "sinh", "cosh", "tanh", "erf", "erfc", "gamma"}


def apply(name, *arrays):
    return sf.map(getattr(elementary, name), *arrays)


def any_finite(rng, dtype, count=COUNT):
    """Every exponent is as likely as any other. A tenth are subnormal."""
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    bits = rng.integers(1, np.finfo(dtype).max.view(unsigned), count, unsigned, endpoint=True)
    bits[::10] = rng.integers(1, 2 ** np.finfo(dtype).nmant, len(bits[::10]), unsigned)
    return bits.view(dtype) * rng.choice(np.array([-1, 1], dtype), count)


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2, 3, 1e4, info.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


def ulps(got, exact):
    """The error in units of the spacing of floats at the exact value."""
    info = np.finfo(got.dtype)
    if not isinstance(exact, mp.mpf) or mp.isnan(exact):
        return 0 if np.isnan(got) else math.inf
    if np.isnan(got):
        return math.inf
    beyond = mp.ldexp(1, info.maxexp)
    got, exact = (max(-beyond, min(value, beyond)) for value in (mp.mpf(float(got)), exact))
    exponent = max(mp.frexp(exact)[1] - 1, info.minexp) if exact else info.minexp
    return float(mp.ldexp(abs(got - exact), info.nmant - exponent))


def worst_error(name, oracle, *arrays):
    rows = zip(apply(name, *arrays), *(array.tolist() for array in arrays), strict=True)
    with mp.workprec(100):
        return max((ulps(got, oracle(*map(mp.mpf, args))), args) for got, *args in rows)


def assert_same_bits(got, expected):
    assert got.dtype == expected.dtype
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(np.signbit(got) | np.isnan(got), np.signbit(expected) | np.isnan(got))


def assert_matches_c(got, expected):
    """Exactly where C gives zero, one, an infinity or NaN, and closely elsewhere."""
    exact = ~np.isfinite(expected) | (expected == 0) | (abs(expected) == 1)
    assert_same_bits(got[exact], expected[exact])
    info = np.finfo(got.dtype)
    np.testing.assert_allclose(got, expected, rtol=8 * info.eps, atol=2 * info.smallest_subnormal)


def arguments(name, dtype, count=COUNT):
    rng = np.random.default_rng(1)
    x = np.concatenate([rng.uniform(*interval, count).astype(dtype) for interval in UNARY[name][2]])
    x = np.concatenate([x, any_finite(rng, dtype, count)])
    if name in SETTLED:
        x = x[abs(x) < 1100]
    return x[(x > 0) | (x != np.floor(x))] if "gamma" in name else x


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", UNARY)
def test_unary_is_within_two_ulp(name, dtype):
    error, where = worst_error(name, UNARY[name][0], arguments(name, dtype))
    assert error <= 2, where


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", UNARY)
def test_unary_special_values(name, dtype):
    x = special_values(dtype)
    with np.errstate(all="ignore"):
        expected = UNARY[name][1](x)
        if name == "lgamma":  # Where SciPy departs from C.
            expected = np.where(abs(x) <= np.finfo(dtype).smallest_normal, -np.log(abs(x)), expected)
            expected[x == -np.inf] = np.inf
    assert_matches_c(apply(name, x), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["exp", "log", "sin", "erf"])
def test_bits_do_not_depend_on_position(name, dtype):
    x = arguments(name, dtype)
    one_by_one = np.concatenate([apply(name, x[i : i + 1]) for i in range(len(x))])
    assert_same_bits(apply(name, x), one_by_one)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_nearest_to_multiples_of_half_pi(name, dtype):
    """Convergents of the continued fraction of 2**e * 2/pi give the closest floats of each size."""
    info = np.finfo(dtype)
    hardest = []
    with mp.workprec(1400):
        for exponent in [*range(-info.nmant, 0), *range(0, info.maxexp - info.nmant - 1, 7)]:
            rest, previous, mantissa = mp.frac(mp.ldexp(2 / mp.pi, exponent)), 0, 1
            while (following := int(1 / rest) * mantissa + previous) < 2 ** (info.nmant + 1):
                rest, previous, mantissa = mp.frac(1 / rest), mantissa, following
            hardest.append(math.ldexp(mantissa, exponent))
    error, where = worst_error(name, UNARY[name][0], np.array(hardest, dtype))
    assert error <= 2, where


def test_lgamma_near_its_negative_zeros_has_a_small_absolute_error():
    rng = np.random.default_rng(2)
    zeros = [-2.4570247382208006, -2.7476826467274127, -3.14358088834998, -3.955294284858598]
    x = np.concatenate([rng.uniform(-20, -2, COUNT), *(zero + rng.normal(0, 1e-3, 40) for zero in zeros)])
    with mp.workprec(100):
        for value, got in zip(x.tolist(), apply("lgamma", x), strict=True):
            exact = UNARY["lgamma"][0](value)
            assert ulps(got, exact) <= 2 or abs(float(got) - exact) < 2**-56, value


def power_arguments(dtype, count=COUNT):
    """Results of every size, from bases of every size and from bases near one."""
    rng = np.random.default_rng(3)
    x = np.concatenate([abs(any_finite(rng, dtype, count)), rng.uniform(0.6, 1.5, 3 * count).astype(dtype)])
    info = np.finfo(dtype)
    y = rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 1, len(x)) / np.log2(x.astype(np.float64))
    return x, y.astype(dtype)


def point_arguments(dtype, count=COUNT):
    rng = np.random.default_rng(4)
    x = np.concatenate([any_finite(rng, dtype, 2 * count), rng.uniform(-2, 2, 2 * count).astype(dtype)])
    y = np.concatenate(
        [any_finite(rng, dtype, count), x[count:] * rng.uniform(-1, 1, 3 * count).astype(dtype)]
    )
    return np.concatenate([x, y]), np.concatenate([y, x])


BINARY = {
    "power": (mp.power, power_arguments),
    "hypot": (mp.hypot, point_arguments),
    "arctan2": (mp.atan2, point_arguments),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", BINARY)
def test_binary_is_within_two_ulp(name, dtype):
    oracle, make = BINARY[name]
    error, where = worst_error(name, oracle, *make(dtype))
    assert error <= 2, where


def special_pairs(dtype):
    return np.array(list(itertools.product(special_values(dtype), repeat=2))).T.copy()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", BINARY)
def test_binary_special_values(name, dtype):
    x, y = special_pairs(dtype)
    with np.errstate(all="ignore"):
        assert_matches_c(apply(name, x, y), getattr(np, name)(x, y))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["fmod", "nextafter"])
def test_exact_binary_functions(name, dtype):
    x, y = np.concatenate([special_pairs(dtype), point_arguments(dtype)], axis=1)
    with np.errstate(all="ignore"):
        got, expected = apply(name, x, y), getattr(np, name)(x, y)
    assert_same_bits(got, expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_frexp_and_ldexp_are_exact(dtype):
    rng = np.random.default_rng(5)
    x = np.concatenate([np.tile(special_values(dtype), 20), any_finite(rng, dtype, 2000)])
    fraction, exponent = np.frexp(x)
    assert_same_bits(sf.map(lambda v: elementary.frexp(v)[0], x), fraction)
    np.testing.assert_array_equal(sf.map(lambda v: elementary.frexp(v)[1], x), exponent)
    info = np.finfo(dtype)
    n = rng.integers(info.minexp - info.nmant - 4, info.maxexp + 4, len(x)) - exponent
    n[::9], n[1::9] = np.iinfo(np.int64).max, np.iinfo(np.int64).min
    with np.errstate(all="ignore"):
        assert_same_bits(apply("ldexp", x, n), np.ldexp(x, n.clip(-9999, 9999)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_results_that_are_floats_are_exact(dtype):
    def check(name, cases):
        *args, expected = np.array(
            [case for case in cases if int(dtype(case[-1])) == case[-1]], dtype
        ).T.copy()
        assert_same_bits(apply(name, *args), expected)

    check("power", [(b, e, b**e) for b in range(-40, 400) for e in range(14)])
    check("power", [(b * b, 0.5, b) for b in range(999)])
    check("cbrt", [(b**3, b) for b in range(-255, 256)])
    check("exp2", [(e, 2**e) for e in range(128)])
    check("log2", [(2**e, e) for e in range(128)])
    check("log10", [(10**e, e) for e in range(11 if dtype is np.float32 else 23)])
    check("gamma", [(n + 1, math.factorial(n)) for n in range(30)])
    check("hypot", [(3 * k, 4 * k, 5 * k) for k in range(99)])


def test_numpy_and_math_names_reach_the_library():
    x = np.linspace(0.1, 0.9, 100)
    assert_same_bits(sf.map(lambda v: np.exp(v), x.astype(np.float32)), apply("exp", x.astype(np.float32)))
    assert_same_bits(sf.map(lambda v: math.erfc(v), x), apply("erfc", x))
    assert_same_bits(sf.map(lambda v: v**v, x), apply("power", x, x))


@pytest.mark.parametrize("power", [lambda v: v**-2, lambda v: v**-15.5, lambda v: v**1.5, lambda v: v**12])
def test_constant_powers_at_the_ends_of_the_range(power):
    exponent = math.log2(power(2.0))
    sizes = np.linspace(850, 1020 if exponent > 0 else 1075, 60), np.linspace(-1020, -850, 60)
    x = 2.0 ** (np.concatenate(sizes) / abs(exponent))
    for value, got in zip(x, sf.map(power, x), strict=True):
        with mp.workprec(200):
            assert ulps(got, power(mp.mpf(value))) <= 2, value
    special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(sf.map(power, special), power(special))
