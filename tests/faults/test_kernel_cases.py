"""Faults that users of other tools have met in kernels. See also primitives/test_cases.py."""

import time

import numpy as np
import pytest
from faults.interrupting import ctrl_c_once_launched
from runtime.handmade import run_python

import surefold as sf


@pytest.fixture(params=[("cpu", 1), ("cpu", 4), ("emulator", 1), ("python", 1)], ids=str)
def everywhere(request):
    with sf.options(device=request.param[0], workers=request.param[1]):
        yield


@sf.kernel
def count_parities(bins, n):
    for i in sf.prange(n):
        bins[i % 2] += 1


def test_no_update_is_lost(everywhere):
    bins = np.zeros(2, np.int64)
    count_parities(bins, 100_000)
    assert bins.tolist() == [50_000, 50_000]


def share(v):
    return 12 // v


@sf.kernel
def shares(x, out):
    for i in sf.prange(len(x)):
        assert x[i] >= 0
        out[i] = share(x[i])


def test_the_first_exception_comes_out_and_the_next_call_works(everywhere):
    x = np.ones(100_000, np.int64)
    x[[70_000, 90_000]] = 0
    out = np.zeros_like(x)
    with pytest.raises(ZeroDivisionError):
        shares(x, out)
    with pytest.raises(AssertionError):
        shares(np.array([3, -1]), out)
    shares(np.array([3, 4]), out)
    assert out[:2].tolist() == [4, 3]


def test_the_exception_names_the_first_iteration_that_failed():
    x = np.ones(100_000, np.int64)
    x[[70_000, 90_000]] = 0
    for workers in [1, 2, 4] * 20:
        with sf.options(workers=workers), pytest.raises(ZeroDivisionError, match=r"i = 70000\b"):
            shares(x, np.zeros_like(x))


def test_a_compile_error_comes_at_every_call_and_nothing_is_written():
    @sf.kernel
    def misspelt(out):
        out[0] = 1
        out[1] = unknown_name  # noqa: F821

    out = np.zeros(2)
    for _ in range(3):
        with pytest.raises(sf.CompileError, match="unknown_name"):
            misspelt(out)
    assert not out.any()


@sf.kernel
def store(x, index):
    x[index] = 1


@pytest.mark.parametrize(("shape", "index"), [((3, 2), (0, 2)), ((3, 2), (1, -3)), (0, -1)])
def test_a_store_never_leaves_its_dimension(everywhere, shape, index):
    x = np.zeros(shape)
    with pytest.raises(IndexError):
        store(x, index)
    assert not x.any()


def test_a_quota_caps_the_workers_and_import_starts_none():
    program = """
        import os, pathlib
        import numpy

        read_text = pathlib.Path.read_text
        pathlib.Path.read_text = lambda path: "150000 100000" if path.name == "cpu.max" else read_text(path)
        os.sched_getaffinity = lambda _: range(64)
        threads = lambda: len(os.listdir("/proc/self/task")) if os.path.exists("/proc") else 0
        before = threads()
        from surefold.settings import CURRENT

        print(CURRENT.get().workers, threads() - before)
    """
    assert run_python(program, SUREFOLD_WORKERS="") == "2 0"


@sf.kernel
def forever(x):
    while True:
        x[0] = 1 // x[1]


def test_ctrl_c_ends_while_true_within_a_fifth_of_a_second():
    with pytest.raises(ZeroDivisionError):
        forever(np.array([0, 0]))
    spent = []
    for _ in range(3):
        with ctrl_c_once_launched(lambda: spent.append(-time.process_time())):  # No other work adds to it.
            forever(np.array([0, 1]))
        spent[-1] += time.process_time()
    assert min(spent) < 0.2
