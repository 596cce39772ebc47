"""How large jobs would be launched on a large GPU. Nothing runs: this driver only takes notes."""

import ctypes
from unittest import mock

import numpy as np
import pytest

import surefold as sf
from examples import floyd_warshall, nbody
from gpu.devices import Traffic
from surefold.arrays.handle import new_handle
from surefold.arrays.residency import untouched
from surefold.runtime.cuda import device as devices
from surefold.runtime.cuda.driver import Loaded, Properties
from surefold.runtime.cuda.protocol import MOST_THREADS, WARP

_H100 = Properties("notes", 80 * 2**30, 132, 132 * 2048)


@pytest.fixture(autouse=True)
def large_gpu(monkeypatch):
    def download(target, source, size):
        ctypes.memset(target, 0, size)
        ctypes.memset(target, 0xFF, min(size, 8))  # No block has failed.

    addresses = range(2**50, 2**60, 2**40)
    driver = mock.Mock(
        properties=_H100, download=download, load=lambda text: Loaded(1, MOST_THREADS), entry_points=()
    )
    driver.allocate.side_effect = addresses
    monkeypatch.setattr(devices, "_open", {"emulator": devices.Device("emulator", driver)})
    with sf.options(device="emulator"):
        yield


def launches(function, *shapes):
    arrays = [
        new_handle(untouched(4 * np.prod(shape)).view(np.float32).reshape(shape), False) for shape in shapes
    ]
    with Traffic() as traffic:
        function(*arrays)
    return [blocks * threads for blocks, threads in traffic.launches]


@pytest.mark.parametrize(
    ("function", "passes", "most_launches"),
    [
        pytest.param(lambda x: sf.map(lambda v: 2 * v, x), 1, 1, id="map"),
        pytest.param(sf.sum, 1, 2, id="sum"),
        pytest.param(sf.cumsum, 2, 3, id="cumsum"),
        pytest.param(lambda x: sf.filter(lambda v: v > 0, x), 2, 3, id="filter"),
        pytest.param(lambda x: sf.sum(x.reshape(2**14, -1), axis=0), 1, 4, id="columns"),
        pytest.param(lambda x: sf.sum(x.reshape(2**14, -1), axis=1), 1, 1, id="rows"),
        pytest.param(lambda x: sf.argmax(x.reshape(2**14, -1), axis=1), 1, 1, id="positions in rows"),
    ],
)
def test_each_pass_over_the_data_fills_the_gpu(function, passes, most_launches):
    threads = launches(function, 2**28)
    assert sum(count >= _H100.resident_threads // 3 for count in threads) >= passes
    assert len(threads) <= most_launches


def test_a_body_has_a_thread():
    assert launches(lambda a, b: nbody.step(a, b, 0.01, 0.05), (2**15, 7), (2**15, 7)) == [2**15]


def test_a_row_of_distances_has_whole_warps_so_that_loads_coalesce():
    assert sum(count >= 1024 * WARP for count in launches(floyd_warshall.relax, (1024, 1024))) == 1024
