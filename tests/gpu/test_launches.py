"""How often a call launches and waits, and the algorithms that keep that low."""

import re

import numpy as np
import pytest

import surefold as sf
from gpu.devices import Traffic, any_shape, assert_as_on_cpu
from surefold.backend.cuda import counters
from surefold.runtime.cuda.ptx import to_ptx, with_alignment

pytestmark = pytest.mark.usefixtures("device")


def numbers(count, dtype):
    return np.random.default_rng(count).integers(0, 100, count).astype(dtype)


def running_maximum(x):
    return sf.scan(max, x)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("function", "dtype", "launches"),
    [
        (sf.max, "float32", 2),
        (sf.min, "uint64", 2),
        (sf.argmax, "float32", 2),
        (sf.argmin, "int16", 2),
        (sf.argmin, "bool", 2),
        (sf.bincount, "int32", 2),
        (sf.cumsum, "int32", 3),
        (running_maximum, "int32", 3),
    ],
)
def test_a_call_downloads_once(function, dtype, launches):
    for count in (0, 1, 4096, 4097):
        assert_as_on_cpu(function, numbers(count, dtype))
    x = sf.array(numbers(20_000, dtype))
    function(x)
    with Traffic() as traffic:
        function(x)
    assert len(traffic.launches) == launches
    assert [call[0] for call in traffic.calls if call[0].endswith("load")] == ["download"]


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
