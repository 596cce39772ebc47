"""The emulator shows the faults that it claims to, in kernels written for the purpose."""

import ctypes
import re
import struct

import pytest

from surefold.runtime.cuda.driver import DriverError
from surefold.runtime.cuda.emulator import Emulator
from surefold.runtime.cuda.protocol import KERNEL, SHARED

_BARRIER = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"
_KERNEL = """
@{shared} = external addrspace(3) global [0 x i8], align 16
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)
declare i32 @llvm.nvvm.shfl.sync.down.i32(i32, i32, i32, i32)
define ptx_kernel void @{kernel}(ptr byval([8 x i8]) align 8 %parameters) {{
%out = load ptr, ptr %parameters
%shared = addrspacecast ptr addrspace(3) @{shared} to ptr
%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
%own = getelementptr i32, ptr %out, i32 %thread
{body}
ret void
}}
"""
_REVERSAL = """
%mine = getelementptr i32, ptr %shared, i32 %thread
store i32 %thread, ptr %mine, align 4
{barrier}
%other = xor i32 %thread, 63
%theirs = getelementptr i32, ptr %shared, i32 %other
%found = load i32, ptr %theirs, align 4
store i32 %found, ptr %own, align 4
"""


def run(body, size=256):
    """What one block of 64 threads leaves in its output."""
    gpu, result = Emulator(), (ctypes.c_int32 * (size // 4))()
    address = gpu.allocate(size)
    text = _KERNEL.format(shared=SHARED, kernel=KERNEL, body=re.sub(r"; ", "\n", body))
    gpu.launch(gpu.load(text).function, 1, 64, 256, struct.pack("Q", address))
    gpu.wait(None)
    gpu.download(ctypes.addressof(result), address, size)
    return list(result)


def test_a_missing_barrier_shows():
    assert (
        run(_REVERSAL.format(barrier=_BARRIER))
        == list(range(63, -1, -1))
        != run(_REVERSAL.format(barrier=""))
    )


def test_a_shuffle_stays_within_its_warp():
    shuffle = "%found = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %thread, i32 2, i32 31)"
    expected = [thread + 2 * (thread % 32 < 30) for thread in range(64)]
    assert run(f"{shuffle}; store i32 %found, ptr %own, align 4") == expected


def test_fresh_memory_is_not_zero():
    assert all(run(""))


@pytest.mark.parametrize(
    ("body", "size", "words"),
    [
        (
            f"%few = icmp ult i32 %thread, 40; br i1 %few, label %a, label %b; a:; {_BARRIER}; ret void; b:",
            4,
            "wait",
        ),
        ("%odd = getelementptr i8, ptr %out, i32 2; store i32 0, ptr %odd, align 4", 256, "misaligned"),
        ("store i32 0, ptr %own, align 4", 252, "outside"),
    ],
)
def test_what_a_gpu_would_not_survive_is_reported(body, size, words):
    with pytest.raises(DriverError, match=words):
        run(body, size)


@pytest.mark.parametrize("use", ["upload", "download", "set_bytes", "launch", "free"])
def test_a_race_with_another_stream_is_reported(use):
    gpu, host = Emulator(), (ctypes.c_int32 * 1)()
    address, kernel = gpu.allocate(4), gpu.load(_KERNEL.format(shared=SHARED, kernel=KERNEL, body=""))
    arguments = {
        "upload": (address, ctypes.addressof(host), 4),
        "download": (ctypes.addressof(host), address, 4),
        "set_bytes": (address, 0, 4),
        "launch": (kernel.function, 1, 1, 0, struct.pack("Q", address)),
        "free": (address,),
    }[use]
    gpu.start_elsewhere(7, address)
    gpu.wait(1)
    with pytest.raises(DriverError, match="races"):
        getattr(gpu, use)(*arguments)
    gpu.wait(7)
    getattr(gpu, use)(*arguments)
