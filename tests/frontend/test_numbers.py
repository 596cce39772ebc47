import cmath
import itertools
import math
import operator

import mpmath
import numpy as np
import pytest
from frontend.agreement import agree, same

import surefold as sf

SPECIAL = np.array([0.0, -0.0, 1.0, -1.0, 0.3, -2.5, 7.5, 1e-3, 123456.7, np.inf, -np.inf, np.nan])
LEFT, RIGHT = (np.array(side) for side in zip(*itertools.product(SPECIAL, repeat=2), strict=True))
Z = np.array([1 + 2j, -0.5 + 0.1j, 3 - 4j, -2 - 1e-3j, 0.6 + 0.8j, 2j, -4 + 0j])


def each(module_from, names, arguments):
    calls = "".join(f"np.{name}({arguments}), " for name in names.split())
    return module_from(f"import numpy as np\ndef each({arguments}): return {calls}").each


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_ufuncs(module_from, dtype):
    unary = (
        "sign signbit floor ceil trunc rint round isnan isinf isfinite square reciprocal degrees nan_to_num"
    )
    agree(each(module_from, unary, "a"), SPECIAL.astype(dtype))
    binary = "floor_divide remainder fmod minimum maximum fmin fmax copysign heaviside logaddexp logical_xor"
    agree(each(module_from, binary, "a, b"), LEFT.astype(dtype), RIGHT.astype(dtype))


def test_integer_ufuncs(module_from):
    a, b = np.array([12, -18, 7, 0, -5], np.int16), np.array([8, 4, -2, 3, -5], np.int16)
    agree(
        each(module_from, "gcd lcm fmod remainder floor_divide bitwise_xor maximum less divide", "a, b"), a, b
    )
    agree(each(module_from, "sign absolute invert bitwise_count square isnan logical_not", "a"), a)


def test_complex_functions(module_from):
    agree(each(module_from, "exp log sqrt tanh angle absolute conjugate square", "z"), Z)
    agree(lambda z: (z / z[::-1], z**2, z**-3, z**0.5j, 1 / z, z * 2.0, z == z[0]), Z, rtol=1e-11)
    agree(lambda z: (z * z - 1j, z / z[0], abs(z)), Z.astype(np.complex64), rtol=1e-5)
    agree(lambda z: (cmath.sqrt(z), cmath.phase(z), complex(z.imag, 1) * z.conjugate(), abs(z)), -3 + 4j)


def test_math_gives_pythons_numbers():
    def functions(x, n):
        return (
            (math.floor(x), math.ceil(x), int(x), round(x), round(x, 1), math.modf(x), math.frexp(x)),
            (math.sqrt(n), math.log(n, 2), math.hypot(x, n, 1), math.fabs(x), math.isclose(x, x + 1e-12)),
            (math.gcd(n, 18), math.isqrt(n), math.comb(n, 5), math.factorial(n % 20), pow(n, 77, 1009)),
            (
                divmod(n, -5),
                round(n, -1),
                n.bit_length(),
                n**3,
                2**n,
                3 ** (n % 30),
                n * 2**-3,
                math.remainder(x, 2),
            ),
        )

    for args in ((2.5, 12), (-3.5, 35), (1e9 + 0.26, 25)):
        agree(functions, *args)
    assert type(sf.kernel(lambda v: math.sqrt(v))(np.float32(2))) is float


def test_round_with_decimals_is_pythons_for_pythons_floats():
    kernel = sf.kernel(lambda v, digits: round(v, digits))
    for v, digits in itertools.product((2.675, 0.125, -1.005, 1e17, 0.285, 250.0, -0.004), (-2, 0, 2, 3)):
        assert kernel(v, digits) == round(v, digits)


def test_pythons_ints_and_floats_compare_exactly():
    def compare(n, x):
        return n < x, n == x, x <= n, n in range(5), n in range(0, 9, 2)

    kernel = sf.kernel(compare)
    for n, x in itertools.product(
        (3, -1, 2**53 + 1, 2**63 - 1, -(2**62) - 1), (3.0, 2.0**53, 2.0**63, -(2.0**62), math.nan)
    ):
        assert kernel(n, x) == compare(n, x)


def test_promotion_follows_numpy():
    dtypes = [np.bool_, np.uint8, np.int16, np.int64, np.float32, np.complex64]
    arrays = tuple(np.ones(2, dtype) for dtype in dtypes)
    agree(lambda every: tuple(a[0] * b * 1 for a in every for b in every[1::2]), arrays)
    agree(lambda every: tuple((a * 2.0, a[0] / 2) for a in every), arrays)


def test_integers_are_exact():
    @sf.kernel
    def mixed(a, b, c, flags):
        return a >= b + c, a - b * 2, flags[0] + flags[1], ~flags[0], ~np.uint8(c), -a // 7

    a, b = np.uint64(2**60 + 1), np.uint64(2**60)
    assert mixed(a, b, 2, np.ones(2, bool)) == (False, 1 - 2**60, 2, False, 253, -(2**60 + 1) // 7)


@pytest.mark.parametrize(
    ("function", "value", "error"),
    [
        (int, math.nan, ValueError),
        (lambda v: 2**200, 0, OverflowError),
        (int, math.inf, OverflowError),
        (round, 1e30, OverflowError),
        (np.int8, 128.0, OverflowError),
        (np.uint8, -1, OverflowError),
        (lambda v: 4**v, -1, ValueError),
        (lambda v: 3**v, 41, OverflowError),
        (lambda v: 1 << v, -1, ValueError),
        (lambda v: 1 % v, 0, ZeroDivisionError),
        (lambda v: sf.wrap(v, np.int8), math.inf, OverflowError),
    ],
)
def test_integer_faults(function, value, error):
    with pytest.raises(error):
        sf.kernel(lambda v: function(v))(value)


def test_casts_reach_the_ends_of_their_dtypes():
    kernel = sf.kernel(lambda a, b, c: (np.int8(a), np.int32(b), np.uint64(c)))
    assert kernel(-128.9, np.float32(-(2**31)), 2.0**64 - 2048) == (-128, -(2**31), 2**64 - 2048)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64, np.uint64])
def test_wrap_and_saturate(dtype):
    def narrow(x, n):
        return sf.wrap(x, dtype), sf.saturate(x, dtype), sf.wrap(n, dtype), sf.saturate(n, dtype)

    agree(narrow, np.array([-1.5, 300.7, 2.0**31, -1e19, 2.0**63, 1e30]), np.array([-1, 300, 2**62]))


def test_min_and_max_keep_the_first_unless_the_second_is_better():
    for choose in (min, max):
        expected = np.array(list(map(choose, LEFT, RIGHT)))
        same(sf.map(choose, LEFT, RIGHT).view(np.int64), expected.view(np.int64))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_constant_powers_are_within_two_ulp(dtype):
    @sf.kernel
    def powers(x):
        return x**3, x**4, x**7, x**-2, x**-3, x**1.5, x**-0.5, x**-1.5, x**2.5, x**12

    x = np.random.default_rng(1).uniform(0.01, 30, 200).astype(dtype)
    with mpmath.workprec(120):
        for exponent, found in zip((3, 4, 7, -2, -3, 1.5, -0.5, -1.5, 2.5, 12), powers(x), strict=True):
            assert found.dtype == dtype
            errors = [
                abs(mpmath.mpf(float(v)) ** exponent - float(y)) / float(np.spacing(y))
                for v, y in zip(x, found, strict=True)
            ]
            assert max(errors) <= 2, exponent
    ends = np.array([0, np.inf, np.nan, -2], dtype)
    with np.errstate(all="ignore"):
        same(powers(ends), powers.py_func(ends))


def test_operators_and_dtypes_are_functions():
    x = np.array([4, 9, 16], np.int32)
    same(sf.map(math.sqrt, x), np.sqrt(x))
    same(sf.map(np.float32, x), x.astype(np.float32))
    same(sf.map(operator.neg, x), -x)
    assert sf.reduce(np.maximum, x, 0) == 16
