"""The first large call of a nest is compiled for its small sizes, and any other still gets its answer."""

import numpy as np
import pytest

import surefold as sf
from surefold.ir.nodes import For
from surefold.ir.walk import walk
from surefold.support.compiler_options import using

POINTS = np.random.default_rng(0).integers(0, 9, (1500, 4))


def weighted(points, weights, shift):
    total = 0.0
    for i in range(len(points) - 1):
        for k in range(points.shape[1]):
            total = total / 2 + points[i + shift, k] * weights[k]
    return total


def compiles(kernel, *arguments):
    before = sf.stats().compiles
    assert kernel(*arguments) == weighted(*arguments)
    return sf.stats().compiles - before


def test_sizes_that_vary_cost_one_more_compile():
    kernel, seen = sf.kernel(weighted), []
    with using(optimise=False, observer=seen.append):
        counts = [compiles(kernel, POINTS[:, :d].copy(), np.arange(d), 1) for d in (3, 3, 4, 2, 3)]
    assert counts == [1, 0, 1, 0, 0]
    names = [{node.name for node in walk(program.body) if isinstance(node, For)} for program in seen]
    assert names == [{"i"}, {"i", "k"}]


def test_a_small_first_call_is_compiled_for_any_size():
    kernel = sf.kernel(weighted)
    with using(optimise=False):
        assert [compiles(kernel, POINTS[:9, :d].copy(), np.arange(d), 1) for d in (3, 4)] == [1, 0]


@pytest.mark.parametrize("shift", [2**63 - 1, -(2**63), np.int32(-(2**31))])
def test_a_huge_offset_misses_the_guard(shift):
    kernel = sf.kernel(weighted)
    with using(optimise=False):
        kernel(POINTS, np.arange(4), type(shift)(1))
        before = sf.stats().compiles
        with pytest.raises((IndexError, OverflowError)):
            kernel(POINTS, np.arange(4), shift)
    assert sf.stats().compiles == before + 1


def test_an_error_names_the_loop_that_was_unrolled():
    with using(optimise=False), pytest.raises(IndexError, match="at i = 0, k = 3"):
        sf.kernel(weighted)(POINTS, np.arange(3), 1)


def test_the_disk_cache_serves_specialised_code_only_to_its_sizes(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOLD_CACHE_DIR", str(tmp_path))
    calls = [(9, 3), (1500, 3), (1500, 3), (1500, 4), (9, 2)]
    counts = [compiles(sf.kernel(weighted), POINTS[:n, :d].copy(), np.arange(d), 1) for n, d in calls]
    assert counts == [1, 1, 0, 1, 0]


def window_statistics(image, r):
    out = np.zeros((2, *image.shape))
    for y in range(r, image.shape[0] - r):
        for x in range(r, image.shape[1] - r):
            window = image[y - r : y + r + 1, x - r : x + r + 1]
            out[0, y, x], out[1, y, x] = window.sum(), window.max()
    return out


def test_a_small_window_is_reduced_as_its_copy_would_be():
    image, kernel = np.random.default_rng(1).normal(size=(64, 64)), sf.kernel(window_statistics)
    for r in (2, 0, 1, 7, 8):
        with using(optimise=False):
            found = kernel(image, r)[:, 30, 31]
        window = image[30 - r : 31 + r, 31 - r : 32 + r].copy()
        assert tuple(found) == (sf.sum(window), window.max())


def hashed(x, out):
    for i in range(len(x)):
        h = 1
        for k in range(x.shape[1]):
            h = h * x[i, k]
        out[i] = h % 1000003


def scaled(x, r):
    found = 0
    for i in range(len(x)):
        for _ in range(r):
            found = (x[i, 0] & 2**62) * r > 0
    return found


@pytest.mark.parametrize("function, second", [(hashed, np.zeros(4096, int)), (scaled, 3)])
def test_constants_give_an_integer_no_more_room(function, second):
    with using(optimise=False), pytest.raises(OverflowError):
        sf.kernel(function)(np.full((4096, 2), 2**62), second)


def smoothed(x, width):
    out = np.zeros(len(x))
    for i in range(len(x) - 41):
        for k in range(-20, 21):
            out[i] += np.exp(-k * k / width) * x[i + k]
    return out


def test_a_windows_weights_are_computed_once():
    kernel, x = sf.kernel(smoothed), POINTS[:100, 0] * 0.5
    assert "inlined" not in kernel.explain(x, 9.0).ir()
    np.testing.assert_allclose(kernel(x, 9.0), smoothed(x, 9.0), rtol=1e-14)
