"""Assembles every kernel that a test generates, chosen for a launch or not, with NVIDIA's own ptxas.

It is on for the tests in this folder, except on a real GPU, whose driver assembles what it runs. For any
others, run pytest with `-p gpu.assembling`.
"""

import functools
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from unittest import mock

import pytest

CAPABILITIES = (75, 90)
_assembled = set()


@functools.cache
def ptxas():
    try:
        files = importlib.metadata.files("nvidia-cuda-nvcc")
    except importlib.metadata.PackageNotFoundError:
        assert sys.platform != "linux" or shutil.which("ptxas"), "install the test extra, which has ptxas"
        return shutil.which("ptxas")
    return next(str(file.locate()) for file in files if file.name == "ptxas")


def assemble(kernel, capability, folder):
    """Gives the bytes that it spills."""
    from surefold.runtime.cuda.ptx import to_ptx, with_alignment

    text = to_ptx(with_alignment(kernel.text, True), capability)
    assert not re.search(r"\.extern \.func|\.approx|\.ftz|\bdiv\.full", text)
    assert "llvm.fma" in kernel.text or not re.search(r"\b(fma|mad)\.r", text)
    assert not re.search(r"\b(add|sub|mul)\.f(32|64)", text), "ptxas may fuse what names no rounding"
    assert not re.search(r"\b(neg|abs)\.f(32|64)", text), "these leave a NaN's sign open"
    (folder / "kernel.ptx").write_text(text)
    command = [ptxas(), f"-arch=sm_{capability}", "-v", "--warning-as-error", "kernel.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return sum(map(int, re.findall(r"(\d+) bytes spill", done.stderr)))


def _targets(kernel):
    """A sampled run takes one of them for each kernel."""
    one = CAPABILITIES[len(kernel.text) % len(CAPABILITIES)]
    return CAPABILITIES if os.environ.get("SUREFOLD_TEST_ALL") else (one,)


@pytest.fixture(autouse=True)
def assembled(tmp_path):
    from gpu.devices import DEVICE
    from surefold.driver.calls.offload import DeviceSpecialisation
    from surefold.support.lookups import is_library

    made, construct = [], DeviceSpecialisation.__init__

    def recording(self, inputs, compiled):
        construct(self, inputs, compiled)
        made.append((inputs.function.value, self.package))

    with mock.patch.object(DeviceSpecialisation, "__init__", recording):
        yield
    for function, package in made if DEVICE == "emulator" and ptxas() else ():
        for kernel in (k for launch in package.launches for k in (*launch.kernels, launch.join) if k):
            if kernel.text not in _assembled:
                _assembled.add(kernel.text)
                spilled = [assemble(kernel, capability, tmp_path) for capability in _targets(kernel)]
                assert not (is_library(function) and any(spilled)), f"{function.__name__} spills {spilled}"
