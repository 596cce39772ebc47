"""Compares each library's public calls on both compilers, from cold caches. `--tests` runs its own tests."""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.ecosystem import calls

SUREFOLD = [sys.executable, "-m", "surefold", "run"]
HERE = Path(__file__).parent  # Its pyproject.toml names the functions that wrap on purpose.
_SUITES = {"numbagg": "numbagg.test", "sparse": "sparse.numba_backend.tests", "quantecon": "quantecon"}


def results(runner, library, count=0):
    """What `calls.main` saves, and the seconds from the start of the process to its first result."""
    with tempfile.TemporaryDirectory() as folder:
        file, began = Path(folder, "results"), time.time()
        cold = os.environ | {"NUMBA_CACHE_DIR": folder, "SUREFOLD_CACHE_DIR": folder}
        subprocess.run([*runner, calls.__file__, library, file, str(count)], check=True, env=cold, cwd=HERE)
        found = pickle.loads(file.read_bytes())
    return found, next(iter(found.values()))[1] - began


def agree(ours, theirs):
    """Floats may differ as sums do when they are grouped differently."""
    if isinstance(theirs, tuple | list):
        return isinstance(ours, type(theirs)) and len(ours) == len(theirs) and all(map(agree, ours, theirs))
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype) or ours.dtype.kind != "f":
        return ours.dtype == theirs.dtype and np.array_equal(ours, theirs)
    return np.allclose(ours, theirs, rtol=1e-4, atol=1e-5, equal_nan=True)


def compare(library):
    (ours, our_start), (theirs, their_start) = results(SUREFOLD, library), results([sys.executable], library)
    print(f"\n{library}: first result in {our_start:.1f} s, and in {their_start:.1f} s on Numba")
    ratios = []
    for name, (value, _, seconds) in ours.items():
        if seconds and agree(value, theirs[name][0]):
            ratios.append(theirs[name][2] / seconds)
            print(f"  {name:<28}{ratios[-1]:.2f}x")
        else:
            print(f"  {name:<28}{'differs' if seconds else value}")
    print(
        f"  {len(ratios)} of {len(ours)} agree, at {statistics.geometric_mean(ratios or [1]):.2f}x",
        flush=True,
    )
    return len(ratios) == len(ours)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ecosystem", description=__doc__)
    parser.add_argument("libraries", nargs="*", metavar="LIBRARY", help=", ".join(calls.CALLS))
    parser.add_argument("--tests", action="store_true", help="run the test suites that the packages ship")
    parser.add_argument("--cases", type=int, default=0, help="with --tests, at most this many of each test")
    options = parser.parse_args()
    if unknown := set(options.libraries) - set(calls.CALLS):
        parser.error(f"unknown library: {unknown.pop()}")
    chosen = options.libraries or list(calls.CALLS)
    if options.tests:
        plugins = "-p", "no:cacheprovider", "-p", "suites", f"--cases={options.cases}"
        pytest = [*SUREFOLD, "-m", "pytest", "-q", *plugins, "--benchmark-disable", "--pyargs"]
        passed = [
            subprocess.call([*pytest, _SUITES[name]], cwd=HERE) == 0 for name in chosen if name in _SUITES
        ]
    else:
        passed = list(map(compare, chosen))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    raise SystemExit(main())
