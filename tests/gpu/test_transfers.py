"""Data crosses the bus only when it must. `Traffic.copies` is (uploads, downloads)."""

import gc
import sys
import zlib

import numpy as np
import pytest

import surefold as sf
from examples import floyd_warshall, lazy_copy, nbody
from gpu.assembling import CAPABILITIES, assemble, ptxas
from gpu.devices import DEVICE, Traffic, assert_as_on_cpu
from surefold.arrays.handle import storage_of
from surefold.runtime.cuda import fills
from surefold.runtime.cuda.device import device_named

pytestmark = pytest.mark.usefixtures("device")


def ramp(count=6000):
    return sf.array(np.arange(count, dtype=np.int32))


def increment(v):
    return v + 1


@pytest.mark.parametrize(
    ("example", "output"),
    [(lazy_copy, "42\nuploads: 0, downloads: 1\n"), (nbody, "-1.95109\n"), (floyd_warshall, "9.0\n")],
)
def test_the_examples_take_a_device(example, output, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["example", "--device", DEVICE])
    with sf.options(device="cpu"), Traffic() as traffic:
        example.main()
    assert capsys.readouterr().out == output and traffic.launches


def test_filter_then_sum_downloads_no_elements():
    x = ramp()
    with Traffic() as traffic:
        assert x.filter(lambda v: v % 2 == 0).sum() == 8_997_000
    assert traffic.copies == (1, 0) and traffic.bytes_of("download") <= 64


@pytest.mark.parametrize("steps", [1, 7])
def test_nbody_uploads_once_and_downloads_once(steps):
    start = nbody.initial_state(70)
    with Traffic() as traffic:
        found = nbody.simulate(start, steps).tolist()
    assert traffic.copies == (1, 1) and len(traffic.launches) == steps
    assert traffic.bytes_of("upload") == traffic.bytes_of("download") == start.nbytes
    with sf.options(device="cpu"):
        assert found == nbody.simulate(start, steps).tolist()


@pytest.mark.parametrize("count", [9, 150])
def test_floyd_warshall_uploads_once_and_downloads_once(count):
    weights = np.random.default_rng(count).random((count, count), np.float32)
    with Traffic() as traffic:
        found = floyd_warshall.shortest_paths(weights).tolist()
    assert traffic.copies == (1, 1) and traffic.bytes_of("upload") == weights.nbytes
    assert sum(call[0] == "download" for call in traffic.calls) <= 5, "no step waits for the device"
    with sf.options(device="cpu"):
        assert found == floyd_warshall.shortest_paths(weights).tolist()


def test_reads_views_and_new_owners_keep_the_device_copy():
    x = sf.map(increment, ramp())
    with Traffic() as traffic:
        with sf.options(device="cpu"):
            assert sf.sum(x) == x.tolist()[-1] * 6001 // 2
        assert sf.sum(x.reshape(60, 100)[2]) == sum(range(201, 301))
        frozen = x.move().reshape(3, 2000).freeze()
        assert sf.sum(frozen.ravel()) == 18_003_000 and frozen[0, 0] == 1
    assert traffic.copies == (0, 1)


def test_a_copy_for_numpy_keeps_the_device_copy():
    x = sf.map(increment, ramp(3))
    assert np.array(x).tolist() == [1, 2, 3] and x.device != "cpu"
    if sys.version_info >= (3, 12):
        assert zlib.crc32(x) == zlib.crc32(np.array(x)) and x.device != "cpu"
        with pytest.raises(BufferError, match="asarray"):
            memoryview(x)
    np.asarray(x)[0] = 5
    assert x.device == "cpu" and sf.sum(x) == 10


@pytest.mark.parametrize("element", [np.int16(258), np.float32(1.5), np.float64(1.5), np.complex128(1 + 2j)])
def test_a_full_array_takes_one_launch_and_no_copy(element, tmp_path):
    x, gpu = sf.full(20_001, element, element.dtype), device_named(DEVICE)
    with Traffic() as traffic:
        copy = storage_of(x).on_device(gpu, overwrites=False)
    assert len(traffic.launches) == 1 and not traffic.bytes_of("upload") + traffic.bytes_of("copy")
    found = np.empty(x.shape, x.dtype)
    gpu.download(found.ctypes.data, storage_of(x).span.start + copy.shift, x.nbytes)
    assert (found == element).all()
    for capability in CAPABILITIES if ptxas() else ():
        assert not assemble(fills.filler(element.itemsize, min(8, element.itemsize)), capability, tmp_path)


def test_negation_and_abs_set_the_sign_of_a_nan():
    """The kernel is also assembled, which refuses PTX's own instructions for these."""

    def signs(v):
        return np.copysign(1.0, -v) * abs(v - 1), -v, abs(np.float32(v)), -np.float32(v)

    @sf.kernel
    def changed(x, out):
        for i in sf.prange(len(x)):
            out[0, i], out[1, i], out[2, i], out[3, i] = signs(x[i])

    *_, out = assert_as_on_cpu(changed, np.array([np.nan, -np.nan, 2.0]), np.empty((4, 3)))
    assert np.signbit(out[1:]).tolist() == [[True, False, True], [False] * 3, [True, False, True]]


def test_a_host_write_makes_the_device_copy_stale():
    x = ramp(4)
    with Traffic() as traffic:
        assert sf.sum(x) == sf.sum(x) == 6
        x[0] = 10
        assert x.device == "cpu" and sf.sum(x) == 16
    assert traffic.copies == (2, 0)


@sf.kernel
def number(a):
    for i in sf.prange(len(a)):
        a[i] = i


def test_overwrites_and_fresh_arrays_move_nothing():
    x, y = ramp(), ramp()
    with Traffic() as traffic:
        assert sf.sum(sf.full(1001, 258, np.int32)) + sf.sum(sf.zeros(1001, np.int32)) == 258_258
        sf.fill(x, 1)
        number(y)
        x[:] = 2
        with sf.options(device="cpu"):
            sf.fill(y, 3)
    assert traffic.copies == (0, 0) and (x[5999], y[5999]) == (2, 3)


def test_a_partial_overwrite_keeps_the_rest():
    x = ramp(5)
    sf.fill(x[1:3], -1)
    x[3:] = 9
    assert x.tolist() == [0, -1, -1, 9, 9]


def test_what_the_host_can_write_unseen_is_copied_around_every_call():
    values, x = np.arange(4, dtype=np.int32), ramp(4)
    for given, seen in ((values, values), (x, np.asarray(x))):
        with Traffic() as traffic:
            assert sf.sum(given) == 6
            seen[0] = 10
            assert sf.sum(given) == 16
            sf.fill(given, 2)
        assert traffic.copies == (2, 1) and seen.tolist() == [2] * 4


def test_what_lies_between_a_borrowed_arrays_elements_is_left_alone():
    values = np.arange(6, dtype=np.int32)
    sf.fill(values[::2], -1)
    assert values.tolist() == [-1, 1, -1, 3, -1, 5]


def test_the_work_follows_the_data():
    x = sf.map(increment, ramp())
    token = sf.settings.CURRENT.set(sf.settings.CURRENT.get()._replace(device=None))
    try:
        with Traffic() as traffic:
            assert (x * 2).device == x.copy().device == x.device != "cpu"
    finally:
        sf.settings.CURRENT.reset(token)
    assert traffic.copies == (0, 0)


def test_memory_is_released_by_discard_collection_and_failure_and_then_reused():
    sf.map(increment, ramp())
    with pytest.raises(OverflowError):
        sf.map(increment, np.full(2, 2**31 - 1, np.int32))
    gc.collect()  # The compiler's own garbage.
    gpu = device_named(DEVICE)
    before = gpu.blocks_in_use
    gc.disable()  # Nothing may have to wait for the cycle collector.
    try:
        x = ramp()
        y = sf.map(increment, x)
        assert gpu.blocks_in_use == before + 2
        view = x[1:]
        x.discard()
        del y
        assert gpu.blocks_in_use == before and view is not None
        with pytest.raises(OverflowError) as kept:
            sf.map(increment, np.full(6000, 2**31 - 1, np.int32))
        assert gpu.blocks_in_use == before and kept.traceback
    finally:
        gc.enable()
    with Traffic() as traffic:
        sf.map(increment, ramp())
    assert traffic.launches and not traffic.bytes_of("allocate")


def test_close_device_brings_everything_home_and_the_device_reopens(emulator):
    written, read = sf.map(increment, ramp(3)), ramp(3)
    sf.sum(read)
    with Traffic() as traffic:
        sf.close_device()
    assert traffic.copies == (0, 1) and not emulator.driver.allocations
    assert (written.device, read.device, written.tolist()) == ("cpu", "cpu", [1, 2, 3])
    assert sf.sum(written) == 6
