"""The script and the benchmark that are meant for hardware, as far as they go without it."""

import os
import subprocess
import sys

import pytest

from benchmarks import gpu as benchmark
from tools import gpu_check


def test_without_a_gpu_nothing_is_reported_as_checked():
    command = [sys.executable, gpu_check.__file__]
    done = subprocess.run(
        command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True
    )
    assert done.returncode == 1 and "DeviceError" in done.stderr and "Nothing was checked" in done.stderr


def test_the_stages_fit_in_five_minutes_and_one_that_overruns_is_stopped():
    assert sum(seconds for _, _, seconds, _ in gpu_check.stages("cuda", False)) < 300
    assert gpu_check.run([sys.executable, "-c", "while True: pass"], 0.1, None).startswith("RAN OUT")
    assert gpu_check.run([sys.executable, "-c", "raise SystemExit(1)"], None, None) == "FAILED"


@pytest.mark.sampled(one_in=10)
@pytest.mark.parametrize("row", list(benchmark.rows(128)), ids=lambda row: row.name)
def test_the_benchmarks_answers_are_the_cpus(row, capsys, monkeypatch):
    monkeypatch.setattr(benchmark, "rows", lambda shrink: [row])
    assert not benchmark.main(["--device", "emulator", "--shrink", "128"]), capsys.readouterr().out
