"""Checks the CUDA back end on this machine's GPU, in five minutes and without a network.

It runs the device tests, some of them again under compute-sanitizer if that is installed, and the benchmark.
It needs Surefold's dependencies, cuda-bindings and pytest; pytest-xdist lets it run more of the tests.
"""

import argparse
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
_CORES_FOR_EVERY_TEST, _MOST_WORKERS = 8, 14
_SANITIZED = (
    "test_each_size or threads_that_work_together or no_update_is_lost or by_tiles or in_tiles or 16_bytes"
)


def _sanitizer():
    homes = filter(None, (os.environ.get("CUDA_HOME"), "/usr/local/cuda"))
    path = os.pathsep.join([os.environ.get("PATH", ""), *(f"{home}/bin" for home in homes)])
    return shutil.which("compute-sanitizer", path=path)


def stages(device, everything):
    """Each has a name, a command or the reason that there is none, its seconds, and variables to set."""
    cores = len(os.sched_getaffinity(0)) if importlib.util.find_spec("xdist") else 1
    workers = ["-n", str(min(cores, _MOST_WORKERS))] * (cores > 1)
    sampling = {"SUREFOLD_TEST_ALL": "1"} if everything or cores >= _CORES_FOR_EVERY_TEST else {}
    yield f"tests ({'all' if sampling else 'a sample'})", [*PYTEST, "tests/gpu", *workers], 150, sampling
    sanitizer = device != "emulator" and _sanitizer()
    for tool in ("memcheck", "racecheck"):
        command = [sanitizer, "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        files = [f"tests/gpu/test_{name}.py" for name in ("boundaries", "failures", "batches")]
        command += [*PYTEST, *files, "-k", _SANITIZED]
        yield tool, command if sanitizer else "it needs a GPU and compute-sanitizer", 35, {}
    shrink = ["--shrink", "64"] * (device == "emulator")
    yield "benchmark", [sys.executable, "-m", "benchmarks.gpu", "--device", device, *shrink], 75, {}


def run(command, seconds, environment):
    with subprocess.Popen(command, cwd=ROOT, env=environment, start_new_session=True) as process:
        try:
            return "FAILED" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            return "RAN OUT OF TIME: use --patient"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda", choices=["cuda", "emulator"])
    parser.add_argument("--patient", action="store_true", help="run every test, however long that takes")
    options = parser.parse_args()
    paths = os.pathsep.join(filter(None, (str(ROOT / "src"), os.environ.get("PYTHONPATH"))))
    environment = os.environ | {
        "PYTHONPATH": paths,
        "SUREFOLD_TEST_DEVICE": options.device,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Or JAX would take most of the GPU.
    }
    probe = (
        f"from surefold.runtime.cuda.device import device_named as d; print(d({options.device!r}).properties)"
    )
    found = subprocess.run([sys.executable, "-c", probe], env=environment, capture_output=True, text=True)
    if found.returncode:
        problem = found.stderr.strip().rpartition("\n")[2]
        return f"{problem}\nNothing was checked. To try this script without a GPU, pass --device emulator."
    print(found.stdout, flush=True)
    verdicts, spare = {}, 0.0
    for name, command, seconds, variables in stages(options.device, options.patient):
        start = time.monotonic()
        if isinstance(command, str):
            verdicts[name] = f"skipped: {command}"
        else:
            print(f"=== {name}", flush=True)
            verdicts[name] = run(
                command, None if options.patient else seconds + spare, environment | variables
            )
        spare += seconds - (time.monotonic() - start)
    print(
        f"=== on {options.device}", *(f"{name:<18}{verdict}" for name, verdict in verdicts.items()), sep="\n"
    )
    return any(verdict.startswith(("FAILED", "RAN OUT")) for verdict in verdicts.values())


if __name__ == "__main__":
    sys.exit(main())
