"""Threads, forks and exits, with work under way."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from runtime.handmade import run_python

import surefold as sf


def test_sixteen_threads_compile_run_and_fail_together():
    @sf.kernel
    def histogram(x, divisor):
        bins = np.zeros(8, np.int64)
        for i in sf.prange(len(x)):
            bins[int(x[i]) // divisor % 8] += 1
        return bins

    start, shared = threading.Barrier(16), sf.zeros(1000, np.int64)

    def work(number):
        x = np.arange(30_000 + number, dtype=(np.int32, np.int64, np.uint16, np.float64)[number % 4])
        start.wait()
        with sf.options(workers=1 + number % 3):
            for _ in range(20):
                assert (histogram(x, 3) == np.bincount(x.astype(int) // 3 % 8)).all()
                with pytest.raises(ZeroDivisionError, match=r"i = 0\b"):
                    histogram(x, 0)
                sf.map(lambda v: v + 1, shared, out=shared)

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(work, range(16)))
    assert set(np.asarray(shared).tolist()) == {16 * 20}


TABLE = np.ones(50)


def test_a_thread_may_rebind_what_running_calls_read():
    """With no GIL, this frees arrays that a call has only just found."""
    captured = np.ones(50)
    total = sf.kernel(lambda x: TABLE.sum() + captured.sum() + x[0])

    def work(x):
        nonlocal captured
        for _ in range(3000):
            captured, globals()["TABLE"] = np.ones(50), np.ones(50)
            assert total(x) == 101

    arrays = [make(np.ones(3, dtype)) for make in (np.array, sf.array) for dtype in "id"]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, arrays))


def test_a_thread_with_a_small_stack_compiles_and_runs(tmp_path):
    program = """
        import threading
        import numpy as np
        import surefold as sf

        def work():
            x = np.ones((300, 300))
            print(sf.sum(x), sf.sum(x, axis=0)[0], len(sf.filter(lambda v: v > 0, x)), sf.cumsum(x)[-1])

        threading.stack_size(512 * 1024)  # As on macOS.
        threading.Thread(target=work).start()
    """
    assert run_python(program, SUREFOLD_CACHE_DIR=str(tmp_path)) == "90000.0 300.0 90000 90000.0"


@pytest.mark.posix
def test_forks_while_another_thread_compiles_and_runs():
    program = """
        import itertools, os, threading, warnings
        import numpy as np
        import surefold as sf
        from faults.interrupting import in_background

        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about forking with threads.
        x, steps, over = sf.array(np.arange(10**5)), threading.Semaphore(0), False

        def fresh(k):
            return sf.map(eval(f"lambda v: v + {k}"), x)[1] == k + 1

        def work():
            for k in itertools.takewhile(lambda _: not over, itertools.count()):
                steps.release()
                assert fresh(k)
                steps.release()
                for _ in range(200):
                    sf.map(lambda v: v, x, out=x)

        thread = in_background(work)
        for k in range(6):
            steps.acquire()
            if not (child := os.fork()):
                os._exit(0 if fresh(1000 + k) and sf.sum(x) == 4999950000 else 1)
            print(os.waitpid(child, 0)[1])
        over = True
        thread.join()
    """
    assert run_python(program, SUREFOLD_WORKERS="3").split() == ["0"] * 6


@pytest.mark.parametrize(
    "step",
    [
        "sf.map(eval(f'lambda v: v * {k}'), x)",
        "sf.filter(lambda v: v % 3 == 0, x)",
        "spin(x, -k)",
        "workflow.run({'limit': -k})",
    ],
    ids=["compiles", "short calls", "an endless call", "a workflow"],
)
def test_exit_with_work_in_flight(step):
    program = f"""
        import atexit
        atexit.register(lambda: print(sf.max(x.astype(np.uint32))))  # It runs after Surefold's own.
        import itertools, threading
        import numpy as np
        import surefold as sf
        from faults.interrupting import in_background

        @sf.kernel
        def spin(x, limit):
            for i in sf.prange(len(x)):
                n = 0
                while n != limit:
                    n = (n + 1) % 1000

        x, begun, workflow = np.arange(10**5), threading.Semaphore(0), sf.Workflow()
        workflow.task(spin, x, workflow.input("limit"))

        def work():
            for k in itertools.count():
                {step}
                begun.release()

        for _ in range(2):
            in_background(work)
            begun.acquire()
    """
    assert run_python(program, SUREFOLD_WORKERS="3") == "99999"
