"""What published libraries do, with the answers that Numba gives."""

import numpy as np
import pytest
from surefold.numba.np.unsafe.ndarray import to_fixed_tuple

from surefold.numba import float32, int32, njit, parallel_chunksize, prange, typed, typeof, types, vectorize
from surefold.numba.experimental import jitclass
from surefold.support import compiler_options

ADD = vectorize(lambda a, b: a + b)
STEPS = njit(lambda v: v + 1), njit(lambda v: v * 2)
PAIR = types.Record.make_c_struct([("a", int32), ("b", types.float64)])
WIDTH, THICK = 0.0, None


@pytest.fixture(autouse=True)
def _quick_compiles():
    with compiler_options.using(optimise=False):
        yield


def float_bounds(x):
    return sum([k for k in range(x[0, 1] / 2, x[1, 0] + 0.5)])  # noqa: C416, C419


def ruled_out_by_a_global(x):
    return THICK(x) if WIDTH > 0 else 1


def chosen_function(x):
    total = 0
    for k in range(len(x)):
        total += STEPS[k](3)
    return total


def array_reduction(x):
    y = np.ones(3)
    with parallel_chunksize(1):
        for _ in prange(3):
            y *= x[1]
    return y[0]


def ravels(x):
    copy, view = x[1:, :].ravel(), x[1:].ravel()  # Numba does not know that the first is contiguous.
    copy[0] = view[1] = -1
    return x[1, 0], x[1, 1]


def item_types(x):
    plain, narrow = [0] * 3, typed.List()
    plain[1] = 2.5
    narrow.append(np.float32(1))
    narrow.append(0.1)
    return plain[1], narrow[1]


def with_output(x):
    ADD(x[0], x[1], x[0])
    return x[0, 2], sum([a.item() * b.item() for a, b in np.nditer((x, x[1]))])  # noqa: C419


def symmetrised(x):
    square = x[:, :2].copy()
    square += square.T  # Each element reads what has just been written.
    return square[0, 1], square[1, 0], max([np.array(2), np.array(5)]) + 0


def seeded_iterations(x):
    for i in prange(2):
        np.random.seed(i)
        x[i, 0] = np.random.rand()
    return x[0, 0], x[1, 0]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (float_bounds, 3),
        (ruled_out_by_a_global, 1),
        (chosen_function, 10),
        (array_reduction, 27),
        (ravels, (3, -1)),
        (item_types, (2, float(np.float32(0.1)))),
        (with_output, (7, 114)),
        (seeded_iterations, tuple(np.random.RandomState(seed).rand() for seed in (0, 1))),
        (lambda x: (np.array([np.int8(0) for _ in range(0)]).itemsize, np.zeros(1, PAIR).itemsize), (1, 16)),
        (symmetrised, (4, 7, 5)),
        (lambda x: (np.iinfo(int32).min, np.finfo(float32).eps), (-(2**31), 2.0**-23)),
        (lambda x: to_fixed_tuple(x[1], 2), (3, 4)),
    ],
)
def test_numbas_answer(function, expected):
    assert njit(function, parallel=True)(np.arange(6.0).reshape(2, 3)) == expected


def test_hashes_are_pythons():
    of_pair, rng = njit(lambda n, v: (hash(n), hash(v), hash((n, (v, n > 0))))), np.random.default_rng(0)
    floats = [
        0.0,
        -1.0,
        0.5,
        np.inf,
        -np.inf,
        5e-324,
        *(rng.normal(size=40) * 10.0 ** rng.integers(-300, 300, 40)),
    ]
    integers = [0, -1, -2, 2**61 - 1, 2**61, -(2**63), *rng.integers(-(2**63), 2**63, 40).tolist()]
    for n, v in zip(integers, map(float, floats), strict=True):
        assert of_pair(n, v) == (hash(n), hash(v), hash((n, (v, n > 0))))


def test_a_quantile_beside_an_infinity_raises():
    quartile = njit(lambda x: np.nanpercentile(x, 75))
    assert quartile(np.array([-np.inf, 1, 2, np.nan, 3, 4])) == 3
    with pytest.raises(ValueError, match="beside an infinity"):
        quartile(np.array([1, 3, np.inf]))


def test_general_eigenvalues_are_lapacks_and_keep_the_dtype():
    spectrum, a = njit(lambda a: (*np.linalg.eig(a), np.roots(a[0]))), np.array([[2.0, 1], [4, 3]])
    assert all(map(np.array_equal, spectrum(a), (*np.linalg.eig(a), [-0.5])))
    with pytest.raises(ValueError, match="domain change"):
        spectrum(a * [[1, -1], [1, 1]])


def test_a_returned_list_holds_pythons_floats():
    assert repr(njit(lambda n: [k / 2 for k in range(n)])(2)) == "[0.0, 0.5]"


def test_a_jitclass_holds_a_function_and_an_empty_list():
    rows = typed.List.empty_list(types.float64[:])

    @jitclass({"step": types.int64(types.int64).as_type(), "rows": typeof(rows)})
    class Holder:
        def __init__(self, step):
            self.step = step

        def twice(self, v):
            return self.step(self.step(v))

    assert [Holder(step).twice(3) for step in STEPS] == [5, 12]


def test_compilation_can_be_disabled():
    plus = njit(lambda v, k=1: v + k)
    plus(0.5)
    plus.disable_compile()
    assert (repr(plus(2)), list(plus.overloads)) == ("3.0", [(types.float64, types.Omitted(1))])
