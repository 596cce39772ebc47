"""`sf.gufunc` against NumPy's own generalised ufuncs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import surefold as sf

X = np.arange(24.0).reshape(2, 3, 4) % 7
ROW = np.array([1.0, 5.0, 2.0, 3.0])


@sf.gufunc("(n),(n)->()")
def returned(a, b):
    return (a * b).sum()


@sf.gufunc("(n),(n)->()")
def filled(a, b, out):
    out[0] = 0
    for i in range(len(a)):
        out[0] += a[i] * b[i]


@sf.gufunc("(m,n),(n,p)->(m,p)")
def product(a, b, out):
    for i in range(len(a)):
        for j in range(b.shape[1]):
            out[i, j] = (a[i] * b[:, j]).sum()


def same(ours, numpys):
    assert type(ours) is type(numpys)
    assert_array_equal(ours, numpys, strict=True)


USES = {
    "broadcast": lambda f: f(X, X[:, :1]),
    "no loop": lambda f: f(ROW, [1, 2, 3, 4]),
    "axis": lambda f: f(X, ROW[:3, None], axis=-2, keepdims=True),
    "axes": lambda f: f(X[0], X[0].T, axes=[0, (1,)], dtype=np.float32),
    "wider out": lambda f: f(ROW, ROW, out=np.ones(2, np.float32)),
}


@pytest.mark.parametrize("device", ["cpu", "python"])
@pytest.mark.parametrize("ours", [returned, filled])
@pytest.mark.parametrize("use", USES)
def test_it_behaves_as_numpys(use, ours, device):
    with sf.options(device=device):
        same(USES[use](ours), USES[use](np.vecdot))


@pytest.mark.parametrize(
    "use",
    [
        lambda f: f(ROW, 1.0),
        lambda f: f(ROW, ROW[:1]),
        lambda f: f(X, X[:, :2]),
        lambda f: f(X, X, out=np.zeros((2, 1))),
        lambda f: f(X, X, out=np.zeros(3)),
        lambda f: f(X, X, axis=3),
        lambda f: f(X, X, axis=0, axes=[0, 0]),
        lambda f: f(X, X, axes=[0]),
        lambda f: f(X, X, axes=[(0, 1), 0]),
    ],
)
def test_it_refuses_what_numpy_does(use):
    with pytest.raises((TypeError, ValueError)) as numpys:
        use(np.vecdot)
    with pytest.raises(numpys.type):
        use(filled)


def test_axes_place_the_output():
    axes = [(0, 2), (1, 0), (2, 0)]
    same(product(X, X[0], axes=axes), np.matmul(X, X[0], axes=axes))


def test_an_output_may_be_an_input():
    square = X[0, :, :3].copy()
    expected = square @ square
    assert product(square, square, out=square) is square
    same(square, expected)


@pytest.mark.parametrize("device", ["cpu", "emulator"])
def test_several_results_with_a_fixed_size(device):
    @sf.gufunc("(n),()->(2),()", device=device)
    def ends(a, scale):
        return (scale * a[0], scale * a[-1]), a.argmax()

    pairs, places = ends(X[0], 2)
    same(pairs, 2 * X[0][:, [0, -1]])
    same(places, X[0].argmax(1))


def test_a_result_of_the_wrong_shape_is_not_broadcast():
    with pytest.raises(ValueError, match=r"shape \(1,\), not \(4,\)"):
        sf.gufunc("(n)->(n)")(lambda a: a[:1])(ROW)


def test_a_write_to_a_broadcast_input_is_a_race():
    @sf.gufunc("(n),(n)->")
    def gather(total, a):
        total[0] = total[0] / 2 + a[0]

    with pytest.raises(sf.RaceError):
        gather(ROW.copy(), X[0])


def test_a_kernel_calls_it():
    same(sf.kernel(lambda x: filled(x, x + 1, axis=0) + 1)(X[0]), np.vecdot(X[0], X[0] + 1, axis=0) + 1)


def test_dask_stays_lazy():
    da = pytest.importorskip("dask.array")
    lazy = filled(da.from_array(X[0], (1, 4)), ROW)
    assert isinstance(lazy, da.Array)
    same(lazy.compute(), X[0] @ ROW)


@pytest.mark.parametrize("signature", ["n->n", "(n?)->()", "(n)->()->()"])
def test_a_bad_signature_is_refused(signature):
    with pytest.raises(ValueError, match="not a signature"):
        sf.gufunc(signature)
