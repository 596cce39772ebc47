"""How often a call launches and waits, and the algorithms that keep that low."""

import inspect
import math
import re

import numpy as np
import pytest

import surefold as sf
from gpu.devices import Traffic, any_shape, assert_as_on_cpu
from surefold import primitives
from surefold.backend.cuda import counters
from surefold.library.primitives import reductions
from surefold.runtime.cuda.ptx import to_ptx, with_alignment

pytestmark = pytest.mark.usefixtures("device")


def numbers(count, dtype):
    return np.random.default_rng(count).integers(0, 100, count).astype(dtype)


def running_maximum(x):
    return sf.scan(max, x)


def down_columns(reduction):
    return lambda x: reduction(x.reshape(-1, 2), 0)


PRIMITIVES = {name: thing for name, thing in vars(primitives).items() if inspect.isbuiltin(thing)}
REDUCTIONS = {name: function for name, function in PRIMITIVES.items() if name in vars(reductions)}
MOST_LAUNCHES = {
    **{name: (function, 2) for name, function in REDUCTIONS.items()},
    **{f"{name} down columns": (down_columns(function), 2) for name, function in REDUCTIONS.items()},
    "reduce": (lambda x: sf.reduce(max, x, 0), 2),
    "bincount": (lambda x: sf.bincount(x > 1), 2),
    "bincount with weights": (lambda x: sf.bincount(x > 1, x), 2),
    "cumsum": (sf.cumsum, 3),
    "scan": (running_maximum, 3),
    "filter": (lambda x: sf.filter(lambda v: v > 1, x), 3),
    "map": (lambda x: sf.map(lambda v: 2 * v, x), 1),
    "map_rows": (lambda x: sf.map_rows(lambda row: row[::-1], x.reshape(-1, 2)), 1),
    "fill": (lambda x: sf.fill(x, 3), 1),
}


def test_every_primitive_is_counted():
    assert set(PRIMITIVES) <= set(MOST_LAUNCHES)


@pytest.mark.sampled(one_in=36)
@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("name", MOST_LAUNCHES)
def test_a_primitive_launches_little_and_downloads_once(name, dtype):
    function, most = MOST_LAUNCHES[name]
    kernel, values = sf.kernel(function) if "bincount" in name else function, numbers(66_002, dtype) % 3
    for count in (0, 2, 512, 514, 8226, len(values)):
        assert_as_on_cpu(kernel, values[:count])
    x = sf.array(values)
    kernel(x)
    with Traffic() as traffic:
        kernel(x)
    assert 0 < len(traffic.launches) <= most
    assert [call[0] for call in traffic.calls if call[0].endswith("load")] in ([], ["download"])


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("function", [sf.sum, sf.nanmean, sf.nanmax, sf.argmin])
def test_leaves_are_joined_in_the_cpus_order(function):
    """Enough of them for all three stages."""
    x = np.random.default_rng(0).normal(size=(256 * 1100 + 21, 2)).astype(np.float32)
    x[:900, 1], x[-1, 0] = np.nan, -9
    for seed in range(3):
        with any_shape(seed):
            assert_as_on_cpu(lambda x: function(x, 0), x)


def test_float_weights_add_exactly_or_go_the_general_way():
    x, weights = numbers(66_000, "int32") % 9 * 90, np.random.default_rng(0).normal(size=66_000)
    x[:6], weights[:6] = [1, 1, 1, 2, 3, 800], [2.0**45, 2.0**-62, -(2.0**45), -(2.0**-60), -0.0, 0.0]
    for place, weight in ((5, 0.0), (5, 2.0**46), (5, 2.0**-63), (5, np.inf), (5000, 1.0)):
        x[6], weights[6] = place, weight
        found = sf.bincount(x, weights)
        exact = [math.fsum(weights[x == k]) for k in range(max(x) + 1)]
        fitted = weight == 0
        assert np.allclose(
            found[2 * (not fitted) :], exact[2 * (not fitted) :], 2**-51 if fitted else 1e-9, 0
        )
    x[6] = -1
    assert isinstance(assert_as_on_cpu(sf.bincount, x, weights), ValueError)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("weight", [-(2**40) - 1, 2**56, 2**62])
def test_integer_weights_of_any_size(weight):
    x = numbers(9000, "int32")
    assert_as_on_cpu(sf.bincount, x, np.where(x % 2, weight, -7))


def test_the_first_extreme_is_found_in_any_piece():
    for count in (5, 4097, 12_000):
        for rest, best in ((-np.inf, -np.inf), (-0.0, 0.0), (1, 2), (np.inf, np.nan)):
            for place in (0, count // 2, count - 1):
                x = np.full(count, rest, np.float32)
                x[[place, -1]] = best
                assert sf.argmax(x) == np.argmax(x)


def test_a_running_maximum_of_more_tiles_than_a_block_has_threads():
    x = numbers(256 * 1024 + 700, "int32") + np.arange(256 * 1024 + 700, dtype=np.int32) // 40
    assert np.array_equal(running_maximum(x), np.maximum.accumulate(x))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("last", [4095, 4096, 70_000, -1])
def test_bincount_on_either_side_of_the_shared_table(last):
    x = numbers(9000, "int32")
    x[[7, -1]] = last
    for minlength in (0, 200, 5000):
        assert_as_on_cpu(sf.bincount, x, None, minlength)


def test_counters_carry_into_their_table(monkeypatch):
    """With counters of 8 bits, since no test could fill 32."""
    monkeypatch.setattr(counters, "_BITS", 8)

    @sf.kernel
    def histograms(image, light, dark):
        for row in sf.prange(len(image)):
            for value in image[row]:
                light[value] += value
                dark[50 * value] -= 1

    image = numbers(40 * 90, "uint8").reshape(40, 90)
    for seed in range(3):
        with any_shape(seed):
            assert_as_on_cpu(histograms, image, np.ones(256, np.int64), np.ones(12_800, np.int32))


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("function", "dtype"),
    [(sf.sum, "int8"), (sf.max, "float32"), (sf.sum, "bool"), (sf.min, "int64")],
)
def test_a_reduction_loads_16_bytes_at_a_time_where_they_are_aligned(function, dtype):
    values = numbers(9000, dtype)
    x = sf.array(values)
    with Traffic() as traffic:
        for start, stop in ((0, 9000), (1, 9000), (16, 528), (16, 527), (2, 5000)):
            assert function(x[start:stop]) == getattr(np, function.__name__)(values[start:stop])
    texts = [to_ptx(with_alignment(text, True), 90) for text in traffic.kernels]
    assert any(re.search(r"ld\.global[.\w]*\.(v4\.b32|v2\.b64)", text) for text in texts)


def test_the_first_failure_among_wide_loads_is_raised():
    @sf.kernel
    def quotients(a, b):
        total = 0
        for i in sf.prange(len(a)):
            total += a[i] // b[i]
        return total

    a, b = numbers(3000, "int32"), numbers(3000, "int16") + 1
    assert_as_on_cpu(quotients, a, b)
    b[[131, 140, 2999]] = 0
    assert isinstance(assert_as_on_cpu(quotients, a, b), ZeroDivisionError)
