"""Wide loads and stores, and tiles in shared memory, change no bits and no exception."""

import contextlib
import re

import numpy as np
import pytest

import surefold as sf
from gpu.devices import Traffic, any_shape, assert_as_on_cpu
from surefold.runtime.cuda.ptx import to_ptx, with_alignment

pytestmark = pytest.mark.usefixtures("device")
WIDE = r"\.{}[.\w]*\.(v4\.b32|v2\.b64)"
LOAD, STORE, TILE = "ld" + WIDE.format("global"), "st" + WIDE.format("global"), "st" + WIDE.format("shared")


def numbers(shape, dtype):
    return np.random.default_rng(0).integers(1, 100, shape).astype(dtype)


def instructions(function, *arguments):
    with Traffic() as traffic:
        function(*arguments)
    return "".join(to_ptx(with_alignment(text, True), 90) for text in traffic.kernels)


@sf.kernel
def two_outputs(x, y, z):
    for i in sf.prange(len(x)):
        share = 120 // x[i]
        y[i] += share
        z[i] = share > 9


@sf.kernel
def smoothed(x):
    return x[:-3] + 2 * x[1:-2] - x[3:]


@sf.kernel
def blurred(image, out):
    for i in sf.prange(1, image.shape[0] - 1):
        for j in sf.prange(1, image.shape[1] - 1):
            above = image[i - 1, j - 1] + image[i - 1, j] + image[i - 1, j + 1]
            out[i, j] = above // (image[i, j - 1] + image[i, j] + image[i, j + 1])


LINES = {
    "map": (lambda x: sf.map(lambda v: 3 * v - 1, x), LOAD, STORE),
    "fill": (lambda x: sf.fill(x, 3), STORE),
    "cumsum": (sf.cumsum, LOAD, TILE, STORE),
    "filter": (lambda x: sf.filter(lambda v: v > 50, x), LOAD, TILE, STORE),
    "stencil": (lambda x: smoothed(x), LOAD, TILE, STORE),
}


@pytest.mark.sampled(one_in=20)
@pytest.mark.parametrize("dtype", ["int8", "int32", "float32", "float64"])
@pytest.mark.parametrize("name", LINES)
def test_a_line_moves_16_bytes_at_a_time(name, dtype):
    (function, *expected), x = LINES[name], numbers(9000, dtype) // 4
    for start, stop in ((0, 9000), (1, 9000), (16, 528), (16, 527), (3, 5000)):
        assert_as_on_cpu(lambda x, part=slice(start, stop): function(x[part]), x)
    text = instructions(function, x)
    assert all(re.search(pattern, text) for pattern in expected)


@pytest.mark.parametrize("failing", [None, 0, 130, 131, 2999])
def test_the_iterations_before_a_failure_have_made_their_stores(failing):
    x, y, z = numbers(3000, "int32"), np.ones(3000, np.int32), np.zeros(3000, bool)
    x[failing:][: failing is not None] = 0
    assert isinstance(assert_as_on_cpu(two_outputs, x, y, z), ZeroDivisionError) == (failing is not None)
    with np.errstate(all="ignore"), contextlib.suppress(ZeroDivisionError):
        two_outputs(x, y, z)
    assert np.array_equal(y[:failing], 1 + 120 // x[:failing]) and np.array_equal(
        z[:failing], y[:failing] > 10
    )


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("dtype", ["uint8", "int32"])
def test_a_stencil_keeps_its_rows_in_tiles(dtype):
    image = numbers((5, 1301), dtype)
    for seed in range(3):
        with any_shape(seed):
            assert_as_on_cpu(blurred, image, np.zeros_like(image))
    assert re.search(TILE, instructions(blurred, image, np.zeros_like(image)))
    image[3, 200:203] = image[2, 700:703] = 0
    assert "j = 701" in str(assert_as_on_cpu(blurred, image, np.zeros_like(image)))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_matrix_product_goes_by_tiles(dtype):
    product, rng = sf.kernel(lambda a, b: a @ b), np.random.default_rng(0)
    for rows, depth, columns in ((15, 20, 20), (16, 16, 16), (33, 513, 65), (20, 1100, 31)):
        a, b = (
            rng.normal(size=(2, rows, depth)).astype(dtype),
            rng.normal(size=(depth, columns)).astype(dtype),
        )
        a[0, 0] = -0.0
        assert_as_on_cpu(product, a, abs(b))
    assert "ld.shared" in instructions(product, a, b)
