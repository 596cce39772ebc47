import asyncio
import gc
import os
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import CancelledError

import pytest
from workflow.shapes import PATIENCE, crossed_locks

from surefold import settings
from surefold.errors import Interrupted
from surefold.workflow import DeadlockError, Workflow, stream


def spin_like_a_kernel(started=None):
    if started is not None:
        started.set()
    deadline = time.monotonic() + PATIENCE
    while not settings.CURRENT.get().stop.cell.value:
        assert time.monotonic() < deadline, "the stop flag was never set"
        time.sleep(0.001)
    raise Interrupted


def deadlock_of(wf):
    with pytest.raises(DeadlockError) as caught:
        wf.run()
    return caught.value


def run_script(source):
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_deadlock_says_who_waits_for_what_and_who_holds_it():
    wf, (left_a, left_b, right_b, right_a) = crossed_locks()
    error = deadlock_of(wf)
    waits = [(wait.node, wait.capability.name, wait.holders) for wait in error.waits]
    assert waits == [(left_b, "b", (right_b,)), (right_a, "a", (left_a,))]
    assert f"{left_b} waits for mutex 'b', held by {right_b}" in str(error)


def test_deadlock_explains_channels_barriers_and_lost_signals():
    wf = Workflow()
    full, condvar, barrier = wf.channel(name="full"), wf.condvar(), wf.barrier()
    wf.send(full, 1)
    wf.send(full, 2)
    lost = wf.signal(condvar)
    wf.wait(condvar, after=lost)
    with wf.lane("late"):
        wf.recv(wf.channel(name="empty"))
        absent = wf.arrive(barrier)
    with wf.lane("early"):
        wf.arrive(barrier)
    error = deadlock_of(wf)
    assert error.lost_signals == (lost,)
    for words in ("room in channel 'full'", "message in channel 'empty'", f"lost: {lost}", f"for {absent}"):
        assert words in str(error)


def test_deadlock_names_the_semaphore_holders_that_remain():
    wf = Workflow()
    gate = wf.semaphore(2)
    with wf.lane("keeps"):
        first = wf.lock(gate)
    with wf.lane("returns"):
        wf.lock(gate)
        wf.unlock(gate)
        second = wf.lock(gate)
        wf.lock(gate)
    assert deadlock_of(wf).waits[0].holders == (first, second)


def test_a_running_task_is_not_a_deadlock():
    wf, started, go = Workflow(), threading.Event(), threading.Event()
    channel = wf.channel()
    received = wf.recv(channel)
    slow = wf.task(lambda: started.set() or go.wait(PATIENCE))
    wf.send(channel, slow)
    handle = wf.submit(workers=2)
    assert started.wait(PATIENCE)
    assert handle.poll() == ("running", 0, 3, (slow,), None)
    with pytest.raises(TimeoutError, match="lambda"):
        handle.wait(timeout=0)
    go.set()
    assert handle.wait()[received] is True
    assert handle.poll().state == "completed" and not handle.cancel()


@pytest.mark.parametrize("workers", [1, 2, 8])
def test_failure_while_holding_a_semaphore_that_others_await(workers, live_threads):
    wf, ran = Workflow(), []
    gate = wf.semaphore(1)
    failing = wf.task(lambda: 1 / 0, holding=[gate])
    for number in range(20):
        wf.task(ran.append, number, holding=[gate])
    handle = wf.submit(workers=workers)
    with pytest.raises(ZeroDivisionError) as caught:
        handle.wait()
    assert caught.value.__notes__ == [f"in workflow node {failing}"]
    assert (handle.poll().state, ran, live_threads()) == ("failed", [], [])


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt, StopIteration])
def test_any_exception_keeps_its_type(kind):
    def fail():
        raise kind

    wf = Workflow()
    wf.task(fail)
    with pytest.raises(kind):
        wf.run()


def test_failure_frees_values_and_messages():
    class Payload:
        def __init__(self):
            made.append(weakref.ref(self))

    wf, made = Workflow(), []
    with wf.lane("only"):
        wf.send(wf.channel(), wf.task(Payload))
        unread = wf.task(Payload)
        wf.task(int, "not a number")
        wf.task(id, unread)
    handle = wf.submit()
    with pytest.raises(ValueError):
        handle.wait()
    gc.collect()
    assert [reference() for reference in made] == [None, None]


def test_failure_interrupts_kernels():
    wf, started = Workflow(), threading.Event()
    wf.task(spin_like_a_kernel, started)
    failing = wf.task(lambda: started.wait(PATIENCE) / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        wf.run(workers=2)
    assert caught.value.__notes__ == [f"in workflow node {failing}"]


@pytest.mark.parametrize("nesting", ["none", "workflow", "stream"])
def test_cancel_interrupts_kernels_and_starts_nothing(nesting, live_threads):
    started, ran, inner, wf = threading.Event(), [], Workflow(), Workflow()
    inner.task(spin_like_a_kernel, started)
    work = {
        "none": lambda: spin_like_a_kernel(started),
        "workflow": inner.run,
        "stream": lambda: ran.append(list(stream([started]).map(spin_like_a_kernel))),
    }
    wf.task(ran.append, 1, after=wf.task(work[nesting]))
    handle = wf.submit()
    assert started.wait(PATIENCE) and handle.cancel()
    with pytest.raises(CancelledError) as caught:
        handle.wait()
    assert not hasattr(caught.value, "__notes__")
    assert (handle.poll().state, ran, live_threads()) == ("cancelled", [], [])


def test_timeout_does_not_wait_for_a_python_task_and_names_it():
    wf, go, ran = Workflow(), threading.Event(), []
    stuck = wf.task(go.wait, PATIENCE, name="stuck")
    wf.task(ran.append, 1, after=stuck)
    while True:  # On a slow machine, the time may run out before the task starts.
        handle = wf.submit(timeout=0.02)
        with pytest.raises(TimeoutError) as caught:
            handle.wait()
        if handle.poll().running:
            break
    assert caught.value.__notes__ == [f"still running: {stuck}"]
    assert handle.poll().state == "failed" and not ran
    go.set()


def test_an_unused_timeout_leaves_no_thread(live_threads):
    wf = Workflow()
    wf.task(int)
    assert wf.run(timeout=1e12).state == "completed"
    assert not live_threads()


def test_await_gives_the_result_and_passes_on_cancellation():
    quick, endless = Workflow(), Workflow()
    node = quick.task(int, quick.input("text"))
    endless.task(spin_like_a_kernel)

    async def main():
        assert (await quick.submit({"text": "5"}))[node] == 5
        with pytest.raises(ValueError):
            await quick.submit({"text": "five"})
        handle = endless.submit()
        waiter = asyncio.ensure_future(handle)
        await asyncio.sleep(0)
        waiter.cancel()
        await asyncio.wait([waiter])
        return handle.poll().state

    assert asyncio.run(main()) == "cancelled"


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT to its own process")
@pytest.mark.parametrize("use", ["wf.run()", "list(stream([1]).map(stuck))"])
def test_ctrl_c_returns_while_python_code_is_stuck(use):
    assert run_script(f"""
import os, signal, threading
from surefold.workflow import Workflow, stream
signal.signal(signal.SIGINT, signal.default_int_handler)
def stuck(_):
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait()
wf = Workflow()
wf.task(stuck, 1)
try:
    {use}
except KeyboardInterrupt:
    print(*stream([1, 2]).map(str))
""") == ["1", "2"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_starts_afresh_and_never_waits_for_its_parents_threads():
    assert run_script("""
import os, threading
from surefold.support.system import busy_threads
from surefold.workflow import Workflow, stream
started, go, wf = threading.Event(), threading.Event(), Workflow()
wf.task(lambda: started.set() or go.wait())
handle, items = wf.submit(), iter(stream(range(999)).map(str))
next(items)
started.wait()
if not os.fork():
    print(busy_threads.value)
    for inherited in (handle.wait, items.__next__):
        try:
            inherited()
        except RuntimeError:
            print("refused")
    del items
    go = threading.Event()
    go.set()
    started = go
    print(wf.run().state, flush=True)
    os._exit(0)
os.wait()
go.set()
print(handle.wait().state)
""") == ["0", "refused", "refused", "completed", "completed"]


def test_workflows_import_nothing_heavy():
    loaded = run_script("import sys, surefold.workflow; print(*sys.modules)")
    assert not {"llvmlite", "z3", "rich", "asyncio"}.intersection(loaded)
