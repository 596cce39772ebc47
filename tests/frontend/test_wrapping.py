import numpy as np
import pytest
from frontend.agreement import same

import surefold as sf
from surefold.support.compiler_options import using
from surefold.support.declarations import Declaration, declaration_of, declared

devices = pytest.mark.parametrize("device", ["cpu", "python"])


@pytest.fixture(autouse=True)
def _quick_compiles():
    with using(optimise=False):
        yield


def edges(dtype):
    limits = np.iinfo(dtype)
    chosen = [limits.min, limits.max, limits.max - 2, limits.max // 3, 1, 2, 7, limits.bits, limits.bits - 1]
    return np.array([*chosen, -1 if limits.min else 0], dtype)


def every_operator(x, y):
    out = np.zeros((len(x), len(y), 14), (x[0] & y[0]).dtype)
    for i, a in enumerate(x):
        for j, b in enumerate(y):
            with sf.wrapping():
                d = b | 1
                out[i, j, :7] = a + b, a - b, a * b >> 1, -a, a << b, a >> b, a ** (b & 127)
                out[i, j, 7:] = (
                    a // d,
                    (a + a) % d,
                    ~a ^ b,
                    abs(a) // 2,
                    a * 3 < b,
                    a**3 >> 2,
                    np.add(a, b) // 3,
                )
    return out


@devices
@pytest.mark.parametrize(
    "dtypes", ["int8 int8", "uint8 int16", "uint32 uint32", "int64 int64", "uint64 uint8"]
)
def test_operators_wrap_as_numpys_do(dtypes, device):
    x, y = map(edges, dtypes.split())
    same(sf.kernel(every_operator, device=device)(x, y), every_operator(x, y))


def arrays_casts_and_stores(x, wide):
    with sf.wrapping():
        named = x * x + 200
        named += x
        named[::2] -= 77
        named[1] *= 99
        small = np.zeros(len(wide), np.uint16)
        small[:] = wide * 3
        small[0] = wide[1]
        mix = lambda v: v * 131  # noqa: E731
        products = (v * v for v in x)
        first = (x + x) // 2, wide.astype(np.int8), np.uint32(wide[1]), wide[:3].sum(), wide[1] + np.int64(1)
    return named, small, first, mix(x[1]), max(products)


@devices
def test_arrays_casts_stores_and_inner_functions(device):
    x, wide = edges(np.uint8), edges(np.uint64)
    with np.errstate(over="ignore"):
        expected = arrays_casts_and_stores(x, wide)
    same(sf.kernel(arrays_casts_and_stores, device=device)(x, wide), expected)


def python_ints(a, b):
    with sf.wrapping():
        return a * b, a << b, a**b, -a - a, np.uint64(a * b) / 2**64, np.uint8(a)


@devices
def test_pythons_ints_alone_are_int64(device):
    a, b = 2**62 + 12345, 70
    signed = [(v + 2**63) % 2**64 - 2**63 for v in (a * b, a << b, a**b, -2 * a)]
    assert sf.kernel(python_ints, device=device)(a, b) == (*signed, a * b % 2**64 / 2**64, a % 256)


def mean_of(a, b):
    return (a + b) // 2


def only_its_own_text(x, k):
    with sf.wrapping():
        inside, called = (x[0] + x[1]) // 2, mean_of(x[0], x[1])
        found = x[k * 2], x[0] // (k - 2), x[0] + (k + 253)
    return inside, called, (x[0] + x[1]) // 2, found


@devices
def test_helpers_and_later_code_stay_exact_and_faults_still_raise(device):
    kernel, x = sf.kernel(only_its_own_text, device=device), np.full(7, 200, np.uint8)
    with pytest.raises(OverflowError):
        kernel(x, 0)  # -2 is no uint8.
    for k, error in ((4, IndexError), (2, ZeroDivisionError), (3, OverflowError)):
        with pytest.raises(error):
            kernel(x, k)
    assert kernel(x.astype(np.int16) + 32000, 0)[:3] == (-568, 32200, 32200)


def test_a_declaration_can_make_a_whole_function_wrap():
    def scramble(v):
        return np.int32(v * 0x5851F42D4C957F2D >> 20)

    with np.errstate(over="ignore"):
        assert sf.kernel(declared(scramble, Declaration(wraps=True)))(99) == scramble(np.int64(99))
    with pytest.raises(OverflowError):
        sf.kernel(declared(scramble, Declaration()))(99)


def numbas_arithmetic(x, y, out):
    for i in range(len(x)):
        for j in range(len(y)):
            a, b = x[i], y[j]
            narrow = a * b + 12345
            row = out[i, j]
            row[0], row[1], row[2], row[3] = a + b, a - b, a * b >> 3, -a
            row[4], row[5], row[6], row[7] = a << (b & 63), a ** (b & 127), narrow, ~a >> 1
            row[8], row[9], row[10], row[11] = abs(a), np.add(a, a) // 2, a % (b | 1), np.int16(a * 31) // 3
    doubled = x * x + x
    doubled ^= doubled * doubled
    return doubled, (x - y[0]) // 3


@pytest.mark.sampled(one_in=5)
@pytest.mark.parametrize(
    "dtypes", ["int8 uint8", "uint32 uint32", "int64 int64", "uint64 int32", "uint64 uint64"]
)
def test_a_declared_function_wraps_as_numba_does(dtypes):
    numba = pytest.importorskip("numba")
    x, y = map(edges, dtypes.split())
    ours, theirs = np.zeros((2, len(x), len(y), 12), np.int64)
    jitted = numba.njit(locals={"narrow": numba.uint32})(numbas_arithmetic)
    kernel = sf.kernel(declared(numbas_arithmetic, declaration_of(jitted)._replace(wraps=True)))
    same((kernel(x, y, ours), ours), (jitted(x, y, theirs), theirs))


def test_other_context_managers_are_refused():
    def quiet(x):
        with np.printoptions():
            return x

    with pytest.raises(sf.CompileError, match="other than `sf.wrapping"):
        sf.kernel(quiet)(1)
