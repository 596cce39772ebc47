"""Checks that mixed calls, failing ones among them, make nothing grow: `python -m faults.soak [COUNT]`."""

import contextlib
import gc
import io
import mmap
import os
import random
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

import surefold as sf

_WARM_UP = 4000
_PATIENCE = 60  # Seconds.
_SLACK_BYTES, _SLACK_OBJECTS = 8 * 2**20, 1500  # Python fills some bounded caches of its own.


class Usage(NamedTuple):
    address_space: int
    resident: int
    threads: int
    descriptors: int
    objects: int


def usage():
    gc.collect()
    pages = map(int, Path("/proc/self/statm").read_text().split()[:2])
    listed = (len(os.listdir(f"/proc/self/{name}")) for name in ("task", "fd"))
    return Usage(*(count * mmap.PAGESIZE for count in pages), *listed, sys.getallocatedblocks())


@sf.kernel
def _rows(x, divisor):
    out = np.zeros(len(x), np.int64)
    for i in sf.prange(len(x)):
        scratch = np.full(300 + i % 5, x[i])
        out[i] = scratch[i % 300] // (divisor + (i < len(x) - 1))
    return out[1:], x[::2], (out.sum(), np.float32(1))


@sf.kernel
def _noisy(x, order):
    for i in sf.prange(len(order)):
        x[order[i]] = i
    print(x[0])
    assert len(x) > 100, "too short"


def _workflow(x):
    workflow = sf.Workflow()
    workflow.task(_rows, x, workflow.task(sf.min, x))
    workflow.run()


def _emulated(x):
    with sf.options(device="emulator"):
        sf.map(lambda v: 100 // (v - 1), sf.array(x))


def _calls():
    """Each with its weight, and the error that it raises."""
    small, large = np.arange(50), np.arange(20_000)
    return [
        (10, None, lambda k: sf.sum(small)),
        (10, None, lambda k: sf.map(lambda v: v + k, small)),
        (5, None, lambda k: sf.filter(lambda v: v % 3 == 0, large[:k])),
        (5, None, lambda k: _rows(small, 1)),
        (5, None, lambda k: sf.sum(sf.array(small).move().map(lambda v: v + 1))),
        (5, None, lambda k: sf.sum([1, 2, k])),
        (5, ZeroDivisionError, lambda k: _rows(small, 0)),
        (5, OverflowError, lambda k: sf.map(lambda v: v * 2**49, large)),
        (5, MemoryError, lambda k: sf.bincount(np.array([2**46]))),
        (5, AssertionError, lambda k: _noisy(np.zeros(4), small[:9] // 3)),
        (5, TypeError, lambda k: sf.sum(np.zeros(3, np.float16))),
        (0.1, sf.CompileError, lambda k: sf.map(lambda v: open(v), small)),
        (0.2, ZeroDivisionError, lambda k: _emulated(small)),
        (0.2, ZeroDivisionError, lambda k: _workflow(small)),
    ], (small, large)


def main(count):
    calls, arrays = _calls()
    generator, weights = random.Random(0), [weight for weight, *_ in calls]

    def run(chosen):
        for _, error, call in chosen:
            try:
                call(generator.randrange(20_000))
            except Exception as raised:
                assert type(raised) is error, raised
            else:
                assert not error

    def measure(count):
        with contextlib.redirect_stdout(io.StringIO()), sf.options(workers=2):
            run(calls)
            run(generator.choices(calls, weights)[0] for _ in range(count))
        return usage(), [sys.getrefcount(thing) for thing in (*arrays, arrays[0].dtype)], sf.stats().compiles

    warnings.simplefilter("ignore", sf.SerialWarning)
    (before, *counts), (after, *later_counts) = measure(_WARM_UP), measure(count)
    print(before, after, sep="\n")
    assert later_counts == counts and after.descriptors == before.descriptors
    deadline = time.monotonic() + _PATIENCE
    while usage().threads > before.threads:  # A thread stays listed for a while after it is joined.
        assert time.monotonic() < deadline, "threads were left behind"
        time.sleep(0.01)
    assert after.resident < before.resident + _SLACK_BYTES
    assert after.objects < before.objects + _SLACK_OBJECTS
    print(f"flat after {count:,} calls")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
