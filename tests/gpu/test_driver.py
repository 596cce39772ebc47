"""The real driver class, against a stand-in that checks each call with the installed bindings."""

import concurrent.futures
import inspect
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import surefold as sf
from gpu.devices import Traffic
from surefold import cli
from surefold.runtime.cuda import driver
from surefold.runtime.cuda.device import device_named


def share(v):
    return 12 // v


def test_a_session_makes_every_call_of_the_driver_and_leaves_nothing(stand_in):
    with sf.options(device="cuda"):
        x = sf.full(5000, 3, np.int32)
        assert sf.sum(sf.map(share, x)) == 20_000 and x.device == "cuda:0"
        assert sf.sum(sf.zeros(100, np.int32)) == 0 and sf.sum(np.ones(3, np.int32)) == 3
    gpu = device_named("cuda")
    block = gpu.allocate(1000)
    gpu.call("copy", block.address, block.address + 500, 500)
    assert gpu.call("allocation_at", block.address + 5) == (block.address, 1024)
    assert driver.bindings().ordinal_of(block.address) == 0
    gpu.call("wait", None)
    del block
    sf.close_device()
    assert x.tolist() == [3] * 5000
    assert {call[0] for call in stand_in.calls} == set(
        re.findall(r'[".](cu[A-Z]\w+)', inspect.getsource(driver))
    )
    assert not (stand_in.gpus[0].allocations or stand_in.modules or any(stand_in.references))


def test_status_codes_are_the_bindings(stand_in):
    codes = stand_in.real.CUresult
    for name in ("INVALID_VALUE", "OUT_OF_MEMORY", "ILLEGAL_ADDRESS", "LAUNCH_FAILED"):
        assert getattr(driver, name) == getattr(codes, f"CUDA_ERROR_{name}")
    assert {codes.CUDA_ERROR_MISALIGNED_ADDRESS, codes.CUDA_ERROR_LAUNCH_TIMEOUT} < driver.FATAL


def test_any_thread_may_call_and_keeps_its_own_context(stand_in):
    def work(number):
        stand_in.stack.append(1)  # Another library's.
        with sf.options(device="cuda"):
            return sf.sum(sf.full(1000, number, np.int32)), stand_in.stack.pop(), stand_in.stack

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(6))) == [(1000 * number, 1, []) for number in range(6)]


def test_an_array_moves_between_gpus_by_way_of_the_host(stand_in):
    x = sf.zeros(300, np.int32)
    with Traffic() as traffic:
        with sf.options(device="cuda:0"):
            sf.fill(x, 2)
        with sf.options(device="cuda:1"):
            assert sf.sum(x) == 600 and x.device == "cuda:1"
        assert sf.map(share, x).device == "cuda:1"
    assert traffic.copies == (1, 1) and device_named("cuda:0").blocks_in_use == 0
    sf.close_device("cuda:0")
    assert stand_in.references == [0, 1]


def test_auto_takes_a_gpu_that_will_do(stand_in):
    stand_in.capability = 7, 0
    with sf.options(device="auto"):
        assert sf.fill(sf.zeros(3, np.int32), 1).device == "cpu"
        with sf.options(device="cuda"), pytest.raises(sf.DeviceError, match=r"7\.0.*7\.5"):
            sf.sum(np.ones(3, np.int32))
        stand_in.capability = 12, 0
        assert sf.fill(sf.zeros(3, np.int32), 1).device == "cuda:0"
    assert all(".target sm_90" in text for text in stand_in.sources)


@pytest.mark.parametrize(("capability", "target"), [((7, 5), 75), ((8, 7), 86), ((9, 0), 90)])
def test_ptx_is_for_the_newest_target_that_the_gpu_has_and_any_cuda_12_driver(stand_in, capability, target):
    stand_in.capability = capability
    with sf.options(device="cuda"):
        sf.fill(sf.zeros(3, np.int32), 1)
    (text,) = stand_in.sources
    assert f".target sm_{target}\n" in text and float(re.search(r"\.version (\S+)", text)[1]) <= 8.0


def test_a_gpu_that_is_not_there(stand_in):
    with sf.options(device="cuda:2"), pytest.raises(sf.DeviceError, match="no device 'cuda:2'.*has 2"):
        sf.sum(np.ones(3, np.int32))


def test_errors_of_the_driver_are_named(stand_in):
    with sf.options(device="cuda"):
        x = sf.fill(sf.zeros(3, np.int32), 1)
        stand_in.gpus[0].inject(driver.ILLEGAL_ADDRESS)
        with pytest.raises(sf.DeviceError, match=r"cu\w+ failed with CUDA_ERROR_ILLEGAL_ADDRESS"):
            sf.sum(x)
    with pytest.raises(sf.DeviceError, match="lost"):
        x[0]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.posix
def test_a_forked_child_is_refused_and_the_parent_goes_on(cuda):
    with sf.options(device=cuda):
        x = sf.fill(sf.zeros(3, np.int32), 1)
        if not (child := os.fork()):
            try:
                sf.sum(x)
            except sf.DeviceError as error:
                os._exit("spawn" not in str(error))
            finally:
                os._exit(2)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0 and sf.sum(x) == 3


def test_info_lists_the_gpus(stand_in, capsys):
    cli.main(["info"])
    assert re.search(r"cuda:1 +Stand-in, 1\.0 GiB, 2 multiprocessors", capsys.readouterr().out)
    assert not any(stand_in.references)


_WITHOUT_A_GPU = """
import sys
at_start = set(sys.modules)  # Some releases of cuda-bindings load a module as Python starts.
import numpy as np, surefold as sf
assert not any("cuda" in name for name in sys.modules.keys() - at_start)
{hiding}
with sf.options(device="auto"):
    assert sf.fill(sf.zeros(3, np.int32), 1).device == "cpu"
with sf.options(device="cuda"):
    sf.sum(np.ones(3))
"""


@pytest.mark.parametrize(
    ("hiding", "cause"),
    [("", "NVIDIA driver|cuda-bindings"), ("sys.modules['cuda.bindings'] = None", "pip install")],
)
def test_without_a_gpu_cuda_raises_and_auto_takes_the_cpu(hiding, cause):
    command = [sys.executable, "-c", _WITHOUT_A_GPU.format(hiding=hiding)]
    done = subprocess.run(
        command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True
    )
    assert re.search(f"DeviceError: device 'cuda' is not available: .*({cause})", done.stderr), done.stderr
