"""Products of float matrices are fused, in one order on every device and at every size."""

import numpy as np
import pytest

import surefold as sf
from surefold.support import compiler_options

rng = np.random.default_rng(0)


def product(a, b):
    return a @ b


def normal(*shape, dtype="float64"):
    return rng.normal(size=shape).astype(dtype)


def test_every_device_gives_the_same_bits():
    python, *others = (sf.kernel(product, device=device) for device in ("python", "cpu", "emulator"))
    for rows, depth, columns in [(3, 5, 4), (3, 3, 2), (2, 0, 2), (0, 3, 2), (2, 515, 2), (1, 16_900, 1)]:
        a, b = normal(rows, depth, dtype="float32"), normal(depth, columns, dtype="float32")
        expected = python(a, b)
        np.testing.assert_allclose(expected, a @ b, atol=1e-3)
        for kernel in others:
            assert np.asarray(kernel(a, b)).tobytes() == expected.tobytes()


def test_a_term_is_rounded_once():
    a, b = np.array([[-1.0, 1 + 2**-30]] * 2), np.array([[1.0, 1.0], [1 - 2**-30] * 2])
    for device in ("python", "cpu"):
        assert sf.kernel(product, device=device)(a, b)[0, 0] == -(2**-60)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (product, [(3, 1, 70, 64), (2, 64, 67)]),
        (lambda a, b: np.sin(a) @ b.T, [(5, 27, 600), (53, 600)]),
        (lambda a: a.T @ a, [(17_000, 21)]),
    ],
)
def test_tiles_and_workers_change_no_bit(function, shapes):
    arrays = [normal(*shape) for shape in shapes]
    with compiler_options.using(skip={"optimise_nests", "vectorise"}, optimise=False):
        expected = sf.kernel(function)(*arrays)
    np.testing.assert_allclose(expected, function(*arrays), atol=1e-8)
    kernel = sf.kernel(function)
    for workers in (1, 2, 5):
        with sf.options(workers=workers):
            assert kernel(*arrays).tobytes() == expected.tobytes()
    assert any("tiled for registers" in str(loop) for loop in kernel.explain(*arrays).loops)


def test_a_shifted_transpose_is_not_taken_for_symmetric():
    a = normal(12, 11)
    found = sf.kernel(lambda a: a[:, 1:].T @ a[:, :-1])(a)
    np.testing.assert_allclose(found, a[:, 1:].T @ a[:, :-1], atol=1e-12)


def test_short_constant_shapes_and_mixed_types():
    def turned(points):
        return points[:, :2].T.T @ np.array([[0, 1], [-1, 2]]) @ np.eye(2, dtype=np.float32)

    points = normal(9, 3)
    assert sf.kernel(turned)(points).tobytes() == sf.kernel(turned, device="python")(points).tobytes()
    np.testing.assert_allclose(sf.kernel(turned)(points), turned(points))
