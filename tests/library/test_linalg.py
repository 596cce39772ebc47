"""`np.linalg` by its residuals, beside LAPACK's. `test_registry.py` has its dtypes, shapes and errors."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError, norm
from numpy.testing import assert_allclose, assert_array_equal

import surefold as sf
from surefold.support import compiler_options

EPSILON = np.finfo(float).eps
solve, inv, cholesky, qr, eigh, svd, lstsq = map(
    sf.kernel,
    (
        lambda a, b: np.linalg.solve(a, b),
        lambda a: np.linalg.inv(a),
        lambda a: np.linalg.cholesky(a),
        lambda a: np.linalg.qr(a),
        lambda a: np.linalg.eigh(a),
        lambda a: np.linalg.svd(a, full_matrices=False),
        lambda a, b: np.linalg.lstsq(a, b),
    ),
)


@pytest.fixture(autouse=True)
def _quick_compiles():
    with compiler_options.using(optimise=False):
        yield


def random_matrix(rng, m, n, dtype=float):
    return rng.normal(size=(m, n)) + (1j * rng.normal(size=(m, n)) if dtype is complex else 0)


def ill_conditioned(m, n, dtype=float):
    """Hilbert's and Kahan's matrices, graded ones, and ones with chosen singular values."""
    rng, rows, columns = np.random.default_rng(m * n), *np.indices((m, n))
    u, _, vh = np.linalg.svd(random_matrix(rng, m, n, dtype), full_matrices=False)
    graded = random_matrix(rng, m, n, dtype) * 10.0 ** (-12 * rows / m)
    matrices = [
        1 / (rows + columns + 1),
        0.9**rows * ((rows == columns) - 0.4 * (rows < columns)),
        *(graded, graded[::-1], graded * 1e150, graded * 1e-140),
        u * np.logspace(0, -14, len(vh)) @ vh,
        u * (1 + 1e-13 * np.arange(len(vh))) @ vh,
    ]
    return [np.array(a, dtype, order="C") for a in matrices]


def degenerate(m, n, dtype=float):
    rng, ones = np.random.default_rng(m), np.ones((m, n))
    sparse = random_matrix(rng, m, n, dtype) * (rng.random((m, n)) < 1.5 / n)
    holed = np.eye(m, n, 1) + np.eye(m, n) * (np.arange(n) % 3 > 0)
    matrices = 0 * ones, ones, sparse, holed, holed.T.copy().reshape(m, n), np.eye(m, n, -1), np.tril(ones)
    return [np.array(a, dtype) for a in matrices]


def assert_as_small(residual, ours, lapacks, n):
    assert residual(ours) <= max(4 * residual(lapacks), 4 * EPSILON * np.sqrt(n))


def relative(error, a):
    return abs(error).max() / max(norm(a, 2), 1e-300)


def skew(q):
    return abs(q.conj().T @ q - np.eye(q.shape[1])).max()


@pytest.mark.parametrize("n", [2, 9, 33, 75])
def test_elimination_is_backward_stable(n):
    for a in ill_conditioned(n, n):
        b = a @ np.cos(np.arange(n))
        assert_as_small(
            lambda x, a=a, b=b: relative(a @ x - b, a) / abs(x).max(), solve(a, b), np.linalg.solve(a, b), n
        )
        assert_as_small(
            lambda x, a=a: relative(a @ x - np.eye(n), a) / abs(x).max(), inv(a), np.linalg.inv(a), n
        )
        p = a @ a.T + 1e-13 * norm(a, 2) ** 2 * np.eye(n)
        assert_as_small(lambda c, p=p: relative(c @ c.T - p, p), cholesky(p), np.linalg.cholesky(p), n)


@pytest.mark.parametrize(
    ("m", "n", "dtype"), [(3, 3, float), (40, 40, float), (31, 7, float), (6, 20, float), (9, 12, complex)]
)
def test_orthogonal_factors_are_backward_stable(m, n, dtype):
    for a in ill_conditioned(m, n, dtype) + degenerate(m, n, dtype):
        assert_as_small(
            lambda f, a=a: relative(f.U * f.S @ f.Vh - a, a) + skew(f.U) + skew(f.Vh.T),
            *(svd(a), np.linalg.svd(a, False), max(m, n)),
        )
        assert relative(svd(a).S - np.linalg.svdvals(a), a) < 30 * EPSILON
        h = a[:n, :m] + a[:n, :m].conj().T
        assert_as_small(
            lambda f, h=h: relative(f[1] * f[0] @ f[1].conj().T - h, h) + skew(f[1]),
            eigh(h),
            np.linalg.eigh(h),
            n,
        )
        assert relative(eigh(h).eigenvalues - np.linalg.eigvalsh(h), h) < 30 * EPSILON
        if dtype is float:
            assert_as_small(lambda f, a=a: relative(f.Q @ f.R - a, a) + skew(f.Q), qr(a), np.linalg.qr(a), m)


def test_least_squares_gives_the_shortest_solution():
    rng = np.random.default_rng(0)
    for a in (
        random_matrix(rng, 30, 4),
        random_matrix(rng, 30, 2) @ random_matrix(rng, 2, 5),
        np.ones((2, 6)),
    ):
        b = rng.normal(size=len(a))
        for ours, theirs in zip(lstsq(a, b), np.linalg.lstsq(a, b), strict=True):
            assert_allclose(ours, theirs, atol=1e-13)
            assert np.shape(ours) == np.shape(theirs)


def test_least_squares_is_backward_stable():
    for a in ill_conditioned(31, 7):
        b = a @ np.cos(np.arange(7))
        assert_as_small(
            lambda x, a=a, b=b: relative(a @ x - b, a), lstsq(a, b)[0], np.linalg.lstsq(a, b)[0], 31
        )


def solve_each(a, b):
    out = np.empty_like(b)
    for i in sf.prange(len(a)):
        out[i] = np.linalg.solve(a[i], b[i])
    return out


def test_registers_and_blocks_give_the_same_bits():
    rng, kernel = np.random.default_rng(1), sf.kernel(solve_each)
    for n in (3, 4, 3):  # Each small size has code of its own, which no other may run.
        a, b = rng.normal(size=(19, n, n)), rng.normal(size=(19, n))
        assert_array_equal(kernel(a, b), list(map(solve, a, b)))
    assert kernel.explain(a, b).ir().count("allocate") == 1  # The result.
    a[11, 2] = a[11, 0]
    with pytest.raises(LinAlgError, match="Singular matrix"):
        kernel(a, b)


def test_the_python_device_gives_the_same_bits():
    a = random_matrix(np.random.default_rng(2), 5, 5)
    large = random_matrix(np.random.default_rng(3), 34, 34)  # It has two blocks.
    compiled = *eigh(a), *svd(a), *qr(a), solve(large, large[0])
    with sf.options(device="python"):
        for ours, theirs in zip(compiled, (*eigh(a), *svd(a), *qr(a), solve(large, large[0])), strict=True):
            assert_array_equal(ours, theirs)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_iteration_refuses_what_is_not_finite(bad):
    for function in (eigh, svd):
        with pytest.raises(LinAlgError, match="did not converge"):
            function(np.array([[1, 2, 3], [bad, 1, 0], [0, 2, 5]]))


def test_a_determinant_survives_a_product_that_overflows_on_the_way():
    a = np.diag([1e200, -1e200, 1e-200, 1e-199])
    assert_allclose(sf.kernel(lambda a: np.linalg.det(a))(a), -10)
