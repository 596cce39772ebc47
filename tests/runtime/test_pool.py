import ctypes
import random
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np
import pytest
from faults.interrupting import ctrl_c_once_launched, once_launched
from runtime.handmade import INT, fixed, run_python
from runtime.jobs import FAIL, HANG, lag, mark, meet, nest, strand

from surefold import settings
from surefold.errors import Interrupted
from surefold.runtime.native.language import c, float_mode, set_float_mode
from surefold.settings import options
from surefold.support import system
from surefold.support.abi import MAX_TASKS

LONG = 10**9


def count_tasks(context, inputs, results):
    results[0] = c.sf_tasks(context, inputs[0], inputs[1])
    results[1] = 0


tasks_for = fixed(count_tasks, INT)


@pytest.mark.parametrize("workers", [1, 2, 5, 300])
def test_each_task_runs_once(workers):
    generator = random.Random(workers)
    with options(workers=workers):
        for _ in range(30 if workers > 5 else 1000):
            tasks = generator.choice([0, 1, 2, 3, 7, 64, MAX_TASKS])
            marks = np.zeros(MAX_TASKS, np.int64)
            mark(marks, tasks, generator.choice([0, 5000, LONG]))
            assert marks[:tasks].all() and marks.sum() == tasks


@pytest.mark.parametrize("nanoseconds", [0, LONG])
def test_all_workers_run_together_whatever_the_estimate(nanoseconds):
    marks = np.array([0, 6, 0])
    with options(workers=6):
        meet(marks, 6, nanoseconds)
    assert marks[0] == 6


def test_a_caller_waits_for_a_slow_worker_whether_it_spins_or_parks():
    with options(workers=2):
        for microseconds in (0, *range(2900, 3200, 20), 13_000, 25_000):
            marks = np.array([0, 1000 * microseconds, 0])
            lag(marks, 2, LONG)
            assert marks[2] == 1


def test_nested_launches():
    marks = np.zeros(80, np.int64)
    with options(workers=3):
        nest(marks, 8, LONG)
    assert (marks == 1).all()


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_lowest_failure_wins_and_later_tasks_are_abandoned(workers):
    generator = random.Random(workers)
    with options(workers=workers):
        for _ in range(50):
            first = generator.randrange(40)
            marks = np.array([0] * first + [FAIL] + generator.choices([0, FAIL, HANG], k=39 - first))
            with pytest.raises(ZeroDivisionError, match=f"task {first} failed"):
                mark(marks, 40, LONG)
            assert (marks[:first] == 1).all()


def test_task_counts():
    with options(workers=4):
        assert tasks_for(10**6, 1000) == tasks_for(1, LONG) == tasks_for(0, LONG) == 1
        assert 1 < tasks_for(10**6, 5000) <= 4 < tasks_for(10**6, LONG) <= MAX_TASKS
        assert tasks_for(3, LONG) == 3
    with options(workers=1):
        assert tasks_for(10**6, LONG) == 1
    with options(chunk_size=3):
        assert [tasks_for(n, 0) for n in (0, 3, 4, 10, 10**6)] == [1, 1, 2, 4, MAX_TASKS]


def test_busy_threads_keep_their_cores():
    system.busy_threads.value += 1000
    try:
        with options(workers=4):
            assert tasks_for(10**6, LONG) == 1
    finally:
        system.busy_threads.value -= 1000


def test_sixteen_threads_call_together():
    def work(_):
        marks = np.zeros(33, np.int64)
        with options(workers=3):
            for _ in range(200):
                mark(marks, 33, LONG)
        return set(marks.tolist())

    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(work, range(16))) == [{200}] * 16


@pytest.mark.parametrize(("job", "start", "workers"), [(mark, HANG, 1), (mark, HANG, 3), (strand, 0, 2)])
def test_ctrl_c_stops_a_job_and_the_next_call_works(job, start, workers):
    job(np.zeros(4, np.int64), 0, 0)
    with options(workers=workers):
        with ctrl_c_once_launched():
            job(np.full(4, start), 2, LONG)
        marks = np.zeros(4, np.int64)
        mark(marks, 4, LONG)
    assert marks.tolist() == [1] * 4


def test_stop_flag():
    flag = settings.StopFlag()

    def run():
        settings.watch(flag)
        with options(workers=2), once_launched(flag.set):
            mark(np.full(4, HANG), 4, LONG)

    with pytest.raises(Interrupted):
        copy_context().run(run)


def swap_mode(mode):
    old = float_mode()
    set_float_mode(mode)
    return old


def test_float_mode_is_ieee_inside_a_call_and_restored_after_it():
    from surefold.runtime import jit
    from surefold.runtime.native.translator import translate

    triple = jit.host_target().triple
    code = jit.compile_object(translate([swap_mode], triple))
    swap = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(jit.load(code, ["swap_mode"], {})["swap_mode"])
    flush_to_zero = 1 << (15 if triple.startswith("x86") else 24)
    marks = np.array([0, 9, 0])
    swap(flush_to_zero)
    try:
        with options(workers=9):
            meet(marks, 9, LONG)
    finally:
        assert swap(0) == flush_to_zero
    assert marks[2] == 0


@pytest.mark.posix
def test_fork_with_idle_workers_and_during_a_job():
    program = """
        import os, threading, warnings
        import numpy as np
        from runtime.jobs import HANG, mark, meet

        def works():
            marks = np.array([0, 3, 0])
            meet(marks, 3, 10**9)
            return marks[0] == 3

        def child_works():
            if not (child := os.fork()):
                os._exit(0 if works() else 1)
            return os.waitpid(child, 0)[1] == 0

        print(works(), all(child_works() for _ in range(3)), works())
        marks = np.array([0, HANG, HANG])
        threading.Thread(target=mark, args=(marks, 3, 10**9), daemon=True).start()
        while not marks[0]:
            pass
        warnings.simplefilter("ignore", DeprecationWarning)  # This fork really has another thread.
        print(child_works())  # And the process ends with that job in flight.
    """
    output = run_python(program, SUREFOLD_WORKERS="3", OPENBLAS_NUM_THREADS="1")
    assert output.split() == ["True"] * 4


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({}, None),
        ({"sys/fs/cgroup/cpu.max": "max 100000"}, None),
        ({"sys/fs/cgroup/cpu.max": "150000 100000"}, 2),
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/cpu.max": "50000 100000"}, 1),
        (
            {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"},
            3,
        ),
    ],
)
def test_container_quota(tmp_path, files, quota):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert system.container_quota(tmp_path) == quota
